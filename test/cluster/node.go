package cluster

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"hyades/internal/base/fault"
	"hyades/test/need"
)

// Node is one `hyades serve`, running or not.
type Node struct {
	Name, Dir, Host string
	Port            int
	// Flags and Env are those of the next Launch. Env overrides the cluster's password and secret.
	Flags, Env []string
	// Wrapper is a command that becomes the node, such as nsenter.
	Wrapper []string

	cluster *Cluster
	root    string // holds Dir, the log and the armed faults
	process *os.Process
	exited  chan struct{}
	status  error // of the last process, once exited is closed
}

// Address returns the node's --listen address.
func (n *Node) Address() string { return n.Host + ":" + strconv.Itoa(n.Port) }

// URL returns the admin's connection string.
func (n *Node) URL() string {
	return fmt.Sprintf("postgres://admin:%s@%s/hyades", n.cluster.Password, n.Address())
}

// Connect returns a connection that is closed when the test ends.
func (n *Node) Connect(t testing.TB) *pgx.Conn {
	t.Helper()
	need.Starting(t, "a client of "+n.Name)
	conn, err := pgx.Connect(t.Context(), n.URL())
	if err != nil {
		t.Fatalf("connect to %s: %v", n.Name, err)
	}
	t.Cleanup(func() { _ = conn.PgConn().Conn().Close() })
	return conn
}

// Launch starts the process, and does not wait for it.
func (n *Node) Launch(t testing.TB) {
	t.Helper()
	need.Starting(t, "node "+n.Name)
	log, err := os.OpenFile(filepath.Join(n.root, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	must(t, err)
	defer log.Close()
	words := slices.Concat(n.Wrapper, []string{Binary(t), "serve"}, n.Flags)
	cmd := exec.Command(words[0], words[1:]...) //nolint:noctx // killed at cleanup
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "HYADES_") })
	cmd.Env = slices.Concat(inherited, []string{
		"HYADES_ADMIN_PASSWORD=" + n.cluster.Password, "HYADES_CLUSTER_SECRET=" + n.cluster.Secret, fault.DirVariable + "=" + n.root,
	}, n.Env)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, DieWithParent()
	must(t, cmd.Start())
	exited := make(chan struct{})
	n.process, n.exited = cmd.Process, exited
	go func() {
		n.status = cmd.Wait()
		close(exited)
	}()
}

// Get fetches a path from the node's HTTP port, as the admin.
func (n *Node) Get(ctx context.Context, path string) (status int, body string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://%s:%d%s", n.Host, n.Port+1, path), nil)
	if err != nil {
		return 0, "", err
	}
	req.Close = true
	req.SetBasicAuth("admin", n.cluster.Password)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(data), err
}

// Metric returns the value of a metric, named with its labels as /metrics prints it; 0 if it is absent.
func (n *Node) Metric(t testing.TB, name string) float64 {
	t.Helper()
	status, body, err := n.Get(t.Context(), "/metrics")
	if err != nil || status != http.StatusOK {
		t.Fatalf("metrics of %s: status %d, %v", n.Name, status, err)
	}
	for line := range strings.Lines(body) {
		if text, ok := strings.CutPrefix(line, name+" "); ok {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			must(t, err)
			return value
		}
	}
	return 0
}

// AwaitReady waits until /readyz says that the node can answer queries.
func (n *Node) AwaitReady(t testing.TB) {
	t.Helper()
	Eventually(t, n.Name+" to be ready", func() error {
		if n.Exited() {
			t.Fatalf("%s exited: %v", n.Name, n.status)
		}
		status, body, err := n.Get(t.Context(), "/readyz")
		if err == nil && status != http.StatusOK {
			err = fmt.Errorf("status %d: %s", status, body)
		}
		return err
	})
}

// Wait waits for the process to end by itself, and returns how it did.
func (n *Node) Wait() error {
	select {
	case <-n.exited:
		n.process = nil
		return n.status
	case <-time.After(Timeout):
		n.signal(syscall.SIGQUIT) // leaves its stacks in the log
		<-n.exited
		n.process = nil
		return ErrHung
	}
}

// Exited reports whether the process has ended.
func (n *Node) Exited() bool {
	select {
	case <-n.exited:
		return true
	default:
		return false
	}
}

// ErrHung is Wait's error for a process that had to be killed.
var ErrHung = fmt.Errorf("the node did not exit within %v", Timeout)

func (n *Node) signal(s syscall.Signal) {
	if n.process != nil {
		_ = n.process.Signal(s) // it may have exited
	}
}

// Kill is kill -9.
func (n *Node) Kill() {
	if n.process != nil {
		n.signal(syscall.SIGKILL)
		_ = n.Wait()
	}
}

// Stop asks for a graceful shutdown, and returns how the process ended.
func (n *Node) Stop() error {
	n.signal(syscall.SIGTERM)
	return n.Wait()
}

// Pause freezes the process, as a hung machine would.
func (n *Node) Pause() {
	if n.process != nil {
		n.signal(syscall.SIGSTOP)
		awaitStop(n.process.Pid)
	}
}

// Resume undoes Pause.
func (n *Node) Resume() { n.signal(syscall.SIGCONT) }

// Relaunch kills the node if it runs, and starts it with nothing but --data.
func (n *Node) Relaunch(t testing.TB) {
	t.Helper()
	n.Kill()
	first := n.Flags
	defer func() { n.Flags = first }()
	n.Flags = []string{"--data", n.Dir}
	n.Launch(t)
}

// Restart is Relaunch, and waits until the node is ready, which needs a quorum.
func (n *Node) Restart(t testing.TB) {
	t.Helper()
	n.Relaunch(t)
	n.AwaitReady(t)
}

// Arm makes the node do fault.Crash or fault.Fail the next time that it reaches a step.
func (n *Node) Arm(t testing.TB, step fault.Step, action string) {
	t.Helper()
	path := filepath.Join(n.root, string(step))
	must(t, os.WriteFile(path+".new", []byte(action), 0o600))
	must(t, os.Rename(path+".new", path))
}

// Fired reports whether an armed step has been reached.
func (n *Node) Fired(step fault.Step) bool {
	_, err := os.Stat(filepath.Join(n.root, string(step)))
	return err != nil
}

// Log returns all that the node's processes have written.
func (n *Node) Log() string {
	data, _ := os.ReadFile(filepath.Join(n.root, "log"))
	return string(data)
}

// Logged reports whether the log has some text.
func (n *Node) Logged(text string) bool { return strings.Contains(n.Log(), text) }

func (n *Node) finish(t testing.TB) {
	n.Kill()
	log := n.Log()
	for _, sign := range []string{"WARNING: DATA RACE", "panic: ", "fatal error: ", "SIGSEGV", "SIGABRT", "a copy disagrees with the log"} {
		if i := strings.Index(log, sign); i >= 0 {
			t.Errorf("%s reported:\n%s", n.Name, log[max(0, i-2000):min(len(log), i+6000)])
			return
		}
	}
	if t.Failed() {
		t.Logf("the end of %s's log:\n%s", n.Name, log[max(0, len(log)-4000):])
	}
}
