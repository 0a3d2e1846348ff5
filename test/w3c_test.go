package test

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"hyades/internal/base/quote"
	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
	"hyades/test/cluster"
	"hyades/test/need"
	"hyades/test/w3c"
)

// request sends one as the admin. Its headers are names and values in turn.
func request(t testing.TB, n *cluster.Node, method, target, body string, headers ...string) (answered, []byte) {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, fmt.Sprintf("http://%s:%d%s", n.Host, n.Port+1, target), strings.NewReader(body))
	must(t, err)
	login, _ := url.Parse(n.URL())
	password, _ := login.User.Password()
	r.SetBasicAuth("admin", password)
	for ; len(headers) > 0; headers = headers[2:] {
		r.Header.Set(headers[0], headers[1])
		if headers[0] == "Host" {
			r.Host = headers[1]
		}
	}
	response, err := http.DefaultClient.Do(r)
	must(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	must(t, err)
	return answered{response.Status, response.StatusCode, response.Header}, data
}

type answered struct {
	Status     string
	StatusCode int
	Header     http.Header
}

const suiteBase = "https://w3c.github.io/rdf-tests/rdf/"

// suite runs the tests of manifests. Data goes in through one node, and queries through another.
type suite struct {
	*testing.T
	root string
	node *cluster.Node
	conn *pgx.Conn
}

func (s suite) path(n w3c.Node) string {
	return filepath.Join(s.root, strings.TrimPrefix(n.Value(), suiteBase))
}

func (s suite) read(n w3c.Node) []byte {
	data, err := os.ReadFile(s.path(n))
	must(s, err)
	return data
}

func (s suite) quads(file w3c.Node, graph term.Term) []w3c.Row {
	if path.Ext(file.Value()) == ".rdf" {
		return rdfXML(s, s.read(file), file.Value(), graph)
	}
	rows, err := w3c.Parse(s.read(file), path.Ext(file.Value()), file.Value())
	must(s, err)
	for _, row := range rows {
		row["g"] = cmp.Or(row["g"], graph)
	}
	return rows
}

// dataset reads the data of an action or a result.
func (s suite) dataset(n w3c.Node) (rows []w3c.Row) {
	for _, file := range n.All("data") {
		rows = append(rows, s.quads(file, "")...)
	}
	for _, file := range n.All("graphData") {
		name := file.Term
		if file.IsBlank() {
			name, file = term.IRI(file.One("label").Value()), file.One("graph")
		}
		rows = append(rows, s.quads(file, name)...)
	}
	return rows
}

// loaded spares loading again the data of the query before.
var loaded string

func (s suite) fill(rows []w3c.Row) {
	var text []byte
	for _, row := range rows {
		text = term.Quad{S: row["s"], P: row["p"], O: row["o"], G: row["g"]}.AppendTo(text)
	}
	if string(text) != loaded || loaded == "" {
		_, err := s.conn.PgConn().CopyFrom(s.Context(), bytes.NewReader(text), "LOAD RDF FROM STDIN WITH (format = 'nquads', replace)")
		must(s, err)
	}
	loaded = string(text)
}

func (s suite) wantStored(want []w3c.Row) {
	var out bytes.Buffer
	_, err := s.conn.PgConn().CopyTo(s.Context(), &out, "EXPORT RDF TO STDOUT WITH (format = 'trig')")
	must(s, err)
	got, err := w3c.Parse(out.Bytes(), ".trig", "")
	must(s, cmp.Or(err, w3c.Comparison{}.Same(got, want)))
}

var accepted = map[string]string{
	".srx": "application/sparql-results+xml", ".srj": "application/sparql-results+json", ".csv": "text/csv", ".tsv": "text/tab-separated-values", ".ttl": "text/turtle", ".nt": "application/n-triples",
}

func (s suite) query(action, result w3c.Node) {
	text, extension, data := "BASE "+action.One("query").String()+" "+string(s.read(action.One("query"))), path.Ext(result.Value()), s.dataset(action)
	parsed, err := syntax.Parse(text, "")
	must(s, err)
	if d := parsed.Query.Dataset; d != nil && data == nil {
		for _, graph := range slices.Concat(d.Default, d.Named) {
			data = append(data, s.quads(w3c.Node{Term: graph}, graph)...)
		}
	}
	s.fill(data)
	want, err := w3c.Parse(s.read(result), extension, result.Value())
	must(s, err)
	if set, _ := w3c.Load(s.path(result), result.Value(), "ResultSet"); set.Term != "" {
		want, extension = nil, ".srj"
		for _, solution := range set.All("solution") {
			want = append(want, w3c.Row{})
			for _, b := range solution.All("binding") {
				want[len(want)-1][b.One("variable").Value()] = b.One("value").Term
			}
		}
	}
	response, body := request(s, s.node, "POST", "/sparql", text, "Content-Type", "application/sparql-query", "Accept", accepted[extension])
	if response.StatusCode != http.StatusOK {
		s.Fatalf("%s: %s", response.Status, body)
	}
	got, err := w3c.Parse(body, extension, "")
	must(s, cmp.Or(err, w3c.Comparison{Ordered: parsed.Query.Order != nil && extension != ".ttl", Tolerance: 1e-12}.Same(got, want)))
}

var statuses = map[string]string{"OK": "200", "Created": "201", "NoContent": "204", "NotFound": "404", "StatusCode2xx": "2..", "StatusCode3xx": "3..", "StatusCode4xx": "4.."}

