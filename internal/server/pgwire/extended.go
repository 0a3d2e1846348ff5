package pgwire

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/sql/session"
)

// What one connection may keep.
const (
	maxStatements = 10_000
	maxPortals    = 256
	maxHeld       = 2 * maxMessage // bytes of names, query text and parameters
)

var errFailedTransaction = sqlerr.New(sqlerr.InFailedSQLTransaction, "current transaction is aborted, commands ignored until end of transaction block")

// statement is a prepared statement.
type statement struct {
	text  string
	empty bool
	// parsed is the tree of a simple query's statement, and cached that of a prepared one while there is memory to spare.
	parsed *parse.Statement
	cached *session.Spare[parse.Statement]
	// zone is the session's time zone at Parse.
	zone   *time.Location
	params []schema.Type
	fields []schema.Field
	size   int
	bound  bool // a portal has been made of it
}

// tree returns a statement that is not empty, parsed.
func (c *conn) tree(ctx context.Context, st *statement) (parse.Statement, error) {
	if tree := cmp.Or(st.parsed, st.cached.Get()); tree != nil {
		return *tree, nil
	}
	statements, err := c.server.cfg.Runner.Parse(ctx, c.session, st.text)
	if err != nil {
		return parse.Statement{}, err
	}
	return *st.inZone(statements[0]), nil
}

// inZone returns a copy of a parsed statement, which other sessions may share, with the zone in which st was prepared.
func (st *statement) inZone(parsed parse.Statement) *parse.Statement {
	parsed.Zone = st.zone
	return &parsed
}

// extended answers one message of an extended query.
func (c *conn) extended(kind byte) error {
	switch kind {
	case 'P':
		return handle(c, maxMessage, c.prepare)
	case 'B':
		return handle(c, maxMessage, c.bind)
	case 'D':
		return handle(c, maxSmallMessage, c.describe)
	case 'E':
		return handle(c, maxSmallMessage, c.executePortal)
	case 'C':
		return handle(c, maxSmallMessage, c.close)
	}
	return handle(c, maxSmallMessage, func(*pgproto3.Flush) error { return c.flush() })
}

func handle[M any, P interface {
	*M
	pgproto3.FrontendMessage
}](c *conn, limit int, answer func(P) error) error {
	message := P(new(M))
	if err := c.receive(message, limit); err != nil {
		return err
	}
	return answer(message)
}

// charge accounts for one more statement or portal, of which the connection has count.
func (c *conn) charge(what string, count, limit, size int) error {
	switch {
	case count >= limit:
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a connection may keep at most %d %s", limit, what).WithHint("Close some.")
	case c.charged+size > maxHeld:
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a connection may keep at most %d MiB of prepared statements and portals", maxHeld>>20).
			WithHint("Close some.")
	}
	if err := c.session.Keep(c.ctx, int64(size)); err != nil {
		return err
	}
	c.charged += size
	return nil
}

func (c *conn) release(size int) {
	c.charged -= size
	c.session.Forget(int64(size))
}

func (c *conn) prepare(m *pgproto3.Parse) error {
	if m.Name == "" {
		c.closeStatement("")
	}
	declared, err := declaredTypes(m.ParameterOIDs)
	if err != nil {
		return err
	}
	parsed, err := c.parse(m.Query)
	if err != nil {
		return err
	}
	st := &statement{text: m.Query, empty: len(parsed) == 0, zone: c.session.Values().Zone}
	switch len(parsed) {
	case 0:
	case 1:
		err = c.cancellable(func(ctx context.Context) (err error) {
			d, err := c.server.cfg.Runner.Describe(ctx, c.session, parsed[0], declared)
			st.params, st.fields = d.Params, d.Fields
			return err
		})
	default:
		err = sqlerr.New(sqlerr.SyntaxError, "cannot insert multiple commands into a prepared statement")
	}
	if err != nil {
		return err
	}
	if c.statements[m.Name] != nil {
		return sqlerr.New(sqlerr.DuplicatePreparedStatement, `prepared statement "%s" already exists`, m.Name)
	}
	st.size = len(m.Name) + len(m.Query) + itemSize*(len(st.params)+len(st.fields))
	if err := c.charge("prepared statements", len(c.statements), maxStatements, st.size); err != nil {
		return err
	}
	if !st.empty {
		st.cached = session.KeepIfSpare(c.session, st.inZone(parsed[0]), session.TreeSize(parsed[0]))
	}
	c.statements[m.Name] = st
	c.send(&pgproto3.ParseComplete{})
	return nil
}

