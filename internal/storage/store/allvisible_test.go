package store

import (
	"errors"
	"testing"
	"time"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/storage/duckdb"
)

// unfiltered checks the file's visibility at one revision, and pins it at another.
func (f fixture) unfiltered(checked, at schema.Revision) (from string, still func() bool) {
	f.Helper()
	f.must(f.file.CheckAllVisible(f.Context(), checked))
	pin, _ := f.file.Pin(both, at, at)
	defer pin.Release()
	return pin.Unfiltered(table)
}

func TestOnlyAnAllVisibleFileIsReadUnfiltered(t *testing.T) {
	f := open(t, t.TempDir())
	defer f.engine.Close()
	want := func(when string, checked, at schema.Revision, allVisible bool) {
		t.Helper()
		if from, _ := f.unfiltered(checked, at); (from != "") != allVisible {
			t.Errorf("%s: read from %q", when, from)
		}
	}
	f.commit(10, Added, f.rows(10, 100, "'1'"))
	want("loaded", 10, 10, true)
	want("before the load", 10, 9, false)

	_, err := f.file.Stage(t.Context(), 99, both, Added, f.rows(99, 5, "'1'"))
	f.must(err)
	want("with staged rows", 10, 10, false)
	f.must(f.file.Discard(t.Context(), []schema.CommitID{99}, time.Time{}))
	want("without them", 10, 10, true)

	f.must(f.file.advance(t.Context(), Work{Zones: both, From: 10, Through: 15}, writeCost{}, func(*Tx) error {
		want("during a write", 10, 10, false)
		return nil
	}))
	f.commit(20, Added, f.rows(20, 1, "'1'"))
	want("with a row that is later than the check", 15, 15, false)
	f.commit(30, Ended, f.rows(10, 40, "''"))
	want("with dead rows", 30, 30, false)
	_, err = f.file.Vacuum(t.Context(), both, 30, time.Time{})
	f.must(err)
	want("vacuumed", 30, 30, true)
}

func TestAWriteIsUnseenOrOvertakesAnUnfilteredRead(t *testing.T) {
	f := open(t, t.TempDir(), func(cfg *Config) { cfg.Reserve = 64 << 20 })
	defer f.engine.Close()
	at, stored := schema.Revision(1), int64(300_000)
	f.commit(at, Added, f.rows(1, int(stored), "'1'"))
	write := func() {
		at, stored = at+1, stored+1
		f.commit(at, Added, f.rows(schema.CommitID(at), 1, "'1'"))
	}
	for _, into := range []string{"", "kept"} {
		from, still := f.unfiltered(at, at)
		s := duckdb.Statement{SQL: "SELECT c1 FROM " + from, TimeZone: "UTC", Into: into, Holds: func() bool {
			time.Sleep(100 * time.Millisecond) // so that the engine's threads may finish
			return still()
		}}
		write()
		if _, err := f.engine.Run(t.Context(), s); !errors.Is(err, duckdb.ErrOvertaken) {
			t.Fatalf("into %q, after a write: %v", into, err)
		}

		// The scan cannot start before the sleep has ended, so only the snapshot hides the write.
		_, still = f.unfiltered(at, at)
		want := stored
		s.SQL += " WHERE length(c1) = (SELECT count(*) FROM (SELECT sleep_ms(300) AS slept) WHERE slept IS NULL)"
		s.Holds = func() bool {
			defer write()
			return still()
		}
		rows, err := f.engine.Run(t.Context(), s)
		f.must(err)
		got, err := batch.Count(rows)
		f.must(err)
		if into != "" {
			counted, err := f.integers("SELECT count(*) FROM %s", into)
			f.must(err)
			got = counted[0][0]
		}
		if got != want {
			t.Errorf("into %q: %d rows, want %d", into, got, want)
		}
	}
}
