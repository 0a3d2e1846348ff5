package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
)

// The bits of a window's FrameOptions.
const (
	frameStated = 1 << iota
	frameRange
	frameRows
	frameGroups
	_
	startUnbounded
	_
	_
	endUnbounded
	startCurrent
	endCurrent
	startPreceding
	endPreceding
	startFollowing
	endFollowing
	excludeCurrent
	excludeGroup
	excludeTies
)

func (b *binder) nameWindows(nodes []*pg.Node) {
	l := b.level
	for _, node := range nodes {
		w := node.GetWindowDef()
		b.at = w.Location
		if l.windows[w.Name] != nil {
			b.fail(sqlerr.WindowingError, `window "%s" is already defined`, w.Name)
		}
		if l.windows == nil {
			l.windows = map[string]*pg.WindowDef{}
		}
		l.windows[w.Name] = b.inherit(w)
	}
}

func (b *binder) namedWindow(name string) *pg.WindowDef {
	w := b.level.windows[name]
	if w == nil {
		b.fail(sqlerr.UndefinedObject, `window "%s" does not exist`, name)
	}
	return w
}

// inherit completes a window that extends another.
func (b *binder) inherit(w *pg.WindowDef) *pg.WindowDef {
	if w.Refname == "" {
		return w
	}
	base := b.namedWindow(w.Refname)
	switch {
	case len(w.PartitionClause) > 0:
		b.fail(sqlerr.WindowingError, `cannot override PARTITION BY clause of window "%s"`, w.Refname)
	case len(w.OrderClause) > 0 && len(base.OrderClause) > 0:
		b.fail(sqlerr.WindowingError, `cannot override ORDER BY clause of window "%s"`, w.Refname)
	case base.FrameOptions&frameStated != 0:
		b.fail(sqlerr.WindowingError, `cannot copy window "%s" because it has a frame clause`, w.Refname)
	}
	whole := &pg.WindowDef{
		PartitionClause: base.PartitionClause, OrderClause: w.OrderClause,
		FrameOptions: w.FrameOptions, StartOffset: w.StartOffset, EndOffset: w.EndOffset,
	}
	if len(w.OrderClause) == 0 {
		whole.OrderClause = base.OrderClause
	}
	return whole
}

func (b *binder) windowCall(name string, n *pg.FuncCall) expr {
	l := b.level
	if l.clause == inAggregate {
		b.fail(sqlerr.GroupingError, "aggregate function calls cannot contain window function calls")
	} else if l.clause != selectList {
		b.fail(sqlerr.WindowingError, "window functions are not allowed in %s", l.clause)
	}
	w := b.inherit(n.Over)
	if n.Over.Name != "" {
		w = b.namedWindow(n.Over.Name)
	}
	c := within(b, inWindow, func() *call {
		c := b.aggregateArguments(name, n)
		c.window = b.window(name, w)
		return c
	})
	l.windowCalls++
	b.anchors++
	return c.rule.build(b, c)
}

func (b *binder) window(function string, w *pg.WindowDef) *tree.WindowSpec {
	partition := nodesOf(lists.Map(b.exprs(w.PartitionClause), b.distinctKey))
	order := b.orderings(w.OrderClause)
	frame := b.frame(w, order)
	if len(order) == 0 {
		order = b.windowOrder(function)
	}
	return &tree.WindowSpec{Partition: partition, Order: sortKeys(order), Frame: frame}
}

// numbering is a call of row_number or of rank.
func numbering(function string, over tree.WindowSpec) expr {
	call := &tree.AggregateCall{Name: function, Typ: tree.Bigint}
	return expr{node: &tree.WindowCall{Call: call, Over: over}, dataType: int8Type}
}

