package test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"hyades/test/cluster"
)

func others(c *cluster.Cluster, not *cluster.Node) []*cluster.Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *cluster.Node) bool { return n == not })
}

func wantMetric(t *testing.T, n *cluster.Node, name string, want float64) error {
	if got := n.Metric(t, name); got != want {
		return fmt.Errorf("%s of %s is %v, not %v", name, n.Name, got, want)
	}
	return nil
}

// awaitHealthy waits until every copy is ready, and requires that the copies of each zone have the same number of rows.
func awaitHealthy(t *testing.T, c *cluster.Cluster) {
	t.Helper()
	conn := c.Nodes[0].Connect(t)
	defer conn.Close(t.Context())
	awaitText(t, conn, "SELECT count(*) FROM system.nodes WHERE stale OR NOT alive", "0")
	awaitText(t, conn, "SELECT count(*) FROM system.zones WHERE state <> 'ready'", "0")
	wantText(t, conn, "SELECT table_name, zone FROM system.zones GROUP BY 1, 2 HAVING min(row_count) <> max(row_count)", "")
}

// pair is a hashed and a replicated table that get the same writes.
var pair = []string{"hashed", "whole"}

func createPair(t *testing.T, conn *pgx.Conn) {
	mustExec(t, conn, "CREATE TABLE hashed (k bigint, v bigint) WITH (hash = 'k')", "CREATE TABLE whole (k bigint, v bigint)")
}

// onPair runs a statement, in which %s is the table, on both.
func onPair(t *testing.T, conn *pgx.Conn, format string) {
	t.Helper()
	for _, table := range pair {
		mustExec(t, conn, strings.ReplaceAll(format, "%s", table))
	}
}

func wantPair(t *testing.T, nodes []*cluster.Node, rows, sum int) {
	t.Helper()
	for _, n := range nodes {
		conn := n.Connect(t)
		for _, table := range pair {
			wantText(t, conn, "SELECT count(*), count(DISTINCT k), sum(v) FROM "+table, fmt.Sprintf("%d|%[1]d|%d", rows, sum))
		}
		_ = conn.Close(t.Context())
	}
}

func insertRange(from, n int) string {
	return fmt.Sprintf("INSERT INTO %%s SELECT k, 1 FROM generate_series(%d, %d) k", from+1, from+n)
}

func TestClusterOutlivesAnyNodeAndThenAllOfThem(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3)
	createPair(t, c.Nodes[0].Connect(t))
	rows, sum := 0, 0
	for _, victim := range c.Nodes {
		survivors := others(c, victim)
		victim.Kill()
		for i, n := range []int{10, stagedRows} {
			conn := survivors[i].Connect(t)
			onPair(t, conn, insertRange(rows, n))
			onPair(t, conn, fmt.Sprintf("UPDATE %%s SET v = v + 1 WHERE k > %d", rows))
			rows, sum = rows+n, sum+2*n
		}
		wantPair(t, survivors, rows, sum)
		victim.Restart(t)
		wantPair(t, c.Nodes, rows, sum)
		awaitHealthy(t, c)
	}
	onPair(t, c.Nodes[0].Connect(t), insertRange(rows, 1))
	for _, n := range c.Nodes {
		n.Kill()
	}
	for _, n := range c.Nodes {
		n.Relaunch(t)
	}
	c.AwaitReady(t)
	wantPair(t, c.Nodes, rows+1, sum+1)
}

