package session

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/sql/ddl"
)

// SystemRows gives the rows of a system table, as batch.StoredType.
// It must leave out what the viewer may not see.
type SystemRows func(context.Context, Viewer) (batch.Reader, error)

// RegisterSystemTable adds a table to the schema "system". Call it before the first Open.
func (m *Manager) RegisterSystemTable(name string, fields []schema.Field, rows SystemRows) {
	m.RegisterBuiltInTable(schema.Name{Schema: schema.SystemSchema, Name: name}, fields, rows)
}

// RegisterBuiltInTable is RegisterSystemTable for any of the built-in schemas.
func (m *Manager) RegisterBuiltInTable(name schema.Name, fields []schema.Field, rows SystemRows) {
	t := &schema.Table{ID: schema.RelationID(-1 - len(m.system)), Name: name}
	for i, field := range fields {
		t.Columns = append(t.Columns, schema.Column{ID: schema.ColumnID(i + 1), Name: field.Name, Type: field.Type})
	}
	m.system[name], m.systemRows[t.ID] = t, rows
}

var tableFields = Fields("table_name text, schema_name text, name text, placement text, hash_key text, zones int4, copies text, " +
	"row_count int8, zone_expression text, attached_to text")

func tableRows(_ context.Context, viewer Viewer) (batch.Reader, error) {
	var rows [][]string
	for _, t := range viewer.Tables() {
		if t.Kind == schema.IndexTable {
			continue
		}
		placement, zones, parent := "replicated", t.Layout.Zones, Null
		switch {
		case len(t.HashKey) > 0:
			placement = "hashed"
		case t.ZoneBy != "":
			placement, zones = "zoned", len(viewer.Snapshot().ZoneMap(t))
		case t.Layout.Copies != schema.AllCopies:
			placement = "spread"
		}
		if id := t.AttachedTo(); id != 0 {
			parent = viewer.Snapshot().TableByID(id).Name.String()
		}
		rows = append(rows, []string{
			t.Name.String(), t.Name.Schema, t.Name.Name, placement, columnList(t, t.HashKey),
			strconv.Itoa(zones), copiesText(t), strconv.FormatInt(viewer.Snapshot().Head(t.Generation).Rows, 10), cmp.Or(t.ZoneBy, Null), parent,
		})
	}
	return TextRows(tableFields, rows)
}

func columnList(t *schema.Table, ids []schema.ColumnID) string {
	return cmp.Or(strings.Join(ddl.ColumnNames(t, ids), ", "), Null)
}

func copiesText(t *schema.Table) string {
	if t.Layout.Copies == schema.AllCopies {
		return "all"
	}
	return strconv.Itoa(t.Layout.Copies)
}

var indexFields = Fields("index_name text, table_name text, columns text, included text, is_unique bool, hash_key text, zones int4, " +
	"copies text, row_count int8")

func indexRows(_ context.Context, viewer Viewer) (batch.Reader, error) {
	var rows [][]string
	for _, t := range viewer.Tables() {
		if t.Kind != schema.IndexTable {
			continue
		}
		var included []schema.ColumnID
		for _, c := range t.Columns[1+len(t.Index.Key):] {
			included = append(included, c.ID)
		}
		base := viewer.Snapshot().TableByID(t.Index.Base)
		unique := slices.ContainsFunc(base.Keys, func(k schema.Key) bool { return k.Name == t.Name.Name })
		rows = append(rows, []string{
			t.Name.String(), base.Name.String(), columnList(t, t.Index.Key), columnList(t, included), strconv.FormatBool(unique),
			columnList(t, t.HashKey), strconv.Itoa(t.Layout.Zones), copiesText(t), strconv.FormatInt(viewer.Snapshot().Head(t.Generation).Rows, 10),
		})
	}
	return TextRows(indexFields, rows)
}

var constraintFields = Fields("table_name text, name text, type text, columns text, expression text, parent_table text, " +
	"parent_columns text, on_delete text, on_update text")

func constraintRows(_ context.Context, viewer Viewer) (batch.Reader, error) {
	var rows [][]string
	for _, t := range viewer.Tables() {
		add := func(values ...string) {
			rows = append(rows, slices.Concat([]string{t.Name.String()}, values, slices.Repeat([]string{Null}, len(constraintFields)-1-len(values))))
		}
		for _, key := range t.Keys {
			kind := "UNIQUE"
			if key.Primary {
				kind = "PRIMARY KEY"
			} else if key.IndexOnly {
				kind = "UNIQUE INDEX"
			}
			add(key.Name, kind, columnList(t, key.Columns))
		}
		for _, check := range t.Checks {
			add(check.Name, "CHECK", Null, check.Expression)
		}
		for _, key := range t.ForeignKeys {
			parent := viewer.Snapshot().TableByID(key.Parent)
			add(key.Name, "FOREIGN KEY", columnList(t, key.Columns), Null, parent.Name.String(), columnList(parent, key.ParentColumns),
				string(cmp.Or(key.OnDelete, "NO ACTION")), string(cmp.Or(key.OnUpdate, "NO ACTION")))
		}
	}
	return TextRows(constraintFields, rows)
}

var sequenceFields = Fields("sequence_name text, type text, start_value int8, increment int8, min_value int8, max_value int8, " +
	"cycle bool, last_value int8, table_name text, column_name text")

func sequenceRows(_ context.Context, viewer Viewer) (batch.Reader, error) {
	var rows [][]string
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	for _, q := range viewer.Sequences() {
		last, table, column := Null, Null, Null
		if counter := viewer.Snapshot().Counter(q); counter.Used {
			last = number(counter.Value)
		}
		if t := viewer.Snapshot().TableByID(q.Table); t != nil {
			table, column = t.Name.String(), columnList(t, []schema.ColumnID{q.Column})
		}
		rows = append(rows, []string{
			q.Name.String(), schema.Of(q.Kind).String(), number(q.Start), number(q.Increment),
			number(q.Min), number(q.Max), strconv.FormatBool(q.Cycle), last, table, column,
		})
	}
	return TextRows(sequenceFields, rows)
}

var columnFields = Fields("table_name text, schema_name text, name text, position int4, column_name text, type text, not_null bool, " +
	"default text, identity text")

func columnRows(_ context.Context, viewer Viewer) (batch.Reader, error) {
	var rows [][]string
	add := func(name schema.Name, i int, c schema.Column) {
		rows = append(rows, []string{
			name.String(), name.Schema, name.Name, strconv.Itoa(i + 1),
			c.Name, c.Type.String(), strconv.FormatBool(c.NotNull), cmp.Or(c.Default, Null), cmp.Or(string(c.Identity), Null),
		})
	}
	for _, t := range viewer.Tables() {
		for i, c := range t.Visible() {
			if t.Kind != schema.IndexTable {
				add(t.Name, i, c)
			}
		}
	}
	for _, v := range viewer.Views() {
		for i, c := range v.Columns {
			add(v.Name, i, schema.Column{Name: c.Name, Type: c.Type})
		}
	}
	return TextRows(columnFields, rows)
}
