package rdf

import (
	"bufio"
	"cmp"
	"encoding/xml"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/feature/rdf/function"
	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
	"hyades/internal/format/pgvalue"
)

// The media types of the formats.
var (
	ResultTypes = map[string]string{"json": "application/sparql-results+json", "xml": "application/sparql-results+xml", "csv": "text/csv", "tsv": "text/tab-separated-values"}
	GraphTypes  = map[syntax.Format]string{syntax.Turtle: "text/turtle", syntax.NTriples: "application/n-triples", syntax.TriG: "application/trig", syntax.NQuads: "application/n-quads"}
)

// resultWriter leaves the errors of its output for a row, or the flush, to report.
type resultWriter interface {
	boolean(bool)
	start(names []string)
	row([]term.Term) error
	end()
}

func newResultWriter(out *bufio.Writer, o options) (resultWriter, error) {
	switch o.format {
	case "json":
		return &jsonWriter{out: out}, nil
	case "xml":
		return &xmlWriter{out: out}, nil
	case "csv":
		return csvWriter{out, o.spreadsheet}, nil
	case "tsv", "":
		return tsvWriter{out}, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidParameterValue, "the format of solutions is json, xml, csv or tsv, not %q", o.format)
}

type jsonWriter struct {
	out   *bufio.Writer
	names []string
	comma string
}

func quoted(text string) string {
	out, _ := jsontext.AppendQuote(nil, text) // terms are UTF-8
	return string(out)
}

func (w *jsonWriter) boolean(b bool) { fmt.Fprintf(w.out, `{"head":{},"boolean":%t}`+"\n", b) }
func (w *jsonWriter) end()           { fmt.Fprint(w.out, "\n]}}\n") }

func (w *jsonWriter) start(names []string) {
	w.names = lists.Map(names, quoted)
	fmt.Fprintf(w.out, `{"head":{"vars":[%s]},"results":{"bindings":[`, strings.Join(w.names, ","))
}

// parts returns a term's kind as both formats name it, and the name and value of its attribute if it has one.
func parts(t term.Term) (kind, attribute, value string) {
	switch {
	case t.IsIRI():
		return "uri", "", ""
	case t.IsBlank():
		return "bnode", "", ""
	case t.IsSimple():
		return "literal", "", ""
	case t.IsString():
		return "literal", "xml:lang", t.Language()
	}
	return "literal", "datatype", t.Datatype()
}

func (w *jsonWriter) row(terms []term.Term) error {
	var members []string
	for i, t := range terms {
		if kind, attribute, value := parts(t); t != "" {
			if attribute != "" {
				attribute = `,"` + attribute + `":` + quoted(value)
			}
			members = append(members, w.names[i]+`:{"type":"`+kind+`","value":`+quoted(t.Value())+attribute+"}")
		}
	}
	_, err := w.out.WriteString(w.comma + "\n{" + strings.Join(members, ",") + "}")
	w.comma = ","
	return err
}

type xmlWriter struct {
	out   *bufio.Writer
	names []string
}

const xmlStart = xml.Header + `<sparql xmlns="http://www.w3.org/2005/sparql-results#">`

func escaped(text string) string {
	var out strings.Builder
	_ = xml.EscapeText(&out, []byte(text))
	return out.String()
}

func (w *xmlWriter) boolean(b bool) {
	fmt.Fprintf(w.out, "%s<head/><boolean>%t</boolean></sparql>\n", xmlStart, b)
}
func (w *xmlWriter) end() { fmt.Fprint(w.out, "</results></sparql>\n") }

func (w *xmlWriter) start(names []string) {
	w.names = names
	fmt.Fprintf(w.out, "%s<head>%s</head><results>\n", xmlStart, strings.Join(lists.Map(names, func(name string) string { return `<variable name="` + name + `"/>` }), ""))
}

