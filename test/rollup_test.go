package test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"hyades/test/cluster"
)

// datedSales has a row for each 20 seconds from March 2024, with clock changes in them. Its filler leaves room on disk for many rollups.
func datedSales(first, last int) string {
	return fmt.Sprintf(`SELECT g::int8 AS id, ts, ts AT TIME ZONE 'UTC' AS at, ts::date AS day,
		CASE WHEN g %% 101 > 0 THEN g %% 7 END AS store, 'r' || g %% 4 AS region, 'R' || g %% 3 AS "Region",
		CASE WHEN g %% 7 <> 5 AND g %% 13 > 0 THEN (g %% 9973 / 100.0)::numeric(10,2) END AS amount, g %% 6 AS qty,
		(ARRAY['0', '-0', 'NaN', '1.5', NULL])[1 + g %% 5]::float8 AS ratio, (g %% 37 / 4.0)::float8 AS weight,
		(ARRAY['1e40', '0.50', '-3'])[1 + g %% 3]::numeric AS wide, (ARRAY['1 month', '30 days'])[1 + g %% 2]::interval AS span,
		md5((g %% 3)::text)::uuid AS tenant, ('{"kind": "k' || g %% 3 || '", "n": ' || g %% 4 || '}')::jsonb AS doc,
		md5(g::text) || md5((-g)::text) || md5((g + 0.5)::text) || md5((g + 0.25)::text) AS filler
		FROM generate_series(%d, %d) g, LATERAL (SELECT CASE WHEN g %% 5003 = 0 THEN NULL WHEN g %% 50021 = 0 THEN 'infinity'
			ELSE timestamp '2024-03-01' + g %% 250000 * interval '20 seconds' END AS ts) t`, first, last)
}

const storesTable = `CREATE TABLE stores AS SELECT * FROM (VALUES (0, 'a', 10), (1, 'b', 20), (1, 'twin', 30), (2, 'b', NULL), (3, 'c', 5), (9, 'empty', 1)) s (id, name, area)`

func sortedText(t testing.TB, conn *pgx.Conn, query string) string {
	t.Helper()
	return strings.Join(slices.Sorted(strings.SplitSeq(queryText(t, conn, query), "\n")), "\n")
}

// wantSameWithoutRollups compares a query's rows in a session that has rollups on and the result cache off.
func wantSameWithoutRollups(t testing.TB, conn *pgx.Conn, query string) {
	t.Helper()
	got := sortedText(t, conn, query)
	mustExec(t, conn, "SET hyades.rollups = off")
	want := sortedText(t, conn, query)
	mustExec(t, conn, "SET hyades.rollups = on")
	if got != want {
		t.Errorf("%s\nwith rollups: %.1500s\nwithout: %.1500s", query, got, want)
	}
}

func readsRollup(t testing.TB, conn *pgx.Conn, query string) bool {
	t.Helper()
	return strings.Contains(queryText(t, conn, "EXPLAIN "+query), "Rollup r")
}

// awaitRollup repeats a query until a rollup answers it.
func awaitRollup(t testing.TB, conn *pgx.Conn, query string) {
	t.Helper()
	cluster.Eventually(t, "a rollup for "+query, func() error {
		if readsRollup(t, conn, query) {
			return nil
		}
		queryText(t, conn, query)
		return errors.New("it scans")
	})
}

type rollupCase struct {
	query, zone    string
	scans, gathers bool
}

func rollupCases(t *testing.T) (cases []rollupCase) {
	text, err := os.ReadFile("testdata/rollups.sql")
	must(t, err)
	next := rollupCase{zone: "UTC"}
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		switch zone, isZone := strings.CutPrefix(line, "-- zone "); {
		case isZone:
			next.zone = zone
		case line == "-- scans":
			next.scans = true
		case line == "-- gathers":
			next.gathers = true
		case line != "" && !strings.HasPrefix(line, "--"):
			next.query = line
			cases = append(cases, next)
			next = rollupCase{zone: "UTC"}
		}
	}
	return cases
}

func TestRollupsGiveTheTablesAnswers(t *testing.T) {
	t.Parallel()
	checkRollupCases(t, cluster.Start(t, 1).Nodes[0], "", rollupCases(t))
}

// Each node joins its own part, so that little is sent.
func TestRollupsOfAHashedTableAreJoinedWhereTheyAre(t *testing.T) {
	t.Parallel()
	joins := slices.DeleteFunc(rollupCases(t), func(c rollupCase) bool {
		return !strings.Contains(c.query, " stores") && !strings.Contains(c.query, "sales_by_shop")
	})
	checkRollupCases(t, cluster.Start(t, 2).Nodes[0], "WITH (hash = 'id', copies = 1)", joins)
}