// frame binds a window's frame. It may widen the sort key to suit the offsets of RANGE.
func (b *binder) frame(w *pg.WindowDef, order []ordering) tree.Frame {
	has := func(bits int32) bool { return w.FrameOptions&bits != 0 }
	if !has(frameStated) {
		return tree.Frame{}
	}
	var offsets []expr
	references := b.level.references
	for _, node := range []*pg.Node{w.StartOffset, w.EndOffset} {
		if node != nil {
			offsets = append(offsets, b.expr(node))
		}
	}
	mode := tree.RowsFrame
	switch {
	case b.level.references > references:
		b.fail(sqlerr.InvalidColumnReference, "a frame's offset must not contain variables")
	case has(frameGroups) && len(order) == 0:
		b.fail(sqlerr.WindowingError, "GROUPS mode requires an ORDER BY clause")
	case has(frameGroups):
		mode = tree.GroupsFrame
	case has(frameRange):
		mode = tree.RangeFrame
	}
	if has(frameRange) && len(offsets) > 0 {
		offsets = b.rangeOffsets(order, offsets)
	} else {
		offsets = lists.Map(offsets, func(e expr) expr { return b.argument(string(mode), e, int8Type) })
	}
	bound := func(unbounded tree.BoundKind, current, preceding, following int32) tree.FrameBound {
		switch {
		case has(current):
			return tree.FrameBound{Kind: tree.CurrentRow}
		case !has(preceding | following):
			return tree.FrameBound{Kind: unbounded}
		}
		offset := b.frameOffset(offsets[0])
		if has(frameRange) && b.addsByWallClock(order[0].key, offsets[0]) {
			offset = b.elapsedOffset(order[0], offsets[0], has(preceding))
		}
		offsets = offsets[1:]
		if has(preceding) {
			return tree.FrameBound{Kind: tree.Preceding, Offset: offset.node}
		}
		return tree.FrameBound{Kind: tree.Following, Offset: offset.node}
	}
	frame := tree.Frame{Mode: mode}
	frame.Start = bound(tree.UnboundedPreceding, startCurrent, startPreceding, startFollowing)
	frame.End = bound(tree.UnboundedFollowing, endCurrent, endPreceding, endFollowing)
	switch {
	case has(excludeCurrent):
		frame.Exclude = tree.ExcludeCurrentRow
	case has(excludeGroup):
		frame.Exclude = tree.ExcludeGroup
	case has(excludeTies):
		frame.Exclude = tree.ExcludeTies
	}
	return frame
}

func (b *binder) frameOffset(e expr) expr {
	zero := integer(0)
	if e.is(schema.Interval) {
		zero = b.read("0", e.dataType)
	}
	if f, ok := e.knownFloat(); ok && f >= 0 {
		return e
	}
	return b.expand(e.dataType, guarded("$1 IS NULL", sqlerr.NullValueNotAllowed, "frame offset must not be null",
		guarded("$1 < $2", sqlerr.InvalidPrecedingOrFollowingSize, "frame offset must not be negative", "$1")), e, zero)
}

func (b *binder) rangeOffsets(order []ordering, offsets []expr) []expr {
	if len(order) != 1 {
		b.fail(sqlerr.WindowingError, "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column")
	}
	key := &order[0].key
	t := key.bare()
	switch {
	case key.isInteger():
		t = int8Type
		*key = b.convert(*key, t)
	case key.isFloat():
		t = float8Type
		*key = b.convert(*key, t)
	case key.is(schema.Date):
		t = of(schema.Interval)
		*key = b.convert(*key, of(schema.Timestamp))
	case key.is(schema.Timestamp, schema.TimestampTZ, schema.Interval):
		t = of(schema.Interval)
	case !key.is(schema.Numeric):
		b.unsupported("RANGE with an offset for column type %s", key.name())
	}
	for i, e := range offsets {
		if coercionOf(e.dataType, t) != implicit {
			b.unsupported("RANGE with an offset of type %s for column type %s", e.name(), key.name())
		}
		offsets[i] = b.convert(e, t)
	}
	if key.is(schema.Numeric) {
		all := slices.Concat(offsets, []expr{*key})
		whole, scale := extent(all)
		t = b.fit(whole+1, scale)
		if anyWide(all...) || t.wide() {
			// The engine subtracts the offsets itself, so it must have a DECIMAL. This one holds most quotients.
			t = exactType(18, 20)
			all = lists.Map(all, func(e expr) expr { return typed(t, "pg_numeric_fixed($1, '38', '20')", operand(e)).castTo(t) })
		}
		all = lists.Map(all, func(e expr) expr { return b.hold(e, t.held) })
		offsets, *key = all[:len(offsets)], all[len(offsets)]
	}
	return offsets
}
