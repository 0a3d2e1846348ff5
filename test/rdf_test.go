package test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"hyades/internal/base/quote"
	"hyades/internal/feature/rdf/term"
	"hyades/test/cluster"
	"hyades/test/need"
	"hyades/test/w3c"
)

func TestBSBM(t *testing.T) {
	t.Parallel()
	dir := need.Shared(t, "data/bsbm/small")
	c := cluster.Start(t, 3)
	cliUser{t: t, url: c.Nodes[0].URL()}.ok("rdf", "load", filepath.Join(dir, "data.nt.gz"))
	queries, err := w3c.BSBM(dir)
	must(t, err)
	for _, dead := range []bool{false, true} {
		if dead {
			c.Nodes[0].Kill()
		}
		for _, q := range queries {
			_, body := request(t, c.Nodes[1], "GET", "/sparql?cache=off&query="+url.QueryEscape(q.Text), "")
			if err := q.Check(body); err != nil {
				t.Errorf("%s, with a node dead %v: %v", q.Name, dead, err)
			}
		}
	}
}

// Each gives its value or, for nothing, an error.
var sparqlExpressions = [][2]string{
	{`"01"^^xsd:integer = 1`, "true"}, {`sameTerm("01"^^xsd:integer, 1)`, "false"}, {`"1"^^xsd:short + "1"^^xsd:byte`, "2"}, {`1 / 3 * 3`, "0.999999999999999999999999"},
	{`datatype(1.0 + "1"^^xsd:float)`, "<" + term.XSD + "float>"}, {`0.1 + 0.2`, "0.3"}, {`1 / 0`, ""}, {`str(1e0 / 0)`, `"INF"`}, {`9223372036854775807 + 1`, "9223372036854775808"},
	{`"300"^^xsd:byte + 1`, ""}, {`"a" < "b"`, "true"}, {`"a"@en < "b"@en`, ""}, {`1 < "2"`, ""}, {`1 = "1"`, "false"}, {`"a"@en = "a"@EN`, "true"},
	{`"a"^^<a:t> = "a"^^<a:t>`, "true"}, {`"a"^^<a:t> != "b"^^<a:t>`, ""}, {`"a"^^<a:t> != <a:t>`, "true"}, {`"x"^^xsd:integer = "y"^^xsd:integer`, ""},
	{`"NaN"^^xsd:double = "NaN"^^xsd:double`, "false"}, {`!"NaN"^^xsd:double`, "true"}, {`!""`, "true"}, {`!"x"^^xsd:integer`, "true"}, {`!<a:t>`, ""},
	{`1 / 0 || true`, "true"}, {`1 / 0 && false`, "false"}, {`1 / 0 || false`, ""}, {`2 IN (1 / 0, 2)`, "true"}, {`2 IN (1 / 0, 3)`, ""}, {`round(-2.5)`, "-2.0"},
	{`"2024-01-01T01:00:00+01:00"^^xsd:dateTime = "2024-01-01T00:00:00Z"^^xsd:dateTime`, "true"}, {`year("2023-02-29T00:00:00"^^xsd:dateTime)`, ""},
	{`regex("É", "^\\w$")`, "true"}, {`replace("abc", "(b)", "[$1\\$]")`, `"a[b$]c"`}, {`"'); DROP TABLE rdf.terms; --\"\u0000"`, `"'); DROP TABLE rdf.terms; --\"\u0000"`},
}

