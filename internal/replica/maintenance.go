package replica

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"hyades/internal/base/disk"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/storage/store"
)

const (
	// A table is vacuumed when one version in deadShare is dead, and otherwise every
	// vacuumInterval. Until then a node that was away can catch up without a full copy.
	deadShare      = 10
	vacuumInterval = 10 * time.Minute
	// checkpointRows is how many changed rows make a checkpoint worth its cost.
	checkpointRows = 100_000
	// A trickle of small commits earns one by the size of the engine's log, at most once in checkpointInterval.
	checkpointLog      = 1 << 20
	checkpointInterval = time.Minute
	// tidySlice is how long a round goes on deleting, since the table's log waits meanwhile.
	tidySlice = time.Second
	// A file that has changed has its rows counted again, but for no more than one part in recountShare of the time.
	recountShare = 1000
	// The same goes for its staged rows while more are coming, or a long transaction would have them counted at every tick.
	censusShare = 200
)

// upkeep is what a worker remembers between rounds of tidying.
type upkeep struct {
	file        *store.File
	census      *store.Census // the last one taken
	recensus    time.Time     // when the next is due, if a load goes on
	mayHaveDead bool
	vacuumed    time.Time
	folded      time.Time
	complained  time.Time // of damage that cannot be repaired
	unfolded    int64     // rows changed since the last checkpoint
	// uncounted says that the file has changed since its rows were counted, which is next due at recount.
	uncounted bool
	recount   time.Time
	// deleted counts the versions removed since a compaction last began, and compaction is set while one is under way.
	deleted    int64
	compaction *store.Compaction
	// gone is the revision by which the generation had left the catalog, and left
	// the same for zones and this node's map. Older snapshots may still read them.
	gone schema.Revision
	left map[schema.Zone]schema.Revision
}

func newUpkeep() upkeep {
	return upkeep{mayHaveDead: true, vacuumed: time.Now(), folded: time.Now(), left: map[schema.Zone]schema.Revision{}}
}

func (u *upkeep) changed(tally store.Tally) {
	u.unfolded += tally[store.Added] + tally[store.Ended]
	u.uncounted = true
	u.mayHaveDead = u.mayHaveDead || tally[store.Ended] > 0
}

// collect takes note of what transfers have written, among which there may be dead versions.
func (u *upkeep) collect(received store.Tally) {
	if received != (store.Tally{}) {
		u.changed(received)
		u.mayHaveDead = true
	}
}

// tidy removes from a file what nothing needs any more, or the file itself.
func (r *Replica) tidy(ctx context.Context, generation schema.GenerationID, w *worker) error {
	u := &w.upkeep
	u.collect(r.takeReceived(w))
	file := r.cfg.Store.Find(generation)
	if file == nil {
		return nil
	}
	defer file.Release()
	if err := file.Present(); err != nil {
		return err
	}
	if u.file != file { // the last one was damaged
		u.file, u.census, u.compaction = file, nil, nil
	}
	if err := file.Load(ctx); err != nil {
		return cmp.Or(r.deleteIfDropped(ctx, generation, file), err)
	}
	if err := u.takeCensusIfDue(ctx, r.cfg.Catalog.Latest()); err != nil {
		return err
	}
	// Rows are staged after their intent is written. So if there is anything to judge,
	// a snapshot taken after the census has the intent or the record of all that is wanted.
	s := r.cfg.Catalog.Latest()
	if len(u.census.Staged) > 0 || s.TableByGeneration(generation) == nil {
		// The tick comes again, so do not keep the log waiting for a quorum.
		ctx, cancel := context.WithTimeout(ctx, tidyInterval)
		defer cancel()
		var err error
		s, err = r.cfg.Catalog.Current(ctx)
		if err != nil {
			return err
		}
	}
	watermark := min(schema.Revision(r.gcWatermark.Load()), r.manifestRevision(generation))
	t := s.TableByGeneration(generation)
	loading := u.loading(s)
	if t == nil && !loading {
		u.gone = cmp.Or(u.gone, s.Revision)
		if watermark < u.gone {
			return nil
		}
		return r.cfg.Store.Delete(ctx, file, *u.census)
	}
	u.gone = 0
	if t == nil {
		return nil
	}
	if err := r.checkRoom(); err != nil {
		return err
	}
	until := time.Now().Add(tidySlice)
	garbage := slices.DeleteFunc(slices.Collect(maps.Keys(u.census.Staged)), func(commit schema.CommitID) bool {
		return s.Staging(commit) || names(s.Log(generation), commit)
	})
	if len(garbage) > 0 {
		if err := file.Discard(ctx, garbage, until); err != nil {
			return err
		}
		u.unfolded += checkpointRows
	}
	f := follower{r, w, s, t, file}
	if err := f.dropZones(ctx, watermark, until); err != nil {
		return err
	}
	if err := f.vacuum(ctx, watermark, until); err != nil {
		return err
	}
	if err := f.compact(ctx, until); err != nil {
		return err
	}
	if err := u.recountIfDue(ctx); err != nil {
		return err
	}
	if !u.mayHaveDead && !loading {
		if err := file.Survey(ctx, s.Head(generation).Revision); err != nil {
			return err
		}
	}
	trickled := u.unfolded > 0 && time.Since(u.folded) > checkpointInterval && file.LogSize() > checkpointLog
	if u.unfolded < checkpointRows && !trickled || loading {
		return nil
	}
	err := file.Checkpoint(ctx)
	if err == nil {
		u.unfolded, u.folded = 0, time.Now()
	}
	return err
}

