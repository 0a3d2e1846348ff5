package store

import (
	"context"
	"fmt"
	"slices"

	"hyades/internal/base/schema"
)

// A file that has been loaded and left alone is calm: all of its rows are visible, so a scan needs no filter
// on their versions. The engine would drop that filter itself, but only after it has kept the optimizer from
// some rewrites, such as scanning a table once for two of its uses.

// survey is what was found of a file after some number of writes.
type survey struct {
	writes int64
	// calmFrom is the revision from which all the rows are visible, or Never.
	calmFrom schema.Revision
}

// writing counts a transaction from before its first change until it has ended.
func (f *File) writing() (ended func()) {
	f.writesBegun.Add(1)
	return func() { f.writesEnded.Add(1) }
}

// Survey finds out whether the file is calm from a revision on, unless that is known or it is being written.
func (f *File) Survey(ctx context.Context, from schema.Revision) error {
	found := survey{f.writesEnded.Load(), from}
	if last := f.survey.Load(); f.writesBegun.Load() != found.writes || last != nil && last.writes == found.writes {
		return nil
	}
	// Each branch, unlike an OR, skips blocks by their least and greatest values.
	hidden, err := f.integers(ctx, "SELECT _born FROM %[1]s.rows WHERE _born > %[2]d UNION ALL SELECT _born FROM %[1]s.rows WHERE _died < %[3]d LIMIT 1", f.name, from, schema.Never)
	if err != nil {
		return err
	}
	if len(hidden) > 0 {
		found.calmFrom = schema.Never
	}
	f.survey.Store(&found)
	return nil
}

// Unfiltered returns a FROM item with the rows of SQL, and more columns, or nothing unless the file is calm.
// It is right only if still is true once the engine has taken its snapshot of the file.
func (p *Pin) Unfiltered(t *schema.Table) (from string, still func() bool) {
	found := p.file.survey.Load()
	still = func() bool { return p.file.writesBegun.Load() == found.writes }
	switch {
	case found == nil || found.calmFrom > p.through || !still():
		return "", nil
	case p.whole(t) && slices.ContainsFunc(t.Columns, schema.Column.WasAdded):
		return fmt.Sprintf("(SELECT %s FROM %s.rows)", selected(t, p.file.value), p.file.name), still
	case p.whole(t):
		return p.file.name + ".rows", still
	}
	return fmt.Sprintf("(SELECT %s FROM %s.rows WHERE %s)", selected(t, p.file.value), p.file.name, inZones("_zone", p.zones)), still
}
