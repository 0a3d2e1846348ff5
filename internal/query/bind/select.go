package bind

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/sqlerr"
)

// selection gathers the clauses of one SELECT.
type selection struct {
	targets       []*target
	from          []string
	where, having string
	distinct      bool
	distinctOn    []ordering
	order         []ordering
	limit, offset string
	withTies      bool
	// expandsLast says that set-returning functions are applied after the sort, and after DISTINCT ON.
	expandsLast bool
	// tieBreakers end the sort's keys.
	tieBreakers []ordering
	// inherited is the order of the input, if it is only passed on.
	inherited      []ordering
	volatileHaving bool
}

// target is an item of the select list: an expression, or a column that * stands for.
type target struct {
	name      string
	node      *pg.Node
	reference *reference
	bound     expr
}

func (b *binder) simpleSelect(s *pg.SelectStmt, keepUntyped bool) *relation {
	s = streamSeries(s)
	l := b.level
	l.query = s
	q := &selection{from: b.from(s.FromClause)}
	if s.WhereClause != nil {
		q.where = b.condition("WHERE", "WHERE", s.WhereClause).sql()
	}
	b.listTargets(q, s.TargetList)
	b.groupBy(q, s)
	b.nameWindows(s.WindowClause)
	l.clause = selectList
	b.bindTargets(q)
	if s.HavingClause != nil {
		volatile := b.volatile
		l.grouped, q.having = true, b.condition("HAVING", having, s.HavingClause).sql()
		q.volatileHaving = b.volatile > volatile
	}
	b.orderBy(q, s.SortClause)
	b.distinct(q, s.DistinctClause)
	b.orderSets(q)
	b.limit(q, s)
	b.inheritOrder(q)
	if l.input.used && l.input.numbered != "" {
		q.from[0] = l.input.numbered
	}
	if l.grouped {
		b.checkGrouping()
		q.from, q.where = []string{l.groupedSQL(q)}, q.having
	}
	return b.renderDrawingLast(q, keepUntyped)
}

// streamSeries rewrites SELECT generate_series(...) to read from FROM, where the series is not held whole.
func streamSeries(s *pg.SelectStmt) *pg.SelectStmt {
	if len(s.TargetList) != 1 || len(s.FromClause)+len(s.SortClause)+len(s.GroupClause) > 0 || s.WhereClause != nil || s.HavingClause != nil {
		return s
	}
	t := s.TargetList[0].GetResTarget()
	if t.Val.GetFuncCall() == nil || columnName(t.Val) != "generate_series" {
		return s
	}
	function := &pg.RangeFunction{
		Functions: []*pg.Node{pg.MakeListNode([]*pg.Node{t.Val, {}})},
		Alias:     &pg.Alias{Aliasname: targetName(t)},
	}
	return &pg.SelectStmt{
		TargetList: []*pg.Node{pg.MakeResTargetNodeWithVal(pg.MakeColumnRefNode([]*pg.Node{pg.MakeAStarNode()}, t.Location), t.Location)},
		FromClause: []*pg.Node{{Node: &pg.Node_RangeFunction{RangeFunction: function}}},
		LimitCount: s.LimitCount, LimitOffset: s.LimitOffset, LimitOption: s.LimitOption, DistinctClause: s.DistinctClause,
	}
}

func (b *binder) listTargets(q *selection, nodes []*pg.Node) {
	for _, node := range nodes {
		t := node.GetResTarget()
		columns, isStar := b.star(t.Val)
		if !isStar {
			q.targets = append(q.targets, &target{name: targetName(t), node: t.Val})
		}
		for _, r := range columns {
			q.targets = append(q.targets, &target{name: r.name, reference: &r})
		}
		b.checkWidth(len(q.targets))
	}
}

func (b *binder) bindTarget(t *target) expr {
	if t.reference != nil {
		return b.use(*t.reference).expr
	}
	return b.expr(t.node)
}

func (b *binder) bindTargets(q *selection) {
	for _, t := range q.targets {
		if t.bound.sql() == "" { // or GROUP BY has named it
			t.bound = b.bindTarget(t)
		}
		if r := t.bound.scalar; r != nil && t.name == anonymous && t.node.GetSubLink() != nil { // (SELECT * ...)
			t.name = r.columns[0].name
		}
	}
}

// condition binds the Boolean expression of a clause.
func (b *binder) condition(construct string, c clause, node *pg.Node) expr {
	if c == "WHERE" || c == having {
		b.noteFilter(node, c, b.level.origins)
	}
	volatile := b.volatile
	e := within(b, c, func() expr { return b.argument(construct, b.expr(node), boolType) })
	if b.volatile > volatile {
		b.volatileFilters++
	}
	return e
}

// argument converts the value that a construct takes to the type that it needs.
func (b *binder) argument(construct string, e expr, t dataType) expr {
	if coercionOf(e.dataType, t) > assignment {
		b.fail(sqlerr.DatatypeMismatch, "argument of %s must be type %s, not type %s", construct, t.name(), e.name())
	}
	return b.convert(e, t)
}

