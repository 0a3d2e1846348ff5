package test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hyades/test/cluster"
	"hyades/test/need"
)

// liveOutput starts a program, and returns a check of the next lines that it prints.
func liveOutput(t *testing.T, cmd *exec.Cmd) (expect func(lines ...string)) {
	out, err := cmd.StdoutPipe()
	cmd.Stderr = cmd.Stdout
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	in := bufio.NewScanner(out)
	return func(lines ...string) {
		t.Helper()
		for _, want := range lines {
			_ = out.(*os.File).SetReadDeadline(time.Now().Add(cluster.Timeout))
			if !in.Scan() || in.Text() != want {
				t.Fatalf("%s printed %q (%v), want %q", cmd.Args[1], in.Text(), in.Err(), want)
			}
		}
	}
}

func TestSubscriptionsOutliveTheirNode(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3)
	conn := c.Nodes[0].Connect(t)
	mustExec(t, conn, "CREATE STREAM s (n int)", "INSERT INTO s VALUES (0)")
	u := cliUser{t: t, url: strings.Replace(c.Nodes[2].URL(), c.Nodes[2].Address(), c.Nodes[2].Address()+","+c.Nodes[1].Address(), 1)}
	expect := liveOutput(t, u.command("subscribe", "s", "--where", "n <> 2", "--limit", "3", "--as", "cli"))
	expect("_offset,n", "NOTICE: subscribed from offset 1")
	mustExec(t, conn, "INSERT INTO s VALUES (1)")
	expect("1,1")
	c.Nodes[2].Kill()
	cluster.Eventually(t, "an append", func() error {
		_, err := tryText(t.Context(), conn, "INSERT INTO s VALUES (2), (3), (4), (5)")
		return err
	})
	expect("NOTICE: subscribed from offset 2", "3,3", "4,4")
	awaitText(t, conn, "SELECT next_offset FROM system.subscriptions", "5")
	if got := u.ok("subscribe", "s", "--as", "cli", "--limit", "1", "--format", "json"); got != `{"_offset":5,"n":5}`+"\n" {
		t.Errorf("a named subscription went on with %q", got)
	}
	if got := u.ok("sql", "-c", "COPY (SUBSCRIBE s FROM 0 LIMIT 1) TO STDOUT"); got != "0\t0\n" {
		t.Errorf("COPY gave %q", got)
	}
	u.fails("never ends", "sql", "-c", "SUBSCRIBE s")
	u.fails("does not exist", "subscribe", "nothing")
}

func TestSubscriptionThroughPsql(t *testing.T) {
	t.Parallel()
	psql, stdbuf := need.PostgresProgram(t, "psql"), need.Program(t, "stdbuf")
	n := cluster.Start(t, 1).Nodes[0]
	conn := n.Connect(t)
	mustExec(t, conn, "CREATE STREAM s (n int)")
	expect := liveOutput(t, exec.CommandContext(t.Context(), stdbuf, "-oL", psql, "-X", n.URL(), "-c", "COPY (SUBSCRIBE s) TO STDOUT"))
	expect("NOTICE:  subscribed from offset 0")
	mustExec(t, conn, "INSERT INTO s VALUES (7)")
	expect("0\t7")
	mustExec(t, conn, "DROP STREAM s")
	expect("ERROR:  the stream has been dropped")
}

func TestSlowSubscriberAndRetention(t *testing.T) {
	t.Parallel()
	n := cluster.Start(t, 1).Nodes[0]
	conn, slow := n.Connect(t), n.Connect(t)
	mustExec(t, conn, "CREATE STREAM s (filler text)", "CREATE STREAM aged (n int) WITH (retention = '1 second')", "INSERT INTO aged VALUES (1), (2)")
	rows := slow.PgConn().ExecParams(t.Context(), "SUBSCRIBE s FROM 0", nil, nil, nil, nil)
	for range 20 { // far more than any socket holds
		mustExec(t, conn, "INSERT INTO s SELECT repeat('x', 500) FROM generate_series(1, 5000)")
	}
	mustExec(t, conn, "ALTER STREAM s SET (retention = '10 rows')")
	awaitText(t, conn, "SELECT min(_offset), count(*) FROM s", "99990|10")
	for next := 0; rows.NextRow(); next++ {
		if got := string(rows.Values()[0]); got != fmt.Sprint(next) {
			t.Fatalf("offset %s came in place of %d", got, next)
		}
	}
	if _, err := rows.Close(); sqlState(err) != "72000" {
		t.Fatalf("a subscriber that retention overtook ended with %v", err)
	}
	wantError(t, conn, "SUBSCRIBE s FROM 99989", "72000", "removed by its retention")
	awaitText(t, conn, "SELECT count(*) FROM aged", "0")
	mustExec(t, conn, "ALTER STREAM aged RESET (retention)", "INSERT INTO aged VALUES (3)")
	wantText(t, conn, "SUBSCRIBE aged FROM OLDEST LIMIT 1", "2|3")
}