// Writers on every node race for the same rows while nodes die. Each acknowledged
// increment must count once, and each refused one not at all.
func TestClusterCountsEveryAcknowledgedWriteOnce(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3, "--keep-log", "1s")
	mustExec(t, c.Nodes[0].Connect(t), "CREATE TABLE counters (k int, n bigint) WITH (hash = 'k')",
		"INSERT INTO counters SELECT k, 0 FROM generate_series(0, 2) k", "CREATE TABLE events (writer int, seq int) WITH (hash = 'seq')")
	type outcomes struct{ acknowledged, unknown int }
	var mu sync.Mutex
	totals := map[string]*outcomes{"counters": {}, "events": {}}
	acknowledged := func() int {
		mu.Lock()
		defer mu.Unlock()
		return min(totals["counters"].acknowledged, totals["events"].acknowledged)
	}
	ctx, stop := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	for writer := range 6 {
		url := c.Nodes[writer%3].URL()
		writers.Go(func() {
			for seq := 0; ctx.Err() == nil; {
				conn, err := pgx.Connect(ctx, url)
				for ; err == nil && ctx.Err() == nil; seq++ {
					table, statement := "events", fmt.Sprintf("INSERT INTO events VALUES (%d, %d)", writer, seq)
					if seq%2 == 0 {
						table, statement = "counters", fmt.Sprintf("UPDATE counters SET n = n + 1 WHERE k = %d", seq/2%3)
					}
					_, err = tryText(t.Context(), conn, statement)
					mu.Lock()
					switch state := sqlState(err); {
					case err == nil:
						totals[table].acknowledged++
					case state == "" || state == "08007":
						totals[table].unknown++
					case state != "57P03":
						t.Errorf("%s: %v", statement, err)
					}
					mu.Unlock()
				}
				if conn != nil {
					_ = conn.Close(t.Context())
				} else {
					cluster.Breathe()
				}
			}
		})
	}
	progress := func() {
		goal := acknowledged() + 30
		cluster.Eventually(t, "writes to go on", func() error {
			if acknowledged() < goal {
				return errors.New("too few were acknowledged")
			}
			return nil
		})
	}
	for _, n := range c.Nodes {
		progress()
		n.Kill()
		progress()
		n.Restart(t)
	}
	c.Nodes[1].Pause()
	progress()
	c.Nodes[1].Resume()
	progress()
	stop()
	writers.Wait()
	awaitHealthy(t, c)
	conn := c.Nodes[2].Connect(t)
	wantText(t, conn, "SELECT writer, seq FROM events GROUP BY 1, 2 HAVING count(*) > 1", "")
	wantText(t, conn, "SELECT count(*) FROM counters", "3")
	for table, query := range map[string]string{"counters": "SELECT sum(n) FROM counters", "events": "SELECT count(*) FROM events"} {
		got, _ := strconv.Atoi(queryText(t, conn, query))
		if o := totals[table]; got < o.acknowledged || got > o.acknowledged+o.unknown {
			t.Errorf("%s has %d writes after %+v", table, got, *o)
		}
	}
}

func awaitTruncation(t *testing.T, n *cluster.Node) {
	t.Helper()
	cluster.Eventually(t, "the log to be truncated", func() error { return wantMetric(t, n, "hyades_log_bytes", 0) })
}

func TestClusterCatchesUpPastTheLogAndPastVacuum(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3, "--keep-log", "1ms")
	first, away := c.Nodes[0], c.Nodes[2]
	conn := first.Connect(t)
	mustExec(t, conn, "CREATE TABLE whole (k bigint, v bigint)", "INSERT INTO whole SELECT k, 1 FROM generate_series(1, 50000) k")
	const check = "SELECT count(*), sum(v), sum(k) FROM whole"
	comeBack := func(full bool) {
		t.Helper()
		awaitTruncation(t, first)
		before := len(away.Log())
		away.Restart(t)
		awaitHealthy(t, c)
		wantText(t, away.Connect(t), check, queryText(t, conn, check))
		if log := away.Log()[before:]; !strings.Contains(log, fmt.Sprintf("full=%v", full)) {
			t.Fatalf("no catch-up with full=%v in:\n%s", full, log)
		}
		away.Kill()
	}
	away.Kill()
	mustExec(t, conn, "UPDATE whole SET v = 2 WHERE k <= 100", "DELETE FROM whole WHERE k BETWEEN 51 AND 200", "INSERT INTO whole VALUES (0, 7)")
	wantText(t, conn, "SELECT count(*), sum(v) FROM whole", "49851|49907")
	comeBack(false)

	mustExec(t, conn, "DELETE FROM whole WHERE k % 2 = 0")
	for _, n := range others(c, away) {
		cluster.Eventually(t, "vacuum", func() error { return wantMetric(t, n, "hyades_vacuumed_rows_total", 100+150+24926) })
	}
	comeBack(true)

	files, _ := filepath.Glob(filepath.Join(away.Dir, "tables", "*.duckdb"))
	if len(files) != 1 || os.WriteFile(files[0], []byte(strings.Repeat("damage", 5000)), 0o600) != nil {
		t.Fatalf("cannot damage %v", files)
	}
	comeBack(true)
}

