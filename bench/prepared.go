package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hyades/internal/storage/duckdb"
)

// smallSales is about the size of a rollup, on which the engine is quick enough for our own time to show.
const smallSales = `CREATE TABLE sales AS SELECT g::int AS id, date '2024-01-01' + (g %% 730)::int AS day, (g * 37 %% 64)::int AS store, (g * 611 %% 1021)::int AS product,
	'region ' || (g * 5 %% 7) AS region, (g * 7919 %% 65521 * 0.01)::numeric(10,2) AS amount FROM generate_series(1, %d) AS series(g)`

const (
	smallSalesRows = 24_000
	// viewsPerRound is how often each chart is timed in a round.
	viewsPerRound = 100
	// allVisibleAfter is long enough for a node to find that the table needs no filter on versions.
	allVisibleAfter = 4 * time.Second
	preparedLimit   = 300 * time.Microsecond
	chartFilter     = "day >= $1::date AND day < $2::date AND store BETWEEN $3::int AND $4::int"
)

// dearerInPostgres are calls to which PostgreSQL gives a meaning that is more work for the engine than DuckDB's:
// an exact quotient and not a float, and a date as an instant. A chart that has one would time that, and not us.
var dearerInPostgres = []string{"avg(", "floor(", "date_trunc("}

// prepared measures what a prepared chart takes beyond the time of embedded DuckDB, which has also prepared it, for the same
// values. That is all of our own work, and also the client's, TLS and the loopback.
func (b *bench) prepared(ctx context.Context) error {
	c, err := b.startCluster(ctx, 1)
	if err != nil {
		return err
	}
	defer c.close()
	duck, err := openDuck(ctx, filepath.Join(b.scratch, "prepared.duckdb"))
	if err != nil {
		return err
	}
	defer duck.close()
	create := fmt.Sprintf(smallSales, smallSalesRows)
	if _, err := duck.run(create, "CHECKPOINT"); err != nil {
		return err
	}
	if _, err := c.runAll(ctx, create, "VACUUM sales"); err != nil {
		return err
	}
	select {
	case <-time.After(allVisibleAfter):
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	var ours, theirs []time.Duration
	for i, chart := range charts {
		if slices.ContainsFunc(dearerInPostgres, func(call string) bool { return strings.Contains(chart, call) }) {
			continue
		}
		our, their, err := b.raceChart(ctx, c.session, duck, fmt.Sprint("chart", i), fmt.Sprintf(chart, chartFilter))
		if err != nil {
			return fmt.Errorf("chart %d: %w", i+1, err)
		}
		if b.verbose {
			progress("  chart %-2d %10s %10s %10s", i+1, microseconds(our), microseconds(their), microseconds(our-their))
		}
		ours = append(ours, our)
		theirs = append(theirs, their)
	}
	n := time.Duration(len(ours))
	beyond := (total(ours) - total(theirs)) / n
	b.record(figure{
		name:   fmt.Sprintf("a prepared chart's time beyond DuckDB's %s, with new values", microseconds(total(theirs)/n)),
		hyades: microseconds(beyond), baseline: microseconds(preparedLimit), ratio: ratio(beyond, preparedLimit), target: 1,
	})
	return nil
}

// raceChart prepares a chart and runs it on both in turn. It returns the median times of the round that was best for each.
func (b *bench) raceChart(ctx context.Context, s session, duck *rival, name, query string) (ours, theirs time.Duration, err error) {
	if _, err := s.conn.Prepare(ctx, name, query, nil); err != nil {
		return 0, 0, err
	}
	var ourBest, theirBest best
	for range b.rounds {
		var ourTimes, theirTimes []time.Duration
		for range viewsPerRound {
			values := filterValues()
			want, err := duck.ask(duckdb.Parameterized{SQL: query, Values: values})
			if err != nil {
				return 0, 0, err
			}
			got, err := s.runPrepared(ctx, name, values)
			if err != nil {
				return 0, 0, err
			}
			if err := sameRows(got.Rows, want.Rows); err != nil {
				return 0, 0, err
			}
			ourTimes = append(ourTimes, got.Took)
			theirTimes = append(theirTimes, want.Took)
		}
		ourBest.add(median(ourTimes))
		theirBest.add(median(theirTimes))
	}
	return ourBest.time, theirBest.time, nil
}

// filterValues gives chartFilter a quarter and sixteen stores.
func filterValues() []string {
	const days, stores = 91, 16
	first := time.Date(2024, 1, 1+rand.IntN(730-days), 0, 0, 0, 0, time.UTC)
	store := rand.IntN(64 - stores)
	return []string{first.Format(time.DateOnly), first.AddDate(0, 0, days).Format(time.DateOnly), fmt.Sprint(store), fmt.Sprint(store + stores - 1)}
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}

func microseconds(d time.Duration) string { return fmt.Sprintf("%d µs", d.Microseconds()) }
