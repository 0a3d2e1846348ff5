package test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"hyades/test/cluster"
)

var transactionScale = flag.Int("transaction-scale", 1, "how many times as many statements TestLongTransactions runs")

// writeBeside commits single rows through a node, from several sessions, until stop, which returns how many. None may fail.
func writeBeside(t *testing.T, n *cluster.Node, table string, sessions int) (stop func() int) {
	done, commits := make(chan struct{}), make([]int, sessions)
	var writers sync.WaitGroup
	for i := range sessions {
		conn := n.Connect(t)
		writers.Go(func() {
			for ; ; commits[i]++ {
				select {
				case <-done:
					return
				default:
				}
				if _, err := conn.Exec(t.Context(), "BEGIN; INSERT INTO "+table+" VALUES (1); COMMIT"); err != nil {
					t.Errorf("another session's commit: %v", err)
					return
				}
			}
		})
	}
	stop = sync.OnceValue(func() (total int) {
		close(done)
		writers.Wait()
		for _, n := range commits {
			total += n
		}
		return total
	})
	t.Cleanup(func() { stop() })
	return stop
}

// runLevel runs steps, and requires that the last fifth cost the node no more than a few times the first, in processor time.
func runLevel(t *testing.T, n *cluster.Node, steps int, step func(i int)) {
	t.Helper()
	var costs []float64
	for fifth := range 5 {
		before := n.Metric(t, "hyades_process_cpu_seconds_total")
		for i := range steps / 5 {
			step(fifth*(steps/5) + i)
		}
		costs = append(costs, 1000*(n.Metric(t, "hyades_process_cpu_seconds_total")-before)/float64(steps/5))
	}
	t.Logf("milliseconds of processor time for a step, by fifths: %.1f", costs)
	if costs[4] >= 2.5*costs[0] {
		t.Error("the steps grow dearer")
	}
}

// commitSmall commits, and requires that the transaction has few intents and adds little to the log.
func commitSmall(t *testing.T, n *cluster.Node, conn *pgx.Conn) {
	t.Helper()
	if intents := n.Metric(t, "hyades_staging_commits"); intents > 6 {
		t.Errorf("the transaction has %v intents", intents)
	}
	before := n.Metric(t, "hyades_log_bytes")
	mustExec(t, conn, "COMMIT")
	if added := n.Metric(t, "hyades_log_bytes") - before; added > 1<<20 {
		t.Errorf("the commit added %v bytes to the log", added)
	}
}

