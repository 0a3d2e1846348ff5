package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/sqlerr"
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

// chain joins conditions by " AND " or " OR ". Those past shortChain are hidden from the
// optimizer, but for any that may join two tables.
func chain(connective string, tests []expr) expr {
	if len(tests) <= shortChain {
		return joined(boolType, "(", connective, tests)
	}
	shown := slices.Clone(tests[:shortChain])
	var hidden []expr
	for _, test := range tests[shortChain:] {
		if connective == " AND " && test.equijoin {
			shown = append(shown, test)
		} else {
			hidden = append(hidden, test)
		}
	}
	if len(hidden) > 0 {
		shown = append(shown, opaque(joined(boolType, "(", connective, hidden)))
	}
	return joined(boolType, "(", connective, shown)
}

// opaque hides a condition from the optimizer.
func opaque(e expr) expr { return typed(boolType, "invoke(lambda x: x, %s)", e) }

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
	rows := valuesSQL(len(list), len(columns), func(row, i int) string { return columns[i][row+1].firmSQL() })
	return expr{node: raw("(" + joined(x.dataType, "(", ", ", left).sql() + " IN (" + rows + "))"), dataType: boolType}, true
}

// mayJoinOn reports whether an IN with this left side can become a subquery, here.
func (b *binder) mayJoinOn(left []expr) bool {
	l := b.level
	// Elsewhere a subquery is not allowed, or would keep an outer join from using a hash table.
	if b.lambdas > 0 || !slices.Contains([]clause{"WHERE", selectList, having, inAggregate, "UPDATE"}, l.clause) {
		return false
	}
	// A key of GROUP BY is known by its SQL, so it must be written as it was there.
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
func asListSearch(x expr, list []expr) (expr, bool) {
	if len(list) <= shortList {
		return expr{}, false
	}
	packed, ok := packedList(sqlOf(list))
	if !ok {
		return expr{}, false
	}
	// The lambda keeps the optimizer from folding the list, which a fragment's SQL would then spell out.
	found := x.with(boolType, "invoke(lambda x: list_contains("+packed+", x), "+x.sql()+")")
	if slices.ContainsFunc(list, expr.isNull) {
		return typed(boolType, "(%s OR NULL)", found), true
	}
	return found, true
}

// packedList returns the engine's list of some constants, made from one string. They must have one type.
func packedList(cells []string) (string, bool) {
	texts, engineType := packedConstants(cells)
	return "CAST(" + unpacked(texts) + " AS " + engineType + "[])", engineType != ""
}

// listSQL returns the engine's list of some elements, which may still need a cast to their type.
func listSQL(elements []expr) string {
	cells := sqlOf(elements)
	if len(cells) > shortList {
		if packed, ok := packedList(cells); ok {
			return packed
		}
	}
	return "[" + commas(cells) + "]"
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
