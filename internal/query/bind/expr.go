package bind

import (
	"fmt"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
)

// expr is a bound expression: a node of the tree, with its PostgreSQL type and what else the binder knows of it.
// The node has exactly the engine type of that dataType, except that a DECIMAL may be wider.
type expr struct {
	node tree.Scalar
	dataType
	// constant is set when the value is known now.
	constant *constant
	// parts are the fields of a record, or the elements of an array when they are known now.
	parts []column
	// whole marks a record that is a table's row, in which NULL fields compare as equal.
	whole bool
	// estimate is set on some wide NUMERIC values, and division on those that are a quotient of fixed ones.
	estimate *estimate
	division *division
	// scalar is the query of a scalar subquery.
	scalar *relation
	// equijoin marks an = of which neither side is a constant.
	equijoin bool
	// rate marks 1+x and 1-x.
	rate bool
	// hidden marks a table's column that * leaves out.
	hidden bool
	// movable says that it may be evaluated twice, or inside a lambda.
	movable bool
	// volatile is set, by binder.expr, on one that holds a volatile call.
	volatile bool
	// fallible is set in the same way on one that may raise an error, and on a subquery's column that it computes.
	fallible bool
	// setReturning and windowed are set in the same way on one that holds such a call of its own query.
	setReturning, windowed bool
}

// column is an expression with a name.
type column struct {
	name string
	expr
}

func commas(list []string) string { return strings.Join(list, ", ") }

func exprsOf(columns []column) []expr {
	return lists.Map(columns, func(c column) expr { return c.expr })
}

func nodesOf(list []expr) []tree.Scalar {
	return lists.Map(list, func(e expr) tree.Scalar { return e.node })
}

func allMovable(list []expr) bool {
	return !slices.ContainsFunc(list, func(e expr) bool { return !e.movable })
}

// equal reports whether two expressions are the same to the engine. Their PostgreSQL types may differ.
func (e expr) equal(other expr) bool { return tree.Equal(e.node, other.node) }

// size is about how many bytes of SQL e will be printed as.
func (e expr) size() int { return tree.Size(e.node) }

// isColumn reports whether e only reads a column or a lambda's variable.
func (e expr) isColumn() bool {
	switch e.node.(type) {
	case *tree.Column, *tree.Variable:
		return true
	}
	return false
}

// expr binds an expression. In a grouped query, one that equals a key becomes that key.
// What the expression holds, such as a volatile call, shows in how the binder's counters move while it is bound.
func (b *binder) expr(node *pg.Node) expr {
	if e, ok := b.standIns[node]; ok {
		return e
	}
	b.enter()
	level, at, anchors, volatile, risks := b.level, b.at, b.anchors, b.volatile, b.risks
	ungrouped, setCalls, windowCalls := len(level.ungrouped), level.setCalls, level.windowCalls
	e := b.dispatch(node)
	b.noteRisk(node, e)
	e.movable = b.anchors == anchors
	e.volatile = b.volatile > volatile
	if key, ok := level.key(e); ok {
		e = key
		level.ungrouped = level.ungrouped[:ungrouped]
	}
	e.fallible = e.fallible || b.risks > risks
	e.setReturning = level.setCalls > setCalls
	e.windowed = level.windowCalls > windowCalls
	b.at = at
	b.leave(e.node)
	return e
}

func (b *binder) exprs(nodes []*pg.Node) []expr { return lists.Map(nodes, b.expr) }

