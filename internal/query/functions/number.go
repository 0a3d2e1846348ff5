package functions

import (
	"math"
	"strconv"
	"strings"

	"hyades/internal/base/numeric"
	"hyades/internal/base/scratch"
	"hyades/internal/base/sqlerr"
	"hyades/internal/base/udf"
)

// The functions on NUMERIC take plain decimal text or the wide form, and give the wide form unless they say otherwise.

type number = numeric.Number

// operation computes one NUMERIC from others.
type operation func(x []number) (number, error)

// exactOperations need no check for padded operands.
var exactOperations = map[string]operation{
	"trim":      func(x []number) (number, error) { return x[0].Trim(), nil },
	"negate":    func(x []number) (number, error) { return x[0].Neg(), nil },
	"abs":       func(x []number) (number, error) { return x[0].Abs(), nil },
	"add":       func(x []number) (number, error) { return x[0].Add(x[1]), nil },
	"subtract":  func(x []number) (number, error) { return x[0].Sub(x[1]), nil },
	"multiply":  func(x []number) (number, error) { return x[0].Mul(x[1]), nil },
	"mod":       func(x []number) (number, error) { return x[0].Mod(x[1]) },
	"div":       func(x []number) (number, error) { return x[0].DivTrunc(x[1]) },
	"gcd":       func(x []number) (number, error) { return x[0].GCD(x[1]), nil },
	"lcm":       func(x []number) (number, error) { return x[0].LCM(x[1]), nil },
	"quotients": sumOfQuotients,
	"factorial": func(x []number) (number, error) { return numeric.Factorial(whole(x[0])) },
	"round":     rounding(numeric.HalfAway),
	"trunc":     rounding(numeric.TowardZero),
	"floor":     rounding(numeric.Down),
	"ceil":      rounding(numeric.Up),
}

// scaledOperations give more digits when their operands have more places.
var scaledOperations = map[string]operation{
	"divide":   func(x []number) (number, error) { return x[0].Div(x[1]) },
	"sqrt":     func(x []number) (number, error) { return x[0].Sqrt() },
	"exp":      func(x []number) (number, error) { return x[0].Exp() },
	"ln":       func(x []number) (number, error) { return x[0].Ln() },
	"log":      func(x []number) (number, error) { return numeric.Log(x[0], x[1]) },
	"power":    func(x []number) (number, error) { return x[0].Pow(x[1]) },
	"variance": func(x []number) (number, error) { return numeric.Variance(x[0], x[1], x[2], x[3]) },
	"stddev":   func(x []number) (number, error) { return numeric.Deviation(x[0], x[1], x[2], x[3]) },
}

var numberFunctions = func() map[string]onText {
	all := map[string]onText{
		"pg_numeric_between": onNumbers(between),
		"pg_numeric_fixed":   onNumbers(fixed),
		"pg_numeric_long":    inPlace(func(args []string) (string, bool, error) { return args[0], numeric.IsLong(args[0]), nil }),
		"pg_numeric_sum":     sum,
		"pg_width_bucket":    onNumbers(widthBucket),
		// These are steps towards a variance, which may pass the limits that their result keeps.
		"pg_numeric_square":  onNumbers(func(x []number) (string, error) { return x[0].Square().Wide(), nil }),
		"pg_numeric_rescale": onNumbers(func(x []number) (string, error) { return x[0].WithScale(int(whole(x[1]))).Wide(), nil }),
	}
	for name, op := range exactOperations {
		all["pg_numeric_"+name] = op.function()
	}
	for name, op := range scaledOperations {
		all["pg_numeric_"+name] = op.function()
		all["pg_numeric_"+name+"_padded"] = op.onPadded().function()
	}
	return all
}()

// withSmallQuotients gives division a quick way for the usual operands.
func withSmallQuotients(divide udf.Function) udf.Function {
	return udf.Function{Takes: []udf.Type{udf.Text, udf.Text}, Prepare: func(account *scratch.Account, settings []string) (udf.Kernel, error) {
		general, err := divide.Prepare(account, settings)
		return func(in []udf.Value, out *udf.Result) error {
			quotient, ok := numeric.AppendSmallQuotient(out.Buffer(), in[0].Text, in[1].Text)
			if !ok {
				return general(in, out)
			}
			out.SetBytes(quotient)
			return nil
		}, err
	}}
}

// Measures has the functions from a NUMERIC to a BIGINT, by their names in the engine.
var Measures = func() map[string]func(string) int64 {
	all := map[string]func(string) int64{"pg_numeric_scale": func(text string) int64 { return int64(numeric.ScaleOf(text)) }}
	for i := range numeric.Limbs {
		all["pg_numeric_limb"+strconv.Itoa(i)] = func(text string) int64 { return numeric.Limb(text, i) }
	}
	return all
}()

func parseNumbers(texts []string) (x []number, err error) {
	x = make([]number, len(texts))
	for i := 0; i < len(x) && err == nil; i++ {
		x[i], err = numeric.Parse(texts[i])
	}
	return x, err
}