func (s suite) protocol(test w3c.Node) {
	s.fill(s.dataset(test))
	loaded = ""
	names := []string{"/gsp", "/graphs", "%2Fgsp", "%2Fgraphs"}
	for _, r := range test.One("action").List("requests") {
		ours := strings.NewReplacer(names...).Replace
		headers, want := []string{"Host", "www.example"}, r.One("resp")
		for _, h := range r.List("headers") {
			headers = append(headers, h.One("fieldName").Value(), h.One("fieldValue").Value())
		}
		response, body := request(s, s.node, r.One("methodName").Value(), ours(r.One("absolutePath").Value()), ours(r.One("body").One("chars").Value()), headers...)
		if !slices.ContainsFunc(want.All("expectedStatus"), func(n w3c.Node) bool {
			return regexp.MustCompile("^" + statuses[w3c.Local(n.Term)] + " ").MatchString(response.Status)
		}) {
			s.Fatalf("%s %s: %s: %s", r.One("methodName").Value(), r.One("absolutePath").Value(), response.Status, body)
		}
		if variable := want.One("expectedLocation").Value(); variable != "" {
			names = append(names, variable, url.QueryEscape(response.Header.Get("Location")))
		}
		for _, h := range want.List("headers") {
			if got := response.Header.Get(h.One("fieldName").Value()); got != h.One("fieldValue").Value() {
				s.Errorf("the header %s is %q", h.One("fieldName").Value(), got)
			}
		}
		if answer := want.One("expectedBoolean").Term; answer != "" {
			got, err := w3c.Parse(body, ".srj", "")
			must(s, cmp.Or(err, w3c.Comparison{}.Same(got, []w3c.Row{{"": answer}})))
		} else if text := want.One("body").One("chars").Value(); text != "" {
			got, err := w3c.Parse(body, ".ttl", "")
			rows, _ := w3c.Parse([]byte(ours(text)), ".ttl", "")
			must(s, cmp.Or(err, w3c.Comparison{}.Same(got, rows)))
		}
	}
}

func (s suite) run(test w3c.Node) {
	kind, action := w3c.Local(test.One("type").Term), test.One("action")
	var err error
	switch {
	case kind == "QueryEvaluationTest" || kind == "CSVResultFormatTest":
		s.query(action, test.One("result"))
	case kind == "UpdateEvaluationTest":
		s.fill(s.dataset(action))
		loaded = ""
		mustExec(s, s.conn, "SPARQL "+quote.String(string(s.read(action.One("request")))))
		s.wantStored(s.dataset(test.One("result")))
	case strings.HasSuffix(kind, "ProtocolTest"):
		s.protocol(test)
	case kind == "ServiceDescriptionTest":
		_, body := request(s, s.node, "GET", "/sparql", "", "Host", "www.example")
		_, err = w3c.Parse(body, ".ttl", "")
		if !bytes.Contains(body, []byte("#endpoint> <http://www.example/sparql>")) {
			s.Errorf("the description is %s", body)
		}
	case strings.HasSuffix(kind, "Eval"):
		err = w3c.Comparison{}.Same(s.quads(action, ""), s.quads(test.One("result"), ""))
	case strings.HasPrefix(kind, "Test"):
		_, err = w3c.Parse(s.read(action), path.Ext(action.Value()), action.Value())
	default:
		_, err = syntax.Parse(string(s.read(action)), action.Value())
	}
	if negative := strings.Contains(kind, "Negative"); negative != (err != nil) {
		s.Errorf("%s: %v", kind, err)
	}
}

// TestW3C runs every test of the suites, approved or not.
func TestW3C(t *testing.T) {
	t.Parallel()
	root := need.Shared(t, "data/w3c")
	c := cluster.Start(t, 3)
	conn, count := c.Nodes[0].Connect(t), 0
	manifests, _ := filepath.Glob(filepath.Join(root, "*", "*", "manifest*.ttl"))
	for _, file := range manifests {
		name := strings.TrimPrefix(file, root+"/")
		manifest, err := w3c.Load(file, suiteBase+name, "Manifest")
		must(t, err)
		for _, test := range manifest.List("entries") {
			count++
			t.Run(path.Base(path.Dir(name))+"/"+w3c.Local(test.Term), func(t *testing.T) { suite{t, root, c.Nodes[1], conn}.run(test) })
		}
	}
	t.Log(count, "tests")
	if count < 1300 {
		t.Errorf("only %d tests were found", count)
	}
}

// rdfXML reads the flat descriptions that a few of the tests have as their data.
func rdfXML(t testing.TB, data []byte, base string, graph term.Term) (rows []w3c.Row) {
	var doc struct {
		Descriptions []struct {
			About      string `xml:"about,attr"`
			Properties []struct {
				XMLName  xml.Name
				Resource *string `xml:"resource,attr"`
				Datatype string  `xml:"datatype,attr"`
				Text     string  `xml:",chardata"`
			} `xml:",any"`
		} `xml:"Description"`
	}
	must(t, xml.Unmarshal(data, &doc))
	for _, d := range doc.Descriptions {
		for _, p := range d.Properties {
			object := term.Typed(p.Text, cmp.Or(p.Datatype, term.XSD+"string"))
			if p.Resource != nil {
				object = term.IRI(term.Resolve(base, *p.Resource))
			}
			rows = append(rows, w3c.Row{"s": term.IRI(term.Resolve(base, d.About)), "p": term.IRI(p.XMLName.Space + p.XMLName.Local), "o": object, "g": graph})
		}
	}
	return rows
}
