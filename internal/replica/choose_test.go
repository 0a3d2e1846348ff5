package replica

import (
	"errors"
	"slices"
	"testing"
	"time"

	"hyades/internal/base/schema"
)

const day, shop, id schema.ColumnID = 1, 2, 3

var sales = &schema.Table{ID: 1, Columns: []schema.Column{
	{ID: day, Type: schema.Of(schema.Date)}, {ID: shop, Type: schema.Of(schema.Int4)}, {ID: id, Type: schema.Of(schema.Int8)},
}}

// workload feeds a history with queries.
type workload struct {
	filterHistory
	now     time.Time
	queries uint64
}

func (w *workload) run(times int, shape uint64, columns ...Filter) {
	for range times {
		w.queries++
		w.record(Filters{Table: sales.ID, Shape: shape, Query: w.queries, Columns: columns}, w.now)
	}
}

func compared(column schema.ColumnID) Filter { return Filter{Column: column, Compared: true} }

func TestChoosingAnOrder(t *testing.T) {
	shuffled, natural := reads{1, 0.1}, reads{0.1, 0.1}
	for _, c := range []struct {
		name  string
		run   func(*workload)
		reads map[schema.ColumnID]reads
		want  schema.ColumnID
	}{
		{"a recurring filter", func(w *workload) { w.run(9, 1, compared(day)) }, map[schema.ColumnID]reads{day: shuffled}, day},
		{"too few repeats", func(w *workload) { w.run(8, 1, compared(day)) }, nil, 0},
		{"no shape repeats", func(w *workload) {
			for shape := range uint64(100) {
				w.run(1, shape, compared(day))
			}
		}, nil, 0},
		{"the tasks of one query", func(w *workload) {
			for range 100 {
				w.record(Filters{Table: sales.ID, Columns: []Filter{compared(day)}}, w.now)
			}
		}, nil, 0},
		{"long ago", func(w *workload) {
			w.run(20, 1, compared(day))
			w.now = w.now.Add(2 * halfLife)
		}, nil, 0},
		{"only joined", func(w *workload) { w.run(20, 1, Filter{Column: day}) }, nil, 0},
		{"not selective", func(w *workload) { w.run(20, 1, compared(day)) }, map[schema.ColumnID]reads{day: {1, 0.6}}, 0},
		{"in order already", func(w *workload) { w.run(20, 1, compared(day)) }, map[schema.ColumnID]reads{day: natural}, 0},
		{"the greater saving", func(w *workload) { w.run(20, 1, compared(day), compared(shop)) },
			map[schema.ColumnID]reads{day: {1, 0.4}, shop: shuffled}, shop},
		{"another order is relied on", func(w *workload) {
			w.run(100, 1, compared(day))
			w.run(2, 2, Filter{Column: id})
		}, map[schema.ColumnID]reads{day: shuffled, id: natural}, 0},
		{"another order was used once", func(w *workload) {
			w.run(100, 1, compared(day))
			w.run(1, 2, compared(id))
		}, map[schema.ColumnID]reads{day: shuffled}, day},
		{"rows are often updated", func(w *workload) {
			w.run(20, 1, compared(day))
			w.credit(sales.ID, ByIdentity, 5, w.now)
		}, map[schema.ColumnID]reads{day: shuffled}, 0},
	} {
		w := &workload{now: time.Unix(1e9, 0)}
		c.run(w)
		uses := w.columns(sales.ID)
		got, err := choose(demandOf(sales, uses, w.now), uses, w.now, func(column schema.ColumnID) (reads, error) {
			r, expected := c.reads[column]
			if !expected {
				return r, errors.New("a column was measured for nothing")
			}
			return r, nil
		})
		if got != c.want || err != nil {
			t.Errorf("%s: column %d was chosen, want %d: %v", c.name, got, c.want, err)
		}
	}
}

func TestTheHistoryOfFiltersIsBounded(t *testing.T) {
	w := new(workload)
	for shape := range uint64(3 * maxShapes) {
		w.run(1, shape, compared(day))
	}
	use := w.tables[sales.ID]
	if got := []int{len(use.shapes), len(use.columns[day].examples)}; !slices.Equal(got, []int{maxShapes, maxExamples}) {
		t.Errorf("shapes and examples: %v", got)
	}
}
