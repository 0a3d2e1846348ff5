package replica

import (
	"context"
	"slices"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/rpc"
	"hyades/internal/storage/duckdb"
	"hyades/internal/storage/store"
)

// An error in reading or writing a file only makes it suspect. The repair worker then reads it whole,
// and sets it aside only if that finds corruption and peers have all that it has. The apply worker
// starts a new file, whose zones transfers fill. The damaged one is deleted once they are current.

var (
	// ChecksumCall has a node read its whole file of a table, and sum up some zones.
	ChecksumCall = rpc.Call[Scan, Checksums]("replica.checksums")
	// RefetchCall has a node throw its file of a generation away, and fetch it again.
	RefetchCall = rpc.Call[schema.GenerationID, struct{}]("replica.refetch")
)

// Checksums answers a ChecksumCall.
type Checksums struct {
	// Damaged says that the file is being fetched again, and there are no sums.
	Damaged bool
	Engine  string
	Zones   map[schema.Zone]store.Checksum
}

func (r *Replica) handleRepair() {
	ChecksumCall.Handle(r.cfg.Mesh, func(ctx context.Context, scan Scan) (Checksums, error) {
		sums, err := r.checksums(ctx, scan)
		if store.IsCorrupt(err) {
			return Checksums{Damaged: true}, r.replace(ctx, scan.Table.Generation, err)
		}
		return Checksums{Engine: duckdb.Version(), Zones: sums}, err
	})
	RefetchCall.Handle(r.cfg.Mesh, func(ctx context.Context, generation schema.GenerationID) (struct{}, error) {
		return struct{}{}, r.replace(ctx, generation, sqlerr.New(sqlerr.DataCorrupted, "the other copies disagree with it"))
	})
}

func (r *Replica) checksums(ctx context.Context, scan Scan) (map[schema.Zone]store.Checksum, error) {
	if _, err := r.cfg.Catalog.Reach(ctx, scan.Head); err != nil {
		return nil, err
	}
	pin, err := r.awaitPin(ctx, scan.Table, scan.Zones, scan.Head)
	if err != nil {
		return nil, err
	}
	defer pin.Release()
	if err := r.verify(ctx, scan.Table.Generation); err != nil {
		return nil, err
	}
	return pin.Checksums(ctx, scan.Table)
}

// mayBeDamage reports whether an error is a reason to examine a file. Only what that finds can set it aside.
func mayBeDamage(err error) bool { return sqlerr.Is(err, sqlerr.DataCorrupted, sqlerr.IOError) }

// Suspect has the files of some scans examined, if an error in reading them could be damage.
func (r *Replica) Suspect(scans []Scan, err error) {
	for _, scan := range scans {
		r.suspect(scan.Table.Generation, err)
	}
}

func (r *Replica) suspect(generation schema.GenerationID, err error) {
	if mayBeDamage(err) {
		r.requestRepair(generation)
	}
}

// SuspectAll has every file examined before it is written again.
func (r *Replica) SuspectAll() {
	for _, generation := range r.cfg.Store.Generations() {
		r.requestRepair(generation)
	}
}

func (r *Replica) requestRepair(generation schema.GenerationID) {
	state := r.tables.open(generation)
	defer r.tables.close(state)
	r.tables.update(func() { state.suspect = true })
	r.repairers.request(generation)
}

// runRepair is the job of a repair worker. Whoever next becomes a suspect file's writer examines
// it, so this only makes sure that somebody does.
func (r *Replica) runRepair(ctx context.Context, generation schema.GenerationID) {
	state := r.tables.open(generation)
	defer r.tables.close(state)
	_ = r.asWriter(ctx, state, func() error { return nil }) // it fails only if ctx has ended
}

// repairIfSuspect is for the table's writer.
func (r *Replica) repairIfSuspect(ctx context.Context, state *tableState) {
	var suspect bool
	r.tables.update(func() {
		suspect = state.suspect
		state.suspect = false
	})
	if !suspect {
		return
	}
	err := r.examine(ctx, state.generation)
	if err != nil && ctx.Err() == nil && time.Since(state.repairFailureLogged) > time.Minute {
		r.cfg.Log.Error("a table file cannot be repaired", "error", err)
		state.repairFailureLogged = time.Now()
	}
}

func (r *Replica) verify(ctx context.Context, generation schema.GenerationID) error {
	return r.withFile(generation, func(file *store.File) error { return file.Verify(ctx) })
}

// examine replaces a file if it is damaged.
func (r *Replica) examine(ctx context.Context, generation schema.GenerationID) error {
	damage := r.verify(ctx, generation)
	if !store.IsCorrupt(damage) {
		return damage
	}
	if _, err := r.cfg.Catalog.Current(ctx); err != nil {
		return err
	}
	return r.replace(ctx, generation, damage)
}

// replace sets a damaged file aside and fetches it again, provided that peers have all that it has.
// Otherwise it stays: the engine refuses the damaged blocks, and the rest may be all that there is.
func (r *Replica) replace(ctx context.Context, generation schema.GenerationID, damage error) error {
	file, s := r.cfg.Store.Find(generation), r.cfg.Catalog.Latest()
	if file == nil {
		return nil
	}
	defer file.Release()
	t := s.TableByGeneration(generation)
	if t == nil { // it has been dropped, and could not be opened to be deleted
		r.cfg.Store.Quarantine(file)
		return nil
	}
	ranges := file.Ranges()
	best := r.bestSources(ctx, generation)
	for zone := range r.assignedZones(s, t) {
		// A peer that is a little behind goes on by the log, unless it needs rows that were staged here.
		theirs := best[zone].Applied
		missed, complete := s.Since(generation, theirs)
		goesOn := theirs > 0 && complete && len(missed) > 0 && !slices.ContainsFunc(missed, stagesRows)
		if ranges[zone].Applied > theirs && !goesOn {
			return sqlerr.New(sqlerr.DataCorrupted, "table %s is damaged on node %s, and no live node has another copy of zone %d", t.Name, r.cfg.Name, zone).
				WithDetail("%v.", damage).WithHint("Start the nodes that are down. Otherwise refresh or restore the table.")
		}
	}
	r.cfg.Log.Error("a table file is damaged; fetching it again", "table", t.Name.String(), "damage", duckdb.Explain(damage))
	r.metrics.repairs.Inc()
	r.cfg.Store.Quarantine(file)
	r.appliers.request(generation)
	return nil
}

// clearDamaged deletes the files that were set aside, once their tables are whole again or gone.
func (r *Replica) clearDamaged(ctx context.Context) {
	s := r.cfg.Catalog.Latest()
	if s.Revision == 0 {
		return
	}
	_ = r.cfg.Store.ClearDamaged(ctx, func(generation schema.GenerationID) bool { // or else the next time
		t := s.TableByGeneration(generation)
		return t == nil || len(r.behind(s, t, s.Head(generation).Revision, false)) == 0
	})
}
