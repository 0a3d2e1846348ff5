package test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"hyades/internal/base/fault"
	"hyades/test/cluster"
)

var tenfold = flag.Bool("tenfold", false, "load, update and delete ten times a node's memory")

func wantSound(t *testing.T, c *cluster.Cluster) {
	t.Helper()
	awaitHealthy(t, c)
	if o := (cliUser{t: t, url: c.Nodes[0].URL()}).run("", "sql", "-c", "CHECK CLUSTER"); o.code != 0 || strings.Contains(o.complaints, "WARNING") {
		t.Fatalf("%+v", o)
	}
}

func TestIdleCursorsCostNoInsert(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3, "--memory", "512MB")
	conn := c.Nodes[0].Connect(t)
	var columns []string
	for i := range 21 {
		columns = append(columns, fmt.Sprintf("md5((g + %d)::text) AS c%[1]d", i))
	}
	rows := func(n int) string {
		return fmt.Sprintf("SELECT %s FROM generate_series(1, %d) g", strings.Join(columns, ", "), n)
	}
	mustExec(t, conn, "CREATE TABLE t AS "+rows(5000), "CREATE TABLE big AS SELECT id, md5(id::text) AS v FROM generate_series(1, 600000) id")
	var readers []*pgx.Conn
	for _, n := range c.Nodes {
		reader := n.Connect(t)
		readers = append(readers, reader)
		mustExec(t, reader, "BEGIN")
		for i := range 7 {
			mustExec(t, reader, fmt.Sprintf("DECLARE c%d CURSOR FOR SELECT id, repeat(v, 10) FROM big ORDER BY v; FETCH 1 FROM c%[1]d", i))
		}
	}
	mustExec(t, conn, "INSERT INTO t "+rows(20_000))
	for _, reader := range readers {
		mustExec(t, reader, "COMMIT")
	}
	mustExec(t, conn, "INSERT INTO t "+rows(1), "INSERT INTO t "+rows(10), "INSERT INTO t "+rows(1000))
	for _, n := range c.Nodes {
		n.WantWithinMemory(t)
		n.Restart(t)
		wantText(t, n.Connect(t), "SELECT count(c20) FROM t", "26011")
	}
	wantSound(t, c)
}

func TestALargeDeleteAndUpdateFitASmallNode(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 1, "--memory", "512MB")
	n := c.Nodes[0]
	conn := n.Connect(t)
	mustExec(t, conn, "CREATE TABLE big (id bigint, v int)", "INSERT INTO big SELECT g, 1 FROM generate_series(1, 10000000) g")
	mustExec(t, conn, "DELETE FROM big WHERE id % 10 > 0")
	wantText(t, conn, "SELECT count(*), min(id) FROM big", "1000000|10")
	mustExec(t, conn, "UPDATE big SET v = 2")
	wantText(t, conn, "SELECT count(*), sum(v) FROM big", "1000000|2000000")
	cluster.Eventually(t, "the vacuum", func() error { return wantMetric(t, n, "hyades_vacuumed_rows_total", 10_000_000) })
	wantSound(t, c)
	n.WantWithinMemory(t)
}

// Each shape is ten times the node's memory. A row of the narrow one has 48 bytes, apart from its identity and revisions.
func TestTenTimesTheMemory(t *testing.T) {
	if !*tenfold {
		t.Skip("run it with make tenfold")
	}
	const memory = 512 << 20
	shapes := []struct {
		name, value string
		bytes       int
	}{
		{"narrow", "md5(g::text)", 48},
		{"wide", "repeat(md5(g::text), 32)", 1040},
		{"large values", "", 1 << 20}, // by COPY, since a query would compute 2,048 of them at once
	}
	for _, shape := range shapes {
		t.Run(shape.name, func(t *testing.T) {
			c := cluster.Start(t, 1, "--memory", "512MiB")
			n, rows := c.Nodes[0], 10*memory/shape.bytes/10*10+10
			conn := n.Connect(t)
			step := func(statement, check, want string) {
				if strings.HasPrefix(statement, "COPY") {
					copyLargeValues(t, conn, statement, rows)
				} else if _, err := conn.Exec(t.Context(), statement); err != nil {
					t.Fatalf("%s: %v", statement, err)
				}
				awaitText(t, conn, check, want)
				t.Logf("%.20s", statement)
				n.WantWithinMemory(t)
			}
			const check = "SELECT count(*), sum(v), sum(octet_length(payload) + 16) >= 10::bigint * 512 * 1024 * 1024 FROM big"
			mustExec(t, conn, "CREATE TABLE big (id bigint, v bigint DEFAULT 1, payload text)")
			load := "COPY big (id, payload) FROM STDIN"
			if shape.value != "" {
				load = fmt.Sprintf("INSERT INTO big SELECT g, 1, %s FROM generate_series(1, %d) g", shape.value, rows)
			}
			step(load, check, fmt.Sprintf("%d|%[1]d|t", rows))
			step("UPDATE big SET v = 2", check, fmt.Sprintf("%d|%d|t", rows, 2*rows))
			step("DELETE FROM big WHERE id > 10", check, "10|20|f")
			wantSound(t, c)
		})
	}
}

