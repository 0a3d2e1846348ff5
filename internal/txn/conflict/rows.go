package conflict

import (
	"slices"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
)

// A change claims the rows that it deletes or locks, and its record says which as exactly as it can:
//
//   - A change whose rows are in its record lists them.
//   - A staged change only counts its deletes in each zone, so it claims those whole zones.
//   - A change with too many locks to list claims the whole table.
//   - Of truncated records, the table's head remembers only whether any claimed a row.

// rowsConflict reports whether another change since the snapshot may claim a row that a write does.
func (h History) rowsConflict(w Write) bool {
	// An index entry is deleted with its row, so the table decides for both.
	if !w.Change.Contends() || w.Table.Kind == schema.IndexTable {
		return false
	}
	generation := w.Table.Generation
	others, complete := h.since(h.Base, generation)
	if !complete && h.Latest.Head(generation).DeletedAfter >= h.Base.Head(generation).Revision {
		return true
	}
	own := claimsOf(w.Change)
	for other := range others {
		if own.overlap(other) {
			return true
		}
	}
	return false
}

// claims is the rows that one change deletes or locks.
type claims struct {
	wholeTable bool
	rows       map[catalog.RowID]bool
	// zones has each zone in which it claims any row, with true if it claims them all.
	zones map[schema.Zone]bool
}

func claimsOf(change *catalog.Change) claims {
	c := claims{wholeTable: change.LocksAll, rows: map[catalog.RowID]bool{}, zones: map[schema.Zone]bool{}}
	for _, id := range slices.Concat(change.Ends, change.Locks) {
		c.rows[id] = true
		c.zones[id.Zone] = false
	}
	for _, z := range change.Zones {
		if z.Ended > 0 && change.Staged() {
			c.zones[z.Zone] = true
		}
	}
	return c
}

// overlap reports whether another change may claim one of the same rows.
func (c claims) overlap(other *catalog.Change) bool {
	if c.wholeTable || other.LocksAll {
		return other.Contends()
	}
	claimed := func(id catalog.RowID) bool { return c.rows[id] || c.zones[id.Zone] }
	if slices.ContainsFunc(other.Ends, claimed) || slices.ContainsFunc(other.Locks, claimed) {
		return true
	}
	return other.Staged() && slices.ContainsFunc(other.Zones, func(z catalog.ZoneChange) bool {
		_, shared := c.zones[z.Zone]
		return shared && z.Ended > 0
	})
}
