package main

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"hyades/internal/query/bind"
)

// callSamples has a column for each type, and a few more for the functions that read text. It takes the count of rows.
const callSamples = `CREATE TABLE samples AS SELECT g::int AS id, (g %% 1000)::int AS grp,
	(1 + h %% 100)::int2 AS i2, (1 + h %% 9973)::int4 AS i4, (1 + h)::int8 AS i8,
	((1 + h %% 997) * 0.001)::float4 AS f4, ((1 + h %% 999983) * 0.000001)::float8 AS f8, ((1 + h %% 99991) * 0.01)::numeric(10,2) AS num, h %% 3 = 0 AS flag,
	'Customer ' || h || ' ordered item-' || g %% 977 AS txt, ('c' || h %% 99991)::char(8) AS code, ('bytes of ' || h)::bytea AS bytes,
	date '2015-01-01' + (h %% 3652)::int AS day, time '00:00' + h %% 86400 * interval '1 second' AS clock, moment AS ts, moment::timestamptz AS tstz,
	h %% 40 * interval '1 day' + h %% 86400 * interval '1 second' AS span,
	doc::json AS js, doc::jsonb AS jb, ('{"os": "system ' || h %% 5 || '", "plan": "plan number ' || h %% 4 || '"}')::jsonb AS jb_few,
	list::json AS js_list, list::jsonb AS jb_list, doc AS doc_text,
	ARRAY[(h %% 7)::int, (7 + h %% 11)::int, (20 + h %% 13)::int] AS ints, ARRAY['a' || h %% 7, 'b' || h %% 1009] AS texts,
	(h %% 999983)::text AS int_text, (h %% 99991 * 0.01)::numeric(10,2)::text AS num_text, (h %% 3 = 0)::text AS flag_text,
	(date '2015-01-01' + (h %% 36524)::int)::text AS day_text, moment::text AS ts_text, md5(g::text)::uuid::text AS uuid_text
FROM (SELECT g, h, timestamp '2015-01-01' + h %% 315360000 * interval '1 second' AS moment, '[' || h || ', "x", ' || g %% 7 || ']' AS list,
		'{"id": ' || h || ', "geo": {"city": "city ' || h %% 1009 || '"}, "kind": "kind ' || h %% 7 || '", "tags": ["a", "b"], "price": ' || h %% 997 || '.25}' AS doc
	FROM (SELECT g, g::int8 * 2654435761 %% 1000000007 AS h FROM generate_series(1, %d) AS series(g)) AS hashed) AS parts`

// usualArguments gives, for each type of parameter, the column that is a first argument and the constant that is a later one.
var usualArguments = map[string][2]string{
	"int2": {"i2", "2::int2"}, "int4": {"i4", "2"}, "int8": {"i8", "2::int8"},
	"float4": {"f4", "0.5::float4"}, "float8": {"f8", "0.5::float8"}, "numeric": {"num", "2.5"}, "bool": {"flag", "true"},
	"text": {"txt", "'e'::text"}, "bpchar": {"code", "'e'"}, "bytea": {"bytes", "'e'::bytea"},
	"date": {"day", "date '2020-02-03'"}, "time": {"clock", "time '04:05:06'"}, "interval": {"span", "interval '1 day 2 hours'"},
	"timestamp": {"ts", "timestamp '2020-02-03 04:05:06'"}, "timestamptz": {"tstz", "timestamptz '2020-02-03 04:05:06+00'"},
	"json": {"js", `'{"kind": "kind 1"}'::json`}, "jsonb": {"jb", `'{"kind": "kind 1"}'::jsonb`},
	"text[]": {"texts", "ARRAY['geo', 'city']"}, "float8[]": {"", "ARRAY[0.25, 0.5]::float8[]"},
	"any": {"i4", "i8"}, "scalar": {"i4", "i8"}, "T": {"i4", "2"}, "E": {"i4", "2"}, "E[]": {"ints", "ARRAY[2, 8]"},
	"record": {"row(i4, txt)", ""},
}

//go:embed functioncalls.txt
var unusualCalls string

