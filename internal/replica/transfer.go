package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/storage/store"
)

// A zone that the log cannot bring up to date is handed to a transfer: a goroutine of its own that
// fetches from peers, however long that takes, and then hands the zone back. The table's worker goes on
// applying the log to its other zones. New copies have their own slots, so they keep no catch-up waiting.

// transfer is a follower of some zones alone.
type transfer struct {
	follower
	zones []schema.Zone // sorted
	// established says that the node has these copies already, and that readers count on them.
	established bool
}

// followUpTime is how long after a new copy has arrived its source keeps the versions that it needs next.
const followUpTime = 3 * time.Second

var errUnwanted = errors.New("the copy is no longer wanted")

// handOver starts transfers that call fetch for the zones, and returns them.
func (f follower) handOver(ctx context.Context, zones []schema.Zone, fetch func(context.Context, transfer) error) []schema.Zone {
	type class struct{ known, ready bool }
	classes, ranges, zoneMap := map[class][]schema.Zone{}, f.file.Ranges(), f.snapshot.ZoneMap(f.table)
	for _, zone := range zones {
		_, known := ranges[zone]
		c := class{known, slices.Contains(zoneMap.Ready(zone), f.cfg.Self)}
		classes[c] = append(classes[c], zone)
	}
	f.mu.Lock()
	f.worker.fetching = slices.Concat(f.worker.fetching, zones)
	f.mu.Unlock()
	for c, zones := range classes {
		t := transfer{f, zones, c.known && c.ready}
		f.file.Retain()
		f.running.Go(func() { t.run(ctx, c.known, fetch) })
	}
	return zones
}

func (t transfer) run(ctx context.Context, known bool, fetch func(context.Context, transfer) error) {
	err := t.attempt(ctx, known, fetch)
	t.file.Release()
	if errors.Is(err, errUnwanted) {
		err = nil
	}
	t.mu.Lock()
	t.worker.transferring.record(err)
	t.signalProgress()
	t.mu.Unlock()
	if err != nil {
		t.suspect(t.table.Generation, err)
		t.backOff(ctx, &t.worker.transferring, fmt.Errorf("table %s zones %v: %w", t.table.Name, t.zones, err))
	}
	t.mu.Lock()
	t.worker.fetching = slices.DeleteFunc(slices.Clone(t.worker.fetching), func(zone schema.Zone) bool { return slices.Contains(t.zones, zone) })
	t.mu.Unlock()
	t.request(t.table.Generation, follow)
}

func (t transfer) attempt(ctx context.Context, known bool, fetch func(context.Context, transfer) error) error {
	slots := t.newCopies
	if known {
		slots = t.catchUps
	}
	if err := slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer slots.Release(1)
	if !t.wanted() {
		return errUnwanted
	}
	if !known {
		// A snapshot holds every node's vacuum back. Without it, a slow copy of a busy table might
		// find each time that the changes since it began were gone, and start again.
		_, release, err := t.cfg.Catalog.Acquire(ctx)
		if err != nil {
			return err
		}
		defer time.AfterFunc(followUpTime, release)
	}
	return fetch(ctx, t)
}

// wanted reports whether the file is still in use, and the map still gives this node any of the zones.
func (t transfer) wanted() bool {
	s := t.cfg.Catalog.Latest()
	now := s.TableByGeneration(t.table.Generation)
	if now == nil || t.file.Condemned() {
		return false
	}
	held := t.assignedZones(s, now)
	return slices.ContainsFunc(t.zones, func(zone schema.Zone) bool {
		_, ok := held[zone]
		return ok
	})
}

func (t transfer) only(zones []schema.Zone) transfer {
	t.zones = zones
	return t
}

// obtain gets past a change that was staged elsewhere: from a copy that has
// applied it, or else from a holder.
func (t transfer) obtain(ctx context.Context, commit schema.CommitID, lacking []catalog.ZoneChange, applied schema.Revision) error {
	stuck, err := t.fetchFrom(ctx, applied, applied+1)
	if !errors.Is(err, errNoSource) {
		return err
	}
	var failures []error
	for _, zone := range lacking {
		if slices.Contains(stuck, zone.Zone) {
			failures = append(failures, t.adopt(ctx, t.file, Adoption{t.table, commit, zone}))
		}
	}
	return errors.Join(failures...)
}

// fetching lists a worker's zones that are with a transfer. The caller must not change the result.
func (r *Replica) fetching(w *worker) []schema.Zone {
	r.mu.Lock()
	defer r.mu.Unlock()
	return w.fetching
}

func (t transfer) noteReceived(got store.Tally) {
	t.fetched.Add(float64(got[store.Added] + got[store.Ended]))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.worker.received[store.Added] += got[store.Added]
	t.worker.received[store.Ended] += got[store.Ended]
}

func (r *Replica) takeReceived(w *worker) store.Tally {
	r.mu.Lock()
	defer r.mu.Unlock()
	received := w.received
	w.received = store.Tally{}
	return received
}
