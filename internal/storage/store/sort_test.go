package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
	"hyades/internal/storage/duckdb"
)

// shuffled is a number from 1 to 1000, with four digits.
const shuffled = "lpad((hash(i) % 1000 + 1)::VARCHAR, 4, '0')"

func blocksOfRows(rows int64) func(*Config) {
	return func(cfg *Config) { cfg.Reserve, cfg.BlockRows = 256<<20, rows }
}

func (f fixture) survey() *Survey {
	f.Helper()
	extents, err := f.file.Extents(f.Context())
	f.must(err)
	s, err := f.file.Survey(f.Context(), extents, table.Columns)
	f.must(err)
	return s
}

// settle sorts the file, calls after once each move has committed, and counts the versions moved.
func (f fixture) settle(after func()) (total int64) {
	f.Helper()
	for s := f.survey(); s.NextMove() != nil; s = f.survey() {
		for blocks := s.NextMove(); blocks != nil; blocks = s.NextMove() {
			taken, moved, err := f.file.Sort(f.Context(), table, table.Columns, blocks)
			f.must(err)
			s.Moved(blocks[:taken])
			total += moved
			after()
		}
	}
	return total
}

// versions is a fingerprint of every column of the committed versions.
func (f fixture) versions() string {
	f.Helper()
	rows, err := f.integers("SELECT count(*), (sum(hash(r)) %% 1000000007)::BIGINT FROM %s.rows r WHERE _born < %d", f.file.name, firstProvisional)
	f.must(err)
	return fmt.Sprint(rows)
}

func (f fixture) wantVersions(want string) {
	f.Helper()
	if got := f.versions(); got != want {
		f.Fatalf("the versions are %s, want %s", got, want)
	}
}

func TestSortingKeepsEveryVersion(t *testing.T) {
	f := open(t, t.TempDir(), blocksOfRows(1000))
	defer f.engine.Close()
	f.commit(10, Added, f.rows(10, 10_000, shuffled))
	staged := f.stage(40, Added, f.rows(40, 500, "'1'"))
	f.commit(20, Added, f.rows(20, 10_000, shuffled))
	f.commit(30, Ended, f.rows(10, 3000, "''"))
	sums, versions := map[schema.Revision]int64{10: f.sum(10), 20: f.sum(20), 30: f.sum(30)}, f.versions()
	if s := f.survey(); s.Width < 0.9 || s.InOrder > 0 {
		t.Fatalf("a shuffled file has a width of %.2f, and %.2f in order", s.Width, s.InOrder)
	}

	f.settle(func() { f.wantVersions(versions) })
	if s := f.survey(); s.Width > 0.3 {
		t.Errorf("the width is still %.2f", s.Width)
	}
	f.wantSums(sums)

	staged.From = 30
	f.must(f.file.Apply(t.Context(), staged))
	f.commit(50, Ended, f.rows(20, 10_000, "''"))
	_, err := f.file.Vacuum(t.Context(), both, 50, time.Time{})
	f.must(errors.Join(err, f.file.Recount(t.Context())))
	f.wantSums(map[schema.Revision]int64{50: sums[30] - (sums[20] - sums[10]) + 500})
}

