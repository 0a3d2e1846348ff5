package dialect

import (
	"fmt"
	"strconv"

	"hyades/internal/lists"
	"hyades/internal/pgvalue"
	"hyades/internal/schema"
	"hyades/internal/sqlerr"
)

// A NUMERIC is exact, in a DECIMAL whose scale is worked out here, wherever
// PostgreSQL's result is exact. The engine raises an error if one overflows.
// Quotients, averages and roots are inexact, in a DOUBLE that is good for 15 digits.
const (
	// maxSafeScale is the most fractional digits that an exact result keeps when
	// its bound passes the engine's 38 digits. More would make overflow likely.
	maxSafeScale = 18
	// narrowDigits is the widest DECIMAL that the engine computes in 64 bits.
	narrowDigits = 18
	// rateRoom is the whole digits that such a product must have room for.
	rateRoom = 12
)

// ratio remembers a quotient's exact terms. Adding to it or scaling it is then
// done before the division, so that (a/b - 1) * 100 loses no digits.
type ratio struct{ top, bottom expr }

var integerDigits = map[schema.Kind]int{schema.Int2: 5, schema.Int4: 10, schema.Int8: 19}

// fitDecimal returns the DECIMAL for a result, or zero if it must be inexact.
func fitDecimal(whole, scale int) decimal {
	if whole+scale > schema.MaxPrecision && scale > maxSafeScale {
		return decimal{}
	}
	return exactType(whole, scale).held
}

func commonDecimal(list []expr) decimal {
	whole, scale := 0, 0
	for _, e := range list {
		if e.inexact() {
			return decimal{}
		}
		whole, scale = max(whole, e.held.whole()), max(scale, e.held.scale)
	}
	return fitDecimal(whole, scale)
}

// hold changes how a NUMERIC, or an array of them, is held. A smaller scale rounds half away from zero.
func (b *binder) hold(e expr, d decimal) expr {
	t := dataType{Type: e.bare().Type, held: d}
	switch {
	case e.held == d:
		return e
	case e.isNull():
		null := e.castTo(t)
		null.constant = e.constant
		return null
	case e.Array && e.parts != nil:
		return b.list(t, lists.Map(e.parts, func(c column) expr { return b.hold(c.expr, d) }))
	case e.Array:
		return b.mapArray(e, func(element expr) expr { return b.hold(element, d) })
	case e.constant != nil && !t.inexact():
		// One that overflows is left to fail when, and if, it is evaluated.
		limit := schema.Type{Kind: schema.Numeric, Precision: d.digits, Scale: d.scale}
		if digits, err := pgvalue.Canonical(limit, e.constant.text, pgvalue.Settings{}); err == nil {
			return exactConstant(digits, t)
		}
	}
	if e.inexact() {
		return b.roundInexact(e, t)
	}
	return e.castTo(t)
}

// roundInexact goes through the 15 good digits, because the DOUBLE nearest to
// 1.005 is below it. Printing them is slow, so that is kept for large values.
func (b *binder) roundInexact(e expr, t dataType) expr {
	scale := t.held.scale
	form := guarded(fmt.Sprintf("abs($1) >= 1e%d", t.held.whole()), sqlerr.NumericValueOutOfRange, "numeric field overflow",
		fmt.Sprintf("CAST(CAST(printf('%%.14e', $1) AS DECIMAL(38,%d)) AS %s)", scale, t.engine()))
	if scale < 15 {
		scaled := fmt.Sprintf("($1 * 1e%d)", scale)
		units := fmt.Sprintf("CAST(CAST(round(pg_snap(%s)) AS BIGINT) AS DECIMAL(16,0))", scaled)
		if scale > 0 {
			units += " * " + lastPlace(scale).sql
		}
		form = fmt.Sprintf("CASE WHEN abs%s < 1e15 THEN CAST(%s AS %s) ELSE %s END", scaled, units, t.engine(), form)
	}
	return b.expand(t, form, e)
}

// lastPlace returns 10^-scale.
func lastPlace(scale int) expr {
	return exactConstant(fmt.Sprintf("0.%0*d", scale, 1), exactType(0, scale))
}

