package numeric

import (
	"math"

	"github.com/cockroachdb/apd/v3"

	"hyades/internal/base/sqlerr"
)

// Logarithms and powers are computed with digits to spare, and rounded to the scale that PostgreSQL
// would choose. That comes from an estimate of the result's size, which is made here as it is there.
const (
	spareDigits = 12
	// maxSeriesDigits is the most that the library's series give.
	maxSeriesDigits = 2000
	// maxExponent is the greatest power of e that PostgreSQL computes.
	maxExponent = 6000
)

var (
	one = FromInt(1)

	errSeriesTooLong = sqlerr.New(sqlerr.ProgramLimitExceeded, "a logarithm, or a power whose exponent is not an integer, can have at most about %d digits", maxSeriesDigits)
)

func (x Number) decimal() *apd.Decimal {
	return apd.NewWithBigInt(&x.units, int32(-x.scale)) //nolint:gosec // a scale is small
}

// approximate calls one of the library's functions for so many significant digits, and some to spare.
func approximate(digits int, f func(c *apd.Context, result *apd.Decimal) (apd.Condition, error)) (z Number, err error) {
	var result apd.Decimal
	if _, err := f(apd.BaseContext.WithPrecision(uint32(max(digits, 1)+spareDigits)), &result); err != nil { //nolint:gosec // bounded by the callers
		return z, ErrOverflow
	}
	z.units.Set(&result.Coeff)
	if result.Negative {
		z = z.Neg()
	}
	return z.Shift(int(result.Exponent)), nil
}

// series is approximate for a function that the library computes by a series.
func series(f func(c *apd.Context, result, x *apd.Decimal) (apd.Condition, error), x Number, digits int) (Number, error) {
	if digits > maxSeriesDigits {
		return x, errSeriesTooLong
	}
	return approximate(digits, func(c *apd.Context, result *apd.Decimal) (apd.Condition, error) { return f(c, result, x.decimal()) })
}

// ln returns so many significant digits of the logarithm of x.
func (x Number) ln(digits int) (Number, error) {
	switch x.Sign() {
	case 0:
		return x, sqlerr.New(sqlerr.InvalidArgumentForLogarithm, "cannot take logarithm of zero")
	case -1:
		return x, sqlerr.New(sqlerr.InvalidArgumentForLogarithm, "cannot take logarithm of a negative number")
	}
	return series((*apd.Context).Ln, x, digits)
}

// lnMagnitude estimates the power of ten of the first digit of the logarithm of x.
func (x Number) lnMagnitude() int {
	switch gap := x.Sub(one); {
	case x.Sign() <= 0 || gap.Sign() == 0:
		return 0
	case gap.Abs().Cmp(one.Shift(-1)) <= 0:
		return gap.magnitude()
	}
	position, first := x.leading(2)
	return int(math.Log10(math.Abs(math.Log(float64(first)) + float64(groupDigits*(position-1))*math.Ln10)))
}

// Ln returns the natural logarithm of x.
func (x Number) Ln() (Number, error) {
	magnitude := x.lnMagnitude()
	scale := resultScale(magnitude, x)
	return x.roundedLn(magnitude+scale, scale)
}

func (x Number) roundedLn(digits, scale int) (Number, error) {
	if z, sure := x.estimate().ln().round(scale); sure {
		return z, nil
	}
	z, err := x.ln(digits)
	return z.Round(scale, HalfAway), err
}

// Log returns the logarithm of x to a base.
func Log(base, x Number) (Number, error) {
	magnitude := x.lnMagnitude() - base.lnMagnitude()
	scale := resultScale(magnitude, base, x)
	if divisor := base.estimate().ln(); math.Abs(divisor.high) >= leastEstimatedLn {
		if z, sure := x.estimate().ln().div(divisor).round(scale); sure {
			return z, nil
		}
	}
	bottom, err := base.ln(magnitude + scale)
	if err != nil {
		return x, err
	}
	top, err := x.ln(magnitude + scale)
	if err != nil {
		return x, err
	}
	return divide(top, bottom, scale, HalfAway)
}

// Exp returns e^x.
func (x Number) Exp() (Number, error) {
	estimate := max(-2*maxResultScale, min(x.float()*math.Log10E, 2*maxResultScale))
	scale := resultScale(int(estimate), x)
	if z, sure := x.estimate().exp().round(scale); sure {
		return z, nil
	}
	return x.exp(scale)
}

