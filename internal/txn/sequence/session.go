package sequence

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
)

// Session is what one client has drawn. A fragment on any node draws through the
// client's node, so that currval is right and a client's values are in order.
type Session struct {
	allocator *Allocator
	id        string

	mu    sync.Mutex
	named map[schema.RelationID]*usage
	last  *usage
}

// usage is a session's state for one sequence.
type usage struct {
	sequence *schema.Sequence
	// behind means that the node's mirror may have missed a setval that came before the statement.
	behind  bool
	current int64
	defined bool
}

// Open starts a session, which must be closed.
func (a *Allocator) Open() *Session {
	s := &Session{allocator: a, id: rand.Text(), named: map[schema.RelationID]*usage{}}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sessions[s.id] = s
	return s
}

// Close ends the session.
func (s *Session) Close() {
	s.allocator.mu.Lock()
	defer s.allocator.mu.Unlock()
	delete(s.allocator.sessions, s.id)
}

// Handle returns the first argument of NextValue and SetValue, for a statement that is
// about to run. fresh says that the statement has taken a snapshot of its own.
func (s *Session) Handle(q *schema.Sequence, fresh bool) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	u := s.named[q.ID]
	if u == nil {
		if len(s.named)%maxIdle == maxIdle-1 {
			latest := s.allocator.catalog.Latest()
			maps.DeleteFunc(s.named, func(id schema.RelationID, u *usage) bool {
				return latest.SequenceByID(id) == nil && !u.sequence.Pending
			})
		}
		u = new(usage)
		s.named[q.ID] = u
	}
	u.sequence, u.behind = q, !fresh
	return fmt.Sprintf("%d %s %s", q.ID, s.id, s.allocator.self)
}

// Current is currval. It returns false if the session has not drawn on the sequence.
func (s *Session) Current(id schema.RelationID) (int64, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if u := s.named[id]; u != nil {
		return u.current, u.defined
	}
	return 0, false
}

// Last returns the sequence of the session's last nextval, or 0.
func (s *Session) Last() schema.RelationID {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.last == nil {
		return 0
	}
	return s.last.sequence.ID
}

// Discard forgets what the session has drawn.
func (s *Session) Discard() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = nil
	clear(s.named)
}

// draw asks for Count values, or with none sets the sequence to Value.
type draw struct {
	Session  string
	Sequence schema.RelationID
	Count    int64
	Value    int64
	Used     bool
}

// run is values in a row.
type run struct{ First, Step, Count int64 }

var drawCall = rpc.Call[draw, []run]("sequence.draw")

// drawTimeout bounds a draw, during which the engine cannot interrupt its query.
const drawTimeout = 2 * catalog.QuorumTimeout

// NextValue is nextval for rows that each have a handle.
func (a *Allocator) NextValue(rows [][]string) ([]int64, error) {
	values := make([]int64, 0, len(rows))
	for len(rows) > 0 {
		n := 1
		for n < len(rows) && rows[n][0] == rows[0][0] {
			n++
		}
		runs, err := a.sendDraw(rows[0][0], draw{Count: int64(n)})
		if err != nil {
			return nil, err
		}
		for _, r := range runs {
			for i := range r.Count {
				values = append(values, r.First+i*r.Step)
			}
		}
		rows = rows[n:]
	}
	return values, nil
}

// SetValue is setval for rows that each have a handle, a value, and "true" if that counts as used.
func (a *Allocator) SetValue(rows [][]string) ([]int64, error) {
	values := make([]int64, len(rows))
	for i, row := range rows {
		var err error
		values[i], err = strconv.ParseInt(row[1], 10, 64)
		if err == nil {
			_, err = a.sendDraw(row[0], draw{Value: values[i], Used: row[2] == "true"})
		}
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

// sendDraw makes a draw on the node of the session that a handle names.
func (a *Allocator) sendDraw(handle string, d draw) ([]run, error) {
	parts := strings.SplitN(handle, " ", 3)
	id, err := strconv.ParseInt(parts[0], 10, 64)
	if err != nil {
		return nil, err
	}
	d.Sequence, d.Session = schema.RelationID(id), parts[1]
	ctx, cancel := context.WithTimeoutCause(context.Background(), drawTimeout, catalog.ErrNoQuorum)
	defer cancel()
	if node := schema.NodeID(parts[2]); node != a.self {
		return drawCall.Do(ctx, a.mesh, node, d)
	}
	return a.serve(ctx, d)
}

var errEnded = sqlerr.New(sqlerr.QueryCanceled, "the statement that called nextval or setval has ended")

func (a *Allocator) serve(ctx context.Context, d draw) (runs []run, err error) {
	a.mu.Lock()
	s := a.sessions[d.Session]
	a.mu.Unlock()
	if s == nil {
		return nil, errEnded
	}
	u, q, behind := s.find(d.Sequence)
	if u == nil {
		return nil, errEnded
	}
	if behind {
		if _, err := a.catalog.Current(ctx); err != nil {
			return nil, err
		}
	}
	if d.Count > 0 {
		runs, err = a.nextValues(ctx, q, d.Count)
	} else {
		err = a.setValue(ctx, q, d.Value, d.Used)
	}
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	u.behind = false
	if d.Count > 0 {
		r := runs[len(runs)-1]
		u.current, u.defined = r.First+(r.Count-1)*r.Step, true
		s.last = u
	} else if d.Used {
		u.current, u.defined = d.Value, true
	}
	return runs, nil
}

func (s *Session) find(id schema.RelationID) (u *usage, q *schema.Sequence, behind bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	u = s.named[id]
	if u == nil {
		return nil, nil, false
	}
	return u, u.sequence, u.behind
}
