// Package replica keeps this node's copies current. It applies each table's log,
// takes staged rows, sends and receives the changes that a copy has missed, and
// removes what no snapshot needs. It does not decide what commits, or where zones go.
package replica

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
	"hyades/internal/storage/duckdb"
	"hyades/internal/storage/store"
)

const (
	// maxTransfers bounds the new copies that this node fetches at once, and again the catch-ups of those that it has.
	maxTransfers = 2
	tidyInterval = 2 * time.Second
)

// Config is what a replica works with.
type Config struct {
	Self    schema.NodeID
	Name    string
	Role    catalog.Role
	Catalog *catalog.Catalog
	Store   *store.Store
	Mesh    *rpc.Mesh
	// Manifest is the file that names the extracts which are served without a quorum, for MaxExtractAge.
	Manifest      string
	MaxExtractAge time.Duration
	// MoveRate bounds the bytes of rows in a second at which whole copies are fetched.
	MoveRate int64
	// StageBytes bounds the chunks that this node has received and not yet written.
	StageBytes int64
	Log        *slog.Logger
	Metrics    prometheus.Registerer
}

// Replica is this node's copies.
type Replica struct {
	cfg                 Config
	newCopies, catchUps *semaphore.Weighted
	stageBuffer         *semaphore.Weighted
	throttle            *rate.Limiter
	// running counts the workers and their transfers.
	running sync.WaitGroup
	// gcWatermark is the oldest revision at which any node reads, as the keeper last told us.
	gcWatermark atomic.Int64

	manifest atomic.Pointer[manifest]
	saving   sync.Mutex    // held to write and replace manifest
	renew    chan struct{} // asks for a new one

	applied, fetched, vacuumed, repairs, allVisibleScans prometheus.Counter

	mu       sync.Mutex
	workers  map[schema.GenerationID]*worker
	pending  map[schema.GenerationID]*worker // have work and no goroutine yet
	wake     chan struct{}                   // tells Run of pending
	progress chan struct{}                   // closed and replaced when a copy advances or gets into trouble
}

// worker is the one goroutine at a time that changes a generation's versions, except in the zones that it has handed to a transfer.
type worker struct {
	// These belong to Replica.mu.
	running  bool
	chores   chore         // that wait
	fetching []schema.Zone // are with a transfer
	received store.Tally   // by transfers, since the last tidying
	// applying is how the worker's own work has been going, and transferring how its transfers' has.
	applying, transferring streak

	// This belongs to the goroutine.
	upkeep upkeep
}

// streak is the failures of something that is tried again and again, since it last succeeded.
type streak struct {
	last     error
	since    time.Time
	failures int
}

func (s *streak) record(err error) {
	switch {
	case err == nil:
		*s = streak{}
	case s.last == nil:
		*s = streak{err, time.Now(), 0}
	default:
		s.last = err
	}
}

// backOff waits after a failure, for longer each time.
func (r *Replica) backOff(ctx context.Context, s *streak, err error) {
	const quietFailures, longestPause = 8, 2 * time.Second
	r.mu.Lock()
	s.failures++
	failures := s.failures
	r.mu.Unlock()
	if failures == quietFailures && ctx.Err() == nil {
		r.cfg.Log.Warn("a copy cannot catch up; still trying", "error", err, "cause", duckdb.Explain(err))
	}
	_ = catalog.Sleep(ctx, min(longestPause, 20*time.Millisecond<<min(failures, quietFailures)))
}

// chore is a set of things for a worker to do.
type chore uint8

const (
	follow  chore = 1 << iota // the log or the map may have moved
	tidy                      // some of its rows may no longer be needed
	examine                   // its file may be damaged
)

