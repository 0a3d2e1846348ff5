package bind

import (
	"fmt"
	"strconv"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// relation is a bound query. Its SQL names its columns o1, o2 and so on.
type relation struct {
	sql string
	// columns hold names and types only, except that an untyped constant stays
	// whole, because a set operation or an INSERT may yet give it a type.
	columns []column
	// origins are those of some columns, by position.
	origins map[int][]origin
	// order is known only for a query in FROM, whose SQL may then have further columns for its keys.
	order []sortColumn
	// reshaped says that its rows are not those of its FROM clause one for one.
	reshaped bool
}

func outputName(i int) string { return "o" + strconv.Itoa(i+1) }

// selectSQL writes a select list.
func selectSQL(list []expr) string {
	if len(list) == 0 {
		return "true" // the engine needs a column
	}
	items := make([]string, len(list))
	for i, e := range list {
		items[i] = e.firmSQL() + " AS " + outputName(i)
	}
	return commas(items)
}

func outputs(columns []column) []column {
	return lists.Map(columns, func(c column) column {
		if !c.is(unknown) {
			c.expr = expr{dataType: c.dataType, fallible: c.fallible}
		}
		return c
	})
}

// under returns the relation's columns as seen through an alias.
func (r *relation) under(alias string) []column {
	columns := make([]column, len(r.columns))
	for i, c := range r.columns {
		if !c.is(unknown) {
			c.node, c.movable = raw(alias+"."+outputName(i)), true
		}
		for j := 0; c.fields != nil && j < len(*c.fields); j++ {
			c.parts = append(c.parts, column{(*c.fields)[j].name, structField(c.expr, *c.fields, j)})
		}
		columns[i] = c
	}
	return columns
}

func (r *relation) fields() []schema.Field {
	return lists.Map(r.columns, func(c column) schema.Field { return schema.Field{Name: c.name, Type: c.Type} })
}

// projected is the alias of a relation whose columns are being converted.
const projected = "r"

// project selects new columns, made from r.under(projected). It writes no SQL if nothing changes.
func (r *relation) project(columns []column) *relation {
	same := len(columns) == len(r.columns) && r.order == nil
	for i := 0; same && i < len(columns); i++ {
		same = columns[i].sql() == projected+"."+outputName(i)
	}
	out := &relation{sql: r.sql, columns: outputs(columns)}
	if !same {
		out.sql = fmt.Sprintf("SELECT %s FROM (%s) AS %s", selectSQL(exprsOf(columns)), r.sql, projected)
	}
	return out
}

// mapColumns converts each column.
func (r *relation) mapColumns(f func(i int, e expr) expr) *relation {
	columns := r.under(projected)
	for i := range columns {
		columns[i].expr = f(i, columns[i].expr)
	}
	return r.project(columns)
}

// rename applies a list of column aliases.
func (b *binder) rename(what string, columns []column, aliases []string) {
	if len(aliases) > len(columns) {
		b.fail(sqlerr.InvalidColumnReference, "%s has %d columns available but %d columns specified", what, len(columns), len(aliases))
	}
	for i, alias := range aliases {
		columns[i].name = alias
	}
}
