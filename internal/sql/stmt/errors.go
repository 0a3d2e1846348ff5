package stmt

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"hyades/internal/base/sqlerr"
	"hyades/internal/sql/session"
	"hyades/internal/storage/duckdb"
)

// Guard confines a fault in the binding of one statement to that statement.
func Guard(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return f()
}

// clientError returns what the client may be told of err, and logs what it may not.
func (r *Runner) clientError(ctx context.Context, s *session.Session, err error) *sqlerr.Error {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		if _, classed := errors.AsType[*sqlerr.Error](err); !classed && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
	}
	e := sqlerr.From(err)
	switch {
	case e.Code == sqlerr.InternalError:
		r.Log.Error("statement failed", "session", s.ID(), "error", duckdb.Explain(err))
		return sqlerr.New(sqlerr.InternalError, "internal error; the node's log has the details")
	case duckdb.KindOf(err) == duckdb.Unbound: // it speaks of the translated SQL
		r.Log.Warn("the engine refused a statement", "session", s.ID(), "error", duckdb.Explain(err))
		return sqlerr.New(e.Code, "the engine cannot run a statement of this shape; the node's log has the details")
	case duckdb.KindOf(err) != duckdb.NoError && (e.Code == sqlerr.IOError || e.Code == sqlerr.DataCorrupted):
		r.Log.Error("statement failed", "session", s.ID(), "error", duckdb.Explain(err))
	}
	return e
}

// countError is clientError for a failure outside any running statement, which would count it itself.
func (r *Runner) countError(ctx context.Context, s *session.Session, err error) *sqlerr.Error {
	e := r.clientError(ctx, s, err)
	r.metrics.errors.WithLabelValues(string(e.Code)).Inc()
	return e
}

// ClientError returns what the client may be told of an error of the context's statement.
func (c *Context) ClientError(ctx context.Context, err error) *sqlerr.Error {
	return c.Redactor.Redact(c.Runner.clientError(ctx, c.Session, err))
}
