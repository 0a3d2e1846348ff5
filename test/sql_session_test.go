package test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"hyades/internal/base/quote"
	"hyades/test/cluster"
)

// TestSessions covers what a transcript cannot: files, concurrency, batches and start-up.
func TestSessions(t *testing.T) {
	c := cluster.Start(t, 3)
	t.Run("no statement reaches a file", func(t *testing.T) { noStatementReachesAFile(t, c.Nodes[0].Connect(t)) })
	t.Run("a batch is atomic", func(t *testing.T) { batchIsAtomic(t, c.Nodes[0].Connect(t)) })
	t.Run("a load outlasts a rewrite", func(t *testing.T) { loadOutlastsARewrite(t, c.Nodes[0].Connect(t), c.Nodes[1].Connect(t)) })
	t.Run("system.queries", func(t *testing.T) { queriesAreListed(t, c.Nodes[0].Connect(t), c.Nodes[2].Connect(t)) })
	t.Run("start-up settings", func(t *testing.T) { startupSettings(t, c.Nodes[0].URL()) })
	t.Run("metrics", func(t *testing.T) { statementsAreCounted(t, c.Nodes[1]) })
	t.Run("EXPLAIN", func(t *testing.T) { explainWritesNothing(t, c.Nodes[0].Connect(t)) })
}

func sessionExec(t *testing.T, conn *pgx.Conn, statements string) {
	t.Helper()
	if _, err := conn.PgConn().Exec(t.Context(), statements).ReadAll(); err != nil {
		t.Fatalf("%s: %v", statements, err)
	}
}

// sessionText returns a query's rows, with "|" between values and a line for each row.
func sessionText(t *testing.T, conn *pgx.Conn, query string) string {
	t.Helper()
	result := conn.PgConn().ExecParams(t.Context(), query, nil, nil, nil, nil).Read()
	if result.Err != nil {
		t.Fatalf("%s: %v", query, result.Err)
	}
	var lines []string
	for _, row := range result.Rows {
		lines = append(lines, string(bytes.Join(row, []byte("|"))))
	}
	return strings.Join(lines, "\n")
}

func sessionWant(t *testing.T, conn *pgx.Conn, query, want string) {
	t.Helper()
	if got := sessionText(t, conn, query); got != want {
		t.Errorf("%s\ngot:  %s\nwant: %s", query, got, want)
	}
}

func sessionCode(err error) string {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e.Code
	}
	return fmt.Sprint(err)
}

