package bind

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
)

func isComparison(op string) bool {
	return slices.Contains([]string{"=", "<>", "<", "<=", ">", ">="}, op)
}

func (b *binder) operatorExpr(n *pg.A_Expr) expr {
	op, _ := builtinName(n.Name)
	if n.Lexpr == nil {
		return b.operator(op, b.expr(n.Rexpr))
	}
	x := b.expr(n.Lexpr)
	switch n.Kind {
	case pg.A_Expr_Kind_AEXPR_IN:
		return b.quantified(op, op == "<>", x, b.exprs(n.Rexpr.GetList().Items))
	case pg.A_Expr_Kind_AEXPR_OP_ANY, pg.A_Expr_Kind_AEXPR_OP_ALL:
		return b.overArray(op, n.Kind == pg.A_Expr_Kind_AEXPR_OP_ALL, x, b.expr(n.Rexpr))
	case pg.A_Expr_Kind_AEXPR_BETWEEN, pg.A_Expr_Kind_AEXPR_NOT_BETWEEN, pg.A_Expr_Kind_AEXPR_BETWEEN_SYM, pg.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM:
		bounds := b.exprs(n.Rexpr.GetList().Items)
		return negatedIf(strings.HasPrefix(op, "NOT"), b.between(x, bounds[0], bounds[1], strings.HasSuffix(op, "SYMMETRIC")))
	case pg.A_Expr_Kind_AEXPR_DISTINCT, pg.A_Expr_Kind_AEXPR_NOT_DISTINCT:
		return negatedIf(n.Kind == pg.A_Expr_Kind_AEXPR_DISTINCT, b.same(x, b.expr(n.Rexpr)))
	case pg.A_Expr_Kind_AEXPR_NULLIF:
		return b.nullIf(x, b.expr(n.Rexpr))
	}
	if link := n.Rexpr.GetSubLink(); x.is(record) && link.GetSubLinkType() == pg.SubLinkType_EXPR_SUBLINK {
		return b.compareWithSubquery(op, x, link)
	}
	return b.operator(op, x, b.expr(n.Rexpr))
}

// comparedAs returns the type in which values are compared with each other.
func comparedAs(list []expr) (dataType, bool) {
	t, misfit := commonBase(list)
	has := func(kinds ...schema.Kind) bool {
		return slices.ContainsFunc(list, func(e expr) bool { return e.is(kinds...) })
	}
	switch {
	case t.isReg() && !has(unknown) && !slices.ContainsFunc(list, func(e expr) bool { return coercionOf(e.dataType, oidType) != implicit }):
		return oidType, true
	case t.is(schema.Float4) && has(schema.Int2, schema.Int4, schema.Int8, schema.Numeric):
		t = float8Type
	case t.isString() && (has(schema.Text) || !has(schema.Char)):
		t = textType
	case t.isString():
		t = of(schema.Char)
	}
	return t, misfit == nil && t.Kind != schema.JSON && t.Kind != record
}

// operands converts values so that the engine's comparison of them is PostgreSQL's.
func (b *binder) operands(op string, list ...expr) []expr {
	t, ok := comparedAs(list)
	if !ok {
		b.noRule(op, list[:2], true, false)
	}
	var converted []expr
	switch t.Kind {
	case schema.Numeric:
		converted = b.comparable(b.convertAll(t, list))
	case schema.Char: // their lengths need not agree
		converted = b.convertAll(t, list)
	default:
		converted, _ = b.unifyAs(t, list)
	}
	for i, e := range converted {
		if op != "=" && op != "<>" {
			converted[i] = b.sortKey(e)
		} else {
			converted[i] = b.distinctKey(e)
		}
		b.noteConversion(list[i], converted[i])
	}
	return converted
}

func (b *binder) compare(op string, x, y expr) expr {
	if x.is(record) && y.is(record) {
		return b.compareRows(op, x, y)
	}
	if e, ok := b.compareEstimated(op, x, y); ok {
		return e
	}
	both := b.operands(op, x, y)
	e := compareNodes(tree.CompareOp(op), both[0], both[1])
	if (x.Array || y.Array) && op != "=" && op != "<>" {
		return opaque(e) // the optimizer would make two bounds a BETWEEN, which takes no lists
	}
	e.equijoin = op == "=" && x.constant == nil && y.constant == nil
	return e
}

