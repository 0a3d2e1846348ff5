package commit

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"hyades/internal/batch"
	"hyades/internal/catalog"
	"hyades/internal/fault"
	"hyades/internal/placement"
	"hyades/internal/replica"
	"hyades/internal/schema"
	"hyades/internal/sqlerr"
	"hyades/internal/store"
)

// relieve stages each zone of a write that has filled a row group, and then, while
// the node holds too much, whatever else of this set is largest.
func (s *Set) relieve(ctx context.Context, w *write) error {
	for _, part := range parts {
		for zone, z := range w.zones {
			for z.waiting[part].rows >= rowGroup {
				if err := w.send(ctx, part, []schema.Zone{zone}, rowGroup); err != nil {
					return err
				}
			}
		}
	}
	c := s.committer
	for c.buffered.Load() > c.cfg.Buffer && s.buffered > inlineBytes {
		lanes, err := s.lanes(ctx)
		if err != nil {
			return err
		}
		if err := slices.MaxFunc(lanes, func(a, b lane) int { return int(a.bytes - b.bytes) }).send(ctx); err != nil {
			return err
		}
	}
	return context.Cause(s.ctx)
}

// lane is zones whose waiting rows go to the same holders, and so can go in one chunk.
type lane struct {
	write   *write
	part    store.Part
	holders []schema.NodeID
	zones   []schema.Zone
	bytes   int64
}

func (l lane) send(ctx context.Context) error { return l.write.send(ctx, l.part, l.zones, everything) }

// lanes groups all that waits in the set.
func (s *Set) lanes(ctx context.Context) ([]lane, error) {
	var lanes []lane
	for _, w := range s.writes {
		for _, part := range parts {
			w.sort(part)
			for _, zone := range sortedZones(w.zones) {
				waiting := w.zones[zone].waiting[part]
				if waiting.rows == 0 {
					continue
				}
				holders, err := w.holders(ctx, zone)
				if err != nil {
					return nil, err
				}
				i := slices.IndexFunc(lanes, func(l lane) bool { return l.write == w && l.part == part && slices.Equal(l.holders, holders) })
				if i < 0 {
					i, lanes = len(lanes), append(lanes, lane{write: w, part: part, holders: holders})
				}
				lanes[i].zones, lanes[i].bytes = append(lanes[i].zones, zone), lanes[i].bytes+waiting.bytes
			}
		}
	}
	return lanes, nil
}

// liveCopies returns the nodes that should get a zone's rows, once one of them is ready.
func (w *write) liveCopies(ctx context.Context, zone schema.Zone) ([]schema.NodeID, error) {
	entry := func(s *catalog.Snapshot) placement.Entry {
		if now := s.TableByGeneration(w.table.Generation); now != nil {
			if e, ok := s.ZoneMap(now).Entry(zone); ok {
				return e
			}
		}
		e, _ := w.zoneMap.Entry(zone)
		return e
	}
	usable := func(s *catalog.Snapshot) bool {
		return slices.ContainsFunc(entry(s).Copies, func(c placement.Copy) bool { return c.Ready && s.Alive(c.Node) })
	}
	s := w.set.committer.cfg.Catalog.Latest()
	if !usable(s) {
		// Nodes that have just started, or just lost their leader, come back within moments.
		ctx, cancel := context.WithTimeoutCause(ctx, catalog.Patience, sqlerr.New(sqlerr.Unavailable, "table %s zone %d has no live copy", w.table.Name, zone))
		defer cancel()
		var err error
		if s, err = w.set.committer.cfg.Catalog.Await(ctx, usable); err != nil {
			return nil, err
		}
	}
	var live, prompt []schema.NodeID
	for _, c := range entry(s).Copies {
		if n, _ := s.Node(c.Node); n.Alive {
			if live = append(live, n.ID); !n.Stale {
				prompt = append(prompt, n.ID)
			}
		}
	}
	if len(prompt) >= placement.Durable(w.table.Layout, s.Members()) {
		live = prompt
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
		if holders, err = w.liveCopies(ctx, zone); err != nil {
			return nil, err
		}
		w.mu.Lock()
		z.holders = holders
		w.mu.Unlock()
	}
	if len(holders) == 0 {
		return nil, w.unstaged(zone, failure)
	}
	return holders, nil
}

