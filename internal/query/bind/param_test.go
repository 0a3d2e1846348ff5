package bind

import (
	"slices"
	"strings"
	"testing"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/query/parse"
)

// inputs is the values of a statement's parameters, separated by |, of which ∅ is NULL.
type inputs string

func (in inputs) params() []Param {
	return lists.Map(strings.Split(string(in), "|"), func(value string) Param {
		if value == "∅" {
			return Param{Null: true}
		}
		return Param{Text: value}
	})
}

func (d *database) parameterizedEnv(in inputs) *Env {
	env := d.env()
	env.Params, env.Parameterize = in.params(), true
	return env
}

func TestBindingServesOtherValues(t *testing.T) {
	d := withFixture(t)
	for _, c := range []struct {
		query           string
		first           inputs
		served, refused []inputs
	}{
		{"select name from emp where id = $1", "1", []inputs{"2", "-7", " 3 "}, []inputs{"x", "∅", "99999999999"}},
		{"select name from emp where id = $1", "∅", []inputs{"∅"}, []inputs{"1"}},
		{"select id from emp where name in ($1, $2) or hired between $3 and $4", "ann|b|2020-01-01|2021-01-01", []inputs{"it's||1999-01-01|2030-1-1"}, []inputs{"a|b|x|y"}},
		{"select id from emp where seen >= $1 and $2 and id::float8 < $3", "2020-01-01|t|2.5", []inputs{"2024-03-01 10:00+02|yes|1e9", "today|f|nan"}, nil},
		{"select id from emp where id::int8 > $1::int4 and pay > $1::int4", "1", []inputs{"2"}, nil},
		{"select id, pay * $1 from emp where pay > $1", "1.50", []inputs{"9.25"}, []inputs{"1.5", "100.00"}},
		{"select date_trunc($1, seen), count(*) from emp where id > $2 group by date_trunc($1, seen)", "month|0", []inputs{"month|2"}, []inputs{"year|0"}},
		{"select id + $1, count(*) from emp group by id + $1", "1", []inputs{"5"}, nil},
		{"select id + $1, count(*) from emp group by id + $2", "1|1", []inputs{"1|1"}, []inputs{"1|2", "2|2"}},
		{"select id from emp where name like $1", "a%", []inputs{"a%"}, []inputs{`a\`}},
		{"select id from emp where id = any ($1) order by id limit $2", "{1,2}|1", []inputs{"{1,2}|1"}, []inputs{"{1,3}|1", "{1,2}|2"}},
		{"select $1::text union all select name from emp", "a", []inputs{"b"}, []inputs{inputs(strings.Repeat("b", maxArgumentSize+1))}},
		{"select length($1::text)", inputs(strings.Repeat("a", maxArgumentSize+1)), nil, []inputs{"a"}},
	} {
		q, err := translateOnly(c.query, d.parameterizedEnv(c.first))
		if err != nil {
			t.Fatal(c.query, err)
		}
		for _, in := range append(c.served, c.first) {
			next, ok := q.WithParams(d.parameterizedEnv(in))
			if !ok {
				t.Errorf("%s does not serve %s", c.query, in)
				continue
			}
			got, err := d.query(next)
			if want := d.run(c.query, in.params()...); err != nil || !got.agrees(want, false, fifteenDigits) {
				t.Errorf("%s with %s\n got %s, %v\nwant %s", c.query, in, got, err, want)
			}
		}
		for _, in := range c.refused {
			if _, ok := q.WithParams(d.parameterizedEnv(in)); ok {
				t.Errorf("%s, bound for %.20s, serves %.20s", c.query, c.first, in)
			}
		}
	}
}

func TestBindingServesOtherTimes(t *testing.T) {
	d := withFixture(t)
	later := d.parameterizedEnv("today")
	later.TransactionTime = time.Date(2031, 5, 6, 7, 0, 0, 0, time.UTC)
	for query, want := range map[string]string{
		"select (now() - interval '1 day')::text": "2031-05-05 07:00:00+00",
		"select (current_date + 1)::text":         "2031-05-07",
		"select $1::date::text":                   "2031-05-06",
		"select date 'today'":                     "", // which must be bound again
	} {
		q, err := translateOnly(query, d.parameterizedEnv("2020-01-01"))
		if err != nil {
			t.Fatal(query, err)
		}
		var got string
		if next, ok := q.WithParams(later); ok {
			a, err := d.query(next)
			if err != nil || !next.Clock {
				t.Fatalf("%s: error %v, Clock %v", query, err, next.Clock)
			}
			got = a.Rows[0][0]
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
}

// Each recorded query has its string constants made into parameters. It is bound for
// their values, and must then give the right answer for any others that it accepts.
func TestBindingsOfRecordedCasesServeOtherValues(t *testing.T) {
	served := 0
	for _, path := range caseFiles(t) {
		d := withFixture(t)
		for _, c := range readCases(t, path) {
			statements, err := parse.Parse(c.statement)
			if err != nil || statements[0].Node.GetSelectStmt() == nil {
				d.run(c.statement)
				continue
			}
			s := statements[0].Node.GetSelectStmt()
			env := d.env()
			env.Parameterize = true
			eachNode(s, func(n *pg.Node) {
				if value := n.GetAConst().GetSval(); value != nil {
					env.Params = append(env.Params, Param{Text: value.Sval})
					n.Node = &pg.Node_ParamRef{ParamRef: &pg.ParamRef{Number: int32(len(env.Params))}}
				}
			})
			q, err := Select(s, env)
			if err != nil || q.Volatile {
				continue
			}
			other := *env
			other.Params = slices.Clone(env.Params)
			for i, p := range env.Params {
				other.Params[i].Text = strings.NewReplacer("1", "2", "2", "1", "a", "b", "b", "a").Replace(p.Text)
				if _, ok := q.WithParams(&other); !ok {
					other.Params[i] = p
				}
			}
			if slices.Equal(other.Params, env.Params) {
				continue
			}
			served++
			next, _ := q.WithParams(&other)
			fresh, err := Select(s, withConstants(&other))
			if err != nil {
				t.Errorf("%s serves %v, with which it cannot be bound: %v", c.statement, other.Params, err)
				continue
			}
			got, gotErr := d.query(next)
			want, wantErr := d.query(fresh)
			if (gotErr == nil) != (wantErr == nil) || !got.agrees(want, false, fifteenDigits) {
				t.Errorf("%s with %v\n got %s, %v\nwant %s, %v", c.statement, other.Params, got, gotErr, want, wantErr)
			}
		}
	}
	if served < 100 {
		t.Errorf("only %d bindings served other values", served)
	}
}
