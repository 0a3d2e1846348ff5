package commit

import (
	"context"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/storage/store"
)

// segment is what a set writes between one savepoint, or read of its own rows, and the next.
// Its rows are either all staged, under its id, or all added to their tables' tails.
type segment struct {
	set    *Set
	id     schema.CommitID
	writes []*write

	// buffered is the bytes that wait in writes, and staged is set once any have gone to holders.
	buffered int64
	staged   bool
	staging  errgroup.Group
	ctx      context.Context // of the staging, which outlives a statement
	cancel   context.CancelCauseFunc
}

// current returns the open segment, and starts one if there is none.
func (s *Set) current() *segment {
	if s.open == nil {
		s.open = s.newSegment(s.segmentID())
	}
	return s.open
}

func (s *Set) newSegment(id schema.CommitID) *segment {
	g := &segment{set: s, id: id}
	g.ctx, g.cancel = context.WithCancelCause(context.Background())
	g.staging.SetLimit(s.committer.cfg.Threads)
	return g
}

func (g *segment) account(bytes int64) {
	g.buffered += bytes
	g.set.committer.buffered.Add(bytes)
}

// free stops the staging, and frees the rows that wait.
func (g *segment) free() {
	g.cancel(context.Canceled)
	_ = g.staging.Wait()
	for _, w := range g.writes {
		w.forget()
	}
}

// prune forgets the writes to generations that the set has replaced or dropped.
func (g *segment) prune() {
	g.writes = slices.DeleteFunc(g.writes, func(w *write) bool {
		gone := g.set.snapshot.TableByGeneration(w.table.Generation) == nil
		if gone {
			w.forget()
		}
		return gone
	})
}

// stopWith cancels the staging if ctx ends before the returned function is called.
func (g *segment) stopWith(ctx context.Context) func() {
	stop := context.AfterFunc(ctx, func() { g.cancel(context.Cause(ctx)) })
	return func() { stop() }
}

// stage puts all the segment's rows on their holders.
func (g *segment) stage(ctx context.Context) error {
	defer g.stopWith(ctx)()
	return g.sealStaged(ctx)
}

// closeSegment adds the open segment, if there is one, to what is pending.
func (s *Set) closeSegment(ctx context.Context) error {
	if g := s.open; g != nil && s.spoiled == nil {
		s.open = nil
		defer g.free()
		s.spoiled = g.close(ctx)
	}
	return s.spoiled
}

func (g *segment) close(ctx context.Context) error {
	s := g.set
	g.prune()
	for _, w := range g.writes {
		if w.spoiled != nil {
			return w.spoiled
		}
	}
	g.writes = slices.DeleteFunc(g.writes, (*write).empty)
	if g.staged || g.buffered > inlineBytes {
		if err := g.stage(ctx); err != nil {
			return err
		}
		for _, w := range g.writes {
			s.count(w)
			if w.changesRows() {
				s.addPiece(w.table.Generation, w.change, w.appended)
			}
		}
		return nil
	}
	// The next segment may have the same id.
	for _, w := range g.writes {
		s.ids.ordinals[w.table.Generation] = w.ordinal
	}
	for _, w := range g.writes {
		if err := errors.Join(w.sort(store.Added), w.sort(store.Ended)); err != nil {
			return err
		}
		var added []arrow.RecordBatch
		var ended []catalog.RowID
		for _, zone := range sortedZones(w.zones) {
			waiting := w.zones[zone].waiting
			added = append(added, waiting[store.Added].recs...)
			for _, rec := range waiting[store.Ended].recs {
				ended = appendIDs(ended, rec)
			}
		}
		if err := s.addInline(ctx, w, added, ended); err != nil {
			return err
		}
	}
	return nil
}
