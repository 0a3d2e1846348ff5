package parse

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/sqlerr"
)

// placeZone has a grammar of the kind that higher packages give.
type placeZone struct {
	Table *pg.RangeVar
	Zones []int
	Nodes []string
}

func parsePlaceZone(c *Cursor) Tree {
	if !c.Accept("alter", "table") {
		return nil
	}
	s := &placeZone{Table: c.Relation()}
	if !c.Accept("place") {
		return nil
	}
	c.Expect("zone")
	s.Zones = List(c, c.Integer)
	c.Expect("on")
	s.Nodes = List(c, c.Literal)
	return s
}

func TestParseSplitsAndKeepsLocations(t *testing.T) {
	const text = `select ';' ;; /* a */ ALTER table s."T x" place ZONE 1, 3 on 'n''1', $$n2$$ ; alter table place add place int; select é`
	statements, err := Parse(text, parsePlaceZone)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, s := range statements {
		got = append(got, s.Text)
	}
	want := []string{`select ';'`, `ALTER table s."T x" place ZONE 1, 3 on 'n''1', $$n2$$`, "alter table place add place int", "select é"}
	if !slices.Equal(got, want) {
		t.Fatalf("got %q", got)
	}
	p := statements[1].Own.(*placeZone)
	if got := fmt.Sprintf("%s|%s|%v|%v", p.Table.Schemaname, p.Table.Relname, p.Zones, p.Nodes); got != "s|T x|[1 3]|[n'1 n2]" {
		t.Errorf("got %s", got)
	}
	if at := statements[3].Node.GetSelectStmt().TargetList[0].GetResTarget().Location; text[at:] != "é" {
		t.Errorf("the last column is at %q", text[at:])
	}
}

func TestSyntaxErrorsHavePositions(t *testing.T) {
	for _, marked := range []string{
		"select 'é' from ^from", "select 1 +^", "select ^'open", "alter table t place zone 1 on 'é'; ^selec",
		"alter table t place ^1", "alter table t place zone ^-1 on 'a'", "alter table t place zone 1 on ^n1",
		"alter table t place zone 1 on^", "alter table t place zone 1 on 'a' ^now", "alter table t place zone ^99999999999 on 'a'",
	} {
		_, err := Parse(strings.Replace(marked, "^", "", 1), parsePlaceZone)
		if !sqlerr.Is(err, sqlerr.SyntaxError) || sqlerr.From(err).Position != strings.Index(marked, "^")+1 {
			t.Errorf("%s: got %#v", marked, err)
		}
	}
}

func TestLimits(t *testing.T) {
	const n = 30_000
	repeat := strings.Repeat
	for text, want := range map[string]sqlerr.Code{
		"select " + repeat("(", n) + "1" + repeat(")", n):                     sqlerr.StatementTooComplex,
		"select 1" + repeat("+1", n):                                          sqlerr.StatementTooComplex,
		"select 1" + repeat("::int", n):                                       sqlerr.StatementTooComplex,
		"select " + repeat("not ", n) + "true":                                sqlerr.StatementTooComplex,
		"select 1" + repeat(" + t.and", n):                                    sqlerr.StatementTooComplex,
		"select 1" + repeat(" between 1 and 2 isnull", n):                     sqlerr.StatementTooComplex,
		"select 1" + repeat(" + case when a or b then 1 end", n):              sqlerr.StatementTooComplex,
		"select 1, 2" + repeat(" union select 1, 2", n):                       sqlerr.StatementTooComplex,
		"select from a" + repeat(" join b on c and d", n):                     sqlerr.StatementTooComplex,
		"select " + repeat("(", 50) + "1" + repeat(repeat("+1", 500)+")", 50): sqlerr.StatementTooComplex,
		"select '" + repeat("x", MaxBytes) + "'":                              sqlerr.ProgramLimitExceeded,
		"select '\xff'":                                                       sqlerr.CharacterNotInRepertoire,
		"select 1\x00; drop table t":                                          sqlerr.CharacterNotInRepertoire,
		"select 1" + repeat("+1", MaxDepth-10):                                "",
		"select 1 where a" + repeat(" or a = 1 and b", n):                     "",
		"values (-1)" + repeat(", (-1)", n):                                   "",
		"select case" + repeat(" when a = 1 then 2", n) + " end":              "",
	} {
		if _, err := Parse(text, parsePlaceZone); want == "" && err != nil || want != "" && !sqlerr.Is(err, want) {
			t.Errorf("%.50q: got %v, want %q", text, err, want)
		}
	}
}
