package bind

import (
	"maps"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

// The engine merges a view with the query that reads it, and may then evaluate the reader's
// expressions before the view's filter. Whether one fails would tell of the hidden rows.
//
// So a view that hides rows is noted as a possible fence. When the statement, or the
// subquery of an expression, has been bound, there are two cases:
//
//   - If nothing outside the view's own text may raise an error (see leakproof.go), the
//     engine is free to merge the view.
//   - Otherwise it goes under a Barrier, across which nothing is moved. The reader's leakproof
//     conditions on the view's columns are then copied beneath it, to prune zones and blocks.
//
// A copy only removes rows that the original would, so failing to make one costs speed alone.

// fence stands for one use of a view that hides rows, or of a query that reshapes them.
type fence struct {
	query tree.Relation
	// needed says whether it is built, given the risks in the query that has been bound.
	needed func(risks int) bool
	// copies are the conditions that go beneath it.
	copies []tree.Scalar
}

// origin is a column of a view that may be fenced.
type origin struct {
	fence  *fence
	column int
}

// origins has, for some of a query's columns, the views' columns whose values it has.
// Rows may be filtered on any of those instead, with the same result.
type origins map[qualifiedName][]origin

type qualifiedName struct{ alias, column string }

// qualifiedNameOf returns the zero name for anything but a column.
func qualifiedNameOf(e expr) qualifiedName {
	if c, ok := e.node.(*tree.Column); ok {
		return qualifiedName{c.Table, c.Name}
	}
	return qualifiedName{}
}

func (o origins) of(e expr) []origin { return o[qualifiedNameOf(e)] }

// filter is a condition of WHERE, ON or HAVING, with what is needed to bind it again.
type filter struct {
	node    *pg.Node
	level   *level
	visible []*source
	clause  clause
	origins origins
}

// hidesRows reports whether a view's own query may leave out some rows of what it reads.
func hidesRows(s *pg.SelectStmt) bool {
	if s.WithClause != nil {
		return true
	}
	if isSetOperation(s) {
		return s.Op != pg.SetOperation_SETOP_UNION || hidesRows(s.Larg) || hidesRows(s.Rarg)
	}
	oneRelation := len(s.FromClause) == 0 || len(s.FromClause) == 1 && s.FromClause[0].GetRangeVar() != nil
	hides := !oneRelation || s.WhereClause != nil || s.HavingClause != nil || len(s.DistinctClause) > 0
	for _, item := range slices.Concat(s.TargetList, s.GroupClause, s.SortClause) {
		eachNode(item, func(call *pg.FuncCall) { hides = hides || returnsSet(call) }) // an empty set drops its row
	}
	return hides
}

// fenceLater notes a query that may need a fence.
func (b *binder) fenceLater(r *relation, needed func(risks int) bool) *fence {
	f := &fence{query: r.node, needed: needed}
	b.fences = append(b.fences, f)
	return f
}

// viewQuery binds a view's query, with a fence if it hides rows.
func (b *binder) viewQuery(s *pg.SelectStmt, barrier bool) *relation {
	risksBefore, relationsBefore := b.risks, b.relations
	r := b.fromQuery(s)
	if !barrier && !hidesRows(s) {
		return r
	}
	ownRisks := b.risks - risksBefore
	joins := b.relations > relationsBefore+1
	aggregateRisks := b.aggregateRisks
	f := b.fenceLater(r, func(risks int) bool {
		return barrier || risks > ownRisks || joins && b.aggregateRisks > aggregateRisks
	})
	for i := range r.columns {
		r.addOrigins(i, origin{f, i})
	}
	return r
}

// fenceFromVolatile keeps volatile conditions out of a query that merges or multiplies
// rows. The engine would move them to its input, and so evaluate them for other rows.
func (b *binder) fenceFromVolatile(r *relation) {
	if r.reshaped {
		before := b.volatileFilters
		b.fenceLater(r, func(int) bool { return b.volatileFilters > before })
	}
}

func (r *relation) addOrigins(column int, list ...origin) {
	if len(list) == 0 {
		return
	}
	if r.origins == nil {
		r.origins = map[int][]origin{}
	}
	r.origins[column] = slices.Concat(r.origins[column], list)
}

// noteOrigins tells a query of the origins of a FROM item's columns.
func (l *level) noteOrigins(r *relation, columns []column) {
	for i, list := range r.origins {
		if !columns[i].is(unknown) {
			l.setOrigins(columns[i].expr, list)
		}
	}
}

func (l *level) setOrigins(e expr, list []origin) {
	if l.origins == nil {
		l.origins = origins{}
	}
	l.origins[qualifiedNameOf(e)] = list
}

// without returns the origins of all but the columns of some sources.
func (o origins) without(sources []*source) origins {
	if len(o) == 0 {
		return nil
	}
	rest := maps.Clone(o)
	for _, s := range sources {
		for _, c := range s.columns {
			delete(rest, qualifiedNameOf(c.expr))
		}
	}
	return rest
}

// noteFilter keeps a condition that every row of the columns in o must meet to have an effect.
func (b *binder) noteFilter(node *pg.Node, c clause, o origins) {
	if len(o) > 0 {
		b.filters = append(b.filters, filter{node, b.level, b.level.visible, c, o})
	}
}

// withFences binds a query, and builds the fences that it needs.
func (b *binder) withFences(bind func() *relation) *relation {
	outerFences := b.fences
	outerFilters := b.filters
	before := b.risks
	b.fences, b.filters = nil, nil
	r := bind()
	if len(b.fences) > 0 {
		r.node = b.buildFences(r.node, b.risks-before)
		r.origins = nil
	}
	b.fences, b.filters = outerFences, outerFilters
	return r
}

// buildFences returns root with each query that needs a fence beneath one.
func (b *binder) buildFences(root tree.Relation, risks int) tree.Relation {
	needed := map[tree.Node][]*fence{}
	for _, f := range b.fences {
		if f.needed(risks) {
			needed[f.query] = append(needed[f.query], f)
		}
	}
	if len(needed) == 0 || root == nil {
		return root
	}
	for _, f := range b.filters {
		b.copyFilter(f)
	}
	var build func(tree.Node) tree.Node
	build = func(n tree.Node) tree.Node {
		r, ok := n.(tree.Relation)
		if !ok { // the subquery of an expression has built its own
			return n
		}
		r = tree.MapChildren(r, build)
		for _, f := range needed[n] {
			r = fenced(r, f.copies)
		}
		return r
	}
	return build(root).(tree.Relation)
}

// fenced returns a query's rows that meet some conditions, under a Barrier.
func fenced(query tree.Relation, conditions []tree.Scalar) tree.Relation {
	item := &tree.Alias{Input: query, Name: projected}
	// The engine runs a Barrier on one thread if its rows have an order to keep. A join with a grouped row takes that from them.
	grouped := &tree.Aggregate{Input: &tree.OneRow{}, Keys: []tree.Output{{Value: tree.Bool(true)}}}
	rows := tree.Where(tree.Product(item, grouped), conditions...)
	return &tree.Barrier{Input: tree.Select(rows, tree.Keep(item.Columns()...)...)}
}

// copyFilter gives each fence the leakproof parts of a filter that read only its columns.
func (b *binder) copyFilter(f filter) {
	defer func(l *level, visible []*source, c clause, risks int) {
		f.level.visible = visible
		f.level.clause = c
		b.level = l
		b.risks = risks
	}(b.level, f.level.visible, f.level.clause, b.risks)
	b.level = f.level
	f.level.visible = f.visible
	f.level.clause = f.clause

	conjuncts := []*pg.Node{f.node}
	if and := f.node.GetBoolExpr(); and.GetBoolop() == pg.BoolExprType_AND_EXPR {
		conjuncts = flattened(nil, and)
	}
	for _, node := range conjuncts[:min(len(conjuncts), shortChain)] {
		var leaves conditionLeaves
		if !b.findLeaves(node, &leaves) || len(leaves.columns) == 0 {
			continue
		}
		columns := b.exprs(leaves.columns)
		for _, first := range f.origins.of(columns[0]) {
			if inner, ok := f.origins.beneath(first.fence, columns); ok {
				b.copyCondition(first.fence, node, leaves, inner)
			}
		}
	}
}

// beneath returns some columns as they are called under a fence, if they all come from there.
func (o origins) beneath(f *fence, columns []expr) ([]expr, bool) {
	inner := make([]expr, len(columns))
	for i, e := range columns {
		j := slices.IndexFunc(o.of(e), func(from origin) bool { return from.fence == f })
		if j < 0 {
			return nil, false
		}
		inner[i] = columnOf(projected, outputName(o.of(e)[j].column), e.dataType)
		inner[i].fallible = e.fallible
	}
	return inner, true
}

// copyCondition binds a condition again, over other columns. Where a constant part
// of it fails, or a column cannot be computed or converted, the copy lets the row through.
func (b *binder) copyCondition(f *fence, node *pg.Node, leaves conditionLeaves, columns []expr) {
	standIns := map[*pg.Node]expr{}
	for i, leaf := range leaves.columns {
		standIns[leaf] = columns[i]
	}
	var failures []expr
	constants := b.exprs(leaves.constants)
	allTyped := !slices.ContainsFunc(constants, func(e expr) bool { return e.is(unknown) }) // or one might be read as another type
	for i, leaf := range leaves.constants {
		e := constants[i]
		if allTyped {
			e = b.likeMoments(e, columns)
		}
		if !e.isEvaluated() {
			standIns[leaf] = named(e.dataType, "TRY", e)
			failures = append(failures, isTest(standIns[leaf], tree.IsNull))
		}
	}
	risks, anchors := b.risks, b.anchors
	b.standIns = standIns
	copied := b.argument("WHERE", b.expr(node), boolType)
	b.standIns = nil
	risky := b.risks > risks
	if risky && slices.ContainsFunc(columns, func(e expr) bool { return !e.isMoment() }) {
		return
	}
	if risky || slices.ContainsFunc(columns, func(e expr) bool { return e.fallible }) {
		if b.anchors > anchors { // a long list has become a subquery, which TRY does not take
			return
		}
		copied = called(boolType, tree.Coalesce, named(boolType, "TRY", copied), boolean(true))
	}
	condition := anyOf(append(failures, copied)).node
	known := slices.ContainsFunc(f.copies, func(other tree.Scalar) bool { return tree.Equal(other, condition) })
	if !known && len(f.copies) < shortChain {
		f.copies = append(f.copies, condition)
	}
}

func (t dataType) isMoment() bool { return t.is(schema.Date, schema.Timestamp, schema.TimestampTZ) }

// likeMoments gives a constant moment the type of the columns that it is compared with. They then need
// no conversion, which might fail, and would stop blocks being pruned. It gives NULL if no date is equal.
func (b *binder) likeMoments(e expr, columns []expr) expr {
	t := columns[0].bare()
	switch {
	case !e.isMoment() || !t.isMoment() || e.sameBase(t) || e.is(schema.TimestampTZ):
		return e
	case slices.ContainsFunc(columns, func(c expr) bool { return !c.sameBase(t) }):
		return e
	case t.is(schema.Date):
		return typed(t, "CASE WHEN $1 = CAST($1 AS DATE) THEN CAST($1 AS DATE) END", e)
	}
	return b.convert(e, t)
}
