package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"hyades/internal/batch"
	"hyades/internal/engine"
	"hyades/internal/schema"
)

// Range is the revisions at which a copy of a zone can be read.
type Range struct {
	Oldest  schema.Revision `json:"oldest"`  // earlier versions have been vacuumed
	Applied schema.Revision `json:"applied"` // every commit up to here is on disk
}

// Ranges gives the range of each zone in a file.
type Ranges map[schema.Zone]Range

// Resume returns the revision after which a zone takes up the log, and whether the file has
// the zone. If not, that is emptyAt, a revision at which the zone had no rows anywhere.
func (r Ranges) Resume(zone schema.Zone, emptyAt schema.Revision) (_ schema.Revision, known bool) {
	if at, known := r[zone]; known {
		return at.Applied, true
	}
	return emptyAt, false
}

// File is one generation of a table on this node. Any number of goroutines may
// read it and stage rows in it. Only one at a time may call the methods that
// change its versions: Advance, Vacuum, DropZones and Discard.
type File struct {
	engine     *engine.Engine
	generation schema.GenerationID
	name, path string // name is the one that it is attached under

	// memory is set for a table that is not on disk, and held is its share.
	memory *allowance
	held   atomic.Int64

	users    atomic.Int64
	stagings atomic.Int64 // counts the stagings that have ended
	// restaging is held by Restage, two of which would each miss the other's rows.
	restaging chan struct{}

	mu       sync.Mutex
	ranges   Ranges // as on disk, or narrower; replaced, never changed
	pins     map[*Pin]struct{}
	unpinned chan struct{} // signalled when a pin goes
}

// Release undoes Find or Ensure.
func (f *File) Release() { f.users.Add(-1) }

// Ranges returns the zones that the file has. The caller must not change the result.
func (f *File) Ranges() Ranges {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ranges
}

// setRanges replaces some ranges. The caller holds mu.
func (f *File) setRanges(changed Ranges) {
	f.ranges = maps.Clone(f.ranges)
	maps.Copy(f.ranges, changed)
}

// Pin keeps the row versions of some zones between two revisions.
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
	for _, zone := range zones {
		if r, ok := f.ranges[zone]; !ok || r.Oldest > from || r.Applied < through {
			return nil, zone
		}
	}
	p := &Pin{f, zones, from, through}
	f.pins[p] = struct{}{}
	f.users.Add(1)
	return p, 0
}

// Release lets the versions go. It may be called twice.
func (p *Pin) Release() {
	f := p.file
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, held := f.pins[p]; held {
		delete(f.pins, p)
		f.Release()
		select {
		case f.unpinned <- struct{}{}:
		default:
		}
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

// inZones returns a condition on sorted zones, as ranges, which the engine prunes by better than by a list.
func inZones(column string, zones []schema.Zone) string {
	terms := []string{}
	for i := 0; i < len(zones); i++ {
		first := zones[i]
		for i+1 < len(zones) && zones[i+1] == zones[i]+1 {
			i++
		}
		terms = append(terms, fmt.Sprintf("%s BETWEEN %d AND %d", column, first, zones[i]))
	}
	if len(terms) == 0 {
		return "false"
	}
	return "(" + strings.Join(terms, " OR ") + ")"
}

func (p *Pin) visible() string { return fmt.Sprintf("_born <= %[1]d AND _died > %[1]d", p.through) }

// SQL returns a FROM item with the table's rows at the pin's last revision that were born after another, and their identities.
func (p *Pin) SQL(t *schema.Table, bornAfter schema.Revision) string {
	var columns strings.Builder
	for _, c := range t.Columns {
		columns.WriteString(c.ID.Physical() + ", ")
	}
	where := p.visible()
	if bornAfter > 0 {
		where += fmt.Sprint(" AND _born > ", bornAfter)
	}
	if len(p.zones) != t.Layout.Zones || t.Layout.Zones == 0 {
		where = inZones("_zone", p.zones) + " AND " + where
	}
	return fmt.Sprintf("(SELECT %s_zone, _commit, _ordinal FROM %s.rows WHERE %s)", &columns, p.file.name, where)
}

// Count returns the rows in each zone at the pin's last revision.
func (p *Pin) Count(ctx context.Context) (map[schema.Zone]int64, error) {
	rows, err := p.file.integers(ctx, "SELECT _zone::BIGINT, count(*) FROM %s.rows WHERE %s AND %s GROUP BY ALL",
		p.file.name, inZones("_zone", p.zones), p.visible())
	counts := map[schema.Zone]int64{}
	for _, row := range rows {
		counts[schema.Zone(row[0])] = row[1]
	}
	return counts, err
}

// Births streams the versions born after since, as the pin's last revision knows them, for Tx.Insert.
func (p *Pin) Births(ctx context.Context, since schema.Revision) (batch.Reader, error) {
	return p.file.query(ctx, `SELECT * REPLACE (CASE WHEN _died <= %[1]d THEN _died ELSE %[2]d END AS _died)
		FROM %[3]s.rows WHERE %[4]s AND _born > %[5]d AND _born <= %[1]d`,
		p.through, schema.Never, p.file.name, inZones("_zone", p.zones), since)
}

// Deaths streams the deaths after since of the rows born by then, for Tx.End.
func (p *Pin) Deaths(ctx context.Context, since schema.Revision) (batch.Reader, error) {
	return p.file.query(ctx, `SELECT _zone, _commit, _ordinal, _died FROM %s.rows
		WHERE %s AND _born <= %[3]d AND _died > %[3]d AND _died <= %d`, p.file.name, inZones("_zone", p.zones), since, p.through)
}

func (f *File) query(ctx context.Context, format string, args ...any) (batch.Reader, error) {
	return f.engine.Query(ctx, "UTC", fmt.Sprintf(format, args...))
}

func (f *File) integers(ctx context.Context, format string, args ...any) ([][]int64, error) {
	c, err := f.engine.Conn()
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return c.Integers(ctx, fmt.Sprintf(format, args...))
}
