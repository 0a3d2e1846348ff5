package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"
)

// race runs each query on both in turn, once to warm up and then for every
// round, and returns the best times.
func (b *bench) race(ctx context.Context, t *dataSet, c *cluster, d *rival) (ours, theirs []time.Duration, err error) {
	for i, query := range t.Queries {
		var ourBest, theirBest best
		for round := range b.rounds + 1 {
			want, err := d.run(query)
			if err != nil {
				return nil, nil, fmt.Errorf("query %d: %w", i+1, err)
			}
			got, err := c.run(ctx, query)
			if err == nil {
				err = sameRowsBy(got.Rows, want.Rows, d.compare)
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
func sameRows(got, want [][]string) error { return sameRowsBy(got, want, compareValues) }

func sameRowsBy(got, want [][]string, compareValue func(got, want string) int) error {
	if len(got) != len(want) {
		return fmt.Errorf("wrong answer: %d rows, not %d", len(got), len(want))
	}
	compare := func(a, b []string) int { return slices.CompareFunc(a, b, compareValues) }
	slices.SortFunc(got, compare)
	slices.SortFunc(want, compare)
	for i := range want {
		if slices.CompareFunc(got[i], want[i], compareValue) != 0 {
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

func total(times []time.Duration) (sum time.Duration) {
	for _, t := range times {
		sum += t
	}
	return sum
}