func TestLongTransactions(t *testing.T) {
	t.Parallel()
	n, scale := cluster.Start(t, 1, "--memory", "512MB").Nodes[0], *transactionScale
	conn := n.Connect(t)
	mustExec(t, conn, "CREATE TABLE beside (n int)")

	t.Run("inserts", func(t *testing.T) {
		mustExec(t, conn, "CREATE TABLE loaded (id bigint PRIMARY KEY, v text)", "BEGIN")
		runLevel(t, n, 500*scale, func(i int) {
			mustExec(t, conn, fmt.Sprintf("INSERT INTO loaded SELECT g, 'v' || g FROM generate_series(%d, %d) g", 1000*i, 1000*i+999))
		})
		mustExec(t, conn, "SAVEPOINT s")
		wantError(t, conn, "INSERT INTO loaded SELECT -g, '' FROM generate_series(0, 999) g", "23505", "loaded_pkey")
		mustExec(t, conn, "ROLLBACK TO s")
		stop := writeBeside(t, n, "beside", 2)
		commitSmall(t, n, conn)
		wantText(t, conn, "SELECT count(*) = "+fmt.Sprint(stop())+" FROM beside", "t")
		wantText(t, conn, "SELECT count(*), count(DISTINCT id) FROM loaded WHERE v = 'v' || id", fmt.Sprintf("%d|%[1]d", 500_000*scale))
	})

	t.Run("savepoints", func(t *testing.T) {
		mustExec(t, conn, "CREATE TABLE saved (id int PRIMARY KEY, v text)", "BEGIN")
		runLevel(t, n, 1000*scale, func(i int) {
			mustExec(t, conn, fmt.Sprintf("SAVEPOINT s; INSERT INTO saved VALUES (%d, 'v'); RELEASE s", i))
		})
		commitSmall(t, n, conn)
		wantText(t, conn, "SELECT count(DISTINCT id) FROM saved", fmt.Sprint(1000*scale))
	})

	t.Run("updates", func(t *testing.T) {
		mustExec(t, conn, "CREATE TABLE updated (id int PRIMARY KEY, v int)", fmt.Sprintf("INSERT INTO updated SELECT g, 0 FROM generate_series(0, %d) g", 1000*scale-1), "BEGIN")
		runLevel(t, n, 1500*scale, func(i int) {
			mustExec(t, conn, fmt.Sprintf("UPDATE updated SET v = v + 1 WHERE id = %d", i%(1000*scale)))
		})
		commitSmall(t, n, conn)
		wantText(t, conn, "SELECT count(*), sum(v), max(v) FROM updated", fmt.Sprintf("%d|%d|2", 1000*scale, 1500*scale))
	})

	t.Run("rows that were ended raise no error", func(t *testing.T) {
		mustExec(t, conn, "CREATE TABLE ended AS SELECT g AS id, CASE WHEN g > 10 THEN 'bad' ELSE '1' END AS s FROM generate_series(1, 10000) g")
		// The second delete's rows are staged, then many, and then few.
		for _, last := range []int{10_000, 1000, 20} {
			mustExec(t, conn, fmt.Sprint("DELETE FROM ended WHERE id > ", last), "BEGIN", "DELETE FROM ended WHERE id > 10")
			wantText(t, conn, "SELECT count(*) FROM ended WHERE s::int = 1 AND s::jsonb = '1' AND id > 1", "9")
			mustExec(t, conn, "ROLLBACK")
		}
	})

	t.Run("the limit is on the savepoints that stand", func(t *testing.T) {
		mustExec(t, conn, "BEGIN", "INSERT INTO saved VALUES (-1, 'kept')", "SAVEPOINT outermost", "DELETE FROM saved")
		for range 99 {
			mustExec(t, conn, strings.Repeat("SAVEPOINT s;", 1000))
		}
		mustExec(t, conn, strings.Repeat("SAVEPOINT s;", 999))
		wantError(t, conn, "SAVEPOINT s", "54000", "at most 100000 savepoints")
		mustExec(t, conn, "ROLLBACK TO outermost", "COMMIT")
		wantText(t, conn, "SELECT count(*) FROM saved", fmt.Sprint(1000*scale+1))
	})

	t.Run("the keys and locks of many tables", func(t *testing.T) {
		// Listed in full, they would not fit a record.
		const tables = 40
		each := func(format string) {
			for i := range tables {
				mustExec(t, conn, fmt.Sprintf(format, i))
			}
		}
		mustExec(t, conn, "BEGIN")
		each("CREATE TABLE many%d (id int PRIMARY KEY); INSERT INTO many%[1]d SELECT generate_series(1, 4000)")
		mustExec(t, conn, "COMMIT", "BEGIN")
		each("SELECT id FROM many%d FOR UPDATE; INSERT INTO many%[1]d SELECT generate_series(4001, 8000)")
		// The last table's keys are not listed, and still count.
		mustExec(t, n.Connect(t), fmt.Sprintf("INSERT INTO many%d VALUES (5000)", tables-1))
		wantError(t, conn, "COMMIT", "40001", "same key")
		mustExec(t, conn, "BEGIN")
		each("SELECT id FROM many%d FOR UPDATE; INSERT INTO many%[1]d SELECT generate_series(8001, 12000)")
		mustExec(t, conn, "COMMIT")
		wantText(t, conn, fmt.Sprintf("SELECT count(*) FROM many%d", tables-1), "8001")
	})

	t.Run("a commit that is too large fails alone", func(t *testing.T) {
		// Every zone is in the record, and in its table's map.
		const tables = 80
		mustExec(t, conn, "BEGIN")
		for i := range tables {
			mustExec(t, conn, fmt.Sprintf("CREATE TABLE zoned%d (z int) WITH (zone = 'z')", i))
		}
		mustExec(t, conn, "COMMIT", "TRUNCATE beside", "BEGIN")
		for i := range tables {
			mustExec(t, conn, fmt.Sprintf("INSERT INTO zoned%d SELECT generate_series(1, 1024)", i))
		}
		stop := writeBeside(t, n, "beside", 16)
		wantError(t, conn, "COMMIT", "54000", "too many objects")
		wantText(t, conn, "SELECT count(*) = "+fmt.Sprint(stop())+" FROM beside", "t")
		wantText(t, conn, "SELECT count(*) FROM zoned0", "0")
	})
	n.WantWithinMemory(t)
}

