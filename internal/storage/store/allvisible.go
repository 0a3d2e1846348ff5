package store

import (
	"context"
	"slices"

	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

// A file that has been loaded and left alone is all-visible: it has no deleted or provisional row, so a scan
// needs no visibility filter. The engine would drop that filter itself, but only after it has kept the
// optimizer from some rewrites, such as scanning a table once for two of its uses.
//
// The protocol is optimistic, like a seqlock:
//
//  1. Every write counts itself in writesBegun before its first change, and in writesEnded after its last.
//  2. While no write is under way, maintenance checks the rows and records the result with that count.
//  3. A reader that finds the count unchanged scans without the filter.
//  4. Once the engine has taken its own snapshot, the reader compares the count again. If it is still
//     unchanged, that snapshot has no later write. If not, the reader starts again with the filter.

// visibilityCheck is what was found in a file after some number of writes.
type visibilityCheck struct {
	writes int64
	// allVisibleFrom is the revision from which all the rows are visible, or Never.
	allVisibleFrom schema.Revision
}

// beginWrite counts a transaction from before its first change until it has ended.
func (f *File) beginWrite() (end func()) {
	f.writesBegun.Add(1)
	return func() { f.writesEnded.Add(1) }
}

// CheckAllVisible finds out whether the file is all-visible from a revision on, unless that is known or it is being written.
func (f *File) CheckAllVisible(ctx context.Context, from schema.Revision) error {
	found := visibilityCheck{f.writesEnded.Load(), from}
	if last := f.lastCheck.Load(); f.writesBegun.Load() != found.writes || last != nil && last.writes == found.writes {
		return nil
	}
	// Each branch, unlike an OR, skips blocks by their least and greatest values.
	later := tree.Pick(f.where(rowsTable, above(beginColumn, from)), beginColumn)
	deleted := tree.Pick(f.where(rowsTable, below(endColumn, schema.Never)), beginColumn)
	hidden, err := f.integers(ctx, tree.First(tree.Unite(later, deleted), 1))
	if err != nil {
		return err
	}
	if len(hidden) > 0 {
		found.allVisibleFrom = schema.Never
	}
	f.lastCheck.Store(&found)
	return nil
}

// Unfiltered returns a FROM item with the rows of SQL, and more columns, or nothing unless the file is all-visible.
// It is right only if still is true once the engine has taken its snapshot of the file.
func (p *Pin) Unfiltered(t *schema.Table) (from string, still func() bool) {
	found := p.file.lastCheck.Load()
	still = func() bool { return p.file.writesBegun.Load() == found.writes }
	switch {
	case found == nil || found.allVisibleFrom > p.through || !still():
		return "", nil
	case p.whole(t) && slices.ContainsFunc(t.Columns, schema.Column.WasAdded):
		return tree.FromItem(tree.Select(p.file.table(rowsTable), selected(t, p.file.value)...)), still
	case p.whole(t):
		return tree.FromItem(p.file.table(rowsTable)), still
	}
	return tree.FromItem(p.file.scan(t, inZones(p.zones))), still
}
