package bind

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/parse"
	"hyades/internal/query/tree"
)

func withFixture(t *testing.T) *database {
	d := newDatabase(t)
	d.mustRun(fixture(t)...)
	return d
}

// translateOnly translates a query or a write without running it.
func translateOnly(text string, env *Env) (*Query, error) {
	statements, err := parse.Parse(text)
	if err != nil {
		return nil, err
	}
	var w *Write
	switch n := statements[0].Node.Node.(type) {
	case *pg.Node_InsertStmt:
		w, err = Insert(n.InsertStmt, env)
	case *pg.Node_UpdateStmt:
		w, err = Update(n.UpdateStmt, env)
	default:
		return Select(statements[0].Node.GetSelectStmt(), env)
	}
	if err != nil {
		return nil, err
	}
	return w.Query, nil
}

// catalogCases are compared with PostgreSQL through a running cluster.
const catalogCases = "../../../test/testdata/clients/catalog.psql"

func TestEveryNameHasACase(t *testing.T) {
	words := map[string]bool{}
	for _, path := range append(caseFiles(t), catalogCases) {
		for _, c := range readCases(t, path) {
			for _, word := range regexp.MustCompile(`[\w.]*\w|[-+*/<>=~!@#%^&|?]+`).FindAllString(c.statement, -1) {
				words[word] = true
			}
		}
	}
	// The parser writes these names for LIKE, SIMILAR TO and AT TIME ZONE.
	written := strings.Fields("~~ ~~* !~~ !~~* like_escape similar_to_escape timezone")
	// These need a running cluster, and are tested with one.
	stateful := strings.Fields("nextval currval lastval setval hyades_key_nodes")
	for name := range rules {
		if !words[name] && !slices.Contains(written, name) && !slices.Contains(stateful, name) {
			t.Errorf("no case in testdata calls %s", name)
		}
	}
}

func TestParametersGetPostgresTypes(t *testing.T) {
	d, p := withFixture(t), newPostgres(t)
	for _, s := range fixture(t) {
		p.run(s)
	}
	for _, c := range []struct{ query, values string }{
		{"select $1", "a"},
		{"select $1::int8 + $2, $1", "1|2"},
		{"select id from emp where id = $1 and name like $2 and pay > $3 and hired < $4", "1|a%|1.555|2024-01-01"},
		{"select id from dept where code = $1 or name = $2 or name in ($3, $4)", "SA |x|y|ops"},
		{"select id from emp where id = any ($1) or name <> all ($2) order by id limit $3 offset $4", "{1,2}|{ann}|2|1"},
		{"select date_trunc($1, seen), count(*) from emp group by date_trunc($1, seen)", "month"},
		{"select round(pay / $1, $2), pay * $3, substr(name, $2, $4), seen at time zone $5 from emp", "3|1|0.125|2|PST"},
		{"select coalesce($1, id), case when $2 then $3 else 1.5 end, $4 || name, hired + $5::int, seen - $6::interval from emp", "1|t|2|x|1|1 day"},
		{"select $1 union select 1", "2"},
		{"select * from generate_series($1, 3) where $2 between 1 and 2.5", "2|2"},
		{"select percentile_cont($1) within group (order by pay), string_agg(name, $2 order by id) from emp", "0.5|,"},
		{"select lag(id, $1) over (order by id), sum(id) over (order by id rows $2 preceding) from emp", "1|1"},
		{"select $1::jsonb -> $2, $3 = any (tags), $4 in (select id from dept) from emp", `{"a":1}|a|b|1`},
		{"select $1::text", `'); drop table t1; --`},
		{"select $1::int", "x"},
		{"insert into emp (id, pay, tags, bonus) values ($1, $2, $3, $4)", "9|1.005|{a}|2"},
		{"insert into dept (id, name) select $1, $2", "9|a"},
		{"update emp set pay = $1, name = name || $2 where id = $3", "1|x|1"},
		{"select $2", ""},
	} {
		env := d.env()
		env.Describe = true
		q, err := translateOnly(c.query, env)
		described, wantErr := p.conn.Prepare(t.Context(), "", c.query, nil)
		if err != nil || wantErr != nil {
			if err == nil || wantErr == nil || !strings.Contains(wantErr.Error(), string(sqlerr.From(err).Code)) {
				t.Errorf("%s: got error %v, want %v", c.query, err, wantErr)
			}
			continue
		}
		if !slices.Equal(lists.Map(q.Params, pgvalue.OID), described.ParamOIDs) {
			t.Errorf("%s: got types %v, want %v", c.query, q.Params, described.ParamOIDs)
		}
		untyped := lists.Map(strings.Split(c.values, "|"), func(value string) Param { return Param{Text: value} })
		typed, nulls := slices.Clone(untyped), slices.Clone(untyped)
		for i, paramType := range q.Params {
			typed[i].Type, nulls[i] = paramType, Param{Type: paramType, Null: true}
		}
		for _, params := range [][]Param{untyped, typed, nulls} {
			got, want := d.run(c.query, params...), p.run(c.query, params...)
			if !got.agrees(want, false, fifteenDigits) {
				t.Errorf("%s with %v\n got %s\nwant %s", c.query, params, got, want)
			}
			if columns := lists.Map(q.Fields, func(f schema.Field) string { return f.Name + " " + f.Type.String() }); got.Columns != nil && !slices.Equal(columns, got.Columns) {
				t.Errorf("%s: described as %q, but gave %q", c.query, columns, got.Columns)
			}
		}
	}
}

