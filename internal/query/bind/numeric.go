package bind

import (
	"fmt"
	"slices"
	"strings"

	"hyades/internal/base/lists"
	"hyades/internal/base/numeric"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
)

// A NUMERIC is always exact, and is held in one of two ways.
//
//   - Fixed: in a DECIMAL whose digits and scale are worked out here. The engine computes with it.
//   - Wide: as text in package numeric's form, of any size and with a scale for each value. The engine
//     sorts and compares it, and functions in Go compute with it. A quotient is wide.
//
// Types seldom prove that a result fits in a DECIMAL, though it nearly always does. So a statement is
// first translated on two assumptions, either of which raises 22003 as it runs if it does not hold.
// The executor then runs Query.Fallback, which assumes nothing.
//
//   - A sum or a product fits. The engine checks that.
//   - It does no harm to pad values of several scales to one, as a CASE must if it is to be fixed.
//     That could only add digits to a quotient or the like, whose function checks it.

// caution is how little a translation may assume.
type caution int

const (
	assumeBoth caution = iota
	keepScales         // nothing is padded
	assumeNothing
)

const (
	// maxAssumedScale is the most places that a fixed result has if it may not fit. More would make overflow likely.
	maxAssumedScale = 18
	// narrowDigits is the widest DECIMAL that the engine computes in 64 bits.
	narrowDigits = 18
	// rateRoom is the whole digits that such a product must have room for.
	rateRoom = 12
)

var integerDigits = map[schema.Kind]int{schema.Int2: 5, schema.Int4: 10, schema.Int8: 19}

// assumeFits reports whether the translation may count on a result's fitting, and notes that it does.
func (b *binder) assumeFits() bool {
	may := b.caution < assumeNothing
	b.assumed = b.assumed || may
	return may
}

// fit returns the type for a result that has at most so many digits before the point and after it.
func (b *binder) fit(whole, scale int) dataType {
	if whole+scale <= schema.MaxPrecision || scale <= maxAssumedScale && b.assumeFits() {
		return exactType(whole, scale)
	}
	return wideType
}

// extent returns the most digits that any of some fixed values has in each part.
func extent(list []expr) (whole, scale int) {
	for _, e := range list {
		whole, scale = max(whole, e.held.whole()), max(scale, e.held.scale)
	}
	return whole, scale
}

func anyWide(list ...expr) bool { return slices.ContainsFunc(list, expr.wide) }

func anyPadded(list ...expr) bool {
	return slices.ContainsFunc(list, func(e expr) bool { return e.zeroPadded })
}

// commonType returns one that holds all of some values, though perhaps not their scales.
func (b *binder) commonType(list ...expr) dataType {
	if anyWide(list...) {
		return wideType
	}
	return b.fit(extent(list))
}

// holdAlike gives one type to the values that a construct chooses among.
func (b *binder) holdAlike(t dataType, list []expr) dataType {
	_, scale := extent(list)
	uneven := slices.ContainsFunc(list, func(e expr) bool { return e.held.scale != scale && !e.isNull() })
	switch {
	case t.Precision > 0:
	case uneven && b.caution >= keepScales:
		t.held = decimal{}
	default:
		t.held = b.commonType(list...).held
	}
	t.zeroPadded = anyPadded(list...) || uneven && !t.wide()
	for i, e := range list {
		list[i] = b.hold(e, t.held)
		list[i].zeroPadded = t.zeroPadded
	}
	return t
}

// hold changes how a NUMERIC, or an array of them, is held. A smaller scale rounds half away from zero.
func (b *binder) hold(e expr, d decimal) expr {
	t := dataType{Type: e.bare().Type, held: d, zeroPadded: e.zeroPadded}
	switch {
	case e.held == d:
		return e
	case e.isNull():
		return nullOf(t)
	case e.Array && e.parts != nil:
		return b.list(t, lists.Map(e.parts, func(c column) expr { return b.hold(c.expr, d) }))
	case e.Array:
		return b.mapArray(e, func(element expr) expr { return b.hold(element, d) })
	case e.constant != nil:
		held := b.compute("hold", t, e, func(b *binder, digits string) expr { return b.heldConstant(digits, t) })
		if held.node != nil { // one that overflows is left to fail when, and if, it is evaluated
			return held
		}
	}
	switch {
	case t.wide():
		return named(t, "pg_numeric_wide", operand(e))
	case e.wide():
		return b.parsed(digitsOf(e), t)
	}
	return e.castTo(t)
}

