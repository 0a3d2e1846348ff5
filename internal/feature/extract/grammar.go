package extract

import (
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/query/parse"
)

// CreateSource is CREATE SOURCE [IF NOT EXISTS] name WITH (...).
type CreateSource struct {
	Name        string
	IfNotExists bool
	Options     schema.Options
}

// AlterSource is ALTER SOURCE [IF EXISTS] name, and an alteration.
type AlterSource struct {
	Name string
	parse.Alteration
}

// DropSource is DROP SOURCE [IF EXISTS] name, ... [CASCADE].
type DropSource struct {
	Names    []string
	IfExists bool
	Behavior pg.DropBehavior
}

// queryClause follows AS: a string for a source, or else a query of this cluster.
type queryClause struct {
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
	Query       queryClause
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
	parse.Alteration
	NewSchema string
	Query     queryClause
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

// GrantOnSources is GRANT or REVOKE ... ON SOURCE. Its tree is that of the same statement ON TABLE.
type GrantOnSources struct{ *pg.GrantStmt }

func parseGrantOnSources(c *parse.Cursor) *GrantOnSources {
	if grant := c.GrantOn("source"); grant != nil {
		return &GrantOnSources{grant}
	}
	return nil
}

func parseCreateSource(c *parse.Cursor) *CreateSource {
	if !c.Accept("create", "source") {
		return nil
	}
	c.HideLiterals()
	s := &CreateSource{IfNotExists: c.Accept("if", "not", "exists"), Name: c.Name()}
	c.Expect("with")
	s.Options = c.Options()
	return s
}

func parseAlterSource(c *parse.Cursor) *AlterSource {
	if !c.Accept("alter", "source") {
		return nil
	}
	c.HideLiterals()
	s := &AlterSource{Alteration: parse.Alteration{IfExists: c.Accept("if", "exists")}, Name: c.Name()}
	c.Alteration(&s.Alteration)
	return s
}

func parseDropSource(c *parse.Cursor) *DropSource {
	if !c.Accept("drop", "source") {
		return nil
	}
	c.HideLiterals()
	return &DropSource{IfExists: c.Accept("if", "exists"), Names: parse.List(c, c.Name), Behavior: c.Behavior()}
}

func parseCreateExtract(c *parse.Cursor) *CreateExtract {
	if !c.Accept("create", "extract") {
		return nil
	}
	s := &CreateExtract{IfNotExists: c.Accept("if", "not", "exists"), Name: c.Relation()}
	if c.Accept("from") {
		s.Source = c.Name()
	}
	s.Options = c.WithOptions()
	c.Expect("as")
	s.Query = parseQuery(c)
	return s
}

func parseCreateExtracts(c *parse.Cursor) *CreateExtracts {
	if !c.Accept("create", "extracts") {
		return nil
	}
	s := &CreateExtracts{IfNotExists: c.Accept("if", "not", "exists")}
	c.Expect("from")
	s.Source = c.Name()
	if c.Accept("schema") {
		s.Theirs = c.OptionValue()
	}
	if c.Accept("into") {
		s.Into = c.Name()
	}
	s.Options = c.WithOptions()
	return s
}

func parseAlterExtract(c *parse.Cursor) *AlterExtract {
	if !c.Accept("alter", "extract") {
		return nil
	}
	s := &AlterExtract{Alteration: parse.Alteration{IfExists: c.Accept("if", "exists")}, Name: c.Relation()}
	switch {
	case c.Accept("as"):
		s.Query = parseQuery(c)
	case c.Accept("set", "schema"):
		s.NewSchema = c.Name()
	default:
		c.Alteration(&s.Alteration)
	}
	return s
}

func parseDropExtract(c *parse.Cursor) *DropExtract {
	if !c.Accept("drop", "extract") {
		return nil
	}
	return &DropExtract{c.Drop()}
}

func parseRefresh(c *parse.Cursor) *Refresh {
	if c.Accept("refresh", "materialized", "view") || !c.Accept("refresh") {
		return nil
	}
	return &Refresh{Full: c.AcceptBeforeName("full"), Targets: parseTargets(c), NoWait: c.Accept("nowait")}
}

func parseCancelRefresh(c *parse.Cursor) *CancelRefresh {
	if !c.Accept("cancel", "refresh") {
		return nil
	}
	if c.NextIs(pg.Token_ICONST) || c.NextIs(pg.Token_FCONST) {
		id, _ := strconv.ParseInt(c.OptionValue(), 10, 64) // 0 is no refresh's
		return &CancelRefresh{ID: id}
	}
	return &CancelRefresh{Targets: parseTargets(c)}
}

func parseQuery(c *parse.Cursor) (q queryClause) {
	if c.NextIs(pg.Token_SCONST) {
		q.Text = c.Literal()
	} else {
		q.Text, q.Select = c.Query()
	}
	return q
}

func parseTargets(c *parse.Cursor) Targets {
	if c.AcceptBeforeName("source") {
		return Targets{Sources: parse.List(c, c.Name)}
	}
	return Targets{Extracts: parse.List(c, c.Relation)}
}
