package ddl

import (
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/bind"
)

// Rename is RENAME TO, RENAME COLUMN and RENAME CONSTRAINT.
func (d *Definer) Rename(st *pg_query.RenameStmt) error {
	want := kinds[st.RenameType]
	if want == tableKind || want == indexKind {
		want = "" // PostgreSQL lets these two rename anything
	}
	o, err := d.findToAlter(st.Relation, want, st.MissingOk)
	switch {
	case o == nil:
		return err
	case kinds[st.RenameType] != "":
		return d.rename(o, schema.Name{Schema: o.name.Schema, Name: st.Newname})
	case o.kind == viewKind && st.RenameType == pg_query.ObjectType_OBJECT_COLUMN:
		return d.renameViewColumn(*d.Snapshot.ViewByID(o.id), st.Subname, st.Newname)
	case o.kind != tableKind:
		return o.isNot(tableKind)
	case st.RenameType == pg_query.ObjectType_OBJECT_COLUMN:
		return d.renameColumn(d.edit(o.id), st.Subname, st.Newname)
	}
	return d.renameConstraint(d.edit(o.id), st.Subname, st.Newname)
}

// SetSchema is SET SCHEMA. A table's indexes and sequences go with it.
func (d *Definer) SetSchema(st *pg_query.AlterObjectSchemaStmt) error {
	want := kinds[st.ObjectType]
	if want == tableKind {
		want = ""
	}
	o, err := d.findToAlter(st.Relation, want, st.MissingOk)
	if o == nil {
		return err
	}
	name, err := d.newName(&pg_query.RangeVar{Schemaname: st.Newschema, Relname: o.name.Name})
	switch {
	case err != nil || name == o.name:
		return err
	case o.name.Temporary() || name.Temporary():
		return sqlerr.New(sqlerr.FeatureNotSupported, "cannot move objects into or out of temporary schemas").WithHint("Use SHARE.")
	case o.kind == indexKind:
		return sqlerr.New(sqlerr.WrongObjectType, "cannot change schema of index %q", name.Name).WithHint("Change the schema of the table instead.")
	case o.kind == sequenceKind && d.Snapshot.SequenceByID(o.id).Table != 0:
		return sqlerr.New(sqlerr.FeatureNotSupported, "cannot move an owned sequence into another schema")
	}
	if t := d.Snapshot.TableByID(o.id); t != nil {
		var indexes []string
		for _, key := range t.Keys {
			indexes = append(indexes, key.Name)
		}
		for _, index := range d.Snapshot.Indexes(t.ID) {
			indexes = append(indexes, index.Name.Name)
		}
		for _, index := range indexes {
			if moved := (schema.Name{Schema: name.Schema, Name: index}); d.Snapshot.Taken(moved) {
				return alreadyExists(moved)
			}
		}
	}
	for _, q := range d.Snapshot.Owned(o.id) {
		if err := d.rename(d.byID(q.ID), schema.Name{Schema: name.Schema, Name: q.Name.Name}); err != nil {
			return err
		}
	}
	return d.rename(o, name)
}

// rename gives an object another name, also in the stored text that has the old one.
func (d *Definer) rename(o *object, to schema.Name) (err error) {
	if d.Snapshot.Taken(to) {
		return alreadyExists(to)
	}
	if o.kind == indexKind {
		return d.renameIndex(d.edit(o.id), o.name.Name, to.Name)
	}
	var views []*schema.View
	for _, id := range d.Snapshot.UsedBy(o.id) {
		if old := d.Snapshot.QueryOf(id); old != nil {
			v := *old
			views = append(views, &v)
			v.Query, err = bind.RenameInView(v.Query, o.name, to)
		} else {
			err = renameInDefaults(d.edit(id), o.name, to)
		}
		if err != nil {
			return err
		}
	}
	switch o.kind {
	case viewKind:
		v := *d.Snapshot.ViewByID(o.id)
		v.Name = to
		d.putView(&v)
	case sequenceKind:
		q := *d.Snapshot.SequenceByID(o.id)
		q.Name = to
		d.putSequence(&q)
	default: // a table of any kind
		t := d.edit(o.id)
		t.Name = to
		d.put(t)
	}
	for _, v := range views {
		d.putView(v)
	}
	for _, v := range views {
		if _, err := bind.Meaning(v, d.Env); err != nil {
			return sqlerr.Unsupported("renaming %s while view %s names it in this way", o, v.Name).WithDetail("%v.", err).
				WithHint("Give each of the view's tables an alias of its own.")
		}
	}
	return nil
}

func renameInDefaults(t *schema.Table, from, to schema.Name) (err error) {
	for i, c := range t.Columns {
		if c.Default != "" && err == nil {
			t.Columns[i].Default, err = bind.RenameInDefault(c.Default, from, to)
		}
	}
	return err
}

func (d *Definer) renameIndex(t *schema.Table, from, to string) error {
	d.renamedPart = [2]string{from, to}
	if i := keyNamed(t, from); i >= 0 {
		if err := checkConstraintName(t, to); err != nil && !t.Keys[i].IndexOnly {
			return err
		}
		t.Keys[i].Name = to
	}
	if index := d.indexNamed(t, from); index != nil {
		d.edit(index.ID).Name.Name = to
	}
	return nil
}

func (d *Definer) renameConstraint(t *schema.Table, from, to string) error {
	d.renamedPart = [2]string{from, to}
	err := checkConstraintName(t, to)
	switch check, key := checkNamed(t, from), foreignKeyNamed(t, from); {
	case check >= 0:
		t.Checks[check].Name = to
		sortChecks(t)
	case key >= 0:
		t.ForeignKeys[key].Name = to
	case hasConstraint(t, from):
		return d.rename(&object{t.ID, indexKind, siblingName(t, from)}, siblingName(t, to))
	default:
		return sqlerr.New(sqlerr.UndefinedObject, "constraint %q for table %q does not exist", from, t.Name.Name)
	}
	return err
}

// renameColumn leaves views alone: they know a relation's columns by position.
func (d *Definer) renameColumn(t *schema.Table, from, to string) error {
	c, err := namedColumn(t, from)
	if err != nil {
		return err
	}
	if t.ColumnIndex(to) >= 0 {
		return columnExists(t.Name, to)
	}
	c.Name = to
	expressions := []*string{&t.ZoneBy}
	for i := range t.Checks {
		expressions = append(expressions, &t.Checks[i].Expression)
	}
	for _, e := range expressions {
		if *e != "" && err == nil {
			*e, err = bind.RenameColumns(*e, map[string]string{from: to})
		}
	}
	return err
}

func (d *Definer) renameViewColumn(v schema.View, from, to string) error {
	find := func(name string) int {
		return slices.IndexFunc(v.Columns, func(f schema.Field) bool { return f.Name == name })
	}
	switch {
	case find(from) < 0:
		return sqlerr.New(sqlerr.UndefinedColumn, "column %q does not exist", from)
	case find(to) >= 0:
		return columnExists(v.Name, to)
	}
	v.Columns = slices.Clone(v.Columns)
	v.Columns[find(from)].Name = to
	d.putView(&v)
	return nil
}