func TestSPARQL(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3)
	u, conn := cliUser{t: t, url: c.Nodes[0].URL()}, c.Nodes[1].Connect(t)
	want := func(query, rows string) {
		t.Helper()
		_, got, _ := strings.Cut(u.ok("sparql", "PREFIX : <a:> PREFIX xsd: <"+term.XSD+"> "+query), "\n")
		got = strings.NewReplacer("\n", " ", term.True.String(), "true", term.False.String(), "false").Replace(got)
		if got != rows+" " {
			t.Errorf("%s\n got %s\nwant %s", query, got, rows)
		}
	}
	want("ASK { ?s ?p ?o }", "false")
	for _, e := range sparqlExpressions {
		want("SELECT ("+e[0]+" AS ?x) {}", e[1])
	}

	good := u.file("good.ttl", "\ufeff@prefix : <a:> .\r\n:s :p 01, 1, -2.5, 1e1, 10.5, 'b', 'a', '2024-01-02'^^<"+term.XSD+"date>, :o .\r\n:o :q [ :r 'x'@en ] .")
	u.fails("bad.nt, line 2, column 13", "rdf", "load", good, u.file("bad.nt", "<a:s> <a:p> <a:o> .\n<a:s> <a:p> 1 ."))
	want("ASK { ?s ?p ?o }", "false")
	if got := u.ok("rdf", "load", good) + u.ok("rdf", "load", good); got != "read 11 quads, of which 11 were new\nread 11 quads, of which 2 were new\n" {
		t.Errorf("the loads said %q", got)
	}
	want("SELECT ?o { :s :p ?o FILTER(!sameTerm(?o, 1)) } ORDER BY ?o", `<a:o> -2.5 01 1e1 10.5 "2024-01-02"^^<`+term.XSD+`date> "a" "b"`)
	want("SELECT (count(*) AS ?n) { :s :p ?o FILTER(?o = 1) }", "2")
	want("SELECT ?o { :s :p ?o FILTER(?o > 1 || ?o > 'a') } ORDER BY DESC(?o)", `"b" 10.5 1e1`)
	want("SELECT (sum(?o) AS ?n) (min(?o) AS ?m) { :s :p ?o FILTER isNumeric(?o) }", "2.0E1\t-2.5")
	want("SELECT ?o { :s :p ?o FILTER(?o IN (1, 'a', :o)) } ORDER BY str(?o)", `01 1 "a" <a:o>`)
	want("SELECT ?s { "+strings.Repeat("?s :p :o . ?s ?p 'a' . ", 40)+"}", "<a:s>")
	want("SELECT ?a ?b { VALUES ?a { 1 2 } OPTIONAL { VALUES ?b { 1 2 } FILTER(?b > ?a) } } ORDER BY ?a", "1\t2 2\t")
	want("SELECT ?a { VALUES ?a { 0 20 } FILTER EXISTS { :s :p ?o FILTER(?o > ?a) } }", "0")
	if got := u.ok("sparql", "DESCRIBE <a:s> ?x { <a:s> ?p ?x }"); strings.Count(got, "\n") != 11 {
		t.Errorf("DESCRIBE gave %s", got)
	}
	wantText(t, conn, "SELECT DISTINCT object, language, datatype FROM rdf.quads WHERE object IN ('01', '1', 'x', '2024-01-02') ORDER BY 1",
		"01|NULL|"+term.XSD+"integer\n1|NULL|"+term.XSD+"integer\n2024-01-02|NULL|"+term.XSD+"date\nx|en|"+term.RDF+"langString")

	t.Run("CSV is exact, unless it is for a spreadsheet", func(t *testing.T) {
		const query = `SELECT ?x { VALUES (?i ?x) { (1 "=1+1") (2 -1) (3 "-1") (4 "@a"^^<` + term.XSD + `integer>) (5 "\r=a\nb") } } ORDER BY ?i`
		for spreadsheet, want := range map[string]string{
			"false": "x\r\n=1+1\r\n-1\r\n-1\r\n@a\r\n\"\r=a\nb\"\r\n",
			"true":  "x\r\n'=1+1\r\n-1\r\n'-1\r\n'@a\r\n\"'\r=a\nb\"\r\n",
		} {
			_, body := request(t, c.Nodes[0], "GET", "/sparql?format=csv&spreadsheet="+spreadsheet+"&query="+url.QueryEscape(query), "")
			printed := cliUser{t: t, url: u.url}.ok("sparql", "--format", "csv", "--spreadsheet="+spreadsheet, query)
			if string(body) != want || printed != want {
				t.Errorf("with spreadsheet=%s, HTTP gave %q and the command %q, want %q", spreadsheet, body, printed, want)
			}
		}
	})

	t.Run("refusals", func(t *testing.T) {
		for query, complaint := range map[string]string{
			"SELECT * { SERVICE <http://127.0.0.1:1/> {} }": "SERVICE is not supported", "INSERT DATA { <a:x> <a:y> 1 }; LOAD <http://127.0.0.1:1/>": "LOAD from a URL",
			"SELECT * {\n ?s ?p }": "line 2, column 8", "ASK { FILTER <a:f>(1) }": "no function <a:f>", "ASK { FILTER regex('a', '(') }": "the pattern",
			"ASK {" + strings.Repeat("OPTIONAL { ?s ?p ?o } ", 500) + "}": "more than the limit",
		} {
			cliUser{t: t, url: u.url}.fails(complaint, "sparql", query)
		}
		want("ASK { :x :y 1 }", "false")
		endless := "SELECT (count(*) AS ?n) {" + fmt.Sprintf(strings.Repeat(" ?a%d ?b%d ?c%d .", 10), digits(30)...) + " FILTER(rand() < 2) }"
		if response, body := request(t, c.Nodes[0], "GET", "/sparql?timeout=300ms&query="+url.QueryEscape(endless), ""); !strings.Contains(string(body), "statement timeout") {
			t.Errorf("%s: %s", response.Status, body)
		}
	})

	t.Run("privileges", func(t *testing.T) {
		mustExec(t, conn, "CREATE USER ana PASSWORD 'secret-enough'")
		ana := cliUser{t: t, url: urlAs(c.Nodes[2], "ana", "secret-enough")}
		ana.fails("needs SELECT on rdf.quads", "sparql", "ASK {}")
		mustExec(t, conn, "GRANT SELECT, INSERT ON rdf.quads TO ana")
		ana.ok("sparql", "INSERT { <a:ana> <a:saw> ?o } WHERE { <a:o> ?p ?o }")
		ana.fails("needs DELETE", "sparql", "CLEAR ALL")
		ana.fails("permission denied", "sql", "-c", "TABLE rdf.terms")
	})

	t.Run("updates are serializable", func(t *testing.T) {
		u.ok("sparql", "INSERT DATA { <a:counter> <a:is> 0 }")
		var writers sync.WaitGroup
		for _, n := range c.Nodes {
			writers.Go(func() {
				for range 4 {
					if response, body := request(t, n, "POST", "/sparql", "DELETE { ?c <a:is> ?n } INSERT { ?c <a:is> ?m . ?c <a:same> 1 } WHERE { ?c <a:is> ?n BIND(?n + 1 AS ?m) }",
						"Content-Type", "application/sparql-update"); response.StatusCode != http.StatusNoContent {
						t.Errorf("%s: %s", response.Status, body)
					}
				}
			})
		}
		writers.Wait()
		want("SELECT ?n { :counter ?p ?n } ORDER BY ?n", "1 12")
	})

	t.Run("export and load", func(t *testing.T) {
		u := cliUser{t: t, url: u.url}
		u.ok("rdf", "load", good, "--graph", "a:g")
		u.fails("has named graphs", "rdf", "export", "--format", "turtle")
		before, file := u.ok("rdf", "export"), filepath.Join(t.TempDir(), "all.trig.gz")
		u.ok("rdf", "export", file)
		u.ok("sparql", "DROP ALL")
		wantText(t, conn, "SELECT count(*) FROM rdf.terms", "0")
		u.ok("rdf", "load", file)
		was, err := w3c.Parse([]byte(before), ".nq", "")
		now, later := w3c.Parse([]byte(u.ok("rdf", "export")), ".nq", "")
		must(t, cmp.Or(err, later, w3c.Comparison{}.Same(now, was)))
		u.fails("is empty", "rdf", "load", "--replace", u.file("failed.nq", ""))
		whole, err := os.ReadFile(file)
		must(t, err)
		u.fails("cut.trig.gz: unexpected EOF", "rdf", "load", u.file("cut.trig.gz", string(whole[:len(whole)-9])))
	})

	t.Run("computed terms that share an id stay apart", func(t *testing.T) {
		const stored, twin = `"jphencefdphakdba"`, `"hamkpmoghdojomha"`
		if term.Text(stored[1:17]).ID() != term.Text(twin[1:17]).ID() {
			t.Fatal("the two have different ids")
		}
		u.ok("sparql", "INSERT DATA { <a:t> <a:name> "+stored+" }")
		spell := strings.NewReplacer("STORED", stored, "TWIN", twin).Replace
		// BOTH computes the two, and MIXED has the one from the store.
		expand := strings.NewReplacer(
			"BOTH", "{ BIND(STR(STORED) AS ?x) } UNION { BIND(STR(TWIN) AS ?x) }",
			"MIXED", "{ :t :name ?x } UNION { BIND(STR(TWIN) AS ?x) }").Replace
		for _, test := range [][2]string{
			{"SELECT DISTINCT ?x { BOTH } ORDER BY ?x", "TWIN STORED"},
			{"SELECT DISTINCT ?x { { BOTH } UNION { MIXED } } ORDER BY STR(?x)", "TWIN STORED"},
			{"SELECT ?x (COUNT(*) AS ?n) { { BOTH } UNION { :t :name ?x } } GROUP BY ?x ORDER BY ?x", "TWIN\t1 STORED\t2"},
			{"SELECT (COUNT(DISTINCT ?x) AS ?a) (COUNT(DISTINCT *) AS ?b) (STRLEN(GROUP_CONCAT(DISTINCT ?x)) AS ?c) { { BOTH } UNION { MIXED } }", "2\t2\t33"},
			{"SELECT ?x { BOTH :t :name ?x }", "STORED"},
			{"SELECT ?x { :t :name ?x { MIXED } }", "STORED"},
			{"SELECT ?x { BOTH :t :name+ ?x }", "STORED"},
			{"SELECT ?x { BOTH VALUES ?x { STORED } }", "STORED"},
			{"SELECT ?x { { BOTH } { MIXED } } ORDER BY ?x", "TWIN STORED"},
			{"SELECT (COUNT(*) AS ?n) { :t :name ?x { SELECT (SAMPLE(?y) AS ?x) { BIND(STR(TWIN) AS ?y) } } }", "0"},
			{"SELECT ?x ?s { BOTH OPTIONAL { ?s :name ?x } } ORDER BY ?x", "TWIN\t STORED\t<a:t>"},
			{"SELECT ?x { BOTH MINUS { :t :name ?x } }", "TWIN"},
			{"SELECT ?x { BOTH FILTER NOT EXISTS { :t :name ?x } }", "TWIN"},
			{"SELECT ?x { MIXED FILTER EXISTS { { :t :name ?x } UNION { :t :none ?x } } }", "STORED"},
			{"SELECT ?x { BOTH :t :name ?y FILTER(?x = ?y) }", "STORED"},
			{"SELECT ?x { MIXED :t :name ?y FILTER(!sameTerm(?x, ?y)) }", "TWIN"},
			{"SELECT ?x { MIXED FILTER(?x NOT IN (STORED, 1)) }", "TWIN"},
			{"SELECT (?x = STR(TWIN) AS ?a) (STR(STORED) = STR(TWIN) AS ?b) (?x = STR(STORED) AS ?c) { :t :name ?x }", "false\tfalse\ttrue"},
			{"SELECT (STRLEN(?x) AS ?n) ?x { MIXED } ORDER BY ?x", "16\tTWIN 16\tSTORED"},
			{"SELECT (COUNT(DISTINCT ?x) AS ?n) { { BIND(0 + 1 AS ?x) } UNION { :s :p ?x FILTER(sameTerm(?x, 1)) } }", "1"},
		} {
			want(spell(expand(test[0])), spell(test[1]))
		}
		wantError(t, conn, "SPARQL "+quote.String(spell("SELECT (?x = TWIN AS ?same) { <a:t> <a:name> ?x }")), "23505", "have the same id")
	})

	t.Run("a shared id is noticed", func(t *testing.T) {
		mustExec(t, conn, fmt.Sprintf("INSERT INTO rdf.terms VALUES (%d, '<a:twin')", term.IRI("a:new").ID()))
		for _, text := range []string{"INSERT DATA { <a:s> <a:p> <a:new> }", "ASK { <a:new> ?p ?o }"} {
			wantError(t, conn, "SPARQL "+quote.String(text), "23505", "have the same id")
		}
	})
}

func digits(n int) (list []any) {
	for i := range n {
		list = append(list, i)
	}
	return list
}
