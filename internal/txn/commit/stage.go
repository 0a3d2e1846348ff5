package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"hyades/internal/base/batch"
	"hyades/internal/base/disk"
	"hyades/internal/base/fault"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/placement"
	"hyades/internal/replica"
	"hyades/internal/storage/store"
)

// stageExcess stages each zone that has filled a row group, and then, while the node
// holds too much, whatever else of this segment is largest.
func (sub *subtxn) stageExcess(ctx context.Context) error {
	for _, w := range sub.writes {
		for zone, z := range w.zones {
			for _, part := range parts {
				for z.waiting[part].rows >= store.RowGroup {
					if err := w.send(ctx, part, []schema.Zone{zone}, store.RowGroup); err != nil {
						return err
					}
				}
			}
		}
	}
	c := sub.set.committer
	for c.buffered.Load() > c.cfg.Buffer && sub.buffered > inlineBytes {
		shipments, err := sub.shipments(ctx)
		if err != nil {
			return err
		}
		if err := slices.MaxFunc(shipments, func(a, b shipment) int { return cmp.Compare(a.bytes, b.bytes) }).send(ctx); err != nil {
			return err
		}
	}
	return context.Cause(sub.ctx)
}

// shipment is zones whose waiting rows go to the same holders, and so can go in one chunk.
type shipment struct {
	write   *write
	part    store.Part
	holders []schema.NodeID
	zones   []schema.Zone
	bytes   int64
}

func (l shipment) send(ctx context.Context) error {
	return l.write.send(ctx, l.part, l.zones, everything)
}

// shipments groups all that waits in the segment.
func (sub *subtxn) shipments(ctx context.Context) ([]shipment, error) {
	// Sorting a table's rows makes index entries, which are sorted in turn.
	for _, indexes := range []bool{false, true} {
		for _, w := range sub.writes {
			if (w.table.Kind == schema.IndexTable) == indexes {
				if err := errors.Join(w.splitByZone(store.Added), w.splitByZone(store.Ended)); err != nil {
					return nil, err
				}
			}
		}
	}
	var shipments []shipment
	for _, w := range sub.writes {
		for _, part := range parts {
			for _, zone := range sortedZones(w.zones) {
				waiting := w.zones[zone].waiting[part]
				if waiting.rows == 0 {
					continue
				}
				holders, err := w.holders(ctx, zone)
				if err != nil {
					return nil, err
				}
				i := slices.IndexFunc(shipments, func(l shipment) bool { return l.write == w && l.part == part && slices.Equal(l.holders, holders) })
				if i < 0 {
					i, shipments = len(shipments), append(shipments, shipment{write: w, part: part, holders: holders})
				}
				shipments[i].zones, shipments[i].bytes = append(shipments[i].zones, zone), shipments[i].bytes+waiting.bytes
			}
		}
	}
	return shipments, nil
}

