package bind

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
)

func (b *binder) subLink(n *pg.SubLink) expr {
	var x expr
	if n.Testexpr != nil {
		x = b.expr(n.Testexpr)
	}
	if c := b.level.clause; c == inDefault || c == inZone || c == inCheck || c == inUsing || c == inRowValue {
		b.unsupported("a subquery in %s", c)
	}
	r := b.countedSubquery(n)
	b.at = n.Location
	b.anchors++
	switch n.SubLinkType {
	case pg.SubLinkType_EXISTS_SUBLINK:
		return expr{node: &tree.Exists{Query: r.node}, dataType: boolType}
	case pg.SubLinkType_ANY_SUBLINK, pg.SubLinkType_ALL_SUBLINK:
		op := "="
		if len(n.OperName) > 0 {
			op, _ = builtinName(n.OperName)
		}
		return b.overSubquery(op, n.SubLinkType == pg.SubLinkType_ALL_SUBLINK, x, r)
	}
	if len(r.columns) != 1 {
		b.fail(sqlerr.SyntaxError, "subquery must return only one column")
	}
	if n.SubLinkType == pg.SubLinkType_ARRAY_SUBLINK {
		return b.arrayOfRows(r)
	}
	return r.asScalar()
}

func (r *relation) asScalar() expr {
	return expr{node: &tree.Subquery{Query: r.node, Typ: r.columns[0].tree()}, dataType: r.columns[0].dataType, scalar: r}
}

// subqueryRow binds a subquery of at most one row, and returns that row as a struct, and its columns.
func (b *binder) subqueryRow(n *pg.SubLink) (expr, []column) {
	r := b.countedSubquery(n)
	b.anchors++
	row := tree.Select(r.as(projected), tree.Output{Name: outputName(0), Value: recordOf(r.under(projected)).node})
	return expr{node: &tree.Subquery{Query: row}}, r.columns
}

func structField(row expr, columns []column, i int) expr {
	return named(columns[i].dataType, "struct_extract_at", row, integer(i+1))
}

// compareWithSubquery is (a, b) op (SELECT ...).
func (b *binder) compareWithSubquery(op string, x expr, n *pg.SubLink) expr {
	row, columns := b.subqueryRow(n)
	return b.shareRows([]expr{x, row}, func(a []expr) expr {
		fields := make([]column, len(columns))
		for i := range fields {
			fields[i].expr = structField(a[1], columns, i)
		}
		return b.operator(op, a[0], recordOf(fields))
	})
}

func (b *binder) arrayOfRows(r *relation) expr {
	t := b.scalarElement(r.columns[0].expr).array()
	return expr{node: &tree.ArraySubquery{Query: r.node, Typ: t.tree()}, dataType: t}
}

// overSubquery is x op ANY (subquery) or x op ALL (subquery).
func (b *binder) overSubquery(op string, all bool, x expr, r *relation) expr {
	left := []expr{x}
	if x.is(record) {
		left = exprsOf(x.parts)
	}
	membership := op == "=" && !all || op == "<>" && all
	switch {
	case len(r.columns) > len(left):
		b.fail(sqlerr.SyntaxError, "subquery has too many columns")
	case len(r.columns) < len(left) || len(left) == 0:
		b.fail(sqlerr.SyntaxError, "subquery has too few columns")
	case x.whole:
		b.unsupported("comparing a table's whole row with a subquery")
	case len(left) > 1 && !membership:
		b.unsupported("comparing a row with a subquery by anything but IN or NOT IN")
	case !isComparison(op):
		return b.overArray(op, all, left[0], b.arrayOfRows(r))
	}
	r = r.mapColumns(func(i int, e expr) expr {
		both := b.operands(op, left[i], e)
		left[i] = both[0]
		return both[1]
	})
	if membership {
		return negatedIf(all, inSubquery(left, r.node))
	}
	return expr{node: &tree.Quantified{Row: nodesOf(left), Op: tree.CompareOp(op), All: all, Query: r.node}, dataType: boolType}
}

// inSubquery is row IN (query).
func inSubquery(row []expr, query tree.Relation) expr {
	return expr{node: &tree.Quantified{Row: nodesOf(row), Op: tree.Eq, Query: query}, dataType: boolType}
}
