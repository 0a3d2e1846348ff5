package stream

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/query/parse"
)

// CreateStream is CREATE TABLE with the word STREAM.
type CreateStream struct{ *pg.CreateStmt }

// CreateEngine is CREATE ENGINE [IF NOT EXISTS] name {(columns) | ON input} INTO output [WITH (...)] AS SELECT ....
type CreateEngine struct {
	// Table has the name, and any columns.
	Table         *pg.CreateStmt
	Input, Output *pg.RangeVar
	Options       schema.Options
	Query         *pg.SelectStmt
}

// AlterStream is ALTER STREAM or ENGINE [IF EXISTS] name, and an alteration or, for an engine, RESUME or SKIP.
type AlterStream struct {
	Name                 *pg.RangeVar
	Engine, Resume, Skip bool
	parse.Alteration
}

// DropStream is DROP STREAM or ENGINE [IF EXISTS] name, ... [CASCADE].
type DropStream struct {
	*pg.DropStmt
	Engine bool
}

// Start says where a subscription starts, unless it gives an offset.
type Start string

// The starts.
const (
	AtOffset Start = ""
	AtNext   Start = "next"
	AtOldest Start = "oldest"
	// AtSaved is where a named subscription stopped, or else AtNext.
	AtSaved Start = "saved"
)

// Subscribe is SUBSCRIBE stream [AS name] [FROM start] [WHERE ...] [LIMIT n], perhaps within COPY (...) TO STDOUT.
type Subscribe struct {
	Stream *pg.RangeVar
	Name   string
	Start  Start
	Offset int64
	// Rest has the WHERE and the LIMIT.
	Rest *pg.SelectStmt
	Copy *pg.CopyStmt
}

// Acknowledge is ACKNOWLEDGE stream AS name THROUGH offset.
type Acknowledge struct {
	Stream  *pg.RangeVar
	Name    string
	Through int64
	// Param is n if the offset is the parameter $n, and otherwise 0.
	Param int
}

// Unsubscribe is UNSUBSCRIBE stream AS name.
type Unsubscribe struct {
	Stream *pg.RangeVar
	Name   string
}

func parseCreateStream(c *parse.Cursor) *CreateStream {
	if !c.Accept("create", "stream") {
		return nil
	}
	return &CreateStream{c.AsCreateTable(c.Len())}
}

func parseCreateEngine(c *parse.Cursor) *CreateEngine {
	if !c.Accept("create", "engine") {
		return nil
	}
	s := &CreateEngine{Table: &pg.CreateStmt{IfNotExists: c.Accept("if", "not", "exists"), Relation: c.Relation()}}
	if c.NextIs(pg.Token_ASCII_40) {
		s.Table = c.AsCreateTable(min(c.Closing(c.Pos())+1, c.Len()))
	} else {
		c.Expect("on")
		s.Input = c.Relation()
	}
	c.Expect("into")
	s.Output = c.Relation()
	s.Options = c.WithOptions()
	c.Expect("as")
	if !c.NextIs(pg.Token_SELECT) {
		c.Fail()
	}
	_, s.Query = c.Query()
	return s
}

func parseAlter(c *parse.Cursor) *AlterStream {
	engine := c.Accept("alter", "engine")
	if !engine && !c.Accept("alter", "stream") {
		return nil
	}
	s := &AlterStream{Engine: engine, Alteration: parse.Alteration{IfExists: c.Accept("if", "exists")}, Name: c.Relation()}
	s.Resume = engine && c.Accept("resume")
	s.Skip = engine && c.Accept("skip")
	if !s.restarts() {
		c.Alteration(&s.Alteration)
	}
	return s
}

func (s *AlterStream) restarts() bool { return s.Resume || s.Skip }

func parseDrop(c *parse.Cursor) *DropStream {
	engine := c.Accept("drop", "engine")
	if !engine && !c.Accept("drop", "stream") {
		return nil
	}
	return &DropStream{c.Drop(), engine}
}

func parseSubscribe(c *parse.Cursor) *Subscribe {
	switch {
	case c.Accept("subscribe"):
		return parseSubscription(c, c.Len())
	case c.Accept("copy", "(", "subscribe"):
		end := c.Closing(1)
		s := parseSubscription(c, end)
		s.Copy = c.ParseAs(2, "SELECT", [2]int{0, 2}, [2]int{end, c.Len()}).GetCopyStmt()
		c.SkipTo(c.Len())
		return s
	}
	return nil
}

// parseSubscription reads what follows the word SUBSCRIBE, up to end.
func parseSubscription(c *parse.Cursor, end int) *Subscribe {
	word := c.Pos() - 1
	s := &Subscribe{Stream: c.Relation(), Start: AtSaved}
	if c.Accept("as") {
		s.Name = c.Name()
	}
	switch {
	case !c.Accept("from"):
	case c.Accept(string(AtNext)):
		s.Start = AtNext
	case c.Accept(string(AtOldest)):
		s.Start = AtOldest
	case c.Pos() < end:
		s.Start, s.Offset = AtOffset, c.Int64()
	default:
		c.Fail()
	}
	if c.Pos() < end && !c.NextIs(pg.Token_WHERE) && !c.NextIs(pg.Token_LIMIT) {
		c.Fail()
	}
	s.Rest = c.ParseAs(word, "SELECT", [2]int{c.Pos(), end}).GetSelectStmt()
	c.SkipTo(end)
	return s
}

func parseAcknowledge(c *parse.Cursor) *Acknowledge {
	if !c.Accept("acknowledge") {
		return nil
	}
	s := &Acknowledge{Stream: c.Relation()}
	c.Expect("as")
	s.Name = c.Name()
	c.Expect("through")
	if c.NextIs(pg.Token_PARAM) {
		s.Param = c.Param()
	} else {
		s.Through = c.Int64()
	}
	return s
}

func parseUnsubscribe(c *parse.Cursor) *Unsubscribe {
	if !c.Accept("unsubscribe") {
		return nil
	}
	s := &Unsubscribe{Stream: c.Relation()}
	c.Expect("as")
	s.Name = c.Name()
	return s
}
