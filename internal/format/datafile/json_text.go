package datafile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"regexp"
	"slices"
)

// This file finds JSON's objects without parsing them, so that all cores can parse,
// and mends the departures from JSON that programs and people commonly make.

// nesting follows brackets and strings, a byte at a time.
type nesting struct {
	depth             int
	inString, escaped bool
}

// step takes the next byte, and reports whether it lies outside any string and its quotes.
func (n *nesting) step(b byte) (outside bool) {
	switch {
	case n.escaped:
		n.escaped = false
	case n.inString:
		n.escaped, n.inString = b == '\\', b != '"'
	case b == '"':
		n.inString = true
	case b == '{' || b == '[':
		n.depth++
		return true
	case b == '}' || b == ']':
		n.depth--
		return true
	default:
		return true
	}
	return false
}

// objectEnd returns the length of the object that starts data, or -1 if it does not end there.
func objectEnd(data []byte) int {
	var n nesting
	for i, b := range data {
		if n.step(b) && n.depth == 0 {
			return i + 1
		}
	}
	return -1
}

func isJSONSpace(b byte) bool { return b == ' ' || b == '\t' || isLineEnd(b) }

// startsComment reports whether data starts with a comment or a Markdown code fence.
func startsComment(data []byte) bool {
	return bytes.HasPrefix(data, []byte("//")) || bytes.HasPrefix(data, []byte("```")) || bytes.HasPrefix(data, []byte("#"))
}

// filler returns the length of what starts data and may stand between objects, and the offset of its first comment or -1.
func filler(data []byte) (length, comment int) {
	comment = -1
	for length < len(data) {
		rest := data[length:]
		switch {
		case isJSONSpace(rest[0]) || rest[0] == ',':
			length++
		case rest[0] == '{' || !startsComment(rest):
			return length, comment
		case indexLineEnd(rest) < 0:
			return len(data), comment
		default:
			if comment < 0 {
				comment = length
			}
			length += indexLineEnd(rest)
		}
	}
	return length, comment
}

// jsonRows bounds a grid, in which even a row of one key has a cell for every column.
const jsonRows = 2048

// linesBoundary returns the offset after the first jsonRows whole lines.
func linesBoundary(data []byte) (end int) {
	data = bytes.TrimSuffix(data, []byte("\r")) // it may be half of a line end
	for range jsonRows {
		i := indexLineEnd(data[end:])
		if i < 0 {
			break
		}
		end = afterLineEnd(data, end+i)
	}
	return end
}

// objectsBoundary returns the offset after the first jsonRows whole objects. It always
// leaves something over, so that the end of the file is a chunk of its own.
func objectsBoundary(data []byte) (end int) {
	for range jsonRows {
		gap, _ := filler(data[end:])
		rest := data[end+gap:]
		if len(rest) < len("```") || rest[0] == ']' {
			break
		}
		if rest[0] != '{' {
			return cmp.Or(end, len(data)) // parsing it gives the error
		}
		length := objectEnd(rest)
		if length < 0 || length == len(rest) {
			break
		}
		end += gap + length
	}
	return end
}

// mended is an object in strict JSON.
type mended struct {
	text []byte
	// floats has the offset after each NaN or Infinity, which text holds as a string.
	floats []int64
	// changes says what else was done, for a note.
	changes []string
}

// mend quotes Python's NaN and Infinity, and takes out a comma before a closing bracket.
func mend(text []byte) (m mended) {
	var n nesting
	for i := 0; i < len(text); i++ {
		rest := text[i:]
		if !n.step(rest[0]) {
			m.text = append(m.text, rest[0])
			continue
		}
		if rest[0] == ',' && startsWithClose(rest[1:]) {
			m.changes = append(m.changes, "passed over a comma before a closing bracket")
			continue
		}
		floats := []string{"NaN", "Infinity", "-Infinity"}
		which := slices.IndexFunc(floats, func(name string) bool { return bytes.HasPrefix(rest, []byte(name)) })
		if which < 0 {
			m.text = append(m.text, rest[0])
			continue
		}
		m.text = append(append(append(m.text, '"'), floats[which]...), '"')
		m.floats = append(m.floats, int64(len(m.text)))
		i += len(floats[which]) - 1
		if n.depth > 1 {
			m.changes = append(m.changes, "NaN or Infinity inside a nested value became a string, as JSON has no such number")
		}
	}
	return m
}

func startsWithClose(text []byte) bool {
	text = bytes.TrimLeft(text, " \t\r\n")
	return len(text) > 0 && (text[0] == '}' || text[0] == ']')
}

// envelope is the place of the rows in a file that is one object around them, as an API's answer is.
type envelope struct {
	key        string
	start, end int64 // the offsets of the array in the text; 0 if there is none
	otherKeys  int
}

// rowKeys are those under which an envelope with other keys too has its rows.
var rowKeys = []string{"data", "rows", "records", "results", "result", "value", "features", "entries"}

// pagingKey matches the keys with which an API describes a page of its answer.
var pagingKey = regexp.MustCompile(`(?i)^_?(total_?(count|results|items|pages)?|count|limit|offset|skip|(per_?)?page(_?size|s)?|next(_?(page|cursor|token|page_?token))?|prev(ious)?|` +
	`cursor|has_?more|incomplete_results|paging|pagination|meta(data)?|links|ok|success|kind|etag)$`)

// findEnvelope reads the file's first value. It has the rows if it is the only value, and
// has one array of objects that has one of rowKeys, or only keys for paging beside it.
func (f *file) findEnvelope(ctx context.Context) (e envelope, err error) {
	in, err := f.text()
	if err != nil {
		return e, err
	}
	defer in.Close()
	var (
		n            nesting
		key          []byte
		start        int64 // of the member's array, while it may be one of objects
		previous     byte
		keys, arrays int
		paging       int // keys that match pagingKey
		closed       bool
		afterStart   bool // nothing has followed the array's bracket yet
	)
	for offset := int64(0); offset%chunkSize != 0 || ctx.Err() == nil; offset++ {
		b, err := in.ReadByte()
		if errors.Is(err, io.EOF) {
			if !closed || arrays != 1 || keys > 1 && (keys-paging > 1 || pagingKey.MatchString(e.key)) && !slices.Contains(rowKeys, columnName(e.key)) {
				return envelope{}, nil
			}
			e.otherKeys = keys - 1
			return e, nil
		}
		if err != nil {
			return envelope{}, err
		}
		outside := n.step(b)
		switch {
		case !outside:
			if n.depth == 1 && previous != ':' && b != '"' && len(key) < maxName {
				key = append(key, b)
			}
			if afterStart {
				start, afterStart = 0, false
			}
			if n.depth > 0 {
				continue
			}
			return envelope{}, nil
		case isJSONSpace(b):
			continue
		case closed, previous == 0 && b != '{':
			return envelope{}, nil
		case n.depth == 0:
			closed = true
		case n.depth == 1 && b == ':':
			keys++
			if pagingKey.Match(key) {
				paging++
			}
		case n.depth == 1 && b == ',':
			key = key[:0]
		case n.depth == 2 && b == '[' && previous == ':':
			start = offset
		case afterStart && b != '{':
			start = 0
		case n.depth == 1 && b == ']' && start > 0:
			arrays++
			e, start = envelope{key: string(key), start: start, end: offset + 1}, 0
		}
		previous, afterStart = b, start > 0 && start == offset
	}
	return envelope{}, context.Cause(ctx)
}
