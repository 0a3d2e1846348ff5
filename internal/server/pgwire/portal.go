package pgwire

import (
	"context"
	"encoding/binary"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgx/v5/pgproto3"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/bind"
	"hyades/internal/sql/session"
	"hyades/internal/sql/stmt"
)

// maxRow is the largest row that PostgreSQL's clients take.
const maxRow = 1 << 30

var errResultChanged = sqlerr.New(sqlerr.FeatureNotSupported, "cached plan must not change result type")

// portal is a statement with its parameters and, once started, its place in the result.
type portal struct {
	statement *statement
	params    []bind.Param
	formats   formats
	size      int
	// selfDescribing is for a simple query, whose columns are not known until it runs.
	selfDescribing bool

	started bool
	ctx     context.Context // outlives one Execute message, as the rows do
	cancel  context.CancelCauseFunc
	result  *stmt.Result
	drained bool
	// idleSize is what has been counted for it since it was first suspended.
	idleSize int64

	columns   []arrow.Array // of the present batch
	encoders  []pgvalue.Encoder
	row, rows int
}

func (c *conn) closePortal(name string) {
	p := c.portals[name]
	if p == nil {
		return
	}
	delete(c.portals, name)
	c.release(p.size)
	c.session.Forget(p.idleSize)
	if p.started {
		defer p.cancel(nil)
	}
	if p.result != nil && p.result.Rows != nil {
		p.result.Rows.Close()
	}
}

func (c *conn) closePortals() {
	for name := range c.portals {
		c.closePortal(name)
	}
}

// execute sends up to limit rows, or all if that is not positive, and returns the message that must follow them.
func (c *conn) execute(p *portal, limit int64) (pgproto3.BackendMessage, error) {
	first := !p.started
	if first {
		p.started = true
		p.ctx, p.cancel = context.WithCancelCause(c.ctx)
	}
	c.running.Store(&p.cancel)
	defer c.running.Store(nil)
	if first {
		if err := c.startPortal(p); err != nil {
			return nil, withCause(p.ctx, err)
		}
	} else {
		p.result.Resume()
	}
	var sent int64
	for ; p.result.Rows != nil; sent++ {
		if sent == limit && limit > 0 {
			return &pgproto3.PortalSuspended{}, c.suspend(p)
		}
		if err := c.sendRow(p); p.drained {
			break
		} else if err != nil {
			return nil, withCause(p.ctx, err)
		}
	}
	tag := p.result.Tag(sent)
	if tag == "COMMIT" || tag == "ROLLBACK" { // portals end with their transaction
		c.closePortals()
	}
	return &pgproto3.CommandComplete{CommandTag: []byte(tag)}, nil
}

func (c *conn) suspend(p *portal) error {
	p.result.Suspend()
	if p.idleSize > 0 {
		return nil
	}
	size := session.IdleResultSize(int64(p.size))
	if err := c.session.Keep(p.ctx, size); err != nil {
		return err
	}
	p.idleSize = size
	return nil
}

func (c *conn) startPortal(p *portal) error {
	parsed, err := c.tree(p.ctx, p.statement)
	if err != nil {
		return err
	}
	data := &copier{conn: c, ctx: p.ctx}
	p.result, err = c.server.cfg.Runner.Execute(p.ctx, c.session, parsed, p.params, data)
	if err != nil {
		return err
	}
	switch {
	case data.sending:
		c.send(&pgproto3.CopyDone{})
	case p.result.Rows == nil:
	case p.selfDescribing:
		c.send(rowDescription(p.result.Fields, nil))
	case !slices.EqualFunc(p.statement.fields, p.result.Fields, sameDescription):
		return errResultChanged
	}
	return nil
}

// sameDescription reports whether a client that was told of one column reads the other rightly.
func sameDescription(a, b schema.Field) bool {
	return a.Name == b.Name && pgvalue.OID(a.Type) == pgvalue.OID(b.Type)
}

// describeRows answers Describe. Fields are nil for a statement that returns no rows.
func (c *conn) describeRows(fields []schema.Field, f formats) {
	if fields == nil {
		c.send(&pgproto3.NoData{})
	} else {
		c.send(rowDescription(fields, f))
	}
}

func rowDescription(fields []schema.Field, f formats) *pgproto3.RowDescription {
	described := make([]pgproto3.FieldDescription, len(fields))
	for i, field := range fields {
		described[i] = pgproto3.FieldDescription{
			Name: []byte(field.Name), DataTypeOID: pgvalue.OID(field.Type), DataTypeSize: pgvalue.Size(field.Type),
			TypeModifier: pgvalue.Modifier(field.Type), Format: int16(f.of(i)),
		}
	}
	return &pgproto3.RowDescription{Fields: described}
}

// sendRow encodes the next row straight into the output. It returns io.EOF after the last.
func (c *conn) sendRow(p *portal) (err error) {
	for p.row == p.rows {
		if p.result.Live {
			if err := c.flush(); err != nil {
				return err
			}
		}
		if err := p.nextBatch(c.session.Values()); err != nil {
			return err
		}
	}
	out := binary.BigEndian.AppendUint16(append(c.out, 'D', 0, 0, 0, 0), uint16(len(p.encoders)))
	for i, encode := range p.encoders {
		out, err = encode.AppendField(out, p.columns[i], p.row)
		if err != nil {
			return err
		}
		if len(out)-len(c.out) > maxRow {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "a result row is larger than %d MiB", maxRow>>20)
		}
	}
	binary.BigEndian.PutUint32(out[len(c.out)+1:], uint32(len(out)-len(c.out)-1))
	c.out, p.row = out, p.row+1
	return c.flushIfFull()
}

func (p *portal) nextBatch(settings pgvalue.Settings) error {
	if p.drained {
		return io.EOF
	}
	if err := p.ctx.Err(); err != nil {
		return err
	}
	rec, err := p.result.Rows.Next()
	p.drained = err == io.EOF //nolint:errorlint // a wrapped EOF is a broken stream, not the end of the rows
	if p.drained {
		p.result.Rows.Close()
	}
	if err != nil {
		return err
	}
	p.columns, p.encoders, p.row, p.rows = rec.Columns(), p.encoders[:0], 0, int(rec.NumRows())
	for i, field := range p.result.Fields {
		encode, err := pgvalue.NewEncoder(field.Type, p.columns[i], p.formats.of(i), settings)
		if err != nil {
			return err
		}
		p.encoders = append(p.encoders, encode)
	}
	return nil
}
