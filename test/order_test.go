package test

import (
	"fmt"
	"path/filepath"
	"testing"

	"hyades/test/cluster"
)

// shuffledSales has eight blocks, in order of id and in none of day.
const shuffledSales = "SELECT i AS id, date '2020-01-01' + i % 997 AS day, i % 7 AS store FROM generate_series(1, 983040) AS i"

func TestADeclaredOrderIsKeptThroughWritesAndACrash(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 1)
	node := c.Nodes[0]
	conn, old := node.Connect(t), node.Connect(t)
	const total = "SELECT count(*), sum(id), sum(id::bigint * store), count(*) FILTER (WHERE day = '2021-01-01') FROM sales"
	mustExec(t, conn, "SET hyades.cache = off", "CREATE TABLE sales WITH (hash = 'id') AS "+shuffledSales)
	mustExec(t, old, "SET hyades.cache = off", "BEGIN ISOLATION LEVEL REPEATABLE READ")
	before := queryText(t, old, total)
	mustExec(t, conn, "UPDATE sales SET store = 9 WHERE id % 1000 = 0", "DELETE FROM sales WHERE id < 50")
	after := queryText(t, conn, total)

	mustExec(t, conn, "ALTER TABLE sales SET (order_by = 'day, store')", "CREATE TABLE small WITH (order_by = 'n') AS SELECT 1 AS n")
	cluster.Eventually(t, "a move", func() error {
		if moved := node.Metric(t, "hyades_sorted_rows_total"); moved == 0 {
			return fmt.Errorf("%v rows have been moved", moved)
		}
		return nil
	})
	wantText(t, old, total, before)
	wantText(t, conn, total, after)

	node.Kill()
	node.Restart(t)
	conn = node.Connect(t)
	awaitText(t, conn, "SELECT table_name, order_by, declared, state, in_order > 0.8 FROM system.row_order ORDER BY 1",
		"sales|day, store|t|settled|t\nsmall|n|t|too small|NULL")
	wantText(t, conn, total, after)
	mustExec(t, conn, "UPDATE sales SET store = id % 7 WHERE store = 9", "INSERT INTO sales "+shuffledSales+" LIMIT 49", "CHECK CLUSTER")
	wantText(t, conn, total, before)

	dir, fresh := filepath.Join(t.TempDir(), "backups"), cluster.Start(t, 1).Nodes[0]
	mustExec(t, conn, "TRUNCATE sales")
	cliUser{t: t, url: node.URL()}.ok("backup", dir)
	cliUser{t: t, url: fresh.URL()}.ok("restore", dir)
	wantText(t, fresh.Connect(t), "SELECT order_by FROM system.tables ORDER BY table_name", "day, store\nn")
}

func TestAnOrderIsChosenForRecurringFilters(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 2)
	conn, holder := c.Nodes[0].Connect(t), c.Nodes[1]
	mustExec(t, conn, "SET hyades.cache = off")
	for _, name := range []string{"joined", "sales"} {
		mustExec(t, conn,
			"CREATE TABLE "+name+" (id int, day date, store int) WITH (zones = 1, copies = 1)",
			"ALTER TABLE "+name+" PLACE ZONE 1 ON 'n2'",
			"INSERT INTO "+name+" "+shuffledSales+" UNION ALL SELECT 0, NULL, 0 FROM generate_series(1, 10)")
	}
	mustExec(t, conn, "CREATE VIEW shown AS SELECT day AS sold, store FROM sales")
	const week = "BETWEEN date '2021-01-%02d' AND '2021-01-%02d'"
	for _, query := range []string{
		// The join relies on the order of id. The sorter comes to that table first, since it is the older.
		"SELECT count(*) FROM joined JOIN generate_series(1, 9) AS wanted(n) ON id = n WHERE day " + week,
		"SELECT count(*) FROM (SELECT * FROM shown) AS s WHERE store > 0 AND sold " + week,
	} {
		for day := range 10 {
			mustExec(t, conn, fmt.Sprintf(query, day+1, day+7))
		}
	}
	const orders, chosen = "SELECT table_name, node, order_by, declared, state, in_order > 0.8 FROM system.row_order", "sales|n2|day|f|settled|t"
	awaitText(t, conn, orders, chosen)

	must(t, holder.Stop())
	holder.Restart(t)
	awaitText(t, conn, orders, chosen)
	if moved := holder.Metric(t, "hyades_sorted_rows_total"); moved > 0 {
		t.Errorf("%v rows were moved again after a restart", moved)
	}
	wantText(t, conn, "SELECT count(*), count(DISTINCT id), count(day) FROM sales", "983050|983041|983040")
}
