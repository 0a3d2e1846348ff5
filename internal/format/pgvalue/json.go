package pgvalue

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"hyades/internal/base/scratch"
	"hyades/internal/base/sqlerr"
)

const jsonbVersion = 1

func badJSON(detail string) error {
	return sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid input syntax for type json").WithDetail("%s", detail)
}

// parseJSON checks a document. The library refuses nesting deeper than 10,000.
func parseJSON(src []byte) ([]byte, error) {
	if err := CheckText(src); err != nil {
		return nil, err
	}
	if !isShallowJSON(src) && !json.Valid(src) {
		return nil, badJSON(Excerpt(fmt.Append(nil, json.Unmarshal(src, new(json.RawMessage)))))
	}
	return src, nil
}

// NormalizeJSONB checks a document and spells it as JSONB prints it.
func NormalizeJSONB(src []byte) ([]byte, error) { return new(normalizer).normalize(src) }

// normalizer spells a document as JSONB prints it. It reads the whole document
// before it writes, so that sorting keys never moves a nested value twice.
type normalizer struct {
	nodes   []jsonNode // in document order; a key is a node just before its value
	scalars []byte
	keys    []int32 // the sorted keys of each object being written
	number  decimal
	out     []byte
	limit   int // on scalars, which a number such as 1e100000 swells
}

type jsonNode struct {
	start, end int32 // in scalars; a string is unescaped, and a number normalized
	next       int32 // the node after this one's contents
	kind       byte  // the value's first byte
}

func (n *normalizer) normalize(src []byte) ([]byte, error) {
	if _, err := parseJSON(src); err != nil {
		return nil, err
	}
	n.nodes = n.nodes[:0]
	n.scalars = n.scalars[:0]
	n.out = n.out[:0]
	n.limit = min(MaxValueSize, len(src)+scratch.Limit()/16)
	if _, err := n.read(skipPunctuation(src)); err != nil {
		return nil, err
	}
	n.write(0)
	if len(n.out) > MaxValueSize {
		return nil, jsonbTooLarge(MaxValueSize)
	}
	return n.out, nil
}

func jsonbTooLarge(limit int) error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "jsonb value is larger than %d MB", limit>>20)
}

func skipPunctuation(s []byte) []byte {
	for len(s) > 0 && (isSpace(s[0]) || s[0] == ',' || s[0] == ':') {
		s = s[1:]
	}
	return s
}

// read takes one value from the start of a valid document.
func (n *normalizer) read(s []byte) (rest []byte, err error) {
	self := len(n.nodes)
	n.nodes = append(n.nodes, jsonNode{start: int32(len(n.scalars)), kind: s[0]})
	switch s[0] {
	case '[', '{':
		for s = skipPunctuation(s[1:]); s[0] != ']' && s[0] != '}'; s = skipPunctuation(s) {
			s, err = n.read(s)
			if err != nil {
				return nil, err
			}
		}
		s = s[1:]
	case '"':
		s, err = n.readString(s[1:])
	default:
		end := 1
		for end < len(s) && !isSpace(s[end]) && s[end] != ',' && s[end] != ']' && s[end] != '}' {
			end++
		}
		s, err = s[end:], n.readWord(s[:end])
	}
	n.nodes[self].end, n.nodes[self].next = int32(len(n.scalars)), int32(len(n.nodes))
	return s, err
}

func (n *normalizer) readWord(word []byte) error {
	if isAlpha(word[0]) {
		n.scalars = append(n.scalars, word...)
		return nil
	}
	if err := n.number.parse(word); err != nil {
		return err
	}
	n.scalars = n.number.appendText(n.scalars)
	if len(n.scalars) > n.limit {
		return jsonbTooLarge(n.limit)
	}
	return nil
}

// The characters with a short escape, and the letters that stand for them.
const (
	jsonEscaped = "\"\\\b\f\n\r\t"
	jsonLetters = `"\bfnrt`
)

func (n *normalizer) readString(s []byte) ([]byte, error) {
	for s[0] != '"' {
		switch {
		case s[0] != '\\':
			n.scalars = append(n.scalars, s[0])
			s = s[1:]
		case s[1] == '/':
			n.scalars = append(n.scalars, '/')
			s = s[2:]
		case s[1] != 'u':
			n.scalars = append(n.scalars, jsonEscaped[strings.IndexByte(jsonLetters, s[1])])
			s = s[2:]
		default:
			r := codeUnit(s)
			s = s[6:]
			if utf16.IsSurrogate(r) {
				r = utf16.DecodeRune(r, codeUnit(s))
				if r == utf8.RuneError {
					return nil, badJSON("Unicode surrogates must come in pairs, high then low.")
				}
				s = s[6:]
			}
			if r == 0 {
				return nil, sqlerr.New(sqlerr.UntranslatableCharacter, "unsupported Unicode escape sequence").
					WithDetail(`\u0000 cannot be converted to text.`)
			}
			n.scalars = utf8.AppendRune(n.scalars, r)
		}
	}
	return s[1:], nil
}

// codeUnit returns the value of the escape \uXXXX that starts s, or 0 if none does.
func codeUnit(s []byte) rune {
	if s[0] != '\\' || s[1] != 'u' {
		return 0
	}
	unit, _ := strconv.ParseUint(string(s[2:6]), 16, 16)
	return rune(unit)
}

func (n *normalizer) text(i int32) []byte { return n.scalars[n.nodes[i].start:n.nodes[i].end] }

func (n *normalizer) write(self int32) {
	switch node := n.nodes[self]; node.kind {
	case '[':
		n.out = append(n.out, '[')
		for i := self + 1; i < node.next; i = n.nodes[i].next {
			if i > self+1 {
				n.out = append(n.out, ", "...)
			}
			n.write(i)
		}
		n.out = append(n.out, ']')
	case '{':
		n.writeObject(self)
	case '"':
		n.out = appendJSONString(n.out, n.text(self))
	default:
		n.out = append(n.out, n.text(self)...)
	}
}

// writeObject puts shorter keys first, and keeps the last of equal keys.
func (n *normalizer) writeObject(self int32) {
	outer := len(n.keys)
	for key := self + 1; key < n.nodes[self].next; key = n.nodes[key+1].next {
		n.keys = append(n.keys, key)
	}
	keys := n.keys[outer:]
	slices.SortFunc(keys, func(a, b int32) int {
		x, y := n.text(a), n.text(b)
		return cmp.Or(len(x)-len(y), bytes.Compare(x, y), int(b-a))
	})
	keys = slices.CompactFunc(keys, func(a, b int32) bool { return bytes.Equal(n.text(a), n.text(b)) })
	n.out = append(n.out, '{')
	for i, key := range keys {
		if i > 0 {
			n.out = append(n.out, ", "...)
		}
		n.out = append(appendJSONString(n.out, n.text(key)), ": "...)
		n.write(key + 1)
	}
	n.out = append(n.out, '}')
	n.keys = n.keys[:outer]
}

func appendJSONString(dst, s []byte) []byte {
	dst = append(dst, '"')
	for _, c := range s {
		if c >= ' ' && c != '"' && c != '\\' {
			dst = append(dst, c)
		} else if i := strings.IndexByte(jsonEscaped, c); i >= 0 {
			dst = append(dst, '\\', jsonLetters[i])
		} else {
			dst = fmt.Appendf(dst, `\u%04x`, c)
		}
	}
	return append(dst, '"')
}
