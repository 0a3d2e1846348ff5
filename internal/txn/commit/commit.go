package commit

import (
	"context"
	"errors"
	"slices"
	"time"

	"hyades/internal/base/fault"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
)

// Commit ends the set. Without an error it is durable, and visible through every
// node. With one, nothing has been written, except that after
// sqlerr.TransactionResolutionUnknown nobody knows.
func (s *WriteSet) Commit(ctx context.Context) error {
	defer s.Abort()
	c, start := s.committer, time.Now()
	if err := s.seal(ctx); err != nil {
		return err
	}
	writes := s.writes
	if len(writes) == 0 && len(s.deltas) == 0 && s.claim == nil {
		return nil
	}
	if fault.At(fault.Forgetting) != nil {
		return nil
	}
	revision, err := s.commit(ctx)
	s.conflicted = sqlerr.Is(err, sqlerr.SerializationFailure)
	switch {
	case s.conflicted:
		c.commits.WithLabelValues("conflict").Inc()
		s.fairnessLock.Tables, s.fairnessLock.Scope = s.contendedTables() // for the turn that Run may now take
	case err != nil:
		c.commits.WithLabelValues("failed").Inc()
	default:
		revision = s.awaited(revision, writes)
		if revision != 0 {
			c.awaitCopies(ctx, revision, writes)
		}
		c.commits.WithLabelValues("committed").Inc()
		c.duration.Observe(time.Since(start).Seconds())
		_ = fault.At(fault.Acknowledging)
	}
	return err
}

// streamLead is how many records a stream's writers may be ahead of its copies.
const streamLead = 32

// awaited returns the revision that the copies must have applied before a commit returns; 0 if there is none.
func (s *WriteSet) awaited(revision schema.Revision, writes []*write) schema.Revision {
	if len(writes) == 0 || len(s.deltas) > 0 || slices.ContainsFunc(writes, func(w *write) bool { return w.change.Staged() }) {
		return revision
	}
	switch generation := writes[0].table.Generation; {
	case len(writes) == 1 && writes[0].appended > 0:
		if log := s.base.Log(generation); len(log) > streamLead {
			return log[len(log)-streamLead].Revision
		}
		return 0
	case s.ackBeforeApply:
		return s.base.Head(generation).Revision
	}
	return revision
}

func (s *WriteSet) commit(ctx context.Context) (schema.Revision, error) {
	c := s.committer
	if s.fairnessLock == nil {
		s.fairnessLock = new(catalog.Turn)
		defer func() { c.release(s.fairnessLock.ID) }()
	}
	for doubts := 0; ; doubts++ {
		if err := s.yieldToLockHolders(ctx); err != nil {
			return 0, err
		}
		revision, err := c.submit(ctx, s)
		if !errors.Is(err, errRecheck) || s.recheck == nil || doubts == maxAttempts {
			return revision, err
		}
		// Other writers must hold still for as long as the check takes.
		s.fairnessLock.Tables, _ = s.contendedTables()
		s.fairnessLock.Scope = catalog.Writers
		if err := c.acquireFairnessLock(ctx, s.fairnessLock); err != nil {
			return 0, err
		}
		if err := s.recheckKeys(ctx); err != nil {
			return 0, err
		}
	}
}

func (s *WriteSet) recheckKeys(ctx context.Context) error {
	now, release, err := s.committer.cfg.Catalog.Acquire(ctx)
	if err != nil {
		return err
	}
	defer release()
	view, ok := now.Rebase(s.base, s.deltas)
	if !ok {
		return serializationFailure("a concurrent change of definitions")
	}
	for _, w := range s.writes {
		t := view.TableByGeneration(w.table.Generation)
		if t == nil {
			return serializationFailure("a concurrent change of table %s", w.table.Name)
		}
		view = withEntries(view, t, s.snapshot.ZoneMap(w.table))
	}
	// Overlay must tell the zones that are still new from those that others have made since.
	s.checked = now
	return s.recheck(ctx, view)
}
