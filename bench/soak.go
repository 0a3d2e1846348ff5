package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// soak runs a dashboard, refreshes, a stream and transfers together, and compares the last quarter's peaks with the second's.
func (b *bench) soak(ctx context.Context) error {
	o, err := startOrigin(ctx)
	if err != nil {
		return err
	}
	defer o.close()
	c, err := b.withSource(ctx, 3, o)
	if err != nil {
		return err
	}
	defer c.close()
	if _, err = o.run(ctx, fmt.Sprintf(salesTable, "sales", 1_000_000)); err == nil {
		_, err = c.runAll(ctx, "CREATE EXTRACT sales FROM shop WITH (every = '30 seconds') AS 'table sales'",
			"CREATE TABLE accounts (id int PRIMARY KEY, balance bigint) WITH (hash = 'id'); INSERT INTO accounts SELECT generate_series(0, 999), 0",
			"CREATE STREAM ticks (k int, x float8) WITH (retention = '10000 rows'); CREATE STREAM means (k int, x float8) WITH (retention = '10000 rows')",
			"CREATE ENGINE e ON ticks INTO means WITH (key = 'k') AS SELECT mavg(x, 20)")
	}
	if err != nil {
		return err
	}
	timed, stop := context.WithTimeout(ctx, b.soakFor)
	defer stop()
	clients, running := errgroup.WithContext(timed)
	for i, next := range []func() string{
		func() string { return chart(rand.Int()) },
		func() string { return "INSERT INTO ticks SELECT n, random() FROM generate_series(1, 100) n" },
		func() string {
			return fmt.Sprintf("UPDATE accounts SET balance = balance - 5 WHERE id = %d; UPDATE accounts SET balance = balance + 5 WHERE id = %d", rand.IntN(1000), rand.IntN(1000))
		},
	} {
		clients.Go(func() error {
			s, err := c.connect(ctx, i, "on")
			defer s.close()
			for ticks := time.Tick(100 * time.Millisecond); err == nil && running.Err() == nil; <-ticks {
				_, err = s.run(ctx, next())
			}
			return err
		})
	}
	var samples [][]int64
	clients.Go(func() error {
		for ticks := time.Tick(5 * time.Second); running.Err() == nil; <-ticks {
			sample, err := c.sample(ctx)
			if err != nil {
				return err
			}
			if samples = append(samples, sample); len(samples)%12 == 0 {
				progress("%v: %v", gauges, sample)
			}
		}
		return nil
	})
	if err := clients.Wait(); err != nil {
		return err
	}
	a, err := c.run(ctx, "SELECT sum(balance), (SELECT sum(failures) FROM system.extracts), (SELECT count(error) FROM system.engines) FROM accounts")
	if err = errors.Join(err, sameRows(a.Rows, [][]string{{"0", "0", "0"}})); err != nil {
		return err
	}
	for i, name := range gauges {
		peak := func(quarter int) int64 {
			return slices.MaxFunc(samples[len(samples)*quarter/4:len(samples)*(quarter+1)/4], func(a, b []int64) int { return int(a[i] - b[i]) })[i]
		}
		progress("%s by quarter: %d %d %d %d", name, peak(0), peak(1), peak(2), peak(3))
		b.record(figure{fmt.Sprintf("%s on three nodes, late in %v against early", name, b.soakFor), fmt.Sprint(peak(3)), fmt.Sprint(peak(1)), ratio(peak(3), peak(1)), 1.2, false})
	}
	return nil
}

// gauges are metrics, and then the bytes of etcd's database.
var gauges = []string{"process_resident_memory_bytes", "go_goroutines", "process_open_fds", "table_bytes", "log_bytes", "etcd_bytes"}

// sample sums each gauge over the nodes.
func (c *cluster) sample(ctx context.Context) ([]int64, error) {
	sums := make([]int64, len(gauges))
	for _, n := range c.Nodes {
		metrics, err := get(ctx, c.HTTP(n)+"/metrics", "text/plain")
		if err != nil {
			return nil, err
		}
		for i, name := range gauges {
			var value float64
			if found := regexp.MustCompile("\nhyades_" + name + " (.*)").FindSubmatch(metrics); found != nil {
				value, err = strconv.ParseFloat(string(found[1]), 64)
			} else if paths, _ := filepath.Glob(filepath.Join(n.Dir, "*", "member", "snap", "db")); strings.HasPrefix(name, "etcd") && paths != nil {
				var size int64
				size, err = bytesIn(paths[0])
				value = float64(size)
			} else {
				err = fmt.Errorf("%s cannot be read", name)
			}
			if sums[i] += int64(value); err != nil {
				return nil, err
			}
		}
	}
	return sums, nil
}
