package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
)

var setKinds = map[pg.SetOperation]tree.SetKind{
	pg.SetOperation_SETOP_UNION: tree.Union, pg.SetOperation_SETOP_INTERSECT: tree.Intersect, pg.SetOperation_SETOP_EXCEPT: tree.Except,
}

func (b *binder) setOperation(s *pg.SelectStmt, left, right *relation) *relation {
	kind := setKinds[s.Op]
	if len(left.columns) != len(right.columns) {
		b.fail(sqlerr.SyntaxError, "each %s query must have the same number of columns", kind)
	}
	x, y := left.under(projected), right.under(projected)
	out := &relation{}
	for i := range x {
		both, t := b.unify(string(kind), []expr{x[i].expr, y[i].expr})
		risks := b.risks
		b.noteConversion(x[i].expr, both[0])
		b.noteConversion(y[i].expr, both[1])
		fallible := x[i].fallible || y[i].fallible || b.risks > risks
		if both[0].equal(x[i].expr) && both[1].equal(y[i].expr) {
			out.addOrigins(i, slices.Concat(left.origins[i], right.origins[i])...)
		}
		x[i].expr = both[0].as(t)
		y[i].expr = both[1]
		x[i].fallible = fallible
	}
	left, right = left.project(x), right.project(y)
	out.columns = left.columns
	compares := kind != tree.Union || !s.All
	if compares && !slices.EqualFunc(b.rowKeys(out, projected), exprsOf(out.under(projected)), expr.equal) {
		out.node = b.setOperationByKeys(kind, s.All, left, right)
	} else {
		out.node = &tree.SetOperation{Kind: kind, All: s.All, Left: left.node, Right: right.node}
	}
	return out
}

// rowKeys returns what the rows of r are compared by, as seen through an alias.
func (b *binder) rowKeys(r *relation, alias string) []expr {
	return lists.Map(exprsOf(r.under(alias)), b.distinctKey)
}

// setOperationByKeys is for values that may be equal and yet differ, as 1.0 and 1
// do. It compares their keys, and gives the values. Both sides have left's types.
func (b *binder) setOperationByKeys(kind tree.SetKind, all bool, left, right *relation) tree.Relation {
	values, keys := selectItems(exprsOf(left.under(projected))), b.rowKeys(left, projected)
	distinct := func(rows tree.Relation) tree.Relation {
		return tree.Select(&tree.Distinct{Input: rows, On: nodesOf(keys)}, values...)
	}
	if kind == tree.Union {
		return distinct(tree.As(tree.Unite(left.node, right.node), projected))
	}
	const other, serial = "s", "n"
	var matches []expr
	for i, key := range b.rowKeys(left, other) {
		matches = append(matches, compareNodes(tree.NotDistinct, key, keys[i]))
	}
	numbered := func(side *relation) tree.Relation {
		number := tree.Output{Name: serial, Value: numbering("row_number", tree.WindowSpec{Partition: nodesOf(keys)}).node}
		return selectOverWindows(side.as(projected), nil, append(slices.Clone(values), number))
	}
	first, second := left.node, right.node
	if all { // the nth of some equal rows matches the nth on the other side
		first, second = numbered(left), numbered(right)
		matches = append(matches, compareNodes(tree.Eq, columnOf(other, serial, int8Type), columnOf(projected, serial, int8Type)))
	}
	found := &tree.Exists{Query: tree.Select(tree.Where(&tree.Alias{Input: second, Name: other}, chain(true, matches).node))}
	kept := tree.Where(&tree.Alias{Input: first, Name: projected}, negatedIf(kind == tree.Except, derived(boolType, found)).node)
	if all {
		return tree.Select(kept, values...)
	}
	return distinct(kept)
}
