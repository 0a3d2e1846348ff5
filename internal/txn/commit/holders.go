package commit

import (
	"context"
	"slices"

	"hyades/internal/base/disk"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/placement"
	"hyades/internal/replica"
	"hyades/internal/storage/store"
)

// liveCopies returns the nodes that should get a zone's rows, once one of them is ready.
func (w *write) liveCopies(ctx context.Context, zone schema.Zone) ([]schema.NodeID, error) {
	entry := func(s *catalog.Snapshot) placement.Entry {
		if now := s.TableByGeneration(w.table.Generation); now != nil {
			if e, ok := s.Placement(now).Entry(zone); ok {
				return e
			}
		}
		e, _ := w.subtxn.set.snapshot.Placement(w.table).Entry(zone)
		return e
	}
	usable := func(s *catalog.Snapshot) bool {
		return slices.ContainsFunc(entry(s).Copies, func(c placement.Copy) bool { return c.Ready && s.Alive(c.Node) })
	}
	s := w.subtxn.set.committer.cfg.Catalog.Latest()
	if !usable(s) {
		// Nodes that have just started, or just lost their leader, come back within moments.
		ctx, cancel := context.WithTimeoutCause(ctx, catalog.QuorumTimeout, sqlerr.New(sqlerr.Unavailable, "table %s zone %d has no live copy", w.table.Name, zone))
		defer cancel()
		var err error
		s, err = w.subtxn.set.committer.cfg.Catalog.Await(ctx, usable)
		if err != nil {
			return nil, err
		}
	}
	// Nodes that are stale, or else those that are full, are left out while enough others remain.
	var live, notFull, healthy []schema.NodeID
	var full catalog.Node
	for _, c := range entry(s).Copies {
		n, _ := s.Node(c.Node)
		if !n.Alive {
			continue
		}
		live = append(live, n.ID)
		if n.Full {
			full = n
		} else {
			notFull = append(notFull, n.ID)
			if !n.Stale {
				healthy = append(healthy, n.ID)
			}
		}
	}
	switch need := placement.DurableCopies(w.table.Layout, s.Members()); {
	case len(healthy) >= need:
		live = healthy
	case len(notFull) >= min(need, len(live)):
		live = notFull
	case w.total[store.Added] > 0: // deleting rows is one way to make room
		return nil, sqlerr.New(sqlerr.DiskFull, "the disk of node %s is full, so table %s zone %d takes no more rows", full.Name, w.table.Name, zone).WithHint("%s", disk.ErrFull.Hint)
	}
	slices.Sort(live)
	return live, nil
}

// holders returns the nodes that have all of a zone's chunks, choosing them before the first.
func (w *write) holders(ctx context.Context, zone schema.Zone) ([]schema.NodeID, error) {
	z := w.zones[zone]
	w.mu.Lock()
	holders, failure := z.holders, z.failure
	w.mu.Unlock()
	if failure == nil && holders == nil {
		var err error
		holders, err = w.liveCopies(ctx, zone)
		if err != nil {
			return nil, err
		}
		w.mu.Lock()
		z.holders = holders
		w.mu.Unlock()
	}
	if len(holders) == 0 {
		return nil, w.tooFewHolders(zone, failure)
	}
	return holders, nil
}

// tooFewHolders explains why a zone's rows are on too few nodes.
func (w *write) tooFewHolders(zone schema.Zone, cause error) error {
	if cause != nil && !sqlerr.Is(cause, sqlerr.Unavailable) {
		return cause
	}
	err := sqlerr.New(sqlerr.Unavailable, "too few nodes are up to store table %s zone %d safely", w.table.Name, zone).WithHint("Nothing was written.")
	if cause != nil {
		err = err.WithDetail("%v", cause)
	}
	return err
}

// dropHolder stops counting on a holder that missed a chunk of some zones.
func (w *write) dropHolder(node schema.NodeID, zones []*zoneWrite, cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, z := range zones {
		z.holders = slices.DeleteFunc(slices.Clone(z.holders), func(id schema.NodeID) bool { return id == node })
		z.failure = cause
	}
}

// awaitMembers gives nodes time to come up, if too few are. One that joins is a member a moment before it is alive.
func (c *Committer) awaitMembers(ctx context.Context, layout schema.Layout) {
	ctx, cancel := context.WithTimeout(ctx, catalog.QuorumTimeout)
	defer cancel()
	_, _ = c.cfg.Catalog.Await(ctx, func(s *catalog.Snapshot) bool {
		up := slices.DeleteFunc(s.Members(), func(m placement.Member) bool { return !m.Alive || m.Draining })
		return len(up) >= placement.DurableCopies(layout, s.Members())
	})
}

// ensureHolders has other nodes copy a zone's staged rows until enough hold them for the commit to be durable.
func (w *write) ensureHolders(ctx context.Context, zone *catalog.ZoneChange) error {
	c := w.subtxn.set.committer
	c.awaitMembers(ctx, w.table.Layout)
	members := c.cfg.Catalog.Latest().Members()
	failure := w.zones[zone.Zone].failure
	// A draining holder does not count, because it may be gone before a copy has fetched its rows.
	need := placement.DurableCopies(w.table.Layout, members)
	for _, member := range members {
		if member.Draining && slices.Contains(zone.Holders, member.ID) {
			need++
		}
	}
	for i := range members {
		member := members[(i+int(zone.Zone))%len(members)] // so that zones do not all choose the same node
		if len(zone.Holders) == 0 || len(zone.Holders) >= need {
			break
		}
		if !member.Alive || member.Draining || slices.Contains(zone.Holders, member.ID) {
			continue
		}
		if _, err := replica.AdoptCall.Do(ctx, c.cfg.Mesh, member.ID, replica.Adoption{Table: w.table, Commit: w.subtxn.id, Zone: *zone}); err != nil {
			failure = err
			continue
		}
		zone.Holders = append(slices.Clone(zone.Holders), member.ID)
	}
	if len(zone.Holders) < need {
		return w.tooFewHolders(zone.Zone, failure)
	}
	return nil
}
