package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"hyades/internal/sql"
)

func ratio[T ~int64](a, b T) float64 { return float64(a) / float64(b) }

func duration(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%.1f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

func megabytes(n int64) string { return fmt.Sprintf("%d MB", n/1e6) }

func (b *bench) memoryFlag() []string { return []string{"--memory", fmt.Sprintf("%dMB", b.memoryMB)} }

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
func (b *bench) raceOn(ctx context.Context, t *tpch, hashed bool) (ours, theirs []time.Duration, err error) {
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
	if ours, theirs, err = b.race(ctx, t, c, d); err != nil || hashed {
		return ours, theirs, err
	}
	tables := filepath.Join(c.Nodes[0].Dir, "tables")
	c.stop()
	ourBytes, err := bytesIn(tables)
	theirBytes, theirErr := bytesIn(t.database())
	b.record(figure{"bytes on disk for a copy, against a DuckDB file", megabytes(ourBytes), megabytes(theirBytes), ratio(ourBytes, theirBytes), 1.2, false})
	return ours, theirs, errors.Join(err, theirErr)
}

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
			if c.close(); err != nil {
				return err
			}
			ours.add(took / layout.copies)
		}
		b.record(figure{name: fmt.Sprintf("load TPC-H %g, %s", b.scale, layout.name), hyades: duration(ours.time), baseline: duration(theirs.time), ratio: ratio(ours.time, theirs.time), target: 1.5})
	}
	return nil
}

func (b *bench) loadDuck(ctx context.Context, t *tpch, tables []table) (time.Duration, error) {
	database := filepath.Join(b.scratch, "load.duckdb")
	defer os.Remove(database)
	d, err := openDuck(ctx, database)
	if err != nil {
		return 0, err
	}
	defer d.close()
	var statements []string
	for _, table := range tables {
		statements = append(statements, fmt.Sprintf("CREATE TABLE %s (%s)", table.Name, table.Columns), "COPY "+table.Name+" FROM "+sql.String(t.csv(table.Name)))
	}
	a, err := d.run(statements...)
	return a.Took, err
}

// cost is the time and the peak resident bytes of the 22 queries.
type cost struct {
	time time.Duration
	peak int64
}

// scaling compares how fast each grows, with the same limit on DuckDB as on each of three nodes.
func (b *bench) scaling(ctx context.Context) error {
	ourSmall, theirSmall, err := b.costs(ctx, b.small)
	if err != nil {
		return err
	}
	ourLarge, theirLarge, err := b.costs(ctx, b.large)
	if err != nil {
		return err
	}
	span := fmt.Sprintf("from TPC-H %g to %g, hashed, %d MB", b.small, b.large, b.memoryMB)
	b.record(figure{
		name: "growth of time " + span, target: 1.2,
		hyades: duration(ourSmall.time) + " to " + duration(ourLarge.time), baseline: duration(theirSmall.time) + " to " + duration(theirLarge.time),
		ratio: ratio(ourLarge.time, ourSmall.time) / ratio(theirLarge.time, theirSmall.time),
	})
	b.record(figure{
		name: "growth of the largest node's peak " + span, target: 1.2,
		hyades: megabytes(ourSmall.peak) + " to " + megabytes(ourLarge.peak), baseline: megabytes(theirSmall.peak) + " to " + megabytes(theirLarge.peak),
		ratio: ratio(ourLarge.peak, ourSmall.peak) / ratio(theirLarge.peak, theirSmall.peak),
	})
	return nil
}

func (b *bench) costs(ctx context.Context, scale float64) (ours, theirs cost, err error) {
	t, err := b.tpch(ctx, scale)
	if err != nil {
		return ours, theirs, err
	}
	c, err := b.loadedCluster(ctx, t, true, b.memoryFlag()...)
	if err != nil {
		return ours, theirs, err
	}
	defer c.close()
	c.stop() // so that the peak is the queries', as DuckDB's is, and not the load's
	if err := c.start(ctx); err != nil {
		return ours, theirs, err
	}
	d, err := openDuck(ctx, t.database())
	if err != nil {
		return ours, theirs, err
	}
	if _, err = d.run(fmt.Sprintf("SET memory_limit = '%dMB'", b.memoryMB)); err == nil {
		var ourTimes, theirTimes []time.Duration
		ourTimes, theirTimes, err = b.race(ctx, t, c, d)
		ours.time, theirs.time = total(ourTimes), total(theirTimes)
	}
	ours.peak, theirs.peak = c.stop(), d.close()
	return ours, theirs, err
}

// cache times TPC-H's pricing summary with and without the result cache, and
// checks that a commit through another node shows in the very next answer.
func (b *bench) cache(ctx context.Context) error {
	t, err := b.tpch(ctx, b.scale)
	if err != nil {
		return err
	}
	c, err := b.loadedCluster(ctx, t, true)
	if err != nil {
		return err
	}
	defer c.close()
	caching, err := c.connect(ctx, 0, "on")
	defer caching.close()
	if err != nil {
		return err
	}
	writer, err := c.connect(ctx, 1, "off")
	defer writer.close()
	if err != nil {
		return err
	}
	const write = `INSERT INTO lineitem (l_orderkey, l_quantity, l_extendedprice, l_discount, l_tax, l_returnflag, l_linestatus, l_shipdate)
		VALUES (1, 1, 1, 0, 0, 'A', 'F', '1995-01-01')`
	var cached, computed best
	var previous answer
	for range b.rounds + 1 {
		var answers [3]answer // after the commit, repeated, and without the cache
		_, err := writer.run(ctx, write)
		for i, s := range []session{caching, caching, c.session} {
			if err == nil {
				answers[i], err = s.run(ctx, t.Queries[0])
			}
		}
		if err != nil {
			return err
		}
		if err := errors.Join(sameRows(answers[0].Rows, answers[2].Rows), sameRows(answers[1].Rows, answers[2].Rows)); err != nil {
			return fmt.Errorf("the cache is stale: %w", err)
		}
		if sameRows(answers[2].Rows, previous.Rows) == nil {
			return errors.New("a commit through another node did not change the answer")
		}
		previous = answers[2]
		cached.add(answers[1].Took)
		computed.add(answers[2].Took)
	}
	b.record(figure{name: fmt.Sprintf("speed-up from the result cache, TPC-H %g query 1", b.scale), hyades: duration(cached.time), baseline: duration(computed.time), ratio: ratio(computed.time, cached.time), target: 20, atLeast: true})
	return nil
}
