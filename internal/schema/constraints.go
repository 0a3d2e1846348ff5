package schema

// Key is a PRIMARY KEY or UNIQUE constraint. Rows with a NULL in it never clash.
type Key struct {
	Name    string     `json:"name"`
	Columns []ColumnID `json:"columns"`
	Primary bool       `json:"primary,omitempty"`
}

// Check is a CHECK constraint.
type Check struct {
	Name string `json:"name"`
	// Expression is PostgreSQL's SQL.
	Expression string `json:"expression"`
}

// ForeignKey requires that a key without NULLs is in another table, or the same one.
type ForeignKey struct {
	Name    string     `json:"name"`
	Columns []ColumnID `json:"columns"`
	Parent  RelationID `json:"parent"`
	// ParentColumns are those of one of the parent's keys, each of its column's type family.
	ParentColumns []ColumnID `json:"parent_columns"`
}

// Index makes a table the hidden table of an index. It has one row for each of
// the base table's, under the same commit and ordinal. Its first column is
// BaseZone, and the others are some of the base table's, under their ids there.
type Index struct {
	Base RelationID `json:"base"`
	// Key lists the indexed columns; the table's others are included.
	Key []ColumnID `json:"key"`
}

// BaseZone is the column of an index that holds the zone of the base row.
var BaseZone = Column{ID: 0, Type: Of(Int4)}
