package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

const salesTable = `CREATE TABLE %s AS SELECT g AS id, date '2024-01-01' + (g::int8 * 730 / %d)::int AS day, (hashint4(g) & 63) AS store, (hashint4(-g) & 1023) AS product,
	'region ' || (hashint4(g) & 7) AS region, ((hashint4(g + 1) & 65535) / 100.0)::numeric(10,2) AS amount FROM generate_series(1, %[2]d) g`

// charts are a dashboard's queries, each under its filter.
var charts = []string{
	"SELECT count(*) FROM sales WHERE %s",
	"SELECT sum(amount) FROM sales WHERE %s",
	"SELECT round(avg(amount), 2), min(amount), max(amount) FROM sales WHERE %s",
	"SELECT count(DISTINCT product) FROM sales WHERE %s",
	"SELECT region, count(*), sum(amount) FROM sales WHERE %s GROUP BY 1",
	"SELECT store, sum(amount) FROM sales WHERE %s GROUP BY 1",
	"SELECT day, sum(amount) FROM sales WHERE %s GROUP BY 1",
	"SELECT date_trunc('month', day)::date, region, sum(amount) FROM sales WHERE %s GROUP BY 1, 2",
	"SELECT extract(dow FROM day), count(*) FROM sales WHERE %s GROUP BY 1",
	"SELECT product, sum(amount) FROM sales WHERE %s GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10",
	"SELECT floor(amount / 50), count(*) FROM sales WHERE %s GROUP BY 1",
	"SELECT store, product %% 8, count(*) FROM sales WHERE %s GROUP BY 1, 2",
	"SELECT region, count(*) FILTER (WHERE amount > 500), count(*) FROM sales WHERE %s GROUP BY 1",
	"SELECT day, sum(sum(amount)) OVER (ORDER BY day) FROM sales WHERE %s GROUP BY 1",
	"SELECT id, day, amount FROM sales WHERE %s ORDER BY amount DESC, id LIMIT 20",
}

// chart filters by a month, a quarter or a year, and half of the time by some stores too.
func chart(i int) string {
	days := []int{30, 91, 365}[rand.IntN(3)]
	first := time.Date(2024, 1, 1+rand.IntN(730-days), 0, 0, 0, 0, time.UTC)
	filter := fmt.Sprintf("day >= '%s' AND day < '%s'", first.Format(time.DateOnly), first.AddDate(0, 0, days).Format(time.DateOnly))
	if store := rand.IntN(96); store < 48 {
		filter += fmt.Sprintf(" AND store BETWEEN %d AND %d", store, store+15)
	}
	return fmt.Sprintf(charts[i%len(charts)], filter)
}

const (
	dashboardUsers = 64
	uncached       = "?sslmode=disable&hyades.cache=off&default_query_exec_mode=simple_protocol"
	// scanning also leaves rollups out, for the benchmarks of scans.
	scanning = uncached + "&hyades.rollups=off"
)

// browse has users ask for charts without a pause, for as long as some other work takes.
// It returns their rate, and the 99th percentile of their times.
func browse(ctx context.Context, url string, other func(context.Context) error) (rate float64, p99 time.Duration, err error) {
	var mu sync.Mutex
	var times []time.Duration
	rate, _, err = rateDuring(ctx, []string{url}, dashboardUsers, func(ctx context.Context, conn *pgx.Conn, _ int) (bool, error) {
		start := time.Now()
		_, err := conn.Exec(ctx, chart(rand.Int()))
		mu.Lock()
		defer mu.Unlock()
		times = append(times, time.Since(start))
		return true, err
	}, other)
	if err != nil || len(times) == 0 {
		return 0, 0, cmp.Or(err, errors.New("no chart was answered"))
	}
	slices.Sort(times)
	return rate, times[len(times)*99/100], nil
}

func (b *bench) dashboard(ctx context.Context) error {
	o, err := startOrigin(ctx)
	if err != nil {
		return err
	}
	defer o.close()
	if _, err := o.runAll(ctx, fmt.Sprintf(salesTable, "sales", 10_000_000), "CREATE INDEX ON sales (day)", "CREATE INDEX ON sales (store, day)", "VACUUM ANALYZE"); err != nil {
		return err
	}
	theirs, _, err := browse(ctx, o.URL, b.waitSpell)
	if err != nil {
		return err
	}
	c, err := b.startCluster(ctx, 1)
	if err != nil {
		return err
	}
	defer c.close()
	_, err = c.runAll(ctx, "CREATE SOURCE shop WITH (url = '"+o.URL+"')", "CREATE EXTRACT sales FROM shop AS 'table sales'")
	for i := 0; i < len(charts) && err == nil; i++ {
		err = agree(ctx, c.session, o.session, chart(i))
	}
	if err != nil {
		return err
	}
	ours, quiet, err := browse(ctx, c.URL()+scanning, b.waitSpell)
	if err != nil {
		return err
	}
	b.record(figure{"15 charts on 10 million rows, 64 users, against PostgreSQL", fmt.Sprintf("%.1f/s", ours), fmt.Sprintf("%.1f/s", theirs), ours / theirs, 10, true})

	_, busy, err := browse(ctx, c.URL()+scanning, func(ctx context.Context) error {
		a, err := c.run(ctx, "REFRESH FULL sales")
		progress("the refresh took %s", duration(a.Took))
		return err
	})
	if err == nil {
		b.record(figure{"their p99 during a full refresh, against none", duration(busy), duration(quiet), ratio(busy, quiet), 3, false})
	}
	return err
}
