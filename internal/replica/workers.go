package replica

import (
	"context"
	"sync"

	"hyades/internal/base/sched"
	"hyades/internal/base/schema"
)

// workerPool runs one job for each generation that asks, with at most one goroutine for a generation.
// Requests coalesce: any number of them while the job runs make it run once more.
type workerPool struct {
	name    string
	do      func(context.Context, schema.GenerationID)
	running sync.WaitGroup

	mu sync.Mutex
	// ctx is run's, and nil before and after it. No worker starts while it is nil.
	ctx context.Context
	// requested has each generation that has a worker or waits for run to start one, with true if its job is due.
	requested map[schema.GenerationID]bool
}

func newWorkerPool(name string, do func(context.Context, schema.GenerationID)) *workerPool {
	return &workerPool{name: name, do: do, requested: map[schema.GenerationID]bool{}}
}

// run serves requests, earlier ones included, until ctx ends. It then waits for the workers.
func (p *workerPool) run(ctx context.Context) {
	p.mu.Lock()
	p.ctx = ctx
	for generation := range p.requested {
		p.running.Go(func() { p.work(ctx, generation) })
	}
	p.mu.Unlock()

	<-ctx.Done()
	p.mu.Lock()
	p.ctx = nil
	p.mu.Unlock()
	p.running.Wait()
}

// request makes sure that a run of the job for a generation starts after this call. It does not wait.
func (p *workerPool) request(generation schema.GenerationID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, hasWorker := p.requested[generation]
	p.requested[generation] = true
	if ctx := p.ctx; ctx != nil && !hasWorker {
		p.running.Go(func() { p.work(ctx, generation) })
	}
}

func (p *workerPool) work(ctx context.Context, generation schema.GenerationID) {
	for ctx.Err() == nil {
		sched.Yield(ctx, p.name, int64(generation))
		if !p.claimRequest(generation) {
			return
		}
		p.do(ctx, generation)
	}
}

// claimRequest reports whether the job is due. If it is not, the worker must stop.
func (p *workerPool) claimRequest(generation schema.GenerationID) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.requested[generation] {
		delete(p.requested, generation)
		return false
	}
	p.requested[generation] = false
	return true
}
