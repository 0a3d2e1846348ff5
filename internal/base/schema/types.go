package schema

import (
	"fmt"
	"strings"

	"hyades/internal/base/lists"
)

// Kind is a PostgreSQL base type, under its pg_type name.
type Kind string

// The kinds that a column may have.
const (
	Bool        Kind = "bool"
	Int2        Kind = "int2"
	Int4        Kind = "int4"
	Int8        Kind = "int8"
	Float4      Kind = "float4"
	Float8      Kind = "float8"
	Numeric     Kind = "numeric"
	Text        Kind = "text"
	Varchar     Kind = "varchar"
	Char        Kind = "bpchar" // stored without its padding, and padded on output
	Bytea       Kind = "bytea"
	Date        Kind = "date"
	Time        Kind = "time"
	Timestamp   Kind = "timestamp"
	TimestampTZ Kind = "timestamptz"
	Interval    Kind = "interval"
	UUID        Kind = "uuid"
	JSON        Kind = "json"
	JSONB       Kind = "jsonb" // stored as PostgreSQL's normalized text
)

// The kinds of PostgreSQL's catalog, which an expression may have but a stored column may not.
const (
	OID      Kind = "oid"
	NameKind Kind = "name"
	OneChar  Kind = "char"
	// These are OIDs that are read and shown as the names of what they stand for.
	RegClass     Kind = "regclass"
	RegType      Kind = "regtype"
	RegProc      Kind = "regproc"
	RegNamespace Kind = "regnamespace"
	RegRole      Kind = "regrole"
)

// IsReg reports whether the kind is an OID that is shown as a name.
func (k Kind) IsReg() bool { return strings.HasPrefix(string(k), "reg") }

// MaxPrecision is the most digits in the engine's DECIMAL. A NUMERIC that needs more is wide.
const MaxPrecision = 38

// Type is a kind with its modifiers.
type Type struct {
	Kind Kind `json:"kind"`
	// Array makes this a one-dimensional array; the other fields then describe an element.
	Array bool `json:"array,omitempty"`
	// Vector makes an array of int2 or oid an int2vector or an oidvector, which counts from 0.
	Vector bool `json:"vector,omitempty"`
	// Length is n in VARCHAR(n) and CHAR(n); 0 is unbounded.
	Length int `json:"length,omitempty"`
	// Precision is p in NUMERIC(p,s); 0 is a bare NUMERIC.
	Precision int `json:"precision,omitempty"`
	// Scale is s in NUMERIC(p,s). For a bare NUMERIC column it is the scale that all the stored values have.
	Scale int `json:"scale,omitempty"`
	// Wide marks a bare NUMERIC column whose values have several scales, or more than MaxPrecision digits.
	Wide bool `json:"wide,omitempty"`
	// Dropped is how many of the six fractional digits of a second are rounded
	// away: 6-p in TIMESTAMP(p), TIME(p) and INTERVAL(p).
	Dropped int `json:"dropped,omitempty"`
}

// Of returns the type of a kind without modifiers.
func Of(k Kind) Type { return Type{Kind: k} }

// Element returns the type of an array's elements.
func (t Type) Element() Type {
	t.Array, t.Vector = false, false
	return t
}

// BareNumeric reports whether t, or its element, is NUMERIC without a precision.
func (t Type) BareNumeric() bool { return t.Kind == Numeric && t.Precision == 0 }

// BareChar reports whether t, or its element, is a CHAR of no fixed length, whose values keep the spaces at their ends.
func (t Type) BareChar() bool { return t.Kind == Char && t.Length == 0 }

// IsWide reports whether t, or its element, is a NUMERIC that is stored as text, in package numeric's wide form.
func (t Type) IsWide() bool { return t.Wide || t.Precision > MaxPrecision }

// TakesDigits reports whether t, or its element, is a NUMERIC whose values come to a column as plain decimal text.
func (t Type) TakesDigits() bool { return t.BareNumeric() || t.IsWide() }

// Digits returns how many decimal digits a stored NUMERIC value that is not wide has room for.
func (t Type) Digits() int {
	if t.Precision == 0 {
		return MaxPrecision
	}
	return t.Precision
}

var spelled = map[Kind]string{
	Bool: "boolean", Int2: "smallint", Int4: "integer", Int8: "bigint",
	Float4: "real", Float8: "double precision", Varchar: "character varying", Char: "character",
	TimestampTZ: "timestamp", OneChar: `"char"`,
}

// String spells the type as PostgreSQL's format_type does.
func (t Type) String() string {
	if t.Vector {
		return string(t.Kind) + "vector"
	}
	name, ok := spelled[t.Kind]
	if !ok {
		name = string(t.Kind)
	}
	switch {
	case t.Length > 0:
		name += fmt.Sprintf("(%d)", t.Length)
	case t.Precision > 0:
		name += fmt.Sprintf("(%d,%d)", t.Precision, t.Scale)
	case t.Dropped > 0:
		name += fmt.Sprintf("(%d)", 6-t.Dropped)
	}
	switch t.Kind {
	case Time, Timestamp:
		name += " without time zone"
	case TimestampTZ:
		name += " with time zone"
	}
	if t.Array {
		name += "[]"
	}
	return name
}

// Field is a named, typed column of a result.
type Field struct {
	Name string `json:"name"`
	Type Type   `json:"type"`
}

// FieldNames returns the name of each field.
func FieldNames(fields []Field) []string {
	return lists.Map(fields, func(f Field) string { return f.Name })
}
