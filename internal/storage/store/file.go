package store

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
	"hyades/internal/storage/duckdb"
)

// Range is the revisions at which a copy of a zone can be read. Oldest <= Applied.
type Range struct {
	Oldest  schema.Revision `json:"oldest"`  // earlier versions have been vacuumed
	Applied schema.Revision `json:"applied"` // every commit up to here is on disk
	// Rows is how many rows the commits up to Applied have left, by their own counts.
	Rows int64 `json:"-"`
}

// Ranges gives the range of each zone in a file.
type Ranges map[schema.Zone]Range

// Resume returns the revision after which a zone resumes the log, and whether the file has
// the zone. If not, that is emptyAt, a revision at which the zone had no rows anywhere.
func (r Ranges) Resume(zone schema.Zone, emptyAt schema.Revision) (_ schema.Revision, known bool) {
	if at, known := r[zone]; known {
		return at.Applied, true
	}
	return emptyAt, false
}

// Zones lists the zones in order.
func (r Ranges) Zones() []schema.Zone { return slices.Sorted(maps.Keys(r)) }

func (r Ranges) rows() (n int64) {
	for _, at := range r {
		n += at.Rows
	}
	return n
}

// File is one generation of a table on this node. Any number of goroutines may read it and stage
// rows in it. For each zone, only one at a time may call the methods that change its
// versions: Apply, Receive, Vacuum, Compact, Sort, DropZones and RollBack.
//
// A file can be held in three ways. A user (Find) keeps it from being deleted, a Pin keeps some of its
// versions, and a lease (Open) keeps it attached to the engine. Locks are taken in this order:
// restaging, stagers, writers, a slot of the store's for writes or look-ups, the engine's Claim, attaching, committing, mu.
type File struct {
	store      *Store
	engine     *duckdb.Engine
	generation schema.GenerationID
	name, path string // name is the one that it is attached under
	// memory is set for a table that is not on disk, and held is its share.
	memory *memoryBudget
	held   atomic.Int64

	users    atomic.Int64
	stagings atomic.Int64 // counts the stagings that have ended
	// writesEnded <= writesBegun. The last visibility check holds while writesBegun equals its count (allvisible.go).
	writesBegun, writesEnded atomic.Int64
	lastCheck                atomic.Pointer[visibilityCheck]
	// wideBytes is the size of the wide rows that have been written. See wide.go.
	wideBytes atomic.Int64
	paddedAt  atomic.Int64 // the size of the log when a vector was last filled up

	// attaching is held to open or close the file in the engine.
	attaching *semaphore.Weighted
	// committing is held around each commit and checkpoint, so that none follows one that has failed.
	committing sync.Mutex
	// restaging is held by Restage and Relabel, two of which would each miss the other's rows.
	restaging *semaphore.Weighted
	// stagers is shared while a piece is staged, and held whole to change fenced: the commits that Stage refuses, oldest first.
	stagers *semaphore.Weighted
	fenced  []schema.CommitID
	// writers is shared by writes and checkpoints, and held whole to add a column or to sort.
	writers *semaphore.Weighted

	mu sync.Mutex
	// These two are replaced, never changed. The ranges are as on disk, or narrower.
	ranges        Ranges
	unfinished    Unfinished
	hidden        map[schema.Zone]bool // zones that take no new pins, because they are about to be emptied
	miscounted    []schema.Zone        // zones whose rows disagree with their commits' counts; they take no pins
	columns       map[string]bool      // the stored names of the columns that the file has
	pins          map[*Pin]struct{}
	leases        map[*lease]struct{}
	released      chan struct{} // if anyone waits, closed when a pin or a lease goes
	state         fileState
	invalidatedAt time.Time
	lastUsed      time.Time
	counted       bool  // the rows have been counted since the node started, and since a write last failed
	failure       error // why the file could not be opened the last time
}

// Retain counts one more user, for a caller that is one.
func (f *File) Retain() { f.users.Add(1) }

// Release undoes Find, Ensure or Retain.
func (f *File) Release() { f.users.Add(-1) }

// Ranges returns the zones that the file has. The caller must not change the result.
func (f *File) Ranges() Ranges {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ranges
}

// Readable is Ranges without the zones that this file cannot answer for.
func (f *File) Readable() Ranges {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failure != nil {
		return nil
	}
	readable := maps.Clone(f.ranges)
	maps.DeleteFunc(readable, func(zone schema.Zone, _ Range) bool { return f.refuses(zone) })
	return readable
}

// refuses reports whether a zone takes no pins. The caller holds mu.
func (f *File) refuses(zone schema.Zone) bool {
	return f.hidden[zone] || slices.Contains(f.miscounted, zone)
}

// setRanges replaces some ranges. The caller holds mu.
func (f *File) setRanges(changed Ranges) {
	f.ranges = maps.Clone(f.ranges)
	maps.Copy(f.ranges, changed)
}

// nextRelease returns a channel that is closed when a pin or a lease goes. The caller holds mu.
func (f *File) nextRelease() <-chan struct{} {
	if f.released == nil {
		f.released = make(chan struct{})
	}
	return f.released
}

// signalRelease wakes those who wait on nextRelease. The caller holds mu.
func (f *File) signalRelease() {
	if f.released != nil {
		close(f.released)
		f.released = nil
	}
}

// query streams rows of the file. However slowly they are read, they do not keep it from being reopened.
func (f *File) query(ctx context.Context, query tree.Relation) (batch.Reader, error) {
	ctx, release, err := f.Open(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := f.engine.Query(ctx, "UTC", tree.SQL(query))
	if err != nil {
		release()
		return nil, err
	}
	return batch.CloseWith(ctx, batch.OnClose(rows, release)), nil
}

// integers runs a short query that a write depends on, and so claims memory as a write does.
func (f *File) integers(ctx context.Context, query tree.Relation) (rows [][]int64, _ error) {
	if err := acquire(ctx, f.store.lookups, 1); err != nil {
		return nil, err
	}
	defer f.store.lookups.Release(1)
	err := escalate(ctx, duckdb.Shared, func(priority duckdb.Priority) error {
		return f.leased(ctx, priority, func(ctx context.Context) (err error) {
			rows, err = f.integersUnleased(ctx, query)
			return err
		})
	})
	return rows, err
}

// integersUnleased is for a caller that holds attaching.
func (f *File) integersUnleased(ctx context.Context, query tree.Relation) ([][]int64, error) {
	c, err := f.engine.Conn()
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return c.Integers(ctx, tree.SQL(query))
}
