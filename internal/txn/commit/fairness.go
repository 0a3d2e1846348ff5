package commit

import (
	"context"
	"slices"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
)

// Validation is optimistic, so a writer could lose for ever. A fairness lock makes it win in the
// end: it is a leased key that names some tables, and other writers of those wait until it is gone.
// No commit's correctness rests on one, so a lock that is lost or ignored costs only a retry.
// Everybody waits only for locks that were acquired earlier, so the waits cannot form a cycle.
//
// Statements and groups lock apart from each other. A statement's lock holds back statements before
// they are submitted, and a group's holds back other nodes' groups for one etcd transaction.

// groupLockTimeout bounds the wait for another node's group, which takes one round trip unless that node hangs.
const groupLockTimeout = time.Second

// acquireFairnessLock acquires a lock, or changes it without losing its place, and waits for those before it.
func (c *Committer) acquireFairnessLock(ctx context.Context, lock *catalog.FairnessLock) error {
	if lock.ID == 0 {
		lock.ID = c.cfg.Catalog.NewID()
		c.retain(lock.ID)
	}
	txn := c.cfg.Catalog.Begin(c.cfg.Catalog.Latest())
	txn.PutFairnessLock(*lock)
	if _, err := c.cfg.Catalog.Apply(ctx, txn); err != nil {
		return err
	}
	return c.awaitFairnessLocks(ctx, lock.ID, lock.Tables, func(scope catalog.LockScope) bool {
		return (scope == catalog.Groups) == (lock.Scope == catalog.Groups)
	})
}

// awaitFairnessLocks waits for the locks on any of the tables whose scope blocks the caller, and
// that were acquired before own, or before now if own is 0.
func (c *Committer) awaitFairnessLocks(ctx context.Context, own int64, tables []schema.RelationID, blocks func(catalog.LockScope) bool) error {
	var ahead []int64
	for _, lock := range c.cfg.Catalog.Latest().FairnessLocks() {
		if lock.ID == own {
			break
		}
		if blocks(lock.Scope) && slices.ContainsFunc(lock.Tables, func(id schema.RelationID) bool { return slices.Contains(tables, id) }) {
			ahead = append(ahead, lock.ID)
		}
	}
	for len(ahead) > 0 {
		// A node that is cut off would never see them go.
		wait, cancel := context.WithTimeout(ctx, catalog.QuorumTimeout)
		_, err := c.cfg.Catalog.Await(wait, func(s *catalog.Snapshot) bool { return !slices.ContainsFunc(ahead, s.HasFairnessLock) })
		cancel()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case c.cfg.Catalog.CutOff():
			return catalog.ErrNoQuorum
		}
	}
	return nil
}

// contendedTables returns, in order, the tables on which a sealed write set can conflict, and who must wait for it to win.
func (s *WriteSet) contendedTables() (tables []schema.RelationID, scope catalog.LockScope) {
	scope = catalog.Deleters
	for _, w := range s.writes {
		tables = append(tables, w.table.ID)
		for _, keys := range w.keys {
			if keys.Empty() {
				continue
			}
			scope = catalog.Writers
			for _, opposite := range keys.Opposites {
				tables = append(tables, opposite.Table)
			}
		}
	}
	for _, t := range s.rewrites {
		scope = catalog.Writers
		tables = append(tables, t.ID)
	}
	slices.Sort(tables)
	return slices.Compact(tables), scope
}

// yieldToLockHolders waits for the statements that hold a lock, and that this write set could make lose.
func (s *WriteSet) yieldToLockHolders(ctx context.Context) error {
	tables, _ := s.contendedTables()
	claimsRows := len(s.rewrites) > 0 || slices.ContainsFunc(s.writes, func(w *write) bool { return w.change.Contends() })
	return s.committer.awaitFairnessLocks(ctx, s.fairnessLock.ID, tables, func(scope catalog.LockScope) bool {
		return scope == catalog.Writers || scope == catalog.Deleters && claimsRows
	})
}

// awaitGroupLock keeps the node nearest etcd's leader from winning every race for a busy table. A
// group yields to other nodes' locks until it has lost enough races to acquire its own. It goes on
// after any error, since the lock is only for fairness.
func (c *Committer) awaitGroupLock(ctx context.Context, lock *catalog.FairnessLock, racesLost int) {
	ctx, cancel := context.WithTimeout(ctx, groupLockTimeout)
	defer cancel()
	switch {
	case racesLost < conflictsBeforeLock:
		_ = c.awaitFairnessLocks(ctx, 0, lock.Tables, func(scope catalog.LockScope) bool { return scope == catalog.Groups })
	case racesLost == conflictsBeforeLock:
		_ = c.acquireFairnessLock(ctx, lock)
	}
}
