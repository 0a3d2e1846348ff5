package compile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"hyades/internal/base/lists"
	"hyades/internal/base/sqlerr"
	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
)

func (c *compiler) group(g *syntax.Group) relation { return c.filter(c.parts(g), g.Filters) }

// parts returns a group's solutions before its filters. They bind the active graph, if that is a variable.
func (c *compiler) parts(g *syntax.Group) relation {
	r := unit
	if c.seed != nil {
		r = *c.seed
	} else if c.graph.IsVariable() && !startsInGraph(g) {
		r = c.graphs()
	}
	for _, part := range g.Parts {
		switch p := part.(type) {
		case syntax.Triples:
			r = c.triples(r, p)
		case syntax.Optional:
			r = c.optional(r, p.Group)
		case syntax.Minus:
			r = c.minus(r, c.group(p.Group))
		case syntax.Union:
			r = c.join(r, c.union(lists.Map(p, c.group)), false)
		case syntax.Graph:
			r = c.join(r, c.inGraph(p), false)
		case syntax.Bind:
			r = c.bind(r, p)
		case *syntax.Values:
			r = c.join(r, c.values(p), false)
		case *syntax.Query:
			r = c.join(r, c.subquery(p), false)
		case syntax.Service:
			panic(failure{sqlerr.Unsupported("SERVICE").WithHint("A query reads only this cluster's graphs.")})
		}
	}
	return r
}

func startsInGraph(g *syntax.Group) bool {
	if len(g.Parts) > 0 {
		switch g.Parts[0].(type) {
		case syntax.Triples, syntax.Union, *syntax.Query:
			return true
		}
	}
	return false
}

func (c *compiler) join(l, r relation, optional bool) relation {
	if l.from == unit.from && !optional {
		return r
	}
	l, r, conditions := c.compatible(l, r)
	return c.joinOn(l, r, optional, conditions)
}

func (c *compiler) joinOn(l, r relation, optional bool, conditions []string) relation {
	columns := lists.Map(variablesOf(l, r), func(v term.Term) column {
		a, b := c.column(l, "l", v), c.column(r, "r", v)
		b.maybe = b.maybe || optional
		switch {
		case b.id == noID, !a.maybe:
			return a
		case a.id == noID, !b.maybe:
			return b
		}
		either := column{binding{maybe: true, whole: a.whole && b.whole, integer: a.integer && b.integer, computed: a.computed || b.computed}, v, "coalesce(" + a.id + ", " + b.id + ")", ""}
		if a.text+b.text != "" {
			either.text = "coalesce(" + cmp.Or(a.text, noText) + ", " + cmp.Or(b.text, noText) + ")"
		}
		return either
	})
	kind := "JOIN"
	if optional {
		kind = "LEFT JOIN"
	}
	return c.selecting(columns, "%s l %s %s r ON %s", l.from, kind, r.from, all(conditions))
}

func (c *compiler) optional(l relation, g *syntax.Group) relation {
	r := c.parts(g)
	if !slices.ContainsFunc(g.Filters, func(e *syntax.Expr) bool { return !selfContained(e, r, l) }) {
		return c.join(l, c.filter(r, g.Filters), true)
	}
	// The filter needs both sides, so the pairs that pass it are joined back by the left's row numbers.
	row := c.fresh()
	l = c.share(c.extended(l, column{v: row, id: "row_number() OVER ()"}))
	r = c.filter(c.join(l, r, false), g.Filters)
	return c.joinOn(l, r, true, []string{c.column(l, "l", row).id + " = " + c.column(r, "r", row).id})
}

// selfContained reports whether an expression has one value in a relation, whatever that is joined with in another.
func selfContained(e *syntax.Expr, r, other relation) bool {
	contained := true
	e.Walk(func(e *syntax.Expr) bool {
		b, bound := r.vars[e.Term]
		_, outside := other.vars[e.Term]
		contained = contained && e.Group == nil && (!outside || bound && !b.maybe)
		return true
	})
	return contained
}

func (c *compiler) minus(l, r relation) relation {
	var overlaps []string
	for _, v := range variablesOf(l) {
		if _, both := r.vars[v]; both && !syntax.Hidden(v) && !c.seeded(v) {
			a, b := c.column(l, "l", v), c.column(r, "r", v)
			overlaps = append(overlaps, a.id+" = "+b.id)
			if !a.maybe && !b.maybe {
				overlaps = []string{"true"}
				break
			}
		}
	}
	if overlaps == nil {
		return l
	}
	l, r, conditions := c.compatible(l, r)
	return c.selecting(c.columns(l, "l"), "%s l WHERE NOT EXISTS (SELECT 1 FROM %s r WHERE %s AND (%s))", l.from, r.from, all(conditions), strings.Join(overlaps, " OR "))
}

