package pgvalue

import (
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"hyades/internal/base/schema"
)

// Conforms reports whether a well-formed column of batch.InputType(t) surely
// holds only what a Decoder could have put there. It is quick, and says no when
// in doubt: for JSON, say, or for an odd value that is hidden under a NULL.
func Conforms(t schema.Type, column arrow.Array) bool {
	if column.Len() == 0 {
		return true
	}
	step := unit(t)
	switch column := column.(type) {
	case *array.List:
		return Conforms(t.Element(), column.ListValues())
	case *array.String:
		return (t.Kind == schema.Text || t.Kind == schema.Varchar || t.Kind == schema.Char) && stringsConform(t, column)
	case *array.Binary:
		return len(column.ValueBytes()) <= MaxValueSize
	case *array.Decimal128:
		limit := decimal128.GetScaleMultiplier(t.Precision)
		lowest := limit.Negate()
		return all(column.Values(), func(n decimal128.Num) bool { return lowest.Less(n) && n.Less(limit) })
	case *array.Date32:
		return all(column.Values(), func(v arrow.Date32) bool { return firstDate <= v && v <= lastDate })
	case *array.Time64:
		return all(column.Values(), func(v arrow.Time64) bool { return 0 <= v && v <= day && int64(v)%step == 0 })
	case *array.Timestamp:
		return all(column.Values(), func(v arrow.Timestamp) bool { return firstDate*day <= v && int64(v)%step == 0 })
	case *array.MonthDayNanoInterval:
		return all(column.MonthDayNanoIntervalValues(), func(v arrow.MonthDayNanoInterval) bool { return v.Nanoseconds%(1000*step) == 0 })
	}
	return true
}

func all[T any](values []T, ok func(T) bool) bool {
	return !slices.ContainsFunc(values, func(v T) bool { return !ok(v) })
}

func stringsConform(t schema.Type, column *array.String) bool {
	if text := column.ValueBytes(); len(text) > MaxValueSize || CheckText(text) != nil {
		return false
	}
	for i := range column.Len() {
		switch s := column.Value(i); {
		case s == "":
		case !utf8.RuneStart(s[0]), // the whole is UTF-8, but is cut inside a character
			t.Kind == schema.Char && !t.BareChar() && s[len(s)-1] == ' ',
			t.Length > 0 && len(s) > t.Length && utf8.RuneCountInString(s) > t.Length:
			return false
		}
	}
	return true
}