// Whole row groups go straight to the file, and the engine's log only refers to them.
func TestSortedRowGroupsSurviveACrashAndFreeTheOriginals(t *testing.T) {
	const rows = 6 * RowGroup
	dir := t.TempDir()
	f := open(t, dir, blocksOfRows(0))
	f.commit(10, Added, f.rows(10, rows, shuffled))
	f.must(f.file.Checkpoint(t.Context()))
	f.commit(20, Ended, f.rows(10, 100, "''"))
	versions := f.versions()
	if moved := f.settle(func() {}); moved != rows {
		t.Errorf("%d rows were moved, want %d", moved, rows)
	}
	f.engine.Close()

	f = open(t, dir, blocksOfRows(0))
	defer f.engine.Close()
	f.wantVersions(versions)
	f.must(f.file.Checkpoint(t.Context()))
	f.wantVersions(versions)
	extents, err := f.file.Extents(t.Context())
	f.must(err)
	if s := f.survey(); extents.Stored != rows || s.InOrder != 1 || s.Width > 0.2 {
		t.Errorf("%d rows take space, of which %.2f are in order, with a width of %.2f", extents.Stored, s.InOrder, s.Width)
	}
	runs, err := f.integers("SELECT count(*) FROM (SELECT _zone, lag(_zone) OVER (ORDER BY rowid) previous FROM g7.rows) WHERE _zone IS DISTINCT FROM previous")
	f.must(err)
	if runs[0][0] != 12 {
		t.Errorf("six blocks have %d runs of two zones", runs[0][0])
	}
}

func TestAFailedMoveChangesNoVersion(t *testing.T) {
	var hook CommitHook = func(commit func() error) error { return commit() }
	f := open(t, t.TempDir(), blocksOfRows(1000), func(cfg *Config) {
		cfg.BeforeWrite = func(schema.GenerationID) CommitHook { return hook }
	})
	defer f.engine.Close()
	f.commit(10, Added, f.rows(10, 30_000, shuffled))
	versions := f.versions()
	for _, onDisk := range []bool{false, true} {
		hook = func(commit func() error) error {
			if onDisk {
				f.must(commit())
			}
			return duckdb.ErrInjected
		}
		// It is short of memory at every attempt, and must stop before the one that interrupts queries.
		if _, _, err := f.file.Sort(t.Context(), table, table.Columns, f.survey().NextMove()); !errors.Is(err, errNoSpareMemory) {
			t.Fatalf("the move ended with %v", err)
		}
		f.wantVersions(versions)
		f.must(f.file.Recount(t.Context()))
	}
}

func TestACancelledMoveChangesNoVersion(t *testing.T) {
	f := open(t, t.TempDir(), blocksOfRows(0))
	defer f.engine.Close()
	f.commit(10, Added, f.rows(10, 4*RowGroup, shuffled))
	versions, blocks, stop := f.versions(), f.survey().NextMove(), errors.New("stop")
	for wait := time.Millisecond; ; wait += wait / 2 {
		ctx, cancel := context.WithTimeoutCause(t.Context(), wait, stop)
		_, _, err := f.file.Sort(ctx, table, table.Columns, blocks)
		cancel()
		f.wantVersions(versions)
		if !errors.Is(err, stop) {
			f.must(err)
			break
		}
	}
	f.must(f.file.Checkpoint(t.Context()))
	f.wantVersions(versions)
	if n := f.store.Reopened(); n > 0 {
		t.Errorf("the file was reopened %d times", n)
	}
}

func TestReadersAndStagersRunBesideMoves(t *testing.T) {
	f := open(t, t.TempDir(), blocksOfRows(1000))
	defer f.engine.Close()
	f.commit(10, Added, f.rows(10, 40_000, shuffled))
	sum := f.sum(10)
	f.must(f.file.CheckAllVisible(t.Context(), 10))
	pin, _ := f.file.Pin(both, 10, 10)
	defer pin.Release()
	_, stillAllVisible := pin.Unfiltered(table)

	sorting, stop := context.WithCancel(t.Context())
	var others sync.WaitGroup
	var staged []schema.CommitID
	first := true
	f.settle(func() {
		if !first {
			return
		}
		first = false
		if stillAllVisible() {
			t.Error("a move went unnoticed by a scan without the filter")
		}
		others.Go(func() {
			for sorting.Err() == nil {
				f.wantSums(map[schema.Revision]int64{10: sum})
			}
		})
		others.Go(func() {
			for commit := schema.CommitID(100); sorting.Err() == nil; commit++ {
				_, err := f.file.Stage(t.Context(), commit, both, Added, f.rows(commit, 10, "'never visible'"))
				f.must(err)
				staged = append(staged, commit)
			}
		})
	})
	stop()
	others.Wait()
	counted, err := f.file.CountProvisional(t.Context())
	f.must(err)
	if i := slices.IndexFunc(staged, func(c schema.CommitID) bool { return counted.Staged[c][1][Added] != 5 }); i >= 0 {
		t.Errorf("commit %d has staged %v", staged[i], counted.Staged[staged[i]])
	}
}

