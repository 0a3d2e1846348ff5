package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"

	"hyades/internal/base/quote"
)

// withSource starts nodes of one thread each, which have the server as their source "shop".
func (b *bench) withSource(ctx context.Context, nodes int, o *origin) (*cluster, error) {
	c, err := b.startCluster(ctx, nodes, append(b.memoryFlag(), "--threads", "1")...)
	if err != nil {
		return nil, err
	}
	_, err = c.run(ctx, "CREATE SOURCE shop WITH (connections = 8, url = "+quote.String(o.URL)+")")
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// scaleOut compares clusters of different sizes whose nodes have equal shares of the CPU.
func (b *bench) scaleOut(ctx context.Context) error {
	o, err := startOrigin(ctx)
	if err != nil {
		return err
	}
	defer o.close()
	statements := []string{fmt.Sprintf(salesTable, "sales", 10_000_000), "CREATE SCHEMA eight"}
	for i := range 8 {
		statements = append(statements, fmt.Sprintf(salesTable, fmt.Sprint("eight.t", i), 500_000))
	}
	if _, err := o.runAll(ctx, append(statements, "VACUUM ANALYZE")...); err != nil {
		return err
	}
	one, err := b.dashboardRate(ctx, 1, o)
	if err != nil {
		return err
	}
	four, err := b.dashboardRate(ctx, 4, o)
	if err != nil {
		return err
	}
	b.record(figure{name: "uncached dashboard queries, 4 capped nodes against 1", hyades: fmt.Sprintf("%.1f/s", four), baseline: fmt.Sprintf("%.1f/s", one), ratio: four / one, target: 3.6, atLeast: true})

	alone, err := b.eightExtracts(ctx, 1, o, "all")
	if err != nil {
		return err
	}
	for _, copies := range []string{"all", "2"} {
		three, err := b.eightExtracts(ctx, 3, o, copies)
		if err != nil {
			return err
		}
		b.record(figure{name: "eight extracts, copies = " + copies + ", 3 capped nodes against 1", hyades: duration(three), baseline: duration(alone), ratio: ratio(three, alone), target: 1})
	}
	return nil
}

func (b *bench) dashboardRate(ctx context.Context, nodes int, o *origin) (float64, error) {
	c, err := b.withSource(ctx, nodes, o)
	if err != nil {
		return 0, err
	}
	defer c.close()
	if _, err := c.run(ctx, "CREATE EXTRACT sales FROM shop AS 'table sales'"); err != nil {
		return 0, err
	}
	var urls []string
	for i, n := range c.Nodes {
		urls = append(urls, c.URL(n)+scanning)
		s, err := c.connect(ctx, i, "off")
		for j := i; j < len(charts) && err == nil; j += nodes {
			err = agree(ctx, s, o.session, chart(j))
		}
		s.close()
		if err != nil {
			return 0, err
		}
	}
	var answered int64
	took, err := c.capped(func() (err error) {
		_, answered, err = b.rate(ctx, urls, dashboardUsers, func(ctx context.Context, conn *pgx.Conn, _ int) (bool, error) {
			_, err := conn.Exec(ctx, chart(rand.Int()))
			return true, err
		})
		return err
	})
	return float64(answered) / took.Seconds(), err
}

func (b *bench) eightExtracts(ctx context.Context, nodes int, o *origin, copies string) (time.Duration, error) {
	c, err := b.withSource(ctx, nodes, o)
	if err != nil {
		return 0, err
	}
	defer c.close()
	return c.capped(func() error {
		if _, err := c.run(ctx, "CREATE EXTRACTS FROM shop SCHEMA 'eight' INTO eight WITH (copies = '"+copies+"')"); err != nil {
			return err
		}
		a, err := c.run(ctx, "SELECT sum(row_count) FROM system.extracts")
		if err != nil {
			return err
		}
		return sameRows(a.Rows, [][]string{{"4000000"}})
	})
}
