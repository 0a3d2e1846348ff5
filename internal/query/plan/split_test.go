package plan_test

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/query/plan"
	"hyades/internal/storage/duckdb"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the plans in testdata")

// shop is the tables of testdata/plans.txt, with the number of values in each of their integer columns.
var shop = []struct {
	name   string
	rows   int64
	layout schema.Layout
	// columns are name=values. The first is the hash key, unless the table is replicated.
	columns string
}{
	{"orders", 10e6, schema.Layout{Zones: 12, Copies: 2}, "id=10000000 buyer=2000000 day=1000 total=50000"},
	{"items", 40e6, schema.Layout{Zones: 12, Copies: 2}, "ord=10000000 product=10000 n=50"},
	{"buyers", 2e6, schema.Layout{Zones: 12, Copies: 2}, "id=2000000 city=500"},
	{"returns", 1e6, schema.Layout{Zones: 5, Copies: 2}, "ord=1000000 reason=10"},
	{"products", 1e4, schema.Replicated, "id=10000 kind=20"},
}

// exporter is an empty engine with the shop's tables.
type exporter struct {
	*duckdb.Engine
	tables    map[string]*schema.Table
	env       plan.Env
	functions plan.Functions
}

func newExporter(t *testing.T) *exporter {
	e, err := duckdb.Open(duckdb.Config{Functions: bind.Functions, Arithmetic: bind.Arithmetic, Measures: bind.Measures, Setup: append(slices.Clone(bind.Setup), plan.ExportSetup)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.Close)
	x := &exporter{Engine: e, tables: map[string]*schema.Table{}, env: plan.Env{Nodes: 3, Tables: map[schema.RelationID]plan.Source{}}}
	for i, s := range shop {
		table := &schema.Table{ID: schema.RelationID(i + 1), Name: schema.Name{Schema: schema.PublicSchema, Name: s.name}, Layout: s.layout}
		source := plan.Source{Rows: s.rows, Distinct: map[schema.ColumnID]int64{}}
		if s.layout != schema.Replicated {
			table.HashKey, source.Distribution = []schema.ColumnID{1}, plan.Partitioned
		}
		for j, field := range strings.Fields(s.columns) {
			c := schema.Column{ID: schema.ColumnID(j + 1), Type: schema.Of(schema.Int4)}
			var values int64
			if _, err := fmt.Sscan(strings.Replace(field, "=", " ", 1), &c.Name, &values); err != nil {
				t.Fatal(err)
			}
			table.Columns, source.Distinct[c.ID] = append(table.Columns, c), values
		}
		var columns []string
		for _, c := range plan.StoredColumns(table) {
			columns = append(columns, c.Name+" "+c.Type)
		}
		if _, err := e.Exec(t.Context(), fmt.Sprintf("CREATE TABLE %s (%s)", table.ID.Placeholder(), strings.Join(columns, ", "))); err != nil {
			t.Fatal(err)
		}
		x.tables[s.name], x.env.Tables[table.ID] = table, source
	}
	x.each(t, plan.FunctionsSQL, x.functions.Add)
	return x
}

func (x *exporter) each(t *testing.T, query string, visit func(first, second string)) {
	t.Helper()
	rows, err := x.Run(t.Context(), duckdb.Statement{SQL: query, TimeZone: "UTC", Utility: true})
	if err == nil {
		err = batch.Each(rows, func(rec arrow.RecordBatch) error {
			for i := range int(rec.NumRows()) {
				visit(strings.Clone(rec.Column(0).ValueStr(i)), strings.Clone(rec.Column(1).ValueStr(i)))
			}
			return nil
		})
	}
	if err != nil {
		t.Fatalf("%s: %s", query, duckdb.Explain(err))
	}
}

func (x *exporter) export(t *testing.T, text string) (q *bind.Query, exported string) {
	t.Helper()
	statements, err := parse.Parse(text)
	if err == nil {
		q, err = bind.Select(statements[0].Node.GetSelectStmt(), &bind.Env{
			Relation: func(_, name string) (*schema.Table, *schema.View, error) { return x.tables[name], nil, nil },
		})
	}
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	x.each(t, "EXPLAIN (SQL) "+q.SQL.Fill(quote.Ident), func(_, s string) { exported = s })
	return q, exported
}

// describe prints a plan, and has the engine bind each of its fragments.
func (x *exporter) describe(t *testing.T, p *plan.Plan) string {
	t.Helper()
	var lines []string
	if p.Fallback != nil {
		lines = append(lines, "fallback: "+p.Fallback.Shape)
	}
	inputs := map[string]string{}
	for _, f := range p.Fragments {
		text := f.SQL.Fill(func(name string) string { return cmp.Or(inputs[name], name) })
		x.each(t, "DESCRIBE "+text, func(_, _ string) {})
		inputs[f.Placeholder()] = "(" + text + ")"

		line := fmt.Sprintf("%d. %s:", f.ID, map[bool]string{true: "home", false: "all"}[f.AtHome])
		steps := slices.Clone(f.Steps)
		for _, in := range slices.Backward(f.Inputs) {
			steps = slices.Insert(steps, 0, fmt.Sprint("read ", in.ID))
		}
		line += " " + strings.Join(steps, ", ") + []string{"", " -> gather", " -> broadcast", " -> shuffle", " -> keep"}[f.Move]
		switch {
		case f.Layout != nil:
			line += fmt.Sprintf(" to %d zones", f.Layout.Zones)
		case f.Move == plan.Gather && p.ByZone:
			line += " by zone"
		case f.Move == plan.Gather && f.Raw != nil:
			line += " unaggregated"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "\n")
}

func TestPlans(t *testing.T) {
	const path = "testdata/plans.txt"
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	x := newExporter(t)
	cases := strings.Split(strings.TrimSpace(string(data)), "\n\n")
	for i, c := range cases {
		text, want, _ := strings.Cut(c, "\n----\n")
		q, exported := x.export(t, text)
		got := x.describe(t, plan.Read(plan.Statement{Tree: q.Tree, SQL: q.SQL, Tables: q.Tables}, exported, x.functions).Split(x.env))
		cases[i] = text + "\n----\n" + got
		if got != want && !*rewrite {
			t.Errorf("%s\n got:\n%s\nwant:\n%s", text, got, want)
		}
	}
	if *rewrite {
		if err := os.WriteFile(path, []byte(strings.Join(cases, "\n\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestFallbackSendsOnlyWhatIsRead(t *testing.T) {
	x := newExporter(t)
	q, exported := x.export(t, "WITH RECURSIVE r(n) AS (SELECT 1 UNION (WITH w AS MATERIALIZED (SELECT n + 1 AS m FROM r) SELECT buyer FROM w JOIN orders ON id = m WHERE day = 77)) SELECT * FROM r")
	p := plan.Read(plan.Statement{Tree: q.Tree, SQL: q.SQL, Tables: q.Tables}, exported, x.functions).Split(x.env)
	sent := p.Fragments[0].SQL.String()
	if p.Fallback == nil || !strings.Contains(sent, "77") || !strings.Contains(sent, "c2") || strings.Contains(sent, "c4") {
		t.Errorf("fallback %v sends %q", p.Fallback, sent)
	}
}

// Whatever another version of the engine prints, reading it gives some plan. A bug in
// the planner is not taken for an unsupported shape, so a missing check panics here.
func TestDamagedExportNeverPanics(t *testing.T) {
	x := newExporter(t)
	texts := []string{`WITH RECURSIVE r(n) AS (VALUES (1) UNION SELECT n + 1 FROM r) SELECT DISTINCT ON (day) day, rank() OVER (PARTITION BY day), sum(n)
		FROM orders, r WHERE id NOT IN (SELECT ord FROM items WHERE n = day) GROUP BY ROLLUP (day) ORDER BY 1 LIMIT 3`,
		`SELECT id, avg(total * 0.5::float8) FROM orders WHERE id IN (1, 7) GROUP BY 1 EXCEPT SELECT ord, count(DISTINCT n) FROM items GROUP BY 1`}
	word := regexp.MustCompile(`\w+|\([^()]*\)|[^\s()]`)
	for _, text := range texts {
		q, exported := x.export(t, text)
		spans := word.FindAllStringIndex(exported, -1)
		spans = append(spans, regexp.MustCompile(`\S+`).FindAllStringIndex(exported, -1)...)
		for _, span := range spans {
			damaged := exported[:span[0]] + exported[span[1]:]
			if p := plan.Read(plan.Statement{Tree: q.Tree, SQL: q.SQL, Tables: q.Tables}, damaged, x.functions).Split(x.env); p.Root().Move != plan.Result {
				t.Fatalf("no result for %s", damaged)
			}
		}
	}
}
