package compile

import (
	"slices"
	"strconv"

	"hyades/internal/base/lists"
	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
	"hyades/internal/query/tree"
)

// modifiers are a query's ORDER BY, LIMIT and OFFSET. They read its solutions as r.
type modifiers struct {
	order []tree.SortKey
	// limit is negative if there is none.
	limit, offset int64
	// graph is set if each of its values has its own limit and offset.
	graph tree.Scalar
}

// apply returns some outputs of the solutions that are kept, in order.
func (m modifiers) apply(solutions tree.Relation, outputs []tree.Output) tree.Relation {
	limited := m.limit >= 0 || m.offset != 0
	if limited && m.graph != nil {
		last := m.offset + m.limit
		if m.limit < 0 {
			last = 1 << 62
		}
		rows, number := rowNumbers(solutions, tree.WindowSpec{Partition: []tree.Scalar{m.graph}, Order: m.order})
		return tree.Select(tree.Where(rows, tree.InRange(number, m.offset+1, last)), outputs...)
	}

	// The keys follow the outputs until the rows have been sorted.
	withKeys, keys := slices.Clone(outputs), slices.Clone(m.order)
	for i, key := range m.order {
		name := "key" + strconv.Itoa(i)
		withKeys = append(withKeys, tree.Out(name, key.Value))
		keys[i].Value = &tree.Column{Name: name, Typ: key.Value.Type()}
	}
	rows := tree.Select(solutions, withKeys...)
	if len(keys) > 0 {
		rows = &tree.Sort{Input: rows, Keys: keys}
	}
	if limited {
		limit := &tree.Limit{Input: rows, Offset: tree.Num(m.offset)}
		if m.limit >= 0 {
			limit.Count = tree.Num(m.limit)
		}
		rows = limit
	}
	if len(keys) > 0 {
		rows = tree.Pick(rows, rows.Columns()[:len(outputs)]...)
	}
	return rows
}

// query returns a query's solutions, and what is still to be applied to them.
func (c *compiler) query(q *syntax.Query) (relation, modifiers) {
	r := c.group(q.Where)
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
		r = c.numbered(r, place, tree.WindowSpec{Order: keys})
		r = c.distinct(r, kept, column{v: place, id: tree.Min(c.column(r, "r", place).id)})
		keys = []tree.SortKey{{Value: c.column(r, "r", place).id}}
	}
	m := modifiers{order: keys, limit: q.Limit, offset: q.Offset}
	if c.graph.IsVariable() {
		m.graph = c.column(r, "r", c.graph).id
	}
	return r, m
}

func (c *compiler) subquery(q *syntax.Query) relation {
	seed := c.seed
	defer func() { c.seed = seed }()
	c.seed = nil
	if q.Limit < 0 && q.Offset == 0 {
		q = new(*q)
		q.Order = nil
	}
	r, modifiers := c.query(q)
	columns := lists.Map(q.Columns, func(b syntax.Bind) column { return c.column(r, "r", b.Var) })
	if c.graph.IsVariable() {
		columns = append(columns, c.column(r, "r", c.graph))
	}
	list, vars := c.outputs(columns)
	return c.step(modifiers.apply(r.as("r"), list), vars)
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

func (c *compiler) sortKeys(r relation, order []syntax.Ordering) (relation, []tree.SortKey) {
	r, vars := c.named(r, lists.Map(order, func(o syntax.Ordering) *syntax.Expr { return o.Expr }))
	r = c.withTexts(r, vars)
	keys := make([]tree.SortKey, len(vars))
	for i, v := range vars {
		// An unbound variable is the least value.
		direction := tree.Direction{Descending: order[i].Descending, NullsFirst: !order[i].Descending}
		keys[i] = tree.SortKey{Value: c.column(r, "r", v).rank(), Direction: direction}
	}
	return r, keys
}

// rank sorts as the term does, given its whole text.
func (col column) rank() tree.Scalar {
	if col.integer && col.id != noID {
		return col.id
	}
	return rank.Call(tree.Varchar, col.token())
}

// distinct groups solutions by some variables, and keeps those and some aggregates.
func (c *compiler) distinct(r relation, vars []term.Term, aggregates ...column) relation {
	r = c.withKeys(r, vars)
	groups := &tree.Aggregate{Input: r.as("r")}
	columns := slices.Clone(aggregates)
	for i, v := range vars {
		col := c.column(r, "r", v)
		if col.computed {
			groups.Keys = append(groups.Keys, tree.Out("key"+strconv.Itoa(i), col.key()))
		}
		if col.text != nil {
			col.text = tree.Max(col.text)
		}
		columns = append(columns, col)
	}
	list, bound := c.outputs(columns)
	for _, output := range list {
		if _, isID := output.Value.(*tree.Column); isID {
			groups.Keys = append(groups.Keys, output)
		} else {
			groups.Calls = append(groups.Calls, output)
		}
	}
	if len(groups.Keys) == 0 && len(aggregates) == 0 { // none is bound, so all solutions are alike
		return c.step(tree.First(tree.Select(groups.Input, list...), 1), bound)
	}
	return c.step(groups, bound)
}
