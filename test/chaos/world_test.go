package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"hyades/test/cluster"
)

var errNotYet = errors.New("not yet")

// world is a cluster of three to five nodes, and the means to harm it.
type world struct {
	t       *testing.T
	rng     *rand.Rand
	cluster *cluster.Cluster
	network network
	sources string

	mu    sync.Mutex
	nodes []*cluster.Node // the members
}

func newWorld(t *testing.T, rng *rand.Rand) *world {
	w := &world{t: t, rng: rng, cluster: cluster.Start(t, 0), network: newNetwork(t), sources: t.TempDir()}
	for range 3 {
		w.add()
	}
	return w
}

func (w *world) members() []*cluster.Node {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.nodes)
}

func (w *world) except(n *cluster.Node) []*cluster.Node {
	return slices.DeleteFunc(w.members(), func(other *cluster.Node) bool { return other == n })
}

func (w *world) pick() *cluster.Node { return w.members()[w.rng.IntN(len(w.members()))] }

func (w *world) add() {
	n := w.cluster.NewNode(w.t)
	w.network.attach(n)
	w.join(n)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.nodes = append(w.nodes, n)
}

// join starts a node whose directory is empty. The log is kept briefly, so that nodes must also catch up without it.
func (w *world) join(n *cluster.Node) {
	n.Flags = []string{"--data", n.Dir, "--listen", n.Address(), "--name", n.Name, "--memory", "1GB", "--keep-log", "2s", "--scrub-every", "30s", "--source-dir", w.sources}
	for _, other := range w.except(n) {
		n.Flags = append(n.Flags, "--join", other.Address())
	}
	n.Launch(w.t)
	n.AwaitReady(w.t)
}

// hold lets a fault last, sometimes for longer than a lease.
func (w *world) hold() { time.Sleep(time.Duration(500+w.rng.IntN(5500)) * time.Millisecond) }

func (w *world) ask(n *cluster.Node, statement string) (rows string, warned bool, err error) {
	ctx, cancel := context.WithTimeout(w.t.Context(), cluster.Patience)
	defer cancel()
	c, err := connect(ctx, n)
	if err != nil {
		return "", false, err
	}
	defer c.close()
	values, err := c.run(ctx, statement)
	return fmt.Sprintf("%s", values), c.dated, err
}

func (w *world) query(statement string) string {
	rows, _, err := w.ask(w.members()[0], statement)
	must(w.t, err)
	return rows
}

// awaitNone waits until a statement gives neither a row nor a warning.
func (w *world) awaitNone(statement string) {
	cluster.Eventually(w.t, statement, func() error {
		rows, warned, err := w.ask(w.members()[0], statement)
		if err == nil && (rows != "[]" || warned) {
			err = fmt.Errorf("%.1000s (warned: %v)", rows, warned)
		}
		return err
	})
}

// settle waits until every zone has all its copies, because two faults at once may take them all.
func (w *world) settle() {
	for _, n := range w.members() {
		n.AwaitReady(w.t)
	}
	w.awaitNone(`SELECT table_name || ' ' || zone || ' ' || state, node FROM system.zones WHERE state <> 'ready'
		UNION ALL SELECT 'unwell', name FROM system.nodes WHERE stale OR disk_full OR NOT alive OR NOT voter
		UNION ALL SELECT 'short', table_name FROM system.zones GROUP BY table_name, zone HAVING count(*) < 2`)
}

func (w *world) wantEqualCopies() {
	w.settle()
	if _, warned, err := w.ask(w.members()[0], "CHECK CLUSTER"); warned || err != nil {
		w.t.Errorf("the copies are not equal: %v", err)
	}
	for _, n := range w.cluster.Nodes {
		if n.Logged("differs from the others") {
			w.t.Errorf("%s found copies that differed", n.Name)
		}
	}
}