// heldConstant makes a constant of some digits, held as t says. It has no node if they do not fit.
func (b *binder) heldConstant(digits string, t dataType) expr {
	if t.wide() {
		return b.wideConstant(digits, t)
	}
	rounded, err := pgvalue.CanonicalNumeric(schema.Type{Kind: schema.Numeric, Precision: t.held.digits, Scale: t.held.scale}, digits)
	if err != nil {
		return expr{}
	}
	return exactConstant(rounded, t)
}

func (b *binder) wideConstant(digits string, t dataType) expr {
	x, err := numeric.Parse(digits)
	b.must(err)
	return constantOf(t, digits, x.Wide())
}

// operand spells a NUMERIC or an integer for a function in Go.
func operand(e expr) expr {
	if digits, ok := e.known(); ok {
		return text(digits)
	}
	if e.wide() {
		return e.as(textType)
	}
	return e.castTo(textType)
}

// digitsOf returns the plain decimal text of a NUMERIC.
func digitsOf(e expr) expr {
	switch {
	case e.wide():
		return named(textType, "pg_numeric_text", e)
	case e.held.whole() > 0:
		return e.castTo(textType)
	}
	return typed(textType, "pg_numeric_text(pg_numeric_wide($1))", operand(e)) // the engine leaves out the first zero
}

// computed calls one of the functions in Go that give a NUMERIC. Constants give a constant, which may be fixed.
func (b *binder) computed(name string, args ...expr) expr {
	name = "pg_numeric_" + name
	t := wideType
	t.zeroPadded = anyPadded(args...)
	if !t.zeroPadded && !slices.ContainsFunc(args, func(e expr) bool { return e.constant == nil || e.isNull() }) {
		// One that fails is left to do so when, and if, it is evaluated.
		result, _, err := Functions[name].Evaluate(b.account, lists.Map(args, func(e expr) string {
			digits, _ := e.known()
			return digits
		}))
		if err == nil {
			b.spend(nodeWork * len(result))
			return b.number(string(numeric.AppendPlain(nil, result)))
		}
	}
	return named(t, name, lists.Map(args, operand)...)
}

// scaled is computed for a result whose number of digits depends on its operands' scales.
func (b *binder) scaled(name string, args ...expr) expr {
	if anyPadded(args...) {
		b.assumed = true
		name += "_padded"
	}
	result := b.computed(name, args...)
	result.zeroPadded = false
	return result
}

// numberKey returns the form of a NUMERIC, or an array of them, in which equal values are the same.
func (b *binder) numberKey(e expr) expr {
	if !e.wide() || e.isNull() {
		return e
	}
	switch digits, isKnown := e.known(); {
	case e.Array:
		return b.mapArray(e, b.numberKey)
	case isKnown:
		x, err := numeric.Parse(digits)
		b.must(err)
		return b.wideConstant(x.Trim().String(), e.dataType)
	}
	return called(e.dataType, trimSpaces, e)
}

// comparable holds NUMERIC values so that the engine can compare the first with each of the others.
// If every comparison has a fixed side, as x > avg(y) does, that side is not converted in Go for each row.
func (b *binder) comparable(list []expr) []expr {
	fixed := slices.DeleteFunc(slices.Clone(list), expr.wide)
	whole, scale := extent(fixed)
	t := wideType
	switch hasRows := slices.ContainsFunc(fixed, func(e expr) bool { return e.constant == nil }); {
	case len(fixed) == len(list):
		t = b.fit(whole, scale)
	case hasRows && !list[0].Array && (!list[0].wide() || len(fixed) == len(list)-1):
		t = b.fit(whole, scale+1)
	}
	return lists.Map(list, func(e expr) expr {
		if e.wide() && !t.wide() {
			return b.placedAmong(e, t)
		}
		return b.hold(e, t.held)
	})
}

