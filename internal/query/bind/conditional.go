package bind

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

// guard starts a construct that evaluates some of its parts for only some rows, and returns what ends it.
func (l *level) guard() (end func()) {
	l.guards++
	return func() { l.guards-- }
}

func (b *binder) caseExpr(n *pg.CaseExpr) expr {
	defer b.level.guard()()
	var subject expr
	sets := b.level.setCalls
	if n.Arg != nil {
		subject = b.settled(b.expr(n.Arg))
	}
	var tests []expr
	results := []expr{b.untyped(constant{null: true})} // ELSE comes first, and so has the first say in the type
	for _, arm := range n.Args {
		tests = append(tests, b.expr(arm.GetCaseWhen().Expr))
		results = append(results, b.expr(arm.GetCaseWhen().Result))
	}
	if n.Defresult != nil {
		results[0] = b.expr(n.Defresult)
	}
	b.refuseSets("CASE", sets)
	results, t := b.unify("CASE", results)
	write := func(shared []expr) expr {
		var parts []expr
		for i, test := range tests {
			if n.Arg != nil {
				test = b.compare("=", shared[0], test)
			}
			b.spend(test.size() + 16*shared[0].size())
			parts = append(parts, b.argument("CASE/WHEN", test, boolType), results[i+1])
		}
		return when(t, append(parts, results[0])...)
	}
	switch {
	case n.Arg == nil:
		return write([]expr{{}})
	case allMovable(slices.Concat(tests, results)):
		return b.shareRows([]expr{subject}, write)
	case subject.volatile && len(tests) > 1:
		b.unsupported("CASE on a volatile value, with a subquery, a window or a volatile function in an arm,")
	}
	return write([]expr{subject})
}

func (b *binder) coalesce(n *pg.CoalesceExpr) expr {
	defer b.level.guard()()
	sets := b.level.setCalls
	args, t := b.unify("COALESCE", b.exprs(n.Args))
	b.refuseSets("COALESCE", sets)
	last := len(args) - 1
	if !slices.ContainsFunc(args[1:], expr.mayFail) || slices.ContainsFunc(args[:last], func(e expr) bool { return !e.repeatable() }) {
		return called(t, tree.Coalesce, args...)
	}
	// The engine may evaluate a later argument of COALESCE early, but not a branch of CASE.
	var parts []expr
	for _, e := range args[:last] {
		parts = append(parts, isTest(e, tree.IsNotNull), e)
	}
	return when(t, append(parts, args[last])...)
}

// mayFail is false for a constant and for a column, which are safe to evaluate for any row.
func (e expr) mayFail() bool { return e.constant == nil && !e.isColumn() }

// refuseSets fails if a set-returning call has been bound since there were so many.
func (b *binder) refuseSets(construct string, before int) {
	if b.level.setCalls > before {
		b.unsupported("a set-returning function in %s", construct)
	}
}

// extreme is GREATEST or LEAST.
func (b *binder) extreme(n *pg.MinMaxExpr) expr {
	name := strings.TrimPrefix(n.Op.String(), "IS_")
	args, t := b.unify(name, b.exprs(n.Args))
	b.sortKey(args[0])
	if t.pad != ownPadding || t.Array {
		return named(t, name, args...)
	}
	// Equal values may differ in their padding, and the first of them is taken.
	return b.share([]expr{b.list(t.array(), args)}, func(shared []expr) expr {
		aggregate := map[string]string{"GREATEST": "list_max", "LEAST": "list_min"}[name]
		return b.expand(t, "list_extract($1, list_position($2, "+aggregate+"($2)))", shared[0], b.sortKey(shared[0]))
	})
}

func (b *binder) nullIf(x, y expr) expr {
	t, ok := comparedAs([]expr{x, y})
	// The result has the type that the = operator takes on its left, and some take two types.
	mixed := x.isInteger() && t.isInteger() || x.isFloat() || x.category() == schema.TimestampTZ
	if ok && !mixed && !x.sameBase(t) {
		x = b.convert(x, t)
	}
	return b.share([]expr{x, y}, func(a []expr) expr {
		return when(x.dataType, b.compare("=", a[0], a[1]), untypedNull, a[0])
	})
}
