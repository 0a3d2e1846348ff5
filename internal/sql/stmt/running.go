package stmt

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/sqlerr"
	"hyades/internal/exec"
)

// running follows a statement from its start to its last row.
type running struct {
	c      *Context
	ctx    context.Context
	cancel context.CancelCauseFunc
	entry  int64
	metric string
	ended  bool

	// The time that the client takes over a batch is given back when it asks for the next, so that
	// a slow client is not cut off but a stalled one is. The timer stops while a portal is suspended.
	timer    *time.Timer // nil without a statement_timeout
	deadline time.Time
	left     time.Duration
}

// ErrTimeout is the cause of a statement's end when statement_timeout has passed.
var ErrTimeout = sqlerr.New(sqlerr.QueryCanceled, "canceling statement due to statement timeout")

// start begins the statement's time, and shows it to other sessions.
func (c *Context) start(ctx context.Context, m match) *running {
	r := &running{c: c, metric: m.rules().metric}
	r.ctx, r.cancel = context.WithCancelCause(exec.WithUser(ctx, c.Session.Account()))
	c.Session.SetRunning(r.ctx)
	if limit := c.Settings().StatementTimeout(); limit > 0 {
		r.deadline = c.Started.Add(limit)
		r.timer = time.AfterFunc(limit, func() { r.cancel(ErrTimeout) })
	}
	c.Runner.metrics.running.Inc()
	r.entry = c.Session.StartStatement(m.publicText(m.tree, c.Statement.Text), c.Started)
	return r
}

// noteTimeLeft notes the time that is left as the client gets some rows.
func (r *running) noteTimeLeft() {
	if r.timer != nil {
		r.left = time.Until(r.deadline)
	}
}

func (r *running) suspend() {
	if r.c.Session.Running() == r.ctx {
		r.c.Session.ClearRunning()
	}
	if r.timer != nil {
		r.timer.Stop()
	}
}

func (r *running) resume() {
	if r.ended {
		return
	}
	r.c.Session.SetRunning(r.ctx)
	if r.timer != nil {
		r.deadline = time.Now().Add(r.left)
		r.timer.Reset(r.left)
	}
}

// fail ends the statement and its transaction, and returns the client's view of err.
func (r *running) fail(err error) error {
	e := r.c.ClientError(r.ctx, err)
	r.end(0, e)
	r.c.Session.Fail()
	return e
}

func (r *running) end(rows int64, failure *sqlerr.Error) {
	if r.ended {
		return
	}
	r.ended = true
	r.suspend()
	r.cancel(nil)
	r.c.End()
	r.c.Session.EndStatement(r.entry, rows, failure)
	m := r.c.Runner.metrics
	m.running.Dec()
	m.durations.WithLabelValues(r.metric).Observe(time.Since(r.c.Started).Seconds())
	if failure != nil {
		m.errors.WithLabelValues(string(failure.Code)).Inc()
	} else {
		m.rows.WithLabelValues(r.metric).Add(float64(rows))
	}
}

// endWithRows makes the end of a result's rows the statement's.
func (r *running) endWithRows(result *Result) {
	// A write that has committed must not seem to have timed out.
	if r.timer != nil && r.c.Session.Transaction() == nil {
		r.timer.Stop()
		r.timer = nil
	}
	r.noteTimeLeft()
	result.Rows, result.run = &resultRows{Reader: result.Rows, run: r}, r
}

type resultRows struct {
	batch.Reader
	run   *running
	count int64
	err   error // sticky
}

func (r *resultRows) Next() (arrow.RecordBatch, error) {
	if r.err != nil {
		return nil, r.err
	}
	r.run.resume()
	rec, err := r.Reader.Next()
	r.run.noteTimeLeft()
	switch {
	case err == nil:
		r.count += rec.NumRows()
	case errors.Is(err, io.EOF):
		r.err = io.EOF
	default:
		r.err = r.run.fail(err)
	}
	return rec, r.err
}

func (r *resultRows) Close() {
	var failure *sqlerr.Error
	if r.err == nil && r.run.ctx.Err() != nil {
		failure = sqlerr.From(context.Cause(r.run.ctx))
	}
	r.Reader.Close()
	r.run.end(r.count, failure)
}
