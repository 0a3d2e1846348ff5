package test

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"hyades/internal/sql/auth"
	"hyades/test/cluster"
)

func urlAs(n *cluster.Node, user, password string) string {
	u, _ := url.Parse(n.URL())
	u.User = url.UserPassword(user, password)
	return u.String()
}

func mustLogIn(t *testing.T, n *cluster.Node, user, password string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), urlAs(n, user, password))
	must(t, err)
	t.Cleanup(func() { _ = conn.PgConn().Conn().Close() })
	return conn
}

func wantRefusedLogin(t *testing.T, n *cluster.Node, user, password, state, text string) {
	t.Helper()
	if _, err := pgx.Connect(t.Context(), urlAs(n, user, password)); sqlState(err) != state || !strings.Contains(err.Error(), text) {
		t.Fatalf("%s: got %v, want %s with %q", user, err, state, text)
	}
}

func httpStatus(t *testing.T, n *cluster.Node, path, user, password string) int {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+n.Host+":"+strconv.Itoa(n.Port+1)+path, nil)
	must(t, err)
	request.SetBasicAuth(user, password)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	must(t, response.Body.Close())
	return response.StatusCode
}

func TestLogins(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3)
	n1, n2, n3 := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	admin := n1.Connect(t)

	t.Run("a change is in force on every node at once", func(t *testing.T) {
		mustExec(t, admin, "CREATE TABLE pay (id int PRIMARY KEY CHECK (id > 0), amount int); INSERT INTO pay VALUES (1, 4711)", "CREATE USER ana PASSWORD 'é one'")
		ana := mustLogIn(t, n2, "ana", "é one")
		for range 10 {
			wantError(t, ana, "SELECT amount FROM pay", "42501", "permission denied for table pay")
			wantError(t, ana, "INSERT INTO pay VALUES (2)", "42501", "permission denied for table pay")
			mustExec(t, admin, "GRANT ALL ON pay TO ana")
			wantText(t, ana, "SELECT amount FROM pay", "4711")
			mustExec(t, admin, "REVOKE ALL ON pay FROM ana")
		}
		wantError(t, ana, "SET ROLE admin", "42501", "permission denied to set role")
		wantError(t, ana, "SELECT set_config('role', 'admin', false)", "42501", "permission denied to set role")
		wantText(t, ana, "SELECT current_user, current_setting('is_superuser')", "ana|off")
		sneak, err := pgx.Connect(t.Context(), urlAs(n3, "ana", "é one")+"?role=admin")
		must(t, err)
		wantError(t, sneak, "SELECT * FROM pay", "42501", "permission denied to set role")
		must(t, sneak.Close(t.Context()))

		mustExec(t, admin, "GRANT UPDATE ON pay TO ana")
		if _, err := ana.Exec(t.Context(), "UPDATE pay SET id = 0"); sqlState(err) != "23514" || pgError(err).Detail != "" {
			t.Errorf("got %v, with the detail %q", err, pgError(err).Detail)
		}

		mustExec(t, ana, "ALTER ROLE CURRENT_USER PASSWORD 'two'", "ALTER ROLE ana SET statement_timeout = '1min'")
		wantRefusedLogin(t, n3, "ana", "é one", "28P01", "password authentication failed")
		wantText(t, mustLogIn(t, n3, "ana", "two"), "SHOW statement_timeout", "1min")
		wantText(t, admin, "SELECT count(*) FROM system.queries WHERE query LIKE '%tw' || 'o%'", "0")
		for change, state := range map[string]string{"NOLOGIN": "28000", "VALID UNTIL '2001-01-01'": "28P01", "PASSWORD NULL": "28P01", "CONNECTION LIMIT 0": "53300"} {
			mustExec(t, admin, "ALTER ROLE ana "+change)
			wantRefusedLogin(t, n2, "ana", "two", state, "ana")
			mustExec(t, admin, "ALTER ROLE ana LOGIN VALID UNTIL 'infinity' PASSWORD 'two' CONNECTION LIMIT -1")
		}
		mustExec(t, admin, "REVOKE CONNECT ON DATABASE hyades FROM PUBLIC")
		wantRefusedLogin(t, n2, "ana", "two", "42501", "permission denied for database")
		mustExec(t, admin, "GRANT CONNECT ON DATABASE hyades TO PUBLIC", "DROP OWNED BY ana; DROP ROLE ana", "CREATE USER ana SUPERUSER")
		wantError(t, ana, "SELECT * FROM pay", "28000", "has been dropped")
	})

	t.Run("sessions are counted, seen and stopped across nodes", func(t *testing.T) {
		mustExec(t, admin, "CREATE USER bo PASSWORD 'b' CONNECTION LIMIT 2")
		first, second := mustLogIn(t, n2, "bo", "b"), mustLogIn(t, n3, "bo", "b")
		wantRefusedLogin(t, n1, "bo", "b", "53300", "too many connections for role")
		wantText(t, first, "SELECT usename, count(DISTINCT pid) FROM pg_stat_activity GROUP BY 1", "bo|2")
		wantError(t, first, "SELECT pg_terminate_backend("+queryText(t, admin, "SELECT pg_backend_pid()")+")", "42501", "another user")
		done := make(chan error)
		go func() {
			_, err := tryText(t.Context(), second, "SELECT count(*) FROM generate_series(1, 1e15::bigint) g WHERE g % 7 = 9 OR g < 0")
			done <- err
		}()
		awaitText(t, first, "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE state = 'active' AND pid <> pg_backend_pid()", "t")
		if err := <-done; sqlState(err) != "57014" {
			t.Fatal(err)
		}
		wantText(t, admin, "SELECT pg_terminate_backend(pid) FROM system.sessions WHERE user_name = 'bo' UNION ALL SELECT pg_cancel_backend(1) ORDER BY 1", "f\nt\nt")
		awaitText(t, admin, "SELECT count(*) FROM system.sessions WHERE user_name = 'bo'", "0")
	})

	t.Run("guessing is stopped at both doors", func(t *testing.T) {
		mustExec(t, admin, "CREATE USER cy PASSWORD 'c'")
		if metrics, profile := httpStatus(t, n1, "/metrics", "cy", "c"), httpStatus(t, n1, "/debug/pprof/", "cy", "c"); metrics != 200 || profile != 403 {
			t.Errorf("got %d and %d", metrics, profile)
		}
		for range 5 {
			wantRefusedLogin(t, n1, "cy", "guess", "28P01", "password authentication failed")
			httpStatus(t, n1, "/metrics", "cy", "guess")
		}
		wantRefusedLogin(t, n1, "cy", "c", "28000", "too many failed logins")
		if status := httpStatus(t, n1, "/metrics", "cy", "c"); status != 429 {
			t.Errorf("got %d", status)
		}
		n1.Connect(t)
	})

	t.Run("roles outlive a backup", func(t *testing.T) {
		mustExec(t, admin, "CREATE ROLE team; GRANT team TO bo; GRANT SELECT ON pay TO team; CREATE SCHEMA AUTHORIZATION bo; COMMENT ON TABLE pay IS 'money'",
			"SET ROLE bo; CREATE TABLE own AS SELECT 1 AS n; RESET ROLE",
			"CREATE USER second SUPERUSER PASSWORD 's'; CREATE USER alike PASSWORD '"+c.Password+"'")
		dir, restored := t.TempDir(), cluster.Start(t, 1).Nodes[0]
		cliUser{t: t, url: n1.URL()}.ok("backup", dir)
		wantNoVerifierOf(t, dir, c.Password, "s")
		to := cliUser{t: t, url: restored.URL()}
		to.fails("passphrase does not open the credentials", "restore", dir)
		to.env = []string{"HYADES_BACKUP_PASSPHRASE=" + c.Password}
		to.ok("restore", dir)
		mustLogIn(t, restored, "second", "s")
		mustLogIn(t, restored, "alike", c.Password)
		bo := mustLogIn(t, restored, "bo", "b")
		wantText(t, bo, "SELECT amount, n, obj_description('pay'::regclass) FROM pay, own", "4711|1|money")
		wantError(t, bo, "DROP TABLE pay", "42501", "must be owner")
		mustExec(t, bo, "DROP TABLE own")

		bare := cluster.Start(t, 1).Nodes[0]
		cliUser{t: t, url: bare.URL()}.ok("restore", "--without-credentials", dir)
		mustLogIn(t, bare, "bo", "b")
		wantRefusedLogin(t, bare, "second", "s", "28P01", "password")
	})
}

// wantNoVerifierOf requires that a backup shows verifiers, but none by which some passwords could be guessed.
func wantNoVerifierOf(t *testing.T, dir string, passwords ...string) {
	t.Helper()
	manifests, err := filepath.Glob(filepath.Join(dir, "*", "manifest.json"))
	must(t, err)
	manifest, err := os.ReadFile(manifests[0])
	must(t, err)
	verifiers := regexp.MustCompile(`SCRAM-SHA-256[^"]+`).FindAllString(string(manifest), -1)
	if len(verifiers) == 0 {
		t.Error("the backup shows no verifier at all")
	}
	for _, password := range passwords {
		if slices.ContainsFunc(verifiers, func(v string) bool { return auth.CheckPassword(v, password) }) {
			t.Errorf("the backup shows a verifier of %q", password)
		}
	}
}
