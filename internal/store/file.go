package store

import (
	"context"
	"fmt"
	"maps"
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
	// The survey holds for as long as no more writes have begun than it counts.
	writesBegun, writesEnded atomic.Int64
	survey                   atomic.Pointer[survey]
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