func TestALoadOutlastsQueriesThatTakeAllTheMemory(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 1, "--memory", "512MB")
	n := c.Nodes[0]
	conn := n.Connect(t)
	mustExec(t, conn, "CREATE TABLE t (id bigint, v text)")
	loading, loaded := context.WithCancel(t.Context())
	var hogs sync.WaitGroup
	refused := make([]int, 2)
	for i := range refused {
		hog := n.Connect(t)
		hogs.Go(func() {
			for loading.Err() == nil || refused[i] == 0 {
				_, err := tryText(t.Context(), hog, "SELECT cardinality(array_agg(g::text || 'some more text')) FROM generate_series(1, 100000000) g")
				if sqlState(err) != "53200" {
					t.Errorf("the query that cannot fit: %v", err)
					return
				}
				refused[i]++
			}
		})
	}
	defer hogs.Wait()
	defer loaded()
	const rounds, rows = 5, 300_000
	var text strings.Builder
	for id := range rows {
		fmt.Fprintf(&text, "%d\t%x\n", id, uint64(id)*0x9e3779b97f4a7c15)
	}
	for range rounds {
		_, err := conn.PgConn().CopyFrom(t.Context(), strings.NewReader(text.String()), "COPY t FROM STDIN")
		must(t, err)
		mustExec(t, conn, "INSERT INTO t VALUES (-1, 'one')")
	}
	loaded()
	hogs.Wait()
	want := fmt.Sprintf("%d|%d", rounds*(rows+1), rows+1)
	wantText(t, conn, "SELECT count(*), count(DISTINCT id) FROM t", want)
	t.Logf("%v files were reopened, and %v queries evicted", n.Metric(t, "hyades_reopened_files_total"), n.Metric(t, "hyades_evicted_queries_total"))
	n.WantWithinMemory(t)
	n.Restart(t)
	wantText(t, n.Connect(t), "SELECT count(*), count(DISTINCT id) FROM t", want)
	wantSound(t, c)
}

func TestManyColumnsLoadOrAreRefused(t *testing.T) {
	t.Parallel()
	const columns, rows = 1500, 3000
	var definitions []string
	for i := range columns {
		definitions = append(definitions, fmt.Sprintf("c%d %s", i, []string{"bigint", "text"}[i%2]))
	}
	var text strings.Builder
	for row := range rows {
		for i := range columns - 1 {
			fmt.Fprint(&text, row*i, "\t")
		}
		text.WriteString("last\n")
	}
	n := cluster.Start(t, 1, "--memory", "256MiB").Nodes[0]
	conn := n.Connect(t)
	mustExec(t, conn, "CREATE TABLE wide ("+strings.Join(definitions, ", ")+")")
	load := func() error {
		_, err := conn.PgConn().CopyFrom(t.Context(), strings.NewReader(text.String()), "COPY wide FROM STDIN")
		return err
	}

	// The smallest node cannot store even one such row, and must say so before it commits.
	if err := load(); sqlState(err) != "53200" {
		t.Fatalf("got %v", err)
	}
	wantError(t, conn, "INSERT INTO wide (c0) VALUES (1)", "53200", "--memory")
	wantText(t, conn, "SELECT count(*) FROM wide", "0")

	must(t, n.Stop())
	n.Flags = []string{"--data", n.Dir, "--memory", "512MiB"}
	n.Launch(t)
	n.AwaitReady(t)
	conn = n.Connect(t)
	must(t, load())
	mustExec(t, conn, "INSERT INTO wide (c0) VALUES (1)")
	n.WantWithinMemory(t)
	n.Restart(t)
	wantText(t, n.Connect(t), "SELECT count(*), sum(c2), max(c1499) FROM wide", fmt.Sprintf("%d|%d|last", rows+1, rows*(rows-1)))
}

// copyLargeValues gives a COPY numbered values of 1 MB, and returns their count and their size.
func copyLargeValues(t *testing.T, conn *pgx.Conn, statement string, rows int) string {
	t.Helper()
	body := strings.Repeat("0123456789abcdef", 1<<16)
	lines := make([]io.Reader, 0, 3*rows)
	for id := range rows {
		lines = append(lines, strings.NewReader(fmt.Sprint(id+1, "\t", id%10)), strings.NewReader(body), strings.NewReader("\n"))
	}
	_, err := conn.PgConn().CopyFrom(t.Context(), io.MultiReader(lines...), statement)
	must(t, err)
	return fmt.Sprintf("%d|%d", rows, rows*(len(body)+1))
}

