package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"
)

func (b *bench) appends(ctx context.Context) error {
	var rows strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&rows, "2024-01-01 00:00:00.%03d\tS%d\t%d.25\n", i, i%50, i)
	}
	return b.besidePostgres(ctx, "COPY of 1,000 rows, 4 connections", map[int]float64{1: 1}, func(conn *pgx.Conn, urls []string, hyades bool) (float64, error) {
		kind := "TABLE"
		if hyades {
			kind = "STREAM"
		}
		if _, err := conn.Exec(ctx, "CREATE "+kind+" trades (time timestamp, sym text, price float8)"); err != nil {
			return 0, err
		}
		rate, sent, err := b.rate(ctx, urls, 4, func(ctx context.Context, conn *pgx.Conn, _ int) (bool, error) {
			_, err := conn.PgConn().CopyFrom(ctx, strings.NewReader(rows.String()), "COPY trades FROM STDIN")
			return true, err
		})
		if err != nil {
			return 0, err
		}
		_, err = session{conn.PgConn()}.median(ctx, 1, func() (string, string) { return "SELECT count(*) FROM trades", fmt.Sprint(sent * 1000) })
		return rate, err
	})
}

// engine compares an engine's work on rows that wait for it, commits included, with a window query whose result DuckDB stores.
// Both filter after computing, so with few rows kept the time is that of the computation.
func (b *bench) engine(ctx context.Context) error {
	return errors.Join(b.engineKeeping(ctx, 1001), b.engineKeeping(ctx, 1))
}

func (b *bench) engineKeeping(ctx context.Context, oneIn int) error {
	const keys, rows = 4000, 1_000_000
	var metrics, windows []string
	for i := range 20 {
		name, width := []string{"avg", "sum", "min", "max", "count"}[i%5], 5<<(i/5)
		metrics = append(metrics, fmt.Sprintf("m%s(price, %d, 1) AS m%d", name, width, i))
		windows = append(windows, fmt.Sprintf("%s(price) OVER (PARTITION BY k ORDER BY id ROWS %d PRECEDING) AS m%d", name, width-1, i))
	}
	const columns = "(id bigint, k bigint, price float8)"
	fill := fmt.Sprintf("INSERT INTO ticks SELECT id, id %% %d, id * 7919 %% 1000 FROM generate_series(0::bigint, %d) AS g(id) ORDER BY id", keys, rows-1)
	kept := fmt.Sprintf("id %% %d = 0", oneIn)
	const check = "SELECT count(*), sum(m0)::bigint, sum(m6)::bigint, sum(m12)::bigint, sum(m18)::bigint, sum(m19)::bigint FROM o"
	d, err := openDuck(ctx, filepath.Join(b.scratch, fmt.Sprint("ticks", oneIn, ".duckdb")))
	if err != nil {
		return err
	}
	defer d.close()
	c, err := b.startCluster(ctx, 1)
	if err != nil {
		return err
	}
	defer c.close()
	_, err = d.run("CREATE TABLE ticks "+columns, fill)
	if err == nil {
		_, err = c.run(ctx, "CREATE STREAM ticks "+columns+";"+fill)
	}
	var ours, theirs best
	for i := 0; i < b.rounds && err == nil; i++ {
		var want, got answer
		want, err = d.run("CREATE OR REPLACE TABLE o AS SELECT k, "+strings.Join(windows, ", ")+" FROM ticks QUALIFY "+kept, check)
		if err != nil {
			break
		}
		theirs.add(want.Took)
		start := time.Now()
		_, err = c.run(ctx, "CREATE ENGINE e ON ticks INTO o WITH (key = 'k', start = 0) AS SELECT "+strings.Join(metrics, ", ")+" WHERE "+kept)
		for err == nil && (got.Rows == nil || got.Rows[0][0] != "0") {
			time.Sleep(20 * time.Millisecond)
			got, err = c.run(ctx, "SELECT lag FROM system.engines WHERE error IS NULL UNION ALL SELECT 0")
		}
		if err == nil {
			got, err = c.run(ctx, check+"; DROP ENGINE e; DROP STREAM o")
		}
		ours.add(time.Since(start))
		if err == nil {
			err = sameRows(got.Rows, want.Rows)
		}
	}
	if err == nil {
		b.record(figure{
			name: fmt.Sprint("20 metrics over 4,000 keys and a million rows, storing 1 row in ", oneIn), hyades: duration(ours.time), baseline: duration(theirs.time),
			ratio: ratio(ours.time, theirs.time), target: float64(min(1, oneIn-1)),
		})
	}
	return err
}

// push times rows from their acknowledgement to a subscriber of an engine's output, at ten rows every 10 ms.
func (b *bench) push(ctx context.Context) error {
	c, err := b.startCluster(ctx, 1)
	if err != nil {
		return err
	}
	defer c.close()
	_, err = c.run(ctx, "CREATE TABLE plain (n int); CREATE STREAM s (k int, x float8); CREATE ENGINE e ON s INTO o WITH (key = 'k') AS SELECT mavg(x, 3) AS mean")
	if err != nil {
		return err
	}
	commit, err := c.median(ctx, 500, func() (string, string) { return "INSERT INTO plain VALUES (1) RETURNING n", "1" })
	if err != nil {
		return err
	}
	reader, err := c.connect(ctx, 0, "off")
	if err != nil {
		return err
	}
	defer reader.close()
	const every, size = 10 * time.Millisecond, 10
	batches := int(b.spell / every)
	acknowledged, received := make([]time.Time, batches), make([]time.Time, batches)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		rows := reader.conn.ExecParams(ctx, fmt.Sprint("SUBSCRIBE o FROM 0 LIMIT ", batches*size), nil, nil, nil, nil)
		for rows.NextRow() {
			offset, _ := strconv.Atoi(string(rows.Values()[0]))
			received[offset/size] = time.Now()
		}
		_, err := rows.Close()
		return err
	})
	group.Go(func() (err error) {
		ticks := time.Tick(every)
		for i := 0; i < batches && err == nil; i++ {
			<-ticks
			_, err = c.run(ctx, "INSERT INTO s VALUES (0, 1)"+strings.Repeat(fmt.Sprintf(", (%d, 2.5)", i%100), size-1))
			acknowledged[i] = time.Now()
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	delays := make([]time.Duration, batches)
	for i := range delays {
		delays[i] = received[i].Sub(acknowledged[i])
	}
	slices.Sort(delays)
	p99 := delays[batches*99/100]
	b.record(figure{name: "p99 from an append to an engine's subscriber, against a commit", hyades: duration(p99), baseline: duration(commit), ratio: ratio(p99, commit), target: 10})
	return nil
}
