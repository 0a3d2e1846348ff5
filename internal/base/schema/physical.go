package schema

import (
	"fmt"
	"strconv"
)

// The hidden columns of a stored row. A user's column is stored under its id,
// so none can take these names.
const (
	ZoneColumn    = "_zone"    // INTEGER
	CommitColumn  = "_commit"  // BIGINT; with OrdinalColumn, the row's identity
	OrdinalColumn = "_ordinal" // BIGINT
	BeginColumn   = "_born"    // BIGINT; past every revision while the row is staged
	EndColumn     = "_died"    // BIGINT; Never while the row lives
)

// Physical returns the name under which the engine stores the column.
func (id ColumnID) Physical() string { return "c" + strconv.Itoa(int(id)) }

var engineTypes = map[Kind]string{
	Bool: "BOOLEAN", Int2: "SMALLINT", Int4: "INTEGER", Int8: "BIGINT", Float4: "FLOAT", Float8: "DOUBLE",
	Text: "VARCHAR", Varchar: "VARCHAR", Char: "VARCHAR", JSON: "VARCHAR", JSONB: "VARCHAR", Bytea: "BLOB",
	Date: "DATE", Time: "TIME", Timestamp: "TIMESTAMP", TimestampTZ: "TIMESTAMPTZ", Interval: "INTERVAL",
	UUID: "UUID", NameKind: "VARCHAR", OneChar: "VARCHAR",
	OID: "BIGINT", RegClass: "BIGINT", RegType: "BIGINT", RegProc: "BIGINT", RegNamespace: "BIGINT", RegRole: "BIGINT",
}

// Physical returns the engine type in which values of t are stored.
func (t Type) Physical() string {
	name := engineTypes[t.Kind]
	if t.IsWide() {
		name = "VARCHAR"
	} else if t.Kind == Numeric {
		name = fmt.Sprintf("DECIMAL(%d,%d)", t.Digits(), t.Scale)
	}
	if t.Array {
		name += "[]"
	}
	return name
}

// Orderable reports whether rows that are sorted by a column of type t let a scan skip blocks.
func (t Type) Orderable() bool { return !t.Array && t.Kind != JSON && t.Kind != JSONB }

// Placeholder returns the name that stands for the table in SQL, until a node puts its own copy there.
func (id RelationID) Placeholder() string { return "t" + strconv.FormatInt(int64(id), 10) }
