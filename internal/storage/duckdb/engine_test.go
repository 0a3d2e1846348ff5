package duckdb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"hyades/internal/base/batch"
	"hyades/internal/base/quote"
	"hyades/internal/base/scratch"
	"hyades/internal/base/sqlerr"
	"hyades/internal/base/udf"
)

func open(t *testing.T, cfg Config) (*Engine, *Conn) {
	t.Helper()
	e, err := Open(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Close)
	c, err := e.Conn()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return e, c
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(Explain(err))
	}
}

func drain(r batch.Reader, err error) error {
	if err != nil {
		return err
	}
	return batch.Each(r, func(arrow.RecordBatch) error { return nil })
}

// One large batch is sliced on its way in, so this also covers Arrow offsets.
func TestRowsSurviveARoundTrip(t *testing.T) {
	e, c := open(t, Config{})
	_, err := c.Exec(t.Context(), `CREATE TABLE a AS SELECT i, i % 3 = 0 AS b, nullif(i % 7, 0)::SMALLINT AS s,
		CASE WHEN i % 5 > 0 THEN repeat('é', i % 40) END AS text, (i / 7)::DECIMAL(4,1) AS d4, (i * 1.5)::DECIMAL(15,2) AS d15,
		(i * 1e20)::DECIMAL(38,9) AS d38, encode(i::VARCHAR) AS blob, DATE '2000-01-01' + i::INT AS day,
		to_microseconds(i) + to_months(i::INT) AS span, make_timestamptz(i) AS at, TIME '24:00:00' AS time,
		CASE WHEN i % 11 > 0 THEN [i::VARCHAR, NULL] END AS list, [i % 2 = 0] AS flags, uuid() AS id,
		'infinity'::TIMESTAMP AS forever, '-infinity'::DATE AS never, 'nan'::FLOAT AS nan FROM range(6000) t(i);
		CREATE TABLE b AS FROM a LIMIT 0`)
	must(t, err)
	rows, err := e.Query(t.Context(), "UTC", "FROM a")
	must(t, err)
	columns := make([][]arrow.Array, rows.Schema().NumFields())
	must(t, batch.Each(rows, func(rec arrow.RecordBatch) error {
		for i, col := range rec.Columns() {
			col.Retain()
			t.Cleanup(col.Release)
			columns[i] = append(columns[i], col)
		}
		return nil
	}))
	whole := make([]arrow.Array, len(columns))
	for i, parts := range columns {
		whole[i], err = array.Concatenate(parts, memory.DefaultAllocator)
		must(t, err)
	}
	in, err := e.Input(batch.Of(rows.Schema(), array.NewRecordBatch(rows.Schema(), whole, 6000).NewSlice(3, 6000)), 0)
	must(t, err)
	defer in.Close()
	n, err := c.Exec(t.Context(), "INSERT INTO b FROM "+in.SQL())
	must(t, err)
	missing, err := c.Integers(t.Context(), "SELECT count(*) FROM (FROM a EXCEPT FROM b)")
	must(t, err)
	if n != 5997 || missing[0][0] != 3 {
		t.Fatalf("inserted %d rows and lost %d, want 5997 and 3", n, missing[0][0])
	}
}

func TestALateFailureIsNotTheEndOfTheRows(t *testing.T) {
	_, c := open(t, Config{})
	err := drain(c.Query(t.Context(), "SELECT CASE WHEN i < 9000000 THEN i ELSE error('SQLSTATE 22001: late') END FROM range(10000000) t(i)"))
	if !sqlerr.Is(err, sqlerr.StringDataRightTruncation) || err.Error() != "late" {
		t.Fatalf("got %v", err)
	}
}

func TestResultsStreamAndCancel(t *testing.T) {
	_, c := open(t, Config{Memory: 64 << 20})
	ctx, cancel := context.WithCancelCause(t.Context())
	rows, err := c.Query(ctx, "FROM range(1000000000000)")
	must(t, err)
	_, err = rows.Next()
	must(t, err)
	cause := errors.New("enough")
	cancel(cause)
	if err := drain(rows, nil); !errors.Is(err, cause) {
		t.Fatalf("got %v", err)
	}
	must(t, drain(c.Query(t.Context(), "SELECT 1")))
}

func TestAnInputsErrorFailsTheStatement(t *testing.T) {
	e, c := open(t, Config{})
	source, err := e.Query(t.Context(), "UTC", "SELECT CASE WHEN i < 9000000 THEN i ELSE error('SQLSTATE 22012: x') END AS i FROM range(10000000) t(i)")
	must(t, err)
	in, err := e.Input(source, 0)
	must(t, err)
	defer in.Close()
	if err := drain(c.Query(t.Context(), "SELECT sum(i) FROM "+in.SQL())); !sqlerr.Is(err, sqlerr.DivisionByZero) {
		t.Fatalf("got %v", err)
	}
}

