package commit

import (
	"context"

	"hyades/internal/catalog"
	"hyades/internal/lists"
	"hyades/internal/replica"
	"hyades/internal/schema"
)

// Overlay returns what a read of a table must add to the snapshot to see the set's own rows; nil if nothing.
func (s *Set) Overlay(ctx context.Context, t *schema.Table) (*replica.Overlay, error) {
	if !s.Wrote(t) {
		return nil, nil
	}
	if g := s.open(); g != nil && g.large() {
		if err := g.seal(ctx); err != nil {
			return nil, err
		}
	}
	overlay := new(replica.Overlay)
	for _, w := range s.writes() {
		if w.table.Generation != t.Generation {
			continue
		}
		if !w.segment.sealed {
			if err := w.encode(); err != nil {
				return nil, err
			}
		}
		overlay.Changes = append(overlay.Changes, catalog.Change{Commit: w.change.Commit, Zones: w.change.Zones, Rows: w.change.Rows, Ends: w.change.Ends})
	}
	known := s.checked.ZoneMap(t)
	for _, zone := range s.snapshot.ZoneMap(t).Zones() {
		if _, ok := known.Entry(zone); !ok {
			overlay.NewZones = append(overlay.NewZones, zone)
		}
	}
	return overlay, nil
}

// Position says which rows a set has added so far: those of later commit ids, or of
// this one from an ordinal on, come after it.
type Position struct {
	Commit  schema.CommitID
	Ordinal int64
}

// Position returns the identity that the next row added to a table will have at least.
// Rows that others committed may have greater ids, so Owns tells the set's own apart.
func (s *Set) Position(t *schema.Table) Position {
	g := s.current()
	return Position{g.id, g.write(t).ordinal}
}

// Owns lists the commit ids that the set's rows have.
func (s *Set) Owns() []schema.CommitID {
	return lists.Map(s.segments, func(g *segment) schema.CommitID { return g.id })
}
