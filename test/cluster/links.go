package cluster

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"hyades/test/need"
)

// linkHost is the address that nodes behind Links advertise.
const linkHost = "127.0.1.1"

// Links are proxies before nodes' peer and raft ports. They can cut one voter
// off from the others' consensus, in both directions, while other nodes still reach it.
type Links struct {
	t testing.TB

	mu       sync.Mutex
	isolated *Node
	pid      int // of isolated
	open     map[net.Conn]*Node
}

// NewLinks returns proxies for no node yet. They end with the test.
func NewLinks(t testing.TB) *Links {
	need.Loopback(t, linkHost)
	need.File(t, "Linux's /proc", "/proc/net/tcp")
	return &Links{t: t, open: map[net.Conn]*Node{}}
}

// Attach puts a node behind proxies. Call it before Launch.
func (l *Links) Attach(n *Node) {
	n.Env = append(n.Env, "HYADES_ADVERTISE="+linkHost)
	peer, raft := n.Port+2, n.Port+3
	for _, port := range []int{peer, raft} {
		listener, err := new(net.ListenConfig).Listen(l.t.Context(), "tcp", fmt.Sprint(linkHost, ":", port))
		must(l.t, err)
		l.t.Cleanup(func() { _ = listener.Close() })
		go func() {
			for in, err := listener.Accept(); err == nil; in, err = listener.Accept() {
				if port == peer || l.admit(in, n) {
					go l.relay(in, fmt.Sprint(n.Host, ":", port))
				}
			}
		}()
	}
}

// Isolate breaks and refuses the raft connections to and from one node; with nil, no node's.
func (l *Links) Isolate(n *Node) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.isolated = n
	if n != nil {
		l.pid = n.process.Pid
	}
	for in, to := range l.open {
		if l.severed(in, to) {
			_ = in.Close()
		}
	}
}

// admit notes a raft connection, or closes it.
func (l *Links) admit(in net.Conn, to *Node) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.severed(in, to) {
		_ = in.Close()
		return false
	}
	l.open[in] = to
	return true
}

func (l *Links) severed(in net.Conn, to *Node) bool {
	return l.isolated != nil && (to == l.isolated || mayHaveDialled(l.pid, in))
}

func (l *Links) relay(in net.Conn, address string) {
	defer func() {
		_ = in.Close()
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.open, in)
	}()
	out, err := new(net.Dialer).DialContext(l.t.Context(), "tcp", address)
	if err != nil {
		return
	}
	defer out.Close()
	go func() {
		_, _ = io.Copy(in, out)
		_ = in.Close()
	}()
	_, _ = io.Copy(out, in)
}

// mayHaveDialled reports whether a process may have the other end of a loopback connection. The kernel's
// list can miss a socket while others come and go. That counts as yes, since a voter simply dials again.
func mayHaveDialled(pid int, in net.Conn) bool {
	hexPort := func(a net.Addr) string { return fmt.Sprintf(":%04X", a.(*net.TCPAddr).Port) }
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	table, _ := os.ReadFile("/proc/net/tcp")
	for line := range strings.Lines(string(table)) {
		const local, remote, state, inode = 1, 2, 3, 9
		const established = "01"
		fields := strings.Fields(line)
		if fields[state] != established {
			continue
		}
		if strings.HasSuffix(fields[local], hexPort(in.RemoteAddr())) && strings.HasSuffix(fields[remote], hexPort(in.LocalAddr())) {
			return slices.ContainsFunc(descriptors, func(path string) bool {
				target, _ := os.Readlink(path)
				return target == "socket:["+fields[inode]+"]"
			})
		}
	}
	return true
}