// New returns a replica, and registers its calls.
func New(cfg Config) *Replica {
	counter := func(name, help string) prometheus.Counter {
		return promauto.With(cfg.Metrics).NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	r := &Replica{
		cfg: cfg, newCopies: semaphore.NewWeighted(maxTransfers), catchUps: semaphore.NewWeighted(maxTransfers),
		stageBuffer: semaphore.NewWeighted(cfg.StageBytes), throttle: rate.NewLimiter(rate.Limit(cfg.MoveRate), int(cfg.MoveRate)),
		repairs:         counter("hyades_repairs_total", "Table files that were found damaged, and fetched again."),
		applied:         counter("hyades_records_applied_total", "Log records applied to this node's copies."),
		fetched:         counter("hyades_catch_up_rows_total", "Row versions and deaths fetched from peers."),
		vacuumed:        counter("hyades_vacuumed_rows_total", "Dead row versions removed."),
		allVisibleScans: counter("hyades_calm_scans_total", "Scans that found every row of their file visible, and so need no filter on versions."),
		workers:         map[schema.GenerationID]*worker{}, pending: map[schema.GenerationID]*worker{},
		wake: make(chan struct{}, 1), renew: make(chan struct{}, 1), progress: make(chan struct{}),
	}
	r.loadManifest()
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

// Run keeps the copies current and tidy until ctx ends.
func (r *Replica) Run(ctx context.Context) {
	defer r.running.Wait()
	tick := time.NewTicker(tidyInterval)
	defer tick.Stop()
	seen := new(catalog.Snapshot)
	var tables []*schema.Table
	for {
		s, changed := r.cfg.Catalog.Watch()
		if s.Version != seen.Version {
			tables = s.Tables()
		}
		for _, t := range tables {
			moved := s.Version != seen.Version || s.Placed != seen.Placed || s.Head(t.Generation) != seen.Head(t.Generation)
			if moved && r.cfg.Role == catalog.Sync {
				r.request(t.Generation, follow)
			}
		}
		seen = s
		r.mu.Lock()
		for generation, w := range r.pending {
			r.running.Go(func() { r.work(ctx, generation, w) })
		}
		clear(r.pending)
		r.mu.Unlock()
		select {
		case <-changed:
		case <-r.wake:
		case <-tick.C:
			r.clearDamaged(ctx)
			for _, generation := range r.cfg.Store.Generations() {
				r.request(generation, tidy)
			}
		case <-ctx.Done():
			return
		}
	}
}

// request gives a generation's worker something to do.
func (r *Replica) request(generation schema.GenerationID, chores chore) {
	r.mu.Lock()
	defer r.mu.Unlock()
	w := r.workers[generation]
	if w == nil {
		w = &worker{upkeep: newUpkeep()}
		r.workers[generation] = w
	}
	w.chores |= chores
	if !w.running {
		w.running, r.pending[generation] = true, w
		select {
		case r.wake <- struct{}{}:
		default:
		}
	}
}

func (r *Replica) work(ctx context.Context, generation schema.GenerationID, w *worker) {
	for ctx.Err() == nil {
		chores := r.take(generation, w)
		if chores == 0 {
			return
		}
		if chores&examine != 0 {
			if err := r.examine(ctx, generation); err != nil && ctx.Err() == nil && time.Since(w.upkeep.complained) > time.Minute {
				r.cfg.Log.Error("a table file cannot be repaired", "error", err)
				w.upkeep.complained = time.Now()
			}
		}
		if chores&tidy != 0 {
			if err := r.tidy(ctx, generation, w); err != nil && ctx.Err() == nil {
				r.cfg.Log.Debug("tidying a table file failed", "generation", generation, "error", duckdb.Explain(err))
				r.suspect(generation, err)
			}
		}
		if chores&follow == 0 {
			continue
		}
		err := r.follow(ctx, generation, w)
		r.announce(w, err)
		if err != nil {
			r.suspect(generation, err)
			r.request(generation, follow)
			r.backOff(ctx, &w.applying, err)
		}
	}
}

// take returns a worker's chores. With none, the worker stops, and is forgotten if it has no file.
func (r *Replica) take(generation schema.GenerationID, w *worker) chore {
	f := r.cfg.Store.Find(generation)
	if f != nil {
		f.Release()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	chores := w.chores
	w.chores, w.running = 0, chores != 0
	if !w.running && f == nil && len(w.fetching) == 0 {
		delete(r.workers, generation)
	}
	return chores
}

// announce records how applying has gone, and wakes those who wait for a copy.
func (r *Replica) announce(w *worker, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	w.applying.record(err)
	r.signalProgress()
}

// signalProgress wakes those who wait for a copy. The caller holds mu.
func (r *Replica) signalProgress() {
	close(r.progress)
	r.progress = make(chan struct{})
}

// nextProgress returns a channel that is closed when any copy advances or gets into trouble.
func (r *Replica) nextProgress() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.progress
}

// lagging reports whether a zone is being fetched from peers, or its worker is failing, so that readers should go elsewhere.
func (r *Replica) lagging(generation schema.GenerationID, zone schema.Zone) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	w := r.workers[generation]
	return w != nil && (w.applying.last != nil || slices.Contains(w.fetching, zone))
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
	for _, entry := range s.ZoneMap(t) {
		if _, ok := entry.Copy(r.cfg.Self); ok || lazy {
			zones[entry.Zone] = entry.Since
		}
	}
	return zones
}
