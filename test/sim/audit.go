package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/replica"
	"hyades/internal/storage/store"
	"hyades/test/testnode"
)

// A commit's rows are durable in one of three places. While its record is in the log, they are in
// etcd if they came in the record, and on their holders if they were staged. Once the record has
// been truncated, they are on the copies that applied it. The audits look at the disks for the last two.

// convergenceTime is how long a healed cluster has to converge.
const convergenceTime = 5 * time.Minute

// durableCopies returns on how many disks a write must be. The loss of a disk may leave one.
func (w *world) durableCopies() int {
	if w.diskLost {
		return 1
	}
	return 2
}

// applied returns how far the node's disk has a zone.
func (n *node) applied(t *schema.Table, zone schema.Zone) schema.Revision {
	if n.process == nil {
		return n.ranges[t.Generation][zone].Applied
	}
	return n.process.Files.Ranges(t.Generation)[zone].Applied
}

// auditApplied checks that enough disks have the commits that are no longer in the log. It runs after every step.
func (w *world) auditApplied() {
	s, need := w.observer.Latest(), w.durableCopies()
	for _, t := range s.Tables() {
		truncated := s.Head(t.Generation).Revision
		if log := s.Log(t.Generation); len(log) > 0 {
			truncated = log[0].Previous
		}
		for _, entry := range s.Placement(t) {
			copies := 0
			for _, n := range w.nodes {
				if n.applied(t, entry.Zone) >= truncated {
					copies++
				}
			}
			if copies < need && truncated > entry.Since {
				w.violate(Durable, "the log of %s is truncated through revision %d, which zone %d has on %d disks; it is placed as %+v", t.Name, truncated, entry.Zone, copies, entry)
			}
		}
	}
}

// auditStaged checks that enough disks have the staged rows of every commit in the log. It runs after each acknowledgement.
func (w *world) auditStaged(ctx context.Context) {
	s, need := w.observer.Latest(), w.durableCopies()
	for _, t := range s.Tables() {
		for _, record := range s.Log(t.Generation) {
			for _, change := range record.Changes {
				for _, zone := range change.Zones {
					rows := stagedRows{t, record.Revision, change.Commit, zone}
					if change.Staged() && !w.onDisks(ctx, rows, need) {
						w.violate(Durable, "fewer than %d disks have the rows staged for %s zone %d at revision %d", need, t.Name, zone.Zone, record.Revision)
					}
				}
			}
		}
	}
}

// stagedRows is what a commit has staged in one zone.
type stagedRows struct {
	table    *schema.Table
	revision schema.Revision
	commit   schema.CommitID
	catalog.ZoneChange
}

func (w *world) onDisks(ctx context.Context, rows stagedRows, need int) bool {
	var behind []*node
	for _, n := range w.nodes {
		if n.applied(rows.table, rows.Zone) >= rows.revision {
			need--
		} else if !n.gone {
			behind = append(behind, n)
		}
	}
	for _, n := range behind {
		if need > 0 && n.holds(ctx, rows) {
			need--
		}
	}
	return need <= 0
}

// holds reports whether a node has staged rows. For one that cannot be asked, it takes the record's word.
func (n *node) holds(ctx context.Context, rows stagedRows) bool {
	listed := slices.Contains(rows.Holders, n.id)
	if n.process == nil {
		return listed
	}
	file := n.process.Files.Find(rows.table.Generation)
	if file == nil {
		return false
	}
	defer file.Release()
	counted, err := file.CountProvisional(ctx)
	if err != nil {
		return listed
	}
	applying := file.Unfinished()[rows.Zone] == rows.revision || n.applied(rows.table, rows.Zone) >= rows.revision
	return applying || counted.Staged[rows.commit][rows.Zone] == store.Tally{}.Plus(rows.ZoneChange)
}

