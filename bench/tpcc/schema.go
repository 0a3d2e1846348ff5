// Package tpcc is a workload after the TPC-C specification: its nine tables, five
// transactions and first four consistency conditions, with no think times or
// terminals. Its results are not TPC-C results. It runs on Hyades and on PostgreSQL.
package tpcc

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

const districts = 10

// Size is how much data there is. The specification has 100,000 items and 3,000 customers in a district.
type Size struct{ Warehouses, Items, Customers int }

var tables = []struct{ name, warehouse, columns, rows string }{
	{"item", "", "i_id int PRIMARY KEY, i_name text, i_price numeric(5,2), i_data text",
		"i, md5('n' || i), 1 + i % 9900 / 100.0, md5('d' || i) FROM {i}"},
	{"warehouse", "w_id", "w_id int PRIMARY KEY, w_name text, w_tax numeric(4,4), w_ytd numeric(12,2)",
		"w, 'w' || w, w * 37 % 2000 / 10000.0, 300000 FROM {w}"},
	{"district", "d_w_id", "d_w_id int, d_id int, d_name text, d_tax numeric(4,4), d_ytd numeric(12,2), d_next_o_id int, PRIMARY KEY (d_w_id, d_id)",
		"w, d, 'd' || d, d * 173 % 2000 / 10000.0, 30000, {customers} + 1 FROM {w}, {d}"},
	{"customer", "c_w_id", `c_w_id int, c_d_id int, c_id int, c_first text, c_last text, c_credit char(2), c_discount numeric(4,4),
		c_balance numeric(12,2), c_ytd_payment numeric(12,2), c_payment_cnt int, c_delivery_cnt int, c_data text, PRIMARY KEY (c_w_id, c_d_id, c_id)`,
		"w, d, c, md5('f' || c), 'L' || c % 1000, CASE WHEN c % 10 = 0 THEN 'BC' ELSE 'GC' END, c % 5000 / 10000.0, -10, 10, 1, 0, repeat(md5('c' || c), 12) FROM {w}, {d}, {c}"},
	{"history", "h_w_id", "h_w_id int, h_d_id int, h_c_w_id int, h_c_d_id int, h_c_id int, h_date timestamp, h_amount numeric(6,2)",
		"w, d, w, d, c, localtimestamp, 10 FROM {w}, {d}, {c}"},
	{"orders", "o_w_id", "o_w_id int, o_d_id int, o_id int, o_c_id int, o_entry_d timestamp, o_carrier_id int, o_ol_cnt int, PRIMARY KEY (o_w_id, o_d_id, o_id)",
		"w, d, c, c, localtimestamp, CASE WHEN c * 10 <= {customers} * 7 THEN 1 + c % 10 END, 5 + c % 11 FROM {w}, {d}, {c}"},
	{"new_order", "no_w_id", "no_w_id int, no_d_id int, no_o_id int, PRIMARY KEY (no_w_id, no_d_id, no_o_id)",
		"w, d, c FROM {w}, {d}, {c} WHERE c * 10 > {customers} * 7"},
	{"order_line", "ol_w_id", `ol_w_id int, ol_d_id int, ol_o_id int, ol_number int, ol_i_id int, ol_supply_w_id int, ol_delivery_d timestamp,
		ol_quantity int, ol_amount numeric(6,2), PRIMARY KEY (ol_w_id, ol_d_id, ol_o_id, ol_number)`,
		"w, d, c, n, 1 + (c * 31 + n * 7919) % {items}, w, NULL::timestamp, 5, n FROM {w}, {d}, {c}, generate_series(1, 15) n WHERE n <= 5 + c % 11"},
	{"stock", "s_w_id", "s_w_id int, s_i_id int, s_quantity int, s_ytd int, s_order_cnt int, s_remote_cnt int, s_data text, PRIMARY KEY (s_w_id, s_i_id)",
		"w, i, 10 + i % 91, 0, 0, 0, md5('s' || i) FROM {w}, {i}"},
}

// Load creates and fills the tables. With hashed, all but item are hashed by warehouse.
func Load(ctx context.Context, conn *pgx.Conn, size Size, hashed bool) error {
	series := func(name string, n int) string { return fmt.Sprintf("generate_series(1, %d) %s", n, name) }
	fill := strings.NewReplacer(
		"{w}", series("w", size.Warehouses), "{d}", series("d", districts), "{c}", series("c", size.Customers), "{i}", series("i", size.Items),
		"{customers}", fmt.Sprint(size.Customers), "{items}", fmt.Sprint(size.Items))
	for _, t := range tables {
		create := fmt.Sprintf("CREATE TABLE %s (%s)", t.name, t.columns)
		if hashed && t.warehouse != "" {
			create += fmt.Sprintf(" WITH (hash = '%s')", t.warehouse)
		}
		for _, statement := range []string{create, "INSERT INTO " + t.name + " SELECT " + fill.Replace(t.rows)} {
			if _, err := conn.Exec(ctx, statement); err != nil {
				return fmt.Errorf("load %s: %w", t.name, err)
			}
		}
	}
	return nil
}

// conditions count the warehouses or districts that break each of the specification's first four consistency conditions.
var conditions = []string{
	`SELECT count(*) FROM warehouse WHERE w_ytd IS DISTINCT FROM (SELECT sum(d_ytd) FROM district WHERE d_w_id = w_id)`,
	`SELECT count(*) FROM district
	 WHERE d_next_o_id - 1 IS DISTINCT FROM (SELECT max(o_id) FROM orders WHERE o_w_id = d_w_id AND o_d_id = d_id)
	    OR d_next_o_id - 1 <> (SELECT max(no_o_id) FROM new_order WHERE no_w_id = d_w_id AND no_d_id = d_id)`,
	`SELECT count(*) FROM (SELECT 1 FROM new_order GROUP BY no_w_id, no_d_id HAVING max(no_o_id) - min(no_o_id) + 1 <> count(*)) gaps`,
	`SELECT count(*) FROM (SELECT o_w_id, o_d_id, sum(o_ol_cnt) AS n FROM orders GROUP BY 1, 2) o
	 WHERE n <> (SELECT count(*) FROM order_line WHERE ol_w_id = o_w_id AND ol_d_id = o_d_id)`,
}

// Check returns an error if a consistency condition does not hold.
func Check(ctx context.Context, conn *pgx.Conn) error {
	for i, query := range conditions {
		var broken int
		if err := conn.QueryRow(ctx, query).Scan(&broken); err != nil {
			return fmt.Errorf("consistency condition %d: %w", i+1, err)
		}
		if broken > 0 {
			return fmt.Errorf("consistency condition %d fails in %d places", i+1, broken)
		}
	}
	return nil
}
