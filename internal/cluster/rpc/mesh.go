// Package rpc carries typed calls and streams of rows between nodes, over Arrow
// Flight and mutual TLS. It knows who the nodes are, and nothing of what they ask
// of each other.
package rpc

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"math"
	"net"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"

	"hyades/internal/base/certs"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
)

// Protocol is the version of the calls between nodes, and OldestProtocol the earliest whose
// calls this release still makes and answers. A cluster can be upgraded node by node within that span.
const Protocol, OldestProtocol = 1, 1

// The headers of every call.
const (
	protocolHeader = "hyades-protocol"
	clusterHeader  = "hyades-cluster"
	nodeHeader     = "hyades-node" // who the caller expects at this address
)

const (
	// A silent peer is pinged after pingInterval, the least that gRPC allows. A caller gives up when a ping, or
	// any packet, goes unanswered for answerTime: a peer that only this node cannot reach keeps its lease.
	pingInterval = 10 * time.Second
	answerTime   = 4 * time.Second
	// streamWindow bounds what one stream buffers for a slow reader. The
	// connection's window is far larger, so that a stalled stream stalls no other.
	streamWindow     = 4 << 20
	connectionWindow = 1 << 30
)

// Config says who this node is.
type Config struct {
	Self    schema.NodeID
	Cluster string
	TLS     *tls.Config
	Catalog *catalog.Catalog
	Log     *slog.Logger
}

// Mesh is this node's end of the calls between nodes. Register every handler before Serve.
type Mesh struct {
	cfg      Config
	server   *grpc.Server
	handlers handlers

	mu    sync.Mutex
	links map[schema.NodeID]*link
}

// link is a connection to one process of a peer.
type link struct {
	node   catalog.Node
	conn   *grpc.ClientConn
	client flight.FlightServiceClient
}

// New returns a mesh with no handlers.
func New(cfg Config) *Mesh {
	m := &Mesh{cfg: cfg, handlers: newHandlers(), links: map[schema.NodeID]*link{}}
	m.server = grpc.NewServer(
		grpc.Creds(credentials.NewTLS(cfg.TLS)),
		grpc.MaxRecvMsgSize(math.MaxInt32),
		grpc.StaticStreamWindowSize(streamWindow), grpc.StaticConnWindowSize(connectionWindow),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingInterval, Timeout: pingInterval}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingInterval / 2, PermitWithoutStream: true}),
		grpc.UnaryInterceptor(m.admitUnary), grpc.StreamInterceptor(m.admitStream),
		grpc.WaitForHandlers(true),
	)
	flight.RegisterFlightServiceServer(m.server, &service{mesh: m})
	return m
}

// Self returns this node's id.
func (m *Mesh) Self() schema.NodeID { return m.cfg.Self }

// Server lets another service share the peer port and its checks.
func (m *Mesh) Server() *grpc.Server { return m.server }

// Serve answers peers until Close.
func (m *Mesh) Serve(listener net.Listener) error { return m.server.Serve(listener) }

// Close ends every call in both directions, and waits for the handlers.
func (m *Mesh) Close() {
	m.server.Stop()
	m.hangUp(func(*link) bool { return true })
}

// Run ends the calls to a peer when it loses its lease or restarts, until ctx ends.
func (m *Mesh) Run(ctx context.Context) {
	for {
		s, changed := m.cfg.Catalog.Watch()
		m.hangUp(func(l *link) bool {
			now, _ := s.Node(l.node.ID)
			return now.Epoch > l.node.Epoch || !m.cfg.Catalog.Latest().Alive(l.node.ID)
		})
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

func (m *Mesh) hangUp(which func(*link) bool) {
	var closing []*link
	m.mu.Lock()
	for id, l := range m.links {
		if which(l) {
			delete(m.links, id)
			closing = append(closing, l)
		}
	}
	m.mu.Unlock()
	for _, l := range closing {
		_ = l.conn.Close()
	}
}

// link returns the connection to a live peer, and ctx with the headers for it.
func (m *Mesh) link(ctx context.Context, id schema.NodeID) (*link, context.Context, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	node, member := m.cfg.Catalog.Latest().Node(id)
	switch {
	case !member:
		return nil, nil, sqlerr.New(sqlerr.Unavailable, "a node has left the cluster")
	case !node.Alive:
		return nil, nil, sqlerr.New(sqlerr.Unavailable, "node %s is down", node.Name)
	}
	l := m.links[id]
	if l == nil {
		// Nothing is dialled until the first call.
		conn, err := grpc.NewClient("passthrough:///"+node.Address.Peer(), DialOptions(m.cfg.TLS, m.cfg.Cluster)...)
		if err != nil {
			return nil, nil, err
		}
		l = &link{node, conn, flight.NewFlightServiceClient(conn)}
		m.links[id] = l
	}
	// A new set of headers, since ctx may belong to a call that this node is serving.
	return l, metadata.NewOutgoingContext(ctx, metadata.Pairs(nodeHeader, string(id))), nil
}

// DialOptions returns what a connection to a peer port needs. A node that has not joined has no cluster.
func DialOptions(config *tls.Config, cluster string) []grpc.DialOption {
	return []grpc.DialOption{
		grpc.WithTransportCredentials(credentials.NewTLS(config)), grpc.WithAuthority(certs.PeerName),
		grpc.WithPerRPCCredentials(headers{protocolHeader: fmt.Sprint(OldestProtocol, "-", Protocol), clusterHeader: cluster}),
		grpc.WithNoProxy(),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
		grpc.WithStaticStreamWindowSize(streamWindow), grpc.WithStaticConnWindowSize(connectionWindow),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: answerTime}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 2, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: answerTime,
		}),
	}
}

type headers map[string]string

func (h headers) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return h, nil
}
func (headers) RequireTransportSecurity() bool { return true }
