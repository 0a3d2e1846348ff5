package test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"hyades/test/cluster"
	"hyades/test/need"
)

// startWithExtracts starts three nodes with extracts, of which the user bi may read sales.
func startWithExtracts(t *testing.T) *cluster.Cluster {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "seed.csv"), []byte("n\n1\n"), 0o600))
	c := cluster.Start(t, 3, "--source-dir", dir, "--threads", "1") // so that nodes on one machine share a scan
	mustExec(t, c.Nodes[0].Connect(t), "CREATE SOURCE files WITH (url = 'file://"+dir+"')", "CREATE EXTRACT secret FROM files AS 'seed.csv'",
		"CREATE TABLE plain (n int)", "CREATE USER bi PASSWORD 'pw'",
		"CREATE EXTRACT sales AS SELECT id, id % 7 AS region FROM secret, generate_series(1, 1100000) id",
		"CREATE VIEW regions AS SELECT DISTINCT region FROM sales", "GRANT SELECT ON sales, regions, plain TO bi", "REFRESH sales")
	awaitHealthy(t, c)
	return c
}

// leaderFirst returns the nodes, starting with the one that leads.
func leaderFirst(t *testing.T, nodes []*cluster.Node) []*cluster.Node {
	conn, i := nodes[0].Connect(t), -1
	cluster.Eventually(t, "a leader", func() error {
		name, err := tryText(t.Context(), conn, "SELECT name FROM system.nodes WHERE leader")
		i = slices.IndexFunc(nodes, func(n *cluster.Node) bool { return n.Name == name })
		if i < 0 {
			return errors.Join(err, errors.New("there is none"))
		}
		return nil
	})
	return slices.Concat(nodes[i:], nodes[:i])
}

// noticed is a connection that keeps its last notice.
type noticed struct {
	*pgx.Conn
	notice string
}

func connectNoticed(t *testing.T, url string) (*noticed, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	c := new(noticed)
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { c.notice = n.Message }
	c.Conn, err = pgx.ConnectConfig(t.Context(), config)
	if err == nil {
		t.Cleanup(func() { _ = c.PgConn().Conn().Close() })
	}
	return c, err
}

const (
	salesQuery = "SELECT count(*), sum(id) FROM sales WHERE region >= $1"
	salesRows  = 1100000
)

// askSales prepares and runs a query that is large enough to be split among nodes.
func askSales(t *testing.T, c *noticed) error {
	var rows, sum int
	err := c.QueryRow(t.Context(), salesQuery, pgx.QueryExecModeDescribeExec, 0).Scan(&rows, &sum)
	if err == nil && (rows != salesRows || sum != salesRows*(salesRows+1)/2) {
		err = fmt.Errorf("got %d rows with a sum of %d", rows, sum)
	}
	return err
}

// wantPromptAnswers calls lose, and then asks the last node through new and old connections, all at once.
func wantPromptAnswers(t *testing.T, last *cluster.Node, lose func()) {
	t.Helper()
	type client struct {
		name, url, before string
		conn              *noticed
	}
	bi := urlAs(last, "bi", "pw")
	const open = "SET hyades.cache = off; BEGIN; SELECT count(*) FROM regions"
	clients := []*client{
		{name: "a new connection", url: bi}, {name: "an idle one", url: bi, before: "SELECT 1"}, {name: "a transaction that has just begun", url: bi, before: "BEGIN"},
		{name: "one that has read", url: bi, before: open}, {name: "the admin's that has read", url: last.URL(), before: open},
	}
	for _, c := range clients[1:] {
		var err error
		c.conn, err = connectNoticed(t, c.url)
		must(t, err)
		mustExec(t, c.conn.Conn, c.before)
	}
	// The node then knows that its peers are idle, and shares the admin's next scan with them.
	cluster.Eventually(t, "a query to be split", func() error {
		const splits = `hyades_query_routes_total{route="split"}`
		before := last.Metric(t, splits)
		must(t, askSales(t, clients[len(clients)-1].conn))
		if last.Metric(t, splits) == before {
			return errors.New("it ran whole")
		}
		return nil
	})
	lose()
	lost := time.Now()
	var asking sync.WaitGroup
	for _, c := range clients {
		asking.Go(func() {
			var err error
			if c.conn == nil {
				c.conn, err = connectNoticed(t, c.url)
			}
			if err == nil {
				err = askSales(t, c.conn)
			}
			took := time.Since(lost)
			t.Logf("%s was answered after %v", c.name, took)
			// The admin's snapshot and privileges are as good as they were, so that answer is not dated.
			if err != nil || took > 5*time.Second || c.url == bi && !strings.Contains(c.conn.notice, "as of 20") {
				t.Errorf("%s: %v after %v", c.name, err, took)
			}
		})
	}
	asking.Wait()
}

