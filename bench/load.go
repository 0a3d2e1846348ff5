package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"hyades/internal/base/quote"
)

// load compares `hyades load` with DuckDB's COPY of the same CSV files into the same columns.
func (b *bench) load(ctx context.Context) error {
	t, err := b.tpch(ctx, b.scale)
	if err != nil {
		return err
	}
	large := slices.DeleteFunc(slices.Clone(t.Tables), func(t table) bool { return hashKeys[t.Name] == "" })
	for _, layout := range []struct {
		name   string
		tables []table
		copies time.Duration
	}{
		{"all tables, 1 node", t.Tables, 1},
		{"hashed tables, 3 nodes, for each of 2 copies", large, hashedCopies},
	} {
		var ours, theirs best
		for range b.rounds {
			took, err := b.loadDuck(ctx, t, layout.tables)
			if err != nil {
				return err
			}
			theirs.add(took)
			c, err := b.startCluster(ctx, nodesFor(layout.copies > 1))
			if err != nil {
				return err
			}
			took, err = t.loadInto(ctx, c, layout.tables, layout.copies > 1)
			c.close()
			if err != nil {
				return err
			}
			ours.add(took / layout.copies)
		}
		b.record(figure{name: fmt.Sprintf("load TPC-H %g, %s", b.scale, layout.name), hyades: duration(ours.time), baseline: duration(theirs.time), ratio: ratio(ours.time, theirs.time), target: 1.5})
	}
	return nil
}

func (b *bench) loadDuck(ctx context.Context, t *dataSet, tables []table) (time.Duration, error) {
	database := filepath.Join(b.scratch, "load.duckdb")
	defer os.Remove(database)
	d, err := openDuck(ctx, database)
	if err != nil {
		return 0, err
	}
	defer d.close()
	var statements []string
	for _, table := range tables {
		statements = append(statements, fmt.Sprintf("CREATE TABLE %s (%s)", table.Name, table.Columns), "COPY "+table.Name+" FROM "+quote.String(t.csv(table.Name)))
	}
	a, err := d.run(statements...)
	return a.Took, err
}