func TestClusterKeepsWhatASnapshotReadsAndThenFreesIt(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3, "--keep-log", "1ms")
	reader, writer := c.Nodes[0].Connect(t), c.Nodes[1].Connect(t)
	createPair(t, writer)
	onPair(t, writer, insertRange(0, stagedRows))
	mustExec(t, reader, "SET hyades.cache = off", "BEGIN", "SELECT count(*) FROM whole")
	mustExec(t, writer, "DELETE FROM hashed", "DROP TABLE whole")
	awaitTruncation(t, c.Nodes[0])
	for _, table := range pair {
		wantText(t, reader, "SELECT count(*) FROM "+table, strconv.Itoa(stagedRows))
	}
	mustExec(t, reader, "COMMIT")
	cluster.Eventually(t, "the dead rows and the dropped table to go", func() error {
		vacuumed := 0.0
		for _, n := range c.Nodes {
			vacuumed += n.Metric(t, "hyades_vacuumed_rows_total")
			if files, _ := filepath.Glob(filepath.Join(n.Dir, "tables", "*.duckdb")); len(files) != 1 {
				return fmt.Errorf("%s has %v", n.Name, files)
			}
		}
		if vacuumed != 2*stagedRows {
			return fmt.Errorf("%v rows were vacuumed", vacuumed)
		}
		return nil
	})
}

func TestClusterGrowsWhileItIsWritten(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 1, "--keep-log", "1ms")
	conn := c.Nodes[0].Connect(t)
	createPair(t, conn)
	mustExec(t, conn, "CREATE TABLE single WITH (hash = 'k', copies = 1) AS SELECT k FROM generate_series(1, 5000) k")
	rows := 0
	write := func(n int) {
		onPair(t, conn, insertRange(rows, n))
		rows += n
	}
	write(stagedRows)
	for range 5 {
		c.NewNode(t).Launch(t)
		write(7)
		write(stagedRows)
	}
	c.AwaitReady(t)
	async := c.Add(t, "--role", "async")
	awaitText(t, conn, "SELECT table_name, min(n), max(n), count(*) FROM (SELECT table_name, count(*) n FROM system.zones GROUP BY 1, node) z GROUP BY 1 ORDER BY 1",
		"hashed|4|4|6\nsingle|2|2|6\nwhole|12|12|6")
	awaitHealthy(t, c)
	wantText(t, async.Connect(t), "SELECT role, count(*), count(*) FILTER (WHERE voter), count(*) FILTER (WHERE leader) FROM system.nodes GROUP BY 1 ORDER BY 1", "async|1|0|0\nsync|6|5|1")
	onPair(t, async.Connect(t), insertRange(rows, 3))
	rows += 3
	wantPair(t, c.Nodes, rows, rows)
	wantText(t, conn, "SELECT count(*), sum(k) FROM single", "5000|12502500")
	c.Nodes[0].Kill()
	async.Restart(t)
	wantPair(t, c.Nodes[1:], rows, rows)
}

func TestClusterReplacesAWipedNode(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3, "--keep-log", "1ms")
	conn := c.Nodes[0].Connect(t)
	createPair(t, conn)
	onPair(t, conn, insertRange(0, stagedRows))
	wiped := c.Nodes[1]
	wiped.Kill()
	if err := os.RemoveAll(wiped.Dir); err != nil {
		t.Fatal(err)
	}
	wiped.Launch(t)
	wiped.AwaitReady(t)
	awaitText(t, conn, "SELECT count(*) FROM system.zones WHERE node = 'n2' AND state = 'ready'", "20")
	awaitHealthy(t, c)
	c.Nodes[0].Kill()
	wantPair(t, c.Nodes[1:], stagedRows, stagedRows)
}

func TestClusterRemakesTheCopiesOfANodeThatStaysDown(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3, "--keep-log", "1ms", "--replace-after", "1s")
	conn := c.Nodes[0].Connect(t)
	createPair(t, conn)
	onPair(t, conn, insertRange(0, stagedRows))
	c.Nodes[2].Kill()
	onPair(t, conn, "DELETE FROM %s WHERE k <= 10")
	const copies = "SELECT node, state, count(*) FROM system.zones WHERE table_name = 'hashed' GROUP BY 1, 2 ORDER BY 1"
	awaitText(t, conn, copies, "n1|ready|12\nn2|ready|12")
	awaitTruncation(t, c.Nodes[0])
	c.Nodes[2].Restart(t)
	awaitText(t, conn, copies, "n1|ready|8\nn2|ready|8\nn3|ready|8")
	awaitHealthy(t, c)
	c.Nodes[0].Kill()
	wantPair(t, c.Nodes[1:], stagedRows-10, stagedRows-10)
}

