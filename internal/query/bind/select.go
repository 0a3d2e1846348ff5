package bind

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
)

// selection gathers the clauses of one SELECT.
type selection struct {
	targets       []*target
	from          []tree.Relation
	where, having tree.Scalar
	distinct      bool
	distinctOn    []ordering
	order         []ordering
	limit, offset tree.Scalar
	withTies      bool
	// expandsLast says that set-returning functions are applied after the sort, and after DISTINCT ON.
	expandsLast bool
	// tieBreakers end the sort's keys.
	tieBreakers []ordering
	// inherited is the order of the input, if it is only passed on.
	inherited      []ordering
	volatileHaving bool
}

func (q *selection) limited() bool { return q.limit != nil || q.offset != nil }

// rows returns the FROM and WHERE clauses.
func (q *selection) rows() tree.Relation { return tree.Where(tree.Product(q.from...), q.where) }

// target is an item of the select list: an expression, or a column that * stands for.
type target struct {
	name      string
	node      *pg.Node
	reference *reference
	bound     expr
}

func (b *binder) simpleSelect(s *pg.SelectStmt, keepUntyped bool) *relation {
	s = seriesAsFrom(s)
	l := b.level
	l.query = s
	q := &selection{from: b.from(s.FromClause)}
	if s.WhereClause != nil {
		q.where = b.condition("WHERE", "WHERE", s.WhereClause).node
	}
	b.listTargets(q, s.TargetList)
	b.groupBy(q, s)
	b.nameWindows(s.WindowClause)
	l.clause = selectList
	b.bindTargets(q)
	if s.HavingClause != nil {
		volatile := b.volatile
		q.having = b.condition("HAVING", having, s.HavingClause).node
		l.grouped = true
		q.volatileHaving = b.volatile > volatile
	}
	b.orderBy(q, s.SortClause)
	b.distinct(q, s.DistinctClause)
	b.orderSets(q)
	b.limit(q, s)
	b.inheritOrder(q)
	if l.input.used && l.input.numbered != nil {
		q.from[0] = l.input.numbered
	}
	if l.grouped {
		b.checkGrouping()
		q.from = []tree.Relation{l.groups(q)}
		q.where = q.having
	}
	return b.buildSelectDrawingLast(q, keepUntyped)
}

// seriesAsFrom rewrites SELECT generate_series(...) to read from FROM, where the series is not held whole.
func seriesAsFrom(s *pg.SelectStmt) *pg.SelectStmt {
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
		if t.bound.node == nil { // or GROUP BY has named it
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

func (q *selection) add(values ...expr) {
	for _, e := range values {
		q.targets = append(q.targets, &target{bound: e})
	}
}
