package test

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// A history works on the tables a and b, in SQL that PostgreSQL and DuckDB read alike.
// g suits a zone expression; k has NULL, negative and skewed values.
const historyColumns = "(id bigint NOT NULL, k int, g int NOT NULL DEFAULT 1, v numeric(14,2), s text, d date, x %s)"

// historyStep is statements that run at the same time. Their effects commute.
type historyStep []historyAction

type historyAction struct {
	node int
	sql  string
	// query is set if the rows are compared; counted if the number of rows changed is.
	query, counted bool
	// A COPY has data, and an INSERT of the same rows for the oracle.
	data, oracle string
}

type historian struct {
	*rand.Rand
	nextID int
	large  int // rows in a large insert; enough that it is staged
}

func newHistory(seed uint64, steps int) []historyStep {
	h := &historian{Rand: rand.New(rand.NewPCG(seed, 0)), large: 12_000}
	// However short, a history has a staged write, an update that rewrites its table, and a race.
	history := []historyStep{
		h.alone(h.insertSeries("a", h.large)), h.alone(h.insertSeries("b", 300)),
		h.alone("UPDATE a SET x = x + 0.5 WHERE id % 9 = 0"), h.race(),
	}
	for range steps {
		history = append(history, h.write(), historyStep{h.query(), h.query()})
	}
	return append(history, historyStep{
		{node: h.IntN(3), sql: "SELECT * FROM a", query: true},
		{node: h.IntN(3), sql: "SELECT * FROM b", query: true},
	})
}

func (h *historian) pick(choices ...string) string { return choices[h.IntN(len(choices))] }
func (h *historian) table() string                 { return h.pick("a", "b") }

func (h *historian) alone(sql string) historyStep {
	return historyStep{{node: h.IntN(3), sql: sql, counted: true}}
}

func (h *historian) write() historyStep {
	t := h.table()
	switch n := h.IntN(40); {
	case n < 6:
		return h.alone(h.insertValues(t))
	case n < 8:
		return h.alone(h.insertSeries(t, 1+h.IntN(h.large)))
	case n < 10:
		h.nextID += 1_000_000
		return h.alone(fmt.Sprintf("INSERT INTO %s (id, k, s, x) SELECT id %% 1000000 + %d, -k, s, x FROM %s WHERE %s AND id %% 7 = 0", t, h.nextID, h.table(), h.predicate("")))
	case n < 14:
		rows := h.rows()
		var data strings.Builder
		for _, row := range rows {
			data.WriteString(strings.NewReplacer("NULL", "", "'", `"`).Replace(strings.Join(row, ",")) + "\n")
		}
		return historyStep{{node: h.IntN(3), sql: "COPY " + t + " FROM STDIN (FORMAT csv)", data: data.String(), oracle: insertOf(t, rows), counted: true}}
	case n < 22:
		return h.alone(h.update(t))
	case n < 24:
		return h.alone("UPDATE a SET v = m.v, g = m.g FROM (SELECT k, max(v) AS v, min(g) AS g FROM b GROUP BY k) m WHERE m.k = a.k AND " + h.predicate("a."))
	case n < 27:
		return h.alone(h.delete(t))
	case n < 28:
		return h.alone("DELETE FROM a USING b WHERE a.k = b.k AND a.id % 5 = b.g AND b.id % 50 = 0")
	case n < 29:
		return historyStep{{node: h.IntN(3), sql: "TRUNCATE b; " + h.insertSeries("b", 300)}}
	case n < 33:
		block := []string{"BEGIN", h.update("a"), h.delete("b"), h.insertValues("a"), h.insertValues("b"), h.pick("COMMIT", "COMMIT", "ROLLBACK")}
		return historyStep{{node: h.IntN(3), sql: strings.Join(block, "; ")}}
	}
	return h.race()
}

// race changes the same rows through every node. A lost or doubled update shows in v.
func (h *historian) race() historyStep {
	changed, grown := "a", "b"
	if h.IntN(2) == 0 {
		changed, grown = grown, changed
	}
	step := historyStep{{node: h.IntN(3), sql: fmt.Sprintf("DELETE FROM %s WHERE id %% 40 = %d", changed, h.IntN(40))}}
	for node := range 3 {
		step = append(step,
			historyAction{node: node, sql: fmt.Sprintf("UPDATE %s SET v = v + %d, g = g %% 5 + 1 WHERE id %% %s = 0", changed, 1+h.IntN(9), h.pick("2", "30", "500"))},
			historyAction{node: node, sql: h.insertValues(grown), counted: true})
	}
	return step
}

