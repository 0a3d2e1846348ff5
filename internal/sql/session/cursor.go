package session

import (
	"context"
	"errors"
	"io"
	"math"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/sql/activity"
)

// maxCursors bounds those that a session has open.
const maxCursors = 256

// The bits of DECLARE's options.
const (
	binaryCursor = 1 << 0
	scrollCursor = 1 << 1
	holdCursor   = 1 << 5
)

// Cursor describes an open cursor.
type Cursor struct {
	Name, Text string
	Hold       bool
	Declared   time.Time
}

// cursor is a query whose rows are kept until they are fetched.
type cursor struct {
	Cursor
	tx     *transaction // that declared it
	call   *call
	fields []schema.Field
	rows   *batch.Pager
	cancel context.CancelCauseFunc
	// position counts the rows fetched, and one more once a fetch has met the end.
	position int64
	failed   bool
	size     int64 // counted by Keep
}

func (c *call) declare(ctx context.Context, st *pg_query.DeclareCursorStmt, text string) error {
	k := &cursor{Cursor: Cursor{st.Portalname, activity.Shorten(text), st.Options&holdCursor != 0, c.started}, tx: c.tx, call: c.newCall(c.params, nil, false)}
	switch {
	case st.Options&scrollCursor != 0:
		return sqlerr.Unsupported("a SCROLL cursor")
	case st.Options&binaryCursor != 0:
		return sqlerr.Unsupported("a BINARY cursor").WithHint("Ask for binary results when binding FETCH.")
	case c.alone && !k.Hold:
		return c.checkInBlock("DECLARE CURSOR")
	case c.cursors[k.Name] != nil:
		return sqlerr.New(sqlerr.DuplicateCursor, "cursor %q already exists", k.Name)
	case len(c.cursors) == maxCursors:
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a session may have at most %d cursors", maxCursors).WithHint("CLOSE those that are no longer needed.")
	}
	k.size = c.size + IdleResultSize(int64(len(text))+paramBytes(c.params))
	if err := c.Keep(ctx, k.size); err != nil {
		return err
	}
	var lasting context.Context
	lasting, k.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	defer k.follow(ctx)()
	result, err := k.call.query(lasting, st.Query.GetSelectStmt())
	c.rights, c.borrowing = k.call.rights, k.call.borrowing
	if err != nil {
		k.cancel(nil)
		k.call.end()
		c.Forget(k.size)
		return err
	}
	k.fields, k.rows, c.cursors[k.Name] = result.Fields, batch.NewPager(result.Rows), k
	return nil
}

// hold computes the rest of some rows, and keeps them in the user's share of the space for results.
func (s *Session) hold(rows batch.Reader) (batch.Reader, int64, error) {
	return s.manager.cfg.Executor.Results.Hold(s.login, rows)
}

// follow stops the cursor if a statement that is using it is stopped.
func (k *cursor) follow(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { k.cancel(context.Cause(ctx)) })
}

// Cursor returns the columns of a cursor.
func (s *Session) Cursor(name string) (fields []schema.Field, declared bool) {
	if k := s.cursors[name]; k != nil {
		return k.fields, true
	}
	return nil, false
}

func noCursor(name string) error {
	return sqlerr.New(sqlerr.InvalidCursorName, "cursor %q does not exist", name)
}

// fetch is FETCH and MOVE.
func (c *call) fetch(ctx context.Context, st *pg_query.FetchStmt) (*Result, error) {
	k := c.cursors[st.Portalname]
	switch {
	case k == nil:
		return nil, noCursor(st.Portalname)
	case k.failed:
		return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "portal %q cannot be run", k.Name)
	}
	c.rights, c.borrowing = k.call.rights, k.call.borrowing
	skip, count := int64(0), st.HowMany
	switch st.Direction {
	case pg_query.FetchDirection_FETCH_BACKWARD:
		count = -count
	case pg_query.FetchDirection_FETCH_ABSOLUTE:
		skip, count = st.HowMany-k.position-1, 1
	case pg_query.FetchDirection_FETCH_RELATIVE:
		skip, count = st.HowMany-1, 1
	}
	if skip < 0 || count <= 0 {
		return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "cursor can only scan forward")
	}
	stop := k.follow(ctx)
	_, err := batch.Count(&fetched{k, skip})
	var rows batch.Reader = &fetched{k, count}
	if st.Ismove && err == nil {
		count, err = batch.Count(rows)
	} else if err == nil {
		// A page is read whole, so that the next FETCH may start while a portal still has this one's rows.
		rows, _, err = c.hold(rows)
	}
	stop()
	k.failed = err != nil
	if err != nil || st.Ismove {
		return counted("MOVE", count), err
	}
	return &Result{Fields: k.fields, Rows: rows, held: true, Tag: rowsSent("FETCH")}, nil
}

// fetched reads some of a cursor's rows.
type fetched struct {
	*cursor
	left int64
}

func (f *fetched) Schema() *arrow.Schema { return f.rows.Schema() }
func (f *fetched) Close()                {}

func (f *fetched) Next() (arrow.RecordBatch, error) {
	if f.left == 0 {
		return nil, io.EOF
	}
	rec, err := f.rows.Take(f.left)
	if err == nil {
		f.left, f.position = f.left-rec.NumRows(), f.position+rec.NumRows()
	} else if errors.Is(err, io.EOF) {
		f.position = math.MaxInt64 / 2 // past any row
	}
	return rec, err
}

func (c *call) closeCursor(name string) (*Result, error) {
	if name != "" && c.cursors[name] == nil {
		return nil, noCursor(name)
	}
	c.closeCursors(func(k *cursor) bool { return name == "" || k.Name == name })
	if name == "" {
		return tagged("CLOSE CURSOR ALL"), nil
	}
	return tagged("CLOSE CURSOR"), nil
}

func (s *Session) closeCursors(match func(*cursor) bool) {
	for name, k := range s.cursors {
		if match(k) {
			delete(s.cursors, name)
			k.cancel(nil)
			k.rows.Close()
			k.call.end()
			s.Forget(k.size)
		}
	}
}

// holdCursors readies the cursors for a commit: it closes some, and computes the rest of those that outlive it.
func (s *Session) holdCursors(ctx context.Context) error {
	s.closeCursors(func(k *cursor) bool { return k.tx == s.tx && (!k.Hold || k.failed) })
	for _, k := range s.cursors {
		if k.tx != s.tx {
			continue
		}
		stop := k.follow(ctx)
		rest, _, err := s.hold(k.rows)
		stop()
		if err != nil {
			return k.call.discreet(s.clientError(ctx, err))
		}
		k.rows = batch.NewPager(rest)
	}
	return nil
}