// none stands for a call that cannot be made.
const none = "-"

// functionCall is an expression to time, and DuckDB's way of doing the same.
type functionCall struct {
	bind.Signature
	ours, duck string
	// duckStated says that DuckDB must accept its call, which is not just a guess that it has ours.
	duckStated bool
}

// callRule is a line of functioncalls.txt.
type callRule struct {
	prefixes   []string
	ours, duck string
	used       bool
}

func readCallRules() (rules []*callRule) {
	for line := range strings.Lines(unusualCalls) {
		if line == "\n" || strings.HasPrefix(line, "-- ") {
			continue
		}
		fields := append(strings.Split(strings.TrimSpace(line), " ¦ "), "")
		rules = append(rules, &callRule{prefixes: strings.Fields(fields[0]), ours: fields[1], duck: fields[2]})
	}
	return rules
}

// functionCalls returns at least one call for each signature on the allow-list that computes something of a row.
func functionCalls() (calls []functionCall, _ error) {
	rules := readCallRules()
	for _, s := range append(bind.Signatures(), bind.Signature{Name: "cast"}) {
		matching := slices.DeleteFunc(slices.Clone(rules), func(r *callRule) bool {
			return !slices.ContainsFunc(r.prefixes, func(prefix string) bool { return strings.HasPrefix(s.String(), prefix) })
		})
		if len(matching) == 0 {
			matching = []*callRule{{ours: "$*"}}
		}
		for _, r := range matching {
			r.used = true
			if r.ours != none {
				duck := inDuckTypes(expandCall(s, cmp.Or(r.duck, r.ours)))
				calls = append(calls, functionCall{s, expandCall(s, r.ours), duck, r.duck != "" && r.duck != none})
			}
		}
	}
	if i := slices.IndexFunc(rules, func(r *callRule) bool { return !r.used }); i >= 0 {
		return nil, fmt.Errorf("no signature starts with any of %q", rules[i].prefixes)
	}
	return calls, nil
}

func inDuckTypes(sql string) string { return strings.ReplaceAll(sql, "::jsonb", "::json") }

// expandCall fills in a signature's name for $0, its usual arguments for $1 and so on, and its usual call for $*.
func expandCall(s bind.Signature, template string) string {
	pairs := []string{"$0", s.Name}
	args := make([]string, len(s.Params))
	for i, param := range s.Params {
		args[i] = usualArguments[param][min(i, 1)]
		pairs = append(pairs, fmt.Sprint("$", i+1), args[i], fmt.Sprint("$c", i+1), usualArguments[param][0])
	}
	return strings.NewReplacer(append(pairs, "$*", usualCall(s, args))...).Replace(template)
}

func usualCall(s bind.Signature, args []string) string {
	switch last := len(args) - 1; {
	case s.OrderedSet && last == 0:
		return s.Name + "() WITHIN GROUP (ORDER BY " + args[0] + ")"
	case s.OrderedSet:
		return s.Name + "(" + usualArguments[s.Params[0]][1] + ") WITHIN GROUP (ORDER BY " + usualArguments[s.Params[1]][0] + ")"
	case unicode.IsLetter(rune(s.Name[0])):
		return `"` + s.Name + `"(` + strings.Join(args, ", ") + ")"
	case last == 0:
		return s.Name + " " + args[0]
	}
	return args[0] + " " + s.Name + " " + args[1]
}

// query returns the values of one of the call's expressions, as a column v, for the rows that pass a condition.
func (c functionCall) query(expression, condition string) string {
	from := " AS v FROM samples WHERE " + condition
	switch {
	case strings.HasPrefix(expression, "FROM "):
		return "SELECT r.value AS v FROM samples, " + strings.TrimPrefix(expression, "FROM ") + " AS r WHERE " + condition
	case c.Window:
		return "SELECT " + expression + " OVER (PARTITION BY grp ORDER BY id)" + from
	case c.Aggregate || c.OrderedSet:
		return "SELECT " + expression + from + " GROUP BY grp"
	}
	return "SELECT " + expression + from
}
