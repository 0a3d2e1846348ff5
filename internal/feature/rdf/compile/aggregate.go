package compile

import (
	"reflect"
	"slices"
	"strings"

	"hyades/internal/base/lists"
	"hyades/internal/feature/rdf/function"
	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
	"hyades/internal/query/tree"
)

// grouping gathers a query's aggregates, each under a hidden variable.
type grouping struct {
	*compiler
	aggregates []syntax.Bind
}

// replace returns an expression with those variables in place of its aggregates.
func (g *grouping) replace(e *syntax.Expr) *syntax.Expr {
	if e == nil {
		return nil
	} else if !e.IsAggregate() {
		return &syntax.Expr{Term: e.Term, Op: e.Op, Args: append([]*syntax.Expr(nil), lists.Map(e.Args, g.replace)...), Group: e.Group}
	}
	i := slices.IndexFunc(g.aggregates, func(b syntax.Bind) bool { return reflect.DeepEqual(b.Expr, e) })
	if i < 0 {
		i = len(g.aggregates)
		g.aggregates = append(g.aggregates, syntax.Bind{Var: g.fresh(), Expr: e})
	}
	return &syntax.Expr{Term: g.aggregates[i].Var}
}

func (g *grouping) apply(r relation, by []syntax.Bind) relation {
	visible := slices.DeleteFunc(variablesOf(r), syntax.Hidden)
	var keys []term.Term
	for _, key := range by {
		if key.Var == "" {
			key.Var = g.fresh()
		}
		keys = append(keys, key.Var)
		if key.Expr != nil {
			r = g.bind(r, key)
		}
	}
	r, arguments := g.arguments(r)
	r, operands := g.operands(r, arguments)
	var present tree.Scalar // nil if every row is a solution
	if g.graph.IsVariable() {
		keys = append(keys, g.graph)
		if by == nil { // a graph without solutions has its one group too
			mark := g.fresh()
			r = g.join(g.graphs(), g.extended(r, column{v: mark, id: tree.Num(1)}), true)
			present = &tree.Is{Arg: g.column(r, "r", mark).id, Test: tree.IsNotNull}
		}
	}
	var results []column
	var computed []term.Term
	for i, b := range g.aggregates {
		counts := present
		if b.Expr.Distinct && (b.Expr.Args == nil || isOne(b.Expr.Op, "SUM AVG GROUP_CONCAT")) {
			same, first := []term.Term{arguments[i]}, g.fresh()
			if b.Expr.Args == nil {
				same = visible
			}
			same = slices.Concat(keys, same)
			r = g.withKeys(r, same)
			ids := lists.Map(same, func(v term.Term) tree.Scalar { return g.column(r, "r", v).key() })
			r = g.numbered(r, first, tree.WindowSpec{Partition: ids})
			counts = tree.All(counts, equal(g.column(r, "r", first).id, tree.Num(1)))
		}
		result := aggregate(b.Expr, g.column(r, "r", operands[i]), counted{counts})
		result.v = b.Var
		if result.id == noID {
			computed = append(computed, b.Var)
		}
		results = append(results, result)
	}
	// Keys that are never bound are not grouped by, and yet no rows must make no group.
	keysUnbound := by != nil && !slices.ContainsFunc(keys, func(v term.Term) bool { return g.column(r, "r", v).binding != unbound })
	size := g.fresh()
	if results == nil || keysUnbound {
		results = append(results, column{v: size, id: tree.CountRows()})
	}
	r = g.distinct(r, keys, results...)
	if keysUnbound {
		r.rows = tree.Where(r.as("r"), tree.Cmp(g.column(r, "r", size).id, tree.Gt, tree.Num(0)))
	}
	return g.identified(r, computed)
}

// arguments gives each aggregate's argument a variable.
func (g *grouping) arguments(r relation) (relation, []term.Term) {
	return g.named(r, lists.Map(g.aggregates, func(b syntax.Bind) *syntax.Expr {
		if b.Expr.Args == nil {
			return &syntax.Expr{Term: "?#none"}
		}
		return b.Expr.Args[0]
	}))
}