func TestClusterRefusesWhatItCannotDoRight(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3)
	conn := c.Nodes[0].Connect(t)
	mustExec(t, conn, "SET hyades.cache = off", "CREATE TABLE whole AS SELECT 1 AS k",
		"CREATE TABLE single (k int) WITH (zone = 'k', copies = 1)", "ALTER TABLE single PLACE ZONE 1 ON 'n1'",
		"ALTER TABLE single PLACE ZONE 2 ON 'n3'", "INSERT INTO single VALUES (1), (2)")
	c.Nodes[2].Kill()
	awaitText(t, conn, "SELECT zone, state FROM system.zones WHERE table_name = 'single' ORDER BY 1", "1|ready\n2|down")
	awaitText(t, conn, "SELECT name FROM system.nodes WHERE NOT alive", "n3")
	wantError(t, conn, "SELECT count(*) FROM single", "57P03", "zone 2")
	wantError(t, conn, "INSERT INTO single VALUES (1), (2)", "57P03", "table single zone 2")

	c.Nodes[1].Kill()
	wantError(t, conn, "INSERT INTO whole VALUES (2)", "57P03", "majority")
	wantError(t, conn, "SELECT * FROM whole", "57P03", "majority")
	for path, want := range map[string]int{"/healthz": http.StatusOK, "/metrics": http.StatusOK, "/readyz": http.StatusServiceUnavailable} {
		if status, _, err := c.Nodes[0].Get(t.Context(), path); status != want {
			t.Errorf("%s without a quorum: %d, %v", path, status, err)
		}
	}
	c.Nodes[1].Restart(t)
	c.Nodes[2].Restart(t)
	awaitText(t, conn, "SELECT (SELECT count(*) FROM whole), (SELECT count(*) FROM single)", "1|2")
}

func TestClusterPlacesZonesByHand(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3, "--keep-log", "1ms")
	conn := c.Nodes[2].Connect(t)
	mustExec(t, conn, "CREATE TABLE students (class int, id int) WITH (zone = 'class', copies = 1)",
		"INSERT INTO students SELECT id % 5 + 1, id FROM generate_series(1, 20000) id",
		"ALTER TABLE students PLACE ZONE 1, 3, 5 ON 'n1'", "ALTER TABLE students PLACE ZONE 2, 4, 2026 ON 'n2'",
		"INSERT INTO students VALUES (2026, 0)",
		"CREATE TABLE a WITH (hash = 'k', zones = 2) AS SELECT k FROM generate_series(1, 100) k",
		"CREATE TABLE b WITH (hash = 'k', zones = 2) AS SELECT k FROM generate_series(1, 100) k",
		"ALTER TABLE a PLACE ZONE 1, 2 ON 'n2', 'n3'")
	wantText(t, conn, "SELECT zone, node, state, row_count FROM system.zones WHERE table_name = 'students' ORDER BY 1",
		"1|n1|ready|4000\n2|n2|ready|4000\n3|n1|ready|4000\n4|n2|ready|4000\n5|n1|ready|4000\n2026|n2|ready|1")
	wantText(t, conn, "SELECT table_name, count(DISTINCT node) FROM system.zones WHERE table_name < 'c' GROUP BY 1 ORDER BY 1", "a|2\nb|3")
	for _, n := range c.Nodes {
		wantText(t, n.Connect(t), "SELECT count(*), count(DISTINCT class), (SELECT count(*) FROM a JOIN b USING (k)) FROM students", "20001|6|100")
	}
	wantError(t, conn, "ALTER TABLE a PLACE ZONE 3 ON 'n1'", "22023", "no zone 3")
	wantError(t, conn, "ALTER TABLE students PLACE ZONE 1 ON 'n1', 'n2'", "22023", "copies = 1")
	wantError(t, conn, "INSERT INTO students VALUES (1, 1), (0, 2)", "22023", "gives 0")
	wantError(t, conn, "INSERT INTO students SELECT z, z FROM generate_series(1, 2000) z", "54000", "1024 zones")
	wantText(t, conn, "SELECT count(*) FROM students", "20001")
}
