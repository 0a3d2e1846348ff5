package duckdb

import (
	"path/filepath"
	"testing"

	"hyades/internal/base/quote"
)

// openWithFile attaches an empty file as f. run executes a statement outside c's transaction.
func openWithFile(t *testing.T) (e *Engine, c *Conn, run func(statement string)) {
	dir := t.TempDir()
	e, c = open(t, Config{Memory: 256 << 20, SpillDir: filepath.Join(dir, "spill"), Dirs: []string{dir}})
	run = func(statement string) {
		t.Helper()
		_, err := e.Exec(t.Context(), statement)
		must(t, err)
	}
	run("ATTACH " + quote.String(filepath.Join(dir, "f.duckdb")) + " AS f")
	return e, c, run
}

// A limit below one block spills the undo log and the table, and lets neither be read back.
func TestUndoingATransactionNeedsNoFreeMemory(t *testing.T) {
	for _, change := range []string{"UPDATE f.t SET n = n + 1", "INSERT INTO f.t SELECT i, 'new' FROM range(50000) r(i)"} {
		for _, end := range []string{"COMMIT", "ROLLBACK"} {
			t.Run(change[:6]+" "+end, func(t *testing.T) {
				e, c, run := openWithFile(t)
				run("CREATE TABLE f.t AS SELECT i AS n, 'old' AS s FROM range(50000) r(i)")
				_, err := c.Exec(t.Context(), "BEGIN; "+change)
				must(t, err)
				run(memoryLimitSQL(200 << 10))

				_, err = c.Exec(t.Context(), end)
				if end == "ROLLBACK" {
					must(t, err)
				} else if KindOf(err) != NoMemory {
					t.Fatalf("the commit: got %v, want a shortage of memory", err)
				}
				select {
				case <-e.Fatal():
					t.Fatalf("the engine has given up: %s", Explain(err))
				default:
				}

				run(memoryLimitSQL(256 << 20))
				got, err := c.Integers(t.Context(), "SELECT count(*), max(n) FROM f.t")
				must(t, err)
				if got[0][0] != 50000 || got[0][1] != 49999 {
					t.Errorf("the table has %d rows up to %d, want 50000 up to 49999", got[0][0], got[0][1])
				}
			})
		}
	}
}

// The limit holds a checkpoint's metadata, but not what its threads compress.
func TestACheckpointIsNotRefusedWithinARowGroup(t *testing.T) {
	_, c, run := openWithFile(t)
	run("CREATE TABLE f.t (n BIGINT, s VARCHAR)")
	for range 5 {
		run("INSERT INTO f.t SELECT i, md5(i::VARCHAR) FROM range(50000) r(i)")
	}
	run(memoryLimitSQL(1 << 20))
	run("CHECKPOINT f")

	run(memoryLimitSQL(256 << 20))
	got, err := c.Integers(t.Context(), "SELECT count(*), count(DISTINCT s) FROM f.t")
	must(t, err)
	if got[0][0] != 250000 || got[0][1] != 50000 {
		t.Errorf("the table has %d rows with %d texts, want 250000 with 50000", got[0][0], got[0][1])
	}
}