func (w *xmlWriter) row(terms []term.Term) error {
	fmt.Fprint(w.out, "<result>")
	for i, t := range terms {
		if strings.ContainsFunc(string(t), func(r rune) bool { return r < ' ' && !strings.ContainsRune("\t\n\r", r) || r == 0xfffe || r == 0xffff }) {
			return sqlerr.New(sqlerr.CharacterNotInRepertoire, "XML cannot hold the term %.60s", t).WithHint("Ask for JSON.")
		}
		if kind, attribute, value := parts(t); t != "" {
			if attribute != "" {
				attribute = " " + attribute + `="` + escaped(value) + `"`
			}
			fmt.Fprintf(w.out, `<binding name="%s"><%s%s>%s</%[2]s></binding>`, w.names[i], kind, attribute, escaped(t.Value()))
		}
	}
	_, err := w.out.WriteString("</result>\n")
	return err
}

// csvWriter does not use the standard library's, which rewrites the line ends inside a value.
type csvWriter struct {
	out         *bufio.Writer
	spreadsheet bool
}

func (w csvWriter) boolean(b bool)       { fmt.Fprintf(w.out, "result\r\n%t\r\n", b) }
func (w csvWriter) start(names []string) { _ = w.row(lists.Map(names, term.Text)) }
func (w csvWriter) end()                 {}

func (w csvWriter) row(terms []term.Term) error {
	types, values := make([]schema.Type, len(terms)), make([][]byte, len(terms))
	for i, t := range terms {
		if t.IsBlank() {
			values[i] = t.AppendTo(nil)
		} else if t.Value() != "" {
			values[i] = []byte(t.Value())
		}
		if w.spreadsheet && function.IsNumber(t) {
			types[i] = schema.Of(schema.Numeric)
		}
	}
	line := pgvalue.AppendCSV(w.out.AvailableBuffer(), types, values, w.spreadsheet)
	_, err := w.out.Write(append(line[:len(line)-1], "\r\n"...))
	return err
}

type tsvWriter struct{ *bufio.Writer }

var bareNumber = regexp.MustCompile(`^\^#(integer"[+-]?\d+|decimal"[+-]?\d*\.\d+|double"[+-]?(\d+\.?\d*|\.\d+)[eE][+-]?\d+)$`)

func (w tsvWriter) boolean(b bool) { fmt.Fprintf(w, "?result\n%t\n", b) }
func (w tsvWriter) end()           {}

func (w tsvWriter) start(names []string) {
	fmt.Fprintln(w, strings.Join(lists.Map(names, func(name string) string { return "?" + name }), "\t"))
}

func (w tsvWriter) row(terms []term.Term) error {
	_, err := fmt.Fprintln(w, strings.Join(lists.Map(terms, func(t term.Term) string {
		if bareNumber.MatchString(string(t)) {
			return t.Value()
		}
		return t.String()
	}), "\t"))
	return err
}

// graphWriter writes a triple on each line, which is all of the formats at once. TriG needs braces around those of a named graph.
type graphWriter struct {
	out          *bufio.Writer
	graphs, trig bool
	open         term.Term
}

func newGraphWriter(out *bufio.Writer, name string, dataset bool) (*graphWriter, error) {
	format := cmp.Or(syntax.Format(name), syntax.NTriples)
	if name == "" && dataset {
		format = syntax.NQuads
	}
	w := &graphWriter{out: out, graphs: format == syntax.NQuads || format == syntax.TriG, trig: format == syntax.TriG}
	if GraphTypes[format] == "" {
		return w, sqlerr.New(sqlerr.InvalidParameterValue, "the format of a graph is ntriples, nquads, turtle or trig, not %q", name)
	}
	return w, nil
}

func (w *graphWriter) write(q term.Quad) error {
	if w.trig {
		if q.G != w.open && w.end(nil) == nil && q.G != "" {
			fmt.Fprintln(w.out, q.G, "{")
		}
		w.open = q.G
		q.G = ""
	}
	_, err := w.out.Write(q.AppendTo(w.out.AvailableBuffer()))
	return err
}

// end closes any braces, unless there has been an error.
func (w *graphWriter) end(err error) error {
	if err == nil && w.open != "" {
		_, err = w.out.WriteString("}\n")
	}
	return err
}
