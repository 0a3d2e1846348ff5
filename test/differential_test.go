package test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"hyades/internal/base/batch"
	"hyades/internal/storage/duckdb"
	"hyades/test/cluster"
)

var (
	historySeed  = flag.Uint64("history-seed", 1, "the seed of TestDifferential's history")
	historySteps = flag.Int("history-steps", 20, "the writes in TestDifferential's history")
)

// historyLayouts gives the WITH clauses of the tables a and b.
var historyLayouts = []struct{ name, a, b string }{
	{"replicated", "", ""},
	{"colocated", "WITH (hash = 'k', zones = 3)", "WITH (hash = 'k', zones = 3)"},
	{"scattered", "WITH (hash = 'id', zones = 16, copies = 1)", "WITH (hash = 's, x')"},
	{"zoned", "WITH (zone = 'g', copies = 1)", "WITH (hash = 'id', zones = 1)"},
	{"mixed", "WITH (hash = 'id')", ""},
}

// TestDifferential replays one random history under each layout. Every answer
// and every count of changed rows must be that of one plain DuckDB.
func TestDifferential(t *testing.T) {
	history := newHistory(*historySeed, *historySteps)
	want := oracleAnswers(t, history)
	c := cluster.Start(t, 3)
	for _, layout := range historyLayouts {
		t.Run(layout.name, func(t *testing.T) {
			columns := fmt.Sprintf(historyColumns, "numeric")
			sessionExec(t, c.Nodes[0].Connect(t), fmt.Sprintf("DROP TABLE IF EXISTS a, b; CREATE TABLE a %s %s; CREATE TABLE b %s %s", columns, layout.a, columns, layout.b))
			// A session for each node and each place in a step, so that no two actions share one.
			sessions := map[[2]int]*pgconn.PgConn{}
			for i, step := range history {
				var group errgroup.Group
				for j, action := range step {
					slot := [2]int{action.node, j}
					if sessions[slot] == nil {
						sessions[slot] = c.Nodes[action.node].Connect(t).PgConn()
					}
					conn := sessions[slot]
					group.Go(func() error {
						got, err := action.run(t.Context(), conn)
						if err = cmp.Or(err, firstDifference(got, want[i][j])); err != nil {
							return fmt.Errorf("through node %d: %s: %w", action.node, action.sql, err)
						}
						return nil
					})
				}
				if err := group.Wait(); err != nil {
					t.Fatalf("-history-seed=%d, step %d, %v", *historySeed, i, err)
				}
			}
		})
	}
}

// run returns the action's rows or its count, if either is compared.
func (a historyAction) run(ctx context.Context, conn *pgconn.PgConn) (answer []string, err error) {
	if a.data != "" {
		tag, err := conn.CopyFrom(ctx, strings.NewReader(a.data), a.sql)
		return []string{fmt.Sprint(tag.RowsAffected())}, err
	}
	results, err := conn.Exec(ctx, a.sql).ReadAll()
	if err != nil {
		return nil, err
	}
	if a.counted {
		return []string{fmt.Sprint(results[0].CommandTag.RowsAffected())}, nil
	}
	for _, row := range results[0].Rows {
		answer = append(answer, historyRow(len(row), func(i int) (string, bool) { return string(row[i]), row[i] != nil }))
	}
	return answer, nil
}

func oracleAnswers(t *testing.T, history []historyStep) (answers [][][]string) {
	oracle, err := duckdb.Open(duckdb.Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer oracle.Close()
	columns := fmt.Sprintf(historyColumns, "DECIMAL(38,12)")
	if _, err := oracle.Exec(t.Context(), "CREATE TABLE a "+columns+"; CREATE TABLE b "+columns); err != nil {
		t.Fatal(duckdb.Explain(err))
	}
	for _, step := range history {
		var ofStep [][]string
		for _, action := range step {
			answer, err := action.ask(t.Context(), oracle)
			if err != nil {
				t.Fatalf("%s: %s", action.sql, duckdb.Explain(err))
			}
			ofStep = append(ofStep, answer)
		}
		answers = append(answers, ofStep)
	}
	return answers
}

func (a historyAction) ask(ctx context.Context, oracle *duckdb.Engine) (answer []string, err error) {
	if !a.query {
		n, err := oracle.Exec(ctx, cmp.Or(a.oracle, a.sql))
		if a.counted {
			answer = []string{fmt.Sprint(n)}
		}
		return answer, err
	}
	rows, err := oracle.Query(ctx, "UTC", "SELECT CAST(COLUMNS(*) AS VARCHAR) FROM ("+a.sql+")")
	if err != nil {
		return nil, err
	}
	err = batch.Each(rows, func(rec arrow.RecordBatch) error {
		for row := range int(rec.NumRows()) {
			answer = append(answer, historyRow(int(rec.NumCols()), func(i int) (string, bool) {
				return rec.Column(i).ValueStr(row), rec.Column(i).IsValid(row)
			}))
		}
		return nil
	})
	return answer, err
}

// historyRow writes a row so that equal numbers read alike at any scale.
func historyRow(columns int, value func(int) (text string, valid bool)) string {
	var row strings.Builder
	for i := range columns {
		text, valid := value(i)
		if !valid {
			text = "NULL"
		} else if strings.Contains(text, ".") { // only numbers have one
			text = strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
		}
		row.WriteString(text + "|")
	}
	return row.String()
}

// firstDifference compares rows in any order.
func firstDifference(got, want []string) error {
	got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			return fmt.Errorf("got %s, want %s (of %d and %d rows)", got[i], want[i], len(got), len(want))
		}
	}
	if len(got) != len(want) {
		return fmt.Errorf("got %d rows, want %d", len(got), len(want))
	}
	return nil
}
