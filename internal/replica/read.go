package replica

import (
	"context"
	"slices"
	"time"

	"hyades/internal/catalog"
	"hyades/internal/schema"
	"hyades/internal/sqlerr"
	"hyades/internal/store"
)

const (
	// applyWait is how long a reader waits for a copy that is applying the log. Every copy
	// has the same work to do, so there is no point in going elsewhere.
	applyWait = time.Minute
	// struggleWait is how long it waits for one that is fetching from peers.
	struggleWait = 250 * time.Millisecond
)

// Scan asks for a table's rows as of one of its commits.
type Scan struct {
	Table *schema.Table
	// Head is the table's head in the reader's snapshot.
	Head schema.Revision
	// Zones is nil for all of them.
	Zones []schema.Zone
}

// Pin keeps what some scans read.
type Pin struct {
	relations []string
	pins      []*store.Pin
}

// SQL returns the FROM item of the scan at an index.
func (p *Pin) SQL(scan int) string { return p.relations[scan] }

// Release lets the rows go. It may be called twice.
func (p *Pin) Release() {
	for _, pin := range p.pins {
		pin.Release()
	}
}

// Open pins scans, once this node has applied their heads. If its copy cannot
// answer, the error is sqlerr.Unavailable, and another node's may.
func (r *Replica) Open(ctx context.Context, scans []Scan) (*Pin, error) {
	p := new(Pin)
	for _, scan := range scans {
		s, err := r.cfg.Catalog.Reach(ctx, scan.Head)
		if err != nil {
			p.Release()
			return nil, err
		}
		zones := scan.zones(s)
		if len(zones) == 0 {
			p.relations = append(p.relations, store.NoRows(scan.Table))
			continue
		}
		pin, err := r.await(ctx, scan.Table, zones, scan.Head)
		if err != nil {
			p.Release()
			return nil, err
		}
		p.relations, p.pins = append(p.relations, pin.SQL(scan.Table)), append(p.pins, pin)
	}
	return p, nil
}

// Current reports whether this node could answer a scan now. If not, an async node starts to catch up.
func (r *Replica) Current(scan Scan) bool {
	s := r.cfg.Catalog.Latest()
	zones := scan.zones(s)
	if len(zones) == 0 {
		return s.Revision >= scan.Head
	}
	pin, _ := r.pin(scan.Table.Generation, zones, scan.Head, scan.Head)
	if pin != nil {
		pin.Release()
	} else if r.cfg.Role == catalog.Async {
		r.request(scan.Table.Generation, follow)
	}
	return pin != nil && s.Revision >= scan.Head
}

// zones returns the scan's zones in order, given a snapshot that has seen its head.
func (scan Scan) zones(s *catalog.Snapshot) []schema.Zone {
	if scan.Zones != nil {
		return slices.Compact(slices.Sorted(slices.Values(scan.Zones)))
	}
	t := scan.Table
	var zones []schema.Zone
	for zone := range t.Layout.Zones {
		zones = append(zones, schema.Zone(zone+1))
	}
	if t.Layout.Zones == 0 {
		for _, entry := range s.ZoneMap(t) {
			if entry.Since < scan.Head {
				zones = append(zones, entry.Zone)
			}
		}
	}
	return zones
}

// pin pins sorted zones, at least one, or returns one that this node cannot answer for.
func (r *Replica) pin(generation schema.GenerationID, zones []schema.Zone, from, through schema.Revision) (*store.Pin, schema.Zone) {
	file := r.cfg.Store.Find(generation)
	if file == nil {
		return nil, zones[0]
	}
	defer file.Release()
	return file.Pin(zones, from, through)
}

// await pins zones at a head, waiting while this node is on its way there.
func (r *Replica) await(ctx context.Context, t *schema.Table, zones []schema.Zone, head schema.Revision) (*store.Pin, error) {
	for start := time.Now(); ; {
		struggling, progress := r.watch(t.Generation)
		pin, zone := r.pin(t.Generation, zones, head, head)
		if pin != nil {
			return pin, nil
		}
		s, changed := r.cfg.Catalog.Watch()
		now := s.TableByGeneration(t.Generation)
		if r.cfg.Store.Ranges(t.Generation)[zone].Oldest > head || now == nil && head < schema.Revision(r.horizon.Load()) {
			return nil, sqlerr.New(sqlerr.SnapshotTooOld, "snapshot too old: its version of table %s zone %d has been removed", t.Name, zone).
				WithHint("A snapshot is kept for %v. Run the statement again.", catalog.MaxSnapshotAge)
		}
		wait := applyWait
		if struggling {
			wait = struggleWait
		}
		if now == nil {
			wait = 0
		} else if _, coming := r.held(s, now)[zone]; !coming {
			// The reader may know of a new map before this node does.
			wait = struggleWait
		} else if r.cfg.Role == catalog.Async {
			r.request(t.Generation, follow)
		}
		select {
		case <-progress:
		case <-changed:
		case <-time.After(time.Until(start.Add(wait))):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		if time.Since(start) >= wait {
			if pin, zone = r.pin(t.Generation, zones, head, head); pin != nil {
				return pin, nil
			}
			return nil, sqlerr.New(sqlerr.Unavailable, "node %s has no current copy of table %s zone %d", r.cfg.Name, t.Name, zone)
		}
	}
}
