package compile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"hyades/internal/base/lists"
	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
)

// triples joins a pattern to what came before. Closures come last, so that they can start from what is bound by then.
func (c *compiler) triples(r relation, triples syntax.Triples) relation {
	var plain, others []syntax.Triple
	for len(triples) > 0 {
		t := triples[0]
		triples = triples[1:]
		switch {
		case t.Path == nil || t.Path.Op == syntax.Except:
			plain = append(plain, t)
		case t.Path.Op == syntax.Link:
			plain = append(plain, syntax.Triple{S: t.S, P: t.Path.IRI, O: t.O})
		case t.Path.Op == syntax.Inverse:
			triples = append(syntax.Triples{{S: t.O, Path: t.Path.Parts[0], O: t.S}}, triples...)
		case t.Path.Op == syntax.Sequence:
			middle, rest := c.fresh(), &syntax.Path{Op: syntax.Sequence, Parts: t.Path.Parts[1:]}
			if len(rest.Parts) == 1 {
				rest = rest.Parts[0]
			}
			triples = append(syntax.Triples{{S: t.S, Path: t.Path.Parts[0], O: middle}, {S: middle, Path: rest, O: t.O}}, triples...)
		default:
			others = append(others, t)
		}
		if c.patterns+len(plain)+len(others) > maxPatterns {
			tooLarge("the query has more than the limit of %d triple patterns", maxPatterns)
		}
	}
	c.patterns += len(plain)
	for size, rest := maxJoined, connected(plain); len(rest) > 0; size = 1 {
		size = min(size, len(rest))
		r, rest = c.join(r, c.basic(rest[:size]), false), rest[size:]
	}
	for _, t := range others {
		if t.Path.Op == syntax.Either {
			r = c.join(r, c.union(lists.Map(t.Path.Parts, func(p *syntax.Path) relation { return c.triples(unit, syntax.Triples{{S: t.S, Path: p, O: t.O}}) })), false)
		} else {
			r = c.closure(r, t)
		}
	}
	return r
}

// maxJoined bounds the patterns whose order the engine chooses, which takes it a time that soon grows past any timeout.
const maxJoined = 12

// connected orders patterns so that each shares a variable with one before, if it can, and has as many constants as it can.
func connected(triples []syntax.Triple) (ordered []syntax.Triple) {
	bound := map[term.Term]bool{}
	score := func(t syntax.Triple) (n int) {
		for _, node := range [...]term.Term{t.S, t.P, t.O} {
			if bound[node] {
				n += 4
			} else if !node.IsVariable() {
				n++
			}
		}
		return n
	}
	for len(triples) > 0 {
		best := slices.MaxFunc(triples, func(a, b syntax.Triple) int { return score(a) - score(b) })
		for _, node := range [...]term.Term{best.S, best.P, best.O} {
			bound[node] = node.IsVariable()
		}
		at := slices.Index(triples, best)
		ordered, triples = append(ordered, best), slices.Delete(triples, at, at+1)
	}
	return ordered
}

func (c *compiler) among(column string, graphs []term.Term) string {
	if len(graphs) == 0 {
		return "false"
	}
	return column + " IN (" + strings.Join(lists.Map(graphs, c.id), ", ") + ")"
}

func (c *compiler) inActiveGraph(alias string) string {
	switch g := alias + ".g"; {
	case c.graph == "" && c.dataset == nil:
		return g + " = " + c.id(c.with)
	case c.graph == "":
		return c.among(g, c.dataset.Default)
	case c.graph.IsVariable() && c.dataset == nil:
		return g + " <> 0"
	case c.graph.IsVariable():
		return c.among(g, c.dataset.Named)
	case c.dataset == nil || slices.Contains(c.dataset.Named, c.graph):
		return g + " = " + c.id(c.graph)
	}
	return "false"
}

