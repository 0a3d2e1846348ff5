package compile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"hyades/internal/base/lists"
	"hyades/internal/feature/rdf/function"
	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
)

// query returns a query's solutions, and the ORDER BY and LIMIT that are still to be applied to them as r.
func (c *compiler) query(q *syntax.Query) (r relation, ending string) {
	r = c.group(q.Where)
	columns, order := slices.Clone(q.Columns), slices.Clone(q.Order)
	if having := slices.Clone(q.Having); q.Grouped {
		g := &grouping{compiler: c}
		for i := range columns {
			columns[i].Expr = g.replace(columns[i].Expr)
		}
		for i := range order {
			order[i].Expr = g.replace(order[i].Expr)
		}
		having = lists.Map(having, g.replace)
		r = c.filter(g.apply(r, q.Keys), having)
	} else {
		r = c.filter(r, having)
	}
	if q.Values != nil {
		r = c.join(r, c.values(q.Values), false)
	}
	var kept []term.Term
	for _, b := range columns {
		kept = append(kept, b.Var)
		if b.Expr != nil {
			r = c.bind(r, b)
		}
	}
	if c.graph.IsVariable() {
		kept = append(kept, c.graph)
	}
	// It is cheaper to look up what is left, if the order allows.
	early := q.Distinct && !slices.ContainsFunc(order, func(o syntax.Ordering) bool { return !slices.Contains(kept, o.Term) })
	if early {
		r = c.distinct(r, kept)
	}
	r, keys := c.sortKeys(r, order)
	if q.Distinct && !early {
		place := c.fresh()
		r = c.extended(r, column{v: place, id: "row_number() OVER (ORDER BY " + keys + ")"})
		r = c.distinct(r, kept, column{v: place, id: "min(" + c.column(r, "r", place).id + ")"})
		keys = c.column(r, "r", place).id
	}
	if keys != "" {
		keys = " ORDER BY " + keys
	}
	switch {
	case q.Limit < 0 && q.Offset == 0:
		return r, keys
	case c.graph.IsVariable(): // each graph has its own
		last := q.Offset + q.Limit
		if q.Limit < 0 {
			last = 1 << 62
		}
		return r, fmt.Sprintf(" QUALIFY row_number() OVER (PARTITION BY %s%s) BETWEEN %d AND %d", c.column(r, "r", c.graph).id, keys, q.Offset+1, last)
	case q.Limit >= 0:
		keys += fmt.Sprint(" LIMIT ", q.Limit)
	}
	return r, keys + fmt.Sprint(" OFFSET ", q.Offset)
}

func (c *compiler) subquery(q *syntax.Query) relation {
	seed := c.seed
	defer func() { c.seed = seed }()
	c.seed = nil
	if q.Limit < 0 && q.Offset == 0 {
		q = new(*q)
		q.Order = nil
	}
	r, ending := c.query(q)
	columns := lists.Map(q.Columns, func(b syntax.Bind) column { return c.column(r, "r", b.Var) })
	if c.graph.IsVariable() {
		columns = append(columns, c.column(r, "r", c.graph))
	}
	return c.selecting(columns, "%s r%s", r.from, ending)
}

// named gives each expression a variable, unless it is one.
func (c *compiler) named(r relation, exprs []*syntax.Expr) (relation, []term.Term) {
	var binds []syntax.Bind
	vars := lists.Map(exprs, func(e *syntax.Expr) term.Term {
		if e.Term.IsVariable() {
			return e.Term
		}
		binds = append(binds, syntax.Bind{Var: c.fresh(), Expr: e})
		return binds[len(binds)-1].Var
	})
	return c.bind(r, binds...), vars
}

func (c *compiler) sortKeys(r relation, order []syntax.Ordering) (relation, string) {
	r, vars := c.named(r, lists.Map(order, func(o syntax.Ordering) *syntax.Expr { return o.Expr }))
	r = c.withTexts(r, vars)
	keys := make([]string, len(vars))
	for i, v := range vars {
		direction := " ASC NULLS FIRST"
		if order[i].Descending {
			direction = " DESC NULLS LAST"
		}
		keys[i] = c.column(r, "r", v).rank() + direction
	}
	return r, strings.Join(keys, ", ")
}

// rank sorts as the term does, given its whole text.
func (col column) rank() string {
	if col.integer && col.id != noID {
		return col.id
	}
	return function.Rank + "(" + col.token() + ")"
}

// distinct keeps some variables, and one of each solution. The others are aggregates.
func (c *compiler) distinct(r relation, vars []term.Term, others ...column) relation {
	r = c.withKeys(r, vars)
	var keys []string
	for _, v := range vars {
		col := c.column(r, "r", v)
		if col.computed {
			keys = append(keys, col.key())
		}
		if col.id != noID {
			keys = append(keys, col.id)
		}
		if col.text != "" {
			col.text = "max(" + col.text + ")"
		}
		others = append(others, col)
	}
	if keys == nil && len(others) == len(vars) {
		return c.selecting(others, "%s r LIMIT 1", r.from)
	}
	return c.selecting(others, "%s r GROUP BY %s", r.from, cmp.Or(strings.Join(keys, ", "), "()"))
}
