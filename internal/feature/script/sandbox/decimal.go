package sandbox

import (
	"errors"
	"fmt"
	"math/big"
	"strconv"

	"github.com/cockroachdb/apd/v3"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// decimal is SQL's numeric. It never changes, and keeps the zeros at its end.
type decimal struct{ d *apd.Decimal }

// quotientDigits is the least precision of a quotient that does not end.
const quotientDigits = 34

// exact rounds nothing. It refuses a number with more than 100,000 digits before or after the point.
var exact = apd.BaseContext

var errDivisionByZero = errors.New("decimal division by zero")

func newDecimal(d *apd.Decimal) decimal {
	self.hasDecimals = true
	if d.IsZero() {
		d.Negative = false // as in SQL
	}
	return decimal{d}
}

func parseDecimal(text string) (decimal, error) {
	d, _, err := exact.NewFromString(text)
	if err != nil {
		return decimal{}, fmt.Errorf("%.40q is not a decimal of at most %d digits on either side of the point", text, apd.MaxExponent)
	}
	return newDecimal(d), nil
}

// asDecimal converts any number. Starlark has no literal for a decimal, so a float counts for the digits that it prints as: 0.1 is a tenth.
func asDecimal(v starlark.Value) (_ decimal, isNumber bool) {
	switch v := v.(type) {
	case decimal:
		return v, true
	case starlark.Int:
		if n, fits := v.Int64(); fits {
			return newDecimal(apd.New(n, 0)), true
		}
		return newDecimal(apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(v.BigInt()), 0)), true
	case starlark.Float:
		d, _ := new(apd.Decimal).SetFloat64(float64(v)) // every float has one
		return newDecimal(d), true
	}
	return decimal{}, false
}

// makeDecimal is the built-in decimal.
func makeDecimal(c call) (starlark.Value, error) {
	var v starlark.Value
	if err := c.unpack("value", &v); err != nil {
		return nil, err
	}
	if text, ok := starlark.AsString(v); ok {
		return parseDecimal(text)
	}
	if d, ok := asDecimal(v); ok {
		return d, nil
	}
	return nil, c.errorf("got %s, want a number or a string", v.Type())
}

func (x decimal) Type() string         { return "decimal" }
func (x decimal) String() string       { return x.d.Text('f') }
func (x decimal) Freeze()              {}
func (x decimal) Truth() starlark.Bool { return starlark.Bool(!x.finite() || !x.d.IsZero()) }
func (x decimal) finite() bool         { return x.d.Form == apd.Finite }
func (x decimal) isNaN() bool          { return x.d.Form == apd.NaN || x.d.Form == apd.NaNSignaling }

// Hash gives a whole number the hash of its int. Others do not take their float's, which ignores the fraction.
func (x decimal) Hash() (uint32, error) {
	reduced, _ := new(apd.Decimal).Reduce(x.d)
	if x.finite() && reduced.Exponent >= 0 {
		return starlark.MakeBigInt(wholeOf(reduced)).Hash()
	}
	return starlark.String(reduced.String()).Hash()
}

// MarshalJSON makes it a number of the same digits for json.encode.
func (x decimal) MarshalJSON() ([]byte, error) {
	if !x.finite() {
		return nil, fmt.Errorf("JSON has no number %s", x)
	}
	return []byte(x.String()), nil
}

// Cmp puts NaN above every number, as SQL and Starlark do.
func (x decimal) Cmp(other starlark.Value, _ int) (int, error) {
	switch y := other.(decimal); {
	case x.isNaN() && y.isNaN():
		return 0, nil
	case x.isNaN():
		return 1, nil
	case y.isNaN():
		return -1, nil
	default:
		return x.d.Cmp(y.d), nil
	}
}

func (x decimal) Unary(op syntax.Token) (starlark.Value, error) {
	switch op {
	case syntax.PLUS:
		return x, nil
	case syntax.MINUS:
		return newDecimal(new(apd.Decimal).Neg(x.d)), nil
	}
	return nil, nil
}

