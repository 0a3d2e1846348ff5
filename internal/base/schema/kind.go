package schema

import "encoding/json"

// RelationKind says what sort of relation a Table is. Its value is its name in messages.
// It is not stored, because earlier releases do not know it: decoding derives it.
type RelationKind string

// The kinds of table.
const (
	// PlainTable is a table that users write, lasting or temporary.
	PlainTable RelationKind = ""
	// IndexTable is the hidden table of an index; see Table.Index.
	IndexTable RelationKind = "index"
	// MemoryTable is a temporary table that is written once, and whose copies have no file.
	MemoryTable RelationKind = "memory table"
	// StateTable holds the private state of another relation; see Table.StateOf.
	StateTable RelationKind = "engine's state"

	ExtractTable RelationKind = "extract"
	StreamTable  RelationKind = "stream"
	EngineTable  RelationKind = "engine"
)

// Numbered reports whether tables of the kind are append-only, and give their rows dense offsets in commit order.
// Such a table has one zone, and its last two columns are Offset and Appended.
func (k RelationKind) Numbered() bool { return k == StreamTable || k == EngineTable }

// Materialized reports whether tables of the kind hold a copy of data that is kept elsewhere.
// No statement may write them, and a node without a quorum may serve them, with their date.
func (k RelationKind) Materialized() bool { return k == ExtractTable }

// tableFields is a Table without its methods, and so with the default encoding.
type tableFields Table

// storedTable is the JSON form of a Table.
type storedTable struct {
	*tableFields
	InMemory bool `json:"in_memory,omitempty"`
}

// MarshalJSON writes the stored form.
func (t Table) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedTable{(*tableFields)(&t), t.Kind == MemoryTable})
}

// UnmarshalJSON reads the stored form, and derives the kind.
func (t *Table) UnmarshalJSON(data []byte) error {
	stored := storedTable{tableFields: (*tableFields)(t)}
	if err := json.Unmarshal(data, &stored); err != nil {
		return err
	}
	switch {
	case t.Index != nil:
		t.Kind = IndexTable
	case stored.InMemory:
		t.Kind = MemoryTable
	case t.StateOf != 0:
		t.Kind = StateTable
	case t.Extract != nil:
		t.Kind = ExtractTable
	case t.Engine != nil:
		t.Kind = EngineTable
	case t.Stream != nil:
		t.Kind = StreamTable
	}
	return nil
}