func (b *binder) dispatch(node *pg.Node) expr {
	switch n := node.GetNode().(type) {
	case *pg.Node_AConst:
		b.at = n.AConst.Location
		return b.literal(n.AConst)
	case *pg.Node_ParamRef:
		b.at = n.ParamRef.Location
		return b.param(int(n.ParamRef.Number))
	case *pg.Node_ColumnRef:
		b.at = n.ColumnRef.Location
		return b.columnRef(n.ColumnRef)
	case *pg.Node_TypeCast:
		b.at = max(n.TypeCast.Location, n.TypeCast.TypeName.Location)
		return b.typeCast(n.TypeCast)
	case *pg.Node_AExpr:
		b.at = n.AExpr.Location
		return b.operatorExpr(n.AExpr)
	case *pg.Node_BoolExpr:
		b.at = n.BoolExpr.Location
		return b.logical(n.BoolExpr)
	case *pg.Node_NullTest:
		return b.nullTest(n.NullTest)
	case *pg.Node_BooleanTest:
		b.at = n.BooleanTest.Location
		return b.booleanTest(n.BooleanTest)
	case *pg.Node_CaseExpr:
		b.at = n.CaseExpr.Location
		return b.caseExpr(n.CaseExpr)
	case *pg.Node_CoalesceExpr:
		b.at = n.CoalesceExpr.Location
		return b.coalesce(n.CoalesceExpr)
	case *pg.Node_MinMaxExpr:
		b.at = n.MinMaxExpr.Location
		return b.extreme(n.MinMaxExpr)
	case *pg.Node_FuncCall:
		b.at = n.FuncCall.Location
		return b.funcCall(n.FuncCall)
	case *pg.Node_SqlvalueFunction:
		b.at = n.SqlvalueFunction.Location
		return b.valueFunction(n.SqlvalueFunction)
	case *pg.Node_GroupingFunc:
		b.at = n.GroupingFunc.Location
		return b.groupingFunc(n.GroupingFunc)
	case *pg.Node_SubLink:
		b.at = n.SubLink.Location
		return b.subLink(n.SubLink)
	case *pg.Node_AArrayExpr:
		b.at = n.AArrayExpr.Location
		return b.arrayOf(b.exprs(n.AArrayExpr.Elements))
	case *pg.Node_AIndirection:
		return b.indirection(n.AIndirection)
	case *pg.Node_RowExpr:
		b.at = n.RowExpr.Location
		return b.rowExpr(n.RowExpr)
	case *pg.Node_CollateClause:
		b.at = n.CollateClause.Location
		return b.collate(n.CollateClause)
	case *pg.Node_SetToDefault:
		b.at = n.SetToDefault.Location
		b.fail(sqlerr.SyntaxError, "DEFAULT is not allowed in this context")
	}
	b.unsupported("%s", describeNode(node))
	return expr{}
}

// describeNode names a construct that has no translation.
func describeNode(node *pg.Node) string {
	name := strings.TrimPrefix(fmt.Sprintf("%T", node.GetNode()), "*pg_query.Node_")
	switch {
	case strings.HasPrefix(name, "Json"):
		return "SQL/JSON syntax (" + name + ")"
	case strings.HasPrefix(name, "Xml") || name == "RangeTableFunc":
		return "XML"
	case name == "CurrentOfExpr":
		return "WHERE CURRENT OF"
	}
	return "this syntax (" + name + ")"
}

func (b *binder) collate(n *pg.CollateClause) expr {
	e := b.expr(n.Arg)
	if !e.element().isString() && !e.is(unknown) {
		b.fail(sqlerr.DatatypeMismatch, "collations are not supported by type %s", e.name())
	}
	// All of these sort by code point, as the engine does.
	if name, _ := builtinName(n.Collname); !slices.Contains([]string{"C", "POSIX", "default", "ucs_basic", "pg_c_utf8", "C.utf8", "C.UTF-8"}, name) {
		b.unsupported(`collation "%s"`, name)
	}
	return e
}

func (b *binder) rowExpr(n *pg.RowExpr) expr {
	var fields []column
	for _, arg := range n.Args {
		if columns, ok := b.star(arg); ok {
			fields = append(fields, lists.Map(columns, b.use)...)
		} else {
			fields = append(fields, column{expr: b.expr(arg)})
		}
	}
	for i := range fields {
		fields[i].name = fmt.Sprintf("f%d", i+1)
	}
	return recordOf(fields)
}

func recordOf(fields []column) expr {
	e := named(of(record), "row", exprsOf(fields)...)
	e.parts = fields
	return e
}
