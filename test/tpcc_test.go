package test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"hyades/bench/tpcc"
	"hyades/test/cluster"
)

// keepRunning calls step on a connection to a node until ctx ends, connecting again after
// each error. An error other than that of a node being down fails the test.
func keepRunning(ctx context.Context, t *testing.T, url string, step func(*pgx.Conn) error) {
	for ctx.Err() == nil {
		conn, err := pgx.Connect(ctx, url)
		if err != nil {
			cluster.Breathe()
			continue
		}
		for err == nil && ctx.Err() == nil {
			err = step(conn)
		}
		if state := sqlState(err); err != nil && !conn.IsClosed() && state != "57P03" && state != "08007" {
			t.Error(err)
			cluster.Breathe()
		}
		_ = conn.Close(t.Context())
	}
}

// awaitMore waits until a counter has grown by n.
func awaitMore(t *testing.T, counter *atomic.Int64, n int64) {
	t.Helper()
	goal := counter.Load() + n
	cluster.Eventually(t, "the workload to go on", func() error {
		if counter.Load() < goal && !t.Failed() {
			return errors.New("it has stalled")
		}
		return nil
	})
}

func TestTPCCStaysConsistentThroughAKill(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3)
	conn := c.Nodes[1].Connect(t)
	size := tpcc.Size{Warehouses: 2, Items: 500, Customers: 30}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	check(tpcc.Load(t.Context(), conn, size, true))
	ctx, stop := context.WithCancel(t.Context())
	var terminals sync.WaitGroup
	defer terminals.Wait()
	defer stop()
	var orders atomic.Int64
	for i, n := range c.Nodes {
		terminal := tpcc.Terminal{Size: size, Warehouse: i%size.Warehouses + 1, Rand: rand.New(rand.NewPCG(1, uint64(i)))}
		terminals.Go(func() {
			keepRunning(ctx, t, n.URL(), func(conn *pgx.Conn) error {
				ordered, err := terminal.Next(t.Context(), conn)
				if ordered {
					orders.Add(1)
				}
				return err
			})
		})
	}
	for _, event := range []func(){c.Nodes[0].Kill, func() { c.Nodes[0].Restart(t) }, stop} {
		awaitMore(t, &orders, 12)
		check(tpcc.Check(t.Context(), conn))
		event()
	}
	terminals.Wait()
	for _, n := range c.Nodes {
		check(tpcc.Check(t.Context(), n.Connect(t)))
	}
	// The killed node may have committed one order that it could not acknowledge.
	stored, _ := strconv.ParseInt(queryText(t, conn, "SELECT count(*) FROM orders WHERE o_id > 30"), 10, 64)
	if extra := stored - orders.Load(); extra < 0 || extra > 1 {
		t.Errorf("%d orders are stored, and %d were acknowledged", stored, orders.Load())
	}
	mustExec(t, conn, "DELETE FROM order_line WHERE ol_o_id = 1 AND ol_number = 1")
	if err := tpcc.Check(t.Context(), conn); err == nil || !strings.Contains(err.Error(), "condition 4 fails") {
		t.Errorf("the check missed lost order lines: %v", err)
	}
}
