// Package session runs a client's statements: it keeps the client's settings and
// transaction, and takes each statement to the dialect and then to the executor
// or the commit path. It knows nothing of the protocol, or of where rows live.
package session

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/puzpuzpuz/xsync/v4"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
	"hyades/internal/control"
	"hyades/internal/exec"
	"hyades/internal/query/bind"
	"hyades/internal/sql/activity"
	"hyades/internal/sql/auth"
	"hyades/internal/sql/dml"
	"hyades/internal/storage/duckdb"
	"hyades/internal/txn/commit"
	"hyades/internal/txn/sequence"
)

// Config holds what sessions run on.
type Config struct {
	Self       schema.NodeID
	Name       string
	Catalog    *catalog.Catalog
	Committer  *commit.Committer
	Executor   *exec.Executor
	Engine     *duckdb.Engine
	Mesh       *rpc.Mesh
	Controller *control.Controller
	Sequences  *sequence.Allocator
	// Dated gives the extracts that are served without a quorum, for up to MaxExtractAge after their time.
	Dated         func() (*catalog.Snapshot, time.Time)
	MaxExtractAge time.Duration
	// PushRights gives every node the latest roles and privileges, and returns the names of those that may lack them.
	PushRights func(context.Context) []string
	// TempDir is an existing directory for files that last no longer than a transaction.
	TempDir string
	// Describe gives the dialect its way to the definitions that a statement may see.
	Describe func(Viewer) bind.Catalog
	Version  string
	Log      *slog.Logger
	Metrics  prometheus.Registerer
}

// Manager opens a node's sessions.
type Manager struct {
	cfg      Config
	changes  dml.Config
	inserts  dml.Grouper
	metrics  metrics
	activity activity.Log
	clients  roster
	// temporary has the names of the open sessions' own schemas.
	temporary *xsync.Map[string, bool]
	disowned  chan struct{}
	parsed    parseCache
	memory    memoryPools
	logins    auth.Throttle
	started   time.Time

	// These do not change once sessions are open.
	subscriber Subscriber
	features   []Feature
	system     map[schema.Name]*schema.Table
	systemRows map[schema.RelationID]SystemRows
}

// NewManager returns a manager that answers its peers' calls from now on.
func NewManager(cfg Config) *Manager {
	m := &Manager{
		cfg:        cfg,
		changes:    dml.Config{Committer: cfg.Committer, Executor: cfg.Executor, Engine: cfg.Engine, TempDir: cfg.TempDir},
		metrics:    newMetrics(cfg.Metrics),
		memory:     newMemoryPools(cfg.Executor.Memory),
		system:     map[schema.Name]*schema.Table{},
		temporary:  xsync.NewMap[string, bool](),
		disowned:   make(chan struct{}, 1),
		started:    time.Now(),
		systemRows: map[schema.RelationID]SystemRows{},
	}
	m.memory.register(cfg.Metrics)
	m.RegisterSystemTable("tables", tableFields, tableRows)
	m.RegisterSystemTable("columns", columnFields, columnRows)
	m.RegisterSystemTable("indexes", indexFields, indexRows)
	m.RegisterSystemTable("constraints", constraintFields, constraintRows)
	m.RegisterSystemTable("sequences", sequenceFields, sequenceRows)
	m.RegisterSystemTable("queries", queryFields, m.queryRows)
	m.RegisterSystemTable("sessions", sessionFields, m.sessionRows)
	listSessions.Handle(cfg.Mesh, m.clients.list)
	signalSession.Handle(cfg.Mesh, m.signal)
	listActivity.Handle(cfg.Mesh, func(context.Context, struct{}) ([]activity.Entry, error) { return m.activity.Entries(), nil })
	return m
}
