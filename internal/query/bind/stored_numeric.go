package bind

import (
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

// This file is for the queries that other packages build over stored columns, any of which may be a wide NUMERIC.

// The conversions of one value to text, in one form or another.
var (
	storedToWide   = tree.Template("pg_numeric_wide", "pg_numeric_wide(CAST($1 AS VARCHAR))")
	storedToDigits = tree.Template("pg_numeric_text", "pg_numeric_text(CAST($1 AS VARCHAR))")
	// storedToKey drops the spaces that pad a CHAR, or that give a wide NUMERIC its scale.
	storedToKey = tree.Template("rtrim", "rtrim($1, ' ')")
)

// eachValue applies a conversion to a value of type t, or to each element if it is an array.
func eachValue(convert *tree.Function, value tree.Scalar, t schema.Type) tree.Scalar {
	if !t.Array {
		return convert.Call(tree.Varchar, value)
	}
	element := &tree.Variable{Name: "element", Typ: tree.TypeOf(t.Element())}
	each := &tree.Lambda{Variables: []*tree.Variable{element}, Body: convert.Call(tree.Varchar, element)}
	return tree.Named("list_transform").Call(tree.ListOf(tree.Varchar), value, each)
}

// asWide returns the wide form of an integer, a NUMERIC that is held in any way, or its digits.
func asWide(value tree.Scalar, t schema.Type) tree.Scalar { return eachValue(storedToWide, value, t) }

// AsStored converts a value for a column of type t from batch.InputType, or from how the column was stored before.
func AsStored(value tree.Scalar, t schema.Type) tree.Scalar {
	if t.IsWide() {
		return asWide(value, t)
	}
	return tree.CastTo(value, tree.TypeOf(t))
}

// AsInput converts a stored value of type t to batch.InputType.
func AsInput(value tree.Scalar, t schema.Type) tree.Scalar {
	if t.TakesDigits() {
		return eachValue(storedToDigits, value, t)
	}
	return value
}

// Key returns the form of a stored value of type t in which equal values are the same. It can be
// compared with the key of a value of the other type.
func Key(value tree.Scalar, t, other schema.Type) tree.Scalar {
	switch {
	case t.BareChar(), t.IsWide():
		return eachValue(storedToKey, value, t)
	case other.IsWide():
		return eachValue(storedToKey, asWide(value, t), t)
	}
	return value
}

// Keys returns the keys of some columns of a FROM item.
func Keys(alias string, columns []schema.Column) []tree.Scalar {
	return lists.Map(columns, func(c schema.Column) tree.Scalar { return Key(tree.StoredColumn(alias, c), c.Type, c.Type) })
}

// EqualKeys returns the condition that two FROM items agree in some columns.
func EqualKeys(left string, leftColumns []schema.Column, right string, rightColumns []schema.Column) tree.Scalar {
	pairs := make([]tree.Scalar, len(leftColumns))
	for i, x := range leftColumns {
		y := rightColumns[i]
		pairs[i] = tree.Cmp(Key(tree.StoredColumn(left, x), x.Type, y.Type), tree.Eq, Key(tree.StoredColumn(right, y), y.Type, x.Type))
	}
	return tree.All(pairs...)
}
