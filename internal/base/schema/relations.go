package schema

import (
	"cmp"
	"slices"
)

// Name is a relation's name within its schema.
type Name struct {
	Schema string `json:"schema"`
	Name   string `json:"name"`
}

// String gives the name for messages and system tables, without the default schema or a temporary one.
func (n Name) String() string {
	if n.Schema == PublicSchema || n.Temporary() {
		return n.Name
	}
	return n.Schema + "." + n.Name
}

// Column is a column of a table.
type Column struct {
	ID      ColumnID `json:"id"`
	Name    string   `json:"name"`
	Type    Type     `json:"type"`
	NotNull bool     `json:"not_null,omitempty"`
	// Default is an expression in PostgreSQL's SQL; empty means NULL.
	Default string `json:"default,omitempty"`
	// Identity is set for an identity column, whose Default draws on its sequence.
	Identity Identity `json:"identity,omitempty"`
	// Hidden keeps a column out of *, and from being written.
	Hidden bool `json:"hidden,omitempty"`
	// Added is set if the generation had rows, or could have, before it had the column.
	Added Addition `json:"added,omitzero"`
}

// Identity says whether a statement may give an identity column a value of its own.
type Identity string

// The kinds of identity column.
const (
	Always    Identity = "ALWAYS"
	ByDefault Identity = "BY DEFAULT"
)

// Defaults and limits of placement.
const (
	DefaultZones  = 12
	DefaultCopies = 2
	MaxZones      = 1024
	// AllCopies asks for a copy on every sync node.
	AllCopies = 0
)

// Layout is the shape of a placement, which says where each zone is. Tables with equal layouts share one,
// so that equal keys meet on one node.
type Layout struct {
	// Zones is 0 for a zoned table, whose zones come into being on first write.
	Zones  int `json:"zones"`
	Copies int `json:"copies"`
	// Owner is the zoned or hand-placed table that has this placement to itself; 0 for a shared one.
	Owner RelationID `json:"owner,omitempty"`
}

// Compare orders layouts.
func (l Layout) Compare(other Layout) int {
	return cmp.Or(cmp.Compare(l.Owner, other.Owner), cmp.Compare(l.Zones, other.Zones), cmp.Compare(l.Copies, other.Copies))
}

// Replicated is the layout of a table that is whole on every sync node.
var Replicated = Layout{Zones: DefaultZones, Copies: AllCopies}

// Table is the definition of a table. Definitions are shared between
// snapshots, so change only a Clone.
type Table struct {
	ID         RelationID   `json:"id"`
	Name       Name         `json:"name"`
	Kind       RelationKind `json:"-"`
	Generation GenerationID `json:"generation"`
	Columns    []Column     `json:"columns"`
	Layout     Layout       `json:"layout"`
	// HashKey lists the columns whose hash gives a row's zone. ZoneBy is an
	// expression in PostgreSQL's SQL that gives the zone itself. With neither,
	// rows fill the zones in blocks, in the order that they were written.
	HashKey []ColumnID `json:"hash_key,omitempty"`
	ZoneBy  string     `json:"zone_by,omitempty"`
	// OrderBy lists the columns by which each copy sorts its rows in the background. No answer depends on it.
	OrderBy []ColumnID `json:"order_by,omitempty"`
	// Retired lists the dropped columns that this generation's files still have.
	Retired []Column `json:"retired,omitempty"`
	// LastColumn is the greatest id that a column has had, once one has been dropped.
	LastColumn ColumnID `json:"last_column,omitempty"`

	Keys        []Key        `json:"keys,omitempty"`
	Checks      []Check      `json:"checks,omitempty"`
	ForeignKeys []ForeignKey `json:"foreign_keys,omitempty"`
	// Uses lists the sequences that the defaults name.
	Uses []RelationID `json:"uses,omitempty"`
	// Index is set if, and only if, Kind is IndexTable.
	Index *Index `json:"index,omitempty"`
	// Extension is set, by Extend, if the kind is a feature's.
	Extension Extension `json:"-"`
	// Shared is set if SHARE made the table. Replace it; do not change it.
	Shared *Sharing `json:"shared,omitempty"`
	// OnNodes, if set, are the nodes that its one zone starts on, and stays on.
	OnNodes []NodeID `json:"on_nodes,omitempty"`
	// StateOf is the relation that a StateTable belongs to, and is dropped with.
	StateOf RelationID `json:"state_of,omitempty"`

	OnRepeat Repeat   `json:"on_repeat,omitempty"`
	OnCommit OnCommit `json:"on_commit,omitempty"`
}

// Clone returns a copy of t that may be changed.
func (t *Table) Clone() *Table {
	c := *t
	c.Columns = slices.Clone(t.Columns)
	c.OrderBy = slices.Clone(t.OrderBy)
	c.HashKey, c.Retired = slices.Clone(t.HashKey), slices.Clone(t.Retired)
	c.Keys, c.Checks, c.ForeignKeys = slices.Clone(t.Keys), slices.Clone(t.Checks), slices.Clone(t.ForeignKeys)
	return &c
}

// Renew gives t a generation without rows, whose files will not have the retired columns, and will have all the others from the start.
func (t *Table) Renew(generation GenerationID) {
	t.Generation, t.Retired = generation, nil
	for i := range t.Columns {
		t.Columns[i].Added = Addition{}
	}
}

// ColumnIndex returns the position of the named column, or -1.
func (t *Table) ColumnIndex(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name })
}

// KeyIndexes returns the positions of the hash key's columns.
func (t *Table) KeyIndexes() []int { return t.Positions(t.HashKey) }

// Positions returns where some columns are in the table.
func (t *Table) Positions(ids []ColumnID) []int {
	indexes := make([]int, len(ids))
	for i, id := range ids {
		indexes[i] = slices.IndexFunc(t.Columns, func(c Column) bool { return c.ID == id })
	}
	return indexes
}

// ColumnsByID returns some of the table's columns.
func (t *Table) ColumnsByID(ids []ColumnID) []Column {
	columns := make([]Column, len(ids))
	for i, position := range t.Positions(ids) {
		columns[i] = t.Columns[position]
	}
	return columns
}

// View is a stored query.
type View struct {
	ID   RelationID `json:"id"`
	Name Name       `json:"name"`
	// Query is PostgreSQL's SQL with every relation qualified by its schema.
	Query   string  `json:"query"`
	Columns []Field `json:"columns"`
	// Uses lists the tables, views and sequences that Query names, which may not be dropped before it.
	Uses []RelationID `json:"uses,omitempty"`
	// Barrier keeps a reader's expressions from the rows that Query leaves out.
	Barrier bool `json:"barrier,omitempty"`
}
