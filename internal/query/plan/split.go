package plan

import (
	"slices"

	"hyades/internal/base/lists"
)

// splitter turns a tree into fragments in one pass. Wanted columns flow down,
// and SQL flows up until rows have to move, where it becomes a fragment.
type splitter struct {
	*Query
	env Env
	// last is the highest column so far.
	last column
	// wanted counts, for each column, the operators above the current one that read it.
	wanted   map[column]int
	distinct map[column]float64
	// scanned and moved become the plan's Scanned and Cost.
	scanned, moved float64
	// recursing is set within the step of a recursion.
	recursing bool

	// stages lists the fragments and the CTEs, each after everything that it reads.
	stages []*stage
	ctes   map[*cte]*stage
	sent   map[sending]*stage
}

// Split plans q for tables that lie as env says.
func (q *Query) Split(env Env) *Plan {
	if q.unsupported != nil {
		return q.Gathering(env, q.unsupported)
	}
	s := &splitter{
		Query: q, env: env, last: q.last,
		wanted: map[column]int{}, distinct: map[column]float64{}, ctes: map[*cte]*stage{}, sent: map[sending]*stage{},
	}
	var p *Plan
	if shape := catchUnsupported(func() { p = s.plan() }); shape != nil {
		return q.Gathering(env, shape)
	}
	return p
}

func (s *splitter) plan() *Plan {
	defer s.want(exprsOf(s.root.cols)...)()
	r := s.root.split(s)
	streams := r.distribution == Partitioned
	if streams {
		r = s.send(r, s.root.cols, Gather, nil, scheme{})
	}
	s.addStage(r.once(), exprsOf(s.root.cols), Result)
	p := &Plan{Fragments: s.assemble(), Scanned: s.scanned, Cost: s.moved}
	p.ByZone = streams && len(p.Fragments) == 2 && len(s.root.cols) > 0 && s.oneLayout(p.Fragments[0])
	return p
}

func (s *splitter) oneLayout(f *Fragment) bool {
	var layouts []scheme
	for _, t := range f.Tables {
		if s.env.Tables[t.ID].Distribution == Partitioned {
			layouts = append(layouts, scheme{layout: t.Layout})
		}
	}
	return len(lists.Unique(layouts)) == 1
}

func (s *splitter) newColumn() column {
	s.last++
	return s.last
}

// alias names a FROM item and its columns.
func (s *splitter) alias(item term, cols []column) expr {
	if len(cols) == 0 {
		return format("%s AS %s", item, s.newColumn())
	}
	return format("%s AS %s(%s)", item, s.newColumn(), commas(cols))
}

// want marks the columns of exprs as wanted, until release is called.
func (s *splitter) want(exprs ...expr) (release func()) {
	add := func(n int) {
		for _, e := range exprs {
			for _, c := range e.columns() {
				s.wanted[c] += n
			}
		}
	}
	add(1)
	return func() { add(-1) }
}

// input splits a node for a parent that reads exprs from it.
func (s *splitter) input(n node, exprs ...expr) rel {
	defer s.want(exprs...)()
	return n.split(s)
}

// live returns the columns of r that something above still reads.
func (s *splitter) live(r rel) []column {
	return slices.DeleteFunc(slices.Clone(r.cols), func(c column) bool { return s.wanted[c] == 0 })
}

func (s *splitter) liveDefs(defs []def) ([]def, []expr) {
	// An unnest that nothing reads still multiplies the rows.
	defs = slices.DeleteFunc(slices.Clone(defs), func(d def) bool { return s.wanted[d.column] == 0 && !d.expr.calls("unnest") })
	exprs := make([]expr, len(defs))
	for i, d := range defs {
		exprs[i] = d.expr
	}
	return defs, exprs
}

func (n *scan) split(s *splitter) rel {
	source := s.env.Tables[n.table.ID]
	r := rel{distribution: source.Distribution, rows: max(float64(source.Rows), 1)}
	var items []def
	for i, stored := range StoredColumns(n.table) {
		if c := n.cols[i]; s.wanted[c] > 0 {
			items = append(items, def{c, word(stored.Name).sql()})
			r.cols = append(r.cols, c)
			s.distinct[c] = r.rows
			if d := source.Distinct[stored.ID]; d > 0 {
				s.distinct[c] = float64(d)
			}
		}
	}
	r.from = format("(SELECT %s FROM %s AS t)", selectList(items), placeholder(n.table.ID.Placeholder()))
	if r.distribution == Partitioned {
		r.raw = append(r.raw, n.table)
		s.scanned += r.rows
		p := partitioning{scheme: scheme{layout: n.table.Layout}}
		if n.table.ZoneBy != "" {
			p.zonedBy = n.table.ID
		}
		for _, i := range zoneKey(n.table) {
			p.keys = append(p.keys, []string{n.cols[i].String()})
		}
		if p.keys != nil {
			r.parts = []partitioning{p}
		}
	}
	return r.step("scan %s", n.table.Name)
}

