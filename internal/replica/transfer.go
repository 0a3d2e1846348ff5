package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"hyades/internal/base/sched"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/storage/store"
)

// A zone that the log cannot bring up to date is handed to a transfer: a goroutine of its own that
// makes one attempt to fetch it from peers (catchup.go), however long that takes, and then hands it
// back. The apply worker looks at the zone again, and starts another transfer if it still needs one.
// So a transfer need not succeed, and a zone has one writer at a time.

const (
	// maxTransfers bounds the new copies that this node fetches at once, and again the catch-ups of those that it has.
	maxTransfers = 2
	// followUpTime is how long after a new copy has arrived its source keeps the versions that it needs next.
	followUpTime = 3 * time.Second
)

var errUnwanted = errors.New("the copy is no longer wanted")

// transferPool is what all transfers share.
type transferPool struct {
	running sync.WaitGroup
	// New copies have their own slots, so they keep no catch-up waiting.
	newCopies, catchUps *semaphore.Weighted
	// moveRate paces new copies, in bytes.
	moveRate *rate.Limiter
}

func newTransferPool(moveRate int64) transferPool {
	return transferPool{
		newCopies: semaphore.NewWeighted(maxTransfers),
		catchUps:  semaphore.NewWeighted(maxTransfers),
		moveRate:  rate.NewLimiter(rate.Limit(moveRate), int(moveRate)),
	}
}

// transfer is the writer of some zones of a table, all of one class.
type transfer struct {
	localTable
	zones []schema.Zone // sorted
	transferClass
}

type transferClass struct {
	// exists says that the file has these copies already, and ready that readers count on them.
	exists, ready bool
}

// fetchFunc is the work of a transfer.
type fetchFunc func(context.Context, transfer) error

// startTransfers hands sorted zones to transfers, one for each class.
func (a applier) startTransfers(ctx context.Context, zones []schema.Zone, fetch fetchFunc) {
	ranges, m := a.file.Ranges(), a.snapshot.Placement(a.table)
	classes := map[transferClass][]schema.Zone{}
	for _, zone := range zones {
		_, exists := ranges[zone]
		class := transferClass{exists, slices.Contains(m.Ready(zone), a.cfg.Self)}
		classes[class] = append(classes[class], zone)
	}
	a.tables.update(func() { a.state.transferring = slices.Concat(a.state.transferring, zones) })
	for class, zones := range classes {
		t := transfer{a.localTable, zones, class}
		t.state = a.tables.open(a.table.Generation)
		t.file.Retain()
		a.transfers.running.Go(func() { t.run(ctx, fetch) })
	}
}

// run makes the attempt, and gives back the file, the zones and the state.
func (t transfer) run(ctx context.Context, fetch fetchFunc) {
	defer t.tables.close(t.state)
	sched.Yield(ctx, "transfer", int64(t.table.Generation), int64(t.zones[0]))
	err := t.attempt(ctx, fetch)
	t.file.Release()
	if errors.Is(err, errUnwanted) {
		err = nil
	}
	t.tables.report(&t.state.transferFailures, err)
	if err != nil {
		t.suspect(t.table.Generation, err)
		// It keeps the zones while it waits, or the apply worker would start the next attempt at once.
		t.backOff(ctx, &t.state.transferFailures, fmt.Errorf("table %s zones %v: %w", t.table.Name, t.zones, err))
	}
	t.tables.update(func() {
		t.state.transferring = slices.DeleteFunc(slices.Clone(t.state.transferring), func(zone schema.Zone) bool { return slices.Contains(t.zones, zone) })
	})
	t.appliers.request(t.table.Generation)
}

func (t transfer) attempt(ctx context.Context, fetch fetchFunc) error {
	slots := t.transfers.newCopies
	if t.exists {
		slots = t.transfers.catchUps
	}
	if err := slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer slots.Release(1)
	if !t.wanted() {
		return errUnwanted
	}
	if !t.exists {
		// A snapshot holds the GC watermark back. Without it, a slow copy of a busy table might
		// find each time that the changes since it began were gone, and start again.
		_, release, err := t.cfg.Catalog.Acquire(ctx)
		if err != nil {
			return err
		}
		defer time.AfterFunc(followUpTime, release)
	}
	return fetch(ctx, t)
}

// wanted reports whether the file is still in use, and the placement still gives this node any of the zones.
func (t transfer) wanted() bool {
	s := t.cfg.Catalog.Latest()
	now := s.TableByGeneration(t.table.Generation)
	if now == nil || t.file.Quarantined() {
		return false
	}
	assigned := t.assignedZones(s, now)
	return slices.ContainsFunc(t.zones, func(zone schema.Zone) bool {
		_, ok := assigned[zone]
		return ok
	})
}

// only returns the transfer for some of its zones.
func (t transfer) only(zones []schema.Zone) transfer {
	t.zones = zones
	return t
}

// fetchStaged gets past a commit whose staged rows are not all here: from a copy that has applied
// it, or else by copying them from a holder, so that the log can go on.
func (t transfer) fetchStaged(ctx context.Context, commit schema.CommitID, missing []catalog.ZoneChange, applied schema.Revision) error {
	stuck, err := t.catchUp(ctx, applied, applied+1)
	if !errors.Is(err, errNoSource) {
		return err
	}
	var failures []error
	for _, zone := range missing {
		if slices.Contains(stuck, zone.Zone) {
			failures = append(failures, t.adopt(ctx, t.file, Adoption{t.table, commit, zone}))
		}
	}
	return errors.Join(failures...)
}

func (t transfer) noteReceived(got store.Tally) {
	t.metrics.fetched.Add(float64(got[store.Added] + got[store.Ended]))
	t.state.changed.Add(got[store.Added] + got[store.Ended])
	t.tables.update(func() {
		t.state.received[store.Added] += got[store.Added]
		t.state.received[store.Ended] += got[store.Ended]
	})
}