func (b *binder) pairs(x, y expr, f func(x, y expr) expr) []expr {
	if len(x.parts) != len(y.parts) || len(x.parts) == 0 {
		b.fail(sqlerr.SyntaxError, "unequal number of entries in row expressions")
	}
	list := make([]expr, len(x.parts))
	for i := range list {
		list[i] = f(x.parts[i].expr, y.parts[i].expr)
	}
	return list
}

// compareRows goes field by field, because the engine takes NULL fields for equal.
func (b *binder) compareRows(op string, x, y expr) expr {
	if whole := x.whole || y.whole; whole && (op == "=" || op == "<>") {
		return negatedIf(op == "<>", b.same(x, y))
	} else if whole {
		b.unsupported("comparing a table's whole row by %s", op)
	}
	if op == "=" || op == "<>" {
		equal := b.pairs(x, y, func(x, y expr) expr { return b.compare("=", x, y) })
		return negatedIf(op == "<>", allOf(equal))
	}
	n := len(b.pairs(x, y, func(x, _ expr) expr { return x }))
	return b.share(exprsOf(slices.Concat(x.parts, y.parts)), func(a []expr) expr {
		var parts []expr
		size := 0
		for i := range n - 1 {
			differ := isTest(b.compare("=", a[i], a[n+i]), tree.IsNotTrue)
			result := b.compare(op[:1], a[i], a[n+i])
			parts = append(parts, differ, result)
			size += differ.size() + result.size()
			b.spend(size)
		}
		last := b.compare(op, a[n-1], a[2*n-1])
		if n == 1 {
			return last
		}
		return when(boolType, append(parts, last)...)
	})
}

// same is IS NOT DISTINCT FROM.
func (b *binder) same(x, y expr) expr {
	switch {
	case x.is(record) && y.is(record):
		return allOf(b.pairs(x, y, b.same))
	case y.is(unknown) && y.isNull() && y.constant.param == 0:
		return isTest(x, tree.IsNull)
	}
	both := b.operands("=", x, y)
	return compareNodes(tree.NotDistinct, both[0], both[1])
}

func (b *binder) between(x, low, high expr, symmetric bool) expr {
	if !symmetric && !x.is(record) && !x.Array && !low.Array && !high.Array {
		lower, upper := b.operands(">=", x, low), b.operands("<=", x, high)
		if lower[0].equal(upper[0]) && x.repeatable() {
			return derived(boolType, &tree.Between{Arg: lower[0].node, Low: lower[1].node, High: upper[1].node}, x, low, high)
		}
	}
	within := func(x, low, high expr) expr {
		return allOf([]expr{b.compare(">=", x, low), b.compare("<=", x, high)})
	}
	if !symmetric && x.repeatable() {
		return within(x, low, high)
	}
	return b.shareRows([]expr{x, low, high}, func(a []expr) expr {
		if symmetric {
			return anyOf([]expr{within(a[0], a[1], a[2]), within(a[0], a[2], a[1])})
		}
		return within(a[0], a[1], a[2])
	})
}

// shareRows is share for arguments that may be records, whose fields must stay known.
func (b *binder) shareRows(args []expr, body func([]expr) expr) expr {
	var flat []expr
	for _, e := range args {
		if e.is(record) {
			flat = append(flat, exprsOf(e.parts)...)
		} else {
			flat = append(flat, e)
		}
	}
	return b.share(flat, func(flat []expr) expr {
		next := func() (e expr) {
			e, flat = flat[0], flat[1:]
			return e
		}
		return body(lists.Map(args, func(e expr) expr {
			if e.is(record) {
				row := recordOf(lists.Map(e.parts, func(c column) column { return column{c.name, next()} }))
				row.whole = e.whole
				return row
			}
			return next()
		}))
	})
}

