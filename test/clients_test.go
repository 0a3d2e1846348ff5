package test

import (
	"flag"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"hyades/test/cluster"
	"hyades/test/need"
)

// runProgram returns all that a program prints. It runs in a directory of its own.
func runProgram(t *testing.T, input, program string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir, command.Stdin, command.Env = t.TempDir(), strings.NewReader(input), append(os.Environ(), "TZ=UTC", "PGTZ=UTC")
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", filepath.Base(program), err, out[max(0, len(out)-3000):])
	}
	return string(out)
}

func clientFile(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("testdata", "clients", name))
	must(t, err)
	return path
}

// twin returns the URL of a PostgreSQL database that has our name, and our admin.
func twin(t *testing.T) string {
	psql, server := need.PostgresProgram(t, "psql"), need.Postgres(t)
	runProgram(t, "CREATE USER admin SUPERUSER PASSWORD 'any';\nCREATE DATABASE hyades OWNER admin;", psql, "-Xq", server)
	u, err := url.Parse(server)
	must(t, err)
	u.User, u.Path = url.UserPassword("admin", "any"), "/hyades"
	return u.String()
}

func wantSameLines(t *testing.T, got, want string) {
	t.Helper()
	if got == want && strings.Count(got, "\n") > 2 {
		return
	}
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "hyades"), []byte(got), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "postgres"), []byte(want), 0o600))
	difference, _ := exec.CommandContext(t.Context(), "diff", "-U1", filepath.Join(dir, "postgres"), filepath.Join(dir, "hyades")).CombinedOutput()
	t.Errorf("the outputs differ, or are too short:\n%.12000s", difference)
}

// ownAffairs matches what each server has of its own: NOT NULL as a named constraint, the role that PostgreSQL
// gives its schema public, the casts that it adds to a stored expression, and how it is set up.
var ownAffairs = regexp.MustCompile(`(?m)^Not-null constraints:\n(    ".*\n)+|::numeric|pg_database_owner|^HINT: .*\n`)

// TestClients runs each real client against both servers, and compares what it prints.
func TestClients(t *testing.T) {
	t.Parallel()
	theirs, c, psql := twin(t), cluster.Start(t, 3), need.PostgresProgram(t, "psql")
	for _, url := range []string{theirs, c.Nodes[0].URL()} {
		runProgram(t, "", psql, "-Xq", "-v", "ON_ERROR_STOP=1", "-f", clientFile(t, "schema.sql"), url)
	}
	python := func(t *testing.T, modules ...string) string { return need.Python(t, "HYADES_TEST_PYTHON", modules...) }
	const at = "URL"
	for i, client := range []struct {
		name    string
		command func(*testing.T) []string
	}{
		{"psql", func(t *testing.T) []string { return []string{psql, "-XaA", "-f", clientFile(t, "describe.psql"), at} }},
		{"catalog", func(t *testing.T) []string { return []string{psql, "-XA", "-f", clientFile(t, "catalog.psql"), at} }},
		{"psycopg", func(t *testing.T) []string {
			return []string{python(t, "psycopg", "asyncpg"), clientFile(t, "psycopg_client.py"), at}
		}},
		{"sqlalchemy", func(t *testing.T) []string {
			return []string{python(t, "sqlalchemy", "psycopg", "psycopg2"), clientFile(t, "sqlalchemy_client.py"), at}
		}},
		{"odbc", func(t *testing.T) []string {
			return []string{python(t, "pyodbc"), clientFile(t, "odbc_client.py"), at, need.File(t, "psqlODBC", "/usr/lib/*/odbc/psqlodbcw.so")}
		}},
		{"jdbc", func(t *testing.T) []string {
			return []string{need.Program(t, "java"), "-cp", need.File(t, "the JDBC driver", "/usr/share/java/postgresql.jar"), clientFile(t, "JdbcClient.java"), at}
		}},
		{"node", func(t *testing.T) []string {
			return []string{need.NodeWith(t, "pg"), clientFile(t, "node_client.js"), at}
		}},
	} {
		t.Run(client.name, func(t *testing.T) {
			command := client.command(t)
			against := func(url string) string {
				args := strings.Split(strings.Replace(strings.Join(command[1:], "\n"), "\n"+at, "\n"+url, 1), "\n")
				return ownAffairs.ReplaceAllString(runProgram(t, "", command[0], args...), "")
			}
			want := against(theirs)
			wantSameLines(t, against(c.Nodes[i%3].URL()), want)
		})
	}

	t.Run("older psql", func(t *testing.T) {
		out := runProgram(t, "\\dt\n\\d+ customers\n\\dn\n\\du\n\\l+\n\\dt+\n\\d+ rich\n\\dx\n\\db\n\\sv rich\n", need.Program(t, "psql"), "-X", "-v", "ON_ERROR_STOP=1", c.Nodes[1].URL())
		for _, want := range []string{`"customers_pkey" PRIMARY KEY, btree (id)`, "sales  | admin", "5 connections", "hyades | admin", " kB "} {
			if !strings.Contains(out, want) {
				t.Errorf("no %q in:\n%s", want, out)
			}
		}
	})

	t.Run("pgx", func(t *testing.T) {
		var class, name string
		var oid uint32
		var kind byte
		must(t, c.Nodes[2].Connect(t).QueryRow(t.Context(), "SELECT oid, oid::regclass, relname, relkind FROM pg_class WHERE oid = $1::regclass", "sales.orders").Scan(&oid, &class, &name, &kind))
		rows, _ := c.Nodes[0].Connect(t).Query(t.Context(), "SELECT attname FROM pg_attribute WHERE attrelid = $1 AND attnum = ANY($2) ORDER BY attnum", oid, []int16{1, 2})
		columns, err := pgx.CollectRows(rows, pgx.RowTo[string])
		must(t, err)
		if class != "sales.orders" || name != "orders" || kind != 'r' || strings.Join(columns, " ") != "id line" {
			t.Errorf("got %s, %s, %c, %q", class, name, kind, columns)
		}
	})

	t.Run("pgbench", func(t *testing.T) {
		pgbench := need.PostgresProgram(t, "pgbench")
		runProgram(t, "", pgbench, "-i", "--foreign-keys", c.Nodes[0].URL())
		for i, mode := range []string{"simple", "extended", "prepared"} {
			if out := runProgram(t, "", pgbench, "-c", "2", "-t", "3", "--max-tries", "100", "-M", mode, c.Nodes[i].URL()); !strings.Contains(out, "processed: 6/6") || strings.Contains(out, "error") {
				t.Error(out)
			}
		}
		wantText(t, c.Nodes[1].Connect(t), "SELECT (SELECT sum(abalance) FROM pgbench_accounts) = (SELECT sum(bbalance) FROM pgbench_branches), count(*) FROM pgbench_history", "t|6")
	})
}

