package numeric

import (
	"bytes"
	"math/bits"
	"strconv"
)

// small is a Number of at most smallDigits digits, which is worked on with no allocation.
type small struct {
	units    uint64
	scale    int
	negative bool
}

const smallDigits = 18

var smallPowers = func() (powers [smallDigits + 1]uint64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = 10 * powers[i-1]
	}
	return powers
}()

// parseSmall is Parse for a value that is small. It returns false for any other text.
func parseSmall(text string) (x small, ok bool) {
	s := spellingOf(text)
	if s.whole == "" || len(s.whole)+s.scale() > smallDigits {
		return x, false
	}
	var buffer [smallDigits]byte
	for _, c := range appendDigits(appendDigits(buffer[:0], s.whole, s.inverted), s.fraction, s.inverted) {
		if c < '0' || c > '9' {
			return x, false
		}
		x.units = x.units*10 + uint64(c-'0')
	}
	return small{x.units * smallPowers[s.zeros], s.scale(), s.negative}, true
}

// leading is Number.leading of one group, for a value that is not zero.
func (x small) leading() (position int, value int64) {
	digits := 1
	for x.units >= smallPowers[digits] {
		digits++
	}
	position = (digits - 1 - x.scale) >> 2 // which rounds down
	shift := x.scale + groupDigits*position
	if shift < 0 {
		return position, int64(x.units * smallPowers[-shift])
	}
	return position, int64(x.units / smallPowers[shift])
}

// AppendSmallQuotient appends the wide form of x / y, which are in either form, as Div gives it.
// It returns false unless both are small, and neither is zero.
func AppendSmallQuotient(dst []byte, dividend, divisor string) (_ []byte, ok bool) {
	x, xIsSmall := parseSmall(dividend)
	y, yIsSmall := parseSmall(divisor)
	if !xIsSmall || !yIsSmall || x.units == 0 || y.units == 0 {
		return dst, false
	}
	xPosition, xFirst := x.leading()
	yPosition, yFirst := y.leading()
	scale := max(resultScale(quotientMagnitude(xPosition, xFirst, yPosition, yFirst)), x.scale, y.scale)

	// This is long division, smallDigits at a time. The zeros in front take a carry, and reach the point.
	var buffer [128]byte
	digits := strconv.AppendUint(appendRepeated(buffer[:0], '0', 1+x.scale), x.units/y.units, 10)
	rest := x.units % y.units
	for missing := scale - x.scale + y.scale; missing > 0; missing -= smallDigits {
		count := min(missing, smallDigits)
		high, low := bits.Mul64(rest, smallPowers[count])
		var next uint64
		next, rest = bits.Div64(high, low, y.units)
		digits = appendRepeated(digits, '0', count)
		for i := len(digits) - 1; next > 0; i-- {
			digits[i] += byte(next % 10)
			next /= 10
		}
	}
	if 2*rest >= y.units {
		increment(digits)
	}
	point := len(digits) - scale
	zeros := point - 1 - len(bytes.TrimLeft(digits[:point-1], "0"))
	return appendWide(dst, string(digits[zeros:point]), string(digits[point:]), x.negative != y.negative), true
}

// increment adds one to digits that are not all nines.
func increment(digits []byte) {
	i := len(digits) - 1
	for ; digits[i] == '9'; i-- {
		digits[i] = '0'
	}
	digits[i]++
}
