package commit

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/placement"
)

// A statement checks its constraints at its snapshot. Marks close the gap between
// that and its commit: each change lists the keys that it added, removed or came to
// refer to, and a set loses to any commit since whose marks clash with its own.

// maxKeyHashes bounds the hashes of one kind in a change, and its locks.
const maxKeyHashes = 4096

func keyEvent(event string, columns []schema.ColumnID) catalog.MarkKind {
	return catalog.MarkKind(fmt.Sprint(event, " ", columns))
}

// The events.
const (
	added   = "added"
	removed = "removed"
	refers  = "refers"
)

// keyHashes is the keys to which a write did one kind of thing.
type keyHashes struct {
	kind   catalog.MarkKind
	hashes map[uint64]bool // nil once there are too many
	// exact is false if the key has a column that cannot be hashed, so that equal hashes prove nothing.
	exact bool
	// rivals are the marks of other commits that may not share a hash with these.
	rivals []rival
}

type rival struct {
	table schema.RelationID
	kind  catalog.MarkKind
	// blind says that other commits could not make the marks, because the foreign key is the set's own.
	blind bool
}

// rowValues gives a column of the rows being written by its position in the table; nil for no rows.
type rowValues func(position int) arrow.Array

// hashKeys records the keys of rows that change from old to now.
func (w *write) hashKeys(rows int, old, now rowValues) error {
	t := w.table
	for _, key := range t.Keys {
		kind := keyEvent(added, key.Columns)
		if err := w.hashKey(kind, rival{table: t.ID, kind: kind}, key.Columns, rows, now, nil); err != nil {
			return err
		}
	}
	for _, key := range t.ForeignKeys {
		known := slices.ContainsFunc(w.subtxn.set.base.References(key.Parent), func(r catalog.Reference) bool {
			return slices.Equal(r.ParentColumns, key.ParentColumns)
		})
		if err := w.hashKey(keyEvent(refers, key.Columns), rival{key.Parent, keyEvent(removed, key.ParentColumns), !known}, key.Columns, rows, now, nil); err != nil {
			return err
		}
	}
	for _, r := range w.subtxn.set.snapshot.References(t.ID) {
		// An update that keeps a parent's key must not conflict with its new children.
		if err := w.hashKey(keyEvent(removed, r.ParentColumns), rival{table: r.Child.ID, kind: keyEvent(refers, r.Columns)}, r.ParentColumns, rows, old, now); err != nil {
			return err
		}
	}
	return nil
}

// hashKey marks the key of each row that has no NULL in it, unless the row has the same key in other.
func (w *write) hashKey(kind catalog.MarkKind, against rival, columns []schema.ColumnID, rows int, values, other rowValues) error {
	if values == nil {
		return nil
	}
	positions := w.table.Positions(columns)
	hashable := slices.DeleteFunc(slices.Clone(positions), func(i int) bool { return placement.CheckKey(w.table.Columns[i].Type) != nil })
	i := slices.IndexFunc(w.keys, func(m *keyHashes) bool { return m.kind == kind })
	if i < 0 {
		i, w.keys = len(w.keys), append(w.keys, &keyHashes{kind: kind, hashes: map[uint64]bool{}, exact: len(hashable) == len(positions)})
	}
	m := w.keys[i]
	if !slices.Contains(m.rivals, against) {
		m.rivals = append(m.rivals, against)
	}
	if m.hashes == nil {
		return nil
	}
	hashes, err := placement.Hashes(w.keyOf(hashable, values), rows)
	var others []uint64
	if err == nil && other != nil && m.exact {
		others, err = placement.Hashes(w.keyOf(hashable, other), rows)
	}
	if err != nil {
		return err
	}
	key := lists.Map(positions, values)
	for row, hash := range hashes {
		if (others == nil || others[row] != hash) && !slices.ContainsFunc(key, func(a arrow.Array) bool { return a.IsNull(row) }) {
			m.hashes[hash] = true
		}
	}
	if len(m.hashes) > maxKeyHashes {
		m.hashes = nil
	}
	return nil
}

func (m *keyHashes) some() bool { return m.hashes == nil || len(m.hashes) > 0 }

// against judges the marks by another commit's change to a rival's table.
func (m *keyHashes) against(kind catalog.MarkKind, other catalog.Change) (clash, doubt bool) {
	for _, theirs := range other.Marks {
		if theirs.Kind != kind {
			continue
		}
		if m.hashes == nil || theirs.Many {
			return false, true
		}
		shared := slices.ContainsFunc(theirs.Hashes, func(h uint64) bool { return m.hashes[h] })
		return shared && m.exact, shared
	}
	return false, false
}
