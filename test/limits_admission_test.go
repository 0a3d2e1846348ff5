package test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	wire "github.com/jackc/pgx/v5/pgproto3"

	"hyades/test/cluster"
	"hyades/test/need"
)

// admissionFlood has so many connections each start a query that does not end, and returns once the node has them all.
func admissionFlood(t *testing.T, n *cluster.Node, url string, count int, query string) (clients []*wireClient) {
	t.Helper()
	for range count {
		clients = append(clients, wireLogin(t, url).query(query))
	}
	awaitText(t, n.Connect(t), "SELECT count(*) FROM system.sessions WHERE state = 'active' AND query = '"+query+"'", fmt.Sprint(count))
	return clients
}

func admissionAwait(t *testing.T, n *cluster.Node, metric string, least float64) {
	t.Helper()
	cluster.Eventually(t, metric+" on "+n.Name, func() error {
		if got := n.Metric(t, "hyades_query_"+metric); got < least {
			return fmt.Errorf("it is %v, not yet %v", got, least)
		}
		return nil
	})
}

// No query of a flood ever ends by itself, so whatever is answered has not waited for one.
func TestAdmissionIsFair(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 2, "--memory", "512MB", "--threads", "2")
	n, far, admin := c.Nodes[0], c.Nodes[1], c.Nodes[0].Connect(t)
	mustExec(t, admin, "CREATE USER hog PASSWORD 'hog'", "CREATE USER ana PASSWORD 'ana'",
		"CREATE TABLE big (z int, k int) WITH (zone = 'z', copies = 1)", "ALTER TABLE big PLACE ZONE 1 ON 'n1'",
		"INSERT INTO big SELECT 1, k FROM generate_series(1, 200000) k", "CREATE TABLE notes (k int PRIMARY KEY)",
		"GRANT ALL ON big, notes TO ana", "GRANT SELECT ON big TO hog",
		"ALTER ROLE ana SET hyades.cache = off", "ALTER ROLE hog SET hyades.cache = off", "SET hyades.cache = off")
	hog, ana := urlAs(n, "hog", "hog"), mustLogIn(t, n, "ana", "ana")
	const heavySlots = 3
	// These hold a slot without taking the machine's cores.
	const lightSleeper, heavySleeper = "SELECT pg_sleep(3600 + g) FROM generate_series(1, 1) g", "SELECT pg_sleep(3600 + max(k)) FROM big"

	wantServed := func(t *testing.T, conns ...*pgx.Conn) {
		t.Helper()
		for _, conn := range conns {
			wantText(t, conn, "SELECT 1", "1")
			wantText(t, conn, "SELECT k FROM big WHERE k = 77", "77")
			wantText(t, conn, "SELECT count(*) FROM big WHERE k BETWEEN 1 AND 10", "10")
			mustExec(t, conn, "INSERT INTO notes VALUES (1)", "DELETE FROM notes")
		}
		if out := (cliUser{t: t, url: n.URL()}).ok("status"); !strings.Contains(out, "n2") {
			t.Errorf("the status is %q", out)
		}
	}
	end := func(t *testing.T, clients []*wireClient) {
		t.Helper()
		var ids []string
		for _, client := range clients {
			ids = append(ids, fmt.Sprint(client.id))
		}
		wantText(t, admin, "SELECT bool_and(pg_terminate_backend(pid)) FROM system.sessions WHERE pid IN ("+strings.Join(ids, ", ")+")", "t")
		for _, client := range clients {
			client.expect("FATAL 57P01; closed")
		}
		queryAwaitIdle(t, c.Nodes)
	}

	t.Run("64 calls of pg_sleep take no slot", func(t *testing.T) {
		clients := admissionFlood(t, n, hog, 64, "SELECT pg_sleep(3600)")
		queryAwaitIdle(t, c.Nodes)
		wantServed(t, admin, ana)
		end(t, clients)
		var slept string
		started := time.Now()
		must(t, ana.QueryRow(t.Context(), "SELECT pg_sleep($1)", 0.2).Scan(&slept))
		if slept != "" || time.Since(started) < 200*time.Millisecond {
			t.Errorf("got %q after %v", slept, time.Since(started))
		}
	})

	t.Run("slow statements without tables are demoted", func(t *testing.T) {
		clients := admissionFlood(t, n, hog, 70, lightSleeper)
		wantServed(t, admin, ana)
		wantText(t, mustLogIn(t, n, "hog", "hog"), "SELECT 1", "1")
		queryAwaitMetric(t, n, "fragments_queued", 70-heavySlots)
		queryAwaitMetric(t, n, "fragments_running", heavySlots)
		end(t, clients)
	})

	t.Run("a demoted statement gives its answer in its turn", func(t *testing.T) {
		clients := admissionFlood(t, n, hog, heavySlots, heavySleeper)
		queryAwaitMetric(t, n, "fragments_running", heavySlots)
		done := queryInBackground(t, mustLogIn(t, n, "hog", "hog"), "SELECT g, pg_sleep(1.3) FROM generate_series(7, 7) g")
		queryAwaitMetric(t, n, "fragments_queued", 1)
		end(t, clients)
		if got := <-done; got.err != nil || got.text != "7|" {
			t.Errorf("got %v", got)
		}
	})

	t.Run("a statement with effects is not started again", func(t *testing.T) {
		mustExec(t, admin, "CREATE SEQUENCE counter", "GRANT ALL ON SEQUENCE counter TO hog")
		clients := admissionFlood(t, n, hog, heavySlots, heavySleeper)
		queryAwaitMetric(t, n, "fragments_running", heavySlots)
		wantText(t, mustLogIn(t, n, "hog", "hog"), "SELECT setval('counter', nextval('counter') + 100), pg_sleep(1.3)::text", "101|")
		end(t, clients)
	})

	t.Run("three slow joins of the administrator's own", func(t *testing.T) {
		clients := admissionFlood(t, n, n.URL(), heavySlots, "SELECT count(*) FROM big a, big b, big c WHERE (a.k + b.k + c.k) % 7 = 9")
		queryAwaitMetric(t, n, "fragments_running", heavySlots)
		wantServed(t, admin, ana)
		end(t, clients)
	})

	t.Run("users keep their turns on another node", func(t *testing.T) {
		clients := admissionFlood(t, far, urlAs(far, "hog", "hog"), 8, heavySleeper)
		admissionAwait(t, n, "fragments_queued", 8-heavySlots-1)
		// This is too slow for a trial, so it needs a heavy slot beside the hog's.
		wantText(t, mustLogIn(t, far, "ana", "ana"), "SELECT pg_sleep(0.3 + min(k)), count(*) FROM big", "|200000")
		end(t, clients)
	})

	t.Run("a statement ends while it waits", func(t *testing.T) {
		clients := admissionFlood(t, n, hog, heavySlots, heavySleeper)
		queryAwaitMetric(t, n, "fragments_running", heavySlots)
		waiter := mustLogIn(t, n, "hog", "hog")
		done := queryInBackground(t, waiter, heavySleeper)
		queryAwaitMetric(t, n, "fragments_queued", 1)
		queryCancel(t, waiter, done)
		wantError(t, waiter, "SET LOCAL statement_timeout = 200; "+heavySleeper, "57014", "timeout")
		end(t, clients)
	})
}

