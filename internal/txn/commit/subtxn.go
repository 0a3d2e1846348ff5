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

// subtxn is a subtransaction: what a write set writes between one savepoint, or read of its own rows,
// and the next. Its rows are either all staged, under its id, or all added to their tables' inline buffers.
type subtxn struct {
	set    *WriteSet
	id     schema.CommitID
	writes []*write

	// buffered is the bytes that wait in writes, and staged is set once any have gone to holders.
	buffered int64
	staged   bool
	staging  errgroup.Group
	ctx      context.Context // of the staging, which outlives a statement
	cancel   context.CancelCauseFunc
}

// currentSubtxn returns the open subtransaction, and starts one if there is none.
func (s *WriteSet) currentSubtxn() *subtxn {
	if s.open == nil {
		s.open = s.newSubtxn(s.subtxnID())
	}
	return s.open
}

func (s *WriteSet) newSubtxn(id schema.CommitID) *subtxn {
	sub := &subtxn{set: s, id: id}
	sub.ctx, sub.cancel = context.WithCancelCause(context.Background())
	sub.staging.SetLimit(s.committer.cfg.Threads)
	return sub
}

// addBuffered counts bytes that wait to be staged, here and for the node.
func (sub *subtxn) addBuffered(bytes int64) {
	sub.buffered += bytes
	sub.set.committer.buffered.Add(bytes)
}

// release stops the staging, and frees the rows that wait.
func (sub *subtxn) release() {
	sub.cancel(context.Canceled)
	_ = sub.staging.Wait()
	for _, w := range sub.writes {
		w.release()
	}
}

// prune forgets the writes to generations that the write set has replaced or dropped.
func (sub *subtxn) prune() {
	sub.writes = slices.DeleteFunc(sub.writes, func(w *write) bool {
		gone := sub.set.snapshot.TableByGeneration(w.table.Generation) == nil
		if gone {
			w.release()
		}
		return gone
	})
}

// stopWith cancels the staging if ctx ends before the returned function is called.
func (sub *subtxn) stopWith(ctx context.Context) func() {
	stop := context.AfterFunc(ctx, func() { sub.cancel(context.Cause(ctx)) })
	return func() { stop() }
}

// stage puts all the subtransaction's rows on their holders.
func (sub *subtxn) stage(ctx context.Context) error {
	defer sub.stopWith(ctx)()
	return sub.sealStaged(ctx)
}

// closeSubtxn adds the open subtransaction, if there is one, to what is pending.
func (s *WriteSet) closeSubtxn(ctx context.Context) error {
	if sub := s.open; sub != nil && s.failure == nil {
		s.open = nil
		defer sub.release()
		s.failure = sub.close(ctx)
	}
	return s.failure
}

// close stages the rows if they are many or some are staged already, and otherwise buffers them for the record.
func (sub *subtxn) close(ctx context.Context) error {
	s := sub.set
	sub.prune()
	for _, w := range sub.writes {
		if w.failure != nil {
			return w.failure
		}
	}
	sub.writes = slices.DeleteFunc(sub.writes, (*write).empty)
	if sub.staged || sub.buffered > inlineBytes {
		if err := sub.stage(ctx); err != nil {
			return err
		}
		for _, w := range sub.writes {
			s.addCounts(w)
			if w.changesRows() {
				s.addPiece(w.table.Generation, w.change, w.appended)
			}
		}
		return nil
	}
	// The next subtransaction may have the same id.
	for _, w := range sub.writes {
		s.ids.ordinals[w.table.Generation] = w.ordinal
	}
	for _, w := range sub.writes {
		if err := errors.Join(w.splitByZone(store.Added), w.splitByZone(store.Ended)); err != nil {
			return err
		}
		var inserted []arrow.RecordBatch
		var deleted []catalog.RowID
		for _, zone := range sortedZones(w.zones) {
			waiting := w.zones[zone].waiting
			inserted = append(inserted, waiting[store.Added].recs...)
			for _, rec := range waiting[store.Ended].recs {
				deleted = appendIDs(deleted, rec)
			}
		}
		if err := s.addInline(ctx, w, inserted, deleted); err != nil {
			return err
		}
	}
	return nil
}
