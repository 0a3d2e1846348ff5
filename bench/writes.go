package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"hyades/bench/tpcc"
	"hyades/test/postgres"
)

// rate runs one worker on each of some connections, spread over urls, and returns how many steps a second counted.
func (b *bench) rate(ctx context.Context, urls []string, workers int, step stepFunc) (float64, int64, error) {
	return rateDuring(ctx, urls, workers, step, b.waitSpell)
}

type stepFunc func(ctx context.Context, conn *pgx.Conn, worker int) (counts bool, err error)

func (b *bench) waitSpell(ctx context.Context) error {
	select {
	case <-time.After(b.spell):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// rateDuring is rate for as long as some other work takes.
func rateDuring(ctx context.Context, urls []string, workers int, step stepFunc, other func(context.Context) error) (float64, int64, error) {
	conns := make([]*pgx.Conn, workers)
	for i := range conns {
		var err error
		conns[i], err = pgx.Connect(ctx, urls[i%len(urls)])
		if err != nil {
			return 0, 0, err
		}
		defer conns[i].Close(ctx)
	}
	var counted atomic.Int64
	group, running := errgroup.WithContext(ctx)
	var over atomic.Bool
	start := time.Now()
	group.Go(func() error {
		defer over.Store(true)
		return other(running)
	})
	for i, conn := range conns {
		group.Go(func() error {
			for !over.Load() {
				if counts, err := step(running, conn, i); err != nil {
					return err
				} else if counts {
					counted.Add(1)
				}
			}
			return nil
		})
	}
	err := group.Wait()
	return float64(counted.Load()) / time.Since(start).Seconds(), counted.Load(), err
}

// besidePostgres measures a rate on PostgreSQL, with fsync on, and on clusters of some sizes. A target of 0 is none.
func (b *bench) besidePostgres(ctx context.Context, name string, targets map[int]float64, measure func(conn *pgx.Conn, urls []string, hyades bool) (float64, error)) error {
	on := func(urls []string, hyades bool) (float64, error) {
		conn, err := pgx.Connect(ctx, urls[0])
		if err != nil {
			return 0, err
		}
		defer conn.Close(ctx)
		return measure(conn, urls, hyades)
	}
	bin, err := postgres.Find()
	if err != nil {
		return err
	}
	server, err := postgres.Start(ctx, bin)
	if err != nil {
		return err
	}
	theirs, err := on([]string{server.URL}, false)
	server.Stop()
	if err != nil {
		return fmt.Errorf("PostgreSQL: %w", err)
	}
	for _, nodes := range []int{1, 3} {
		c, err := b.startCluster(ctx, nodes)
		if err != nil {
			return err
		}
		var urls []string
		for _, n := range c.Nodes {
			urls = append(urls, c.URL(n)+"?sslmode=disable")
		}
		ours, err := on(urls, true)
		c.close()
		if err != nil {
			return err
		}
		b.record(figure{
			name:   fmt.Sprintf("%s, %d of ours against PostgreSQL %s", name, nodes, postgres.Version(ctx, bin)),
			hyades: fmt.Sprintf("%.1f/s", ours), baseline: fmt.Sprintf("%.1f/s", theirs), ratio: ours / theirs, target: targets[nodes], atLeast: true,
		})
	}
	return nil
}

func (b *bench) inserts(ctx context.Context) error {
	return b.besidePostgres(ctx, "single-row inserts, 32 connections", map[int]float64{1: 0.3}, func(conn *pgx.Conn, urls []string, _ bool) (float64, error) {
		if _, err := conn.Exec(ctx, "CREATE TABLE events (id bigint, worker int, note text)"); err != nil {
			return 0, err
		}
		rate, sent, err := b.rate(ctx, urls, 32, func(ctx context.Context, conn *pgx.Conn, worker int) (bool, error) {
			_, err := conn.Exec(ctx, "INSERT INTO events VALUES ($1, $2, $3)", rand.Int64(), worker, "something happened")
			return true, err
		})
		if err != nil {
			return 0, err
		}
		var stored int64
		if err := conn.QueryRow(ctx, "SELECT count(*) FROM events").Scan(&stored); err != nil || stored != sent {
			return 0, fmt.Errorf("%d of %d rows are there (%v)", stored, sent, err) //nolint:errorlint // may be nil
		}
		return rate, nil
	})
}

func (b *bench) tpcc(ctx context.Context) error {
	size := tpcc.Size{Warehouses: 4, Items: 100_000, Customers: 3000}
	return b.besidePostgres(ctx, "TPC-C new orders, 4 warehouses", nil, func(conn *pgx.Conn, urls []string, hyades bool) (float64, error) {
		err := tpcc.Load(ctx, conn, size, hyades)
		if err == nil && !hyades {
			_, err = conn.Exec(ctx, "CREATE INDEX ON customer (c_w_id, c_d_id, c_last); CREATE INDEX ON orders (o_w_id, o_d_id, o_c_id); ANALYZE")
		}
		if err != nil {
			return 0, err
		}
		terminals := make([]tpcc.Terminal, size.Warehouses)
		for i := range terminals {
			terminals[i] = tpcc.Terminal{Size: size, Warehouse: i + 1, Rand: rand.New(rand.NewPCG(1, uint64(i)))}
		}
		rate, _, err := b.rate(ctx, urls, len(terminals), func(ctx context.Context, conn *pgx.Conn, i int) (bool, error) { return terminals[i].Next(ctx, conn) })
		if err != nil {
			return 0, err
		}
		return rate, tpcc.Check(ctx, conn)
	})
}

// median returns the median time of a query, whose one value must be what want says.
func (s session) median(ctx context.Context, tries int, next func() (query, want string)) (time.Duration, error) {
	times := make([]time.Duration, tries)
	for i := range times {
		query, want := next()
		a, err := s.run(ctx, query)
		if err != nil {
			return 0, err
		}
		if len(a.Rows) != 1 || a.Rows[0][0] != want {
			return 0, fmt.Errorf("%s gave %v, not %s", query, a.Rows, want)
		}
		times[i] = a.Took
	}
	slices.Sort(times)
	return times[tries/2], nil
}

// lookups compares look-ups in a table with those in one ten times its size. The secondary key is in no order.
func (b *bench) lookups(ctx context.Context) error {
	c, err := b.startCluster(ctx, 3)
	if err != nil {
		return err
	}
	defer c.close()
	const stride, prime = 1_234_577, 2_147_483_647
	sizes := []int64{b.lookupRows / 10, b.lookupRows}
	for i, rows := range sizes {
		for _, statement := range []string{
			"CREATE TABLE t%[1]d (id bigint PRIMARY KEY, code bigint, note text) WITH (hash = 'id')",
			"INSERT INTO t%[1]d SELECT id, id * %[3]d %% %[4]d, 'row ' || id FROM generate_series(1::bigint, %[2]d) id",
			"CREATE INDEX ON t%[1]d (code)",
		} {
			if _, err := c.run(ctx, fmt.Sprintf(statement, i, rows, stride, prime)); err != nil {
				return err
			}
		}
	}
	for _, column := range []string{"id", "code"} {
		var took [2]best
		for range b.rounds {
			for i, rows := range sizes {
				median, err := c.median(ctx, 200, func() (string, string) {
					id := 1 + rand.Int64N(rows)
					key := map[string]int64{"id": id, "code": id * stride % prime}[column]
					return fmt.Sprintf("SELECT note FROM t%d WHERE %s = %d", i, column, key), fmt.Sprint("row ", id)
				})
				if err != nil {
					return err
				}
				took[i].add(median)
			}
		}
		b.record(figure{
			name:   fmt.Sprintf("look-up by %s, %d rows against %d", map[string]string{"id": "primary key", "code": "index"}[column], sizes[1], sizes[0]),
			hyades: duration(took[1].time), baseline: duration(took[0].time), ratio: ratio(took[1].time, took[0].time), target: 1.5,
		})
	}
	return nil
}

// churn updates each of a small table's 1,000 rows 1,000 times, and compares the table with its start.
func (b *bench) churn(ctx context.Context) error {
	const rows, updates, settle = 1000, 1000, 10 * time.Second
	c, err := b.startCluster(ctx, 1)
	if err != nil {
		return err
	}
	defer c.close()
	measure := func(sum int) (read time.Duration, bytes int64, err error) {
		select { // for vacuum and the checkpoint
		case <-time.After(settle):
		case <-ctx.Done():
		}
		read, err = c.median(ctx, 500, func() (string, string) { return "SELECT sum(n) FROM small", fmt.Sprint(sum) })
		if err != nil {
			return 0, 0, err
		}
		bytes, err = bytesIn(filepath.Join(c.Nodes[0].Dir, "tables"))
		return read, bytes, err
	}
	if _, err := c.run(ctx, fmt.Sprintf("CREATE TABLE small (id int PRIMARY KEY, n bigint, note text); INSERT INTO small SELECT id, 0, md5(id::text) FROM generate_series(1, %d) id", rows)); err != nil {
		return err
	}
	// Until its first checkpoint a table is only a log, and after it, some blocks of 256 KiB.
	c.stop()
	if err := c.start(ctx); err != nil {
		return err
	}
	firstRead, firstBytes, err := measure(0)
	for i := 0; i < updates && err == nil; i++ {
		_, err = c.run(ctx, "UPDATE small SET n = n + 1")
	}
	if err != nil {
		return err
	}
	lastRead, lastBytes, err := measure(rows * updates)
	if err == nil {
		b.record(figure{name: "read time after a million row updates", hyades: duration(lastRead), baseline: duration(firstRead), ratio: ratio(lastRead, firstRead), target: 2})
		b.record(figure{name: "table files after a million row updates", hyades: fmt.Sprint(lastBytes/1000, " kB"), baseline: fmt.Sprint(firstBytes/1000, " kB"), ratio: ratio(lastBytes, firstBytes), target: 2})
	}
	return err
}

func bytesIn(dir string) (bytes int64, err error) {
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if path != dir && errors.Is(err, fs.ErrNotExist) {
			return nil // a running node has removed it
		} else if err != nil {
			return err
		} else if info, _ := entry.Info(); info != nil && info.Mode().IsRegular() {
			bytes += info.Size()
		}
		return nil
	})
	return bytes, err
}
