package syntax

import (
	"fmt"
	"io"
	"strings"

	"hyades/internal/base/sqlerr"
	"hyades/internal/feature/rdf/term"
)

// parser has what Turtle and SPARQL share: terms, and triples with their abbreviations.
type parser struct {
	lexer
	token    token
	base     string
	prefixes map[string]string
	depth    int
	blanks   int
	// blank gives a label its term. Those of blank nodes that have none start with a space.
	blank func(label string) term.Term
	emit  func(Triple)
	// paths admits property paths.
	paths bool
}

// Triple may have variables. Path is set in place of P for a predicate that is more than an IRI.
type Triple struct {
	S, P, O term.Term
	Path    *Path
}

const (
	rdfType  = "<" + term.RDF + "type"
	rdfFirst = "<" + term.RDF + "first"
	rdfRest  = "<" + term.RDF + "rest"
	rdfNil   = "<" + term.RDF + "nil"
)

func (p *parser) start(in io.Reader, base string) {
	p.in = in
	p.line = 1
	p.column = 1
	p.base = base
	p.prefixes = map[string]string{}
	p.take()
}

func (p *parser) take() token {
	t := p.token
	p.token = p.next()
	return t
}

func (p *parser) refuse(format string, args ...any) {
	failAt(sqlerr.SyntaxError, p.token.line, p.token.column, format, args...)
}

func (p *parser) want(what string) {
	found := "the end"
	if p.token.kind == word || p.token.kind == mark || p.token.kind == prefixed || p.token.kind == language {
		found = fmt.Sprintf("%.60q", p.token.text)
	} else if p.token.kind != end {
		found = fmt.Sprintf("%.60s", term.Term(p.token.text))
	}
	p.refuse("expected %s, and found %s", what, found)
}

// is reports whether a mark, or a keyword in any case, comes next.
func (p *parser) is(text string) bool {
	return p.token.kind == mark && p.token.text == text || p.token.kind == word && strings.EqualFold(p.token.text, text)
}

func (p *parser) accept(text string) bool {
	found := p.is(text)
	if found {
		p.take()
	}
	return found
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.want(`"` + text + `"`)
	}
}

// nest counts a level until the function that it returns is called.
func (p *parser) nest() func() {
	p.depth++
	if p.depth > MaxNesting {
		failAt(sqlerr.StatementTooComplex, p.token.line, p.token.column, "the text nests deeper than the limit of %d", MaxNesting)
	}
	return func() { p.depth-- }
}

func (p *parser) atIRI() bool { return p.token.kind == iriToken || p.token.kind == prefixed }

func (p *parser) iri() (t term.Term) {
	switch text := p.token.text; {
	case p.token.kind == prefixed:
		prefix, local, _ := strings.Cut(text, ":")
		namespace, known := p.prefixes[prefix]
		if !known {
			p.refuse("the prefix %q has not been declared", prefix+":")
		}
		t = term.Term("<" + namespace + local)
	case p.token.kind != iriToken:
		p.want("an IRI")
	case term.Absolute(text[1:]):
		t = term.Term(text)
	case p.base == "":
		p.refuse("the IRI %.60s is relative, and there is no base", term.Term(text))
	default:
		t = term.IRI(term.Resolve(p.base, text[1:]))
	}
	p.take()
	return t
}

// directive reads what follows PREFIX or BASE.
func (p *parser) directive(isPrefix bool) {
	var name string
	if isPrefix {
		name = p.token.text
		if p.token.kind != prefixed || strings.IndexByte(name, ':') != len(name)-1 {
			p.want("a prefix")
		}
		p.take()
	}
	if p.token.kind != iriToken {
		p.want("an IRI in angle brackets")
	}
	if iri := p.iri().Value(); isPrefix {
		p.prefixes[name[:len(name)-1]] = iri
	} else {
		p.base = iri
	}
}

func (p *parser) prologue() (found bool) {
	for ; p.is("PREFIX") || p.is("BASE"); found = true {
		p.directive(len(p.take().text) == len("PREFIX"))
	}
	return found
}

// literal returns none if something else comes next.
func (p *parser) literal() term.Term {
	switch text := p.token.text; {
	case p.token.kind == numeric:
		return term.Term(p.take().text)
	case p.token.kind == word && (text == "true" || text == "false" || p.sparql && (p.is("true") || p.is("false"))):
		return term.Bool(len(p.take().text) == len("true"))
	case p.token.kind != stringToken:
		return ""
	default:
		p.take()
		if p.token.kind == language {
			return term.Tagged(text[1:], p.take().text)
		} else if p.accept("^^") {
			return term.Typed(text[1:], p.iri().Value())
		}
		return term.Term(text)
	}
}

func (p *parser) anonymous() term.Term {
	p.blanks++
	return p.blank(fmt.Sprint(" ", p.blanks))
}

// node reads a subject or an object. It reports whether that has triples of its own.
func (p *parser) node() (t term.Term, compound bool) {
	switch {
	case p.atIRI():
		return p.iri(), false
	case p.token.kind == variable:
		return term.Term(p.take().text), false
	case p.token.kind == blankToken:
		t = p.blank(p.token.text[1:])
		p.take()
		return t, false
	case p.is("["):
		defer p.nest()()
		t = p.anonymous()
		p.take()
		if p.accept("]") {
			return t, false
		}
		p.properties(t)
		p.expect("]")
		return t, true
	case p.accept("("):
		return p.collection()
	}
	t = p.literal()
	if t == "" {
		p.want("a term")
	}
	return t, false
}

func (p *parser) collection() (head term.Term, compound bool) {
	defer p.nest()()
	if p.accept(")") {
		return rdfNil, false
	}
	head = p.anonymous()
	for cell := head; cell != rdfNil; {
		item, _ := p.node()
		rest := term.Term(rdfNil)
		if !p.accept(")") {
			rest = p.anonymous()
		}
		p.emit(Triple{S: cell, P: rdfFirst, O: item})
		p.emit(Triple{S: cell, P: rdfRest, O: rest})
		cell = rest
	}
	return head, true
}

func (p *parser) atA() bool { return p.token.kind == word && p.token.text == "a" }

func (p *parser) atVerb() bool {
	return p.atIRI() || p.atA() || p.token.kind == variable || p.paths && (p.is("^") || p.is("!") || p.is("("))
}

func (p *parser) predicate() term.Term {
	if p.atA() {
		p.take()
		return rdfType
	}
	return p.iri()
}

func (p *parser) properties(subject term.Term) {
	for more := true; more; {
		t := Triple{S: subject}
		switch {
		case p.token.kind == variable:
			t.P = term.Term(p.take().text)
		case !p.paths:
			t.P = p.predicate()
		default:
			t.Path = p.path()
			if t.Path.Op == Link {
				t.P = t.Path.IRI
				t.Path = nil
			}
		}
		for another := true; another; another = p.accept(",") {
			t.O, _ = p.node()
			p.emit(t)
		}
		for more = false; p.accept(";"); {
			more = p.atVerb()
		}
	}
}
