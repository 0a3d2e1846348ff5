package commit

import (
	"slices"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
)

// since returns the changes to a generation that a snapshot has not seen, those of
// this proposal included, and reports whether some are no longer in the log.
func (p *proposal) since(seen *catalog.Snapshot, generation schema.GenerationID) (changes []catalog.Change, truncated bool) {
	records, complete := p.latest.Since(generation, seen.Head(generation).Revision)
	for _, record := range records {
		changes = append(changes, record.Changes...)
	}
	return append(changes, p.changes[generation]...), !complete
}

func (p *proposal) validateRows(w *write) error {
	for _, zone := range w.change.Zones {
		staying := false
		for _, holder := range zone.Holders {
			node, member := p.latest.Node(holder)
			if !member {
				return serializationFailure("the removal of a node that held its staged rows")
			}
			staying = staying || node.Draining == ""
		}
		if !staying && len(zone.Holders) > 0 {
			return serializationFailure("the draining of the nodes that hold its staged rows")
		}
	}
	// An index entry is ended with its row, so the table decides for both.
	if !w.change.Contends() || w.table.Kind == schema.IndexTable {
		return nil
	}
	base, generation := w.subtxn.set.base, w.table.Generation
	changes, truncated := p.since(base, generation)
	// Without the records, any commit since that ended rows may have ended these.
	unknown := truncated && p.latest.Head(generation).EndedAfter >= base.Head(generation).Revision
	if unknown || slices.ContainsFunc(changes, newFootprint(w.change).overlaps) {
		return serializationFailure("a concurrent update of table %s", w.table.Name)
	}
	return nil
}

// errRecheck is a conflict that only a look at the rows can confirm.
var errRecheck = serializationFailure("a concurrent write that may have used the same keys")

func (p *proposal) validateKeys(w *write) (err error) {
	s := w.subtxn.set
	for _, m := range w.keys {
		for _, r := range m.rivals {
			was, now := s.base.TableByID(r.table), p.latest.TableByID(r.table)
			if !m.some() || was == nil {
				continue
			}
			if now == nil || now.Generation != was.Generation {
				return serializationFailure("a concurrent change of table %s", was.Name)
			}
			changes, doubt := p.since(s.checked, now.Generation)
			for _, change := range changes {
				clash, unsure := m.against(r.kind, change)
				doubt = doubt || unsure || r.blind && change.Contends()
				if clash {
					return serializationFailure("a concurrent write of the same key in table %s", now.Name)
				}
			}
			if doubt {
				err = errRecheck
			}
		}
	}
	return err
}

// footprint is the rows that a change ends or locks.
type footprint struct {
	all   bool
	rows  map[catalog.RowID]bool
	zones map[schema.Zone]bool // that it touches; true if its rows there are staged, and so not known here
}

func newFootprint(change catalog.Change) footprint {
	c := footprint{change.LocksAll, map[catalog.RowID]bool{}, map[schema.Zone]bool{}}
	for _, id := range slices.Concat(change.Ends, change.Locks) {
		c.rows[id], c.zones[id.Zone] = true, false
	}
	for _, z := range change.Zones {
		if z.Ended > 0 && change.Staged() {
			c.zones[z.Zone] = true
		}
	}
	return c
}

// overlaps reports whether another change may claim one of the same rows.
func (c footprint) overlaps(other catalog.Change) bool {
	if c.all || other.LocksAll {
		return other.Contends()
	}
	claimed := func(id catalog.RowID) bool { return c.rows[id] || c.zones[id.Zone] }
	return slices.ContainsFunc(other.Ends, claimed) || slices.ContainsFunc(other.Locks, claimed) ||
		other.Staged() && slices.ContainsFunc(other.Zones, func(z catalog.ZoneChange) bool {
			_, touched := c.zones[z.Zone]
			return touched && z.Ended > 0
		})
}
