package session

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/batch"
	"hyades/internal/session/activity"
	"hyades/internal/sql"
	"hyades/internal/sqlerr"
)

var errTimeout = sqlerr.New(sqlerr.QueryCanceled, "canceling statement due to statement timeout")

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

	// The timer stands still while the client has the rows, because a cursor may be left for any time.
	timer    *time.Timer // nil without a statement_timeout
	deadline time.Time
	left     time.Duration
}

func (c *call) watch(ctx context.Context, st sql.Statement) *running {
	s, started := c.Session, c.started
	r := &running{session: s, call: c, command: commandLabel(st), started: started}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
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

func (r *running) pause() {
	if r.timer != nil {
		r.timer.Stop()
		r.left = time.Until(r.deadline)
	}
}

func (r *running) resume() {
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
	r.pause()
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

// stream returns rows whose end is the statement's.
func (r *running) stream(rows batch.Reader) batch.Reader {
	r.pause()
	return &resultRows{Reader: rows, run: r}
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
	r.run.pause()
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
