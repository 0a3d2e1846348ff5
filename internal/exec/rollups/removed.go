package rollups

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
	"hyades/internal/replica"
)

// New rows are at the end of a table's file, and cheap to find. Deleted ones may be anywhere, so to find them
// takes a scan. The first reader after a delete therefore copies them to a table in the engine's memory,
// which serves the other charts of the dashboard, and the refreshes.

const (
	// maxRemoved bounds that copy. After a larger delete, queries read the table until their rollups have been built again.
	maxRemoved = 1 << 19
	// copyShare keeps copying to a tenth of the time, where rows are deleted so often that no copy is read twice.
	copyShare = 10
	// A copy reads the whole table, at about copyRowTime a row, where a query may read little of it. So a query waits
	// for one only if it should take at most as long as copyScans such queries. Otherwise the next refresh makes it.
	copyRowTime = 10 * time.Nanosecond
	copyScans   = 4
)

var errTooManyRemoved = errors.New("too many rows have been deleted since the rollup was built")

// removal is a copy of the rows that have been deleted since some rollups were built.
type removal struct {
	generation schema.GenerationID
	zones      []schema.Zone
	// from is the rollups' revision. deletedAfter tells which delete was the last.
	from, deletedAfter schema.Revision
	columns            []schema.ColumnID
	table              *tree.EngineTable

	// done is closed once the fields below it are set, under the manager's mutex.
	done chan struct{}
	err  error
	// nextCopy is when the time of this copy has been made up for.
	nextCopy time.Time
	readers  int
}

func (r *removal) finished() bool { return !r.nextCopy.IsZero() }

func (r *removal) follows(f *file) bool {
	return r.generation == f.Generation && r.from == f.Revision && slices.Equal(r.zones, f.Zones)
}

// findRemoval returns the copy that takes a rollup to a reader's snapshot, or nil. The caller holds mu.
func (m *Manager) findRemoval(f *file, want Want) *removal {
	for _, r := range m.removals {
		lacks := func(id schema.ColumnID) bool { return !slices.Contains(r.columns, id) }
		if r.follows(f) && r.deletedAfter == want.DeletedAfter && !slices.ContainsFunc(want.Shape.Columns, lacks) {
			return r
		}
	}
	return nil
}

// worthRemoving reports whether a query should take a rollup's deleted rows away, or rather scan. The caller holds mu.
func (m *Manager) worthRemoving(f *file, want Want, tableRows int64) bool {
	r := m.findRemoval(f, want)
	if r != nil && r.finished() {
		return r.err == nil
	}
	if time.Duration(tableRows)*copyRowTime > copyScans*f.ScanTime {
		return false
	}
	return r != nil || !slices.ContainsFunc(m.removals, func(r *removal) bool {
		return r.follows(f) && (!r.finished() || time.Now().Before(r.nextCopy))
	})
}

// removed returns the rows that a rollup has and a reader's snapshot has not, with one more reader even after an error.
func (m *Manager) removed(ctx context.Context, f *file, want Want) (*removal, error) {
	r, isNew := m.joinRemoval(f, want)
	if isNew {
		started := time.Now()
		err := m.copyRemoved(ctx, r, want)
		m.mu.Lock()
		r.err = err
		r.nextCopy = time.Now().Add(copyShare * time.Since(started))
		m.mu.Unlock()
		close(r.done)
	}
	select {
	case <-r.done:
		return r, r.err
	case <-ctx.Done():
		return r, context.Cause(ctx)
	}
}

func (m *Manager) joinRemoval(f *file, want Want) (r *removal, isNew bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	r = m.findRemoval(f, want)
	isNew = r == nil
	if isNew {
		m.lastRemoval++
		r = &removal{
			generation: f.Generation, zones: f.Zones, from: f.Revision, deletedAfter: want.DeletedAfter, columns: want.Shape.Columns,
			table: &tree.EngineTable{Database: "memory", Name: "removed" + strconv.FormatInt(m.lastRemoval, 10)}, done: make(chan struct{}),
		}
		for _, other := range m.files {
			if r.follows(other) {
				r.columns = lists.Set(slices.Concat(r.columns, other.Shape.Columns))
			}
		}
		m.removals = append(m.removals, r)
	}
	r.readers++
	return r, isNew
}

func (m *Manager) copyRemoved(ctx context.Context, r *removal, want Want) error {
	pin, err := m.Replica.Open(ctx, []replica.Scan{{Table: want.Table, Head: want.Head, Zones: r.zones, EndedAfter: r.from}})
	if err != nil {
		return err
	}
	defer pin.Release()
	columns := tree.RowIdentity("")[:1] // so that there is one
	for _, c := range want.Table.Columns {
		if slices.Contains(r.columns, c.ID) {
			columns = append(columns, tree.StoredColumn("", c))
		}
	}
	query := tree.Print(tree.First(tree.Pick(&tree.Input{Name: "ended", Alias: "t"}, columns...), maxRemoved+1))
	rows, err := m.runForInteger(pin.Context(), query.Fill(func(string) string { return pin.SQL(0) }), "UTC", r.table)
	if err == nil && rows > maxRemoved {
		return errTooManyRemoved
	}
	return err
}

// sweepRemovals drops the copies that no rollup needs, or that a later one has replaced.
func (m *Manager) sweepRemovals(ctx context.Context) {
	var idle []*removal
	m.mu.Lock()
	for _, r := range m.removals {
		replaced := slices.ContainsFunc(m.removals, func(later *removal) bool {
			return later.generation == r.generation && later.from == r.from && later.deletedAfter > r.deletedAfter
		})
		failed := r.err != nil && time.Now().After(r.nextCopy)
		if r.readers == 0 && (replaced || failed || !slices.ContainsFunc(m.files, r.follows)) {
			idle = append(idle, r)
		}
	}
	m.removals = slices.DeleteFunc(m.removals, func(r *removal) bool { return slices.Contains(idle, r) })
	m.mu.Unlock()
	for _, r := range idle {
		if err := m.command(ctx, tree.DropTable{Table: r.table}); err != nil {
			m.Log.Warn("a copy of deleted rows could not be dropped", "error", err)
		}
	}
}
