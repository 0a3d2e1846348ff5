package node

import (
	"context"
	"sync"
)

// parts owns a node's goroutines.
type parts struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	failed  chan error // the first failure
}

func newParts(ctx context.Context) *parts {
	p := &parts{failed: make(chan error, 1)}
	p.ctx, p.cancel = context.WithCancel(ctx)
	return p
}

func (p *parts) start(run func(context.Context) error) {
	p.running.Go(func() {
		if err := run(p.ctx); err != nil {
			select {
			case p.failed <- err:
			default:
			}
		}
	})
}

// keep starts parts that cannot fail.
func (p *parts) keep(runs ...func(context.Context)) {
	for _, run := range runs {
		p.running.Go(func() { run(p.ctx) })
	}
}

func (p *parts) stop() {
	p.cancel()
	p.running.Wait()
}