// timeoutDialogues are played against PostgreSQL too.
var timeoutDialogues = map[string]func(c *wireClient){
	"idle in a transaction": func(c *wireClient) {
		c.query("SET idle_in_transaction_session_timeout = 100").expect("C SET; Z I")
		time.Sleep(300 * time.Millisecond) // which is outside any
		c.query("BEGIN; SELECT 1 WHERE pg_sleep(0.3) IS NULL").expect("C BEGIN; T ?column?:23; C SELECT 0; Z T; FATAL 25P03; closed")
	},
	"idle in a failed transaction": func(c *wireClient) {
		c.query("SET idle_in_transaction_session_timeout = 100").expect("C SET; Z I")
		c.query("BEGIN; TABLE absent").expect("C BEGIN; ERROR 42P01; Z E; FATAL 25P03; closed")
	},
	"half a message is still idle": func(c *wireClient) {
		c.query("SET idle_session_timeout = 100").write("Q\x00\x00\x00\x20sel").expect("C SET; Z I; FATAL 57P05; closed")
	},
	"an idle session": func(c *wireClient) {
		c.query("BEGIN; SET idle_session_timeout = 100").expect("C BEGIN; C SET; Z T")
		time.Sleep(300 * time.Millisecond)
		c.query("COMMIT").expect("C COMMIT; Z I; FATAL 57P05; closed")
	},
	"a transaction that is idle": func(c *wireClient) {
		c.query("BEGIN; SET LOCAL transaction_timeout = 500").expect("C BEGIN; C SET; Z T; FATAL 25P04; closed")
	},
	"a transaction of one statement": func(c *wireClient) {
		c.query("SET transaction_timeout = 500").expect("C SET; Z I")
		time.Sleep(700 * time.Millisecond)
		c.run("SELECT pg_sleep(3600)").sync().expect("1; 2; FATAL 25P04; closed")
	},
	"a longer limit does not move a transaction's": func(c *wireClient) {
		c.query("BEGIN; SET transaction_timeout = 500; SET transaction_timeout = '1h'").expect("C BEGIN; C SET; C SET; Z T; FATAL 25P04; closed")
	},
	"no limit lifts it": func(c *wireClient) {
		c.query("BEGIN; SET transaction_timeout = 500; SET transaction_timeout = 0").expect("C BEGIN; C SET; C SET; Z T")
		time.Sleep(700 * time.Millisecond)
		c.query("COMMIT").expect("C COMMIT; Z I")
	},
}

