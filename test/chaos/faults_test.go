package chaos

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"hyades/internal/base/fault"
	"hyades/test/cluster"
)

func (w *world) kill(n *cluster.Node) {
	n.Kill()
	w.hold()
	n.Relaunch(w.t)
}

func (w *world) crash(n *cluster.Node) {
	steps := []fault.Step{fault.ChunkStaged, fault.Applying, fault.PieceApplied, fault.Applied}
	if slices.Index(w.members(), n) < 3 { // it has clients
		steps = append(steps, fault.Validated, fault.Committed, fault.Acknowledging)
	}
	n.Arm(w.t, steps[w.rng.IntN(len(steps))], fault.Crash)
	_ = n.Wait()
	w.kill(n)
}

// failWrites has some of a node's engine commits report failure, as they do when memory runs out.
func (w *world) failWrites(n *cluster.Node) {
	for range 5 {
		n.Arm(w.t, fault.EngineCommitted, fault.Fail)
		cluster.Eventually(w.t, "an engine write on "+n.Name, func() error {
			if !n.Fired(fault.EngineCommitted) {
				return errNotYet
			}
			return nil
		})
	}
	w.overlap()
}

func (w *world) killAll(*cluster.Node) { w.restart(w.members()) }

func (w *world) pause(n *cluster.Node) {
	n.Pause()
	w.hold()
	n.Resume()
}

func (w *world) partition(n *cluster.Node, from []*cluster.Node, bothWays bool) {
	for _, other := range from {
		w.network.cut(other, n)
		if bothWays {
			w.network.cutBack(n, other)
		}
	}
	w.linger()
	w.hold()
	w.network.heal()
}

func (w *world) wipe(n *cluster.Node) {
	n.Kill()
	must(w.t, os.RemoveAll(n.Dir))
	w.join(n)
	w.overlap()
}

func (w *world) flip(n *cluster.Node) {
	// Every zone can have its copies before a node that has just joined is given any.
	cluster.Eventually(w.t, n.Name+" to hold the replicated table", func() error {
		if w.query("SELECT DISTINCT node FROM system.zones WHERE table_name = 'appends' AND node = '"+n.Name+"'") == "[]" {
			return errors.New("it has no copy")
		}
		return nil
	})
	w.settle()
	w.flipped[n] = true
	stopped := w.rng.IntN(2) == 0
	if stopped {
		n.Kill() // so that it has nothing in memory
	}
	files := n.TableFiles(w.t)
	for range 3 {
		cluster.FlipByte(w.t, files[w.rng.IntN(len(files))], w.rng.Float64())
	}
	if stopped {
		n.Restart(w.t)
	}
	w.hold()
	w.awaitNone("CHECK CLUSTER")
}

// fill takes all but a little of the node's disk, as another program would, and requires that it still reads.
func (w *world) fill(n *cluster.Node) {
	// Other tables can do without this node.
	w.query("CREATE TABLE IF NOT EXISTS probe (k int) WITH (hash = 'k', copies = 1)")
	defer w.query("DROP TABLE IF EXISTS probe")
	disk := w.network.(*bridge)
	disk.resize(n, 384<<20) // or filling it would take gigabytes of memory
	defer disk.resize(n, diskRoom)
	path := filepath.Join(filepath.Dir(n.Dir), "filler")
	f, err := os.Create(path)
	must(w.t, err)
	var room syscall.Statfs_t
	must(w.t, syscall.Statfs(path, &room))
	for left, block := int64(room.Bavail)*int64(room.Bsize)-int64(1+w.rng.IntN(60))<<20, make([]byte, 1<<20); left > 0 && err == nil; left -= 1 << 20 { //nolint:unconvert // the types differ between systems
		_, err = f.Write(block)
	}
	must(w.t, f.Close())
	cluster.Eventually(w.t, "writes to be refused", func() error {
		if _, _, err := w.ask(n, "INSERT INTO probe SELECT generate_series(1, 100)"); err == nil || !strings.Contains(err.Error(), "53100") {
			return errors.Join(errNotYet, err)
		}
		return nil
	})
	w.linger()
	_, _, err = w.ask(n, "SELECT count(*) FROM loads, accounts")
	must(w.t, err)
	w.overlap()
	must(w.t, os.Remove(path))
	w.load.excuseWrites() // a zone with a copy on a full disk may refuse them
}

func (w *world) enlarge(*cluster.Node) {
	w.grow()
	w.overlap()
}

func (w *world) retire(n *cluster.Node) { w.remove(n, w.overlap) }

func (w *world) grow() {
	if len(w.members()) == 5 {
		w.remove(w.pick(), func() {})
		w.settle()
	}
	w.add()
}

func (w *world) remove(n *cluster.Node, meanwhile func()) {
	if len(w.members()) == 3 {
		w.add()
		w.settle()
	}
	if w.rng.IntN(2) == 0 {
		n.Kill()
	}
	meanwhile()
	rest := w.except(n)
	cluster.Eventually(w.t, "the removal of "+n.Name, func() error {
		if _, _, err := w.ask(rest[0], "REMOVE NODE '"+n.Name+"'"); err != nil && !strings.Contains(err.Error(), "does not exist") {
			return err
		}
		return nil
	})
	n.Kill()
	must(w.t, os.RemoveAll(n.Dir))
	w.mu.Lock()
	defer w.mu.Unlock()
	w.nodes = rest
}

// killDirector kills the leader, whose controller directs the moves to a node that has just joined.
func (w *world) killDirector(*cluster.Node) {
	w.grow()
	var leader string
	cluster.Eventually(w.t, "a move", func() error {
		leader = w.query("SELECT name FROM system.nodes WHERE leader")
		if leader == "[]" || w.query(
			"SELECT 1 FROM system.zones WHERE node = '"+w.members()[len(w.members())-1].Name+"' LIMIT 1") == "[]" {
			return errNotYet
		}
		return nil
	})
	members := w.members()
	w.kill(members[slices.IndexFunc(members, func(n *cluster.Node) bool { return leader == "[["+n.Name+"]]" })])
}
