package tree

import (
	"encoding/hex"
	"slices"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
)

// This file has shorthands for the queries that we write ourselves, such as key checks and scans.

// Out returns an Output.
func Out(name string, value Scalar) Output { return Output{name, value} }

// Unnamed returns outputs for a result that is read by position.
func Unnamed(values ...Scalar) []Output {
	return lists.Map(values, func(v Scalar) Output { return Output{Value: v} })
}

// Cmp returns a comparison.
func Cmp(left Scalar, op CompareOp, right Scalar) Scalar {
	return &Compare{Op: op, Left: left, Right: right}
}

// InRange returns the condition that an integer is from first to last.
func InRange[N ~int | ~int32 | ~int64](value Scalar, first, last N) Scalar {
	return &Between{Arg: value, Low: Num(first), High: Num(last)}
}

// All returns the conjunction of the conditions that are not nil. With none it is true.
func All(conditions ...Scalar) Scalar {
	return connect(conditions, true, func(args []Scalar) Scalar { return &And{Args: args} })
}

// Any returns the disjunction of the conditions that are not nil. With none it is false.
func Any(conditions ...Scalar) Scalar {
	return connect(conditions, false, func(args []Scalar) Scalar { return &Or{Args: args} })
}

func connect(conditions []Scalar, identity bool, join func([]Scalar) Scalar) Scalar {
	args := slices.DeleteFunc(slices.Clone(conditions), func(c Scalar) bool { return c == nil })
	switch len(args) {
	case 0:
		return Bool(identity)
	case 1:
		return args[0]
	}
	return join(args)
}

// If returns a Case of one arm. otherwise is nil for NULL.
func If(condition, then, otherwise Scalar) Scalar {
	return &Case{Arms: []Arm{{condition, then}}, Else: otherwise, Typ: then.Type()}
}

// FirstNotNull returns a call of Coalesce.
func FirstNotNull(values ...Scalar) Scalar { return Coalesce.Call(values[0].Type(), values...) }

// CastTo returns a Cast.
func CastTo(value Scalar, t Type) Scalar { return &Cast{Arg: value, To: t} }

// Agg returns a plain call of an aggregate.
func Agg(name string, t Type, args ...Scalar) *AggregateCall {
	return &AggregateCall{Name: name, Args: args, Typ: t}
}

// Min returns the least of a group's values.
func Min(value Scalar) *AggregateCall { return Agg("min", value.Type(), value) }

// Max returns the greatest of a group's values.
func Max(value Scalar) *AggregateCall { return Agg("max", value.Type(), value) }

// Summarize returns the one row of some aggregates over all of r, for a result that is read by position.
func Summarize(r Relation, calls ...Scalar) Relation {
	return &Aggregate{Input: r, Calls: Unnamed(calls...)}
}

// JoinOn returns a Join.
func JoinOn(left Relation, kind JoinKind, right Relation, on ...Scalar) Relation {
	return &Join{Kind: kind, Left: left, Right: right, On: All(on...)}
}

// HasRow returns the condition that some row of r meets some conditions.
func HasRow(r Relation, conditions ...Scalar) Scalar {
	return &Exists{Query: Select(Where(r, conditions...))}
}

// Quotient divides integers, and rounds toward zero.
var Quotient = Template("//", "($1 // $2)")

// Random returns a DOUBLE from 0 up to 1 that is new at each evaluation.
func Random() Scalar { return random.Call(Double) }

var random = Named("random").WithVolatility(Volatile)

var fromHex = Template("", "decode(unhex($1))")

// Bytes returns a VARCHAR that may hold what a string literal cannot, such as a NUL.
func Bytes(text string) Scalar {
	return fromHex.Call(Varchar, String(hex.EncodeToString([]byte(text))))
}

// TryCast is a Cast that gives NULL where that would fail.
func TryCast(value Scalar, t Type) Scalar {
	return Template("try_cast", "TRY_CAST($1 AS "+t.String()+")").Call(t, value)
}

// StoredColumns returns some columns of a table, in a FROM item that has them under their physical names.
func StoredColumns(alias string, columns []schema.Column) []*Column {
	return lists.Map(columns, func(c schema.Column) *Column { return StoredColumn(alias, c) })
}

// Pick returns some of r's columns, under their own names.
func Pick(r Relation, columns ...*Column) Relation { return Select(r, Keep(columns...)...) }
