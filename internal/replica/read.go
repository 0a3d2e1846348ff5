package replica

import (
	"cmp"
	"context"
	"slices"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/storage/store"
)

const (
	// applyTimeout is how long a reader waits for a copy that is applying the log. Every copy
	// has the same work to do, so there is no point in going elsewhere.
	applyTimeout = time.Minute
	// laggingTimeout is how long it waits for one that is fetching from peers.
	laggingTimeout = 250 * time.Millisecond
)

// Scan asks for a table's rows as of one of its commits.
type Scan struct {
	Table *schema.Table
	// Head is the table's head in the reader's snapshot.
	Head schema.Revision
	// BeganAfter leaves out the rows that were there at a revision. It does not go with Overlay.
	BeganAfter schema.Revision `json:"BornAfter,omitempty"`
	// EndedAfter asks instead for the rows that were there at a revision, and are gone at Head. It does not go with Overlay either.
	EndedAfter schema.Revision `json:"-"`
	// Zones is nil for all of them.
	Zones []schema.Zone
	// Overlay is what the reader's own transaction has done to the table. Head is 0 if it created it.
	Overlay *Overlay `json:",omitempty"`
	// Dated says that the scan is of the manifest, and so needs nothing of the cluster.
	Dated bool `json:"-"`
}

// Pin keeps what some scans read.
type Pin struct {
	ctx       context.Context
	relations []relation
	releases  []func()
}

// relation is a FROM item, and perhaps a quicker one that is right while allVisible is true.
type relation struct {
	filtered, unfiltered string
	allVisible           func() bool
}

// Context returns the context in which to read the pin. It ends if one of the files has to be reopened.
func (p *Pin) Context() context.Context { return p.ctx }

// lease keeps a file open for as long as the pin lasts.
func (p *Pin) lease(open func(context.Context) (context.Context, func(), error)) error {
	ctx, release, err := open(p.ctx)
	if err == nil {
		p.ctx = ctx
		p.releases = append(p.releases, release)
	}
	return err
}

// SQL returns the FROM item of the scan at an index.
func (p *Pin) SQL(scan int) string { return p.relations[scan].filtered }

// Unfiltered is SQL, but may be quicker and have more columns. It is right only if
// StillAllVisible is true once the engine has taken its snapshot.
func (p *Pin) Unfiltered(scan int) string { return cmp.Or(p.relations[scan].unfiltered, p.SQL(scan)) }

// StillAllVisible reports whether nothing has been written to the files that Unfiltered reads without a filter.
func (p *Pin) StillAllVisible() bool {
	return !slices.ContainsFunc(p.relations, func(r relation) bool { return r.allVisible != nil && !r.allVisible() })
}

// Release lets the rows go, once the queries that read them have ended. It may be called twice.
func (p *Pin) Release() {
	for _, release := range slices.Backward(p.releases) {
		release()
	}
	p.releases = nil
}

// Open pins scans, once this node has applied their heads. If its copy cannot
// answer, the error is sqlerr.Unavailable, and another node's may.
func (r *Replica) Open(ctx context.Context, scans []Scan) (*Pin, error) {
	p := &Pin{ctx: ctx}
	for _, scan := range scans {
		from, err := r.open(p.ctx, scan, p)
		if err != nil {
			p.Release()
			r.suspect(scan.Table.Generation, err)
			return nil, err
		}
		p.relations = append(p.relations, from)
	}
	return p, nil
}

func (r *Replica) open(ctx context.Context, scan Scan, p *Pin) (from relation, err error) {
	s, _ := r.Dated()
	if !scan.Dated || s == nil {
		s, err = r.cfg.Catalog.Reach(ctx, scan.Head)
		if err != nil {
			return from, err
		}
	}
	view := store.View{Table: scan.Table}
	var committed []schema.Zone
	view.Zones, committed, err = scan.zones(s)
	if err != nil {
		return from, err
	}
	if len(committed) > 0 {
		view.Committed, err = r.awaitPin(ctx, scan.Table, committed, scan.Head)
		if err != nil {
			return from, err
		}
		p.releases = append(p.releases, view.Committed.Release)
		if err := p.lease(view.Committed.Open); err != nil {
			return from, err
		}
		if scan.EndedAfter > 0 {
			return r.openEnded(scan, committed, p)
		}
		if scan.Overlay == nil {
			from.filtered = view.Committed.SQL(scan.Table, scan.BeganAfter)
			if scan.BeganAfter == 0 {
				from.unfiltered, from.allVisible = view.Committed.Unfiltered(scan.Table)
			}
			if from.unfiltered != "" {
				r.metrics.allVisibleScans.Inc()
			}
			return from, nil
		}
	}
	if scan.Overlay != nil {
		err = r.overlay(p.ctx, &view, scan.Overlay.Changes)
		if view.File != nil {
			p.releases = append(p.releases, view.File.Release)
			err = cmp.Or(err, p.lease(view.File.Open))
		}
		if err != nil {
			return from, err
		}
	}
	text, release, err := r.cfg.Store.SQL(view)
	if err == nil {
		p.releases = append(p.releases, release)
	}
	return relation{filtered: text}, err
}

