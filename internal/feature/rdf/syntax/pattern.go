package syntax

import (
	"slices"

	"hyades/internal/feature/rdf/term"
)

func (p *sparql) newPattern() {
	p.patterns++
	p.pattern = p.patterns
}

// own refuses a label that another pattern has used.
func (p *sparql) own(label string) {
	if owner, used := p.owners[label]; used && owner != p.pattern {
		p.refuse("the blank node _:%s has been used in another pattern", label)
	}
	p.owners[label] = p.pattern
}

// sameSubject reads one subject's triples.
func (p *sparql) sameSubject() {
	if subject, compound := p.node(); !compound || p.atVerb() {
		p.properties(subject)
	}
}

func (p *sparql) group() *Group {
	defer p.nest()()
	defer func(aggregates *bool, pattern int) { p.aggregates, p.pattern = aggregates, pattern }(p.aggregates, p.pattern)
	g := new(Group)
	p.expect("{")
	if p.is("SELECT") {
		g.Parts = []Part{p.query(false)}
		p.expect("}")
		return g
	}
	p.aggregates = nil
	var triples Triples
	flush := func() {
		p.newPattern()
		if triples != nil {
			g.Parts = append(g.Parts, triples)
			triples = nil
		}
	}
	for flush(); !p.accept("}"); {
		switch {
		case p.accept("FILTER"):
			g.Filters = append(g.Filters, p.constraint())
		case p.atPart():
			flush()
			g.Parts = append(g.Parts, p.part(g))
		default:
			p.paths = true
			p.emit = func(t Triple) { triples = append(triples, t) }
			p.blank = func(label string) term.Term { p.own(label); return term.Term("?#_" + label) }
			p.sameSubject()
			if !p.is(".") && !p.is("}") && !p.is("FILTER") && !p.atPart() {
				p.want(`"." or "}"`)
			}
		}
		p.accept(".")
	}
	flush()
	return g
}

func (p *sparql) atPart() bool {
	return slices.ContainsFunc([]string{"{", "OPTIONAL", "MINUS", "GRAPH", "SERVICE", "BIND", "VALUES"}, p.is)
}

func (p *sparql) part(before *Group) Part {
	switch {
	case p.accept("OPTIONAL"):
		return Optional{p.group()}
	case p.accept("MINUS"):
		return Minus{p.group()}
	case p.accept("GRAPH"):
		return Graph{p.variableOrIRI(), p.group()}
	case p.accept("SERVICE"):
		p.accept("SILENT")
		p.variableOrIRI()
		return Service{p.group()}
	case p.accept("VALUES"):
		return p.values()
	case p.accept("BIND"):
		at := p.token
		if !p.is("(") {
			p.want(`"("`)
		}
		b := p.column()
		if slices.Contains(before.Variables(), b.Var) {
			p.token = at
			p.refuse("%s is already bound, so BIND cannot name it", b.Var)
		}
		return b
	}
	union := Union{p.group()}
	for p.accept("UNION") {
		union = append(union, p.group())
	}
	return union
}

func (p *parser) path() *Path {
	defer p.nest()()
	return p.joined(Either, func() *Path { return p.joined(Sequence, p.step) })
}

func (p *parser) joined(op PathOp, part func() *Path) *Path {
	all := &Path{Op: op}
	for more := true; more; more = p.accept(string(op)) {
		all.Parts = append(all.Parts, part())
	}
	if len(all.Parts) == 1 {
		return all.Parts[0]
	}
	return all
}

func (p *parser) step() (path *Path) {
	inverse := p.accept("^")
	switch {
	case p.accept("("):
		path = p.path()
		p.expect(")")
	case p.accept("!"):
		path = p.exceptions()
	default:
		path = &Path{IRI: p.predicate()}
	}
	if p.is("*") || p.is("+") || p.is("?") {
		path = &Path{Op: PathOp(p.take().text[0]), Parts: []*Path{path}}
	}
	if inverse {
		path = &Path{Op: Inverse, Parts: []*Path{path}}
	}
	return path
}

func (p *parser) exceptions() *Path {
	forward, backward, many := &Path{Op: Except}, &Path{Op: Except}, p.accept("(")
	for more := !many || !p.is(")"); more; more = many && p.accept("|") {
		set := forward
		if p.accept("^") {
			set = backward
		}
		set.Parts = append(set.Parts, &Path{IRI: p.predicate()})
	}
	if many {
		p.expect(")")
	}
	inverse := &Path{Op: Inverse, Parts: []*Path{backward}}
	if backward.Parts == nil {
		return forward
	} else if forward.Parts == nil {
		return inverse
	}
	return &Path{Op: Either, Parts: []*Path{forward, inverse}}
}

// rules say what a template may have.
type rules struct{ variables, blanks, graphs bool }

func (p *sparql) template(r rules) []term.Quad { return p.quads(r, "") }

func (p *sparql) quads(r rules, graph term.Term) (quads []term.Quad) {
	for p.expect("{"); !p.accept("}"); p.accept(".") {
		if r.graphs && p.accept("GRAPH") {
			quads = append(quads, p.quads(rules{variables: r.variables, blanks: r.blanks}, p.variableOrIRI())...)
			continue
		}
		p.paths, p.emit = false, func(t Triple) {
			q := term.Quad{S: t.S, P: t.P, O: t.O, G: graph}
			quads = append(quads, q)
			if !r.variables && (q.S.IsVariable() || q.P.IsVariable() || q.O.IsVariable() || q.G.IsVariable() || q.S.IsLiteral()) {
				p.refuse("DATA cannot have a variable, or a literal as a subject")
			}
		}
		p.blank = func(label string) term.Term {
			if !r.blanks {
				p.refuse("a blank node cannot be deleted by name; use a variable")
			} else if !r.variables {
				p.own(label)
			}
			return term.Term("_" + label)
		}
		p.sameSubject()
		if !p.is(".") && !p.is("}") && (!r.graphs || !p.is("GRAPH")) {
			p.want(`"." or "}"`)
		}
	}
	return quads
}

// patternOf returns the pattern that matches a template.
func patternOf(template []term.Quad) *Group {
	g, open := new(Group), func(t term.Term) term.Term {
		if t.IsBlank() {
			return "?#" + t
		}
		return t
	}
	for len(template) > 0 {
		graph, triples := template[0].G, Triples(nil)
		for ; len(template) > 0 && template[0].G == graph; template = template[1:] {
			triples = append(triples, Triple{S: open(template[0].S), P: template[0].P, O: open(template[0].O)})
		}
		if graph == "" {
			g.Parts = append(g.Parts, triples)
		} else {
			g.Parts = append(g.Parts, Graph{graph, &Group{Parts: []Part{triples}}})
		}
	}
	return g
}
