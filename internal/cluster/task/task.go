// Package task is the queue of background work. It knows nothing of what a task does.
//
// A task is a key in the cluster's state. A sync node claims it by writing a second key under its
// lease, on condition that there is none, and runs its handler for as long as that claim stands. If
// the node dies, the claim goes with its lease and another node starts the task again. So two
// handlers may overlap, and every commit of a task, the one that deletes it included, requires the claim.
package task

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
)

const (
	// maxRunning bounds the tasks that one node runs at once, apart from standing ones.
	maxRunning = 4
	// claimDelay, for each task that a node has, lets a less busy node claim first.
	claimDelay = 20 * time.Millisecond
	// restartPause follows a handler that returned without ending its task.
	restartPause = time.Second
)

// Handler does a task and ends it, in a change that requires the claim. Its context
// ends with the claim. If it returns with the task still there, it is called again.
type Handler func(context.Context, catalog.Task, catalog.Claim) error

// ErrLost ends the context of a handler whose task has been ended, or has passed to another node.
var ErrLost = sqlerr.New(sqlerr.QueryCanceled, "this node no longer has the task")

// Queue is this node's end of the queue.
type Queue struct {
	self     schema.NodeID
	catalog  *catalog.Catalog
	log      *slog.Logger
	handlers map[string]Handler
}

// New returns a queue, which claims nothing until Run.
func New(self schema.NodeID, c *catalog.Catalog, log *slog.Logger) *Queue {
	return &Queue{self, c, log, map[string]Handler{}}
}

// Handle registers the handler of a kind of task. Call it before Run.
func (q *Queue) Handle(kind string, handler Handler) { q.handlers[kind] = handler }

// Startable returns the tasks whose needs fit beside those of all that were queued before them.
// Those can only leave, so every node comes to the same verdict without a lock, and no task starves.
func Startable(tasks []catalog.Task) (startable []catalog.Task) {
	demand := map[string]int{}
	for _, t := range tasks {
		fits := true
		for _, need := range t.Needs {
			demand[need.Resource] += need.Amount
			fits = fits && demand[need.Resource] <= need.Of
		}
		if fits {
			startable = append(startable, t)
		}
	}
	return startable
}

// running has a way to cancel the handler of each claim that this process is working on.
type running map[catalog.Claim]context.CancelCauseFunc

// Run claims tasks and runs their handlers until ctx ends, and then waits for those.
func (q *Queue) Run(ctx context.Context) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	active := running{}
	returned := make(chan catalog.Claim)
	start := func(t catalog.Task, claim catalog.Claim) {
		work, cancel := context.WithCancelCause(ctx)
		active[claim] = cancel
		handlers.Go(func() {
			q.runHandler(work, t, claim)
			cancel(nil)
			select {
			case returned <- claim:
			case <-ctx.Done():
			}
		})
	}
	for {
		s, changed := q.catalog.Watch()
		active.cancelLost(s)
		hasRoom := active.countBounded(s) < maxRunning
		var claimable []catalog.Task
		for _, t := range Startable(s.Tasks()) {
			claim, claimed := s.Claim(t.ID)
			switch {
			case q.handlers[t.Kind] == nil:
			case !claimed && (t.Standing || hasRoom):
				claimable = append(claimable, t)
			case claimed && q.catalog.Ours(claim.ID) && active[claim] == nil:
				start(t, claim)
			}
		}
		self, _ := s.Node(q.self)
		if len(claimable) > 0 && self.Role == catalog.Sync && q.tryClaim(ctx, claimable[0], len(active)) {
			continue
		}
		select {
		case <-changed:
		case claim := <-returned:
			delete(active, claim)
		case <-time.After(restartPause):
		case <-ctx.Done():
			return
		}
	}
}

// cancelLost cancels the handlers whose claims no longer stand.
func (r running) cancelLost(s *catalog.Snapshot) {
	for claim, cancel := range r {
		if !s.ClaimHeld(claim) {
			cancel(ErrLost)
		}
	}
}

// countBounded counts the handlers that maxRunning bounds.
func (r running) countBounded(s *catalog.Snapshot) (n int) {
	for claim := range r {
		if t, _ := s.Task(claim.Task); !t.Standing {
			n++
		}
	}
	return n
}

// tryClaim reports whether the cluster answered. The mirror shows who won.
func (q *Queue) tryClaim(ctx context.Context, t catalog.Task, busy int) bool {
	if catalog.Sleep(ctx, time.Duration(min(busy, 2*maxRunning))*claimDelay) != nil {
		return false
	}
	s, err := q.catalog.Current(ctx)
	if err == nil {
		txn := q.catalog.Begin(s)
		txn.PutClaim(catalog.Claim{ID: q.catalog.NewID(), Task: t.ID, Node: q.self})
		_, err = q.catalog.Apply(ctx, txn)
	}
	return err == nil
}

func (q *Queue) runHandler(ctx context.Context, t catalog.Task, claim catalog.Claim) {
	if err := q.handlers[t.Kind](ctx, t, claim); err != nil && ctx.Err() == nil {
		q.log.Warn("a task was interrupted", "kind", t.Kind, "task", t.ID, "error", err)
	}
	_ = catalog.Sleep(ctx, restartPause)
}
