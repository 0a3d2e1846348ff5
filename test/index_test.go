package test

import (
	"fmt"
	"strings"
	"testing"
)

func TestIndexes(t *testing.T) {
	c := queryCluster(t, 3)
	conns := queryInSchema(t, c, "shop")
	conn := conns[0]
	queryScript(t, conns, "testdata/indexes.sql", "")

	t.Run("a transaction finds its own rows", func(t *testing.T) {
		mustExec(t, conn, "BEGIN", "SET LOCAL hyades.cache = on")
		wantText(t, conn, "SELECT id FROM orders WHERE buyer = 9 ORDER BY 1", "9\n509")
		mustExec(t, conn, "INSERT INTO orders (id, buyer, total) VALUES (2000, 9, 10)", "UPDATE orders SET buyer = 10 WHERE id = 9")
		wantText(t, conn, "SELECT id FROM orders WHERE buyer = 9 ORDER BY 1", "509\n2000")
		wantText(t, conn, "SELECT sum(total) FROM orders WHERE buyer = 9", "11")
		wantText(t, conn, "SELECT count(*) FROM orders o JOIN buyers b ON b.id = o.buyer WHERE o.id > 1000", "1")
		mustExec(t, conn, "CREATE INDEX by_note ON orders (note)")
		wantText(t, conn, "SELECT id FROM orders WHERE note = 'note 3'", "3")
		mustExec(t, conn, "CREATE TABLE z (n int) WITH (zone = 'n', copies = 1)", "INSERT INTO z SELECT generate_series(1, 6)")
		wantText(t, conn, "SELECT sum(n) FROM z JOIN orders ON id = n", "21")
		mustExec(t, conn, "ROLLBACK", "SET hyades.cache = on")
		wantText(t, conn, "SELECT id FROM orders WHERE buyer = 9 ORDER BY 1", "9\n509")
		mustExec(t, conn, "SET hyades.cache = off")
	})

	t.Run("a look-up is not planned, and stays on a node that has its key", func(t *testing.T) {
		metric := func(name string) float64 { return c.Nodes[0].Metric(t, "hyades_query_"+name) }
		const local, planned = `routes_total{route="local"}`, `cache_lookups_total{cache="plan",outcome="miss"}`
		var here float64
		for id := 101; id <= 140; id++ {
			if strings.Contains(queryText(t, conn, fmt.Sprintf("SELECT hyades_key_nodes('orders', %d)", id)), c.Nodes[0].Address()) {
				here++
			}
		}
		localBefore, plannedBefore := metric(local), metric(planned)
		for id := 101; id <= 140; id++ {
			var note string
			if err := conn.QueryRow(t.Context(), "SELECT note FROM orders WHERE id = $1", id).Scan(&note); err != nil || note != fmt.Sprint("note ", id) {
				t.Fatalf("order %d: %q, %v", id, note, err)
			}
		}
		if got := metric(local) - localBefore; got != here || here == 0 || here == 40 {
			t.Errorf("%v look-ups ran here, where %v of the keys are", got, here)
		}
		if got := metric(planned) - plannedBefore; got != 0 {
			t.Errorf("%v look-ups were planned", got)
		}
	})

	t.Run("an index too large for the commit record", func(t *testing.T) {
		mustExec(t, conn, "CREATE TABLE big WITH (hash = 'id') AS SELECT id, -id AS code FROM generate_series(1, 30000) id",
			"BEGIN", "INSERT INTO big SELECT id, -id FROM generate_series(30001, 60000) id", "CREATE UNIQUE INDEX big_code ON big (code)",
			"DELETE FROM big WHERE id % 2 = 0", "COMMIT")
		wantText(t, conn, "SELECT state, sum(row_count) FROM system.zones WHERE table_name LIKE '%big_code' GROUP BY 1", "ready|60000")
		wantError(t, conn, "INSERT INTO big VALUES (0, -7)", "23505", "big_code")
		mustExec(t, conn, "INSERT INTO big VALUES (0, -8)")
	})

	t.Run("a lost index leaves its table readable", func(t *testing.T) {
		mustExec(t, conn, "CREATE INDEX lone ON orders (note) WITH (copies = 1)")
		c.Nodes[2].Kill()
		for id := 101; id <= 112; id++ {
			wantText(t, conn, fmt.Sprintf("SELECT id FROM orders WHERE note = 'note %d'", id), fmt.Sprint(id))
			wantText(t, conn, fmt.Sprintf("SELECT count(*) FROM orders WHERE note = 'note %d'", id), "1")
		}
	})
}
