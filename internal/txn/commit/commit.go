package commit

import (
	"context"
	"errors"
	"slices"
	"time"

	"hyades/internal/base/fault"
	"hyades/internal/base/retry"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
)

// A write set commits in five steps.
//
//  1. Seal (seal.go). Each table's rows are either encoded for its record or staged, which puts them
//     on the disks of enough holders. A failure or a crash leaves only provisional rows, which are
//     garbage once their intent is gone.
//  2. Wait for the holders of fairness locks (fairness.go). This affects only who wins.
//  3. Validate (proposal.go), in a group with other write sets (group.go), against the latest
//     snapshot of this node's mirror. The mirror may be behind, so the etcd transaction is
//     conditional on everything that validation read. If a condition fails, nothing is written,
//     and the group is validated again at a later snapshot.
//  4. Send that transaction, which appends one record to the log of each table. It is the commit
//     point: all the records share its revision, so they become visible together. If the answer is
//     lost, catalog.Commit races an "aborted" outcome against it, and the group is sent again only
//     if that wins. So a commit happens at most once. If etcd stays out of reach, the error says
//     that the outcome is unknown.
//  5. Wait for the copies to apply the records (await.go). This is back-pressure and not
//     durability. Each copy learns of a record from its own mirror, and a reader waits for its copy,
//     so a node that dies after step 4 leaves nothing undone.

// Commit ends the write set. Without an error it is durable, and visible through every
// node. With one, nothing has been written, except that after
// sqlerr.TransactionResolutionUnknown nobody knows.
func (s *WriteSet) Commit(ctx context.Context) error {
	defer s.Abort()
	c := s.committer
	start := time.Now()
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
		s.fairnessLock.Tables, s.fairnessLock.Scope = s.contendedTables() // for Run, which may now acquire it
	case err != nil:
		c.commits.WithLabelValues("failed").Inc()
	default:
		if awaited := s.awaited(revision, writes); awaited != 0 {
			c.awaitCopies(ctx, awaited, writes)
		}
		c.commits.WithLabelValues("committed").Inc()
		c.duration.Observe(time.Since(start).Seconds())
		_ = fault.At(fault.Acknowledging)
	}
	return err
}

// appendLead is how many records a numbered table's writers may be ahead of its copies.
const appendLead = 32

// awaited returns the revision that the copies must have applied before a commit returns; 0 if there is none.
// That is the commit's own, unless its rows are inline and it may run ahead, so that the copies can
// apply several records at a time.
func (s *WriteSet) awaited(revision schema.Revision, writes []*write) schema.Revision {
	if len(writes) == 0 || len(s.deltas) > 0 || slices.ContainsFunc(writes, func(w *write) bool { return w.change.Staged() }) {
		return revision
	}
	switch generation := writes[0].table.Generation; {
	case len(writes) == 1 && writes[0].appended > 0:
		if log := s.base.Log(generation); len(log) > appendLead {
			return log[len(log)-appendLead].Revision
		}
		return 0
	case s.ackBeforeApply:
		return s.base.Head(generation).Revision
	}
	return revision
}

// commit takes a sealed write set through steps 2 to 4, and checks its keys again whenever validation asks for that.
func (s *WriteSet) commit(ctx context.Context) (revision schema.Revision, err error) {
	c := s.committer
	if s.fairnessLock == nil {
		s.fairnessLock = new(catalog.FairnessLock)
		defer func() { c.release(s.fairnessLock.ID) }()
	}
	mustRecheck := false
	err = afterConflict.Do(ctx, func() (err error) {
		if mustRecheck {
			if err := s.recheckKeys(ctx); err != nil {
				return err
			}
		}
		if err := s.yieldToLockHolders(ctx); err != nil {
			return err
		}
		revision, err = c.submit(ctx, s)
		mustRecheck = errors.Is(err, errRecheck) && s.recheck != nil
		if mustRecheck {
			return retry.Again(err)
		}
		return err
	})
	return revision, err
}

// recheckKeys checks the write set's keys against the rows of a fresh snapshot. It first stops the
// other writers of those tables, or the check could be out of date again by the time that it ends.
func (s *WriteSet) recheckKeys(ctx context.Context) error {
	s.fairnessLock.Tables, _ = s.contendedTables()
	s.fairnessLock.Scope = catalog.Writers
	if err := s.committer.acquireFairnessLock(ctx, s.fairnessLock); err != nil {
		return err
	}
	now, release, err := s.committer.cfg.Catalog.Acquire(ctx)
	if err != nil {
		return err
	}
	defer release()
	view, ok := now.Rebase(s.base, s.deltas)
	if !ok {
		return errDefinitionsChanged
	}
	for _, w := range s.writes {
		t := view.TableByGeneration(w.table.Generation)
		if t == nil {
			return tableChanged(w.table)
		}
		view = withEntries(view, t, s.snapshot.Placement(w.table))
	}
	// Overlay must tell the zones that are still new from those that others have made since.
	s.checked = now
	return s.recheck(ctx, view)
}