// placedAmong returns a value of type t that compares as e does with every one that ends in zero.
func (b *binder) placedAmong(e expr, t dataType) expr {
	if e.scalar != nil { // once, and so that the comparison can still be a join's condition
		return e.scalar.mapColumns(func(_ int, e expr) expr { return b.placedAmong(e, t) }).asScalar()
	}
	return named(t, "pg_numeric_between", e, operand(integer(t.held.digits)), operand(integer(t.held.scale))).castTo(t)
}

func (b *binder) convertNumber(e expr, t dataType) expr {
	switch {
	case e.isInteger() && e.constant != nil && (t.is(schema.Numeric) || coercionOf(e.dataType, t) == implicit):
		return b.reread(e, t)
	case e.isInteger() && t.is(schema.Numeric):
		return e.castTo(exactType(integerDigits[e.Kind], 0))
	case e.isFloat() && t.is(schema.Numeric):
		converted := b.floatDigits(e)
		if e.is(schema.Float8) {
			converted.estimate = &estimate{[]expr{e}, func(a []expr) (near, exact expr) { return a[0], b.floatDigits(a[0]) }}
		}
		return converted
	case e.wide() && t.isInteger():
		return b.parsed(digitsOf(b.roundTo("round", e, 0)), t)
	case e.is(schema.Numeric) && t.isFloat():
		return b.floatOf(e, t)
	case e.is(schema.Float8) && t.is(schema.Float4):
		return named(t, "pg_real", e).castTo(t)
	}
	return e.castTo(t)
}

// floatOf returns the float nearest to a NUMERIC. The engine's cast divides two floats, and so is right only if both are exact.
func (b *binder) floatOf(e expr, t dataType) expr {
	exactDigits := map[schema.Kind]int{schema.Float4: 7, schema.Float8: 15}[t.Kind]
	switch {
	case e.constant != nil:
		return b.reread(e, t)
	case e.wide():
		return b.parsed(digitsOf(e), t)
	case e.held.digits <= exactDigits:
		return e.castTo(t)
	case e.held.scale >= exactDigits:
		return e.castTo(textType).castTo(t)
	}
	limit := b.hold(b.number(fmt.Sprintf("1%0*d", exactDigits-e.held.scale, 0)), e.held)
	return b.expand(t, fmt.Sprintf("CASE WHEN abs($1) < $2 THEN CAST($1 AS %s) ELSE CAST(CAST($1 AS VARCHAR) AS %[1]s) END", t.tree()), e, limit)
}

// floatDigits returns the NUMERIC of as many of a float's digits as are surely right.
func (b *binder) floatDigits(e expr) expr {
	digits := map[schema.Kind]string{schema.Float4: "6", schema.Float8: "15"}[e.Kind]
	return b.parsed(b.expand(textType, guarded("NOT isfinite($1)", sqlerr.FeatureNotSupported,
		"NaN or infinity as a NUMERIC value is not supported", "printf('%."+digits+"g', $1)"), e), wideType)
}

// limited rounds a NUMERIC to a type's scale, and fails if it has too many digits for that.
func (b *binder) limited(e expr, t dataType) expr {
	switch {
	case t.wide() && !e.isNull():
		return b.parsed(digitsOf(e), t)
	case e.estimate != nil && t.Scale <= maxSettledPlaces:
		return b.roundEstimated(e, t)
	case e.held == t.held && t.Precision == schema.MaxPrecision && e.constant == nil: // the engine lets a sum use all of its 128 bits
		largest := b.number(strings.Repeat("9", t.held.whole()) + "." + strings.Repeat("9", t.Scale))
		return b.expand(t, guarded("abs($1) > $2", sqlerr.NumericValueOutOfRange, "numeric field overflow", "$1"), e, largest)
	}
	return b.hold(e, t.held)
}

// lastPlace returns 10^-scale.
func lastPlace(scale int) expr {
	return exactConstant(numeric.FromInt(1).Shift(-scale).String(), exactType(max(1-scale, 0), scale))
}
