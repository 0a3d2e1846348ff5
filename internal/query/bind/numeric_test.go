package bind

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"hyades/internal/base/lists"
)

// numberColumns have every way of being held, and the sizes at which the engine changes its own.
var numberColumns = []struct {
	name, typ    string
	whole, scale int // the most digits that a value is given
}{
	{"i", "int", 9, 0}, {"k", "bigint", 18, 0}, {"rate", "numeric(3,3)", 0, 3}, {"price", "numeric(15,2)", 13, 2},
	{"edge", "numeric(18,4)", 14, 4}, {"total", "numeric(38,2)", 36, 2}, {"token", "numeric(38,18)", 20, 18},
	{"part", "numeric(38,38)", 0, 38}, {"big", "numeric(65,30)", 35, 30}, {"few", "numeric", 3, 3}, {"many", "numeric", 70, 70},
}

const numberRows = 12

type numberGenerator struct{ *rand.Rand }

func (g numberGenerator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

// digits favours the runs of nines and zeros at which carries and estimates go wrong, and ties.
func (g numberGenerator) digits(most int) string {
	alphabet := g.pick("0123456789", "0123456789", "9", "0", "01", "05")
	text := make([]byte, []int{most, g.IntN(most + 1), g.IntN(min(most, 3) + 1)}[g.IntN(3)])
	for i := range text {
		text[i] = alphabet[g.IntN(len(alphabet))]
	}
	return string(text)
}

func (g numberGenerator) literal(whole, scale int) string {
	return strings.TrimSuffix(g.pick("", "", "-")+"0"+g.digits(whole)+"."+g.digits(scale), ".")
}

func (g numberGenerator) table() []string {
	var columns, rows []string
	for _, c := range numberColumns {
		columns = append(columns, c.name+" "+c.typ)
	}
	for id := range numberRows {
		values := []string{fmt.Sprint(id)}
		for _, c := range numberColumns {
			value := g.literal(c.whole, c.scale)
			if g.IntN(12) == 0 {
				value = "null"
			}
			values = append(values, value)
		}
		rows = append(rows, "("+commas(values)+")")
	}
	return []string{"create table v (id int, " + commas(columns) + ")", "insert into v values " + commas(rows)}
}

// In these forms X is a NUMERIC, P a number of places, and O a comparison. None fails but by being too large.
var numberForms = []string{
	"X + X", "X - X", "X * X", "X * (1 - X)", "X / nullif(X, 0)", "X / 3", "X / 7.0", "X % nullif(X, 0)", "div(X, nullif(X, 0))",
	"-X", "abs(X)", "sign(X)", "floor(X)", "ceil(X)", "round(X)", "round(X, P)", "trunc(X, P)", "round(X, id - 4)", "trim_scale(X)",
	"sqrt(abs(X))", "ln(nullif(abs(X), 0))", "log(nullif(abs(X), 0))", "log(abs(X) + 2, abs(X) + 0.5)", "exp(X % 50)",
	"power(X, 3)", "power(nullif(X, 0), P)", "power(abs(X) + 0.1, X % 5)", "power(1 + X % 0.01, 3650)", "gcd(X, X)", "lcm(X, X)",
	"coalesce(X, X)", "case when id % 2 = 0 then X else X end", "case when X O X then 1 else 0.5 end", "(array[X, X])[1 + id % 2]",
	"case when X between X and X then 1.0 end", "case when X in (X, X, 0) then 1.0 end", "trim_scale(greatest(X, X))",
	"round(X / nullif(X, 0) * 100, P)", "round(X / 8, 2)", "(X % 1e6 / 4)::numeric(9,1)", "case when X / 4 O 0.25 then 1.0 end",
	"X::text::numeric", "X::float8::numeric", "(X % 1000)::real::numeric", "round(X::float8::numeric, 2)", "(X % 1e6)::float8::numeric(12,3)",
	"(X % 1e9)::numeric(20,5)", "(X % 1e9)::numeric(50,35)", "(X % 1e9)::bigint::numeric", "scale(X)::numeric", "min_scale(X)::numeric",
}

// In these A is an aggregate. No answer depends on which of two equal values is kept.
var numberQueries = []string{
	"select X from v order by id", "select X from v order by id", "select X from v order by id", "select X::text, X::float8 from v order by id",
	"select A(X) from v", "select A(X / -2.50)::text, A(i / 100.0)::text from v where id <> P", "select A(X) / 7 from v group by id % 3 order by id % 3", "select A(distinct trim_scale(X)) from v",
	"select A(X) filter (where id > 3) over (order by id rows 2 preceding) from v order by id", "select A(X) over () from v",
	"select min(X), max(X), count(distinct X) from v", "select id, rank() over (order by X desc) from v order by X, id",
	"select x, count(*) from (select X as x from v) t group by x order by x", "select id from v where X O (select avg(X) from v) order by id",
	"select a.id, b.id from (select id, X as x from v) a join (select id, X as x from v) b on a.x O b.x order by 1, 2",
	"select x / 3 from (select id, X as x from v union all select -1 - id, X from v) t order by id",
	"select X from v intersect select X from v order by 1", "select id from v where X in (select X from v) order by id",
}

var numberHole = regexp.MustCompile(`\b[XPOA]\b`)

func (g numberGenerator) fill(form string, depth int) string {
	return numberHole.ReplaceAllStringFunc(form, func(hole string) string {
		switch {
		case hole == "P":
			return g.pick("-40", "-3", "-1", "0", "1", "2", "5", "19", "40")
		case hole == "O":
			return g.pick("=", "<>", "<", "<=", ">", ">=")
		case hole == "A":
			return g.pick("sum", "avg", "stddev", "stddev_pop", "variance", "var_pop")
		case depth > 0 && g.IntN(4) > 0:
			return "(" + g.fill(g.pick(numberForms...), depth-1) + ")"
		}
		c := numberColumns[g.IntN(len(numberColumns))]
		if g.IntN(4) == 0 {
			return "('" + g.literal(c.whole, c.scale) + "'::numeric)"
		}
		return "(" + c.name + "::numeric)"
	})
}

func TestRandomNumbersEqualPostgresToEveryDigit(t *testing.T) {
	d, p := newDatabase(t), newPostgres(t)
	g := numberGenerator{rand.New(rand.NewPCG(*seed, 0))}
	setup := g.table()
	d.mustRun(setup...)
	for _, s := range setup {
		p.run(s)
	}
	count, answered := map[bool]int{false: 400, true: 5000}[*long], 0
	for range count {
		query := g.fill(g.pick(numberQueries...), g.IntN(3))
		got, want := d.run(query), p.run(query)
		if want.Code != "" {
			continue // such as a float's overflow, in a row that we need not evaluate
		}
		answered++
		// Columns are compared as bare NUMERIC, since PostgreSQL reports the modifiers of the branch that constants select.
		want.Columns = lists.Map(want.Columns, func(c string) string { return modifiers.ReplaceAllString(c, "") })
		got.Columns = want.Columns
		if !got.agrees(want, true, 0) {
			t.Errorf("seed %d: %s\n got %s\nwant %s", *seed, query, got, want)
		}
	}
	t.Logf("%d of %d queries had an answer, and %d fell back", answered, count, d.fallbacks)
	if answered < count*9/10 || d.fallbacks == 0 {
		t.Error("too few queries had an answer, or none fell back")
	}
}
