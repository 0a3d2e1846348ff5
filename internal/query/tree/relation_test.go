package tree_test

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

var rewriteFile = flag.Bool("rewrite", false, "replace testdata/relations.txt with what is printed now")

type relationCase struct {
	name     string
	relation tree.Relation
}

func relationCases() []relationCase {
	scan := func(id schema.RelationID, alias string) tree.Relation {
		columns := []schema.Column{{ID: 1, Type: schema.Of(schema.Int4)}, {ID: 2, Type: schema.Of(schema.Int4)}}
		return &tree.Scan{Table: &schema.Table{ID: id, Columns: columns}, Alias: alias}
	}
	col := func(alias, name string) *tree.Column {
		return &tree.Column{Table: alias, Name: name, Typ: tree.Integer}
	}
	out := func(name string, value tree.Scalar) tree.Output { return tree.Output{Name: name, Value: value} }
	a, b, c := scan(1, "a"), scan(2, "b"), scan(3, "c")
	a1, a2, b1, x, y := col("a", "c1"), col("a", "c2"), col("b", "c1"), col("", "x"), col("", "y")
	one, two := tree.Int(1, tree.Integer), tree.Int(2, tree.Integer)
	isOne := func(s tree.Scalar) tree.Scalar { return &tree.Compare{Op: tree.Eq, Left: s, Right: one} }
	join := func(kind tree.JoinKind, left, right tree.Relation) tree.Relation {
		return &tree.Join{Kind: kind, Left: left, Right: right, On: isOne(b1)}
	}
	justX, xy := tree.Select(a, out("x", a1)), tree.Select(a, out("x", a1), out("y", a2))
	sum := &tree.AggregateCall{Name: "sum", Args: []tree.Scalar{a2}, Typ: tree.Bigint}
	grouped := &tree.Aggregate{Input: tree.Where(a, isOne(a2)), Keys: []tree.Output{out("x", a1)}, Calls: []tree.Output{out("y", sum)}}
	descending := []tree.SortKey{{Value: a1, Direction: tree.Direction{Descending: true, NullsFirst: true}}}
	window := &tree.Window{Input: a, Calls: []tree.Output{out("y", &tree.WindowCall{Call: sum, Over: tree.WindowSpec{
		Partition: []tree.Scalar{a2}, Order: descending,
		Frame: tree.Frame{
			Mode: tree.RowsFrame, Exclude: tree.ExcludeTies,
			Start: tree.FrameBound{Kind: tree.Preceding, Offset: two}, End: tree.FrameBound{Kind: tree.CurrentRow},
		},
	}})}}
	fields := []tree.Field{{Name: "x", Type: tree.Integer}}
	readCTE := &tree.CTEScan{Name: "w", Alias: "r", Fields: fields}
	with := func(input tree.Relation, ctes ...tree.CTE) tree.Relation { return &tree.With{CTEs: ctes, Input: input} }
	union := tree.Unite(justX, justX)

	return []relationCase{
		{"every clause in one SELECT", &tree.Limit{Count: two, Offset: one, Input: &tree.Distinct{
			Input: tree.OrderBy(tree.Select(tree.Where(tree.Where(a, isOne(a1)), isOne(a2)), out("x", a1)), x),
		}}},
		{"no FROM and no column", tree.Select(&tree.OneRow{})},
		{"a filter after a limit", tree.Where(tree.First(a, 2), isOne(a1))},
		{"a filter after a projection", tree.Where(justX, isOne(x))},
		{"a projection after a limit", tree.Select(tree.First(a, 2), out("x", a1))},
		{"a sort after a limit", tree.OrderBy(tree.First(justX, 2), x)},
		{"a sort by an expression of the outputs", tree.OrderBy(justX, isOne(x))},
		{"a sort by a constant", tree.OrderBy(a, one)},
		{"a sort by what is not selected", tree.Select(tree.First(tree.OrderBy(xy, y), 2), tree.Keep(x)...)},
		{"a dropped column that is no key", tree.Select(tree.OrderBy(xy, x), tree.Keep(x)...)},
		{"a dropped column that DISTINCT compares", tree.Select(&tree.Distinct{Input: tree.OrderBy(xy, y)}, tree.Keep(x)...)},
		{"the first of each group", &tree.Distinct{Input: tree.OrderBy(xy, x, y), On: []tree.Scalar{x}}},
		{"any of each group, then sorted", tree.OrderBy(&tree.Distinct{Input: xy, On: []tree.Scalar{x}}, y)},
		{"groups, sorted", tree.OrderBy(grouped, y)},
		{"a filter on groups", tree.Where(grouped, isOne(y))},
		{"grouping sets", &tree.Aggregate{
			Input: a, Keys: []tree.Output{out("x", a1), out("", one)}, Sets: [][]int{{0, 1}, {1}, nil},
			Calls: []tree.Output{out("n", tree.CountRows()), out("y", &tree.AggregateCall{
				Name: "list", Args: []tree.Scalar{a1}, Distinct: true, Order: descending, Filter: isOne(a2),
			})},
		}},
		{"a window alone", window},
		{"a filter on a window", tree.Select(tree.Where(window, isOne(y)), out("x", y))},
		{"a subquery's column named as a window's", tree.Select(window, out("x", &tree.Exists{Query: tree.Where(xy, isOne(y))}))},
		{"a barrier over groups", &tree.Barrier{Input: grouped}},
		{"a barrier over a limit", &tree.Barrier{Input: tree.First(justX, 2)}},
		{"a filter over a barrier", tree.Where(&tree.Barrier{Input: a}, isOne(a1))},
		{"a FROM list", tree.Product(a, join(tree.LeftJoin, b, c))},
		{"a product within a join", join(tree.SemiJoin, tree.Product(a, b), c)},
		{"a join on the right", join(tree.FullJoin, a, join(tree.InnerJoin, b, c))},
		{"a filter within a join", join(tree.AntiJoin, a, tree.Where(b, isOne(b1)))},
		{"lateral items", tree.Product(b, &tree.Alias{Input: tree.Where(a, isOne(b1)), Name: "l", Lateral: true},
			&tree.TableFunction{Name: "range", Args: []tree.Scalar{b1}, Ordinality: true, Alias: "f", Fields: []tree.Field{{Name: "x"}, {Name: "n"}}})},
		{"values", &tree.Values{Alias: "v", Fields: fields, Rows: [][]tree.Scalar{{one}, {two}}}},
		{"a chain of one set operator", tree.Unite(justX, justX, union)},
		{"different set operators", tree.First(&tree.SetOperation{Kind: tree.Intersect, Left: union, Right: justX}, 2)},
		{"WITH within WITH", with(with(readCTE, tree.CTE{Name: "v", Query: xy}), tree.CTE{Name: "w", Query: justX, Materialized: true})},
		{"a recursion beside a plain union", with(readCTE,
			tree.CTE{Name: "v", Query: union}, tree.CTE{Name: "w", Query: tree.Unite(union, readCTE), Recursive: true})},
		{"subqueries", tree.Select(b,
			out("o1", &tree.Subquery{Query: justX}), out("o2", &tree.ArraySubquery{Query: justX}),
			out("o3", &tree.Quantified{Row: []tree.Scalar{b1, one}, Op: tree.Eq, Query: xy}),
			out("o4", &tree.Quantified{Row: []tree.Scalar{b1}, Op: tree.Lt, All: true, Query: justX}))},
		{"a write", &tree.Modify{Kind: tree.Insert, Table: &schema.Table{ID: 1}, Input: &tree.Input{Name: "f1", Alias: "i", Fields: fields}}},
	}
}

