package web

import (
	"bufio"
	"crypto/rand"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/feature/rdf"
	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
)

// graphs is the Graph Store Protocol.
func (x *request) graphs() error {
	query := x.r.URL.Query()
	graph := query.Get("graph")
	switch {
	case query.Has("default") && query.Has("graph") || len(query["graph"]) > 1:
		return refuse(http.StatusBadRequest, "name one graph")
	case query.Has("default"):
		graph = "default"
	case query.Has("graph") && !term.ValidIRI(graph):
		return refuse(http.StatusBadRequest, "%q is not an absolute IRI", graph)
	case query.Has("graph"):
	case strings.TrimSuffix(x.r.URL.Path, "/") != "/graphs":
		graph = x.origin() + x.r.URL.EscapedPath()
	case x.r.Method == http.MethodPost:
		graph = x.origin() + "/graphs/" + strings.ToLower(rand.Text())
		x.w.Header().Set("Location", graph)
	default:
		return refuse(http.StatusBadRequest, "name a graph, with ?graph=IRI or ?default")
	}
	var err error
	switch x.r.Method {
	case http.MethodGet, http.MethodHead:
		var format string
		format, err = x.negotiateGraph()
		if err == nil {
			err = x.runRDF(rdf.Export, "", option("graph", graph), option("format", format))
		}
	case http.MethodPut, http.MethodPost:
		err = x.store(graph)
	case http.MethodDelete:
		err = x.drop(graph)
	default:
		x.w.Header().Set("Allow", "GET, HEAD, PUT, POST, DELETE")
		err = refuse(http.StatusMethodNotAllowed, "use GET, HEAD, PUT, POST or DELETE")
	}
	if sqlerr.Is(err, sqlerr.UndefinedObject) {
		return statusError{http.StatusNotFound, err}
	}
	return err
}

func (x *request) drop(graph string) (err error) {
	target := "DEFAULT"
	if graph != "default" {
		var answer strings.Builder
		target, x.out = "GRAPH "+term.IRI(graph).String(), bufio.NewWriter(&answer)
		err = errors.Join(x.runRDF(rdf.Sparql, "ASK { "+target+" {} }"), x.out.Flush())
		if err == nil && !strings.Contains(answer.String(), "true") {
			err = sqlerr.New(sqlerr.UndefinedObject, "graph <%s> does not exist", graph)
		}
	}
	if err == nil {
		err = x.runRDF(rdf.Sparql, "DROP "+target)
	}
	if err == nil {
		x.w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// tripleFormat returns the format that a Content-Type names.
func tripleFormat(header string) (string, error) {
	kind, err := mediaType(header)
	switch {
	case err != nil:
		return "", err
	case kind == rdf.GraphTypes[syntax.NTriples]:
		return string(syntax.NTriples), nil
	case kind == rdf.GraphTypes[syntax.Turtle] || kind == "text/plain":
		return string(syntax.Turtle), nil
	}
	return "", refuse(http.StatusUnsupportedMediaType, "a graph must be text/turtle or application/n-triples")
}

func (x *request) store(graph string) error {
	options := schema.Options{option("graph", graph), option("replace", strconv.FormatBool(x.r.Method == http.MethodPut))}
	if graph != "default" {
		options = append(options, option("base", graph))
	}
	if kind, parameters, _ := mime.ParseMediaType(x.r.Header.Get("Content-Type")); kind == "multipart/form-data" {
		in, out := io.Pipe()
		relayed := make(chan struct{})
		defer func() { in.Close(); <-relayed }()
		go func() {
			defer close(relayed)
			out.CloseWithError(relay(multipart.NewReader(x, parameters["boundary"]), out))
		}()
		x.in = in
	} else {
		format, err := tripleFormat(x.r.Header.Get("Content-Type"))
		if err != nil {
			return err
		}
		x.in, options = x, append(options, option("format", format))
	}
	err := x.runRDF(rdf.Load, "", options...)
	if err == nil && slices.ContainsFunc(x.notices, func(n *sqlerr.Error) bool { return n.Code == sqlerr.NewGraph }) {
		x.w.WriteHeader(http.StatusCreated)
	} else if err == nil {
		x.w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// relay passes the files of a form on as the documents of a load.
func relay(form *multipart.Reader, out io.Writer) error {
	documents := multipart.NewWriter(out)
	for err := documents.SetBoundary(rdf.Boundary); ; {
		part, next := form.NextPart()
		if next == io.EOF { //nolint:errorlint // a form that is cut short wraps it
			return documents.Close()
		} else if err != nil || next != nil {
			return refuse(http.StatusBadRequest, "the form cannot be read: %v", errors.Join(err, next))
		}
		format, wrong := tripleFormat(part.Header.Get("Content-Type"))
		if wrong != nil {
			return wrong
		}
		var document io.Writer
		document, err = documents.CreatePart(textproto.MIMEHeader{"Format": {format}, "Name": {url.PathEscape(part.FileName())}})
		if err == nil {
			_, err = io.Copy(document, part)
		}
	}
}
