package main

import (
	"context"
	_ "embed"
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"hyades/internal/base/quote"
)

//go:embed clickhouse.cjs
var clickhouseServer string

// primaryKeys are TPC-H's, by which a MergeTree table is sorted.
var primaryKeys = map[string]string{
	"lineitem": "l_orderkey, l_linenumber", "orders": "o_orderkey", "customer": "c_custkey", "part": "p_partkey",
	"partsupp": "ps_partkey, ps_suppkey", "supplier": "s_suppkey", "nation": "n_nationkey", "region": "r_regionkey",
}

func openClickHouse(ctx context.Context, dir string) (house *rival, version string, err error) {
	house, err = startRival("ClickHouse", exec.CommandContext(ctx, "node", "-e", clickhouseServer, dir))
	if err != nil {
		return nil, "", err
	}
	house.compare = compareCut
	a, err := house.run("SET join_use_nulls = 1", "SET output_format_decimal_trailing_zeros = 1", "SELECT version()")
	if err != nil {
		house.close()
		return nil, "", fmt.Errorf("start ClickHouse, for which NODE_PATH must have the npm package chdb: %w", err)
	}
	return house, a.Rows[0][0], nil
}

// clickhouse races three nodes with hashed facts against one ClickHouse on the same cores.
func (b *bench) clickhouse(ctx context.Context) error {
	t, err := b.tpch(ctx, b.scale)
	if err != nil {
		return err
	}
	house, version, err := openClickHouse(ctx, filepath.Join(b.scratch, "clickhouse"))
	if err != nil {
		return err
	}
	defer house.close()
	var statements []string
	for _, table := range t.Tables {
		statements = append(statements,
			fmt.Sprintf("CREATE TABLE %s (%s) ENGINE = MergeTree ORDER BY (%s)", table.Name, table.Columns, primaryKeys[table.Name]),
			fmt.Sprintf("INSERT INTO %s FROM INFILE %s SETTINGS input_format_csv_trim_whitespaces = 0 FORMAT CSVWithNames", table.Name, quote.String(t.csv(table.Name))),
			"OPTIMIZE TABLE "+table.Name+" FINAL")
	}
	if _, err := house.run(statements...); err != nil {
		return err
	}
	c, err := b.loadedCluster(ctx, t, true)
	if err != nil {
		return err
	}
	defer c.close()
	ours, theirs, err := b.race(ctx, t, c, house)
	if err == nil {
		name := fmt.Sprintf("TPC-H %g, hashed, 3 nodes, speed against ClickHouse %s", b.scale, version)
		b.record(figure{name, duration(total(ours)), duration(total(theirs)), ratio(total(theirs), total(ours)), 1.8, true})
	}
	return err
}

// compareCut allows for ClickHouse's quotients of decimals, which it cuts at the scale of the dividend.
func compareCut(ours, theirs string) int {
	x, errX := strconv.ParseFloat(ours, 64)
	y, errY := strconv.ParseFloat(theirs, 64)
	_, fraction, _ := strings.Cut(theirs, ".")
	_, ourFraction, _ := strings.Cut(ours, ".")
	if errX == nil && errY == nil && fraction != "" && len(ourFraction) > len(fraction) && math.Abs(x-y) < math.Pow10(-len(fraction)) {
		return 0
	}
	return compareValues(ours, theirs)
}
