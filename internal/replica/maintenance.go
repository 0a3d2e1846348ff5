package replica

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"hyades/internal/base/sched"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/storage/duckdb"
	"hyades/internal/storage/store"
)

// Maintenance makes a round of each file every few seconds. It removes only what nothing can need:
//
//   - Staged rows that neither an intent nor a record names.
//   - Deleted versions, dropped tables and zones that have moved away, once the GC watermark and the
//     manifest have both passed them.
//
// Each removal is complete in itself or is found again by the next round, so a round may stop or
// fail anywhere. It also counts the file's rows now and then, and checkpoints.

const (
	maintenanceInterval = 2 * time.Second
	// maintenanceSlice is how long a round goes on deleting, since the table's log waits meanwhile.
	maintenanceSlice = time.Second
	// A table is vacuumed when one version in deadShare is dead, and otherwise every
	// vacuumInterval. Until then a node that was away can catch up without a full copy.
	deadShare      = 10
	vacuumInterval = 10 * time.Minute
	// checkpointRows is how many changed rows make a checkpoint worth its cost.
	checkpointRows = 100_000
	// A trickle of small commits earns one by the size of the engine's log, at most once in checkpointInterval.
	checkpointLog      = 1 << 20
	checkpointInterval = time.Minute
	// A file that has changed has its rows counted again, but for no more than one part in recountShare of the time.
	recountShare = 1000
	// The same goes for its staged rows while more are coming, or a long transaction would have them counted in every round.
	provisionalShare = 200
)

// maintenanceState is what one round leaves for the next. Losing it only delays or repeats work.
type maintenanceState struct {
	// lastFile is the one that provisional and compaction are about.
	lastFile *store.File
	// provisional is the last count of the file's staged rows. While a load goes on, the next waits until provisionalDue.
	provisional    *store.Provisional
	provisionalDue time.Time

	// mayHaveDead is false only if the file is known to have no deleted version.
	mayHaveDead bool
	lastVacuum  time.Time

	lastCheckpoint  time.Time
	sinceCheckpoint int64 // rows changed

	// uncounted says that the file has changed since its rows were counted, which is next due at recountDue.
	uncounted  bool
	recountDue time.Time

	// removed counts the versions removed since a compaction last began, and compaction is set while one is under way.
	removed    int64
	compaction *store.Compaction

	// droppedBy is a revision by which the generation had left the catalog, and unassignedBy the same
	// for each zone and this node's part of the placement. Older snapshots may still read them.
	droppedBy    schema.Revision
	unassignedBy map[schema.Zone]schema.Revision
}

func newMaintenanceState() maintenanceState {
	now := time.Now()
	return maintenanceState{mayHaveDead: true, lastVacuum: now, lastCheckpoint: now, unassignedBy: map[schema.Zone]schema.Revision{}}
}

func (ms *maintenanceState) noteChanged(tally store.Tally) {
	ms.sinceCheckpoint += tally[store.Added] + tally[store.Ended]
	ms.uncounted = true
	ms.mayHaveDead = ms.mayHaveDead || tally[store.Ended] > 0
}

// scheduleMaintenance asks for a round of every file at each interval, until ctx ends.
func (r *Replica) scheduleMaintenance(ctx context.Context) {
	tick := time.NewTicker(maintenanceInterval)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
		sched.Yield(ctx, "schedule maintenance")
		r.clearDamaged(ctx)
		for _, generation := range r.cfg.Store.Generations() {
			r.maintainers.request(generation)
		}
	}
}

// runMaintenance is the job of a maintenance worker: one round.
func (r *Replica) runMaintenance(ctx context.Context, generation schema.GenerationID) {
	state := r.tables.open(generation)
	defer r.tables.close(state)
	err := r.asWriter(ctx, state, func() error {
		r.collectReceived(state)
		return r.withFile(generation, func(file *store.File) error { return r.maintain(ctx, state, file) })
	})
	if err != nil && ctx.Err() == nil {
		r.cfg.Log.Debug("the maintenance of a table file failed", "generation", generation, "error", duckdb.Explain(err))
		r.suspect(generation, err)
	}
}

