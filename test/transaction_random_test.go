package test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"hyades/test/cluster"
	"hyades/test/need"
)

var (
	constraintSeed  = flag.Uint64("constraint-seed", 1, "the seed of TestRandomTransactions' history")
	constraintSteps = flag.Int("constraint-steps", 150, "the statements in TestRandomTransactions' history")
)

const constraintSchema = `DROP SCHEMA IF EXISTS public CASCADE; CREATE SCHEMA public;
	CREATE TABLE p (id int PRIMARY KEY, code text UNIQUE, n int NOT NULL CHECK (n < 40), x numeric) /* by id */;
	CREATE TABLE c (id int PRIMARY KEY, p int REFERENCES p ON DELETE CASCADE ON UPDATE CASCADE, n int, UNIQUE (p, n)) /* by id */;
	CREATE TABLE g (id int, c int REFERENCES c ON DELETE SET NULL, code text REFERENCES p (code)) /* by id */;
	CREATE INDEX ON p (n); CREATE INDEX ON g (c);
	INSERT INTO p SELECT g, 'c' || g, g, g FROM generate_series(0, 11) g`

// TestRandomTransactions plays one session's random transactions to PostgreSQL, and
// then under each placement. Every answer and every SQLSTATE must be the same.
func TestRandomTransactions(t *testing.T) {
	t.Parallel()
	postgres, err := pgx.Connect(t.Context(), need.Postgres(t))
	if err != nil {
		t.Fatal(err)
	}
	defer postgres.Close(t.Context())
	mustExec(t, postgres, constraintSchema)
	w := transactionWriter{Rand: rand.New(rand.NewPCG(*constraintSeed, 0))}
	var history, answers []string
	for len(history) < *constraintSteps || postgres.PgConn().TxStatus() != 'I' {
		statement := w.next(postgres.PgConn().TxStatus())
		history, answers = append(history, statement), append(answers, outcomeOf(t, postgres, statement))
	}
	for _, table := range []string{"id, code, n, round(x, 6) FROM p", "* FROM c", "* FROM g"} {
		history, answers = append(history, "SELECT "+table), append(answers, outcomeOf(t, postgres, "SELECT "+table))
	}
	c := cluster.Start(t, 3)
	for _, placement := range placements {
		t.Run(placement.name, func(t *testing.T) {
			conns := []*pgx.Conn{c.Nodes[0].Connect(t), c.Nodes[1].Connect(t), c.Nodes[2].Connect(t)}
			conn := conns[0]
			mustExec(t, conn, placedBy.ReplaceAllString(constraintSchema, placement.with))
			for i, statement := range history {
				if conn.PgConn().TxStatus() == 'I' {
					conn = conns[i%len(conns)]
				}
				if got := outcomeOf(t, conn, statement); got != answers[i] {
					t.Fatalf("-constraint-seed=%d, step %d:\n%s\n got: %.500s\nwant: %.500s", *constraintSeed, i, strings.Join(history[max(0, i-10):i+1], "\n"), got, answers[i])
				}
			}
		})
	}
}

// outcomeOf returns a statement's tag and sorted rows, or its SQLSTATE.
func outcomeOf(t *testing.T, conn *pgx.Conn, statement string) string {
	results, err := conn.PgConn().Exec(t.Context(), statement).ReadAll()
	if sqlState(err) != "" {
		return sqlState(err)
	} else if err != nil {
		t.Fatal(errors.Join(errors.New(statement), err))
	}
	var lines []string
	for _, row := range results[0].Rows {
		lines = append(lines, fmt.Sprintf("%q", row))
	}
	slices.Sort(lines)
	return results[0].CommandTag.String() + strings.Join(lines, "")
}

type transactionWriter struct {
	*rand.Rand
	savepoints int
	// ranges counts the blocks of ids that large inserts have taken.
	ranges int
}

func (w *transactionWriter) pick(choices ...string) string { return choices[w.IntN(len(choices))] }

