// Package session holds the state of a client's connection: its user, settings, transaction, prepared statements,
// cursors and memory. It runs no statement, which is package stmt's job, and knows nothing of the protocol.
package session

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/puzpuzpuz/xsync/v4"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
	"hyades/internal/sql/activity"
	"hyades/internal/sql/auth"
	"hyades/internal/storage/spool"
	"hyades/internal/txn/sequence"
)

// Config holds what sessions need of their node.
type Config struct {
	Self      schema.NodeID
	Name      string
	Version   string
	Catalog   *catalog.Catalog
	Mesh      *rpc.Mesh
	Sequences *sequence.Allocator
	// Dated gives the snapshot that is served without a quorum, for up to MaxDatedAge after its time.
	Dated       func() (*catalog.Snapshot, time.Time)
	MaxDatedAge time.Duration
	// Memory is the node's --memory, from which the pools take their sizes.
	Memory int64
	// Results holds the rows of cursors.
	Results *spool.Space
	Metrics prometheus.Registerer
}

// Manager opens a node's sessions, and keeps what they share.
type Manager struct {
	cfg       Config
	sessions  registry
	activity  activity.Log
	memory    memoryPools
	logins    auth.Throttle
	openGauge prometheus.Gauge
	// tempSchemas has the names of the open sessions' temporary schemas. tempReleased signals that one has left it.
	tempSchemas  *xsync.Map[string, bool]
	tempReleased chan struct{}
}

// NewManager returns a manager that answers its peers' calls from now on.
func NewManager(cfg Config) *Manager {
	m := &Manager{
		cfg:          cfg,
		memory:       newMemoryPools(cfg.Memory),
		openGauge:    promauto.With(cfg.Metrics).NewGauge(prometheus.GaugeOpts{Name: "hyades_sessions", Help: "Open sessions."}),
		tempSchemas:  xsync.NewMap[string, bool](),
		tempReleased: make(chan struct{}, 1),
	}
	m.memory.register(cfg.Metrics)
	listSessions.Handle(cfg.Mesh, m.sessions.list)
	signalSession.Handle(cfg.Mesh, m.signal)
	listActivity.Handle(cfg.Mesh, func(context.Context, struct{}) ([]activity.Entry, error) { return m.activity.Entries(), nil })
	return m
}
