package ddl

import (
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
)

// A feature builds the statements for its own kinds of table from these, and from those of numbered.go and materialized.go.

// TableOfKind returns a table that must exist and be of a kind.
func (d *Definer) TableOfKind(ref *pg_query.RangeVar, want schema.RelationKind) (*schema.Table, error) {
	o, err := d.findObject(ref)
	if err != nil {
		return nil, err
	}
	if o.kind != kindFor(want) {
		return nil, o.isNot(kindFor(want))
	}
	return d.Snapshot.TableByID(o.id), nil
}

// TableToAlter returns a table of a kind that the role owns, or nil if it need not exist and does not.
func (d *Definer) TableToAlter(ref *pg_query.RangeVar, want schema.RelationKind, missingOK bool) (*schema.Table, error) {
	o, err := d.findToAlter(ref, kindFor(want), missingOK)
	if o == nil {
		return nil, err
	}
	return d.Snapshot.TableByID(o.id), nil
}

// DropTables is DROP for tables of a kind.
func (d *Definer) DropTables(st *pg_query.DropStmt, of schema.RelationKind) error {
	return d.dropRelations(st, kindFor(of))
}

// RenameTable gives a table another name in its schema.
func (d *Definer) RenameTable(t *schema.Table, name string) error {
	return d.rename(d.byID(t.ID), siblingName(t, name))
}

// Extend replaces a table's extension. Its rows stay.
func (d *Definer) Extend(id schema.RelationID, e schema.Extension) {
	t := d.edit(id)
	t.Extend(e)
	d.put(t)
}

// AddStateTable creates the table for another's private state, with the same layout, and returns its id.
func (d *Definer) AddStateTable(of *schema.Table, columns ...schema.Column) schema.RelationID {
	state := &schema.Table{
		ID: schema.RelationID(d.NewID()), Generation: schema.GenerationID(d.NewID()), Name: siblingName(of, d.relationName(of, nil, "state")),
		Kind: schema.StateTable, StateOf: of.ID, Layout: of.Layout,
	}
	for _, c := range columns {
		appendColumn(state, c)
	}
	d.put(state)
	return state.ID
}
