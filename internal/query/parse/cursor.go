package parse

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// cursor reads one statement's tokens. After its first error it matches nothing.
type cursor struct {
	text   string
	tokens []token
	next   int
	err    error
	// secret keeps strings out of messages.
	secret bool
}

// list reads items with commas between them.
func list[T any](c *cursor, item func() T) (items []T) {
	for more := true; more; more = c.accept(",") {
		items = append(items, item())
	}
	return items
}

func (c *cursor) spelling(i int) string { return c.text[c.tokens[i].start:c.tokens[i].end] }

func (c *cursor) nextIs(kind pg.Token) bool {
	return c.err == nil && c.next < len(c.tokens) && c.tokens[c.next].kind == kind
}

func (c *cursor) fail() {
	switch {
	case c.err != nil:
	case c.secret && c.nextIs(pg.Token_SCONST):
		c.err = sqlerr.New(sqlerr.SyntaxError, "syntax error at or near a string").At(c.tokens[c.next].start)
	case c.next < len(c.tokens):
		c.err = sqlerr.New(sqlerr.SyntaxError, `syntax error at or near "%s"`, c.spelling(c.next)).At(c.tokens[c.next].start)
	default:
		c.err = sqlerr.New(sqlerr.SyntaxError, "syntax error at end of input").At(c.tokens[c.next-1].end)
	}
}

// accept consumes the given unquoted words or marks if they all come next.
func (c *cursor) accept(words ...string) bool {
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

func (c *cursor) expect(word string) {
	if !c.accept(word) {
		c.fail()
	}
}

// value consumes one token if it fits, and has PostgreSQL's parser undo its quoting.
func (c *cursor) value(fits func(token) bool, prefix string) *pg.ResTarget {
	if c.err == nil && c.next < len(c.tokens) && fits(c.tokens[c.next]) {
		if tree, err := pg.Parse(prefix + c.spelling(c.next)); err == nil {
			c.next++
			return tree.Stmts[0].Stmt.GetSelectStmt().TargetList[0].GetResTarget()
		}
	}
	c.fail()
	return nil
}

func isName(t token) bool { return t.kind == pg.Token_IDENT || t.keyword != pg.KeywordKind_NO_KEYWORD }

func (c *cursor) name() string {
	return c.value(isName, "SELECT 1 AS ").GetName()
}

func (c *cursor) string() string {
	isString := func(t token) bool { return t.kind == pg.Token_SCONST }
	return c.value(isString, "SELECT ").GetVal().GetAConst().GetSval().GetSval()
}

func (c *cursor) integer() int {
	if c.err == nil && c.next < len(c.tokens) {
		if n, err := strconv.ParseInt(c.spelling(c.next), 10, 32); err == nil {
			c.next++
			return int(n)
		}
	}
	c.fail()
	return 0
}

func (c *cursor) relation() *pg.RangeVar {
	r := &pg.RangeVar{Inh: true, Relpersistence: "p"}
	if c.next < len(c.tokens) {
		r.Location = c.tokens[c.next].start
	}
	r.Relname = c.name()
	for r.Catalogname == "" && c.accept(".") {
		r.Catalogname, r.Schemaname, r.Relname = r.Schemaname, r.Relname, c.name()
	}
	return r
}

// acceptBeforeName consumes a word that would otherwise be a name itself.
func (c *cursor) acceptBeforeName(word string) bool {
	return c.next+1 < len(c.tokens) && isName(c.tokens[c.next+1]) && c.tokens[c.next+1].kind != pg.Token_NOWAIT && c.accept(word)
}

func (c *cursor) dottedName() *pg.Node {
	var parts []*pg.Node
	for more := true; more; more = c.accept(".") {
		parts = append(parts, pg.MakeStrNode(c.name()))
	}
	return pg.MakeListNode(parts)
}

func (c *cursor) options() (options schema.Options) {
	c.expect("(")
	for more := true; more; more = c.accept(",") {
		at := c.next
		option := schema.Option{Name: c.name(), Value: "true"}
		if c.accept("=") {
			option.Value = c.optionValue()
		}
		if c.err == nil && slices.ContainsFunc(options, func(o schema.Option) bool { return o.Name == option.Name }) {
			c.err = sqlerr.New(sqlerr.InvalidParameterValue, "parameter %q specified more than once", option.Name).At(c.tokens[at].start)
		}
		options = append(options, option)
	}
	c.expect(")")
	return options
}

func (c *cursor) optionValue() string {
	switch {
	case c.nextIs(pg.Token_SCONST):
		return c.string()
	case c.nextIs(pg.Token_ICONST) || c.nextIs(pg.Token_FCONST):
		c.next++
		return c.spelling(c.next - 1)
	}
	return c.name()
}

func (c *cursor) behavior() pg.DropBehavior {
	if c.accept("cascade") {
		return pg.DropBehavior_DROP_CASCADE
	}
	c.accept("restrict")
	return pg.DropBehavior_DROP_RESTRICT
}

// closing returns the place of the bracket that closes the one at a place, or the end.
func (c *cursor) closing(open int) int {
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

// parseAs gives PostgreSQL's parser some ranges of tokens, and a word no longer than one token in its place.
// All else becomes spaces, so that the tree's locations are those of the whole text.
func (c *cursor) parseAs(at int, word string, ranges ...[2]int) *pg.Node {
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