func TestPgDumpRestores(t *testing.T) {
	t.Parallel()
	chinook, err := os.ReadFile(need.Shared(t, "data/chinook/Chinook_PostgreSql.sql"))
	must(t, err)
	dump := need.PostgresProgram(t, "pg_dump")
	theirs, c, psql := twin(t), cluster.Start(t, 3), need.PostgresProgram(t, "psql")
	run := func(url, script string) string {
		return runProgram(t, script, psql, "-XqA", "-v", "ON_ERROR_STOP=1", url)
	}
	run(theirs, string(chinook[strings.Index(string(chinook), "CREATE TABLE"):])+"\\i "+clientFile(t, "schema.sql"))

	// A dump has no roles.
	run(c.Nodes[0].URL(), "CREATE ROLE readers; CREATE USER ana;\n"+runProgram(t, "", dump, theirs))
	const questions = `SELECT format('SELECT * FROM %I.%I ORDER BY 1, 2', schemaname, tablename) FROM pg_tables WHERE schemaname IN ('public', 'sales') ORDER BY 1 \gexec
		\d track
		\d sales.orders
		\dp customers
		SELECT * FROM rich;
		INSERT INTO customers (name, balance) VALUES ('next', 9) RETURNING id, obj_description('customers'::regclass);`
	wantSameLines(t, run(c.Nodes[1].URL(), questions), run(theirs, questions))
	wantError(t, c.Nodes[2].Connect(t), "CREATE DATABASE chinook", "0A000", "CREATE DATABASE is not supported")
}

var withSuperset = flag.Bool("superset", false, "run the test of Apache Superset")

func TestSuperset(t *testing.T) {
	if !*withSuperset {
		t.Skip("run it with make superset")
	}
	python, c := need.Python(t, "HYADES_TEST_SUPERSET", "superset", "psycopg2"), cluster.Start(t, 3)
	mustExec(t, c.Nodes[0].Connect(t),
		"CREATE TABLE sales WITH (hash = 'id') AS SELECT id, timestamp '2024-01-01' + id * interval '1 day' AS at, 'region ' || id % 2 AS region, 1.25::numeric(8,2) AS total FROM generate_series(0, 365) id",
		"CREATE TABLE hidden (n int); CREATE USER bi PASSWORD 'pw'; GRANT SELECT ON sales TO bi")
	wantSuperset(t, python, c.Nodes[1])

	// The same from an extract, on the last node.
	mustExec(t, c.Nodes[0].Connect(t), "REVOKE SELECT ON sales FROM bi; ALTER TABLE sales RENAME TO loaded", "CREATE EXTRACT sales AS TABLE loaded", "GRANT SELECT ON sales TO bi", "REFRESH sales")
	c.Nodes[0].Kill()
	c.Nodes[2].Kill()
	wantSuperset(t, python, c.Nodes[1])
}

func wantSuperset(t *testing.T, python string, n *cluster.Node) {
	t.Helper()
	out := runProgram(t, "", python, clientFile(t, "superset_client.py"), urlAs(n, "bi", "pw"))
	for _, want := range []string{
		"tables ['sales']", "columns ['INTEGER', 'NUMERIC(8, 2)', 'TEXT', 'TIMESTAMP WITHOUT TIME ZONE']",
		"chart [('2024-02-01', 'region 0', 17.5), ('2024-02-01', 'region 1', 18.75), ('2024-03-01', 'region 0', 20.0), ('2024-03-01', 'region 1', 18.75)]", "lab 366",
	} {
		if !strings.Contains(out, want) {
			t.Errorf("no %q in:\n%s", want, out[max(0, len(out)-3000):])
		}
	}
}
