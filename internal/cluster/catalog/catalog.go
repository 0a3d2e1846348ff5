// Package catalog is the cluster's state in our own terms: definitions, table
// logs, placements and nodes, at a revision. Each node mirrors all of it in memory
// from one watch. The package owns the key layout, and knows nothing of rows on
// disk or of why a change is made.
//
// It knows no feature. One keeps its own keys in a Space, its own objects in a
// GlobalClass, and its part of a table's definition in a schema.Extension.
package catalog

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"hyades/internal/base/retry"
	"hyades/internal/base/sched"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/kv"
)

const (
	// QuorumTimeout is how long a statement waits for a quorum before it is refused.
	QuorumTimeout = 10 * time.Second
	// MaxSnapshotAge is how long a snapshot may hold back vacuum.
	MaxSnapshotAge = time.Hour

	retryPause = 50 * time.Millisecond
)

// ErrNoQuorum refuses work while this node cannot reach a majority of the voters.
var ErrNoQuorum = sqlerr.New(sqlerr.Unavailable, "this node cannot reach a majority of the cluster's voting nodes").
	WithHint("Start the nodes that are down, or connect to another node.")

// Catalog is this node's mirror of the cluster's state, and its way to change it.
type Catalog struct {
	store kv.Store
	log   *slog.Logger
	presence
	quorum

	mu      sync.Mutex
	latest  *Snapshot
	adopted *Snapshot       // see AdoptRights
	changed chan struct{}   // closed when latest is replaced
	awaited schema.Revision // the latest that the cluster is known to have reached
	pins    map[*pin]struct{}
}

type pin struct {
	revision schema.Revision
	taken    time.Time
}

// New returns an empty mirror, which Mirror fills.
func New(store kv.Store, log *slog.Logger) *Catalog {
	c := &Catalog{store: store, log: log, latest: emptySnapshot(), changed: make(chan struct{}), pins: map[*pin]struct{}{}}
	c.arrived = make(chan struct{})
	c.started = time.Now()
	c.contact.Store(newContact())
	return c
}

// Latest returns the mirror as it is, which may be behind the cluster.
func (c *Catalog) Latest() *Snapshot {
	s, _ := c.Watch()
	return s
}

// Watch returns the mirror as it is, and a channel that is closed when it changes.
func (c *Catalog) Watch() (*Snapshot, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.latest, c.changed
}

// Await returns the first state of the mirror that satisfies done.
func (c *Catalog) Await(ctx context.Context, done func(*Snapshot) bool) (*Snapshot, error) {
	for {
		s, changed := c.Watch()
		if done(s) {
			return s, nil
		}
		resume := sched.Suspend(ctx)
		select {
		case <-changed:
			resume()
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// Reach waits, for at most QuorumTimeout, until the mirror has seen a revision.
func (c *Catalog) Reach(ctx context.Context, revision schema.Revision) (*Snapshot, error) {
	c.mu.Lock()
	latest := c.latest
	c.awaited = max(c.awaited, revision)
	c.mu.Unlock()
	if latest.Revision >= revision {
		return latest, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, QuorumTimeout, ErrNoQuorum)
	defer cancel()
	return c.Await(ctx, func(s *Snapshot) bool { return s.Revision >= revision })
}

// Current returns a snapshot that has every commit acknowledged before the call.
func (c *Catalog) Current(ctx context.Context) (*Snapshot, error) {
	var revision schema.Revision
	err := c.retryRequest(ctx, func(ctx context.Context) (err error) {
		// Nothing may start before this process can make ids and be called.
		resume := sched.Suspend(ctx)
		select {
		case <-c.arrived:
			resume()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		_, revision, err = c.store.Get(ctx, sweptKey)
		return err
	})
	if err != nil {
		return nil, err
	}
	return c.Reach(ctx, revision)
}

// Acquire is Current for a reader of rows: the versions that the snapshot sees
// are kept on every node until release, or for MaxSnapshotAge.
func (c *Catalog) Acquire(ctx context.Context) (s *Snapshot, release func(), err error) {
	if _, err := c.Current(ctx); err != nil {
		return nil, nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	p := &pin{c.latest.Revision, time.Now()}
	c.pins[p] = struct{}{}
	return c.latest, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.pins, p)
	}, nil
}

// Oldest returns the earliest revision at which this node reads, now or later.
func (c *Catalog) Oldest() schema.Revision {
	c.mu.Lock()
	defer c.mu.Unlock()
	oldest := c.latest.Revision
	for p := range c.pins {
		if time.Since(p.taken) < MaxSnapshotAge {
			oldest = min(oldest, p.revision)
		}
	}
	return oldest
}

// retryRequest repeats an idempotent request through an election. A node that knows
// that it is cut off does not wait.
func (c *Catalog) retryRequest(ctx context.Context, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, QuorumTimeout, ErrNoQuorum)
	defer cancel()
	return retry.Policy{Pause: retryPause}.Do(ctx, func() error {
		if c.CutOff() {
			return ErrNoQuorum
		}
		if err := request(ctx); err != nil {
			c.log.Debug("a request to the cluster's state failed", "error", err)
			return retry.Again(err)
		}
		c.noteAnswer()
		return nil
	})
}

// Sleep waits for a time, or returns why ctx ended.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
