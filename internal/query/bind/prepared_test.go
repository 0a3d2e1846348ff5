package bind

import (
	"errors"
	"testing"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/query/parse"
)

func TestPreparedFollowsWhatItRead(t *testing.T) {
	d := newDatabase(t)
	d.mustRun("CREATE TABLE t (k int)", "CREATE VIEW v AS SELECT k FROM t")
	env := func(value string) *Env {
		e := d.env()
		e.Params = []Param{{Type: schema.Of(schema.Int4), Text: value}}
		e.Permit = func(Use) error { return nil }
		return e
	}
	prepare := func(text string) *Prepared {
		statements, err := parse.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		_, p, err := Prepare(statements[0].Node.GetSelectStmt(), env("1"))
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	if prepare("SELECT random() FROM t") != nil {
		t.Error("a volatile query was kept")
	}

	p := prepare("SELECT current_setting('timezone') FROM v WHERE k = $1")
	if q, ok := p.Reuse(env("77")); !ok || q.Args[len(q.Args)-1].Text != "77" {
		t.Fatal("the query was not reused with a new value")
	}
	for name, change := range map[string]func(*Env){
		"an invalid value": func(e *Env) { e.Params[0].Text = "x" },
		"the role":         func(e *Env) { e.Role++ },
		"the search path":  func(e *Env) { e.SearchPath = nil },
		"the time zone":    func(e *Env) { e.Values.Zone = time.FixedZone("east", 3600) },
		"a setting":        func(e *Env) { e.Setting = func(string) (string, bool) { return "other", true } },
		"a privilege beneath the view": func(e *Env) {
			e.Permit = func(use Use) error {
				if use.Relation == d.tables["t"].ID {
					return errors.New("denied")
				}
				return nil
			}
		},
		"a table beneath the view": func(e *Env) {
			e.Relation = func(_, name string) (*schema.Table, *schema.View, error) {
				if name == "t" {
					return d.tables[name].Clone(), nil, nil
				}
				return nil, d.views[name], nil
			}
		},
	} {
		changed := env("2")
		change(changed)
		if _, ok := p.Reuse(changed); ok {
			t.Errorf("the query was reused after a change of %s", name)
		}
	}
}
