package replica

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/fault"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/storage/store"
)

// replay applies records to zones that are at a revision.
func (f follower) replay(ctx context.Context, zones []schema.Zone, applied schema.Revision, records catalog.Log) error {
	work, err := workOf(records, zones, applied)
	if err != nil {
		return err
	}
	if len(work.Rows) > 0 {
		if err := f.file.AddColumns(ctx, f.table); err != nil {
			return err
		}
	}
	if err := f.file.Apply(ctx, work); err != nil {
		return err
	}
	f.applied.Add(float64(len(records)))
	f.worker.upkeep.changed(work.Total())
	return fault.At(fault.Applied)
}

type death struct {
	catalog.RowID
	at schema.Revision
}

// workOf gathers what some records do to some zones.
func workOf(records catalog.Log, zones []schema.Zone, applied schema.Revision) (store.Work, error) {
	work := store.Work{Zones: zones, From: applied, Through: applied, Grouped: len(records) > 1, Counts: map[schema.Zone]store.Tally{}}
	var deaths []death
	for _, record := range records {
		work.Through = record.Revision
		for _, change := range record.Changes {
			for _, z := range change.Zones {
				if slices.Contains(zones, z.Zone) {
					work.Counts[z.Zone] = work.Counts[z.Zone].Plus(z)
				}
			}
			tally := store.TallyIn(change, zones)
			if change.Staged() {
				work.Staged = append(work.Staged, store.StagedChange{Commit: change.Commit, At: record.Revision, Tally: tally, Numbering: change.Numbering})
				continue
			}
			for _, id := range change.Ends {
				if slices.Contains(zones, id.Zone) {
					deaths = append(deaths, death{id, record.Revision})
				}
			}
			if tally[store.Added] > 0 {
				rows, err := bornRows(change, record.Revision)
				if err != nil {
					return work, err
				}
				work.Rows = append(work.Rows, rows...)
			}
		}
	}
	if len(deaths) > 0 {
		work.Deaths = []arrow.RecordBatch{deathRows(deaths)}
	}
	return work, nil
}

// bornRows returns the rows in a change, with the revision of their birth.
func bornRows(change catalog.Change, born schema.Revision) ([]arrow.RecordBatch, error) {
	recs, err := change.Batches()
	return lists.Map(recs, func(rec arrow.RecordBatch) arrow.RecordBatch {
		fields := append(rec.Schema().Fields(), arrow.Field{Name: schema.BornColumn, Type: arrow.PrimitiveTypes.Int64})
		cols := append(slices.Clone(rec.Columns()), batch.Constant(rec.NumRows(), int64(born)))
		return array.NewRecordBatch(arrow.NewSchema(fields, nil), cols, rec.NumRows())
	}), err
}

var deathSchema = arrow.NewSchema(append(store.Identity.Fields(), arrow.Field{Name: schema.DiedColumn, Type: arrow.PrimitiveTypes.Int64}), nil)

func deathRows(deaths []death) arrow.RecordBatch {
	n := int64(len(deaths))
	return array.NewRecordBatch(deathSchema, []arrow.Array{
		batch.Integers(n, func(i int64) int32 { return int32(deaths[i].Zone) }),
		batch.Integers(n, func(i int64) int64 { return int64(deaths[i].Commit) }),
		batch.Integers(n, func(i int64) int64 { return deaths[i].Ordinal }),
		batch.Integers(n, func(i int64) int64 { return int64(deaths[i].at) }),
	}, n)
}
