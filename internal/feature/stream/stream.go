// Package stream owns streams and reactive engines: their statements, definitions, keys and system tables. A stream
// is a numbered table. Subscriptions push its rows, engines compute from them, and retention removes them.
// The package knows nothing of how rows are stored, or of how a commit gives them offsets.
package stream

import (
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/task"
	"hyades/internal/sql/dml"
	"hyades/internal/sql/stmt"
)

// Config is what the service works with.
type Config struct {
	Self    schema.NodeID
	Catalog *catalog.Catalog
	Runner  *stmt.Runner
	Tasks   *task.Queue
	// Memory bounds the bytes of one engine's state.
	Memory  int64
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Service is a node's part in streams.
type Service struct {
	Config
	changes dml.Config
}

// New registers the task and the metrics. Retain does the rest.
func New(cfg Config) *Service {
	s := &Service{cfg, cfg.Runner.DML}
	cfg.Tasks.Handle(engineTask, s.run)
	s.registerMetrics()
	return s
}
