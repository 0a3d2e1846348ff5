package replica

import (
	"context"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/storage/store"
)

// Shortfall lists the zones of a table that a node could not make current by itself.
type Shortfall struct {
	// Missing zones have none of their rows there, and Behind ones lack some commits.
	Missing, Behind []schema.Zone
}

// Survey says what a node that is left alone lacks of a table. It changes nothing.
func Survey(ctx context.Context, files *store.Store, s *catalog.Snapshot, t *schema.Table) (short Shortfall, err error) {
	var provisional store.Provisional
	var unfinished store.Unfinished
	if file := files.Find(t.Generation); file != nil {
		defer file.Release()
		unfinished = file.Unfinished()
		provisional, err = file.CountProvisional(ctx)
		if err != nil {
			return short, err
		}
	}
	ranges := files.Ranges(t.Generation)
	for _, entry := range s.Placement(t) {
		applied, held := ranges.Resume(entry.Zone, entry.Since)
		_, reached := replayable(s.Log(t.Generation), provisional, unfinished, entry.Zone, applied)
		switch {
		case reached >= s.Head(t.Generation).Revision:
		case held:
			short.Behind = append(short.Behind, entry.Zone)
		default:
			short.Missing = append(short.Missing, entry.Zone)
		}
	}
	return short, nil
}

// replayable returns the records that a zone can apply with only the rows staged here, and how far they take it.
func replayable(log catalog.Log, provisional store.Provisional, unfinished store.Unfinished, zone schema.Zone, applied schema.Revision) (records catalog.Log, reached schema.Revision) {
	reached = applied
	for _, record := range log.After(applied) {
		_, lacking := firstIncomplete(provisional, record, notApplying(unfinished, []schema.Zone{zone}, record))
		if record.Previous > reached || len(lacking) > 0 {
			break
		}
		records = append(records, record)
		reached = record.Revision
	}
	return records, reached
}

// Salvage makes what this node has of a table the whole truth about it. The node must be the only
// member, and the only one in the table's placement, and must not be running. It may be repeated after a crash.
func (r *Replica) Salvage(ctx context.Context, t *schema.Table) error {
	s := r.cfg.Catalog.Latest()
	file, err := r.cfg.Store.Ensure(ctx, t)
	if err != nil {
		return err
	}
	defer file.Release()
	provisional, err := file.CountProvisional(ctx)
	if err != nil {
		return err
	}
	a := applier{localTable{r, new(tableState), s, t, file}}
	log, m := s.Log(t.Generation), s.Placement(t)
	var rows int64
	for _, entry := range m {
		zones := []schema.Zone{entry.Zone}
		applied, _ := file.Ranges().Resume(entry.Zone, entry.Since)
		records, _ := replayable(log, provisional, file.Unfinished(), entry.Zone, applied)
		// Even with no records, this gives the zone a range and undoes what is unfinished.
		for first := true; first || len(records) > 0; first = false {
			group := nextGroup(file, records, zones)
			if err := a.applyRecords(ctx, zones, applied, group); err != nil {
				return err
			}
			applied = file.Ranges()[entry.Zone].Applied
			records = records[len(group):]
		}
		rows += file.Ranges()[entry.Zone].Rows
	}
	s, err = r.cfg.Catalog.Update(ctx, func(txn *catalog.Txn) { txn.ResetHead(t.Generation, rows) })
	if err != nil || len(m) == 0 {
		return err
	}
	for _, zone := range m.Zones() {
		declared := store.Work{Zones: []schema.Zone{zone}, From: file.Ranges()[zone].Applied, Through: s.Head(t.Generation).Revision}
		if err := file.Apply(ctx, declared); err != nil {
			return err
		}
	}
	return nil
}
