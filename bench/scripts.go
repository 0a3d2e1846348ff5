package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"time"

	"hyades/internal/base/quote"
)

// script returns the best time of some Starlark, at a prompt so that its process has started before.
func (b *bench) script(ctx context.Context, c *cluster, source string) (time.Duration, error) {
	var took best
	for range b.rounds + 1 {
		a, err := c.run(ctx, "RUN SCRIPT "+quote.String(source)+" WITH (prompt)")
		if err != nil {
			return 0, err
		}
		took.add(a.Took)
	}
	return took.time, nil
}

func (b *bench) scripts(ctx context.Context) error {
	c, err := b.startCluster(ctx, 2, "--threads", "1")
	if err != nil {
		return err
	}
	defer c.close()
	for i, n := range c.Nodes {
		if out, err := exec.CommandContext(ctx, "taskset", "--all-tasks", "--cpu-list", "--pid", strconv.Itoa(i), strconv.Itoa(n.Process.Process.Pid)).CombinedOutput(); err != nil {
			return fmt.Errorf("pin a node: %w: %s", err, out)
		}
	}
	return errors.Join(b.groups(ctx, c), b.forks(ctx, c))
}

func (b *bench) groups(ctx context.Context, c *cluster) error {
	if _, err := c.run(ctx, "CREATE TABLE staff WITH (hash = 'id', copies = 1) AS SELECT id, id % 50 AS dept, id % 1000 AS pay FROM generate_series(1, 10000000) id"); err != nil {
		return err
	}
	var plain best
	for range 3 * b.rounds {
		a, err := c.run(ctx, "SELECT dept, count(*), sum(pay) FROM staff GROUP BY 1 ORDER BY 1")
		if err != nil {
			return err
		}
		plain.add(a.Took)
	}
	took, err := b.script(ctx, c, `if table("staff").cursor().groups("dept", n="count(*)", pay="sum(pay)").column("n") != [200000] * 50: fail()`)
	if err == nil {
		b.record(figure{name: "groups against the same SQL", hyades: duration(took), baseline: duration(plain.time), ratio: ratio(took, plain.time), target: 1.1})
	}
	return err
}

func (b *bench) forks(ctx context.Context, c *cluster) (err error) {
	const spin = `
def spin(n):
    for i in range(1500000): n += i & 3
    return n
if fork(spin, range(16), nodes=nodes()[:%d]) != list(range(2250000, 2250016)): fail()`
	var took [2]time.Duration
	for i := range took {
		took[i], err = b.script(ctx, c, fmt.Sprintf(spin, i+1))
		if err != nil {
			return err
		}
	}
	b.record(figure{name: "speed-up of CPU-bound tasks on two pinned nodes", hyades: duration(took[1]), baseline: duration(took[0]), ratio: ratio(took[0], took[1]), target: 1.8, atLeast: true})
	const tasks = 10_000
	empty, err := b.script(ctx, c, fmt.Sprintf("if len(fork(lambda n: None, range(%d))) != %[1]d: fail()", tasks))
	if err != nil {
		return err
	}
	trip, err := c.median(ctx, 1000, func() (string, string) { return "SELECT 1", "1" })
	if err == nil {
		b.record(figure{name: "one of 10,000 empty tasks, against SELECT 1", hyades: (empty / tasks).String(), baseline: trip.String(), ratio: ratio(empty/tasks, trip), target: 1})
	}
	return err
}
