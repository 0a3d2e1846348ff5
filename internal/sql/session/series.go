package session

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/exec"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/sql/ddl"
)

// Series gives the rows of some queries, one after another, all at one snapshot. Each is computed whole
// before its first row is given, so it can be run again when a node dies. The session may be used in between.
type Series struct {
	Fields []schema.Field

	call *call
	// tx is nil if the series has a snapshot of its own.
	tx      *transaction
	release func()
	waiting []exec.Request
	rows    *batch.Pager
}

// Series starts one. queries is given the snapshot, and returns at least one query; they all have the same columns.
func (s *Session) Series(ctx context.Context, params []bind.Param, queries func(ddl.Scope) ([]string, error)) (*Series, error) {
	r := &Series{call: s.newCall(params, nil, s.tx == nil), tx: s.tx, release: func() {}}
	if s.tx == nil {
		s.begin(time.Now())
		defer s.rollback()
	}
	if err := Guard(func() error { return r.prepare(ctx, queries) }); err != nil {
		r.Close()
		return nil, s.clientError(ctx, err)
	}
	return r, nil
}

func (r *Series) prepare(ctx context.Context, queries func(ddl.Scope) ([]string, error)) error {
	v, release, err := r.call.read(ctx)
	if err != nil {
		return err
	}
	r.release = release
	texts, err := queries(v.Scope)
	for _, text := range texts {
		statements, err := parse.Parse(text)
		if err != nil {
			return err
		} else if len(statements) != 1 || !returnsRows(statements[0].Node) {
			return sqlerr.New(sqlerr.SyntaxError, "a cursor reads one query")
		}
		q, err := bind.Select(statements[0].Node.GetSelectStmt(), v.env)
		if err != nil {
			return err
		}
		req, err := r.call.request(ctx, v, q)
		if err != nil {
			return err
		}
		r.Fields, r.waiting = q.Fields, append(r.waiting, req)
	}
	return err
}

// Take returns up to so many of the next rows, or io.EOF.
func (r *Series) Take(ctx context.Context, limit int64) (rec arrow.RecordBatch, err error) {
	if r.tx != nil && r.tx != r.call.tx {
		return nil, sqlerr.New(sqlerr.InvalidCursorState, "the cursor's transaction has ended")
	}
	for {
		if r.rows != nil {
			rec, err = r.rows.Take(limit)
			if !errors.Is(err, io.EOF) || len(r.waiting) == 0 {
				return rec, err
			}
			r.rows.Close()
			r.rows = nil
		}
		if err := r.next(ctx); err != nil {
			return nil, r.call.discreet(r.call.clientError(ctx, err))
		}
	}
}

func (r *Series) next(ctx context.Context) error {
	if limit := r.call.settings.StatementTimeout(); limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, errTimeout)
		defer cancel()
	}
	for tries := 3; ; tries-- {
		rows, err := r.call.manager.cfg.Executor.Query(exec.WithUser(ctx, r.call.account), r.waiting[0])
		if err == nil {
			rows, _, err = r.call.hold(rows)
		}
		if err == nil {
			r.rows, r.waiting = batch.NewPager(rows), r.waiting[1:]
		}
		if tries == 0 || !sqlerr.Is(err, sqlerr.SerializationFailure) {
			return err
		}
	}
}

// Close ends the series.
func (r *Series) Close() {
	if r.rows != nil {
		r.rows.Close()
	}
	r.release()
	r.call.end()
}