func (x decimal) Binary(op syntax.Token, other starlark.Value, side starlark.Side) (starlark.Value, error) {
	y, isNumber := asDecimal(other)
	if !isNumber {
		return nil, nil
	}
	if side == starlark.Right {
		x, y = y, x
	}
	result := new(apd.Decimal)
	var err error
	switch op {
	case syntax.PLUS:
		_, err = exact.Add(result, x.d, y.d)
	case syntax.MINUS:
		_, err = exact.Sub(result, x.d, y.d)
	case syntax.STAR:
		_, err = exact.Mul(result, x.d, y.d)
	case syntax.SLASH:
		result, err = quotient(x.d, y.d)
	case syntax.SLASHSLASH:
		result, _, err = floorDivide(x.d, y.d)
	case syntax.PERCENT:
		_, result, err = floorDivide(x.d, y.d)
	default:
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return newDecimal(result), nil
}

// writtenDigits is at least how many a number has when it is written out.
func writtenDigits(d *apd.Decimal) int64 { return d.NumDigits() + int64(max(d.Exponent, -d.Exponent)) }

func quotient(x, y *apd.Decimal) (*apd.Decimal, error) {
	if y.IsZero() {
		return nil, errDivisionByZero
	}
	digits := max(quotientDigits, x.NumDigits()+y.NumDigits())
	q := new(apd.Decimal)
	_, err := exact.WithPrecision(uint32(digits)).Quo(q, x, y)
	q.Reduce(q)
	return q, err
}

// floorDivide gives the remainder the divisor's sign, as Starlark's other numbers do.
func floorDivide(x, y *apd.Decimal) (whole, rest *apd.Decimal, _ error) {
	if y.IsZero() {
		return nil, nil, errDivisionByZero
	}
	whole, rest = new(apd.Decimal), new(apd.Decimal)
	steps := apd.MakeErrDecimal(exact.WithPrecision(uint32(1 + writtenDigits(x) + writtenDigits(y))))
	steps.QuoInteger(whole, x, y)
	steps.Rem(rest, x, y)
	if !rest.IsZero() && rest.Negative != y.Negative {
		steps.Sub(whole, whole, apd.New(1, 0))
		steps.Add(rest, rest, y)
	}
	return whole, rest, steps.Err()
}

// rounded keeps some places after the point, or drops some before it.
func (x decimal) rounded(places int32, how apd.Rounder) decimal {
	if !x.finite() {
		return x
	}
	// In units of the last place. apd's own rounding takes any number below a tenth of that for zero.
	scaled := new(apd.Decimal).Set(x.d)
	scaled.Exponent += places
	var whole, fraction apd.Decimal
	scaled.Modf(&whole, &fraction)
	fraction.Abs(&fraction)
	result := apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(wholeOf(&whole)), 0)
	if !fraction.IsZero() && how.ShouldAddOne(&result.Coeff, x.d.Negative, fraction.Cmp(apd.New(5, -1))) {
		result.Coeff.Add(&result.Coeff, apd.NewBigInt(1))
	}
	result.Exponent, result.Negative = -places, x.d.Negative
	if places < 0 && result.IsZero() {
		result.Exponent = 0 // or it would print as 00
	}
	return newDecimal(result)
}

// wholeOf converts a finite decimal that has no places after the point.
func wholeOf(d *apd.Decimal) *big.Int {
	if n, err := d.Int64(); err == nil {
		return big.NewInt(n)
	}
	n, _ := new(big.Int).SetString(d.Text('f'), 10)
	return n
}

func (x decimal) integer(how apd.Rounder) (starlark.Value, error) {
	if !x.finite() {
		return nil, fmt.Errorf("cannot convert %s to an integer", x)
	}
	return starlark.MakeBigInt(wholeOf(x.rounded(0, how).d)), nil
}

// float returns the nearest, or an infinity.
func (x decimal) float() starlark.Float {
	f, _ := strconv.ParseFloat(x.d.String(), 64)
	return starlark.Float(f)
}

var decimalMethods = methods[decimal]{"round": decimal.round}

func (x decimal) AttrNames() []string                      { return decimalMethods.names() }
func (x decimal) Attr(name string) (starlark.Value, error) { return decimalMethods.bind(x, name) }

// round takes a half away from zero, as SQL's does.
func (x decimal) round(c call) (starlark.Value, error) {
	var places int16
	if err := c.unpack("places?", &places); err != nil {
		return nil, err
	}
	return x.rounded(int32(places), apd.RoundHalfUp), nil
}
