package session

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/exec"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/settings"
	"hyades/internal/storage/duckdb"
	"hyades/internal/txn/commit"
	"hyades/internal/txn/sequence"
)

// Session is one client's state. One goroutine at a time may use it and its results.
type Session struct {
	manager *Manager
	id      int32
	// login is the role that logged in, and user its name then.
	login  schema.RoleID
	user   string
	client Client
	// account is whose share of a node its statements take. SET ROLE does not give it another.
	account exec.User

	settings settings.Values
	initial  settings.Values // what RESET goes back to
	told     settings.Values // what the client last heard

	tx        *transaction // nil between transactions
	final     bool         // Sync follows the next statement
	prepared  map[string]prepared
	private   ddl.Private
	borrowed  bool // the temporary schema is another session's
	fence     func(*commit.WriteSet)
	companion Companion
	drawn     *sequence.Session
	recent    []*Spare[translation] // oldest first
	cursors   map[string]*cursor
	// These are what it has of the node's memory. settingsKept is a part of kept,
	// and settingsChanges counts those that the transaction has made.
	message, kept, work holding
	settingsKept        int64
	settingsChanges     int
	// current is the statement that is being run or read, if any.
	current *running
	// timed is the transaction for which transactionAlarm is set.
	timed                       *transaction
	transactionAlarm, idleAlarm alarm
	// status is what other sessions may learn of this one.
	status atomic.Pointer[Status]
}

// ID returns the number that the client knows as its backend's process id.
func (s *Session) ID() int32 { return s.id }

// Close discards the transaction, if there is one. Call it once, after closing every result.
func (s *Session) Close() {
	s.idleAlarm.stop()
	s.transactionAlarm.stop()
	s.rollback()
	s.closeCursors(func(*cursor) bool { return true })
	s.drawn.Close()
	s.keep(nil)
	s.manager.clients.remove(s)
	s.disown()
	s.Answered()
	for _, spare := range s.recent {
		spare.Release()
	}
	s.kept.clear()
	s.manager.metrics.sessions.Dec()
}

// Values returns the settings that change how values are read and written.
func (s *Session) Values() pgvalue.Settings {
	values := s.settings.Formats()
	if s.tx != nil {
		values.Now = s.tx.started
	}
	return values
}

// Parse splits a query text into statements.
// The session has their memory until Answered.
func (s *Session) Parse(ctx context.Context, text string) ([]parse.Statement, error) {
	statements, err := s.manager.parsed.parse(text, func() ([]parse.Statement, error) { return s.parseCharged(ctx, text) })
	if err != nil {
		s.manager.metrics.errors.WithLabelValues(string(sqlerr.From(err).Code)).Inc()
	}
	return statements, err
}

// Final says that the next Execute is the last before Sync. If that statement
// is a transaction by itself, it can then be retried when it loses a conflict.
func (s *Session) Final() { s.final = true }

// Execute runs a statement. Its rows are read under ctx, whose cause is the error if it ends.
func (s *Session) Execute(ctx context.Context, st parse.Statement, params []bind.Param, copier Copier) (*Result, error) {
	defer s.report()
	final := s.final
	s.final = false
	c := s.newCall(params, copier, final && s.tx == nil)
	c.cacheable = len(st.Text) <= maxCachedText && !slices.ContainsFunc(params, func(p bind.Param) bool { return len(p.Text) > maxCachedText/len(params) })
	c.size = TreeSize(st) + paramBytes(params)
	if s.tx == nil {
		s.begin(c.started)
	}
	s.timeTransaction()
	run := c.watch(ctx, st)
	var result *Result
	err := Guard(func() (err error) {
		if err := s.checkNotFailed(st); err != nil {
			return err
		}
		if err := s.needWork(run.ctx, workFor(int64(len(st.Text))+paramWork(params), st.Tokens)); err != nil {
			return err
		}
		result, err = c.executeOrAwaitQuorum(run.ctx, st)
		// A client that is told "INSERT 0 1" with nothing to follow takes the row as committed.
		if err == nil && final && (result.Rows == nil || result.held) && s.Status() == idle {
			err = s.commit(run.ctx)
			if err != nil && result.Rows != nil {
				result.Rows.Close()
			}
		}
		return err
	})
	switch {
	case err != nil:
		return nil, run.fail(err)
	case result.Rows == nil:
		run.end(result.changed, nil)
	default:
		run.stream(result)
	}
	return result, nil
}

// Guard confines a fault in the translation of one statement to that statement.
func Guard(f func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return f()
}

// clientError returns what the client may be told of err, and logs what it may not.
func (s *Session) clientError(ctx context.Context, err error) *sqlerr.Error {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		if _, classed := errors.AsType[*sqlerr.Error](err); !classed && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
	}
	e := sqlerr.From(err)
	_, fromEngine := errors.AsType[*duckdb.Error](err)
	switch {
	case e.Code == sqlerr.InternalError:
		s.manager.cfg.Log.Error("statement failed", "session", s.id, "error", duckdb.Explain(err))
		return sqlerr.New(sqlerr.InternalError, "internal error; the node's log has the details")
	case fromEngine && strings.HasPrefix(duckdb.Explain(err), "Binder"): // it speaks of the translated SQL
		s.manager.cfg.Log.Warn("the engine refused a statement", "session", s.id, "error", duckdb.Explain(err))
		return sqlerr.New(e.Code, "the engine cannot run a statement of this shape; the node's log has the details")
	case fromEngine && (e.Code == sqlerr.IOError || e.Code == sqlerr.DataCorrupted):
		s.manager.cfg.Log.Error("statement failed", "session", s.id, "error", duckdb.Explain(err))
	}
	return e
}

// countError is clientError for a failure outside any running statement, which would count it itself.
func (s *Session) countError(ctx context.Context, err error) *sqlerr.Error {
	e := s.clientError(ctx, err)
	s.manager.metrics.errors.WithLabelValues(string(e.Code)).Inc()
	return e
}

func (s *Session) report() {
	s.settings.Report(s.told, s.client.Parameter)
	s.told = s.settings
	s.publishStatus()
	s.settleSettings()
	s.timeTransaction()
}

func (s *Session) notice(severity string, n *sqlerr.Error) {
	if s.settings.Wants(severity) {
		s.client.Notice(severity, n)
	}
}

func (s *Session) warn(code sqlerr.Code, format string, args ...any) {
	s.notice("WARNING", sqlerr.New(code, format, args...))
}
