package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/storage/duckdb"
)

func TestOpenFilesAreBounded(t *testing.T) {
	const bound = 3
	f := open(t, t.TempDir(), func(cfg *Config) { cfg.OpenFiles = bound })
	defer f.engine.Close()
	for round := range schema.Revision(3) {
		for generation := range schema.GenerationID(8) {
			other := table.Clone()
			other.Generation = 100 + generation
			var err error
			f.file, err = f.store.Ensure(t.Context(), other)
			f.must(err)
			f.commit(round+1, Added, f.rows(schema.CommitID(round+1), 10, "'1'"))
			f.wantSums(map[schema.Revision]int64{round + 1: 10 * int64(round+1)})
			if f.store.OpenFiles() > bound {
				t.Fatalf("%d files are open", f.store.OpenFiles())
			}
		}
	}
}

func TestAFailedWriteReopensItsFilePastAnIdleReader(t *testing.T) {
	f := open(t, t.TempDir(), func(cfg *Config) { cfg.Reserve = 64 << 20 })
	defer f.engine.Close()
	f.commit(10, Added, f.rows(10, 500_000, "'1'"))
	pin, _ := f.file.Pin(both, 10, 10)
	idle, err := pin.Inserts(t.Context(), 0)
	f.must(err)
	attempts := 0
	f.must(f.file.transact(t.Context(), both, func(*Tx) error {
		attempts++
		if attempts == 1 {
			return duckdb.ErrInjected
		}
		return nil
	}))
	if _, err := batch.Count(idle); !errors.Is(err, errReopening) || f.store.Reopened() != 1 {
		t.Errorf("the file was reopened %d times, and its reader got %v", f.store.Reopened(), err)
	}
	f.wantSums(map[schema.Revision]int64{10: 500_000})
}

func TestAZoneThatHasLostARowNeverAnswers(t *testing.T) {
	f := open(t, t.TempDir())
	f.commit(10, Added, f.rows(10, 100, "'1'"))
	_, err := f.engine.Exec(t.Context(), "DELETE FROM g7.rows WHERE _ordinal = 1")
	f.must(err)
	f = f.restart()
	defer f.engine.Close()
	lost, _ := f.file.Pin(both[1:], 10, 10)
	if _, _, err := lost.Open(t.Context()); !IsCorrupt(err) {
		t.Errorf("the zone was opened: %v", err)
	}
	if _, whole := f.file.Readable()[1]; !whole || len(f.file.Readable()) != 1 || !IsCorrupt(f.file.Verify(t.Context())) {
		t.Errorf("readable: %v", f.file.Readable())
	}
}

func TestNothingOverwritesAFileThatWasSetAside(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "7"+extension)
	for _, contents := range []string{"the first", "the second"} {
		if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
			t.Fatal(err)
		}
		f := open(t, dir)
		f.store.Close(context.WithoutCancel(t.Context()))
		f.engine.Close()
	}
	for suffix, want := range map[string]string{".damaged": "the first", ".2.damaged": "the second"} {
		if got, err := os.ReadFile(path + suffix); string(got) != want {
			t.Errorf("%s has %q: %v", suffix, got, err)
		}
	}
}
