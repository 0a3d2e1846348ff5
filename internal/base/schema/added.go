package schema

import (
	"fmt"
	"strings"
)

// Addition marks a column that was added to a generation without rewriting its rows.
type Addition struct {
	// ID tells the column from any other that had its ColumnID, in a transaction that did not commit.
	ID int64 `json:"id"`
	// Value is the engine's text of what the rows that were written without the column have in it, unless that is Null.
	Value string `json:"value,omitempty"`
	Null  bool   `json:"null,omitempty"`
}

// WasAdded reports whether the column is younger than its table's generation.
func (c Column) WasAdded() bool { return c.Added.ID != 0 }

// StoredName returns the column's name in files and in commit records. Queries know it by its id alone.
func (c Column) StoredName() string {
	if c.WasAdded() {
		return fmt.Sprintf("%s_%d", c.ID.Physical(), c.Added.ID)
	}
	return c.ID.Physical()
}

// IsAddedName reports whether a name in a file is the StoredName of a column that was added.
func IsAddedName(stored string) bool { return strings.Index(stored, "_") > 0 }
