package compile

import (
	"slices"
	"strconv"

	"hyades/internal/base/lists"
	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
	"hyades/internal/query/tree"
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
		r = c.join(r, c.basic(rest[:size]), false)
		rest = rest[size:]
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
		ordered = append(ordered, best)
		triples = slices.Delete(triples, at, at+1)
	}
	return ordered
}

// quadAlias qualifies the columns of a scan of quads.
const quadAlias = "q"

// among is the condition that an id is that of one of some terms.
func (c *compiler) among(id tree.Scalar, terms []term.Term) tree.Scalar {
	if len(terms) == 0 {
		return tree.Bool(false)
	}
	return &tree.In{Arg: id, List: lists.Map(terms, c.id)}
}

func (c *compiler) inActiveGraph() tree.Scalar {
	switch g := idColumn(quadAlias, "g"); {
	case c.graph == "" && c.dataset == nil:
		return equal(g, c.id(c.with))
	case c.graph == "":
		return c.among(g, c.dataset.Default)
	case c.graph.IsVariable() && c.dataset == nil:
		return tree.Cmp(g, tree.Ne, tree.Num(0))
	case c.graph.IsVariable():
		return c.among(g, c.dataset.Named)
	case c.dataset == nil || slices.Contains(c.dataset.Named, c.graph):
		return equal(g, c.id(c.graph))
	}
	return tree.Bool(false)
}

// scan returns the active graph's triples from one copy of the quads, or at least those that have a key if it is a constant.
func (c *compiler) scan(quads Quads, key term.Term) tree.Relation {
	conditions := []tree.Scalar{c.inActiveGraph()}
	if !key.IsVariable() {
		conditions = append(conditions, quads.Prune(key.ID()))
	}
	rows := tree.Where(tree.As(quads.Rows, quadAlias), conditions...)
	if c.graph != "" || c.dataset == nil || len(c.dataset.Default) <= 1 {
		return rows
	}
	// A merge of graphs has each triple once.
	var triple []tree.Output
	for _, name := range []string{"s", "p", "o"} {
		triple = append(triple, tree.Out(name, idColumn(quadAlias, name)))
	}
	return &tree.Distinct{Input: tree.Select(rows, append(triple, tree.Out("v", textColumn(quadAlias, "v")))...)}
}

// basic compiles triple patterns as one join, whose order is the planner's to choose.
func (c *compiler) basic(triples []syntax.Triple) relation {
	uses := map[term.Term]int{}
	for _, t := range triples {
		uses[t.S]++
		uses[t.O]++
	}
	var columns []column
	var sources []tree.Relation
	var conditions []tree.Scalar
	for i, t := range triples {
		alias, quads, key := quadAlias+strconv.Itoa(i), c.BySubject, t.S
		if t.S.IsVariable() && (!t.O.IsVariable() || uses[t.S] == 1 && uses[t.O] > 1) {
			quads = c.ByObject
			key = t.O
		}
		sources = append(sources, tree.As(c.scan(quads, key), alias))
		if t.Path != nil {
			excluded := lists.Map(t.Path.Parts, func(p *syntax.Path) term.Term { return p.IRI })
			conditions = append(conditions, &tree.Not{Arg: c.among(idColumn(alias, "p"), excluded)})
		}
		for at, node := range [...]term.Term{t.S, t.P, t.O, c.graph} {
			col := column{v: node, id: idColumn(alias, "spog"[at:at+1])}
			if at == 2 {
				col.text = textColumn(alias, "v")
			}
			switch earlier := slices.IndexFunc(columns, func(col column) bool { return col.v == node }); {
			case node == "" || at == 3 && !node.IsVariable():
			case !node.IsVariable():
				conditions = append(conditions, equal(col.id, c.id(node)))
			case earlier < 0:
				columns = append(columns, col)
			default:
				conditions = append(conditions, equal(col.id, columns[earlier].id))
				if col.text == nil { // so it is no literal
					columns[earlier].text = nil
				}
			}
		}
	}
	return c.project(columns, tree.Where(tree.Product(sources...), conditions...))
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
		columns := []column{{v: a, id: start.id, text: start.textOrNull()}, {v: b, id: end.id, text: end.textOrNull()}}
		if c.graph.IsVariable() {
			columns = append(columns, c.column(r, "r", c.graph))
		}
		return c.project(columns, r.as("r"))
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
		starts = edges
		start = c.column(edges, "r", a)
	default: // every node of the graph
		starts = c.union([]relation{c.basic([]syntax.Triple{{S: a, O: b}}), c.basic([]syntax.Triple{{S: b, O: a}})})
		start = c.column(starts, "r", a)
	}
	// walk begins as the paths of length zero.
	walk := pairs(starts, start, start)
	var wanted tree.Scalar
	if known(from) == bound {
		before = c.share(before)
		values := tree.Select(before.as("l"), tree.Unnamed(c.column(before, "l", from).id)...)
		wanted = &tree.Quantified{Row: []tree.Scalar{c.column(walk, "r", a).id}, Op: tree.Eq, Query: values}
	}
	walk.rows = &tree.Distinct{Input: tree.Where(walk.as("r"), wanted)}

	// onward makes some paths one edge longer.
	onward := func(paths tree.Relation) tree.Relation {
		columns := []column{c.column(walk, "l", a), c.column(edges, "r", b)}
		on := []tree.Scalar{equal(c.column(walk, "l", b).id, c.column(edges, "r", a).id)}
		if c.graph.IsVariable() {
			graph := c.column(walk, "l", c.graph)
			columns = append(columns, graph)
			on = append(on, equal(graph.id, c.column(edges, "r", c.graph).id))
		}
		return c.project(columns, tree.JoinOn(tree.As(paths, "l"), tree.InnerJoin, edges.as("r"), on...)).rows
	}
	switch t.Path.Op {
	case syntax.ZeroOrOne:
		walk = c.share(walk)
		walk.rows = tree.Unite(walk.rows, onward(walk.rows))
	case syntax.OneOrMore:
		walk.rows = fixpoint(onward(walk.rows), onward)
	default:
		walk.rows = fixpoint(walk.rows, onward)
	}
	walk = c.distinct(walk, variablesOf(walk))
	walk = c.equate(walk, a, from)
	walk = c.equate(walk, b, to)
	return c.join(before, walk, false)
}

// fixpoint returns some rows, and all that a step gives from them when it is repeated until it finds no more.
func fixpoint(first tree.Relation, step func(tree.Relation) tree.Relation) tree.Relation {
	found := &tree.CTEScan{Name: "walk", Fields: tree.FieldsOf(first)}
	rounds := &tree.SetOperation{Kind: tree.Union, Left: first, Right: step(found)}
	return &tree.With{CTEs: []tree.CTE{{Name: found.Name, Query: rounds, Recursive: true}}, Input: found}
}
