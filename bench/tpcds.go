package main

import (
	"context"
	"fmt"
)

func (b *bench) tpcds(ctx context.Context) error {
	t, err := b.dataSet(ctx, "tpcds", "dsdgen", b.scale)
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
