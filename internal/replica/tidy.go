package replica

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"hyades/internal/catalog"
	"hyades/internal/schema"
	"hyades/internal/store"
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
)

// upkeep is what a worker remembers between rounds of tidying.
type upkeep struct {
	file        *store.File
	census      *store.Census // the last one taken
	mayHaveDead bool
	vacuumed    time.Time
	folded      time.Time
	complained  time.Time // of damage that cannot be repaired
	unfolded    int64     // rows changed since the last checkpoint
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
	u.mayHaveDead = u.mayHaveDead || tally[store.Ended] > 0
}

// tidy removes from a file what nothing needs any more, or the file itself.
func (r *Replica) tidy(ctx context.Context, generation schema.GenerationID, u *upkeep) error {
	file := r.cfg.Store.Find(generation)
	if file == nil {
		return nil
	}
	defer file.Release()
	if err := file.Present(); err != nil {
		return err
	}
	if u.file != file { // the last one was damaged
		u.file, u.census = file, nil
	}
	if u.census == nil || len(u.census.Staged) > 0 || file.Outdated(*u.census) {
		census, err := file.Census(ctx)
		if err != nil {
			return err
		}
		u.census = &census
	}
	// Rows are staged after their intent is written. So if there is anything to judge,
	// a snapshot taken after the census has the intent or the record of all that is wanted.
	s := r.cfg.Catalog.Latest()
	if len(u.census.Staged) > 0 || s.TableByGeneration(generation) == nil {
		// The tick comes again, so do not keep the log waiting for a quorum.
		ctx, cancel := context.WithTimeout(ctx, tidyInterval)
		defer cancel()
		var err error
		if s, err = r.cfg.Catalog.Current(ctx); err != nil {
			return err
		}
	}
	horizon := min(schema.Revision(r.horizon.Load()), r.kept(generation))
	t := s.TableByGeneration(generation)
	loading := slices.ContainsFunc(slices.Collect(maps.Keys(u.census.Staged)), s.Staging)
	if t == nil && !loading {
		if u.gone = cmp.Or(u.gone, s.Revision); horizon < u.gone {
			return nil
		}
		return r.cfg.Store.Delete(ctx, file, *u.census)
	}
	if u.gone = 0; t == nil {
		return nil
	}
	if err := r.checkRoom(); err != nil {
		return err
	}
	for commit := range u.census.Staged {
		if !s.Staging(commit) && !names(s.Log(generation), commit) {
			if err := file.Discard(ctx, commit); err != nil {
				return err
			}
			u.unfolded += checkpointRows
		}
	}
	if err := r.dropZones(ctx, s, t, file, u, horizon); err != nil {
		return err
	}
	if err := r.vacuum(ctx, file, u, s.Head(generation).Rows, horizon); err != nil {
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

// checkRoom refuses to change a file on a disk that has all but run out.
func (r *Replica) checkRoom() error {
	room, err := r.cfg.Store.Room()
	if err == nil && room.Exhausted() {
		return store.ErrFull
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
func (r *Replica) dropZones(ctx context.Context, s *catalog.Snapshot, t *schema.Table, file *store.File, u *upkeep, horizon schema.Revision) error {
	held, log := r.held(s, t), s.Log(t.Generation)
	var drop []schema.Zone
	for zone, at := range file.Ranges() {
		if _, ok := held[zone]; ok {
			delete(u.left, zone)
			continue
		}
		if u.left[zone] == 0 {
			u.left[zone] = s.Revision
		}
		if horizon >= u.left[zone] && len(log.After(at.Applied)) == len(log) {
			drop = append(drop, zone)
		}
	}
	if len(drop) == 0 {
		return nil
	}
	slices.Sort(drop)
	for _, zone := range drop {
		delete(u.left, zone)
	}
	u.unfolded += checkpointRows
	return file.DropZones(ctx, drop)
}

func (r *Replica) vacuum(ctx context.Context, file *store.File, u *upkeep, live int64, horizon schema.Revision) error {
	if !u.mayHaveDead {
		return nil
	}
	dead, err := file.Dead(ctx, schema.Never)
	if err != nil {
		return err
	}
	if u.mayHaveDead = dead > 0; dead == 0 || dead*deadShare < live+dead && time.Since(u.vacuumed) < vacuumInterval {
		return nil
	}
	n, err := file.Vacuum(ctx, horizon)
	if err != nil {
		return err
	}
	r.vacuumed.Add(float64(n))
	u.vacuumed, u.unfolded = time.Now(), u.unfolded+n
	return nil
}
