package node

import (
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
