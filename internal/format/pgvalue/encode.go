package pgvalue

import (
	"encoding/hex"
	"fmt"
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/numeric"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// Encoder appends the non-NULL value at a row. It serves one goroutine.
type Encoder func(dst []byte, row int) ([]byte, error)

// AppendField appends a value of the encoder's column after its length, which is -1 for NULL.
func (e Encoder) AppendField(dst []byte, column arrow.Array, row int) ([]byte, error) {
	dst = be.AppendUint32(dst, nullLength)
	if column.IsNull(row) {
		return dst, nil
	}
	start := len(dst)
	dst, err := e(dst, row)
	if err != nil {
		return nil, err
	}
	be.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst, nil
}

// NewEncoder returns the encoder of a result column, which holds batch.StoredType(t).
// A NUMERIC may also be a decimal of any size, plain decimal text or the wide form.
func NewEncoder(t schema.Type, column arrow.Array, f Format, s Settings) (Encoder, error) {
	var encode Encoder
	switch {
	case t.Array:
		return newArrayEncoder(t, column, f, s)
	case t.Kind == schema.Numeric:
		encode = numericEncoder(column, f)
	case t.Kind == schema.OID || t.Kind.IsReg():
		encode = oidEncoder(column, f)
	case t.Kind == schema.OneChar && f == Binary:
		encode = from(column, func(dst []byte, v string) []byte { return append(dst, oneChar(v)) })
	case f == Binary:
		encode = binaryEncoder(t, column)
	default:
		encode = textEncoder(t, column, s)
	}
	if encode == nil {
		return nil, fmt.Errorf("cannot write %s as %s", column.DataType(), t)
	}
	return encode, nil
}

// from joins a column to a formatter. It returns nil if the column holds another type.
func from[T any](column arrow.Array, format func([]byte, T) []byte) Encoder {
	typed, ok := column.(interface{ Value(int) T })
	if !ok {
		return nil
	}
	return func(dst []byte, row int) ([]byte, error) { return format(dst, typed.Value(row)), nil }
}

// fromChecked is from for a formatter that may refuse a value.
func fromChecked[T any](column arrow.Array, format func([]byte, T) ([]byte, error)) Encoder {
	typed, ok := column.(interface{ Value(int) T })
	if !ok {
		return nil
	}
	return func(dst []byte, row int) ([]byte, error) { return format(dst, typed.Value(row)) }
}

func appendInt[T int16 | int32 | int64](dst []byte, n T) []byte {
	return strconv.AppendInt(dst, int64(n), 10)
}

func boolEncoder(column arrow.Array, no, yes byte) Encoder {
	return from(column, func(dst []byte, v bool) []byte {
		if v {
			return append(dst, yes)
		}
		return append(dst, no)
	})
}

func textEncoder(t schema.Type, column arrow.Array, s Settings) Encoder {
	switch t.Kind {
	case schema.Bool:
		return boolEncoder(column, 'f', 't')
	case schema.Int2:
		return from(column, appendInt[int16])
	case schema.Int4:
		return from(column, appendInt[int32])
	case schema.Int8:
		return from(column, appendInt[int64])
	case schema.Float4:
		return from(column, func(dst []byte, f float32) []byte { return AppendFloat(dst, float64(f), 32, s.ExtraFloatDigits) })
	case schema.Float8:
		return from(column, func(dst []byte, f float64) []byte { return AppendFloat(dst, f, 64, s.ExtraFloatDigits) })
	case schema.Char:
		return from(column, func(dst []byte, v string) []byte { return appendPadded(dst, v, t.Length) })
	case schema.Bytea:
		return from(column, func(dst, v []byte) []byte { return hex.AppendEncode(append(dst, `\x`...), v) })
	case schema.Date:
		return from(column, AppendDate)
	case schema.Time:
		return from(column, func(dst []byte, v arrow.Time64) []byte { return AppendClock(dst, uint64(v)) })
	case schema.Timestamp:
		return timestampEncoder(column, nil)
	case schema.TimestampTZ:
		return timestampEncoder(column, s.zone())
	case schema.Interval:
		return fromChecked(column, AppendInterval)
	}
	return from(column, func(dst []byte, v string) []byte { return append(dst, v...) })
}

func binaryEncoder(t schema.Type, column arrow.Array) Encoder {
	switch t.Kind {
	case schema.Bool:
		return boolEncoder(column, 0, 1)
	case schema.Int2:
		return from(column, func(dst []byte, n int16) []byte { return be.AppendUint16(dst, uint16(n)) })
	case schema.Int4:
		return from(column, func(dst []byte, n int32) []byte { return be.AppendUint32(dst, uint32(n)) })
	case schema.Int8:
		return from(column, func(dst []byte, n int64) []byte { return be.AppendUint64(dst, uint64(n)) })
	case schema.Float4:
		return from(column, func(dst []byte, f float32) []byte { return be.AppendUint32(dst, math.Float32bits(f)) })
	case schema.Float8:
		return from(column, func(dst []byte, f float64) []byte { return be.AppendUint64(dst, math.Float64bits(f)) })
	case schema.Bytea:
		return from(column, func(dst, v []byte) []byte { return append(dst, v...) })
	case schema.JSONB:
		return from(column, func(dst []byte, v string) []byte { return append(append(dst, jsonbVersion), v...) })
	case schema.UUID:
		return fromChecked(column, func(dst []byte, v string) ([]byte, error) {
			id, ok := uuidBytes(v)
			if !ok {
				return nil, badInput(sqlerr.InvalidTextRepresentation, "uuid", []byte(v))
			}
			return append(dst, id[:]...), nil
		})
	case schema.Date:
		return fromChecked(column, appendBinaryDate)
	case schema.Time:
		return from(column, func(dst []byte, v arrow.Time64) []byte { return be.AppendUint64(dst, uint64(v)) })
	case schema.Timestamp, schema.TimestampTZ:
		return fromChecked(column, appendBinaryTimestamp)
	case schema.Interval:
		return fromChecked(column, appendBinaryInterval)
	}
	return textEncoder(t, column, Settings{}) // strings and JSON have one form
}

func numericEncoder(column arrow.Array, f Format) Encoder {
	d := new(decimal)
	write := d.appendText
	if f == Binary {
		write = d.appendBinary
	}
	if column, ok := column.(*array.Decimal128); ok {
		scale := int(column.DataType().(*arrow.Decimal128Type).Scale)
		return func(dst []byte, row int) ([]byte, error) {
			d.setStored(column.Value(row), scale)
			return write(dst), nil
		}
	}
	var text []byte
	return fromChecked(column, func(dst []byte, v string) ([]byte, error) {
		text = numeric.AppendPlain(text[:0], v)
		if err := d.parse(text); err != nil {
			return nil, err
		}
		return write(dst), nil
	})
}