// TestSavepointsAcrossStaging nests savepoints among statements that are each a fraction of what is
// staged at once, or more than that, so that rollbacks cut into staged rows. A holder restarts, and later dies.
func TestSavepointsAcrossStaging(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3)
	conn, random := c.Nodes[0].Connect(t), rand.New(rand.NewPCG(*constraintSeed, 0))
	mustExec(t, conn, "CREATE TABLE t (id int PRIMARY KEY, v int, pad text) WITH (hash = 'id')", "CREATE INDEX ON t (v)", "CREATE STREAM events (n int, pad text)",
		"INSERT INTO t SELECT g, 0, '' FROM generate_series(1, 300) g", "BEGIN")
	type state struct {
		rows   map[int]int // v by id
		events int
	}
	now, next := state{rows: map[int]int{}}, 301
	for id := 1; id < next; id++ {
		now.rows[id] = 0
	}
	check := func(conn *pgx.Conn) {
		t.Helper()
		var sum, zeros int
		for id, v := range now.rows {
			sum += id * (v + 1)
			if v == 0 {
				zeros++
			}
		}
		wantText(t, conn, "SELECT count(*), sum(id * (v + 1)) FROM t", fmt.Sprintf("%d|%d", len(now.rows), sum))
		wantText(t, conn, "SELECT count(*) FROM t WHERE v = 0", fmt.Sprint(zeros))
	}
	var saved []state
	const steps = 120
	for step := range steps {
		if step == steps/2 {
			c.Nodes[1].Kill()
			c.Nodes[1].Relaunch(t)
		}
		switch roll, size, k := random.IntN(12), []int{5, 40, 90, 200}[random.IntN(4)], random.IntN(7); {
		case roll < 3:
			mustExec(t, conn, fmt.Sprint("SAVEPOINT s", len(saved)))
			saved = append(saved, state{maps.Clone(now.rows), now.events})
		case roll == 3 && len(saved) > 0:
			saved = saved[:max(len(saved)-1-k%2, 0)]
			mustExec(t, conn, fmt.Sprint("RELEASE s", len(saved)))
		case roll == 4 && len(saved) > 0:
			saved = saved[:max(len(saved)-k%3, 1)]
			mustExec(t, conn, fmt.Sprint("ROLLBACK TO s", len(saved)-1))
			now = state{maps.Clone(saved[len(saved)-1].rows), saved[len(saved)-1].events}
			check(conn)
		case roll < 7:
			mustExec(t, conn, fmt.Sprintf("UPDATE t SET v = v + 1 WHERE id %% 23 = %d", k))
			for id := range now.rows {
				if id%23 == k {
					now.rows[id]++
				}
			}
		case roll == 7:
			mustExec(t, conn, fmt.Sprintf("DELETE FROM t WHERE id %% 31 = %d", k))
			maps.DeleteFunc(now.rows, func(id, _ int) bool { return id%31 == k })
		case roll == 8:
			mustExec(t, conn, fmt.Sprintf("INSERT INTO events SELECT g, repeat('x', 1000) FROM generate_series(%d, %d) g", now.events, now.events+size-1))
			now.events += size
		default:
			mustExec(t, conn, fmt.Sprintf("INSERT INTO t SELECT g, 0, repeat('x', 1000) FROM generate_series(%d, %d) g", next, next+size-1))
			for range size {
				now.rows[next] = 0
				next++
			}
		}
	}
	c.Nodes[2].Kill()
	check(conn)
	mustExec(t, conn, "COMMIT")
	c.Nodes[2].Relaunch(t)
	awaitHealthy(t, c)
	for _, n := range c.Nodes {
		conn := n.Connect(t)
		check(conn)
		wantText(t, conn, "SELECT count(*), count(*) FILTER (WHERE n <> _offset) FROM events", fmt.Sprintf("%d|0", now.events))
	}
	mustExec(t, conn, "CHECK TABLE t")
}
