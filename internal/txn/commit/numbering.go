package commit

import (
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
)

// Appends to a numbered table never conflict, because offsets are given only after validation. Until
// then the rows have negative ones that say their order, from which each copy works out the real ones.

// number takes ownership of rows for a numbered table, and gives a temporary offset to each that has none.
func (w *write) number(rec arrow.RecordBatch) arrow.RecordBatch {
	defer rec.Release()
	before := w.subtxn.set.pending[w.table.Generation].appended
	columns := slices.Clone(rec.Columns())
	given := columns[len(columns)-2].(*array.Int64)
	columns[len(columns)-2] = batch.Integers(rec.NumRows(), func(row int64) int64 {
		offset := given.Value(int(row))
		if given.IsNull(int(row)) {
			offset = -1 - before - w.appended
		}
		if offset < 0 {
			w.appended++
		}
		return offset
	})
	return array.NewRecordBatch(rec.Schema(), columns, rec.NumRows())
}

// assignOffsets numbers the rows that a validated write set appends.
func (p *proposal) assignOffsets(writes []*write) {
	bases := map[schema.RelationID]int64{}
	for _, w := range writes {
		if w.appended == 0 {
			continue
		}
		id := w.table.ID
		tail, moved := p.tails[id]
		if !moved {
			tail = p.latest.Tail(id)
			if p.now.After(tail.Time) {
				tail.Time = p.now
			}
		}
		if _, known := bases[id]; !known {
			bases[id] = tail.Next
		}
		w.change.Numbering = &catalog.Numbering{Base: bases[id], First: tail.Next, Next: tail.Next + w.appended, Time: tail.Time}
		p.tails[id] = catalog.Tail{Next: w.change.Numbering.Next, Time: tail.Time}
	}
}

func clock() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }
