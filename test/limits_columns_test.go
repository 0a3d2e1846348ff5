package test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"hyades/test/cluster"
)

func TestAddColumnRewritesNothing(t *testing.T) {
	t.Parallel()
	n := cluster.Start(t, 1, "--memory", "512MB").Nodes[0]
	conn, other := n.Connect(t), n.Connect(t)
	// inPlace fails the test if a table or an index starts a new file.
	inPlace := func(t *testing.T, change func()) {
		t.Helper()
		before := n.TableFiles(t)
		change()
		if after := n.TableFiles(t); slices.ContainsFunc(after, func(path string) bool { return !slices.Contains(before, path) }) {
			t.Errorf("the files %v became %v", before, after)
		}
	}

	t.Run("two million rows", func(t *testing.T) {
		mustExec(t, conn, "CREATE TABLE big AS SELECT g AS id, g * 7919 % 1000003 AS v FROM generate_series(1::bigint, 2000000) g")
		mustExec(t, other, "BEGIN", "SELECT 1")
		inPlace(t, func() {
			mustExec(t, conn, "ALTER TABLE big ADD a int", "ALTER TABLE big ADD b text NOT NULL DEFAULT 'old', ADD c bigint DEFAULT 6 * 7")
			wantText(t, conn, "SELECT count(*), count(a), min(b), sum(c) FROM big", "2000000|0|old|84000000")
			mustExec(t, conn, "ALTER TABLE big ALTER b SET DEFAULT 'new'", "INSERT INTO big (id, a, c) VALUES (0, 1, NULL)", "UPDATE big SET c = 0 WHERE id = 1")
			wantText(t, conn, "SELECT b, count(*), count(a), sum(c) FROM big GROUP BY b ORDER BY b", "new|1|1|NULL\nold|2000000|0|83999958")
		})
		wantText(t, other, "SELECT *, count(*) OVER () FROM big WHERE id < 2", "1|7919|1")
		mustExec(t, other, "COMMIT", "CHECK TABLE big")
	})

	t.Run("transactions", func(t *testing.T) {
		mustExec(t, conn, "CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)")
		inPlace(t, func() {
			// A column that was rolled back, with staged rows, leaves nothing to the next of its name.
			mustExec(t, conn, "BEGIN", "ALTER TABLE t ADD a int DEFAULT 1", "INSERT INTO t SELECT g, 2 FROM generate_series(2, 20001) g")
			wantText(t, conn, "SELECT sum(a) FROM t", "40001")
			mustExec(t, conn, "ROLLBACK", "BEGIN", "INSERT INTO t SELECT generate_series(2, 20001)", "INSERT INTO t VALUES (0)", "SAVEPOINT s",
				"ALTER TABLE t ADD a date DEFAULT '2020-01-01'", "UPDATE t SET a = a + 1", "ROLLBACK TO s", "ALTER TABLE t ADD a text DEFAULT 'x'")
			wantText(t, conn, "SELECT a, count(*) FROM t GROUP BY a", "x|20002")
			// A write that commits first is no conflict, and gets the default.
			mustExec(t, other, "INSERT INTO t VALUES (-1)", "BEGIN", "INSERT INTO t SELECT generate_series(30001, 50000)")
			mustExec(t, conn, "INSERT INTO t VALUES (-2, NULL), (-3, 'y')", "COMMIT")
			wantText(t, other, "SELECT count(*) FROM t", "20002")
			wantError(t, other, "COMMIT", "40001", "concurrent change")
		})
		wantText(t, other, "SELECT a, count(*) FROM t GROUP BY a ORDER BY a", "x|20003\ny|1\nNULL|1")
	})

	t.Run("constraints", func(t *testing.T) {
		wantError(t, conn, "ALTER TABLE t ADD b int NOT NULL", "23502", "contains null values")
		wantError(t, conn, "ALTER TABLE t ADD b int DEFAULT 1 UNIQUE", "23505", "t_b_key")
		wantError(t, conn, "ALTER TABLE t ADD b int DEFAULT 1 CHECK (b > 1)", "23514", "t_b_check")
		wantError(t, conn, "ALTER TABLE t ADD b int DEFAULT 99999 REFERENCES t", "23503", "t_b_fkey")
		wantError(t, conn, "ALTER TABLE t ADD b varchar(2) DEFAULT 'a' || 'bc'", "22001", "too long")
		mustExec(t, conn, "CREATE TABLE empty (id int)", "BEGIN", "ALTER TABLE empty ADD b int NOT NULL")
		mustExec(t, other, "INSERT INTO empty VALUES (1)")
		wantError(t, conn, "COMMIT", "40001", "concurrent write")
	})

	t.Run("defaults that need a rewrite", func(t *testing.T) {
		mustExec(t, conn, "ALTER TABLE t ADD r float8 DEFAULT random()", "ALTER TABLE t ADD s serial", "ALTER TABLE t ADD long text DEFAULT repeat('x', 300)")
		wantText(t, conn, "SELECT count(DISTINCT r), count(DISTINCT s), min(length(long)), count(*) FILTER (WHERE a = 'x') FROM t", "20005|20005|300|20003")
	})

	t.Run("among readers and writers", func(t *testing.T) {
		mustExec(t, conn, "CREATE TABLE busy AS SELECT g AS id, 0 AS v FROM generate_series(1, 200000) g")
		busy := func(statement string) (done *atomic.Int64, stop func()) {
			return busyNodes(t, []*cluster.Node{n}, func(conn *pgx.Conn) error {
				_, err := tryText(t.Context(), conn, statement)
				return err
			})
		}
		loads, stopLoads := busy("INSERT INTO busy (id, v) SELECT 0, 0 FROM generate_series(1, 5000)")
		updates, stopUpdates := busy("UPDATE busy SET v = v + 1 WHERE id = 1")
		_, stopReads := busy("SELECT 1 / (count(*) = 200000)::int FROM busy WHERE id > 0")
		for i := range 5 {
			mustExec(t, conn, fmt.Sprintf("ALTER TABLE busy ADD c%d int DEFAULT %[1]d", i))
			awaitMore(t, loads, 2)
		}
		stopLoads()
		stopUpdates()
		stopReads()
		rows := 200_000 + 5000*loads.Load()
		wantText(t, conn, "SELECT count(*), sum(v), sum(c0 + c1 + c2 + c3 + c4) FROM busy", fmt.Sprintf("%d|%d|%d", rows, updates.Load(), 10*rows))
		if n.Logged("a write failed") {
			t.Error("a write to the file failed")
		}
	})

	t.Run("every type", func(t *testing.T) {
		columns := []string{
			"boolean DEFAULT true", "smallint DEFAULT -32768", "real DEFAULT 0.1", "float8 DEFAULT 'NaN'", "float8 DEFAULT '-0'", "numeric DEFAULT 10.50", "numeric(30, 10) DEFAULT 1 / 3.0",
			`text DEFAULT 'it''s {file} {zones} %d $1 \ é'`, "text DEFAULT ''", "text DEFAULT NULL", "char(4) DEFAULT 'a'", "date DEFAULT '0044-03-15 BC'", "time DEFAULT '24:00'",
			"timestamp DEFAULT 'infinity'", "timestamptz DEFAULT '2020-06-01 12:00:00.000001'", "interval DEFAULT '1 month -2 days 30 hours'", `bytea DEFAULT '\x005cff27'`,
			"uuid DEFAULT 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", `json DEFAULT '{"b": 1,  "a": []}'`, `jsonb DEFAULT '{"b": 1,  "a": []}'`, "int[] DEFAULT '{1,NULL}'", "text[] DEFAULT '{}'",
			`text[] DEFAULT ARRAY['a,b', 'NULL', NULL, ' ''q"', '']`,
		}
		for i := range columns {
			columns[i] = fmt.Sprintf("c%d %s", i, columns[i])
		}
		const zone = "SET TimeZone = 'Asia/Kolkata'"
		mustExec(t, conn, zone, "CREATE TABLE born (id int, "+strings.Join(columns, ", ")+")", "INSERT INTO born VALUES (1)", "CREATE TABLE grown AS SELECT 1 AS id")
		want := queryText(t, conn, "SELECT * FROM born")
		inPlace(t, func() {
			mustExec(t, conn, "ALTER TABLE grown ADD "+strings.Join(columns, ", ADD "), "ALTER TABLE big ADD at timestamptz DEFAULT now()")
			wantText(t, conn, "SELECT * FROM grown", want)
			mustExec(t, conn, "INSERT INTO grown VALUES (1)")
		})
		wantText(t, conn, "SELECT * FROM grown", want+"\n"+want)
		at := queryText(t, conn, "SELECT DISTINCT at FROM big")
		n.WantWithinMemory(t)
		n.Kill()
		n.Relaunch(t)
		n.AwaitReady(t)
		conn := n.Connect(t)
		mustExec(t, conn, zone, "DELETE FROM big WHERE id = 0")
		wantText(t, conn, "SELECT * FROM grown", want+"\n"+want)
		wantText(t, conn, "SELECT DISTINCT at FROM big", at)
	})
}