func (x Number) exp(scale int) (Number, error) {
	size := x.float()
	switch {
	case size >= maxExponent:
		return x, ErrOverflow
	case size*math.Log10E < float64(-scale-2):
		return Number{scale: scale}, nil
	case x.Sign() != 0 && math.Abs(size) < 1e-300: // the library takes its number of terms from a float, and so would have none
		z, err := series((*apd.Context).Exp, x.Add(one), scale+1)
		e, _ := series((*apd.Context).Exp, one, scale+1)
		if err != nil {
			return x, err
		}
		return divide(z, e, scale, HalfAway)
	}
	z, err := series((*apd.Context).Exp, x, int(size*math.Log10E)+scale)
	return z.Round(scale, HalfAway), err
}

// Pow returns x^y.
func (x Number) Pow(y Number) (Number, error) {
	whole := y.Trim()
	n, fits := whole.Int64()
	switch {
	case x.Sign() == 0 && y.Sign() < 0:
		return x, sqlerr.New(sqlerr.InvalidArgumentForPower, "zero raised to a negative power is undefined")
	case x.Sign() < 0 && whole.scale > 0:
		return x, sqlerr.New(sqlerr.InvalidArgumentForPower, "a negative number raised to a non-integer power yields a complex result")
	case fits && math.MinInt32 <= n && n <= math.MaxInt32:
		return x.powInt(int(n), y)
	case x.Sign() == 0:
		return Number{scale: minDigits}, nil
	}
	z, err := x.Abs().powByLogarithm(y)
	if x.Sign() < 0 && whole.units.Bit(0) == 1 {
		z = z.Neg()
	}
	return z, err
}

func (x Number) powByLogarithm(y Number) (Number, error) {
	const roughDigits = 8
	roughScale := max(roughDigits-x.lnMagnitude(), 0)
	rough, err := x.roundedLn(roughDigits, roughScale)
	if err != nil {
		return x, err
	}
	size := rough.Mul(y).Round(roughScale, HalfAway).float()
	switch {
	case size > maxExponent:
		return x, ErrOverflow
	case size < -maxExponent:
		return Number{scale: maxResultScale}, nil
	}
	magnitude := int(size * math.Log10E)
	scale := resultScale(magnitude, x, y)
	if times := y.estimate(); math.Abs(times.high) <= maxEstimatedTimes {
		if z, sure := x.estimate().ln().mul(times).exp().round(scale); sure {
			return z, nil
		}
	}
	logarithm, err := x.ln(magnitude + scale)
	if err != nil {
		return x, err
	}
	return logarithm.Mul(y).exp(scale)
}

// powInt returns x^n, where y is n as it was written.
func (x Number) powInt(n int, y Number) (Number, error) {
	var size float64
	if x.Sign() != 0 {
		size = float64(n) * x.log10()
	}
	switch {
	case size > MaxWholeDigits:
		return x, ErrOverflow
	case size+1 < -maxResultScale:
		return Number{scale: maxResultScale}, nil
	}
	scale := resultScale(int(size), x, y)
	digits := int(size) + scale
	x = x.Trim()
	count := max(n, -n)
	// The exact power is the cheaper, unless it has far more digits than are wanted. A digit is under four bits.
	if x.units.BitLen()*count > 8*max(digits, maxResultScale) {
		z, err := approximate(digits+spareDigits, func(c *apd.Context, result *apd.Decimal) (apd.Condition, error) {
			return c.Pow(result, x.decimal(), apd.New(int64(n), 0))
		})
		return z.Round(scale, HalfAway), err
	}
	z := Number{scale: x.scale * count}
	z.units.Exp(&x.units, apd.NewBigInt(int64(count)), nil)
	if n < 0 {
		return divide(one, z, scale, HalfAway)
	}
	return z.Round(scale, HalfAway), nil
}

// log10 estimates the logarithm of the size of x from its first four groups, less any zeros at their end.
func (x Number) log10() float64 {
	const groups, base = 4, 10000
	position, first := x.leading(groups)
	last := position - groups + 1
	for first%base == 0 {
		first /= base
		last++
	}
	// Go's Log10 is a little out even for a power of ten, where that would change a scale.
	logarithm := math.Log10(float64(first))
	if nearest := math.Round(logarithm); math.Pow10(int(nearest)) == float64(first) {
		logarithm = nearest
	}
	return logarithm + float64(groupDigits*last)
}
