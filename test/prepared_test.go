package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"hyades/internal/base/lists"
	"hyades/test/cluster"
)

const (
	bindsMetric   = `hyades_query_bindings_total{outcome="bound"}`
	exportsMetric = `hyades_query_cache_lookups_total{cache="plan",outcome="miss"}`
)

// runPrepared prepares a query under its own text, if need be, and runs it. Its rows are as tryText gives them.
func runPrepared(t *testing.T, conn *pgx.Conn, query string, values ...any) (string, error) {
	t.Helper()
	statement, err := conn.Prepare(t.Context(), query, query)
	if err != nil {
		return "", err
	}
	params := lists.Map(values, func(v any) []byte {
		if v == nil {
			return nil
		}
		return fmt.Append(nil, v)
	})
	result := conn.PgConn().ExecPrepared(t.Context(), statement.Name, params, nil, nil).Read()
	return rowsText(result.Rows), result.Err
}

func wantPrepared(t *testing.T, conn *pgx.Conn, want, query string, values ...any) {
	t.Helper()
	if got, err := runPrepared(t, conn, query, values...); got != want || err != nil {
		t.Fatalf("%s with %v\n got: %s (%v)\nwant: %s", query, values, got, err, want)
	}
}

// growth returns how much a metric grows while work runs.
func growth(t *testing.T, n *cluster.Node, metric string, work func()) int {
	t.Helper()
	before := n.Metric(t, metric)
	work()
	return int(n.Metric(t, metric) - before)
}

func TestPreparedStatementsAreBoundOnce(t *testing.T) {
	n := cluster.Start(t, 1).Nodes[0]
	admin, conn := n.Connect(t), n.Connect(t)
	mustExec(t, admin,
		"CREATE TABLE sales AS SELECT k, date '2024-01-01' + k AS day, 'r' || k % 2 AS region FROM generate_series(1, 200) k",
		"CREATE SCHEMA other", "CREATE TABLE other.sales AS SELECT * FROM sales WHERE k <= 20",
		"CREATE ROLE reader", "GRANT USAGE ON SCHEMA other TO reader", "GRANT SELECT ON sales, other.sales TO reader")
	mustExec(t, conn, "SET ROLE reader")
	const chart = "SELECT count(*) FROM sales WHERE k <= $1 AND day > $2 AND region IN ($3, $4)"
	wantBinds := func(when string, want, rows int) {
		t.Helper()
		got := growth(t, n, bindsMetric, func() {
			for k := 1; k <= 100; k++ {
				wantPrepared(t, conn, fmt.Sprint(min(k, rows)), chart, k, fmt.Sprint(1900+k, "-01-01"), "r0", "r1")
			}
		})
		if got != want {
			t.Errorf("%s, 100 executions were bound %d times, want %d", when, got, want)
		}
	}
	wantState := func(state string, values ...any) {
		t.Helper()
		if _, err := runPrepared(t, conn, chart, values...); sqlState(err) != state {
			t.Errorf("with %v: got %v, want %s", values, err, state)
		}
	}

	wantBinds("at first", 1, 200)
	wantState("22008", 1, "2024-02-30", "r0", "r1")
	mustExec(t, admin, "DELETE FROM sales WHERE k > 90")
	wantBinds("after a write", 0, 90)
	mustExec(t, conn, "BEGIN")
	wantBinds("in a transaction", 0, 90)
	mustExec(t, admin, "REVOKE SELECT ON sales FROM reader")
	wantState("42501", 1, "2000-01-01", "r0", "r1")
	mustExec(t, conn, "ROLLBACK")
	wantState("42501", 1, "2000-01-01", "r0", "r1")
	mustExec(t, admin, "GRANT SELECT ON sales TO reader")
	wantBinds("after GRANT", 0, 90)
	mustExec(t, admin, "ALTER TABLE sales RENAME TO old", "CREATE VIEW sales AS SELECT * FROM old WHERE k <= 50", "GRANT SELECT ON sales TO reader")
	wantBinds("after DDL", 1, 50)
	mustExec(t, conn, "SET search_path = other")
	wantBinds("after SET", 1, 20)
	wantPrepared(t, conn, "0", chart, nil, "2000-01-01", "r0", "r1")

	mustExec(t, conn, "RESET ROLE")
	wantBinds("as another role", 1, 20)
	mustExec(t, conn, "BEGIN", "DROP TABLE sales", "CREATE TABLE sales AS SELECT * FROM public.old WHERE k <= 7")
	wantPrepared(t, conn, "7", chart, 100, "2000-01-01", "r0", "r1")
	mustExec(t, conn, "ROLLBACK")
	wantPrepared(t, conn, "20", chart, 100, "2000-01-01", "r0", "r1")

	// A setting says what a value means, and a value may decide how its call is bound.
	const instant = "SELECT extract(epoch FROM $1::timestamptz)::int"
	for zone, want := range map[string]string{"UTC": "3600", "Asia/Kolkata": "-16200"} {
		mustExec(t, conn, "SET TimeZone = '"+zone+"'")
		wantPrepared(t, conn, want, instant, "1970-01-01 01:00")
	}
	for unit, want := range map[string]string{"year": "2024-01-01", "month": "2024-05-01"} {
		wantPrepared(t, conn, want, "SELECT date_trunc($1, timestamp '2024-05-06')::date", unit)
	}
	first, _ := runPrepared(t, conn, "SELECT now()")
	if second, err := runPrepared(t, conn, "SELECT now()"); err != nil || second == first {
		t.Errorf("now() gave %s and then %s: %v", first, second, err)
	}
}

