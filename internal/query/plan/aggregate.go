package plan

import (
	"slices"

	"hyades/internal/base/lists"
	"hyades/internal/base/quote"
)

// mergers gives, for an aggregate whose partial results are results, the format that merges them.
var mergers = map[string]string{
	"count": "CAST(coalesce(sum(%s), 0) AS BIGINT)", "count_star": "CAST(coalesce(sum(%s), 0) AS BIGINT)",
	"sum": "sum(%s)", "min": "min(%s)", "max": "max(%s)", "any_value": "any_value(%s)",
	"bool_and": "bool_and(%s)", "bool_or": "bool_or(%s)", "real_sum": "real_sum(%s)",
	"moments": "merge_moments(%s)", "co_moments": "merge_moments(%s)",
	"bit_and": "bit_and(%s)", "bit_or": "bit_or(%s)", "bit_xor": "bit_xor(%s)",
	"group_concat": "group_concat(%s)", // the binder's name for a string_agg whose order does not matter
}

// stateful lists the aggregates whose partial results travel as the engine's own states.
var stateful = []string{"avg", "favg", "fsum", "kahan_sum", "approx_count_distinct"}

// repeatable lists the aggregates that do not depend on the order of their rows.
var repeatable = []string{"count", "count_star", "min", "max", "bool_and", "bool_or", "GROUPING"}

// aggregateCall is the call that defines one of an aggregate's columns.
type aggregateCall struct {
	def
	*call
	args              []expr
	distinct, ordered bool
}

func callOf(d def) aggregateCall {
	t := d.expr[0]
	c := aggregateCall{def: d, call: t.call, distinct: t.kids.startsWith("DISTINCT")}
	args := t.kids
	if c.distinct {
		args = args[1:]
	}
	args, _, c.ordered = args.cut("ORDER", "BY")
	c.args = args.split(",")
	return c
}

func (c aggregateCall) mergeable() bool {
	if c.ordered {
		return false
	}
	// A further argument, such as a separator, would have to be given to the merger too.
	plain := len(c.args) <= 1 || c.name == "co_moments"
	return mergers[c.name] != "" && plain || slices.Contains(stateful, c.name) && !c.distinct
}

func (n *aggregate) split(s *splitter) rel {
	defs, exprs := s.liveDefs(n.defs)
	if len(defs) == 0 && len(n.keys) == 0 { // SQL needs an aggregate to make one row
		defs = []def{{s.newColumn(), expr{{kind: callToken, text: "count_star", call: &call{name: "count_star"}}}}}
	}
	keys := exprsOf(n.keys)
	calls := make([]aggregateCall, len(defs))
	for i, d := range defs {
		calls[i] = callOf(d)
	}
	// With grouping sets, a group's rows need not agree on any key.
	shared := keys
	if n.sets != nil {
		shared = nil
	}

	defer s.want(append(exprs, keys...)...)()
	if j, ok := s.lateJoinOf(n, calls); ok {
		return s.aggregateEarly(n, calls, j, shared)
	}
	r := s.aggregateInput(n, calls)
	if slices.ContainsFunc(calls, func(c aggregateCall) bool { return !slices.Contains(repeatable, c.name) || c.expr.volatile() }) {
		r = r.once()
	}
	if s.together(r, shared) {
		return s.group(n, r, defs).step("aggregate")
	}
	if n.sets == nil {
		r = s.shuffleForDistinct(r, keys, calls)
	}
	phases, ok := s.twoPhases(n, r, calls)
	if !ok {
		return s.group(n, s.bringTogether(r, shared), defs).step("aggregate")
	}
	r = s.groupInPart(r, phases.keys, phases.partial).step("partial aggregate")
	defer s.want(exprsOf(r.cols)...)()
	return s.group(n, s.bringTogether(r, shared), phases.final).step("final aggregate")
}

func groupBy(keys []column) expr {
	if len(keys) == 0 {
		return nil
	}
	return format(" GROUP BY %s", commas(keys))
}

// groupInPart aggregates the rows that each node has.
func (s *splitter) groupInPart(r rel, keys []column, defs []def) rel {
	r = r.wrap(keys, defs, groupBy(keys))
	r.rows = min(r.rows, s.groups(exprsOf(keys), r.rows)*float64(s.env.Nodes))
	r.raw = nil
	return r
}

