package compile

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"hyades/internal/base/lists"
	"hyades/internal/feature/rdf/function"
	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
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
		i, g.aggregates = len(g.aggregates), append(g.aggregates, syntax.Bind{Var: g.fresh(), Expr: e})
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
	present := "true"
	if g.graph.IsVariable() {
		keys = append(keys, g.graph)
		if by == nil { // a graph without solutions has its one group too
			mark := g.fresh()
			r = g.join(g.graphs(), g.extended(r, column{v: mark, id: "1"}), true)
			present = g.column(r, "r", mark).id + " IS NOT NULL"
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
			ids := lists.Map(same, func(v term.Term) string { return g.column(r, "r", v).key() })
			r = g.extended(r, column{v: first, id: "row_number() OVER (PARTITION BY " + strings.Join(append(ids, noID), ", ") + ")"})
			counts += " AND " + g.column(r, "r", first).id + " = 1"
		}
		result := aggregate(b.Expr, g.column(r, "r", operands[i]), counts)
		result.v = b.Var
		if result.id == noID {
			computed = append(computed, b.Var)
		}
		results = append(results, result)
	}
	if results == nil {
		results = []column{{v: g.fresh(), id: "count(*)"}}
	}
	r = g.distinct(r, keys, results...)
	if by != nil && !slices.ContainsFunc(keys, func(v term.Term) bool { return r.vars[v] != g.column(unit, "", v).binding }) {
		r.from = strings.TrimSuffix(r.from, ")") + " HAVING count(*) > 0)" // its keys are never bound, but no rows make no group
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
			col.text = fmt.Sprintf("CASE WHEN %s BETWEEN %d AND %d THEN '0' || (%[1]s - %[4]s) ELSE %s(%s) END", col.id, term.Integers.First, term.Integers.Last, literal(term.Integers.Zero()), function.Addend, col.token())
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

// aggregate returns one over the rows that meet a condition. If it has no id, its text is a token.
func aggregate(e *syntax.Expr, x column, counts string) column {
	of := func(format string, args ...any) string {
		if counts == "true" {
			return fmt.Sprintf(format, args...)
		}
		return fmt.Sprintf(format, args...) + " FILTER (WHERE " + counts + ")"
	}
	token := func(whole bool, text string) column {
		computed := x.computed || !isOne(e.Op, "SAMPLE MIN MAX")
		return column{binding: binding{maybe: true, whole: whole, computed: computed}, id: noID, text: text}
	}
	switch e.Op {
	case "COUNT":
		what := x.id
		if e.Args == nil {
			what = "*"
		} else if e.Distinct {
			what = "DISTINCT " + x.key()
		}
		return column{binding: binding{integer: true}, id: literal(term.Integers.Zero()) + " + " + of("count(%s)", what)}
	case "SAMPLE":
		return token(x.whole, of("min(%s)", x.token()))
	case "MIN", "MAX":
		if x.integer {
			return column{binding: binding{maybe: true, integer: true}, id: of("%s(%s)", e.Op, x.id)}
		}
		return token(true, of("arg_%s(%s, %s)", e.Op, x.token(), x.rank()))
	case "GROUP_CONCAT":
		text := "substr(" + call(&syntax.Expr{Op: "STR", Args: []*syntax.Expr{{Term: "?1"}}}, x.token()) + ", 2)"
		return token(true, fmt.Sprintf(`CASE WHEN %s = %s THEN '"' || coalesce(%s, '') END`, of("count(%s)", text), of("count(%s)", x.id), of("string_agg(%s, %s)", text, textLiteral(e.Term.Value()))))
	}
	exact := fmt.Sprintf("CASE WHEN %s < '2' THEN TRY_CAST(substr(%[1]s, 2) AS DECIMAL(38, 18)) END", x.text)
	approximate := fmt.Sprintf("CASE WHEN %s >= '2' THEN CAST(substr(%[1]s, 2) AS DOUBLE) END", x.text)
	parts := []string{"coalesce(" + of("max(left(%s, 1))", x.text) + ", '0')", "coalesce(" + of("sum(%s)", exact) + ", 0)", "coalesce(" + of("sum(%s)", approximate) + ", 0)", "''"}
	if e.Op == "AVG" {
		parts[3] = of("count(*)")
	}
	finish := &syntax.Expr{Op: function.Total, Args: []*syntax.Expr{{Term: "?1"}, {Term: "?2"}, {Term: "?3"}, {Term: "?4"}}}
	return token(true, fmt.Sprintf("CASE WHEN %s + %s = %s THEN %s END", of("count(%s)", exact), of("count(%s)", approximate), of("count(*)"),
		call(finish, lists.Map(parts, func(part string) string { return `'"' || ` + part })...)))
}