// It is not parallel, because it asserts a bound on time.
func TestTheLastNodeAnswersPromptlyWithItsCatalog(t *testing.T) {
	python := need.Python(t, "HYADES_TEST_PYTHON", "sqlalchemy", "psycopg", "psycopg2")
	c := startWithExtracts(t)

	nodes := leaderFirst(t, c.Nodes)
	wantPromptAnswers(t, nodes[0], func() { nodes[1].Pause(); nodes[2].Pause() })
	// A statement that needs a quorum still waits for one.
	waiting, answer := nodes[0].Connect(t), make(chan error)
	go func() {
		_, err := tryText(t.Context(), waiting, "SELECT count(*) FROM plain")
		answer <- err
	}()
	awaitText(t, nodes[0].Connect(t), "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND query LIKE '%plain'", "1")
	nodes[1].Resume()
	nodes[2].Resume()
	must(t, <-answer)
	c.AwaitReady(t)
	awaitHealthy(t, c)

	nodes = leaderFirst(t, c.Nodes)
	last, admin := nodes[1], nodes[1].Connect(t)
	mustExec(t, admin, "GRANT SELECT ON secret TO bi", "REFRESH secret")
	wantPromptAnswers(t, last, func() {
		mustExec(t, admin, "REVOKE SELECT ON secret FROM bi")
		nodes[0].Kill()
		nodes[2].Kill()
	})
	wantCatalog := func(conn *noticed) {
		t.Helper()
		conn.notice = ""
		wantText(t, conn.Conn, "SELECT table_name FROM information_schema.tables WHERE table_schema = 'public' ORDER BY 1", "plain\nregions\nsales")
		if !strings.Contains(conn.notice, "as of 20") {
			t.Errorf("the catalog came with the notice %q", conn.notice)
		}
		wantText(t, conn.Conn, "SELECT relname, reltuples, pg_table_size(oid) FROM pg_class WHERE relname IN ('plain', 'sales') ORDER BY 1", "plain|-1|NULL\nsales|1.1e+06|NULL")
		wantError(t, conn.Conn, "TABLE secret", "42501", "secret")
	}
	conn, err := connectNoticed(t, urlAs(last, "bi", "pw"))
	must(t, err)
	wantCatalog(conn)

	last.Relaunch(t)
	cluster.Eventually(t, "the node to listen", func() error {
		_, _, err := last.Get(t.Context(), "/healthz")
		return err
	})
	started := time.Now()
	conn, err = connectNoticed(t, urlAs(last, "bi", "pw"))
	must(t, err)
	must(t, askSales(t, conn))
	if took := time.Since(started); took > 5*time.Second {
		t.Errorf("after a restart, the answer took %v", took)
	}
	wantCatalog(conn)
	if status, _, err := last.Get(t.Context(), "/metrics"); status != http.StatusOK {
		t.Errorf("a login over HTTP gave %d, %v", status, err)
	}
	want := strings.Repeat("['plain', 'sales'] ['regions'] ['id', 'region'] 10\n", 2)
	if got := runProgram(t, "", python, clientFile(t, "sqlalchemy_extracts.py"), urlAs(last, "bi", "pw")); got != want {
		t.Errorf("SQLAlchemy printed:\n%s", got)
	}
	wantError(t, conn.Conn, "TABLE plain", "57P03", "majority")
}

func TestAnElectionFailsNoStatementAndDatesNoAnswer(t *testing.T) {
	t.Parallel()
	c := startWithExtracts(t)
	for round, lose := range []func(*cluster.Node){(*cluster.Node).Pause, (*cluster.Node).Kill} {
		nodes := leaderFirst(t, c.Nodes)
		lose(nodes[0])
		var clients sync.WaitGroup
		for _, n := range nodes[1:] {
			clients.Go(func() {
				conn, err := connectNoticed(t, n.URL())
				if err == nil {
					_, err = tryText(t.Context(), conn.Conn, "BEGIN; TABLE secret; INSERT INTO plain VALUES (1); COMMIT")
				}
				if err != nil || conn.notice != "" {
					t.Errorf("through %s: %v, with the notice %q", n.Name, err, conn.notice)
				}
			})
		}
		clients.Wait()
		wantText(t, nodes[1].Connect(t), "SELECT count(*) FROM plain", fmt.Sprint(2*round+2))
		if round == 0 {
			nodes[0].Resume()
			awaitHealthy(t, c)
		}
	}
}

func TestANodeWithoutAVoteLeavesAVoterThatIsCutOff(t *testing.T) {
	t.Parallel()
	links, c := cluster.NewLinks(t), cluster.Start(t, 0)
	for range 3 {
		n := c.NewNode(t)
		links.Attach(n)
		n.Launch(t)
	}
	c.AwaitReady(t)
	voters := c.Nodes
	awaitText(t, voters[0].Connect(t), "SELECT count(*) FROM system.nodes WHERE voter", "3")
	conn := c.Add(t, "--role", "async").Connect(t)
	// A watch stays with its voter until that fails it, so one of these is the one.
	for i, cut := range voters {
		links.Isolate(cut)
		mustExec(t, voters[(i+1)%3].Connect(t), fmt.Sprintf("CREATE VIEW v%d AS SELECT %[1]d", i))
		wantText(t, conn, fmt.Sprint("TABLE v", i), fmt.Sprint(i))
		if status, _, err := cut.Get(t.Context(), "/readyz"); status != http.StatusServiceUnavailable {
			t.Fatalf("%s is not cut off: %d, %v", cut.Name, status, err)
		}
		links.Isolate(nil)
		cut.AwaitReady(t)
	}
}
