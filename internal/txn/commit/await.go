package commit

import (
	"context"
	"errors"
	"sync"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/replica"
	"hyades/internal/storage/store"
)

// A copy has applyTimeout, and a little more for each row, to apply a commit.
const (
	applyTimeout = 3 * time.Second
	applyPerRow  = 2 * time.Microsecond
)

var errLate = errors.New("the copy is late")

// awaitCopies waits until the live copies have applied a commit. It is durable already, so this only
// keeps writers from outrunning the copies.
func (c *Committer) awaitCopies(ctx context.Context, revision schema.Revision, writes []*write) {
	s := c.cfg.Catalog.Latest()
	commit := replica.Commit{Revision: revision}
	nodes := map[schema.NodeID]bool{}
	timeout := applyTimeout
	for _, w := range writes {
		t := s.TableByGeneration(w.table.Generation)
		if t == nil {
			continue
		}
		commit.Generations = append(commit.Generations, t.Generation)
		timeout += applyPerRow * time.Duration(w.total[store.Added]+w.total[store.Ended])
		m := s.Placement(t)
		for _, zone := range w.change.Zones {
			for _, node := range m.Ready(zone.Zone) {
				nodes[node] = true
			}
		}
	}
	var waiting sync.WaitGroup
	defer waiting.Wait()
	for id := range nodes {
		if node, _ := s.Node(id); node.Alive && !node.Stale && !node.Full {
			waiting.Go(func() { c.awaitNode(ctx, s, node, commit, timeout) })
		}
	}
}

// awaitNode marks a node stale if it is late or says that it lags. Nobody then waits for it, until
// the controller sees that it has caught up.
func (c *Committer) awaitNode(ctx context.Context, s *catalog.Snapshot, node catalog.Node, commit replica.Commit, timeout time.Duration) {
	wait, cancel := context.WithTimeoutCause(ctx, timeout, errLate)
	defer cancel()
	applied, err := replica.AwaitCall.Do(wait, c.cfg.Mesh, node.ID, commit)
	if errors.Is(err, errLate) || err == nil && !applied {
		c.cfg.Log.Warn("a node is behind; writes no longer wait for it", "peer", node.Name)
		txn := c.cfg.Catalog.Begin(s)
		txn.SetStale(node.ID, true)
		_, _ = c.cfg.Catalog.Apply(ctx, txn) // or else the next commit tries
	}
}
