package exec

import (
	"context"
	"os"
	"runtime"
	"sync"
	"time"

	"hyades/internal/peer"
	"hyades/internal/schema"
)

const (
	// A peer's load is asked for when it is needed, at most once in statusLife, and waited for briefly.
	statusLife    = 100 * time.Millisecond
	statusTimeout = 100 * time.Millisecond
	// neighbourLife is how long a peer that shares this node's cores is not asked again.
	neighbourLife = time.Minute
	// suspicion is how long a peer that failed is avoided, which covers the time until its lease ends.
	suspicion = 5 * time.Second
)

var statusCall = peer.Call[struct{}, status]("exec.status")

// status is what a node says of its capacity.
type status struct {
	Machine              string
	Cores, Threads, Load int
}

// peers remembers how busy other nodes are, and which have just failed.
type peers struct {
	mesh *peer.Mesh
	own  status

	mu       sync.Mutex
	known    map[schema.NodeID]*sighting
	suspects map[schema.NodeID]time.Time
}

type sighting struct {
	status
	// useful says that the peer answered, and has cores that this node does not use.
	useful  bool
	expires time.Time
}

func newPeers(cfg Config, g *gate) *peers {
	p := &peers{
		mesh: cfg.Mesh, own: status{Machine: machineID(), Cores: runtime.NumCPU(), Threads: cfg.Threads},
		known: map[schema.NodeID]*sighting{}, suspects: map[schema.NodeID]time.Time{},
	}
	statusCall.Handle(cfg.Mesh, func(context.Context, struct{}) (status, error) {
		s := p.own
		s.Load = g.load()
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

// spare returns the loads of those of the nodes that would add cores to this node's.
func (p *peers) spare(ctx context.Context, nodes []schema.NodeID) map[schema.NodeID]status {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	var asking sync.WaitGroup
	p.mu.Lock()
	for _, node := range nodes {
		s := p.known[node]
		if s == nil {
			s = &sighting{}
			p.known[node] = s
		}
		if time.Now().After(s.expires) {
			s.expires = time.Now().Add(statusTimeout) // meanwhile others use what was known
			asking.Go(func() { p.ask(ctx, node) })
		}
	}
	p.mu.Unlock()
	asking.Wait()

	p.mu.Lock()
	defer p.mu.Unlock()
	found := map[schema.NodeID]status{}
	neighbours := p.own.Threads
	for _, node := range nodes {
		s := p.known[node]
		if !s.useful {
			continue
		}
		if s.Machine == p.own.Machine {
			if neighbours += s.Threads; neighbours > p.own.Cores {
				continue
			}
		}
		found[node] = s.status
	}
	return found
}

func (p *peers) ask(ctx context.Context, node schema.NodeID) {
	answer, err := statusCall.Do(ctx, p.mesh, node, struct{}{})
	s := &sighting{status: answer, useful: true, expires: time.Now().Add(statusLife)}
	switch {
	case err != nil:
		s.useful, s.expires = false, time.Now().Add(10*statusLife)
	case answer.Machine == p.own.Machine && answer.Threads+p.own.Threads > p.own.Cores:
		s.useful, s.expires = false, time.Now().Add(neighbourLife)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.known[node] = s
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
	p.suspects[node] = time.Now().Add(suspicion)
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
