package test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"hyades/internal/base/fault"
	"hyades/test/cluster"
)

// noise returns text that does not compress much.
func noise(bytes int) string {
	var text strings.Builder
	for text.Len() < bytes {
		text.WriteString(rand.Text())
	}
	return text.String()[:bytes]
}

// The inserts are small enough to travel through etcd.
func TestInsertsThroughTheLogStayWithinMemory(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3, "--memory", "512MB")
	async := c.Add(t, "--role", "async")
	conn := c.Nodes[0].Connect(t)
	mustExec(t, conn, "CREATE TABLE t (id int, v text) WITH (hash = 'id', copies = 2)")
	const writers, each = 6, 350
	var writing sync.WaitGroup
	for w := range writers {
		conn, value := c.Nodes[w%3].Connect(t), noise(100_000)
		writing.Go(func() {
			for i := range each {
				if _, err := conn.Exec(t.Context(), "INSERT INTO t VALUES ($1, $2)", w*each+i, value); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	writing.Wait()
	wantText(t, async.Connect(t), "SELECT count(DISTINCT id) FROM t", fmt.Sprint(writers*each))
	for _, n := range c.Nodes {
		if size := n.Metric(t, "hyades_state_file_bytes"); size > 512e6/6 {
			t.Errorf("%s has %.0f bytes of etcd", n.Name, size)
		}
		n.WantWithinMemory(t)
	}
	// A start reads raft's log back.
	c.Nodes[1].Restart(t)
	c.Nodes[1].WantWithinMemory(t)
}

func wideView(name string, bytes int) string {
	return fmt.Sprintf("CREATE OR REPLACE VIEW %s AS SELECT '%s' AS v", name, noise(bytes))
}

func TestTheStateRecoversFromItsQuota(t *testing.T) {
	t.Parallel()
	const quota = 4 << 20
	c := cluster.Start(t, 0)
	for range 3 {
		n := c.NewNode(t)
		n.Env = []string{fmt.Sprint(fault.StateQuota, "=", quota)}
		n.Launch(t)
	}
	c.AwaitReady(t)
	conn := c.Nodes[1].Connect(t)
	mustExec(t, conn, "CREATE TABLE t (n int)")
	const rounds = 40
	churn := func() {
		for range rounds {
			mustExec(t, conn, wideView("v", 200_000), "INSERT INTO t VALUES (1)")
		}
	}
	wantAlarms := func(nodes []*cluster.Node, before float64) (alarms float64) {
		t.Helper()
		for _, n := range nodes {
			alarms += n.Metric(t, "hyades_state_quota_alarms_total")
			if size := n.Metric(t, "hyades_state_file_bytes"); size > 2*quota {
				t.Errorf("%s has %.0f bytes of etcd", n.Name, size)
			}
		}
		if alarms <= before {
			t.Error("the quota was never reached")
		}
		return alarms
	}
	churn()
	wantAlarms(c.Nodes, 0)
	// A voter that is down holds nobody up, and is cleaned when it is back.
	before := c.Nodes[0].Metric(t, "hyades_state_quota_alarms_total") + c.Nodes[1].Metric(t, "hyades_state_quota_alarms_total")
	c.Nodes[2].Kill()
	churn()
	wantAlarms(c.Nodes[:2], before)
	c.Nodes[2].Restart(t)
	conn = c.Nodes[2].Connect(t)
	churn()
	wantText(t, conn, "SELECT count(*) FROM t", fmt.Sprint(3*rounds))
}

// fill runs statements until one is refused for a limit, and returns how many were not.
func fill(t *testing.T, conn *pgx.Conn, message string, statement func(i int) string) int {
	t.Helper()
	for i := range 1000 {
		_, err := tryText(t.Context(), conn, statement(i))
		if err == nil {
			continue
		}
		if sqlState(err) != "54000" || !strings.Contains(err.Error(), message) {
			t.Fatalf("statement %d: %v", i, err)
		}
		return i
	}
	t.Fatalf("nothing was refused with %q", message)
	return 0
}

func TestNoUserCanFillTheState(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 1, "--memory", "256MiB")
	n := c.Nodes[0]
	admin := n.Connect(t)
	mustExec(t, admin, "CREATE USER ana PASSWORD 'pw'; CREATE USER bob PASSWORD 'pw'; CREATE SCHEMA ana AUTHORIZATION ana; CREATE TABLE t (n int)")
	ana, bob := mustLogIn(t, n, "ana", "pw"), mustLogIn(t, n, "bob", "pw")

	large := noise(1<<20 + 1)
	for _, statement := range []string{
		"CREATE TEMP TABLE big (v text DEFAULT '%s')", "CREATE VIEW ana.big AS SELECT '%s' AS v",
	} {
		wantError(t, ana, fmt.Sprintf(statement, large), "54000", "limit of 1 MiB")
	}
	columns := make([]string, 200)
	for i := range columns {
		columns[i] = fmt.Sprintf("c%d int", i)
	}
	mustExec(t, ana, "CREATE TABLE ana.wide ("+strings.Join(columns, ", ")+")")
	fill(t, ana, "limit of 1 MiB", func(i int) string { return fmt.Sprintf("COMMENT ON COLUMN ana.wide.c%d IS '%s'", i, large[:16_000]) })
	temporary := func(i int) string {
		return fmt.Sprintf("CREATE TEMP TABLE t%d (v text DEFAULT '%s')", i, large[:200_000])
	}
	fill(t, ana, `temporary definitions of role "ana" would be larger than the limit of 1 MiB`, temporary)
	wantError(t, mustLogIn(t, n, "ana", "pw"), temporary(0), "54000", "temporary definitions")
	fill(t, ana, "definitions of all roles but superusers would be larger than the limit of 6 MiB", func(i int) string { return wideView(fmt.Sprint("ana.v", i), 500_000) })
	fill(t, bob, "all roles but superusers", temporary)
	mustExec(t, admin, temporary(0), "CREATE TABLE days (n int) WITH (zone = 'n')")
	for _, bytes := range []int{100_000, 5000, 1} {
		fill(t, admin, "cluster's definitions would be larger than the limit of 8 MiB", func(i int) string { return wideView(fmt.Sprintf("v%d_%d", bytes, i), bytes) })
	}
	if size := n.Metric(t, "hyades_definition_bytes"); size > 8<<20 || size < 7<<20 {
		t.Errorf("the definitions have %.0f bytes", size)
	}
	mustExec(t, admin, "INSERT INTO days SELECT generate_series(1, 20)", "ALTER USER bob VALID UNTIL '2000-01-01'")
	mustExec(t, admin, "INSERT INTO t VALUES (1)", "TRUNCATE t", "DROP TABLE t", "DROP SCHEMA ana CASCADE", "CREATE TABLE t (n int)")

	// What has been dropped leaves the file too.
	mustExec(t, admin, "DROP SCHEMA public CASCADE", "CREATE TEMP TABLE busy (n int)")
	cluster.Eventually(t, "etcd's file to shrink", func() error {
		mustExec(t, admin, "INSERT INTO busy VALUES (1)") // only a write has etcd count its free pages
		if size := n.Metric(t, "hyades_state_file_bytes"); size > 4<<20 {
			return fmt.Errorf("it has %.0f bytes", size)
		}
		return nil
	})
}
