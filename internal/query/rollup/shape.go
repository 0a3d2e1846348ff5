// Package rollup rewrites aggregate queries to read partial aggregates in place of a table's rows.
// It is pure: it does not know which rollups exist, or where they are kept.
//
// A Shape says what a table is grouped by, and what is kept of each group. A summary is any rows of
// that shape which together stand for each of the table's rows once. It may have several rows for one
// group, so a stored rollup, the changes since, and parts from several nodes are simply put together.
//
//	rewrite.go    finds the aggregates of a query, and the shape that each needs
//	path.go       carries a summary through the filters, joins and subqueries beneath an aggregate
//	keys.go       chooses the keys; time.go those that are buckets of time
//	measures.go   splits aggregates into a partial one and a merge
//	summary.go    the SQL that makes a summary from a rollup and the table
package rollup

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

// The limits of a shape. A query that needs more reads the table.
const (
	maxKeys       = 16
	maxMeasures   = 96
	maxShapeBytes = 16 << 10
)

// Shape describes a table's groups. It is stored and sent as JSON, so its expressions are the
// engine's SQL over the table's physical columns. They are compared and printed, and never read.
type Shape struct {
	Keys []Key
	// Measures starts with the count of rows. Each sum comes with the count of its terms.
	Measures []Measure
	// Columns are all those that the keys and the measures read, in order.
	Columns []schema.ColumnID
	// TimeZone is the session's, if an expression may depend on it.
	TimeZone string `json:",omitempty"`
}

// Key is a value that rows are grouped by.
type Key struct {
	SQL  string
	Type tree.Type
	// Grain, if set, puts a timestamp in buckets of that length on the clock of Zone.
	Grain time.Duration `json:",omitempty"`
	Zone  string        `json:",omitempty"`
	// Columns are those that SQL reads, and Computed says that it does more.
	Columns  []schema.ColumnID
	Computed bool `json:",omitempty"`
	// OnlyFilters says that the query reads the key only to choose rows.
	OnlyFilters bool `json:",omitempty"`
}

// Measure is a partial aggregate.
type Measure struct {
	Function string
	// Arg is empty in the count of rows.
	Arg string `json:",omitempty"`
	// Exact is set if rows can be taken out again by subtraction.
	Exact bool `json:",omitempty"`
	// Narrow is set for an exact sum. It is a type of 64 bits that mostly holds it, and is quicker and far smaller than the engine's own.
	Narrow tree.Type `json:",omitzero"`
}

var rowCount = Measure{Function: "count", Exact: true}

// terms returns the measure that counts a sum's terms.
func (m Measure) terms() Measure { return Measure{Function: "count", Arg: m.Arg, Exact: true} }

func keyName(i int) string     { return "rk" + strconv.Itoa(i) }
func measureName(i int) string { return "rm" + strconv.Itoa(i) }

// covers reports whether k tells apart all rows that want does.
func (k Key) covers(want Key) bool {
	return k.SQL == want.SQL && k.Type == want.Type && (k.Grain == 0 || k.Grain <= want.Grain && k.Zone == want.Zone)
}

func (s Shape) keyFor(want Key) int {
	return slices.IndexFunc(s.Keys, func(k Key) bool { return k.covers(want) })
}

// CoversKeys reports whether want's groups are made of whole groups of s.
func (s Shape) CoversKeys(want Shape) bool {
	return (want.TimeZone == "" || want.TimeZone == s.TimeZone) && !slices.ContainsFunc(want.Keys, func(k Key) bool { return s.keyFor(k) < 0 })
}

// Covers reports whether a summary of shape s is also one of want.
func (s Shape) Covers(want Shape) bool {
	return s.CoversKeys(want) && !slices.ContainsFunc(want.Measures, func(m Measure) bool { return !slices.Contains(s.Measures, m) })
}

// Exact reports whether deleted rows can be taken out of every measure.
func (s Shape) Exact() bool {
	return !slices.ContainsFunc(s.Measures, func(m Measure) bool { return !m.Exact })
}

// WithMeasuresOf returns s with another shape's measures too, unless that is past the limits.
func (s Shape) WithMeasuresOf(other Shape) Shape {
	wider := s
	wider.Measures = lists.Unique(slices.Concat(s.Measures, other.Measures))
	wider.Columns = lists.Set(slices.Concat(s.Columns, other.Columns))
	if !wider.withinLimits() {
		return s
	}
	return wider
}

// WithKeysOf returns s with another shape's keys too, unless that is past the limits.
func (s Shape) WithKeysOf(other Shape) Shape {
	wider := s
	for _, k := range other.Keys {
		if !slices.ContainsFunc(s.Keys, func(own Key) bool { return own.SQL == k.SQL }) {
			wider.Keys = append(slices.Clip(wider.Keys), k)
		}
	}
	wider.Columns = lists.Set(slices.Concat(s.Columns, other.Columns))
	if !wider.withinLimits() {
		return s
	}
	return wider
}

// Unfiltered returns what a chart's queries have in common, whichever of its filters are set.
func (s Shape) Unfiltered() Shape {
	s.Keys = slices.DeleteFunc(slices.Clone(s.Keys), func(k Key) bool { return k.OnlyFilters })
	return s
}

func (s Shape) withinLimits() bool {
	size := 0
	for _, k := range s.Keys {
		size += len(k.SQL)
	}
	for _, m := range s.Measures {
		size += len(m.Arg)
	}
	return len(s.Keys) <= maxKeys && len(s.Measures) <= maxMeasures && size <= maxShapeBytes
}

// Identity is the same for shapes that differ only in the order of their keys and measures.
func (s Shape) Identity() string {
	parts := lists.Map(s.Keys, func(k Key) string { return fmt.Sprint(k.SQL, "\x00", k.Type, int64(k.Grain), k.Zone) })
	for _, m := range s.Measures {
		parts = append(parts, m.Function+"\x00"+m.Arg+"\x00"+m.Narrow.String())
	}
	slices.Sort(parts)
	return s.TimeZone + "\x00" + strings.Join(parts, "\x00\x00")
}

// Describe lists the keys by their columns' names. It shows no constant, since those come from users' queries.
func (s Shape) Describe(t *schema.Table) string {
	return strings.Join(lists.Map(s.Keys, func(k Key) string {
		var names []string
		for _, c := range t.Columns {
			if slices.Contains(k.Columns, c.ID) {
				names = append(names, c.Name)
			}
		}
		text := strings.Join(names, ", ")
		switch {
		case k.Computed:
			return "f(" + text + ")"
		case k.Grain > 0:
			return text + " by " + truncations[k.Grain]
		}
		return text
	}), ", ")
}
