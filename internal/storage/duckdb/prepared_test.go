package duckdb

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	duck "github.com/duckdb/duckdb-go-bindings"

	"hyades/internal/base/batch"
)

func TestParameterizedQueriesKeepNoPlan(t *testing.T) {
	e, err := Open(Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	c, err := e.Conn()
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	answer := func(sql string, values ...string) string {
		t.Helper()
		var got []string
		rows, err := c.Run(t.Context(), Statement{SQL: "SELECT 'plain'", Parameterized: Parameterized{sql, values}})
		if err == nil {
			err = batch.Each(rows, func(rec arrow.RecordBatch) error {
				for i := range int(rec.NumRows()) {
					got = append(got, strings.Clone(rec.Column(0).ValueStr(i)))
				}
				return nil
			})
		}
		if err != nil {
			t.Fatal(Explain(err))
		}
		return strings.Join(got, " ")
	}

	const query = "SELECT k FROM other.t WHERE k >= CAST($1 AS INTEGER) ORDER BY k DESC"
	for last, want := range map[int]string{3: "3 2", 4: "4 3 2"} {
		if _, err := c.Exec(t.Context(), fmt.Sprintf("DETACH DATABASE IF EXISTS other; ATTACH ':memory:' AS other; CREATE TABLE other.t AS FROM generate_series(1, %d) s(k)", last)); err != nil {
			t.Fatal(Explain(err))
		}
		if got := answer(query, "2"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if statement, found := c.parsed.get(query); !found || duck.PreparedStatementColumnType(statement, 0) != duck.TypeInvalid {
		t.Error("the query was not kept, or was kept with a plan")
	}
	if got := answer("SELECT no_such_function($1)", "2"); got != "plain" {
		t.Errorf("a query that the engine refuses gave %q", got)
	}
	for i := range 2 * maxParsed / MaxParameterized {
		answer(fmt.Sprintf("SELECT $1, %d%s", i, strings.Repeat(" ", MaxParameterized)), "x")
	}
	if _, found := c.parsed.get(query); found || c.parsed.bytes > maxParsed {
		t.Errorf("%d bytes are kept, and the oldest query: %v", c.parsed.bytes, found)
	}
}
