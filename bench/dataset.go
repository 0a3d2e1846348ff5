package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"hyades/internal/base/quote"
)

// dataSet is the data of TPC-H or TPC-DS at one scale factor: a DuckDB database and a CSV file of each table.
type dataSet struct {
	dir     string
	Tables  []table
	Queries []string
}

type table struct {
	Name, Columns string
	Rows          string
}

// hashKeys places the facts when they are hashed.
var hashKeys = map[string]string{
	"lineitem": "l_orderkey", "orders": "o_orderkey",
	"store_sales": "ss_ticket_number", "store_returns": "sr_ticket_number", "catalog_sales": "cs_order_number", "catalog_returns": "cr_order_number",
	"web_sales": "ws_order_number", "web_returns": "wr_order_number", "inventory": "inv_item_sk",
}

func (t *dataSet) database() string        { return filepath.Join(t.dir, "tpch.duckdb") }
func (t *dataSet) csv(table string) string { return filepath.Join(t.dir, table+".csv") }

func (b *bench) tpch(ctx context.Context, scale float64) (*dataSet, error) {
	return b.generated(ctx, "tpch", "dbgen", scale)
}

func (b *bench) generated(ctx context.Context, name, generator string, scale float64) (*dataSet, error) {
	t := &dataSet{dir: filepath.Join(b.data, fmt.Sprintf("%s-%g", name, scale))}
	manifest := filepath.Join(t.dir, "manifest.json") // written last
	if kept, err := os.ReadFile(manifest); err == nil {
		return t, json.Unmarshal(kept, t)
	}
	progress("generating %s", t.dir)
	if err := cmp.Or(os.RemoveAll(t.dir), os.Mkdir(t.dir, 0o750), t.generate(ctx, name, generator, scale)); err != nil {
		return nil, err
	}
	text, err := json.Marshal(t)
	return t, cmp.Or(err, os.WriteFile(manifest, text, 0o600))
}

func (t *dataSet) generate(ctx context.Context, name, generator string, scale float64) error {
	d, err := openDuck(ctx, t.database())
	if err != nil {
		return err
	}
	defer d.close()
	tables, err := d.run(fmt.Sprintf("CALL %s(sf = %g)", generator, scale), "CHECKPOINT",
		`SELECT table_name, string_agg(column_name || ' ' || data_type, ', ' ORDER BY column_index)
		 FROM duckdb_columns() WHERE database_name = 'bench' GROUP BY 1 ORDER BY 1`)
	if err != nil {
		return err
	}
	for _, row := range tables.Rows {
		counted, err := d.run("COPY "+row[0]+" TO "+quote.String(t.csv(row[0])), "SELECT count(*) FROM "+row[0])
		if err != nil {
			return err
		}
		t.Tables = append(t.Tables, table{row[0], row[1], counted.Rows[0][0]})
	}
	queries, err := d.run("SELECT query FROM " + name + "_queries() ORDER BY query_nr")
	for _, row := range queries.Rows {
		t.Queries = append(t.Queries, row[0])
	}
	return err
}

// loadInto creates the tables, and returns how long `hyades load` took to fill them.
func (t *dataSet) loadInto(ctx context.Context, c *cluster, tables []table, hashed bool) (total time.Duration, err error) {
	for _, table := range tables {
		create := fmt.Sprintf("CREATE TABLE %s (%s)", table.Name, table.Columns)
		if key := hashKeys[table.Name]; hashed && key != "" {
			create += " WITH (hash = " + quote.String(key) + ", copies = " + strconv.Itoa(hashedCopies) + ")"
		}
		if _, err := c.run(ctx, create); err != nil {
			return 0, err
		}
		took, _, err := c.command(ctx, nil, "load", table.Name, t.csv(table.Name))
		if err != nil {
			return 0, err
		}
		total += took
		counted, err := c.run(ctx, "SELECT count(*) FROM "+table.Name)
		if err != nil {
			return 0, err
		}
		if counted.Rows[0][0] != table.Rows {
			return 0, fmt.Errorf("%s has %s rows, not %s", table.Name, counted.Rows[0][0], table.Rows)
		}
	}
	return total, nil
}

// loadedCluster starts one node with every table replicated, or three with the large ones hashed.
func (b *bench) loadedCluster(ctx context.Context, t *dataSet, hashed bool, flags ...string) (*cluster, error) {
	c, err := b.startCluster(ctx, nodesFor(hashed), flags...)
	if err != nil {
		return nil, err
	}
	if _, err := t.loadInto(ctx, c, t.Tables, hashed); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

const hashedCopies = 2

func nodesFor(hashed bool) int {
	if hashed {
		return 3
	}
	return 1
}
