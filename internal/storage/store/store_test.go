package store

import (
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/storage/duckdb"
)

var (
	table = &schema.Table{Generation: 7, Layout: schema.Layout{Zones: 2}, Columns: []schema.Column{{ID: 1, Type: schema.Of(schema.Text)}}}
	both  = []schema.Zone{1, 2}
)

type fixture struct {
	*testing.T
	engine *duckdb.Engine
	store  *Store
	file   *File
}

// open makes a store whose windows are as small as they can be, so that a few thousand rows take several pieces.
func open(t *testing.T, dir string, adjust ...func(*Config)) fixture {
	f := fixture{T: t}
	var err error
	f.engine, err = duckdb.Open(duckdb.Config{Dirs: []string{dir}})
	f.must(err)
	cfg := Config{Engine: f.engine, Dir: dir, Reserve: vectorRows * windowRowBytes, PieceBytes: 32 << 20, OpenFiles: 100, Log: slog.New(slog.DiscardHandler)}
	for _, change := range adjust {
		change(&cfg)
	}
	f.store, err = Open(t.Context(), cfg)
	f.must(err)
	f.file, err = f.store.Ensure(t.Context(), table)
	f.must(err)
	return f
}

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(duckdb.Explain(err))
	}
}

// rows returns n rows of a commit, alternating between the zones.
func (f fixture) rows(commit schema.CommitID, n int, text string) batch.Reader {
	r, err := f.engine.Query(f.Context(), "UTC", fmt.Sprintf("SELECT (i %% 2 + 1)::INT _zone, %d::BIGINT _commit, i _ordinal, %s c1 FROM range(%d) t(i)", commit, text, n))
	f.must(err)
	return r
}

// stage stages one part of a change, and returns the work of applying it at a revision.
func (f fixture) stage(at schema.Revision, part Part, rows batch.Reader) Work {
	f.Helper()
	id := schema.CommitID(at)
	_, err := f.file.Stage(f.Context(), id, both, part, rows)
	f.must(err)
	counted, err := f.file.CountProvisional(f.Context())
	f.must(err)
	w := Work{Zones: both, From: f.file.Ranges()[1].Applied, Through: at, Counts: counted.Staged[id]}
	w.Staged = []StagedChange{{Commit: id, At: at, Tally: w.Total()}}
	return w
}

// commit stages and applies one part of a change.
func (f fixture) commit(at schema.Revision, part Part, rows batch.Reader) {
	f.Helper()
	f.must(f.file.Apply(f.Context(), f.stage(at, part, rows)))
}

// integers runs a query of the test's own while the file is open.
func (f fixture) integers(format string, args ...any) ([][]int64, error) {
	ctx, release, err := f.file.Open(f.Context())
	if err != nil {
		return nil, err
	}
	defer release()
	c, err := f.engine.Conn()
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return c.Integers(ctx, fmt.Sprintf(format, args...))
}

// sum reads the table at a revision through a cast that fails on any row that is not a number; -1 if it cannot be pinned.
func (f fixture) sum(at schema.Revision) int64 {
	f.Helper()
	pin, _ := f.file.Pin(both, at, at)
	if pin == nil {
		return -1
	}
	defer pin.Release()
	rows, err := f.integers("SELECT sum(c1::INT)::BIGINT FROM %s t WHERE c1::INT > 0", pin.SQL(table, 0))
	f.must(err)
	return rows[0][0]
}

func (f fixture) wantSums(want map[schema.Revision]int64) {
	f.Helper()
	for at, sum := range want {
		if got := f.sum(at); got != sum {
			f.Errorf("at revision %d: got %d, want %d", at, got, sum)
		}
	}
}

func TestVersionsPinsAndVacuum(t *testing.T) {
	dir := t.TempDir()
	f := open(t, dir)
	f.commit(10, Added, f.rows(10, 100, "'1'"))
	f.commit(20, Ended, f.rows(10, 40, "''"))
	_, err := f.file.Stage(t.Context(), 99, both, Added, f.rows(99, 5, "'never visible'"))
	f.must(err)
	f.wantSums(map[schema.Revision]int64{9: 0, 10: 100, 19: 100, 20: 60, 21: -1})

	pin, _ := f.file.Pin(both[:1], 10, 10)
	vacuum := func(want int64) {
		t.Helper()
		if n, err := f.file.Vacuum(t.Context(), both, 20, time.Time{}); n != want || err != nil {
			t.Fatalf("vacuumed %d, want %d: %v", n, want, err)
		}
	}
	vacuum(0)
	f.must(f.file.DropZones(t.Context(), both))
	f.wantSums(map[schema.Revision]int64{10: 100})
	pin.Release()
	vacuum(40)

	f.engine.Close()
	f = open(t, dir)
	defer f.engine.Close()
	f.wantSums(map[schema.Revision]int64{10: -1, 19: -1, 20: 60})
	counted, err := f.file.CountProvisional(t.Context())
	if got := fmt.Sprint(counted.Staged); err != nil || got != "map[99:map[1:[3 0] 2:[2 0]]]" {
		t.Errorf("staged: %s, %v", got, err)
	}
}

func TestAnIncompleteHolderIsNotBelieved(t *testing.T) {
	f := open(t, t.TempDir())
	defer f.engine.Close()
	_, err := f.file.Stage(t.Context(), 40, both, Added, f.rows(40, 6, "'1'"))
	f.must(err)
	holder := func(rows int) func(Part) (batch.Reader, error) {
		return func(Part) (batch.Reader, error) {
			return f.engine.Query(t.Context(), "UTC", fmt.Sprintf("SELECT 2 _zone, 40::BIGINT _commit, i _ordinal, '1' c1 FROM range(%d) t(i)", rows))
		}
	}
	if err := f.file.Restage(t.Context(), 40, 2, Tally{6, 0}, holder(5)); !errors.Is(err, ErrIncomplete) {
		t.Fatalf("an incomplete holder was believed: %v", err)
	}
	f.must(f.file.Restage(t.Context(), 40, 2, Tally{6, 0}, holder(6)))
	if counted, err := f.file.CountProvisional(t.Context()); err != nil || fmt.Sprint(counted.Staged) != "map[40:map[1:[3 0] 2:[6 0]]]" {
		t.Errorf("staged: %v, %v", counted.Staged, err)
	}
}

// The optimizer drops a filter that the statistics show to be true, so a plan must not outlive them.
func TestRowsStagedDuringAReadStayInvisible(t *testing.T) {
	f := open(t, t.TempDir())
	defer f.engine.Close()
	for round := range 15 {
		fresh := table.Clone()
		fresh.Generation = schema.GenerationID(100 + round)
		var err error
		f.file, err = f.store.Ensure(t.Context(), fresh)
		f.must(err)
		f.commit(1, Added, f.rows(1, 1, "'1'"))
		staged, more := make(chan error), f.rows(2, 10, "'1'")
		go func() {
			_, err := f.file.Stage(t.Context(), 2, both, Added, more)
			staged <- err
		}()
		for done := false; !done; {
			select {
			case err := <-staged:
				f.must(err)
				done = true
			default:
			}
			f.wantSums(map[schema.Revision]int64{1: 1})
		}
	}
}
