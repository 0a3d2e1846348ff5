package bind

import (
	"regexp"
	"strings"
	"testing"

	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

// Later steps match on nodes, so these must not be hidden in a template.
func TestCommonExpressionsHaveTheirOwnNodes(t *testing.T) {
	d := newDatabase(t)
	d.mustRun("create table f (id int, big int8, day date, at timestamp, price numeric(8,2), name text)")
	col := func(n int) tree.Scalar { return &tree.Column{Table: "t1_1", Name: schema.ColumnID(n).Physical()} }
	id, big, day, at, price, name := col(1), col(2), col(3), col(4), col(5), col(6)
	date := func(s string) tree.Scalar { return &tree.Constant{Text: s, Typ: tree.TypeOf(schema.Of(schema.Date))} }
	one := tree.Int(1, tree.Integer)
	var anyType tree.Type // which equality ignores in a call
	for written, want := range map[string]tree.Scalar{
		"big = 1":                            tree.Cmp(big, tree.Eq, tree.Int(1, tree.Bigint)),
		"id >= $1":                           tree.Cmp(id, tree.Ge, &tree.Param{Index: 1}),
		"day between '2024-1-1' and 'epoch'": &tree.Between{Arg: day, Low: date("2024-01-01"), High: date("1970-01-01")},
		"name in ('a', 'b') or id is null": tree.Any(
			&tree.In{Arg: name, List: []tree.Scalar{tree.String("a"), tree.String("b")}}, &tree.Is{Arg: id, Test: tree.IsNull}),
		"id * id - 1":                         tree.Subtract.Call(anyType, tree.Multiply.Call(anyType, id, id), one),
		"price + price":                       tree.Add.Call(anyType, price, price),
		"price * price":                       tree.Multiply.Call(anyType, price, price),
		"case when id < 1 then 1 else id end": tree.If(tree.Cmp(id, tree.Lt, one), one, id),
		"date_trunc('mon', at)":               tree.DateTrunc.Call(anyType, tree.String("month"), at),
		"sum(price)":                          tree.Agg("sum", anyType, price),
		"count(*)":                            tree.Agg("count", anyType),
		"min(day)":                            tree.Min(day),
	} {
		q, err := translateOnly("select "+written+" from f", d.parameterizedEnv("7"))
		if err != nil {
			t.Fatal(written, err)
		}
		found := false
		tree.Walk(q.Tree, func(n tree.Node) bool {
			found = found || tree.Equal(n, want)
			return true
		})
		if !found {
			t.Errorf("%s: %s is not a node of %s", written, tree.SQL(want), q.SQL)
		}
	}
}

var hiddenInTemplate = regexp.MustCompile(`SELECT |\b[tg]\d[\d_]*\.\w| OVER `)

// What the tree says of a query must be all that there is to say, for every recorded case.
func TestTreesHideNothing(t *testing.T) {
	for _, path := range caseFiles(t) {
		d := withFixture(t)
		for _, c := range readCases(t, path) {
			if !strings.HasPrefix(c.statement, "select") {
				d.run(c.statement)
				continue
			}
			q, err := translateOnly(c.statement, d.env())
			if err != nil {
				continue
			}
			if volatile := tree.VolatilityOf(q.Tree) != tree.Consistent; volatile != q.Volatile {
				t.Errorf("%s: the tree is volatile: %v", c.statement, volatile)
			}
			tree.Walk(q.Tree, func(n tree.Node) bool {
				if call, ok := n.(*tree.Call); ok {
					alone := tree.SQL(tree.MapChildren(call, func(tree.Node) tree.Node { return tree.Null(tree.Type{}) }))
					if hiddenInTemplate.MatchString(alone) {
						t.Errorf("%s: a function's definition is %s", c.statement, alone)
					}
				}
				return true
			})
		}
	}
}
