package session

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
	"hyades/internal/sql/activity"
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

func (s *Session) noteStatement(text string, started time.Time) {
	status := *s.status.Load()
	status.State, status.Text, status.Started = "active", activity.Shorten(text), started
	s.status.Store(&status)
}

var idleStates = map[byte]string{idle: "idle", inBlock: "idle in transaction", inFailed: "idle in transaction (aborted)"}

func (s *Session) noteIdle() {
	status := *s.status.Load()
	status.State = idleStates[s.Status()]
	s.status.Store(&status)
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

// roster holds a node's open sessions.
type roster struct {
	mu   sync.Mutex
	last int32
	open map[int32]*Session
}

// idBits of a session's id count on its node. The rest are the node's epoch, so that an id is the cluster's.
const idBits = 17

func idPrefix(epoch int64) int32 { return int32(epoch%(1<<(31-idBits))) << idBits }

func (r *roster) add(s *Session, epoch int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open == nil {
		r.open = map[int32]*Session{}
	}
	for s.id == 0 || r.open[s.id] != nil {
		r.last = (r.last + 1) % (1 << idBits)
		s.id = idPrefix(epoch) | r.last
	}
	r.open[s.id], s.status.Load().ID = s, s.id
}

func (r *roster) remove(s *Session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.open, s.id)
}

func (r *roster) list(context.Context, struct{}) (all []Status, err error) {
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

// answerWait is how long a question to all nodes waits for one, before it goes without.
const answerWait = 5 * time.Second

// askAll returns the answers of this node and of the others that are alive.
func askAll[Request, Reply any](ctx context.Context, m *Manager, snapshot *catalog.Snapshot, call rpc.Call[Request, Reply], request Request) []rpc.Answer[Reply] {
	ctx, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	live := slices.DeleteFunc(snapshot.Nodes(), func(n catalog.Node) bool { return !n.Alive && n.ID != m.cfg.Self })
	return call.DoAll(ctx, m.cfg.Mesh, live, request)
}

// sessionsOf lists the sessions of some roles, on the nodes that answer.
func (m *Manager) sessionsOf(ctx context.Context, snapshot *catalog.Snapshot, wanted func(schema.RoleID) bool) []Status {
	var all []Status
	for _, answer := range askAll(ctx, m, snapshot, listSessions, struct{}{}) {
		all = append(all, answer.Reply...)
	}
	return slices.DeleteFunc(all, func(s Status) bool { return !wanted(s.Role) })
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
	m.clients.mu.Lock()
	s := m.clients.open[req.Session]
	m.clients.mu.Unlock()
	if s == nil {
		return false, nil
	}
	if by := m.cfg.Catalog.Latest().Rights(req.By); !by.Inherits(s.login) || !by.Superuser() && by.As(s.login).Superuser() {
		return false, sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to stop another user's session")
	}
	if req.End {
		s.client.Interrupt(errTerminated, true)
	} else {
		s.client.Interrupt(ErrCanceled, false)
	}
	return true, nil
}

// Signal is the engine's function dialect.Signal.
func (m *Manager) Signal(rows [][]string) ([]int64, error) {
	found := make([]int64, len(rows))
	for i, row := range rows {
		by, _ := strconv.ParseInt(row[0], 10, 64) // the dialect and the engine wrote them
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

var (
	sessionFields = Fields("node text, pid int4, user_name text, application_name text, address text, opened timestamptz, state text, started timestamptz, query text")
	queryFields   = Fields("node text, id int8, pid int4, user_name text, application_name text, state text, started timestamptz, duration_ms float8, row_count int8, " +
		"sqlstate text, error text, query text")
)

func (m *Manager) sessionRows(ctx context.Context, viewer Viewer) (batch.Reader, error) {
	var rows [][]string
	for _, s := range viewer.Sessions(ctx) {
		rows = append(rows, []string{s.Node, strconv.Itoa(int(s.ID)), s.User, s.Application, s.Address, Instant(s.Opened), s.State, Instant(s.Started), s.Text})
	}
	return TextRows(sessionFields, rows)
}

func (m *Manager) queryRows(ctx context.Context, viewer Viewer) (batch.Reader, error) {
	answers := askAll(ctx, m, viewer.Snapshot(), listActivity, struct{}{})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	var rows [][]string
	for _, answer := range answers {
		node := answer.Node
		if answer.Err != nil {
			m.cfg.Log.Warn("system.queries lacks a node that did not answer", "node", node.Name, "error", answer.Err)
		}
		for _, e := range slices.DeleteFunc(answer.Reply, func(e activity.Entry) bool { return !viewer.Rights().Inherits(e.Role) }) {
			count := Null
			if e.State == activity.Done {
				count = strconv.FormatInt(e.Rows, 10)
			}
			rows = append(rows, []string{
				node.Name, strconv.FormatInt(e.ID, 10), strconv.Itoa(int(e.Session)), e.User, e.Application,
				string(e.State), Instant(e.Started), strconv.FormatFloat(e.Duration.Seconds()*1000, 'f', 3, 64), count,
				cmp.Or(string(e.Code), Null), cmp.Or(e.Message, Null), e.Text,
			})
		}
	}
	return TextRows(queryFields, rows)
}
