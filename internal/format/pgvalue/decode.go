package pgvalue

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// MaxValueSize bounds one value, in bytes.
const MaxValueSize = 128 << 20

// Decoder checks one non-NULL value and appends it to a builder. It does not
// keep src. After an error the builder must be discarded.
type Decoder func(src []byte) error

// NewDecoder returns a decoder into a builder of batch.InputType(t). It applies
// t's modifiers as an assignment does: it rounds, and refuses what is too long.
func NewDecoder(t schema.Type, b array.Builder, f Format, s Settings) (Decoder, error) {
	var decode Decoder
	switch {
	case t.Array:
		return newArrayDecoder(t, b, f, s)
	case t.Kind == schema.OID || t.Kind.IsReg():
		decode = oidDecoder(t, b, f)
	case t.Kind == schema.NameKind || t.Kind == schema.OneChar:
		decode = into(b, func(src []byte) ([]byte, error) { return []byte(Clip(t.Kind, string(src))), CheckText(src) })
	case f == Binary:
		decode = binaryDecoder(t, b)
	default:
		decode = textDecoder(t, b, s)
	}
	if decode == nil {
		return nil, fmt.Errorf("cannot read %s into %s", t, b.Type())
	}
	return decode, nil
}

// into joins a parser to a builder. It returns nil if the builder holds another type.
func into[T any](b array.Builder, parse func([]byte) (T, error)) Decoder {
	if text, ok := b.(*array.StringBuilder); ok {
		b = text.BinaryBuilder
	}
	typed, ok := b.(interface{ Append(T) })
	if !ok {
		return nil
	}
	return func(src []byte) error {
		v, err := parse(src)
		if err == nil {
			typed.Append(v)
		}
		return err
	}
}

func textDecoder(t schema.Type, b array.Builder, s Settings) Decoder {
	switch t.Kind {
	case schema.Bool:
		return into(b, parseBool)
	case schema.Int2:
		return into(b, func(src []byte) (int16, error) {
			n, err := ParseInteger(src, schema.Int2)
			return int16(n), err
		})
	case schema.Int4:
		return into(b, func(src []byte) (int32, error) {
			n, err := ParseInteger(src, schema.Int4)
			return int32(n), err
		})
	case schema.Int8:
		return into(b, func(src []byte) (int64, error) { return ParseInteger(src, schema.Int8) })
	case schema.Float4:
		return into(b, func(src []byte) (float32, error) {
			f, err := ParseFloat(src, schema.Float4)
			return float32(f), err
		})
	case schema.Float8:
		return into(b, func(src []byte) (float64, error) { return ParseFloat(src, schema.Float8) })
	case schema.Numeric:
		return numericDecoder(t, b, (*decimal).parse)
	case schema.Text, schema.Varchar, schema.Char:
		return into(b, func(src []byte) ([]byte, error) { return parseString(src, t) })
	case schema.Bytea, schema.UUID, schema.JSON, schema.JSONB:
		return into(b, NewBytesParser(t.Kind))
	case schema.Date:
		return into(b, func(src []byte) (arrow.Date32, error) { return ParseDate(src, s) })
	case schema.Time:
		return into(b, func(src []byte) (arrow.Time64, error) { return ParseTime(src, t, s) })
	case schema.Timestamp, schema.TimestampTZ:
		return into(b, func(src []byte) (arrow.Timestamp, error) { return ParseTimestamp(src, t, s) })
	case schema.Interval:
		return into(b, func(src []byte) (arrow.MonthDayNanoInterval, error) { return ParseInterval(src, t) })
	}
	return nil
}

// buffered gives an appending parser a buffer that it reuses for each value.
func buffered(parse func(dst, src []byte) ([]byte, error)) func([]byte) ([]byte, error) {
	var buf []byte
	return func(src []byte) (_ []byte, err error) {
		buf, err = parse(buf[:0], src)
		return buf, err
	}
}

var be = binary.BigEndian

func binaryDecoder(t schema.Type, b array.Builder) Decoder {
	decode := uncheckedBinaryDecoder(t, b)
	size := int(Size(t))
	if decode == nil || size == varying {
		return decode
	}
	return func(src []byte) error {
		if len(src) != size {
			return badBinary(t).WithDetail("The value has %d bytes, not %d.", len(src), size)
		}
		return decode(src)
	}
}

// uncheckedBinaryDecoder trusts that a value of a fixed size has that size.
func uncheckedBinaryDecoder(t schema.Type, b array.Builder) Decoder {
	switch t.Kind {
	case schema.Bool:
		return into(b, func(src []byte) (bool, error) { return src[0] != 0, nil })
	case schema.Int2:
		return into(b, func(src []byte) (int16, error) { return int16(be.Uint16(src)), nil })
	case schema.Int4:
		return into(b, func(src []byte) (int32, error) { return int32(be.Uint32(src)), nil })
	case schema.Int8:
		return into(b, func(src []byte) (int64, error) { return int64(be.Uint64(src)), nil })
	case schema.Float4:
		return into(b, func(src []byte) (float32, error) { return math.Float32frombits(be.Uint32(src)), nil })
	case schema.Float8:
		return into(b, func(src []byte) (float64, error) { return math.Float64frombits(be.Uint64(src)), nil })
	case schema.Numeric:
		return numericDecoder(t, b, (*decimal).parseBinary)
	case schema.Bytea:
		return into(b, func(src []byte) ([]byte, error) { return src, nil })
	case schema.UUID:
		return into(b, buffered(func(dst, src []byte) ([]byte, error) { return appendUUID(dst, src), nil }))
	case schema.JSONB:
		n := new(normalizer)
		return into(b, func(src []byte) ([]byte, error) {
			if len(src) == 0 || src[0] != jsonbVersion {
				return nil, badBinary(t).WithDetail("The value does not start with version number %d.", jsonbVersion)
			}
			return n.normalize(src[1:])
		})
	case schema.Date:
		return into(b, binaryDate)
	case schema.Time:
		return into(b, func(src []byte) (arrow.Time64, error) { return fitTime(int64(be.Uint64(src)), t) })
	case schema.Timestamp, schema.TimestampTZ:
		return into(b, func(src []byte) (arrow.Timestamp, error) { return binaryTimestamp(src, t) })
	case schema.Interval:
		return into(b, func(src []byte) (arrow.MonthDayNanoInterval, error) { return binaryInterval(src, t) })
	}
	return textDecoder(t, b, Settings{}) // strings and JSON have one form
}

func badBinary(t schema.Type) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidBinaryRepresentation, "incorrect binary data format for type %s", t)
}

// badInput reports text that is not of a type, or not text at all.
func badInput(code sqlerr.Code, typeName string, src []byte) error {
	if err := CheckText(src); err != nil {
		return err
	}
	return sqlerr.New(code, `invalid input syntax for type %s: "%s"`, typeName, Excerpt(src))
}
