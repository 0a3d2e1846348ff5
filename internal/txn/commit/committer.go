package commit

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/semaphore"

	"hyades/internal/base/groupcommit"
	"hyades/internal/base/retry"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
)

// conflictsBeforeLock is how often a statement or a group loses before it acquires a fairness lock.
const conflictsBeforeLock = 2

// afterConflict bounds the evaluations of one statement, and the rechecks of one write set's keys.
// It needs no pause: once the loser has a fairness lock, only DDL can still beat it.
var afterConflict = retry.Policy{MaxAttempts: 100}

// Config is what a committer works with.
type Config struct {
	Self    schema.NodeID
	Catalog *catalog.Catalog
	Mesh    *rpc.Mesh
	// Buffer bounds the bytes that all write sets together hold before staging, and again those being staged.
	Buffer int64
	// InlineColumns is the most columns of a table whose rows may travel in a record. The engine may lack the
	// memory to store even one row with more, and staging finds that out before the commit.
	InlineColumns int
	// Threads is how many chunks one write set stages at once.
	Threads int
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Committer is this node's way into the log.
type Committer struct {
	cfg Config
	// groups has one key, so this node has one commit in flight at a time, and each is validated against the last.
	groups groupcommit.Queue[struct{}, *request]
	// serving is Serve's context, set before started is closed. Groups commit under it, and not under
	// their leaders', so that one client's cancel cannot leave the others without an outcome.
	serving context.Context
	started chan struct{}

	// buffered is the bytes that wait to be staged in all write sets, and inFlight those being sent.
	buffered atomic.Int64
	inFlight *semaphore.Weighted

	commits  *prometheus.CounterVec
	duration prometheus.Observer

	mu sync.Mutex
	// inUse has the ids of this process's intents and fairness locks that are still needed. See cleanup.go.
	inUse    map[int64]bool
	released chan struct{} // signals that an id has left inUse
}

// New returns a committer, which commits nothing until Serve.
func New(cfg Config) *Committer {
	metrics := promauto.With(cfg.Metrics)
	return &Committer{
		cfg: cfg, started: make(chan struct{}), inFlight: semaphore.NewWeighted(cfg.Buffer),
		inUse: map[int64]bool{}, released: make(chan struct{}, 1),
		commits: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "hyades_commits_total", Help: "Commits through this node, by outcome: committed, conflict or failed.",
		}, []string{"outcome"}),
		duration: metrics.NewHistogram(prometheus.HistogramOpts{
			Name: "hyades_commit_seconds", Help: "Time from the end of a change set until its copies have it.",
		}),
	}
}

// Serve lets write sets commit until ctx ends, and meanwhile deletes the keys that they leave. Call it once.
func (c *Committer) Serve(ctx context.Context) {
	c.serving = ctx
	close(c.started)
	c.deleteReleasedKeys(ctx)
}

// Run calls change at a fresh snapshot and commits what it did. If the commit
// loses a conflict, Run calls change again, unless it has called DisableRetry.
func (c *Committer) Run(ctx context.Context, change func(*WriteSet) error) error {
	var lock catalog.FairnessLock
	defer func() { c.release(lock.ID) }()
	conflicts := 0
	return afterConflict.Do(ctx, func() error {
		if conflicts >= conflictsBeforeLock {
			if err := c.acquireFairnessLock(ctx, &lock); err != nil {
				return err
			}
		}
		set, err := c.Begin(ctx)
		if err != nil {
			return err
		}
		defer set.Abort()
		set.fairnessLock = &lock
		err = change(set)
		if err == nil {
			err = set.Commit(ctx)
		}
		if err != nil && set.conflicted && !set.noRetry {
			conflicts++
			return retry.Again(err)
		}
		return err
	})
}
