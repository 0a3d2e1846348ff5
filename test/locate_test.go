package test

import (
	"fmt"
	"testing"

	"hyades/test/cluster"
)

func TestKeyNodesAreThoseThatHoldTheRow(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3)
	conn := c.Nodes[0].Connect(t)
	mustExec(t, conn, "CREATE TABLE t (a numeric, b text) WITH (hash = 'a, b')", "CREATE TABLE whole (k int)")
	for _, key := range []string{"1, 'x'", "-2.50, 'é'", "NULL, ''", "7, 'y'", "123456789012345678901, 'z'"} {
		mustExec(t, conn, "TRUNCATE t", "INSERT INTO t VALUES ("+key+")")
		awaitHealthy(t, c)
		wantText(t, conn, fmt.Sprintf("SELECT a FROM unnest(hyades_key_nodes('public.T', %s)) a ORDER BY 1", key),
			queryText(t, conn, "SELECT address FROM system.zones z JOIN system.nodes n ON n.name = z.node WHERE row_count = 1 ORDER BY 1"))
	}
	var nodes []string
	if err := conn.QueryRow(t.Context(), "SELECT hyades_key_nodes('whole', $1::int)", 5).Scan(&nodes); err != nil || len(nodes) != 3 {
		t.Errorf("a replicated table is on %v: %v", nodes, err)
	}
	wantError(t, conn, "SELECT hyades_key_nodes('t', 1)", "22023", "has 2 columns")
	wantError(t, conn, "SELECT hyades_key_nodes('t', 'one', 'x')", "22P02", "one")
	wantError(t, conn, "SELECT hyades_key_nodes('nothing', 1)", "42P01", "nothing")
}