// openEnded pins the versions of a scan with EndedAfter, whose head is pinned already.
func (r *Replica) openEnded(scan Scan, zones []schema.Zone, p *Pin) (relation, error) {
	history, zone := r.pin(scan.Table.Generation, zones, scan.EndedAfter, scan.Head)
	if history == nil {
		return relation{}, sqlerr.New(sqlerr.SnapshotTooOld, "the deleted rows of table %s zone %d have been removed", scan.Table.Name, zone)
	}
	p.releases = append(p.releases, history.Release)
	return relation{filtered: history.EndedSQL(scan.Table)}, nil
}

// retain keeps a table's rows as of its head from being vacuumed, until release. It does not open their file.
func (r *Replica) retain(ctx context.Context, s *catalog.Snapshot, t *schema.Table) (release func(), _ error) {
	scan := Scan{Table: t, Head: s.Head(t.Generation).Revision}
	_, zones, err := scan.zones(s)
	if err != nil || len(zones) == 0 {
		return func() {}, err
	}
	pin, err := r.awaitPin(ctx, t, zones, scan.Head)
	if err != nil {
		return nil, err
	}
	return pin.Release, nil
}

// Current reports whether this node could answer a scan now. If not, an async node starts to catch up.
func (r *Replica) Current(scan Scan) bool {
	s := r.cfg.Catalog.Latest()
	_, zones, err := scan.zones(s)
	if err != nil || s.Revision < scan.Head {
		return false
	}
	if len(zones) == 0 {
		return true
	}
	pin, _ := r.pin(scan.Table.Generation, zones, scan.Head, scan.Head)
	if pin != nil {
		pin.Release()
	} else if r.cfg.Role == catalog.Async {
		r.appliers.request(scan.Table.Generation)
	}
	return pin != nil
}

// zones returns the scan's zones in order, and those of them that may have
// committed rows, given a snapshot that has seen its head.
func (scan Scan) zones(s *catalog.Snapshot) (all, committed []schema.Zone, err error) {
	t := scan.Table
	var fresh []schema.Zone
	if scan.Overlay != nil {
		fresh = scan.Overlay.NewZones
	}
	all = slices.Clone(scan.Zones)
	switch {
	case scan.Zones != nil:
	case t.Layout.Zones > 0:
		for zone := range t.Layout.Zones {
			all = append(all, schema.Zone(zone+1))
		}
	case scan.Head > 0 && s.TableByID(t.ID) == nil:
		return nil, nil, sqlerr.New(sqlerr.UndefinedTable, "table %s has been dropped", t.Name)
	default:
		for _, entry := range s.Placement(t) {
			if entry.Since < scan.Head {
				all = append(all, entry.Zone)
			}
		}
		all = append(all, fresh...)
	}
	slices.Sort(all)
	all = slices.Compact(all)
	if scan.Head == 0 {
		return all, nil, nil
	}
	return all, slices.DeleteFunc(slices.Clone(all), func(z schema.Zone) bool { return slices.Contains(fresh, z) }), nil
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

// awaitPin pins zones at a head, waiting while this node is on its way there.
func (r *Replica) awaitPin(ctx context.Context, t *schema.Table, zones []schema.Zone, head schema.Revision) (*store.Pin, error) {
	for start := time.Now(); ; {
		progress := r.tables.nextProgress()
		pin, zone := r.pin(t.Generation, zones, head, head)
		if pin != nil {
			return pin, nil
		}
		// The class of a file's failure sends the query to another copy, and names the cause if there is none.
		failure := r.withFile(t.Generation, (*store.File).Failure)
		if mayBeDamage(failure) {
			return nil, unreadable(t, r.cfg.Name, failure)
		}
		s, changed := r.cfg.Catalog.Watch()
		now := s.TableByGeneration(t.Generation)
		if r.cfg.Store.Ranges(t.Generation)[zone].Oldest > head || now == nil && head < r.gc.Load().Watermark {
			return nil, sqlerr.New(sqlerr.SnapshotTooOld, "snapshot too old: its version of table %s zone %d has been removed", t.Name, zone).
				WithHint("A snapshot is kept for %v. Run the statement again.", catalog.MaxSnapshotAge)
		}
		wait := applyTimeout
		if r.lagging(t.Generation, zone) {
			wait = laggingTimeout
		}
		if now == nil {
			wait = 0
		} else if _, coming := r.assignedZones(s, now)[zone]; !coming {
			// The reader may know of a new placement before this node does.
			wait = laggingTimeout
		} else if r.cfg.Role == catalog.Async {
			r.appliers.request(t.Generation)
		}
		select {
		case <-progress:
		case <-changed:
		case <-time.After(time.Until(start.Add(wait))):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
		if time.Since(start) >= wait {
			pin, zone = r.pin(t.Generation, zones, head, head)
			if pin != nil {
				return pin, nil
			}
			behind := sqlerr.New(sqlerr.Unavailable, "node %s has no current copy of table %s zone %d", r.cfg.Name, t.Name, zone)
			if cause := r.failure(t.Generation); cause != nil {
				return nil, behind.WithDetail("%s.", sqlerr.From(cause).Message)
			}
			return nil, behind
		}
	}
}
