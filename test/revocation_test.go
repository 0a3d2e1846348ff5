package test

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hyades/test/cluster"
)

func TestARevocationReachesANodeWithoutAQuorum(t *testing.T) {
	t.Parallel()
	links, c, dir := cluster.NewLinks(t), cluster.Start(t, 0), t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "seed.csv"), []byte("n\n1\n"), 0o600))
	for range 3 {
		n := c.NewNode(t, "--source-dir", dir)
		links.Attach(n)
		n.Launch(t)
	}
	c.AwaitReady(t)
	awaitText(t, c.Nodes[0].Connect(t), "SELECT count(*) FROM system.nodes WHERE voter", "3")
	nodes := leaderFirst(t, c.Nodes)
	first, second, cut := nodes[0], nodes[1], nodes[2]
	admin, err := connectNoticed(t, first.URL())
	must(t, err)
	mustExec(t, admin.Conn, "CREATE SOURCE files WITH (url = 'file://"+dir+"')",
		"CREATE EXTRACT a FROM files AS 'seed.csv'", "CREATE EXTRACT b FROM files AS 'seed.csv'", "CREATE EXTRACT c FROM files AS 'seed.csv'",
		"CREATE ROLE team; CREATE USER ana PASSWORD 'pw' IN ROLE team; CREATE USER bo PASSWORD 'pw'; CREATE USER cy PASSWORD 'pw'",
		"GRANT SELECT ON a, c TO ana; GRANT SELECT ON b TO team")
	awaitHealthy(t, c)
	mustExec(t, admin.Conn, "REFRESH a", "REFRESH b", "REFRESH c")
	ana, cy, open := mustLogIn(t, cut, "ana", "pw"), mustLogIn(t, cut, "cy", "pw"), mustLogIn(t, cut, "ana", "pw")
	mustExec(t, open, "BEGIN", "TABLE a")

	// Only raft's connections are cut, so the node can still be called. It soon loses its lease.
	links.Isolate(cut)
	awaitText(t, admin.Conn, "SELECT count(*) FROM system.nodes WHERE alive", "2")
	wantText(t, ana, "SELECT * FROM a, b, c", "1|1|1")
	admin.notice = ""
	mustExec(t, admin.Conn, "REVOKE SELECT ON a FROM ana")
	wantError(t, ana, "TABLE a", "42501", "permission denied")
	wantError(t, open, "TABLE a", "42501", "permission denied")
	mustExec(t, admin.Conn, "BEGIN", "REVOKE team FROM ana", "COMMIT")
	wantError(t, ana, "TABLE b", "42501", "permission denied")
	mustExec(t, admin.Conn, "ALTER ROLE bo PASSWORD 'new'")
	wantRefusedLogin(t, cut, "bo", "pw", "28P01", "password")
	if status := httpStatus(t, cut, "/metrics", "bo", "pw"); status != http.StatusUnauthorized {
		t.Errorf("the old password gave %d over HTTP", status)
	}
	mustExec(t, admin.Conn, "ALTER ROLE bo NOLOGIN")
	wantRefusedLogin(t, cut, "bo", "new", "28000", "not permitted")
	mustExec(t, admin.Conn, "DROP ROLE cy")
	wantError(t, cy, "TABLE c", "28000", "dropped")
	if admin.notice != "" {
		t.Errorf("every node could be reached, and yet: %s", admin.notice)
	}

	cut.Kill()
	mustExec(t, admin.Conn, "GRANT SELECT ON a TO ana", "CREATE USER di IN ROLE team", "GRANT team TO bo")
	if admin.notice != "" {
		t.Errorf("nothing was taken away, and yet: %s", admin.notice)
	}
	mustExec(t, admin.Conn, "REVOKE SELECT ON c FROM ana")
	if !strings.HasSuffix(admin.notice, "could not be reached: "+cut.Name) {
		t.Errorf("with %s down, the statement said %q", cut.Name, admin.notice)
	}

	// It comes back to one peer, which has no quorum either, and then to none.
	links.Isolate(first)
	second.Kill()
	for range 2 {
		cut.Relaunch(t)
		cluster.Eventually(t, "the node to serve its extracts", func() error {
			status, body, err := cut.Get(t.Context(), "/readyz?dated")
			if status != http.StatusOK {
				return errors.Join(err, errors.New(body))
			}
			return nil
		})
		ana = mustLogIn(t, cut, "ana", "pw")
		wantError(t, ana, "TABLE c", "42501", "permission denied")
		wantText(t, ana, "TABLE a", "1")
		first.Kill()
	}
}
