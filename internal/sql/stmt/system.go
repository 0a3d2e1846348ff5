package stmt

import (
	"cmp"
	"context"
	"slices"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/sql/session"
)

// SystemTable is a table of a built-in schema, whose rows are made for each statement that reads it.
type SystemTable struct {
	// Schema is "system" if empty.
	Schema, Name string
	Fields       []schema.Field
	// Rows gives the values as TextRows takes them. It must leave out what the context's role may not see.
	Rows func(context.Context, *Context) ([][]string, error)
}

// systemTables are known by negative ids, which no stored relation has: the table with id -n is at index n-1.
type systemTables struct {
	tables      []SystemTable
	definitions []*schema.Table
	byName      map[schema.Name]*schema.Table
}

func newSystemTables(tables []SystemTable) systemTables {
	s := systemTables{tables: tables, byName: map[schema.Name]*schema.Table{}}
	for i, table := range tables {
		t := &schema.Table{ID: schema.RelationID(-1 - i), Name: schema.Name{Schema: cmp.Or(table.Schema, schema.SystemSchema), Name: table.Name}}
		for position, field := range table.Fields {
			t.Columns = append(t.Columns, schema.Column{ID: schema.ColumnID(position + 1), Name: field.Name, Type: field.Type})
		}
		s.definitions = append(s.definitions, t)
		s.byName[t.Name] = t
	}
	return s
}

func (s systemTables) read(ctx context.Context, c *Context, id schema.RelationID) (batch.Reader, error) {
	table := s.tables[-1-id]
	rows, err := table.Rows(ctx, c)
	if err != nil {
		return nil, err
	}
	return TextRows(table.Fields, rows)
}

// SystemTables lists the tables of the built-in schemas, in the order of Install. The caller must not change them.
func (r *Runner) SystemTables() []*schema.Table { return r.system.definitions }

// VisibleTables lists by name the tables, and the hidden tables of their indexes, that the role may see.
func (c *Context) VisibleTables() []*schema.Table {
	return slices.DeleteFunc(c.Snapshot.Tables(), func(t *schema.Table) bool { return !c.Rights().SeesRelation(t.ID) })
}

// VisibleSessions lists those in the cluster that the role may see.
func (c *Context) VisibleSessions(ctx context.Context) []session.Status {
	return c.Runner.Sessions.List(ctx, c.Snapshot, c.Rights().Inherits)
}
