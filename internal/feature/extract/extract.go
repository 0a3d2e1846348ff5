// Package extract keeps copies of other databases and of files, and of queries over
// those. A refresh is a task. Its owner has the sync nodes read and stage the extracts,
// builds the derived ones, and publishes all in one commit. The package knows nothing
// of the protocol, of a driver, or of how rows are stored.
package extract

import (
	"log/slog"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/semaphore"

	"hyades/internal/base/certs"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
	"hyades/internal/cluster/task"
	"hyades/internal/format/folder"
	"hyades/internal/sql/stmt"
	"hyades/internal/txn/commit"
)

// Config is what extracts run on.
type Config struct {
	Self      schema.NodeID
	Name      string
	Catalog   *catalog.Catalog
	Committer *commit.Committer
	Runner    *stmt.Runner
	Tasks     *task.Queue
	Mesh      *rpc.Mesh
	Sealer    certs.Sealer
	Files     folder.Fence
	// Slots is how many subtasks the node takes at once, and Memory what each may use to decode Parquet.
	Slots   int
	Memory  int64
	TempDir string
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Service is this node's part in keeping extracts.
type Service struct {
	Config
	slots    *semaphore.Weighted
	outcomes *prometheus.CounterVec

	mu    sync.Mutex
	owned map[int64]*refresh // by the id of the claim
}

// New registers the tasks and the calls of extracts.
func New(cfg Config) *Service {
	s := &Service{Config: cfg, slots: semaphore.NewWeighted(int64(cfg.Slots)), owned: map[int64]*refresh{}}
	s.outcomes = promauto.With(cfg.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "hyades_refreshes_total", Help: "Refreshes that this node owned, by outcome: done or failed.",
	}, []string{"outcome"})
	promauto.With(cfg.Metrics).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "hyades_extracts_failing", Help: "Extracts whose last refresh failed.",
	}, func() float64 { return float64(countFailing(cfg.Catalog.Latest())) })
	cfg.Tasks.Handle(taskKind, s.runAsOwner)
	subtaskCall.Handle(cfg.Mesh, s.runSubtask)
	reportCall.Handle(cfg.Mesh, s.handleReport)
	return s
}
