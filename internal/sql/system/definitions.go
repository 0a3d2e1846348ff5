// Package system has the tables of the schema "system" that describe definitions and sessions.
// Those of the cluster are the node's, and each feature has its own.
package system

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"hyades/internal/base/schema"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/stmt"
)

// Tables returns them all.
func Tables() []stmt.SystemTable {
	return []stmt.SystemTable{
		{Name: "tables", Fields: tableFields, Rows: tableRows},
		{Name: "columns", Fields: columnFields, Rows: columnRows},
		{Name: "indexes", Fields: indexFields, Rows: indexRows},
		{Name: "constraints", Fields: constraintFields, Rows: constraintRows},
		{Name: "sequences", Fields: sequenceFields, Rows: sequenceRows},
		{Name: "queries", Fields: queryFields, Rows: queryRows},
		{Name: "sessions", Fields: sessionFields, Rows: sessionRows},
	}
}

var tableFields = stmt.Fields("table_name text, schema_name text, name text, placement text, hash_key text, zones int4, copies text, " +
	"row_count int8, zone_expression text, attached_to text, order_by text")

func tableRows(_ context.Context, c *stmt.Context) ([][]string, error) {
	var rows [][]string
	for _, t := range c.VisibleTables() {
		if t.Kind == schema.IndexTable {
			continue
		}
		placement, zones, parent := "replicated", t.Layout.Zones, stmt.Null
		switch {
		case len(t.HashKey) > 0:
			placement = "hashed"
		case t.ZoneBy != "":
			placement, zones = "zoned", len(c.Snapshot.Placement(t))
		case t.Layout.Copies != schema.AllCopies:
			placement = "spread"
		}
		if id := t.AttachedTo(); id != 0 {
			parent = c.Snapshot.TableByID(id).Name.String()
		}
		rows = append(rows, []string{
			t.Name.String(), t.Name.Schema, t.Name.Name, placement, columnList(t, t.HashKey),
			strconv.Itoa(zones), copiesText(t), strconv.FormatInt(c.Snapshot.Head(t.Generation).Rows, 10), cmp.Or(t.ZoneBy, stmt.Null), parent,
			columnList(t, t.OrderBy),
		})
	}
	return rows, nil
}

func columnList(t *schema.Table, ids []schema.ColumnID) string {
	return cmp.Or(strings.Join(ddl.ColumnNames(t, ids), ", "), stmt.Null)
}

func copiesText(t *schema.Table) string {
	if t.Layout.Copies == schema.AllCopies {
		return "all"
	}
	return strconv.Itoa(t.Layout.Copies)
}

var indexFields = stmt.Fields("index_name text, table_name text, columns text, included text, is_unique bool, hash_key text, zones int4, " +
	"copies text, row_count int8")

func indexRows(_ context.Context, c *stmt.Context) ([][]string, error) {
	var rows [][]string
	for _, t := range c.VisibleTables() {
		if t.Kind != schema.IndexTable {
			continue
		}
		var included []schema.ColumnID
		for _, c := range t.Columns[1+len(t.Index.Key):] {
			included = append(included, c.ID)
		}
		base := c.Snapshot.TableByID(t.Index.Base)
		unique := slices.ContainsFunc(base.Keys, func(k schema.Key) bool { return k.Name == t.Name.Name })
		rows = append(rows, []string{
			t.Name.String(), base.Name.String(), columnList(t, t.Index.Key), columnList(t, included), strconv.FormatBool(unique),
			columnList(t, t.HashKey), strconv.Itoa(t.Layout.Zones), copiesText(t), strconv.FormatInt(c.Snapshot.Head(t.Generation).Rows, 10),
		})
	}
	return rows, nil
}

var constraintFields = stmt.Fields("table_name text, name text, type text, columns text, expression text, parent_table text, " +
	"parent_columns text, on_delete text, on_update text")

func constraintRows(_ context.Context, c *stmt.Context) ([][]string, error) {
	var rows [][]string
	for _, t := range c.VisibleTables() {
		add := func(values ...string) {
			rows = append(rows, slices.Concat([]string{t.Name.String()}, values, slices.Repeat([]string{stmt.Null}, len(constraintFields)-1-len(values))))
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
			add(check.Name, "CHECK", stmt.Null, check.Expression)
		}
		for _, key := range t.ForeignKeys {
			parent := c.Snapshot.TableByID(key.Parent)
			add(key.Name, "FOREIGN KEY", columnList(t, key.Columns), stmt.Null, parent.Name.String(), columnList(parent, key.ParentColumns),
				string(cmp.Or(key.OnDelete, "NO ACTION")), string(cmp.Or(key.OnUpdate, "NO ACTION")))
		}
	}
	return rows, nil
}

var sequenceFields = stmt.Fields("sequence_name text, type text, start_value int8, increment int8, min_value int8, max_value int8, " +
	"cycle bool, last_value int8, table_name text, column_name text")

func sequenceRows(_ context.Context, c *stmt.Context) ([][]string, error) {
	var rows [][]string
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	for _, q := range c.Snapshot.Sequences() {
		if !c.Rights().SeesRelation(q.ID) {
			continue
		}
		last, table, column := stmt.Null, stmt.Null, stmt.Null
		if counter := c.Snapshot.Counter(q); counter.Used {
			last = number(counter.Value)
		}
		if t := c.Snapshot.TableByID(q.Table); t != nil {
			table, column = t.Name.String(), columnList(t, []schema.ColumnID{q.Column})
		}
		rows = append(rows, []string{
			q.Name.String(), schema.Of(q.Kind).String(), number(q.Start), number(q.Increment),
			number(q.Min), number(q.Max), strconv.FormatBool(q.Cycle), last, table, column,
		})
	}
	return rows, nil
}

var columnFields = stmt.Fields("table_name text, schema_name text, name text, position int4, column_name text, type text, not_null bool, " +
	"default text, identity text")

func columnRows(_ context.Context, c *stmt.Context) ([][]string, error) {
	var rows [][]string
	add := func(name schema.Name, i int, c schema.Column) {
		rows = append(rows, []string{
			name.String(), name.Schema, name.Name, strconv.Itoa(i + 1),
			c.Name, c.Type.String(), strconv.FormatBool(c.NotNull), cmp.Or(c.Default, stmt.Null), cmp.Or(string(c.Identity), stmt.Null),
		})
	}
	for _, t := range c.VisibleTables() {
		for i, c := range t.Visible() {
			if t.Kind != schema.IndexTable {
				add(t.Name, i, c)
			}
		}
	}
	for _, v := range c.Snapshot.Views() {
		if !c.Rights().SeesRelation(v.ID) {
			continue
		}
		for i, c := range v.Columns {
			add(v.Name, i, schema.Column{Name: c.Name, Type: c.Type})
		}
	}
	return rows, nil
}
