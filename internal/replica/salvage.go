package replica

import (
	"context"

	"hyades/internal/catalog"
	"hyades/internal/schema"
	"hyades/internal/store"
)

// Shortfall lists the zones of a table that a node could not make current by itself.
type Shortfall struct {
	// Missing zones have none of their rows there, and Behind ones lack some commits.
	Missing, Behind []schema.Zone
}

// Survey says what a node that is left alone lacks of a table. It changes nothing.
func Survey(ctx context.Context, files *store.Store, s *catalog.Snapshot, t *schema.Table) (short Shortfall, err error) {
	var census store.Census
	if file := files.Find(t.Generation); file != nil {
		defer file.Release()
		if census, err = file.Census(ctx); err != nil {
			return short, err
		}
	}
	ranges := files.Ranges(t.Generation)
	for _, entry := range s.ZoneMap(t) {
		at, held := ranges[entry.Zone]
		if !held {
			at.Applied = entry.Since
		}
		switch reached := replayable(s.Log(t.Generation), census, entry.Zone, at.Applied); {
		case reached >= s.Head(t.Generation).Revision:
		case held:
			short.Behind = append(short.Behind, entry.Zone)
		default:
			short.Missing = append(short.Missing, entry.Zone)
		}
	}
	return short, nil
}

// replayable returns how far the log and the rows staged here can take a zone.
func replayable(log catalog.Log, census store.Census, zone schema.Zone, applied schema.Revision) schema.Revision {
	for _, record := range log.After(applied) {
		if record.Previous > applied {
			break
		}
		for _, change := range record.Changes {
			if change.Staged() && len(lacks(census, change, []schema.Zone{zone})) > 0 {
				return applied
			}
		}
		applied = record.Revision
	}
	return applied
}

// Salvage makes what this node has of a table the whole truth about it. The node must be the only
// member, and the only one in the table's map, and must not be running. It may be repeated after a crash.
func (r *Replica) Salvage(ctx context.Context, t *schema.Table) error {
	s := r.cfg.Catalog.Latest()
	file, err := r.cfg.Store.Ensure(ctx, t)
	if err != nil {
		return err
	}
	defer file.Release()
	census, err := file.Census(ctx)
	if err != nil {
		return err
	}
	f, log, m := follower{r, new(worker), s, t, file}, s.Log(t.Generation), s.ZoneMap(t)
	var rows int64
	for _, entry := range m {
		zones := []schema.Zone{entry.Zone}
		at, held := file.Ranges()[entry.Zone]
		if !held {
			at.Applied = entry.Since
		}
		reached := replayable(log, census, entry.Zone, at.Applied)
		records := log.After(at.Applied)
		if _, err := f.replay(ctx, zones, at.Applied, records[:len(records)-len(log.After(reached))]); err != nil {
			return err
		}
		pin, _ := file.Pin(zones, reached, reached)
		counts, err := pin.Count(ctx)
		if pin.Release(); err != nil {
			return err
		}
		rows += counts[entry.Zone]
	}
	if s, err = r.cfg.Catalog.Insist(ctx, func(txn *catalog.Txn) { txn.ResetHead(t.Generation, rows) }); err != nil || len(m) == 0 {
		return err
	}
	return file.Advance(ctx, m.Zones(), s.Head(t.Generation).Revision, func(*store.Tx) error { return nil })
}
