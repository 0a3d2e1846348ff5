package parse

import (
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
)

// Share is SHARE table AS name [READ ONLY] [WITH (...)].
type Share struct {
	Table, Name *pg.RangeVar
	ReadOnly    bool
	Options     schema.Options
}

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
	Alteration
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

func streamWord(engine bool) string {
	if engine {
		return "ENGINE"
	}
	return "STREAM"
}

// Command implements Own.
func (*Share) Command() string { return "SHARE" }

// Command implements Own.
func (*CreateStream) Command() string { return "CREATE STREAM" }

// Command implements Own.
func (*CreateEngine) Command() string { return "CREATE ENGINE" }

// Command implements Own.
func (s *AlterStream) Command() string { return "ALTER " + streamWord(s.Engine) }

// Command implements Own.
func (s *DropStream) Command() string { return "DROP " + streamWord(s.Engine) }

// Command implements Own.
func (*Subscribe) Command() string { return "SUBSCRIBE" }

// Command implements Own.
func (*Acknowledge) Command() string { return "ACKNOWLEDGE" }

// Command implements Own.
func (*Unsubscribe) Command() string { return "UNSUBSCRIBE" }

func streamStatement(c *cursor) Own {
	switch engine := len(c.tokens) > 1 && strings.EqualFold(c.spelling(1), "engine"); {
	case c.accept("share"):
		s := &Share{Table: c.relation()}
		c.expect("as")
		s.Name, s.ReadOnly = c.relation(), c.accept("read", "only")
		if c.accept("with") {
			s.Options = c.options()
		}
		s.ReadOnly = s.ReadOnly || c.accept("read", "only")
		return s
	case c.accept("create", "stream"):
		return &CreateStream{c.asCreateTable(len(c.tokens))}
	case c.accept("create", "engine"):
		return c.createEngine()
	case c.accept("alter", "stream"), c.accept("alter", "engine"):
		s := &AlterStream{Engine: engine, Alteration: Alteration{IfExists: c.accept("if", "exists")}, Name: c.relation()}
		s.Resume, s.Skip = engine && c.accept("resume"), engine && c.accept("skip")
		if !s.Resume && !s.Skip {
			c.alteration(&s.Alteration)
		}
		return s
	case c.accept("drop", "stream"), c.accept("drop", "engine"):
		return &DropStream{&pg.DropStmt{MissingOk: c.accept("if", "exists"), Objects: list(c, c.dottedName), Behavior: c.behavior()}, engine}
	case c.accept("subscribe"):
		return c.subscribe(len(c.tokens))
	case c.accept("copy", "(", "subscribe"):
		end := c.closing(1)
		s := c.subscribe(end)
		s.Copy = c.parseAs(2, "SELECT", [2]int{0, 2}, [2]int{end, len(c.tokens)}).GetCopyStmt()
		c.next = len(c.tokens)
		return s
	case c.accept("acknowledge"):
		s := &Acknowledge{Stream: c.relation()}
		c.expect("as")
		s.Name = c.name()
		c.expect("through")
		if c.nextIs(pg.Token_PARAM) {
			s.Param = c.param()
		} else {
			s.Through = c.offset()
		}
		return s
	case c.accept("unsubscribe"):
		s := &Unsubscribe{Stream: c.relation()}
		c.expect("as")
		s.Name = c.name()
		return s
	}
	return nil
}

// asCreateTable reads the tokens up to end as CREATE TABLE.
func (c *cursor) asCreateTable(end int) *pg.CreateStmt {
	st := c.parseAs(1, "TABLE", [2]int{0, 1}, [2]int{2, end}).GetCreateStmt()
	if st == nil {
		c.fail()
	}
	c.next = end
	return st
}

func (c *cursor) createEngine() Own {
	s := &CreateEngine{Table: &pg.CreateStmt{IfNotExists: c.accept("if", "not", "exists"), Relation: c.relation()}}
	if c.nextIs(pg.Token_ASCII_40) {
		s.Table = c.asCreateTable(min(c.closing(c.next)+1, len(c.tokens)))
	} else {
		c.expect("on")
		s.Input = c.relation()
	}
	c.expect("into")
	s.Output = c.relation()
	if c.accept("with") {
		s.Options = c.options()
	}
	c.expect("as")
	if !c.nextIs(pg.Token_SELECT) {
		c.fail()
	}
	s.Query = c.extractQuery().Select
	return s
}

func (c *cursor) offset() int64 {
	if c.next < len(c.tokens) {
		if n, err := strconv.ParseInt(c.spelling(c.next), 10, 64); err == nil {
			c.next++
			return n
		}
	}
	c.fail()
	return 0
}

// param reads $n, of which the protocol can bind 65,535.
func (c *cursor) param() int {
	n, err := strconv.ParseUint(strings.TrimPrefix(c.spelling(c.next), "$"), 10, 16)
	if err != nil || n == 0 {
		c.fail()
		return 0
	}
	c.next++
	return int(n)
}

// subscribe reads what follows the word, up to end.
func (c *cursor) subscribe(end int) *Subscribe {
	word := c.next - 1
	s := &Subscribe{Stream: c.relation(), Start: AtSaved}
	if c.accept("as") {
		s.Name = c.name()
	}
	switch {
	case !c.accept("from"):
	case c.accept(string(AtNext)):
		s.Start = AtNext
	case c.accept(string(AtOldest)):
		s.Start = AtOldest
	case c.next < end:
		s.Start, s.Offset = AtOffset, c.offset()
	default:
		c.fail()
	}
	if c.next < end && !c.nextIs(pg.Token_WHERE) && !c.nextIs(pg.Token_LIMIT) {
		c.fail()
	}
	s.Rest, c.next = c.parseAs(word, "SELECT", [2]int{c.next, end}).GetSelectStmt(), end
	return s
}
