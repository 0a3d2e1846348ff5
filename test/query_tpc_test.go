package test

import (
	"flag"
	"fmt"
	"strings"
	"testing"
)

var tpcScale = flag.Float64("tpc-scale", 0.01, "the scale factor of the TPC-H and TPC-DS tests")

// tpcSuite loads a benchmark with the given tables hashed, checks every query
// through each node in turn, and shows its plan to inspect.
func tpcSuite(t *testing.T, generator, queries string, count int, keys map[string]string, inspect func(t *testing.T, plan string)) {
	conns := querySessions(t, queryCluster(t, 3))
	o := newOracle(t)
	o.exec(t, fmt.Sprintf("CALL %s(sf = %g)", generator, *tpcScale))
	for _, row := range o.rows(t, "SELECT table_name FROM duckdb_tables()") {
		options := ""
		if key := keys[row[0]]; key != "" {
			options = "hash = '" + key + "'"
		}
		o.copyTo(t, conns[0], row[0], options)
	}
	list := o.rows(t, "SELECT query_nr, query FROM "+queries+"() ORDER BY 1")
	if len(list) != count {
		t.Fatalf("%d queries, want %d", len(list), count)
	}
	for i, row := range list {
		t.Run("Q"+row[0], func(t *testing.T) {
			plan := o.agree(t, conns[i%len(conns)], row[1], true)
			t.Log("\n" + plan)
			inspect(t, plan)
		})
	}
}

func TestQueryTPCH(t *testing.T) {
	keys := map[string]string{"lineitem": "l_orderkey", "orders": "o_orderkey"}
	tpcSuite(t, "dbgen", "tpch_queries", 22, keys, func(t *testing.T, plan string) {
		if strings.Contains(plan, "Gathers unaggregated") || strings.Contains(plan, "Falls back") {
			t.Error("the query gathers a fact table")
		}
		if reads := strings.Contains(plan, "Zones of lineitem") || strings.Contains(plan, "Zones of orders"); reads == strings.HasPrefix(plan, "Runs whole") {
			t.Error("exactly the queries that read a fact table should be split")
		}
	})
}

func TestQueryTPCDS(t *testing.T) {
	keys := map[string]string{
		"store_sales": "ss_ticket_number", "store_returns": "sr_ticket_number",
		"catalog_sales": "cs_order_number", "catalog_returns": "cr_order_number",
		"web_sales": "ws_order_number", "web_returns": "wr_order_number", "inventory": "inv_item_sk",
	}
	tpcSuite(t, "dsdgen", "tpcds_queries", 99, keys, func(t *testing.T, plan string) {
		if strings.Contains(plan, "Falls back") {
			t.Error("the query is not split")
		}
	})
}