// operands returns the variables that the aggregates read. That of a sum has an addend as its text.
func (g *grouping) operands(r relation, arguments []term.Term) (relation, []term.Term) {
	vars := slices.Clone(arguments)
	var texts []term.Term
	var addends []column
	for i, b := range g.aggregates {
		countsKeys := b.Expr.Op == "COUNT" && b.Expr.Distinct && r.vars[vars[i]].computed
		if isOne(b.Expr.Op, "MIN MAX GROUP_CONCAT") || countsKeys {
			texts = append(texts, vars[i])
		} else if col := g.column(r, "r", vars[i]); isOne(b.Expr.Op, "SUM AVG") {
			integer := tree.Subtract.Call(tree.Bigint, col.id, idConstant(term.Integers.Zero()))
			col.text = tree.If(inClass(col.id, term.Integers), prefixed("0", integer), addend.Call(tree.Varchar, col.token()))
			vars[i] = g.fresh()
			col.v = vars[i]
			addends = append(addends, col)
		}
	}
	if addends != nil {
		r = g.extended(r, addends...)
	}
	return g.withTexts(r, texts), vars
}

// counted makes aggregates over the rows that meet a condition, or over all rows if that is nil.
type counted struct{ condition tree.Scalar }

func (rows counted) call(name string, t tree.Type, args ...tree.Scalar) *tree.AggregateCall {
	return &tree.AggregateCall{Name: name, Args: args, Filter: rows.condition, Typ: t}
}

func (rows counted) count(args ...tree.Scalar) *tree.AggregateCall {
	return rows.call("count", tree.Bigint, args...)
}

// aggregate returns an aggregate of x over some rows. If it has no id, its text is a token.
func aggregate(e *syntax.Expr, x column, rows counted) column {
	token := func(whole bool, text tree.Scalar) column {
		computed := x.computed || !isOne(e.Op, "SAMPLE MIN MAX")
		return column{binding: binding{maybe: true, whole: whole, computed: computed}, id: noID, text: text}
	}
	switch e.Op {
	case "COUNT":
		count := rows.count(x.id)
		if e.Args == nil {
			count = rows.count()
		} else if e.Distinct {
			count = rows.count(x.key())
			count.Distinct = true
		}
		return column{binding: binding{integer: true}, id: tree.Add.Call(tree.Bigint, idConstant(term.Integers.Zero()), count)}
	case "SAMPLE":
		return token(x.whole, rows.call("min", tree.Varchar, x.token()))
	case "MIN", "MAX":
		name := strings.ToLower(e.Op)
		if x.integer {
			return column{binding: binding{maybe: true, integer: true}, id: rows.call(name, tree.Bigint, x.id)}
		}
		return token(true, rows.call("arg_"+name, tree.Varchar, x.token(), x.rank()))
	case "GROUP_CONCAT":
		return token(true, concatenation(x, e.Term.Value(), rows))
	}
	return token(true, total(x.text, e.Op == "AVG", rows))
}

// concatenation is GROUP_CONCAT. It is an error if any value has no STR.
func concatenation(x column, separator string, rows counted) tree.Scalar {
	str := &syntax.Expr{Op: "STR", Args: []*syntax.Expr{{Term: "?1"}}}
	text := afterFirst.Call(tree.Varchar, call(str, x.token()))
	joined := rows.call("string_agg", tree.Varchar, text, textConstant(separator))
	return tree.If(equal(rows.count(text), rows.count(x.id)), prefixed(`"`, tree.FirstNotNull(joined, tree.String(""))), nil)
}

// total is SUM or AVG of some values of function.Addend. It is an error if any is not a number.
// The engine adds up the exact and the approximate ones apart, and function.Total puts them together.
func total(addends tree.Scalar, average bool, rows counted) tree.Scalar {
	firstApproximate := tree.String("2") // in the order of promotion
	digits := afterFirst.Call(tree.Varchar, addends)
	exact := tree.If(tree.Cmp(addends, tree.Lt, firstApproximate), tree.TryCast(digits, tree.Decimal(38, 18)), nil)
	approximate := tree.If(tree.Cmp(addends, tree.Ge, firstApproximate), tree.CastTo(digits, tree.Double), nil)
	sum := func(values tree.Scalar) tree.Scalar {
		return tree.FirstNotNull(rows.call("sum", values.Type(), values), tree.Num(0))
	}
	promotion := tree.FirstNotNull(rows.call("max", tree.Varchar, firstChar.Call(tree.Varchar, addends)), tree.String("0"))
	var divisor tree.Scalar = tree.String("")
	if average {
		divisor = rows.count()
	}
	parts := lists.Map([]tree.Scalar{promotion, sum(exact), sum(approximate), divisor}, func(part tree.Scalar) tree.Scalar { return prefixed(`"`, part) })
	finish := &syntax.Expr{Op: function.Total, Args: []*syntax.Expr{{Term: "?1"}, {Term: "?2"}, {Term: "?3"}, {Term: "?4"}}}
	numbers := tree.Add.Call(tree.Bigint, rows.count(exact), rows.count(approximate))
	return tree.If(equal(numbers, rows.count()), call(finish, parts...), nil)
}
