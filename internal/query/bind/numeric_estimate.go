package bind

import (
	"fmt"
	"slices"

	"hyades/internal/base/schema"
)

// A quotient in Go takes a hundred times as long as one of floats, and most are only rounded or compared
// with a constant. The float settles those unless it is very close to the line. Only then is Go called.

// estimate is how a wide NUMERIC was made, if a float can be had that is within 1e-14 of it, relatively.
type estimate struct {
	args []expr
	// from returns that float, or NULL, and the exact value, given forms of args that it may repeat.
	from func(args []expr) (near, exact expr)
}

const (
	// maxEstimateArgs bounds the steps at which an estimate gathers error.
	maxEstimateArgs = 4
	// An estimate is rounded only to settledDigits in all, which leaves an error under a thousandth of the last.
	settledDigits = 11
	// maxSettledPlaces keeps such a number in 64 bits.
	maxSettledPlaces = 6
)

// estimateOf returns that of a factor that has one or is fixed, and otherwise nil.
func estimateOf(e expr) *estimate {
	switch {
	case !e.wide():
		return &estimate{[]expr{e}, func(a []expr) (near, exact expr) { return a[0].castTo(float8Type), a[0] }}
	case e.estimate == nil || len(e.estimate.args) > 1:
		return e.estimate
	}
	// It was a float, whose size must be such that no product of maxEstimateArgs overflows or underflows.
	return &estimate{e.estimate.args, func(a []expr) (near, exact expr) {
		near, exact = e.estimate.from(a)
		return typed(float8Type, "CASE WHEN abs($1) BETWEEN 1e-70 AND 1e70 OR $1 = 0 THEN $1 END", near), exact
	}}
}

// estimated gives a wide product or quotient an estimate, if its operands have them.
// The template computes it from their floats, and op the exact value.
func estimated(result, x, y expr, template string, op func(x, y expr) expr) expr {
	left, right := estimateOf(x), estimateOf(y)
	if result.constant != nil || left == nil || right == nil || len(left.args)+len(right.args) > maxEstimateArgs {
		return result
	}
	result.estimate = &estimate{slices.Concat(left.args, right.args), func(a []expr) (near, exact expr) {
		nearX, exactX := left.from(a[:len(left.args)])
		nearY, exactY := right.from(a[len(left.args):])
		return typed(float8Type, template, nearX, nearY), op(exactX, exactY)
	}}
	return result
}

// roundEstimated rounds a value that has an estimate to a fixed type's scale.
func (b *binder) roundEstimated(e expr, t dataType) expr {
	return b.share(e.estimate.args, func(a []expr) expr {
		near, exact := e.estimate.from(a)
		shifted := typed(float8Type, fmt.Sprintf("($1 * 1e%d)", t.held.scale), near)
		units := typed(t, "CAST(round($1) AS BIGINT)", shifted).castTo(exactType(settledDigits+1, 0))
		quick := b.hold(b.multiply(units, lastPlace(t.held.scale)), t.held)
		settled := fmt.Sprintf("abs($1) < 1e%d AND abs($1 - round($1)) < 0.499", settledDigits)
		return typed(t, "CASE WHEN "+settled+" THEN $2 ELSE $3 END", shifted, quick, b.hold(exact, t.held))
	})
}

// compareEstimated is x op y, if x has an estimate and y is a fixed constant.
func (b *binder) compareEstimated(op string, x, y expr) (expr, bool) {
	if x.estimate == nil || y.constant == nil || y.wide() || !y.isInteger() && !y.is(schema.Numeric) {
		return expr{}, false
	}
	return b.share(x.estimate.args, func(a []expr) expr {
		near, exact := x.estimate.from(a)
		exact.estimate = nil
		return typed(boolType, "CASE WHEN abs($1 - $2) > 1e-13 * abs($2) THEN $1 "+op+" $2 ELSE $3 END",
			near, b.convert(y, float8Type), b.compare(op, exact, y))
	}), true
}
