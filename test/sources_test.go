package test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	_ "github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"hyades/test/cluster"
	"hyades/test/need"
)

// The servers that extracts are read from, each on loopback until its test ends.

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connectTo(t testing.TB, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	must(t, err)
	t.Cleanup(func() { _ = conn.PgConn().Conn().Close() })
	return conn
}

func startServer(t testing.TB, dir, program string, args ...string) {
	t.Helper()
	need.Starting(t, program)
	log, err := os.Create(filepath.Join(dir, "log"))
	must(t, err)
	defer log.Close()
	server := exec.Command(program, args...)
	server.Dir, server.Stdout, server.Stderr, server.SysProcAttr = dir, log, log, cluster.DieWithParent()
	must(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
		if out, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("the end of %s's log:\n%s", program, out[max(0, len(out)-1500):])
		}
	})
}

func needMariaDB(t testing.TB) (install, server string) {
	t.Helper()
	return need.Program(t, "mariadb-install-db"), need.Program(t, "mariadbd")
}

// startMariaDB returns a server's address, and a connection to its database "shop" that takes several statements at once.
func startMariaDB(t testing.TB, flags ...string) (address string, db *sql.DB) {
	t.Helper()
	install, server := needMariaDB(t)
	return startMySQLFamily(t, []string{install, "--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve"},
		append([]string{server, "--socket=", "--character-set-server=utf8mb4"}, flags...), "--innodb-log-file-size=8M")
}

// startMySQL is startMariaDB for MySQL's own server.
func startMySQL(t testing.TB, flags ...string) (address string, db *sql.DB) {
	t.Helper()
	server := need.MySQL(t)
	return startMySQLFamily(t, []string{server, "--initialize-insecure"}, append([]string{server, "--socket=s", "--mysqlx=off"}, flags...),
		"--innodb-redo-log-capacity=8M", "--innodb-doublewrite=off", "--innodb-flush-method=nosync", "--performance-schema=off", "--skip-log-bin", "--auto-generate-certs=off")
}

// startMySQLFamily runs two commands, both with some common flags. The server is in California's time zone, and the connection in UTC.
func startMySQLFamily(t testing.TB, install, serve []string, common ...string) (address string, db *sql.DB) {
	t.Helper()
	me, err := user.Current()
	must(t, err)
	dir, port := t.TempDir(), cluster.FreePorts(t)
	common = append([]string{"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--user=" + me.Username, "--innodb-flush-log-at-trx-commit=0"}, common...)
	if out, err := exec.CommandContext(t.Context(), install[0], slices.Concat(common, install[1:])...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	startServer(t, dir, "env", slices.Concat([]string{"TZ=PST8PDT,M3.2.0,M11.1.0", serve[0]}, common, serve[1:], []string{"--bind-address=127.0.0.1", fmt.Sprint("--port=", port)})...)
	address = fmt.Sprint("127.0.0.1:", port)
	db, err = sql.Open("mysql", "root@tcp("+address+")/?multiStatements=true")
	must(t, err)
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { _ = db.Close() })
	cluster.Eventually(t, serve[0], func() error { return db.PingContext(t.Context()) })
	mustRun(t, db, "CREATE DATABASE shop; USE shop; SET time_zone = '+00:00', sql_mode = ''")
	return address, db
}

func mustRun(t testing.TB, db *sql.DB, statements string) {
	t.Helper()
	if _, err := db.ExecContext(t.Context(), statements); err != nil {
		t.Fatalf("%.200s: %v", statements, err)
	}
}

// rowsOf returns a query's rows as tryText does.
func rowsOf(t testing.TB, db *sql.DB, query string) string {
	t.Helper()
	rows, err := db.QueryContext(t.Context(), query)
	must(t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	must(t, err)
	var lines []string
	for rows.Next() {
		values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
		for i := range values {
			targets[i] = &values[i]
		}
		must(t, rows.Scan(targets...))
		texts := make([]string, len(values))
		for i, value := range values {
			texts[i] = value.String
			if !value.Valid {
				texts[i] = "NULL"
			}
		}
		lines = append(lines, strings.Join(texts, "|"))
	}
	must(t, rows.Err())
	return strings.Join(lines, "\n")
}

// s3Server is SeaweedFS with one bucket, "data".
type s3Server struct {
	endpoint, accessKey, secretKey string
	client                         *minio.Client
}

func startS3(t testing.TB) *s3Server {
	t.Helper()
	weed, dir, port := need.Program(t, "weed"), t.TempDir(), cluster.FreePorts(t)
	s := &s3Server{endpoint: fmt.Sprint("127.0.0.1:", port), accessKey: rand.Text(), secretKey: rand.Text()}
	identities := fmt.Sprintf(`{"identities": [{"name": "test", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin", "Read", "Write", "List"]}]}`, s.accessKey, s.secretKey)
	must(t, os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600))
	args := strings.Fields(`server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3 -s3.config=s3.json -s3.port.iceberg=0 -master.telemetry=false
		-master.peers=none -master.volumeSizeLimitMB=64 -volume.minFreeSpace=1MiB -filer.localSocket=filer.sock -s3.localSocket=s3.sock`)
	for i, part := range []string{"s3", "master", "volume", "filer"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", part, port+2*i), fmt.Sprintf("-%s.port.grpc=%d", part, port+2*i+1))
	}
	startServer(t, dir, weed, args...)
	var err error
	s.client, err = minio.New(s.endpoint, &minio.Options{Creds: credentials.NewStaticV4(s.accessKey, s.secretKey, ""), Region: "us-east-1", MaxRetries: 1})
	must(t, err)
	cluster.Eventually(t, "SeaweedFS", func() error { return s.client.MakeBucket(t.Context(), "data", minio.MakeBucketOptions{}) })
	return s
}

func (s *s3Server) put(ctx context.Context, key, content string) error {
	_, err := s.client.PutObject(ctx, "data", key, strings.NewReader(content), int64(len(content)), minio.PutObjectOptions{})
	return err
}