// quantified is x op ANY or ALL of a list that is known now, which includes IN and NOT IN.
func (b *binder) quantified(op string, all bool, x expr, list []expr) expr {
	if len(list) == 0 {
		return boolean(all)
	}
	whole, membership := append([]expr{x}, list...), "="
	if all {
		membership = "<>"
	}
	// The engine may turn IN into a chain of ORs, which would evaluate x again.
	if t, ok := comparedAs(whole); ok && !x.volatile && op == membership {
		if len(list) > 1 && (t.is(schema.Float8) || x.is(schema.Varchar) && !slices.ContainsFunc(list, func(e expr) bool { return e.is(schema.Char) })) {
			t, _ = commonBase(whole) // PostgreSQL gives a list one type before it compares
			whole, _ = b.unifyAs(t, whole)
		}
		if e, long := b.asSubquery(whole[0], whole[1:]); long {
			return negatedIf(all, e)
		}
		whole = b.operands(op, whole...)
		if e, long := b.asListSearch(whole[0], whole[1:]); long {
			return negatedIf(all, e)
		}
		return negatedIf(all, derived(boolType, &tree.In{Arg: whole[0].node, List: nodesOf(whole[1:])}, whole...))
	}
	if x.is(record) && op == membership {
		if e, long := b.asSubquery(x, list); long {
			return negatedIf(all, e)
		}
	}
	return b.shareRows(whole, func(a []expr) expr {
		tests := lists.Map(a[1:], func(y expr) expr {
			b.spend(a[0].size())
			return b.predicate(op, a[0], y)
		})
		return chain(all, tests)
	})
}

func (b *binder) predicate(op string, x, y expr) expr {
	e := b.operator(op, x, y)
	if !e.is(schema.Bool) {
		b.fail(sqlerr.WrongObjectType, "op ANY/ALL (array) requires operator to yield boolean")
	}
	return e
}

// overArray is x op ANY (array) or x op ALL (array).
func (b *binder) overArray(op string, all bool, x, array expr) expr {
	if array.is(unknown) {
		t := b.settled(x).dataType
		if t.is(schema.Varchar) {
			t = textType
		}
		array = b.resolve(array, t.array())
	}
	if !array.Array {
		b.fail(sqlerr.WrongObjectType, "op ANY/ALL (array) requires array on right side")
	}
	if array.parts != nil {
		if x.is(unknown) {
			x = b.resolve(x, array.element())
		}
		list := exprsOf(array.parts)
		if x.is(schema.Float4) && array.Kind != schema.Float4 {
			x = b.convert(x, float8Type)
		}
		return b.quantified(op, all, x, list)
	}
	return b.share([]expr{x, array}, func(a []expr) expr {
		tests := b.mapArray(a[1], func(element expr) expr { return negatedIf(all, b.predicate(op, a[0], element)) })
		return negatedIf(all, b.expand(boolType, "CASE WHEN list_contains($1, true) THEN true WHEN list_count($1) = len($1) THEN false END", tests))
	})
}

func (b *binder) logical(n *pg.BoolExpr) expr {
	word := strings.TrimSuffix(n.Boolop.String(), "_EXPR")
	bind := func(arg *pg.Node) expr { return b.argument(word, b.expr(arg), boolType) }
	if word == "NOT" {
		return negatedIf(true, bind(n.Args[0]))
	}
	if word == "OR" {
		defer b.level.guard()()
	}
	operands := flattened(nil, n)
	if len(operands) <= shortChain {
		operands = n.Args // a bracketed part may be a key of GROUP BY
	}
	return chain(word == "AND", lists.Map(operands, bind))
}

func (b *binder) nullTest(n *pg.NullTest) expr {
	test := tree.IsNull
	if n.Nulltesttype == pg.NullTestType_IS_NOT_NULL {
		test = tree.IsNotNull
	}
	e := b.expr(n.Arg)
	if !e.is(record) {
		return isTest(e, test)
	}
	tests := lists.Map(e.parts, func(c column) expr { return isTest(c.expr, test) })
	return allOf(append(tests, boolean(true)))
}

func (b *binder) booleanTest(n *pg.BooleanTest) expr {
	test := strings.ReplaceAll(n.Booltesttype.String(), "_", " ")
	return isTest(b.argument(test, b.expr(n.Arg), boolType), tree.Test(strings.Replace(test, "UNKNOWN", "NULL", 1)))
}
