package ddl

import (
	"cmp"
	"maps"
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/placement"
	"hyades/internal/query/bind"
)

// A materialized table gets its columns from its query, so each new generation may have others. Its feature defines
// the generation with RenewMaterialized, perhaps on another node, and publishes it with InstallMaterialized.

// NewMaterialized returns a table that has only its name and id, or nil if there is none to create.
func (d *Definer) NewMaterialized(ref *pg_query.RangeVar, of schema.RelationKind, ifNotExists bool) (*schema.Table, error) {
	if d.createsTemporary(ref) || schema.TempID(ref.Schemaname) != 0 {
		return nil, sqlerr.Unsupported("a temporary %s", of)
	}
	return d.newTable(&pg_query.IntoClause{Rel: ref}, ifNotExists)
}

// DefineStoredQuery checks the query of a materialized table, which need not exist yet.
func (d *Definer) DefineStoredQuery(t *schema.Table, of schema.RelationKind, query *pg_query.SelectStmt) (v *schema.View, err error) {
	v = &schema.View{ID: t.ID, Name: t.Name}
	v.Query, v.Columns, v.Uses, err = bind.DefineView(query, nil, d.Env)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(v.Uses, func(id schema.RelationID) bool { return d.Snapshot.NameOf(id).Temporary() }) {
		return nil, sqlerr.New(sqlerr.InvalidTableDefinition, "%s cannot read a temporary table", kindFor(of).withArticle())
	}
	v.Uses = slices.DeleteFunc(v.Uses, IsSystem)
	if d.Snapshot.TableByID(v.ID) != nil {
		return v, d.checkAcyclic(v)
	}
	return v, nil
}

// PlacementOptions are those of a materialized table's options that say where its rows go.
var PlacementOptions = []string{"hash", "zone", "zones", "copies"}

// RenewMaterialized gives a materialized table a definition and a generation without rows, and creates it if need be.
// Columns that it has keep their ids and their order, because views know them by position.
func (d *Definer) RenewMaterialized(want *schema.Table, fields []schema.Field, key []string, options schema.Options) (*schema.Table, error) {
	t := &schema.Table{ID: want.ID, Name: want.Name}
	if old := d.Snapshot.TableByID(want.ID); old != nil {
		t = old.HideChecksum().Clone()
		t.LastColumn = max(t.LastColumn, t.Columns[len(t.Columns)-1].ID)
	}
	names := schema.FieldNames(fields)
	if err := checkColumnNames(names); err != nil {
		return nil, err
	}
	t.Columns = slices.DeleteFunc(t.Columns, func(c schema.Column) bool { return !slices.Contains(names, c.Name) })
	for _, field := range fields {
		if t.ColumnIndex(field.Name) < 0 {
			appendColumn(t, schema.Column{Name: field.Name})
		}
		c := &t.Columns[t.ColumnIndex(field.Name)]
		c.Type, c.NotNull = Declared(field.Type), slices.Contains(key, c.Name)
	}
	t.Extend(want.Extension)
	d.renew(t)
	if key != nil {
		t.Retired = []schema.Column{schema.Checksum}
	}
	if err := d.placeMaterialized(t, options); err != nil {
		return nil, err
	}
	if err := d.order(t, options.Get(OrderOption)); err != nil {
		return nil, err
	}
	tables := []*schema.Table{t}
	for _, index := range d.Snapshot.Indexes(t.ID) {
		for _, c := range index.Columns[1:] {
			if i := t.ColumnIndex(c.Name); i < 0 || slices.Contains(index.HashKey, c.ID) && placement.CheckKey(t.Columns[i].Type) != nil {
				return nil, columnInUse(t, c, "index "+index.Name.String())
			}
		}
		index = index.Clone()
		index.Columns = indexColumns(t, columnIDs(index.Columns[1:]))
		d.renew(index)
		tables = append(tables, index)
	}
	return t, d.InstallMaterialized(tables)
}

func (d *Definer) placeMaterialized(t *schema.Table, o schema.Options) error {
	before := *t
	if err := d.place(t, tableOptions{hash: o.Get("hash"), zone: o.Get("zone"), zones: o.Get("zones"), copies: cmp.Or(o.Get("copies"), "all")}); err != nil {
		return err
	}
	keepManualPlacement(t, &before)
	return nil
}

