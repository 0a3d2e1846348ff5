// Package commit is the write path. A statement gathers its changes in a Set, which
// stages them if they are large; the committer validates sets against what has
// happened since their snapshots and writes them in etcd transactions. It knows
// nothing of SQL.
//
// A Set is a transaction's write set, and a segment a subtransaction: what it writes between two
// savepoints, or reads of its own rows. To stage rows is to store them, still invisible, on the
// nodes that will keep them, their holders. A piece is the rows of one table that are staged
// together, and its label is the commit id by which the holders find them. A run is a table's pieces
// that have the same holders. It is kept as spans of labels and counts of rows, so it does not grow
// with its pieces, and at the commit they are relabelled as one. A table's tail is its write buffer:
// the rows that are too few to stage. It becomes a piece if it outgrows inlineBytes, and otherwise
// travels in the commit record. (A stream's catalog.Tail is another thing: its next offset.)
package commit

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/semaphore"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
)

const (
	// conflictsBeforeLock is how often a statement or a group loses before it takes a turn.
	conflictsBeforeLock = 2
	// maxAttempts bounds the evaluations of one statement. With a turn, only DDL can still beat it.
	maxAttempts = 100
)

// Config is what a committer works with.
type Config struct {
	Self    schema.NodeID
	Catalog *catalog.Catalog
	Mesh    *rpc.Mesh
	// Buffer bounds the bytes that all sets together hold before staging, and again those being staged.
	Buffer int64
	// InlineColumns is the most columns of a table whose rows may travel in a record. The engine may lack the
	// memory to store even one row with more, and staging finds that out before the commit.
	InlineColumns int
	// Threads is how many chunks one set stages at once.
	Threads int
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Committer is this node's way into the log.
type Committer struct {
	cfg      Config
	queue    chan *request
	buffered atomic.Int64
	inFlight *semaphore.Weighted

	commits  *prometheus.CounterVec
	duration prometheus.Observer

	mu sync.Mutex
	// inUse holds the intents and turns of this process that are in use. Any other
	// of its own that the mirror shows is withdrawn, however late it got there.
	inUse    map[int64]bool
	released chan struct{}
}

// New returns a committer, which does nothing until Serve.
func New(cfg Config) *Committer {
	metrics := promauto.With(cfg.Metrics)
	return &Committer{
		cfg: cfg, queue: make(chan *request), inFlight: semaphore.NewWeighted(cfg.Buffer),
		inUse: map[int64]bool{}, released: make(chan struct{}, 1),
		commits: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "hyades_commits_total", Help: "Commits through this node, by outcome: committed, conflict or failed.",
		}, []string{"outcome"}),
		duration: metrics.NewHistogram(prometheus.HistogramOpts{
			Name: "hyades_commit_seconds", Help: "Time from the end of a change set until its copies have it.",
		}),
	}
}

// Serve commits what is submitted until ctx ends.
func (c *Committer) Serve(ctx context.Context) {
	var janitor sync.WaitGroup
	defer janitor.Wait()
	janitor.Go(func() { c.deleteReleasedKeys(ctx) })
	c.serveGroups(ctx)
}

// Run calls change at a fresh snapshot and commits what it did. If the commit
// loses a conflict, Run calls change again, unless it has called Set.Once.
func (c *Committer) Run(ctx context.Context, change func(*WriteSet) error) error {
	var lock catalog.Turn
	defer func() { c.release(lock.ID) }()
	for attempt := 1; ; attempt++ {
		set, err := c.Begin(ctx)
		if err != nil {
			return err
		}
		set.fairnessLock = &lock
		err = set.run(ctx, change)
		if !set.conflicted || set.noRetry || attempt == maxAttempts {
			return err
		}
		if attempt >= conflictsBeforeLock {
			if err := c.acquireFairnessLock(ctx, &lock); err != nil {
				return err
			}
		}
	}
}

func (s *WriteSet) run(ctx context.Context, change func(*WriteSet) error) error {
	defer s.Abort()
	if err := change(s); err != nil {
		return err
	}
	return s.Commit(ctx)
}

func serializationFailure(format string, args ...any) error {
	return sqlerr.New(sqlerr.SerializationFailure, "could not serialize access due to "+format, args...).
		WithHint("Nothing was written. Run the transaction again.")
}

// retain marks an intent or a turn as in use.
func (c *Committer) retain(id int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.inUse[id] = true
}

// release has an intent or a turn withdrawn, if it was wanted.
func (c *Committer) release(id int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.inUse[id] {
		delete(c.inUse, id)
		select {
		case c.released <- struct{}{}:
		default:
		}
	}
}

func (c *Committer) isGarbage(id int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cfg.Catalog.Ours(id) && !c.inUse[id]
}

func (c *Committer) deleteReleasedKeys(ctx context.Context) {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		select {
		case <-c.released:
		case <-tick.C:
		case <-ctx.Done():
			return
		}
		s := c.cfg.Catalog.Latest()
		txn := c.cfg.Catalog.Begin(s)
		for _, intent := range s.Intents() {
			if c.isGarbage(int64(intent.Commit)) {
				txn.DeleteIntent(intent.Commit)
			}
		}
		for _, lock := range s.Turns() {
			if c.isGarbage(lock.ID) {
				txn.DeleteTurn(lock.ID)
			}
		}
		_, _ = c.cfg.Catalog.Apply(ctx, txn) // or else at the next tick
	}
}