// itemSize is about what a parameter or a column costs, apart from its text.
const itemSize = 80

func declaredTypes(oids []uint32) ([]schema.Type, error) {
	types := make([]schema.Type, len(oids))
	for i, oid := range oids {
		var known bool
		types[i], known = pgvalue.TypeOf(oid)
		if !known && oid != 0 && oid != pgtype.UnknownOID {
			return nil, sqlerr.Unsupported("the type of parameter $%d (OID %d)", i+1, oid)
		}
	}
	return types, nil
}

// largeUnnamed is the size from which an unnamed statement is parked.
const largeUnnamed = 16 << 10

// parkUnnamed lets the node drop a large unnamed statement that has been used, if it needs
// the memory. The protocol keeps one until the next, but drivers hardly ever come back
// to it, and a pool's idle connections would use up their user's share.
func (c *conn) parkUnnamed() {
	st := c.statements[""]
	if st == nil || !st.bound || st.size < largeUnnamed || len(c.portals) > 0 {
		return
	}
	c.closeStatement("")
	c.parked = session.KeepAsSpare(c.session, st, int64(st.size))
}

// unparkUnnamed undoes parkUnnamed.
func (c *conn) unparkUnnamed() error {
	st := c.parked.Get()
	c.parked.Release()
	if st == nil {
		return sqlerr.New(sqlerr.OutOfMemory, "out of memory: the unnamed prepared statement was dropped while the connection was idle").
			WithHint("Prepare it again, or give it a name.")
	}
	if err := c.charge("prepared statements", len(c.statements), maxStatements, st.size); err != nil {
		return err
	}
	c.statements[""], c.parked = st, nil
	return nil
}

func (c *conn) statement(name string) (*statement, error) {
	if name == "" && c.parked != nil {
		if err := c.unparkUnnamed(); err != nil {
			return nil, err
		}
	}
	switch st := c.statements[name]; {
	case st != nil:
		return st, nil
	case name == "":
		return nil, sqlerr.New(sqlerr.InvalidSQLStatementName, "unnamed prepared statement does not exist")
	}
	return nil, sqlerr.New(sqlerr.InvalidSQLStatementName, `prepared statement "%s" does not exist`, name)
}

func (c *conn) portal(name string) (*portal, error) {
	if p := c.portals[name]; p != nil {
		return p, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidCursorName, `portal "%s" does not exist`, name)
}

// formats are the protocol's format codes: none for text, one for all, or one each.
type formats []int16

func (f formats) of(i int) pgvalue.Format {
	if len(f) == 0 {
		return pgvalue.Text
	}
	return pgvalue.Format(f[min(i, len(f)-1)])
}

func (f formats) check(what string, count int) error {
	if len(f) > 1 && len(f) != count {
		return sqlerr.New(sqlerr.ProtocolViolation, "bind message has %d formats for %d %s", len(f), count, what)
	}
	for _, code := range f {
		if code != int16(pgvalue.Text) && code != int16(pgvalue.Binary) {
			return sqlerr.New(sqlerr.InvalidParameterValue, "unsupported format code: %d", code)
		}
	}
	return nil
}

// refuseIfFailed lets a failed transaction use only a statement that ends it, which is all that the session describes then.
func (c *conn) refuseIfFailed(st *statement) error {
	switch {
	case c.session.Status() != session.InFailedBlock:
		return nil
	case st.empty:
		return errFailedTransaction
	}
	parsed, err := c.tree(c.ctx, st)
	if err != nil {
		return err
	}
	_, err = c.server.cfg.Runner.Describe(c.ctx, c.session, parsed, st.params)
	return err
}

func (c *conn) bind(m *pgproto3.Bind) error {
	st, err := c.statement(m.PreparedStatement)
	if err != nil {
		return err
	}
	if err := c.refuseIfFailed(st); err != nil {
		return err
	}
	if m.DestinationPortal == "" {
		c.closePortal("")
	} else if c.portals[m.DestinationPortal] != nil {
		return sqlerr.New(sqlerr.DuplicateCursor, `cursor "%s" already exists`, m.DestinationPortal)
	}
	// A portal keeps its statement alive, even after that is closed.
	p := &portal{statement: st, formats: m.ResultFormatCodes, size: len(m.DestinationPortal) + st.size}
	if len(st.fields) > 0 {
		if err := p.formats.check("result columns", len(st.fields)); err != nil {
			return err
		}
	}
	p.params, err = c.parameters(m, st.params)
	if err != nil {
		return err
	}
	for _, param := range p.params {
		p.size += len(param.Text)
	}
	if err := c.charge("portals", len(c.portals), maxPortals, p.size); err != nil {
		return err
	}
	c.portals[m.DestinationPortal] = p
	st.bound = true
	c.send(&pgproto3.BindComplete{})
	return nil
}