func (b *binder) render(q *selection, keepUntyped bool) *relation {
	var distinctKeys []ordering
	byKeys := false // DISTINCT compares something other than the values that it gives
	columns := lists.Map(q.targets, func(t *target) column {
		e := t.bound
		switch {
		case q.distinct:
			e = b.column(e)
			key := b.distinctKey(e)
			if t.bound.volatile { // which cannot be written twice
				e = key
			}
			distinctKeys, byKeys = append(distinctKeys, ordering{key: key}), byKeys || key.sql() != e.sql()
		case !keepUntyped || !e.is(unknown):
			e = b.column(e)
		}
		e.fallible = t.bound.fallible
		return column{t.name, e}
	})
	r, list, order := &relation{columns: outputs(columns)}, exprsOf(columns), slices.Concat(q.order, q.tieBreakers)
	if b.level.orderUse == orderAsColumns {
		list, r.order = withSortColumns(list, slices.Concat(order, q.inherited))
	}
	key := func(o ordering) string {
		if i := slices.IndexFunc(list, func(e expr) bool { return e.sql() == o.key.sql() }); i >= 0 {
			return fmt.Sprint(i + 1)
		}
		return o.key.castIfConstantSQL()
	}
	var s strings.Builder
	clause := func(keyword, text string) {
		if text != "" {
			s.WriteString(keyword + text)
		}
	}
	s.WriteString("SELECT ")
	switch {
	case byKeys:
		s.WriteString("DISTINCT ON (" + commas(lists.Map(distinctKeys, key)) + ") ")
	case q.distinct:
		s.WriteString("DISTINCT ")
	case len(q.distinctOn) > 0 && !q.expandsLast:
		s.WriteString("DISTINCT ON (" + commas(lists.Map(q.distinctOn, key)) + ") ")
	}
	s.WriteString(selectSQL(list))
	clause(" FROM ", commas(q.from))
	clause(" WHERE ", q.where)
	if q.withTies {
		clause(" QUALIFY ", fmt.Sprintf("COALESCE(rank() OVER (%s) <= %s + COALESCE(%s, 0), true)", orderSQL(q.order), q.limit, cmp.Or(q.offset, "0")))
		q.limit = ""
	}
	if q.expandsLast && len(q.distinctOn) > 0 { // the engine applies QUALIFY before it unnests, and DISTINCT ON after
		partition := commas(lists.Map(q.distinctOn, func(o ordering) string { return o.key.castIfConstantSQL() }))
		clause(" QUALIFY ", "row_number() OVER (PARTITION BY "+partition+orderSQL(q.order)+") = 1")
	}
	clause(" ORDER BY ", commas(lists.Map(order, func(o ordering) string { return key(o) + o.direction })))
	clause(" LIMIT ", q.limit)
	clause(" OFFSET ", q.offset)
	r.sql = s.String()
	filtersCommute := len(q.distinctOn) == 0 && q.limit+q.offset == "" && !q.withTies && b.level.windowCalls == 0
	if filtersCommute {
		for i, c := range columns {
			r.addOrigins(i, b.level.origins[c.sql()]...)
		}
	}
	return r
}

func targetName(t *pg.ResTarget) string {
	if t.Name != "" {
		return t.Name
	}
	return columnName(t.Val)
}

// columnName returns the name that PostgreSQL gives an expression in a select list.
func columnName(node *pg.Node) string {
	if name, _ := figureName(node); name != "" {
		return name
	}
	return anonymous
}

const anonymous = "?column?"

// figureName also reports whether the name is firm enough to survive a cast or a CASE around it.
func figureName(node *pg.Node) (name string, firm bool) {
	last := func(parts []*pg.Node) string {
		for _, part := range slices.Backward(names(parts)) {
			if part != "" {
				return part
			}
		}
		return ""
	}
	weakly := func(inner *pg.Node, fallback string) (string, bool) {
		if name, firm := figureName(inner); firm {
			return name, true
		}
		return fallback, false
	}
	switch n := node.GetNode().(type) {
	case *pg.Node_ColumnRef:
		name = last(n.ColumnRef.Fields)
	case *pg.Node_AIndirection:
		name = last(n.AIndirection.Indirection)
		if name == "" {
			return figureName(n.AIndirection.Arg)
		}
	case *pg.Node_FuncCall:
		name = last(n.FuncCall.Funcname)
	case *pg.Node_AExpr:
		if n.AExpr.Kind == pg.A_Expr_Kind_AEXPR_NULLIF {
			name = "nullif"
		}
	case *pg.Node_TypeCast:
		return weakly(n.TypeCast.Arg, last(n.TypeCast.TypeName.Names))
	case *pg.Node_CaseExpr:
		return weakly(n.CaseExpr.Defresult, "case")
	case *pg.Node_CollateClause:
		return figureName(n.CollateClause.Arg)
	case *pg.Node_SubLink:
		name = subLinkName(n.SubLink)
	case *pg.Node_GroupingFunc:
		name = "grouping"
	case *pg.Node_AArrayExpr:
		name = "array"
	case *pg.Node_RowExpr:
		name = "row"
	case *pg.Node_CoalesceExpr:
		name = "coalesce"
	case *pg.Node_MinMaxExpr:
		name = strings.ToLower(strings.TrimPrefix(n.MinMaxExpr.Op.String(), "IS_"))
	case *pg.Node_SqlvalueFunction:
		name = valueFunctionName(n.SqlvalueFunction)
	}
	return name, name != ""
}

func subLinkName(n *pg.SubLink) string {
	switch n.SubLinkType {
	case pg.SubLinkType_EXISTS_SUBLINK:
		return "exists"
	case pg.SubLinkType_ARRAY_SUBLINK:
		return "array"
	case pg.SubLinkType_EXPR_SUBLINK:
		s := n.Subselect.GetSelectStmt()
		for isSetOperation(s) {
			s = s.Larg
		}
		if len(s.TargetList) == 0 {
			return "column1"
		}
		return targetName(s.TargetList[0].GetResTarget())
	}
	return ""
}
