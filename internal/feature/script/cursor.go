package script

import (
	"context"
	"errors"
	"io"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/feature/script/wire"
	"hyades/internal/sql/ddl"
)

const maxCursors = 256

// cursor is rows that a script has yet to take.
type cursor struct {
	fields []schema.Field
	take   func(context.Context, int64) (arrow.RecordBatch, error)
	close  func()
}

func (h *host) open(ctx context.Context, request wire.Open) (id int64, err error) {
	if len(h.cursors) == maxCursors {
		return 0, sqlerr.New(sqlerr.ProgramLimitExceeded, "a script may have at most %d open cursors", maxCursors).WithHint("Close those that are no longer needed.")
	}
	start := h.scan
	if request.Live {
		start = h.subscribe
	}
	c, err := start(ctx, request)
	if err == nil {
		h.opened++
		h.cursors[h.opened] = c
	}
	return h.opened, err
}

func (h *host) scan(ctx context.Context, request wire.Open) (cursor, error) {
	series, err := h.startSeries(ctx, paramsOf(request.Statement), func(scope ddl.Scope) ([]string, error) {
		zones := request.Zones
		if t := scope.Snapshot.Table(request.Table); t != nil && zones == nil {
			zones = scope.Snapshot.Placement(t).Zones()
		}
		if len(zones) == 0 { // for the columns
			zones = []schema.Zone{1}
		}
		return lists.Map(zones, func(z schema.Zone) string {
			return strings.ReplaceAll(request.Text, wire.ZoneMark, strconv.Itoa(int(z)))
		}), nil
	})
	if err != nil {
		return cursor{}, err
	}
	return cursor{series.fields, series.read, series.close}, nil
}

// subscribe takes a session of its own, because the handler will use the script's.
func (h *host) subscribe(ctx context.Context, request wire.Open) (c cursor, err error) {
	s, err := h.Runner.Sessions.Spawn(ctx, h.session.Origin(), h.interrupt)
	if err != nil {
		return c, err
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	statements, err := h.Runner.Parse(ctx, s, request.Text)
	if err != nil {
		return c, err
	} else if len(statements) != 1 {
		return c, sqlerr.New(sqlerr.SyntaxError, "a subscription is one statement")
	}
	s.Final()
	result, err := h.Runner.Execute(ctx, s, statements[0], nil, data(nil))
	if err != nil {
		return c, err
	}
	rows := batch.NewPager(result.Rows)
	result.Suspend()
	take := func(_ context.Context, n int64) (arrow.RecordBatch, error) {
		result.Resume()
		defer result.Suspend()
		return rows.Take(n)
	}
	return cursor{result.Fields, take, func() { rows.Close(); s.Close() }}, nil
}

func (h *host) next(ctx context.Context, request wire.Next) (reply wire.Reply, err error) {
	c, open := h.cursors[request.Cursor]
	if !open {
		return reply, sqlerr.New(sqlerr.InvalidCursorState, "the cursor has failed")
	}
	for reply.Fields = c.fields; reply.Rows == nil && err == nil; {
		var rec arrow.RecordBatch
		rec, err = c.take(ctx, min(request.Count, pageRows))
		if err == nil {
			reply.Rows, err = pack(h.session, c.fields, rec)
		}
	}
	if err != nil {
		h.closeCursor(request.Cursor)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return reply, err
}

func (h *host) closeCursor(id int64) {
	if c, open := h.cursors[id]; open {
		delete(h.cursors, id)
		c.close()
	}
}
