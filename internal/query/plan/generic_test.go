package plan_test

import (
	"slices"
	"strings"
	"testing"

	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/query/plan"
	"hyades/internal/query/tree"
)

// generic returns the generic plan of a query with one parameter, or nil if each value needs its own.
func (x *exporter) generic(t *testing.T, text string) (*plan.Plan, []*tree.Constant) {
	t.Helper()
	statements, err := parse.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	q, err := bind.Select(statements[0].Node.GetSelectStmt(), &bind.Env{
		Relation:     func(_, name string) (*schema.Table, *schema.View, error) { return x.tables[name], nil, nil },
		Params:       []bind.Param{{Text: "777"}},
		Parameterize: true,
	})
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	st := plan.Statement{Tree: q.Tree, Args: q.Args, SQL: q.SQL, Tables: q.Tables}
	sql, ok := plan.GenericSQL(st)
	if !ok {
		t.Fatalf("%s has no generic SQL", text)
	}
	var read *plan.Query
	x.each(t, "EXPLAIN (SQL) "+sql.Fill(quote.Ident), func(_, exported string) { read = plan.ReadGeneric(st, exported, x.functions) })
	if read == nil || slices.ContainsFunc(q.Tables, func(table *schema.Table) bool { return !read.Serves(table, table) }) {
		return nil, nil
	}
	return read.Split(x.env), q.Args
}

func TestGenericPlans(t *testing.T) {
	x := newExporter(t)
	for text, want := range map[string]bool{
		"SELECT buyer, sum(total) FROM orders WHERE day > $1 GROUP BY 1 HAVING count(*) < $1":           true,
		"SELECT kind, sum(n) FROM items JOIN products ON id = product WHERE kind IN ($1, 5) GROUP BY 1": true,
		"SELECT count(*) FROM orders WHERE day::text = $1":                                              true,
		"SELECT total FROM orders WHERE id BETWEEN 770 AND $1":                                          false,
		"SELECT count(*) FROM orders JOIN buyers ON buyers.id = buyer WHERE buyer = $1":                 false,
		"SELECT count(*) FROM orders WHERE day > $1 AND total::text = 'parameter #0'":                   false,
	} {
		p, args := x.generic(t, text)
		if (p != nil) != want {
			t.Errorf("%s: has a generic plan: %v", text, p != nil)
		}
		if p == nil {
			continue
		}
		var all strings.Builder
		for _, f := range p.Fragments {
			if strings.Contains(f.SQL.String(), "777") || strings.Contains(f.SQL.String(), "UHUGEINT") {
				t.Errorf("%s: a value or a stand-in is left in %s", text, f.SQL)
			}
			f.SQL = tree.WithConstants(f.SQL, args)
			all.WriteString(f.SQL.String())
		}
		custom, exported := x.export(t, strings.ReplaceAll(text, "$1", "'777'"))
		wantSteps := x.describe(t, plan.Read(plan.Statement{SQL: custom.SQL, Tables: custom.Tables}, exported, x.functions).Split(x.env))
		if got := x.describe(t, p); got != wantSteps || !strings.Contains(all.String(), "777") {
			t.Errorf("%s\n got:\n%s\nwant:\n%s\nin %s", text, got, wantSteps, all.String())
		}
	}
}

func TestNoStandInWhereErrorsAreCaught(t *testing.T) {
	caught := tree.Template("", "COALESCE(TRY($1), 0)").Call(tree.Integer, &tree.Param{Typ: tree.Integer})
	query := tree.Select(&tree.OneRow{}, tree.Output{Name: "o1", Value: caught})
	if sql, ok := plan.GenericSQL(plan.Statement{Tree: query, Args: []*tree.Constant{tree.Int(1, tree.Integer)}, SQL: tree.Print(query)}); ok {
		t.Errorf("the engine would fold %s", sql)
	}
}