// InstallMaterialized defines a new generation of a materialized table, and then of its indexes, and has the views on it follow.
func (d *Definer) InstallMaterialized(tables []*schema.Table) error {
	t, delta := tables[0], catalog.Delta{PutTables: tables}
	switch old := d.Snapshot.TableByID(t.ID); {
	case old != nil:
		var err error
		delta.PutViews, err = d.viewsAfter(old.HideChecksum(), t)
		if err != nil {
			return err
		}
	case d.Snapshot.Taken(t.Name):
		return alreadyExists(t.Name)
	case !d.Snapshot.HasSchema(t.Name.Schema):
		return noSchema(t.Name.Schema)
	}
	d.endStep()
	d.AdoptNew(d.Snapshot, &delta)
	d.steps, d.Snapshot = append(d.steps, Step{Delta: delta}), d.Snapshot.With(delta)
	return nil
}

func columnInUse(t *schema.Table, c schema.Column, by string) *sqlerr.Error {
	err := sqlerr.New(sqlerr.DependentObjectsStillExist, "column %q is no longer there as %s, and %s uses it", c.Name, c.Type, by)
	err.Column = c.Name
	return err.WithHint("Bring the column back, cast it in the %s's query, or change what uses it.", t.Kind)
}

// viewsAfter returns the views and stored queries that must change when a table's columns do.
// It refuses to take away or narrow a column that one of them uses.
func (d *Definer) viewsAfter(old, t *schema.Table) ([]*schema.View, error) {
	start := d.Snapshot
	defer func() { d.Snapshot = start }()
	changed, left, retyped := map[schema.RelationID]*schema.View{}, old, false
	for position, c := range slices.Backward(old.Columns) {
		i := t.ColumnIndex(c.Name)
		retyped = retyped || i >= 0 && Declared(t.Columns[i].Type) != Declared(c.Type)
		if i >= 0 && holdsAll(c.Type, t.Columns[i].Type) {
			continue
		}
		users, others, err := d.viewsOf(left, position)
		if err != nil {
			return nil, err
		}
		if len(users) > 0 {
			return nil, columnInUse(t, c, d.byID(users[0].ID).String())
		}
		if i < 0 {
			left = left.Clone()
			left.Columns = slices.Delete(left.Columns, position, position+1)
			d.Snapshot = d.Snapshot.With(catalog.Delta{PutTables: []*schema.Table{left}, PutViews: others})
			for _, v := range others {
				changed[v.ID] = v
			}
		}
	}
	d.Snapshot = d.Snapshot.With(catalog.Delta{PutTables: []*schema.Table{t}})
	for above := slices.Clone(d.Snapshot.UsedBy(t.ID)); retyped && len(above) > 0; above = above[1:] {
		v := *d.Snapshot.QueryOf(above[0])
		env := *d.Env
		env.Permit = nil // only the types are wanted
		q, err := bind.Materialize(&v, &env)
		if err != nil {
			return nil, sqlerr.New(sqlerr.DatatypeMismatch, "%s does not suit the new types of the columns: %v", d.byID(v.ID), err)
		}
		v.Columns, changed[v.ID] = q.Fields, &v
		if d.Snapshot.ViewByID(v.ID) != nil {
			above = append(above, d.Snapshot.UsedBy(v.ID)...)
		}
	}
	return slices.Collect(maps.Values(changed)), nil
}

// wholeDigits is how many digits each integer type has room for.
var wholeDigits = map[schema.Kind]int{schema.Int2: 5, schema.Int4: 10, schema.Int8: 19}

// holdsAll reports whether a column's new type is its old one, or a wider one of the same sort.
func holdsAll(from, to schema.Type) bool {
	switch was, now := wholeDigits[from.Kind], wholeDigits[to.Kind]; {
	case widens(from, Declared(to)):
		return true
	case from.Array != to.Array:
		return false
	case was > 0:
		return now >= was || to.Kind == schema.Numeric
	case from.Kind == schema.Numeric:
		return to.BareNumeric() || to.Kind == schema.Numeric && from.Precision > 0 && to.Scale >= from.Scale && to.Precision >= from.Precision
	case from.Kind == to.Kind:
		return to.Length >= from.Length && (to.Length == 0 || from.Length > 0) && to.Dropped <= from.Dropped
	}
	return from.Kind == schema.Float4 && to.Kind == schema.Float8 || from.Kind == schema.Date && to.Kind == schema.Timestamp
}
