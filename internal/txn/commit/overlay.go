package commit

import (
	"context"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/replica"
)

// Overlay returns what a read of a table must add to the snapshot to see the write set's own rows; nil if nothing.
func (s *WriteSet) Overlay(ctx context.Context, t *schema.Table) (*replica.Overlay, error) {
	if !s.Wrote(t) {
		return nil, nil
	}
	if s.writing(t) || s.failure != nil {
		if err := s.closeSubtxn(ctx); err != nil {
			return nil, err
		}
	}
	p, overlay := s.pending[t.Generation], new(replica.Overlay)
	for _, r := range p.runs {
		overlay.Changes = append(overlay.Changes, replica.Pending{Change: catalog.Change{Commit: r.largest, Zones: r.zones}, Pieces: r.spans()})
	}
	if p.buffer != nil {
		change, err := p.inline()
		if err != nil {
			return nil, err
		}
		overlay.Changes = append(overlay.Changes, replica.Pending{Change: change})
	}
	known := s.checked.Placement(t)
	for _, zone := range s.snapshot.Placement(t).Zones() {
		if _, ok := known.Entry(zone); !ok {
			overlay.NewZones = append(overlay.NewZones, zone)
		}
	}
	return overlay, nil
}

// Position says which rows a write set has added so far: those of later commit ids, or of
// this one from an ordinal on, come after it.
type Position struct {
	Commit  schema.CommitID
	Ordinal int64
}

// Position returns the identity that the next row added to a table will have at least.
// Rows that others committed may have greater ids, so IDs bounds the write set's own.
func (s *WriteSet) Position(t *schema.Table) Position {
	sub := s.currentSubtxn()
	return Position{sub.id, sub.write(t).ordinal}
}

// IDs returns a range of commit ids that has those of all the rows that the write set's statements have added.
func (s *WriteSet) IDs() (first, last schema.CommitID) { return s.ids.first, s.ids.latest }
