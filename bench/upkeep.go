package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// until repeats a statement until it gives a value, or any if that is empty.
func (s session) until(ctx context.Context, statement, want string, pause time.Duration) error {
	for start := time.Now(); ; time.Sleep(pause) {
		a, err := s.run(ctx, statement)
		if err == nil && (want == "" || a.Rows[0][0] == want) {
			return nil
		}
		if ctx.Err() != nil || time.Since(start) > 5*time.Minute {
			return errors.Join(fmt.Errorf("%s never gave %q", statement, want), err)
		}
	}
}

// failover kills the leader, and times a write and a read through another node. The worst round counts.
func (b *bench) failover(ctx context.Context) error {
	var worst time.Duration
	for range b.rounds {
		took, err := b.killLeader(ctx)
		worst = max(worst, took)
		if err != nil {
			return err
		}
	}
	b.record(figure{name: "a write and a read after the leader is killed", hyades: duration(worst), baseline: "5 s", ratio: ratio(worst, 5*time.Second), target: 1})
	return nil
}

func (b *bench) killLeader(ctx context.Context) (time.Duration, error) {
	c, err := b.startCluster(ctx, 3)
	if err != nil {
		return 0, err
	}
	defer c.close()
	a, err := c.run(ctx, "SELECT substr(name, 2) FROM system.nodes WHERE leader; CREATE TABLE t WITH (hash = 'k') AS SELECT k FROM generate_series(1, 1000) k")
	if err != nil {
		return 0, err
	}
	leader, _ := strconv.Atoi(a.Rows[0][0])
	s, err := c.connect(ctx, leader%3, "off")
	if err != nil {
		return 0, err
	}
	defer s.close()
	start := time.Now()
	err = errors.Join(c.Nodes[leader-1].Process.Process.Kill(), s.until(ctx, "DELETE FROM t WHERE k > 900", "", 0), s.until(ctx, "SELECT count(*) FROM t", "900", 0))
	return time.Since(start), err
}

// move compares loading TPC-H into one node with a second node's fetching all of it.
func (b *bench) move(ctx context.Context) error {
	t, err := b.tpch(ctx, b.scale)
	if err != nil {
		return err
	}
	c, err := b.startCluster(ctx, 1)
	if err != nil {
		return err
	}
	defer c.close()
	loading, err := t.loadInto(ctx, c, t.Tables, true)
	if err != nil {
		return err
	}
	c.stop()
	c.config.Nodes = 2
	start := time.Now()
	if err := c.start(ctx); err != nil {
		return err
	}
	const ready = "SELECT count(*) FILTER (WHERE node = 'n2' AND state = 'ready') = count(*) FILTER (WHERE node = 'n1') FROM system.zones"
	if err := c.until(ctx, ready, "t", 500*time.Millisecond); err != nil {
		return err
	}
	moving := time.Since(start)
	b.record(figure{name: fmt.Sprintf("rate of copying TPC-H %g to a new node, against loading it", b.scale), hyades: duration(moving), baseline: duration(loading), ratio: ratio(loading, moving), target: 0.5, atLeast: true})
	return nil
}

func residentBytes(pid int) (int64, error) {
	statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	if err != nil {
		return 0, err
	}
	pages, err := strconv.ParseInt(strings.Fields(string(statm))[1], 10, 64)
	return pages * int64(os.Getpagesize()), err
}

// idle measures the busiest of three nodes that hold twenty tables, and have no clients.
func (b *bench) idle(ctx context.Context) error {
	c, err := b.startCluster(ctx, 3)
	if err != nil {
		return err
	}
	defer c.close()
	for i := range 20 {
		if _, err := c.run(ctx, fmt.Sprintf("CREATE TABLE t%d WITH (hash = 'k') AS SELECT k FROM generate_series(1, 1000) k", i)); err != nil {
			return err
		}
	}
	time.Sleep(b.spell)
	before, err := c.cpuTimes()
	if err != nil {
		return err
	}
	time.Sleep(2 * b.spell)
	after, err := c.cpuTimes()
	if err != nil {
		return err
	}
	var share float64
	var resident int64
	for i, n := range c.Nodes {
		bytes, err := residentBytes(n.Process.Process.Pid)
		if err != nil {
			return err
		}
		share, resident = max(share, ratio(after[i]-before[i], 2*b.spell)), max(resident, bytes)
	}
	b.record(figure{name: "an idle node's share of a core", hyades: fmt.Sprintf("%.1f%%", 100*share), baseline: "2%", ratio: share / 0.02, target: 1})
	b.record(figure{name: "an idle node's memory", hyades: megabytes(resident), baseline: "250 MB", ratio: ratio(resident, 250e6), target: 1})
	return nil
}
