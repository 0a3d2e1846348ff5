package test

import (
	"errors"
	"testing"

	"hyades/test/cluster"
)

// A table that is left alone comes to be read without the filter on versions, and no snapshot can tell.
func TestAllVisibleTablesKeepSnapshotsApart(t *testing.T) {
	t.Parallel()
	node := cluster.Start(t, 1).Nodes[0]
	conn, old, writer := node.Connect(t), node.Connect(t), node.Connect(t)
	mustExec(t, conn, "SET hyades.cache = off", "CREATE TABLE t AS SELECT generate_series(1, 1000) AS n")
	const total = "SELECT count(*), sum(n) FROM t"
	awaitAllVisible := func(want string) {
		t.Helper()
		before := node.Metric(t, "hyades_calm_scans_total")
		cluster.Eventually(t, "a scan without the filter", func() error {
			wantText(t, conn, total, want)
			if node.Metric(t, "hyades_calm_scans_total") == before {
				return errors.New("the table is not calm yet")
			}
			return nil
		})
	}
	awaitAllVisible("1000|500500")

	mustExec(t, old, "SET hyades.cache = off", "BEGIN ISOLATION LEVEL REPEATABLE READ", total)
	mustExec(t, conn, "INSERT INTO t VALUES (1)")
	awaitAllVisible("1001|500501")
	wantText(t, old, total, "1000|500500")
	mustExec(t, old, "COMMIT")

	// So many rows are staged in the table's own file before they commit.
	mustExec(t, writer, "BEGIN", "INSERT INTO t SELECT generate_series(1, 200000)")
	wantText(t, conn, total, "1001|500501")
	mustExec(t, writer, "ROLLBACK")
	awaitAllVisible("1001|500501")

	mustExec(t, conn, "DELETE FROM t WHERE n > 500")
	awaitAllVisible("501|125251")
}
