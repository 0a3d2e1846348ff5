package store

import (
	"errors"
	"fmt"
	"testing"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
)

// restage copies in ten rows of a commit, five in each zone, as a stand-in does.
func (f fixture) restage(commit schema.CommitID) {
	f.Helper()
	for _, zone := range both {
		f.must(f.file.Restage(f.Context(), commit, zone, Tally{Added: 5}, func(Part) (batch.Reader, error) {
			return f.engine.Query(f.Context(), "UTC", fmt.Sprintf("SELECT %d::INT _zone, %d::BIGINT _commit, i _ordinal, '' c1 FROM range(5) t(i)", zone, commit))
		}))
	}
}

func (f fixture) wantStaged(commit schema.CommitID, want int64) {
	f.Helper()
	got, err := f.file.CountStaged(f.Context(), []Span{{commit, commit}}, both)
	f.must(err)
	if got[Added] != want {
		f.Errorf("commit %d has %d staged rows, want %d", commit, got[Added], want)
	}
}

func TestALateChunkAddsNothingToRestagedRows(t *testing.T) {
	f := open(t, t.TempDir())
	f.restage(7)
	if _, err := f.file.Stage(t.Context(), 7, both, Added, f.rows(7, 10, "''")); !errors.Is(err, errFenced) {
		t.Errorf("the late chunk got %v", err)
	}
	f.wantStaged(7, 10)
	_, err := f.file.Stage(t.Context(), 8, both, Added, f.rows(8, 10, "''"))
	f.must(err)
	f.wantStaged(8, 10)
}

func TestALateRelabellingAddsNothingToRestagedRows(t *testing.T) {
	f := open(t, t.TempDir())
	for commit, n := range map[schema.CommitID]int{6: 4, 7: 6} {
		_, err := f.file.Stage(t.Context(), commit, both, Added, f.rows(commit, n, "''"))
		f.must(err)
	}
	f.restage(7)
	if err := f.file.Relabel(t.Context(), []Span{{6, 7}}, 7, both, Tally{Added: 10}); !errors.Is(err, ErrIncomplete) {
		t.Errorf("the late relabelling got %v", err)
	}
	f.wantStaged(7, 10)
}
