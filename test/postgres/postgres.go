// Package postgres starts a real PostgreSQL server on loopback, for tests and
// benchmarks to compare with. It knows nothing of Hyades.
package postgres

import (
	"bufio"
	"context"
	"errors"
	"fmt"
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
)

// Find returns the directory of the server's programs: $HYADES_TEST_POSTGRES_BIN, else on PATH, else Debian's newest.
func Find() (string, error) {
	if bin := os.Getenv("HYADES_TEST_POSTGRES_BIN"); bin != "" {
		return bin, nil
	}
	if initdb, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(initdb), nil
	}
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(debian) == 0 {
		return "", errors.New("needs a PostgreSQL server: put initdb on PATH, or set HYADES_TEST_POSTGRES_BIN")
	}
	return filepath.Dir(slices.Max(debian)), nil
}

// Version returns the release of the programs in a directory, such as 18.1.
func Version(ctx context.Context, bin string) string {
	out, _ := exec.CommandContext(ctx, filepath.Join(bin, "postgres"), "--version").Output()
	_, after, _ := strings.Cut(string(out), "(PostgreSQL) ")
	version, _, _ := strings.Cut(strings.TrimSpace(after), " ")
	return version
}

// Server is a running server with a fresh database, in UTC and C.UTF-8.
type Server struct {
	// URL is the superuser's.
	URL string

	dir     string
	process *exec.Cmd
}

// Start starts a server, with further settings as NAME=VALUE.
func Start(ctx context.Context, bin string, settings ...string) (_ *Server, err error) {
	s := new(Server)
	defer func() {
		if err != nil {
			s.Stop()
		}
	}()
	s.dir, err = os.MkdirTemp("", "hyades-postgres-")
	if err != nil {
		return nil, err
	}
	owner, err := unprivileged(s.dir)
	if err != nil {
		return nil, err
	}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(bin, name), append([]string{"-D", s.dir}, args...)...) //nolint:noctx // ended by Stop
		cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: owner}
		return cmd
	}
	if out, err := command("initdb", "--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C.UTF-8").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb: %w\n%s", err, out)
	}
	for attempt := 1; ; attempt++ {
		port, err := freePort(ctx)
		if err != nil {
			return nil, err
		}
		args := []string{"-h", "127.0.0.1", "-p", port, "-k", ""}
		for _, setting := range append([]string{"timezone=UTC", "datestyle=ISO,MDY", "jit=off"}, settings...) {
			args = append(args, "-c", setting)
		}
		s.URL = "postgres://postgres@127.0.0.1:" + port + "/postgres?sslmode=disable"
		// Another process may take the port between our look and the server's bind.
		if err := s.serve(command("postgres", args...)); err == nil || attempt == 5 || !strings.Contains(err.Error(), "could not bind") {
			return s, err
		}
	}
}

// serve starts the server and reads its log until it is ready or has exited.
func (s *Server) serve(server *exec.Cmd) error {
	stderr, err := server.StderrPipe()
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		return err
	}
	var seen strings.Builder
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if strings.Contains(lines.Text(), "ready to accept connections") {
			s.process = server
			go io.Copy(io.Discard, stderr) //nolint:errcheck // ends when Wait closes the pipe
			return nil
		}
		seen.WriteString(lines.Text() + "\n")
	}
	return fmt.Errorf("the server did not start: %w\n%s", server.Wait(), &seen)
}

// Stop ends the server at once, and deletes its data.
func (s *Server) Stop() {
	if s.process != nil {
		_ = s.process.Process.Signal(syscall.SIGQUIT)
		_ = s.process.Wait()
	}
	_ = os.RemoveAll(s.dir)
}

// unprivileged gives dir to whoever runs the server if we are root, which PostgreSQL refuses to be.
func unprivileged(dir string) (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, err
	}
	uid, _ := strconv.Atoi(nobody.Uid) // always a number on Unix
	gid, _ := strconv.Atoi(nobody.Gid)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, os.Chown(dir, uid, gid)
}

func freePort(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}
