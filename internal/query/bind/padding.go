package bind

import (
	"slices"
	"strings"
	"unicode/utf8"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

// The spaces at the end of a CHAR count for nothing in comparisons and in most functions, but a client sees them.
//
// Where all the values of an expression have one length, as in a CHAR(n) column, the engine holds them
// without those spaces, and dataType.pad has the length. Otherwise each keeps its own.

// ownPadding is the pad of a CHAR whose values keep their spaces.
const ownPadding = -1

// padOf returns the pad of a column's values.
func padOf(t schema.Type) int {
	if t.BareChar() {
		return ownPadding
	}
	if t.Kind == schema.Char {
		return t.Length
	}
	return 0
}

// charConstant makes a CHAR of a text, with the spaces that it has.
func charConstant(s string) expr {
	e := text(strings.TrimRight(s, " "))
	e.dataType = of(schema.Char)
	e.pad = utf8.RuneCountInString(s)
	return e
}

// withPadding returns a CHAR, or an array of them, with its own spaces. It leaves any other value as it is.
func (b *binder) withPadding(e expr) expr {
	if e.Kind != schema.Char || e.pad == ownPadding {
		return e
	}
	t := e.dataType
	t.pad = ownPadding
	switch s, isKnown := e.known(); {
	case e.pad == 0 || e.isNull():
	case e.Array:
		e = b.mapElements(e, b.withPadding)
	case isKnown:
		b.must(b.account.Charge(e.pad))
		e = text(s + strings.Repeat(" ", e.pad-utf8.RuneCountInString(s)))
	default:
		e = typed(t, "rpad($1, $2, ' ')", e, integer(e.pad))
	}
	e.dataType = t
	return e
}

// withoutPadding returns a CHAR, or an array of them, as it is compared. It leaves any other value as it is.
func (b *binder) withoutPadding(e expr) expr {
	if e.Kind != schema.Char || e.pad != ownPadding {
		return e
	}
	t := e.dataType
	t.pad = 0
	switch s, isKnown := e.known(); {
	case e.isNull():
	case e.Array:
		e = b.mapElements(e, b.withoutPadding)
	case isKnown:
		e = text(strings.TrimRight(s, " "))
	default:
		e = called(t, trimSpaces, e)
	}
	e.dataType = t
	return e
}

var trimSpaces = tree.Template("rtrim", "rtrim($1, ' ')")

// mapElements is mapArray, but keeps known the elements that are.
func (b *binder) mapElements(array expr, f func(expr) expr) expr {
	if array.parts == nil {
		return b.mapArray(array, f)
	}
	return b.list(array.dataType, lists.Map(exprsOf(array.parts), f))
}

// padAlike makes CHAR values of type t be held in one way, and returns the type that says which.
func (b *binder) padAlike(t dataType, list []expr) dataType {
	values := slices.DeleteFunc(slices.Clone(list), expr.isNull)
	if len(values) == 0 {
		return t
	}
	t.pad = values[0].pad
	if slices.ContainsFunc(values, func(e expr) bool { return e.pad != t.pad }) {
		t.pad = ownPadding
		for i, e := range list {
			list[i] = b.withPadding(e)
		}
	}
	return t
}
