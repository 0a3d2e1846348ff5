package rollup

import (
	"slices"

	"hyades/internal/base/lists"
	"hyades/internal/query/tree"
)

// The placeholders of a summary. All but the first stand for some of the table's rows, at the reader's snapshot.
const (
	// Stored is a rollup's own rows.
	Stored = "stored"
	// Added and Removed are the rows that have begun and ended since it was built, in its zones.
	Added   = "added"
	Removed = "removed"
	// Uncovered is the rows of the zones that it lacks.
	Uncovered = "uncovered"
	// All is those of every zone that is wanted. Only the buckets that are cut are read from it.
	All = "all"
)

// Sources says what a summary is made of.
type Sources struct {
	// Stored is the shape of a rollup that covers the summary's, or nil.
	Stored *Shape
	// Removed may be set only for a summary whose shape is Exact.
	Added, Removed, Uncovered bool
}

var negate = tree.Template("", "(-$1)")

// Summary returns a summary of some shape, in which no row stands for instants on both sides of a cut.
func Summary(want Shape, cuts []Cut, from Sources) tree.Relation {
	var parts []tree.Relation
	if from.Stored != nil {
		parts = append(parts, from.Stored.as(want))
		// The changes must fall in the rollup's own buckets.
		want.Keys = lists.Map(want.Keys, func(k Key) Key { return from.Stored.Keys[from.Stored.keyFor(k)] })
	}
	if from.Added {
		parts = append(parts, want.grouped(input(Added)))
	}
	if from.Uncovered {
		parts = append(parts, want.grouped(input(Uncovered)))
	}
	if from.Removed {
		removed := want.grouped(input(Removed))
		for i, o := range removed.Calls {
			removed.Calls[i].Value = negate.Call(tree.Type{}, o.Value)
		}
		parts = append(parts, removed)
	}
	rows := tree.Unite(parts[0], parts[1:]...)
	if from.Removed {
		rows = want.merged(tree.As(rows, "s"), want.allKeys(), true)
	}
	rows = want.withCutBuckets(rows, cuts)
	if len(want.Keys) == 0 { // an aggregate without keys makes a row of none
		return withRows(rows)
	}
	return rows
}

func input(name string) tree.Relation { return &tree.Input{Name: name, Alias: "s"} }

func (s Shape) allKeys() []int {
	keys := make([]int, len(s.Keys))
	for i := range keys {
		keys[i] = i
	}
	return keys
}

func (s Shape) keyColumn(i int) *tree.Column {
	return &tree.Column{Name: keyName(i), Typ: s.Keys[i].Type}
}

func measureColumn(i int) *tree.Column { return &tree.Column{Name: measureName(i)} }

// as returns a stored rollup's rows with the columns of a shape that it covers.
func (s Shape) as(want Shape) tree.Relation {
	var outputs []tree.Output
	for i, k := range want.Keys {
		outputs = append(outputs, tree.Out(keyName(i), s.keyColumn(s.keyFor(k))))
	}
	for i, m := range want.Measures {
		outputs = append(outputs, tree.Out(measureName(i), measureColumn(slices.Index(s.Measures, m))))
	}
	return tree.Select(input(Stored), outputs...)
}

// grouped summarizes some of the table's rows.
func (s Shape) grouped(rows tree.Relation) *tree.Aggregate {
	groups := &tree.Aggregate{Input: rows}
	for i, k := range s.Keys {
		groups.Keys = append(groups.Keys, tree.Out(keyName(i), k.value()))
	}
	for i, m := range s.Measures {
		call := &tree.AggregateCall{Name: m.Function}
		if m.Arg != "" {
			call.Args = []tree.Scalar{&tree.Printed{SQL: m.Arg}}
		}
		groups.Calls = append(groups.Calls, tree.Out(measureName(i), call))
	}
	return groups
}

// merged groups a summary by some of its keys. If it is signed, some of its rows take others away.
func (s Shape) merged(summary tree.Relation, keys []int, signed bool) tree.Relation {
	groups := &tree.Aggregate{Input: summary, Keys: tree.Keep(lists.Map(keys, s.keyColumn)...)}
	total := func(i int) tree.Scalar {
		return tree.Agg(mergers[s.Measures[i].Function], tree.Type{}, measureColumn(i))
	}
	for i, m := range s.Measures {
		value := total(i)
		switch {
		case m.Function == "count":
			value = tree.CastTo(value, tree.Bigint)
		case signed: // a sum whose terms have all gone is NULL
			value = tree.If(tree.Cmp(total(slices.Index(s.Measures, m.terms())), tree.Gt, tree.Num(0)), value, nil)
		}
		groups.Calls = append(groups.Calls, tree.Out(measureName(i), value))
	}
	if signed || len(keys) == 0 {
		return withRows(groups)
	}
	return groups
}

