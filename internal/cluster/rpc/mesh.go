// Package rpc is typed calls and streams of rows between nodes. It knows who the nodes
// are and which are alive, and nothing of what they ask of each other. A Transport
// carries the bytes: package flight's for a node, and package memrpc's for tests.
package rpc

import (
	"context"
	"log/slog"
	"sync"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
)

// Config is what a mesh works with.
type Config struct {
	Self      schema.NodeID
	Catalog   *catalog.Catalog
	Transport Transport
	Log       *slog.Logger
	// Explain gives a handler's error the text that it has in the log. The default is its Error method.
	Explain func(error) string
}

// Mesh is this node's end of the calls between nodes.
type Mesh struct {
	cfg Config
	// The handlers, by name. All are registered before the first call, so they need no lock.
	calls   map[string]callHandler
	fetches map[string]fetchHandler
	sends   map[string]sendHandler

	mu    sync.Mutex
	peers map[schema.NodeID]peer
}

// peer is a connection to one process of a node.
type peer struct {
	Conn
	epoch int64
}

// New returns a mesh with no handlers.
func New(cfg Config) *Mesh {
	if cfg.Explain == nil {
		cfg.Explain = error.Error
	}
	return &Mesh{
		cfg: cfg, calls: map[string]callHandler{}, fetches: map[string]fetchHandler{}, sends: map[string]sendHandler{},
		peers: map[schema.NodeID]peer{},
	}
}

// Self returns this node's id.
func (m *Mesh) Self() schema.NodeID { return m.cfg.Self }

// Close ends every call that this node is making.
func (m *Mesh) Close() {
	m.disconnect(func(schema.NodeID, peer) bool { return true })
}

// Run ends the calls to a peer when it loses its lease or restarts, until ctx ends.
func (m *Mesh) Run(ctx context.Context) {
	for {
		s, changed := m.cfg.Catalog.Watch()
		m.disconnect(func(id schema.NodeID, p peer) bool {
			now, _ := s.Node(id)
			// The connection may be newer than s, so only the latest snapshot can say that its node is down.
			return now.Epoch > p.epoch || !m.cfg.Catalog.Latest().Alive(id)
		})
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

func (m *Mesh) disconnect(which func(schema.NodeID, peer) bool) {
	var closing []peer
	m.mu.Lock()
	for id, p := range m.peers {
		if which(id, p) {
			delete(m.peers, id)
			closing = append(closing, p)
		}
	}
	m.mu.Unlock()
	for _, p := range closing {
		p.Close()
	}
}

// connect returns the connection to a live peer.
func (m *Mesh) connect(id schema.NodeID) (Conn, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	node, member := m.cfg.Catalog.Latest().Node(id)
	switch {
	case !member:
		return nil, sqlerr.New(sqlerr.Unavailable, "a node has left the cluster")
	case !node.Alive:
		return nil, sqlerr.New(sqlerr.Unavailable, "node %s is down", node.Name)
	}
	if p, connected := m.peers[id]; connected {
		return p.Conn, nil
	}
	conn, err := m.cfg.Transport.Dial(node)
	if err != nil {
		return nil, err
	}
	m.peers[id] = peer{conn, node.Epoch}
	return conn, nil
}
