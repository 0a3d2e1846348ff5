// Package numeric is PostgreSQL's NUMERIC at any size: its arithmetic, the scale that it
// gives each result, and the wide form in which the engine holds a value that no DECIMAL can.
// It has no NaN or infinity, and knows nothing of SQL or of the engine.
package numeric

import (
	"strconv"

	"github.com/cockroachdb/apd/v3"

	"hyades/internal/base/sqlerr"
)

// PostgreSQL's limits on a value: its digits before the point, and after it.
const (
	MaxWholeDigits = 131072
	MaxScale       = 16383
)

// Number is units × 10^-scale. The scale is never negative, and is what PostgreSQL calls the display
// scale: 1.5 and 1.50 are equal, but a quotient has at least as many places as its operands.
// Operations leave their operands as they are.
type Number struct {
	units apd.BigInt
	scale int
}

// The errors that several operations share.
var (
	ErrOverflow = sqlerr.New(sqlerr.NumericValueOutOfRange, "value overflows numeric format")
	errByZero   = sqlerr.New(sqlerr.DivisionByZero, "division by zero")
)

// FromInt returns n with no places.
func FromInt(n int64) (x Number) {
	x.units.SetInt64(n)
	return x
}

// Scale returns how many digits x has after the point.
func (x Number) Scale() int { return x.scale }

// Sign returns -1, 0 or 1.
func (x Number) Sign() int { return x.units.Sign() }

// Int64 returns x, unless it has a fraction or does not fit.
func (x Number) Int64() (int64, bool) {
	x = x.Trim()
	return x.units.Int64(), x.scale == 0 && x.units.IsInt64()
}

// Check refuses a value that is too large for PostgreSQL.
func (x Number) Check() error {
	const surelyShort = 3 * MaxWholeDigits // bits
	if x.units.BitLen() > surelyShort && x.magnitude() >= MaxWholeDigits {
		return ErrOverflow
	}
	return nil
}

// magnitude returns the power of ten of the first digit of x, which is not zero.
func (x Number) magnitude() int {
	var size apd.BigInt
	return int(apd.NumDigits(size.Abs(&x.units))) - 1 - x.scale
}

// float returns the float nearest to x, or an infinity.
func (x Number) float() float64 {
	f, _ := strconv.ParseFloat(x.String(), 64)
	return f
}

var powersOfTen = func() (powers [128]apd.BigInt) {
	powers[0].SetInt64(1)
	for i := 1; i < len(powers); i++ {
		powers[i].Mul(&powers[i-1], apd.NewBigInt(10))
	}
	return powers
}()

// pow10 returns 10^n, which the caller must not change.
func pow10(n int) *apd.BigInt {
	if n < len(powersOfTen) {
		return &powersOfTen[n]
	}
	return new(apd.BigInt).Exp(&powersOfTen[1], apd.NewBigInt(int64(n)), nil)
}

// Shift returns x × 10^n.
func (x Number) Shift(n int) (z Number) {
	if n <= x.scale {
		x.scale -= n
		return x
	}
	z.units.Mul(&x.units, pow10(n-x.scale))
	return z
}

// padded returns x with zeros added, up to a scale.
func (x Number) padded(scale int) (z Number) {
	if scale <= x.scale {
		return x
	}
	z.units.Mul(&x.units, pow10(scale-x.scale))
	z.scale = scale
	return z
}

func aligned(x, y Number) (Number, Number) { return x.padded(y.scale), y.padded(x.scale) }

// Trim returns x without the zeros at the end of its fraction.
func (x Number) Trim() Number {
	if x.scale == 0 {
		return x
	}
	digits := x.units.String()
	zeros := 0
	for zeros < x.scale && (x.Sign() == 0 || digits[len(digits)-1-zeros] == '0') {
		zeros++
	}
	return x.WithScale(x.scale - zeros)
}

// Cmp returns -1, 0 or 1 as x is less than, equal to or greater than y.
func (x Number) Cmp(y Number) int {
	x, y = aligned(x, y)
	return x.units.Cmp(&y.units)
}
