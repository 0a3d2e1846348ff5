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
	_, err = o.run(ctx, fmt.Sprintf(salesTable, "sales", 1_000_000))
	if err == nil {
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
			samples = append(samples, sample)
			if b.verbose && len(samples)%12 == 0 {
				progress("  %v", sample)
			}
		}
		return nil
	})
	if err := clients.Wait(); err != nil {
		return err
	}
	a, err := c.run(ctx, "SELECT sum(balance), (SELECT sum(failures) FROM system.extracts), (SELECT count(error) FROM system.engines) FROM accounts")
	err = errors.Join(err, sameRows(a.Rows, [][]string{{"0", "0", "0"}}))
	if err != nil {
		return err
	}
	for i, g := range gauges {
		peak := func(quarter int) int64 {
			return slices.MaxFunc(samples[len(samples)*quarter/4:len(samples)*(quarter+1)/4], func(a, b []int64) int { return int(a[i] - b[i]) })[i]
		}
		progress("%s by quarter: %d %d %d %d", g.name, peak(0), peak(1), peak(2), peak(3))
		b.record(figure{fmt.Sprintf("%s on three nodes, late in %v against early", g.name, b.soakFor), fmt.Sprint(peak(3)), fmt.Sprint(peak(1)), ratio(peak(3), peak(1)), 1.2, false})
	}
	return nil
}

// gauge is something that a node must not let grow: a metric, or the bytes at a path in its directory.
type gauge struct{ name, metric, path string }

var gauges = []gauge{
	{name: "resident bytes", metric: "process_resident_memory_bytes"},
	{name: "goroutines", metric: "go_goroutines"},
	{name: "open files", metric: "process_open_fds"},
	{name: "bytes of tables", metric: "table_bytes"},
	{name: "bytes of commit records", metric: "log_bytes"},
	{name: "bytes of etcd's database", path: "etcd/member/snap/db"},
	{name: "bytes on disk in all", path: "."},
}

// sample sums each gauge over the nodes.
func (c *cluster) sample(ctx context.Context) ([]int64, error) {
	sums := make([]int64, len(gauges))
	for _, n := range c.Nodes {
		metrics, err := get(ctx, c.HTTP(n)+"/metrics", "text/plain")
		if err != nil {
			return nil, err
		}
		for i, g := range gauges {
			value, err := g.read(n.Dir, metrics)
			sums[i] += value
			if err != nil {
				return nil, fmt.Errorf("%s: %w", g.name, err)
			}
		}
	}
	return sums, nil
}

func (g gauge) read(dir string, metrics []byte) (int64, error) {
	if g.path != "" {
		return bytesIn(filepath.Join(dir, g.path))
	}
	found := regexp.MustCompile("\nhyades_" + g.metric + " (.*)").FindSubmatch(metrics)
	if found == nil {
		return 0, errors.New("no such metric")
	}
	value, err := strconv.ParseFloat(string(found[1]), 64)
	return int64(value), err
}
