package ddl

import (
	"slices"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/bind"
)

// addInPlace adds an alteration's new columns to the table's generation, if each has one value in
// all the rows that there are. Otherwise it changes nothing, and reports that the table must be rewritten.
func (d *Definer) addInPlace(a *alteration) (bool, error) {
	if len(a.added) == 0 {
		return true, nil
	}
	// A memory table's size is counted as its rows are written.
	if a.t.Kind == schema.MemoryTable || d.Snapshot.Format < catalog.AddedColumnsFormat {
		return false, nil
	}
	columns := slices.Clone(a.t.Columns)
	for _, i := range a.t.Positions(a.added) {
		c, ok, err := d.withValue(columns[i], a)
		if err != nil || !ok {
			return false, err
		}
		c.Added.ID = d.NewID()
		columns[i] = c
	}
	a.t.Columns = columns
	for _, i := range a.t.Positions(a.added) {
		if c := columns[i]; c.NotNull && c.Added.Null {
			d.validateLater(Validation{Table: a.t, NotNull: &c})
		}
	}
	return true, nil
}

// withValue evaluates a new column's default once, unless it may differ from row to row.
func (d *Definer) withValue(c schema.Column, a *alteration) (schema.Column, bool, error) {
	if a.values[c.ID] == nil {
		c.Added.Null = true
		return c, true, nil
	}
	q, err := bind.DefaultValue(a.values[c.ID], c, d.Env)
	if err != nil || q.Volatile {
		return c, false, err
	}
	return d.AddedColumn(c, q)
}
