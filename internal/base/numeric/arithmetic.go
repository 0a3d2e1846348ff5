package numeric

import (
	"github.com/cockroachdb/apd/v3"

	"hyades/internal/base/sqlerr"
)

// Rounding says what becomes of the digits that are dropped.
type Rounding int

// The ways of round, trunc, floor and ceil.
const (
	HalfAway Rounding = iota
	TowardZero
	Down
	Up
)

// quo sets z to x / y, rounded to a whole number.
func quo(z, x, y *apd.BigInt, how Rounding) {
	var rest, step apd.BigInt
	z.QuoRem(x, y, &rest)
	if rest.Sign() == 0 {
		return
	}
	sign := x.Sign() * y.Sign()
	if how == Down && sign < 0 || how == Up && sign > 0 || how == HalfAway && rest.Add(&rest, &rest).CmpAbs(y) >= 0 {
		z.Add(z, step.SetInt64(int64(sign)))
	}
}

// Round returns x with so many places, which may be fewer than none.
func (x Number) Round(places int, how Rounding) Number {
	return x.rounded(max(-MaxWholeDigits-1, min(places, MaxScale)), how)
}

// WithScale returns x with zeros added to its end or dropped from it, even past MaxScale.
func (x Number) WithScale(scale int) Number { return x.rounded(scale, TowardZero) }

func (x Number) rounded(places int, how Rounding) (z Number) {
	if places >= x.scale {
		return x.padded(places)
	}
	quo(&z.units, &x.units, pow10(x.scale-places), how)
	return z.Shift(-places)
}

// Neg returns -x.
func (x Number) Neg() (z Number) {
	if x.Sign() == 0 {
		return x
	}
	z.units.Neg(&x.units)
	z.scale = x.scale
	return z
}

// Abs returns x without its sign.
func (x Number) Abs() Number {
	if x.Sign() < 0 {
		return x.Neg()
	}
	return x
}

// Add returns x + y.
func (x Number) Add(y Number) (z Number) {
	x, y = aligned(x, y)
	z.units.Add(&x.units, &y.units)
	z.scale = x.scale
	return z
}

// Sub returns x - y.
func (x Number) Sub(y Number) Number { return x.Add(y.Neg()) }

// Mul returns x × y, which is rounded only past MaxScale.
func (x Number) Mul(y Number) Number { return x.product(y).Round(x.scale+y.scale, HalfAway) }

// Square returns x × x, even past MaxScale.
func (x Number) Square() Number { return x.product(x) }

func (x Number) product(y Number) (z Number) {
	z.units.Mul(&x.units, &y.units)
	z.scale = x.scale + y.scale
	return z
}

// An inexact result gets at least minDigits significant digits, by an estimate of
// its size, and no fewer places than its operands, up to maxResultScale.
const (
	minDigits      = 16
	maxResultScale = 1000
)

func resultScale(magnitude int, operands ...Number) int {
	scale := max(minDigits-magnitude, 0)
	for i := range operands {
		scale = max(scale, operands[i].scale)
	}
	return min(scale, maxResultScale)
}

// PostgreSQL holds digits in groups of four, counted from the point, and its estimates go by those.
const groupDigits = 4

// leading returns the position of the first group of x, where 0 is just before the point, and the value of the first n.
func (x Number) leading(n int) (position int, value int64) {
	if x.Sign() == 0 {
		return 0, 0
	}
	position = x.magnitude() >> 2 // which rounds down
	first := x.Abs().Shift(-groupDigits*(position-n+1)).Round(0, TowardZero)
	return position, first.units.Int64()
}

// QuotientScale returns the scale of x / y.
func QuotientScale(x, y Number) int {
	xPosition, xFirst := x.leading(1)
	yPosition, yFirst := y.leading(1)
	return resultScale(quotientMagnitude(xPosition, xFirst, yPosition, yFirst), x, y)
}

// quotientMagnitude estimates a quotient's size from its operands' first groups.
func quotientMagnitude(xPosition int, xFirst int64, yPosition int, yFirst int64) int {
	position := xPosition - yPosition
	if xFirst <= yFirst {
		position--
	}
	return groupDigits * position
}

// divide returns x / y with so many places.
func divide(x, y Number, scale int, how Rounding) (z Number, err error) {
	if y.Sign() == 0 {
		return z, errByZero
	}
	x, y = aligned(x.Shift(scale), y)
	quo(&z.units, &x.units, &y.units, how)
	z.scale = scale
	return z, nil
}

// Div is the operator /.
func (x Number) Div(y Number) (Number, error) { return divide(x, y, QuotientScale(x, y), HalfAway) }

// DivTrunc is div(x, y).
func (x Number) DivTrunc(y Number) (Number, error) { return divide(x, y, 0, TowardZero) }

// Mod is the operator %.
func (x Number) Mod(y Number) (Number, error) {
	whole, err := x.DivTrunc(y)
	return x.Sub(whole.Mul(y)), err
}

// GCD returns the greatest number of which x and y are both whole multiples.
func (x Number) GCD(y Number) (z Number) {
	x, y = aligned(x.Abs(), y.Abs())
	z.units.GCD(nil, nil, &x.units, &y.units)
	z.scale = x.scale
	return z
}

// LCM returns the least number that is a whole multiple of both x and y.
func (x Number) LCM(y Number) Number {
	times, _ := x.DivTrunc(x.GCD(y)) // which is zero if both are
	return times.Mul(y).Abs().padded(x.scale)
}

// Factorial returns n!.
func Factorial(n int64) (z Number, err error) {
	const largest = 32177
	switch {
	case n < 0:
		return z, sqlerr.New(sqlerr.NumericValueOutOfRange, "factorial of a negative number is undefined")
	case n > largest:
		return z, ErrOverflow
	}
	z.units.MulRange(1, n)
	return z, nil
}

// Variance returns that of count values, from their sum and the sum of their squares. It divides
// by degrees, which is count for a population and one less for a sample.
func Variance(count, degrees, sum, squares Number) (Number, error) {
	spread := count.product(squares).Sub(sum.Square())
	if spread.Sign() <= 0 {
		return Number{}, nil
	}
	return spread.Div(count.Mul(degrees))
}

// Deviation is the root of Variance, with as many places.
func Deviation(count, degrees, sum, squares Number) (Number, error) {
	variance, err := Variance(count, degrees, sum, squares)
	return variance.root(variance.scale), err
}

// Sqrt returns the square root of x.
func (x Number) Sqrt() (Number, error) {
	if x.Sign() < 0 {
		return x, sqlerr.New(sqlerr.InvalidArgumentForPower, "cannot take square root of a negative number")
	}
	position, _ := x.leading(1)
	scale := resultScale(position*groupDigits/2+1, x)
	if z, sure := x.estimate().sqrt().round(scale); sure {
		return z, nil
	}
	return x.root(scale), nil
}

// root finds one more digit than is wanted, which decides the rounding.
func (x Number) root(scale int) (z Number) {
	z.scale = scale + 1
	square := x.Shift(2*z.scale).Round(0, TowardZero)
	z.units.Sqrt(&square.units)
	return z.Round(scale, HalfAway)
}
