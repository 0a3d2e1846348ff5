// Package sqltext holds engine SQL that has been printed but cannot run yet,
// because it has placeholders: for relations, which each node fills with its own
// rows, and for parameters, which each execution fills with its own values.
//
// Placeholders are kept apart from the SQL around them, so nothing is ever searched
// for. The package knows nothing of what the SQL means.
package sqltext

import (
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
)

// Text is SQL with placeholders. It is immutable, and the zero Text is empty.
type Text struct {
	sql string
	// placeholders are in the order of their offsets.
	placeholders []placeholder
}

// placeholder is a relation, if it has a name, and otherwise a parameter.
type placeholder struct {
	offset   int // in sql
	relation string
	param    int
}

// Plain returns SQL that has no placeholder.
func Plain(sql string) Text { return Text{sql: sql} }

// Relation returns a placeholder for a FROM item, which an alias must follow. What fills
// it may have more columns than are wanted, in any order, so they must be read by name.
func Relation(name string) Text { return Text{placeholders: []placeholder{{relation: name}}} }

// Len returns the bytes of SQL around the placeholders.
func (t Text) Len() int { return len(t.sql) }

// Equal reports whether two texts have the same SQL and the same placeholders.
func (t Text) Equal(other Text) bool {
	return t.sql == other.sql && slices.Equal(t.placeholders, other.placeholders)
}

// Relations lists the relations' placeholders in order, with repeats.
func (t Text) Relations() []string {
	var names []string
	for _, p := range t.placeholders {
		if p.relation != "" {
			names = append(names, p.relation)
		}
	}
	return names
}

// HasParams reports whether any placeholder is a parameter's.
func (t Text) HasParams() bool {
	return slices.ContainsFunc(t.placeholders, func(p placeholder) bool { return p.relation == "" })
}

// Replace returns t with other SQL in place of each relation's placeholder.
func (t Text) Replace(relation func(name string) Text) Text {
	return t.rebuild(func(b *Builder, p placeholder) {
		if p.relation == "" {
			b.WriteParam(p.param)
		} else {
			b.WriteText(relation(p.relation))
		}
	})
}

// WithParams returns t with SQL for a value in place of each parameter's placeholder.
func (t Text) WithParams(value func(param int) string) Text {
	if !t.HasParams() {
		return t
	}
	return t.rebuild(func(b *Builder, p placeholder) {
		if p.relation == "" {
			b.WriteString(value(p.param))
		} else {
			b.WriteRelation(p.relation)
		}
	})
}

// Fill returns the SQL with a table name or a parenthesized query for each relation.
// A parameter that has not been given a value is written as $n.
func (t Text) Fill(relation func(name string) string) string {
	return t.rebuild(func(b *Builder, p placeholder) {
		if p.relation == "" {
			b.WriteString("$" + strconv.Itoa(p.param))
		} else {
			b.WriteString(relation(p.relation))
		}
	}).sql
}

func (t Text) rebuild(write func(*Builder, placeholder)) Text {
	if len(t.placeholders) == 0 {
		return t
	}
	const usualFill = 64
	var b Builder
	b.sql.Grow(len(t.sql) + usualFill*len(t.placeholders))
	done := 0
	for _, p := range t.placeholders {
		b.WriteString(t.sql[done:p.offset])
		write(&b, p)
		done = p.offset
	}
	b.WriteString(t.sql[done:])
	return b.Text()
}

// String is for people. It shows a relation as {name}.
func (t Text) String() string {
	return t.Fill(func(name string) string { return "{" + name + "}" })
}

// Between peers a relation's placeholder is its name between two NUL bytes.
// PostgreSQL's text cannot hold a NUL, so nothing that a user writes can forge one.
const mark = "\x00"

// Encode returns the form in which peers send a text. Texts without parameters are equal if their encodings are.
func (t Text) Encode() string {
	return t.Fill(func(name string) string { return mark + name + mark })
}

// decode is the inverse of Encode, for a text without parameters.
func decode(encoded string) Text {
	var b Builder
	for i, part := range strings.Split(encoded, mark) {
		if i%2 == 0 {
			b.WriteString(part)
		} else {
			b.WriteRelation(part)
		}
	}
	return b.Text()
}

// MarshalJSON implements json.Marshaler.
func (t Text) MarshalJSON() ([]byte, error) {
	if t.HasParams() {
		return nil, errors.New("send SQL to a peer: a parameter has no value")
	}
	return json.Marshal(t.Encode())
}

// UnmarshalJSON implements json.Unmarshaler.
func (t *Text) UnmarshalJSON(data []byte) error {
	var encoded string
	if err := json.Unmarshal(data, &encoded); err != nil {
		return err
	}
	*t = decode(encoded)
	return nil
}
