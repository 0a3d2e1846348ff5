package datafile

import (
	"bytes"
	"math/big"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"hyades/internal/base/schema"
)

// number is a decimal as written: its digits times ten to the power of -scale.
type number struct {
	digits   uint64 // meaningful while count <= 19
	count    int    // of digits, from the first that is not 0
	scale    int
	negative bool
	integer  bool // it has no point and no exponent
	// code marks a spelling that is likelier a name than a quantity: 007, +4420 or 12E3.
	code bool
}

func isDigit(b byte) bool { return b-'0' <= 9 }

// parse reads a plain number, with an optional exponent.
func (n *number) parse(text []byte) bool {
	*n = number{integer: true}
	i, plus := 0, false
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		n.negative, plus, i = text[0] == '-', text[0] == '+', 1
	}
	start, point := i, -1
	var digits uint64
	count := 0
	for ; i < len(text); i++ {
		if d := text[i] - '0'; d <= 9 {
			digits = digits*10 + uint64(d)
			if count > 0 || d > 0 {
				count++
			}
		} else if text[i] == '.' && point < 0 {
			point = i
		} else {
			break
		}
	}
	n.digits, n.count = digits, count
	if point >= 0 {
		n.scale, n.integer = i-point-1, false
	}
	if i == start || i == start+1 && point >= 0 {
		return false
	}
	n.code = text[start] == '0' && start+1 < i && point != start+1 || plus && point < 0
	if i == len(text) {
		return true
	}
	if text[i]|0x20 != 'e' || len(text)-i > 5 {
		return false
	}
	exponent, err := strconv.Atoi(string(text[i+1:]))
	n.code = n.code || point < 0 && err == nil && isDigit(text[i+1])
	n.scale -= exponent
	n.integer = false
	return err == nil
}

// shortNumber is the fast path: it reads at most 18 digits with an optional minus
// and point, and no leading zero. Without a point, scale is -1.
func shortNumber(text []byte) (value int64, scale int, ok bool) {
	negative := text[0] == '-'
	if negative {
		text = text[1:]
	}
	if len(text) == 0 || len(text) > 18 || text[0] == '.' || len(text) > 1 && text[0] == '0' && text[1] != '.' {
		return 0, 0, false
	}
	scale = -1
	for i, b := range text {
		switch {
		case isDigit(b):
			value = value*10 + int64(b-'0')
		case b != '.' || scale >= 0:
			return 0, 0, false
		default:
			scale = len(text) - i - 1
		}
	}
	if negative {
		value = -value
	}
	return value, scale, true
}

// whole returns how many digits stand before the point.
func (n *number) whole() int {
	if n.count == 0 {
		return 0
	}
	return max(0, n.count-n.scale)
}

// places returns how many decimal places the number needs, without the zeros at its end.
func (n *number) places(text []byte) int {
	digits := significand(text)
	if digits == "" {
		return 0
	}
	return n.scale - (len(digits) - len(strings.TrimRight(digits, "0")))
}

// int64 returns a number that was written as an integer, if it fits.
func (n *number) int64() (int64, bool) {
	if n.negative {
		return -int64(n.digits), n.integer && n.count <= 19 && n.digits <= 1<<63
	}
	return int64(n.digits), n.integer && n.count <= 19 && n.digits < 1<<63
}

var powersOfTen = func() (p [19]int64) {
	p[0] = 1
	for i := 1; i < len(p); i++ {
		p[i] = p[i-1] * 10
	}
	return p
}()

// scaled returns the number in units of its scale'th decimal place, rounded
// half away from zero. The result fits if it has at most precision digits.
func (n *number) scaled(text []byte, precision, scale int) (v decimal128.Num, exact, fits bool) {
	shift := scale - n.scale
	switch {
	case n.count == 0:
		return v, true, true
	case n.count+shift > precision:
		return v, true, false
	case shift >= 0 && n.count+shift <= 18:
		small := int64(n.digits) * powersOfTen[shift]
		if n.negative {
			small = -small
		}
		return decimal128.FromI64(small), true, true
	}
	digits := significand(text)
	kept := max(0, len(digits)+shift)
	if shift >= 0 {
		digits += strings.Repeat("0", shift)
	}
	value, _ := new(big.Int).SetString("0"+digits[:kept], 10)
	if shift < 0 && len(digits)+shift >= 0 && digits[kept] >= '5' {
		value.Add(value, big.NewInt(1))
	}
	v = decimal128.FromBigInt(value)
	if n.negative {
		v = v.Negate()
	}
	return v, strings.Trim(digits[kept:], "0") == "", v.FitsInPrecision(int32(precision))
}

// significand returns a number's digits, from the first that is not 0.
func significand(text []byte) string {
	if i := bytes.IndexAny(text, "eE"); i >= 0 {
		text = text[:i]
	}
	return strings.TrimLeft(strings.Replace(string(text), ".", "", 1), "+-0")
}

// isDouble reports whether a double keeps the number, so that it prints with the same digits.
func (n *number) isDouble(text []byte) bool {
	if n.count == 0 || n.count <= 15 && -290 < n.scale && n.scale < 290 {
		return true
	}
	value, err := strconv.ParseFloat(string(text), 64)
	if err != nil || n.count > 2*schema.MaxPrecision {
		return false
	}
	digits := significand(text)
	return significand(strconv.AppendFloat(nil, value, 'e', -1, 64)) == strings.TrimRight(digits, "0") ||
		!n.integer && significand(strconv.AppendFloat(nil, value, 'e', n.count-1, 64)) == digits
}

// isSpecial reports whether text is a float that is not a number, or is infinite.
func isSpecial(text []byte) bool {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		text = text[1:]
	} else if equalFold(text, "nan") {
		return true
	}
	return equalFold(text, "inf") || equalFold(text, "infinity")
}

func equalFold(text []byte, word string) bool {
	return len(text) == len(word) && strings.EqualFold(string(text), word)
}
