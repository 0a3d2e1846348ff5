package sqltext_test

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"hyades/internal/query/sqltext"
)

func example() sqltext.Text {
	var b sqltext.Builder
	b.WriteString("SELECT '$1', ")
	b.WriteParam(2)
	b.WriteString(" FROM ")
	b.WriteRelation("t1")
	b.WriteText(sqltext.Concat(sqltext.Plain(" AS a, "), sqltext.Relation("t2"), sqltext.Plain(" AS b")))
	return b.Text()
}

func TestPlaceholdersAreFilledApart(t *testing.T) {
	replaced := example().Replace(func(name string) sqltext.Text {
		return sqltext.Concat(sqltext.Plain("(FROM "), sqltext.Relation("i"+name), sqltext.Plain(")"))
	})
	if got := replaced.Relations(); !slices.Equal(got, []string{"it1", "it2"}) || !replaced.HasParams() {
		t.Errorf("%s has the relations %q", replaced, got)
	}
	const want = "SELECT '$1', 2 FROM (FROM IT1) AS a, (FROM IT2) AS b"
	if got := replaced.WithParams(strconv.Itoa).Fill(strings.ToUpper); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Nodes of the released version read and write this encoding.
func TestEncodingBetweenPeers(t *testing.T) {
	if _, err := json.Marshal(example()); err == nil {
		t.Error("a parameter was sent without its value")
	}
	sent := example().WithParams(strconv.Itoa)
	const want = `"SELECT '$1', 2 FROM \u0000t1\u0000 AS a, \u0000t2\u0000 AS b"`
	data, err := json.Marshal(sent)
	if err != nil || string(data) != want {
		t.Fatalf("got %s, %v", data, err)
	}
	var received sqltext.Text
	if err := json.Unmarshal(data, &received); err != nil || !received.Equal(sent) {
		t.Errorf("got %s, %v", received, err)
	}
}
