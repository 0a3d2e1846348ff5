package rdf

import (
	"hyades/internal/base/schema"
	"hyades/internal/query/parse"
)

// Statement is SPARQL 'text', LOAD RDF FROM STDIN or EXPORT RDF TO STDOUT, perhaps WITH some options.
type Statement struct {
	Verb, Text string
	Options    schema.Options
}

// The verbs.
const (
	Sparql = "SPARQL"
	Load   = "LOAD RDF"
	Export = "EXPORT RDF"
)

// Boundary is between the documents of a load. A document can have it only within a string, which is then an error.
const Boundary = "hyades-rdf-7c1e95d04b3fa862"

func parseStatement(c *parse.Cursor) *Statement {
	var s Statement
	switch {
	case c.Accept("sparql"):
		s = Statement{Verb: Sparql, Text: c.Literal()}
	case c.Accept("load", "rdf", "from", "stdin"):
		s.Verb = Load
	case c.Accept("export", "rdf", "to", "stdout"):
		s.Verb = Export
	default:
		return nil
	}
	s.Options = c.WithOptions()
	return &s
}
