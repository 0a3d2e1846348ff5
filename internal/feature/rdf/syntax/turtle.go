package syntax

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"io"

	"hyades/internal/feature/rdf/term"
)

// Format is a way of writing quads.
type Format string

// The formats.
const (
	NTriples Format = "ntriples"
	NQuads   Format = "nquads"
	Turtle   Format = "turtle"
	TriG     Format = "trig"
)

// Scope returns a function that gives each label a blank node that no other scope has.
func Scope() func(label string) term.Term {
	salt := rand.Text()
	return func(label string) term.Term {
		sum := sha256.Sum256([]byte(salt + label))
		return term.Term("_b" + hex.EncodeToString(sum[:12]))
	}
}

type document struct {
	parser
	format Format
	graph  term.Term
}

// Read calls see with each quad of a document in UTF-8.
func Read(in io.Reader, format Format, base string, see func(term.Quad) error) (err error) {
	defer catch(&err)
	d := &document{format: format}
	d.blank, d.emit = Scope(), func(t Triple) {
		if err := see(term.Quad{S: t.S, P: t.P, O: t.O, G: d.graph}); err != nil {
			panic(failure{err})
		}
	}
	statement := d.statement
	if format == NTriples || format == NQuads {
		statement = d.quadLine
		base = ""
	}
	for d.start(in, base); d.token.kind != end; {
		statement()
	}
	return nil
}

func (d *document) quadLine() {
	line := d.token.line
	next := func(what string, allowed bool) term.Term {
		if !allowed && d.token.kind != iriToken || d.token.line != line {
			d.want(what)
		}
		t, _ := d.node()
		return t
	}
	t := Triple{S: next("an IRI or a blank node", d.token.kind == blankToken), P: next("an IRI", false)}
	t.O = next("an IRI, a blank node or a literal in double quotes", d.token.kind == blankToken || d.token.plain)
	d.graph = ""
	if d.format == NQuads && !d.is(".") {
		d.graph = next(`a graph or "."`, d.token.kind == blankToken)
	}
	d.expect(".")
	if d.token.line == line && d.token.kind != end {
		d.want("the end of the line")
	}
	d.emit(t)
}

func (d *document) statement() {
	switch trig := d.format == TriG; {
	case d.token.kind == language && (d.token.text == "prefix" || d.token.text == "base"):
		d.directive(d.take().text == "prefix")
		d.expect(".")
	case d.prologue():
	case trig && d.is("{"):
		d.block("")
	case trig && d.accept("GRAPH"):
		name, isName := d.subject()
		if !isName {
			d.want("a graph's name")
		}
		d.block(name)
	default:
		if subject, isName := d.subject(); trig && isName && d.is("{") {
			d.block(subject)
		} else {
			d.describe(subject)
			d.expect(".")
		}
	}
}

// subject reports whether it could name a graph. It returns none for a property list that nothing follows.
func (d *document) subject() (t term.Term, isName bool) {
	list, at := d.is("("), d.token
	t, compound := d.node()
	if t.IsLiteral() {
		d.token = at
		d.want("a subject")
	} else if compound && !list && !d.atVerb() {
		t = ""
	}
	return t, !list && !compound
}

func (d *document) describe(subject term.Term) {
	if subject != "" {
		d.properties(subject)
	}
}

func (d *document) block(name term.Term) {
	d.graph = name
	for d.expect("{"); !d.is("}"); {
		subject, _ := d.subject()
		d.describe(subject)
		if !d.accept(".") {
			break
		}
	}
	d.expect("}")
	d.graph = ""
}
