package parse

import (
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
)

// CreateSource is CREATE SOURCE [IF NOT EXISTS] name WITH (...).
type CreateSource struct {
	Name        string
	IfNotExists bool
	Options     schema.Options
}

// Alteration is SET (...), RESET (...) or RENAME TO name.
type Alteration struct {
	IfExists bool
	Set      schema.Options
	Reset    []string
	NewName  string
}

// AlterSource is ALTER SOURCE [IF EXISTS] name, and an alteration.
type AlterSource struct {
	Name string
	Alteration
}

// DropSource is DROP SOURCE [IF EXISTS] name, ... [CASCADE].
type DropSource struct {
	Names    []string
	IfExists bool
	Behavior pg.DropBehavior
}

// ExtractQuery follows AS: a string for a source, or else a query of this cluster.
type ExtractQuery struct {
	Text string
	// Select is the tree of Text, if that was not a string.
	Select *pg.SelectStmt
}

// CreateExtract is CREATE EXTRACT [IF NOT EXISTS] name [FROM source] [WITH (...)] AS query.
type CreateExtract struct {
	Name        *pg.RangeVar
	IfNotExists bool
	Source      string
	Options     schema.Options
	Query       ExtractQuery
}

// CreateExtracts is CREATE EXTRACTS [IF NOT EXISTS] FROM source [SCHEMA 'theirs'] [INTO ours] [WITH (...)].
type CreateExtracts struct {
	IfNotExists          bool
	Source, Theirs, Into string
	Options              schema.Options
}

// AlterExtract is ALTER EXTRACT [IF EXISTS] name, and an alteration, SET SCHEMA name or AS query.
type AlterExtract struct {
	Name *pg.RangeVar
	Alteration
	NewSchema string
	Query     ExtractQuery
}

// DropExtract is DROP EXTRACT [IF EXISTS] name, ... [CASCADE].
type DropExtract struct{ *pg.DropStmt }

// Targets is a list of extracts, or SOURCE and a list of sources.
type Targets struct {
	Extracts []*pg.RangeVar
	Sources  []string
}

// Refresh is REFRESH [FULL] targets [NOWAIT].
type Refresh struct {
	Targets
	Full, NoWait bool
}

// CancelRefresh is CANCEL REFRESH, and an id or targets.
type CancelRefresh struct {
	ID int64
	Targets
}

// Command implements Own.
func (*CreateSource) Command() string { return "CREATE SOURCE" }

// Command implements Own.
func (*AlterSource) Command() string { return "ALTER SOURCE" }

// Command implements Own.
func (*DropSource) Command() string { return "DROP SOURCE" }

// Command implements Own.
func (*CreateExtract) Command() string { return "CREATE EXTRACT" }

// Command implements Own.
func (*CreateExtracts) Command() string { return "CREATE EXTRACTS" }

// Command implements Own.
func (*AlterExtract) Command() string { return "ALTER EXTRACT" }

// Command implements Own.
func (*DropExtract) Command() string { return "DROP EXTRACT" }

// Command implements Own.
func (*Refresh) Command() string { return "REFRESH" }

// Command implements Own.
func (*CancelRefresh) Command() string { return "CANCEL REFRESH" }

func sourceStatement(c *cursor) Own {
	c.secret = true
	switch {
	case c.accept("create", "source"):
		s := &CreateSource{IfNotExists: c.accept("if", "not", "exists"), Name: c.name()}
		c.expect("with")
		s.Options = c.options()
		return s
	case c.accept("alter", "source"):
		s := &AlterSource{Alteration: Alteration{IfExists: c.accept("if", "exists")}, Name: c.name()}
		c.alteration(&s.Alteration)
		return s
	case c.accept("drop", "source"):
		return &DropSource{IfExists: c.accept("if", "exists"), Names: list(c, c.name), Behavior: c.behavior()}
	}
	return nil
}

func extractStatement(c *cursor) Own {
	switch {
	case c.accept("create", "extract"):
		return c.createExtract()
	case c.accept("create", "extracts"):
		return c.createExtracts()
	case c.accept("alter", "extract"):
		s := &AlterExtract{Alteration: Alteration{IfExists: c.accept("if", "exists")}, Name: c.relation()}
		switch {
		case c.accept("as"):
			s.Query = c.extractQuery()
		case c.accept("set", "schema"):
			s.NewSchema = c.name()
		default:
			c.alteration(&s.Alteration)
		}
		return s
	case c.accept("drop", "extract"):
		return &DropExtract{&pg.DropStmt{MissingOk: c.accept("if", "exists"), Objects: list(c, c.dottedName), Behavior: c.behavior()}}
	case c.accept("cancel", "refresh"):
		if c.nextIs(pg.Token_ICONST) || c.nextIs(pg.Token_FCONST) {
			id, _ := strconv.ParseInt(c.optionValue(), 10, 64) // 0 is no refresh's
			return &CancelRefresh{ID: id}
		}
		return &CancelRefresh{Targets: c.targets()}
	case c.accept("refresh", "materialized", "view"):
	case c.accept("refresh"):
		return &Refresh{Full: c.acceptBeforeName("full"), Targets: c.targets(), NoWait: c.accept("nowait")}
	}
	return nil
}

func (c *cursor) createExtract() Own {
	s := &CreateExtract{IfNotExists: c.accept("if", "not", "exists"), Name: c.relation()}
	if c.accept("from") {
		s.Source = c.name()
	}
	if c.accept("with") {
		s.Options = c.options()
	}
	c.expect("as")
	s.Query = c.extractQuery()
	return s
}

func (c *cursor) createExtracts() Own {
	s := &CreateExtracts{IfNotExists: c.accept("if", "not", "exists")}
	c.expect("from")
	s.Source = c.name()
	if c.accept("schema") {
		s.Theirs = c.optionValue()
	}
	if c.accept("into") {
		s.Into = c.name()
	}
	if c.accept("with") {
		s.Options = c.options()
	}
	return s
}

func (c *cursor) extractQuery() ExtractQuery {
	if c.err != nil || c.next == len(c.tokens) || c.nextIs(pg.Token_SCONST) {
		return ExtractQuery{Text: c.string()}
	}
	q := ExtractQuery{c.text[c.tokens[c.next].start:c.tokens[len(c.tokens)-1].end], c.parseAs(0, "", [2]int{c.next, len(c.tokens)}).GetSelectStmt()}
	if q.Select == nil {
		c.fail()
	}
	c.next = len(c.tokens)
	return q
}

func (c *cursor) targets() Targets {
	if c.acceptBeforeName("source") {
		return Targets{Sources: list(c, c.name)}
	}
	return Targets{Extracts: list(c, c.relation)}
}

func (c *cursor) alteration(a *Alteration) {
	switch {
	case c.accept("set"):
		a.Set = c.options()
	case c.accept("reset"):
		c.expect("(")
		a.Reset = list(c, c.name)
		c.expect(")")
	case c.accept("rename", "to"):
		a.NewName = c.name()
	default:
		c.fail()
	}
}
