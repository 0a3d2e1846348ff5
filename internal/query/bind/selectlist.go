package bind

import (
	"cmp"
	"slices"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/query/tree"
)

// This file turns the bound clauses of a SELECT into a stack of operators. From the bottom:
//
//	FROM and WHERE, Window, a Filter on windows, Project, Sort, Distinct, Limit
//
// A key of ORDER BY or DISTINCT ON that is not selected is a further column of
// the Project, which another Project at the top then drops.

// buildSelect returns the query for q. With keepUntyped, constant columns stay untyped for the caller to convert.
func (b *binder) buildSelect(q *selection, keepUntyped bool) *relation {
	columns, distinctKeys := b.selectedColumns(q, keepUntyped)
	r := &relation{columns: outputs(columns)}
	p := &projection{values: exprsOf(columns)}
	order := slices.Concat(q.order, q.tieBreakers)
	if b.level.orderUse == orderAsColumns {
		r.order = p.addSortColumns(slices.Concat(order, q.inherited))
	}
	width := len(p.values)

	// The keys come first, since they may add to the projection.
	keys := lists.Map(order, func(o ordering) tree.SortKey {
		return tree.SortKey{Value: p.column(o.key), Direction: o.direction}
	})
	var distinctOn []tree.Scalar
	switch {
	case q.distinct && (len(p.values) > width || !slices.EqualFunc(distinctKeys, exprsOf(columns), expr.equal)):
		distinctOn = lists.Map(distinctKeys, p.column)
	case len(q.distinctOn) > 0 && !q.expandsLast:
		distinctOn = lists.Map(q.distinctOn, func(o ordering) tree.Scalar { return p.column(o.key) })
	}
	items := selectItems(p.values[:width])
	for i := width; i < len(p.values); i++ {
		items = append(items, tree.Output{Name: outputName(i), Value: p.values[i].node})
	}

	qualify := q.windowFilter()
	if b.level.windowCalls > 0 || q.expandsLast || qualify != nil {
		r.node = selectOverWindows(q.rows(), qualify, items)
	} else {
		r.node = tree.Select(q.rows(), items...)
	}
	if len(keys) > 0 {
		r.node = &tree.Sort{Input: r.node, Keys: keys}
	}
	if q.distinct || distinctOn != nil {
		r.node = &tree.Distinct{Input: r.node, On: distinctOn}
	}
	switch {
	case q.withTies && q.offset != nil:
		r.node = &tree.Limit{Input: r.node, Offset: q.offset}
	case !q.withTies && q.limited():
		r.node = &tree.Limit{Input: r.node, Count: q.limit, Offset: q.offset}
	}
	if len(items) > width {
		r.node = tree.Select(r.node, tree.Keep(r.node.Columns()[:width]...)...)
	}

	filtersCommute := len(q.distinctOn) == 0 && !q.limited() && b.level.windowCalls == 0
	if filtersCommute {
		for i, c := range columns {
			r.addOrigins(i, b.level.origins.of(c.expr)...)
		}
	}
	return r
}

// selectedColumns returns the select list and, for SELECT DISTINCT, what each of its items is compared by.
func (b *binder) selectedColumns(q *selection, keepUntyped bool) (columns []column, distinctKeys []expr) {
	for _, t := range q.targets {
		e := t.bound
		if q.distinct || !keepUntyped || !e.is(unknown) {
			e = b.column(e)
		}
		if q.distinct {
			key := b.distinctKey(e)
			if t.bound.volatile { // which cannot be evaluated twice
				e = key
			}
			distinctKeys = append(distinctKeys, key)
		}
		e.fallible = t.bound.fallible
		columns = append(columns, column{t.name, e})
	}
	return columns, distinctKeys
}

// projection is a select list, to which keys are added as they are needed.
type projection struct{ values []expr }

// position returns where e is in the list, and adds it if it is not there.
func (p *projection) position(e expr) int {
	if i := slices.IndexFunc(p.values, e.equal); i >= 0 {
		return i
	}
	p.values = append(p.values, e)
	return len(p.values) - 1
}

