package test

import (
	"database/sql"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"hyades/internal/base/certs"
	"hyades/test/need"
)

// writeCertificate writes one for 127.0.0.1 as server.pem, which is its own authority, and its key.
func writeCertificate(t *testing.T, dir string) (certificate, key string) {
	certificate, key = filepath.Join(dir, "server.pem"), filepath.Join(dir, "server.key")
	certPEM, keyPEM, err := certs.SelfSigned("127.0.0.1")
	must(t, err)
	must(t, os.WriteFile(certificate, certPEM, 0o600))
	must(t, os.WriteFile(key, keyPEM, 0o600))
	return certificate, key
}

func (m mySQLShop) tls(t *testing.T) {
	const create = "CREATE EXTRACT secure FROM plain AS 'select 1 as n'"
	setURL := func(parameters string) { mustExec(t, m.conn, "ALTER SOURCE plain SET (url = '"+m.url+parameters+"')") }
	setURL("?tls=true") // as it is off loopback
	wantError(t, m.conn, create, "08001", "ssl-ca=FILE.pem, a file under --source-dir; to do without TLS, give it tls=false")
	setURL("?ssl-ca=../server.pem")
	wantError(t, m.conn, create, "42501", "not under")
	setURL("?tls=false")
	mustExec(t, m.conn, create)
	mustRun(t, m.db, "ALTER USER plain@'%' REQUIRE SSL")
	wantError(t, m.conn, "REFRESH secure", "08001", "Access denied")
	setURL("?ssl-ca=server.pem")
	mustExec(t, m.conn, "REFRESH secure")
}