// basic compiles triple patterns as one join, whose order is the planner's to choose.
func (c *compiler) basic(triples []syntax.Triple) relation {
	uses := map[term.Term]int{}
	for _, t := range triples {
		uses[t.S]++
		uses[t.O]++
	}
	var columns []column
	var sources, conditions []string
	for i, t := range triples {
		alias, quads, key := fmt.Sprint("q", i), c.BySubject, t.S
		if t.S.IsVariable() && (!t.O.IsVariable() || uses[t.S] == 1 && uses[t.O] > 1) {
			quads, key = c.ByObject, t.O
		}
		where := c.inActiveGraph("q")
		if !key.IsVariable() {
			where += " AND " + quads.Where(key.ID())
		}
		list := "*"
		if c.graph == "" && c.dataset != nil && len(c.dataset.Default) > 1 { // a merge has each triple once
			list = "DISTINCT s, p, o, v"
		}
		sources = append(sources, fmt.Sprintf("(SELECT %s FROM %s q WHERE %s) %s", list, quads.From, where, alias))
		if t.Path != nil {
			conditions = append(conditions, "NOT "+c.among(alias+".p", lists.Map(t.Path.Parts, func(p *syntax.Path) term.Term { return p.IRI })))
		}
		for at, node := range [...]term.Term{t.S, t.P, t.O, c.graph} {
			col := column{v: node, id: alias + "." + "spog"[at:at+1]}
			if at == 2 {
				col.text = alias + ".v"
			}
			switch earlier := slices.IndexFunc(columns, func(col column) bool { return col.v == node }); {
			case node == "" || at == 3 && !node.IsVariable():
			case !node.IsVariable():
				conditions = append(conditions, col.id+" = "+c.id(node))
			case earlier < 0:
				columns = append(columns, col)
			default:
				conditions = append(conditions, col.id+" = "+columns[earlier].id)
				if col.text == "" { // so it is no literal
					columns[earlier].text = ""
				}
			}
		}
	}
	return c.selecting(columns, "%s WHERE %s", strings.Join(sources, ", "), all(conditions))
}

// closure joins a path with *, + or ? to what came before. It walks from a constant or a bound end, if there is one.
func (c *compiler) closure(before relation, t syntax.Triple) relation {
	const free, bound, constant = 0, 1, 2
	known := func(node term.Term) int {
		switch b, has := before.vars[node]; {
		case !node.IsVariable():
			return constant
		case has && !b.maybe:
			return bound
		}
		return free
	}
	from, to, step := t.S, t.O, t.Path.Parts[0]
	if known(to) > known(from) {
		from, to, step = to, from, &syntax.Path{Op: syntax.Inverse, Parts: []*syntax.Path{step}}
	}
	a, b := c.fresh(), c.fresh()
	// pairs has the same columns whatever it is made from.
	pairs := func(r relation, start, end column) relation {
		start.v, start.text, start.binding, end.v, end.text, end.binding = a, cmp.Or(start.text, noText), binding{}, b, cmp.Or(end.text, noText), binding{}
		columns := []column{start, end}
		if c.graph.IsVariable() {
			columns = append(columns, c.column(r, "r", c.graph))
		}
		return c.selecting(columns, "%s r", r.from)
	}
	edges := c.triples(unit, syntax.Triples{{S: a, Path: step, O: b}})
	edges = c.share(pairs(edges, c.column(edges, "r", a), c.column(edges, "r", b)))

	var start column
	starts := unit
	switch {
	case !from.IsVariable() && c.graph.IsVariable():
		starts = c.graphs()
		fallthrough
	case !from.IsVariable():
		start = c.constant(a, from)
	case t.Path.Op == syntax.OneOrMore:
		starts, start = edges, c.column(edges, "r", a)
	default: // every node of the graph
		starts = c.union([]relation{c.basic([]syntax.Triple{{S: a, O: b}}), c.basic([]syntax.Triple{{S: b, O: a}})})
		start = c.column(starts, "r", a)
	}
	walk, limit := pairs(starts, start, start), ""
	if known(from) == bound {
		before = c.share(before)
		limit = fmt.Sprintf(" WHERE %s IN (SELECT %s FROM %s l)", c.column(walk, "r", a).id, c.column(before, "l", from).id, before.from)
	}
	walk.from = "(SELECT DISTINCT * FROM " + walk.from + " r" + limit + ")"
	onward := func(source string) string {
		columns, on := []column{c.column(walk, "l", a), c.column(edges, "r", b)}, c.column(walk, "l", b).id+" = "+c.column(edges, "r", a).id
		if c.graph.IsVariable() {
			columns, on = append(columns, c.column(walk, "l", c.graph)), on+" AND "+c.column(walk, "l", c.graph).id+" = "+c.column(edges, "r", c.graph).id
		}
		return c.selecting(columns, "%s l JOIN %s r ON %s", source, edges.from, on).from
	}
	switch t.Path.Op {
	case syntax.ZeroOrOne:
		walk = c.share(walk)
		walk.from = "(SELECT * FROM " + walk.from + " UNION ALL " + onward(walk.from) + ")"
	case syntax.OneOrMore:
		walk.from = onward(walk.from)
		fallthrough
	default:
		walk.from = "(WITH RECURSIVE walk AS (" + walk.from + " UNION " + onward("walk") + ") SELECT * FROM walk)"
	}
	return c.join(before, c.equate(c.equate(c.distinct(walk, variablesOf(walk)), a, from), b, to), false)
}
