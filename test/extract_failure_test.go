package test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"hyades/internal/base/fault"
	"hyades/test/cluster"
)

// versioned makes three extracts and a derived one, all of whose rows carry the source's version.
func (s *shop) versioned(t *testing.T) {
	mustExec(t, s.pg, "CREATE TABLE a AS SELECT g AS id, 0 AS v FROM generate_series(1, 20000) g; CREATE TABLE b AS SELECT * FROM a LIMIT 100")
	mustExec(t, s.conn, "CREATE EXTRACT a FROM shop AS 'table a'", "CREATE EXTRACT h FROM shop WITH (hash = 'id', copies = 2) AS 'table a'",
		"CREATE EXTRACT b FROM shop WITH (key = 'id', watermark = 'v') AS 'table b'", "CREATE EXTRACT d AS SELECT a.v FROM a JOIN b USING (id, v)")
}

const (
	nextVersion = "UPDATE a SET v = v + 1; UPDATE b SET v = v + 1"
	allVersions = "SELECT count(*), min(v), max(v) FROM (SELECT v FROM a UNION ALL SELECT v FROM h UNION ALL SELECT v FROM b UNION ALL TABLE d) e"
)

func TestRefreshesOutliveTheirNodes(t *testing.T) {
	t.Parallel()
	s := startShop(t)
	s.versioned(t)

	// A reader on each node checks every answer that it gets, until the end.
	reading, stop := context.WithCancel(t.Context())
	var readers sync.WaitGroup
	var answers atomic.Int64
	defer readers.Wait()
	defer stop()
	for _, n := range s.Nodes {
		readers.Go(func() {
			for latest := 0; reading.Err() == nil; cluster.Breathe() {
				conn, err := pgx.Connect(reading, n.URL())
				for ; err == nil; cluster.Breathe() {
					var rows, low, high int
					if err = conn.QueryRow(reading, allVersions).Scan(&rows, &low, &high); err != nil {
						_ = conn.Close(reading)
					} else {
						answers.Add(1)
						if rows != 40200 || low != high || low < latest {
							t.Errorf("%s gave %d rows of versions %d to %d, after version %d", n.Name, rows, low, high, latest)
							return
						}
					}
					latest = max(latest, low)
				}
			}
		})
	}
	version := 0
	// refresh asks for the next version, lets harm do its work, and waits for that version through a node that was spared.
	refresh := func(harm func() *cluster.Node) {
		t.Helper()
		version++
		mustExec(t, s.pg, nextVersion)
		victim := harm()
		spared := s.Nodes[(slices.Index(s.Nodes, victim)+1)%3].Connect(t)
		awaitText(t, spared, allVersions, fmt.Sprintf("40200|%d|%[1]d", version))
		wantText(t, spared, "SELECT DISTINCT state FROM system.refreshes", "done")
		victim.Resume()
		if victim.Exited() {
			victim.Restart(t)
		}
		victim.AwaitReady(t)
	}
	// underWay starts a refresh, and returns its owner or a node that reads for it, while the source holds it up.
	underWay := func(role string, then func(*cluster.Node)) *cluster.Node {
		conn, writer := s.Nodes[0].Connect(t), s.block(t, "b")
		mustExec(t, conn, "REFRESH SOURCE shop NOWAIT")
		awaitText(t, conn, lastRefresh("b", "state"), "running")
		name := queryText(t, conn, lastRefresh("b", role))
		victim := s.Nodes[slices.IndexFunc(s.Nodes, func(n *cluster.Node) bool { return n.Name == name })]
		then(victim)
		mustExec(t, writer, "COMMIT")
		return victim
	}
	for _, role := range []string{"owner", "node"} {
		refresh(func() *cluster.Node { return underWay(role, (*cluster.Node).Kill) })
	}
	refresh(func() *cluster.Node { return underWay("owner", (*cluster.Node).Pause) })
	// After it has read and before it commits; and when the commit is sent but not answered.
	for _, step := range []fault.Step{fault.Extracted, fault.Publishing, fault.Committed} {
		refresh(func() *cluster.Node {
			victim := underWay(map[bool]string{true: "node", false: "owner"}[step == fault.Extracted], func(n *cluster.Node) { n.Arm(t, step, fault.Crash) })
			if err := victim.Wait(); errors.Is(err, cluster.ErrHung) {
				t.Fatalf("%s did not crash at %s", victim.Name, step)
			}
			return victim
		})
	}
	stop()
	if answers.Load() == 0 {
		t.Error("the readers got no answers")
	}
	for _, n := range s.Nodes {
		cluster.Eventually(t, "staged rows to be cleared", func() error {
			if n.Metric(t, "hyades_staging_commits") > 0 {
				return errors.New("there are intents")
			}
			return nil
		})
	}
}

