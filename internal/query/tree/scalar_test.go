package tree_test

import (
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

func column(name string) *tree.Column { return &tree.Column{Table: "t", Name: name, Typ: tree.Integer} }

func integer(n int64) *tree.Constant { return tree.Int(n, tree.Integer) }

func plus(x, y tree.Scalar) tree.Scalar { return tree.Add.Call(tree.Integer, x, y) }

func scalars(list ...tree.Scalar) []tree.Scalar { return list }

type example struct {
	node tree.Scalar
	sql  string
}

// examples returns new nodes each time. No two are equal, though many differ in only one way.
func examples() []example {
	a, b, c := column("a"), column("b"), column("c")
	x := &tree.Variable{Name: "x", Typ: tree.Integer}
	oneRow := tree.Select(&tree.OneRow{}, tree.Out("o1", a))
	return []example{
		{a, "t.a"},
		{&tree.Column{Table: "u", Name: "a"}, "u.a"},
		{&tree.Column{Name: "x"}, "x"},
		{x, "x"},
		{integer(1), "1"},
		{integer(-1), "CAST(-1 AS INTEGER)"},
		{tree.Int(1, tree.Bigint), "CAST(1 AS BIGINT)"},
		{tree.Bool(true), "true"},
		{tree.String("1"), "'1'"},
		{tree.String(""), "''"},
		{tree.String("it's $1"), "'it''s $1'"},
		{&tree.Constant{Text: "1.50", Typ: tree.Decimal(3, 2)}, "CAST('1.50' AS DECIMAL(3,2))"},
		{tree.Null(tree.Type{}), "NULL"},
		{tree.Null(tree.Varchar), "CAST(NULL AS VARCHAR)"},
		{&tree.Cast{Arg: a, To: tree.Bigint}, "CAST(t.a AS BIGINT)"},
		{&tree.Cast{Arg: a, To: tree.ListOf(tree.Bigint)}, "CAST(t.a AS BIGINT[])"},
		{tree.Cmp(a, tree.Eq, b), "(t.a = t.b)"},
		{tree.Cmp(b, tree.Eq, a), "(t.b = t.a)"},
		{tree.Cmp(a, tree.NotDistinct, b), "(t.a IS NOT DISTINCT FROM t.b)"},
		{&tree.Between{Arg: a, Low: b, High: c}, "(t.a BETWEEN t.b AND t.c)"},
		{&tree.In{Arg: a, List: scalars(b, c)}, "(t.a IN (t.b, t.c))"},
		{&tree.Is{Arg: a, Test: tree.IsNull}, "(t.a IS NULL)"},
		{&tree.Is{Arg: a, Test: tree.IsNotTrue}, "(t.a IS NOT TRUE)"},
		{&tree.And{Args: scalars(a, b)}, "(t.a AND t.b)"},
		{&tree.Or{Args: scalars(a, b)}, "(t.a OR t.b)"},
		{&tree.Not{Arg: a}, "(NOT t.a)"},
		{&tree.Case{Arms: []tree.Arm{{When: a, Then: b}}, Else: c}, "CASE WHEN t.a THEN t.b ELSE t.c END"},
		{&tree.Case{Subject: a, Arms: []tree.Arm{{When: b, Then: c}}}, "CASE t.a WHEN t.b THEN t.c END"},
		{&tree.List{Elements: scalars(a, b)}, "[t.a, t.b]"},
		{plus(a, b), "(t.a + t.b)"},
		{tree.Subtract.Call(tree.Integer, a, b), "(t.a - t.b)"},
		{tree.Named("f").Call(tree.Integer), "f()"},
		{tree.Named("g").Call(tree.Integer), "g()"},
		{tree.Template("", "f($2, $1, $2)").Call(tree.Integer, tree.String("$2"), b), "f(t.b, '$2', t.b)"},
		{tree.Invoke.Call(tree.Integer, &tree.Lambda{Variables: []*tree.Variable{x}, Body: plus(x, x)}, a), "invoke(lambda x: (x + x), t.a)"},
		{tree.Agg("count", tree.Bigint), "count(*)"},
		{&tree.AggregateCall{Name: "sum", Args: scalars(a, b)}, "sum(t.a, t.b)"},
		{&tree.AggregateCall{Name: "sum", Args: scalars(a), Filter: b}, "sum(t.a) FILTER (WHERE t.b)"},
		{&tree.AggregateCall{Name: "sum", Args: scalars(a), Filter: b, Distinct: true}, "sum(DISTINCT t.a) FILTER (WHERE t.b)"},
		{&tree.Subquery{Query: oneRow}, "(SELECT t.a AS o1)"},
		{&tree.Exists{Query: oneRow}, "(EXISTS (SELECT t.a AS o1))"},
	}
}

func TestScalarsPrintAndMeasure(t *testing.T) {
	for _, e := range examples() {
		if got := tree.SQL(e.node); got != e.sql {
			t.Errorf("got %s, want %s", got, e.sql)
		}
		if got := tree.Size(e.node); got != len(e.sql) {
			t.Errorf("%s has size %d, want %d", e.sql, got, len(e.sql))
		}
	}
}

func TestEqualityIsStructural(t *testing.T) {
	var positions tree.Map[int]
	for i, x := range examples() {
		positions.Set(x.node, -1)
		positions.Set(x.node, i)
		for j, y := range examples() {
			if got := tree.Equal(x.node, y.node); got != (i == j) {
				t.Errorf("Equal(%s, %s) = %v", x.sql, y.sql, got)
			}
		}
	}
	for i, e := range examples() {
		if got, ok := positions.Get(e.node); !ok || got != i {
			t.Errorf("%s is found at %d, %v; want %d", e.sql, got, ok, i)
		}
	}
	if _, ok := positions.Get(column("z")); ok || positions.Len() != len(examples()) {
		t.Errorf("the map has %d keys, and finds an absent one: %v", positions.Len(), ok)
	}
}

func TestRewriteReachesEveryColumnAndKeepsTheOriginal(t *testing.T) {
	rename := func(from, to string) func(*tree.Column) tree.Scalar {
		return func(c *tree.Column) tree.Scalar {
			if c.Table != from {
				return nil
			}
			return &tree.Column{Table: to, Name: c.Name, Typ: c.Typ}
		}
	}
	for _, e := range examples() {
		tree.Hash(e.node) // what is cached must not pass to a copy
		renamed := tree.ReplaceColumns(e.node, rename("t", "long"))
		want := strings.ReplaceAll(e.sql, "t.", "long.")
		if got := tree.SQL(renamed); got != want || tree.Size(renamed) != len(want) || renamed.Type() != e.node.Type() {
			t.Errorf("got %s of size %d and type %s, want %s", got, tree.Size(renamed), renamed.Type(), want)
		}
		if want == e.sql && renamed != e.node {
			t.Errorf("%s was copied, though nothing changed", e.sql)
		}
		if tree.SQL(e.node) != e.sql || !tree.Equal(tree.ReplaceColumns(renamed, rename("long", "t")), e.node) {
			t.Errorf("%s is not what it was", e.sql)
		}
	}
}

func TestColumnsAreListedOnce(t *testing.T) {
	n := tree.All(tree.Cmp(plus(column("b"), column("a")), tree.Lt, column("b")), tree.HasRow(&tree.OneRow{}, column("c")))
	got := lists.Map(tree.Columns(n), func(c *tree.Column) string { return c.Name })
	if !slices.Equal(got, []string{"b", "a", "c"}) {
		t.Errorf("got %v", got)
	}
	if tree.HasColumns(plus(integer(1), &tree.Param{})) {
		t.Error("a sum of constants has a column")
	}
}

func TestVolatilityIsTheStrictestBeneath(t *testing.T) {
	random := tree.Named("random").WithVolatility(tree.Volatile).Call(tree.Integer)
	signal := tree.Named("signal").WithVolatility(tree.Effectful).Call(tree.Integer)
	for _, c := range []struct {
		node tree.Scalar
		want tree.Volatility
	}{
		{plus(column("a"), &tree.Param{}), tree.Consistent},
		{tree.If(tree.Bool(true), integer(1), random), tree.Volatile},
		{plus(random, tree.HasRow(&tree.OneRow{}, signal)), tree.Effectful},
	} {
		if got := tree.VolatilityOf(c.node); got != c.want {
			t.Errorf("%s: got %d, want %d", tree.SQL(c.node), got, c.want)
		}
	}
}

func TestParamsStayOutOfTheText(t *testing.T) {
	n := plus(&tree.Param{Index: 1}, &tree.Param{Index: 0})
	if got := tree.Print(n).WithParams(func(i int) string { return strconv.Itoa(10 + i) }).String(); got != "(11 + 10)" {
		t.Errorf("got %s", got)
	}
	bound := tree.ReplaceParams(n, func(p *tree.Param) tree.Scalar { return integer(int64(p.Index)) })
	if !tree.HasParams(n) || tree.HasParams(bound) || !tree.Equal(bound, plus(integer(1), integer(0))) {
		t.Errorf("got %s", tree.SQL(bound))
	}
}

func TestConjunctsIgnoreNesting(t *testing.T) {
	a, b, c := column("a"), column("b"), tree.Any(column("c"), tree.All(column("d"), column("e")))
	if got := tree.Conjuncts(tree.All(tree.All(a, b), c)); !slices.Equal(got, scalars(a, b, c)) {
		t.Errorf("got %v", lists.Map(got, func(n tree.Scalar) string { return tree.SQL(n) }))
	}
	if got := tree.Conjuncts(nil); got != nil {
		t.Errorf("no condition has %d conjuncts", len(got))
	}
}

// Without the cache this would take 2^40 steps.
func TestPropertiesOfSharedNodesAreComputedOnce(t *testing.T) {
	const depth = 40
	var n tree.Scalar = column("a")
	for range depth {
		n = plus(n, n)
	}
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			if tree.Size(n) < 1<<depth || tree.HasParams(n) || tree.Equal(n, plus(n, n)) || tree.VolatilityOf(n) != tree.Consistent {
				t.Error("wrong properties")
			}
		})
	}
	readers.Wait()
}

func TestTemplatesKnowWhetherTheyRepeatAnArgument(t *testing.T) {
	for template, want := range map[string]bool{
		"f($2, $1)": true, "f($1, $2, $1)": false, "list_filter($1, lambda e: e = $2)": false,
	} {
		if got := tree.Template("", template).EvaluatesOnce(); got != want {
			t.Errorf("%s: got %v", template, got)
		}
	}
}

func TestTypesAreThoseOfStoredColumns(t *testing.T) {
	for _, stored := range []schema.Type{
		schema.Of(schema.JSONB), schema.Of(schema.TimestampTZ), {Kind: schema.Int8, Array: true}, {Kind: schema.Numeric, Scale: 2},
		{Kind: schema.Numeric, Precision: 12, Scale: 2, Array: true}, {Kind: schema.Numeric, Precision: 60}, {Kind: schema.Numeric, Wide: true, Array: true},
	} {
		if got := tree.TypeOf(stored).String(); got != stored.Physical() {
			t.Errorf("%s: got %s, want %s", stored, got, stored.Physical())
		}
	}
}
