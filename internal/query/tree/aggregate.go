package tree

import (
	"strings"

	"hyades/internal/base/lists"
)

// Direction is how a key is sorted. The zero value is ascending, with NULLs last.
type Direction struct{ Descending, NullsFirst bool }

// String returns the direction in SQL.
func (d Direction) String() string {
	switch {
	case d.Descending && d.NullsFirst:
		return "DESC NULLS FIRST"
	case d.Descending:
		return "DESC NULLS LAST"
	case d.NullsFirst:
		return "ASC NULLS FIRST"
	}
	return "ASC NULLS LAST"
}

// SortKey is a key of a Sort, of an aggregate's input or of a window.
type SortKey struct {
	Value Scalar
	Direction
}

func directions(keys []SortKey) string {
	return strings.Join(lists.Map(keys, func(k SortKey) string { return k.String() }), ",")
}

func mapSortKeys(m *mapper, keys []SortKey) []SortKey {
	return mapEach(m, keys, func(k SortKey) SortKey { return SortKey{mapChild(m, k.Value), k.Direction} })
}

// AggregateCall applies one of the engine's aggregates to a group, or any window function to a window.
type AggregateCall struct {
	cache
	// Name is the engine's. count with no argument counts rows.
	Name     string
	Args     []Scalar
	Distinct bool
	Order    []SortKey
	// Filter may be nil.
	Filter Scalar
	Typ    Type
}

// Type implements Scalar.
func (n *AggregateCall) Type() Type { return n.Typ }

func (n *AggregateCall) attributes() any { return [3]any{n.Name, n.Distinct, directions(n.Order)} }

func (n *AggregateCall) mapChildren(m *mapper) Node {
	return &AggregateCall{
		Name: n.Name, Args: mapList(m, n.Args), Distinct: n.Distinct,
		Order: mapSortKeys(m, n.Order), Filter: mapChild(m, n.Filter), Typ: n.Typ,
	}
}

func (n *AggregateCall) print(p *printer) {
	p.write(n.Name, "(")
	switch {
	case n.Distinct:
		p.write("DISTINCT ")
	case n.Name == "count" && len(n.Args) == 0:
		p.write("*")
	}
	p.list("", n.Args, ", ", "")
	p.orderBy(" ORDER BY ", n.Order, p.key)
	p.write(")")
	if n.Filter != nil {
		p.clause(" FILTER (WHERE ", n.Filter)
		p.write(")")
	}
}

// WindowCall is a call with OVER.
type WindowCall struct {
	cache
	Call *AggregateCall
	Over WindowSpec
}

// WindowSpec says which rows a window function sees.
type WindowSpec struct {
	Partition []Scalar
	Order     []SortKey
	Frame     Frame
}

// Frame is the part of a partition that one row's call sees. The zero value is SQL's default.
type Frame struct {
	Mode       FrameMode
	Start, End FrameBound
	Exclude    FrameExclusion
}

// FrameMode is what a frame's offsets count, as SQL spells it.
type FrameMode string

// The modes of a frame.
const (
	RowsFrame   FrameMode = "ROWS"
	RangeFrame  FrameMode = "RANGE"
	GroupsFrame FrameMode = "GROUPS"
)

// FrameBound is one end of a frame.
type FrameBound struct {
	Kind BoundKind
	// Offset is set for Preceding and Following.
	Offset Scalar
}

// BoundKind is a kind of FrameBound, as SQL spells it.
type BoundKind string

// The kinds of bound.
const (
	UnboundedPreceding BoundKind = "UNBOUNDED PRECEDING"
	Preceding          BoundKind = "PRECEDING"
	CurrentRow         BoundKind = "CURRENT ROW"
	Following          BoundKind = "FOLLOWING"
	UnboundedFollowing BoundKind = "UNBOUNDED FOLLOWING"
)

// FrameExclusion is what a frame leaves out, as SQL spells it. It is empty for nothing.
type FrameExclusion string

// The exclusions.
const (
	ExcludeCurrentRow FrameExclusion = "EXCLUDE CURRENT ROW"
	ExcludeGroup      FrameExclusion = "EXCLUDE GROUP"
	ExcludeTies       FrameExclusion = "EXCLUDE TIES"
)

// Type implements Scalar.
func (n *WindowCall) Type() Type { return n.Call.Typ }

func (n *WindowCall) attributes() any {
	f := n.Over.Frame
	return [5]any{directions(n.Over.Order), f.Mode, f.Start.Kind, f.End.Kind, f.Exclude}
}

func (n *WindowCall) mapChildren(m *mapper) Node {
	call, over := mapChild(m, n.Call), n.Over
	over.Partition = mapList(m, over.Partition)
	over.Order = mapSortKeys(m, over.Order)
	over.Frame.Start.Offset = mapChild(m, over.Frame.Start.Offset)
	over.Frame.End.Offset = mapChild(m, over.Frame.End.Offset)
	return &WindowCall{Call: call, Over: over}
}

func (n *WindowCall) print(p *printer) {
	p.node(n.Call)
	p.write(" OVER (")
	space := ""
	if len(n.Over.Partition) > 0 {
		p.keys("PARTITION BY ", n.Over.Partition, p.key)
		space = " "
	}
	if len(n.Over.Order) > 0 {
		p.orderBy(space+"ORDER BY ", n.Over.Order, p.key)
		space = " "
	}
	if f := n.Over.Frame; f.Mode != "" {
		p.write(space, string(f.Mode), " BETWEEN")
		f.Start.print(p)
		p.write(" AND")
		f.End.print(p)
		if f.Exclude != "" {
			p.write(" ", string(f.Exclude))
		}
	}
	p.write(")")
}

func (b FrameBound) print(p *printer) {
	p.clause(" ", b.Offset)
	p.write(" ", string(b.Kind))
}
