package node

import (
	"context"
	"sync"
)

// workers owns a node's goroutines.
type workers struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	failed  chan error // the first failure
}

func newWorkers(ctx context.Context) *workers {
	w := &workers{failed: make(chan error, 1)}
	w.ctx, w.cancel = context.WithCancel(ctx)
	return w
}

// start starts a worker whose failure stops the node.
func (w *workers) start(run func(context.Context) error) {
	w.running.Go(func() {
		if err := run(w.ctx); err != nil {
			select {
			case w.failed <- err:
			default:
			}
		}
	})
}

// startAll starts workers that cannot fail.
func (w *workers) startAll(runs ...func(context.Context)) {
	for _, run := range runs {
		w.running.Go(func() { run(w.ctx) })
	}
}

// stop cancels them all, and waits for them.
func (w *workers) stop() {
	w.cancel()
	w.running.Wait()
}