func timeoutsConverse(t *testing.T, url string) {
	for name, dialogue := range timeoutDialogues {
		t.Run(name, func(t *testing.T) { dialogue(wireLogin(t, url)) })
	}
}

func TestTimeoutsOnPostgres(t *testing.T) {
	t.Parallel()
	timeoutsConverse(t, need.Postgres(t))
}

func TestTimeouts(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 1, "--result-space", "100MB")
	n, admin := c.Nodes[0], c.Nodes[0].Connect(t)
	timeoutsConverse(t, n.URL())

	t.Run("a role's timeout undoes its transaction", func(t *testing.T) {
		mustExec(t, admin, "CREATE TABLE t (k int)", "CREATE USER ana PASSWORD 'ana'", "GRANT ALL ON t TO ana", "ALTER ROLE ana SET idle_in_transaction_session_timeout = 100")
		wireLogin(t, urlAs(n, "ana", "ana")).query("BEGIN; INSERT INTO t VALUES (1)").expect("C BEGIN; C INSERT 0 1; Z T; FATAL 25P03; closed")
		wantText(t, admin, "SELECT count(*) FROM t", "0")
	})

	t.Run("a suspended portal is not timed", func(t *testing.T) {
		client := wireLogin(t, n.URL()+"?statement_timeout=2000")
		client.send(&wire.Parse{Query: "VALUES (1), (2)"}, &wire.Bind{}, &wire.Execute{MaxRows: 1}, &wire.Flush{}).expect("1; 2; D 1; s")
		time.Sleep(2200 * time.Millisecond)
		client.send(&wire.Execute{}).sync().expect("D 2; C SELECT 1; Z I")
	})

	// The client reads nothing until its statement is gone, and then finds whole messages.
	const copied = "COPY (" + resultsEndless + ") TO STDOUT"
	for name, s := range map[string]struct{ setting, query, signal, want string }{
		"cancel":              {query: resultsEndless, signal: "pg_cancel_backend", want: "ERROR 57014"},
		"cancel of COPY":      {query: copied, signal: "pg_cancel_backend", want: "ERROR 57014"},
		"terminate":           {query: resultsEndless, signal: "pg_terminate_backend"},
		"statement_timeout":   {setting: "?statement_timeout=2000", query: resultsEndless, want: "ERROR 57014"},
		"transaction_timeout": {setting: "?transaction_timeout=2000", query: resultsEndless},
	} {
		t.Run("a stalled socket and "+name, func(t *testing.T) {
			client := wireLogin(t, n.URL()+s.setting).query(s.query)
			client.receive() // the columns
			if s.signal != "" {
				admissionAwait(t, n, "results_disk_bytes", 1)
				wantText(t, admin, fmt.Sprintf("SELECT %s(%d)", s.signal, client.id), "t")
			}
			awaitText(t, admin, fmt.Sprint("SELECT count(*) FROM system.queries WHERE state = 'running' AND pid = ", client.id), "0")
			resultsAwaitFreed(t, n)
			if s.want == "" {
				awaitText(t, admin, fmt.Sprint("SELECT count(*) FROM system.sessions WHERE pid = ", client.id), "0")
				return
			}
			if end, _ := resultsCount(t, client, 1); end != s.want {
				t.Fatalf("the rows ended with %s", end)
			}
			client.expect("Z I").query("VALUES (1)").expect("T column1:23; D 1")
		})
	}

	t.Run("a stalled HTTP client", func(t *testing.T) {
		stalledRequest(t, c, n, "", resultsEndless)
		admissionAwait(t, n, "results_disk_bytes", 1)
		wantText(t, admin, "SELECT pg_cancel_backend(pid) FROM system.sessions WHERE application_name = 'http'", "t")
		awaitText(t, admin, "SELECT count(*) FROM system.sessions WHERE application_name = 'http'", "0")
		resultsAwaitFreed(t, n)
	})
}

