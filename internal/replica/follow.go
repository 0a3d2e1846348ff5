package replica

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"hyades/internal/catalog"
	"hyades/internal/lists"
	"hyades/internal/schema"
	"hyades/internal/store"
)

// maxGroup bounds the records applied in one transaction.
const maxGroup = 256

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
	held := r.held(s, t)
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
	f := follower{r, w, s, t, file}
	var failures []error
	for len(held) > 0 {
		// Zones at the same revision move together. One that is stuck holds no other back.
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
			if stuck, err := f.step(ctx, zones, applied); err != nil {
				failures = append(failures, fmt.Errorf("table %s zones %v after revision %d: %w", t.Name, stuck, applied, err))
				for _, zone := range stuck {
					delete(held, zone)
				}
			}
			r.announce(w, len(failures) > 0)
		}
	}
	return errors.Join(failures...)
}

// step moves zones forward from a revision: by the log if it can, or else with
// the help of peers. With an error it returns the zones that are stuck.
func (f follower) step(ctx context.Context, zones []schema.Zone, applied schema.Revision) ([]schema.Zone, error) {
	records, complete := f.snapshot.Since(f.table.Generation, applied)
	if !complete {
		return f.catchUp(ctx, zones, applied)
	}
	records = records[:min(len(records), maxGroup)]
	var census store.Census
	for i, record := range records {
		for _, change := range record.Changes {
			if !change.Staged() {
				continue
			}
			if census.Staged == nil {
				var err error
				if census, err = f.file.Census(ctx); err != nil {
					return zones, err
				}
			}
			if lacking := lacks(census, change, zones); len(lacking) > 0 && i == 0 {
				return f.obtain(ctx, change.Commit, lacking, applied)
			} else if len(lacking) > 0 {
				return f.replay(ctx, zones, applied, records[:i])
			}
		}
	}
	return f.replay(ctx, zones, applied, records)
}

// lacks returns the parts of a staged change that belong in zones and are not whole here.
func lacks(census store.Census, change catalog.Change, zones []schema.Zone) []catalog.ZoneChange {
	return slices.DeleteFunc(slices.Clone(change.Zones), func(z catalog.ZoneChange) bool {
		return !slices.Contains(zones, z.Zone) || census.Staged[change.Commit][z.Zone] == store.Tally{z.Added, z.Ended}
	})
}

// obtain gets past a change that was staged elsewhere: from a copy that has
// applied it, or else from a holder.
func (f follower) obtain(ctx context.Context, commit schema.CommitID, lacking []catalog.ZoneChange, applied schema.Revision) ([]schema.Zone, error) {
	stuck, err := f.catchUp(ctx, lists.Map(lacking, func(z catalog.ZoneChange) schema.Zone { return z.Zone }), applied)
	if !errors.Is(err, errNoSource) {
		return stuck, err
	}
	lacking = slices.DeleteFunc(lacking, func(z catalog.ZoneChange) bool { return !slices.Contains(stuck, z.Zone) })
	stuck, err = nil, nil
	for _, zone := range lacking {
		if failure := f.adopt(ctx, f.file, Adoption{f.table, commit, zone}); failure != nil {
			stuck, err = append(stuck, zone.Zone), failure
		}
	}
	return stuck, err
}
