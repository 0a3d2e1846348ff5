package replica

import (
	"context"
	"errors"
	"sync"
	"time"

	"hyades/internal/base/schema"
)

// quietTime is how long after its last query or write a node counts as idle.
const quietTime = 250 * time.Millisecond

var errPreempted = errors.New("a write is waiting")

// foreground tracks the queries and writes that the sorter gives way to.
type foreground struct {
	mu        sync.Mutex
	running   int
	lastEnded time.Time
	// cancelMove is set while the sorter makes a move in generation that writes may preempt.
	cancelMove context.CancelCauseFunc
	generation schema.GenerationID
}

// begin counts a query or a write until end.
func (fg *foreground) begin() (end func()) {
	fg.mu.Lock()
	defer fg.mu.Unlock()
	fg.running++
	return fg.end
}

func (fg *foreground) end() {
	fg.mu.Lock()
	defer fg.mu.Unlock()
	fg.running--
	fg.lastEnded = time.Now()
}

func (fg *foreground) idle() bool {
	fg.mu.Lock()
	defer fg.mu.Unlock()
	return fg.running == 0 && time.Since(fg.lastEnded) >= quietTime
}

// preemptible returns a context for a move, which a write ends with errPreempted.
func (fg *foreground) preemptible(ctx context.Context, generation schema.GenerationID) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	fg.mu.Lock()
	defer fg.mu.Unlock()
	fg.cancelMove, fg.generation = cancel, generation
	return ctx, func() {
		cancel(nil)
		fg.mu.Lock()
		defer fg.mu.Unlock()
		fg.cancelMove = nil
	}
}

// preempt ends the sorter's move, if it is in a generation.
func (fg *foreground) preempt(generation schema.GenerationID) {
	fg.mu.Lock()
	defer fg.mu.Unlock()
	if fg.cancelMove != nil && fg.generation == generation {
		fg.cancelMove(errPreempted)
	}
}

// preemptAny ends the sorter's move, wherever it is.
func (fg *foreground) preemptAny() {
	fg.mu.Lock()
	defer fg.mu.Unlock()
	if fg.cancelMove != nil {
		fg.cancelMove(errPreempted)
	}
}