// unstaged explains why a zone's rows are on too few nodes.
func (w *write) unstaged(zone schema.Zone, cause error) error {
	if cause != nil && !sqlerr.Is(cause, sqlerr.Unavailable) {
		return cause
	}
	err := sqlerr.New(sqlerr.Unavailable, "too few nodes are up to store table %s zone %d safely", w.table.Name, zone).WithHint("Nothing was written.")
	if cause != nil {
		err = err.WithDetail("%v", cause)
	}
	return err
}

// announce writes the set's intent, which must precede its first staged row.
func (s *Set) announce(ctx context.Context) error {
	if s.staged {
		return nil
	}
	c := s.committer
	c.claim(int64(s.id))
	txn := c.cfg.Catalog.Begin(s.base)
	txn.PutIntent(catalog.Intent{Commit: s.id, Node: c.cfg.Self})
	if _, err := c.cfg.Catalog.Apply(ctx, txn); err != nil {
		return err
	}
	s.staged = true
	return fault.At(fault.IntentWritten)
}

// send starts to stage what waits in sorted zones that have the same holders.
func (w *write) send(ctx context.Context, part store.Part, zones []schema.Zone, limit int64) error {
	s, c := w.set, w.set.committer
	holders, err := w.holders(ctx, zones[0])
	if err != nil {
		return err
	}
	if err := s.announce(ctx); err != nil {
		return err
	}
	rows := w.take(part, zones, limit)
	weight := min(rows.bytes, c.cfg.Buffer)
	if err := c.inFlight.Acquire(ctx, weight); err != nil {
		batch.Release(rows.recs)
		return context.Cause(ctx)
	}
	writes := make([]*zoneWrite, len(zones))
	for i, zone := range zones {
		writes[i] = w.zones[zone]
	}
	request := replica.Chunk{Table: w.table, Commit: s.id, Zones: zones, Part: part}
	s.staging.Go(func() error {
		defer c.inFlight.Release(weight)
		defer batch.Release(rows.recs)
		var sending sync.WaitGroup
		for _, node := range holders {
			sending.Go(func() {
				n, err := replica.StageCall.Do(s.ctx, c.cfg.Mesh, node, request, batch.Of(w.schemas[part], rows.recs...))
				if err == nil && n != rows.rows {
					err = fmt.Errorf("a node staged %d rows of %d", n, rows.rows)
				}
				if err != nil {
					w.dismiss(node, writes, err)
				}
			})
		}
		sending.Wait()
		return nil
	})
	return nil
}

// dismiss stops counting on a holder that missed a chunk. A chunk is never sent
// twice, so a holder cannot have a row twice.
func (w *write) dismiss(node schema.NodeID, zones []*zoneWrite, cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, z := range zones {
		z.holders, z.failure = slices.DeleteFunc(slices.Clone(z.holders), func(id schema.NodeID) bool { return id == node }), cause
	}
}

// sealStaged stages the rest, and finds stand-ins for the holders that are missing.
func (s *Set) sealStaged(ctx context.Context) error {
	lanes, err := s.lanes(ctx)
	if err != nil {
		return err
	}
	for _, l := range lanes {
		if err := l.send(ctx); err != nil {
			return err
		}
	}
	_ = s.staging.Wait() // failures are recorded by zone
	if err := context.Cause(s.ctx); err != nil {
		return err
	}
	for _, w := range s.writes {
		w.summarize()
		for i := range w.change.Zones {
			if err := w.findStandIns(ctx, &w.change.Zones[i]); err != nil {
				return err
			}
		}
	}
	return fault.At(fault.Staged)
}

func (w *write) findStandIns(ctx context.Context, zone *catalog.ZoneChange) error {
	c := w.set.committer
	members, failure := c.cfg.Catalog.Latest().Members(), w.zones[zone.Zone].failure
	need := placement.Durable(w.table.Layout, members)
	for i := range members {
		member := members[(i+int(zone.Zone))%len(members)]
		if len(zone.Holders) == 0 || len(zone.Holders) >= need {
			break
		}
		if !member.Alive || slices.Contains(zone.Holders, member.ID) {
			continue
		}
		if _, err := replica.AdoptCall.Do(ctx, c.cfg.Mesh, member.ID, replica.Adoption{Table: w.table, Commit: w.set.id, Zone: *zone}); err != nil {
			failure = err
			continue
		}
		zone.Holders = append(slices.Clone(zone.Holders), member.ID)
	}
	if len(zone.Holders) < need {
		return w.unstaged(zone.Zone, failure)
	}
	return nil
}
