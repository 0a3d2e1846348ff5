package plan

import (
	"errors"
	"fmt"
	"strings"
)

// The exporter writes a small, fully parenthesized subset of SQL. It is read as
// nested tokens rather than parsed in full, so that an expression goes back to
// the engine exactly as it came, whatever functions and types it names.

type tokenKind uint8

const (
	wordToken   tokenKind = iota // a keyword, a number or an unquoted name
	quotedToken                  // a quoted name or a string, with its quotes
	symbolToken
	groupToken    // brackets, of which text is the opening one, around kids
	columnToken   // made by resolve
	callToken     // made by resolve: text is the qualified name, and kids the arguments
	paramToken    // made by resolve, of a stand-in
	sequenceToken // made by the planner: kids, with nothing around them
	relationToken // made by the planner: text is the name of a placeholder
)

type token struct {
	kind   tokenKind
	spaced bool // white space came before it
	param  int32
	text   string
	kids   expr
	column column
	call   *call
}

// call is what is known of a function call besides its arguments.
type call struct {
	name                string // unqualified and unquoted
	filter, over        expr   // the insides of FILTER (...) and OVER (...)
	window              bool
	aggregate, volatile bool
}

// expr is a run of tokens.
type expr []token

// maxNesting bounds recursion. The engine refuses deeper expressions itself.
const maxNesting = 2000

var closing = map[string]string{"(": ")", "[": "]", "{": "}"}

func lex(text string) (expr, error) {
	if strings.Contains(text, "\x00") {
		return nil, errors.New("a NUL in a constant") // a peer would take it for a placeholder
	}
	stack := []token{{}}
	spaced := false
	for len(text) > 0 {
		kind, n := nextToken(text)
		if n == 0 {
			return nil, errors.New("an unclosed quote")
		}
		t := token{kind: kind, text: text[:n], spaced: spaced}
		text = text[n:]
		spaced = false
		switch t.text {
		case " ", "\n", "\t", "\r":
			text = strings.TrimLeft(text, " \n\t\r")
			spaced = true
			continue
		case "(", "[", "{":
			if len(stack) > maxNesting {
				return nil, errors.New("deep nesting")
			}
			t.kind = groupToken
			stack = append(stack, t)
			continue
		case ")", "]", "}":
			open := stack[len(stack)-1]
			if closing[open.text] != t.text {
				return nil, fmt.Errorf("a stray %s", t.text)
			}
			t = open
			stack = stack[:len(stack)-1]
		}
		top := &stack[len(stack)-1]
		top.kids = append(top.kids, t)
	}
	if len(stack) > 1 {
		return nil, errors.New("an unclosed bracket")
	}
	return stack[0].kids, nil
}

// nextToken measures the token that text starts with; 0 is an unclosed quote.
func nextToken(text string) (tokenKind, int) {
	run := func(in func(byte) bool) int {
		n := 1
		for n < len(text) && in(text[n]) {
			n++
		}
		return n
	}
	switch c := text[0]; {
	case c == '\'' || c == '"':
		for n := 1; n < len(text); n++ {
			if text[n] == c {
				n++
				if n == len(text) || text[n] != c {
					return quotedToken, n
				}
			}
		}
		return quotedToken, 0
	case isWordByte(c):
		return wordToken, run(isWordByte)
	case isComparisonByte(c):
		return symbolToken, run(isComparisonByte)
	}
	return symbolToken, 1
}

func isWordByte(c byte) bool {
	return c == '_' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

func isComparisonByte(c byte) bool { return c == '<' || c == '>' || c == '=' || c == '!' }

// is reports whether t is the given keyword or symbol.
func (t token) is(text string) bool {
	return (t.kind == wordToken || t.kind == symbolToken) && t.text == text
}

func (t token) isParens() bool { return t.kind == groupToken && t.text == "(" }

func (t token) isName() bool {
	return t.kind == wordToken || t.kind == quotedToken && t.text[0] == '"'
}

// name returns a name without its quotes.
func (t token) name() string { return strings.Trim(t.text, `"`) }

// startsWith reports whether e opens with the given keywords or symbols.
func (e expr) startsWith(words ...string) bool {
	if len(e) < len(words) {
		return false
	}
	for i, w := range words {
		if !e[i].is(w) {
			return false
		}
	}
	return true
}

// index finds a run of keywords outside all brackets, or returns -1.
func (e expr) index(words ...string) int {
	for i := range e {
		if e[i:].startsWith(words...) {
			return i
		}
	}
	return -1
}

// cut splits e around the first run of the keywords.
func (e expr) cut(words ...string) (before, after expr, found bool) {
	if i := e.index(words...); i >= 0 {
		return e[:i], e[i+len(words):], true
	}
	return e, nil, false
}

// split cuts e at every separator outside all brackets.
func (e expr) split(separator string) []expr {
	var parts []expr
	for more := len(e) > 0; more; {
		var part expr
		part, e, more = e.cut(separator)
		parts = append(parts, part)
	}
	return parts
}
