// Package syntax reads RDF's text formats and SPARQL, with one lexer. It knows nothing of how quads are stored.
package syntax

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"hyades/internal/base/sqlerr"
	"hyades/internal/feature/rdf/term"
)

// Limits on any text.
const (
	MaxToken   = 16 << 20
	MaxNesting = 200
)

type kind uint8

const (
	end kind = iota
	iriToken
	prefixed
	blankToken
	variable
	stringToken
	language
	numeric
	word
	mark
)

type token struct {
	kind kind
	// text is without escapes. It is a Term for an IRI, a blank node, a variable, a string or a number.
	text string
	// plain marks a string in single double quotes.
	plain        bool
	line, column int
}

type lexer struct {
	in  io.Reader // nil at its end
	buf []byte    // from the start of the token being read
	// sparql admits variables and operators.
	sparql       bool
	line, column int
	text         []byte
}

// failure is how the lexer and the parsers unwind.
type failure struct{ err error }

func catch(err *error) {
	if r := recover(); r != nil {
		f, ok := r.(failure)
		if !ok {
			panic(r)
		}
		*err = f.err
	}
}

func failAt(code sqlerr.Code, line, column int, format string, args ...any) {
	panic(failure{sqlerr.New(code, "line %d, column %d: %s", line, column, fmt.Sprintf(format, args...))})
}

// fail reports a fault at some byte of the token.
func (l *lexer) fail(at int, format string, args ...any) {
	l.advance(min(at, len(l.buf)))
	failAt(sqlerr.SyntaxError, l.line, l.column, format, args...)
}

// at returns a byte of the token, or -1 at the end of the input.
func (l *lexer) at(i int) int {
	if i < len(l.buf) {
		return int(l.buf[i])
	}
	return l.refill(i)
}

func (l *lexer) refill(i int) int {
	for i >= len(l.buf) && l.in != nil {
		if i > MaxToken {
			failAt(sqlerr.ProgramLimitExceeded, l.line, l.column, "a term is longer than the limit of %d MiB", MaxToken>>20)
		}
		if len(l.buf) == cap(l.buf) {
			l.buf = slices.Grow(l.buf, max(len(l.buf), 64<<10))
		}
		n, err := l.in.Read(l.buf[len(l.buf):cap(l.buf)])
		l.buf = l.buf[:len(l.buf)+n]
		if errors.Is(err, io.EOF) {
			l.in = nil
		} else if err != nil {
			panic(failure{err})
		}
	}
	if i >= len(l.buf) {
		return -1
	}
	return int(l.buf[i])
}

func (l *lexer) runeAt(i int) (rune, int) {
	if c := l.at(i); c < utf8.RuneSelf {
		return rune(c), 1
	}
	l.at(i + utf8.UTFMax - 1)
	r, size := utf8.DecodeRune(l.buf[i:])
	if size == 1 {
		l.fail(i, "the text is not UTF-8")
	}
	return r, size
}

func (l *lexer) advance(n int) {
	passed := l.buf[:n]
	if last := bytes.LastIndexByte(passed, '\n'); last >= 0 {
		l.line += bytes.Count(passed, []byte{'\n'})
		l.column = 1
		passed = passed[last+1:]
	}
	l.column += utf8.RuneCount(passed)
	l.buf = l.buf[n:]
}

func (l *lexer) skipSpace() {
	for comment := false; ; l.buf = l.buf[1:] {
		switch c := l.at(0); {
		case c == '\n' || c == '\r' && l.at(1) != '\n':
			l.line++
			l.column = 1
			comment = false
		case c == ' ' || c == '\t' || c == '\r' || c == '#' || comment && c >= 0:
			l.column++
			comment = comment || c == '#'
		default:
			return
		}
	}
}

func isDigit(c int) bool  { return '0' <= c && c <= '9' }
func isLetter(c int) bool { return c >= 0 && 'a' <= c|0x20 && c|0x20 <= 'z' }

func (l *lexer) next() token {
	l.skipSpace()
	var n int
	t := token{line: l.line, column: l.column}
	l.text = l.text[:0]
	switch c := l.at(0); {
	case c < 0:
		return t
	case c == '<':
		n = l.iri()
		t.kind = iriToken
	case c == '"' || c == '\'':
		t.plain = c == '"' && (l.at(1) != c || l.at(2) != c)
		n = l.quoted(byte(c))
		t.kind = stringToken
	case c == '@':
		n = l.language()
		t.kind = language
	case c == '_' && l.at(1) == ':':
		l.text = append(l.text, '_')
		n = l.name(2, labelStart, false)
		t.kind = blankToken
		if n == 2 {
			l.fail(2, "a blank node needs a label")
		}
	case (c == '?' || c == '$') && l.sparql:
		n = l.variable()
		t.kind = variable
	case isDigit(c) || c == '+' || c == '-' || c == '.':
		n = l.number()
		t.kind = numeric
	default:
		t.kind, n = l.wordOrName()
	}
	if n == 0 {
		n = l.mark()
		t.kind = mark
	}
	t.text = string(l.text)
	if !utf8.ValidString(t.text) {
		l.fail(0, "the text is not UTF-8")
	}
	l.advance(n)
	return t
}

func (l *lexer) mark() int {
	r, n := l.runeAt(0)
	if l.at(1) >= 0 && slices.Contains([]string{"^^", "&&", "||", "!=", "<=", ">="}, string(l.buf[:2])) {
		n = 2
	} else if !strings.ContainsRune(".,;()[]{}*/|^?+-!=<>", r) {
		l.fail(0, "unexpected character %q", r)
	}
	l.text = append(l.text[:0], l.buf[:n]...)
	return n
}

var inIRI, inString = func() (iri, text [256]bool) {
	for c := range 256 {
		iri[c] = term.InIRI(byte(c))
		text[c] = !strings.ContainsRune("\"'\\\r\n", rune(c))
	}
	return iri, text
}()

// run takes the bytes of a set that have been read, from i on.
func (l *lexer) run(i int, set *[256]bool) int {
	j := i
	for j < len(l.buf) && set[l.buf[j]] {
		j++
	}
	l.text = append(l.text, l.buf[i:j]...)
	return j
}

// iri returns 0 for a < that is an operator.
func (l *lexer) iri() int {
	l.text = append(l.text, '<')
	for i := 1; ; {
		i = l.run(i, &inIRI)
		switch c := l.at(i); {
		case c == '>':
			return i + 1
		case c == '\\' && l.at(i+1)|0x20 == 'u':
			r, n := l.codePoint(i)
			if r < utf8.RuneSelf && !inIRI[r] {
				l.fail(i, "an IRI cannot have %q", r)
			}
			l.text = utf8.AppendRune(l.text, r)
			i += n
		case c >= 0 && inIRI[c]:
		case l.sparql:
			return 0
		case c < 0:
			l.fail(0, "the IRI has no end")
		default:
			l.fail(i, "an IRI cannot have %q", rune(c))
		}
	}
}

func (l *lexer) codePoint(i int) (rune, int) {
	n := map[int]int{'u': 6, 'U': 10}[l.at(i+1)]
	if l.at(i+n-1) >= 0 {
		if code, err := strconv.ParseUint(string(l.buf[i+2:i+n]), 16, 31); err == nil && utf8.ValidRune(rune(code)) {
			return rune(code), n
		}
	}
	l.fail(i, `\u takes four hexadecimal digits of a character, and \U eight`)
	return 0, 0
}

func (l *lexer) quoted(quote byte) int {
	q := int(quote)
	long, i := l.at(1) == q && l.at(2) == q, 1
	if long {
		i = 3
	}
	l.text = append(l.text, '"')
	for {
		i = l.run(i, &inString)
		switch c := l.at(i); {
		case c == q && !long:
			return i + 1
		case c == q && l.at(i+1) == q && l.at(i+2) == q:
			return i + 3
		case c < 0 || !long && (c == '\n' || c == '\r'):
			l.fail(0, "the string has no end")
		case c != '\\':
			l.text = append(l.text, byte(c))
			i++
		case l.at(i+1)|0x20 == 'u':
			r, n := l.codePoint(i)
			l.text = utf8.AppendRune(l.text, r)
			i += n
		default:
			at := strings.IndexRune(`tbnrf"'\`, rune(l.at(i+1)))
			if at < 0 {
				l.fail(i, "unknown escape in a string")
			}
			l.text = append(l.text, "\t\b\n\r\f\"'\\"[at])
			i += 2
		}
	}
}

func (l *lexer) language() int {
	i := 1
	for isLetter(l.at(i)) {
		i++
	}
	alphanumeric := func(i int) bool { return isLetter(l.at(i)) || isDigit(l.at(i)) }
	for i > 1 && l.at(i) == '-' && alphanumeric(i+1) {
		for i++; alphanumeric(i); {
			i++
		}
	}
	if i == 1 {
		l.fail(1, "a language must follow @")
	}
	l.text = append(l.text, l.buf[1:i]...)
	return i
}

// number returns 0 for a sign or a point alone.
func (l *lexer) number() int {
	digits := func(i int) int {
		for isDigit(l.at(i)) {
			i++
		}
		return i
	}
	signed := func(i int) int {
		if l.at(i) == '+' || l.at(i) == '-' {
			return i + 1
		}
		return i
	}
	exponent := func(i int) bool { return l.at(i)|0x20 == 'e' && isDigit(l.at(signed(i+1))) }
	name, start := "integer", signed(0)
	i := digits(start)
	if l.at(i) == '.' && (isDigit(l.at(i+1)) || i > start && exponent(i+1)) {
		name = "decimal"
		i = digits(i + 1)
	}
	if i == start {
		return 0
	} else if exponent(i) {
		name = "double"
		i = digits(signed(i + 1))
	}
	l.text = append(l.text, term.Schema(string(l.buf[:i]), name)...)
	return i
}
