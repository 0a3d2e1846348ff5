package schema

import (
	"bytes"
	"encoding/json"
	"strconv"
)

// Extension is a feature's own part of a table's definition. It is a pointer to a struct, whose JSON
// members are stored among the table's. Snapshots share it, so replace it and never change it.
type Extension interface {
	// Kind returns the kind of a table that has the extension. For an empty extension it is PlainTable.
	Kind() RelationKind
	// Uses lists the relations and global objects that the table depends on.
	Uses() []Object
}

// QueryExtension is an Extension that may have a query of this cluster, which follows renames as a view's does.
type QueryExtension interface {
	Extension
	// StoredQuery returns the query, or nil. Its id and name mean nothing.
	StoredQuery() *View
	// WithStoredQuery returns a copy that has another query.
	WithStoredQuery(*View) Extension
}

// Extend gives the table an extension, and so its kind.
func (t *Table) Extend(e Extension) {
	t.Kind = e.Kind()
	t.Extension = e
}

type extensionType struct {
	quotedMember []byte
	empty        func() Extension
}

// extensionTypes is filled while packages are initialized, and only read afterwards.
var extensionTypes []extensionType

// RegisterExtension lets stored tables be decoded with a type of extension, which always has a certain member.
// Call it only from an init function. A program that lacks the feature decodes such a table as a plain one.
func RegisterExtension(member string, empty func() Extension) {
	extensionTypes = append(extensionTypes, extensionType{[]byte(strconv.Quote(member)), empty})
}

// tableFields is a Table without its methods, and so with the default encoding.
type tableFields Table

// storedTable is the JSON form of a Table, but for its extension.
type storedTable struct {
	*tableFields
	InMemory bool `json:"in_memory,omitempty"`
}

// MarshalJSON writes the stored form. The extension's members come last: nodes compare
// hashes of some definitions, so the order must stay that of earlier releases.
func (t Table) MarshalJSON() ([]byte, error) {
	data, err := json.Marshal(storedTable{(*tableFields)(&t), t.Kind == MemoryTable})
	if err != nil || t.Extension == nil {
		return data, err
	}
	members, err := json.Marshal(t.Extension)
	if err != nil {
		return nil, err
	}
	// {a} and {b} make {a,b}. Neither is empty.
	data[len(data)-1] = ','
	return append(data, members[1:]...), nil
}

// UnmarshalJSON reads the stored form, and derives the kind.
func (t *Table) UnmarshalJSON(data []byte) error {
	*t = Table{}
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
	default:
		return t.decodeExtension(data)
	}
	return nil
}

func (t *Table) decodeExtension(data []byte) error {
	for _, candidate := range extensionTypes {
		// The search only saves decoding most tables again. The word may also be a column's name.
		if !bytes.Contains(data, candidate.quotedMember) {
			continue
		}
		e := candidate.empty()
		if err := json.Unmarshal(data, e); err != nil {
			return err
		}
		if e.Kind() != PlainTable {
			t.Extend(e)
			return nil
		}
	}
	return nil
}
