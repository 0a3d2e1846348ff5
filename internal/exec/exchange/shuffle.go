package exchange

import (
	"context"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/compute"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"hyades/internal/base/batch"
	"hyades/internal/cluster/placement"
)

// shuffleBytes is how much is partitioned at a time, so that each target's share is worth a message.
const shuffleBytes = 1 << 20

// Routing picks a row's target from its last Keys columns.
type Routing struct {
	Keys int
	// ByZone has the target for each zone, from zone 1. Without it the key is one hash.
	ByZone []int
}

func (r Routing) targets(keys []arrow.Array, n int) ([]int, error) {
	targets := make([]int, keys[0].Len())
	if r.ByZone == nil {
		for i, hash := range keys[0].(*array.Uint64).Values() {
			// Mixed again, or each target's hash tables would get only some of the hash's bits.
			target, _ := bits.Mul64(hash*0x9e3779b97f4a7c15, uint64(n))
			targets[i] = int(target)
		}
		return targets, nil
	}
	zones, err := placement.Zones(keys, len(r.ByZone))
	for i, z := range zones {
		targets[i] = r.ByZone[z-1]
	}
	return targets, err
}

// shuffler partitions batches among targets.
type shuffler struct {
	routing Routing
	schema  *arrow.Schema // without the keys
	targets int
	emit    func(target int, rec arrow.RecordBatch) error

	pending []arrow.RecordBatch
	size    int64
}

func (s *shuffler) add(ctx context.Context, rec arrow.RecordBatch) error {
	rec.Retain()
	s.pending = append(s.pending, rec)
	s.size += batch.Footprint(rec)
	if s.size < shuffleBytes {
		return nil
	}
	return s.flush(ctx)
}

func (s *shuffler) close() {
	batch.Release(s.pending)
	s.pending, s.size = nil, 0
}

func (s *shuffler) flush(ctx context.Context) error {
	if len(s.pending) == 0 {
		return nil
	}
	defer s.close()
	cols := make([]arrow.Array, s.pending[0].NumCols())
	for i := range cols {
		pieces := make([]arrow.Array, len(s.pending))
		for j, rec := range s.pending {
			pieces[j] = rec.Column(i)
		}
		var err error
		cols[i], err = array.Concatenate(pieces, memory.DefaultAllocator)
		if err != nil {
			return err
		}
		defer cols[i].Release()
	}
	width := s.schema.NumFields()
	targets, err := s.routing.targets(cols[width:], s.targets)
	if err != nil {
		return err
	}
	shares := make([][]int32, s.targets)
	for row, target := range targets {
		shares[target] = append(shares[target], int32(row))
	}
	for target, rows := range shares {
		if len(rows) > 0 {
			if err := s.emitRows(ctx, target, cols[:width], rows); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *shuffler) emitRows(ctx context.Context, target int, cols []arrow.Array, rows []int32) (err error) {
	picked := make([]arrow.Array, len(cols))
	for i, col := range cols {
		picked[i], err = selectRows(ctx, col, rows)
		if err != nil {
			return err
		}
		defer picked[i].Release()
	}
	rec := array.NewRecordBatch(s.schema, picked, int64(len(rows)))
	defer rec.Release()
	return s.emit(target, rec)
}

// selectRows returns the given rows of a column.
func selectRows(ctx context.Context, col arrow.Array, rows []int32) (arrow.Array, error) {
	if hasInterval(col.DataType()) { // which Arrow's kernel does not support
		pieces := make([]arrow.Array, len(rows))
		for i, row := range rows {
			pieces[i] = array.NewSlice(col, int64(row), int64(row)+1)
			defer pieces[i].Release()
		}
		return array.Concatenate(pieces, memory.DefaultAllocator)
	}
	builder := array.NewInt32Builder(memory.DefaultAllocator)
	defer builder.Release()
	builder.AppendValues(rows, nil)
	indexes := builder.NewArray()
	defer indexes.Release()
	// It takes a moment at most, and would hide why the context ended.
	return compute.TakeArray(context.WithoutCancel(ctx), col, indexes)
}

func hasInterval(t arrow.DataType) bool {
	if nested, ok := t.(arrow.NestedType); ok {
		return slices.ContainsFunc(nested.Fields(), func(f arrow.Field) bool { return hasInterval(f.Type) })
	}
	return t.ID() == arrow.INTERVAL_MONTH_DAY_NANO
}
