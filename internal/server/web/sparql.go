package web

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/feature/rdf"
	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
	"hyades/internal/query/parse"
	"hyades/internal/sql/stmt"
)

func (x *request) runRDF(verb, text string, options ...schema.Option) error {
	statement := parse.Statement{Text: strings.TrimSpace(verb + " " + text), Own: &rdf.Statement{Verb: verb, Text: text, Options: options}}
	return x.run([]parse.Statement{statement}, nil, func(*stmt.Result) error { return nil })
}

func option(name, value string) schema.Option { return schema.Option{Name: name, Value: value} }

func (x *request) negotiateGraph() (string, error) {
	return x.negotiate(offer{"turtle", rdf.GraphTypes[syntax.Turtle]}, offer{"ntriples", rdf.GraphTypes[syntax.NTriples]}, offer{"ntriples", "text/plain"})
}

// origin is this server as the client names it.
func (x *request) origin() string {
	if x.r.TLS == nil {
		return "http://" + x.r.Host
	}
	return "https://" + x.r.Host
}

// parameters gathers those of the URL and of the body.
func (x *request) parameters() (url.Values, error) {
	values, err := url.ParseQuery(x.r.URL.RawQuery)
	switch {
	case err != nil:
		return nil, refuse(http.StatusBadRequest, "%v", err)
	case x.r.Method == http.MethodGet || x.r.Method == http.MethodHead:
		return values, nil
	case x.r.Method != http.MethodPost:
		x.w.Header().Set("Allow", "GET, POST")
		return nil, refuse(http.StatusMethodNotAllowed, "use GET or POST")
	}
	kind, err := mediaType(x.r.Header.Get("Content-Type"))
	if err != nil {
		return nil, err
	}
	body, err := x.body()
	if name, direct := strings.CutPrefix(kind, "application/sparql-"); err != nil || direct {
		values.Add(name, body)
		return values, err
	} else if kind != "application/x-www-form-urlencoded" {
		return nil, refuse(http.StatusUnsupportedMediaType, "the body must be a form, application/sparql-query or application/sparql-update")
	}
	values, err = url.ParseQuery(x.r.URL.RawQuery + "&" + body)
	if err != nil {
		err = refuse(http.StatusBadRequest, "%v", err)
	}
	return values, err
}

// sparql is the SPARQL 1.1 Protocol.
func (x *request) sparql() error {
	values, err := x.parameters()
	posted, updates := x.r.Method == http.MethodPost, values.Has("update")
	switch {
	case err != nil:
		return err
	case !posted && len(values) == 0:
		return x.describeService()
	case len(values["query"])+len(values["update"]) != 1 || updates && !posted:
		return refuse(http.StatusBadRequest, "a request has one query or, if it is a POST, one update")
	}
	text := values.Get("query") + values.Get("update")
	request, err := syntax.Parse(text, rdf.DefaultBase)
	if err != nil {
		return err
	} else if updates != (request.Query == nil) {
		return refuse(http.StatusBadRequest, "a query must be sent as a query, and an update as an update")
	}
	options := dataset(values["default-graph-uri"], values["named-graph-uri"])
	if updates {
		options = dataset(values["using-graph-uri"], values["using-named-graph-uri"])
	}
	var format string
	switch {
	case updates:
		err = x.runRDF(rdf.Sparql, text, options...)
		if err == nil {
			x.w.WriteHeader(http.StatusNoContent)
		}
		return err
	case request.Query.Form == syntax.Select || request.Query.Form == syntax.Ask:
		own := func(name string) offer { return offer{name, rdf.ResultTypes[name]} }
		format, err = x.negotiate(own("json"), own("xml"), own("csv"), own("tsv"), offer{"json", "application/json"})
	default:
		format, err = x.negotiateGraph()
	}
	if err != nil {
		return err
	}
	return x.runRDF(rdf.Sparql, text, append(options, option("format", format), option("spreadsheet", values.Get("spreadsheet")))...)
}

// dataset returns the options that name a request's graphs. It passes over the empty fields of a form.
func dataset(defaults, named []string) schema.Options {
	options := slices.Concat(
		lists.Map(defaults, func(iri string) schema.Option { return option("default_graph", iri) }),
		lists.Map(named, func(iri string) schema.Option { return option("named_graph", iri) }))
	return slices.DeleteFunc(options, func(o schema.Option) bool { return o.Value == "" })
}

func (x *request) describeService() error {
	const sd = "<http://www.w3.org/ns/sparql-service-description#"
	_, err := x.negotiateGraph()
	for _, about := range [][2]term.Term{
		{"<" + term.RDF + "type", sd + "Service"}, {sd + "endpoint", term.IRI(x.origin() + "/sparql")},
		{sd + "supportedLanguage", sd + "SPARQL11Query"}, {sd + "supportedLanguage", sd + "SPARQL11Update"},
	} {
		fmt.Fprintln(x.out, "_:service", about[0], about[1], ".")
	}
	return err
}