// liveCopies returns the nodes that should get a zone's rows, once one of them is ready.
func (w *write) liveCopies(ctx context.Context, zone schema.Zone) ([]schema.NodeID, error) {
	entry := func(s *catalog.Snapshot) placement.Entry {
		if now := s.TableByGeneration(w.table.Generation); now != nil {
			if e, ok := s.ZoneMap(now).Entry(zone); ok {
				return e
			}
		}
		e, _ := w.subtxn.set.snapshot.ZoneMap(w.table).Entry(zone)
		return e
	}
	usable := func(s *catalog.Snapshot) bool {
		return slices.ContainsFunc(entry(s).Copies, func(c placement.Copy) bool { return c.Ready && s.Alive(c.Node) })
	}
	s := w.subtxn.set.committer.cfg.Catalog.Latest()
	if !usable(s) {
		// Nodes that have just started, or just lost their leader, come back within moments.
		ctx, cancel := context.WithTimeoutCause(ctx, catalog.Patience, sqlerr.New(sqlerr.Unavailable, "table %s zone %d has no live copy", w.table.Name, zone))
		defer cancel()
		var err error
		s, err = w.subtxn.set.committer.cfg.Catalog.Await(ctx, usable)
		if err != nil {
			return nil, err
		}
	}
	// Nodes that are stale, or else those that are full, are left out while enough others remain.
	var live, roomy, prompt []schema.NodeID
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
			roomy = append(roomy, n.ID)
			if !n.Stale {
				prompt = append(prompt, n.ID)
			}
		}
	}
	switch need := placement.DurableCopies(w.table.Layout, s.Members()); {
	case len(prompt) >= need:
		live = prompt
	case len(roomy) >= min(need, len(live)):
		live = roomy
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

// send starts to stage what waits in sorted zones that have the same holders.
func (w *write) send(ctx context.Context, part store.Part, zones []schema.Zone, limit int64) error {
	sub, c := w.subtxn, w.subtxn.set.committer
	holders, err := w.holders(ctx, zones[0])
	if err != nil {
		return err
	}
	if err := sub.writeIntent(ctx); err != nil {
		return err
	}
	rows := w.dequeue(part, zones, limit)
	weight := min(rows.bytes, c.cfg.Buffer)
	if err := c.inFlight.Acquire(ctx, weight); err != nil {
		batch.Release(rows.recs)
		return context.Cause(ctx)
	}
	writes := lists.Map(zones, func(zone schema.Zone) *zoneWrite { return w.zones[zone] })
	request := replica.Chunk{Table: w.table, Commit: sub.id, Zones: zones, Part: part, Bytes: rows.bytes}
	sub.staging.Go(func() error {
		defer c.inFlight.Release(weight)
		defer batch.Release(rows.recs)
		var sending sync.WaitGroup
		for _, node := range holders {
			sending.Go(func() {
				n, err := replica.StageCall.Do(sub.ctx, c.cfg.Mesh, node, request, batch.Of(w.schemas[part], rows.recs...))
				if err == nil && n != rows.rows {
					err = fmt.Errorf("a node staged %d rows of %d", n, rows.rows)
				}
				if err != nil {
					w.dropHolder(node, writes, err)
				}
			})
		}
		sending.Wait()
		return nil
	})
	return nil
}

// dropHolder stops counting on a holder that missed a chunk. A chunk is never sent
// twice, so a holder cannot have a row twice.
func (w *write) dropHolder(node schema.NodeID, zones []*zoneWrite, cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, z := range zones {
		z.holders, z.failure = slices.DeleteFunc(slices.Clone(z.holders), func(id schema.NodeID) bool { return id == node }), cause
	}
}

// sealStaged stages the rest, and finds stand-ins for the holders that are missing.
func (sub *subtxn) sealStaged(ctx context.Context) error {
	shipments, err := sub.shipments(ctx)
	if err != nil {
		return err
	}
	for _, l := range shipments {
		if err := l.send(ctx); err != nil {
			return err
		}
	}
	_ = sub.staging.Wait() // failures are recorded by zone
	if err := context.Cause(sub.ctx); err != nil {
		return err
	}
	for _, w := range sub.writes {
		w.summarize()
		for i := range w.change.Zones {
			if err := w.ensureHolders(ctx, &w.change.Zones[i]); err != nil {
				return err
			}
		}
	}
	return fault.At(fault.Staged)
}

// awaitMembers gives nodes time to come up, if too few are. One that joins is a member a moment before it is alive.
func (c *Committer) awaitMembers(ctx context.Context, layout schema.Layout) {
	ctx, cancel := context.WithTimeout(ctx, catalog.Patience)
	defer cancel()
	_, _ = c.cfg.Catalog.Await(ctx, func(s *catalog.Snapshot) bool {
		up := slices.DeleteFunc(s.Members(), func(m placement.Member) bool { return !m.Alive || m.Draining })
		return len(up) >= placement.DurableCopies(layout, s.Members())
	})
}

func (w *write) ensureHolders(ctx context.Context, zone *catalog.ZoneChange) error {
	c := w.subtxn.set.committer
	c.awaitMembers(ctx, w.table.Layout)
	members, failure := c.cfg.Catalog.Latest().Members(), w.zones[zone.Zone].failure
	// A draining holder does not count, because it may be gone before a copy has fetched its rows.
	need := placement.DurableCopies(w.table.Layout, members)
	for _, member := range members {
		if member.Draining && slices.Contains(zone.Holders, member.ID) {
			need++
		}
	}
	for i := range members {
		member := members[(i+int(zone.Zone))%len(members)]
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
