package test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"hyades/test/cluster"
	"hyades/test/need"
)

// busyNodes runs step again and again through each of some nodes, and counts the calls that
// succeed. The function that it returns stops them.
func busyNodes(t *testing.T, nodes []*cluster.Node, step func(*pgx.Conn) error) (done *atomic.Int64, stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	done = new(atomic.Int64)
	var group sync.WaitGroup
	for _, n := range nodes {
		group.Go(func() {
			keepRunning(ctx, t, n.URL(), func(conn *pgx.Conn) error {
				err := step(conn)
				if err == nil {
					done.Add(1)
				}
				return err
			})
		})
	}
	stop = func() {
		cancel()
		group.Wait()
	}
	t.Cleanup(stop)
	return done, stop
}

func TestDefinitionsChangeWhileRowsArrive(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3)
	conn := c.Nodes[0].Connect(t)
	mustExec(t, conn, "CREATE TABLE parent (id int PRIMARY KEY)", "INSERT INTO parent SELECT generate_series(0, 6)",
		"CREATE TABLE t (id serial, k int, tag text, junk int DEFAULT 1) WITH (hash = 'id')")
	var next atomic.Int64
	rows, stop := busyNodes(t, c.Nodes[1:], func(conn *pgx.Conn) error {
		n := next.Add(1)
		_, err := tryText(t.Context(), conn, fmt.Sprintf("INSERT INTO t (k, tag) VALUES (%d, 'tag %d')", n%7, n))
		return err
	})
	for _, change := range []string{
		"CREATE INDEX by_k ON t (k) INCLUDE (tag)",
		"ALTER TABLE t ADD UNIQUE (tag), ADD PRIMARY KEY (id), ADD CHECK (k < 7), ADD FOREIGN KEY (k) REFERENCES parent",
		"ALTER TABLE t DROP junk",
		"ALTER TABLE t ADD extra int DEFAULT 5, ALTER id TYPE bigint",
		"ALTER TABLE t SET (hash = 'k', zones = 5)",
	} {
		awaitMore(t, rows, 6)
		mustExec(t, conn, change)
	}
	awaitMore(t, rows, 6)
	stop()
	n := rows.Load()
	wantText(t, conn, "SELECT count(*), count(DISTINCT id), count(DISTINCT tag), sum(extra) FROM t", fmt.Sprintf("%d|%[1]d|%[1]d|%d", n, 5*n))
	wantText(t, conn, "SELECT index_name, row_count FROM system.indexes ORDER BY 1", fmt.Sprintf("by_k|%d\nt_pkey|%[1]d\nt_tag_key|%[1]d", n))
	for i := int64(1); i <= n; i += 1 + n/20 {
		wantError(t, conn, fmt.Sprintf("INSERT INTO t (k, tag) VALUES (%d, 'tag %d')", (i+1)%7, i), "23505", "t_tag_key")
	}
}

// Whichever of a constraint and a row that breaks it comes second must fail.
func TestAConstraintRacesARowThatBreaksIt(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3)
	definer, writer := c.Nodes[0].Connect(t), c.Nodes[1].Connect(t)
	mustExec(t, definer, "CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1)")
	actions := []string{"ADD UNIQUE (a)", "ADD CHECK (b = 1)", "ADD FOREIGN KEY (b) REFERENCES parent", "ALTER c SET NOT NULL"}
	for round := range 3 * len(actions) {
		table := fmt.Sprint("t", round)
		mustExec(t, definer, fmt.Sprintf("CREATE TABLE %s (a int, b int, c int) WITH (hash = 'b'); INSERT INTO %[1]s VALUES (1, 1, 1)", table))
		var inserted error
		var group sync.WaitGroup
		group.Go(func() { _, inserted = tryText(t.Context(), writer, "INSERT INTO "+table+" VALUES (1, 2, NULL)") })
		_, altered := tryText(t.Context(), definer, "ALTER TABLE "+table+" "+actions[round%len(actions)])
		group.Wait()
		if states := sqlState(inserted) + sqlState(altered); len(states) != 5 || !strings.HasPrefix(states, "23") {
			t.Fatalf("%s: got %v, and from the insert %v", actions[round%len(actions)], altered, inserted)
		}
	}
}

