package commit

import (
	"context"
	"slices"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
)

// Turns only make losers win in the end; no commit's correctness rests on one.
// They are served in the order taken, so waiting for one cannot deadlock.

// takeTurn takes a turn, or changes it without losing its place, and waits for those before it.
func (c *Committer) takeTurn(ctx context.Context, turn *catalog.Turn) error {
	if turn.ID == 0 {
		turn.ID = c.cfg.Catalog.NewID()
		c.want(turn.ID)
	}
	txn := c.cfg.Catalog.Begin(c.cfg.Catalog.Latest())
	txn.PutTurn(*turn)
	if _, err := c.cfg.Catalog.Apply(ctx, txn); err != nil {
		return err
	}
	return c.awaitTurns(ctx, turn.ID, turn.Tables, func(scope catalog.TurnScope) bool {
		return (scope == catalog.Groups) == (turn.Scope == catalog.Groups)
	})
}

// awaitTurns waits for the turns on any of the tables that were taken before
// own, or before now if there is no own.
func (c *Committer) awaitTurns(ctx context.Context, own int64, tables []schema.RelationID, binds func(catalog.TurnScope) bool) error {
	var ahead []int64
	for _, turn := range c.cfg.Catalog.Latest().Turns() {
		if turn.ID == own {
			break
		}
		if binds(turn.Scope) && slices.ContainsFunc(turn.Tables, func(id schema.RelationID) bool { return slices.Contains(tables, id) }) {
			ahead = append(ahead, turn.ID)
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

// contended returns the tables that a set can lose on, and who must wait for it to win.
func (s *Set) contended() (tables []schema.RelationID, scope catalog.TurnScope) {
	scope = catalog.Enders
	for _, w := range s.writes {
		tables = append(tables, w.table.ID)
		for _, m := range w.marks {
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

// yield waits for the statements that have turns which this set could spoil.
func (s *Set) yield(ctx context.Context) error {
	tables, _ := s.contended()
	spoils := len(s.rewrites) > 0 || slices.ContainsFunc(s.writes, func(w *write) bool { return w.change.Contends() })
	return s.committer.awaitTurns(ctx, s.turn.ID, tables, func(scope catalog.TurnScope) bool {
		return scope == catalog.Writers || scope == catalog.Enders && spoils
	})
}