func (c *conn) parameters(m *pgproto3.Bind, types []schema.Type) ([]bind.Param, error) {
	codes := formats(m.ParameterFormatCodes)
	if err := codes.check("parameters", len(m.Parameters)); err != nil {
		return nil, err
	}
	if len(m.Parameters) != len(types) {
		return nil, sqlerr.New(sqlerr.ProtocolViolation, `bind message supplies %d parameters, but prepared statement "%s" requires %d`,
			len(m.Parameters), m.PreparedStatement, len(types))
	}
	params := make([]bind.Param, len(types))
	for i, value := range m.Parameters {
		var err error
		params[i].Type = types[i]
		switch {
		case value == nil:
			params[i].Null = true
		case codes.of(i) == pgvalue.Binary:
			params[i].Text, err = pgvalue.BinaryToText(types[i], value, c.session.Values())
		default:
			params[i].Text, err = string(value), pgvalue.CheckText(value)
		}
		if err != nil {
			placed := *sqlerr.From(err)
			placed.Where = fmt.Sprintf("parameter $%d", i+1)
			return nil, &placed
		}
	}
	return params, nil
}

func (c *conn) describe(m *pgproto3.Describe) error {
	switch m.ObjectType {
	case 'S':
		st, err := c.statement(m.Name)
		if err != nil {
			return err
		}
		if st.fields != nil && c.session.Status() == session.InFailedBlock {
			return errFailedTransaction
		}
		c.send(&pgproto3.ParameterDescription{ParameterOIDs: lists.Map(st.params, pgvalue.OID)})
		c.describeRows(st.fields, nil)
	case 'P':
		p, err := c.portal(m.Name)
		if cursor := c.session.Cursor(m.Name); cursor != nil && p == nil {
			c.describeRows(cursor.Fields, nil)
			return nil
		} else if err != nil {
			return err
		}
		if p.statement.fields != nil && c.session.Status() == session.InFailedBlock {
			return errFailedTransaction
		}
		c.describeRows(p.statement.fields, p.formats)
	default:
		return sqlerr.New(sqlerr.ProtocolViolation, "invalid DESCRIBE message subtype %d", m.ObjectType)
	}
	return nil
}

func (c *conn) executePortal(m *pgproto3.Execute) error {
	p, err := c.portal(m.Portal)
	if err != nil {
		return err
	}
	c.query = p.statement.text
	switch {
	case p.statement.empty:
		c.send(&pgproto3.EmptyQueryResponse{})
		return nil
	case !p.started:
		// A client sends Sync or Flush before it waits, so this cannot block for good.
		following, err := c.in.peek(c.ctx)
		if err != nil {
			return err
		}
		if following == 'S' {
			c.session.Final()
		}
	case c.session.Status() == session.InFailedBlock:
		return errFailedTransaction
	case p.result == nil || p.result.Rows == nil:
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, `portal "%s" cannot be run`, m.Portal)
	}
	outcome, err := c.execute(p, int64(int32(m.MaxRows)))
	if err != nil {
		c.closePortal(m.Portal)
		return err
	}
	c.send(outcome)
	return nil
}

func (c *conn) close(m *pgproto3.Close) error {
	switch m.ObjectType {
	case 'S':
		c.closeStatement(m.Name)
	case 'P':
		c.closePortal(m.Name)
	default:
		return sqlerr.New(sqlerr.ProtocolViolation, "invalid CLOSE message subtype %d", m.ObjectType)
	}
	c.send(&pgproto3.CloseComplete{})
	return nil
}

func (c *conn) closeStatement(name string) bool {
	if name == "" {
		c.parked.Release()
		c.parked = nil
	}
	st, found := c.statements[name]
	if !found {
		return false
	}
	c.release(st.size)
	st.cached.Release()
	delete(c.statements, name)
	return true
}

func (c *conn) closeStatements() {
	c.closeStatement("") // which may be parked
	c.Deallocate("")
}

// Deallocate implements session.Client.
func (c *conn) Deallocate(name string) bool {
	if name != "" {
		return c.closeStatement(name)
	}
	for name := range c.statements {
		if name != "" {
			c.closeStatement(name)
		}
	}
	return true
}
