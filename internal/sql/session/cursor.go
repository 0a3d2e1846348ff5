package session

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/sql/authz"
)

// maxCursors bounds those that a session has open.
const maxCursors = 256

// Cursor is a query whose rows are kept until they are fetched.
type Cursor struct {
	Name, Text string
	Hold       bool
	Declared   time.Time
	// Size is the memory that is counted for it.
	Size int64
	Query

	tx     *Transaction // that declared it
	rows   *batch.Pager
	cancel context.CancelCauseFunc
	// position counts the rows fetched. It is past any row once a fetch has met the end.
	position int64
	failed   bool
}

// Query is what a cursor reads.
type Query struct {
	Fields   []schema.Field
	Redactor authz.Redactor
	// Release is called after the rows have been closed.
	Release func()
}

// OpenCursor adds a cursor. start sets its Query, and returns its rows, which are read under a context that outlasts ctx.
func (s *Session) OpenCursor(ctx context.Context, k *Cursor, start func(context.Context) (batch.Reader, error)) error {
	switch {
	case s.cursors[k.Name] != nil:
		return sqlerr.New(sqlerr.DuplicateCursor, "cursor %q already exists", k.Name)
	case len(s.cursors) == maxCursors:
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a session may have at most %d cursors", maxCursors).WithHint("CLOSE those that are no longer needed.")
	}
	if err := s.Keep(ctx, k.Size); err != nil {
		return err
	}
	lasting, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	k.tx, k.cancel = s.tx, cancel
	defer k.cancelWith(ctx)()
	rows, err := start(lasting)
	if err != nil {
		cancel(nil)
		s.Forget(k.Size)
		return err
	}
	k.rows = batch.NewPager(rows)
	s.cursors[k.Name] = k
	return nil
}

// cancelWith stops the cursor if a statement that is using it is stopped.
func (k *Cursor) cancelWith(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { k.cancel(context.Cause(ctx)) })
}

// Cursor returns an open cursor, or nil.
func (s *Session) Cursor(name string) *Cursor { return s.cursors[name] }

// Cursors lists the open cursors by name.
func (s *Session) Cursors() []*Cursor {
	return slices.SortedFunc(maps.Values(s.cursors), func(a, b *Cursor) int { return cmp.Compare(a.Name, b.Name) })
}

// Position returns the number of the last row that was fetched.
func (k *Cursor) Position() int64 { return k.position }

// Failed reports whether a read has failed, after which the cursor must not be read.
func (k *Cursor) Failed() bool { return k.failed }

// Read passes over some rows, and has consume read up to count of those that follow.
func (k *Cursor) Read(ctx context.Context, skip, count int64, consume func(batch.Reader) error) error {
	defer k.cancelWith(ctx)()
	_, err := batch.Count(&cursorPage{k, skip})
	if err == nil {
		err = consume(&cursorPage{k, count})
	}
	k.failed = err != nil
	return err
}

// cursorPage reads some of a cursor's rows.
type cursorPage struct {
	cursor *Cursor
	left   int64
}

func (p *cursorPage) Schema() *arrow.Schema { return p.cursor.rows.Schema() }
func (p *cursorPage) Close()                {}

func (p *cursorPage) Next() (arrow.RecordBatch, error) {
	if p.left == 0 {
		return nil, io.EOF
	}
	rec, err := p.cursor.rows.Take(p.left)
	if err == nil {
		p.left -= rec.NumRows()
		p.cursor.position += rec.NumRows()
	} else if errors.Is(err, io.EOF) {
		p.cursor.position = math.MaxInt64 / 2
	}
	return rec, err
}

// Materialize computes the rest of some rows, and keeps them in the user's share of the space for results.
func (s *Session) Materialize(rows batch.Reader) (_ batch.Reader, count int64, err error) {
	return s.manager.cfg.Results.Hold(s.login, rows)
}

// HoldCursors readies the transaction's cursors for its commit: it closes some, and computes
// the rest of those that outlive it. With an error it returns the cursor that failed.
func (s *Session) HoldCursors(ctx context.Context) (*Cursor, error) {
	s.closeCursors(func(k *Cursor) bool { return k.tx == s.tx && (!k.Hold || k.failed) })
	for _, k := range s.cursors {
		if k.tx != s.tx {
			continue
		}
		stop := k.cancelWith(ctx)
		rest, _, err := s.Materialize(k.rows)
		stop()
		if err != nil {
			return k, err
		}
		k.rows = batch.NewPager(rest)
	}
	return nil, nil
}

// CloseCursor closes an open cursor.
func (s *Session) CloseCursor(k *Cursor) {
	delete(s.cursors, k.Name)
	k.cancel(nil)
	k.rows.Close()
	k.Release()
	s.Forget(k.Size)
}

// CloseCursors closes them all.
func (s *Session) CloseCursors() { s.closeCursors(func(*Cursor) bool { return true }) }

func (s *Session) closeCursors(match func(*Cursor) bool) {
	for _, k := range s.cursors {
		if match(k) {
			s.CloseCursor(k)
		}
	}
}
