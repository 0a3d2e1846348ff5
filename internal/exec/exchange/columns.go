package exchange

import (
	"fmt"
	"strings"
)

// Column is a column of moved rows, with its type in the engine.
// Arrow does not keep every such type apart, so arriving values are cast back to it.
type Column struct{ Name, Type string }

// Columns are those of a relation, in order.
type Columns []Column

// Declaration returns the parenthesized list that CREATE TABLE takes.
func (cols Columns) Declaration() string {
	return "(" + cols.list(func(_ int, c Column) string { return c.Name + " " + c.Type }) + ")"
}

// NoRows returns a FROM item with the columns and no rows.
func (cols Columns) NoRows() string {
	nulls := cols.list(func(_ int, c Column) string { return fmt.Sprintf("CAST(NULL AS %s) AS %s", c.Type, c.Name) })
	return "(SELECT " + nulls + " LIMIT 0)"
}

// castFrom returns a query that gives the columns of a FROM item these names and types, by position.
func (cols Columns) castFrom(item string) string {
	casts := cols.list(func(i int, c Column) string { return fmt.Sprintf("CAST(i%d AS %s) AS %s", i, c.Type, c.Name) })
	names := cols.list(func(i int, _ Column) string { return fmt.Sprintf("i%d", i) })
	return fmt.Sprintf("SELECT %s FROM %s AS t(%s)", casts, item, names)
}

func (cols Columns) list(item func(position int, c Column) string) string {
	items := make([]string, len(cols))
	for i, c := range cols {
		items[i] = item(i, c)
	}
	return strings.Join(items, ", ")
}
