package exec

import (
	"context"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/rpc"
)

const (
	// A peer's status is asked for when it is needed, and waited for briefly. What it
	// says of its load is good for loadTTL, and of its machine for machineTTL.
	statusTimeout = 100 * time.Millisecond
	loadTTL       = 100 * time.Millisecond
	machineTTL    = time.Minute
	silenceTTL    = time.Second
	// avoidFor is how long a peer that failed is avoided, which covers the time until its lease ends.
	avoidFor = 5 * time.Second
)

var statusCall = rpc.Call[struct{}, status]("exec.status")

// status is what a node says of its capacity.
type status struct {
	Machine              string
	Cores, Threads, Load int
}

// peers remembers how busy other nodes are, and which have just failed.
type peers struct {
	mesh *rpc.Mesh
	own  status

	mu       sync.Mutex
	known    map[schema.NodeID]*lastStatus
	suspects map[schema.NodeID]time.Time
}

// lastStatus is the outcome of the last call for a peer's status.
type lastStatus struct {
	status
	asked    time.Time
	answered bool
}

func newPeers(cfg Config, load func() int) *peers {
	p := &peers{
		mesh: cfg.Mesh, own: status{Machine: machineID(), Cores: runtime.NumCPU(), Threads: cfg.Threads},
		known: map[schema.NodeID]*lastStatus{}, suspects: map[schema.NodeID]time.Time{},
	}
	statusCall.Handle(cfg.Mesh, func(context.Context, struct{}) (status, error) {
		s := p.own
		s.Load = load()
		return s, nil
	})
	return p
}

// machineID is the same for processes that run on one kernel, in containers or not.
func machineID() string {
	if id, err := os.ReadFile("/proc/sys/kernel/random/boot_id"); err == nil {
		return string(id)
	}
	name, _ := os.Hostname()
	return name
}

// statuses returns what is known of the nodes that answer, asking those whose last answer is older than its time to live.
func (p *peers) statuses(ctx context.Context, nodes []schema.NodeID, ttl func(status) time.Duration) map[schema.NodeID]status {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	var asking sync.WaitGroup
	p.mu.Lock()
	for _, node := range nodes {
		s := p.known[node]
		if s == nil {
			s = &lastStatus{}
			p.known[node] = s
		}
		if age := time.Since(s.asked); s.answered && age > ttl(s.status) || !s.answered && age > silenceTTL {
			s.asked = time.Now() // meanwhile others use what was known
			asking.Go(func() {
				answer, err := statusCall.Do(ctx, p.mesh, node, struct{}{})
				p.mu.Lock()
				defer p.mu.Unlock()
				s.status = answer
				s.answered = err == nil
			})
		}
	}
	p.mu.Unlock()
	asking.Wait()

	p.mu.Lock()
	defer p.mu.Unlock()
	found := map[schema.NodeID]status{}
	for _, node := range nodes {
		if s := p.known[node]; s.answered {
			found[node] = s.status
		}
	}
	return found
}

// onSameCores returns those of the nodes that run on this machine, if this node uses all of its cores.
func (p *peers) onSameCores(ctx context.Context, nodes []schema.NodeID) []schema.NodeID {
	if p.own.Threads < p.own.Cores {
		return nil
	}
	found := p.statuses(ctx, nodes, func(status) time.Duration { return machineTTL })
	return slices.DeleteFunc(slices.Clone(nodes), func(node schema.NodeID) bool {
		s, ok := found[node]
		return !ok || s.Machine != p.own.Machine
	})
}

// spare returns the loads of those of the nodes that would add cores to this node's.
func (p *peers) spare(ctx context.Context, nodes []schema.NodeID) map[schema.NodeID]status {
	crowds := func(s status, threads int) bool { return s.Machine == p.own.Machine && threads+s.Threads > p.own.Cores }
	found := p.statuses(ctx, nodes, func(s status) time.Duration {
		if crowds(s, p.own.Threads) {
			return machineTTL
		}
		return loadTTL
	})
	threads := p.own.Threads
	for _, node := range nodes {
		if s := found[node]; crowds(s, threads) {
			delete(found, node)
		} else if s.Machine == p.own.Machine {
			threads += s.Threads
		}
	}
	return found
}

// sent counts a query into a peer's load until it is next asked.
func (p *peers) sent(node schema.NodeID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.known[node]; s != nil {
		s.Load++
	}
}

func (p *peers) suspect(node schema.NodeID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.suspects[node] = time.Now().Add(avoidFor)
}

// suspected returns the nodes that failed a moment ago.
func (p *peers) suspected() map[schema.NodeID]bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	found := map[schema.NodeID]bool{}
	for node, until := range p.suspects {
		if time.Now().Before(until) {
			found[node] = true
		} else {
			delete(p.suspects, node)
		}
	}
	return found
}
