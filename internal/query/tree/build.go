package tree

import (
	"slices"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
)

// This file has shorthands for making and reading relations.

// StoredColumn returns a table's column, in a FROM item that has it under its physical name.
func StoredColumn(alias string, c schema.Column) *Column {
	return &Column{Table: alias, Name: c.ID.Physical(), Typ: TypeOf(c.Type)}
}

// StoredFields describes rows that have some columns of a table under their physical names.
func StoredFields(columns []schema.Column) []Field {
	return lists.Map(columns, func(c schema.Column) Field { return Field{c.ID.Physical(), TypeOf(c.Type)} })
}

// RowIdentity returns the columns that name a stored row: its zone, commit and ordinal.
func RowIdentity(alias string) []*Column {
	return []*Column{
		{Table: alias, Name: schema.ZoneColumn, Typ: Integer},
		{Table: alias, Name: schema.CommitColumn, Typ: Bigint},
		{Table: alias, Name: schema.OrdinalColumn, Typ: Bigint},
	}
}

// FieldsOf describes a relation's rows.
func FieldsOf(r Relation) []Field {
	return lists.Map(r.Columns(), func(c *Column) Field { return Field{c.Name, c.Typ} })
}

// Scalars converts a list of one kind of scalar.
func Scalars[S Scalar](list []S) []Scalar { return lists.Map(list, func(s S) Scalar { return s }) }

// As returns r with its columns qualified by an alias. A leaf is renamed, and not nested in a query.
func As(r Relation, alias string) Relation {
	switch n := r.(type) {
	case *Scan:
		return &Scan{Table: n.Table, Alias: alias}
	case *Input:
		return &Input{Name: n.Name, Alias: alias, Fields: n.Fields}
	case *CTEScan:
		return &CTEScan{Name: n.Name, Alias: alias, Fields: n.Fields}
	case *Values:
		return &Values{Alias: alias, Fields: n.Fields, Rows: n.Rows}
	case *Alias:
		return &Alias{Input: n.Input, Name: alias, Lateral: n.Lateral}
	}
	return &Alias{Input: r, Name: alias}
}

// Product returns the cross join of any number of relations.
func Product(items ...Relation) Relation {
	if len(items) == 0 {
		return &OneRow{}
	}
	product := items[0]
	for _, item := range items[1:] {
		product = &Join{Kind: CrossJoin, Left: product, Right: item}
	}
	return product
}

// Where returns the rows of r that meet every condition. Nil ones are left out.
func Where(r Relation, conditions ...Scalar) Relation {
	conditions = slices.DeleteFunc(slices.Clone(conditions), func(c Scalar) bool { return c == nil })
	switch len(conditions) {
	case 0:
		return r
	case 1:
		return &Filter{Input: r, Condition: conditions[0]}
	}
	return &Filter{Input: r, Condition: &And{Args: conditions}}
}

// Select returns a Project.
func Select(r Relation, outputs ...Output) Relation { return &Project{Input: r, Outputs: outputs} }

// Keep returns outputs that pass some columns on, under their own names.
func Keep(columns ...*Column) []Output {
	return lists.Map(columns, func(c *Column) Output { return Output{c.Name, c} })
}

// OrderBy sorts r by some values, each ascending.
func OrderBy(r Relation, values ...Scalar) Relation {
	return &Sort{Input: r, Keys: lists.Map(values, func(v Scalar) SortKey { return SortKey{Value: v} })}
}

// First returns at most n rows of r.
func First(r Relation, n int64) Relation { return &Limit{Input: r, Count: Int(n, Bigint)} }

// Unite returns the UNION ALL of at least one relation.
func Unite(first Relation, rest ...Relation) Relation {
	for _, r := range rest {
		first = &SetOperation{Kind: Union, All: true, Left: first, Right: r}
	}
	return first
}

// CountRows returns count(*).
func CountRows() *AggregateCall { return &AggregateCall{Name: "count", Typ: Bigint} }

// Tables lists once each table that n scans, in its subqueries and CTEs too.
func Tables(n Node) (tables []*schema.Table) {
	Walk(n, func(n Node) bool {
		scan, ok := n.(*Scan)
		if ok && !slices.ContainsFunc(tables, func(t *schema.Table) bool { return t.ID == scan.Table.ID }) {
			tables = append(tables, scan.Table)
		}
		return true
	})
	return tables
}

// AliasOf returns what qualifies the columns of a FROM item, or of operators that pass one item's columns on.
func AliasOf(r Relation) string {
	switch n := r.(type) {
	case *Scan:
		return n.Alias
	case *Alias:
		return n.Name
	case *CTEScan:
		return n.Alias
	}
	if columns := r.Columns(); len(columns) > 0 {
		return columns[0].Table
	}
	return ""
}