func TestAMoveFitsTheReserve(t *testing.T) {
	f := open(t, t.TempDir(), blocksOfRows(1000))
	defer f.engine.Close()
	f.commit(10, Added, f.rows(10, 8000, shuffled+" || repeat(' ', 500)"))
	blocks := f.survey().NextMove()
	f.store.cfg.Reserve = 2 << 20
	if _, _, err := f.file.Sort(t.Context(), table, table.Columns, blocks); !errors.Is(err, ErrTooWide) {
		t.Errorf("two blocks of half a megabyte, held twice over, fit: %v", err)
	}
	f.store.cfg.Reserve = 4 << 20
	if taken, moved, err := f.file.Sort(t.Context(), table, table.Columns, blocks); taken != 3 || moved != 3000 || err != nil {
		t.Errorf("%d blocks and %d rows were moved: %v", taken, moved, err)
	}
}

func TestSelectivityAndTheChosenOrder(t *testing.T) {
	f := open(t, t.TempDir(), blocksOfRows(100))
	f.commit(10, Added, f.rows(10, 1000, "lpad(i::VARCHAR, 3, '0')"))
	got, err := f.file.Selectivity(t.Context(), table.Columns[0], [][]Comparison{
		{{tree.Ge, []string{"100"}}, {tree.Lt, []string{"298"}}},
		{{tree.Eq, []string{"005", "006", "it's\x00"}}},
	})
	if got != 0.1 || err != nil {
		t.Errorf("the selectivity is %v: %v", got, err)
	}
	for _, want := range []schema.ColumnID{0, 1, 2} {
		if got, err := f.file.ChosenOrder(t.Context()); got != want || err != nil {
			t.Errorf("column %d is chosen, want %d: %v", got, want, err)
		}
		f.must(f.file.SetChosenOrder(t.Context(), want+1))
		f = f.restart()
	}
	f.engine.Close()
}

func TestSortingMovesColumnsThatNoDefinitionNames(t *testing.T) {
	f := open(t, t.TempDir(), blocksOfRows(100))
	defer f.engine.Close()
	f.commit(10, Added, f.rows(10, 800, shuffled))
	added := func(id schema.ColumnID, t schema.Type, value string) schema.Column {
		return schema.Column{ID: id, Type: t, Added: schema.Addition{ID: int64(id), Value: value}}
	}
	list := schema.Of(schema.Text)
	list.Array = true
	wider := table.Clone()
	wider.Columns = append(wider.Columns, added(2, list, "[a, b]"), added(3, schema.Of(schema.Bytea), "abc"), added(4, schema.Of(schema.Interval), "1 day"))
	f.must(f.file.AddColumns(t.Context(), wider))
	_, err := f.engine.Exec(t.Context(), "UPDATE g7.rows SET c4_4 = to_seconds(_ordinal)")
	f.must(err)
	versions := f.versions()

	// The last column has been rolled back, and the file has yet to get the one in its place.
	wider.Columns[3] = added(5, schema.Of(schema.Int4), "1")
	order := []schema.Column{wider.Columns[3], wider.Columns[0]}
	_, _, err = f.file.Sort(t.Context(), wider, order, f.survey().NextMove())
	f.must(err)
	f.wantVersions(versions)
	if s := f.survey(); s.InOrder != 1 {
		t.Errorf("%.2f of the rows are in order", s.InOrder)
	}
}
