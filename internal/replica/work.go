package replica

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/storage/store"
)

// deletion is a row, and the revision at which its version ends.
type deletion struct {
	catalog.RowID
	at schema.Revision
}

// workOf gathers what some records do to some zones.
func workOf(records catalog.Log, zones []schema.Zone, applied schema.Revision) (store.Work, error) {
	work := store.Work{Zones: zones, From: applied, Through: applied, Grouped: len(records) > 1, Counts: map[schema.Zone]store.Tally{}}
	var deletions []deletion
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
					deletions = append(deletions, deletion{id, record.Revision})
				}
			}
			if tally[store.Added] > 0 {
				rows, err := insertedRows(change, record.Revision)
				if err != nil {
					return work, fmt.Errorf("decode the rows of revision %d: %w", record.Revision, err)
				}
				work.Rows = append(work.Rows, rows...)
			}
		}
	}
	if len(deletions) > 0 {
		work.Deletes = []arrow.RecordBatch{deletionRows(deletions)}
	}
	return work, nil
}

// insertedRows returns the rows in a change, with their begin version.
func insertedRows(change catalog.Change, begin schema.Revision) ([]arrow.RecordBatch, error) {
	recs, err := change.Batches()
	return lists.Map(recs, func(rec arrow.RecordBatch) arrow.RecordBatch {
		fields := append(rec.Schema().Fields(), arrow.Field{Name: schema.BeginColumn, Type: arrow.PrimitiveTypes.Int64})
		cols := append(slices.Clone(rec.Columns()), batch.Constant(rec.NumRows(), int64(begin)))
		return array.NewRecordBatch(arrow.NewSchema(fields, nil), cols, rec.NumRows())
	}), err
}

var deletionSchema = arrow.NewSchema(append(store.Identity.Fields(), arrow.Field{Name: schema.EndColumn, Type: arrow.PrimitiveTypes.Int64}), nil)

func deletionRows(deletions []deletion) arrow.RecordBatch {
	n := int64(len(deletions))
	return array.NewRecordBatch(deletionSchema, []arrow.Array{
		batch.Integers(n, func(i int64) int32 { return int32(deletions[i].Zone) }),
		batch.Integers(n, func(i int64) int64 { return int64(deletions[i].Commit) }),
		batch.Integers(n, func(i int64) int64 { return deletions[i].Ordinal }),
		batch.Integers(n, func(i int64) int64 { return int64(deletions[i].at) }),
	}, n)
}