// column returns the column that holds e.
func (p *projection) column(e expr) tree.Scalar {
	return columnOf("", outputName(p.position(e)), e.dataType).node
}

// windowFilter returns the condition that does the work of WITH TIES, or of a DISTINCT ON that
// must come before set-returning functions. It is nil if there is neither.
func (q *selection) windowFilter() tree.Scalar {
	switch {
	case q.withTies:
		rank := numbering("rank", tree.WindowSpec{Order: sortKeys(q.order)})
		offset := cmp.Or[tree.Scalar](q.offset, integer(0).node)
		return typed(boolType, "COALESCE($1 <= $2 + COALESCE($3, 0), true)", rank, derived(int8Type, q.limit), derived(int8Type, offset)).node
	case q.expandsLast && len(q.distinctOn) > 0:
		partition := lists.Map(q.distinctOn, func(o ordering) tree.Scalar { return o.key.node })
		number := numbering("row_number", tree.WindowSpec{Partition: partition, Order: sortKeys(q.order)})
		return compareNodes(tree.Eq, number, integer(1)).node
	}
	return nil
}

// selectOverWindows selects items from the rows that meet a condition, which may be nil.
// The window calls in both move to a Window beneath them.
func selectOverWindows(rows tree.Relation, condition tree.Scalar, items []tree.Output) tree.Relation {
	calls := callList{prefix: "w"}
	extract := func(n tree.Node) tree.Node {
		switch n := n.(type) {
		case tree.Relation: // a subquery has its own
			return n
		case *tree.WindowCall:
			return calls.column("", n)
		}
		return nil
	}
	for i := range items {
		items[i].Value = tree.Rewrite(items[i].Value, extract)
	}
	if condition != nil {
		condition = tree.Rewrite(condition, extract)
	}
	if len(calls.outputs) > 0 {
		rows = &tree.Window{Input: rows, Calls: calls.outputs}
	}
	return tree.Select(tree.Where(rows, condition), items...)
}

// callList collects the calls of an Aggregate or of a Window, each once.
type callList struct {
	// prefix starts the name of each.
	prefix    string
	outputs   []tree.Output
	positions tree.Map[int]
}

// column returns the column, under an alias, that holds a call's result.
func (c *callList) column(alias string, call tree.Scalar) tree.Scalar {
	i, ok := c.positions.Get(call)
	if !ok {
		i = len(c.outputs)
		c.positions.Set(call, i)
		c.outputs = append(c.outputs, tree.Output{Name: c.prefix + strconv.Itoa(i+1), Value: call})
	}
	return &tree.Column{Table: alias, Name: c.outputs[i].Name, Typ: call.Type()}
}

// buildSelectDrawingLast is buildSelect, but calls nextval after the rows are sorted and limited, as PostgreSQL does.
func (b *binder) buildSelectDrawingLast(q *selection, keepUntyped bool) *relation {
	late := map[int]expr{}
	if len(b.draws) > 0 && !q.distinct && (len(q.order) > 0 || q.limited()) {
		for i, t := range q.targets {
			isKey := slices.ContainsFunc(slices.Concat(q.order, q.distinctOn), func(o ordering) bool { return o.key.equal(t.bound) })
			if !isKey && t.bound.volatile && onlyDraws(t.node) {
				late[i] = b.column(t.bound)
				t.bound = null(int8Type)
			}
		}
	}
	r := b.buildSelect(q, keepUntyped)
	if len(late) == 0 {
		return r
	}
	columns := r.under(projected)
	for i, e := range late {
		columns[i].expr = e
	}
	return r.project(columns)
}

// onlyDraws reports whether an expression calls nextval, and needs nothing of its row.
func onlyDraws(node *pg.Node) bool {
	draws, alone := false, true
	eachNode(node, func(n *pg.Node) {
		if call := n.GetFuncCall(); call != nil {
			name, _ := builtinName(call.Funcname)
			draws = draws || name == "nextval"
			alone = alone && kindOf(call) == scalarRule
		}
		alone = alone && n.GetColumnRef() == nil && n.GetSubLink() == nil
	})
	return draws && alone
}
