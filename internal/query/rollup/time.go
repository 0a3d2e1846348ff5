package rollup

import (
	"math"
	"slices"
	"time"

	"hyades/internal/base/tz"
	"hyades/internal/query/tree"
)

// A timestamp is grouped in buckets, each of which the summary shows by its first instant. That serves two kinds of expression.
//
//   - One that needs only the day, hour or minute on some clock has one value throughout a bucket.
//   - A comparison with a constant has one value throughout every bucket but the one that the constant cuts.
//     The summary takes the rows of that bucket from the table, and keeps those on each side of the cut apart.

const (
	day = 24 * time.Hour
	utc = "UTC"
	// maxBounds limits the buckets that one query may read from the table.
	maxBounds = 32
)

// bound is a constant that a timestamp is compared with.
type bound struct {
	key   int
	value tree.Scalar
	// after says that the comparison changes just after the value, and not at it.
	after bool
	// zone is set if the timestamp is converted first, to or from the wall clock there.
	zone string
}

// Cut is an instant of a key, in microseconds, at which some comparison changes.
type Cut struct {
	Key int
	At  int64
}

// overBuckets returns an expression that buckets serve in terms of their key, and nil for any other.
func (b *block) overBuckets(s tree.Scalar) tree.Scalar {
	column, key := b.coarse(s)
	if column == nil {
		column, key = b.compared(s)
	}
	if column == nil {
		return nil
	}
	return tree.ReplaceColumns(s, func(*tree.Column) tree.Scalar { return b.keyColumn(key) })
}

// coarse recognizes the first kind of expression, and makes its key fine enough.
func (b *block) coarse(s tree.Scalar) (_ *tree.Column, key int) {
	clock, grain, _ := tree.CoarseOf(s)
	switch s := s.(type) {
	case *tree.Cast:
		if s.To == date && isMoment(s.Arg.Type()) {
			clock, grain = s.Arg, day
		}
		if s.To == date && s.Arg.Type() == timestampTZ {
			clock = tree.CastTo(s.Arg, timestamp)
		}
	case *tree.Call:
		if s.Function == tree.DateTrunc {
			clock, grain = s.Args[1], tree.GrainOf(s.Args[0].(*tree.Constant).Text)
		}
	}
	if grain == 0 {
		return nil, 0
	}
	column, zone := b.wallClock(withoutWholeDays(clock))
	if column == nil {
		return nil, 0
	}
	key = b.addKey(column, column)
	k := &b.shape.Keys[key]
	k.Grain = min(k.Grain, grain)
	if k.Zone != "" && k.Zone != zone {
		k.Grain = 0
	}
	k.Zone = zone
	return column, key
}

// withoutWholeDays strips the shifts by which tools start a week or a year on another day.
func withoutWholeDays(clock tree.Scalar) tree.Scalar {
	for {
		call, ok := clock.(*tree.Call)
		if !ok || call.Function != tree.AddDays && call.Function != tree.AddMonths || tree.HasColumns(call.Args[1]) {
			return clock
		}
		clock = call.Args[0]
	}
}

// wallClock returns the column whose time a TIMESTAMP is, and the zone of that clock.
func (b *block) wallClock(s tree.Scalar) (_ *tree.Column, zone string) {
	if c, ok := s.(*tree.Column); ok && c.Typ == timestamp {
		return c, utc
	}
	if c, zone := b.converted(s); c != nil && c.Typ == timestampTZ {
		return c, zone
	}
	return nil, ""
}

// converted recognizes a column that is turned from an instant to a wall clock, or back.
func (b *block) converted(s tree.Scalar) (_ *tree.Column, zone string) {
	var arg tree.Scalar
	switch s := s.(type) {
	case *tree.Cast:
		arg, zone = s.Arg, b.TimeZone
	case *tree.Call:
		if s.Function == tree.AtZone {
			arg, zone = s.Args[1], s.Args[0].(*tree.Constant).Text
		}
	}
	c, ok := arg.(*tree.Column)
	if !ok || !isMoment(c.Typ) || !isMoment(s.Type()) || c.Typ == s.Type() {
		return nil, ""
	}
	return c, zone
}

