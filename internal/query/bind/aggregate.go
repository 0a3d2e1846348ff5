package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
)

// aggregateCall binds a call of an aggregate or a window function.
func (b *binder) aggregateCall(name string, kind ruleKind, n *pg.FuncCall) expr {
	switch {
	case n.AggWithinGroup && kind == windowRule:
		b.unsupported("the hypothetical-set aggregate %s", name)
	case n.AggWithinGroup && kind != orderedSetRule:
		b.fail(sqlerr.WrongObjectType, "%s is not an ordered-set aggregate, so it cannot have WITHIN GROUP", name)
	case !n.AggWithinGroup && kind == orderedSetRule:
		b.fail(sqlerr.WrongObjectType, "WITHIN GROUP is required for ordered-set aggregate %s", name)
	case n.Over == nil && kind == windowRule:
		b.fail(sqlerr.WrongObjectType, "window function %s requires an OVER clause", name)
	case n.Over != nil && kind == orderedSetRule:
		b.unsupported("OVER for the ordered-set aggregate %s", name)
	case kind == windowRule && (n.AggFilter != nil || n.AggDistinct || len(n.AggOrder) > 0):
		b.unsupported("FILTER, DISTINCT or ORDER BY in a call of the window function %s", name)
	case kind == aggregateRule && len(n.Args) == 0 && !n.AggStar && name == "count":
		b.fail(sqlerr.WrongObjectType, "count(*) must be used to call a parameterless aggregate function")
	}
	if n.Over != nil {
		return b.windowCall(name, n)
	}
	// An aggregate belongs to the innermost query whose columns it reads.
	type mark struct{ references, ungrouped int }
	here := b.level
	marks := map[*level]mark{}
	for l := range here.outward {
		marks[l] = mark{l.references, len(l.ungrouped)}
	}
	b.spend(len(marks) * nodeWork)
	bind := func() *call { return within(b, inAggregate, func() *call { return b.aggregateArguments(name, n) }) }
	c := bind()
	c.owner = here
	for l := range here.outward {
		if l.references > marks[l].references {
			c.owner = l
			break
		}
	}
	owner := c.owner
	if owner.clause == inAggregate {
		b.fail(sqlerr.GroupingError, "aggregate function calls cannot be nested")
	} else if !owner.clause.afterGrouping() {
		b.fail(sqlerr.GroupingError, "aggregate functions are not allowed in %s", owner.clause)
	}
	if owner != here {
		b.level = owner
		owner.ungrouped = owner.ungrouped[:marks[owner].ungrouped]
		c = again(b, bind)
		b.level = here
		c.owner = owner
	}
	return c.rule.build(b, c)
}

func (b *binder) aggregateArguments(name string, n *pg.FuncCall) *call {
	// What is inside an aggregate is evaluated there, whatever becomes of its result.
	anchors, volatile := b.anchors, b.volatile
	args := b.arguments(name, n)
	order := b.orderings(n.AggOrder)
	var original expr
	if n.AggDistinct {
		keys := lists.Map(args, b.distinctKey)
		if len(args) == 1 && !keys[0].equal(args[0]) && !args[0].volatile && !args[0].is(unknown) {
			original = args[0]
		}
		args = keys
	}
	var filter expr
	if n.AggFilter != nil {
		before := b.volatile
		filter = b.argument("FILTER", b.expr(n.AggFilter), boolType)
		if b.volatile == before { // or it could not be evaluated twice
			if original.node != nil {
				original = onlyWhere(filter, original)
			}
			for i := range order {
				order[i].key = onlyWhere(filter, order[i].key)
			}
			for i := 0; i < len(args) && !n.AggWithinGroup; i++ {
				args[i] = onlyWhere(filter, args[i])
			}
		}
	}
	if n.AggWithinGroup {
		args = append(args, lists.Map(order, func(o ordering) expr { return o.key })...)
	}
	c := b.resolveRule(name, args, false)
	c.distinct = n.AggDistinct
	c.original = original
	c.order = order
	c.filter = filter.node
	c.volatile = b.volatile > volatile
	for i := 0; c.distinct && i < len(order); i++ {
		j := slices.IndexFunc(args, func(e expr) bool { return e.equal(order[i].key) })
		if j < 0 {
			b.fail(sqlerr.InvalidColumnReference, "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list")
		}
		order[i].key = c.args[j]
	}
	if b.volatile > volatile && c.rule.kind != windowRule { // two such calls are not one, though they read alike
		alwaysTrue := compareNodes(tree.Lt, randomValue(), integer(b.volatile+1))
		c.filter = &tree.And{Args: append(tree.Conjuncts(c.filter), alwaysTrue.node)}
	}
	b.anchors = anchors
	return c
}

// onlyWhere keeps an aggregate's argument from the rows that its FILTER rejects. The engine would evaluate it for all.
func onlyWhere(filter, e expr) expr {
	switch {
	case e.is(record):
		row := recordOf(lists.Map(e.parts, func(c column) column { return column{c.name, onlyWhere(filter, c.expr)} }))
		row.dataType, row.whole = e.dataType, e.whole
		return row
	case !e.mayFail():
		return e
	}
	return when(e.dataType, filter, e)
}

// over calls one of the engine's aggregates with the call's DISTINCT, FILTER and
// window, and returns what stands for its result. The order of rows must not matter to it.
func (c *call) over(t dataType, function string, args ...expr) expr {
	return c.emit(t, function, nil, args...)
}

// inOrder is over for an aggregate that keeps the order of its rows. With
// DISTINCT, PostgreSQL gives them sorted.
func (c *call) inOrder(t dataType, function string, args ...expr) expr {
	order := c.order
	if c.distinct && len(order) == 0 {
		order = []ordering{{key: args[0]}}
	} else if len(order) == 0 && !c.isWindow() {
		order = c.owner.input.use()
	}
	return c.emit(t, function, order, args...)
}

// isWindow reports whether the call has OVER.
func (c *call) isWindow() bool { return c.window != nil }

// emit is over with the rows in a given order. A count without arguments is count(*).
func (c *call) emit(t dataType, function string, order []ordering, args ...expr) expr {
	node := &tree.AggregateCall{Name: function, Args: nodesOf(args), Distinct: c.distinct, Order: sortKeys(order), Filter: c.filter, Typ: t.tree()}
	if c.isWindow() {
		return expr{node: &tree.WindowCall{Call: node, Over: *c.window}, dataType: t}
	}
	return derived(t, c.owner.aggregate(node))
}

// aggregation is the part of a call that only an aggregate or a window function has.
type aggregation struct {
	distinct bool
	// original is the first argument as it was written, if DISTINCT has turned it into a key.
	original expr
	volatile bool // an argument is
	order    []ordering
	filter   tree.Scalar
	window   *tree.WindowSpec // nil for an aggregate over a group
	owner    *level           // the query whose rows are aggregated
}
