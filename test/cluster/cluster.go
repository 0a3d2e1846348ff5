// Package cluster runs real Hyades processes on loopback for tests, and kills,
// pauses and restarts them. It sees a node only as a user or an operator does.
package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/gofrs/flock"
)

// Timeout bounds every wait. It is generous, because a test must pass on a busy machine.
const Timeout = 90 * time.Second

// Cluster is some nodes that share a secret.
type Cluster struct {
	Nodes            []*Node
	Password, Secret string

	flags []string
}

// Start founds a cluster of n nodes named n1, n2 and so on, each with the given
// flags, and waits until all are ready. They are killed when the test ends.
func Start(t testing.TB, n int, flags ...string) *Cluster {
	t.Helper()
	c := &Cluster{Password: rand.Text(), Secret: rand.Text(), flags: flags}
	for range n {
		c.NewNode(t).Launch(t)
	}
	c.AwaitReady(t)
	return c
}

// Add joins one more node, and waits until it is ready.
func (c *Cluster) Add(t testing.TB, flags ...string) *Node {
	t.Helper()
	n := c.NewNode(t, flags...)
	n.Launch(t)
	n.AwaitReady(t)
	return n
}

// NewNode adds a node that has not been launched.
func (c *Cluster) NewNode(t testing.TB, flags ...string) *Node {
	t.Helper()
	root := t.TempDir()
	n := &Node{
		Name: "n" + strconv.Itoa(len(c.Nodes)+1), Host: "127.0.0.1", Port: FreePorts(t), Dir: filepath.Join(root, "data"),
		cluster: c, root: root,
	}
	n.Flags = []string{"--data", n.Dir, "--listen", n.Address(), "--name", n.Name, "--memory", "2GB"}
	for _, other := range c.Nodes {
		n.Flags = append(n.Flags, "--join", other.Address())
	}
	n.Flags = append(append(n.Flags, c.flags...), flags...)
	c.Nodes = append(c.Nodes, n)
	t.Cleanup(func() { n.finish(t) })
	return n
}

// AwaitReady waits for every node that is running.
func (c *Cluster) AwaitReady(t testing.TB) {
	t.Helper()
	for _, n := range c.Nodes {
		if n.process != nil {
			n.AwaitReady(t)
		}
	}
}

// Eventually waits until check succeeds, and fails the test with its last error after Timeout.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	for deadline, pause := time.Now().Add(Timeout), 10*time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waiting for %s: %v", what, err)
		}
		time.Sleep(pause)
	}
}

// FreePorts reserves ten ports for the rest of the test, and returns the first.
// They lie below the kernel's own range, and a lock file keeps other test
// processes off them while a node is down.
func FreePorts(t testing.TB) int {
	t.Helper()
	dir := filepath.Join(os.TempDir(), fmt.Sprintf("hyades-test-ports-%d", os.Getuid()))
	must(t, os.MkdirAll(dir, 0o700))
	for port := 27000; port < 32000; port += 10 {
		lock := flock.New(filepath.Join(dir, strconv.Itoa(port)))
		if locked, _ := lock.TryLock(); !locked {
			continue
		}
		if free(t.Context(), port) {
			t.Cleanup(func() { _ = lock.Unlock() })
			return port
		}
		_ = lock.Unlock()
	}
	t.Fatal("no free ports")
	return 0
}

func free(ctx context.Context, first int) bool {
	for port := first; port < first+10; port++ {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:"+strconv.Itoa(port))
		if err != nil {
			return false
		}
		_ = listener.Close()
	}
	return true
}

var binary struct {
	once sync.Once
	dir  string
	err  error
}

// Binary returns the path of the executable, which it builds at first use, with
// fault steps. If the tests run under the race detector, so do the nodes.
func Binary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("HYADES_TEST_BINARY"); path != "" {
		return path
	}
	binary.once.Do(func() {
		binary.dir, binary.err = os.MkdirTemp("", "hyades-test-") //nolint:usetesting // shared by all tests
		if binary.err != nil {
			return
		}
		build := exec.Command("go", "build", "-tags", "faults", "-race="+strconv.FormatBool(race), //nolint:noctx // shared by all tests
			"-o", filepath.Join(binary.dir, "hyades"), "hyades/cmd/hyades")
		if out, err := build.CombinedOutput(); err != nil {
			binary.err = fmt.Errorf("build hyades: %w\n%s", err, out)
		}
	})
	must(t, binary.err)
	return filepath.Join(binary.dir, "hyades")
}

// Main runs a package's tests, and then deletes the executable.
func Main(m *testing.M) {
	m.Run()
	if binary.dir != "" {
		_ = os.RemoveAll(binary.dir)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Breathe pauses a loop that retries until another goroutine stops it.
func Breathe() { time.Sleep(50 * time.Millisecond) }