func (h *historian) rows() (rows [][]string) {
	for range 1 + h.IntN(8) {
		h.nextID++
		rows = append(rows, []string{
			fmt.Sprint(h.nextID), h.pick("NULL", "0", "-7", fmt.Sprint(h.IntN(200)-100)), fmt.Sprint(1 + h.IntN(5)),
			h.pick("NULL", fmt.Sprintf("%d.%02d", h.IntN(2000)-1000, h.IntN(100))), h.pick("NULL", "''", "'s1'", "'a,b'", "'ünï'"),
			h.pick("NULL", "'1969-12-31'", "'2024-02-29'"), h.pick("NULL", "3", h.fraction()),
		})
	}
	return rows
}

// fraction has up to 12 places, so that column x is widened now and then.
func (h *historian) fraction() string {
	return "0." + strings.Repeat("0", h.IntN(1+h.IntN(12))) + fmt.Sprint(1+h.IntN(9))
}

func insertOf(table string, rows [][]string) string {
	tuples := make([]string, len(rows))
	for i, row := range rows {
		tuples[i] = "(" + strings.Join(row, ", ") + ")"
	}
	return "INSERT INTO " + table + " VALUES " + strings.Join(tuples, ", ")
}

func (h *historian) insertValues(table string) string { return insertOf(table, h.rows()) }

func (h *historian) insertSeries(table string, n int) string {
	first := h.nextID + 1
	h.nextID += n
	return fmt.Sprintf(`INSERT INTO %s SELECT i, CASE WHEN i %% 11 = 0 THEN NULL WHEN i %% 4 = 0 THEN 0 ELSE i %% 199 - 99 END, i %% 5 + 1,
		(i %% 1000) * 0.25, 's' || CAST(i %% %d AS text), DATE '2020-01-01' + CAST(i %% 400 AS int), i %% 17 FROM generate_series(%d, %d) AS series(i)`,
		table, 2+h.IntN(50), first, h.nextID)
}

func (h *historian) update(table string) string {
	set := h.pick("v = v + 1.25", "k = k + 1", "k = NULL, s = 'moved'", "g = g % 5 + 1", "id = -id", "s = s || 'x', d = d + 1", "g = DEFAULT", "x = x + "+h.fraction())
	return fmt.Sprintf("UPDATE %s SET %s WHERE %s", table, set, h.predicate(""))
}

func (h *historian) delete(table string) string {
	return fmt.Sprintf("DELETE FROM %s WHERE %s AND id %% 3 = %d", table, h.predicate(""), h.IntN(3))
}

// predicate returns a condition on columns that have the given prefix.
func (h *historian) predicate(prefix string) string {
	return strings.ReplaceAll(h.pick(
		fmt.Sprintf("@id = %d", h.IntN(300)+1), fmt.Sprintf("@id %% %d = 0", 1+h.IntN(20)), fmt.Sprintf("@k = %d", h.IntN(20)-10),
		"@k IN (0, -7, 50)", "@k IS NULL", fmt.Sprintf("@g = %d", 1+h.IntN(6)), "@g BETWEEN 2 AND 4", "(@s = 's1' OR @k < -90)",
		fmt.Sprintf("@v > %d", h.IntN(250)), "@d < DATE '2020-03-01'", "@x = 3",
	), "@", prefix)
}

func (h *historian) query() historyAction {
	key := h.pick("id", "k", "g", "s")
	sql := strings.NewReplacer("$T", h.table(), "$K", key, "$P", h.predicate(""), "$A", h.predicate("a."), "$B", h.predicate("b.")).Replace(h.pick(
		"SELECT count(*), count(k), sum(id), sum(k), sum(g), sum(v), sum(x), min(s), max(d) FROM $T",
		"SELECT * FROM $T WHERE $P",
		"SELECT $K, count(*), sum(v), max(x), count(DISTINCT d) FROM $T WHERE $P GROUP BY $K",
		"SELECT id, v FROM $T WHERE $P ORDER BY v DESC NULLS LAST, id LIMIT 7",
		"SELECT count(*), sum(a.v), sum(b.x) FROM a JOIN b ON a.$K = b.$K WHERE $A AND b.id % 25 = 0",
		"SELECT b.g, count(*), count(a.id) FROM b LEFT JOIN a ON a.k = b.k AND $A WHERE b.id % 25 = 0 GROUP BY b.g",
		"SELECT count(*), sum(id) FROM a WHERE $K NOT IN (SELECT $K FROM b WHERE $P)",
		"SELECT count(*), sum(id) FROM b WHERE EXISTS (SELECT 1 FROM a WHERE a.$K = b.$K AND $A)",
		"SELECT $K FROM a WHERE $A EXCEPT SELECT $K FROM b WHERE $B",
		"SELECT id, r FROM (SELECT id, rank() OVER (PARTITION BY $K ORDER BY id) AS r FROM $T WHERE $P) ranked WHERE r <= 2",
	))
	return historyAction{node: h.IntN(3), sql: sql, query: true}
}
