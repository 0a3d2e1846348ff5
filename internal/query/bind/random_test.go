package bind

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"hyades/internal/base/lists"
	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
)

var seed = flag.Uint64("seed", 1, "the seed of the random expressions")

// samples are the values from which expressions grow, both as constants and as columns.
var samples = []struct {
	typ    string
	values []string
}{
	{"boolean", []string{"t", "f"}},
	{"smallint", []string{"0", "1", "-3", "12", "32767"}},
	{"integer", []string{"0", "1", "2", "3", "-1", "-2", "7", "30", "2024", "-2147483648"}},
	{"bigint", []string{"0", "5", "-40", "9007199254740993", "9223372036854775807"}},
	{"numeric(10,2)", []string{"0", "0.05", "2.50", "-1.25", "19.99", "99999999.99"}},
	{"numeric(20,6)", []string{"1", "0.000125", "-3.5", "100.005", "12345678.901234"}},
	{"real", []string{"0", "0.1", "-2.5", "1e10", "3e38", "1e-30", "16777216", "-0", "NaN", "Infinity"}},
	{"double precision", []string{"0", "0.5", "-1.5", "2.5", "0.1", "1e-7", "123456.789", "1e18", "-1.5e308", "1e-300", "-0", "NaN", "Infinity", "-Infinity"}},
	{"text", []string{"", "a", "b", "abc", "Hello World", " é ß ", "a,b,,c", "12", "it's", `a\b%_`, "2024-03-10", "a  ", "İǆſ e\u0301", "id=123&x", "a\nb"}},
	{"character varying(5)", []string{"a", "ab ", "É"}},
	{"character(4)", []string{"", "a", "ab c"}},
	{"character(2)", []string{"a", "é"}},
	{"bpchar", []string{"a", "a  ", " ", "ab c "}},
	{"bytea", []string{``, `\x00ff`, `abc`}},
	{"date", []string{"2024-02-29", "2021-01-03", "1999-12-31", "2024-03-10", "1900-03-01"}},
	{"time without time zone", []string{"00:00", "12:34:56.789", "23:59:59.999999"}},
	{"timestamp without time zone", []string{"2024-01-31 23:59:59.5", "2024-03-10 02:30", "2024-11-03 01:30", "1969-07-20 20:17:40.123456"}},
	{"timestamp with time zone", []string{"2024-03-10 06:59+00", "2024-11-03 05:30+00", "2024-11-03 06:30+00", "1985-10-26 01:21-07"}},
	{"interval", []string{"0", "1 day", "24 hours", "1 month", "30 days", "-1 year 2 days 03:04:05.6", "90 minutes", "1 mon -1 day"}},
	{"uuid", []string{"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "00000000-0000-0000-0000-000000000001"}},
	{"json", []string{`{"a": [1, 2.50], "b" : null}`, `[ "a", {"b":1} ]`, `"é"`, `12`, `{"a":1,"a":"\ud83d\ude04"}`, `[1e2, -0]`}},
	{"jsonb", []string{`{"a":[1,2.50],"b":{"c":null}}`, `["a",{"b":1},1]`, `"a"`, `1.0`, `1.00`, `{}`, `true`}},
	{"integer[]", []string{"{}", "{1}", "{3,1,NULL,1}"}},
	{"text[]", []string{"{}", "{a}", "{a,0}", `{b,NULL,"x y"}`}},
	{"interval[]", []string{"{1 day}", "{24:00,1 mon}"}},
	{"jsonb[]", []string{"{1}", "{1.0,true}"}},
	{"character(4)[]", []string{"{a}", `{"",NULL,a}`}},
	{"double precision[]", []string{"{0.5}", "{NaN,-0,0.5}"}},
}

const sampleRows = 12

// choices are the texts for a parameter that is not just any text, by function and position.
var choices = func() map[string][]string {
	fields := strings.Fields("microseconds milliseconds second minute hour day week month quarter year decade century millennium epoch dow isodow doy isoyear timezone")
	patterns := []string{`a`, `^a.*c$`, `(\w)(\w)?`, `[a-c]+|l+`, `\s*`, `\y\w`, `(?i)WORLD`, `.*?,`, `\d{2}`, `[^[:alpha:]]`,
		`.*?(\d+)`, `(a|ab)(c|bc)?`, `(\w*?)(\w+)`, `(.)\1|\mW`, `(?:(a)|b)*`}
	zones := []string{"UTC", "America/New_York", "Asia/Kolkata", "PST", "+02"}
	all := map[string][]string{
		"extract 0": fields, "date_part 0": fields, "date_trunc 0": fields, "date_trunc 2": zones, "timezone 0": zones, "make_timestamptz 6": zones[:3],
		"to_char 1": {"YYYY-MM-DD HH24:MI:SS.US", "FMDay DDth Mon YY", "IYYY IW ID Q", "HH12 AM TZ", "999D99", "FM9,990.09", "S0000", "9999999999PR"},
		"to_date 1": {"YYYY-MM-DD", "YY"}, "to_timestamp 1": {"YYYY-MM-DD", "HH24"}, "to_number 1": {"999", "9999D99"},
		"encode 1": {"hex", "base64", "escape"}, "decode 1": {"hex", "escape"}, "convert_to 1": {"UTF8"}, "convert_from 1": {"UTF8"},
		"format 0": {"%s", "%L|%5s", "%I"}, "like_escape 1": {"a", ""}, "substring 2": {"#"},
		"regexp_like 2": {"i", ""}, "regexp_replace 3": {"g", "gi"}, "regexp_replace 5": {"g", "i"}, "regexp_match 2": {"i"}, "regexp_count 3": {"i"},
		"regexp_split_to_array 2": {"i"}, "regexp_substr 4": {"i"}, "regexp_instr 5": {"i"},
	}
	for name := range rules {
		if strings.HasPrefix(name, "regexp_") || name == "substring" || strings.Trim(name, "!*") == "~" {
			all[name+" 1"] = patterns
		}
	}
	return all
}()

// constructs are what has syntax rather than a rule; each letter after $ is one random type.
var constructs = []string{
	"$a = $b", "$a < $b", "$a >= $a", "$a is distinct from $b", "$a in ($a, $b)", "$a not in ($b, $b)", "$a between $a and $b",
	"coalesce($a, $b)", "nullif($a, $b)", "greatest($a, $b, $a)", "case when $a is null then $a else $b end", "case $a when $b then 1 else 0 end",
	"array[$a, $b]", "$a = any (array[$b, $b])", "$a < all (select $b)", "(select $a union select $b order by 1 limit 1)", "(select max($a))",
	"(select array_agg(distinct x) from (values ($a), (null)) w(x))", "(select x from (values ($a)) w(x) group by x)", "(select distinct $a)",
	"(select array_agg(x order by n) from (select 1 n, $a x union all select 2, $b) w)", "concat(coalesce($a, $b), '|')", "to_json(array[$a, $b])",
	"(select sum($a) from generate_series(1, 3))", "cast($a as TYPE)", "cast($a as TYPE)", "cast($a as TYPE)", "cast($a as TYPE)",
}

// unrepeatable matches the functions whose values depend on the server, its catalog or the moment. Fixed cases compare those.
var unrepeatable = regexp.MustCompile(`random|uuid|^(next|set|curr|last)val$|^pg_|^current_|user|version|^now|n_timestamp|t_timestamp|k_timestamp|timeofday|_escape$|^has_|^to_reg|_description$|^format_type|^set_config`)

// generator grows expressions from those that both servers have agreed on.
type generator struct {
	*rand.Rand
	pool  map[string][]string // by type
	types []string
	names []string
}

func newGenerator(seed uint64, inPostgres func(name string) bool) (g *generator, setup []string) {
	g = &generator{Rand: rand.New(rand.NewPCG(seed, 0)), pool: map[string][]string{}}
	columns, rows := []string{"id int"}, make([]string, sampleRows)
	for i, s := range samples {
		columns = append(columns, fmt.Sprintf("v%d %s", i, s.typ))
		values := append(lists.Map(s.values, quote.String), "null")
		for _, value := range values {
			g.add(s.typ, "cast("+value+" as "+s.typ+")")
			g.add(s.typ, fmt.Sprintf("v%d", i))
		}
		for row := range rows {
			rows[row] += ", " + pick(g, values)
		}
	}
	setup = []string{"create table v (" + commas(columns) + ")"}
	for i, row := range rows {
		setup = append(setup, fmt.Sprintf("insert into v values (%d%s)", i, row))
	}
	for _, name := range slices.Sorted(maps.Keys(rules)) {
		if !unrepeatable.MatchString(name) && inPostgres(name) {
			g.names = append(g.names, slices.Repeat([]string{name}, len(rules[name]))...)
		}
	}
	return g, setup
}

func pick[T any](g *generator, list []T) T { return list[g.IntN(len(list))] }

func (g *generator) add(typ, expression string) {
	if g.pool[typ] == nil {
		g.types = append(g.types, typ)
	}
	g.pool[typ] = append(g.pool[typ], expression)
}

// like returns a type whose name starts as t's does, or now and then any type.
func (g *generator) like(t string) string {
	similar := slices.DeleteFunc(slices.Clone(g.types), func(u string) bool {
		return !strings.HasPrefix(u, t) || strings.HasSuffix(u, "[]") != strings.HasSuffix(t, "[]")
	})
	if len(similar) == 0 || g.IntN(8) == 0 {
		return pick(g, samples).typ
	}
	return pick(g, similar)
}

// printable returns a type whose text is exactly PostgreSQL's, which a computed NUMERIC's is not.
func (g *generator) printable() string { return pick(g, samples).typ }

func (g *generator) of(typ string) string { return pick(g, g.pool[typ]) }

func (g *generator) expression() string {
	if g.IntN(4) == 0 {
		i := g.IntN(len(samples))
		a, b := samples[i].typ, samples[max(0, i-g.IntN(3))].typ
		return regexp.MustCompile(`\$[ab]|TYPE`).ReplaceAllStringFunc(pick(g, constructs), func(hole string) string {
			if hole == "TYPE" {
				return pick(g, []string{b, g.printable(), "text"})
			}
			return g.of(map[string]string{"$a": a, "$b": b}[hole])
		})
	}
	return g.call(pick(g, g.names))
}

// call returns an expression that has one value, whatever kind of function it calls.
func (g *generator) call(name string) string {
	r, element := pick(g, rules[name]), pick(g, []string{"integer", "text", "integer", "text", "character(4)", "double precision", "interval", "jsonb"})
	params := r.params
	if r.variadic && g.IntN(2) == 0 {
		params = append(slices.Clone(params), params[len(params)-1])
	}
	var args []string
	for i, p := range params {
		switch list := choices[fmt.Sprint(name, " ", i)]; {
		case list != nil && p.isString():
			args = append(args, quote.String(pick(g, list)))
		case r.kind == orderedSetRule && i < len(params)-1:
			args = append(args, map[bool]string{false: "0.3", true: "array[0, 0.5]"}[p.Array])
		case name == "generate_series" && p.category() == schema.Float8:
			args = append(args, "cast("+pick(g, []string{"-2", "1", "3", "7"})+" as "+p.name()+")")
		case name == "generate_series":
			args = append(args, "cast("+map[bool]string{true: "'1000 days'", false: pick(g, []string{"'2000-01-31'", "'2024-03-10'"})}[i == 2]+" as "+p.name()+")")
		case strings.HasPrefix(name, "array_") && p.is(schema.Int4) || name == "generate_subscripts" && i == 1:
			args = append(args, pick(g, []string{"0", "1", "id"}))
		case name == "sum" && p.isFloat():
			args = append(args, g.of(p.name()))
		case r.kind != scalarRule && r.kind != setRule && p.isFloat(): // with a constant, a regression is all rounding error
			args = append(args, pick(g, []string{"id", "v1", "v4", "coalesce(nullif(id, 3)::real, 'NaN')"})+"::"+string(p.Kind))
		case strings.HasPrefix(name, "stddev") || strings.HasPrefix(name, "var"): // of inexact values, it has fewer digits
			args = append(args, pick(g, []string{"id", "v1", "v2", "v3", "v4", "v5"}))
		case r.kind == windowRule && p.is(schema.Int4):
			args = append(args, pick(g, []string{"0", "1", "2", "5"}))
		case r.kind == windowRule: // PostgreSQL evaluates it for some rows only
			args = append(args, pick(g, []string{"v2", "v3", "v4"}))
		case strings.Contains(name, "_extract_path") && i > 0:
			args = append(args, pick(g, []string{"'a'", "'0'", "'1'"}))
		case name == "row_to_json":
			args = append(args, "row("+g.of("text")+", "+g.of("date")+")")
		case strings.HasPrefix(name, "make_") && p.isInteger():
			args = append(args, pick(g, []string{"0", "1", "2", "12", "id"}))
		case (strings.HasSuffix(name, "pad") || name == "repeat") && i == 1:
			args = append(args, pick(g, []string{"-1", "0", "2", "id"}))
		case name == "jsonb_set" && i == 1:
			args = append(args, pick(g, []string{"'{a}'", "'{0}'", "'{a,-1}'", "'{b,c}'"}))
		case isGeneric(p):
			args = append(args, g.of(element+map[bool]string{true: "[]"}[p.Array]))
		case p.is(anyKind, scalarKind, record):
			args = append(args, g.of(g.printable()))
		case p.is(schema.Text) && g.IntN(4) == 0:
			args = append(args, g.of(g.like("character")))
		default:
			args = append(args, g.of(g.like(p.name())))
		}
	}
	switch call := quote.Ident(name) + "(" + commas(args); {
	case r.kind == aggregateRule && len(args) == 0:
		return "(select " + call + "*) from v)"
	case r.kind == aggregateRule && name == "any_value":
		return "(select " + call + ") from v where id = 1)"
	case r.kind == aggregateRule:
		return "(select " + call + " order by id) from v where id <> " + pick(g, []string{"0", "3", "id"}) + ")"
	case r.kind == orderedSetRule:
		return "(select " + name + "(" + commas(args[:len(args)-1]) + ") within group (order by " + args[len(args)-1] + ") from v)"
	case r.kind == windowRule:
		return fmt.Sprintf("(select %s) over (order by id) from v order by id offset %d limit 1)", call, g.IntN(sampleRows))
	case r.kind == setRule:
		return "(select json_agg(r order by ordinality)::text from " + call + ") with ordinality r)"
	case name[0] >= 'a' && name[0] <= 'z':
		return quote.Ident(name) + "(" + commas(args) + ")"
	case len(args) == 1:
		return name + " " + args[0]
	}
	return args[0] + " " + name + " " + args[1]
}

var (
	modifiers = regexp.MustCompile(`\([\d,]+\)`)
	choosing  = regexp.MustCompile(`greatest|union|max|min|group`)
)

// excused reports whether two outcomes differ only as the manual says that they may.
func excused(p *postgres, query string, got, want answer) bool {
	switch {
	case got.Code+want.Code == "" && choosing.MatchString(query) && strings.Contains(want.Columns[0], " interval"):
		// A month equals 30 days, so either may be sorted first.
		_, typ, _ := strings.Cut(want.Columns[0], " ")
		equal := p.run(fmt.Sprintf("select %s::%s = %s", quote.String(got.Rows[0][0]), typ, quote.String(want.Rows[0][0])))
		return slices.Equal(got.Columns, want.Columns) && equal.Code == "" && equal.Rows[0][0] == "t"
	case got.Code+want.Code == "" && choosing.MatchString(query) && got.Rows[0][0] != want.Rows[0][0] &&
		strings.ReplaceAll(got.Rows[0][0], "-0", "0") == strings.ReplaceAll(want.Rows[0][0], "-0", "0"):
		return slices.Equal(got.Columns, want.Columns) && !strings.Contains(got.Rows[0][0]+want.Rows[0][0], "-0.") // the two zeros are equal
	case want.Code == "22003" && got.Code == "" && strings.Contains(query, `"sum"`) && strings.ContainsAny(got.Rows[0][0], "NI"):
		return true // a part of the sum overflows, and a later value is not finite
	case got.Code == "22025":
		return true // PostgreSQL notices that a LIKE pattern is malformed only if a match gets that far
	case got.Code == "" && want.Code == "":
		// PostgreSQL reports the modifiers of the branch that constants select.
		bare := []string{modifiers.ReplaceAllString(want.Columns[0], "")}
		sameType := modifiers.ReplaceAllString(got.Columns[0], "") == bare[0]
		got.Columns, want.Columns = bare, bare
		return sameType && got.agrees(want, true, 1e-12)
	case strings.HasPrefix(got.Code+want.Code, "22") && len(got.Code+want.Code) == 5 &&
		(strings.Contains(query, "cast(null") || strings.Contains(query, " in (") || slices.Concat(got.Rows, want.Rows)[0][0] == nullText):
		return true // either optimizer skips a call that has a NULL, with whatever would fail in it
	case got.Code == "0A000":
		return !strings.Contains(got.message, "Binder Error") // refused by us, not by the engine
	case got.Code != "" && want.Code != "":
		return got.Code[:2] == want.Code[:2] || want.Code == "42803" // a second fault, which we meet later
	case got.Code != "": // past the engine's range of time
		return got.Code == "22008" || strings.HasSuffix(want.Rows[0][0], "infinity")
	}
	return false
}

func TestRandomExpressionsEqualPostgres(t *testing.T) {
	d, p := newDatabase(t), newPostgres(t)
	known := slices.Concat(p.run("select proname from pg_proc union select oprname from pg_operator").Rows...)
	g, setup := newGenerator(*seed, func(name string) bool { return slices.Contains(known, name) })
	setup = append(setup, "set timezone = 'America/New_York'")
	d.mustRun(setup...)
	for _, s := range setup {
		p.run(s)
	}
	count, answered := map[bool]int{false: 1500, true: 20000}[*long], 0
	compare := func(expression string) (hasValue bool) {
		expression = "(" + expression + ")"
		query := fmt.Sprintf("select %s from v where id = %d", expression, g.IntN(sampleRows))
		got, want := d.run(query), p.run(query)
		// An error in the last digit of one step can grow in the next.
		switch same := got.agrees(want, true, 1e-12); {
		case !same && !excused(p, query, got, want):
			t.Errorf("seed %d: %s\n got %s\nwant %s", *seed, query, got, want)
		case same && got.Code == "":
			_, typ, _ := strings.Cut(got.Columns[0], " ")
			grows := len(expression) < 150 && (got.Rows[0][0] != nullText || g.IntN(10) == 0) && !strings.Contains(expression, "from")
			grows = grows && (typ != "double precision[]" || !choosing.MatchString(expression)) // which may have the other zero
			// Whether a part that fails on some row is evaluated is up to each optimizer.
			if grows && got.agrees(want, true, fifteenDigits) && p.run("select "+expression+" from v").Code == "" {
				g.add(typ, expression)
			}
			return got.Rows[0][0] != nullText
		}
		return false
	}
	for _, name := range slices.Compact(slices.Clone(g.names)) {
		for try := 0; !compare(g.call(name)); try++ {
			if try == 500 {
				t.Errorf("no call of %s had a value", name)
				break
			}
		}
	}
	for range count {
		if compare(g.expression()) {
			answered++
		}
	}
	t.Logf("%d of %d expressions had a value", answered, count)
	if answered < count*2/5 {
		t.Error("too few expressions had a value")
	}
}
