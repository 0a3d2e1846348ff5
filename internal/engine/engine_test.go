package engine

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"hyades/internal/batch"
	"hyades/internal/sql"
	"hyades/internal/sqlerr"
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
	_, err := c.Exec(t.Context(), "ATTACH "+sql.String(filepath.Join(inside, "f.db")))
	must(t, err)
	must(t, c.SetTimeZone(t.Context(), "Europe/Berlin"))
	for _, statement := range []string{"FROM read_csv(" + sql.String(outside) + ")", "SET enable_external_access = true", "SET threads = 1"} {
		if _, err := c.Exec(t.Context(), statement); err == nil {
			t.Errorf("%s was allowed", statement)
		}
	}
}