func TestTemporaryTablesGoWithTheirSession(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3)
	const count = "SELECT count(DISTINCT table_name) FROM system.zones"
	conn, closed, killed := c.Nodes[0].Connect(t), c.Nodes[1].Connect(t), c.Nodes[2].Connect(t)
	mustExec(t, closed, "CREATE TEMP TABLE a AS SELECT 1 AS n", "CREATE TEMP TABLE b AS SELECT 2 AS n", "SHARE b AS kept")
	mustExec(t, killed, "CREATE TEMP TABLE a AS SELECT 1 AS n")
	files := len(c.Nodes[0].TableFiles(t))
	wantError(t, conn, "SELECT * FROM "+queryText(t, closed, "SELECT relnamespace::regnamespace FROM pg_class WHERE relname = 'a' AND pg_table_is_visible(oid)")+".a", "42P01", "")
	_ = closed.Close(t.Context())
	c.Nodes[2].Restart(t)
	cluster.Eventually(t, "the files to go", func() error {
		if now := len(c.Nodes[0].TableFiles(t)); now != files/3 {
			return fmt.Errorf("%d of %d are left", now, files)
		}
		return nil
	})
	wantText(t, conn, count, "1")
	wantText(t, conn, "TABLE kept", "2")
}

func TestExampleOfTwoWritersAndOneEngine(t *testing.T) {
	t.Parallel()
	for _, kill := range []bool{false, true} {
		t.Run(fmt.Sprint("kill=", kill), func(t *testing.T) {
			c := cluster.Start(t, 3)
			cliUser{t: t, url: c.Nodes[0].URL()}.ok("sql", "-f", "../examples/streams/setup.sql")
			awaitText(t, c.Nodes[0].Connect(t), "SELECT state FROM system.engines", "running")
			owner, others := splitNodes(c, queryText(t, c.Nodes[0].Connect(t), "SELECT node FROM system.engines"))
			var writers []*exec.Cmd
			for i, symbols := range [][]string{{"A", "B"}, {"C", "D"}} {
				cmd := exec.CommandContext(t.Context(), "sh", "../examples/streams/write.sh", symbols[0], symbols[1])
				cmd.Env, cmd.Stderr = append(os.Environ(), "HYADES="+cluster.Binary(t), "HYADES_URL="+others[i].URL()), t.Output()
				if err := cmd.Start(); err != nil {
					t.Fatal(err)
				}
				writers = append(writers, cmd)
			}
			conn := others[0].Connect(t)
			if kill {
				awaitText(t, conn, "SELECT count(*) >= 4000 FROM factors", "t")
				owner.Kill()
			}
			for _, cmd := range writers {
				if err := cmd.Wait(); err != nil {
					t.Fatal(err)
				}
			}
			awaitText(t, conn, "SELECT lag, state FROM system.engines", "0|running")
			// A symbol's prices rise by 2, so each mean is a different price.
			wantText(t, conn, "SELECT count(*), count(*) - count(factor1), count(DISTINCT (sym, factor1::int)), sum(factor1 - floor(factor1)) FROM factors", "10000|8|9996|0")
		})
	}
}

func splitNodes(c *cluster.Cluster, name string) (named *cluster.Node, others []*cluster.Node) {
	for _, n := range c.Nodes {
		if n.Name == name {
			named = n
		} else {
			others = append(others, n)
		}
	}
	return named, others
}

func TestBackupCarriesStreamsAndEngines(t *testing.T) {
	t.Parallel()
	from, to := cluster.Start(t, 1).Nodes[0], cluster.Start(t, 1).Nodes[0]
	conn := from.Connect(t)
	mustExec(t, conn, "CREATE STREAM s (n int) WITH (retention = '2 rows')", "CREATE ENGINE e ON s INTO o AS SELECT cumsum(n) AS total",
		"INSERT INTO s VALUES (1), (2), (3), (4)", "CREATE TEMP TABLE passing (n int)")
	awaitText(t, conn, "SELECT min(_offset) FROM s", "2")
	mustExec(t, conn, "INSERT INTO s VALUES (5)", "SUBSCRIBE o AS reader FROM 0 LIMIT 5", "ACKNOWLEDGE o AS reader THROUGH 4")
	path := filepath.Join(t.TempDir(), "backup")
	cliUser{t: t, url: from.URL()}.ok("backup", path)
	cliUser{t: t, url: to.URL()}.ok("restore", path)
	conn = to.Connect(t)
	mustExec(t, conn, "INSERT INTO s VALUES (6)")
	wantText(t, conn, "SUBSCRIBE o AS reader LIMIT 1", "5|21")
	wantText(t, conn, "SELECT max(_offset) FROM s", "5")
	wantText(t, conn, "SELECT count(*) FROM pg_class WHERE relname = 'passing'", "0")
}
