package schema

import "slices"

// Checksum is the hidden column in which a materialized table with a key keeps its origin's
// hash of each row. Its id is past any that a user's column has. It is listed among
// the retired columns, which the files have and no statement sees.
var Checksum = Column{ID: 1 << 30, Type: Of(Int8)}

// ShowChecksum returns t as its feature reads and writes it: with Checksum, if it has one, as its last column.
func (t *Table) ShowChecksum() *Table {
	if !slices.Contains(t.Retired, Checksum) {
		return t
	}
	t = t.Clone()
	t.Columns, t.Retired = append(t.Columns, Checksum), nil
	return t
}

// HideChecksum undoes ShowChecksum.
func (t *Table) HideChecksum() *Table {
	last := len(t.Columns) - 1
	if t.Columns[last] != Checksum {
		return t
	}
	t = t.Clone()
	t.Columns, t.Retired = t.Columns[:last], []Column{Checksum}
	return t
}