func (n *generator) split(s *splitter) rel {
	r := rel{from: s.alias(n.item, n.cols), cols: n.cols, rows: n.rows}
	if n.in != nil {
		in := s.input(n.in, n.item)
		in.from = format("(%s CROSS JOIN %s)", in.from, r.from)
		in.cols = slices.Concat(in.cols, n.cols)
		in.rows *= fanOut
		r = in
	} else if !n.item.within(nil) {
		unsupported("a correlation that the engine kept")
	}
	if n.item.volatile() {
		r = r.once()
	}
	return r
}

func (n *filter) split(s *splitter) rel {
	if j, ok := n.in.(*join); ok {
		if simpler := s.withoutMarker(n, j); simpler != nil {
			return simpler.split(s)
		}
		if j.reorderable() && !slices.ContainsFunc(n.conds, expr.volatile) {
			return s.innerJoins(n)
		}
	}
	in := s.input(n.in, n.conds...)
	r := s.where(in, n.conds)
	if _, ok := n.in.(*scan); ok && r.distribution == Partitioned {
		s.scanned -= in.rows - r.rows
	}
	return r
}

func (s *splitter) where(r rel, conds []expr) rel {
	clause := format(" WHERE %s", and(conds))
	if slices.ContainsFunc(conds, expr.volatile) {
		r = r.once()
		clause = format("%s OFFSET 0", clause) // or the engine would pull it above a join
	}
	r.rows = max(r.rows*s.selectivity(conds), 1)
	return r.wrap(s.live(r), nil, clause)
}

func (n *project) split(s *splitter) rel {
	defs, exprs := s.liveDefs(n.defs)
	r := s.input(n.in, exprs...)
	if len(defs) == 0 {
		return r
	}
	for _, d := range defs {
		switch {
		case d.expr.volatile():
			r = r.once()
		case !d.expr.calls("unnest"):
			r.parts = s.equate(r.parts, d.expr, d.column.sql())
			s.distinct[d.column] = s.values(d.expr, r.rows)
		}
	}
	if slices.ContainsFunc(exprs, func(e expr) bool { return e.calls("unnest") }) {
		r.rows *= fanOut
	}
	return r.wrap(s.live(r), defs)
}

func (n *window) split(s *splitter) rel {
	defs, exprs := s.liveDefs(n.defs)
	if len(defs) == 0 {
		return n.in.split(s)
	}
	release := s.want(exprs...)
	r := s.bringTogether(n.in.split(s).once(), n.partition)
	release()
	return r.wrap(s.live(r), defs).step("window")
}

func orderBy(by []expr) expr {
	if len(by) == 0 {
		return nil
	}
	return format(" ORDER BY %s", commas(by))
}

func (n *order) split(s *splitter) rel {
	if n.by == nil && n.limit < 0 && n.offset == 0 {
		r := n.in.split(s) // OFFSET 0 only keeps the optimizer from moving expressions across it
		return r.wrap(s.live(r), nil, word(" OFFSET 0"))
	}
	release := s.want(n.by...)
	r := n.in.split(s)
	what := "sort"
	if n.limit >= 0 {
		what = "limit"
		if n.by != nil {
			what = "top-N"
		}
	}
	if r.distribution == Partitioned && n.limit >= 0 {
		most := n.limit + n.offset
		r = r.wrap(s.live(r), nil, orderBy(n.by), format(" LIMIT %s", number(most))).step("partial %s", what)
		r.rows = min(r.rows, float64(most)*float64(s.env.Nodes))
		r.raw = nil
	}
	r = s.gather(r).once()
	release()
	clauses := []term{orderBy(n.by)}
	if n.limit >= 0 {
		clauses = append(clauses, format(" LIMIT %s", number(n.limit)))
		r.rows = max(min(r.rows, float64(n.limit)), 1)
	}
	if n.offset > 0 {
		clauses = append(clauses, format(" OFFSET %s", number(n.offset)))
	}
	return r.wrap(s.live(r), nil, clauses...).step("%s", what)
}

func (n *firstOfEach) split(s *splitter) rel {
	keys := exprsOf(n.keys)
	defer s.want(slices.Concat(keys, n.by)...)()
	pick := func(r rel, copies float64) rel {
		r.cols = s.live(r)
		r.from = format("(SELECT DISTINCT ON (%s) %s FROM %s%s)", commas(keys), commas(r.cols), r.from, orderBy(n.by))
		r.rows = min(r.rows, s.groups(keys, r.rows)*copies)
		r.raw = nil
		return r
	}
	r := n.in.split(s).once()
	if !s.together(r, keys) {
		r = s.bringTogether(pick(r, float64(s.env.Nodes)).step("partial distinct"), keys)
	}
	return pick(r, 1).step("distinct")
}