// next returns a statement that suits the state of the transaction.
func (w *transactionWriter) next(status byte) string {
	roll := w.IntN(20)
	switch {
	case status == 'I' && roll < 8:
		w.savepoints = 0
		return "BEGIN"
	case status == 'I':
	case w.savepoints > 0 && (status == 'E' && roll < 18 || roll == 0):
		w.savepoints = 1 + w.IntN(w.savepoints)
		return fmt.Sprint("ROLLBACK TO s", w.savepoints)
	case status == 'E' || roll == 1 || roll == 2:
		return w.pick("COMMIT", "COMMIT", "COMMIT", "ROLLBACK")
	case roll < 5 || w.savepoints == 0 && roll < 14:
		w.savepoints++
		return fmt.Sprint("SAVEPOINT s", w.savepoints)
	case roll == 5:
		w.savepoints--
		return fmt.Sprint("RELEASE s", w.savepoints+1)
	}
	return w.statement()
}

// statement leaves out those whose outcome PostgreSQL lets depend on the order of rows.
// In its templates # is a number, ? one that may be NULL, and @ the start of a new block of ids.
func (w *transactionWriter) statement() string {
	template := w.pick(
		"INSERT INTO p VALUES (#, 'c' || ?, #, #.5) RETURNING id, code",
		"INSERT INTO p VALUES (#, 'c' || ?, #), (#, NULL, #), (#, 'c' || ?, #) ON CONFLICT DO NOTHING RETURNING id, n",
		"INSERT INTO p VALUES (#, NULL, #, 0.#) ON CONFLICT (id) DO UPDATE SET n = p.n + excluded.n, x = excluded.x WHERE p.n <> # RETURNING n, round(x, 6)",
		"INSERT INTO p SELECT g, 'c' || g, g % 30 FROM generate_series(@ + 1, @ + 1500) g",
		"INSERT INTO c VALUES (#, ?, ?)",
		"INSERT INTO c VALUES (#, ?, ?), (#, ?, ?) ON CONFLICT DO NOTHING",
		"INSERT INTO c SELECT id, id, # FROM p WHERE id % 3 = # % 3 ON CONFLICT (id) DO UPDATE SET n = NULL",
		"INSERT INTO g VALUES (#, ?, NULL), (#, NULL, 'c' || ?)",
		"INSERT INTO g SELECT id, id FROM c WHERE id % 2 = # % 2",
		"UPDATE p SET id = # WHERE id = # RETURNING code",
		"UPDATE p SET code = 'c' || ? WHERE id = #",
		"UPDATE p SET n = n + #, x = x + 0.0# WHERE n = #",
		"UPDATE p SET id = id % 10000 + @ WHERE id / 10000 = (SELECT max(id) / 10000 FROM p) AND id > 10000",
		"UPDATE c SET p = ?, n = ? WHERE id = # RETURNING *",
		"UPDATE c SET id = # WHERE id = #",
		"UPDATE g SET id = p.n FROM c JOIN p ON p.id = c.p WHERE c.id = g.c AND p.n > #",
		"DELETE FROM p WHERE id = # RETURNING n",
		"DELETE FROM p WHERE id > 100 AND n > #",
		"DELETE FROM c WHERE p = # OR id = #",
		"DELETE FROM g WHERE c = # OR code = 'c#'",
		"SELECT id, code FROM p WHERE n = # AND id < 100 FOR UPDATE",
		"SELECT id, round(x, 6) FROM p WHERE code = 'c#'",
		"SELECT count(*), sum(id) FROM g WHERE c = #",
		"SELECT count(*), count(c.id), count(g.id), sum(p.id), sum(g.id) FROM p LEFT JOIN c ON c.p = p.id LEFT JOIN g ON g.c = c.id",
	)
	w.ranges++
	var text strings.Builder
	for _, r := range template {
		switch {
		case r == '@':
			fmt.Fprint(&text, w.ranges*10000)
		case r == '?' && w.IntN(5) == 0:
			text.WriteString("NULL")
		case r == '#' || r == '?':
			fmt.Fprint(&text, w.IntN(16))
		default:
			text.WriteRune(r)
		}
	}
	return text.String()
}
