package script

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/retry"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/exec"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/sql/command"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/session"
	"hyades/internal/sql/stmt"
)

// seriesRetries is how often one query of a series is run again after a node has died under it.
const seriesRetries = 3

// series gives the rows of some queries, one after another, all at one snapshot. Each is computed whole
// before its first row is given, so it can be run again when a node dies. The session may be used in between.
type series struct {
	c      *stmt.Context
	fields []schema.Field
	// tx is nil if the series has a snapshot of its own.
	tx      *session.Transaction
	release func()
	waiting []exec.Request
	rows    *batch.Pager
}

// startSeries gives queries the snapshot. It returns at least one query, and they all have the same columns.
func (h *host) startSeries(ctx context.Context, params []bind.Param, queries func(ddl.Scope) ([]string, error)) (*series, error) {
	r := &series{c: h.Runner.NewContext(h.session, params), tx: h.session.Transaction(), release: func() {}}
	if r.tx == nil {
		r.c.Autocommit = true
		h.session.Begin(time.Now())
		defer h.session.Rollback()
	}
	if err := stmt.Guard(func() error { return r.prepare(ctx, queries) }); err != nil {
		r.close()
		return nil, r.c.ClientError(ctx, err)
	}
	return r, nil
}

func (r *series) prepare(ctx context.Context, queries func(ddl.Scope) ([]string, error)) error {
	release, err := r.c.Read(ctx)
	if err != nil {
		return err
	}
	r.release = release
	texts, err := queries(r.c.Scope)
	if err != nil {
		return err
	}
	for _, text := range texts {
		statements, err := parse.Parse(text, r.c.Runner.Statements().Grammars()...)
		if err != nil {
			return err
		}
		if len(statements) != 1 || !command.ReturnsRows(statements[0].Node) {
			return sqlerr.New(sqlerr.SyntaxError, "a cursor reads one query")
		}
		q, err := bind.Select(statements[0].Node.GetSelectStmt(), r.c.Env)
		if err != nil {
			return err
		}
		req, err := r.c.Request(ctx, q)
		if err != nil {
			return err
		}
		r.fields = q.Fields
		r.waiting = append(r.waiting, req)
	}
	return nil
}

// read returns up to so many of the next rows, or io.EOF.
func (r *series) read(ctx context.Context, limit int64) (arrow.RecordBatch, error) {
	if r.tx != nil && r.tx != r.c.Session.Transaction() {
		return nil, sqlerr.New(sqlerr.InvalidCursorState, "the cursor's transaction has ended")
	}
	for {
		if r.rows != nil {
			rec, err := r.rows.Take(limit)
			if !errors.Is(err, io.EOF) || len(r.waiting) == 0 {
				return rec, err
			}
			r.rows.Close()
			r.rows = nil
		}
		if err := r.runNext(ctx); err != nil {
			return nil, r.c.ClientError(ctx, err)
		}
	}
}

func (r *series) runNext(ctx context.Context) error {
	if limit := r.c.Settings().StatementTimeout(); limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, stmt.ErrTimeout)
		defer cancel()
	}
	ctx = exec.WithUser(ctx, r.c.Session.Account())
	return retry.Policy{MaxAttempts: 1 + seriesRetries}.Do(ctx, func() error {
		rows, err := r.c.Runner.DML.Executor.Query(ctx, r.waiting[0])
		if err == nil {
			rows, _, err = r.c.Session.Materialize(rows)
		}
		if err == nil {
			r.rows, r.waiting = batch.NewPager(rows), r.waiting[1:]
		}
		if sqlerr.Is(err, sqlerr.SerializationFailure) {
			return retry.Again(err)
		}
		return err
	})
}

func (r *series) close() {
	if r.rows != nil {
		r.rows.Close()
	}
	r.release()
	r.c.End()
}