// snapped rounds an inexact NUMERIC to its 15 good digits, before an operation
// in which the slightest error would show: a comparison, or floor.
func (b *binder) snapped(e expr) expr {
	switch {
	case !e.inexact() || e.constant != nil:
		return e
	case e.Array:
		return b.mapArray(e, b.snapped)
	case e.scalar != nil: // once, and so that the comparison can still be a join's condition
		return e.scalar.mapColumns(func(_ int, e expr) expr { return b.snapped(e) }).asScalar()
	}
	return b.expand(e.dataType, "pg_snap($1)", e)
}

func (b *binder) convertNumber(e expr, t dataType) expr {
	n, isInt := e.knownInt()
	switch {
	case e.isInteger() && isInt && (t.is(schema.Numeric) || coercionOf(e.dataType, t) == implicit):
		return b.read(strconv.Itoa(n), t)
	case e.isInteger() && t.is(schema.Numeric):
		return e.castTo(exactType(integerDigits[e.Kind], 0))
	case e.isFloat() && t.is(schema.Numeric):
		digits := map[schema.Kind]string{schema.Float4: "5", schema.Float8: "14"}[e.Kind]
		return b.expand(inexactType, guarded("NOT isfinite($1)", sqlerr.FeatureNotSupported,
			"NaN or infinity as a NUMERIC value is not supported", "CAST(printf('%."+digits+"e', $1) AS DOUBLE)"), e)
	case e.inexact() && t.isInteger():
		return typed(t, "round(%s)", b.snapped(e)).castTo(t)
	case e.is(schema.Numeric) && t.isFloat() && e.constant != nil:
		return b.read(e.constant.text, t)
	case (e.inexact() || e.is(schema.Float8)) && t.is(schema.Float4):
		return typed(t, "pg_real(%s)", e).castTo(t)
	case e.inexact() && t.is(schema.Float8):
		return e.with(t, e.sql)
	}
	return e.castTo(t)
}

func (b *binder) approximate(e expr) expr { return b.hold(e, decimal{}) }

var inexactSums = map[string]string{"+": "pg_add_inexact($1, $2)", "-": "pg_add_inexact($1, -($2))"}

// add is + or - on NUMERIC.
func (b *binder) add(op string, x, y expr) expr {
	if r := b.addToRatio(op, x, y); r != nil {
		return b.divide(r.top, r.bottom)
	}
	d := commonDecimal([]expr{x, y})
	if d.digits == 0 {
		return b.expand(inexactType, inexactSums[op], b.approximate(x), b.approximate(y))
	}
	sum := typed(exactType(d.whole()+1, d.scale), "(%s "+op+" %s)", b.hold(x, d), b.hold(y, d))
	one, _ := x.knownInt()
	sum.rate = one == 1
	return sum
}

// addToRatio returns x op y as one fraction, if one is a ratio and the other exact.
func (b *binder) addToRatio(op string, x, y expr) *ratio {
	r, other := x.ratio, &y
	if r == nil {
		r, other = y.ratio, &x
	}
	if r == nil || !r.bottom.repeatable() || !smallFactor(*other) || r.bottom.held.scale+other.held.scale > maxSafeScale {
		return nil
	}
	*other = b.multiply(*other, r.bottom)
	if other == &y {
		x = r.top
	} else {
		y = r.top
	}
	if top := b.add(op, x, y); !top.inexact() {
		return &ratio{top, r.bottom}
	}
	return nil
}

// smallFactor reports whether multiplying a ratio's term by e is unlikely to overflow where the quotient would not.
func smallFactor(e expr) bool { return !e.inexact() && e.held.digits <= narrowDigits }

