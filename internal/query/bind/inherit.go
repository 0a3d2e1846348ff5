package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/query/tree"
)

// PostgreSQL reads a sorted subquery, or a function's rows, in order, and queries rely on that:
// array_agg(x) FROM (SELECT ... ORDER BY y). The engine loses the order when it shares rows among
// threads or turns a subquery into a join. So a query whose FROM is one such item inherits its
// order as columns, by which its aggregates, windows, LIMIT and DISTINCT ON sort if they have no
// order of their own.

// orderUse says what a query's reader wants of the order of its rows.
type orderUse int

const (
	orderIgnored orderUse = iota
	// orderAsColumns is for a query in FROM, which gives its keys after its other columns.
	orderAsColumns
	// orderOfRows is for ARRAY(SELECT ...).
	orderOfRows
)

// inputOrder is the order of a query's only FROM item.
type inputOrder struct {
	keys []ordering
	// numbered, for a function, is the FROM item that has the keys. It costs more, and is used only if they are used.
	numbered tree.Relation
	used     bool
}

func (o *inputOrder) use() []ordering {
	o.used = true
	return o.keys
}

// sortColumn is a key of a relation's order.
type sortColumn struct {
	position  int
	typ       dataType
	direction tree.Direction
}

// orderUnder returns the relation's order as seen through an alias.
func (r *relation) orderUnder(alias string) inputOrder {
	return inputOrder{keys: lists.Map(r.order, func(c sortColumn) ordering {
		return ordering{key: columnOf(alias, outputName(c.position), c.typ), direction: c.direction}
	})}
}

// addSortColumns adds to a select list those keys that it lacks, and returns where they all are.
func (p *projection) addSortColumns(keys []ordering) (order []sortColumn) {
	if slices.ContainsFunc(keys, func(o ordering) bool { return o.key.is(record) }) {
		return nil
	}
	for _, o := range keys {
		order = append(order, sortColumn{p.position(o.key), o.key.dataType, o.direction})
	}
	return order
}

// inheritOrder passes on the order of a query's input, and sorts by it where that decides the result.
func (b *binder) inheritOrder(q *selection) {
	l := b.level
	sets := len(l.setLists) > 0
	limited := q.limited()
	switch {
	case l.grouped || q.distinct || l.windowCalls > 0:
	case len(q.distinctOn) > 0:
		if len(l.input.keys) > 0 && !sets {
			if len(q.order) == 0 {
				q.order = slices.Clone(q.distinctOn)
			}
			q.order = append(q.order, l.input.use()...)
		}
	case len(q.order) > 0 || !limited && l.orderUse == orderIgnored:
	case len(l.input.keys) > 0 || sets && len(q.from) == 0 && b.dependent > 0:
		keys := slices.Concat(l.input.use(), l.elementOrder())
		if limited || l.orderUse == orderOfRows {
			q.tieBreakers = keys
		} else {
			q.inherited = keys
		}
	}
}

// orderSets follows PostgreSQL, which puts off set-returning functions until after a sort unless a key needs
// one. So a row's elements stay together and in order. The engine sorts last, and is told that order.
func (b *binder) orderSets(q *selection) {
	keys := slices.Concat(q.order, q.distinctOn)
	if b.level.setCalls == 0 || len(q.order) == 0 || q.distinct || slices.ContainsFunc(keys, func(o ordering) bool { return o.written.setReturning }) {
		return
	}
	q.expandsLast = true
	if len(q.distinctOn) > 0 && slices.ContainsFunc(keys, func(o ordering) bool { return o.written.windowed || o.written.volatile }) {
		b.unsupported("DISTINCT ON beside a set-returning function, with a window or a volatile function in a key,")
	}
	q.tieBreakers = append([]ordering{{key: numbering("row_number", tree.WindowSpec{})}}, b.level.elementOrder()...)
}

// elementOrder numbers the rows that the set-returning functions of a select list make of one row.
// It evaluates their lists again, so it cannot if one is volatile.
func (l *level) elementOrder() []ordering {
	if len(l.setLists) == 0 || slices.ContainsFunc(l.setLists, func(list expr) bool { return list.volatile }) {
		return nil
	}
	return []ordering{{key: unnested(int8Type, named(int8Type.array(), "range", longest(l.setLists)))}}
}

// windowOrder returns the order that a window without one inherits. The
// engine keeps it by itself in a query that is evaluated once.
func (b *binder) windowOrder(function string) []ordering {
	l := b.level
	ignoresPeers := slices.Contains([]string{"row_number", "ntile", "lag", "lead"}, function)
	if !ignoresPeers || len(l.input.keys) == 0 || b.dependent == 0 || l.grouped || mayAggregate(l.query) {
		return nil
	}
	return l.input.use()
}

// mayAggregate reports whether a query may turn out to be grouped.
func mayAggregate(s *pg.SelectStmt) bool {
	found := s == nil || s.HavingClause != nil
	for _, item := range slices.Concat(s.GetTargetList(), s.GetSortClause(), s.GetDistinctClause(), s.GetWindowClause()) {
		eachNode(item, func(call *pg.FuncCall) {
			found = found || call.Over == nil && kindOf(call) != scalarRule && !returnsSet(call)
		})
	}
	return found
}