// awaitConvergence reports whether the cluster comes to rest in time.
func (w *world) awaitConvergence() bool {
	for start := time.Now(); ; {
		dice := w.park(nil, "await convergence", 2*time.Second)
		if w.ctx.Err() != nil {
			return false
		}
		w.elect(dice)
		unrest := w.unrest()
		if unrest == "" {
			return true
		}
		if time.Since(start) > convergenceTime {
			w.violate(Live, "after %v, %s", convergenceTime, unrest)
		}
	}
}

// unrest names something that the cluster has yet to do, or returns "".
func (w *world) unrest() string {
	s := w.observer.Latest()
	for _, n := range w.nodes {
		member, isMember := s.Node(n.id)
		switch {
		case n.leaving && (isMember || !n.gone):
			return fmt.Sprintf("%s has not been removed", n.id)
		case n.leaving:
		case !member.Alive || member.Stale || !n.process.serving:
			return fmt.Sprintf("%s is down or stale", n.id)
		case len(n.process.Replica.Behind(s)) > 0:
			return fmt.Sprintf("%s is behind: %v", n.id, n.process.Replica.Behind(s))
		}
	}
	for _, t := range s.Tables() {
		if len(s.Log(t.Generation)) > 0 {
			return fmt.Sprintf("the log of %s has not been truncated", t.Name)
		}
		for _, entry := range s.Placement(t) {
			if ready := len(s.Placement(t).Ready(entry.Zone)); ready < 2 || ready < len(entry.Copies) {
				return fmt.Sprintf("%s zone %d has the copies %v", t.Name, entry.Zone, entry.Copies)
			}
		}
	}
	if len(s.Intents()) > 0 || len(s.FairnessLocks()) > 0 {
		return "intents or fairness locks remain"
	}
	return ""
}

// auditHealed checks that the cluster converges, that every node takes a write, and that every copy then has the model's rows.
func (w *world) auditHealed() {
	if !w.awaitConvergence() {
		return
	}
	for _, p := range w.serving() {
		w.probe(p, "write", func(ctx context.Context, c *client) error {
			return c.transact(ctx, func(ctx context.Context) error { return c.insert(ctx, c.anyTable()) })
		})
	}
	if w.awaitConvergence() {
		w.probe(w.serving()[0], "read every copy", func(ctx context.Context, c *client) error { return c.readEveryCopy(ctx) })
	}
}

// probe runs a client that must succeed. It has a few tries, since a message that was made late before the healing may still hold a node up.
func (w *world) probe(p *process, name string, run func(context.Context, *client) error) {
	var err error
	for range 3 {
		dice := w.park(nil, name, lateness)
		if w.ctx.Err() != nil {
			return
		}
		p.use(statementTimeout, func(ctx context.Context, p *process) { err = run(ctx, &client{process: p, name: name, dice: dice}) })
		if err == nil {
			return
		}
	}
	w.violate(Live, "cannot %s through %s: %v", name, p.id, err)
}

// readEveryCopy reads each table from the first copy of each zone, then from the second, and so on.
func (c *client) readEveryCopy(ctx context.Context) error {
	model := c.world.model
	s, release, err := c.Catalog.Acquire(ctx)
	if err != nil {
		return err
	}
	defer release()
	c.txn = model.begin(s.Revision, model.latestAcknowledged())
	for _, t := range s.Tables() {
		placed, copies := s.Placement(t), 0
		for _, entry := range placed {
			copies = max(copies, len(entry.Copies))
		}
		for i := range copies {
			var rows []testnode.Row
			for _, zone := range placed.Zones() {
				ready := placed.Ready(zone)
				part, err := scanCall.Do(ctx, c.Mesh, ready[i%len(ready)], replica.Scan{Table: t, Head: s.Head(t.Generation).Revision, Zones: []schema.Zone{zone}})
				if err != nil {
					return err
				}
				rows = append(rows, part...)
			}
			model.checkRead(c.txn, t, rows)
		}
	}
	return nil
}
