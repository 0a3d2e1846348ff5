package session

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/sqlerr"
	"hyades/internal/exec"
	"hyades/internal/query/parse"
	"hyades/internal/sql/activity"
)

// running follows a statement from its start to its last row.
type running struct {
	session *Session
	call    *call
	ctx     context.Context
	cancel  context.CancelCauseFunc
	entry   int64
	command string
	started time.Time
	ended   bool

	// The time that the client takes over a batch is given back when it asks for the next, so that
	// a slow client is not cut off but a stalled one is. The timer stops while a portal is suspended.
	timer    *time.Timer // nil without a statement_timeout
	deadline time.Time
	left     time.Duration
}

func (c *call) watch(ctx context.Context, st parse.Statement) *running {
	s, started := c.Session, c.started
	r := &running{session: s, call: c, command: commandLabel(st), started: started}
	r.ctx, r.cancel = context.WithCancelCause(exec.WithUser(ctx, s.account))
	s.current = r
	if limit := s.settings.StatementTimeout(); limit > 0 {
		r.deadline = started.Add(limit)
		r.timer = time.AfterFunc(limit, func() { r.cancel(errTimeout) })
	}
	s.manager.metrics.running.Inc()
	text := publicText(st)
	r.entry = s.manager.activity.Start(activity.Entry{
		Session: s.id, Role: s.login, User: s.user, Application: s.settings.ApplicationName(), Text: text, Started: started,
	})
	s.noteStatement(text, started)
	return r
}

// Running returns the context of the statement that is being run or read, or nil. A wait for the client must end with it.
func (s *Session) Running() context.Context {
	if s.current == nil {
		return nil
	}
	return s.current.ctx
}

// handOver notes the time that is left as the client gets some rows.
func (r *running) handOver() {
	if r.timer != nil {
		r.left = time.Until(r.deadline)
	}
}

func (r *running) suspend() {
	if r.session.current == r {
		r.session.current = nil
	}
	if r.timer != nil {
		r.timer.Stop()
	}
}

func (r *running) resume() {
	if r.ended {
		return
	}
	r.session.current = r
	if r.timer != nil {
		r.deadline = time.Now().Add(r.left)
		r.timer.Reset(r.left)
	}
}

// fail ends the statement and its transaction, and returns the client's view of err.
func (r *running) fail(err error) error {
	e := r.call.discreet(r.session.clientError(r.ctx, err))
	r.end(0, e)
	r.session.Fail()
	return e
}

func (r *running) end(rows int64, failure *sqlerr.Error) {
	if r.ended {
		return
	}
	r.ended = true
	r.suspend()
	r.cancel(nil)
	r.call.end()
	r.session.noteIdle()
	m := r.session.manager
	m.activity.End(r.entry, rows, failure)
	m.metrics.running.Dec()
	m.metrics.durations.WithLabelValues(r.command).Observe(time.Since(r.started).Seconds())
	if failure != nil {
		m.metrics.errors.WithLabelValues(string(failure.Code)).Inc()
	} else {
		m.metrics.rows.WithLabelValues(r.command).Add(float64(rows))
	}
}

// stream makes the end of a result's rows the statement's.
func (r *running) stream(result *Result) {
	// A write that has committed must not seem to have timed out.
	if r.timer != nil && r.session.tx == nil {
		r.timer.Stop()
		r.timer = nil
	}
	r.handOver()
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
	r.run.handOver()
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
