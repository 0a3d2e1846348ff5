package parse

import (
	"bytes"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/sqlerr"
)

// Cursor reads one statement's tokens for a Grammar. After its first error it matches nothing.
type Cursor struct {
	text   string
	tokens []token
	next   int
	err    error
	// secret keeps strings out of messages.
	secret bool
}

// List reads items with commas between them.
func List[T any](c *Cursor, item func() T) (items []T) {
	for more := true; more; more = c.Accept(",") {
		items = append(items, item())
	}
	return items
}

// Pos returns the place of the next token.
func (c *Cursor) Pos() int { return c.next }

// Len returns the number of the statement's tokens.
func (c *Cursor) Len() int { return len(c.tokens) }

// SkipTo passes over the tokens before a place, which ParseAs has read.
func (c *Cursor) SkipTo(pos int) { c.next = pos }

// HideLiterals keeps strings, which may be secrets, out of syntax errors.
func (c *Cursor) HideLiterals() { c.secret = true }

func (c *Cursor) spelling(i int) string { return c.text[c.tokens[i].start:c.tokens[i].end] }

// NextIs reports whether the next token is of a kind.
func (c *Cursor) NextIs(kind pg.Token) bool {
	return c.err == nil && c.next < len(c.tokens) && c.tokens[c.next].kind == kind
}

// Fail records a syntax error at the next token, unless there is an error already.
func (c *Cursor) Fail() {
	switch {
	case c.err != nil:
	case c.secret && c.NextIs(pg.Token_SCONST):
		c.err = sqlerr.New(sqlerr.SyntaxError, "syntax error at or near a string").At(c.tokens[c.next].start)
	case c.next < len(c.tokens):
		c.err = sqlerr.New(sqlerr.SyntaxError, `syntax error at or near "%s"`, c.spelling(c.next)).At(c.tokens[c.next].start)
	default:
		c.err = sqlerr.New(sqlerr.SyntaxError, "syntax error at end of input").At(c.tokens[c.next-1].end)
	}
}

// Accept consumes the given unquoted words or marks if they all come next.
func (c *Cursor) Accept(words ...string) bool {
	if c.err != nil || c.next+len(words) > len(c.tokens) {
		return false
	}
	for i, word := range words {
		if !strings.EqualFold(c.spelling(c.next+i), word) {
			return false
		}
	}
	c.next += len(words)
	return true
}

// Expect is Accept for a word that must come next.
func (c *Cursor) Expect(word string) {
	if !c.Accept(word) {
		c.Fail()
	}
}

// value consumes one token if it fits, and has PostgreSQL's parser undo its quoting.
func (c *Cursor) value(fits func(token) bool, prefix string) *pg.ResTarget {
	if c.err == nil && c.next < len(c.tokens) && fits(c.tokens[c.next]) {
		if tree, err := pg.Parse(prefix + c.spelling(c.next)); err == nil {
			c.next++
			return tree.Stmts[0].Stmt.GetSelectStmt().TargetList[0].GetResTarget()
		}
	}
	c.Fail()
	return nil
}

func isName(t token) bool { return t.kind == pg.Token_IDENT || t.keyword != pg.KeywordKind_NO_KEYWORD }

// Name reads an identifier or a keyword.
func (c *Cursor) Name() string {
	return c.value(isName, "SELECT 1 AS ").GetName()
}

// Literal reads a string constant.
func (c *Cursor) Literal() string {
	isString := func(t token) bool { return t.kind == pg.Token_SCONST }
	return c.value(isString, "SELECT ").GetVal().GetAConst().GetSval().GetSval()
}

// Integer reads a number without a sign that fits in 32 bits.
func (c *Cursor) Integer() int {
	if c.err == nil && c.next < len(c.tokens) {
		if n, err := strconv.ParseInt(c.spelling(c.next), 10, 32); err == nil {
			c.next++
			return int(n)
		}
	}
	c.Fail()
	return 0
}

// Relation reads a name that may be qualified.
func (c *Cursor) Relation() *pg.RangeVar {
	r := &pg.RangeVar{Inh: true, Relpersistence: "p"}
	if c.next < len(c.tokens) {
		r.Location = c.tokens[c.next].start
	}
	r.Relname = c.Name()
	for r.Catalogname == "" && c.Accept(".") {
		r.Catalogname, r.Schemaname, r.Relname = r.Schemaname, r.Relname, c.Name()
	}
	return r
}

// AcceptBeforeName consumes a word that would otherwise be a name itself.
func (c *Cursor) AcceptBeforeName(word string) bool {
	return c.next+1 < len(c.tokens) && isName(c.tokens[c.next+1]) && c.tokens[c.next+1].kind != pg.Token_NOWAIT && c.Accept(word)
}

// Closing returns the place of the bracket that closes the one at a place, or the end.
func (c *Cursor) Closing(open int) int {
	depth := 0
	for i := open; i < len(c.tokens); i++ {
		switch c.tokens[i].kind {
		case pg.Token_ASCII_40:
			depth++
		case pg.Token_ASCII_41:
			depth--
		}
		if depth == 0 {
			return i
		}
	}
	return len(c.tokens)
}

// ParseAs gives PostgreSQL's parser some ranges of tokens, and a word no longer than one token in its place.
// All else becomes spaces, so that the tree's locations are those of the whole text.
func (c *Cursor) ParseAs(at int, word string, ranges ...[2]int) *pg.Node {
	if c.err != nil {
		return nil
	}
	text := bytes.Repeat([]byte{' '}, int(c.tokens[len(c.tokens)-1].end))
	for _, r := range ranges {
		if r[0] < r[1] {
			start := c.tokens[r[0]].start
			copy(text[start:], c.text[start:c.tokens[r[1]-1].end])
		}
	}
	copy(text[c.tokens[at].start:], word)
	tree, err := pg.Parse(string(text))
	if err != nil {
		c.err = syntaxError(string(text), err)
		return nil
	}
	return tree.Stmts[0].Stmt
}

// Int64 is Integer for 64 bits.
func (c *Cursor) Int64() int64 {
	if c.next < len(c.tokens) {
		if n, err := strconv.ParseInt(c.spelling(c.next), 10, 64); err == nil {
			c.next++
			return n
		}
	}
	c.Fail()
	return 0
}

// Param reads $n, of which the protocol can bind 65,535.
func (c *Cursor) Param() int {
	n, err := strconv.ParseUint(strings.TrimPrefix(c.spelling(c.next), "$"), 10, 16)
	if err != nil || n == 0 {
		c.Fail()
		return 0
	}
	c.next++
	return int(n)
}
