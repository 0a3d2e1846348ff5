package replica

import (
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/storage/store"
)

// Filters is how one query selects the rows of one table.
type Filters struct {
	Table schema.RelationID
	// Shape is equal for queries that differ only in their constants, and Query for the tasks of one query.
	Shape, Query uint64
	Columns      []Filter
}

// ByIdentity stands for a column in the Filter of a statement that finds rows by their identities or keys.
const ByIdentity schema.ColumnID = 0

// Filter says that a query would suffer if a column lost its order: the column is in a condition, a join or a sort.
type Filter struct {
	Column schema.ColumnID
	// Compared says that the column is compared with values that are fixed for the query, so that an order would help.
	Compared bool `json:",omitempty"`
	// Comparisons all hold of the wanted rows. There are none if some of the values are not known.
	Comparisons []store.Comparison `json:",omitempty"`
}

const (
	// halfLife is how fast uses are forgotten. What recurs each day is still remembered the next morning.
	halfLife = 12 * time.Hour
	// maxShapes bounds the shapes that are remembered for a table, and maxExamples the filters for a column.
	maxShapes   = 1024
	maxExamples = 8
)

// frequency is a count that decays.
type frequency struct {
	count float64
	as    time.Time
}

func (f frequency) at(now time.Time) float64 {
	return f.count * math.Exp2(-float64(now.Sub(f.as))/float64(halfLife))
}

func (f *frequency) add(n float64, now time.Time) { *f = frequency{f.at(now) + n, now} }

// columnUse is what recent queries have done with a column.
type columnUse struct {
	// uses counts all of them, and repeats those that compared it and had a shape that had been seen before.
	uses, repeats frequency
	// examples are the comparisons of the last few that compared it; nil for unknown ones. It is replaced, never changed.
	examples [][]store.Comparison
}

type tableUse struct {
	columns map[schema.ColumnID]columnUse
	// shapes has the last query of each.
	shapes map[uint64]uint64
}

// filterHistory remembers how this node's copies are read. It goes by tables, so it outlasts a refresh or a rewrite.
type filterHistory struct {
	mu     sync.Mutex
	tables map[schema.RelationID]tableUse
}

// table is for the holder of mu.
func (h *filterHistory) table(id schema.RelationID) tableUse {
	if h.tables == nil {
		h.tables = map[schema.RelationID]tableUse{}
	}
	if _, known := h.tables[id]; !known {
		h.tables[id] = tableUse{map[schema.ColumnID]columnUse{}, map[uint64]uint64{}}
	}
	return h.tables[id]
}

func (h *filterHistory) record(filters Filters, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.table(filters.Table)
	last, seen := t.shapes[filters.Shape]
	if seen && last == filters.Query {
		return
	}
	if !seen && len(t.shapes) == maxShapes {
		clear(t.shapes)
	}
	t.shapes[filters.Shape] = filters.Query
	for _, filter := range filters.Columns {
		use := t.columns[filter.Column]
		use.uses.add(1, now)
		if filter.Compared {
			kept := use.examples[max(0, len(use.examples)+1-maxExamples):]
			use.examples = append(slices.Clone(kept), filter.Comparisons)
		}
		if filter.Compared && seen {
			use.repeats.add(1, now)
		}
		t.columns[filter.Column] = use
	}
}

// credit counts uses of a column that are not queries.
func (h *filterHistory) credit(table schema.RelationID, column schema.ColumnID, uses float64, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.table(table)
	use := t.columns[column]
	use.uses.add(uses, now)
	t.columns[column] = use
}

func (h *filterHistory) columns(table schema.RelationID) map[schema.ColumnID]columnUse {
	h.mu.Lock()
	defer h.mu.Unlock()
	return maps.Clone(h.tables[table].columns)
}

func (h *filterHistory) forget(dropped func(schema.RelationID) bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.tables, func(id schema.RelationID, _ tableUse) bool { return dropped(id) })
}

// Observe tells the sorter of a task that runs some scans until end, and of its query's filters.
func (r *Replica) Observe(scans []Scan, filters []Filters) (end func()) {
	if len(scans) == 0 {
		return func() {}
	}
	for _, f := range filters {
		if slices.ContainsFunc(scans, func(scan Scan) bool { return scan.Table.ID == f.Table }) {
			r.filters.record(f, time.Now())
		}
	}
	return r.foreground.begin()
}

// noteLookups counts the records that had to find stored rows, to delete them or to check keys. That is quickest in the order of writing.
func (a applier) noteLookups(work store.Work, records int) {
	finds := work.Total()[store.Ended] > 0 || len(a.table.Keys) > 0
	if finds && a.MayChooseOrder(a.table, a.snapshot.Head(a.table.Generation).Rows) {
		a.filters.credit(a.table.ID, ByIdentity, float64(records), time.Now())
	}
}
