package commit

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"hyades/internal/catalog"
	"hyades/internal/schema"
	"hyades/internal/sqlerr"
)

const (
	// A segment of up to inlineBytes travels in the commit record, until a set has
	// setInlineBytes of such segments. Any other is staged.
	inlineBytes    = 128 << 10
	setInlineBytes = 2 << 20
	maxSegments    = 10_000

	// The log is held in every node's memory, and grows while a zone is short of
	// copies. Past its budget records carry no rows, and past logBudgets times that writes wait.
	logBudgets = 4
)

// segment is a part of a set with a commit id of its own, which is staged, kept
// or discarded whole. A savepoint ends one, and so does a read of staged rows.
type segment struct {
	set    *Set
	id     schema.CommitID
	writes []*write
	sealed bool
	// included marks another set's segment, whose id is on loan.
	included bool

	// buffered is the bytes that wait in writes, and staged is set once any have gone to holders.
	buffered int64
	staged   bool
	staging  errgroup.Group
	ctx      context.Context // of the staging, which outlives a statement
	cancel   context.CancelCauseFunc
}

// open returns the segment that is being written, or nil.
func (s *Set) open() *segment {
	if n := len(s.segments); n > 0 && !s.segments[n-1].sealed {
		return s.segments[n-1]
	}
	return nil
}

// current is open, and starts a segment if there is none.
func (s *Set) current() *segment {
	if g := s.open(); g != nil {
		return g
	}
	return s.newSegment(s.newSegmentID())
}

func (s *Set) newSegment(id schema.CommitID) *segment {
	g := &segment{set: s, id: id}
	g.ctx, g.cancel = context.WithCancelCause(context.Background())
	g.staging.SetLimit(s.committer.cfg.Threads)
	s.segments = append(s.segments, g)
	return g
}

// onLoan reports whether the intent belongs to a loan, and so outlives the set.
func (g *segment) onLoan() bool { return g.included || g.set.loan != nil }

func (g *segment) large() bool { return g.staged || g.buffered > inlineBytes }

func (g *segment) account(bytes int64) {
	g.buffered += bytes
	g.set.committer.buffered.Add(bytes)
}

func (g *segment) discard() {
	g.cancel(context.Canceled)
	_ = g.staging.Wait()
	for _, w := range g.writes {
		w.forget()
	}
	if !g.onLoan() {
		g.set.committer.release(int64(g.id))
	}
}

// stopWith cancels the staging if ctx ends before the returned function is called.
func (g *segment) stopWith(ctx context.Context) func() {
	stop := context.AfterFunc(ctx, func() { g.cancel(context.Cause(ctx)) })
	return func() { stop() }
}

func (s *Set) seal(ctx context.Context) error {
	if g := s.open(); g != nil {
		return g.seal(ctx)
	}
	return nil
}

// seal turns each write into its part of a record.
func (g *segment) seal(ctx context.Context) (err error) {
	s := g.set
	for _, w := range g.writes {
		if w.spoiled != nil {
			return w.spoiled
		}
	}
	if g.writes = slices.DeleteFunc(g.writes, (*write).empty); len(g.writes) == 0 {
		g.discard()
		s.segments = s.segments[:len(s.segments)-1]
		return nil
	}
	if len(s.segments) > maxSegments {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a transaction may write after at most %d savepoints", maxSegments)
	}
	defer g.stopWith(ctx)()
	latest, err := s.committer.awaitLogRoom(ctx)
	if err != nil {
		return err
	}
	if g.fitsRecord(latest) {
		err = g.sealInline(ctx)
	} else {
		err = g.sealStaged(ctx)
	}
	// After a failure some rows are gone, so sealing again must fail too.
	g.sealed, g.writes[0].spoiled = err == nil, err
	return err
}

// fitsRecord reports whether the segment's rows may travel in the commit record.
func (g *segment) fitsRecord(latest *catalog.Snapshot) bool {
	if g.large() || latest.LogBytes > latest.LogBudget() {
		return false
	}
	taken, loan := g.set.recordBytes(), g.set.loan
	return taken <= setInlineBytes && (loan == nil || taken+int(g.buffered) <= loan.InlineBytes)
}

func (g *segment) sealInline(ctx context.Context) error {
	for _, w := range g.writes {
		if err := w.sealInline(ctx); err != nil {
			return err
		}
	}
	return nil
}

var errLogFull = sqlerr.New(sqlerr.Unavailable, "the cluster's log is full, because some zones have had too few copies for too long").
	WithHint("Start the nodes that are down.")

func (c *Committer) awaitLogRoom(ctx context.Context) (*catalog.Snapshot, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, catalog.Patience, errLogFull)
	defer cancel()
	return c.cfg.Catalog.Await(ctx, func(s *catalog.Snapshot) bool { return s.LogBytes < logBudgets*s.LogBudget() })
}
