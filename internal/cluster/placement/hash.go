// Package placement decides where rows and copies go: the hash from a key to a
// zone, and the placement of zones on nodes. It is pure, and knows nothing of how
// rows are stored or moved.
package placement

import (
	"fmt"
	"math/big"
	"math/bits"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/cespare/xxhash/v2"

	"hyades/internal/base/numeric"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// families groups the kinds whose equal values hash alike. A kind that is absent
// has values that are equal yet differ in their bytes, such as 0 and -0, or
// '1 day' and '24 hours'.
var families = map[schema.Kind]schema.Kind{
	schema.Int2: schema.Numeric, schema.Int4: schema.Numeric, schema.Int8: schema.Numeric, schema.Numeric: schema.Numeric,
	schema.Text: schema.Text, schema.Varchar: schema.Text, schema.Char: schema.Text,
	schema.Bool: schema.Bool, schema.Bytea: schema.Bytea, schema.UUID: schema.UUID,
	schema.Date: schema.Date, schema.Time: schema.Time,
	schema.Timestamp: schema.Timestamp, schema.TimestampTZ: schema.TimestampTZ,
}

// CheckKey refuses a type that cannot be part of a hash key.
func CheckKey(t schema.Type) error {
	if _, ok := families[t.Kind]; !ok || t.Array {
		return sqlerr.Unsupported("a hash key of type %s", t).
			WithHint("Hash on an integer, numeric, text, date, time, uuid, boolean or bytea column.")
	}
	return nil
}

// SameFamily reports whether equal keys of the two types fall in the same zone.
func SameFamily(a, b schema.Type) bool {
	return CheckKey(a) == nil && CheckKey(b) == nil && families[a.Kind] == families[b.Kind]
}

// Zones returns the zone of each row of a key's columns.
//
// This function is a storage format: rows on disk were placed by it.
func Zones(keys []arrow.Array, zones int) ([]schema.Zone, error) {
	hashes, err := Hashes(keys, keys[0].Len())
	if err != nil {
		return nil, err
	}
	result := make([]schema.Zone, len(hashes))
	for i, h := range hashes {
		slot, _ := bits.Mul64(h, uint64(zones))
		result[i] = schema.Zone(slot + 1)
	}
	return result, nil
}

// Hashes returns the hash of each row of a key's columns, of which there may be none.
func Hashes(keys []arrow.Array, rows int) ([]uint64, error) {
	hashes := make([]uint64, rows)
	for _, key := range keys {
		value, err := hasher(key)
		if err != nil {
			return nil, err
		}
		nulls := key.NullN() > 0
		for i, h := range hashes {
			v := uint64(nullHash)
			if !nulls || key.IsValid(i) {
				v = value(i)
			}
			hashes[i] = mix(h + v)
		}
	}
	return hashes, nil
}

const nullHash = 0x6e756c6c6e756c6c

// mix is one step of SplitMix64.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func widen[T ~int8 | ~int16 | ~int32 | ~int64](values []T) func(int) uint64 {
	return func(i int) uint64 { return uint64(int64(values[i])) }
}

func hasher(key arrow.Array) (func(row int) uint64, error) {
	switch a := key.(type) {
	case *array.Int8:
		return widen(a.Values()), nil
	case *array.Int16:
		return widen(a.Values()), nil
	case *array.Int32:
		return widen(a.Values()), nil
	case *array.Int64:
		return widen(a.Values()), nil
	case *array.Date32:
		return widen(a.Values()), nil
	case *array.Time64:
		return widen(a.Values()), nil
	case *array.Timestamp:
		return widen(a.Values()), nil
	case *array.Boolean:
		return func(i int) uint64 {
			if a.Value(i) {
				return 1
			}
			return 0
		}, nil
	case *array.String:
		return func(i int) uint64 { return xxhash.Sum64String(a.Value(i)) }, nil
	case *array.Binary:
		return func(i int) uint64 { return xxhash.Sum64(a.Value(i)) }, nil
	case *array.Decimal128:
		scale := a.DataType().(*arrow.Decimal128Type).Scale
		return func(i int) uint64 { return hashDecimal(a.Value(i), scale) }, nil
	}
	return nil, fmt.Errorf("cannot hash values of type %s", key.DataType())
}

// hashDecimal drops trailing zeros first, so that 7, 7.0 and 7.00 agree.
func hashDecimal(n decimal128.Num, scale int32) uint64 {
	narrow := func() bool { return n.HighBits() == int64(n.LowBits())>>63 }
	for scale > 0 && !narrow() {
		quotient, rest := new(big.Int).QuoRem(n.BigInt(), big.NewInt(10), new(big.Int))
		if rest.Sign() != 0 {
			break
		}
		n, scale = decimal128.FromBigInt(quotient), scale-1
	}
	if narrow() {
		v := int64(n.LowBits())
		for scale > 0 && v%10 == 0 {
			v, scale = v/10, scale-1
		}
		if scale == 0 {
			return uint64(v)
		}
		n = decimal128.FromI64(v)
	}
	return mix(mix(uint64(n.HighBits())+uint64(scale)) + n.LowBits())
}

// Key returns a stored column of type t as Zones and Hashes take it. A wide NUMERIC is
// text, so it is replaced by integers that hash as the same values do in a DECIMAL.
// A CHAR loses the spaces at its end.
func Key(t schema.Type, column arrow.Array) arrow.Array {
	values, isText := column.(*array.String)
	if t.BareChar() && isText {
		return withoutPadding(values)
	}
	if t.Kind != schema.Numeric || !isText {
		return column
	}
	hashes := array.NewInt64Builder(memory.NewGoAllocator())
	for i := range values.Len() {
		if values.IsNull(i) {
			hashes.AppendNull()
		} else {
			hashes.Append(int64(hashWide(values.Value(i)))) //nolint:gosec // only the bits matter
		}
	}
	return hashes.NewArray()
}

func withoutPadding(values *array.String) arrow.Array {
	trimmed := array.NewStringBuilder(memory.NewGoAllocator())
	for i := range values.Len() {
		if values.IsNull(i) {
			trimmed.AppendNull()
		} else {
			trimmed.Append(strings.TrimRight(values.Value(i), " "))
		}
	}
	return trimmed.NewArray()
}

func hashWide(text string) uint64 {
	whole, fraction, _ := strings.Cut(string(numeric.AppendPlain(nil, text)), ".")
	fraction = strings.TrimRight(fraction, "0")
	if len(strings.TrimLeft(whole, "-0"))+len(fraction) <= schema.MaxPrecision {
		if units, ok := new(big.Int).SetString(whole+fraction, 10); ok {
			return hashDecimal(decimal128.FromBigInt(units), int32(len(fraction))) //nolint:gosec // at most 38
		}
	}
	return xxhash.Sum64String(whole + "." + fraction)
}