func TestLargeValuesLoadPastTheMemory(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 1, "--memory", "1GB")
	conn := c.Nodes[0].Connect(t)
	mustExec(t, conn, "CREATE TABLE docs (id int, body text)")
	const rows = 2048
	want := copyLargeValues(t, conn, "COPY docs FROM STDIN", rows)
	wantText(t, conn, "SELECT count(*), sum(octet_length(body)) FROM docs", want)
	// Neither the old rows' identities nor the index's entries may keep the values in memory while they wait.
	mustExec(t, conn, "CREATE INDEX ON docs (id)", "UPDATE docs SET id = -id WHERE id <= 1400")
	wantText(t, conn, "SELECT count(*) FROM docs WHERE id < 0", "1400")
	c.Nodes[0].WantWithinMemory(t)
}

func TestLargeValuesAreWrittenBesideAnOldReader(t *testing.T) {
	t.Parallel()
	n := cluster.Start(t, 1, "--memory", "512MB").Nodes[0]
	conn, reader := n.Connect(t), n.Connect(t)
	mustExec(t, conn, "CREATE TABLE docs (id int, body text)", "INSERT INTO docs SELECT g, '' FROM generate_series(1, 3000) g")
	// Once a commit has followed this query's snapshot, the engine cannot checkpoint the file.
	reading, stop := context.WithCancel(t.Context())
	defer stop()
	read := make(chan error)
	go func() {
		_, err := tryText(reading, reader, "SELECT count(pg_sleep(0.1 + id * 0)::text) FROM docs")
		read <- err
	}()
	queryAwaitMetric(t, n, "fragments_running", 1)
	mustExec(t, conn, "UPDATE docs SET body = NULL")
	const rows = 500
	want := copyLargeValues(t, conn, "COPY docs FROM STDIN", rows)
	const sum = "SELECT count(body), sum(octet_length(body)) FROM docs"
	wantText(t, conn, sum, want)
	must(t, wantMetric(t, n, "hyades_reopened_files_total", 0))
	stop()
	if err := <-read; !errors.Is(err, context.Canceled) {
		t.Fatalf("the reader got %v", err)
	}
	n.WantWithinMemory(t)
	must(t, n.Stop())
	n.Restart(t)
	wantText(t, n.Connect(t), sum, want)
}

func TestACopyGoesOnFromAnyPieceOfALargeCommit(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 1, "--memory", "256MiB")
	n := c.Nodes[0]
	mustExec(t, n.Connect(t), "CREATE TABLE t (k bigint, v bigint) WITH (hash = 'k')")
	steps := []struct{ statement, want string }{
		{"INSERT INTO t SELECT k, 1 FROM generate_series(1, 900000) k", "900000|900000"},
		{"UPDATE t SET v = 2 WHERE k > 300000", "900000|1500000"},
	}
	// With one node, only the commit's own staged rows can finish what the crash left.
	for _, step := range steps {
		n.Arm(t, fault.PieceApplied, fault.Crash)
		_, _ = tryText(t.Context(), n.Connect(t), step.statement) // the node dies after the commit
		if !n.Fired(fault.PieceApplied) {
			t.Fatalf("%s was not applied in pieces", step.statement)
		}
		n.Restart(t)
		wantText(t, n.Connect(t), "SELECT count(*), sum(v) FROM t", step.want)
	}

	// A commit that the engine reports as failed may be on disk, and must then not be made twice.
	conn := n.Connect(t)
	for i, statement := range []string{"INSERT INTO t VALUES (0, 5)", "INSERT INTO t SELECT -k, 1 FROM generate_series(1, 50000) k", "DELETE FROM t WHERE k < -10000"} {
		n.Arm(t, fault.EngineCommitted, fault.Fail)
		mustExec(t, conn, statement)
		cluster.Eventually(t, "the file to be reopened", func() error { return wantMetric(t, n, "hyades_reopened_files_total", float64(i+1)) })
	}
	wantText(t, conn, "SELECT count(*), count(DISTINCT k), sum(v) FROM t", "910001|910001|1510005")
	wantSound(t, c)
}

func TestASlowMoveHoldsNoOtherCopyUp(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3, "--move-rate", "100KB", "--keep-log", "1ms", "--replace-after", "1s")
	conn := c.Nodes[0].Connect(t)
	const rows = 2_000_000
	mustExec(t, conn, "CREATE TABLE t (k bigint, v bigint) WITH (hash = 'k')", fmt.Sprintf("INSERT INTO t SELECT k, 1 FROM generate_series(1, %d) k", rows))
	awaitHealthy(t, c)
	c.Nodes[2].Kill()
	const joining = "SELECT count(*) > 0 FROM system.zones WHERE state = 'joining'"
	awaitText(t, conn, joining, "t")
	for i := range 24 {
		through := c.Nodes[i%2].Connect(t)
		mustExec(t, through, fmt.Sprintf("INSERT INTO t VALUES (%d, 1)", -i), fmt.Sprintf("UPDATE t SET v = 2 WHERE k = %d", i+1))
		wantText(t, through, "SELECT count(*), sum(v) FROM t", fmt.Sprintf("%d|%d", rows+i+1, rows+2*(i+1)))
	}
	wantText(t, conn, joining, "t")
}
