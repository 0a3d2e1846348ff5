package bind

import (
	"fmt"
	"strings"

	"hyades/internal/base/schema"
)

// This file is for the SQL that other packages write over stored columns, any of which may be a wide NUMERIC.

// eachValue fills a format with a value of type t, or with each element if it is an array.
func eachValue(format, value string, t schema.Type) string {
	if t.Array {
		return fmt.Sprintf("list_transform(%s, lambda element: %s)", value, fmt.Sprintf(format, "element"))
	}
	return fmt.Sprintf(format, value)
}

// wideSQL returns the wide form of an integer, a NUMERIC that is held in any way, or its digits.
func wideSQL(value string, t schema.Type) string {
	return eachValue("pg_numeric_wide(CAST(%s AS VARCHAR))", value, t)
}

// AsStored converts a value for a column of type t from batch.InputType, or from how the column was stored before.
func AsStored(value string, t schema.Type) string {
	if t.IsWide() {
		return wideSQL(value, t)
	}
	return fmt.Sprintf("CAST(%s AS %s)", value, t.Physical())
}

// AsInput converts a stored value of type t to batch.InputType.
func AsInput(value string, t schema.Type) string {
	if t.TakesDigits() {
		return eachValue("pg_numeric_text(CAST(%s AS VARCHAR))", value, t)
	}
	return value
}

// Key returns the form of a stored value of type t in which equal values are the same. It can be
// compared with the key of a value of the other type.
func Key(value string, t, other schema.Type) string {
	switch {
	case t.BareChar():
		return eachValue(trimmed, value, t)
	case t.IsWide():
		return eachValue(wideKey("%s"), value, t)
	case other.IsWide():
		return eachValue(wideKey("%s"), wideSQL(value, t), t)
	}
	return value
}

// Keys returns the keys of some columns of a FROM item.
func Keys(alias string, columns []schema.Column) []string {
	keys := make([]string, len(columns))
	for i, c := range columns {
		keys[i] = Key(alias+"."+c.ID.Physical(), c.Type, c.Type)
	}
	return keys
}

// EqualKeys returns the condition that two FROM items agree in some columns.
func EqualKeys(left string, leftColumns []schema.Column, right string, rightColumns []schema.Column) string {
	pairs := make([]string, len(leftColumns))
	for i, x := range leftColumns {
		y := rightColumns[i]
		pairs[i] = Key(left+"."+x.ID.Physical(), x.Type, y.Type) + " = " + Key(right+"."+y.ID.Physical(), y.Type, x.Type)
	}
	return strings.Join(pairs, " AND ")
}
