package parse

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// These are the clauses that several grammars have.

// Options reads (name [= value], ...). A name alone has the value "true".
func (c *Cursor) Options() (options schema.Options) {
	c.Expect("(")
	for more := true; more; more = c.Accept(",") {
		at := c.next
		option := schema.Option{Name: c.Name(), Value: "true"}
		if c.Accept("=") {
			option.Value = c.OptionValue()
		}
		if c.err == nil && slices.ContainsFunc(options, func(o schema.Option) bool { return o.Name == option.Name }) {
			c.err = sqlerr.New(sqlerr.InvalidParameterValue, "parameter %q specified more than once", option.Name).At(c.tokens[at].start)
		}
		options = append(options, option)
	}
	c.Expect(")")
	return options
}

// OptionValue reads a string, a number or a name.
func (c *Cursor) OptionValue() string {
	switch {
	case c.NextIs(pg.Token_SCONST):
		return c.Literal()
	case c.NextIs(pg.Token_ICONST) || c.NextIs(pg.Token_FCONST):
		c.next++
		return c.spelling(c.next - 1)
	}
	return c.Name()
}

// Behavior reads CASCADE or RESTRICT, if either is there.
func (c *Cursor) Behavior() pg.DropBehavior {
	if c.Accept("cascade") {
		return pg.DropBehavior_DROP_CASCADE
	}
	c.Accept("restrict")
	return pg.DropBehavior_DROP_RESTRICT
}

func (c *Cursor) dottedName() *pg.Node {
	var parts []*pg.Node
	for more := true; more; more = c.Accept(".") {
		parts = append(parts, pg.MakeStrNode(c.Name()))
	}
	return pg.MakeListNode(parts)
}

// Alteration is SET (...), RESET (...) or RENAME TO name.
type Alteration struct {
	IfExists bool
	Set      schema.Options
	Reset    []string
	NewName  string
}

// Alteration reads one into a.
func (c *Cursor) Alteration(a *Alteration) {
	switch {
	case c.Accept("set"):
		a.Set = c.Options()
	case c.Accept("reset"):
		c.Expect("(")
		a.Reset = List(c, c.Name)
		c.Expect(")")
	case c.Accept("rename", "to"):
		a.NewName = c.Name()
	default:
		c.Fail()
	}
}

// AsCreateTable reads the tokens up to end as CREATE TABLE.
func (c *Cursor) AsCreateTable(end int) *pg.CreateStmt {
	st := c.ParseAs(1, "TABLE", [2]int{0, 1}, [2]int{2, end}).GetCreateStmt()
	if st == nil {
		c.Fail()
	}
	c.next = end
	return st
}

// WithOptions reads WITH and Options, if they are there.
func (c *Cursor) WithOptions() schema.Options {
	if !c.Accept("with") {
		return nil
	}
	return c.Options()
}

// Drop reads what follows DROP and the kind of relation: [IF EXISTS] name, ... [CASCADE].
func (c *Cursor) Drop() *pg.DropStmt {
	return &pg.DropStmt{MissingOk: c.Accept("if", "exists"), Objects: List(c, c.dottedName), Behavior: c.Behavior()}
}

// Query reads the rest of the statement as a query, and returns its text and its tree.
func (c *Cursor) Query() (string, *pg.SelectStmt) {
	if c.err != nil || c.next == len(c.tokens) {
		c.Fail()
		return "", nil
	}
	text := c.text[c.tokens[c.next].start:c.tokens[len(c.tokens)-1].end]
	query := c.ParseAs(0, "", [2]int{c.next, len(c.tokens)}).GetSelectStmt()
	if query == nil {
		c.Fail()
	}
	c.next = len(c.tokens)
	return text, query
}

// GrantOn reads a whole GRANT or REVOKE that has one of some words after ON, and
// returns the tree of the same statement ON TABLE. It returns nil for any other statement.
func (c *Cursor) GrantOn(words ...string) *pg.GrantStmt {
	if !c.Accept("grant") && !c.Accept("revoke") {
		return nil
	}
	for c.next < len(c.tokens) && !c.Accept("on") {
		c.next++
	}
	at := c.next
	// A table may have such a word as its name.
	if at+1 >= len(c.tokens) || c.tokens[at+1].kind == pg.Token_TO || c.tokens[at+1].kind == pg.Token_FROM || !slices.ContainsFunc(words, c.AcceptBeforeName) {
		return nil
	}
	grant := c.ParseAs(at, "", [2]int{0, at}, [2]int{at + 1, len(c.tokens)}).GetGrantStmt()
	if grant.GetTargtype() != pg.GrantTargetType_ACL_TARGET_OBJECT || grant.Objtype != pg.ObjectType_OBJECT_TABLE {
		c.Fail()
		grant = &pg.GrantStmt{}
	}
	c.next = len(c.tokens)
	return grant
}

// RedundantOption refuses an option that a statement has given already.
func RedundantOption(option *pg.DefElem) error {
	return sqlerr.New(sqlerr.SyntaxError, "conflicting or redundant options").At(option.Location)
}
