package store

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/schema"
)

// endSQL ends rows. Its verbs are a FROM item with identities and _died, and a further condition on the rows.
// It leaves out staged rows, among which an abandoned twin of a row may lie.
var endSQL = fmt.Sprintf(`UPDATE {file}.rows r SET _died = e._died FROM (SELECT * FROM %%s WHERE {zones}) e
	WHERE r._commit = e._commit AND r._ordinal = e._ordinal AND r._born < %d AND r._died = %d AND %%s`, firstUnborn, schema.Never)

// deaths returns a FROM item for endSQL.
func (s StagedChange) deaths() string {
	return fmt.Sprintf("(SELECT _zone, _commit, _ordinal, %d AS _died FROM {file}.ends WHERE _by = %d)", s.At, s.Commit)
}

// identityBounds encloses some identities. The engine skips the row groups outside them.
type identityBounds struct{ minCommit, maxCommit, minOrdinal, maxOrdinal int64 }

// living returns a condition on the rows of some zones that could be among those identities, and can still die.
func (b identityBounds) living(zones []schema.Zone) string {
	return fmt.Sprintf("%s AND _commit BETWEEN %d AND %d AND _ordinal BETWEEN %d AND %d AND _born < %d AND _died = %d",
		inZones("_zone", zones), b.minCommit, b.maxCommit, b.minOrdinal, b.maxOrdinal, firstUnborn, schema.Never)
}

// endListed ends rows in pieces, given deaths that are few enough to be one side of a join.
func (f *File) endListed(ctx context.Context, zones []schema.Zone, deaths []arrow.RecordBatch) error {
	bounds := identityBounds{math.MaxInt64, math.MinInt64, math.MaxInt64, math.MinInt64}
	var want int64
	for _, rec := range deaths {
		commits, ordinals := int64Column(rec, schema.CommitColumn), int64Column(rec, schema.OrdinalColumn)
		bounds.minCommit, bounds.maxCommit = min(bounds.minCommit, slices.Min(commits)), max(bounds.maxCommit, slices.Max(commits))
		bounds.minOrdinal, bounds.maxOrdinal = min(bounds.minOrdinal, slices.Min(ordinals)), max(bounds.maxOrdinal, slices.Max(ordinals))
		want += rec.NumRows()
	}
	if want == 0 {
		return nil
	}
	_, err := f.run(ctx, sweep{zones: zones, table: "rows", condition: bounds.living(zones), want: want, change: func(tx *Tx, w window) (int64, error) {
		return tx.consume(deaths, endSQL, "r."+w.String())
	}})
	return err
}

// endStaged ends, in pieces, the rows whose identities a change has staged.
func (f *File) endStaged(ctx context.Context, zones []schema.Zone, s StagedChange) error {
	if s.Tally[Ended] == 0 {
		return nil
	}
	rows, err := f.integers(ctx, "SELECT min(_commit), max(_commit), min(_ordinal), max(_ordinal) FROM %s.ends WHERE _by = %d AND %s", f.name, s.Commit, inZones("_zone", zones))
	if err != nil {
		return err
	}
	living := identityBounds{rows[0][0], rows[0][1], rows[0][2], rows[0][3]}.living(zones)
	_, err = f.run(ctx, sweep{zones: zones, table: "rows", condition: living, want: s.Tally[Ended], change: func(tx *Tx, w window) (int64, error) {
		deaths := s.deaths()
		if s.Tally[Ended] > f.store.windowRows() {
			deaths = s.deathsIn(w, living)
		}
		return tx.exec(endSQL, deaths, "r."+w.String())
	}})
	return err
}

// deathsIn is deaths without those of rows outside a window. The engine builds its hash table on the side that it
// expects to be smaller, so it is told the window's size by a LIMIT, and kept by the CASE from guessing at the other's.
func (s StagedChange) deathsIn(w window, living string) string {
	return fmt.Sprintf(`(SELECT w.*, %d AS _died FROM {file}.ends e
		JOIN (SELECT _zone, _commit, _ordinal FROM {file}.rows WHERE %s AND %s LIMIT %d) w USING (_commit, _ordinal)
		WHERE CASE WHEN w._zone = e._zone THEN e._by = %d END)`, s.At, w, living, w.last-w.first+1, s.Commit)
}
