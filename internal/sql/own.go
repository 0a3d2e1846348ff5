package sql

import (
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/sqlerr"
)

// Own is a statement that PostgreSQL's grammar lacks.
type Own interface {
	// Command returns the statement's opening keywords.
	Command() string
}

// PlaceZone is ALTER TABLE t PLACE ZONE 1, 3, 5 ON 'n1', 'n2'.
type PlaceZone struct {
	Table *pg.RangeVar
	Zones []int
	Nodes []string
}

// Command implements Own.
func (*PlaceZone) Command() string { return "ALTER TABLE" }

// ownGrammars each return nil for a statement that is not theirs. Once one has
// seen its keywords it returns its statement, and leaves any error in the cursor.
var ownGrammars = []func(*cursor) Own{placeZone, grantStatement, streamStatement, sourceStatement, extractStatement, clusterStatement, scriptStatement, rdfStatement}

func parseOwn(text string, tokens []token) (Own, error) {
	for _, grammar := range ownGrammars {
		c := &cursor{text: text, tokens: tokens}
		if own := grammar(c); own != nil {
			if c.next < len(tokens) {
				c.fail()
			}
			return own, c.err
		}
	}
	return nil, nil
}

func placeZone(c *cursor) Own {
	if !c.accept("alter", "table") {
		return nil
	}
	s := &PlaceZone{Table: c.relation()}
	if !c.accept("place") {
		return nil
	}
	c.expect("zone")
	s.Zones = list(c, c.integer)
	c.expect("on")
	s.Nodes = list(c, c.string)
	return s
}

// list reads items with commas between them.
func list[T any](c *cursor, item func() T) (items []T) {
	for more := true; more; more = c.accept(",") {
		items = append(items, item())
	}
	return items
}

// cursor reads one statement's tokens. After its first error it matches nothing.
type cursor struct {
	text   string
	tokens []token
	next   int
	err    error
	// secret keeps strings out of messages.
	secret bool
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
