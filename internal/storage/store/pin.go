package store

import (
	"cmp"
	"context"
	"slices"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
)

// Pin keeps the row versions of some zones between two revisions. A reader takes one before it scans. Pinning checks
// the zones' ranges, and whatever narrows a range checks the pins, both under the file's mutex. So a scan
// has all its versions without reading the range in its own transaction.
type Pin struct {
	file          *File
	zones         []schema.Zone
	from, through schema.Revision
}

// Pin pins zones, which must be sorted. If one of them cannot be read at every
// revision from one to the other, it returns that zone instead.
func (f *File) Pin(zones []schema.Zone, from, through schema.Revision) (*Pin, schema.Zone) {
	f.mu.Lock()
	defer f.mu.Unlock()
	p := &Pin{f, zones, from, through}
	if zone, found := p.lacking(); found {
		return nil, zone
	}
	f.pins[p] = struct{}{}
	f.users.Add(1)
	return p, 0
}

// lacking returns a zone of the pin that the file cannot answer for. The caller holds the file's mutex.
func (p *Pin) lacking() (_ schema.Zone, found bool) {
	_, pinned := p.file.pins[p]
	for _, zone := range p.zones {
		r, has := p.file.ranges[zone]
		if !has || r.Oldest > p.from || r.Applied < p.through || slices.Contains(p.file.miscounted, zone) || !pinned && p.file.hidden[zone] {
			return zone, true
		}
	}
	return 0, false
}

// Open is File.Open, for a statement on the pin's SQL. Opening a file may show that it cannot answer after all.
func (p *Pin) Open(ctx context.Context) (_ context.Context, release func(), err error) {
	ctx, release, err = p.file.Open(ctx)
	if err != nil {
		return nil, nil, err
	}
	p.file.mu.Lock()
	zone, lacks := p.lacking()
	p.file.mu.Unlock()
	if lacks {
		release()
		return nil, nil, cmp.Or[error](p.file.Failure(), sqlerr.New(sqlerr.Unavailable, "a table file no longer has the rows of zone %d", zone))
	}
	return ctx, release, nil
}

// Release lets the versions go. It may be called twice.
func (p *Pin) Release() {
	f := p.file
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, held := f.pins[p]; held {
		delete(f.pins, p)
		f.Release()
		f.signalRelease()
	}
}

// earliestPin returns the first revision that is pinned in any of the zones. The caller holds mu.
func (f *File) earliestPin(zones []schema.Zone) schema.Revision {
	earliest := schema.Never
	for p := range f.pins {
		if slices.ContainsFunc(p.zones, func(z schema.Zone) bool { return slices.Contains(zones, z) }) {
			earliest = min(earliest, p.from)
		}
	}
	return earliest
}

func (p *Pin) visible() tree.Scalar { return visibleAt(p.through) }

// SQL returns a FROM item with the table's rows at the pin's last revision that were inserted after another, and their identities.
func (p *Pin) SQL(t *schema.Table, insertedAfter schema.Revision) string {
	var pinned, recent tree.Scalar
	if !p.whole(t) {
		pinned = inZones(p.zones)
	}
	if insertedAfter > 0 {
		recent = above(beginColumn, insertedAfter)
	}
	return tree.FromItem(p.file.scan(t, pinned, p.visible(), recent))
}

// EndedSQL returns a FROM item with the rows that were visible at the pin's first revision, and are not at its last.
func (p *Pin) EndedSQL(t *schema.Table) string {
	return tree.FromItem(p.file.scan(t, inZones(p.zones), atMost(endColumn, p.through), visibleAt(p.from)))
}

// whole reports whether the pin has every zone that the file can have.
func (p *Pin) whole(t *schema.Table) bool {
	return t.Layout.Zones > 0 && len(p.zones) == t.Layout.Zones
}

// Count returns the rows in each zone at the pin's last revision.
func (p *Pin) Count(ctx context.Context) (map[schema.Zone]int64, error) {
	return p.file.countVisible(ctx, p.file.integers, p.zones, p.through)
}

// Inserts streams the versions that began after since, as the pin's last revision knows them, for Receive.
func (p *Pin) Inserts(ctx context.Context, since schema.Revision) (batch.Reader, error) {
	inserted := p.file.where(rowsTable, inZones(p.zones), above(beginColumn, since), atMost(beginColumn, p.through))
	knownEnd := tree.If(atMost(endColumn, p.through), endColumn, tree.Num(schema.Never))
	columns := &tree.Star{Replace: []tree.Output{tree.Out(endColumn.Name, knownEnd)}}
	return p.file.query(ctx, tree.Select(inserted, tree.Unnamed(columns)...))
}

// Deletes streams the identities and end revisions of the rows that were visible at since and have been deleted, for Receive.
func (p *Pin) Deletes(ctx context.Context, since schema.Revision) (batch.Reader, error) {
	deleted := p.file.where(rowsTable, inZones(p.zones), visibleAt(since), atMost(endColumn, p.through))
	return p.file.query(ctx, tree.Pick(deleted, zoneColumn, commitColumn, ordinalColumn, endColumn))
}
