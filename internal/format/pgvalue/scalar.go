package pgvalue

import (
	"bytes"
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"

	"hyades/internal/base/sqlerr"
)

func isSpace(c byte) bool { return c == ' ' || '\t' <= c && c <= '\r' }
func isDigit(c byte) bool { return c-'0' <= 9 }
func isAlpha(c byte) bool { return c|0x20-'a' < 26 }

func trimSpace(s []byte) []byte {
	for len(s) > 0 && isSpace(s[0]) {
		s = s[1:]
	}
	for len(s) > 0 && isSpace(s[len(s)-1]) {
		s = s[:len(s)-1]
	}
	return s
}

func cutSign(s []byte) (rest []byte, negative bool) {
	if len(s) > 0 && (s[0] == '-' || s[0] == '+') {
		return s[1:], s[0] == '-'
	}
	return s, false
}

// digitValue returns the value of a hexadecimal digit, or 16.
func digitValue(c byte) byte {
	switch {
	case isDigit(c):
		return c - '0'
	case c|0x20-'a' < 6:
		return c | 0x20 - 'a' + 10
	}
	return 16
}

// isWord reports whether s is the lower-case ASCII word, in any case.
func isWord(s []byte, word string) bool {
	if len(s) != len(word) {
		return false
	}
	for i, c := range s {
		if c != word[i] && (!isAlpha(c) || c|0x20 != word[i]) {
			return false
		}
	}
	return true
}

var boolWords = []struct {
	word     string
	shortest int
	value    bool
}{
	{"true", 1, true}, {"false", 1, false}, {"1", 1, true}, {"0", 1, false},
	{"yes", 1, true}, {"no", 1, false}, {"on", 2, true}, {"off", 2, false},
}

func parseBool(src []byte) (bool, error) {
	s := trimSpace(src)
	for _, w := range boolWords {
		if w.shortest <= len(s) && len(s) <= len(w.word) && isWord(s, w.word[:len(s)]) {
			return w.value, nil
		}
	}
	return false, badInput(sqlerr.InvalidTextRepresentation, "boolean", src)
}

// cutBase removes a prefix 0x, 0o or 0b.
func cutBase(s []byte) (rest []byte, base byte) {
	if len(s) > 2 && s[0] == '0' {
		switch s[1] | 0x20 {
		case 'x':
			return s[2:], 16
		case 'o':
			return s[2:], 8
		case 'b':
			return s[2:], 2
		}
	}
	return s, 10
}

// isSeparator reports whether s[i] is an underscore that may group digits.
func isSeparator(s []byte, i int, base byte) bool {
	return s[i] == '_' && i+1 < len(s) && digitValue(s[i+1]) < base && (base != 10 || i > 0 && isDigit(s[i-1]))
}

func parseInt(src []byte, largest uint64, typeName string) (int64, error) {
	s, negative := cutSign(trimSpace(src))
	s, base := cutBase(s)
	if negative {
		largest++
	}
	var n uint64
	for i, c := range s {
		d := digitValue(c)
		switch {
		case d >= base && isSeparator(s, i, base):
		case d >= base:
			return 0, badInput(sqlerr.InvalidTextRepresentation, typeName, src)
		case n >= 1<<59 && n > largest/uint64(base):
			n = math.MaxUint64
		default:
			n = n*uint64(base) + uint64(d)
		}
	}
	switch {
	case len(s) == 0:
		return 0, badInput(sqlerr.InvalidTextRepresentation, typeName, src)
	case n > largest:
		return 0, sqlerr.New(sqlerr.NumericValueOutOfRange, `value "%s" is out of range for type %s`, Excerpt(src), typeName)
	case negative:
		return -int64(n), nil
	}
	return int64(n), nil
}

func parseFloat(src []byte, bits int, typeName string) (float64, error) {
	s := trimSpace(src)
	f, err := strconv.ParseFloat(string(s), bits)
	unsigned, _ := cutSign(s)
	mantissa, base := cutBase(unsigned)
	exponentMark := "eE"
	if base == 16 {
		exponentMark = "pP"
	}
	// C's strtod differs from Go's in these forms.
	switch {
	case bytes.IndexByte(s, '_') >= 0:
		err = strconv.ErrSyntax
	case err != nil && isWord(unsigned, "nan"):
		f, err = math.NaN(), nil
	case base == 16 && !bytes.ContainsAny(s, exponentMark):
		f, err = strconv.ParseFloat(string(s)+"p0", bits)
	}
	if err == nil && f == 0 {
		if i := bytes.IndexAny(mantissa, exponentMark); i >= 0 {
			mantissa = mantissa[:i]
		}
		if len(bytes.Trim(mantissa, "0.")) > 0 {
			err = strconv.ErrRange
		}
	}
	switch {
	case err == nil:
		return f, nil
	case errors.Is(err, strconv.ErrRange):
		return 0, sqlerr.New(sqlerr.NumericValueOutOfRange, `"%s" is out of range for type %s`, Excerpt(s), typeName)
	}
	return 0, badInput(sqlerr.InvalidTextRepresentation, typeName, src)
}

// appendSpecial spells a float that is not finite.
func appendSpecial(dst []byte, f float64) (_ []byte, special bool) {
	switch {
	case math.IsNaN(f):
		return append(dst, "NaN"...), true
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...), true
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...), true
	}
	return dst, false
}

// AppendFloat writes a float of 32 or 64 bits, as Settings.ExtraFloatDigits asks.
func AppendFloat(dst []byte, f float64, bits, extraDigits int) []byte {
	if dst, special := appendSpecial(dst, f); special {
		return dst
	}
	digits, small, large, sparse := 15, 1e-4, 1e15, float64(1<<53)
	if bits == 32 {
		digits, small, large, sparse = 6, float64(float32(1e-4)), 1e6, 1<<24
	}
	size := math.Abs(f)
	switch {
	case extraDigits <= 0:
		return strconv.AppendFloat(dst, f, 'g', max(1, digits+extraDigits), bits)
	case size == 0 || small <= size && size < large:
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	case sparse <= size && size < 1e41: // beyond this, no short decimal is a midpoint
		return append(dst, shortestInside(f, bits)...)
	}
	return strconv.AppendFloat(dst, f, 'e', -1, bits)
}

// shortestInside spells a whole number f. Unlike Go, PostgreSQL never prints
// the midpoint between two floats, even if it would be read back as f.
func shortestInside(f float64, bits int) string {
	text := strconv.FormatFloat(f, 'e', -1, bits)
	decimals := max(0, strings.IndexByte(text, 'e')-strings.IndexAny(text, ".e")-1)
	for {
		exact, _, _ := big.ParseFloat(text, 10, 256, big.ToNearestEven)
		mirror, accuracy := exact.Sub(exact.Add(exact, exact), big.NewFloat(f)).Float64()
		if accuracy != big.Exact || mirror == f || bits == 32 && float64(float32(mirror)) != mirror {
			return text
		}
		decimals++
		text = strconv.FormatFloat(f, 'e', decimals, bits)
	}
}
