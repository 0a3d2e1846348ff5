package main

import (
	"context"
	"fmt"
	"time"
)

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
	_, err = d.run(fmt.Sprintf("SET memory_limit = '%dMB'", b.memoryMB))
	if err == nil {
		var ourTimes, theirTimes []time.Duration
		ourTimes, theirTimes, err = b.race(ctx, t, c, d)
		ours.time, theirs.time = total(ourTimes), total(theirTimes)
	}
	ours.peak, theirs.peak = c.stop(), d.close()
	return ours, theirs, err
}
