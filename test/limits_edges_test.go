package test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"

	"hyades/test/cluster"
)

func TestNamedSubscriptionsSkipNoRow(t *testing.T) {
	t.Parallel()
	n := cluster.Start(t, 1).Nodes[0]
	conn := n.Connect(t)
	mustExec(t, conn, "CREATE STREAM s (n int)", "INSERT INTO s SELECT generate_series(0, 1999)")
	place := func(name string) string {
		return "SELECT next_offset FROM system.subscriptions WHERE name = '" + name + "'"
	}

	for name, statement := range map[string]string{"endless": "SUBSCRIBE s AS endless FROM 0", "limited": "SUBSCRIBE s AS limited FROM 0 LIMIT 2000"} {
		t.Run(name, func(t *testing.T) {
			reader := n.Connect(t).PgConn()
			rows := reader.ExecParams(t.Context(), statement, nil, nil, nil, nil)
			for range 1000 {
				if !rows.NextRow() {
					t.Fatal(rows.Close())
				}
			}
			acknowledge := "ACKNOWLEDGE s AS " + name + " THROUGH $1"
			if _, err := conn.Exec(t.Context(), acknowledge, nil); err == nil || !strings.Contains(err.Error(), "must not be null") {
				t.Errorf("a null offset: got %v", err)
			}
			_, err := conn.Exec(t.Context(), acknowledge, 999)
			must(t, err)
			must(t, reader.Conn().Close())
			awaitText(t, conn, fmt.Sprint("SELECT count(*) FROM system.sessions WHERE pid = ", reader.PID()), "0")
			wantText(t, conn, "SUBSCRIBE s AS "+name+" LIMIT 1", "1000|1000")
			wantText(t, conn, place(name), "1000")
		})
	}

	t.Run("HTTP", func(t *testing.T) {
		request(t, n, "POST", "/sql?limit=1000", "SUBSCRIBE s AS web FROM 0 LIMIT 2000")
		wantText(t, conn, place("web"), "0")
		request(t, n, "POST", "/sql", "SET TRANSACTION READ ONLY; ACKNOWLEDGE s AS web THROUGH 999")
		wantText(t, conn, place("web"), "1000")
	})

	t.Run("hidden rows are passed only after an acknowledgement", func(t *testing.T) {
		for _, name := range []string{"silent", "answering"} {
			if rows := n.Connect(t).PgConn().ExecParams(t.Context(), "SUBSCRIBE s AS "+name+" FROM 0 WHERE n = 5", nil, nil, nil, nil); !rows.NextRow() {
				t.Fatal(rows.Close())
			}
		}
		mustExec(t, conn, "ACKNOWLEDGE s AS answering THROUGH 5")
		awaitText(t, conn, place("answering"), "2000")
		wantText(t, conn, place("silent"), "0")
	})

	t.Run("script", func(t *testing.T) {
		u := cliUser{t: t, url: n.URL()}
		u.wantPrinted(`print(subscribe("s", lambda rows: None, start=0, name="script", limit=1000))`, "1000")
		if o := u.run(`subscribe("s", lambda rows: fail("no more"), name="script")`, "run"); !strings.Contains(o.complaints, "no more") {
			t.Errorf("got %+v", o)
		}
		wantText(t, conn, place("script"), "1000")
	})

	t.Run("command whose reader stops", func(t *testing.T) {
		if runtime.GOOS != "linux" {
			t.Skip("only Linux tells what is left in a pipe")
		}
		u := cliUser{t: t, url: n.URL()}
		cmd := u.command("subscribe", "s", "--as", "piped", "--from", "0")
		out, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		size := len("_offset,n\n")
		for i := range 1000 {
			size += len(fmt.Sprintf("%d,%[1]d\n", i))
		}
		_, err = io.CopyN(io.Discard, out, int64(size+2)) // and the start of the next row
		must(t, err)
		awaitText(t, conn, place("piped"), "1000")
		must(t, cmd.Process.Signal(os.Interrupt))
		_ = cmd.Wait()
		lines := bufio.NewScanner(strings.NewReader(u.ok("subscribe", "s", "--as", "piped", "--limit", "1000", "--format", "json")))
		if !lines.Scan() || lines.Text() != `{"_offset":1000,"n":1000}` {
			t.Errorf("it went on with %q", lines.Text())
		}
		wantText(t, conn, place("piped"), "2000")
	})
}

func TestAPlanChangesNothing(t *testing.T) {
	t.Parallel()
	n := cluster.Start(t, 1).Nodes[0]
	conn := n.Connect(t)
	mustExec(t, conn, "CREATE TABLE t (id serial, n int)", "INSERT INTO t (n) VALUES (1), (2)", "CREATE VIEW drawing AS SELECT nextval('t_id_seq')", "CREATE STREAM s (n int)")
	const refused, planned, measured = "refused", "planned", "measured"
	for text, want := range map[string]string{
		"SELECT * FROM t;":                                                  measured,
		"EXPLAIN ANALYZE SELECT * FROM t":                                   measured,
		"SELECT * FROM t FOR UPDATE":                                        measured,
		"SELECT * FROM t; DROP TABLE t;":                                    refused,
		"SELECT 1; COMMIT; DELETE FROM t":                                   refused,
		"DROP TABLE t":                                                      refused,
		"WITH gone AS (DELETE FROM t RETURNING *) TABLE gone":               refused,
		"SUBSCRIBE s AS named LIMIT 0":                                      refused,
		"EXECUTE anything":                                                  refused,
		"DELETE FROM t":                                                     planned,
		"INSERT INTO t (n) VALUES (3)":                                      planned,
		"EXPLAIN ANALYZE UPDATE t SET n = 0":                                planned,
		"SELECT * INTO other FROM t":                                        planned,
		"EXPLAIN (ANALYZE) CREATE TABLE other AS TABLE t":                   planned,
		"EXPLAIN ANALYZE SELECT setval('t_id_seq', 100)":                    planned,
		"SELECT * FROM drawing":                                             planned,
		fmt.Sprintf("SELECT pg_terminate_backend(%d)", conn.PgConn().PID()): planned,
	} {
		response, body := request(t, n, "POST", "/sql?plan", text)
		got := planned
		if response.StatusCode != http.StatusOK {
			got = refused
		} else if strings.Contains(string(body), `"Result: `) {
			got = measured
		}
		if got != want {
			t.Errorf("%s was %s, and should be %s: %s", text, got, want, body)
		}
	}
	wantText(t, conn, "SELECT count(*), sum(n), (SELECT count(*) FROM system.tables WHERE name = 'other'), (SELECT count(*) FROM system.subscriptions) FROM t", "2|3|0|0")
	wantText(t, conn, "SELECT nextval('t_id_seq')", "3")
}
