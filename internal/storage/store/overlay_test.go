package store

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
)

// Every row that the transaction has deleted would fail the reader's cast.
func TestAViewShowsOwnChangesAndDeletedRowsRaiseNoError(t *testing.T) {
	f := open(t, t.TempDir())
	defer f.engine.Close()
	const text = "CASE WHEN i < 4 THEN 'ended' ELSE '1' END"
	f.commit(10, Added, f.rows(10, 100, text))
	_, err := f.file.Stage(t.Context(), 20, both, Added, f.rows(20, 10, text))
	f.must(err)
	view := View{Table: table, Zones: both, File: f.file, Staged: []Span{{20, 20}}}
	view.Committed, _ = f.file.Pin(both, 10, 10)
	f.must(batch.Each(f.rows(30, 6, text), func(rec arrow.RecordBatch) error {
		rec.Retain()
		view.Rows = append(view.Rows, rec)
		return nil
	}))
	defer batch.Release(view.Rows)
	check := func(view View, want int64) {
		t.Helper()
		from, release, err := f.store.SQL(view)
		f.must(err)
		defer release()
		for _, where := range []string{"c1::INT > 0", "c1::INT = 1", "c1::INT IN (SELECT 1)", "1 // (length(c1) - 5) < 1"} {
			rows, err := f.integers("SELECT count(*), (SELECT count(*) FROM %[1]s u) FROM %[1]s t WHERE %s", from, where)
			f.must(err)
			if rows[0][0] != want || rows[0][1] != want {
				t.Errorf("%s: got %v, want %d", where, rows[0], want)
			}
		}
	}
	inline, staged := view, view
	for _, commit := range []schema.CommitID{10, 20, 30} {
		for ordinal := range int64(4) {
			inline.Ends = append(inline.Ends, catalog.RowID{Commit: commit, Ordinal: ordinal})
		}
		_, err = f.file.Stage(t.Context(), 40, both, Ended, f.rows(commit, 4, "''"))
		f.must(err)
	}
	staged.StagedEnds = []Span{{40, 40}}
	check(inline, 96+6+2)
	check(staged, 96+6+2)
	many := inline
	for ordinal := range int64(fewDeletes) {
		many.Ends = append(many.Ends, catalog.RowID{Commit: 10, Ordinal: 4 + ordinal})
	}
	check(many, 96-fewDeletes+6+2)
	inline.Zones, inline.Committed = both[:1], nil
	check(inline, 3+1)
	check(View{Table: table}, 0)
}

func TestPiecesAreFoundByTheirSpansAndRelabelled(t *testing.T) {
	f := open(t, t.TempDir())
	defer f.engine.Close()
	// Every third piece was rolled back, which leaves more spans than are written as alternatives.
	var kept []schema.CommitID
	for label := schema.CommitID(1); label <= 3*(fewSpans+2); label++ {
		_, err := f.file.Stage(t.Context(), label, both, Added, f.rows(label, 2, "''"))
		f.must(err)
		if label%3 != 0 {
			kept = append(kept, label)
		}
	}
	want := Tally{Added: 2 * int64(len(kept))}
	got, err := f.file.CountStaged(t.Context(), spansOf(kept), both)
	f.must(err)
	if got != want {
		t.Errorf("counted %v, want %v", got, want)
	}
	f.must(f.file.Relabel(t.Context(), spansOf(kept), 4, both, want))
	counted, err := f.file.CountProvisional(t.Context())
	f.must(err)
	if len(counted.Staged) != 1+fewSpans+2 {
		t.Errorf("%d labels are left, want one and those rolled back", len(counted.Staged))
	}
}
