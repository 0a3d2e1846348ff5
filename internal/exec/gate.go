package exec

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"hyades/internal/sqlerr"
)

// weight says how much of a node a task is expected to take.
type weight int

const (
	// light tasks read few rows, and do not queue behind heavy ones.
	light weight = iota
	heavy
	// alone is for a query that ran out of memory beside others.
	alone
)

const (
	lightRows      = 100_000
	lightSlots     = 64
	memoryPerHeavy = 128 << 20
	maxQueued      = 1024
)

// gate admits tasks in the order that they came. An admitted task never waits
// for another task, here or on another node, so gates cannot deadlock.
type gate struct {
	light, heavy    *semaphore.Weighted
	heavySlots      int64
	running, queued atomic.Int64
}

func newGate(memory int64, threads int) *gate {
	slots := max(min(memory/memoryPerHeavy, 4*int64(threads)), 1)
	return &gate{light: semaphore.NewWeighted(lightSlots), heavy: semaphore.NewWeighted(slots), heavySlots: slots}
}

// admit waits for a slot. Its release may be called twice.
func (g *gate) admit(ctx context.Context, w weight) (release func(), err error) {
	lane, slots := g.heavy, int64(1)
	switch w {
	case light:
		lane = g.light
	case alone:
		slots = g.heavySlots
	}
	if !lane.TryAcquire(slots) {
		defer g.queued.Add(-1)
		if g.queued.Add(1) > maxQueued {
			return nil, sqlerr.New(sqlerr.InsufficientResources, "more than %d queries are waiting for a node", maxQueued)
		}
		if lane.Acquire(ctx, slots) != nil {
			return nil, context.Cause(ctx)
		}
	}
	g.running.Add(1)
	return sync.OnceFunc(func() {
		g.running.Add(-1)
		lane.Release(slots)
	}), nil
}

func (g *gate) load() int { return int(g.running.Load() + g.queued.Load()) }
