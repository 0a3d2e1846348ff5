package tree

import (
	"strconv"

	"hyades/internal/base/schema"
)

// Type is the engine's type for a value. Several of PostgreSQL's share one: text, jsonb
// and a NUMERIC that no DECIMAL holds are all VARCHAR. The zero Type is for what has no
// name in SQL: an untyped NULL, a struct or a lambda.
type Type struct {
	// Name has no modifiers or brackets.
	Name string
	// Digits and Scale are those of a DECIMAL. The engine may hold a computed number, such as a sum, in a wider type.
	Digits, Scale int
	List          bool
}

// The types that SQL made by hand mostly needs. TypeOf gives the rest.
var (
	Boolean  = Type{Name: "BOOLEAN"}
	Smallint = Type{Name: "SMALLINT"}
	Integer  = Type{Name: "INTEGER"}
	Bigint   = Type{Name: "BIGINT"}
	Double   = Type{Name: "DOUBLE"}
	Varchar  = Type{Name: "VARCHAR"}
)

const decimalName = "DECIMAL"

// Decimal returns DECIMAL(digits,scale).
func Decimal(digits, scale int) Type { return Type{Name: decimalName, Digits: digits, Scale: scale} }

// TypeOf returns the type in which a column's values are stored.
func TypeOf(t schema.Type) Type {
	var element Type
	if t.Kind == schema.Numeric && !t.IsWide() {
		element = Decimal(t.Digits(), t.Scale)
	} else {
		element.Name = t.Element().Physical()
	}
	element.List = t.Array
	return element
}

// ListOf returns the type of a list of t.
func ListOf(t Type) Type {
	t.List = true
	return t
}

// IsInteger reports whether t is one of the three integer types.
func (t Type) IsInteger() bool { return t == Smallint || t == Integer || t == Bigint }

// IsDecimal reports whether t is a DECIMAL.
func (t Type) IsDecimal() bool { return t.Name == decimalName && !t.List }

// String returns the type's name in the engine's SQL.
func (t Type) String() string {
	name := t.Name
	if name == decimalName {
		name += "(" + strconv.Itoa(t.Digits) + "," + strconv.Itoa(t.Scale) + ")"
	}
	if t.List {
		name += "[]"
	}
	return name
}
