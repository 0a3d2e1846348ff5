package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"hyades/test/cluster"
)

// The shortages are caused by the user guest, whose own statements may fail in any way. Everyone else must be served.

// hogs each want more memory than a node has.
var hogs = []string{
	"SELECT cardinality(array_agg(repeat(v, 40))) FROM big",
	"SELECT length(string_agg(repeat(v, 40), '' ORDER BY v)) FROM big",
	"SELECT count(DISTINCT repeat(v, 40)) FROM big",
	"SELECT count(*) FROM big a JOIN big b ON repeat(a.v, 30) = repeat(b.v, 30)",
	"SELECT max(length(repeat('x', 1000000 + id))) FROM big",
}

func sorted(rows int) string {
	return fmt.Sprintf("SELECT id, repeat(v, 10) FROM big WHERE id <= %d ORDER BY v", rows)
}

// guests are the clients of a shortage.
type guests struct {
	w       *world
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

func (w *world) inviteGuests() *guests {
	g := &guests{w: w}
	g.ctx, g.stop = context.WithCancel(w.t.Context())
	w.t.Cleanup(g.dismiss)
	return g
}

// dismiss ends the clients without a goodbye.
func (g *guests) dismiss() {
	g.stop()
	g.running.Wait()
}

// start runs a client, whose connection then stays open until it is dismissed.
func (g *guests) start(n *cluster.Node, act func(*client)) {
	var c *client
	cluster.Eventually(g.w.t, "a guest to connect to "+n.Name, func() (err error) {
		c, err = connect(g.ctx, n, guest)
		return err
	})
	g.running.Go(func() {
		defer c.close()
		act(c)
		<-g.ctx.Done()
	})
}

// endure lets a shortage last until a large write has been tried, and every table has been served.
func (w *world) endure(n *cluster.Node) {
	w.load.insertWide(n, largeInsert)
	w.hold()
	w.load.awaitService()
}

func (w *world) hog(n *cluster.Node) {
	g := w.inviteGuests()
	defer g.dismiss()
	for _, first := range w.rng.Perm(len(hogs))[:3] {
		g.start(n, func(c *client) {
			for i := first; g.ctx.Err() == nil && !c.IsClosed(); i++ {
				_, _ = c.run(g.ctx, hogs[i%len(hogs)])
				cluster.Breathe()
			}
		})
	}
	w.endure(n)
}

// idleCursors leaves seven cursors open on each node that has clients. Two large sorts would take most of its memory
// and five small ones the rest, so that the writes in between would run short at one step after another.
func (w *world) idleCursors(n *cluster.Node) {
	g := w.inviteGuests()
	defer g.dismiss()
	for i, rows := range []int{600_000, 300_000, 40_000, 40_000, 40_000, 40_000, 40_000} {
		var opening sync.WaitGroup
		for _, member := range w.members()[:3] {
			opening.Add(1)
			g.start(member, func(c *client) {
				defer opening.Done()
				ctx, cancel := context.WithTimeout(g.ctx, clientTimeout)
				defer cancel()
				_, _ = c.run(ctx, "BEGIN; DECLARE idle CURSOR FOR "+sorted(rows)+"; FETCH 1 FROM idle")
			})
		}
		opening.Wait()
		if i >= 2 && i < 5 {
			w.load.insertWide(n, largeInsert)
		}
	}
	w.endure(n)
}

// stall has clients stop in the middle of a result, a subscription, a transaction and a COPY. The
// last two never commit, so a reader that sees their rows reports a write that was never made.
func (w *world) stall(n *cluster.Node) {
	g := w.inviteGuests()
	defer g.dismiss()
	for _, statement := range []string{sorted(600_000), "TABLE big", "TABLE big", "TABLE tallies", "TABLE loads", "SUBSCRIBE events FROM OLDEST"} {
		g.start(n, func(c *client) { c.Exec(context.WithoutCancel(g.ctx), statement) })
	}
	g.start(n, func(c *client) {
		_, _ = c.run(g.ctx, "BEGIN; UPDATE accounts SET balance = balance + 1; INSERT INTO appends VALUES (-1)")
	})
	g.start(n, func(c *client) {
		_, _ = c.CopyFrom(g.ctx, io.MultiReader(strings.NewReader(loadText(-1)), stalledReader{g.ctx}), "COPY loads FROM STDIN")
	})
	w.endure(n)
}

type stalledReader struct{ ctx context.Context }

func (r stalledReader) Read([]byte) (int, error) {
	<-r.ctx.Done()
	return 0, r.ctx.Err()
}

// fewDescriptors starts a node under a low limit on open files, and takes what is left with idle
// connections. The node may refuse to start, or stop. It must not take its intact files for damaged ones.
func (w *world) fewDescriptors(n *cluster.Node) {
	setAside := func() []string {
		paths, err := filepath.Glob(filepath.Join(n.Dir, "tables", "*.damaged*"))
		must(w.t, err)
		return paths
	}
	before := setAside()
	limit := []int{48, 64, 128, 256}[w.rng.IntN(4)]
	usual := n.Wrapper
	n.Wrapper = append(slices.Clone(usual), "sh", "-c", fmt.Sprintf(`ulimit -n %d && exec "$@"`, limit), "sh")
	n.Relaunch(w.t)
	n.Wrapper = usual

	g := w.inviteGuests()
	g.running.Go(func() {
		for opened := 0; opened < limit && g.ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			conn, err := new(net.Dialer).DialContext(g.ctx, "tcp", n.Address())
			if err == nil {
				opened++
				context.AfterFunc(g.ctx, func() { _ = conn.Close() })
			}
		}
	})
	time.Sleep(2 * time.Second) // for it to open its files
	w.hold()
	g.dismiss()
	n.Kill()
	if after := setAside(); len(after) > len(before) && !w.flipped[n] {
		w.load.report(errors.New("intact files were set aside: " + strings.Join(after, " ")))
	}
	n.Relaunch(w.t)
}

// slowMove loses a node, whose copies the others then fetch at a rate that would take minutes.
func (w *world) slowMove(n *cluster.Node) {
	n.Kill()
	w.restart(w.except(n), "--move-rate", "100kB", "--replace-after", "1s")
	cluster.Eventually(w.t, "a move", func() error {
		rows, _, err := w.ask(w.except(n)[0], "SELECT 1 FROM system.zones WHERE state = 'joining' LIMIT 1")
		if err == nil && rows == "[]" {
			return errNotYet
		}
		return err
	})
	w.hold()
	w.load.awaitService()
	w.restart(w.members(), "--move-rate", "200MB", "--replace-after", "10m")
}

// restart kills some nodes, and starts them with flags that they then remember.
func (w *world) restart(nodes []*cluster.Node, flags ...string) {
	for _, n := range nodes {
		n.Kill()
	}
	for _, n := range nodes {
		n.Flags = append([]string{"--data", n.Dir}, flags...)
		n.Launch(w.t)
	}
}
