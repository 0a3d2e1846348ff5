// Package node assembles and runs one node: its data directory, its place in the
// cluster, and the wiring between the packages below. It knows nothing of what a
// statement means, or of how a commit is made.
package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"

	"hyades/internal/base/certs"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/kv/etcd"
	"hyades/internal/cluster/rpc"
	"hyades/internal/cluster/rpc/flight"
	"hyades/internal/storage/duckdb"
)

// Config is how a node was started.
type Config struct {
	Data    string
	Options Options
	// AdminPassword matters only to a founder. Without ClusterSecret a founder makes one.
	AdminPassword, ClusterSecret string
	Version                      string
	Log                          *slog.Logger
}

type node struct {
	cfg     Config
	log     *slog.Logger
	saved   Options // as they were before this start
	history *history
	dir     dataDir
	id      identity
	memory  int64 // its --memory, or the default

	peers, clients *tls.Config
	sealer         certs.Sealer
	listeners      listeners
	metrics        *prometheus.Registry
	state          *etcd.Store
	catalog        *catalog.Catalog
	mesh           *rpc.Mesh
	peerServer     *grpc.Server
	stopping       atomic.Bool
}

// history is what a process remembers when its node starts over.
type history struct {
	fatal  int // recent failures of the engine, perhaps at a damaged file
	served bool
}

var errEngineFatal = errors.New("the engine had a fatal error")

// Run runs a node until ctx ends, and then stops it gracefully. An error is one line for the operator.
func Run(ctx context.Context, cfg Config) error {
	for h := new(history); ; {
		start := time.Now()
		err := runOnce(ctx, cfg, h)
		if time.Since(start) > time.Minute {
			h.fatal = 0
		}
		switch {
		case ctx.Err() != nil && errors.Is(err, context.Cause(ctx)):
			return nil
		case errors.Is(err, errRemoved) && h.served:
			cfg.Log.Info("stopping", "cause", err)
			return nil
		case errors.Is(err, errVoteRemoved) || errors.Is(err, errNewRole):
			cfg.Log.Info("restarting the node", "cause", err)
		// Starting over reopens the engine, unless it fails again and again.
		case errors.Is(err, errEngineFatal) && h.fatal < 3:
			cfg.Log.Error("restarting the node", "cause", err)
			h.fatal++
		default:
			return err
		}
	}
}

func runOnce(ctx context.Context, cfg Config, h *history) (err error) {
	n := &node{cfg: cfg, history: h, metrics: prometheus.NewRegistry()}
	n.dir, n.id, err = openDataDir(cfg.Data)
	if err != nil {
		return err
	}
	defer n.dir.close()
	if n.id.Recovering {
		return fmt.Errorf("the recovery of %s was cut short: run hyades recover again", n.dir.root)
	}
	n.saved = n.id.Options
	n.id.Options, err = cfg.Options.over(n.saved)
	if err != nil {
		return err
	}
	if n.id.Role != catalog.Sync || !n.id.Registered {
		n.id.Role = n.id.Options.Role
	}
	n.log = cfg.Log.With("node", n.id.Options.Name)
	n.memory, err = n.id.Options.memory(ctx)
	if err != nil {
		return err
	}
	defer n.listeners.close()
	if err := n.listen(ctx); err != nil {
		return err
	}
	n.clients, err = n.clientTLS()
	if err != nil {
		return err
	}
	n.peers, err = n.peerTLS()
	if err != nil {
		return err
	}
	if err := n.findCluster(ctx); err != nil {
		return err
	}
	if err := n.dir.saveIdentity(n.id); err != nil {
		return err
	}
	n.state, err = n.openState()
	if err != nil {
		return err
	}
	defer func() {
		n.state.Close()
		if errors.Is(err, errVoteRemoved) {
			err = cmp.Or(n.removeLocalMember(), err)
		}
	}()
	n.catalog = catalog.New(n.state, n.log)
	n.mesh = n.newMesh(n.id.Node)
	n.peerServer = n.transport().NewServer(n.mesh)
	n.state.Serve(n.peerServer)
	n.handleJoins()
	space := n.newCompactor()
	maintenance := newWorkers(context.WithoutCancel(ctx))
	defer maintenance.stop()
	maintenance.startAll(space.compact, space.shrink)
	return n.serve(ctx)
}

func (n *node) transport() flight.Transport {
	return flight.Transport{TLS: n.peers, Cluster: n.id.Cluster}
}

func (n *node) newMesh(self schema.NodeID) *rpc.Mesh {
	return rpc.New(rpc.Config{Self: self, Catalog: n.catalog, Transport: n.transport(), Log: n.log, Explain: duckdb.Explain})
}

// listeners are taken before anything is written, so that a port in use leaves no trace in the cluster.
type listeners struct{ postgres, http, peer, raft net.Listener }

func (n *node) listen(ctx context.Context) (err error) {
	address := n.id.Options.Listen
	open := func(address string) (listener net.Listener) {
		if err != nil {
			return nil
		}
		listener, err = new(net.ListenConfig).Listen(ctx, "tcp", address)
		if errors.Is(err, syscall.EADDRINUSE) {
			err = fmt.Errorf("%s is already in use: a node needs its --listen port and the next three", address)
		}
		return listener
	}
	n.listeners = listeners{open(address.String()), open(address.HTTP()), open(address.Peer()), open(address.Raft())}
	if err == nil {
		n.listeners.postgres = proxiedListener{n.listeners.postgres, n.id.Options.TrustedProxies}
		n.listeners.http = proxiedListener{n.listeners.http, n.id.Options.TrustedProxies}
	}
	return err
}

func (l *listeners) close() {
	for _, listener := range []net.Listener{l.postgres, l.http, l.peer, l.raft} {
		if listener != nil {
			_ = listener.Close()
		}
	}
}

func (n *node) openState() (*etcd.Store, error) {
	if !n.id.Voter {
		return etcd.Connect(endpoints(n.id.Voters), n.transport().DialOptions()...)
	}
	if n.id.Admitted && n.id.Founding == nil && !etcd.HasMember(n.dir.path(etcdDir)) {
		return nil, fmt.Errorf("%s has lost its contents: join again with an empty data directory and the same --name", n.dir.path(etcdDir))
	}
	return etcd.Embed(n.memberConfig(n.id.others))
}
