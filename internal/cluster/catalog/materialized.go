package catalog

import "hyades/internal/base/schema"

// MaterializedTables lists the tables whose kind is materialized, oldest first.
func (d *definitions) MaterializedTables() []*schema.Table { return d.materialized }

// QueryOf returns a view, or a table's stored query as a view of its id and name; nil for any other relation.
func (d *definitions) QueryOf(id schema.RelationID) *schema.View {
	t := d.tables[id]
	if t == nil {
		return d.views[id]
	}
	e, ok := t.Extension.(schema.QueryExtension)
	if !ok || e.StoredQuery() == nil {
		return nil
	}
	v := *e.StoredQuery()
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
	t = t.Clone()
	t.Extend(t.Extension.(schema.QueryExtension).WithStoredQuery(v))
	d.tables[t.ID] = t
}