func noStatementReachesAFile(t *testing.T, conn *pgx.Conn) {
	dir := t.TempDir()
	in, out := filepath.Join(dir, "in.csv"), filepath.Join(dir, "out.csv")
	if err := os.WriteFile(in, []byte("contents\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	sessionExec(t, conn, "CREATE TABLE files (line text)")
	paths := strings.NewReplacer("IN", quote.String(in), "QUOTED", quote.Ident(in), "OUT", quote.String(out), "TOUCH", quote.String("touch "+out))
	for statement, want := range map[string]string{
		"copy files from IN":                                      "42501",
		"copy files to OUT":                                       "42501",
		"copy (select 1) to OUT":                                  "42501",
		"copy files from program TOUCH":                           "42501",
		"copy files to program TOUCH":                             "42501",
		"select * from QUOTED":                                    "42P01",
		"select * from IN":                                        "42601",
		"select * from read_csv(IN)":                              "42883",
		"select * from read_blob(IN)":                             "42883",
		"select pg_read_file(IN)":                                 "42883",
		"create view leak as select * from read_text(IN)":         "42883",
		"create table leak (a text default read_text(IN))":        "42883",
		"insert into files select content from read_text(IN)":     "42883",
		"explain analyze select * from read_text(IN)":             "42883",
		"prepare leak as select * from read_text(IN)":             "42883",
		"create table leak (a int) with (zone = 'getenv(''A'')')": "42883",
		"set timezone = IN":                                       "22023",
		"load IN":                                                 "0A000",
		"attach OUT":                                              "42601",
		"export database OUT":                                     "42601",
	} {
		if _, err := conn.PgConn().Exec(t.Context(), paths.Replace(statement)).ReadAll(); sessionCode(err) != want {
			t.Errorf("%s: got %v, want SQLSTATE %s", statement, err, want)
		}
	}
	sessionWant(t, conn, "SELECT count(*) FROM files", "0")
	if _, err := os.Stat(out); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a statement made %s: %v", out, err)
	}
}

func batchIsAtomic(t *testing.T, conn *pgx.Conn) {
	sessionExec(t, conn, "CREATE TABLE batched (id int NOT NULL, x numeric) WITH (hash = 'id')")
	send := func(last *int) error {
		var b pgx.Batch
		for i := range 10 {
			b.Queue("INSERT INTO batched VALUES ($1, $2)", i, "0."+strings.Repeat("1", i+1))
		}
		b.Queue("INSERT INTO batched VALUES ($1, $2)", last, "1")
		return conn.SendBatch(t.Context(), &b).Close()
	}
	if err := send(nil); sessionCode(err) != "23502" {
		t.Fatalf("a batch with a NULL key gave %v", err)
	}
	sessionWant(t, conn, "SELECT count(*) FROM batched", "0")
	if err := send(new(10)); err != nil {
		t.Fatal(err)
	}
	sessionWant(t, conn, "SELECT count(*), sum(x) FROM batched", "11|2.0987654321")
}

// heldCopy starts a COPY and returns once other sees it running. finish sends its data.
func heldCopy(t *testing.T, conn, other *pgx.Conn, statement string) (finish func(data string) error) {
	reader, writer := io.Pipe()
	done := make(chan error, 1)
	go func() {
		_, err := conn.PgConn().CopyFrom(context.WithoutCancel(t.Context()), reader, statement)
		done <- err
	}()
	t.Cleanup(func() { _ = writer.Close() })
	cluster.Eventually(t, "the COPY to be listed as running", func() error {
		if sessionText(t, other, "SELECT state FROM system.queries WHERE query = "+quote.String(statement)) != "running" {
			return errors.New("not listed")
		}
		return nil
	})
	return func(data string) error {
		_, err := io.WriteString(writer, data)
		return errors.Join(err, writer.Close(), <-done)
	}
}

func loadOutlastsARewrite(t *testing.T, conn, other *pgx.Conn) {
	sessionExec(t, conn, "CREATE TABLE loaded (x numeric); INSERT INTO loaded VALUES (1)")
	finish := heldCopy(t, conn, other, "COPY loaded FROM STDIN")
	sessionExec(t, other, "INSERT INTO loaded VALUES (0.5)")
	if err := finish("0.25\n2\n"); err != nil {
		t.Fatal(err)
	}
	sessionWant(t, other, "SELECT x FROM loaded ORDER BY x", "0.25\n0.50\n1.00\n2.00")
}

func queriesAreListed(t *testing.T, conn, other *pgx.Conn) {
	sessionExec(t, conn, "SET application_name = 'listed'")
	sessionExec(t, conn, "CREATE TABLE listed (a int)")
	if err := heldCopy(t, conn, other, "COPY listed FROM STDIN")("1\n2\n"); err != nil {
		t.Fatal(err)
	}
	for _, statement := range []string{
		"SELECT a / 0 FROM listed", "CREATE USER someone PASSWORD 'hunter2'", "ALTER ROLE someone PASSWORD 'hunter2'", "SET my.password = 'hunter2'",
	} {
		_, _ = conn.PgConn().Exec(t.Context(), statement).ReadAll() // the outcomes are checked below
	}
	const listing = "SELECT state, row_count, sqlstate, query FROM system.queries WHERE application_name = 'listed' AND query NOT LIKE '%system.queries%' ORDER BY id"
	want := strings.Join([]string{
		"done|0||CREATE TABLE listed (a int)", "done|2||COPY listed FROM STDIN", "failed||22012|SELECT a / 0 FROM listed",
		"done|0||CREATE USER", "done|0||ALTER ROLE", "done|0||SET my.password",
	}, "\n")
	sessionWant(t, other, listing, want)
	sessionWant(t, conn, listing, want)
	if all := sessionText(t, other, "SELECT * FROM system.queries"); strings.Contains(all, "hunter2") {
		t.Errorf("system.queries shows a password:\n%s", all)
	}

	sessionExec(t, conn, strings.Repeat("SHOW jit;", 600)+"SELECT '"+strings.Repeat("é", 5000)+"'")
	node := quote.String(sessionText(t, conn, "SHOW hyades.node"))
	sessionWant(t, other, "SELECT count(*), max(octet_length(query)) < 2100 FROM system.queries WHERE node = "+node, "500|t")
}

func startupSettings(t *testing.T, url string) {
	connect := func(name, value string) (*pgx.Conn, error) {
		config, err := pgx.ParseConfig(url)
		if err != nil {
			t.Fatal(err)
		}
		config.RuntimeParams[name] = value
		return pgx.ConnectConfig(t.Context(), config)
	}
	for _, bad := range [][3]string{
		{"options", "-c memory_limit=1MB", "42704"}, {"options", "-x", "42601"}, {"TimeZone", "Nowhere", "22023"},
		{"client_encoding", "LATIN1", "0A000"}, {"replication", "database", "0A000"},
	} {
		if _, err := connect(bad[0], bad[1]); sessionCode(err) != bad[2] {
			t.Errorf("%s=%s: got %v, want SQLSTATE %s", bad[0], bad[1], err, bad[2])
		}
	}
	conn, err := connect("options", `-c TimeZone=asia/tokyo --statement-timeout=1min -capplication_name=two\ words`)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	for _, step := range [][2]string{
		{"SELECT 1", "Asia/Tokyo"}, {"BEGIN; SET TIME ZONE 'Europe/Oslo'", "Europe/Oslo"}, {"ROLLBACK", "Asia/Tokyo"},
		{"SET TIME ZONE 'UTC'", "UTC"}, {"RESET ALL", "Asia/Tokyo"},
	} {
		sessionExec(t, conn, step[0])
		if told := conn.PgConn().ParameterStatus("TimeZone"); told != step[1] {
			t.Errorf("after %s the client was told of the zone %s, want %s", step[0], told, step[1])
		}
	}
	sessionWant(t, conn, "SELECT current_setting('statement_timeout'), current_setting('application_name')", "1min|two words")
}

func explainWritesNothing(t *testing.T, conn *pgx.Conn) {
	sessionExec(t, conn, "CREATE TABLE explained WITH (hash = 'a') AS SELECT 1 AS a")
	for _, statement := range []string{"EXPLAIN SELECT * FROM explained", "EXPLAIN ANALYZE SELECT * FROM explained", "EXPLAIN (COSTS off) DELETE FROM explained"} {
		if plan := sessionText(t, conn, statement); !strings.Contains(plan, "explained") {
			t.Errorf("%s does not name the table:\n%s", statement, plan)
		}
	}
	sessionWant(t, conn, "SELECT count(*) FROM explained", "1")
}

func statementsAreCounted(t *testing.T, node *cluster.Node) {
	const inserted, failed = `hyades_statement_rows_total{command="insert"}`, `hyades_statement_errors_total{sqlstate="22012"}`
	rows, failures := node.Metric(t, inserted), node.Metric(t, failed)
	conn := node.Connect(t)
	sessionExec(t, conn, "CREATE TABLE counted (a int); INSERT INTO counted VALUES (0), (1), (2)")
	if _, err := conn.Exec(t.Context(), "INSERT INTO counted SELECT 1 / a FROM counted"); sessionCode(err) != "22012" {
		t.Fatalf("dividing by zero gave %v", err)
	}
	rows, failures = node.Metric(t, inserted)-rows, node.Metric(t, failed)-failures
	if rows != 3 || failures != 1 {
		t.Errorf("counted %v rows and %v failures, want 3 and 1", rows, failures)
	}
	cluster.Eventually(t, "no statement to be running", func() error {
		if n := node.Metric(t, "hyades_statements_running"); n != 0 {
			return fmt.Errorf("%v are", n)
		}
		return nil
	})
}
