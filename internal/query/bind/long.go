package bind

import (
	"encoding/json"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
)

// The engine's planner cannot be interrupted, and its time and memory grow with the square of
// the conditions that it reasons about: 3,000 joined by AND take 15 seconds and 4 GB. It also takes
// 4 KB for each constant. This file writes long lists in forms whose cost is small and linear.
const (
	// shortChain is the most conditions, or rows of an IN list, that the optimizer is shown.
	shortChain = 64
	// shortList is the most constants that are written one by one.
	shortList = 1000
	// maxJoined bounds the tables in one join, which takes cubic time to plan.
	maxJoined = 100
	// maxSubqueries bounds those in one query's expressions, which are joins too. A correlated one counts for more.
	maxSubqueries, existsWeight, correlatedWeight = 500, 5, 8
)

// flattened returns the operands of a chain of AND or of OR, however it is bracketed.
func flattened(chain []*pg.Node, n *pg.BoolExpr) []*pg.Node {
	for _, arg := range n.Args {
		if inner := arg.GetBoolExpr(); inner != nil && inner.Boolop == n.Boolop {
			chain = flattened(chain, inner)
		} else {
			chain = append(chain, arg)
		}
	}
	return chain
}

// chain joins conditions by AND if all must hold, and otherwise by OR. Those past
// shortChain are hidden from the optimizer, but for any that may join two tables.
func chain(all bool, tests []expr) expr {
	connect := anyOf
	if all {
		connect = allOf
	}
	if len(tests) <= shortChain {
		return connect(tests)
	}
	shown := slices.Clone(tests[:shortChain])
	var hidden []expr
	for _, test := range tests[shortChain:] {
		if all && test.equijoin {
			shown = append(shown, test)
		} else {
			hidden = append(hidden, test)
		}
	}
	if len(hidden) > 0 {
		shown = append(shown, opaque(connect(hidden)))
	}
	return connect(shown)
}

// opaque hides a condition from the optimizer.
func opaque(e expr) expr { return typed(boolType, "invoke(lambda x: x, $1)", e) }

// asSubquery returns x IN (list) as x IN (VALUES ...), which the engine answers by a hash join, if the list
// is long and constant. Both forms are NULL where no row is equal but one may be, given its NULL fields.
func (b *binder) asSubquery(x expr, list []expr) (expr, bool) {
	left, short := []expr{x}, shortList
	if x.is(record) {
		left, short = exprsOf(x.parts), shortChain
	}
	if len(list) <= short || x.whole || len(left) == 0 || !b.mayJoinOn(left) {
		return expr{}, false
	}
	columns := lists.Map(left, func(e expr) []expr { return []expr{e} })
	for _, item := range list {
		fields := []expr{item}
		if x.is(record) {
			fields = exprsOf(item.parts)
		}
		if item.is(record) != x.is(record) || len(fields) != len(left) || slices.ContainsFunc(fields, func(e expr) bool { return e.constant == nil }) {
			return expr{}, false
		}
		for i, field := range fields {
			columns[i] = append(columns[i], field)
		}
	}
	for _, column := range columns {
		if _, ok := comparedAs(column); !ok {
			return expr{}, false
		}
	}
	for i := range columns {
		columns[i] = b.operands("=", columns[i]...)
		left[i] = columns[i][0]
	}
	b.anchors++
	rows := b.valuesOf(len(list), len(columns), func(row, i int) tree.Scalar { return columns[i][row+1].firm() })
	return inSubquery(left, rows), true
}

// mayJoinOn reports whether an IN with this left side can become a subquery, here.
func (b *binder) mayJoinOn(left []expr) bool {
	l := b.level
	// Elsewhere a subquery is not allowed, or would keep an outer join from using a hash table.
	if b.lambdas > 0 || !slices.Contains([]clause{"WHERE", selectList, having, inAggregate, "UPDATE"}, l.clause) {
		return false
	}
	// A key of GROUP BY is known by its node, so it must be bound as it was there.
	if len(l.keys) > 0 && l.clause.afterGrouping() {
		return false
	}
	// The join computes its left side for every row, even one that a guard would have kept from it.
	if l.clause == "WHERE" && l.guards == 0 {
		return true
	}
	return !slices.ContainsFunc(left, expr.mayFail)
}

