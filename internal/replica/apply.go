package replica

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/storage/store"
)

// These bound the records that are applied in one transaction, and the bytes of their rows.
const (
	maxGroup      = 256
	maxGroupBytes = 8 << 20
)

// follower brings one table's zones up to its head in one snapshot.
type follower struct {
	*Replica
	worker   *worker
	snapshot *catalog.Snapshot
	table    *schema.Table
	file     *store.File
}

func (r *Replica) follow(ctx context.Context, generation schema.GenerationID, w *worker) error {
	s := r.cfg.Catalog.Latest()
	t := s.TableByGeneration(generation)
	if t == nil {
		return nil
	}
	held := r.assignedZones(s, t)
	if len(held) == 0 {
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
	f := follower{r, w, s, t, file}
	var failures []error
	for len(held) > 0 {
		// Zones at the same revision move together. One that is stuck, or with a transfer, holds no other back.
		for _, zone := range r.fetching(w) {
			delete(held, zone)
		}
		ranges, behind := file.Ranges(), map[schema.Revision][]schema.Zone{}
		for _, zone := range slices.Sorted(maps.Keys(held)) {
			applied, known := ranges.Resume(zone, held[zone])
			if known && applied >= s.Head(generation).Revision {
				delete(held, zone)
				continue
			}
			behind[applied] = append(behind[applied], zone)
		}
		for applied, zones := range behind {
			handed, err := f.step(ctx, zones, applied)
			if err != nil {
				failures = append(failures, fmt.Errorf("table %s zones %v after revision %d: %w", t.Name, zones, applied, err))
				handed = zones
			}
			for _, zone := range handed {
				delete(held, zone)
			}
			r.announce(w, errors.Join(failures...))
		}
	}
	return errors.Join(failures...)
}

// step moves zones forward from a revision by the log. It returns those that need a peer's help, which it has handed to a transfer.
func (f follower) step(ctx context.Context, zones []schema.Zone, applied schema.Revision) (handed []schema.Zone, err error) {
	records, complete := f.snapshot.Since(f.table.Generation, applied)
	if !complete {
		return f.handOver(ctx, zones, func(ctx context.Context, t transfer) error {
			_, err := t.fetchFrom(ctx, applied, applied+1)
			return err
		}), nil
	}
	records = nextGroup(f.file, records, zones)
	var census store.Census
	for i, record := range records {
		if !stagesRows(record) {
			continue
		}
		if census.Staged == nil {
			census, err = f.file.Census(ctx)
			if err != nil {
				return nil, err
			}
		}
		commit, lacking := firstLacking(census, record, notApplying(f.file.Unfinished(), zones, record))
		if len(lacking) > 0 && i == 0 {
			zones := lists.Map(lacking, func(z catalog.ZoneChange) schema.Zone { return z.Zone })
			return f.handOver(ctx, zones, func(ctx context.Context, t transfer) error { return t.obtain(ctx, commit, lacking, applied) }), nil
		}
		if len(lacking) > 0 {
			records = records[:i]
			break
		}
	}
	err = f.replay(ctx, zones, applied, records)
	if !errors.Is(err, store.ErrIncomplete) {
		return nil, err
	}
	f.logDisagreement(zones, err)
	return f.handOver(ctx, zones, func(ctx context.Context, t transfer) error {
		_, err := t.fetchFrom(ctx, 0, records[len(records)-1].Revision)
		return err
	}), nil
}

func (f follower) logDisagreement(zones []schema.Zone, err error) {
	f.cfg.Log.Error("a copy disagrees with the log; fetching it again", "table", f.table.Name.String(), "zones", zones, "error", err)
}

// nextGroup returns as many of the first records as one transaction can take, or else the first alone.
func nextGroup(file *store.File, records catalog.Log, zones []schema.Zone) catalog.Log {
	if len(records) > 0 && len(notApplying(file.Unfinished(), zones, records[0])) < len(zones) {
		return records[:1]
	}
	var published, ended int64
	var bytes int
	for i, record := range records {
		for _, change := range record.Changes {
			tally := store.TallyIn(change, zones)
			if change.Staged() {
				published += tally[store.Added]
			}
			ended += tally[store.Ended]
			bytes += len(change.Rows)
		}
		if i == maxGroup || i > 0 && (bytes > maxGroupBytes || !file.FitsOneTransaction(published, ended)) {
			return records[:i]
		}
	}
	return records
}

// notApplying leaves out the zones that are part of the way through a record. They had all of its staged rows when they began.
func notApplying(unfinished store.Unfinished, zones []schema.Zone, record *catalog.Record) []schema.Zone {
	return slices.DeleteFunc(slices.Clone(zones), func(zone schema.Zone) bool { return unfinished[zone] == record.Revision })
}

// firstLacking returns the first staged change of a record that is not whole here in some zones, and its parts in those.
func firstLacking(census store.Census, record *catalog.Record, zones []schema.Zone) (schema.CommitID, []catalog.ZoneChange) {
	for _, change := range record.Changes {
		if !change.Staged() {
			continue
		}
		if lacking := lacks(census, change, zones); len(lacking) > 0 {
			return change.Commit, lacking
		}
	}
	return 0, nil
}

// lacks returns the parts of a staged change that belong in zones and are not whole here.
func lacks(census store.Census, change catalog.Change, zones []schema.Zone) []catalog.ZoneChange {
	return slices.DeleteFunc(slices.Clone(change.Zones), func(z catalog.ZoneChange) bool {
		return !slices.Contains(zones, z.Zone) || census.Staged[change.Commit][z.Zone] == store.Tally{z.Added, z.Ended}
	})
}
