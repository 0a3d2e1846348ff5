package schema

// RelationKind says what sort of relation a Table is. Kinds are compared with ==. A feature makes its own with
// NewRelationKind, and lower layers ask only for their traits. The kind is not stored: decoding derives it.
type RelationKind struct {
	name   string
	traits Traits
}

// Traits are the properties of a kind that change how its tables are written and read.
type Traits struct {
	// Numbered tables are append-only, and give their rows dense offsets in commit order.
	// Such a table has one zone, and its last two columns are Offset and Appended.
	Numbered bool
	// Materialized tables hold a copy of data that is kept elsewhere. No statement may write
	// them, they have the privilege Refresh, and a node without a quorum may serve them with their date.
	Materialized bool
}

// NewRelationKind returns a kind, with its name in messages.
func NewRelationKind(name string, traits Traits) RelationKind { return RelationKind{name, traits} }

// The kinds that belong to no feature.
var (
	// PlainTable, the zero kind, is a table that users write, lasting or temporary.
	PlainTable = RelationKind{}
	// IndexTable is the hidden table of an index; see Table.Index.
	IndexTable = RelationKind{name: "index"}
	// MemoryTable is a temporary table that is written once, and whose copies have no file.
	MemoryTable = RelationKind{name: "memory table"}
	// StateTable holds the private state of another relation; see Table.StateOf.
	StateTable = RelationKind{name: "engine's state"}
)

// String returns the kind's name in messages.
func (k RelationKind) String() string {
	if k == PlainTable {
		return "table"
	}
	return k.name
}

// Numbered reports whether the kind has that trait.
func (k RelationKind) Numbered() bool { return k.traits.Numbered }

// Materialized reports whether the kind has that trait.
func (k RelationKind) Materialized() bool { return k.traits.Materialized }
