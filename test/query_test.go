package test

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"hyades/test/cluster"
	"hyades/test/need"
)

// queryPlanHas checks a plan against patterns. One that starts with ! must not match.
func queryPlanHas(t *testing.T, conn *pgx.Conn, explain string, patterns ...string) {
	t.Helper()
	plan := queryText(t, conn, explain)
	for _, pattern := range patterns {
		pattern, absent := strings.CutPrefix(pattern, "!")
		if regexp.MustCompile(pattern).MatchString(plan) == absent {
			t.Errorf("%s\n%s\nmatches %q: %v", explain, plan, pattern, absent)
		}
	}
}

// queryScript runs a file with a statement on each line. A query is followed by
// "-- =>" and its rows, and then perhaps by "-- plan:" and patterns, both separated by ";".
func queryScript(t *testing.T, conns []*pgx.Conn, path, zones string) {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		line, patterns, planned := strings.Cut(strings.TrimSpace(line), " -- plan: ")
		statement, want, isQuery := strings.Cut(line, " -- =>")
		switch {
		case statement == "" || strings.HasPrefix(statement, "--"):
		case !isQuery:
			mustExec(t, conns[0], strings.Replace(statement, "WITH (hash", "WITH ("+zones+"hash", 1))
		default:
			for _, conn := range conns {
				got, err := tryText(t.Context(), conn, statement)
				got = strings.ReplaceAll(strings.ReplaceAll(got, "\n", "; "), "NULL", "")
				if err != nil {
					got = "error " + sqlState(err)
				}
				if got != strings.TrimSpace(want) {
					t.Errorf("%s\n got: %s (%v)\nwant:%s", statement, got, err, want)
					break
				}
			}
			if planned {
				queryPlanHas(t, conns[0], "EXPLAIN "+statement, strings.Split(patterns, "; ")...)
			}
		}
	}
}

func TestQuery(t *testing.T) {
	c := queryCluster(t, 3)
	for _, zones := range []int{1, 3, 16} {
		t.Run(fmt.Sprint("reported faults in ", zones, " zones"), func(t *testing.T) {
			path := need.Shared(t, "cases/queries.sql")
			queryScript(t, queryInSchema(t, c, fmt.Sprint("cases", zones)), path, fmt.Sprintf("zones = %d, ", zones))
		})
	}
	t.Run("shapes", func(t *testing.T) { queryScript(t, queryInSchema(t, c, "shapes"), "testdata/queries.sql", "") })
	t.Run("views hide rows", func(t *testing.T) { queryViewsHideRows(t, c) })
	t.Run("large movements", func(t *testing.T) { queryLargeMovements(t, c) })
	t.Run("cache", func(t *testing.T) { queryCacheIsNeverStale(t, c) })
	t.Run("nothing is left behind", func(t *testing.T) { queryAwaitIdle(t, c.Nodes) })
	t.Run("async node", func(t *testing.T) { queryThroughAsync(t, c) })
}

func queryAwaitIdle(t *testing.T, nodes []*cluster.Node) {
	t.Helper()
	for _, n := range nodes {
		for _, name := range []string{"fragments_running", "fragments_queued", "results_streaming", "exchanges_open"} {
			queryAwaitMetric(t, n, name, 0)
		}
	}
}

func queryAwaitMetric(t *testing.T, n *cluster.Node, name string, want float64) {
	t.Helper()
	cluster.Eventually(t, name+" on "+n.Name, func() error {
		if got := n.Metric(t, "hyades_query_"+name); got != want {
			return fmt.Errorf("it is %v, not %v", got, want)
		}
		return nil
	})
}

