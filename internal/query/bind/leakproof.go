package bind

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
)

// An expression is leakproof, as PostgreSQL says, if no row can make it raise an error. This file
// lists the few that are known to be. Every other one is a risk to the rows that a view hides.

// mayRaise counts a risk, unless the engine is sure to apply every filter first. It is for the select
// list of the statement, and for windows. An aggregate may be moved beneath a join, but no further.
func (b *binder) mayRaise() {
	l := b.level
	switch {
	case l.outermost && (l.clause == selectList || l.clause == groupBy):
	case b.dependent == 0 && l.clause == inWindow:
	case b.dependent == 0 && l.clause == inAggregate:
		b.aggregateRisks++
	default:
		b.risks++
	}
}

// noteRisk looks at one node that has been bound, and not at those within it.
func (b *binder) noteRisk(node *pg.Node, e expr) {
	link, call := node.GetSubLink(), node.GetFuncCall()
	switch {
	case e.isEvaluated():
	case link != nil:
		if link.SubLinkType == pg.SubLinkType_EXPR_SUBLINK || link.SubLinkType == pg.SubLinkType_ARRAY_SUBLINK ||
			len(link.OperName) > 0 && !namesComparison(link.OperName) {
			b.risks++ // it is a join, wherever it is written
		}
	case call != nil && kindOf(call) != scalarRule && !returnsSet(call):
		if b.dependent > 0 {
			b.risks++
		}
	case node.GetGroupingFunc() != nil:
	default:
		if _, ok := b.leakproofOperands(node); !ok {
			b.mayRaise()
		}
	}
}

// noteConversion counts a risk unless one value has become another in a way that cannot fail.
// A date may be too late for a timestamp, and a timestamp for a time zone.
func (b *binder) noteConversion(from, to expr) {
	switch {
	case to.constant != nil || from.equal(to):
	case from.isString() && to.isString():
	case (from.isInteger() || from.isFloat()) && (to.isInteger() || to.isFloat()):
	case to.is(schema.Numeric) && !to.wide() && from.isInteger() && to.held.whole() >= integerDigits[from.Kind]:
	case to.is(schema.Numeric) && !to.wide() && from.is(schema.Numeric) && !from.wide() && to.held.whole() >= from.held.whole():
	default:
		b.mayRaise()
	}
}

// isEvaluated reports whether e is a constant, or an array of them.
func (e expr) isEvaluated() bool {
	return e.constant != nil || e.Array && e.parts != nil && !slices.ContainsFunc(e.parts, func(c column) bool { return c.constant == nil })
}

func namesComparison(name []*pg.Node) bool {
	op, _ := builtinName(name)
	return isComparison(op)
}

// leakproofOperands returns the operands of a node that is leakproof if they
// are, and if converting them is. Its operands' types cannot change the answer.
func (b *binder) leakproofOperands(node *pg.Node) ([]*pg.Node, bool) {
	switch n := node.GetNode().(type) {
	case *pg.Node_ColumnRef, *pg.Node_AConst, *pg.Node_ParamRef:
		return nil, true
	case *pg.Node_BoolExpr:
		return n.BoolExpr.Args, true
	case *pg.Node_NullTest:
		return []*pg.Node{n.NullTest.Arg}, true
	case *pg.Node_BooleanTest:
		return []*pg.Node{n.BooleanTest.Arg}, true
	case *pg.Node_RowExpr:
		return n.RowExpr.Args, true
	case *pg.Node_AExpr:
		operands := []*pg.Node{n.AExpr.Lexpr, n.AExpr.Rexpr}
		if list := n.AExpr.Rexpr.GetList(); list != nil { // IN or BETWEEN
			return append(operands[:1], list.Items...), true
		}
		return operands, n.AExpr.Lexpr != nil && (namesComparison(n.AExpr.Name) || b.isPlainLike(n.AExpr))
	}
	return nil, false
}

// isPlainLike recognizes LIKE and ILIKE with a pattern that is known, and does not end in an escape.
func (b *binder) isPlainLike(n *pg.A_Expr) bool {
	if n.Kind != pg.A_Expr_Kind_AEXPR_LIKE && n.Kind != pg.A_Expr_Kind_AEXPR_ILIKE {
		return false
	}
	if i := int(n.Rexpr.GetParamRef().GetNumber()); 0 < i && i <= len(b.env.Params) {
		pattern, _ := b.param(i).known()
		return !strings.HasSuffix(pattern, `\`)
	}
	pattern := n.Rexpr.GetAConst().GetSval()
	return pattern != nil && !strings.HasSuffix(pattern.Sval, `\`)
}

// conditionLeaves are what the leakproof operators of a condition are applied to.
type conditionLeaves struct {
	// constants are the same for every row, but may yet fail, as 1 / 0 does.
	columns, constants []*pg.Node
}

// findLeaves reports whether a condition has only leakproof operators, columns and constants.
func (b *binder) findLeaves(node *pg.Node, leaves *conditionLeaves) bool {
	if column := node.GetColumnRef(); column != nil {
		leaves.columns = append(leaves.columns, node)
		return column.Fields[len(column.Fields)-1].GetAStar() == nil
	}
	if operands, ok := b.leakproofOperands(node); ok && len(operands) > 0 {
		return !slices.ContainsFunc(operands, func(operand *pg.Node) bool { return !b.findLeaves(operand, leaves) })
	}
	leaves.constants = append(leaves.constants, node)
	return isSmallConstant(node)
}

// smallFunctions have no effect, and no result large enough to run out of memory, which TRY would not catch.
var smallFunctions = strings.Fields("now transaction_timestamp statement_timestamp date date_trunc date_part extract timezone " +
	"make_date make_interval make_timestamp to_date to_timestamp lower upper current_setting")

// isSmallConstant recognizes what queries compare their columns with, such as current_date - 7.
func isSmallConstant(root *pg.Node) bool {
	small := true
	eachNode(root, func(node *pg.Node) {
		switch n := node.Node.(type) {
		case *pg.Node_AConst, *pg.Node_ParamRef, *pg.Node_SqlvalueFunction, *pg.Node_TypeCast, *pg.Node_AArrayExpr, *pg.Node_String_:
		case *pg.Node_AExpr:
			op, _ := builtinName(n.AExpr.Name)
			small = small && slices.Contains([]string{"+", "-", "*", "/"}, op)
		case *pg.Node_FuncCall:
			name, _ := builtinName(n.FuncCall.Funcname)
			small = small && slices.Contains(smallFunctions, name)
		default:
			small = false
		}
	})
	return small
}
