// Package session runs a client's statements: it keeps the client's settings and
// transaction, and takes each statement to the dialect and then to the executor
// or the commit path. It knows nothing of the protocol, or of where rows live.
package session

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/puzpuzpuz/xsync/v4"

	"hyades/internal/auth"
	"hyades/internal/balance"
	"hyades/internal/batch"
	"hyades/internal/catalog"
	"hyades/internal/commit"
	"hyades/internal/dialect"
	"hyades/internal/engine"
	"hyades/internal/exec"
	"hyades/internal/peer"
	"hyades/internal/schema"
	"hyades/internal/sequence"
	"hyades/internal/session/activity"
	"hyades/internal/session/change"
)

// Config holds what sessions run on.
type Config struct {
	Self      schema.NodeID
	Name      string
	Catalog   *catalog.Catalog
	Committer *commit.Committer
	Executor  *exec.Executor
	Engine    *engine.Engine
	Mesh      *peer.Mesh
	Balancer  *balance.Balancer
	Sequences *sequence.Allocator
	// Dated gives the extracts that are served without a quorum, for up to MaxExtractAge after their time.
	Dated         func() (*catalog.Snapshot, time.Time)
	MaxExtractAge time.Duration
	// TempDir is an existing directory for files that last no longer than a transaction.
	TempDir string
	// Describe gives the dialect its way to the definitions that a statement may see.
	Describe func(Viewer) dialect.Catalog
	Version  string
	Log      *slog.Logger
	Metrics  prometheus.Registerer
}

// Manager opens a node's sessions.
type Manager struct {
	cfg      Config
	changes  change.Config
	inserts  change.Grouper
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
	// timeZones gives the engine's time zones by their names in lower case.
	timeZones func() map[string]string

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
		changes:    change.Config{Committer: cfg.Committer, Executor: cfg.Executor, Engine: cfg.Engine, TempDir: cfg.TempDir},
		metrics:    newMetrics(cfg.Metrics),
		memory:     newMemoryPools(cfg.Executor.Memory),
		system:     map[schema.Name]*schema.Table{},
		temporary:  xsync.NewMap[string, bool](),
		disowned:   make(chan struct{}, 1),
		started:    time.Now(),
		systemRows: map[schema.RelationID]SystemRows{},
	}
	m.memory.register(cfg.Metrics)
	m.timeZones = sync.OnceValue(m.listTimeZones)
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

func (m *Manager) listTimeZones() map[string]string {
	zones := map[string]string{}
	rows, err := m.cfg.Engine.Query(context.Background(), "UTC", "SELECT name FROM pg_timezone_names()")
	if err == nil {
		err = batch.Each(rows, func(rec arrow.RecordBatch) error {
			for i := range int(rec.NumRows()) {
				name := strings.Clone(rec.Column(0).ValueStr(i))
				zones[strings.ToLower(name)] = name
			}
			return nil
		})
	}
	if err != nil {
		m.cfg.Log.Error("could not list the engine's time zones", "error", engine.Explain(err))
	}
	return zones
}
