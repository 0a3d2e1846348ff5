// Package local runs a cluster as child processes on this machine's loopback,
// for the demo and the benchmarks. It knows only `hyades serve`'s flags and its
// readiness probe.
package local

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"hyades/internal/base/lists"
)

const (
	// PortStep is the distance between two nodes' first ports.
	PortStep     = 10
	portsPerNode = 4
	readyTimeout = 90 * time.Second
	stopTimeout  = 30 * time.Second
)

// Config describes a cluster.
type Config struct {
	Program string // the hyades executable
	// Dir holds the nodes' directories and logs, and the secrets. A cluster that is there already is restarted.
	Dir    string
	Listen netip.AddrPort // of the first node
	Nodes  int
	// Password is admin's in a new cluster; "" makes one up.
	Password string
	Flags    []string // for every node
}

// Cluster is a set of running nodes.
type Cluster struct {
	Nodes []*Node
	// Exits delivers each node once, when its process has ended.
	Exits    <-chan *Node
	exits    chan *Node
	config   Config
	password string
	secret   string
	lock     *flock.Flock
}

// Node is one `hyades serve` process.
type Node struct {
	Name, Dir, Log string
	Address        netip.AddrPort
	// Process has its ProcessState once the node has ended.
	Process *exec.Cmd
	ended   chan struct{}
}

// Start returns when every node is ready.
func Start(ctx context.Context, config Config) (_ *Cluster, err error) {
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return nil, err
	}
	c := &Cluster{config: config, lock: flock.New(filepath.Join(config.Dir, "lock"))}
	if locked, err := c.lock.TryLock(); err != nil || !locked {
		return nil, errors.Join(err, fmt.Errorf("%s is in use by another running cluster", config.Dir))
	}
	defer func() {
		if err != nil {
			c.Stop()
		}
	}()
	c.password, err = keptSecret(filepath.Join(config.Dir, "admin-password"), config.Password)
	if err != nil {
		return nil, err
	}
	c.secret, err = keptSecret(filepath.Join(config.Dir, "cluster-secret"), "")
	if err != nil {
		return nil, err
	}
	existing := 0
	for exists(c.node(existing).Dir) {
		existing++
	}
	count := max(existing, config.Nodes)
	c.exits = make(chan *Node, count)
	c.Exits = c.exits
	for i := range count {
		if err := c.checkPorts(i); err != nil {
			return nil, err
		}
	}
	// Old nodes need each other for a quorum, so they start together. New ones join one by one.
	for i := range count {
		if err := c.start(i); err != nil {
			return nil, err
		}
		if i+1 >= existing {
			if err := c.awaitReady(ctx); err != nil {
				return nil, err
			}
		}
	}
	return c, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// keptSecret returns the secret in a file, which it first makes if need be.
func keptSecret(path, initial string) (string, error) {
	kept, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return strings.TrimSuffix(string(kept), "\n"), err
	}
	if initial == "" {
		initial = rand.Text()
	}
	return initial, os.WriteFile(path, []byte(initial+"\n"), 0o600)
}

func (c *Cluster) node(i int) *Node {
	name := fmt.Sprintf("n%d", i+1)
	dir := filepath.Join(c.config.Dir, name)
	address := netip.AddrPortFrom(c.config.Listen.Addr(), c.config.Listen.Port()+uint16(i*PortStep))
	return &Node{Name: name, Dir: dir, Log: dir + ".log", Address: address, ended: make(chan struct{})}
}

// checkPorts keeps another server's probe from being taken for the node's.
func (c *Cluster) checkPorts(i int) error {
	first := int(c.config.Listen.Port()) + i*PortStep
	for port := first; port < first+portsPerNode; port++ {
		listener, err := net.Listen("tcp", net.JoinHostPort(c.config.Listen.Addr().String(), fmt.Sprint(port)))
		if errors.Is(err, syscall.EADDRINUSE) {
			return fmt.Errorf("port %d is in use; choose other ports with --listen", port)
		}
		if err != nil {
			return err
		}
		_ = listener.Close()
	}
	return nil
}

func (c *Cluster) start(i int) error {
	n := c.node(i)
	log, err := os.OpenFile(n.Log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	args := append([]string{"serve", "--data", n.Dir, "--name", n.Name, "--listen", n.Address.String()}, c.config.Flags...)
	if i > 0 {
		args = append(args, "--join", c.config.Listen.String())
	}
	n.Process = exec.Command(c.config.Program, args...)
	n.Process.Stdout, n.Process.Stderr, n.Process.SysProcAttr = log, log, childAttributes()
	// Settings meant for some other cluster must not reach these nodes.
	n.Process.Env = append(slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "HYADES_") }),
		"HYADES_ADMIN_PASSWORD="+c.password, "HYADES_CLUSTER_SECRET="+c.secret)
	if err := n.Process.Start(); err != nil {
		return err
	}
	c.Nodes = append(c.Nodes, n)
	go func() {
		_ = n.Process.Wait()
		c.exits <- n
		close(n.ended)
	}()
	return nil
}

func (c *Cluster) awaitReady(ctx context.Context) error {
	deadline := time.After(readyTimeout)
	for _, n := range c.Nodes {
		for !n.ready(ctx) {
			select {
			case <-ctx.Done():
				return context.Cause(ctx)
			case failed := <-c.exits:
				return fmt.Errorf("node %s did not start: %s", failed.Name, failed.LastWords())
			case <-deadline:
				return fmt.Errorf("node %s was not ready after %v; its log ends: %s", n.Name, readyTimeout, n.LastWords())
			case <-time.After(50 * time.Millisecond):
			}
		}
	}
	return nil
}

func (n *Node) ready(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	probe := netip.AddrPortFrom(n.Address.Addr(), n.Address.Port()+1)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+probe.String()+"/readyz?partial", nil)
	if err != nil {
		return false
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// LastWords returns the last line of the node's log.
func (n *Node) LastWords() string {
	log, _ := os.ReadFile(n.Log)
	log = bytes.TrimSpace(log)
	return string(log[bytes.LastIndexByte(log, '\n')+1:])
}

// URL returns admin's URL for the given nodes, or for all of them.
func (c *Cluster) URL(nodes ...*Node) string {
	if nodes == nil {
		nodes = c.Nodes
	}
	hosts := lists.Map(nodes, func(n *Node) string { return n.Address.String() })
	return "postgres://" + url.UserPassword("admin", c.password).String() + "@" + strings.Join(hosts, ",") + "/hyades"
}

// Stop asks the nodes to shut down, kills any that take too long, and waits for them.
func (c *Cluster) Stop() {
	for _, n := range c.Nodes {
		_ = n.Process.Process.Signal(syscall.SIGTERM)
		_ = n.Process.Process.Signal(syscall.SIGCONT) // someone may have paused it
	}
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	for _, n := range c.Nodes {
		select {
		case <-n.ended:
		case <-ctx.Done():
			_ = n.Process.Process.Kill()
			<-n.ended
		}
	}
	_ = c.lock.Unlock()
}

// HTTP returns the URL of a node's console, with the admin's password.
func (c *Cluster) HTTP(n *Node) string {
	return "http://" + url.UserPassword("admin", c.password).String() + "@" + netip.AddrPortFrom(n.Address.Addr(), n.Address.Port()+1).String()
}
