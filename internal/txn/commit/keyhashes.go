package commit

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/placement"
	"hyades/internal/txn/conflict"
)

// As rows are written, their unique and foreign keys are hashed into key sets. The record lists
// them, and package conflict compares them with other commits'.

// maxKeyHashes bounds the hashes of one kind in a change, and also its locks.
const maxKeyHashes = 4096

// keyAction is what a write does to a key. The values are stored in records.
type keyAction string

const (
	keyAdded      keyAction = "added"
	keyRemoved    keyAction = "removed"
	keyReferenced keyAction = "refers"
)

// of names the key set in which the action is listed for a key's columns.
func (a keyAction) of(columns []schema.ColumnID) catalog.KeyEvent {
	return catalog.KeyEvent(fmt.Sprint(a, " ", columns))
}

// rowValues gives a column of the rows being written by its position in the table; nil for no rows.
type rowValues func(position int) arrow.Array

// hashKeys records the keys of rows that change from old to now.
func (w *write) hashKeys(rows int, old, now rowValues) error {
	t, set := w.table, w.subtxn.set
	for _, key := range t.Keys {
		added := keyAdded.of(key.Columns)
		if err := w.hashKey(added, conflict.Opposite{Table: t.ID, Kind: added}, key.Columns, rows, now, nil); err != nil {
			return err
		}
	}
	for _, key := range t.ForeignKeys {
		listed := slices.ContainsFunc(set.base.References(key.Parent), func(r catalog.Reference) bool {
			return slices.Equal(r.ParentColumns, key.ParentColumns)
		})
		parent := conflict.Opposite{Table: key.Parent, Kind: keyRemoved.of(key.ParentColumns), Unlisted: !listed}
		if err := w.hashKey(keyReferenced.of(key.Columns), parent, key.Columns, rows, now, nil); err != nil {
			return err
		}
	}
	for _, r := range set.snapshot.References(t.ID) {
		// An update that keeps a parent's key must not conflict with its new children.
		child := conflict.Opposite{Table: r.Child.ID, Kind: keyReferenced.of(r.Columns)}
		if err := w.hashKey(keyRemoved.of(r.ParentColumns), child, r.ParentColumns, rows, old, now); err != nil {
			return err
		}
	}
	return nil
}

// hashKey adds the key of each row to a key set, unless it has a NULL, or the row has the same key in except.
func (w *write) hashKey(kind catalog.KeyEvent, opposite conflict.Opposite, columns []schema.ColumnID, rows int, values, except rowValues) error {
	if values == nil {
		return nil
	}
	positions := w.table.Positions(columns)
	hashable := slices.DeleteFunc(slices.Clone(positions), func(i int) bool { return placement.CheckKey(w.table.Columns[i].Type) != nil })
	keys := w.keySet(kind, len(hashable) == len(positions))
	if !slices.Contains(keys.Opposites, opposite) {
		keys.Opposites = append(keys.Opposites, opposite)
	}
	if keys.Hashes == nil {
		return nil
	}
	hashes, err := placement.Hashes(w.keyOf(hashable, values), rows)
	var excepted []uint64
	if err == nil && except != nil && keys.Exact {
		excepted, err = placement.Hashes(w.keyOf(hashable, except), rows)
	}
	if err != nil {
		return fmt.Errorf("hash a key of table %s: %w", w.table.Name, err)
	}
	key := lists.Map(positions, values)
	for row, hash := range hashes {
		unchanged := excepted != nil && excepted[row] == hash
		if !unchanged && !slices.ContainsFunc(key, func(a arrow.Array) bool { return a.IsNull(row) }) {
			keys.Hashes[hash] = true
		}
	}
	if len(keys.Hashes) > maxKeyHashes {
		keys.Hashes = nil
	}
	return nil
}

// keySet returns the write's key set of a kind, which it starts if there is none.
func (w *write) keySet(kind catalog.KeyEvent, exact bool) *conflict.KeySet {
	for _, keys := range w.keys {
		if keys.Kind == kind {
			return keys
		}
	}
	keys := &conflict.KeySet{Kind: kind, Hashes: map[uint64]bool{}, Exact: exact}
	w.keys = append(w.keys, keys)
	return keys
}
