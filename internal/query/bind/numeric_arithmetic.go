package bind

import (
	"fmt"

	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

// Each operation here is the engine's own on fixed values, and otherwise a function in Go. See numeric.go.

// resultOf returns t as the type of an exact operation's result.
func resultOf(t dataType, operands ...expr) dataType {
	t.zeroPadded = anyPadded(operands...)
	return t
}

var sumNames = map[string]string{"+": "add", "-": "subtract"}

// add is + or - on NUMERIC.
func (b *binder) add(op string, x, y expr) expr {
	whole, scale := extent([]expr{x, y})
	t := wideType
	if !anyWide(x, y) {
		t = b.fit(whole+1, scale)
	}
	if t.wide() {
		return b.computed(sumNames[op], x, y)
	}
	d := exactType(whole, scale).held
	if d.digits == narrowDigits && !b.assumeFits() { // the engine would stay in 64 bits
		d = t.held
	}
	sum := called(resultOf(t, x, y), arithmetic[op], b.hold(x, d), b.hold(y, d))
	one, _ := x.knownInt()
	sum.rate = one == 1
	return sum
}

func (b *binder) multiply(x, y expr) expr {
	t := wideType
	if !anyWide(x, y) {
		t = b.fit(x.held.whole()+y.held.whole(), x.held.scale+y.held.scale)
	}
	if t.wide() {
		return estimated(b.computed("multiply", x, y), x, y, "($1 * $2)", b.multiply)
	}
	if t.held.digits > narrowDigits && max(x.held.digits, y.held.digits) <= narrowDigits {
		// The engine would multiply these in 64 bits, three times as fast, and fail on
		// overflow. That is left to it for amount * (1 - rate), which stays near the amount.
		if (x.rate || y.rate) && narrowDigits-t.held.scale >= rateRoom && b.assumeFits() {
			t.held.digits = narrowDigits
		} else {
			x = b.hold(x, decimal{narrowDigits + 1, x.held.scale})
		}
	}
	return called(resultOf(t, x, y), tree.Multiply, x, y)
}

type division struct{ dividend, divisor expr }

func (b *binder) divide(x, y expr) expr {
	quotient := estimated(b.scaled("divide", x, y), x, y, "($1 / NULLIF($2, 0))", b.divide)
	if quotient.constant == nil && !anyWide(x, y) && !anyPadded(x, y) {
		quotient.division = &division{x, y}
	}
	return quotient
}

func (b *binder) remainder(x, y expr) expr {
	t := b.commonType(x, y)
	if t.wide() {
		return b.computed("mod", x, y)
	}
	return typed(resultOf(t, x, y), "($1 % $2)", b.hold(x, t.held), b.hold(y, t.held))
}

// wholeQuotient is div(x, y).
func (b *binder) wholeQuotient(x, y expr) expr {
	whole, scale := extent([]expr{x, y})
	if anyWide(x, y) || whole+2*scale >= schema.MaxPrecision {
		return unpadded(b.computed("div", x, y))
	}
	unscaled := fmt.Sprintf("CAST(CAST($1 AS DECIMAL(38,%d)) * 1%0*d AS HUGEINT)", scale, scale, 0)
	if scale == 0 {
		unscaled = "CAST($1 AS HUGEINT)"
	}
	return typed(int8Type, "($1 // $2)", typed(int8Type, unscaled, x), typed(int8Type, unscaled, y)).castTo(exactType(whole+scale, 0))
}

// unpadded marks a result whose scale does not come from its operands'.
func unpadded(e expr) expr {
	e.zeroPadded = false
	return e
}

// signed is the negation or the absolute value of e, by its name in Go and the engine's template.
func (b *binder) signed(name, template string, e expr) expr {
	if e.wide() {
		return b.computed(name, e)
	}
	return typed(e.bare(), template, e)
}

func (b *binder) sign(e expr) expr {
	if !e.wide() {
		return named(int4Type, "sign", e).castTo(exactType(1, 0))
	}
	zero := b.wideConstant("0", wideType)
	return b.expand(int4Type, "(CAST($1 > $2 AS INTEGER) - CAST($1 < $2 AS INTEGER))", b.numberKey(e), zero).castTo(exactType(1, 0))
}

// roundTo is round, trunc, floor or ceil, at a place that is known now. Only the first two take a place other than 0.
func (b *binder) roundTo(how string, e expr, places int) expr {
	inGo := func(e expr) expr { return unpadded(b.computed(how, e, integer(places))) }
	whole := e.held.whole()
	switch {
	case e.estimate != nil && how == "round" && 0 <= places && places <= maxSettledPlaces && b.assumeFits():
		return b.roundEstimated(e, exactType(schema.MaxPrecision, places))
	case e.wide():
		return inGo(e)
	case places >= e.held.scale:
		if t := b.fit(whole, places); !t.wide() {
			return unpadded(b.hold(e, t.held))
		}
		return inGo(e)
	case places < -whole || places < 0 && e.held.digits == schema.MaxPrecision:
		// Without a digit to spare the engine gives zero, even for NULL.
		return inGo(e)
	}
	t := exactType(whole+1, max(places, 0))
	if places == 0 {
		return named(t, how, e).castTo(t)
	}
	return named(t, how, b.hold(e, exactType(whole+1, e.held.scale).held), integer(places)).castTo(t)
}

// roundAt is round or trunc at any place.
func (b *binder) roundAt(how string, e, places expr) expr {
	if n, ok := places.knownInt(); ok {
		return b.roundTo(how, e, n)
	}
	return unpadded(b.computed(how, e, places))
}

// scaleOf is scale(e).
func (b *binder) scaleOf(e expr) expr {
	b.showScales(e)
	return named(int8Type, "pg_numeric_scale", operand(e)).castTo(int4Type)
}

// showScales notes that the scales of e's values will be seen or kept, so that they must not be padded.
func (b *binder) showScales(e expr) { b.paddingShows = b.paddingShows || e.zeroPadded }
