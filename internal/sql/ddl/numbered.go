package ddl

import (
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// NewNumberedName returns the name for a new table of a numbered kind, and reports false if there is none to create.
func (d *Definer) NewNumberedName(st *pg_query.CreateStmt, of schema.RelationKind) (schema.Name, bool, error) {
	name, err := d.newName(st.Relation)
	switch {
	case err != nil:
		return name, false, err
	case name.Temporary():
		return name, false, sqlerr.Unsupported("a temporary %s", of)
	case d.Snapshot.Taken(name):
		return name, false, d.skip(st.IfNotExists, alreadyExists(name), sqlerr.DuplicateTable)
	}
	return name, true, nil
}

// CreateNumbered creates a table of a numbered kind, under the name from NewNumberedName. It has one zone and the
// hidden columns Offset and Appended. If it has a key, an insert passes over a row that repeats one.
func (d *Definer) CreateNumbered(name schema.Name, st *pg_query.CreateStmt, e schema.Extension) (*schema.Table, error) {
	options := append(optionNodes(schema.Options{{Name: "zones", Value: "1"}}), st.Options...)
	if err := d.CreateTable(&pg_query.CreateStmt{Relation: st.Relation, TableElts: st.TableElts, Options: options}); err != nil {
		return nil, err
	}
	t := d.Snapshot.Table(name)
	if t.ForeignKeys != nil || len(t.Keys) > 1 {
		return nil, sqlerr.Unsupported("a foreign key or a second key in %s", kindFor(e.Kind()).withArticle())
	}
	t.Extend(e)
	t.Columns = append(t.Columns, schema.Offset, schema.Appended)
	if t.Keys != nil {
		t.OnRepeat = schema.Ignore
	}
	d.put(t)
	return t, checkColumns(t)
}
