package exec

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/exec/admission"
	"hyades/internal/exec/cache"
	"hyades/internal/query/plan"
	"hyades/internal/query/sqltext"
)

const (
	sampleRows = 8192
	// sampleFrom is the size below which no choice of plan matters.
	sampleFrom           = 16
	maxDistinctEstimates = 1 << 16
)

// distinctValues estimates the values in the columns of a table that the query
// reads. A column is sampled when first needed, and again when its table has
// doubled or halved. A failure only leaves the planner guessing.
func (q *query) distinctValues(ctx context.Context, r *route, n plan.Need) map[schema.ColumnID]int64 {
	known := map[schema.ColumnID]int64{}
	keyFor := func(id schema.ColumnID) cache.Key {
		return cache.KeyOf(fmt.Sprint(n.Table.Generation, id, magnitude(n.Rows)))
	}
	var unknown []schema.ColumnID
	var hashes []string
	for _, id := range q.exported.Reads(n.Table) {
		known[id], _ = q.distinct.Get(keyFor(id))
		if known[id] == 0 {
			unknown = append(unknown, id)
			hashes = append(hashes, "hash("+id.Physical()+")")
		}
	}
	at := slices.IndexFunc(r.Nodes, func(node schema.NodeID) bool { return len(r.Zones(n, node)) > 0 })
	if unknown == nil || at < 0 || n.Rows < sampleFrom {
		return known
	}
	text := sqltext.Concat(
		sqltext.Plain("SELECT "+strings.Join(hashes, ", ")+" FROM "),
		sqltext.Relation(n.Table.ID.Placeholder()),
		sqltext.Plain(fmt.Sprint(" AS t LIMIT ", sampleRows)))
	t := q.task(r, r.Nodes[at], text, []*schema.Table{n.Table})
	t.Weight = admission.Light
	samples := make([][]uint64, len(unknown))
	rows, err := q.readAt(ctx, r.Nodes[at], t)
	if err == nil {
		err = batch.Each(rows, func(rec arrow.RecordBatch) error {
			for i, col := range rec.Columns() {
				samples[i] = append(samples[i], col.(*array.Uint64).Values()...)
			}
			return nil
		})
	}
	if err != nil || len(samples[0]) == 0 {
		return known
	}
	for i, id := range unknown {
		known[id] = estimateDistinct(samples[i], n.Rows)
		q.distinct.Put(keyFor(id), known[id], 1)
	}
	return known
}

// estimateDistinct scales up from consecutive rows, which it reorders. A run of
// equal values counts as one draw, as in a table that was loaded in key order.
// The answer is the number of equally likely values that would repeat as often.
func estimateDistinct(sample []uint64, rows int64) int64 {
	size := float64(len(sample))
	sample = slices.Compact(sample)
	draws := float64(len(sample))
	slices.Sort(sample)
	seen := float64(len(slices.Compact(sample)))
	most := int(max(float64(rows)*draws/size, seen))
	if draws == 1 {
		return 1
	}
	return int64(sort.Search(most, func(values int) bool {
		return float64(values) >= seen && -float64(values)*math.Expm1(-draws/float64(values)) >= seen-0.5/draws
	}))
}
