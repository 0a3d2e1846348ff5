package store

import (
	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
)

// Identity is the columns that name a row on every copy, and the schema of the part Deleted.
var Identity = arrow.NewSchema([]arrow.Field{
	{Name: schema.ZoneColumn, Type: arrow.PrimitiveTypes.Int32},
	{Name: schema.CommitColumn, Type: arrow.PrimitiveTypes.Int64},
	{Name: schema.OrdinalColumn, Type: arrow.PrimitiveTypes.Int64},
}, nil)

// IdentityWidth is how many columns Identity has.
const IdentityWidth = 3

// Columns returns a table's own columns as they are stored. In the part Added they follow Identity.
func Columns(t *schema.Table) []arrow.Field {
	return lists.Map(t.Columns, func(c schema.Column) arrow.Field {
		field := Column(c)
		field.Name = c.StoredName()
		return field
	})
}

// Column returns a column with its stored type, under the name that queries know it by.
func Column(c schema.Column) arrow.Field {
	return arrow.Field{Name: c.ID.Physical(), Type: batch.StoredType(c.Type), Nullable: true}
}
