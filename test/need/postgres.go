package need

import (
	"bufio"
	"io"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Postgres starts a fresh PostgreSQL 18 server on loopback, in UTC and C.UTF-8, and
// returns its superuser's URL. The server stops when the test ends. Its programs
// come from $HYADES_TEST_POSTGRES_BIN, else PATH, else Debian's directories.
func Postgres(t testing.TB) string {
	t.Helper()
	bin := postgresBin(t)
	// Earlier releases lack some functions, and word some answers differently.
	const oracle = "(PostgreSQL) 18."
	if version, _ := exec.CommandContext(t.Context(), filepath.Join(bin, "postgres"), "--version").Output(); !strings.Contains(string(version), oracle) {
		absent(t, "needs PostgreSQL 18, and %s has %q: set HYADES_TEST_POSTGRES_BIN", bin, version)
	}
	// t.TempDir's parent is closed to the unprivileged user.
	dir, err := os.MkdirTemp("", "hyades-postgres-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	owner := unprivileged(t)
	if owner != nil {
		must(t, os.Chown(dir, int(owner.Uid), int(owner.Gid)))
	}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(bin, name), append([]string{"-D", dir}, args...)...) //nolint:gosec,noctx // stopped at cleanup
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: owner}
		return cmd
	}
	initdb := command("initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C.UTF-8")
	if out, err := initdb.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	for attempt := 1; ; attempt++ {
		port := freePort(t)
		log, ready := serve(t, command("postgres", "-F", "-h", "127.0.0.1", "-p", port, "-k", "",
			"-c", "timezone=UTC", "-c", "datestyle=ISO,MDY", "-c", "jit=off"))
		if ready {
			return "postgres://postgres@127.0.0.1:" + port + "/postgres?sslmode=disable"
		}
		// Another process may take the port between our look and the server's bind.
		if attempt == 5 || !strings.Contains(log, "could not bind") {
			t.Fatalf("PostgreSQL did not start:\n%s", log)
		}
	}
}

// serve starts the server and reads its log until it is ready or has exited.
func serve(t testing.TB, server *exec.Cmd) (log string, ready bool) {
	t.Helper()
	stderr, err := server.StderrPipe()
	must(t, err)
	must(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGQUIT) // immediate shutdown
		_ = server.Wait()
	})
	var seen strings.Builder
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if strings.Contains(lines.Text(), "ready to accept connections") {
			go io.Copy(io.Discard, stderr) //nolint:errcheck // ends when Wait closes the pipe
			return "", true
		}
		seen.WriteString(lines.Text() + "\n")
	}
	return seen.String(), false
}

func postgresBin(t testing.TB) string {
	t.Helper()
	if bin := os.Getenv("HYADES_TEST_POSTGRES_BIN"); bin != "" {
		return bin
	}
	if initdb, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(initdb)
	}
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(debian) == 0 {
		absent(t, "needs a PostgreSQL server: put initdb on PATH, or set HYADES_TEST_POSTGRES_BIN")
	}
	return filepath.Dir(slices.Max(debian))
}

// unprivileged returns who runs the server if we are root, which PostgreSQL refuses to be.
func unprivileged(t testing.TB) *syscall.Credential {
	t.Helper()
	if os.Geteuid() != 0 {
		return nil
	}
	nobody, err := user.Lookup("nobody")
	must(t, err)
	uid, err := strconv.ParseUint(nobody.Uid, 10, 32)
	must(t, err)
	gid, err := strconv.ParseUint(nobody.Gid, 10, 32)
	must(t, err)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
}

func freePort(t testing.TB) string {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	_, port, err := net.SplitHostPort(listener.Addr().String())
	must(t, err)
	must(t, listener.Close())
	return port
}