// asListSearch returns x IN (list) as a search of one packed list, if that is long and
// constant. It is slower to run than a join, but as cheap to plan, and can stand anywhere.
func (b *binder) asListSearch(x expr, list []expr) (expr, bool) {
	if len(list) <= shortList {
		return expr{}, false
	}
	packed, ok := b.packedList(list)
	if !ok {
		return expr{}, false
	}
	// The lambda keeps the optimizer from folding the list, which a fragment's SQL would then spell out.
	found := typed(boolType, "invoke(lambda x: list_contains($1, x), $2)", packed, x)
	if slices.ContainsFunc(list, expr.isNull) {
		return anyOf([]expr{found, untypedNull}), true
	}
	return found, true
}

// packedList returns the engine's list of some constants, made from one string. They must have one type.
func (b *binder) packedList(elements []expr) (expr, bool) {
	packed, t, ok := packConstants(lists.Map(elements, func(e expr) tree.Scalar { return b.inlineParams(e.node) }))
	if !ok {
		return expr{}, false
	}
	return derived(dataType{}, &tree.Cast{Arg: unpackConstants(packed), To: tree.ListOf(t)}), true
}

// packConstants returns one string with the texts of some constants, and their type. It
// returns false unless each cell is a constant, alone or in a cast, and all have one type.
func packConstants(cells []tree.Scalar) (packed *tree.Constant, t tree.Type, ok bool) {
	texts := make([]*string, len(cells))
	for i, cell := range cells {
		c, isConstant := constantBeneath(cell)
		if !isConstant || i > 0 && cell.Type() != t {
			return nil, t, false
		}
		t = cell.Type()
		if !c.Null {
			texts[i] = &c.Text
		}
	}
	if t.Name == "" || t.List {
		return nil, t, false
	}
	list, _ := json.Marshal(texts) // strings cannot fail
	return tree.String(string(list)), t, true
}

// constantBeneath returns the constant whose text, cast to a cell's type, gives the cell's value.
func constantBeneath(cell tree.Scalar) (*tree.Constant, bool) {
	cast, isCast := cell.(*tree.Cast)
	if !isCast {
		c, ok := cell.(*tree.Constant)
		return c, ok
	}
	c, ok := cast.Arg.(*tree.Constant)
	return c, ok && (c.Null || c.Typ == tree.Varchar || c.Typ == tree.Integer && cast.To != tree.Boolean)
}

// unpackConstants returns the list of the texts in what packConstants made.
func unpackConstants(packed tree.Scalar) tree.Scalar {
	return fromJSON.Call(tree.ListOf(tree.Varchar), packed)
}

// countJoined adds tables to the join of the present query.
func (b *binder) countJoined(tables int) {
	b.level.joined += tables
	if b.level.joined > maxJoined {
		b.fail(sqlerr.StatementTooComplex, "a query joins more than %d tables, with those of its views and subqueries", maxJoined)
	}
}

// countedSubquery binds the query of a subquery in an expression.
func (b *binder) countedSubquery(n *pg.SubLink) *relation {
	before := b.references()
	use := orderIgnored
	if n.SubLinkType == pg.SubLinkType_ARRAY_SUBLINK {
		use = orderOfRows
	}
	b.dependent++
	r := b.withFences(func() *relation { return b.orderedQuery(n.Subselect.GetSelectStmt(), use) })
	b.dependent--
	switch {
	case b.rebinding > 0:
	case b.references() == before:
		b.level.subqueries++
	case n.SubLinkType == pg.SubLinkType_EXISTS_SUBLINK:
		b.level.subqueries += existsWeight
	default:
		b.level.subqueries += correlatedWeight
	}
	if b.level.subqueries > maxSubqueries {
		b.raise(sqlerr.New(sqlerr.StatementTooComplex, "a query has too many subqueries in its expressions").
			WithDetail("It may have %d. A correlated EXISTS counts for %d, and any other correlated subquery for %d.", maxSubqueries, existsWeight, correlatedWeight).
			WithHint("Use a join."))
	}
	return r
}
