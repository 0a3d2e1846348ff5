package catalog

import (
	"maps"
	"slices"
	"time"

	"hyades/internal/base/schema"
)

// Counter is how far a generation of a sequence has got.
type Counter struct {
	// Value is the last that a node has reserved if Used is set, and otherwise the next to give.
	Value int64 `json:"value"`
	Used  bool  `json:"used,omitempty"`
	// Epoch counts the calls of setval. Values reserved in an earlier one are void.
	Epoch   int64     `json:"epoch,omitempty"`
	Written time.Time `json:"written"`
	// User answers for the counter while its sequence has not been committed.
	User schema.RoleID `json:"user,omitempty"`

	modified schema.Revision
}

// Sequence returns the named sequence, or nil.
func (d *definitions) Sequence(name schema.Name) *schema.Sequence { return d.sequences[d.names[name]] }

// SequenceByID returns a sequence, or nil.
func (d *definitions) SequenceByID(id schema.RelationID) *schema.Sequence { return d.sequences[id] }

// Sequences lists the sequences by name.
func (d *definitions) Sequences() []*schema.Sequence {
	return slices.SortedFunc(maps.Values(d.sequences), func(a, b *schema.Sequence) int { return compareNames(a.Name, b.Name) })
}

// Owned lists the sequences that a table's columns own, oldest first.
func (d *definitions) Owned(table schema.RelationID) []*schema.Sequence { return d.owned[table] }

// Counter returns how far a sequence has got.
func (s *Snapshot) Counter(q *schema.Sequence) Counter {
	if c, ok := s.counters[q.Generation]; ok {
		return c
	}
	return Counter{Value: q.First}
}

// PutCounter replaces a sequence's counter, and fails the change if another has.
func (t *Txn) PutCounter(q *schema.Sequence, c Counter) {
	key := idKey(counterKind, q.Generation)
	t.RequireDefinitions() // a counter that is absent may have come and gone
	t.raw.IfModifiedAt(key, t.base.counters[q.Generation].modified)
	c.Written, c.User = time.Now(), q.DrawnBy
	t.raw.Put(key, encode(c))
}

func (d *definitions) sequenceGenerations() map[schema.GenerationID]bool {
	generations := make(map[schema.GenerationID]bool, len(d.sequences))
	for _, q := range d.sequences {
		generations[q.Generation] = true
	}
	return generations
}

// deleteCounters deletes the counters that go with a change of definitions.
func (t *Txn) deleteCounters(next *Snapshot) {
	kept := next.sequenceGenerations()
	for generation := range t.base.sequenceGenerations() {
		if !kept[generation] {
			t.raw.Delete(idKey(counterKind, generation))
		}
	}
}

// abandonedCounterAge is well past the life of any transaction, whatever the nodes' clocks say.
const abandonedCounterAge = 24 * MaxSnapshotAge

// DeleteAbandonedCounters deletes the counters of sequences whose transactions can no longer commit.
func (t *Txn) DeleteAbandonedCounters() {
	known := t.base.sequenceGenerations()
	for generation, c := range t.base.counters {
		if !known[generation] && time.Since(c.Written) > abandonedCounterAge {
			t.raw.Delete(idKey(counterKind, generation))
		}
	}
}
