package chaos

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"hyades/test/cluster"
	"hyades/test/need"
)

const insideVariable = "HYADES_CHAOS_NAMESPACE"

func inNamespace() bool { return os.Getenv(insideVariable) != "" }

// TestMain starts again in network and mount namespaces of its own, where it may, so that it changes nothing outside.
func TestMain(m *testing.M) {
	isolated := func(args ...string) *exec.Cmd {
		return exec.Command("unshare", append([]string{"--net", "--mount"}, args...)...) //nolint:noctx // it dies with this process
	}
	if inNamespace() || os.Getenv("HYADES_CHAOS_PROXIES") != "" || isolated("sh", "-c", "command -v nsenter && ip link add name hub type bridge && nft add table inet chaos").Run() != nil {
		cluster.Main(m)
		return
	}
	cmd := isolated(os.Args...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = append(os.Environ(), insideVariable+"=1"), os.Stdout, os.Stderr, cluster.DieWithParent()
	if cmd.Run() != nil {
		os.Exit(1)
	}
}

// network carries the traffic between nodes. Clients always reach every node.
type network interface {
	attach(n *cluster.Node)
	// cut drops what one node sends to another, and cutBack does if the network can tell senders apart.
	cut(from, to *cluster.Node)
	cutBack(from, to *cluster.Node)
	heal()
}

func newNetwork(t *testing.T) network {
	if !inNamespace() {
		t.Log("using loopback proxies: namespaces need root, iproute2 and nftables")
		need.Loopback(t, front)
		return &proxies{t: t}
	}
	number := bridges.Add(1)
	b := &bridge{t: t, hub: fmt.Sprint("hub", number), subnet: fmt.Sprintf("10.77.%d.", number)}
	b.sh(nil, `ip link set lo up && ip link add name "$1" type bridge && ip address add "$2"254/24 dev "$1" && ip link set "$1" up`, b.hub, b.subnet)
	t.Cleanup(func() { b.sh(nil, `ip link delete "$1"`, b.hub) })
	return b
}

// bridges numbers them, since several runs go on at once.
var bridges atomic.Int32

// diskRoom is the free space on a node's disk. Only what is written takes memory.
const diskRoom = 8 << 30

// bridge gives each node a network namespace, and a disk in memory.
type bridge struct {
	t           *testing.T
	hub, subnet string
	nodes       int
	severed     []*cluster.Node
}

func (b *bridge) sh(in *cluster.Node, script string, args ...string) {
	b.t.Helper()
	words := append([]string{"sh", "-c", script, "sh"}, args...)
	if in != nil {
		words = append(append([]string{}, in.Wrapper...), words...)
	}
	if out, err := exec.Command(words[0], words[1:]...).CombinedOutput(); err != nil { //nolint:noctx // also run at cleanup
		b.t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func (b *bridge) attach(n *cluster.Node) {
	b.nodes++
	disk, handle := filepath.Join(filepath.Dir(n.Dir), "disk"), filepath.Join(filepath.Dir(n.Dir), "net")
	n.Host, n.Dir, n.Wrapper = fmt.Sprint(b.subnet, b.nodes), filepath.Join(disk, "data"), []string{"nsenter", "--net=" + handle}
	b.sh(nil, `mkdir "$1" && mount -t tmpfs -o size="$5" disk "$1" && touch "$2" && unshare --net="$2" true &&
		ip link add name "$3" type veth peer name eth0 netns "$2" && ip link set "$3" master "$4" up`, disk, handle, b.hub+n.Name, b.hub, fmt.Sprint(diskRoom))
	b.sh(n, `ip link set lo up && ip address add "$1"/24 dev eth0 && ip link set eth0 up &&
		nft add table inet chaos && nft add chain inet chaos in '{ type filter hook input priority 0; }'`, n.Host)
	b.t.Cleanup(func() {
		n.Kill()
		b.sh(nil, `ip link delete "$3" && umount "$1" "$2"`, disk, handle, b.hub+n.Name)
	})
}

// resize leaves a node's disk with some bytes free.
func (b *bridge) resize(n *cluster.Node, free int64) {
	var disk syscall.Statfs_t
	must(b.t, syscall.Statfs(filepath.Dir(n.Dir), &disk))
	used := int64(disk.Blocks-disk.Bfree) * int64(disk.Bsize) //nolint:unconvert // the types differ between systems
	b.sh(nil, `mount -o remount,size="$2" "$1"`, filepath.Dir(n.Dir), fmt.Sprint(used+free))
}

func (b *bridge) cutBack(from, to *cluster.Node) { b.cut(from, to) }

// cut leaves the connections that the receiver has opened, or TCP would make every cut two-way.
func (b *bridge) cut(from, to *cluster.Node) {
	b.sh(to, `nft add rule inet chaos in ip saddr "$1" tcp dport "$2" drop`, from.Host, fmt.Sprint(to.Port, "-", to.Port+3))
	b.severed = append(b.severed, to)
}

func (b *bridge) heal() {
	for _, n := range b.severed {
		b.sh(n, "nft flush chain inet chaos in")
	}
	b.severed = nil
}

// front is the proxies' address.
const front = "127.0.1.1"

// proxies stand before each node's peer ports. They cannot tell who calls, so a cut stalls all calls to a node.
type proxies struct {
	t       *testing.T
	stalled sync.Map
}

func (p *proxies) cut(_, to *cluster.Node)    { p.stalled.Store(to, true) }
func (p *proxies) cutBack(_, _ *cluster.Node) {}
func (p *proxies) heal()                      { p.stalled.Clear() }

func (p *proxies) attach(n *cluster.Node) {
	n.Env = append(n.Env, "HYADES_ADVERTISE="+front)
	for _, port := range []int{n.Port + 2, n.Port + 3} {
		address := fmt.Sprint(front, ":", port)
		listener, err := new(net.ListenConfig).Listen(p.t.Context(), "tcp", address)
		if err != nil {
			p.t.Fatal(err)
		}
		p.t.Cleanup(func() { _ = listener.Close() })
		go func() {
			for in, err := listener.Accept(); err == nil; in, err = listener.Accept() {
				if out, err := new(net.Dialer).DialContext(p.t.Context(), "tcp", strings.Replace(address, front, n.Host, 1)); err != nil {
					_ = in.Close()
				} else {
					go p.relay(n, in, out)
					go p.relay(n, out, in)
				}
			}
		}()
	}
}

func (p *proxies) relay(n *cluster.Node, from, to net.Conn) {
	defer to.Close()
	for buffer := make([]byte, 1<<16); ; {
		size, err := from.Read(buffer)
		for _, stalled := p.stalled.Load(n); stalled && p.t.Context().Err() == nil; _, stalled = p.stalled.Load(n) {
			time.Sleep(20 * time.Millisecond)
		}
		if _, failure := to.Write(buffer[:size]); err != nil || failure != nil {
			return
		}
	}
}
