// Package task is the queue of background work. A task lies in the cluster's state until
// it is ended. One sync node at a time claims it under its lease, so when that node dies
// another starts it again. The package knows nothing of what a task does.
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
	// maxRunning bounds the tasks that one node has at once.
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
	taken := map[string]int{}
	for _, t := range tasks {
		fits := true
		for _, need := range t.Needs {
			taken[need.Resource] += need.Amount
			fits = fits && taken[need.Resource] <= need.Of
		}
		if fits {
			startable = append(startable, t)
		}
	}
	return startable
}

// Run claims and does tasks until ctx ends.
func (q *Queue) Run(ctx context.Context) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	running := map[catalog.Claim]context.CancelCauseFunc{}
	ended := make(chan catalog.Claim)
	for {
		s, changed := q.catalog.Watch()
		for claim, cancel := range running {
			if !s.Stands(claim) {
				cancel(ErrLost)
			}
		}
		var free []catalog.Task
		passing := 0
		for claim := range running {
			if task, _ := s.Task(claim.Task); !task.Standing {
				passing++
			}
		}
		for _, t := range Startable(s.Tasks()) {
			handler := q.handlers[t.Kind]
			switch claim, claimed := s.Claim(t.ID); {
			case handler == nil:
			case !claimed:
				if t.Standing || passing < maxRunning {
					free = append(free, t)
				}
			case q.catalog.Ours(claim.ID) && running[claim] == nil:
				work, cancel := context.WithCancelCause(ctx)
				running[claim] = cancel
				handlers.Go(func() {
					q.do(work, handler, t, claim)
					cancel(nil)
					select {
					case ended <- claim:
					case <-ctx.Done():
					}
				})
			}
		}
		if self, _ := s.Node(q.self); len(free) > 0 && self.Role == catalog.Sync && q.claim(ctx, free[0], len(running)) {
			continue
		}
		select {
		case <-changed:
		case claim := <-ended:
			delete(running, claim)
		case <-time.After(restartPause):
		case <-ctx.Done():
			return
		}
	}
}

// claim reports whether the cluster answered. The mirror shows who won.
func (q *Queue) claim(ctx context.Context, t catalog.Task, busy int) bool {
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

func (q *Queue) do(ctx context.Context, handler Handler, t catalog.Task, claim catalog.Claim) {
	if err := handler(ctx, t, claim); err != nil && ctx.Err() == nil {
		q.log.Warn("a task was interrupted", "kind", t.Kind, "task", t.ID, "error", err)
	}
	_ = catalog.Sleep(ctx, restartPause)
}
