package plan_test

import (
	"slices"
	"testing"

	"hyades/internal/base/schema"
	"hyades/internal/query/plan"
	"hyades/internal/query/tree"
)

func TestAnalyzeFindsKeys(t *testing.T) {
	orders := &schema.Table{
		ID: 1, HashKey: []schema.ColumnID{1}, Layout: schema.Layout{Zones: 1000},
		Columns: []schema.Column{{ID: 1, Type: schema.Of(schema.Int4)}, {ID: 2, Type: schema.Of(schema.Int4)}, {ID: 3, Type: schema.Of(schema.Text)}},
	}
	a, b := &tree.Scan{Table: orders, Alias: "a"}, &tree.Scan{Table: orders, Alias: "b"}
	id := func(alias string) tree.Scalar { return tree.StoredColumn(alias, orders.Columns[0]) }
	equal := func(l, r tree.Scalar) tree.Scalar { return &tree.Compare{Op: tree.Eq, Left: l, Right: r} }
	n := func(v int64) tree.Scalar { return tree.Int(v, tree.Integer) }
	param := &tree.Param{Index: 0, Typ: tree.Integer}
	join := func(kind tree.JoinKind, l, r tree.Relation) tree.Relation {
		return &tree.Join{Kind: kind, Left: l, Right: r, On: tree.Bool(true)}
	}
	analyze := func(r tree.Relation) *plan.Query {
		r = tree.Select(r, tree.Output{Name: "o1", Value: tree.StoredColumn("a", orders.Columns[2])})
		return plan.Analyze(plan.Statement{Tree: r, Args: []*tree.Constant{tree.Int(-7, tree.Integer)}, SQL: tree.Print(r), Tables: []*schema.Table{orders}})
	}
	zones := func(r tree.Relation) []schema.Zone {
		keys := analyze(r).Keys(orders, orders)
		if keys == nil {
			return nil
		}
		found, ok := keys.Zones(orders.Layout.Zones)
		if !ok {
			t.Errorf("%s needs an engine", keys.SQL())
		}
		return found
	}
	zoneOf := func(keys ...int64) (all []schema.Zone) {
		for _, key := range keys {
			all = append(all, zones(tree.Where(a, equal(id("a"), n(key))))...)
		}
		return all
	}
	if found := zoneOf(5, -7); len(found) != 2 || found[0] == found[1] {
		t.Fatalf("two keys are in the zones %v", found)
	}

	widened := func(s tree.Scalar) tree.Scalar { return &tree.Cast{Arg: s, To: tree.Bigint} }
	for name, c := range map[string]struct {
		query tree.Relation
		want  []schema.Zone
	}{
		"a parameter":         {tree.Where(a, equal(param, id("a"))), zoneOf(-7)},
		"a list":              {tree.Where(a, &tree.In{Arg: id("a"), List: []tree.Scalar{n(5), param}}), zoneOf(5, -7)},
		"exact casts":         {tree.Where(a, equal(widened(id("a")), widened(param))), zoneOf(-7)},
		"both uses":           {tree.Where(join(tree.FullJoin, a, b), equal(id("a"), n(5)), equal(id("b"), param)), zoneOf(5, -7)},
		"one use of two":      {tree.Where(join(tree.InnerJoin, a, b), equal(id("a"), n(5))), nil},
		"added columns":       {tree.Where(tree.As(tree.Select(a, tree.Output{Name: "c1", Value: id("a")}, tree.Output{Name: "x", Value: n(1)}), "a"), equal(id("a"), n(5))), zoneOf(5)},
		"a replaced key":      {tree.Where(tree.As(tree.Select(a, tree.Output{Name: "c1", Value: n(5)}), "a"), equal(id("a"), n(5))), nil},
		"another column":      {tree.Where(a, equal(id("a"), tree.StoredColumn("a", orders.Columns[1]))), nil},
		"an inexact type":     {tree.Where(a, equal(id("a"), &tree.Constant{Text: "5", Typ: tree.Type{Name: "DOUBLE"}})), nil},
		"a disjunction":       {tree.Where(a, &tree.Or{Args: []tree.Scalar{equal(id("a"), n(5)), tree.Bool(true)}}), nil},
		"above a limit":       {tree.Where(tree.As(tree.First(a, 3), "a"), equal(id("a"), n(5))), nil},
		"a hidden anti-join":  {tree.Where(join(tree.AntiJoin, a, b), equal(id("a"), n(5)), equal(id("b"), n(5))), nil},
		"a use in a subquery": {tree.Where(a, equal(id("a"), n(5)), &tree.Exists{Query: tree.Select(a)}), nil},
	} {
		if got := zones(c.query); !slices.Equal(got, c.want) {
			t.Errorf("%s: zones %v, want %v", name, got, c.want)
		}
	}
	if got := analyze(tree.Where(a, equal(id("a"), param))).Reads(orders); !slices.Equal(got, []schema.ColumnID{1, 3}) {
		t.Errorf("reads the columns %v", got)
	}
}
