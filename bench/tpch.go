package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"hyades/internal/sql"
)

// tpch is the data of TPC-H or TPC-DS at one scale factor: a DuckDB database and a CSV file of each table.
type tpch struct {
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

func (t *tpch) database() string        { return filepath.Join(t.dir, "tpch.duckdb") }
func (t *tpch) csv(table string) string { return filepath.Join(t.dir, table+".csv") }

func (b *bench) tpch(ctx context.Context, scale float64) (*tpch, error) {
	return b.dataSet(ctx, "tpch", "dbgen", scale)
}

func (b *bench) dataSet(ctx context.Context, name, generator string, scale float64) (*tpch, error) {
	t := &tpch{dir: filepath.Join(b.data, fmt.Sprintf("%s-%g", name, scale))}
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

func (t *tpch) generate(ctx context.Context, name, generator string, scale float64) error {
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
		counted, err := d.run("COPY "+row[0]+" TO "+sql.String(t.csv(row[0])), "SELECT count(*) FROM "+row[0])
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
func (t *tpch) loadInto(ctx context.Context, c *cluster, tables []table, hashed bool) (total time.Duration, err error) {
	for _, table := range tables {
		create := fmt.Sprintf("CREATE TABLE %s (%s)", table.Name, table.Columns)
		if key := hashKeys[table.Name]; hashed && key != "" {
			create += " WITH (hash = " + sql.String(key) + ", copies = " + strconv.Itoa(hashedCopies) + ")"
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
func (b *bench) loadedCluster(ctx context.Context, t *tpch, hashed bool, flags ...string) (*cluster, error) {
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

// race runs each query on both in turn, once to warm up and then for every
// round, and returns the best times.
func (b *bench) race(ctx context.Context, t *tpch, c *cluster, d *duck) (ours, theirs []time.Duration, err error) {
	for i, query := range t.Queries {
		var ourBest, theirBest best
		for round := range b.rounds + 1 {
			want, err := d.run(query)
			if err != nil {
				return nil, nil, fmt.Errorf("query %d: %w", i+1, err)
			}
			got, err := c.run(ctx, query)
			if err == nil {
				err = sameRows(got.Rows, want.Rows)
			}
			if err != nil {
				return nil, nil, fmt.Errorf("query %d: %w", i+1, err)
			}
			if round > 0 {
				ourBest.add(got.Took)
				theirBest.add(want.Took)
			}
		}
		if b.verbose {
			progress("  Q%-2d %10s %10s %6.2f", i+1, duration(ourBest.time), duration(theirBest.time), ratio(ourBest.time, theirBest.time))
		}
		ours, theirs = append(ours, ourBest.time), append(theirs, theirBest.time)
	}
	return ours, theirs, nil
}

type best struct{ time time.Duration }

func (b *best) add(took time.Duration) {
	if b.time == 0 || took < b.time {
		b.time = took
	}
}

// sameRows compares numbers by value, since DuckDB's averages and quotients are
// floats, and ignores order, since the queries leave ties open.
func sameRows(got, want [][]string) error {
	if len(got) != len(want) {
		return fmt.Errorf("wrong answer: %d rows, not %d", len(got), len(want))
	}
	compare := func(a, b []string) int { return slices.CompareFunc(a, b, compareValues) }
	slices.SortFunc(got, compare)
	slices.SortFunc(want, compare)
	for i := range want {
		if compare(got[i], want[i]) != 0 {
			return fmt.Errorf("wrong answer: the row %q, not %q", got[i], want[i])
		}
	}
	return nil
}

func compareValues(a, b string) int {
	x, errX := strconv.ParseFloat(a, 64)
	y, errY := strconv.ParseFloat(b, 64)
	switch {
	case errX != nil || errY != nil:
		return cmp.Compare(a, b)
	case math.Abs(x-y) <= 1e-12*math.Abs(y):
		return 0
	}
	return cmp.Compare(x, y)
}
