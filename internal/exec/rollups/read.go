package rollups

import (
	"context"
	"slices"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/rollup"
	"hyades/internal/query/tree"
	"hyades/internal/replica"
	"hyades/internal/storage/duckdb"
)

// Want asks for a summary of some zones of a table. It is sent to peers as JSON.
type Want struct {
	Table *schema.Table
	// Head and DeletedAfter are those of the table's head, in the reader's snapshot.
	Head, DeletedAfter schema.Revision
	// Zones are in order.
	Zones []schema.Zone
	Shape rollup.Shape
	Cuts  []rollup.Cut `json:",omitempty"`
}

// Offer names the rollup that would serve a Want. It is zero if none would.
type Offer struct {
	Name string
	Rows int64
}

var errGone = sqlerr.New(sqlerr.Unavailable, "the node no longer has the rollup")

// fits reports whether a rollup is of the zones and the shape that are wanted. It may lack up to half of the zones.
func (r *Rollup) fits(want Want) bool {
	sameColumn := func(c schema.Column) bool {
		// A column that a transaction has added may have the id of one that another has committed.
		stored, known := r.Columns[c.ID]
		return !c.WasAdded() || !known || stored == c.StoredName()
	}
	return r.Generation == want.Table.Generation && 2*len(r.Zones) >= len(want.Zones) && within(r.Zones, want.Zones) &&
		r.Shape.Covers(want.Shape) && !slices.ContainsFunc(want.Table.Columns, func(c schema.Column) bool { return !sameColumn(c) })
}

// lostRows reports whether rows may have been deleted between the rollup and the reader.
func (r *Rollup) lostRows(want Want) bool {
	return want.Head > r.Revision && want.DeletedAfter >= r.Revision
}

// reaches reports whether a rollup that fits can be brought to the reader's revision.
func (f *file) reaches(want Want) bool {
	return !f.damaged && f.Revision <= want.Head && (!f.lostRows(want) || want.Shape.Exact())
}

// best returns the smallest rollup that serves a want, or nil. The caller holds mu.
func (m *Manager) best(want Want) (best *file) {
	for _, f := range m.files {
		if !f.fits(want) || !f.reaches(want) {
			continue
		}
		if best == nil || len(f.Zones) > len(best.Zones) || len(f.Zones) == len(best.Zones) && f.Rows < best.Rows {
			best = f
		}
	}
	return best
}

// Offer returns the rollup that Open would read now.
func (m *Manager) Offer(want Want) Offer {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.wants++
	if f := m.best(want); f != nil && (!f.lostRows(want) || m.worthRemoving(f, want, rowsIn(m.Catalog.Latest(), want))) {
		return Offer{f.Name(), f.Rows}
	}
	for _, f := range m.files {
		if f.fits(want) {
			f.LastWanted = time.Now()
		}
	}
	return Offer{}
}

// Source is a summary that can be read until Close.
type Source struct {
	// SQL is a query for its rows.
	SQL string

	manager *Manager
	want    Want
	file    *file // nil if only the table is read
	removal *removal
	pin     *replica.Pin
	opened  time.Time
}

// Open returns a summary from the best rollup, or an error if there is none.
func (m *Manager) Open(ctx context.Context, want Want) (*Source, error) {
	f := m.acquire(want)
	if f == nil {
		return nil, errGone
	}
	return m.open(ctx, want, f, func(from rollup.Sources) tree.Relation { return rollup.Summary(want.Shape, want.Cuts, from) })
}

// acquire returns the best rollup, with one more reader, or nil.
func (m *Manager) acquire(want Want) *file {
	m.mu.Lock()
	defer m.mu.Unlock()
	f := m.best(want)
	if f != nil {
		f.readers++
	}
	return f
}

// open pins what a query over a summary reads. It takes over f, which has been acquired or is nil.
func (m *Manager) open(ctx context.Context, want Want, f *file, query func(rollup.Sources) tree.Relation) (*Source, error) {
	s := &Source{manager: m, want: want, file: f, opened: time.Now()}
	all := replica.Scan{Table: want.Table, Head: want.Head, Zones: want.Zones}
	scans := map[string]replica.Scan{rollup.All: all, rollup.Uncovered: all}
	from := rollup.Sources{Uncovered: true}
	if f != nil {
		others := slices.DeleteFunc(slices.Clone(want.Zones), func(z schema.Zone) bool { return slices.Contains(f.Zones, z) })
		from = rollup.Sources{Stored: &f.Shape, Added: want.Head > f.Revision, Removed: f.lostRows(want), Uncovered: len(others) > 0}
		scans[rollup.Added] = replica.Scan{Table: want.Table, Head: want.Head, Zones: f.Zones, BeganAfter: f.Revision}
		scans[rollup.Uncovered] = replica.Scan{Table: want.Table, Head: want.Head, Zones: others}
	}
	text := tree.Print(query(from))
	names := slices.DeleteFunc(text.Relations(), func(name string) bool { return name == rollup.Stored || name == rollup.Removed })
	var read []replica.Scan
	for _, name := range names {
		read = append(read, scans[name])
	}
	var err error
	if slices.Contains(text.Relations(), rollup.Removed) {
		s.removal, err = m.removed(ctx, f, want)
	}
	if err == nil {
		s.pin, err = m.Replica.Open(ctx, read)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	s.SQL = text.Fill(func(name string) string {
		switch name {
		case rollup.Stored:
			return tree.FromItem(f.table())
		case rollup.Removed:
			return tree.FromItem(s.removal.table)
		}
		return s.pin.SQL(slices.Index(names, name))
	})
	return s, nil
}

// Context returns the context in which to read the source.
func (s *Source) Context() context.Context { return s.pin.Context() }

// Report says how a query on the source went, once it has its first rows or has failed.
func (s *Source) Report(err error) {
	m, f := s.manager, s.file
	if f == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	switch kind := duckdb.KindOf(err); {
	case err == nil:
		f.Uses++
		f.LastUsed = time.Now()
		f.LastWanted = f.LastUsed
		f.Saved += max(f.ScanTime-time.Since(s.opened), 0)
		if f.Rows > smallEnough || len(f.Zones) < len(s.want.Zones) {
			m.ask(s.want, f.ScanTime)
		}
	case kind == duckdb.Corrupt || kind == duckdb.IO:
		f.damaged = true // or else the table's file is, which its own readers will find
	}
}

// Close lets the rollup and the table's rows go.
func (s *Source) Close() {
	if s.pin != nil {
		s.pin.Release()
	}
	s.manager.mu.Lock()
	defer s.manager.mu.Unlock()
	if s.file != nil {
		s.file.readers--
	}
	if s.removal != nil {
		s.removal.readers--
	}
}
