package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hyades/test/cluster"
)

func TestDamagedFilesAreFetchedAgain(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3, "--keep-log", "1ms")
	conn := c.Nodes[0].Connect(t)
	createPair(t, conn)
	const rows = 300_000
	onPair(t, conn, "INSERT INTO %s SELECT k::bigint * 7919 % 300007, 1 FROM generate_series(1, 300000) k")
	damage := func(n *cluster.Node, flags ...string) {
		must(t, n.Stop())
		for _, path := range n.TableFiles(t) {
			data, err := os.ReadFile(path)
			must(t, err)
			for at := 13_000; at < len(data); at += 1 << 16 {
				data[at] ^= 0x10
			}
			must(t, os.WriteFile(path, data, 0o600))
		}
		n.Flags = append([]string{"--data", n.Dir}, flags...)
		n.Launch(t)
		n.AwaitReady(t)
	}
	damage(c.Nodes[1])
	wantPair(t, c.Nodes, rows, rows)
	awaitHealthy(t, c)

	// No query reads these files, so only a check can find what is done to them.
	flip := func(n *cluster.Node) {
		must(t, n.Stop()) // which checkpoints
		n.Restart(t)
		awaitHealthy(t, c)
		for _, path := range n.TableFiles(t) {
			cluster.FlipByte(t, path, 0.5)
		}
	}
	flip(c.Nodes[2])
	if o := (cliUser{t: t, url: c.Nodes[0].URL()}).run("", "sql", "-c", "CHECK CLUSTER"); o.code != 0 || strings.Count(o.complaints, "damaged on node n3") != 2 {
		t.Fatalf("%+v", o)
	}
	awaitHealthy(t, c)
	for _, path := range c.Nodes[1].TableFiles(t) {
		must(t, os.Remove(path))
	}
	cluster.Eventually(t, "missing files to be noticed", func() error {
		if len(c.Nodes[1].TableFiles(t)) < 2 {
			return os.ErrNotExist
		}
		return nil
	})
	awaitHealthy(t, c)

	for _, n := range c.Nodes {
		must(t, n.Stop())
		n.Flags = []string{"--data", n.Dir, "--scrub-every", "2s"}
		n.Launch(t)
		n.AwaitReady(t)
	}
	flip(c.Nodes[2])
	cluster.Eventually(t, "the scrub", func() error { return wantMetric(t, c.Nodes[2], "hyades_repairs_total", 2) })
	awaitHealthy(t, c)
	c.Nodes[0].Kill()
	wantPair(t, c.Nodes[1:], rows, rows)
	cluster.Eventually(t, "the damaged files to go", func() error {
		if left, _ := filepath.Glob(filepath.Join(c.Nodes[2].Dir, "tables", "*.damaged")); len(left) > 0 {
			return os.ErrExist
		}
		return nil
	})
}

func TestRecoverFoundsAClusterFromOneSurvivor(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 3)
	survivor, u := c.Nodes[1], cliUser{t: t}
	conn := survivor.Connect(t)
	createPair(t, conn)
	mustExec(t, conn, "CREATE UNIQUE INDEX by_v ON hashed (v)")
	onPair(t, conn, "INSERT INTO %s SELECT k, k FROM generate_series(1, 20000) k")
	onPair(t, conn, "DELETE FROM %s WHERE k <= 10")
	held := queryText(t, conn, "SELECT sum(row_count) FROM system.zones WHERE node = 'n2' AND table_name = 'hashed'")
	u.fails("in use by another process", "recover", "--data", survivor.Dir)
	u.fails("not a node's data directory", "recover", "--data", t.TempDir())
	survivor.Kill()

	o := u.run("", "recover", "--data", survivor.Dir)
	if o.code != 1 || !strings.Contains(o.out, `Table "hashed" loses the rows of 4 of its 12 zones`) || strings.Contains(o.out, "whole\"") || !strings.Contains(o.complaints, "--yes") {
		t.Fatalf("%+v", o)
	}
	survivor.Restart(t) // still a member, since nothing was changed
	awaitHealthy(t, c)
	survivor.Kill()

	u.ok("recover", "--yes", "--data", survivor.Dir)
	survivor.Restart(t)
	conn = survivor.Connect(t)
	wantText(t, conn, "SELECT name, voter FROM system.nodes", "n2|t")
	wantText(t, conn, "SELECT (SELECT count(*) FROM whole), count(*) FROM hashed", "19990|"+held)
	wantText(t, conn, "SELECT sum(row_count) FROM system.zones WHERE table_name = 'by_v'", held)
	mustExec(t, conn, "INSERT INTO hashed SELECT k, k FROM generate_series(11, 20000) k ON CONFLICT DO NOTHING")

	// The old cluster goes on unharmed, and the new one grows.
	const sum = 20000*20001/2 - 55
	wantPair(t, others(c, survivor), 19990, sum)
	for _, n := range others(c, survivor) {
		n.Kill()
	}
	c.Nodes = []*cluster.Node{survivor}
	joiner := c.Add(t, "--name", "joiner")
	awaitText(t, conn, "SELECT count(*) FROM system.zones WHERE node = 'joiner' AND state = 'ready'", "36")
	awaitHealthy(t, c)
	wantPair(t, []*cluster.Node{joiner}, 19990, sum)
}