func TestPreparedStatementsAreSplitOnce(t *testing.T) {
	c := queryCluster(t, 3)
	n, conn := c.Nodes[0], querySessions(t, c)[0]
	mustExec(t, conn,
		"CREATE TABLE sales WITH (hash = 'k') AS SELECT k, k % 50 AS store, k % 7 AS product, date '2024-01-01' + k % 90 AS day FROM generate_series(1, 2000) k",
		"CREATE TABLE returns WITH (hash = 'k') AS SELECT k FROM sales WHERE k % 3 > 0",
		"CREATE TABLE products AS SELECT k AS product, 'p' || k AS name FROM generate_series(0, 6) k",
		"CREATE VIEW guarded WITH (security_barrier) AS SELECT * FROM sales WHERE store > 3")
	const executions = 8
	for _, c := range []struct {
		query string
		// exports counts that of the first execution and the generic one. It is -1 if each value may need its own.
		exports int
		// split says that each execution is, and not that it runs whole on a node that has its zones.
		split bool
	}{
		{"SELECT store, count(*) + $1::int FROM sales WHERE day < date '2024-02-01' AND store < $1 * 5 GROUP BY 1 HAVING sum(k) > $1 ORDER BY 1", 2, true},
		{"SELECT name, sum(k) FROM sales JOIN products USING (product) WHERE store BETWEEN 1 AND $1 AND name <> 'p' || $1::int GROUP BY 1 ORDER BY 1", 2, true},
		{"SELECT store FROM sales WHERE k = $1", 0, false},
		{"SELECT store FROM sales JOIN returns USING (k) WHERE sales.k = $1", -1, false},
		{"SELECT k FROM sales ORDER BY k LIMIT $1", -1, true},
		{"SELECT count(*) FROM guarded WHERE 100 / store > 2 AND product < $1::int + 1", -1, true},
	} {
		var want []string
		for value := range executions {
			want = append(want, queryText(t, conn, strings.ReplaceAll(c.query, "$1", fmt.Sprintf("(%d + 0)", value+1))))
		}
		var splits int
		exports := growth(t, n, exportsMetric, func() {
			splits = growth(t, n, `hyades_query_routes_total{route="split"}`, func() {
				for value := range executions {
					wantPrepared(t, conn, want[value], c.query, value+1)
				}
			})
		})
		if c.exports >= 0 && exports != c.exports || c.split != (splits == executions) || !c.split && splits > 0 {
			t.Errorf("%s: %d exports, and %d of %d executions were split", c.query, exports, splits, executions)
		}
	}
}
