package script

import (
	"context"
	"sync/atomic"
	"time"

	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/feature/script/wire"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/session"
	"hyades/internal/sql/stmt"
)

// terms are what a script's tasks and jobs have from it. Their JSON is a storage format.
type terms struct {
	Origin  session.Origin `json:"origin"`
	Compute time.Duration  `json:"compute"`
}

// host answers one process. One goroutine at a time may use it.
type host struct {
	*Service
	terms
	process *process
	print   func(string)
	// inTask makes all its SQL one transaction, which the caller ends. job is set for a job's.
	inTask bool
	job    *runningJob

	session *session.Session // nil until it is needed
	cursors map[int64]cursor
	opened  int64
	stop    atomic.Pointer[context.CancelCauseFunc]
}

func (s *Service) newHost(t terms) (*host, error) {
	p, err := s.startProcess()
	return &host{Service: s, terms: t, process: p, cursors: map[int64]cursor{}}, err
}

// Close ends the process, and all that it had.
func (h *host) Close() {
	h.process.close()
	h.closeSession()
}

func (h *host) closeSession() {
	for id := range h.cursors {
		h.closeCursor(id)
	}
	if h.session != nil {
		h.session.Close()
		h.session = nil
	}
}

func (h *host) interrupt() {
	(*h.stop.Load())(sqlerr.New(sqlerr.QueryCanceled, "canceling the script due to user request"))
}

func (h *host) connect(ctx context.Context) (err error) {
	if h.session != nil {
		return nil
	}
	h.session, err = h.Runner.Sessions.Spawn(ctx, h.Origin, h.interrupt)
	if err == nil && h.inTask {
		err = h.control(ctx, "BEGIN")
	} else if err == nil && h.job != nil {
		h.session.SetCommitHook(h.job.fence)
	}
	return err
}

func (h *host) scope(ctx context.Context) (ddl.Scope, error) {
	if err := h.connect(ctx); err != nil {
		return ddl.Scope{}, err
	}
	c := h.Runner.NewContext(h.session, nil)
	err := c.ReadDefinitions(ctx)
	return c.Scope, err
}

// checkEnded refuses to take a transaction that was left open for a success.
func (h *host) checkEnded() error {
	if h.session != nil && h.session.Written() {
		return sqlerr.New(sqlerr.ActiveSQLTransaction, "the script ended without a COMMIT, so its transaction was rolled back")
	}
	return nil
}

// grace is how long an interrupted process has to say where it was.
const grace = time.Second

// order has the process do something, and answers its requests until it is done.
func (h *host) order(ctx context.Context, order wire.Message) wire.Done {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	h.stop.Store(&stop)
	computing := time.AfterFunc(h.Compute, func() {
		stop(sqlerr.New(sqlerr.QueryCanceled, "the script computed for %v without a pause", h.Compute).WithHint("If that is meant, raise --max-compute."))
	})
	defer computing.Stop()
	ended := make(chan struct{})
	defer close(ended)
	defer context.AfterFunc(ctx, func() {
		h.process.interrupt()
		select {
		case <-ended:
		case <-time.After(grace):
			h.process.kill()
		}
	})()

	for h.process.send(order); ; {
		m, died := h.process.receive()
		done, isDone := m.(wire.Done)
		switch request := m.(type) {
		case nil:
			done, isDone = wire.Done{Error: died}, true
		case wire.Done:
		case wire.Print:
			h.print(request.Text)
		case wire.Close:
			h.closeCursor(request.Cursor)
		default:
			computing.Stop()
			var reply wire.Reply
			if err := stmt.Guard(func() (err error) { reply, err = h.answer(ctx, request); return err }); err != nil {
				reply = wire.Reply{Error: h.explain(ctx, err)}
			}
			h.process.send(reply)
			computing.Reset(h.Compute)
		}
		if isDone {
			return h.conclude(ctx, order, done, died != nil)
		}
	}
}

func (h *host) explain(ctx context.Context, err error) *sqlerr.Error {
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	e := sqlerr.From(err)
	if e.Code == sqlerr.InternalError {
		h.Log.Error("a script's request failed", "error", err)
		return sqlerr.New(e.Code, "internal error; the node's log has the details")
	}
	return e.At(-1)
}

// conclude gives an error its true cause and its place.
func (h *host) conclude(ctx context.Context, order wire.Message, done wire.Done, died bool) wire.Done {
	if done.Error == nil {
		return done
	}
	place := done.Error.Where
	if call, _ := order.(wire.Call); died && call.Place != "" {
		place = call.Place + " on node " + h.Name
	} else if died {
		place = "on node " + h.Name
	}
	e := *done.Error
	if ctx.Err() != nil {
		e = *h.explain(ctx, nil)
	}
	e.Message = place + ": " + e.Message
	e.Where = ""
	done.Error = &e
	return done
}

func (h *host) answer(ctx context.Context, m wire.Message) (reply wire.Reply, err error) {
	scope, err := ddl.Scope{}, h.connect(ctx)
	switch m.(type) {
	case wire.Describe, wire.AskJob:
		scope, err = h.scope(ctx)
	case wire.Fork, wire.Submit:
		if h.inTask {
			err = sqlerr.Unsupported("starting a fork or a job in a task, which may be run again,")
		} else if err == nil && h.session.Written() {
			err = sqlerr.New(sqlerr.ActiveSQLTransaction, "a fork or a job would not see this transaction's changes").WithHint("COMMIT first.")
		}
	}
	if err != nil {
		return reply, err
	}
	switch request := m.(type) {
	case wire.SQL:
		if request.Source != "" {
			return h.askSource(ctx, request)
		}
		return h.runSQL(ctx, request)
	case wire.Open:
		reply.Number, err = h.open(ctx, request)
	case wire.Next:
		return h.next(ctx, request)
	case wire.Describe:
		return describe(scope, request)
	case wire.Nodes:
		for _, n := range h.Catalog.Latest().Nodes() {
			if n.Alive {
				reply.Names = append(reply.Names, n.Name)
			}
		}
	case wire.Sleep:
		err = catalog.Sleep(ctx, time.Duration(request.Seconds*float64(time.Second)))
	case wire.Fork:
		reply.Values, err = h.fork(ctx, request)
	case wire.Submit:
		reply.Job, err = h.submit(ctx, request)
	case wire.AskJob:
		reply.Job, err = h.askJob(ctx, scope, request)
	}
	return reply, err
}

// noteWrite is for a change to the cluster's state that is not a commit of the session's.
func (h *host) noteWrite(ctx context.Context) error {
	if h.job == nil {
		return nil
	}
	return h.job.update(ctx, func(j *jobRecord) bool {
		was := j.Wrote
		j.Wrote = true
		return !was
	})
}
