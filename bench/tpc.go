package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"
)

func (b *bench) replicated(ctx context.Context) error {
	return b.queries(ctx, "replicated, 1 node", false, 1.12)
}

func (b *bench) hashed(ctx context.Context) error {
	return b.queries(ctx, "hashed, 3 nodes", true, 1.4)
}

func (b *bench) queries(ctx context.Context, layout string, hashed bool, target float64) error {
	t, err := b.tpch(ctx, b.scale)
	if err != nil {
		return err
	}
	ours, theirs, err := b.raceOn(ctx, t, hashed)
	if err == nil {
		b.record(figure{fmt.Sprintf("TPC-H %g, %s", b.scale, layout), duration(total(ours)), duration(total(theirs)), ratio(total(ours), total(theirs)), target, false})
	}
	return err
}

// roundTiesUp gives DuckDB the standard's answer for a quotient such as 23/40, whose float is just below the tie.
const roundTiesUp = "CREATE TEMP MACRO round(x, places) AS system.main.round(CAST(x AS DECIMAL(38,12)), places), (x) AS system.main.round(x)"

// raceOn loads a cluster for a race. For one node it also compares the sizes on disk.
func (b *bench) raceOn(ctx context.Context, t *dataSet, hashed bool) (ours, theirs []time.Duration, err error) {
	c, err := b.loadedCluster(ctx, t, hashed)
	if err != nil {
		return nil, nil, err
	}
	defer c.close()
	d, err := openDuck(ctx, t.database())
	if err != nil {
		return nil, nil, err
	}
	defer d.close()
	if _, err := d.run(roundTiesUp); err != nil {
		return nil, nil, err
	}
	ours, theirs, err = b.race(ctx, t, c, d)
	if err != nil || hashed {
		return ours, theirs, err
	}
	tables := filepath.Join(c.Nodes[0].Dir, "tables")
	c.stop()
	ourBytes, err := bytesIn(tables)
	theirBytes, theirErr := bytesIn(t.database())
	b.record(figure{"bytes on disk for a copy, against a DuckDB file", megabytes(ourBytes), megabytes(theirBytes), ratio(ourBytes, theirBytes), 1.2, false})
	return ours, theirs, errors.Join(err, theirErr)
}

func (b *bench) tpcds(ctx context.Context) error {
	t, err := b.generated(ctx, "tpcds", "dsdgen", b.scale)
	if err != nil {
		return err
	}
	ours, theirs, err := b.raceOn(ctx, t, true)
	if err != nil {
		return err
	}
	worst := 0
	for i := range ours {
		if ratio(ours[i], theirs[i]) > ratio(ours[worst], theirs[worst]) {
			worst = i
		}
	}
	name := fmt.Sprintf("TPC-DS %g, hashed, 3 nodes", b.scale)
	b.record(figure{name, duration(total(ours)), duration(total(theirs)), ratio(total(ours), total(theirs)), 2, false})
	b.record(figure{fmt.Sprint(name, ": the worst, query ", worst+1), duration(ours[worst]), duration(theirs[worst]), ratio(ours[worst], theirs[worst]), 6, false})
	return nil
}
