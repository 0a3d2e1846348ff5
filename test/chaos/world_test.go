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

const nodeMemory = "512MB"

var errNotYet = errors.New("not yet")

// world is a cluster of three to five nodes, and the means to harm it.
type world struct {
	t       *testing.T
	rng     *rand.Rand
	cluster *cluster.Cluster
	network network
	sources string
	load    *load
	flipped map[*cluster.Node]bool // may have damage that has not been found
	// second is the round's second fault, until it strikes.
	second func()

	mu    sync.Mutex
	nodes []*cluster.Node // the members
}

func newWorld(t *testing.T, rng *rand.Rand) *world {
	w := &world{t: t, rng: rng, cluster: cluster.Start(t, 0), network: newNetwork(t), sources: t.TempDir(), flipped: map[*cluster.Node]bool{}}
	for range 3 {
		w.add()
	}
	w.load = startLoad(w)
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
	n.Flags = []string{"--data", n.Dir, "--listen", n.Address(), "--name", n.Name, "--memory", nodeMemory, "--keep-log", "2s", "--scrub-every", "30s", "--source-dir", w.sources}
	for _, other := range w.except(n) {
		n.Flags = append(n.Flags, "--join", other.Address())
	}
	n.Launch(w.t)
	n.AwaitReady(w.t)
}

// play injects a round's faults, and waits until the cluster has recovered.
func (w *world) play(r round) (description string) {
	if slices.ContainsFunc(r, func(k kind) bool { return k.has(shortage) }) {
		w.load.expectShortage(time.Now().Add(time.Hour))
		defer func() { w.load.expectShortage(time.Now()) }()
	}
	victim := w.pick()
	description = fmt.Sprintf("%s (%s)", r[0].name, victim.Name)
	if len(r) == 2 {
		w.second = func() {
			candidates := w.members()
			if r[0].has(takesNode) {
				candidates = w.except(victim)
			}
			other := candidates[w.rng.IntN(len(candidates))]
			description += fmt.Sprintf(" with %s (%s)", r[1].name, other.Name)
			r[1].inject(w, other)
		}
	}
	r[0].inject(w, victim)
	if w.second != nil {
		w.t.Fatalf("%s left no moment for a second fault", description)
	}
	if !r.promisesService() {
		w.load.excuseOutages()
	}
	w.settle()
	w.awaitNone("SELECT node FROM system.sessions WHERE user_name = 'guest'") // a shortage lasts as long as they do
	return description
}

// overlap injects the round's second fault, if one is due.
func (w *world) overlap() {
	second := w.second
	w.second = nil
	if second != nil {
		second()
	}
}

// hold lets a fault last: for as long as the round's second fault does, if one is due.
func (w *world) hold() {
	if w.second == nil {
		w.linger()
	}
	w.overlap()
}

// linger lets some time pass, sometimes more than a lease.
func (w *world) linger() { time.Sleep(time.Duration(500+w.rng.IntN(4500)) * time.Millisecond) }

func (w *world) ask(n *cluster.Node, statement string) (rows string, warned bool, err error) {
	ctx, cancel := context.WithTimeout(w.t.Context(), cluster.Timeout)
	defer cancel()
	c, err := connect(ctx, n, admin)
	if err != nil {
		return "", false, err
	}
	defer c.close()
	values, err := c.run(ctx, statement)
	return fmt.Sprintf("%s", values), c.dated, err
}

func (w *world) define(statement string) {
	if _, _, err := w.ask(w.members()[0], statement); err != nil {
		w.t.Fatalf("%s: %v", statement, err)
	}
}

// query tries until a statement succeeds, since another fault may be in force.
func (w *world) query(statement string) (rows string) {
	cluster.Eventually(w.t, statement, func() (err error) {
		rows, _, err = w.ask(w.members()[0], statement)
		return err
	})
	return rows
}

func (w *world) peakMemory() (peak int64) {
	for _, n := range w.members() {
		peak = max(peak, n.PeakMemory(w.t))
	}
	return peak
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

// settle waits until every zone has all its copies, because the next round may destroy one.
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