func TestConnectionsHoldBoundedMemory(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 1, "--memory", "512MB")
	n, admin := c.Nodes[0], c.Nodes[0].Connect(t)
	mustExec(t, admin, "CREATE USER hog PASSWORD 'hog'", "CREATE TABLE t (a int, b text)", "GRANT ALL ON t TO hog")
	url := urlAs(n, "hog", "hog")
	insert := func(rows int) string { return "INSERT INTO t VALUES (0, 'a')" + strings.Repeat(", (1, 'a')", rows-1) }
	awaitFreed := func(t *testing.T) {
		cluster.Eventually(t, "the sessions' memory to be freed", func() error {
			if got := n.Metric(t, "hyades_session_memory_bytes"); got != 0 {
				return fmt.Errorf("%v bytes are counted", got)
			}
			return nil
		})
	}

	t.Run("what cannot fit is refused", func(t *testing.T) {
		conn := mustLogIn(t, n, "hog", "hog")
		wantError(t, conn, insert(100_000), "53200", "statements may take at most 192 MB")
		wantError(t, conn, "SELECT "+strings.Repeat("1,", 4_000_000)+"1", "53200", "statements may take at most")
		_, err := conn.Exec(t.Context(), "INSERT INTO t VALUES (1, $1)", strings.Repeat("x", 60<<20))
		if sqlState(err) != "53200" {
			t.Errorf("a long parameter gave %v", err)
		}
		if response, body := request(t, n, http.MethodPost, "/sql", insert(100_000)); !strings.Contains(string(body), "53200") {
			t.Errorf("HTTP gave %d %.200s", response.StatusCode, body)
		}
		wantText(t, conn, "SELECT count(*) FROM t", "0")
	})

	t.Run("large statements take turns", func(t *testing.T) {
		var clients []*wireClient
		for range 8 {
			clients = append(clients, wireLogin(t, url).query(insert(15_000)))
		}
		for _, client := range clients {
			client.expect("C INSERT 0 15000; Z I")
		}
	})

	t.Run("prepared statements outnumber the trees that are kept", func(t *testing.T) {
		client := wireLogin(t, url)
		for i := range 30 {
			client.send(&wire.Parse{Name: fmt.Sprint(i), Query: insert(1000)}).sync().expect("1; Z I")
		}
		if held := n.Metric(t, "hyades_session_memory_bytes"); held > 17e6 {
			t.Errorf("they take %v bytes", held)
		}
		client.send(&wire.Bind{PreparedStatement: "29"}, &wire.Execute{}).sync().expect("2; C INSERT 0 1000; Z I")
	})

	t.Run("idle connections give way", func(t *testing.T) {
		query := "VALUES (1) --" + strings.Repeat("x", 2<<20)
		var clients []*wireClient
		for range 20 {
			clients = append(clients, wireLogin(t, url))
			clients[len(clients)-1].send(&wire.Parse{Query: query}, &wire.Bind{}, &wire.Execute{}).sync().expect("1; 2; D 1; C SELECT 1; Z I")
		}
		clients[19].send(&wire.Bind{}, &wire.Execute{}).sync().expect("2; D 1; C SELECT 1; Z I")
		clients[0].send(&wire.Bind{}, &wire.Execute{}).sync().expect("ERROR 53200; Z I")
		mustExec(t, mustLogIn(t, n, "hog", "hog"), "BEGIN", "DECLARE c CURSOR FOR "+query)
	})
	awaitFreed(t)

	// Each connection stays within its own limits. Together they would take the node's memory many times over.
	long := "'" + strings.Repeat("x", 1<<20) + "'"
	for name, keep := range map[string]func(conn *pgconn.PgConn, i int) error{
		"prepared statements": func(conn *pgconn.PgConn, i int) error {
			_, err := conn.Prepare(t.Context(), fmt.Sprint(i), "SHOW timezone --"+long, nil)
			return err
		},
		"PREPARE": func(conn *pgconn.PgConn, i int) error {
			return conn.Exec(t.Context(), fmt.Sprintf("PREPARE p%d AS SELECT length(%s)", i, long)).Close()
		},
		"cursors": func(conn *pgconn.PgConn, i int) error {
			return conn.Exec(t.Context(), fmt.Sprintf("DECLARE c%d CURSOR FOR SELECT length(%s)", i, long)).Close()
		},
		"settings under savepoints": func(conn *pgconn.PgConn, i int) error {
			return conn.Exec(t.Context(), strings.Repeat(fmt.Sprintf("SAVEPOINT s; SET my.value = '%08000d';", i), 100)).Close()
		},
	} {
		t.Run("one user's "+name+" are bounded", func(t *testing.T) {
			var conn *pgx.Conn
			var err error
			for i := 0; err == nil && i < 64; i++ {
				if i%8 == 0 {
					conn = mustLogIn(t, n, "hog", "hog")
					mustExec(t, conn, "BEGIN")
				}
				err = keep(conn.PgConn(), i)
			}
			if sqlState(err) != "53200" {
				t.Errorf("got %v, want 53200", err)
			}
			wantText(t, mustLogIn(t, n, "hog", "hog"), "SELECT 1", "1")
			mustExec(t, admin, "PREPARE other AS SELECT length("+long+")", "DEALLOCATE other")
		})
		awaitFreed(t)
	}
	n.WantWithinMemory(t)
}

func TestClientsLeaveTheNodeItsDescriptors(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 0)
	n := c.NewNode(t)
	n.Wrapper = []string{"sh", "-c", `ulimit -n 256 && exec "$@"`, "sh"}
	n.Launch(t)
	n.AwaitReady(t)
	admin := n.Connect(t)
	mustExec(t, admin, "CREATE USER hog PASSWORD 'hog'")

	// Three eighths are for this port, three quarters of those for sessions, and three of those for superusers.
	for range 256*3/8*3/4 - 3 - 1 {
		mustLogIn(t, n, "hog", "hog")
	}
	wantRefusedLogin(t, n, "hog", "hog", "53300", "too many clients")
	for range 300 {
		socket := wireDial(t, n).socket
		go func() { // until the node, or the test's end, closes it
			_, _ = io.Copy(io.Discard, socket)
			_ = socket.Close()
		}()
	}
	mustExec(t, n.Connect(t), "CREATE TABLE t AS SELECT 1 AS k")
	wantText(t, admin, "TABLE t", "1")
	if n.Logged("too many open files") {
		t.Error(n.Log())
	}
}
