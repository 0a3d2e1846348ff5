// Package term holds RDF's terms, as text and as ids. Both are storage formats.
// It knows nothing of queries or of tables.
package term

import (
	"fmt"
	"strings"
)

// Term is one of <iri, _label, "text, @language"text and ^datatype"text. A datatype of
// XML Schema is # and its name. In a query, ?name is a variable. The empty Term is none.
type Term string

// Namespaces.
const (
	XSD = "http://www.w3.org/2001/XMLSchema#"
	RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
)

// The booleans.
const True, False Term = `^#boolean"true`, `^#boolean"false`

// Quad is a triple, in the default graph if G is empty.
type Quad struct{ S, P, O, G Term }

// IRI returns an IRI's term.
func IRI(iri string) Term { return Term("<" + iri) }

// Text returns a simple literal.
func Text(text string) Term { return Term(`"` + text) }

// Tagged returns a literal with a language, or a simple one if that is empty.
func Tagged(text, language string) Term {
	if language == "" {
		return Text(text)
	}
	return Term("@" + strings.ToLower(language) + `"` + text)
}

// Typed returns a literal of any datatype, whose IRI is absolute.
func Typed(text, datatype string) Term {
	if name, ok := strings.CutPrefix(datatype, XSD); ok {
		return Schema(text, name)
	}
	return Term("^" + datatype + `"` + text)
}

// Schema returns a literal of one of XML Schema's types.
func Schema(text, name string) Term {
	if name == "string" {
		return Text(text)
	}
	return Term("^#" + name + `"` + text)
}

// Bool returns a boolean's term.
func Bool(b bool) Term {
	if b {
		return True
	}
	return False
}

func (t Term) is(marks string) bool { return t != "" && strings.IndexByte(marks, t[0]) >= 0 }

// IsIRI reports whether the term is one.
func (t Term) IsIRI() bool { return t.is("<") }

// IsBlank reports whether the term is a blank node.
func (t Term) IsBlank() bool { return t.is("_") }

// IsLiteral reports whether the term is one.
func (t Term) IsLiteral() bool { return t.is(`"@^`) }

// IsString reports whether the term is a simple literal, or has a language.
func (t Term) IsString() bool { return t.is(`"@`) }

// IsSimple reports whether the term is a simple literal.
func (t Term) IsSimple() bool { return t.is(`"`) }

// IsVariable reports whether the term is one.
func (t Term) IsVariable() bool { return t.is("?") }

func (t Term) tag(mark string) string {
	if !t.is(mark) {
		return ""
	}
	return string(t[1:strings.IndexByte(string(t), '"')])
}

// Value returns the IRI, the label, the name or the lexical form.
func (t Term) Value() string {
	if t.is("@^") {
		return string(t[strings.IndexByte(string(t), '"')+1:])
	}
	return string(t[min(1, len(t)):])
}

// Language returns a literal's, if it has one.
func (t Term) Language() string { return t.tag("@") }

// SchemaType returns the name of a typed literal's datatype, if that is XML Schema's.
func (t Term) SchemaType() string {
	if name, ok := strings.CutPrefix(t.tag("^"), "#"); ok {
		return name
	}
	return ""
}

// Datatype returns that of a literal that is not a string.
func (t Term) Datatype() string {
	if name := t.tag("^"); !strings.HasPrefix(name, "#") {
		return name
	}
	return XSD + t.SchemaType()
}

// AppendTo appends the term as N-Triples has it.
func (t Term) AppendTo(out []byte) []byte {
	switch {
	case t.IsIRI():
		return append(append(out, t...), '>')
	case t.IsBlank():
		return append(append(out, "_:"...), t[1:]...)
	case !t.IsLiteral():
		return append(out, t...)
	}
	out = append(out, '"')
	for _, c := range []byte(t.Value()) {
		if c >= ' ' && c != '"' && c != '\\' && c != 0x7f {
			out = append(out, c)
		} else if i := strings.IndexByte("\"\\\n\r\t", c); i >= 0 {
			out = append(out, '\\', `"\nrt`[i])
		} else {
			out = fmt.Appendf(out, `\u%04X`, c)
		}
	}
	out = append(out, '"')
	if t.is("@") {
		return append(append(out, '@'), t.Language()...)
	} else if t.is("^") {
		return append(append(append(out, "^^<"...), t.Datatype()...), '>')
	}
	return out
}

func (t Term) String() string { return string(t.AppendTo(nil)) }

// AppendTo appends the quad as a line of N-Quads.
func (q Quad) AppendTo(out []byte) []byte {
	for _, t := range [...]Term{q.S, q.P, q.O, q.G} {
		if t != "" {
			out = append(t.AppendTo(out), ' ')
		}
	}
	return append(out, ".\n"...)
}
