package test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"hyades/test/cluster"
)

var (
	chartKeys     = []string{"region", "store", "store % 2", "s.name", "tenant", "date_trunc('week', at)", "at::date", "extract(dow FROM at)", "to_char(at, 'YYYY-MM')"}
	chartMeasures = []string{
		"count(*)", "count(amount)", "sum(amount)", "avg(amount)", "sum(qty)", "variance(qty)", "count(DISTINCT store)", "sum(s.area)",
		"sum(qty) FILTER (WHERE s.name = 'b')", "count(*) FILTER (WHERE qty > 3)", "max(s.area)",
	}
)

const chartFrom = " FROM %s LEFT JOIN stores s ON s.id = store"

func randomChart(rng *rand.Rand, table string) string {
	some := func(of []string, n int) (chosen []string) {
		for _, i := range rng.Perm(len(of))[:n] {
			chosen = append(chosen, of[i])
		}
		return chosen
	}
	instant := func() string {
		grain := []time.Duration{time.Second, 20 * time.Second, 24 * time.Hour}[rng.IntN(3)]
		return time.Date(2024, 3, 1, 0, 0, rng.IntN(40*86400), 0, time.UTC).Truncate(grain).Format(time.DateTime)
	}
	compare := func() string { return []string{"<", "<=", ">", ">=", "<>"}[rng.IntN(5)] }
	filters := some([]string{
		fmt.Sprintf("at %s '%s'", compare(), instant()),
		fmt.Sprintf("at BETWEEN SYMMETRIC '%s' AND '%s'", instant(), instant()),
		fmt.Sprintf("(store %s %d OR at IS NULL)", compare(), rng.IntN(7)),
		fmt.Sprintf("region IN ('r%d', 'moved')", rng.IntN(4)),
		fmt.Sprintf("s.area %s %d", compare(), 10*rng.IntN(4)),
	}, rng.IntN(3))
	keys, measures := some(chartKeys, rng.IntN(3)), some(chartMeasures, 1+rng.IntN(3))
	if rng.IntN(10) == 0 { // which no delete can be taken out of
		measures = append(measures, "min(amount)")
	}
	query := "SELECT " + strings.Join(append(measures, keys...), ", ") + fmt.Sprintf(chartFrom, table) + " WHERE " + strings.Join(append(filters, "true"), " AND ")
	if len(keys) > 0 {
		query += fmt.Sprintf(" GROUP BY %s(%s)", []string{"", "", "ROLLUP "}[rng.IntN(3)], strings.Join(keys, ", "))
	}
	return query
}

// Queries on any of three nodes give the same rows with rollups as without, among writes, refreshes and moves.
func TestRandomAggregatesAmongChanges(t *testing.T) {
	t.Parallel()
	const rows, steps = 150_000, 150
	rng := rand.New(rand.NewPCG(22, 1))
	c := cluster.Start(t, 3)
	var conns []*pgx.Conn
	for _, n := range c.Nodes {
		conn := n.Connect(t)
		mustExec(t, conn, "SET hyades.cache = off", "SET TimeZone = 'America/New_York'")
		conns = append(conns, conn)
	}
	mustExec(t, conns[0], "CREATE TABLE hashed WITH (hash = 'id') AS "+datedSales(1, rows), storesTable, "CREATE EXTRACT copied AS SELECT * FROM hashed")
	tables := []string{"hashed", "copied"}
	warm := func() {
		for _, table := range tables {
			widest := "SELECT min(amount), " + strings.Join(chartMeasures, ", ") + fmt.Sprintf(chartFrom, table) + " GROUP BY at::date, region, tenant"
			for _, conn := range conns {
				awaitRollup(t, conn, widest)
			}
		}
	}
	warm()

	next, rewritten, throughChanges := rows, 0, 0
	for step := range steps {
		conn := conns[rng.IntN(len(conns))]
		switch roll := rng.IntN(12); {
		case step%50 == 25:
			mustExec(t, conn, "REFRESH FULL copied")
		case step == steps/2+10:
			mustExec(t, conn, "ALTER TABLE hashed PLACE ZONE 1, 2, 3, 4 ON 'n2', 'n3'")
			wantSameWithoutRollups(t, conn, randomChart(rng, "hashed"))
			warm()
		case roll == 0:
			mustExec(t, conn, fmt.Sprintf("DELETE FROM hashed WHERE id %% 500 = %d", rng.IntN(500)))
		case roll == 1:
			mustExec(t, conn, fmt.Sprintf("UPDATE hashed SET region = 'moved', amount = NULL, at = at + interval '13 hours' WHERE id %% 1000 = %d", rng.IntN(1000)))
		case roll == 2:
			mustExec(t, conn, "INSERT INTO hashed "+datedSales(next+1, next+200))
			next += 200
		}
		table := tables[rng.IntN(len(tables))]
		query := randomChart(rng, table)
		if readsRollup(t, conn, query) {
			rewritten++
			if queryText(t, conn, "SELECT bool_or(is_current) FROM system.rollups WHERE table_name = '"+table+"'") == "f" {
				throughChanges++
			}
		}
		wantSameWithoutRollups(t, conn, query)
	}
	t.Logf("%d of %d queries read rollups, %d of them while none was current", rewritten, steps, throughChanges)
	if rewritten <= steps/2 || throughChanges == 0 {
		t.Errorf("only %d of %d queries read rollups, and %d while none was current", rewritten, steps, throughChanges)
	}
	for _, n := range c.Nodes {
		if n.Logged("failed in the engine") {
			t.Errorf("a query on %s failed in the engine", n.Name)
		}
	}
}