func TestQueryReportsWhatItReads(t *testing.T) {
	d := withFixture(t)
	d.mustRun("create view chancy as select random() from n", "create table stamped (a int, at date default current_date)")
	for query, want := range map[string]string{
		"select 1 from emp, emp e, dept":           "emp dept",
		"select * from chancy":                     "n volatile",
		"select 1 from n tablesample system (1)":   "n volatile",
		"select now()":                             "clock",
		"select date 'today'":                      "clock",
		"select age(hired) from emp":               "emp clock",
		"insert into stamped values (1)":           "clock",
		"insert into stamped values (1, 'epoch')":  "",
		"update n set j = id from dept where true": "n dept",
	} {
		q, err := translateOnly(query, d.env())
		if err != nil {
			t.Fatal(query, err)
		}
		got := lists.Map(q.Tables, func(t *schema.Table) string { return t.Name.Name })
		got = append(got, map[bool]string{true: "volatile"}[q.Volatile], map[bool]string{true: "clock"}[q.Clock])
		if !slices.Equal(strings.Fields(strings.Join(got, " ")), strings.Fields(want)) {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
}

func TestErrorsPointAtTheirCause(t *testing.T) {
	d := withFixture(t)
	d.mustRun("create view over_n as select i from n")
	delete(d.tables, "n")
	for _, marked := range []string{
		"select id, ^nope from emp", "select 'é' from ^nope", "select id ^+ name from emp", "select 1 + ^'x'", "select ^nope(1)",
		"select count(*), ^id from emp", "select id from emp order by ^7", "insert into emp (^nope) values (1)", "select 'é' ^'b' 'c'",
		"select * from over_n", // the fault is in the view's text
	} {
		_, err := translateOnly(strings.Replace(marked, "^", "", 1), d.env())
		if err == nil || sqlerr.From(err).Position != strings.Index(marked, "^")+1 {
			t.Errorf("%s: got %#v", marked, err)
		}
	}
}

func TestUsersNamesNeverReachTheEngine(t *testing.T) {
	d := newDatabase(t)
	d.mustRun(`create table "secret table" ("secret column" int)`, `create view "secret view" as select * from "secret table"`)
	q, err := translateOnly(`with "secret cte" as (select "secret column" as "secret alias" from "secret view") -- secret comment
		select rank() over "secret window" as "secret label" from "secret cte" "secret item"("secret name"), generate_series(1, 2) "secret series"
		window "secret window" as (order by "secret name")`, d.env())
	if err != nil || strings.Contains(filled(q), "secret") {
		t.Fatal(q, err)
	}
}

func TestZoneExpressions(t *testing.T) {
	d := withFixture(t)
	emp := d.tables["emp"].Clone()
	for expression, want := range map[string]string{
		"ID % 2+1": "2 1 2 1 2", "coalesce(extract(year from hired) - 1998, 9)": "22 23 23 9 1", "case when name < 'b' then 1 else 2 end": "1 2 2 1 2",
		"pay": "42804", "name": "42804", "nope": "42703", "id from emp": "42601", "id, id": "42601", "1; select 2": "42601", "$1": "42P02",
		"(select 1)": "0A000", "max(id)": "42803", "unnest(array[1])": "0A000",
		"(random() * 3)::int": "42P17", "extract(day from now())": "42P17", "extract(hour from seen)": "42P17", "length(current_user)": "42P17",
		"length(date_trunc('day', hired)::text)": "42P17", "('today'::date - hired)": "42P17", "name::date - hired": "42P17",
	} {
		var got string
		var err error
		emp.ZoneBy, err = DefineZone(emp, expression)
		if err != nil {
			got = string(sqlerr.From(err).Code)
		} else if zone, err := ZoneOf(emp); err == nil {
			got = strings.Join(slices.Concat(d.native("SELECT "+tree.SQL(zone)+" FROM "+emp.ID.Placeholder()+" ORDER BY c1")...), " ")
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", expression, got, want)
		}
	}
}

func TestDefaultsCompleteCopiedRows(t *testing.T) {
	d := newDatabase(t)
	d.mustRun("create table t (a int default 1 + 1, b text, c numeric default 1 / 4.0, d int)")
	given := &tree.Values{Alias: "input", Fields: []tree.Field{{Name: "c4"}, {Name: "c2"}}, Rows: [][]tree.Scalar{{tree.Int(7, tree.Integer), tree.String("x")}}}
	q, err := Defaults(d.tables["t"], []int{3, 1}, given, d.env())
	if err != nil {
		t.Fatal(err)
	}
	if got := d.native(filled(q)); !slices.Equal(got[0], []string{"2", "x", "0.25000000000000000000", "7"}) {
		t.Errorf("got %q", got)
	}
}

// A rule that uses an argument twice must not double the text at each level.
func TestNestingGrowsLinearly(t *testing.T) {
	d := withFixture(t)
	for _, form := range []struct{ leaf, wrap string }{
		{"id", "nullif(%s, 1)"}, {"name", "upper(%s)"}, {"name", "substr(%s, id, id)"}, {"pay", "(%s / pay + 1)"}, {"pay", "(1 / %s - pay / 3)"},
		{"id", "(%s between 1 and 2)::int"}, {"id", "case %s when 1 then 2 when 3 then 4 end"}, {"id", "(%s in (1, 2.5))::int"},
		{"tags", "(%s || tags)"}, {"hired", "(%s + 1)"}, {"seen", "date_trunc('hour', %s)"}, {"seen", "(seen + (%s - seen) * 2)"},
		{"score", "power(%s, 2)"}, {"pay", "power(%s, 2)"}, {"pay", "mod(round(%s / 3, 2), 2)"}, {"id", "(select %s)"}, {"id", "((%s, 1) < (2, 3))::int"},
		{"1", "(select avg(%s) group by 1 + 1)"}, {"1", "(select x from (select %s x) s group by x)"}, {"1", "(select corr(%s, 1))"},
	} {
		size := func(depth int) int {
			text := form.leaf
			for range depth {
				text = fmt.Sprintf(form.wrap, text)
			}
			q, err := translateOnly("select "+text+" from emp", d.env())
			if err != nil {
				t.Fatalf("%s at depth %d: %v", form.wrap, depth, err)
			}
			return q.SQL.Len()
		}
		if shallow, deep := size(20), size(40); deep > 3*shallow {
			t.Errorf("%s: %d bytes at depth 20, but %d at depth 40", form.wrap, shallow, deep)
		}
	}
}

func TestLargeStatementsRun(t *testing.T) {
	d := withFixture(t)
	const n = 2000
	for query, want := range map[string]string{
		"select count(*) from (values " + strings.Repeat("(1, 'a', 2.5), ", n) + "(1, 'a', 3)) v": "2001",
		"select count(*) from emp where id in (" + strings.Repeat("7, ", n) + "1)":                "1",
		"select count(*) from emp where " + strings.Repeat("id = 7 or ", n) + "id = 1":            "1",
		"select case " + strings.Repeat("when id = 7 then 7 ", n) + "else 1 end from emp limit 1": "1",
		"select count(*) from (" + strings.Repeat("select 1 union all ", 300) + "select 1) u":     "301",
		"select " + strings.Repeat("id + ", 300) + "1 from emp where id = 1":                      "301",
		"select " + strings.Repeat("pay + ", 100) + "1 from emp where id = 5":                     "5001.00",
	} {
		if got := d.run(query); got.Code != "" || got.Rows[0][0] != want {
			t.Errorf("%.60s: got %.200s", query, got)
		}
	}
}

func TestExplosiveStatementsAreRefused(t *testing.T) {
	d := withFixture(t)
	d.mustRun("create view v0 as select 1 a")
	for i := range 40 {
		name := fmt.Sprint("v", i+1)
		d.views[name] = &schema.View{Query: fmt.Sprintf("select a from v%d union all select a from v%[1]d", i), Columns: d.views["v0"].Columns}
	}
	d.views["loop"] = &schema.View{Query: "select * from loop"}
	for _, query := range []string{
		"select * from v40",
		"select * from loop",
		"select 1 from emp group by cube (" + strings.Repeat("id, ", 30) + "id)",
		"select " + strings.Repeat("1, ", maxColumns) + "1",
		"select " + strings.Repeat("(select 1 group by 1 + 1, 2 + ", 60) + "1" + strings.Repeat(")", 60),
		"select " + strings.Repeat("case (select ", 60) + "1" + strings.Repeat(") when (select 1) then 1 when 2 then 2 end", 60),
	} {
		if _, err := translateOnly(query, d.env()); !sqlerr.Is(err, sqlerr.StatementTooComplex, sqlerr.TooManyColumns) {
			t.Errorf("%.60s: got %v", query, err)
		}
	}
}