func TestTheLastNodeServesTheExtracts(t *testing.T) {
	t.Parallel()
	s := startShop(t)
	s.versioned(t)
	mustExec(t, s.pg, nextVersion)
	mustExec(t, s.conn, "CREATE TABLE plain AS SELECT 1 AS n", "CREATE VIEW both_ AS SELECT v FROM a UNION ALL SELECT v FROM b", "REFRESH SOURCE shop")
	last, open := s.Nodes[2], s.conns[2]
	s.Nodes[0].Kill()
	s.Nodes[1].Kill()
	const query, want = "SELECT count(*), min(v), max(v) FROM (TABLE both_ UNION ALL TABLE d) e", "20200|1|1"
	wantText(t, open, query, want)

	last.Relaunch(t)
	config, err := pgx.ParseConfig(last.URL())
	must(t, err)
	var notice string
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { notice = n.Message }
	var conn *pgx.Conn
	cluster.Eventually(t, "a login without a quorum", func() (err error) {
		conn, err = pgx.ConnectConfig(t.Context(), config)
		return err
	})
	defer conn.Close(t.Context())
	wantText(t, conn, query, want)
	if !strings.Contains(notice, "serves its extracts as of 20") {
		t.Errorf("the notice is %q", notice)
	}
	// As a driver would ask: prepared, and in a transaction.
	must(t, pgx.BeginFunc(t.Context(), conn, func(tx pgx.Tx) error {
		var v int
		if err := tx.QueryRow(t.Context(), "SELECT v FROM b WHERE id = $1", 7).Scan(&v); err != nil || v != 1 {
			return fmt.Errorf("got %d: %w", v, err)
		}
		return nil
	}))
	for _, refused := range []string{"TABLE plain", "SELECT count(*) FROM h", "SELECT 1 FROM a, plain", "TABLE system.nodes", "INSERT INTO plain VALUES (2)", "REFRESH a", "SELECT 1; DROP EXTRACT d"} {
		wantError(t, conn, refused, "57P03", "majority")
	}
	for path, want := range map[string]int{"/readyz": http.StatusServiceUnavailable, "/readyz?dated": http.StatusOK} {
		if status, _, err := last.Get(t.Context(), path); status != want {
			t.Errorf("%s gave %d, %v", path, status, err)
		}
	}
	config.Password = "wrong"
	if _, err := pgx.ConnectConfig(t.Context(), config); sqlState(err) != "28P01" {
		t.Errorf("a wrong password gave %v", err)
	}

	last.Kill()
	last.Flags = append(last.Flags, "--max-extract-age", "5s")
	last.Launch(t)
	cluster.Eventually(t, "the extracts to be too old", func() error {
		_, err := pgx.Connect(t.Context(), last.URL())
		if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || !strings.Contains(refusal.Detail, "max_extract_age") {
			return fmt.Errorf("got %w", err)
		}
		return nil
	})
	s.Nodes[0].Restart(t)
	last.AwaitReady(t)
	wantText(t, last.Connect(t), allVersions, "40200|1|1")
}