// These move more than a receive buffer holds in memory, and more than one node finishes alone.
func queryLargeMovements(t *testing.T, c *cluster.Cluster) {
	const n = 1_500_000
	conn := queryInSchema(t, c, "large")[0]
	mustExec(t, conn, fmt.Sprintf("CREATE TABLE t WITH (hash = 'k') AS SELECT k::bigint, %d - k::bigint AS v FROM generate_series(1, %d) k", n+1, n))
	for _, check := range []struct {
		query, plan string
		want        int
	}{
		{"SELECT count(DISTINCT v) FROM t", ": shuffle\n", n},
		{"SELECT count(*) FROM (SELECT v FROM t GROUP BY v HAVING sum(k) > 0) g", "(?s): shuffle\n.*partial aggregate", n},
		{"SELECT count(*) FROM t a JOIN t b ON a.v = b.k AND a.k + b.k > 0", "shuffle to the zones", n},
		{"SELECT count(*) FROM t a FULL JOIN t b ON a.v = b.v + 1", "(?s): shuffle\n.*: shuffle\n", n + 1},
		{"SELECT count(*) FROM (SELECT v FROM t EXCEPT SELECT v + 5 FROM t) e", ": shuffle\n", 5},
	} {
		wantText(t, conn, check.query, fmt.Sprint(check.want))
		queryPlanHas(t, conn, "EXPLAIN "+check.query, check.plan, "!Gathers")
	}
	queryPlanHas(t, conn, "EXPLAIN ANALYZE SELECT k FROM t WHERE v % 2 = 0 OR v > 0", "zone by zone", `Result: rows=1500000 bytes moved=\d{7}`)
	queryPlanHas(t, conn, "EXPLAIN ANALYZE SELECT max(v) FROM t", `on n1, n\d, n\d: gather to n1`, `\(12 of 12\)`, `Actual: rows=3 bytes moved=[1-9]`)
	queryPlanHas(t, conn, "EXPLAIN ANALYZE SELECT x * x FROM (SELECT max(v) + 1e30 FROM t) s(x)", "Result: rows=1 ") // which outgrows 128 bits
}

func queryCacheIsNeverStale(t *testing.T, c *cluster.Cluster) {
	const hits = `hyades_query_cache_lookups_total{cache="result",outcome="hit"}`
	conns := queryInSchema(t, c, "cache")
	reader := conns[0]
	mustExec(t, reader, "SET hyades.cache = on", "CREATE TABLE f (k int, v int) WITH (hash = 'k')", "CREATE TABLE d (k int, w int)", "INSERT INTO d VALUES (0, 1)")
	const query = "SELECT coalesce(sum(v * w), 0) FROM f, d"
	before, sum, weight := c.Nodes[0].Metric(t, hits), 0, 1
	const rounds = 30
	var oneResult float64
	for i := range rounds {
		write := fmt.Sprintf("INSERT INTO f VALUES (%d, 1)", i)
		sum++
		switch i % 7 {
		case 3:
			write, sum, weight = "UPDATE d SET w = w + 1", sum-1, weight+1
		case 6:
			write, sum = "TRUNCATE f", 0
		}
		mustExec(t, conns[1+i%2], write)
		wantText(t, reader, query, fmt.Sprint(sum*weight))
		wantText(t, reader, query, fmt.Sprint(sum*weight))
		held := c.Nodes[0].Metric(t, "hyades_query_result_cache_bytes")
		oneResult = cmp.Or(oneResult, held)
		if held == 0 || held >= 2*oneResult {
			t.Fatalf("the cache holds %v bytes after write %d, and one result takes %v", held, i, oneResult)
		}
	}
	for _, changing := range []string{"SELECT random() FROM d", "SELECT now() FROM d"} {
		if first := queryText(t, reader, changing); first == queryText(t, reader, changing) {
			t.Errorf("%s gave %s twice", changing, first)
		}
	}
	queryText(t, conns[0], "SET hyades.cache = off; "+query)
	if got := c.Nodes[0].Metric(t, hits) - before; got != rounds {
		t.Errorf("%v hits, want %d", got, rounds)
	}
}

func queryThroughAsync(t *testing.T, c *cluster.Cluster) {
	writer := queryInSchema(t, c, "async")[0]
	mustExec(t, writer, "CREATE TABLE r AS SELECT k FROM generate_series(1, 100) k", "CREATE TABLE h WITH (hash = 'k') AS SELECT k FROM r")
	async := c.Add(t, "--role", "async")
	conn := async.Connect(t)
	mustExec(t, conn, "SET search_path = async", "SET hyades.cache = off")
	wantText(t, conn, "SELECT count(*) FROM r", "100")
	if got := async.Metric(t, `hyades_query_routes_total{route="forwarded"}`); got != 1 {
		t.Errorf("%v queries were forwarded, want 1", got)
	}
	wantText(t, conn, "SELECT count(*) FROM r JOIN h USING (k)", "100")
	wantText(t, conn, "SELECT count(*) FROM h, system.nodes WHERE alive", "400")
	cluster.Eventually(t, "the async node to answer by itself", func() error {
		if plan := queryText(t, conn, "EXPLAIN SELECT count(*) FROM r"); !strings.HasPrefix(plan, "Runs whole on n4") {
			return errors.New(plan)
		}
		return nil
	})
	for i := 101; i < 120; i++ {
		mustExec(t, writer, "INSERT INTO r VALUES (0)")
		wantText(t, conn, "SELECT count(*) FROM r", fmt.Sprint(i))
	}
}
