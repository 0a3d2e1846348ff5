// Package sequence gives out the values of sequences. A node reserves values in
// the cluster's state before it gives them, so none is given twice whatever fails.
// The package knows nothing of statements or transactions.
package sequence

import (
	"context"
	"errors"
	"sync"
	"time"

	"hyades/internal/base/retry"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
)

// A sequence's counter is a key of its own, outside any transaction. A node moves it with a
// compare-and-swap, and only then gives out the values that it has passed. A crash or a lost answer
// in between leaves a gap, never a repeat. setval starts a new epoch, which voids every node's block.

// A node reserves only what it is asked for, so that values are in order across
// nodes, until it gives more than busy values within a window. It then reserves as
// many again, up to maxSpare and a small share of what the sequence has left.
const (
	busyWindow = time.Second
	busyValues = 64
	maxSpare   = 1 << 16
	spareShare = 256
)

// maxIdle is how many entries for dropped sequences a node or a session may keep.
const maxIdle = 1024

// Allocator is a node's source of values.
type Allocator struct {
	self    schema.NodeID
	catalog *catalog.Catalog
	mesh    *rpc.Mesh

	mu       sync.Mutex
	blocks   map[schema.GenerationID]*block
	sessions map[string]*Session
}

// block is the values of one sequence that this node has reserved and not given.
type block struct {
	owner chan struct{} // has room for one: the caller who may use the other fields, across its request to etcd

	span
	steps schema.Steps
	epoch int64

	given int64 // since the window opened
	since time.Time
}

// New returns an allocator that answers its peers' calls from now on.
func New(self schema.NodeID, c *catalog.Catalog, mesh *rpc.Mesh) *Allocator {
	a := &Allocator{self: self, catalog: c, mesh: mesh, blocks: map[schema.GenerationID]*block{}, sessions: map[string]*Session{}}
	drawCall.Handle(mesh, a.serve)
	return a
}

func (a *Allocator) block(generation schema.GenerationID) *block {
	a.mu.Lock()
	defer a.mu.Unlock()
	b := a.blocks[generation]
	if b == nil {
		if len(a.blocks) >= maxIdle && len(a.blocks) >= maxIdle+len(a.catalog.Latest().Sequences()) {
			clear(a.blocks) // which costs only a gap
		}
		b = &block{owner: make(chan struct{}, 1)}
		a.blocks[generation] = b
	}
	return b
}

// definitionToUse returns the definition to draw by. Only a transaction's own outranks the latest.
func definitionToUse(s *catalog.Snapshot, q *schema.Sequence) (*schema.Sequence, error) {
	switch now := s.SequenceByID(q.ID); {
	case !q.Pending && now != nil:
		return now, nil
	case !q.Pending:
	case now != nil && now.Generation == q.Generation && now.Steps != q.Steps && (q.Cycle || q.Increment > 0 != (now.Increment > 0)):
		// The counter would go back, and stay there after a rollback.
		return nil, sqlerr.Unsupported("using sequence %q in the transaction that reverses it or makes it cycle, without RESTART,", q.Name.Name)
	default:
		return q, nil
	}
	return nil, sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", q.Name.Name)
}

// nextValues returns the next n values, as runs.
func (a *Allocator) nextValues(ctx context.Context, named *schema.Sequence, n int64) (runs []run, err error) {
	for n > 0 {
		q, err := definitionToUse(a.catalog.Latest(), named)
		if err != nil {
			return nil, err
		}
		r, err := a.drawFromBlock(ctx, q, n)
		if err != nil {
			return nil, err
		}
		n -= r.Count
		if r.Count > 0 {
			runs = append(runs, r)
		}
	}
	return runs, nil
}

// drawFromBlock returns up to n values; none if it lost a race.
func (a *Allocator) drawFromBlock(ctx context.Context, q *schema.Sequence, n int64) (run, error) {
	b := a.block(q.Generation)
	select {
	case b.owner <- struct{}{}:
		defer func() { <-b.owner }()
	case <-ctx.Done():
		return run{}, context.Cause(ctx)
	}
	s := a.catalog.Latest()
	if now, err := definitionToUse(s, q); err != nil || *now != *q {
		return run{}, err
	}
	if time.Since(b.since) > busyWindow {
		b.given = 0
		b.since = time.Now()
	}
	if counter := s.Counter(q); b.count == 0 || b.epoch != counter.Epoch || b.steps != q.Steps {
		spare := int64(0)
		if b.given > busyValues {
			spare = min(b.given, maxSpare)
		}
		reserved, err := reserve(q, counter, n, spare)
		if err != nil {
			return run{}, err
		}
		counter.Value = reserved.first + (reserved.count-1)*q.Increment
		counter.Used = true
		if ok, err := a.reserveCounter(ctx, s, q, counter); !ok || err != nil {
			return run{}, err
		}
		b.span, b.steps, b.epoch = reserved, q.Steps, counter.Epoch
	}
	r := run{First: b.first, Step: q.Increment, Count: min(n, b.count)}
	b.first += r.Count * r.Step
	b.count -= r.Count
	b.given += r.Count
	return r, nil
}

// reserveCounter reports false if another node was first. It may also do so after a lost answer, which costs only a gap.
func (a *Allocator) reserveCounter(ctx context.Context, s *catalog.Snapshot, q *schema.Sequence, counter catalog.Counter) (bool, error) {
	txn := a.catalog.Begin(s)
	txn.PutCounter(q, counter)
	return a.catalog.Apply(ctx, txn)
}

var errCounterMoved = errors.New("another node moved the counter first")

// setValue is setval. A new epoch voids every node's block.
func (a *Allocator) setValue(ctx context.Context, named *schema.Sequence, value int64, used bool) error {
	return retry.Policy{}.Do(ctx, func() error {
		s := a.catalog.Latest()
		q, err := definitionToUse(s, named)
		if err != nil {
			return err
		}
		if value < q.Min || value > q.Max {
			return sqlerr.New(sqlerr.NumericValueOutOfRange, "setval: value %d is out of bounds for sequence %q (%d..%d)", value, q.Name.Name, q.Min, q.Max)
		}
		// A second try after a lost answer could give again what was drawn in between.
		txn := a.catalog.Begin(s)
		txn.PutCounter(q, catalog.Counter{Value: value, Used: used, Epoch: s.Counter(q).Epoch + 1})
		revision, err := a.catalog.Commit(ctx, txn)
		if err == nil {
			_, err = a.catalog.Current(ctx)
		}
		if revision != 0 || err != nil {
			return err
		}
		return retry.Again(errCounterMoved)
	})
}
