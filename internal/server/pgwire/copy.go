package pgwire

import (
	"context"
	"encoding/binary"
	"io"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"hyades/internal/base/sqlerr"
)

// copier carries the data of one statement, if that turns out to be a COPY.
type copier struct {
	conn    *conn
	ctx     context.Context
	sending bool
	err     error // what ended the input; io.EOF for CopyDone
}

func copyFormats(isBinary bool, columns int) (overall byte, each []uint16) {
	if isBinary {
		overall = 1
	}
	return overall, slices.Repeat([]uint16{uint16(overall)}, columns)
}

// In implements stmt.Copier.
func (d *copier) In(ctx context.Context, isBinary bool, columns int) (io.Reader, error) {
	d.ctx = ctx
	overall, each := copyFormats(isBinary, columns)
	d.conn.send(&pgproto3.CopyInResponse{OverallFormat: overall, ColumnFormatCodes: each})
	return d, d.conn.flush()
}

// Read returns the contents of CopyData messages. It touches only the messageReader,
// because it may run on another thread than the one that writes.
func (d *copier) Read(p []byte) (int, error) {
	in := d.conn.in
	if d.err == nil {
		d.err = context.Cause(d.ctx)
	}
	for d.err == nil && in.remaining == 0 {
		d.err = d.nextData()
	}
	if d.err != nil {
		return 0, d.err
	}
	var part []byte
	part, d.err = in.readPart(d.ctx, len(p))
	return copy(p, part), d.err
}

func (d *copier) nextData() error {
	in := d.conn.in
	switch kind, err := in.next(d.ctx); {
	case err != nil || kind == 'd':
		return err
	case kind == 'c':
		return io.EOF
	case kind == 'S' || kind == 'H': // a client may send these before it knows that the statement is a COPY
		return in.decode(d.ctx, new(pgproto3.Sync), maxSmallMessage)
	case kind == 'f' && in.remaining > maxSmallMessage: // which is skipped unread
		return sqlerr.New(sqlerr.QueryCanceled, "COPY from stdin failed")
	case kind == 'f':
		var failure pgproto3.CopyFail
		if err := in.decode(d.ctx, &failure, maxSmallMessage); err != nil {
			return err
		}
		return sqlerr.New(sqlerr.QueryCanceled, "COPY from stdin failed: %s", failure.Message)
	default:
		return in.violation("unexpected message type 0x%02X during COPY from stdin", kind)
	}
}

// Out implements stmt.Copier.
func (d *copier) Out(isBinary bool, columns int) (func([]byte) error, error) {
	c := d.conn
	overall, each := copyFormats(isBinary, columns)
	c.send(&pgproto3.CopyOutResponse{OverallFormat: overall, ColumnFormatCodes: each})
	d.sending = true
	return func(row []byte) error {
		if row == nil {
			return c.flush()
		}
		if len(row) > maxRow {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "a result row is larger than %d MiB", maxRow>>20)
		}
		c.out = append(binary.BigEndian.AppendUint32(append(c.out, 'd'), uint32(len(row)+4)), row...)
		return c.flushIfFull()
	}, nil
}
