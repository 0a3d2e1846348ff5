package pgvalue

import (
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"hyades/internal/base/batch"
	"hyades/internal/base/numeric"
	"hyades/internal/base/schema"
)

// decodeOne returns a column of one value. The garbage collector frees it.
func decodeOne(t schema.Type, src []byte, f Format, s Settings) (arrow.Array, error) {
	if _, known := catalog[t.Kind]; !known {
		return nil, fmt.Errorf("cannot read a value of type %q", t.Kind)
	}
	b := array.NewBuilder(memory.NewGoAllocator(), batch.InputType(t))
	decode, err := NewDecoder(t, b, f, s)
	if err == nil {
		err = decode(src)
	}
	if err != nil {
		return nil, err
	}
	return b.NewArray(), nil
}

func respell(t schema.Type, src []byte, f Format, s Settings) (string, error) {
	column, err := decodeOne(t, src, f, s)
	if err != nil {
		return "", err
	}
	encode, err := NewEncoder(t, column, Text, s)
	if err != nil {
		return "", err
	}
	text, err := encode(nil, 0)
	return string(text), err
}

// BinaryToText returns a binary value as exact PostgreSQL text.
func BinaryToText(t schema.Type, src []byte, s Settings) (string, error) {
	s.ExtraFloatDigits = 1
	return respell(t, src, Binary, s)
}

// Canonical checks PostgreSQL input text and returns the value as PostgreSQL prints it.
func Canonical(t schema.Type, text string, s Settings) (string, error) {
	return respell(t, []byte(text), Text, s)
}

// EngineText returns PostgreSQL's input text for a value that is not an array as the text that the engine casts to it.
func EngineText(t schema.Type, text string, s Settings) (string, error) {
	elements, err := EngineElements(t, text, s)
	if err != nil {
		return "", err
	}
	return *elements[0], nil
}

// EngineElements returns PostgreSQL's input text for an array as the texts that the engine casts to
// its elements, with nil for a NULL. Any other value is its own one element.
func EngineElements(t schema.Type, text string, s Settings) ([]*string, error) {
	column, err := decodeOne(t, []byte(text), Text, s)
	if err != nil {
		return nil, err
	}
	if list, ok := column.(*array.List); ok {
		column = list.ListValues()
	}
	spell, err := engineEncoder(t.Element(), column)
	if err != nil {
		return nil, err
	}
	elements := make([]*string, column.Len())
	for i := range elements {
		if column.IsNull(i) {
			continue
		}
		value, err := spell(nil, i)
		if err != nil {
			return nil, err
		}
		elements[i] = new(string(value))
	}
	return elements, nil
}

// engineEncoder spells values as the text that the engine casts to them, whatever its settings.
func engineEncoder(t schema.Type, column arrow.Array) (Encoder, error) {
	if t.IsWide() {
		return fromChecked(column, func(dst []byte, plain string) ([]byte, error) {
			x, err := numeric.Parse(plain)
			return append(dst, x.Wide()...), err
		}), nil
	}
	switch t.Kind {
	case schema.Char:
		t.Length = 0
	case schema.Bytea:
		return from(column, func(dst, v []byte) []byte {
			const digits = "0123456789abcdef"
			for _, c := range v {
				dst = append(dst, '\\', 'x', digits[c>>4], digits[c&15])
			}
			return dst
		}), nil
	case schema.Interval:
		return from(column, func(dst []byte, v arrow.MonthDayNanoInterval) []byte {
			return fmt.Appendf(dst, "%d months %d days %d microseconds", v.Months, v.Days, v.Nanoseconds/1000)
		}), nil
	}
	encode, err := NewEncoder(t, column, Text, Settings{ExtraFloatDigits: 1})
	if err != nil || t.Kind != schema.Date && t.Kind != schema.Timestamp && t.Kind != schema.TimestampTZ {
		return encode, err
	}
	return func(dst []byte, row int) ([]byte, error) {
		text, err := encode(nil, row)
		if moment, bc := strings.CutSuffix(string(text), " BC"); bc {
			// The engine takes the era after the date, whose year has four digits here.
			const date = len("0001-01-01")
			text = []byte(moment[:date] + " (BC)" + moment[date:])
		}
		return append(dst, text...), err
	}, nil
}