// withRows leaves out the groups that have no rows.
func withRows(summary tree.Relation) tree.Relation {
	return tree.Where(tree.As(summary, "s"), tree.Cmp(measureColumn(0), tree.Gt, tree.Num(0)))
}

// withCutBuckets replaces the buckets that have a cut inside them by the table's rows, grouped by their side of each cut.
func (s Shape) withCutBuckets(summary tree.Relation, cuts []Cut) tree.Relation {
	var inSummary, inTable, sides []tree.Scalar
	for _, cut := range lists.Unique(cuts) {
		k := s.Keys[cut.Key]
		if k.Grain == 0 {
			continue
		}
		bucket := bucketOf(cut.At, k.Grain, loadZone(k.Zone))
		if bucket.start == cut.At {
			continue
		}
		within := func(value tree.Scalar) tree.Scalar {
			return &tree.Between{Arg: value, Low: k.instant(bucket.start), High: k.instant(bucket.end - 1)}
		}
		inSummary = append(inSummary, within(s.keyColumn(cut.Key)))
		inTable = append(inTable, within(k.source()))
		sides = append(sides, tree.Cmp(k.source(), tree.Lt, k.instant(cut.At)))
	}
	if len(sides) == 0 {
		return summary
	}
	edges := s.grouped(tree.Where(input(All), tree.Any(inTable...)))
	var columns []*tree.Column
	for i, k := range s.Keys {
		columns = append(columns, s.keyColumn(i))
		if k.Grain > 0 { // the bucket's start may be on the other side
			edges.Keys[i].Name = ""
			edges.Calls = append(edges.Calls, tree.Out(keyName(i), tree.Min(k.source())))
		}
	}
	for i := range s.Measures {
		columns = append(columns, measureColumn(i))
	}
	edges.Keys = append(edges.Keys, tree.Unnamed(sides...)...)
	whole := tree.Where(tree.As(summary, "s"), &tree.Is{Arg: tree.Any(inSummary...), Test: tree.IsNotTrue})
	return tree.Unite(whole, tree.Pick(tree.As(edges, "s"), columns...))
}

// Contents returns the rows to store for a rollup: one for each group, with time first, so that a range of it skips blocks.
// Unless wide is set, the query fails with SQLSTATE 22003 if a sum does not fit its Narrow type.
func Contents(s Shape, from Sources, wide bool) tree.Relation {
	rows := Summary(s, nil, from)
	if from.Stored != nil {
		// The source may have finer buckets, and more keys.
		rows = s.merged(tree.As(s.rebucketed(rows), "s"), s.allKeys(), false)
	}
	if !wide {
		rows = s.narrowed(rows)
	}
	var times, others []tree.Scalar
	for i, k := range s.Keys {
		if k.Type == date || isMoment(k.Type) {
			times = append(times, s.keyColumn(i))
		} else {
			others = append(others, s.keyColumn(i))
		}
	}
	if len(s.Keys) == 0 {
		return rows
	}
	return tree.OrderBy(tree.As(rows, "s"), append(times, others...)...)
}

var unlessChanged = tree.Template("", "CASE WHEN $1 IS NOT DISTINCT FROM $2 THEN $1 ELSE error('SQLSTATE 22003: a sum needs 128 bits') END")

func (s Shape) narrowed(summary tree.Relation) tree.Relation {
	outputs := tree.Keep(lists.Map(s.allKeys(), s.keyColumn)...)
	for i, m := range s.Measures {
		var value tree.Scalar = measureColumn(i)
		if m.Narrow != (tree.Type{}) {
			value = unlessChanged.Call(m.Narrow, tree.TryCast(value, m.Narrow), value)
		}
		outputs = append(outputs, tree.Out(measureName(i), value))
	}
	return tree.Select(tree.As(summary, "s"), outputs...)
}

// rebucketed puts a summary's timestamps in the buckets of s.
func (s Shape) rebucketed(summary tree.Relation) tree.Relation {
	var outputs []tree.Output
	for i, k := range s.Keys {
		k.SQL = keyName(i)
		outputs = append(outputs, tree.Out(keyName(i), k.value()))
	}
	for i := range s.Measures {
		outputs = append(outputs, tree.Keep(measureColumn(i))...)
	}
	return tree.Select(tree.As(summary, "s"), outputs...)
}

// Estimate returns a query for about how many groups a shape has. It reads Stored, if that is given, and otherwise Uncovered.
func Estimate(s Shape, stored *Shape) tree.Relation {
	rows := input(Uncovered)
	keys := lists.Map(s.Keys, Key.value)
	if stored != nil {
		rows = tree.As(s.rebucketed(stored.as(s)), "s")
		keys = tree.Scalars(lists.Map(s.allKeys(), s.keyColumn))
	}
	hash := tree.Named("hash").Call(tree.Bigint, append(keys, tree.Num(0))...)
	return tree.Summarize(rows, tree.Agg("approx_count_distinct", tree.Bigint, hash))
}
