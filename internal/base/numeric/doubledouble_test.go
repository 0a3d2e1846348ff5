package numeric

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/cockroachdb/apd/v3"
)

func TestEstimatesAreWithinTheirBound(t *testing.T) {
	const digits = 45
	exactly := func(x doubleDouble) Number {
		return mustParse(t, strconv.FormatFloat(x.high, 'f', 90, 64)).Add(mustParse(t, strconv.FormatFloat(x.low, 'f', 90, 64)))
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		x := FromInt(1 + random.Int64N(1<<random.IntN(63))).Mul(FromInt(1 + random.Int64N(99))).Shift(-random.IntN(maxEstimatedScale + 1))
		want, err := x.ln(digits)
		if gap := exactly(x.estimate().ln()).Sub(want).float(); err != nil || !(math.Abs(gap) <= 2e-31*max(1, math.Abs(want.float()))) {
			t.Errorf("ln(%s) is out by %g, %v", x, gap, err)
		}
		power := want.Round(12, HalfAway)
		want, err = series((*apd.Context).Exp, power, digits)
		if gap := exactly(power.estimate().exp()).Sub(want).float() / want.float(); err != nil || !(math.Abs(gap) <= 1e-29) {
			t.Errorf("exp(%s) is out by %g of itself, %v", power, gap, err)
		}
	}
}

func TestAnEstimateIsRoundedOnlyWhereItIsSure(t *testing.T) {
	for text, want := range map[string]string{
		"1.2349": "1.23", "-1.2351": "-1.24", "-0.001": "0.00", "-1234567890123456789.016": "-1234567890123456789.02",
		"1.235": "", "1.2350000001": "", "12345678901234567890": "", "0.00000000000000000000001": "",
	} {
		z, sure := mustParse(t, text).estimate().round(2)
		if sure != (want != "") || sure && z.String() != want {
			t.Errorf("%s: got %s, %t, want %q", text, z, sure, want)
		}
	}
}
