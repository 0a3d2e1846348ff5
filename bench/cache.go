package main

import (
	"context"
	"errors"
	"fmt"
)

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
