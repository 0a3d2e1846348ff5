package test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"hyades/test/cluster"
)

// queryEndless keeps every node that holds some of t busy until it is cancelled.
const queryEndless = "SELECT count(*) FROM t, generate_series(1, 100000000000) g WHERE (g + k) % 7 = 9"

type queryOutcome struct {
	text string
	err  error
}

func queryInBackground(t *testing.T, conn *pgx.Conn, query string) <-chan queryOutcome {
	done := make(chan queryOutcome, 1)
	go func() {
		text, err := tryText(t.Context(), conn, query)
		done <- queryOutcome{text, err}
	}()
	return done
}

func queryCancel(t *testing.T, conn *pgx.Conn, done <-chan queryOutcome) {
	t.Helper()
	if err := conn.PgConn().CancelRequest(t.Context()); err != nil {
		t.Fatal(err)
	}
	if outcome := <-done; sqlState(outcome.err) != "57014" {
		t.Fatalf("got %v, want a cancellation", outcome)
	}
}

// queryAwaitAllThree waits until a query through conn uses every node again.
func queryAwaitAllThree(t *testing.T, conn *pgx.Conn) {
	t.Helper()
	cluster.Eventually(t, "all nodes to share a scan", func() error {
		plan, err := tryText(t.Context(), conn, "EXPLAIN ANALYZE SELECT count(*) FROM t")
		if err == nil && !strings.Contains(plan, "Actual: rows=3 ") {
			err = errors.New(plan)
		}
		return err
	})
}

func TestQueryThroughFailures(t *testing.T) {
	const rows = 1_200_000
	c := queryCluster(t, 3)
	conn, victim := querySessions(t, c)[0], c.Nodes[2]
	mustExec(t, conn,
		fmt.Sprintf("CREATE TABLE t WITH (hash = 'k') AS SELECT k::bigint, %d - k AS v, repeat('x', 60) AS pad FROM generate_series(1, %d) k", rows+1, rows),
		"CREATE TABLE lone (z int) WITH (zone = 'z', copies = 1)", "INSERT INTO lone VALUES (1), (2)",
		"ALTER TABLE lone PLACE ZONE 1 ON 'n2'", "ALTER TABLE lone PLACE ZONE 2 ON 'n3'")

	t.Run("cancel and timeout stop every fragment", func(t *testing.T) {
		queryAwaitAllThree(t, conn)
		done := queryInBackground(t, conn, queryEndless)
		for _, n := range c.Nodes {
			queryAwaitMetric(t, n, "fragments_running", 1)
		}
		queryCancel(t, conn, done)
		queryAwaitIdle(t, c.Nodes)
		wantError(t, conn, "SET LOCAL statement_timeout = 300; "+queryEndless, "57014", "timeout")
		queryAwaitIdle(t, c.Nodes)
	})

	for _, failure := range []string{"kill", "pause"} {
		t.Run(failure, func(t *testing.T) {
			const query = "SELECT count(*), sum(b.k) FROM t a JOIN t b ON a.v = b.k, generate_series(1, 50) g WHERE (a.k + b.k + g) % 50 = 0"
			queryAwaitAllThree(t, conn)
			retries := c.Nodes[0].Metric(t, "hyades_query_retries_total")
			done := queryInBackground(t, conn, query)
			cluster.Eventually(t, "the query to reach the victim", func() error {
				if victim.Metric(t, "hyades_query_exchanges_open") == 0 {
					return errors.New("not yet")
				}
				return nil
			})
			if failure == "kill" {
				victim.Kill()
			} else {
				victim.Pause()
			}
			if got, want := <-done, fmt.Sprint(rows, "|", rows*(rows+1)/2); got.err != nil || got.text != want {
				t.Errorf("got %v, want %s", got, want)
			}
			if c.Nodes[0].Metric(t, "hyades_query_retries_total") == retries {
				t.Error("the query did not meet the failure")
			}
			queryAwaitIdle(t, c.Nodes[:2])
			if failure == "kill" {
				wantError(t, conn, "SELECT * FROM lone", "57P03", `zone 2 of table "lone"`)
				wantText(t, conn, "SELECT * FROM lone WHERE z = 1", "1")
				victim.Restart(t)
			}
			victim.Resume()
			queryAwaitIdle(t, c.Nodes)
		})
	}

	t.Run("a scan resumes by zone", func(t *testing.T) {
		queryAwaitAllThree(t, conn)
		retries := c.Nodes[0].Metric(t, "hyades_query_retries_total")
		seen, err := queryScanThrough(t.Context(), conn, "SELECT k, pad FROM t", victim.Kill)
		if err != nil || len(seen) != rows {
			t.Errorf("%d rows and %v, want %d", len(seen), err, rows)
		}
		if c.Nodes[0].Metric(t, "hyades_query_retries_total") == retries {
			t.Error("the scan did not meet the failure")
		}
		victim.Restart(t)
	})

	t.Run("another result that has begun ends in a retryable error", func(t *testing.T) {
		mustExec(t, conn, "CREATE TABLE far WITH (zone = 'z', copies = 1) AS SELECT 1 AS z", "ALTER TABLE far PLACE ZONE 1 ON 'n3'")
		_, err := queryScanThrough(t.Context(), conn, "SELECT g, repeat('x', 60) FROM far, generate_series(1, 2000000) g ORDER BY g + z", victim.Kill)
		if sqlState(err) != "40001" {
			t.Errorf("got %v, want 40001", err)
		}
		victim.Restart(t)
	})

	t.Run("a dead coordinator leaves nothing running", func(t *testing.T) {
		conn := victim.Connect(t)
		queryAwaitAllThree(t, conn)
		done := queryInBackground(t, conn, strings.Replace(queryEndless, " t,", " (SELECT a.k FROM t a JOIN t b ON a.v = b.k) t,", 1))
		queryAwaitMetric(t, c.Nodes[0], "exchanges_open", 1)
		victim.Kill()
		<-done
		queryAwaitIdle(t, c.Nodes[:2])
	})
}

