package bind

import (
	"strconv"
	"strings"

	"hyades/internal/base/numeric"
	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

// Sums, averages and variances of exact numbers are made of the engine's own sums and counts,
// which can be split among nodes and used as windows. Go computes only the last step, for each group.

// maxRowDigits is how many digits a sum may have beyond its terms. No query reads 10^12 rows.
const maxRowDigits = 12

// terms is the values of an aggregate's argument, in one group or frame.
type terms struct {
	// x stands for one of them.
	x expr
	// over applies one of the engine's aggregates to a function of them.
	over func(t dataType, function string, of func(x expr) expr) expr
}

func itself(x expr) expr { return x }

// writesOnce reports whether a call's argument must not be repeated.
func (c *call) writesOnce() bool { return c.volatile || c.args[0].hasLongSubquery() }

// hasLongSubquery reports whether e may hold an aggregate that has repeated its own argument, and so on for each level.
func (e expr) hasLongSubquery() bool {
	const long = 2000
	return !e.movable && e.size() > long
}

// withTerms gives build the values of a call's argument. If build looks at them in several ways, and
// the argument is DISTINCT or cannot be repeated, the values are first collected in a list.
func (b *binder) withTerms(c *call, x expr, severalWays bool, build func(terms) expr) expr {
	if !severalWays || !c.distinct && !c.writesOnce() {
		return build(terms{x, func(t dataType, function string, of func(expr) expr) expr { return c.over(t, function, of(x)) }})
	}
	return b.share([]expr{c.over(x.array(), "list", x)}, func(list []expr) expr {
		return build(terms{x, func(t dataType, function string, of func(expr) expr) expr {
			return typed(t, "list_aggregate($1, '"+function+"')", b.mapArray(list[0], of))
		}})
	})
}

// sumType returns that of a sum of some integers or NUMERIC values.
func (b *binder) sumType(x expr) dataType {
	if x.isInteger() {
		return exactType(schema.MaxPrecision, 0)
	}
	if x.wide() || b.fit(x.held.whole()+maxRowDigits, x.held.scale).wide() {
		return resultOf(wideType, x)
	}
	return resultOf(exactType(schema.MaxPrecision, x.held.scale), x)
}

// total adds up a function of some terms.
func (b *binder) total(values terms, of func(expr) expr) expr {
	term := of(values.x)
	t := b.sumType(term)
	switch {
	case term.isInteger():
		return values.over(int8Type, "sum", of).castTo(t)
	case !t.wide():
		return values.over(t, "sum", of)
	}
	part := func(aggregate, function string) expr {
		return values.over(int8Type, aggregate, func(x expr) expr { return named(textType, function, operand(of(x))) }).castTo(textType)
	}
	parts := []expr{part("max", "pg_numeric_scale")}
	for i := range numeric.Limbs {
		parts = append(parts, part("sum", "pg_numeric_limb"+strconv.Itoa(i)))
	}
	long := typed(textType, "COALESCE($1, '')", part("group_concat", "pg_numeric_long"))
	return named(t, "pg_numeric_sum", append(parts, long)...)
}

// rescaled gives a sum of powers of a call's argument the scale that DISTINCT has taken from that.
func (b *binder) rescaled(c *call, sum expr, power int) expr {
	if !c.original.wide() || c.writesOnce() {
		return sum
	}
	scale := c.over(int8Type, "max", named(int8Type, "pg_numeric_scale", c.original))
	return b.computed("rescale", sum, called(int8Type, tree.Multiply, scale, integer(power)))
}

// sumOfQuotients adds up quotients such as cents / 100.0 by adding their dividends, if a call's argument is
// one. That is right if none is rounded: the divisor must have an exact reciprocal, and the rest is assumed.
func (b *binder) sumOfQuotients(c *call) (expr, bool) {
	d := c.args[0].division
	if d == nil || c.distinct || c.writesOnce() || b.sumType(d.dividend).wide() {
		return expr{}, false
	}
	digits, _ := d.divisor.known()
	divisor, err := numeric.Parse(digits)
	if err != nil {
		return expr{}, false
	}
	one := numeric.FromInt(1)
	reciprocal, err := one.Div(divisor)
	reciprocal = reciprocal.Trim()
	if err != nil || reciprocal.Mul(divisor).Cmp(one) != 0 || d.dividend.held.scale+reciprocal.Scale() > maxSettledPlaces || !b.assumeFits() {
		return expr{}, false
	}
	x := d.dividend
	size := named(x.dataType, "abs", x)
	least := c.over(x.dataType, "min", size)
	leastButZero := called(x.dataType, tree.Coalesce, c.over(x.dataType, "min", typed(x.dataType, "NULLIF($1, 0)", size)), least)
	return b.computed("quotients", b.number(reciprocal.String()), d.divisor, c.over(x.dataType, "sum", x), c.over(x.dataType, "max", size), least, leastButZero), true
}

func sumExact(b *binder, c *call) expr {
	if sum, ok := b.sumOfQuotients(c); ok {
		return sum
	}
	x := c.args[0]
	return b.withTerms(c, x, b.sumType(x).wide(), func(values terms) expr { return b.rescaled(c, b.total(values, itself), 1) })
}

func averageExact(b *binder, c *call) expr {
	x := c.args[0]
	if sum, ok := b.sumOfQuotients(c); ok {
		return b.divide(sum, c.over(int8Type, "count", x.division.dividend))
	}
	return b.withTerms(c, x, c.writesOnce() || b.sumType(x).wide(), func(values terms) expr {
		return b.divide(b.rescaled(c, b.total(values, itself), 1), values.over(int8Type, "count", itself))
	})
}

// spreadExact is a variance or a deviation.
func spreadExact(b *binder, c *call) expr {
	return b.withTerms(c, b.convert(c.args[0], wideType), true, func(values terms) expr {
		count := values.over(int8Type, "count", itself)
		degrees := count
		if !strings.HasSuffix(c.name, "_pop") {
			degrees = typed(int8Type, "NULLIF($1 - 1, 0)", count)
		}
		sum := b.total(values, itself)
		squares := b.total(values, func(x expr) expr {
			if x.wide() {
				return named(x.bare(), "pg_numeric_square", x)
			}
			return b.multiply(x, x)
		})
		name := "variance"
		if strings.HasPrefix(c.name, "stddev") {
			name = "stddev"
		}
		return b.scaled(name, count, degrees, b.rescaled(c, sum, 1), b.rescaled(c, squares, 2))
	})
}

// twiceMedian adds the two middle values, which middle gives for a fraction. One below zero counts from the other end.
func (b *binder) twiceMedian(middle func(fraction expr) expr) expr {
	return b.add("+", middle(b.number("0.5")), middle(b.number("-0.5")))
}

func medianExact(b *binder, c *call) expr {
	x := c.args[0]
	twice := b.twiceMedian(func(fraction expr) expr { return c.over(x.bare(), "quantile_disc", x, fraction) })
	return unpadded(b.computed("trim", b.multiply(twice, b.number("0.5"))))
}

// madExact is the median distance from the median. The distances are doubled, which keeps their scale.
func madExact(b *binder, c *call) expr {
	twiceMedianOf := func(list expr) expr {
		return b.share([]expr{list}, func(a []expr) expr {
			return b.twiceMedian(func(fraction expr) expr {
				return typed(list.element(), "list_aggregate($1, 'quantile_disc', $2)", a[0], fraction)
			})
		})
	}
	x := c.args[0]
	return b.share([]expr{c.over(x.bare().array(), "list", x)}, func(list []expr) expr {
		center := twiceMedianOf(list[0])
		center.movable = false // or it could be computed again for each element
		fourfold := b.share([]expr{center}, func(center []expr) expr {
			return twiceMedianOf(b.mapArray(list[0], func(e expr) expr {
				return b.signed("abs", "abs($1)", b.add("-", b.add("+", e, e), center[0]))
			}))
		})
		return unpadded(b.computed("trim", b.multiply(fourfold, b.number("0.25"))))
	})
}
