package syntax

import (
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"hyades/internal/base/sqlerr"
	"hyades/internal/feature/rdf/term"
)

func TestErrorsGiveTheirPlace(t *testing.T) {
	for text, want := range map[string]string{
		"<a:s> <a:p> \"é\" ,\r\n  \"é\" 1 .":         "line 2, column 7: expected \".\"",
		"# note\n<a:s> <a:p> \"open\n":               "line 2, column 13: the string has no end",
		"<a:s> <a:p> '''a\nb''' , x:y .":             `line 2, column 8: the prefix "x:" has not`,
		"<a:s> <a:p> <a: b> .":                       "line 1, column 16: an IRI cannot have ' '",
		"<a:s> <a:p> \"caf\xe9\" .":                  "line 1, column 13: the text is not UTF-8",
		"<a:s> <a:p> " + strings.Repeat("(", 10_000): "nests deeper than the limit of 200",
	} {
		if err := Read(strings.NewReader(text), Turtle, "", func(term.Quad) error { return nil }); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.50q: got %v, want %s", text, err, want)
		}
	}
	for _, part := range []string{"{", "FILTER(((", "FILTER(1+1+", "?s ("} {
		if _, err := Parse("ASK {"+part+strings.Repeat(part[len(part)-min(2, len(part)):], 10_000), "a:"); err == nil {
			t.Errorf("%s was accepted", part)
		}
	}
}

// FuzzRead also checks that neither the size of reads nor writing the quads out changes them.
func FuzzRead(f *testing.F) {
	f.Add("@prefix : <a:> . :g { :s a [ :p (1 2.5 -3e1) ], 'x'@en-GB, \"\"\"a\n\\u00e9\"\"\"^^:t, true ; <r> _:b.c . }")
	f.Add("PREFIX : <a:> SELECT ?x (sum(?y+1) AS ?z) { ?x :p/^:q* ?y FILTER(?y < 3 && NOT EXISTS { [] !(a|^:r) $x }) } GROUP BY ?x")
	f.Add("WITH <g> DELETE { ?s ?p ?o } INSERT { GRAPH <h> { _:a ?p 1 } } WHERE { VALUES (?s ?o) { (UNDEF 1) } } ; MOVE DEFAULT TO <g>")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := Parse(text, "http://a/b"); err != nil && sqlerr.From(err).Code == sqlerr.InternalError {
			t.Fatal(err)
		}
		var objects [3][]term.Term
		var written []byte
		collect := func(i int) func(term.Quad) error {
			return func(q term.Quad) error {
				if !q.O.IsBlank() {
					objects[i] = append(objects[i], q.O)
				}
				if i == 0 {
					written = q.AppendTo(written)
				}
				return nil
			}
		}
		whole := Read(strings.NewReader(text), TriG, "http://a/b", collect(0))
		slowly := Read(iotest.OneByteReader(strings.NewReader(text)), TriG, "http://a/b", collect(1))
		again := Read(strings.NewReader(string(written)), NQuads, "", collect(2))
		if (whole == nil) != (slowly == nil) || again != nil || !slices.Equal(objects[0], objects[1]) || !slices.Equal(objects[0], objects[2]) {
			t.Fatalf("%v, %v, %v: %q", whole, slowly, again, objects)
		}
	})
}
