package functions

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"hyades/internal/base/schema"
	"hyades/internal/format/pgvalue"
)

var castFunctions = map[string]Plain{
	"pg_input": strict(input),
	"pg_numeric_in": strict(func(args []string) (string, error) {
		t := schema.Type{Kind: schema.Numeric, Precision: integer(args[1]), Scale: integer(args[2])}
		if whole, ok := plainDecimal(args[0]); ok && whole < t.Precision-t.Scale && !t.IsWide() {
			return args[0], nil
		}
		return pgvalue.CanonicalNumeric(t, args[0])
	}),
	"pg_float_out": strict(func(args []string) (string, error) {
		bits := 64
		if args[1] == string(schema.Float4) {
			bits = 32
		}
		f, _ := strconv.ParseFloat(strings.Replace(args[0], "-nan", "nan", 1), bits)
		return string(pgvalue.AppendFloat(nil, f, bits, integer(args[2]))), nil
	}),
	"pg_timestamp_out": strict(func(args []string) (string, error) {
		zone, err := optionalZone(args[1])
		return string(pgvalue.AppendTimestamp(nil, timestamp(args[0]), zone)), err
	}),
	"pg_interval_out": strict(func(args []string) (string, error) {
		v := readInterval(args[0])
		if max(v.micros, -v.micros) > math.MaxInt64/1000 {
			return "", errIntervalRange
		}
		text, err := pgvalue.AppendInterval(nil, arrow.MonthDayNanoInterval{Months: int32(v.months), Days: int32(v.days), Nanoseconds: v.micros * 1000})
		return string(text), err
	}),
	"pg_array_in": strict(func(args []string) (string, error) {
		elements, err := SplitArray(args[0])
		return pack(elements), err
	}),
	"pg_array_out": strict(arrayOut),
}

// input checks text as a value of a kind, in a time zone.
func input(args []string) (string, error) {
	text, t := args[0], schema.Of(schema.Kind(args[1]))
	zone, err := optionalZone(args[2])
	if err != nil {
		return "", err
	}
	settings := pgvalue.Settings{Zone: zone, ExtraFloatDigits: 1}
	switch t.Kind {
	case schema.Int2, schema.Int4, schema.Int8:
		n, err := ParseInteger(text, t.Kind)
		return strconv.FormatInt(n, 10), err
	case schema.Float4, schema.Float8:
		if _, ok := plainDecimal(text); ok {
			return text, nil
		}
	case schema.Numeric:
		return pgvalue.CanonicalNumeric(t, text)
	case schema.Date:
		days, err := pgvalue.ParseDate([]byte(text), settings)
		return engineEra(pgvalue.AppendDate(nil, days)), err
	case schema.Timestamp, schema.TimestampTZ:
		micros, err := pgvalue.ParseTimestamp([]byte(text), t, settings)
		return spellTimestamp(micros, t.Kind), err
	case schema.Interval:
		v, err := pgvalue.ParseInterval([]byte(text), t)
		return interval{int64(v.Months), int64(v.Days), v.Nanoseconds / 1000}.String(), err
	case schema.JSONB:
		normal, err := pgvalue.NormalizeJSONB([]byte(text))
		return string(normal), err
	}
	canonical, err := pgvalue.Canonical(t, text, settings)
	switch {
	case err != nil:
		return "", err
	case t.Kind == schema.Bytea:
		return canonical[len(`\x`):], nil
	}
	return canonical, nil
}

// plainDecimal counts the whole digits of a number that the engine reads as PostgreSQL does, and so needs
// no respelling. It is short enough to be in the range of any float.
func plainDecimal(text string) (whole int, ok bool) {
	before, after, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	const digits, short = "0123456789", 37
	return len(before), before != "" && len(text) <= short && strings.Trim(before, digits) == "" && strings.Trim(after, digits) == ""
}

var integerBits = map[schema.Kind]int{schema.Int2: 16, schema.Int4: 32, schema.Int8: 64}

// ParseInteger reads PostgreSQL's input text for an integer kind.
func ParseInteger(text string, kind schema.Kind) (int64, error) {
	if n, err := strconv.ParseInt(text, 10, integerBits[kind]); err == nil {
		return n, nil
	}
	canonical, err := pgvalue.Canonical(schema.Of(kind), text, pgvalue.Settings{})
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(canonical, 10, 64)
}

var textArray = schema.Type{Kind: schema.Text, Array: true}

// SplitArray returns the elements of an array's input text; nil is NULL.
func SplitArray(text string) ([]*string, error) {
	builder := array.NewListBuilder(memory.NewGoAllocator(), arrow.BinaryTypes.String)
	decode, err := pgvalue.NewDecoder(textArray, builder, pgvalue.Text, pgvalue.Settings{})
	if err == nil {
		err = decode([]byte(text))
	}
	if err != nil {
		return nil, err
	}
	values := builder.NewListArray().ListValues().(*array.String)
	elements := make([]*string, values.Len())
	for i := range elements {
		if values.IsValid(i) {
			elements[i] = new(values.Value(i))
		}
	}
	return elements, nil
}

func arrayOut(args []string) (string, error) {
	builder := array.NewListBuilder(memory.NewGoAllocator(), arrow.BinaryTypes.String)
	builder.Append(true)
	for _, element := range unpack(args[0]) {
		if element == nil {
			builder.ValueBuilder().AppendNull()
		} else {
			builder.ValueBuilder().(*array.StringBuilder).Append(*element)
		}
	}
	encode, err := pgvalue.NewEncoder(textArray, builder.NewArray(), pgvalue.Text, pgvalue.Settings{})
	if err != nil {
		return "", fmt.Errorf("write an array: %w", err)
	}
	text, err := encode(nil, 0)
	return string(text), err
}
