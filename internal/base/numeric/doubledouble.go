package numeric

import (
	"math"

	"github.com/cockroachdb/apd/v3"
)

// A root, a logarithm or a power of ordinary size is first estimated in pairs of floats, which is far
// faster than the library. Within the bounds below, the estimate is out by less than 1e-5 of the result's
// last place. So it rounds as the true value does unless it is nearer than that to a tie, which is left to the library.
const (
	maxEstimatedScale = 22 // the last power of ten that is exact as a float
	maxEstimatedUnits = 1e21
	maxEstimatedPower = 64   // of e
	maxEstimatedTimes = 1000 // by which a logarithm, and so its error, is multiplied
	leastEstimatedLn  = 0.1  // by which one is divided
	tieMargin         = 1e-4
)

// doubleDouble is the sum of a float and one below its last place: about 31 digits.
type doubleDouble struct{ high, low float64 }

// unknown is the estimate of a value that is out of bounds. Operations pass it on.
var unknown = doubleDouble{high: math.NaN()}

func exactSum(a, b float64) doubleDouble {
	sum := a + b
	ofB := sum - a
	return doubleDouble{sum, (a - (sum - ofB)) + (b - ofB)}
}

func (x doubleDouble) add(y doubleDouble) doubleDouble {
	sum := exactSum(x.high, y.high)
	return exactSum(sum.high, sum.low+x.low+y.low)
}

func (x doubleDouble) mul(y doubleDouble) doubleDouble {
	product := float64(x.high * y.high) // the conversion forbids fusing it with a sum
	return exactSum(product, math.FMA(x.high, y.high, -product)+x.high*y.low+x.low*y.high)
}

func (x doubleDouble) div(y doubleDouble) doubleDouble {
	quotient := x.high / y.high
	rest := x.add(y.mul(doubleDouble{high: -quotient}))
	return exactSum(quotient, rest.high/y.high)
}

// scaled multiplies by a power of two, which is exact.
func (x doubleDouble) scaled(factor float64) doubleDouble {
	return doubleDouble{x.high * factor, x.low * factor}
}

var (
	ln2 = doubleDouble{math.Ln2, math.Ln2 - 0x1.62e42fefa39efp-1}

	inverseFactorials = func() (inverses [13]doubleDouble) {
		inverses[0].high = 1
		for n := 1; n < len(inverses); n++ {
			inverses[n] = inverses[n-1].div(doubleDouble{high: float64(n)})
		}
		return inverses
	}()
)

// exp takes out a power of two, sums the series for a small part of the rest, and squares that back up.
func (x doubleDouble) exp() doubleDouble {
	const halvings = 5
	if !(math.Abs(x.high) <= maxEstimatedPower) {
		return unknown
	}
	twos := math.Round(x.high / math.Ln2)
	small := x.add(ln2.mul(doubleDouble{high: -twos})).scaled(1.0 / (1 << halvings))
	var excess doubleDouble // over 1, which would cost it digits
	for n := len(inverseFactorials) - 1; n > 0; n-- {
		excess = excess.add(inverseFactorials[n]).mul(small)
	}
	for range halvings {
		excess = excess.scaled(2).add(excess.mul(excess))
	}
	return excess.add(doubleDouble{high: 1}).scaled(math.Ldexp(1, int(twos)))
}

// ln corrects a float's logarithm by that of what it leaves over, which is nearly 1.
func (x doubleDouble) ln() doubleDouble {
	rough := math.Log(x.high)
	over := x.mul(doubleDouble{high: -rough}.exp()).add(doubleDouble{high: -1})
	return over.add(doubleDouble{rough, -over.high * over.high / 2})
}

// sqrt takes one of Newton's steps from a float's root. That of zero is unknown.
func (x doubleDouble) sqrt() doubleDouble {
	rough := doubleDouble{high: math.Sqrt(x.high)}
	return x.div(rough).add(rough).scaled(0.5)
}

// halfBits is the size of the parts in which units pass to and from floats.
const halfBits = 48

func (x Number) estimate() doubleDouble {
	if x.units.BitLen() > 2*halfBits || x.scale > maxEstimatedScale {
		return unknown
	}
	var high, low apd.BigInt
	high.QuoRem(&x.units, apd.NewBigInt(1<<halfBits), &low)
	return exactSum(float64(high.Int64())*(1<<halfBits), float64(low.Int64())).div(doubleDouble{high: math.Pow10(x.scale)})
}

// round returns the Number of a scale that an estimate stands for, if it is sure of that.
func (x doubleDouble) round(scale int) (z Number, sure bool) {
	units := x.mul(doubleDouble{high: math.Pow10(scale)})
	whole := math.Round(units.high)
	rest := units.high - whole + units.low
	step := math.Round(rest)
	if !(scale <= maxEstimatedScale && math.Abs(whole) <= maxEstimatedUnits && math.Abs(rest-step) < 0.5-tieMargin) {
		return z, false
	}
	high := math.Trunc(whole / (1 << halfBits))
	z.units.Mul(apd.NewBigInt(int64(high)), apd.NewBigInt(1<<halfBits))
	z.units.Add(&z.units, apd.NewBigInt(int64(whole-high*(1<<halfBits))+int64(step)))
	z.scale = scale
	if z.units.BitLen() == 0 { // whose sign the library may keep
		return Number{scale: scale}, true
	}
	return z, true
}
