package schema

// Key is a PRIMARY KEY or UNIQUE constraint. Rows with a NULL in it never conflict.
// If it has an index, that has the same name.
type Key struct {
	Name    string     `json:"name"`
	Columns []ColumnID `json:"columns"`
	Primary bool       `json:"primary,omitempty"`
	// IndexOnly marks the key of a CREATE UNIQUE INDEX, which no statement can name as a constraint.
	IndexOnly bool `json:"index_only,omitempty"`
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
	OnDelete      Action     `json:"on_delete,omitempty"`
	OnUpdate      Action     `json:"on_update,omitempty"`
	// Attaches marks the key by which an attached table's rows live with their parents.
	Attaches bool `json:"attaches,omitempty"`
}

// Action is what becomes of the rows that refer to a key when it is deleted or updated.
type Action string

// The actions.
const (
	NoAction   Action = ""
	Restrict   Action = "RESTRICT"
	Cascade    Action = "CASCADE"
	SetNull    Action = "SET NULL"
	SetDefault Action = "SET DEFAULT"
)

// AttachedTo returns the table in whose zones t's rows live, or 0. The two have
// equal layouts, and hash keys of the same families.
func (t *Table) AttachedTo() RelationID {
	for _, key := range t.ForeignKeys {
		if key.Attaches {
			return key.Parent
		}
	}
	return 0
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

// Repeat says what an insert does with a row whose primary key the table has.
type Repeat string

// The treatments, beside that of an error.
const (
	Ignore  Repeat = "ignore"
	Replace Repeat = "replace"
)