func TestAddedColumnsReachEveryCopyAndBackup(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3, "--keep-log", "1s")
	conn, away, backups := c.Nodes[0].Connect(t), c.Nodes[2], filepath.Join(t.TempDir(), "backups")
	user := cliUser{t: t, url: c.Nodes[0].URL()}
	each := func(statements ...string) {
		t.Helper()
		for _, table := range pair {
			for _, statement := range statements {
				mustExec(t, conn, strings.ReplaceAll(statement, "@", table))
			}
		}
	}
	check := func(nodes []*cluster.Node, columns, want string) {
		t.Helper()
		for _, n := range nodes {
			conn := n.Connect(t)
			for _, table := range pair {
				wantText(t, conn, "SELECT count(*), "+columns+" FROM "+table, want)
			}
		}
	}
	checkCopies := func(columns, want string) {
		t.Helper()
		awaitHealthy(t, c)
		check(c.Nodes, columns, want)
		each("CHECK TABLE @")
		for _, n := range c.Nodes {
			if n.Logged("disagrees") || n.Logged("damaged") {
				t.Fatalf("%s had to repair a copy", n.Name)
			}
		}
	}
	createPair(t, conn)
	each("INSERT INTO @ SELECT k, 0 FROM generate_series(1, 1000) k")
	user.ok("backup", backups)

	// The peers have a column that the node has missed, and one that was never committed.
	away.Kill()
	each("BEGIN; ALTER TABLE @ ADD a text DEFAULT 'no'; INSERT INTO @ SELECT k, 0, 'never' FROM generate_series(1, 10000) k; ROLLBACK",
		"INSERT INTO @ VALUES (1001, 0)", "ALTER TABLE @ ADD a int DEFAULT 1", "INSERT INTO @ VALUES (1002, 0, 5)", "INSERT INTO @ SELECT k, 0, NULL FROM generate_series(1003, 11002) k")
	away.Relaunch(t)
	away.AwaitReady(t)
	checkCopies("count(a), sum(a)", "11002|1002|1006")
	user.ok("backup", "--incremental", backups)

	// A whole copy comes from peers that have not needed the newest column yet, and is compared with theirs.
	awaitTruncation(t, c.Nodes[0]) // which needs both copies of a zone
	away.Kill()
	each("ALTER TABLE @ ADD b int NOT NULL DEFAULT 2")
	for _, path := range away.TableFiles(t) {
		must(t, os.RemoveAll(path+".wal"))
		must(t, os.Remove(path))
	}
	away.Relaunch(t)
	away.AwaitReady(t)
	checkCopies("sum(a), sum(b)", "11002|1006|22004")

	each("CREATE INDEX ON @ (b)", "ALTER TABLE @ DROP v")
	user.ok("backup", "--incremental", backups)
	each("UPDATE @ SET b = 3 WHERE k <= 2", "DELETE FROM @ WHERE k = 1002")
	user.ok("backup", "--incremental", backups)
	checkCopies("sum(a), sum(b)", "11001|1001|22004")
	wantText(t, conn, "SELECT k FROM hashed WHERE b = 3 ORDER BY k", "1\n2")

	fresh := cluster.Start(t, 1)
	cliUser{t: t, url: fresh.Nodes[0].URL()}.ok("restore", backups)
	conn = fresh.Nodes[0].Connect(t)
	each("ALTER TABLE @ ADD c int DEFAULT 1", "INSERT INTO @ (k) VALUES (0)")
	check(fresh.Nodes, "sum(a), sum(b), sum(c)", "11002|1002|22006|11002")
}
