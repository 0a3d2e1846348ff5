package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"hyades/test/postgres"
)

// connections measures what a node's memory grows by with 500 clients that have each run a query, over TLS.
func (b *bench) connections(ctx context.Context) error {
	c, err := b.startCluster(ctx, 1)
	if err != nil {
		return err
	}
	defer c.close()
	pid := c.Nodes[0].Process.Process.Pid
	before, err := residentBytes(pid)
	for i := 0; err == nil && i < 500; i++ {
		var s session
		s, err = c.connect(ctx, 0, "on")
		if err == nil {
			defer s.close()
			_, err = s.run(ctx, "SELECT 1")
		}
	}
	if err != nil {
		return err
	}
	after, err := residentBytes(pid)
	b.record(figure{name: "memory for 500 idle connections", hyades: megabytes(after - before), baseline: "200 MB", ratio: ratio(after-before, 200e6), target: 1})
	return err
}

var pgbenchRate = regexp.MustCompile(`tps = ([\d.]+)`)

// cached has pgbench repeat an aggregate that is in the result cache, and on PostgreSQL only SELECT 1.
func (b *bench) cached(ctx context.Context) error {
	bin, err := postgres.Find()
	if err != nil {
		return err
	}
	return b.besidePostgres(ctx, "a cached query against SELECT 1, 8 connections", map[int]float64{1: 0.5}, func(conn *pgx.Conn, urls []string, hyades bool) (float64, error) {
		query := "SELECT 1"
		if hyades {
			query = "SELECT k % 5 AS part, count(*), sum(k) FROM facts WHERE k > 10 GROUP BY 1 ORDER BY 1"
			if _, err := conn.Exec(ctx, "CREATE TABLE facts AS SELECT k FROM generate_series(1, 1000000) k"); err != nil {
				return 0, err
			}
		}
		pgbench := exec.CommandContext(ctx, filepath.Join(bin, "pgbench"), "-n", "-c", "8", "-T", fmt.Sprint(int(b.spell.Seconds())), "-f", "-", urls[0])
		pgbench.Stdin = strings.NewReader(query)
		out, err := pgbench.CombinedOutput()
		rate := pgbenchRate.FindSubmatch(out)
		if err != nil || rate == nil {
			return 0, fmt.Errorf("pgbench: %s", out)
		}
		return strconv.ParseFloat(string(rate[1]), 64)
	})
}