// queryScanThrough reads a result whose first column is unique, and calls fail after the first row.
func queryScanThrough(ctx context.Context, conn *pgx.Conn, query string, fail func()) (map[int]bool, error) {
	seen := map[int]bool{}
	reader := conn.PgConn().ExecParams(ctx, query, nil, nil, nil, nil)
	var repeated error
	for reader.NextRow() {
		if len(seen) == 0 {
			fail()
		}
		k, _ := strconv.Atoi(string(reader.Values()[0]))
		if seen[k] {
			repeated = fmt.Errorf("row %d came twice", k)
		}
		seen[k] = true
	}
	if _, err := reader.Close(); err != nil {
		return seen, err
	}
	return seen, repeated
}

// Two nodes of one thread each have cores of their own, even on one machine.
func TestQueryUnderLoad(t *testing.T) {
	c := queryCluster(t, 2, "--memory", "256MB")
	conn := querySessions(t, c)[0]
	mustExec(t, conn, "CREATE TABLE big AS SELECT k, k % 10 AS g FROM generate_series(1, 1200000) k",
		"CREATE TABLE t AS SELECT k FROM generate_series(1, 200000) k", "CREATE TABLE small AS SELECT 1 AS k")
	awaitPlan := func(query, want string) {
		t.Helper()
		cluster.Eventually(t, want, func() error {
			if plan := queryText(t, conn, "EXPLAIN "+query); !strings.Contains(plan, want) {
				return errors.New(plan)
			}
			return nil
		})
	}

	t.Run("a heavy scan is shared with an idle copy", func(t *testing.T) {
		const query = "SELECT g, count(*) FROM big GROUP BY g ORDER BY g LIMIT 2"
		awaitPlan(query, "Fragment 1 on n1, n2")
		wantText(t, conn, query, "0|120000\n1|120000")
		queryPlanHas(t, conn, "EXPLAIN SELECT g FROM big WHERE k = 5", "Runs whole on n1")
		queryPlanHas(t, conn, "EXPLAIN SELECT * FROM big", "Runs whole on n1")
	})

	t.Run("a sort larger than memory spills", func(t *testing.T) {
		wantText(t, conn, "SELECT count(*), max(n) FROM (SELECT row_number() OVER (ORDER BY md5(k::text) || '"+strings.Repeat("x", 250)+"') AS n FROM big) s", "1200000|1200000")
	})

	t.Run("queries go to the less busy copy, and then queue", func(t *testing.T) {
		var conns []*pgx.Conn
		var dones []<-chan queryOutcome
		total := func(name string) (sum float64) {
			for _, n := range c.Nodes {
				sum += n.Metric(t, "hyades_query_fragments_"+name)
			}
			return sum
		}
		for i := range 6 {
			conns = append(conns, querySessions(t, c)[0])
			dones = append(dones, queryInBackground(t, conns[i], queryEndless))
			cluster.Eventually(t, "the query to arrive", func() error {
				if got := total("running") + total("queued"); got != float64(i+1) {
					return fmt.Errorf("%v have", got)
				}
				return nil
			})
			if i == 0 {
				awaitPlan("SELECT count(*) FROM t", "Runs whole on n2")
			}
		}
		if running := total("running"); running > 4 || c.Nodes[1].Metric(t, "hyades_query_fragments_running") == 0 {
			t.Errorf("%v queries run, want one or two on each node", running)
		}
		wantText(t, conn, "SELECT k FROM small", "1")
		for i, conn := range conns {
			queryCancel(t, conn, dones[i])
		}
		queryAwaitIdle(t, c.Nodes)
	})
}

func TestQueryOnSharedCores(t *testing.T) {
	conn := querySessions(t, cluster.Start(t, 3, "--threads", strconv.Itoa(runtime.NumCPU())))[0]
	mustExec(t, conn, "CREATE TABLE big AS SELECT k FROM generate_series(1, 1200000) k", "CREATE TABLE t WITH (hash = 'k') AS SELECT 1 AS k")
	cluster.Eventually(t, "two nodes to be enough", func() error {
		if plan := queryText(t, conn, "EXPLAIN ANALYZE SELECT count(*) FROM t"); !strings.Contains(plan, "Actual: rows=2 ") {
			return errors.New(plan)
		}
		return nil
	})
	queryPlanHas(t, conn, "EXPLAIN SELECT sum(k) FROM big", "Runs whole on n1")
}
