// Package activity remembers the statements that a node is running and the last
// few that it ran. It knows nothing of what a statement does.
package activity

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// Bounds on what a node remembers. The running statements are bounded by its connections.
const (
	MaxRecent    = 500
	MaxTextBytes = 2048
)

// State is how far a statement has got.
type State string

// The states.
const (
	Running State = "running"
	Done    State = "done"
	Failed  State = "failed"
)

// Entry is one statement.
type Entry struct {
	// ID counts the statements since the node started.
	ID          int64         `json:"id"`
	Session     int32         `json:"session"`
	Role        schema.RoleID `json:"role"`
	User        string        `json:"user"`
	Application string        `json:"application"`
	Text        string        `json:"text"`
	Started     time.Time     `json:"started"`
	State       State         `json:"state"`
	Duration    time.Duration `json:"duration"`
	Rows        int64         `json:"rows"`
	Code        sqlerr.Code   `json:"code,omitempty"`
	Message     string        `json:"message,omitempty"`
}

// Log is a node's statements. The zero value is ready for use.
type Log struct {
	mu      sync.Mutex
	started int64
	running map[int64]Entry
	ended   int
	recent  [MaxRecent]Entry // a ring; the next entry goes at ended % MaxRecent
}

// Start records a running statement and returns its ID.
func (l *Log) Start(e Entry) int64 {
	e.Text, e.Application, e.State = Shorten(e.Text), Shorten(e.Application), Running
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.running == nil {
		l.running = map[int64]Entry{}
	}
	l.started++
	e.ID = l.started
	l.running[e.ID] = e
	return e.ID
}

// End records how a statement ended; failure is nil if it succeeded.
func (l *Log) End(id, rows int64, failure *sqlerr.Error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.running[id]
	delete(l.running, id)
	e.State, e.Duration, e.Rows = Done, time.Since(e.Started), rows
	if failure != nil {
		e.State, e.Code, e.Message = Failed, failure.Code, Shorten(failure.Message)
	}
	l.recent[l.ended%MaxRecent] = e
	l.ended++
}

// Entries returns the running and the recent statements, in the order that they started.
func (l *Log) Entries() []Entry {
	l.mu.Lock()
	entries := slices.Clone(l.recent[:min(l.ended, MaxRecent)])
	for _, e := range l.running {
		e.Duration = time.Since(e.Started)
		entries = append(entries, e)
	}
	l.mu.Unlock()
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.ID, b.ID) })
	return entries
}

// Shorten copies text, so that an entry does not keep a whole query message alive.
func Shorten(text string) string {
	if len(text) <= MaxTextBytes {
		return strings.Clone(text)
	}
	return strings.ToValidUTF8(text[:MaxTextBytes], "") + "..."
}
