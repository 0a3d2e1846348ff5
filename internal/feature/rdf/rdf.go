// Package rdf keeps quads in ordinary tables, and runs SPARQL on them through the planner and the commit path.
// It knows nothing of HTTP, or of where the rows are.
package rdf

import (
	"bufio"
	"cmp"
	"context"
	"io"

	lru "github.com/hashicorp/golang-lru/v2"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
	"hyades/internal/sql/stmt"
)

// Config is what the service works with.
type Config struct {
	Catalog *catalog.Catalog
	Runner  *stmt.Runner
	TempDir string
	// Memory is the node's, from which the cache of terms takes its size.
	Memory int64
}

// Service is a node's part in RDF.
type Service struct {
	Config
	terms *lru.Cache[cached, term.Term]
}

// DefaultBase resolves the relative IRIs of a request that gives no base.
const DefaultBase = "http://hyades.invalid/"

// New returns a service with an empty cache.
func New(cfg Config) *Service {
	terms, _ := lru.New[cached, term.Term](int(min(max(cfg.Memory/32, 16<<20), 256<<20) / maxCachedTerm)) // which is positive
	return &Service{cfg, terms}
}

// Statements returns the entry for the table of statements. Whether a request writes is known only once its SPARQL is parsed.
func (s *Service) Statements() []stmt.Entry {
	return []stmt.Entry{
		&stmt.Kind[*Statement]{Grammar: parseStatement, TagOf: func(st *Statement) string { return st.Verb }, WithoutQuorum: true, Do: s.execute},
	}
}

func (s *Service) execute(ctx context.Context, call *stmt.Context, st *Statement) error {
	o, err := readOptions(st.Options)
	switch {
	case err != nil:
		return err
	case st.Verb == Load:
		return s.load(ctx, call, o)
	case st.Verb == Export:
		return s.export(ctx, call, o)
	}
	request, err := syntax.Parse(st.Text, o.base)
	if err != nil {
		return err
	} else if request.Query == nil {
		return s.update(ctx, call, request.Update, o)
	}
	if o.dataset != nil {
		request.Query.Dataset = o.dataset
	}
	return s.answer(ctx, call, request.Query, o)
}

// options are those of all the statements.
type options struct {
	base, format string
	dataset      *syntax.Dataset
	// inGraph says that a graph was named. graph is empty for the default one.
	graph            term.Term
	inGraph, replace bool
	// spreadsheet keeps text in CSV from being run as a formula.
	spreadsheet bool
}

func readOptions(list schema.Options) (o options, err error) {
	o.base = DefaultBase
	for _, option := range list {
		if iri := option.Name == "base" || option.Name == "default_graph" || option.Name == "named_graph" || option.Name == "graph" && option.Value != "default"; iri && !term.ValidIRI(option.Value) {
			return o, sqlerr.New(sqlerr.InvalidParameterValue, "%q is not an absolute IRI", option.Value)
		}
		switch option.Name {
		case "base":
			o.base = option.Value
		case "format":
			o.format = option.Value
		case "replace":
			o.replace = option.Value == "true"
		case "spreadsheet":
			o.spreadsheet = option.Value == "true"
		case "graph":
			o.inGraph = true
			if option.Value != "default" {
				o.graph = term.IRI(option.Value)
			}
		case "default_graph":
			o.dataset = cmp.Or(o.dataset, new(syntax.Dataset))
			o.dataset.Default = append(o.dataset.Default, term.IRI(option.Value))
		case "named_graph":
			o.dataset = cmp.Or(o.dataset, new(syntax.Dataset))
			o.dataset.Named = append(o.dataset.Named, term.IRI(option.Value))
		default:
			return o, sqlerr.New(sqlerr.InvalidParameterValue, "there is no option %q", option.Name)
		}
	}
	return o, nil
}

// output starts the statement's COPY with its first bytes, so that an early error comes alone.
type output struct {
	call *stmt.Context
	to   io.Writer
}

func (o *output) Write(p []byte) (n int, err error) {
	if o.to == nil {
		o.to, err = o.call.CopyOut()
		if err != nil {
			return 0, err
		}
	}
	return o.to.Write(p)
}

func buffered(call *stmt.Context) *bufio.Writer {
	return bufio.NewWriterSize(&output{call: call}, 64<<10)
}
