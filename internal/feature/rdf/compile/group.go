package compile

import (
	"slices"
	"strconv"

	"hyades/internal/base/lists"
	"hyades/internal/base/sqlerr"
	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
	"hyades/internal/query/tree"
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
	if l.rows == unit.rows && !optional {
		return r
	}
	l, r, conditions := c.compatible(l, r)
	return c.joinOn(l, r, optional, conditions)
}

func (c *compiler) joinOn(l, r relation, optional bool, conditions []tree.Scalar) relation {
	columns := lists.Map(variablesOf(l, r), func(v term.Term) column {
		a, b := c.column(l, "l", v), c.column(r, "r", v)
		b.maybe = b.maybe || optional
		switch {
		case b.id == noID, !a.maybe:
			return a
		case a.id == noID, !b.maybe:
			return b
		}
		either := column{v: v, id: tree.FirstNotNull(a.id, b.id)}
		either.binding = binding{maybe: true, whole: a.whole && b.whole, integer: a.integer && b.integer, computed: a.computed || b.computed}
		if a.text != nil || b.text != nil {
			either.text = tree.FirstNotNull(a.textOrNull(), b.textOrNull())
		}
		return either
	})
	kind := tree.InnerJoin
	if optional {
		kind = tree.LeftJoin
	}
	return c.project(columns, tree.JoinOn(l.as("l"), kind, r.as("r"), conditions...))
}

func (c *compiler) optional(l relation, g *syntax.Group) relation {
	r := c.parts(g)
	if !slices.ContainsFunc(g.Filters, func(e *syntax.Expr) bool { return !selfContained(e, r, l) }) {
		return c.join(l, c.filter(r, g.Filters), true)
	}
	// The filter needs both sides, so the pairs that pass it are joined back by the left's row numbers.
	row := c.fresh()
	l = c.share(c.numbered(l, row, tree.WindowSpec{}))
	r = c.filter(c.join(l, r, false), g.Filters)
	return c.joinOn(l, r, true, []tree.Scalar{equal(c.column(l, "l", row).id, c.column(r, "r", row).id)})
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
	var overlaps []tree.Scalar
	for _, v := range variablesOf(l) {
		if _, both := r.vars[v]; both && !syntax.Hidden(v) && !c.seeded(v) {
			a, b := c.column(l, "l", v), c.column(r, "r", v)
			overlaps = append(overlaps, equal(a.id, b.id))
			if !a.maybe && !b.maybe {
				overlaps = []tree.Scalar{tree.Bool(true)}
				break
			}
		}
	}
	if overlaps == nil {
		return l
	}
	l, r, conditions := c.compatible(l, r)
	excluded := tree.HasRow(r.as("r"), append(conditions, tree.Any(overlaps...))...)
	return c.project(c.columns(l, "l"), tree.Where(l.as("l"), &tree.Not{Arg: excluded}))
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
	aligned := lists.Map(branches, func(branch relation) tree.Relation {
		columns := lists.Map(vars, func(v term.Term) column {
			col := c.column(branch, "r", v)
			if merged.vars[v].hasText {
				col.text = col.textOrNull()
			}
			return col
		})
		return c.project(columns, branch.as("r")).rows
	})
	merged.rows = tree.Unite(aligned[0], aligned[1:]...)
	return merged
}

func (c *compiler) values(v *syntax.Values) relation {
	// The first field is for rows that have no variable.
	list := &tree.Values{Alias: "x", Fields: []tree.Field{{Name: unitOutput.Name, Type: tree.Integer}}}
	columns := make([]column, len(v.Vars))
	for i, name := range v.Vars {
		id, text := "i"+strconv.Itoa(i), "t"+strconv.Itoa(i)
		list.Fields = append(list.Fields, tree.Field{Name: id, Type: tree.Bigint}, tree.Field{Name: text, Type: tree.Varchar})
		columns[i] = column{binding{whole: true}, name, idColumn(list.Alias, id), textColumn(list.Alias, text)}
	}
	rows := v.Rows
	var condition tree.Scalar
	if rows == nil { // which SQL cannot list
		rows = [][]term.Term{make([]term.Term, len(v.Vars))}
		condition = tree.Bool(false)
	}
	for _, row := range rows {
		cells := []tree.Scalar{unitOutput.Value}
		for i, t := range row {
			col := c.constant("", t)
			columns[i].maybe = columns[i].maybe || col.maybe
			cells = append(cells, col.id, col.textOrNull())
		}
		list.Rows = append(list.Rows, cells)
	}
	return c.project(columns, tree.Where(list, condition))
}

// graphs returns the graphs that the active one may be, which are those that have a triple.
func (c *compiler) graphs() relation {
	graph := idColumn(quadAlias, "g")
	var columns []column
	if c.graph.IsVariable() {
		columns = []column{{v: c.graph, id: graph}}
	}
	active := tree.Where(tree.As(c.BySubject.Rows, quadAlias), c.inActiveGraph())
	return c.project(columns, tree.As(&tree.Distinct{Input: tree.Select(active, tree.Out("g", graph))}, quadAlias))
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
	value := c.column(r, "r", hidden)
	columns := slices.DeleteFunc(c.columns(r, "r"), func(col column) bool { return col.v == hidden || col.v == t })
	if !t.IsVariable() {
		return c.project(columns, tree.Where(r.as("r"), equal(value.id, c.id(t))))
	}
	var conditions []tree.Scalar
	other := c.column(r, "r", t)
	if !other.maybe {
		conditions = append(conditions, equal(value.id, other.id))
	} else if other.id != noID {
		conditions = append(conditions, unlessFalse(equal(value.id, other.id)))
	}
	if other.computed {
		conditions = append(conditions, noCollision(value, other, noText))
	}
	value.v = t
	return c.project(append(columns, value), tree.Where(r.as("r"), conditions...))
}
