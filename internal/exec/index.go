package exec

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/exec/admission"
	"hyades/internal/query/plan"
)

// An index only ever spares work. If anything goes wrong with one, the query reads its table.

const (
	// maxFound bounds the rows that are fetched by their identities. More would be in every zone anyway.
	maxFound = 256
	// maxAlternatives bounds the indexes that are planned with for one query.
	maxAlternatives = 4
)

// lookup is what an index said of a table's rows.
type lookup struct {
	index *schema.Table
	// zones are the index's that were read.
	zones     []schema.Zone
	rows      int
	condition string
}

// indexes lists those of a table that are known to have an entry for each row that the query sees.
func (q *query) indexes(t *schema.Table) []*schema.Table {
	if current := q.Snapshot.TableByID(t.ID); current == nil || current.Generation != t.Generation {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(q.Snapshot.Indexes(t.ID)), func(index *schema.Table) bool {
		building := q.Snapshot.Head(index.Generation).Revision == 0
		behind := q.Overlays[t.Generation] != nil && q.Overlays[index.Generation] == nil
		return building || behind || slices.ContainsFunc(q.Tables, func(other *schema.Table) bool { return other.ID == index.ID })
	})
}

// through returns the query with a covering index in place of a table.
func (q *query) through(known *plan.Query, t, index *schema.Table) *query {
	req := q.Request
	req.SQL = known.Through(t, index) // the tree is still right about the other tables
	req.Tables = slices.Clone(q.Tables)
	req.Tables[slices.Index(req.Tables, t)] = index
	other := q.with(req)
	other.wanted = maps.Clone(q.wanted)
	other.found = maps.Clone(q.found)
	other.alternative = true
	return other
}

// lookUp uses the indexes whose keys the query's filters give. It returns the
// route through one that covers its table; otherwise it narrows the tables.
func (q *query) lookUp(ctx context.Context, a *attempts, known *plan.Query) *route {
	for _, t := range q.Tables {
		if _, done := q.found[t.ID]; done || known.Keys(t, t) != nil {
			continue
		}
		indexes := q.indexes(t)
		for _, index := range indexes {
			if !known.Covers(t, index) {
				continue
			}
			if zones := q.hashed(ctx, known.Keys(t, index), index); zones != nil {
				other := q.through(known, t, index)
				other.narrow(index, zones)
				if r, err := other.route(ctx, a); err == nil {
					return r
				}
			}
		}
		for _, index := range indexes {
			if zones := q.hashed(ctx, known.Keys(t, index), index); zones != nil && q.probe(ctx, a, known, t, index, zones) {
				break
			}
		}
	}
	return nil
}

// probe asks an index which rows of a table are wanted, and reports whether they are few.
func (q *query) probe(ctx context.Context, a *attempts, known *plan.Query, t, index *schema.Table, zones zoneSet) bool {
	req := q.Request
	req.Tree = nil
	req.SQL = known.Probe(t, index, maxFound+1)
	req.Tables = []*schema.Table{index}
	asking := q.with(req)
	asking.trace = nil
	asking.narrow(index, zones)
	r, err := asking.route(ctx, a)
	if err != nil {
		return false
	}
	r.weight = admission.Light
	holding := zoneSet{}
	var commits, ordinals []int64
	rows, err := asking.attempt(ctx, r)
	if err == nil {
		err = batch.Each(rows, func(rec arrow.RecordBatch) error {
			column := func(i int) []int64 { return rec.Column(i).(*array.Int64).Values() }
			for _, z := range column(0) {
				holding.add(schema.Zone(z))
			}
			commits = append(commits, column(1)...)
			ordinals = append(ordinals, column(2)...)
			return nil
		})
	}
	if failure, ok := errors.AsType[*nodeFailure](err); ok && failure.node != q.Self {
		q.peers.suspect(failure.node)
	}
	if err != nil || len(ordinals) > maxFound {
		return false
	}
	q.narrow(t, holding)
	q.found[t.ID] = lookup{index, r.needs[0].Zones, len(ordinals), among(schema.CommitColumn, commits) + " AND " + among(schema.OrdinalColumn, ordinals)}
	return true
}

// among returns a condition with a range beside the list, by which the engine skips row groups.
func among(column string, values []int64) string {
	if len(values) == 0 {
		return "false"
	}
	values = lists.Set(values)
	return fmt.Sprintf("%s BETWEEN %d AND %d AND %[1]s IN (%[4]s)", column, values[0], values[len(values)-1],
		listed(values, func(v int64) string { return strconv.FormatInt(v, 10) }))
}

// cheaperByIndex plans the query again with each covering index, which is the
// table's rows under another key. A join on that key then sends the other side's
// rows to the index's zones, and a grouping by it moves nothing.
func (q *query) cheaperByIndex(ctx context.Context, a *attempts, best *route) *route {
	if q.alternative || best.plan.ByZone {
		return best
	}
	tried := 0
	for _, t := range q.Tables {
		for _, index := range q.indexes(t) {
			if best.plan == nil || best.Distributions[t.ID] != plan.Partitioned || tried == maxAlternatives || !q.exported.Covers(t, index) {
				continue
			}
			tried++
			// Estimates are too rough for a small gain to mean anything.
			if r, err := q.through(q.exported.Query, t, index).route(ctx, a); err == nil && (r.plan == nil || r.plan.Cost < 0.9*best.plan.Cost) {
				best = r
			}
		}
	}
	return best
}