func (c *compiler) seeded(v term.Term) (found bool) {
	if c.seed != nil {
		_, found = c.seed.vars[v]
	}
	return found
}

func (c *compiler) union(branches []relation) relation {
	if len(branches) == 1 {
		return branches[0]
	}
	vars := variablesOf(branches...)
	merged := relation{vars: map[term.Term]binding{}}
	for _, v := range vars {
		b := binding{whole: true, integer: true}
		for _, branch := range branches {
			col := c.column(branch, "", v)
			b = binding{b.maybe || col.maybe, b.hasText || col.hasText, b.whole && col.whole, b.integer && col.integer, b.computed || col.computed}
		}
		merged.vars[v] = b
	}
	merged.from = "(" + strings.Join(lists.Map(branches, func(branch relation) string {
		return c.selecting(lists.Map(vars, func(v term.Term) column {
			col := c.column(branch, "r", v)
			if merged.vars[v].hasText {
				col.text = cmp.Or(col.text, noText)
			}
			return col
		}), "%s r", branch.from).from
	}), " UNION ALL ") + ")"
	return merged
}

func (c *compiler) values(v *syntax.Values) relation {
	columns := make([]column, len(v.Vars))
	for i, name := range v.Vars {
		columns[i] = column{binding{whole: true}, name, fmt.Sprint("x.i", i), fmt.Sprint("x.t", i)}
	}
	rows, condition := v.Rows, "true"
	if rows == nil {
		rows, condition = [][]term.Term{make([]term.Term, len(v.Vars))}, "false"
	}
	names := "unit"
	texts := lists.Map(rows, func(row []term.Term) string {
		text := "(1"
		for i, t := range row {
			col := c.constant("", t)
			columns[i].maybe, text = columns[i].maybe || col.maybe, text+", "+col.id+", "+cmp.Or(col.text, noText)
		}
		return text + ")"
	})
	for i := range v.Vars {
		names += fmt.Sprintf(", i%d, t%[1]d", i)
	}
	return c.selecting(columns, "(VALUES %s) x(%s) WHERE %s", strings.Join(texts, ", "), names, condition)
}

// graphs returns the graphs that the active one may be, which are those that have a triple.
func (c *compiler) graphs() relation {
	var columns []column
	if c.graph.IsVariable() {
		columns = []column{{v: c.graph, id: "q.g"}}
	}
	return c.selecting(columns, "(SELECT DISTINCT q.g FROM %s q WHERE %s) q", c.BySubject.From, c.inActiveGraph("q"))
}

func (c *compiler) inGraph(g syntax.Graph) relation {
	outer, seed := c.graph, c.seed
	defer func() { c.graph, c.seed = outer, seed }()
	c.graph = g.Name
	if !g.Name.IsVariable() {
		r := c.group(g.Group)
		if len(g.Parts) == 0 || !isPlain(g.Parts[0]) {
			r = c.join(r, c.graphs(), false)
		}
		return r
	}
	c.graph = c.fresh()
	if seed != nil {
		c.seed = new(c.join(*seed, c.graphs(), false))
	}
	return c.equate(c.group(g.Group), c.graph, g.Name)
}

// isPlain reports whether a part is a basic graph pattern without paths.
func isPlain(part syntax.Part) bool {
	triples, ok := part.(syntax.Triples)
	return ok && !slices.ContainsFunc(triples, func(t syntax.Triple) bool { return t.Path != nil })
}

// equate keeps the solutions in which a hidden variable matches a term or another variable, which takes its place.
func (c *compiler) equate(r relation, hidden, t term.Term) relation {
	if r.vars[t].computed {
		r = c.withTexts(r, []term.Term{hidden, t})
	}
	value, condition := c.column(r, "r", hidden), "true"
	columns := slices.DeleteFunc(c.columns(r, "r"), func(col column) bool { return col.v == hidden || col.v == t })
	if !t.IsVariable() {
		condition = value.id + " = " + c.id(t)
	} else {
		other := c.column(r, "r", t)
		if !other.maybe {
			condition = value.id + " = " + other.id
		} else if other.id != noID {
			condition = "coalesce(" + value.id + " = " + other.id + ", true)"
		}
		if other.computed {
			condition += " AND " + notTwins(value, other, noText)
		}
		value.v = t
		columns = append(columns, value)
	}
	return c.selecting(columns, "%s r WHERE %s", r.from, condition)
}
