package plan

import (
	"slices"

	"hyades/internal/base/lists"
)

// Sales by customer, with each customer's name and address, need not carry that text
// through a partial aggregate and over the network. The sales are added up by the
// customer's key, and one node joins the customers to the sums.

// lateJoin is an aggregate's input, cut in two.
type lateJoin struct {
	early, late node
	// link is the one condition between them, and keys are what the early rows are grouped by.
	link expr
	keys []column
}

// lateJoinOf looks for a replicated table that only describes the groups, which are about as many as its rows.
func (s *splitter) lateJoinOf(n *aggregate, calls []aggregateCall) (lateJoin, bool) {
	inputs, conds := flatten(n.in)
	var read []column
	for _, c := range calls {
		if c.name == "GROUPING" {
			continue
		}
		if !c.mergeable() || c.distinct || c.expr.volatile() {
			return lateJoin{}, false
		}
		read = append(read, c.expr.columns()...)
	}
	if s.recursing || !slices.ContainsFunc(inputs, s.scansPartitioned) || slices.ContainsFunc(conds, s.types.mayRaise) {
		return lateJoin{}, false
	}
	var whole []*scan // a filter would make the join worth doing early
	for _, in := range inputs {
		if t, ok := in.(*scan); ok && s.env.Tables[t.table.ID].Distribution == Replicated && !overlap(t.cols, read) {
			whole = append(whole, t)
		}
	}
	slices.SortStableFunc(whole, func(a, b *scan) int { return int(s.env.Tables[b.table.ID].Rows - s.env.Tables[a.table.ID].Rows) })
	i := slices.IndexFunc(whole, func(t *scan) bool { return s.describes(t, n.keys) })
	if i < 0 {
		return lateJoin{}, false
	}
	late, cols := []node{whole[i]}, whole[i].cols
	for _, t := range whole { // such as the customers' nations
		both := slices.Concat(cols, t.cols)
		if t != whole[i] && !slices.ContainsFunc(conds, func(c expr) bool { return overlap(c.columns(), t.cols) && !c.within(both) }) {
			late = append(late, t)
			cols = both
		}
	}
	return s.cut(n, inputs, conds, late, cols)
}

func (s *splitter) scansPartitioned(n node) bool {
	if f, ok := n.(*filter); ok {
		n = f.in
	}
	t, ok := n.(*scan)
	return ok && s.env.Tables[t.table.ID].Distribution == Partitioned
}

// describes reports whether keys have text from a table, and one of its columns that all but identifies a row.
func (s *splitter) describes(t *scan, keys []column) bool {
	var text, identity bool
	source := s.env.Tables[t.table.ID]
	for i, stored := range StoredColumns(t.table) {
		if slices.Contains(keys, t.cols[i]) {
			text = text || stored.Type == "VARCHAR"
			identity = identity || 2*source.Distinct[stored.ID] >= source.Rows
		}
	}
	return text && identity
}

// cut parts the late inputs, which have cols, from the others, if one equality of columns is all that joins them.
func (s *splitter) cut(n *aggregate, inputs []node, conds []expr, late []node, cols []column) (lateJoin, bool) {
	var earlyConds, lateConds, links []expr
	for _, c := range conds {
		switch {
		case !overlap(c.columns(), cols):
			earlyConds = append(earlyConds, c)
		case c.within(cols):
			lateConds = append(lateConds, c)
		default:
			links = append(links, c)
		}
	}
	if len(links) != 1 {
		return lateJoin{}, false
	}
	eq, isEquality := links[0].asEquality()
	_, plainA := s.types.uncast(eq.a).asColumn()
	_, plainB := s.types.uncast(eq.b).asColumn()
	early := slices.DeleteFunc(slices.Clone(inputs), func(in node) bool { return slices.Contains(late, in) })
	keys := slices.DeleteFunc(lists.Unique(slices.Concat(n.keys, links[0].columns())), func(c column) bool { return slices.Contains(cols, c) })
	return lateJoin{joined(early, earlyConds), joined(late, lateConds), links[0], keys}, isEquality && plainA && plainB
}

// joined is the inverse of flatten.
func joined(inputs []node, conds []expr) node {
	n := inputs[0]
	for _, in := range inputs[1:] {
		n = &join{kind: innerJoin, left: n, right: in}
	}
	if len(conds) == 0 {
		return n
	}
	return &filter{in: n, conds: conds}
}

// aggregateEarly aggregates in part, joins, and finishes. A partial row that matches twice counts twice, as its own rows would have.
func (s *splitter) aggregateEarly(n *aggregate, calls []aggregateCall, j lateJoin, shared []expr) rel {
	defer s.want(j.link)()
	r, late, on := j.early.split(s), j.late.split(s), []expr{j.link}
	// Rows without a match go first if they are many, or if they could fail the query.
	if s.values(j.link, r.rows) > 2*late.rows ||
		slices.ContainsFunc(calls, func(c aggregateCall) bool { return s.types.mayRaise(c.expr[0].kids) || s.types.mayRaise(c.filter) }) {
		r = s.join(&join{kind: semiJoin, conds: on}, r, late)
	}
	phases, _ := s.twoPhases(n, r, calls) // every call is mergeable
	r = s.groupInPart(r, j.keys, phases.partial).step("partial aggregate")
	defer s.want(exprsOf(r.cols)...)()
	if r.rows <= gatherLimit && !s.together(r, exprsOf(j.keys)) {
		r = s.gather(r)
	}
	r = s.join(&join{kind: innerJoin, conds: on}, r, late)
	return s.group(n, s.bringTogether(r, shared), phases.final).step("final aggregate")
}