func (b *binder) multiply(x, y expr) expr {
	if y.ratio != nil {
		x, y = y, x
	}
	if r := x.ratio; r != nil && smallFactor(y) && r.top.held.scale+y.held.scale <= maxSafeScale {
		return b.divide(b.multiply(r.top, y), r.bottom)
	}
	d := fitDecimal(x.held.whole()+y.held.whole(), x.held.scale+y.held.scale)
	if x.inexact() || y.inexact() || d.digits == 0 {
		return typed(inexactType, "pg_multiply(%s, %s)", b.approximate(x), b.approximate(y))
	}
	t := dataType{Type: schema.Of(schema.Numeric), held: d}
	if d.digits > narrowDigits && max(x.held.digits, y.held.digits) <= narrowDigits {
		// The engine would multiply these in 64 bits, three times as fast, and fail on
		// overflow. That is left to it for amount * (1 - rate), which stays near the amount.
		if (x.rate || y.rate) && narrowDigits-d.scale >= rateRoom {
			t.held.digits = narrowDigits
		} else {
			x = b.hold(x, decimal{narrowDigits + 1, x.held.scale})
		}
	}
	return typed(t, "(%s * %s)", x, y)
}

func (b *binder) divide(x, y expr) expr {
	if r := x.ratio; r != nil && smallFactor(y) && r.bottom.held.scale+y.held.scale <= maxSafeScale {
		return b.divide(r.top, b.multiply(r.bottom, y))
	}
	quotient := typed(inexactType, "pg_divide(%s, %s)", b.approximate(x), b.approximate(y))
	if !x.inexact() && !y.inexact() {
		quotient.ratio = &ratio{x, y}
	}
	return quotient
}

func (b *binder) remainder(x, y expr) expr {
	if r := x.ratio; r != nil && r.bottom.repeatable() && smallFactor(y) && r.bottom.held.scale+y.held.scale <= maxSafeScale {
		return b.divide(b.remainder(r.top, b.multiply(r.bottom, y)), r.bottom)
	}
	args, t := b.unifyAs(inexactType, []expr{x, y})
	if t.inexact() { // its good digits would be the ones that cancel
		b.unsupported("a remainder of NUMERIC values that are inexact and not rounded")
	}
	return typed(t, "(%s %% %s)", args...)
}

// wholeQuotient is div(x, y).
func (b *binder) wholeQuotient(x, y expr) expr {
	args, t := b.unifyAs(inexactType, []expr{x, y})
	if t.inexact() || t.held.scale > maxSafeScale {
		return b.roundTo("trunc", b.divide(x, y), 0)
	}
	unscaled := fmt.Sprintf("CAST(CAST(%%s AS DECIMAL(38,%d)) * 1%0*d AS HUGEINT)", t.held.scale, t.held.scale+1, 0)
	return typed(t, "("+unscaled+" // "+unscaled+")", args...).castTo(exactType(schema.MaxPrecision, 0))
}

// roundTo is round, trunc, floor or ceil, at a place that is known now. Only the first two take a place other than 0.
func (b *binder) roundTo(how string, e expr, places int) expr {
	places = max(places, -schema.MaxPrecision)
	if places > maxSafeScale && (e.inexact() || e.held.whole()+places > schema.MaxPrecision) && places >= e.held.scale {
		return e // more places than it has
	}
	scale := max(places, 0)
	if e.inexact() {
		if how == "round" && places >= 0 {
			return b.hold(e, decimal{schema.MaxPrecision, places})
		}
		if places != 0 {
			e = typed(inexactType, "(%s * 1e"+strconv.Itoa(places)+")", e)
		}
		e = typed(inexactType, how+"(%s)", b.snapped(e))
		if places != 0 {
			e = typed(inexactType, "(%s / 1e"+strconv.Itoa(places)+")", e)
		}
		return b.hold(e, decimal{schema.MaxPrecision, scale})
	}
	t := exactType(e.held.whole()+1, scale)
	switch {
	case places >= e.held.scale:
		return b.hold(e, exactType(e.held.whole(), scale).held)
	case places == 0:
		return typed(t, how+"(%s)", e).castTo(t)
	}
	return typed(t, how+"(%s, %s)", b.hold(e, exactType(e.held.whole()+1, e.held.scale).held), integer(places)).castTo(t)
}

// roundAt is round or trunc at any place.
func (b *binder) roundAt(how string, e, places expr) expr {
	if n, ok := places.knownInt(); ok {
		return b.roundTo(how, e, n)
	}
	t := e.dataType
	if !t.inexact() {
		t = exactType(t.held.whole()+1, t.held.scale)
	}
	return typed(t, "pg_round(%s, %s, %s)", b.printed(e), places.castTo(textType), text(how)).castTo(t)
}