// onNumbers adapts a function on numbers. The largest of those takes far less than an account has for free.
func onNumbers(f func(x []number) (string, error)) onText {
	return func(_ *scratch.Account, args []string) (string, bool, error) {
		x, err := parseNumbers(args)
		if err != nil {
			return "", false, err
		}
		result, err := f(x)
		return result, true, err
	}
}

func (op operation) function() onText {
	return onNumbers(func(x []number) (string, error) {
		result, err := op(x)
		if err == nil {
			err = result.Check()
		}
		if err != nil {
			return "", err
		}
		return result.Wide(), nil
	})
}

var errScaleUnknown = sqlerr.New(sqlerr.NumericValueOutOfRange, "numeric value out of range: the result's digits depend on scales that were made equal")

// onPadded returns the operation for operands that may have been given more zeros than PostgreSQL's
// have. It fails if the result would depend on how many, which calls for a translation that adds none.
func (op operation) onPadded() operation {
	return func(x []number) (number, error) {
		result, err := op(x)
		if err != nil {
			return result, err
		}
		for i := range x {
			x[i] = x[i].Trim()
		}
		least, err := op(x)
		if err == nil && least.Scale() != result.Scale() {
			err = errScaleUnknown
		}
		return result, err
	}
}

// whole reads an argument that the engine spelled from an integer.
func whole(x number) int64 {
	n, _ := x.Int64()
	return n
}

func rounding(how numeric.Rounding) operation {
	return func(x []number) (number, error) { return x[0].Round(int(whole(x[1])), how), nil }
}

// between takes a value and the digits and scale of a DECIMAL. It gives the plain text of a value
// of that DECIMAL which compares as the first does with every one whose last digit is zero.
func between(x []number) (string, error) {
	digits, scale := int(whole(x[1])), int(whole(x[2]))
	unit := numeric.FromInt(1).Shift(-scale)
	value := x[0].Round(scale-1, numeric.Down)
	if value.Cmp(x[0]) != 0 {
		value = value.Add(unit)
	}
	if largest := unit.Shift(digits).Sub(unit); value.Abs().Cmp(largest) > 0 {
		value = largest.Mul(numeric.FromInt(int64(value.Sign())))
	}
	return value.String(), nil
}

// fixed takes the same, and gives the plain text of the value if that DECIMAL holds it with a digit to spare.
func fixed(x []number) (string, error) {
	digits, scale := int(whole(x[1])), int(whole(x[2]))
	value := x[0].Trim()
	if value.Scale() > scale || value.Abs().Cmp(numeric.FromInt(1).Shift(digits-scale-1)) >= 0 {
		return "", sqlerr.Unsupported("RANGE with an offset, on NUMERIC values of more than %d digits before the point or %d after it,", digits-scale-1, scale)
	}
	return value.String(), nil
}

// sum takes some values' greatest scale, the sums of their limbs, and the long ones with commas between.
func sum(account *scratch.Account, args []string) (string, bool, error) {
	last := len(args) - 1
	limbs, err := parseNumbers(args[1:last])
	if err != nil {
		return "", false, err
	}
	result := numeric.FromLimbs(limbs)
	for text := range strings.FieldsFuncSeq(args[last], func(c rune) bool { return c == ',' }) {
		long, err := numeric.Parse(text)
		if err == nil {
			err = account.Err()
		}
		if err != nil {
			return "", false, err
		}
		result = result.Add(long)
	}
	return result.WithScale(integer(args[0])).Wide(), true, nil
}

// sumOfQuotients takes a divisor's reciprocal, which is exact; the divisor; the sum of some dividends; and the
// sizes of the greatest, the least and the least but zero. A quotient has fewer places the greater it is.
func sumOfQuotients(x []number) (number, error) {
	reciprocal, divisor, total := x[0], x[1], x[2]
	exact := total.Mul(reciprocal)
	scale := 0
	for _, size := range x[3:] {
		places := numeric.QuotientScale(size, divisor)
		if places < exact.Scale() {
			return exact, sqlerr.New(sqlerr.NumericValueOutOfRange, "numeric value out of range: a quotient is too large to be exact")
		}
		scale = max(scale, places)
	}
	return exact.WithScale(scale), nil
}

func widthBucket(args []number) (string, error) {
	x, low, high, count := args[0], args[1], args[2], whole(args[3])
	if count <= 0 {
		return "", sqlerr.New(sqlerr.InvalidArgumentForWidthBucket, "count must be greater than zero")
	} else if low.Cmp(high) == 0 {
		return "", sqlerr.New(sqlerr.InvalidArgumentForWidthBucket, "lower bound cannot equal upper bound")
	}
	offset, width := x.Sub(low), high.Sub(low)
	switch {
	case offset.Sign()*width.Sign() < 0:
		return "0", nil
	case offset.Abs().Cmp(width.Abs()) < 0:
		bucket, _ := offset.Mul(args[3]).DivTrunc(width) // which is not zero
		count = whole(bucket)
	case count == math.MaxInt32:
		return "", sqlerr.New(sqlerr.NumericValueOutOfRange, "integer out of range")
	}
	return strconv.FormatInt(count+1, 10), nil
}
