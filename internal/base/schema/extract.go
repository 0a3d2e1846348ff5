package schema

import "slices"

// Option is an entry of a WITH clause.
type Option struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Options is a WITH clause, in which no name comes twice.
type Options []Option

// Get returns an option's value; empty if it is absent.
func (o Options) Get(name string) string {
	if i := slices.IndexFunc(o, func(option Option) bool { return option.Name == name }); i >= 0 {
		return o[i].Value
	}
	return ""
}

// Without returns the options that have none of the names.
func (o Options) Without(names ...string) Options {
	return slices.DeleteFunc(slices.Clone(o), func(option Option) bool { return slices.Contains(names, option.Name) })
}

// With returns the options with some added or replaced.
func (o Options) With(set ...Option) Options {
	for _, option := range set {
		o = append(o.Without(option.Name), option)
	}
	return o
}

// Extract makes a table a copy, which only a refresh may write. It has either a source and a query, or Derived.
type Extract struct {
	Source GlobalID `json:"source,omitempty"`
	// Query is in the source's own SQL, or is a pattern of file names.
	Query string `json:"query,omitempty"`
	// Derived is a query of this cluster. Its id and name mean nothing.
	Derived *View   `json:"derived,omitempty"`
	Options Options `json:"options,omitempty"`
}

// Checksum is the hidden column in which an extract with a key keeps the source's
// hash of each row. Its id is past any that a user's column has. It is listed among
// the retired columns, which the files have and no statement sees.
var Checksum = Column{ID: 1 << 30, Type: Of(Int8)}

// ShowChecksum returns t as a refresh reads and writes it: with Checksum, if it has one, as its last column.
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
