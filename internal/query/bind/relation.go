package bind

import (
	"strconv"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
)

// relation is a bound query: a node whose columns are named o1, o2 and so on, with what else the binder knows of it.
type relation struct {
	node tree.Relation
	// columns hold names and types only, except that an untyped constant stays
	// whole, because a set operation or an INSERT may yet give it a type.
	columns []column
	// origins are those of some columns, by position.
	origins map[int][]origin
	// order is known only for a query in FROM, whose node may then have further columns for its keys.
	order []sortColumn
	// reshaped says that its rows are not those of its FROM clause one for one.
	reshaped bool
}

func outputName(i int) string { return "o" + strconv.Itoa(i+1) }

// columnOf returns a column of a FROM item.
func columnOf(alias, name string, t dataType) expr {
	return derived(t, &tree.Column{Table: alias, Name: name, Typ: t.tree()})
}

// selectItems names some values o1, o2 and so on.
func selectItems(list []expr) []tree.Output {
	items := make([]tree.Output, len(list))
	for i, e := range list {
		items[i] = tree.Output{Name: outputName(i), Value: e.firm()}
	}
	return items
}

// selectFrom returns the query that computes some columns from each row of its input.
func selectFrom(input tree.Relation, columns []column) *relation {
	return &relation{node: tree.Select(input, selectItems(exprsOf(columns))...), columns: outputs(columns)}
}

// as returns the relation as a FROM item.
func (r *relation) as(alias string) tree.Relation { return &tree.Alias{Input: r.node, Name: alias} }

// outputs reduces columns to what a reader of their query knows of them.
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
			c.node = columnOf(alias, outputName(i), c.dataType).node
			c.movable = true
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

// project selects new columns, made from r.under(projected). It adds no node if nothing changes.
func (r *relation) project(columns []column) *relation {
	same := len(columns) == len(r.columns) && r.order == nil
	for i := 0; same && i < len(columns); i++ {
		c, ok := columns[i].node.(*tree.Column)
		same = ok && c.Table == projected && c.Name == outputName(i)
	}
	if same {
		return &relation{node: r.node, columns: outputs(columns)}
	}
	return selectFrom(r.as(projected), columns)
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

// treeFields describes the node's columns, which a recursive query has before it has a node.
func (r *relation) treeFields() []tree.Field {
	if r.node != nil {
		return tree.FieldsOf(r.node)
	}
	fields := make([]tree.Field, len(r.columns))
	for i, c := range r.columns {
		fields[i] = tree.Field{Name: outputName(i), Type: c.tree()}
	}
	return fields
}
