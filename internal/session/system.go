package session

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"sync"
	"time"

	"hyades/internal/batch"
	"hyades/internal/catalog"
	"hyades/internal/peer"
	"hyades/internal/schema"
	"hyades/internal/session/activity"
)

// SystemRows gives the rows of a system table, as batch.StoredType.
type SystemRows func(context.Context, *catalog.Snapshot) (batch.Reader, error)

// RegisterSystemTable adds a table to the schema "system". Call it before the first Open.
func (m *Manager) RegisterSystemTable(name string, fields []schema.Field, rows SystemRows) {
	t := &schema.Table{ID: schema.RelationID(-1 - len(m.system)), Name: schema.Name{Schema: schema.SystemSchema, Name: name}}
	for i, field := range fields {
		t.Columns = append(t.Columns, schema.Column{ID: schema.ColumnID(i + 1), Name: field.Name, Type: field.Type})
	}
	m.system[name], m.systemRows[t.ID] = t, rows
}

var tableFields = []schema.Field{
	textField("table_name"), textField("schema_name"), textField("name"), textField("placement"), textField("hash_key"),
	field("zones", schema.Int4), textField("copies"), field("row_count", schema.Int8), textField("zone_expression"),
}

func tableRows(_ context.Context, snapshot *catalog.Snapshot) (batch.Reader, error) {
	var rows [][]string
	for _, t := range snapshot.Tables() {
		var key []string
		for _, i := range t.KeyIndexes() {
			key = append(key, t.Columns[i].Name)
		}
		placement, zones, copies := "replicated", t.Layout.Zones, strconv.Itoa(t.Layout.Copies)
		switch {
		case len(key) > 0:
			placement = "hashed"
		case t.ZoneBy != "":
			placement, zones = "zoned", len(snapshot.ZoneMap(t))
		case t.Layout.Copies != schema.AllCopies:
			placement = "spread"
		}
		if t.Layout.Copies == schema.AllCopies {
			copies = "all"
		}
		rows = append(rows, []string{
			t.Name.String(), t.Name.Schema, t.Name.Name, placement, cmp.Or(strings.Join(key, ", "), Null),
			strconv.Itoa(zones), copies, strconv.FormatInt(snapshot.Head(t.Generation).Rows, 10), cmp.Or(t.ZoneBy, Null),
		})
	}
	return TextRows(tableFields, rows)
}

var columnFields = []schema.Field{
	textField("table_name"), textField("schema_name"), textField("name"), field("position", schema.Int4),
	textField("column_name"), textField("type"), field("not_null", schema.Bool), textField("default"),
}

func columnRows(_ context.Context, snapshot *catalog.Snapshot) (batch.Reader, error) {
	var rows [][]string
	add := func(name schema.Name, i int, c schema.Column) {
		rows = append(rows, []string{
			name.String(), name.Schema, name.Name, strconv.Itoa(i + 1),
			c.Name, c.Type.String(), strconv.FormatBool(c.NotNull), cmp.Or(c.Default, Null),
		})
	}
	for _, t := range snapshot.Tables() {
		for i, c := range t.Columns {
			add(t.Name, i, c)
		}
	}
	for _, v := range snapshot.Views() {
		for i, c := range v.Columns {
			add(v.Name, i, schema.Column{Name: c.Name, Type: c.Type})
		}
	}
	return TextRows(columnFields, rows)
}

var queryFields = []schema.Field{
	textField("node"), field("id", schema.Int8), field("pid", schema.Int4), textField("user_name"), textField("application_name"),
	textField("state"), field("started", schema.TimestampTZ), field("duration_ms", schema.Float8), field("row_count", schema.Int8),
	textField("sqlstate"), textField("error"), textField("query"),
}

var listActivity = peer.Call[struct{}, []activity.Entry]("session.activity")

// activityWait is how long system.queries waits for a node before leaving its statements out.
const activityWait = 5 * time.Second

func (m *Manager) queryRows(ctx context.Context, snapshot *catalog.Snapshot) (batch.Reader, error) {
	asking, cancel := context.WithTimeout(ctx, activityWait)
	defer cancel()
	nodes := snapshot.Nodes()
	entries := make([][]activity.Entry, len(nodes))
	var group sync.WaitGroup
	for i, node := range nodes {
		if !node.Alive {
			continue
		}
		group.Go(func() {
			var err error
			if entries[i], err = listActivity.Do(asking, m.cfg.Mesh, node.ID, struct{}{}); err != nil && ctx.Err() == nil {
				m.cfg.Log.Warn("system.queries lacks a node that did not answer", "node", node.Name, "error", err)
			}
		})
	}
	group.Wait()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	var rows [][]string
	for i, node := range nodes {
		for _, e := range entries[i] {
			count := Null
			if e.State == activity.Done {
				count = strconv.FormatInt(e.Rows, 10)
			}
			rows = append(rows, []string{
				node.Name, strconv.FormatInt(e.ID, 10), strconv.Itoa(int(e.Session)), e.User, e.Application,
				string(e.State), e.Started.UTC().Format("2006-01-02 15:04:05.000000"), strconv.FormatFloat(e.Duration.Seconds()*1000, 'f', 3, 64), count,
				cmp.Or(string(e.Code), Null), cmp.Or(e.Message, Null), e.Text,
			})
		}
	}
	return TextRows(queryFields, rows)
}
