package test

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgx/v5"

	"hyades/internal/base/batch"
	"hyades/internal/base/quote"
	"hyades/internal/storage/duckdb"
	"hyades/test/cluster"
)

// oracle is plain DuckDB, set to PostgreSQL's order of NULLs and its integer division.
type oracle struct{ *duckdb.Engine }

func newOracle(t *testing.T) oracle {
	t.Helper()
	e, err := duckdb.Open(duckdb.Config{AnyFile: true, Setup: []string{
		"SET GLOBAL default_null_order = 'postgres'", "SET GLOBAL integer_division = true",
	}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Close)
	return oracle{e}
}

func (o oracle) exec(t *testing.T, statement string) {
	t.Helper()
	if _, err := o.Exec(t.Context(), statement); err != nil {
		t.Fatalf("DuckDB: %.200s: %s", statement, duckdb.Explain(err))
	}
}

func (o oracle) rows(t *testing.T, query string) (rows [][]string) {
	t.Helper()
	reader, err := o.Query(t.Context(), "UTC", "SELECT COLUMNS(*)::VARCHAR FROM ("+strings.TrimRight(query, "; \n")+"\n)")
	if err == nil {
		err = batch.Each(reader, func(rec arrow.RecordBatch) error {
			for i := range int(rec.NumRows()) {
				row := make([]string, rec.NumCols())
				for j, col := range rec.Columns() {
					row[j] = strings.Clone(col.ValueStr(i))
					if col.IsNull(i) {
						row[j] = "NULL"
					}
				}
				rows = append(rows, row)
			}
			return nil
		})
	}
	if err != nil {
		t.Fatalf("DuckDB: %s: %s", query, duckdb.Explain(err))
	}
	return rows
}

// copyTo creates a table of the oracle's in the cluster, with the given options, and fills it.
func (o oracle) copyTo(t *testing.T, conn *pgx.Conn, table, options string) {
	t.Helper()
	var columns []string
	for _, c := range o.rows(t, "SELECT column_name, column_type FROM (DESCRIBE "+table+")") {
		columns = append(columns, c[0]+" "+c[1])
	}
	if options != "" {
		options = " WITH (" + options + ")"
	}
	mustExec(t, conn, fmt.Sprintf("CREATE TABLE %s (%s)%s", table, strings.Join(columns, ", "), options))
	path := filepath.Join(t.TempDir(), "rows.csv")
	o.exec(t, fmt.Sprintf("COPY %s TO %s (HEADER false)", table, quote.String(path)))
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := conn.PgConn().CopyFrom(t.Context(), file, "COPY "+table+" FROM STDIN (FORMAT csv)"); err != nil {
		t.Fatalf("load %s: %v", table, err)
	}
}

// queryRows returns a query's values as text, with NULL spelled out.
func queryRows(t *testing.T, conn *pgx.Conn, query string) ([][]string, error) {
	results, err := conn.PgConn().Exec(t.Context(), query).ReadAll()
	if err != nil {
		return nil, err
	}
	var rows [][]string
	for _, values := range results[0].Rows {
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = string(value)
			if value == nil {
				row[i] = "NULL"
			}
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// queryDifference compares numbers by value, since DuckDB's averages and quotients are floats.
func queryDifference(got, want [][]string, ordered bool) error {
	compare := func(a, b []string) int {
		return slices.CompareFunc(a, b, func(a, b string) int {
			x, errX := strconv.ParseFloat(a, 64)
			y, errY := strconv.ParseFloat(b, 64)
			switch {
			case errX != nil && errY != nil:
				return cmp.Compare(a, b)
			case errX != nil:
				return 1
			case errY != nil:
				return -1
			case math.Abs(x-y) <= 1e-11*max(math.Abs(y), 1):
				return 0
			}
			return cmp.Compare(x, y)
		})
	}
	if len(got) != len(want) {
		return fmt.Errorf("%d rows, want %d", len(got), len(want))
	}
	if !ordered {
		slices.SortFunc(got, compare)
		slices.SortFunc(want, compare)
	}
	for i := range want {
		if compare(got[i], want[i]) != 0 {
			return fmt.Errorf("row %d is %q, want %q", i+1, got[i], want[i])
		}
	}
	return nil
}

// agree checks a query's answer, and returns its plan.
func (o oracle) agree(t *testing.T, conn *pgx.Conn, query string, ordered bool) (plan string) {
	t.Helper()
	return queryAgrees(t, conn, query, o.rows(t, query), ordered)
}

func queryAgrees(t *testing.T, conn *pgx.Conn, query string, want [][]string, ordered bool) (plan string) {
	t.Helper()
	got, err := queryRows(t, conn, query)
	if err == nil {
		err = queryDifference(got, want, ordered)
	}
	plan, _ = tryText(t.Context(), conn, "EXPLAIN "+query)
	if err != nil {
		t.Errorf("%v\n%s\n%s", err, query, plan)
	}
	return plan
}

// queryCluster starts nodes of one thread each. A node that used every core
// would leave out of its queries whichever of its neighbours it could.
func queryCluster(t *testing.T, n int, flags ...string) *cluster.Cluster {
	t.Helper()
	if runtime.NumCPU() < 2 {
		t.Skip("needs two cores")
	}
	return cluster.Start(t, n, append(flags, "--threads", "1")...)
}

// querySessions connects to every node, with the result cache off.
func querySessions(t *testing.T, c *cluster.Cluster, setup ...string) []*pgx.Conn {
	t.Helper()
	var conns []*pgx.Conn
	for _, n := range c.Nodes {
		conn := n.Connect(t)
		mustExec(t, conn, append(setup, "SET hyades.cache = off")...)
		conns = append(conns, conn)
	}
	return conns
}

// queryInSchema gives sessions a new schema to themselves.
func queryInSchema(t *testing.T, c *cluster.Cluster, name string) []*pgx.Conn {
	t.Helper()
	conns := querySessions(t, c, "SET search_path = "+name)
	mustExec(t, conns[0], "CREATE SCHEMA "+name)
	return conns
}