func TestRelationsArePrinted(t *testing.T) {
	const path = "testdata/relations.txt"
	got := lists.Map(relationCases(), func(c relationCase) string { return "-- " + c.name + "\n" + tree.SQL(c.relation) + "\n" })
	if *rewriteFile {
		if err := os.WriteFile(path, []byte(strings.Join(got, "\n")), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	want := strings.Split(strings.TrimSpace(string(content)), "\n\n")
	if len(got) != len(want) {
		t.Fatalf("%d cases, but %s has %d", len(got), path, len(want))
	}
	for i := range got {
		if got[i] != want[i]+"\n" {
			t.Errorf("got\n%swant\n%s", got[i], want[i])
		}
	}
}

func TestRelationsAreEqualOnlyToTheirTwins(t *testing.T) {
	twins := relationCases()
	for i, c := range relationCases() {
		for j, twin := range twins {
			if equal := tree.Equal(c.relation, twin.relation); equal != (i == j) {
				t.Errorf("%q and %q: Equal gave %v", c.name, twin.name, equal)
			}
		}
	}
}

// A node that loses a field or overlooks a child when it is copied would print something else.
func TestRewriteReachesEveryColumnAndKeepsTheRest(t *testing.T) {
	for _, c := range relationCases() {
		renamed := tree.Rewrite(c.relation, func(n tree.Node) tree.Node {
			switch n := n.(type) {
			case *tree.Column:
				return &tree.Column{Table: n.Table, Name: strings.Replace(n.Name, "c", "d", 1), Typ: n.Typ}
			case *tree.Constant:
				return &tree.Constant{Text: n.Text, Typ: n.Typ}
			case *tree.Scan:
				return &tree.Scan{Table: n.Table, Alias: n.Alias}
			}
			return nil
		})
		if got, want := tree.SQL(renamed), strings.ReplaceAll(tree.SQL(c.relation), ".c", ".d"); got != want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, want)
		}
	}
}

func TestTablesAreThoseOfThePlaceholders(t *testing.T) {
	for _, c := range relationCases() {
		got := lists.Set(lists.Map(tree.Tables(c.relation), func(t *schema.Table) string { return t.ID.Placeholder() }))
		want := slices.DeleteFunc(lists.Set(tree.Print(c.relation).Relations()), func(name string) bool { return name == "f1" })
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", c.name, got, want)
		}
	}
}
