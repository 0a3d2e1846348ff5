package bind

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"hyades/internal/query/parse"
)

var (
	caseToken = regexp.MustCompile(`E?'(?:[^']|'')*'|"[^"]*"|[\w.]+|::|[-+*/<>=~!@#%^&|?]+|\S`)
	// unmutated matches the cases whose variants might never end, or have no one right answer.
	unmutated = regexp.MustCompile(`recursive|generate_series|random|uuid|repeat|pad\(|sleep|tablesample|limit|offset|fetch|distinct on|now|current_|local|clock_|version|pg_|\$\$|--|U&|numeric \( ?(50|400)`)
	// anyOrder matches what may depend on the order of rows, or on the zeros that end a NUMERIC.
	anyOrder = regexp.MustCompile(`over|_agg|array ?\( ?select|any_value|text|char|concat|format|\|\||json|quote_|to_string|ordinality|code`)
	// oddCall matches two things that we leave out: name(t) for t.name, and refusing an untyped argument.
	oddCall = regexp.MustCompile(`function (name|\w+\(record)|column notation|unknown`)
)

// Variants of the cases, made by moving their tokens about, reach the corners of the binder.
func TestMutatedQueriesEqualPostgres(t *testing.T) {
	d, p := withFixture(t), newPostgres(t)
	for _, s := range fixture(t) {
		p.run(s)
	}
	var queries [][]string
	for _, path := range caseFiles(t) {
		for _, c := range readCases(t, path) {
			if !c.ours && !unmutated.MatchString(c.statement) && len(c.statement) < 250 && !strings.HasSuffix(path, "write.sql") && !strings.HasPrefix(c.statement, "set ") {
				queries = append(queries, caseToken.FindAllString(c.statement, -1))
			}
		}
	}
	g := &generator{Rand: rand.New(rand.NewPCG(*seed, 1))}
	for left := map[bool]int{false: 1000, true: 30000}[*long]; left > 0; {
		tokens := slices.Clone(pick(g, queries))
		donor := pick(g, [][]string{tokens, pick(g, queries), {"null", "1", "2.5", "'1'", "true", "id", "*", "( )"}})
		at, from := g.IntN(len(tokens)), g.IntN(len(donor))
		span := func(list []string, start int) int {
			return min(len(list), start+pick(g, []int{0, 1, 1, 1, 2, 3, 4, 6}))
		}
		query := strings.Join(slices.Concat(tokens[:at], donor[from:span(donor, from)], tokens[span(tokens, at):]), " ")
		if statements, err := parse.Parse(query); err != nil || len(statements) != 1 || statements[0].Node.GetSelectStmt() == nil {
			continue
		}
		left--
		got, want := d.run(query), p.run(query)
		switch {
		case got.Code == "XX000" || strings.Contains(got.message, "Binder Error") || strings.Contains(got.message, "Parser Error"):
		case got.Code == "0A000", got.Code != "" && want.Code != "", want.Code == "0A000":
			continue
		case strings.HasPrefix(got.Code+want.Code, "22"): // each optimizer decides what is evaluated
			continue
		case got.Code+want.Code != "" && oddCall.MatchString(query+got.message+want.message):
			continue
		case got.Code == "" && want.Code == "" && anyOrder.MatchString(query):
			got.Rows, want.Rows = make([][]string, len(got.Rows)), make([][]string, len(want.Rows))
			fallthrough
		default:
			if got.agrees(want, false, 1e-12) {
				continue
			}
		}
		t.Errorf("seed %d: %s\n got %s\nwant %s", *seed, query, got, want)
	}
}
