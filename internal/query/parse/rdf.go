package parse

import "hyades/internal/base/schema"

// RDF is SPARQL 'text', LOAD RDF FROM STDIN or EXPORT RDF TO STDOUT, perhaps WITH some options.
type RDF struct {
	Verb, Text string
	Options    schema.Options
}

// The verbs.
const (
	Sparql    = "SPARQL"
	LoadRDF   = "LOAD RDF"
	ExportRDF = "EXPORT RDF"
)

// RDFBoundary is between the documents of a load. A document can have it only within a string, which is then an error.
const RDFBoundary = "hyades-rdf-7c1e95d04b3fa862"

// Command implements Own.
func (s *RDF) Command() string { return s.Verb }

func rdfStatement(c *cursor) Own {
	var s RDF
	switch {
	case c.accept("sparql"):
		s = RDF{Verb: Sparql, Text: c.string()}
	case c.accept("load", "rdf", "from", "stdin"):
		s.Verb = LoadRDF
	case c.accept("export", "rdf", "to", "stdout"):
		s.Verb = ExportRDF
	default:
		return nil
	}
	if c.accept("with") {
		s.Options = c.options()
	}
	return &s
}
