package schema

import (
	"strconv"
	"strings"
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
