package session

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
	"hyades/internal/sql/activity"
	"hyades/internal/sql/authz"
)

// Status is a session as others see it.
type Status struct {
	Node        string        `json:"node"`
	ID          int32         `json:"id"`
	Role        schema.RoleID `json:"role"`
	User        string        `json:"user"`
	Application string        `json:"application"`
	Address     string        `json:"address"`
	Opened      time.Time     `json:"opened"`
	// State is as in pg_stat_activity. Text and Started are those of the last statement.
	State   string    `json:"state"`
	Text    string    `json:"text"`
	Started time.Time `json:"started"`
}

// StartStatement shows a statement to other sessions, and starts the time of a transaction that it has begun.
// It returns the id for EndStatement.
func (s *Session) StartStatement(text string, started time.Time) int64 {
	s.timeTransaction()
	status := *s.status.Load()
	status.State, status.Text, status.Started = "active", activity.Shorten(text), started
	s.status.Store(&status)
	return s.manager.activity.Start(activity.Entry{
		Session: s.id, Role: s.login, User: s.user, Application: s.settings.ApplicationName(), Text: text, Started: started,
	})
}

var idleStates = map[byte]string{NotInBlock: "idle", InBlock: "idle in transaction", InFailedBlock: "idle in transaction (aborted)"}

// EndStatement records how a statement ended; failure is nil if it succeeded.
func (s *Session) EndStatement(id, rows int64, failure *sqlerr.Error) {
	status := *s.status.Load()
	status.State = idleStates[s.Status()]
	s.status.Store(&status)
	s.manager.activity.End(id, rows, failure)
}

func (s *Session) publishStatus() {
	was := s.status.Load()
	status := *was
	status.Application = s.settings.ApplicationName()
	if status.State != "active" {
		status.State = idleStates[s.Status()]
	}
	if status != *was {
		s.status.Store(new(status))
	}
}

// registry holds a node's open sessions.
type registry struct {
	mu   sync.Mutex
	last int32
	open map[int32]*Session
}

// idBits of a session's id count on its node. The rest are the node's epoch, so that an id is the cluster's.
const idBits = 17

func idPrefix(epoch int64) int32 { return int32(epoch%(1<<(31-idBits))) << idBits }

func (r *registry) add(s *Session, epoch int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open == nil {
		r.open = map[int32]*Session{}
	}
	for s.id == 0 || r.open[s.id] != nil {
		r.last = (r.last + 1) % (1 << idBits)
		s.id = idPrefix(epoch) | r.last
	}
	r.open[s.id] = s
	s.status.Load().ID = s.id
}

func (r *registry) remove(s *Session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.open, s.id)
}

func (r *registry) list(context.Context, struct{}) (all []Status, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.open {
		all = append(all, *s.status.Load())
	}
	slices.SortFunc(all, func(a, b Status) int { return cmp.Compare(a.ID, b.ID) })
	return all, nil
}

var (
	listSessions  = rpc.Call[struct{}, []Status]("session.list")
	listActivity  = rpc.Call[struct{}, []activity.Entry]("session.activity")
	signalSession = rpc.Call[signal, bool]("session.signal")
)

// peerTimeout is how long a question to all nodes waits for one, before it goes without.
const peerTimeout = 5 * time.Second

// askAll returns the answers of this node and of the others that are alive.
func askAll[Request, Reply any](ctx context.Context, m *Manager, snapshot *catalog.Snapshot, call rpc.Call[Request, Reply], request Request) []rpc.Answer[Reply] {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	live := slices.DeleteFunc(snapshot.Nodes(), func(n catalog.Node) bool { return !n.Alive && n.ID != m.cfg.Self })
	return call.DoAll(ctx, m.cfg.Mesh, live, request)
}

// List lists the sessions of some roles, on the nodes that answer.
func (m *Manager) List(ctx context.Context, snapshot *catalog.Snapshot, wanted func(schema.RoleID) bool) []Status {
	var all []Status
	for _, answer := range askAll(ctx, m, snapshot, listSessions, struct{}{}) {
		all = append(all, answer.Reply...)
	}
	return slices.DeleteFunc(all, func(s Status) bool { return !wanted(s.Role) })
}

// Activity returns each live node's running and recent statements.
func (m *Manager) Activity(ctx context.Context, snapshot *catalog.Snapshot) []rpc.Answer[[]activity.Entry] {
	return askAll(ctx, m, snapshot, listActivity, struct{}{})
}

// signal asks for a session's statement, or the session itself, to be stopped.
type signal struct {
	By      schema.RoleID `json:"by"`
	Session int32         `json:"session"`
	End     bool          `json:"end"`
}

// ErrCanceled is the cause of a statement's end when a user has asked for that.
var ErrCanceled = sqlerr.New(sqlerr.QueryCanceled, "canceling statement due to user request")

var errTerminated = sqlerr.New(sqlerr.AdminShutdown, "terminating connection due to administrator command")

func (m *Manager) signal(_ context.Context, req signal) (found bool, err error) {
	m.sessions.mu.Lock()
	s := m.sessions.open[req.Session]
	m.sessions.mu.Unlock()
	if s == nil {
		return false, nil
	}
	if err := authz.CheckSignal(m.cfg.Catalog.Latest().Rights(req.By), s.login); err != nil {
		return false, err
	}
	if req.End {
		s.client.Interrupt(errTerminated, true)
	} else {
		s.client.Interrupt(ErrCanceled, false)
	}
	return true, nil
}

// Signal is the engine's function bind.Signal.
func (m *Manager) Signal(rows [][]string) ([]int64, error) {
	found := make([]int64, len(rows))
	for i, row := range rows {
		by, _ := strconv.ParseInt(row[0], 10, 64) // the binder and the engine wrote them
		id, _ := strconv.ParseInt(row[1], 10, 32)
		request := signal{By: schema.RoleID(by), Session: int32(id), End: row[2] == "true"}
		var denied error
		for _, answer := range askAll(context.Background(), m, m.cfg.Catalog.Latest(), signalSession, request) {
			if answer.Reply {
				found[i] = 1
			} else if sqlerr.Is(answer.Err, sqlerr.InsufficientPrivilege) {
				denied = answer.Err
			}
		}
		if found[i] == 0 && denied != nil {
			return nil, denied
		}
	}
	return found, nil
}
