package replica

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"hyades/internal/base/fault"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/storage/store"
)

// A copy of a zone is the first records of its table's log, applied in order. Its file stores the
// revision of the last, in the same engine transaction that completes their rows. So after a crash
// or a failed write, applying goes on from the stored revision, and no record counts twice.
//
// The apply worker takes the zones that are at one revision together, through as many records as
// fit in one transaction:
//
//   - Inline rows are in the record. They are inserted, and the versions that it deletes are ended.
//   - Staged rows are already in the file, as provisional, and only get their revision. They are first
//     counted against the record, since this node may have missed a chunk, or have been no holder.
//
// Three things stop the log, and each hands the zones to a transfer: a gap, which shows because each
// record names its predecessor; staged rows that are not all here; and rows that do not add up to
// the record's counts. The worker goes on with the other zones meanwhile.

// These bound the records that are applied in one transaction, and the bytes of their rows.
const (
	maxGroup      = 256
	maxGroupBytes = 8 << 20
)

// watchLog wakes the apply worker of each table whose head, definition or placement may have changed, until ctx ends.
func (r *Replica) watchLog(ctx context.Context) {
	seen := new(catalog.Snapshot)
	var tables []*schema.Table
	for {
		s, changed := r.cfg.Catalog.Watch()
		redefined := s.Version != seen.Version
		if redefined {
			tables = s.Tables()
		}
		for _, t := range tables {
			if redefined || s.PlacementVersion != seen.PlacementVersion || s.Head(t.Generation) != seen.Head(t.Generation) {
				r.appliers.request(t.Generation)
			}
		}
		seen = s
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// runApply is the job of an apply worker. It returns when each zone is current or with a transfer.
func (r *Replica) runApply(ctx context.Context, generation schema.GenerationID) {
	state := r.tables.open(generation)
	defer r.tables.close(state)
	for ctx.Err() == nil {
		r.foreground.preempt(generation)
		err := r.asWriter(ctx, state, func() error { return r.applyLog(ctx, state) })
		r.tables.report(&state.applyFailures, err)
		if err == nil {
			return
		}
		r.suspect(generation, err)
		r.backOff(ctx, &state.applyFailures, err)
	}
}

// applyLog applies the log of the latest snapshot to the zones that it gives this node.
func (r *Replica) applyLog(ctx context.Context, state *tableState) error {
	s := r.cfg.Catalog.Latest()
	t := s.TableByGeneration(state.generation)
	if t == nil {
		return nil
	}
	assigned := r.assignedZones(s, t)
	if len(assigned) == 0 {
		return nil
	}
	if err := r.checkRoom(); err != nil {
		return err
	}
	file, err := r.cfg.Store.Ensure(ctx, t)
	if err != nil {
		return fmt.Errorf("create the file of table %s: %w", t.Name, err)
	}
	defer file.Release()
	if err := file.Load(ctx); err != nil {
		return fmt.Errorf("open the file of table %s: %w", t.Name, err)
	}
	return applier{localTable{r, state, s, t, file}}.applyToHead(ctx, assigned)
}

// applier applies one snapshot's log to a table. Its goroutine is the table's writer.
type applier struct{ localTable }

// applyToHead steps until no zone is left in todo, which gives the revision at which a new copy of
// each starts. A zone leaves when it is current, is with a transfer or has failed, so none holds another back.
func (a applier) applyToHead(ctx context.Context, todo map[schema.Zone]schema.Revision) error {
	head := a.snapshot.Head(a.table.Generation).Revision
	var failures []error
	for len(todo) > 0 {
		for _, zone := range a.tables.status(a.table.Generation).transferring {
			delete(todo, zone)
		}
		ranges := a.file.Ranges()
		behind := map[schema.Revision][]schema.Zone{}
		for _, zone := range slices.Sorted(maps.Keys(todo)) {
			applied, known := ranges.Resume(zone, todo[zone])
			if known && applied >= head {
				delete(todo, zone)
				continue
			}
			behind[applied] = append(behind[applied], zone)
		}
		for _, applied := range slices.Sorted(maps.Keys(behind)) {
			zones := behind[applied]
			stopped, err := a.step(ctx, zones, applied)
			if err != nil {
				failures = append(failures, fmt.Errorf("table %s zones %v after revision %d: %w", a.table.Name, zones, applied, err))
				stopped = zones
			}
			for _, zone := range stopped {
				delete(todo, zone)
			}
			a.tables.report(&a.state.applyFailures, errors.Join(failures...))
		}
	}
	return errors.Join(failures...)
}

// step applies one group of records to zones that are at a revision. It returns those that it has handed to a transfer instead.
func (a applier) step(ctx context.Context, zones []schema.Zone, applied schema.Revision) (transferring []schema.Zone, err error) {
	records, complete := a.snapshot.Since(a.table.Generation, applied)
	if !complete {
		a.startTransfers(ctx, zones, func(ctx context.Context, t transfer) error {
			_, err := t.catchUp(ctx, applied, applied+1)
			return err
		})
		return zones, nil
	}
	records = nextGroup(a.file, records, zones)
	whole, commit, missing, err := a.findMissingRows(ctx, records, zones)
	if err != nil {
		return nil, err
	}
	if whole == 0 && len(missing) > 0 {
		incomplete := lists.Map(missing, func(z catalog.ZoneChange) schema.Zone { return z.Zone })
		a.startTransfers(ctx, incomplete, func(ctx context.Context, t transfer) error { return t.fetchStaged(ctx, commit, missing, applied) })
		return incomplete, nil
	}
	records = records[:whole]
	err = a.applyRecords(ctx, zones, applied, records)
	if !errors.Is(err, store.ErrIncomplete) {
		return nil, err
	}
	a.logDisagreement(zones, err)
	a.startTransfers(ctx, zones, func(ctx context.Context, t transfer) error {
		_, err := t.catchUp(ctx, 0, records[len(records)-1].Revision)
		return err
	})
	return zones, nil
}

// findMissingRows counts the first records whose staged rows in some zones are all here. If that is
// not all of them, it also returns the commit and the zones that the next one lacks.
func (a applier) findMissingRows(ctx context.Context, records catalog.Log, zones []schema.Zone) (whole int, commit schema.CommitID, missing []catalog.ZoneChange, err error) {
	if !slices.ContainsFunc(records, stagesRows) {
		return len(records), 0, nil, nil
	}
	provisional, err := a.file.CountProvisional(ctx)
	if err != nil {
		return 0, 0, nil, fmt.Errorf("count the staged rows: %w", err)
	}
	for i, record := range records {
		commit, missing = firstIncomplete(provisional, record, notApplying(a.file.Unfinished(), zones, record))
		if len(missing) > 0 {
			return i, commit, missing, nil
		}
	}
	return len(records), 0, nil, nil
}

// applyRecords writes the next records to zones that are at a revision.
func (a applier) applyRecords(ctx context.Context, zones []schema.Zone, applied schema.Revision, records catalog.Log) error {
	work, err := workOf(records, zones, applied)
	if err != nil {
		return err
	}
	defer a.foreground.begin()()
	if len(work.Rows) > 0 {
		if err := a.file.AddColumns(ctx, a.table); err != nil {
			return err
		}
	}
	if err := a.file.Apply(ctx, work); err != nil {
		return err
	}
	a.metrics.applied.Add(float64(len(records)))
	a.state.maintenance.noteChanged(work.Total())
	a.state.changed.Add(work.Total()[store.Added] + work.Total()[store.Ended])
	a.noteLookups(work, len(records))
	return fault.At(fault.Applied)
}

func (l localTable) logDisagreement(zones []schema.Zone, err error) {
	l.cfg.Log.Error("a copy disagrees with the log; fetching it again", "table", l.table.Name.String(), "zones", zones, "error", err)
}

// nextGroup returns as many of the first records as one transaction can take, or else the first alone.
func nextGroup(file *store.File, records catalog.Log, zones []schema.Zone) catalog.Log {
	if len(records) > 0 && len(notApplying(file.Unfinished(), zones, records[0])) < len(zones) {
		return records[:1]
	}
	var published, deleted int64
	var bytes int
	for i, record := range records {
		for _, change := range record.Changes {
			tally := store.TallyIn(change, zones)
			if change.Staged() {
				published += tally[store.Added]
			}
			deleted += tally[store.Ended]
			bytes += len(change.Rows)
		}
		if i == maxGroup || i > 0 && (bytes > maxGroupBytes || !file.FitsOneTransaction(published, deleted)) {
			return records[:i]
		}
	}
	return records
}

// notApplying leaves out the zones that are part of the way through a record. They had all of its staged rows when they began.
func notApplying(unfinished store.Unfinished, zones []schema.Zone, record *catalog.Record) []schema.Zone {
	return slices.DeleteFunc(slices.Clone(zones), func(zone schema.Zone) bool { return unfinished[zone] == record.Revision })
}

func stagesRows(record *catalog.Record) bool {
	return slices.ContainsFunc(record.Changes, catalog.Change.Staged)
}

// firstIncomplete returns the first staged change of a record that is not whole here in some zones, and its parts in those.
func firstIncomplete(provisional store.Provisional, record *catalog.Record, zones []schema.Zone) (schema.CommitID, []catalog.ZoneChange) {
	for _, change := range record.Changes {
		if !change.Staged() {
			continue
		}
		missing := slices.DeleteFunc(slices.Clone(change.Zones), func(z catalog.ZoneChange) bool {
			return !slices.Contains(zones, z.Zone) || provisional.Staged[change.Commit][z.Zone] == store.Tally{z.Added, z.Ended}
		})
		if len(missing) > 0 {
			return change.Commit, missing
		}
	}
	return 0, nil
}
