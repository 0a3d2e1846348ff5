package schema

import (
	"strconv"
	"strings"
	"time"
)

// Stream makes a table append-only. Its last two columns are Offset and Appended, and it has one zone.
type Stream struct {
	// KeepFor and KeepRows are its retention; zero is no bound.
	KeepFor  time.Duration `json:"keep_for,omitempty"`
	KeepRows int64         `json:"keep_rows,omitempty"`
}

// The hidden columns of a stream, which its commit fills in. Until then a row's offset
// is -1 less its number among those that its transaction appends.
var (
	Offset   = Column{ID: 1<<30 + 1, Name: "_offset", Type: Of(Int8), Hidden: true}
	Appended = Column{ID: 1<<30 + 2, Name: "_appended", Type: Of(TimestampTZ), Hidden: true}
)

// Visible returns the columns that * stands for, which come first.
func (t *Table) Visible() []Column {
	if t.Kind.Numbered() {
		return t.Columns[: len(t.Columns)-2 : len(t.Columns)-2]
	}
	return t.Columns
}

// Engine makes a stream the inbox of a reactive engine: it holds the rows that are inserted into the engine itself.
type Engine struct {
	// Input is a stream with the same columns, read from the offset Start; 0 for none.
	Input RelationID `json:"input,omitempty"`
	Start int64      `json:"start,omitempty"`
	// Query is a SELECT without FROM, in PostgreSQL's SQL.
	Query    string     `json:"query"`
	TimeZone string     `json:"time_zone"`
	Key      []ColumnID `json:"key,omitempty"`
	// Expire is how long a key keeps its state without a row; zero is for ever.
	Expire time.Duration `json:"expire,omitempty"`

	Output RelationID `json:"output"`
	// State is the table of its checkpoint.
	State RelationID `json:"state"`
}

// Repeat says what an insert does with a row whose primary key the table has.
type Repeat string

// The treatments, beside that of an error.
const (
	Ignore  Repeat = "ignore"
	Replace Repeat = "replace"
)

// Sharing records the SHARE that made a table.
type Sharing struct {
	ReadOnly bool `json:"read_only,omitempty"`
	// Sharded lets other sessions add their rows by the same statement.
	Sharded bool `json:"sharded,omitempty"`
}

// OnCommit is what becomes of a temporary table at the end of each transaction.
type OnCommit string

// The fates, beside that of keeping its rows.
const (
	DeleteRows OnCommit = "DELETE ROWS"
	DropTable  OnCommit = "DROP"
)

// TempAlias is every session's name for its own temporary schema.
const TempAlias = "pg_temp"

// TempSchema names a temporary schema after an id that its session's node made.
func TempSchema(id int64) string { return TempAlias + "_" + strconv.FormatInt(id, 10) }

// TempID undoes TempSchema. It returns 0 for any other schema.
func TempID(name string) int64 {
	digits, found := strings.CutPrefix(name, TempAlias+"_")
	if !found {
		return 0
	}
	id, _ := strconv.ParseInt(digits, 10, 64) // no user can make such a schema
	return id
}

// Temporary reports whether the name is in some session's own schema.
func (n Name) Temporary() bool { return TempID(n.Schema) != 0 }