// deleteIfDropped is for a file that cannot be opened. Any intent might have rows in it, so there must be none.
func (r *Replica) deleteIfDropped(ctx context.Context, generation schema.GenerationID, file *store.File) error {
	if r.cfg.Catalog.Latest().TableByGeneration(generation) != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, tidyInterval)
	defer cancel()
	s, err := r.cfg.Catalog.Current(ctx)
	if err != nil || s.TableByGeneration(generation) != nil || len(s.Intents()) > 0 || r.manifestRevision(generation) != schema.Never {
		return err
	}
	return r.cfg.Store.Delete(ctx, file, store.Census{})
}

// loading reports whether a transaction that is still under way had staged rows by the last census.
func (u *upkeep) loading(s *catalog.Snapshot) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(u.census.Staged)), s.Staging)
}

func (u *upkeep) takeCensusIfDue(ctx context.Context, s *catalog.Snapshot) error {
	start := time.Now()
	if u.census != nil && (len(u.census.Staged) == 0 && !u.file.Outdated(*u.census) || start.Before(u.recensus) && u.loading(s)) {
		return nil
	}
	census, err := u.file.Census(ctx)
	if err == nil {
		u.census, u.recensus = &census, start.Add(censusShare*time.Since(start))
	}
	return err
}

func (u *upkeep) recountIfDue(ctx context.Context) error {
	start := time.Now()
	if !u.uncounted || start.Before(u.recount) {
		return u.file.Failure()
	}
	err := u.file.Recount(ctx)
	u.uncounted, u.recount = err != nil, start.Add(recountShare*time.Since(start))
	return err
}

// checkRoom refuses to change a file on a disk that has all but run out.
func (r *Replica) checkRoom() error {
	room, err := r.cfg.Store.Room()
	if err == nil && room.Exhausted() {
		return disk.ErrFull
	}
	return err
}

func names(log catalog.Log, commit schema.CommitID) bool {
	return slices.ContainsFunc(log, func(record *catalog.Record) bool {
		return slices.ContainsFunc(record.Changes, func(c catalog.Change) bool { return c.Commit == commit })
	})
}

// dropZones deletes the copies that the map no longer gives this node. It waits
// until the records that they applied are truncated: until then this node may be
// the only one that has their staged rows.
func (f follower) dropZones(ctx context.Context, watermark schema.Revision, until time.Time) error {
	u, s := &f.worker.upkeep, f.snapshot
	held, log, fetching := f.assignedZones(s, f.table), s.Log(f.table.Generation), f.fetching(f.worker)
	wanted := func(zone schema.Zone) bool {
		_, ok := held[zone]
		return ok || slices.Contains(fetching, zone)
	}
	var drop []schema.Zone
	ranges := f.file.Ranges()
	for _, zone := range ranges.Zones() {
		if wanted(zone) {
			delete(u.left, zone)
			continue
		}
		if u.left[zone] == 0 {
			u.left[zone] = s.Revision
		}
		if watermark >= u.left[zone] && len(log.After(ranges[zone].Applied)) == len(log) {
			drop = append(drop, zone)
			delete(u.left, zone)
			u.deleted += ranges[zone].Rows
		}
	}
	if len(drop) > 0 {
		if err := f.file.DropZones(ctx, drop); err != nil {
			return err
		}
	}
	// These have been dropped, or were given up before their first transfer ended.
	ranges = f.file.Ranges()
	abandoned := slices.DeleteFunc(slices.Sorted(maps.Keys(f.file.Unfinished())), func(zone schema.Zone) bool {
		_, kept := ranges[zone]
		return kept || wanted(zone)
	})
	if len(abandoned) == 0 {
		return nil
	}
	u.unfolded += checkpointRows
	return f.file.RollBack(ctx, abandoned, until)
}

// settled lists the zones that have a range, and that are neither with a transfer nor part of the way through a change.
func (f follower) settled() []schema.Zone {
	fetching := f.fetching(f.worker)
	unfinished := f.file.Unfinished()
	return slices.DeleteFunc(f.file.Ranges().Zones(), func(zone schema.Zone) bool {
		_, marked := unfinished[zone]
		return marked || slices.Contains(fetching, zone)
	})
}

func (f follower) vacuum(ctx context.Context, watermark schema.Revision, until time.Time) error {
	u := &f.worker.upkeep
	if !u.mayHaveDead {
		return nil
	}
	dead, err := f.file.Dead(ctx, schema.Never)
	if err != nil {
		return err
	}
	u.mayHaveDead = dead > 0
	live := f.snapshot.Head(f.table.Generation).Rows
	if dead == 0 || dead*deadShare < live+dead && time.Since(u.vacuumed) < vacuumInterval {
		return nil
	}
	n, err := f.file.Vacuum(ctx, f.settled(), watermark, until)
	if err != nil {
		return err
	}
	f.vacuumed.Add(float64(n))
	u.unfolded += n
	u.deleted += n
	if time.Now().Before(until) {
		u.vacuumed = time.Now()
	} else {
		u.vacuumed = time.Time{} // so that the next round goes on
	}
	return nil
}

// compact frees the space of deleted rows where the engine does not, once they outnumber the rest.
func (f follower) compact(ctx context.Context, until time.Time) error {
	u := &f.worker.upkeep
	if u.compaction == nil {
		if !f.file.NeedsCompact(u.deleted) {
			return nil
		}
		u.compaction, u.deleted = new(store.Compaction), 0
	}
	finished, err := f.file.Compact(ctx, f.settled(), u.compaction, until)
	if finished {
		u.compaction = nil
		u.changed(store.Tally{store.Added: checkpointRows})
	}
	return err
}