func checkRollupCases(t *testing.T, node *cluster.Node, placement string, cases []rollupCase) {
	conn := node.Connect(t)
	mustExec(t, conn, "SET hyades.cache = off", "CREATE TABLE sales "+placement+" AS "+datedSales(1, 250_000), storesTable,
		"CREATE VIEW other_stores AS SELECT * FROM sales WHERE store <> 3",
		`CREATE VIEW sales_by_shop AS SELECT f.*, date_trunc('month', ts) AS month, s.name AS shop, qty * amount AS revenue, f.id * area AS unused
			FROM sales f JOIN stores s ON s.id = store`)
	each := func(do func(rollupCase)) {
		for _, c := range cases {
			mustExec(t, conn, "SET TimeZone = '"+c.zone+"'")
			do(c)
		}
	}
	each(func(c rollupCase) {
		for range 3 {
			queryText(t, conn, c.query)
		}
	})
	each(func(c rollupCase) {
		if !c.scans {
			awaitRollup(t, conn, c.query)
		}
	})
	each(func(c rollupCase) {
		wantSameWithoutRollups(t, conn, c.query)
		plan := queryText(t, conn, "EXPLAIN "+c.query)
		joinedThere := placement != "" && !c.scans && !c.gathers
		if c.scans && strings.Contains(plan, "Rollup r") || strings.Contains(plan, "joined there") != joinedThere {
			t.Errorf("%s has the plan\n%s", c.query, plan)
		}
	})
	if reruns := node.Metric(t, "hyades_query_rollup_reruns_total"); reruns > 0 {
		t.Errorf("%v queries failed on their rollups", reruns)
	}
	wantText(t, conn, "SELECT sum(bytes) <= pg_relation_size('sales') / 4, sum(uses) >= count(*) / 2 FROM system.rollups", "t|t")

	// The deleted rows have the least amount, and all the amounts of one store.
	mustExec(t, conn, "BEGIN", "DELETE FROM sales WHERE amount < 0.05 OR store = 4 AND amount IS NOT NULL AND id % 250000 < 3000",
		"UPDATE sales SET region = 'moved', qty = 5 WHERE id % 997 = 0", "INSERT INTO sales "+datedSales(300_001, 300_500), "UPDATE stores SET area = 40 WHERE id = 3", "COMMIT")
	each(func(c rollupCase) { wantSameWithoutRollups(t, conn, c.query) })
}

func TestRollupsFollowTheirTable(t *testing.T) {
	t.Parallel()
	node := cluster.Start(t, 1).Nodes[0]
	conn, old := node.Connect(t), node.Connect(t)
	const (
		sums     = "SELECT region, count(*), sum(amount), sum(100 / (qty + 1)) FROM sales WHERE store <> 6 GROUP BY 1"
		extremes = "SELECT store, min(amount) FROM sales GROUP BY 1"
	)
	mustExec(t, conn, "SET hyades.cache = off", "CREATE TABLE sales AS "+datedSales(1, 150_000))
	awaitRollup(t, conn, sums)
	awaitRollup(t, conn, extremes)
	check := func(conn *pgx.Conn) {
		t.Helper()
		wantSameWithoutRollups(t, conn, sums)
		wantSameWithoutRollups(t, conn, extremes)
	}
	awaitCurrent := func() { awaitText(t, conn, "SELECT bool_and(is_current), count(*) FROM system.rollups", "t|2") }

	// An old snapshot.
	mustExec(t, old, "SET hyades.cache = off", "BEGIN ISOLATION LEVEL REPEATABLE READ")
	before := sortedText(t, old, sums)
	mustExec(t, conn, "DELETE FROM sales WHERE amount < 1 OR region = 'r2' AND amount IS NOT NULL")
	if !readsRollup(t, conn, sums) {
		t.Error("a delete stops the rollup of sums")
	}
	check(conn)
	awaitCurrent()
	check(conn)
	if got := sortedText(t, old, sums); got != before {
		t.Errorf("the old snapshot has\n%s\nand had\n%s", got, before)
	}
	mustExec(t, old, "COMMIT")

	// The transaction's own writes.
	mustExec(t, conn, "INSERT INTO sales "+datedSales(150_001, 160_000), "BEGIN", "DELETE FROM sales WHERE store = 1")
	check(conn)
	mustExec(t, conn, "ROLLBACK")

	// A new row on which a measure fails.
	awaitCurrent()
	mustExec(t, conn, "INSERT INTO sales (store, qty) VALUES (6, -1)")
	check(conn)
	mustExec(t, conn, "DELETE FROM sales WHERE qty = -1")
	// A refresh may have met that row, and given the rollup up.
	awaitRollup(t, conn, sums)

	// A column's type changes.
	mustExec(t, conn, "ALTER TABLE sales ALTER amount TYPE numeric(12,1)")
	check(conn)
	awaitRollup(t, conn, sums)
	awaitRollup(t, conn, extremes)
	check(conn)

	// Users see no other's query.
	awaitRollup(t, conn, "SELECT region || 'secret', count(*) FROM sales GROUP BY 1")
	wantText(t, conn, "SELECT count(*) FROM system.rollups r WHERE to_json(r)::text LIKE '%secret%'", "0")
	mustExec(t, conn, "CREATE USER ana", "SET ROLE ana")
	wantText(t, conn, "SELECT count(*) FROM system.rollups", "0")
	wantError(t, conn, sums, "42501", "sales")
	mustExec(t, conn, "RESET ROLE")

	files := func() []string {
		paths, err := filepath.Glob(filepath.Join(node.Dir, "rollups", "*.duckdb"))
		must(t, err)
		return paths
	}
	restart := func(meanwhile func()) {
		must(t, node.Stop())
		meanwhile()
		node.Relaunch(t)
		node.AwaitReady(t)
		conn = node.Connect(t)
		mustExec(t, conn, "SET hyades.cache = off")
	}
	kept := 0
	restart(func() { kept = len(files()) })
	awaitText(t, conn, "SELECT count(*), sum(uses) > 0 FROM system.rollups", fmt.Sprint(kept, "|t"))
	if !readsRollup(t, conn, sums) {
		t.Error("a restart loses the rollup of sums")
	}
	check(conn)

	restart(func() {
		for _, path := range files() {
			for _, at := range []float64{0.3, 0.5, 0.7, 0.9} {
				cluster.FlipByte(t, path, at)
			}
		}
	})
	check(conn)
	awaitRollup(t, conn, sums)
	check(conn)

	mustExec(t, conn, "DROP TABLE sales")
	cluster.Eventually(t, "the files to go", func() error {
		if left := files(); len(left) > 0 {
			return fmt.Errorf("%v are left", left)
		}
		return nil
	})
}
