package catalog

import "hyades/internal/base/schema"

// MaterializedTables lists the tables whose kind is materialized, oldest first.
func (d *definitions) MaterializedTables() []*schema.Table { return d.materialized }

// QueryOf returns a view, or a derived extract's query as a view of its id and name; nil for any other relation.
func (d *definitions) QueryOf(id schema.RelationID) *schema.View {
	t := d.tables[id]
	if t == nil || !t.Kind.Materialized() || t.Extract.Derived == nil {
		return d.views[id]
	}
	v := *t.Extract.Derived
	v.ID, v.Name = t.ID, t.Name
	return &v
}

// putQuery undoes QueryOf.
func (d *definitions) putQuery(v *schema.View) {
	t := d.tables[v.ID]
	if t == nil {
		d.views[v.ID] = v
		return
	}
	t, extract := t.Clone(), *t.Extract
	t.Extract, extract.Derived = &extract, v
	d.tables[t.ID] = t
}
