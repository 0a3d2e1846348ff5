package commit

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"hyades/internal/catalog"
	"hyades/internal/fault"
	"hyades/internal/schema"
	"hyades/internal/sqlerr"
)

// Set is the changes of one transaction, evaluated at one snapshot. One goroutine at a time may use it.
type Set struct {
	committer *Committer
	id        schema.CommitID
	base      *catalog.Snapshot
	unpin     func() // nil once the set has ended

	deltas   []catalog.Delta
	snapshot *catalog.Snapshot // base with the deltas
	writes   []*write
	rewrites []*schema.Table

	// buffered is the bytes that wait in writes, and staged is set once any have gone to holders.
	buffered int64
	staged   bool
	staging  errgroup.Group
	ctx      context.Context // of the staging, which outlives a statement
	cancel   context.CancelCauseFunc

	turn       int64
	once, lost bool
}

// Begin starts a set at a fresh snapshot. End it with Commit or Abort.
func (c *Committer) Begin(ctx context.Context) (*Set, error) {
	base, unpin, err := c.cfg.Catalog.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	s := &Set{committer: c, id: schema.CommitID(c.cfg.Catalog.NewID()), base: base, snapshot: base, unpin: unpin}
	s.ctx, s.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	s.staging.SetLimit(c.cfg.Threads)
	return s, nil
}

// Snapshot returns the set's snapshot, with its own definitions.
func (s *Set) Snapshot() *catalog.Snapshot { return s.snapshot }

// NewID returns an id for a new relation or generation.
func (s *Set) NewID() int64 { return s.committer.cfg.Catalog.NewID() }

// Define changes definitions. Rows written to a generation that it replaces or drops are forgotten.
func (s *Set) Define(delta catalog.Delta) {
	s.deltas, s.snapshot = append(s.deltas, delta), s.snapshot.With(delta)
	s.writes = slices.DeleteFunc(s.writes, func(w *write) bool {
		gone := s.snapshot.TableByGeneration(w.table.Generation) == nil
		if gone {
			w.forget()
		}
		return gone
	})
}

// Rewrites declares that the set copies a table's rows, so that any later commit to it is a conflict.
func (s *Set) Rewrites(old *schema.Table) { s.rewrites = append(s.rewrites, old) }

// Once declares that the set has consumed input that cannot be read again, so Run must not start over.
func (s *Set) Once() { s.once = true }

// Wrote reports whether the set has added or ended rows of the table's generation.
func (s *Set) Wrote(t *schema.Table) bool {
	return slices.ContainsFunc(s.writes, func(w *write) bool { return w.table.Generation == t.Generation && !w.empty() })
}

// Abort ends the set, and discards it unless it has committed. It may be called twice.
func (s *Set) Abort() {
	if s.unpin == nil {
		return
	}
	s.cancel(context.Canceled)
	_ = s.staging.Wait()
	for _, w := range s.writes {
		w.forget()
	}
	s.committer.release(int64(s.id))
	s.unpin()
	s.unpin = nil
}

// Commit ends the set. Without an error it is durable, and visible through every
// node. With one, nothing has been written, except that after
// sqlerr.TransactionResolutionUnknown nobody knows.
func (s *Set) Commit(ctx context.Context) error {
	defer s.Abort()
	for _, w := range s.writes {
		if w.spoiled != nil {
			return w.spoiled
		}
	}
	s.writes = slices.DeleteFunc(s.writes, (*write).empty)
	if len(s.writes) == 0 && len(s.deltas) == 0 {
		return nil
	}
	c, start := s.committer, time.Now()
	revision, err := s.commit(ctx)
	switch s.lost = sqlerr.Is(err, sqlerr.SerializationFailure); {
	case s.lost:
		c.commits.WithLabelValues("conflict").Inc()
	case err != nil:
		c.commits.WithLabelValues("failed").Inc()
	default:
		c.awaitCopies(ctx, revision, s.writes)
		c.commits.WithLabelValues("committed").Inc()
		c.duration.Observe(time.Since(start).Seconds())
		_ = fault.At(fault.Acknowledging)
	}
	return err
}

func (s *Set) commit(ctx context.Context) (schema.Revision, error) {
	if err := s.seal(ctx); err != nil {
		return 0, err
	}
	if err := s.yield(ctx); err != nil {
		return 0, err
	}
	return s.committer.submit(ctx, s)
}

// What a commit record may carry itself. A larger set is staged.
const (
	inlineBytes = 128 << 10
	// The log is held in every node's memory, and grows while a zone is short of
	// copies. Past LogBudget records carry no rows, and past logLimit writes wait.
	LogBudget = 32 << 20
	logLimit  = 4 * LogBudget
)

// seal turns each write into its part of a record.
func (s *Set) seal(ctx context.Context) error {
	if len(s.writes) == 0 {
		return nil
	}
	defer s.stopWith(ctx)()
	latest, err := s.committer.awaitLogRoom(ctx)
	if err != nil {
		return err
	}
	if s.staged || s.buffered > inlineBytes || latest.LogBytes > LogBudget {
		return s.sealStaged(ctx)
	}
	for _, w := range s.writes {
		if err := w.sealInline(ctx); err != nil {
			return err
		}
	}
	return nil
}

// stopWith cancels the staging if ctx ends before the returned function is called.
func (s *Set) stopWith(ctx context.Context) func() {
	stop := context.AfterFunc(ctx, func() { s.cancel(context.Cause(ctx)) })
	return func() { stop() }
}

var errLogFull = sqlerr.New(sqlerr.Unavailable, "the cluster's log is full, because some zones have had too few copies for too long").
	WithHint("Start the nodes that are down.")

func (c *Committer) awaitLogRoom(ctx context.Context) (*catalog.Snapshot, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, catalog.Patience, errLogFull)
	defer cancel()
	return c.cfg.Catalog.Await(ctx, func(s *catalog.Snapshot) bool { return s.LogBytes < logLimit })
}
