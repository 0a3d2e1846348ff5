// Package w3c reads the manifests and results of RDF's test suites, and compares results up to the names of blank nodes.
package w3c

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
)

// Row is a solution, a quad by the names s, p, o and g, or the answer of an ASK.
type Row map[string]term.Term

// Parse reads results in the format that an extension names.
func Parse(data []byte, extension, base string) (rows []Row, err error) {
	switch extension {
	case ".srj":
		return parseJSON(data)
	case ".srx":
		return parseXML(data)
	case ".csv", ".tsv":
		return parseTable(data, extension == ".tsv")
	}
	err = syntax.Read(bytes.NewReader(data), Formats[extension], base, func(q term.Quad) error {
		row := Row{"s": q.S, "p": q.P, "o": q.O, "g": q.G}
		if len(rows) > 1000 || !slices.ContainsFunc(rows, func(r Row) bool { return maps.Equal(r, row) }) {
			rows = append(rows, row)
		}
		return nil
	})
	return rows, err
}

// Formats gives those of quads by their extensions.
var Formats = map[string]syntax.Format{".nt": syntax.NTriples, ".nq": syntax.NQuads, ".ttl": syntax.Turtle, ".trig": syntax.TriG}

func termOf(kind, value, language, datatype string) term.Term {
	switch {
	case kind == "uri":
		return term.IRI(value)
	case kind == "bnode":
		return term.Term("_" + value)
	case datatype != "":
		return term.Typed(value, datatype)
	}
	return term.Tagged(value, language)
}

func parseJSON(data []byte) (rows []Row, err error) {
	var doc struct {
		Boolean *bool
		Results struct {
			Bindings []map[string]map[string]string
		}
	}
	err = json.Unmarshal(data, &doc)
	if doc.Boolean != nil {
		rows = []Row{{"": term.Bool(*doc.Boolean)}}
	}
	for _, solution := range doc.Results.Bindings {
		row := Row{}
		for name, t := range solution {
			row[name] = termOf(t["type"], t["value"], t["xml:lang"], t["datatype"])
		}
		rows = append(rows, row)
	}
	return rows, err
}

func parseXML(data []byte) (rows []Row, err error) {
	var doc struct {
		Boolean *bool `xml:"boolean"`
		Results []struct {
			Bindings []struct {
				Name string `xml:"name,attr"`
				Term struct {
					XMLName  xml.Name
					Value    string `xml:",chardata"`
					Language string `xml:"lang,attr"`
					Datatype string `xml:"datatype,attr"`
				} `xml:",any"`
			} `xml:"binding"`
		} `xml:"results>result"`
	}
	err = xml.Unmarshal(data, &doc)
	if doc.Boolean != nil {
		rows = []Row{{"": term.Bool(*doc.Boolean)}}
	}
	for _, solution := range doc.Results {
		row := Row{}
		for _, b := range solution.Bindings {
			row[b.Name] = termOf(b.Term.XMLName.Local, b.Term.Value, b.Term.Language, b.Term.Datatype)
		}
		rows = append(rows, row)
	}
	return rows, err
}

func parseTable(data []byte, tabs bool) (rows []Row, err error) {
	var lines [][]string
	if !tabs {
		lines, err = csv.NewReader(bytes.NewReader(data)).ReadAll()
	} else {
		for line := range strings.Lines(string(data)) {
			lines = append(lines, strings.Split(strings.TrimRight(line, "\r\n"), "\t"))
		}
	}
	for i := 1; i < len(lines) && err == nil; i++ {
		row := Row{}
		for j, cell := range lines[i] {
			switch name := lines[0][j]; {
			case strings.HasPrefix(cell, "_:"):
				row[name] = term.Term(cell)
			case !tabs:
				row[name] = term.Text(cell)
			case cell != "":
				err = syntax.Read(strings.NewReader("[] a "+cell+" ."), syntax.Turtle, "", func(q term.Quad) error { row[name] = q.O; return nil })
			}
		}
		rows = append(rows, row)
	}
	return rows, err
}

// Comparison says how alike two results must be.
type Comparison struct {
	Ordered bool
	// Tolerance, if it is not zero, has numbers compared by value, to that relative difference. AnyType then lets their types differ.
	Tolerance float64
	AnyType   bool
}

// Same returns an error that shows both, unless they are alike.
func (c Comparison) Same(got, want []Row) error {
	if len(got) == len(want) && c.match(got, slices.Clone(want), map[term.Term]term.Term{}) {
		return nil
	}
	return fmt.Errorf("got %d rows: %.1500s\nwant %d rows: %.1500s", len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
}

// match pairs the first row with some wanted one, under a renaming that holds both directions.
func (c Comparison) match(got, want []Row, renamed map[term.Term]term.Term) bool {
	if len(got) == 0 {
		return true
	}
	for i, candidate := range want {
		attempt, blanks := maps.Clone(renamed), false
		if maps.EqualFunc(got[0], candidate, func(a, b term.Term) bool {
			if !a.IsBlank() || !b.IsBlank() {
				return a == b || c.near(a, b)
			}
			alike := attempt[a] == b || attempt[a] == "" && attempt["="+b] == ""
			attempt[a], attempt["="+b], blanks = b, a, true
			return alike
		}) {
			if found := c.match(got[1:], slices.Concat(want[:i], want[i+1:]), attempt); found || !blanks {
				return found
			}
		}
		if c.Ordered {
			break
		}
	}
	return false
}

func (c Comparison) near(a, b term.Term) bool {
	x, xErr := strconv.ParseFloat(a.Value(), 64)
	y, yErr := strconv.ParseFloat(b.Value(), 64)
	return c.Tolerance > 0 && xErr == nil && yErr == nil && a.SchemaType() != "" && b.SchemaType() != "" &&
		(c.AnyType || a.SchemaType() == b.SchemaType()) && math.Abs(x-y) <= c.Tolerance*math.Abs(y)
}
