package builtin

import (
	"math"
	"math/big"
	"strconv"

	"hyades/internal/sqlerr"
)

var numberFunctions = map[string]Plain{
	"pg_round":        strict(func(args []string) (string, error) { return round(args[0], integer(args[1]), args[2] == "trunc"), nil }),
	"pg_width_bucket": strict(widthBucket),
}

// rational reads an argument that was spelled from a number.
func rational(s string) *big.Rat {
	r, _ := new(big.Rat).SetString(s)
	return r
}

// maxPlaces is beyond the digits of any value, on either side of the point.
const maxPlaces = 400

// round rounds half away from zero, or cuts, at a place after the point.
func round(number string, places int, cut bool) string {
	places = max(-maxPlaces, min(places, maxPlaces))
	shift := rational("1e" + strconv.Itoa(places))
	x := rational(number)
	if x.Mul(x, shift); !cut {
		x.Add(x, big.NewRat(int64(x.Sign()), 2))
	}
	x.SetInt(new(big.Int).Quo(x.Num(), x.Denom()))
	digits, _ := x.Quo(x, shift).FloatPrec()
	return x.FloatString(digits)
}

func widthBucket(args []string) (string, error) {
	x, low, high, count := rational(args[0]), rational(args[1]), rational(args[2]), int64(integer(args[3]))
	if count <= 0 {
		return "", sqlerr.New(sqlerr.InvalidArgumentForWidthBucket, "count must be greater than zero")
	} else if low.Cmp(high) == 0 {
		return "", sqlerr.New(sqlerr.InvalidArgumentForWidthBucket, "lower bound cannot equal upper bound")
	}
	share := x.Quo(x.Sub(x, low), high.Sub(high, low))
	switch {
	case share.Sign() < 0:
		return "0", nil
	case share.Cmp(big.NewRat(1, 1)) < 0:
		share.Mul(share, big.NewRat(count, 1))
		count = new(big.Int).Quo(share.Num(), share.Denom()).Int64()
	case count == math.MaxInt32:
		return "", sqlerr.New(sqlerr.NumericValueOutOfRange, "integer out of range")
	}
	return strconv.FormatInt(count+1, 10), nil
}
