package bind

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
)

// This file names the columns of a result as PostgreSQL does.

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