// compared recognizes the second kind of expression, and notes its bounds.
func (b *block) compared(s tree.Scalar) (_ *tree.Column, key int) {
	subject, bounds := boundsOf(s)
	if subject == nil {
		return nil, 0
	}
	column, zone := b.converted(subject)
	if column == nil {
		column, _ = subject.(*tree.Column)
	}
	varies := func(at bound) bool {
		return tree.HasColumns(at.value) || !selfContained(at.value) || at.value.Type() != subject.Type()
	}
	if column == nil || !isMoment(column.Typ) || slices.ContainsFunc(bounds, varies) || len(b.bounds)+len(bounds) > maxBounds {
		return nil, 0
	}
	key = b.addKey(column, column)
	for _, at := range bounds {
		b.bounds = append(b.bounds, bound{key, b.withValues(at.value), at.after, zone})
	}
	return column, key
}

// boundsOf takes a comparison apart. The subject is nil for any other expression.
func boundsOf(s tree.Scalar) (subject tree.Scalar, bounds []bound) {
	equalTo := func(value tree.Scalar) []bound { return []bound{{value: value}, {value: value, after: true}} }
	switch s := s.(type) {
	case *tree.Is:
		return s.Arg, nil
	case *tree.Between:
		return s.Arg, []bound{{value: s.Low}, {value: s.High, after: true}}
	case *tree.In:
		for _, value := range s.List {
			bounds = append(bounds, equalTo(value)...)
		}
		return s.Arg, bounds
	case *tree.Compare:
		subject, value, swapped := s.Left, s.Right, !tree.HasColumns(s.Left)
		if swapped {
			subject, value = value, subject
		}
		switch s.Op {
		case tree.Lt, tree.Ge:
			return subject, []bound{{value: value, after: swapped}}
		case tree.Le, tree.Gt:
			return subject, []bound{{value: value, after: !swapped}}
		}
		return subject, equalTo(value)
	}
	return nil, nil
}

// settleZones gives a clock to the buckets that only comparisons read. The session's is the one whose midnights they will name.
func (b *block) settleZones() {
	for i := range b.shape.Keys {
		k := &b.shape.Keys[i]
		switch {
		case k.Grain == 0:
			k.Zone = ""
			continue
		case k.Type == timestamp:
			k.Zone = utc
		case k.Zone == "":
			k.Zone = b.TimeZone
		}
		b.failed = b.failed || loadZone(k.Zone) == nil
	}
}

var micros = tree.Template("", "COALESCE(CASE WHEN isfinite($1) THEN epoch_us($1) END, 9223372036854775807)")

// Cuts returns the instants at which the use's comparisons change. It gives evaluate a query for one
// row of integers, if it needs the engine. It returns false if they cannot be told, so that the table must be read.
func (u *Use) Cuts(evaluate func(tree.Relation) ([]int64, error)) (cuts []Cut, ok bool) {
	bounds := slices.DeleteFunc(slices.Clone(u.bounds), func(at bound) bool { return u.Shape.Keys[at.key].Grain == 0 })
	values, known := literalMicros(bounds)
	if !known {
		var outputs []tree.Scalar
		for _, at := range bounds {
			outputs = append(outputs, micros.Call(tree.Bigint, at.value))
		}
		var err error
		values, err = evaluate(tree.Select(&tree.OneRow{}, tree.Unnamed(outputs...)...))
		if err != nil {
			return nil, false
		}
	}
	for i, at := range bounds {
		instant := values[i]
		if instant == math.MaxInt64 { // NULL and the infinities cut no bucket
			continue
		}
		if at.zone != "" {
			offset, steady := steadyOffset(loadZone(at.zone), instant)
			if !steady {
				return nil, false
			}
			if at.value.Type() == timestamp {
				offset = -offset
			}
			instant += offset
		}
		if at.after {
			instant++
		}
		cuts = append(cuts, Cut{at.key, instant})
	}
	return cuts, true
}

// literalMicros reads bounds that are all plain constants.
func literalMicros(bounds []bound) (values []int64, ok bool) {
	for _, at := range bounds {
		constant, ok := at.value.(*tree.Constant)
		if !ok {
			return nil, false
		}
		layout := time.DateTime
		if constant.Typ == timestampTZ {
			layout += "-07"
		}
		t, err := time.Parse(layout, constant.Text)
		if err != nil {
			return nil, false
		}
		values = append(values, t.UnixMicro())
	}
	return values, true
}

// steadyOffset returns a zone's offset in microseconds, unless it changes so near an instant that the wall clock is not in order there.
func steadyOffset(zone *time.Location, instant int64) (offset int64, steady bool) {
	const margin = 2 * 86400
	if zone == nil {
		return 0, false
	}
	seconds := instant / 1e6
	offset = tz.OffsetAt(zone, seconds)
	return offset * 1e6, offset == tz.OffsetAt(zone, seconds-margin) && offset == tz.OffsetAt(zone, seconds+margin)
}