// testdata/first-extracts.tar.gz is a backup that the first release made after these statements, of which the
// last said "verified" and missed the update that TestSourcesOfTheFirstRelease repeats.
//
//	CREATE SOURCE old WITH (url = 'postgres://postgres@db.invalid/postgres');
//	CREATE SOURCE app WITH (url = 'sqlite:app.db');
//	CREATE EXTRACT always FROM app WITH (key = 'id') AS 'select * from todo';
//	CREATE EXTRACT yearly FROM app WITH (key = 'id', watermark = 'id', verify = '366 days') AS 'select * from todo';
//	CREATE EXTRACT kept FROM app WITH (key = 'id', watermark = 'id', verify = 'never') AS 'select * from todo';
//	REFRESH SOURCE app;
func TestSourcesOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	need.Program(t, "tar")
	server, err := url.Parse(need.Postgres(t))
	must(t, err)
	dir, backup, n := t.TempDir(), t.TempDir(), fixtureNode(t)
	n.Flags = append(n.Flags, "--source-dir", dir)
	n.Launch(t)
	runTar(t, "-xzf", "testdata/first-extracts.tar.gz", "-C", backup)
	n.AwaitReady(t)
	cliUser{t: t, url: n.URL()}.ok("restore", backup)
	conn := n.Connect(t)

	t.Run("checksums", func(t *testing.T) {
		db, err := sql.Open("sqlite3", filepath.Join(dir, "app.db"))
		must(t, err)
		defer db.Close()
		mustRun(t, db, "CREATE TABLE todo (id int, done int); INSERT INTO todo VALUES (1, 0), (2, 0), (3, 0), (4, 0); UPDATE todo SET done = 1 WHERE id <= 2")
		refresh := func(want string) {
			t.Helper()
			mustExec(t, conn, "REFRESH SOURCE app")
			var got []string
			for _, extract := range []string{"always", "yearly", "kept"} {
				got = append(got, queryText(t, conn, lastRefresh(extract, "mode, rows_read, (SELECT sum(done) FROM "+extract+")")))
			}
			if strings.Join(got, " ") != want {
				t.Fatalf("got %q, want %s", got, want)
			}
		}
		wantText(t, conn, "SELECT sum(done) FROM always", "0")
		refresh("full|4|2 full|4|2 incremental|1|0")
		refresh("verified|0|2 incremental|1|2 incremental|1|0")
		mustExec(t, conn, "ALTER EXTRACT kept RESET (verify)")
		refresh("verified|0|2 incremental|1|2 verified|4|2")
		refresh("verified|0|2 incremental|1|2 verified|1|2")
	})

	t.Run("tls", func(t *testing.T) {
		// The URLs name another machine, and the parameter host sends the connection to loopback all the same.
		with := func(host, parameters string) string {
			return fmt.Sprintf("(url = 'postgres://postgres@%s/postgres?host=127.0.0.1&port=%s%s')", host, server.Port(), parameters)
		}
		const query = " AS 'select ssl from pg_stat_ssl where pid = pg_backend_pid()'"
		const advice = "sslrootcert=FILE.pem, a file under --source-dir; to do without TLS, give it sslmode=disable"
		mustExec(t, conn, "ALTER SOURCE old SET (password = 'new')", "ALTER SOURCE old SET "+with("db.invalid", ""), "CREATE EXTRACT old FROM old"+query)
		mustExec(t, conn, "ALTER SOURCE old SET "+with("other.invalid", ""), "CREATE SOURCE new WITH "+with("db.invalid", ""))
		wantError(t, conn, "REFRESH old", "08001", "server refused TLS")
		wantError(t, conn, "CREATE EXTRACT new FROM new"+query, "08001", advice)
		mustExec(t, conn, "ALTER SOURCE new SET "+with("db.invalid", "&sslmode=disable"), "CREATE EXTRACT new FROM new"+query)
		wantText(t, conn, "TABLE new", "f")

		pg := connectTo(t, server.String())
		data := queryText(t, pg, "SHOW data_directory")
		info, err := os.Stat(data)
		must(t, err)
		certificate, key := writeCertificate(t, data)
		for _, file := range []string{certificate, key} {
			must(t, os.Chown(file, int(info.Sys().(*syscall.Stat_t).Uid), -1))
		}
		mustExec(t, pg, "ALTER SYSTEM SET ssl_cert_file = 'server.pem'", "ALTER SYSTEM SET ssl = on", "SELECT pg_reload_conf()")
		awaitText(t, pg, "SHOW ssl", "on")
		mustExec(t, conn, "ALTER SOURCE new SET "+with("db.invalid", ""))
		wantError(t, conn, "REFRESH new", "08001", advice)
		writeCertificate(t, dir) // another, with the same name
		mustExec(t, conn, "ALTER SOURCE new SET "+with("db.invalid", "&sslrootcert=server.pem"))
		wantError(t, conn, "REFRESH new", "08001", "x509")
		trusted, err := os.ReadFile(certificate)
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, "server.pem"), trusted, 0o600))
		mustExec(t, conn, "REFRESH new")
		wantText(t, conn, "TABLE new", "t")
	})

	t.Run("s3", func(t *testing.T) {
		const create = "CREATE SOURCE lake WITH (url = 's3://data', endpoint = '%s', access_key = 'a', secret_key = 's')"
		endpoint := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<ListBucketResult/>") }))
		endpoint.Config.ErrorLog = log.New(io.Discard, "", 0)
		endpoint.StartTLS()
		defer endpoint.Close()
		must(t, os.WriteFile(filepath.Join(dir, "s3.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: endpoint.Certificate().Raw}), 0o600))
		must(t, os.WriteFile(filepath.Join(dir, "empty.pem"), nil, 0o600))
		mustExec(t, conn, fmt.Sprintf(create, endpoint.URL))
		wantError(t, conn, "CREATE EXTRACT e FROM lake AS '*'", "08001", "ca_file, a file under --source-dir; to do without TLS, give it an endpoint that starts with http://")
		wantError(t, conn, "ALTER SOURCE lake SET (ca_file = 'empty.pem')", "22023", "no certificate")
		mustExec(t, conn, "ALTER SOURCE lake SET (ca_file = 's3.pem')")
		wantError(t, conn, "CREATE EXTRACT e FROM lake AS '*'", "58P01", "no file matches")
	})
}