func TestTheSandboxHolds(t *testing.T) {
	inside, outside := t.TempDir(), filepath.Join(t.TempDir(), "x.csv")
	must(t, os.WriteFile(outside, []byte("a\n1\n"), 0o600))
	_, c := open(t, Config{Dirs: []string{inside}})
	_, err := c.Exec(t.Context(), "ATTACH "+quote.String(filepath.Join(inside, "f.db")))
	must(t, err)
	must(t, c.SetTimeZone(t.Context(), "Europe/Berlin"))
	for _, statement := range []string{"FROM read_csv(" + quote.String(outside) + ")", "SET enable_external_access = true", "SET threads = 1"} {
		if _, err := c.Exec(t.Context(), statement); err == nil {
			t.Errorf("%s was allowed", statement)
		}
	}
}

// broken is a reader with a bug.
type broken struct{ batch.Reader }

func (broken) Next() (arrow.RecordBatch, error) { panic("a bug") }

func TestAPanicInACallbackEndsOnlyTheStatement(t *testing.T) {
	e, c := open(t, Config{
		Functions:  map[string]Function{"text_bug": udf.OnText(func(*scratch.Account, []string) (string, bool, error) { panic("a bug") })},
		Arithmetic: map[string]Arithmetic{"number_bug": func(_, _ float64) (float64, error) { panic("a bug") }},
		Effects:    map[string]Effect{"effect_bug": func([][]string) ([]int64, error) { panic("a bug") }},
	})
	s := arrow.NewSchema([]arrow.Field{{Name: "i", Type: arrow.PrimitiveTypes.Int64}}, nil)
	in, err := e.Input(broken{batch.Of(s)}, 0)
	must(t, err)
	defer in.Close()
	twice, err := e.Rows(s, nil)
	must(t, err)
	defer twice.Close()
	twice.again = func() batch.Reader { panic("a bug") }
	for _, query := range []string{
		"SELECT sum(i) FROM " + in.SQL(), "FROM " + twice.SQL() + " UNION ALL FROM " + twice.SQL(),
		"SELECT text_bug('x')", "SELECT number_bug(1)", "SELECT effect_bug('x')",
	} {
		if err := drain(c.Query(t.Context(), query)); err == nil || !strings.Contains(Explain(err), "a bug") {
			t.Errorf("%s: got %v", query, err)
		}
		must(t, drain(c.Query(t.Context(), "SELECT 1")))
	}
}

func TestLargeValuesComeInSmallBatches(t *testing.T) {
	e, c := open(t, Config{})
	_, err := c.Exec(t.Context(), `CREATE TABLE a AS SELECT i, uuid() AS id, CASE WHEN i % 5 > 0 THEN repeat(i::VARCHAR, 3000) END AS text,
		CASE WHEN i % 7 > 0 THEN [NULL, repeat('y', i * 5)] END AS list, {'n': i, 's': encode(repeat('z', i * 3))} AS pair FROM range(2100) t(i);
		CREATE TABLE b AS FROM a LIMIT 0`)
	must(t, err)
	rows, err := e.Query(t.Context(), "UTC", "FROM a")
	must(t, err)
	in, err := e.Input(batch.Observe(rows, func(rec arrow.RecordBatch) error {
		if size := batch.Size(rec); size > batch.MaxBytes*11/10 {
			return fmt.Errorf("a batch of %d rows has %d bytes", rec.NumRows(), size)
		}
		return nil
	}), 0)
	must(t, err)
	defer in.Close()
	_, err = c.Exec(t.Context(), "INSERT INTO b FROM "+in.SQL())
	must(t, err)
	counts, err := c.Integers(t.Context(), "SELECT (SELECT count(*) FROM b), (SELECT count(*) FROM (FROM a EXCEPT FROM b))")
	must(t, err)
	if counts[0][0] != 2100 || counts[0][1] != 0 {
		t.Fatalf("got %d rows, and %d differ", counts[0][0], counts[0][1])
	}
}

func TestThePoolPaysForVectors(t *testing.T) {
	_, c := open(t, Config{Memory: 128 << 20, VectorHeadroom: 1 << 20, Functions: map[string]Function{
		"grow": udf.OnText(func(*scratch.Account, []string) (string, bool, error) { return strings.Repeat("x", 1<<20), true, nil }),
	}})
	for _, value := range []string{"repeat('x', 1000000 + i)", "range(100000 + i)", "grow(i::VARCHAR)"} {
		if err := drain(c.Query(t.Context(), "SELECT max(len("+value+")) FROM range(2048) t(i)")); !sqlerr.Is(err, sqlerr.OutOfMemory) {
			t.Errorf("%s: got %v", value, err)
		}
		must(t, drain(c.Query(t.Context(), "SELECT max(len("+value+")) FROM range(20) t(i)")))
	}
	// The planner is refused the memory for these constants, of the pool's allocator and of another.
	must(t, drain(c.Query(t.Context(), `SELECT len(from_json('[' || repeat('1,', 500000) || '1]', '["INT"]')), len(range(1000000))`)))
	reserved, err := c.Integers(t.Context(), "SELECT sum(memory_usage_bytes)::BIGINT FROM duckdb_memory() WHERE tag IN ('EXTENSION', 'ALLOCATOR')")
	must(t, err)
	if reserved[0][0] > 1<<20 {
		t.Errorf("%d bytes are still reserved", reserved[0][0])
	}
}