func TestColumnsChangeWhileANodeIsDown(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3)
	conn, away := c.Nodes[0].Connect(t), c.Nodes[2]
	mustExec(t, conn, "CREATE TABLE t (id int PRIMARY KEY, gone text, kept int, last int)", "CREATE INDEX ON t (kept)",
		"INSERT INTO t SELECT i, 'old', i, 0 FROM generate_series(1, 100) AS i", "CREATE TABLE u AS SELECT id, kept FROM t")
	away.Kill()
	mustExec(t, conn, "INSERT INTO t VALUES (101, 'missed', 101, 0)", "ALTER TABLE t DROP gone, DROP last", "ALTER TABLE t RENAME kept TO gone",
		"INSERT INTO t VALUES (102, 102)", "INSERT INTO t SELECT i, i FROM generate_series(103, 30000) AS i", "DELETE FROM t WHERE id = 1",
		"ALTER TABLE u DROP kept", "ALTER TABLE u ADD kept text")
	away.Relaunch(t)
	away.AwaitReady(t)
	awaitText(t, conn, "SELECT table_name, sum(row_count) FROM system.zones WHERE node = 'n3' AND state = 'ready' GROUP BY 1 ORDER BY 1",
		"t|29999\nt_kept_idx|29999\nu|100")
	back := away.Connect(t)
	wantText(t, back, "SELECT count(*), sum(gone - id), min(gone) FROM t", "29999|0|2")
	wantText(t, back, "SELECT * FROM t WHERE gone IN (101, 102) ORDER BY id", "101|101\n102|102")
	wantText(t, back, "SELECT count(*), count(kept) FROM u", "100|0")
}

func TestNoValueOfASequenceIsGivenTwice(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3)
	conn := c.Nodes[0].Connect(t)
	mustExec(t, conn, "CREATE SEQUENCE q")
	var given sync.Map
	var calls atomic.Int64
	draws, stop := busyNodes(t, append(c.Nodes[:3:3], c.Nodes[2]), func(conn *pgx.Conn) error {
		values, err := tryText(t.Context(), conn, fmt.Sprintf("SELECT nextval('q') FROM generate_series(0, %d)", calls.Add(1)%3*200))
		for value := range strings.FieldsSeq(values) {
			if _, twice := given.LoadOrStore(value, true); twice {
				return fmt.Errorf("%s was given twice", value)
			}
		}
		return err
	})
	for _, victim := range c.Nodes[1:] {
		awaitMore(t, draws, 60)
		victim.Kill()
		awaitMore(t, draws, 20)
		victim.Relaunch(t)
		victim.AwaitReady(t)
	}
	awaitMore(t, draws, 60)
	stop()

	// A load takes blocks, and leaves its node with spare values, which setval and RESTART make void.
	other := c.Nodes[1].Connect(t)
	mustExec(t, conn, "CREATE TABLE t (id serial, n int) WITH (hash = 'id')")
	if _, err := conn.PgConn().CopyFrom(t.Context(), strings.NewReader(strings.Repeat("1\n", 200000)), "COPY t (n) FROM STDIN"); err != nil {
		t.Fatal(err)
	}
	wantText(t, conn, "SELECT min(id), max(id), count(DISTINCT id), currval('t_id_seq') FROM t", "1|200000|200000|200000")
	wantText(t, conn, "SELECT last_value > 200000 FROM system.sequences WHERE table_name = 't'", "t")
	wantText(t, conn, "SELECT nextval('t_id_seq')", "200001")
	mustExec(t, other, "SELECT setval('t_id_seq', 5)")
	wantText(t, conn, "SELECT min(nextval) FROM (SELECT nextval('t_id_seq') FROM generate_series(1, 10000))", "6")
	mustExec(t, other, "ALTER SEQUENCE t_id_seq RESTART WITH 3")
	wantText(t, conn, "SELECT nextval('t_id_seq')", "3")
}

func TestChinookLoadsThroughPsql(t *testing.T) {
	t.Parallel()
	dump, err := os.ReadFile(need.Shared(t, "data/chinook/Chinook_PostgreSql.sql"))
	if err != nil {
		t.Fatal(err)
	}
	program := need.Program(t, "psql")
	c := cluster.Start(t, 3)
	psql := exec.CommandContext(t.Context(), program, "-Xq", "-v", "ON_ERROR_STOP=1", c.Nodes[0].URL())
	psql.Stdin = strings.NewReader(string(dump[strings.Index(string(dump), "CREATE TABLE"):]))
	if out, err := psql.CombinedOutput(); err != nil || len(out) > 0 {
		t.Fatalf("%v\n%s", err, out)
	}
	conn := c.Nodes[1].Connect(t)
	wantText(t, conn, "SELECT count(*), sum(row_count) FROM system.tables", "11|15607")
	wantText(t, conn, "SELECT type, count(*) FROM system.constraints GROUP BY 1 ORDER BY 1", "FOREIGN KEY|11\nPRIMARY KEY|11")
	wantText(t, conn, "SELECT count(*) FROM system.indexes i JOIN system.tables t USING (table_name, row_count)", "11")
	wantText(t, conn, "SELECT sum(total), (SELECT sum(unit_price * quantity) FROM invoice_line) FROM invoice", "2328.60|2328.60")
	wantError(t, conn, "DELETE FROM artist WHERE name = 'AC/DC'", "23503", "album_artist_id_fkey")
	wantError(t, conn, "INSERT INTO playlist_track VALUES (1, 1)", "23505", "playlist_track_pkey")
}
