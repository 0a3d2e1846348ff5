// Package replica keeps this node's copies of zones current, and pins them for readers. It does not
// decide what commits, or where zones go: it follows the log and the placements in the catalog's mirror.
//
// Each table has these workers, which exist only while they have something to do:
//
//   - Apply (apply.go) takes the table's zones through the records of its log.
//   - Transfers (transfer.go) fetch from peers the zones that the log cannot bring up to date.
//   - Maintenance (maintenance.go) removes what no snapshot needs, and checkpoints.
//   - Repair (repair.go) examines a file that may be damaged, and sets it aside if it is.
//
// One more worker, the sorter (sorter.go), puts the rows of all tables in order.
//
// Run owns them all. Apply, maintenance, repair and the sorter's moves exclude each other within a table (tablestate.go).
// A transfer runs beside them, and they leave its zones alone.
//
// The package also takes the rows that writers stage here (staging.go), and keeps what a node
// needs to serve extracts without a quorum (manifest.go and rights.go).
package replica

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/semaphore"

	"hyades/internal/base/disk"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
	"hyades/internal/storage/store"
)

// Config is what a replica works with.
type Config struct {
	Self    schema.NodeID
	Name    string
	Role    catalog.Role
	Catalog *catalog.Catalog
	Store   *store.Store
	Mesh    *rpc.Mesh
	// Manifest is the file that names the extracts which are served without a quorum, for MaxDatedAge.
	Manifest    string
	MaxDatedAge time.Duration
	// MoveRate bounds the bytes of rows in a second at which whole copies are fetched.
	MoveRate int64
	// StageBytes bounds the chunks that this node has received and not yet written.
	StageBytes int64
	Log        *slog.Logger
	Metrics    prometheus.Registerer
}

// Replica is this node's copies.
type Replica struct {
	cfg     Config
	metrics metrics

	tables                           tableStates
	appliers, maintainers, repairers *workerPool
	transfers                        transferPool
	// foreground and filters tell the sorter when to work and what to sort by, and orders has what it reports.
	foreground foreground
	filters    filterHistory
	orders     atomic.Pointer[[]Order]
	// stageBuffer has a unit for each of Config.StageBytes.
	stageBuffer *semaphore.Weighted
	// gc is what the controller last told us; zero until it has.
	gc atomic.Pointer[GCBounds]

	manifest atomic.Pointer[manifest]
	// manifestWriter has one unit, whose holder may write the manifest's file and replace manifest.
	manifestWriter *semaphore.Weighted
	renew          chan struct{} // asks for a new manifest
}

type metrics struct {
	applied, fetched, vacuumed, sorted, repairs, allVisibleScans prometheus.Counter
}

func newMetrics(registerer prometheus.Registerer) metrics {
	counter := func(name, help string) prometheus.Counter {
		return promauto.With(registerer).NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	return metrics{
		repairs:         counter("hyades_repairs_total", "Table files that were found damaged, and fetched again."),
		applied:         counter("hyades_records_applied_total", "Log records applied to this node's copies."),
		fetched:         counter("hyades_catch_up_rows_total", "Row versions and deaths fetched from peers."),
		vacuumed:        counter("hyades_vacuumed_rows_total", "Dead row versions removed."),
		sorted:          counter("hyades_sorted_rows_total", "Row versions moved to put them in order."),
		allVisibleScans: counter("hyades_calm_scans_total", "Scans that found every row of their file visible, and so need no filter on versions."),
	}
}

// New returns a replica, and registers its calls.
func New(cfg Config) *Replica {
	r := &Replica{
		cfg:            cfg,
		metrics:        newMetrics(cfg.Metrics),
		tables:         newTableStates(),
		transfers:      newTransferPool(cfg.MoveRate),
		stageBuffer:    semaphore.NewWeighted(cfg.StageBytes),
		manifestWriter: semaphore.NewWeighted(1),
		renew:          make(chan struct{}, 1),
	}
	r.appliers = newWorkerPool("apply", r.runApply)
	r.maintainers = newWorkerPool("maintenance", r.runMaintenance)
	r.repairers = newWorkerPool("repair", r.runRepair)
	r.gc.Store(new(GCBounds))
	r.orders.Store(new([]Order))
	r.loadManifest()
	OrdersCall.Handle(cfg.Mesh, func(context.Context, struct{}) ([]Order, error) { return *r.orders.Load(), nil })
	ManifestCall.Handle(cfg.Mesh, r.awaitManifest)
	pushRightsCall.Handle(cfg.Mesh, r.handlePushedRights)
	pullRightsCall.Handle(cfg.Mesh, r.handlePulledRights)
	r.handleStaging()
	r.handlePieces()
	r.handleCatchUp()
	r.handleProgress()
	r.handleRepair()
	return r
}

// Run runs the workers until ctx ends, and returns when all have stopped. Call it once.
func (r *Replica) Run(ctx context.Context) {
	var owners sync.WaitGroup
	for _, pool := range []*workerPool{r.appliers, r.maintainers, r.repairers} {
		owners.Go(func() { pool.run(ctx) })
	}
	if r.cfg.Role == catalog.Sync { // an async node applies only what its readers ask for
		owners.Go(func() { r.watchLog(ctx) })
	}
	owners.Go(func() { r.scheduleMaintenance(ctx) })
	owners.Go(func() { r.runSorter(ctx) })
	owners.Wait()
	r.transfers.running.Wait() // only apply workers start them, so no more can come
}

// localTable is what a worker works on: a table as one snapshot has it, and this node's file of it.
type localTable struct {
	*Replica
	state    *tableState
	snapshot *catalog.Snapshot
	table    *schema.Table
	file     *store.File
}

// withFile calls use on a generation's file, if there is one.
func (r *Replica) withFile(generation schema.GenerationID, use func(*store.File) error) error {
	file := r.cfg.Store.Find(generation)
	if file == nil {
		return nil
	}
	defer file.Release()
	return use(file)
}

// assignedZones lists the zones of a table that this node should have, and where a new copy of each starts.
func (r *Replica) assignedZones(s *catalog.Snapshot, t *schema.Table) map[schema.Zone]schema.Revision {
	zones := map[schema.Zone]schema.Revision{}
	lazy := r.cfg.Role == catalog.Async && t.Layout.Copies == schema.AllCopies
	for _, entry := range s.Placement(t) {
		if _, ok := entry.Copy(r.cfg.Self); ok || lazy {
			zones[entry.Zone] = entry.Since
		}
	}
	return zones
}

// checkRoom refuses to change a file on a disk that has all but run out.
func (r *Replica) checkRoom() error {
	room, err := r.cfg.Store.Room()
	if err == nil && room.Exhausted() {
		return disk.ErrFull
	}
	return err
}
