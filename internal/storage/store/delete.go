package store

import (
	"context"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

// deleteRows sets the end revisions of some versions, given their identities and those revisions. It changes only
// those within a window, unless that is nil. It leaves out provisional rows, among which an abandoned twin of a row may lie.
func (tx *Tx) deleteRows(deletes tree.Relation, within *window) tree.Command {
	conditions := []tree.Scalar{sameRow("r", "e"), below(of("r", beginColumn), firstProvisional), is(of("r", endColumn), schema.Never)}
	if within != nil {
		conditions = append(conditions, within.condition("r"))
	}
	return tree.UpdateRows{
		Table: tx.file.tableAs(rowsTable, "r"),
		Set:   []tree.Output{tree.Out(endColumn.Name, of("e", endColumn))},
		From:  tree.As(tree.Where(deletes, inZones(tx.zones)), "e"),
		Where: allOf(conditions...),
	}
}

// deleteListed runs deleteRows for deletes that are in memory.
func (tx *Tx) deleteListed(deletes []arrow.RecordBatch, within *window) (int64, error) {
	return tx.consume(deletes, func(input tree.Relation) tree.Command { return tx.deleteRows(input, within) })
}

// stagedDeletes returns a change's deletes, for deleteRows.
func (f *File) stagedDeletes(s StagedChange) tree.Relation {
	return tree.Select(f.where(deletesTable, is(deleterColumn, s.Commit)), slices.Concat(identityOutputs, assign(endColumn, s.At))...)
}

// identityBounds encloses some identities. The engine skips the row groups outside them.
type identityBounds struct{ minCommit, maxCommit, minOrdinal, maxOrdinal int64 }

// live returns a condition on the rows of some zones that could be among those identities, and have not been deleted.
func (b identityBounds) live(zones []schema.Zone) tree.Scalar {
	return allOf(
		inZones(zones), tree.InRange(commitColumn, b.minCommit, b.maxCommit), tree.InRange(ordinalColumn, b.minOrdinal, b.maxOrdinal),
		below(beginColumn, firstProvisional), is(endColumn, schema.Never),
	)
}

// deleteListed deletes rows in pieces, given identities that are few enough to be one side of a join.
func (f *File) deleteListed(ctx context.Context, zones []schema.Zone, deletes []arrow.RecordBatch) error {
	bounds := identityBounds{math.MaxInt64, math.MinInt64, math.MaxInt64, math.MinInt64}
	var want int64
	for _, rec := range deletes {
		commits, ordinals := int64Column(rec, schema.CommitColumn), int64Column(rec, schema.OrdinalColumn)
		bounds.minCommit = min(bounds.minCommit, slices.Min(commits))
		bounds.maxCommit = max(bounds.maxCommit, slices.Max(commits))
		bounds.minOrdinal = min(bounds.minOrdinal, slices.Min(ordinals))
		bounds.maxOrdinal = max(bounds.maxOrdinal, slices.Max(ordinals))
		want += rec.NumRows()
	}
	if want == 0 {
		return nil
	}
	_, err := f.sweep(ctx, windowedChange{zones: zones, table: rowsTable, condition: bounds.live(zones), want: want, change: func(tx *Tx, w window) (int64, error) {
		return tx.deleteListed(deletes, &w)
	}})
	return err
}

// deleteStaged deletes, in pieces, the rows whose identities a change has staged.
func (f *File) deleteStaged(ctx context.Context, zones []schema.Zone, s StagedChange) error {
	if s.Tally[Ended] == 0 {
		return nil
	}
	staged := f.where(deletesTable, is(deleterColumn, s.Commit), inZones(zones))
	rows, err := f.integers(ctx, tree.Summarize(staged, tree.Min(commitColumn), tree.Max(commitColumn), tree.Min(ordinalColumn), tree.Max(ordinalColumn)))
	if err != nil {
		return err
	}
	live := identityBounds{rows[0][0], rows[0][1], rows[0][2], rows[0][3]}.live(zones)
	_, err = f.sweep(ctx, windowedChange{zones: zones, table: rowsTable, condition: live, want: s.Tally[Ended], change: func(tx *Tx, w window) (int64, error) {
		deletes := f.stagedDeletes(s)
		if s.Tally[Ended] > f.store.windowRows() {
			deletes = f.stagedDeletesIn(s, w, live)
		}
		return tx.exec(tx.deleteRows(deletes, &w))
	}})
	return err
}

// stagedDeletesIn is stagedDeletes without those of rows outside a window. The engine builds its hash table on the side that it
// expects to be smaller, so it is told the window's size by a LIMIT, and kept by the CASE from guessing at the other's.
func (f *File) stagedDeletesIn(s StagedChange, w window, live tree.Scalar) tree.Relation {
	candidates := tree.As(tree.First(tree.Select(f.where(rowsTable, w.condition(""), live), identityOutputs...), w.last-w.first+1), "w")
	pairs := tree.JoinOn(f.tableAs(deletesTable, "e"), tree.InnerJoin, candidates, sameRow("e", "w"))
	ours := tree.If(tree.Cmp(of("w", zoneColumn), tree.Eq, of("e", zoneColumn)), is(of("e", deleterColumn), s.Commit), nil)
	return tree.Select(tree.Where(pairs, ours), append(tree.Keep(candidates.Columns()...), assign(endColumn, s.At)...)...)
}
