package numeric

import (
	"fmt"
	"strings"

	"hyades/internal/base/sqlerr"
)

// The wide form of a value is text whose bytes sort as the values do, so that the engine can order,
// compare and group them without a call into Go. It is a storage format.
//
//	0.5    "a0.5"     A letter counts the digits before the point: a is one, and y is 25.
//	12.500 "b12.5  "  Each zero at the end of the fraction is a space.
//	-12.5  "Y87.4~"   Below zero the letters run back from Z, each digit is taken from 9, and ~ ends them.
//
// Past 25 digits, z is followed by their count in six digits, and A by that count taken from 999999.
// Equal values differ only in their spaces, so a value without them is its key.
const (
	lettered    = 25
	countDigits = 6
	maxCount    = 999999
)

// IsWide tells the wide form from plain decimal text.
func IsWide(text string) bool { return text != "" && text[0] >= 'A' }

// spelling is a value's text, in either form, taken apart.
type spelling struct {
	whole, fraction string
	zeros           int // that follow the fraction
	negative        bool
	inverted        bool // each digit has been taken from 9
}

func spellingOf(text string) (s spelling) {
	if IsWide(text) {
		header := 1
		if text[0] == 'z' || text[0] == 'A' {
			header = min(1+countDigits, len(text))
		}
		s.negative = text[0] <= 'Z'
		s.inverted = s.negative
		key := strings.TrimRight(text, " ")
		s.zeros = len(text) - len(key)
		text = strings.TrimSuffix(key[min(header, len(key)):], "~")
	} else {
		text, s.negative = strings.CutPrefix(text, "-")
	}
	s.whole = text
	if point := strings.IndexByte(text, '.'); point >= 0 {
		s.whole, s.fraction = text[:point], text[point+1:]
	}
	return s
}

func (s *spelling) scale() int { return len(s.fraction) + s.zeros }

func appendDigits(dst []byte, digits string, invert bool) []byte {
	start := len(dst)
	dst = append(dst, digits...)
	for i := start; invert && i < len(dst); i++ {
		dst[i] = '0' + '9' - dst[i]
	}
	return dst
}

func appendRepeated(dst []byte, c byte, n int) []byte {
	for range n {
		dst = append(dst, c)
	}
	return dst
}

// AppendPlain appends a value that is in either form as plain decimal text.
func AppendPlain(dst []byte, text string) []byte {
	if !IsWide(text) {
		return append(dst, text...)
	}
	s := spellingOf(text)
	if s.negative {
		dst = append(dst, '-')
	}
	dst = appendDigits(dst, s.whole, s.inverted)
	if s.scale() > 0 {
		dst = append(dst, '.')
	}
	return appendRepeated(appendDigits(dst, s.fraction, s.inverted), '0', s.zeros)
}

// Parse reads the wide form, or plain decimal text such as -12.50.
func Parse(text string) (x Number, err error) {
	s := spellingOf(text)
	var buffer [64]byte
	digits := appendDigits(appendDigits(buffer[:0], s.whole, s.inverted), s.fraction, s.inverted)
	var units uint64
	for _, c := range digits {
		if c < '0' || c > '9' {
			digits = nil
			break
		}
		units = units*10 + uint64(c-'0')
	}
	switch {
	case len(digits) == 0:
		return x, sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid input syntax for type numeric: %.40q", text)
	case len(digits) <= smallDigits+1:
		x.units.SetUint64(units)
	default:
		x.units.SetString(string(digits), 10)
	}
	x.scale = len(s.fraction)
	if s.negative {
		x = x.Neg()
	}
	return x.padded(s.scale()), nil
}

// digits returns those of x, with at least one before the point, and where the point is.
func (x Number) digits(buffer []byte) (digits []byte, point int) {
	size := x.Abs()
	digits = size.units.Append(buffer, 10)
	if missing := x.scale + 1 - len(digits); missing > 0 {
		digits = append(appendRepeated(digits[len(digits):], '0', missing), digits...)
	}
	return digits, len(digits) - x.scale
}

// String returns x as PostgreSQL prints it.
func (x Number) String() string {
	var buffer [96]byte
	return string(AppendPlain(buffer[:0], x.Wide()))
}

// Wide returns x in the wide form.
func (x Number) Wide() string {
	var digitBuffer, textBuffer [96]byte
	digits, whole := x.digits(digitBuffer[:0])
	return string(appendWide(textBuffer[:0], string(digits[:whole]), string(digits[whole:]), x.Sign() < 0))
}

// AppendWide appends plain decimal text, which must be valid, in the wide form.
func AppendWide(dst []byte, plain string) []byte {
	s := spellingOf(plain)
	whole := strings.TrimLeft(s.whole, "0")
	negative := s.negative && (whole != "" || strings.TrimLeft(s.fraction, "0") != "")
	if whole == "" {
		whole = "0"
	}
	return appendWide(dst, whole, s.fraction, negative)
}

func appendWide(dst []byte, whole, fraction string, negative bool) []byte {
	switch count := len(whole); {
	case count <= lettered && negative:
		dst = append(dst, byte('Z'+1-count))
	case count <= lettered:
		dst = append(dst, byte('a'-1+count))
	case negative:
		dst = append(dst, fmt.Sprintf("A%0*d", countDigits, maxCount-count)...)
	default:
		dst = append(dst, fmt.Sprintf("z%0*d", countDigits, count)...)
	}
	dst = appendDigits(dst, whole, negative)
	significant := strings.TrimRight(fraction, "0")
	if significant != "" {
		dst = appendDigits(append(dst, '.'), significant, negative)
	}
	if negative {
		dst = append(dst, '~')
	}
	return appendRepeated(dst, ' ', len(fraction)-len(significant))
}