// group aggregates rows that are already together.
func (s *splitter) group(n *aggregate, r rel, defs []def) rel {
	clause := groupBy(n.keys)
	if n.sets != nil {
		clause = format(" GROUP BY %s", n.sets)
	}
	r.rows = s.groups(exprsOf(n.keys), r.rows)
	r.raw = nil
	return r.wrap(n.keys, defs, clause)
}

// aggregateInput splits an aggregate's input. A replicated table that is left
// joined to a partitioned one yields a NULL-extended row on each node that has no
// match. That is harmless, and nothing need move, when the groups are the left
// side's and every aggregate skips those NULLs.
func (s *splitter) aggregateInput(n *aggregate, calls []aggregateCall) rel {
	j, ok := n.in.(*join)
	if !ok || j.kind != leftJoin {
		return n.in.split(s)
	}
	defer s.want(j.conds...)()
	l, r := j.left.split(s), j.right.split(s)
	harmless := l.distribution == Replicated && r.distribution == Partitioned && l.rows < r.rows && !overlap(n.keys, r.cols)
	for _, c := range calls {
		harmless = harmless && c.mergeable() && len(c.args) == 1
		if harmless {
			arg, isColumn := s.types.uncast(c.args[0]).asColumn()
			harmless = isColumn && slices.Contains(r.cols, arg)
		}
	}
	if !harmless {
		return s.join(j, l, r)
	}
	return s.joinInPlace(j, l, r, findKeys(j.kind, l, r, j.conds))
}

// shuffleForDistinct partitions r by the argument of its DISTINCT aggregates
// when it has too many values for one node and no key to share them out by.
func (s *splitter) shuffleForDistinct(r rel, keys []expr, calls []aggregateCall) rel {
	var arg []expr
	for _, c := range calls {
		if !c.mergeable() || c.distinct && arg != nil && commas(arg).String() != commas(c.args).String() {
			return r
		}
		if c.distinct {
			arg = c.args
		}
	}
	if arg == nil || !usableKey(arg[0]) || s.together(r, arg) || s.groups(arg, r.rows) <= gatherLimit || s.groups(keys, r.rows) > 100 {
		return r
	}
	return s.shuffle(r, arg, scheme{})
}

// phases is an aggregate in two steps: partial on each node by keys, then final.
type phases struct {
	keys           []column
	partial, final []def
}

func (s *splitter) twoPhases(n *aggregate, r rel, calls []aggregateCall) (phases, bool) {
	p := phases{keys: slices.Clone(n.keys)}
	// Partial DISTINCT aggregates add up only if no value is in two of them:
	// neither on two nodes, nor in two groups that a grouping set merges.
	overlapping := slices.ContainsFunc(calls, func(c aggregateCall) bool {
		return c.distinct && (!c.mergeable() || n.sets != nil || !s.together(r, append(exprsOf(n.keys), c.args...)))
	})
	partial := func(e expr) column {
		d := def{s.newColumn(), e}
		p.partial = append(p.partial, d)
		return d.column
	}
	for _, c := range calls {
		final := c.expr
		switch {
		case c.name == "GROUPING":
		case c.distinct && overlapping:
			// What the value is computed from joins the partial keys, so that each
			// node sends it once for each group.
			if c.expr.volatile() {
				return p, false
			}
			p.keys = lists.Unique(append(p.keys, c.expr.columns()...))
		case !c.mergeable():
			return p, false
		case mergers[c.name] != "":
			final = format(mergers[c.name], partial(c.expr))
		default:
			// A state is read back by its arguments' types, which NULLs of those types carry along.
			var signature []expr
			for _, arg := range c.args {
				signature = append(signature, format("typeof(%s)", partial(format("min(CASE WHEN false THEN %s END)", arg))))
			}
			final = format("finalize(combine_aggr(to_aggregate_state(%s, %s, [%s])))",
				partial(format("struct_concat(%s EXPORT_STATE)", c.expr)), word(quote.String(c.name)), commas(signature))
		}
		p.final = append(p.final, def{c.column, final})
	}
	// Without keys, a node that has no rows still sends one, which a DISTINCT aggregate of constants would count.
	if len(p.keys) == 0 && overlapping {
		return p, false
	}
	if len(p.keys) == 0 && len(p.partial) == 0 {
		partial(format("count(*)"))
	}
	return p, true
}
