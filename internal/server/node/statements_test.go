package node

import (
	"strings"
	"testing"

	"hyades/internal/base/sqlerr"
	"hyades/internal/query/parse"
)

func FuzzParse(f *testing.F) {
	for _, text := range []string{"", "select 1; select (2]", "alter table a.b.c.d place zone 1, 2 on 'a', e'\\n'", "alter table", "select 1 case) end",
		"grant usage on source a, b to c", "revoke refresh on extract s.e from public", "create extract e from s with (a = 1) as 'q'", "refresh full source s nowait"} {
		f.Add(text)
	}
	grammars := Grammars()
	f.Fuzz(func(t *testing.T, text string) {
		statements, err := parse.Parse(text, grammars...)
		if err != nil && (sqlerr.From(err).Code == sqlerr.InternalError || sqlerr.From(err).Position > len(text)+1) {
			t.Fatalf("got %#v", err)
		}
		for _, s := range statements {
			if (s.Node == nil) == (s.Own == nil) {
				t.Fatalf("got %#v", s)
			}
		}
	})
}

func TestEachStatementFindsItsEntry(t *testing.T) {
	table := statementOwners{}.table()
	for text, want := range map[string]string{
		"select 1":                                   "SELECT",
		"select 1 into t union select 2":             "CREATE TABLE AS",
		"create materialized view v as select 1":     "",
		"alter view v owner to r":                    "ALTER VIEW",
		"alter table t rename constraint a to b":     "ALTER TABLE",
		"alter role a rename to b":                   "ALTER ROLE",
		"drop index i":                               "DROP INDEX",
		"drop function f":                            "",
		"revoke r from u":                            "REVOKE ROLE",
		"reset all":                                  "RESET",
		"move next in c":                             "MOVE",
		"alter table t place zone 1 on 'n1'":         "ALTER TABLE",
		"check cluster":                              "CHECK",
		"share t as s read only":                     "SHARE",
		"revoke usage on source s from u":            "REVOKE",
		"grant select on stream s to u":              "GRANT",
		"grant select on stream to u":                "GRANT",
		"create extracts from s":                     "CREATE EXTRACTS",
		"alter extract e rename to f":                "ALTER EXTRACT",
		"alter extract e as 'q'":                     "ALTER EXTRACT",
		"refresh full e":                             "REFRESH",
		"refresh materialized view v":                "",
		"cancel refresh 7":                           "CANCEL REFRESH",
		"cancel job 7":                               "CANCEL JOB",
		"alter engine e skip":                        "ALTER ENGINE",
		"alter stream s set (retention = '1 day')":   "ALTER STREAM",
		"drop engine e":                              "DROP ENGINE",
		"copy (subscribe s limit 1) to stdout":       "SUBSCRIBE",
		"load rdf from stdin with (graph = 'urn:g')": "LOAD RDF",
		"restore from stdin '{}'":                    "RESTORE",
	} {
		statements, err := parse.Parse(text, table.Grammars()...)
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		if got := table.Tag(statements[0]); got != want {
			t.Errorf("%s: the tag is %q, want %q", text, got, want)
		}
	}
}

func TestSyntaxErrorsQuoteNoSecret(t *testing.T) {
	for _, text := range []string{
		"create source s with (url 'hunter2')", "alter source s set (url 'hunter2')", "run script 'a' 'hunter2'",
		"backup to stdout 'a' 'hunter2'", "restore from stdin 'a' 'hunter2'",
	} {
		_, err := parse.Parse(text, Grammars()...)
		if !sqlerr.Is(err, sqlerr.SyntaxError) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
