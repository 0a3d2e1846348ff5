package pgvalue

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// The types of PostgreSQL's catalog.

// ParseOID reads an OID. As in PostgreSQL, a negative number counts back from 2^32.
func ParseOID(src []byte) (int64, error) {
	n, err := parseInt(src, math.MaxInt64, "oid")
	if err == nil && (n < math.MinInt32 || n > math.MaxUint32) {
		err = sqlerr.New(sqlerr.NumericValueOutOfRange, `value "%s" is out of range for type oid`, Excerpt(src))
	}
	return int64(uint32(n)), err
}

func oidDecoder(t schema.Type, b array.Builder, f Format) Decoder {
	if f == Text {
		return into(b, ParseOID)
	}
	return into(b, func(src []byte) (int64, error) {
		if len(src) != 4 {
			return 0, badBinary(t)
		}
		return int64(be.Uint32(src)), nil
	})
}

// oidEncoder takes numbers, or for a regclass and the like, text that is the number, a space and the name.
func oidEncoder(column arrow.Array, f Format) Encoder {
	if _, named := column.(*array.String); named {
		return from(column, func(dst []byte, v string) []byte {
			number, name, _ := strings.Cut(v, " ")
			if f == Text {
				return append(dst, name...)
			}
			n, _ := strconv.ParseUint(number, 10, 32) // the engine wrote it
			return be.AppendUint32(dst, uint32(n))
		})
	}
	if f == Text {
		return from(column, appendInt[int64])
	}
	return from(column, func(dst []byte, n int64) []byte { return be.AppendUint32(dst, uint32(n)) })
}

// Clip cuts text to what a name or a "char" holds.
func Clip(kind schema.Kind, text string) string {
	const limit = 63
	if kind != schema.OneChar {
		return strings.ToValidUTF8(text[:min(len(text), limit)], "")
	}
	switch c := oneChar(text); {
	case c == 0:
		return ""
	case c >= utf8.RuneSelf:
		return fmt.Sprintf(`\%03o`, c)
	default:
		return string(rune(c))
	}
}

// oneChar returns the byte that a "char" stands for: its first, or the one that it spells in octal.
func oneChar(text string) byte {
	if digits, escaped := strings.CutPrefix(text, `\`); escaped && len(digits) == 3 {
		if code, err := strconv.ParseUint(digits, 8, 16); err == nil {
			return byte(code)
		}
	}
	return (text + "\x00")[0]
}

// VectorAsArray respells "1 2" as "{1,2}".
func VectorAsArray(text string) string { return "{" + strings.Join(strings.Fields(text), ",") + "}" }

func vectorEncoder(list array.ListLike, element Encoder) Encoder {
	return func(dst []byte, row int) (_ []byte, err error) {
		start, end := list.ValueOffsets(row)
		for i := start; i < end && err == nil; i++ {
			if i > start {
				dst = append(dst, ' ')
			}
			dst, err = element(dst, int(i))
		}
		return dst, err
	}
}
