package store

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/schema"
)

// deleteSQL deletes rows. Its verbs are a FROM item with identities and _died, and a further condition on the rows.
// It leaves out staged rows, among which an abandoned twin of a row may lie.
var deleteSQL = fmt.Sprintf(`UPDATE {file}.rows r SET _died = e._died FROM (SELECT * FROM %%s WHERE {zones}) e
	WHERE r._commit = e._commit AND r._ordinal = e._ordinal AND r._born < %d AND r._died = %d AND %%s`, firstProvisional, schema.Never)

// deletes returns a FROM item for deleteSQL.
func (s StagedChange) deletes() string {
	return fmt.Sprintf("(SELECT _zone, _commit, _ordinal, %d AS _died FROM {file}.ends WHERE _by = %d)", s.At, s.Commit)
}

// identityBounds encloses some identities. The engine skips the row groups outside them.
type identityBounds struct{ minCommit, maxCommit, minOrdinal, maxOrdinal int64 }

// live returns a condition on the rows of some zones that could be among those identities, and have not been deleted.
func (b identityBounds) live(zones []schema.Zone) string {
	return fmt.Sprintf("%s AND _commit BETWEEN %d AND %d AND _ordinal BETWEEN %d AND %d AND _born < %d AND _died = %d",
		inZones("_zone", zones), b.minCommit, b.maxCommit, b.minOrdinal, b.maxOrdinal, firstProvisional, schema.Never)
}

// deleteListed deletes rows in pieces, given identities that are few enough to be one side of a join.
func (f *File) deleteListed(ctx context.Context, zones []schema.Zone, deletes []arrow.RecordBatch) error {
	bounds := identityBounds{math.MaxInt64, math.MinInt64, math.MaxInt64, math.MinInt64}
	var want int64
	for _, rec := range deletes {
		commits, ordinals := int64Column(rec, schema.CommitColumn), int64Column(rec, schema.OrdinalColumn)
		bounds.minCommit, bounds.maxCommit = min(bounds.minCommit, slices.Min(commits)), max(bounds.maxCommit, slices.Max(commits))
		bounds.minOrdinal, bounds.maxOrdinal = min(bounds.minOrdinal, slices.Min(ordinals)), max(bounds.maxOrdinal, slices.Max(ordinals))
		want += rec.NumRows()
	}
	if want == 0 {
		return nil
	}
	_, err := f.sweep(ctx, windowedChange{zones: zones, table: "rows", condition: bounds.live(zones), want: want, change: func(tx *Tx, w window) (int64, error) {
		return tx.consume(deletes, deleteSQL, "r."+w.String())
	}})
	return err
}

// deleteStaged deletes, in pieces, the rows whose identities a change has staged.
func (f *File) deleteStaged(ctx context.Context, zones []schema.Zone, s StagedChange) error {
	if s.Tally[Ended] == 0 {
		return nil
	}
	rows, err := f.integers(ctx, "SELECT min(_commit), max(_commit), min(_ordinal), max(_ordinal) FROM %s.ends WHERE _by = %d AND %s", f.name, s.Commit, inZones("_zone", zones))
	if err != nil {
		return err
	}
	live := identityBounds{rows[0][0], rows[0][1], rows[0][2], rows[0][3]}.live(zones)
	_, err = f.sweep(ctx, windowedChange{zones: zones, table: "rows", condition: live, want: s.Tally[Ended], change: func(tx *Tx, w window) (int64, error) {
		deletes := s.deletes()
		if s.Tally[Ended] > f.store.windowRows() {
			deletes = s.deletesIn(w, live)
		}
		return tx.exec(deleteSQL, deletes, "r."+w.String())
	}})
	return err
}

// deletesIn is deletes without those of rows outside a window. The engine builds its hash table on the side that it
// expects to be smaller, so it is told the window's size by a LIMIT, and kept by the CASE from guessing at the other's.
func (s StagedChange) deletesIn(w window, live string) string {
	return fmt.Sprintf(`(SELECT w.*, %d AS _died FROM {file}.ends e
		JOIN (SELECT _zone, _commit, _ordinal FROM {file}.rows WHERE %s AND %s LIMIT %d) w USING (_commit, _ordinal)
		WHERE CASE WHEN w._zone = e._zone THEN e._by = %d END)`, s.At, w, live, w.last-w.first+1, s.Commit)
}
