// Package conflict decides whether a write set may commit, given its footprint and what others
// have written since its snapshot. It is pure: it does no I/O, reads no clock and starts no
// goroutine. It knows nothing of definitions, membership or how a commit is made durable.
//
// Isolation is snapshot isolation, and the first committer wins. There are three rules:
//
//   - Rewrites. A write set that copies, indexes or checks all of a table's rows conflicts with
//     any later commit to that table.
//   - Rows. Two write sets conflict if they delete or lock the same row. An update is a delete and
//     an insert, and inserts alone never conflict. See rows.go.
//   - Keys. Two write sets conflict if together they could break a unique or foreign key that each
//     checked at its own snapshot. See keys.go.
//
// Where the log does not say enough, every rule errs toward refusing the commit.
package conflict

import (
	"iter"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
)

// Footprint is all that a write set can conflict on.
type Footprint struct {
	// Rewrites are the tables on all of whose rows it rests.
	Rewrites []*schema.Table
	Writes   []Write
}

// Write is one change to one table.
type Write struct {
	Table  *schema.Table
	Change *catalog.Change
	Keys   []*KeySet
}

// Snapshot is the part of a catalog.Snapshot that decisions read.
type Snapshot interface {
	TableByID(schema.RelationID) *schema.Table
	Head(schema.GenerationID) catalog.Head
	Since(schema.GenerationID, schema.Revision) (records catalog.Log, complete bool)
}

// History is what others have written since a write set's snapshot.
type History struct {
	// Base is the write set's snapshot, KeysChecked the one at which it last checked its keys, and
	// Latest the one that the commit will follow. Base <= KeysChecked <= Latest.
	Base, KeysChecked, Latest Snapshot
	// Group has the changes that will commit after Latest, together with the write set and ahead of it.
	Group map[schema.GenerationID][]catalog.Change
}

// Verdict is what becomes of a write set.
type Verdict int

// The verdicts.
const (
	Commit Verdict = iota
	Conflict
	// Recheck means that key hashes cannot settle it. The write set may check its keys against the
	// rows of a later snapshot, and ask again with that as KeysChecked.
	Recheck
)

// Reason is the rule behind a Conflict.
type Reason int

// The reasons.
const (
	RewriteOutdated Reason = iota + 1 // a table that it rewrites has had a commit
	SameRow                           // another commit has, or may have, deleted or locked one of its rows
	SameKey                           // another commit has used one of its keys
	TableReplaced                     // a table against which it checked keys has been dropped, emptied or rewritten
)

// Decision is a verdict. A Conflict also has its reason, and the table that the other commit wrote.
type Decision struct {
	Verdict Verdict
	Reason  Reason
	Table   *schema.Table
}

// Decide judges a write set. The decision holds for as long as the tables that it names have no commit after Latest.
func Decide(f Footprint, h History) Decision {
	for _, t := range f.Rewrites {
		if h.Latest.Head(t.Generation) != h.Base.Head(t.Generation) || len(h.Group[t.Generation]) > 0 {
			return Decision{Conflict, RewriteOutdated, t}
		}
	}
	decision := Decision{Verdict: Commit}
	for _, w := range f.Writes {
		if h.rowsConflict(w) {
			return Decision{Conflict, SameRow, w.Table}
		}
		for _, keys := range w.Keys {
			for _, opposite := range keys.Opposites {
				switch d := h.decideKeys(keys, opposite); d.Verdict {
				case Conflict:
					return d
				case Recheck:
					decision = d // unless a sure conflict follows, which saves the check
				}
			}
		}
	}
	return decision
}

// since returns the changes to a generation that a snapshot has not seen, the group's included.
// They are complete unless some have been truncated from the log.
func (h History) since(seen Snapshot, generation schema.GenerationID) (changes iter.Seq[*catalog.Change], complete bool) {
	records, complete := h.Latest.Since(generation, seen.Head(generation).Revision)
	return func(yield func(*catalog.Change) bool) {
		all := func(changes []catalog.Change) bool {
			for i := range changes {
				if !yield(&changes[i]) {
					return false
				}
			}
			return true
		}
		for _, record := range records {
			if !all(record.Changes) {
				return
			}
		}
		all(h.Group[generation])
	}, complete
}
