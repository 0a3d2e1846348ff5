package commit

import (
	"context"
	"slices"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
)

// Turns only make losers win in the end; no commit's correctness rests on one.
// They are served in the order taken, so waiting for one cannot deadlock.

// acquireFairnessLock takes a turn, or changes it without losing its place, and waits for those before it.
func (c *Committer) acquireFairnessLock(ctx context.Context, lock *catalog.Turn) error {
	if lock.ID == 0 {
		lock.ID = c.cfg.Catalog.NewID()
		c.retain(lock.ID)
	}
	txn := c.cfg.Catalog.Begin(c.cfg.Catalog.Latest())
	txn.PutTurn(*lock)
	if _, err := c.cfg.Catalog.Apply(ctx, txn); err != nil {
		return err
	}
	return c.awaitFairnessLocks(ctx, lock.ID, lock.Tables, func(scope catalog.TurnScope) bool {
		return (scope == catalog.Groups) == (lock.Scope == catalog.Groups)
	})
}

// awaitFairnessLocks waits for the turns on any of the tables that were taken before
// own, or before now if there is no own.
func (c *Committer) awaitFairnessLocks(ctx context.Context, own int64, tables []schema.RelationID, binds func(catalog.TurnScope) bool) error {
	var ahead []int64
	for _, lock := range c.cfg.Catalog.Latest().Turns() {
		if lock.ID == own {
			break
		}
		if binds(lock.Scope) && slices.ContainsFunc(lock.Tables, func(id schema.RelationID) bool { return slices.Contains(tables, id) }) {
			ahead = append(ahead, lock.ID)
		}
	}
	for len(ahead) > 0 {
		// A node that is cut off would never see them go.
		wait, cancel := context.WithTimeout(ctx, catalog.Patience)
		_, err := c.cfg.Catalog.Await(wait, func(s *catalog.Snapshot) bool { return !slices.ContainsFunc(ahead, s.HasTurn) })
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

// contendedTables returns the tables that a set can lose on, and who must wait for it to win.
func (s *WriteSet) contendedTables() (tables []schema.RelationID, scope catalog.TurnScope) {
	scope = catalog.Enders
	for _, w := range s.writes {
		tables = append(tables, w.table.ID)
		for _, m := range w.keys {
			for _, r := range m.rivals {
				if m.some() {
					tables, scope = append(tables, r.table), catalog.Writers
				}
			}
		}
	}
	for _, t := range s.rewrites {
		tables, scope = append(tables, t.ID), catalog.Writers
	}
	slices.Sort(tables)
	return slices.Compact(tables), scope
}

// yieldToLockHolders waits for the statements that have turns which this set could spoil.
func (s *WriteSet) yieldToLockHolders(ctx context.Context) error {
	tables, _ := s.contendedTables()
	spoils := len(s.rewrites) > 0 || slices.ContainsFunc(s.writes, func(w *write) bool { return w.change.Contends() })
	return s.committer.awaitFairnessLocks(ctx, s.fairnessLock.ID, tables, func(scope catalog.TurnScope) bool {
		return scope == catalog.Writers || scope == catalog.Enders && spoils
	})
}