// collectReceived takes note of what transfers have written, among which there may be dead versions.
func (r *Replica) collectReceived(state *tableState) {
	var received store.Tally
	r.tables.update(func() {
		received = state.received
		state.received = store.Tally{}
	})
	if received != (store.Tally{}) {
		state.maintenance.noteChanged(received)
		state.maintenance.mayHaveDead = true
	}
}

// maintain removes from a file what nothing needs any more, or the file itself.
func (r *Replica) maintain(ctx context.Context, state *tableState, file *store.File) error {
	ms, generation := &state.maintenance, state.generation
	if err := file.Present(); err != nil {
		return err
	}
	if ms.lastFile != file { // the last one was damaged
		ms.lastFile = file
		ms.provisional, ms.compaction = nil, nil
	}
	if err := file.Load(ctx); err != nil {
		return cmp.Or(r.deleteIfDropped(ctx, generation, file), err)
	}
	if err := ms.countProvisionalIfDue(ctx, r.cfg.Catalog.Latest()); err != nil {
		return err
	}
	// Rows are staged after their intent is written. So if there is anything to judge, a
	// snapshot taken after the count has the intent or the record of all that is wanted.
	s := r.cfg.Catalog.Latest()
	if len(ms.provisional.Staged) > 0 || s.TableByGeneration(generation) == nil {
		var err error
		s, err = r.currentOrGiveUp(ctx)
		if err != nil {
			return err
		}
	}
	gc := r.gc.Load()
	watermark := min(gc.Watermark, r.manifestRevision(generation))
	t := s.TableByGeneration(generation)
	if t != nil {
		ms.droppedBy = 0
		vacuumThrough := watermark
		if limit, limited := gc.VacuumLimits[generation]; limited {
			vacuumThrough = min(watermark, limit)
		}
		return maintainer{localTable{r, state, s, t, file}, ms, watermark, vacuumThrough, time.Now().Add(maintenanceSlice)}.round(ctx)
	}
	if ms.loading(s) { // the table may yet be created
		ms.droppedBy = 0
		return nil
	}
	ms.droppedBy = cmp.Or(ms.droppedBy, s.Revision)
	if watermark < ms.droppedBy {
		return nil
	}
	return r.cfg.Store.Delete(ctx, file, *ms.provisional)
}

// currentOrGiveUp does not keep the table's log waiting for a quorum, since another round will come.
func (r *Replica) currentOrGiveUp(ctx context.Context) (*catalog.Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, maintenanceInterval)
	defer cancel()
	return r.cfg.Catalog.Current(ctx)
}

// deleteIfDropped is for a file that cannot be opened. Any intent might have rows in it, so there must be none.
func (r *Replica) deleteIfDropped(ctx context.Context, generation schema.GenerationID, file *store.File) error {
	if r.cfg.Catalog.Latest().TableByGeneration(generation) != nil {
		return nil
	}
	s, err := r.currentOrGiveUp(ctx)
	if err != nil || s.TableByGeneration(generation) != nil || len(s.Intents()) > 0 || r.manifestRevision(generation) != schema.Never {
		return err
	}
	return r.cfg.Store.Delete(ctx, file, store.Provisional{})
}

// loading reports whether a transaction that is still under way had staged rows at the last count.
func (ms *maintenanceState) loading(s *catalog.Snapshot) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(ms.provisional.Staged)), s.Staging)
}

func (ms *maintenanceState) countProvisionalIfDue(ctx context.Context, s *catalog.Snapshot) error {
	start := time.Now()
	if ms.provisional != nil {
		stillNone := len(ms.provisional.Staged) == 0 && !ms.lastFile.StagedSince(*ms.provisional)
		if stillNone || start.Before(ms.provisionalDue) && ms.loading(s) {
			return nil
		}
	}
	provisional, err := ms.lastFile.CountProvisional(ctx)
	if err != nil {
		return err
	}
	ms.provisional = &provisional
	ms.provisionalDue = start.Add(provisionalShare * time.Since(start))
	return nil
}
