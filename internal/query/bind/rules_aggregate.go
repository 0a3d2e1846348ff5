package bind

import (
	"strconv"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
)

func init() { defineSums(); defineCollectors(); defineOrderedSets(); defineWindows() }

func defineSums() {
	engineAggregate(aggregateRule, "count() int8")
	engineAggregate(aggregateRule, "count(any) int8")
	sumIntegers := func(_ *binder, c *call) expr { return c.over(int8Type, "sum", c.args...).castTo(int8Type) }
	customAggregate(aggregateRule, "sum(int2)", sumIntegers)
	customAggregate(aggregateRule, "sum(int4)", sumIntegers)
	customAggregate(aggregateRule, "sum avg(FLOAT)", sumFloats)
	customAggregate(aggregateRule, "sum(int8)", sumExact)
	customAggregate(aggregateRule, "sum(numeric)", sumExact)
	customAggregate(aggregateRule, "avg(INT)", averageExact)
	customAggregate(aggregateRule, "avg(numeric)", averageExact)
	customAggregate(aggregateRule, "sum avg(interval)", sumIntervals)

	const spreads = "stddev stddev_samp stddev_pop variance var_samp var_pop"
	customAggregate(aggregateRule, spreads+"(INT)", spreadExact)
	customAggregate(aggregateRule, spreads+"(numeric)", spreadExact)
	customAggregate(aggregateRule, "bool_and every(bool)", func(_ *binder, c *call) expr {
		return c.over(boolType, "bool_and", c.args...)
	})
	engineAggregate(aggregateRule, "bool_or(bool) bool")
	engineAggregate(aggregateRule, "bit_and bit_or bit_xor(INT) INT")
	customAggregate(aggregateRule, "min max(T)", func(b *binder, c *call) expr {
		x := c.args[0]
		if x.is(schema.Bool, schema.UUID, schema.JSON, schema.JSONB) {
			b.noRule(c.name, c.written, false, false)
		}
		b.sortKey(x)
		if x.is(schema.Varchar) {
			x.dataType = textType
		}
		if x.is(schema.Char) && x.pad == ownPadding && !c.volatile {
			return c.over(x.dataType, "arg_"+c.name, x, b.sortKey(x))
		}
		if x.Array && !x.movable { // the engine's own fails on a subquery
			return typed(x.dataType, "list_aggregate($1, '"+c.name+"')", c.over(x.dataType, "list", x))
		}
		return c.over(x.dataType, c.name, x)
	})
	engineAggregate(aggregateRule, "any_value(T) T")

	// The engine's own, which PostgreSQL lacks.
	customAggregate(aggregateRule, "approx_count_distinct(any)", func(b *binder, c *call) expr {
		return c.over(int8Type, c.name, b.numberKey(c.args[0]))
	})
	customAggregate(aggregateRule, "count_if(bool)", func(_ *binder, c *call) expr {
		return c.over(int8Type, "count", when(int4Type, c.args[0], integer(1)))
	})
	engineAggregate(aggregateRule, "skewness kurtosis kurtosis_pop product(float8) float8")
	engineAggregate(aggregateRule, "median mad(float8) float8")
	customAggregate(aggregateRule, "mad(numeric)", madExact)
	customAggregate(aggregateRule, "median(numeric)", medianExact)
	engineAggregate(aggregateRule, "median(MOMENT) MOMENT")
	customAggregate(aggregateRule, "median(date)", func(_ *binder, c *call) expr {
		return c.over(timestampType, "median", c.args[0].castTo(timestampType))
	})
	engineAggregate(aggregateRule, "median(interval) interval")
	customAggregate(aggregateRule, "arg_max arg_min max_by min_by(T,any)", func(b *binder, c *call) expr {
		return c.over(c.common, c.name, c.args[0], b.sortKey(c.args[1]))
	})
	customAggregate(aggregateRule, "quantile_cont approx_quantile(float8,float8)", func(b *binder, c *call) expr {
		return b.quantile(c, c.name, c.args[0], c.args[1])
	})
	customAggregate(aggregateRule, "quantile_disc(T,float8)", func(b *binder, c *call) expr {
		return b.quantile(c, c.name, c.args[0], c.args[1])
	})
}

// sumFloats tells an overflow, which is an error, from an infinity among the values.
func sumFloats(b *binder, c *call) expr {
	x := c.args[0]
	function, t := c.name, float8Type
	if x.is(schema.Float4) && c.name == "sum" {
		function, t = "real_sum", x.dataType
	}
	total := c.emit(t, function, c.order, x) // each addition rounds, so the order matters
	if !t.sameBase(x.dataType) {
		return total
	}
	form := guarded("NOT isfinite($1) AND $2", sqlerr.NumericValueOutOfRange, "value out of range: overflow", "$1")
	return b.expand(t, form, total, c.over(boolType, "bool_and", named(boolType, "isfinite", x)))
}

// sumIntervals adds months, days and microseconds apart, as PostgreSQL does.
func sumIntervals(b *binder, c *call) expr {
	if c.distinct {
		b.unsupported("%s(DISTINCT) of intervals", c.name)
	}
	part := func(template string) expr {
		return c.over(int8Type, "sum", b.expand(int8Type, template, c.args...))
	}
	sum := typed(of(schema.Interval), "(to_months(CAST($1 AS INTEGER)) + to_days(CAST($2 AS INTEGER)) + to_microseconds(CAST($3 AS BIGINT)))",
		part(intervalMonths), part("day($1)"), part(intervalMicros))
	if c.name == "sum" {
		return sum
	}
	return b.operator("/", sum, c.over(int8Type, "count", c.args[0]))
}

func defineCollectors() {
	customAggregate(aggregateRule, "array_agg(any)", func(b *binder, c *call) expr {
		return b.collected(c)
	})
	customAggregate(aggregateRule, "string_agg(text,text)", func(b *binder, c *call) expr {
		if separator := c.args[1]; separator.constant != nil {
			s, _ := separator.known()
			return c.inOrder(textType, "string_agg", c.args[0], text(s))
		}
		if c.distinct {
			b.unsupported("string_agg(DISTINCT) with a separator that is not a constant")
		}
		pairs := c.inOrder(textType.array(), "list", listNode(textType.array(), c.args...))
		return typed(textType, "list_aggregate(list_transform(list_filter($1, lambda e: e[1] IS NOT NULL), "+
			"lambda e, i: concat(CASE WHEN i > 1 THEN e[2] END, e[1])), 'string_agg', '')", pairs)
	})
}

func defineOrderedSets() {
	percentile := func(b *binder, c *call) expr {
		function, x := "quantile"+c.name[len("percentile"):], c.args[1]
		c.order[0].key = x
		if fractions := c.args[0]; fractions.Array && fractions.parts != nil {
			all := lists.Map(fractions.parts, func(f column) expr { return b.quantile(c, function, x, f.expr) })
			return typed(x.array(), "CASE WHEN $1 > 0 THEN $2 END", c.over(int8Type, "count", x), b.list(b.scalarElement(x).array(), all))
		}
		return b.quantile(c, function, x, c.args[0])
	}
	for _, fraction := range []string{"float8", "float8[]"} {
		customAggregate(orderedSetRule, "percentile_cont("+fraction+",float8)", percentile)
		customAggregate(orderedSetRule, "percentile_cont("+fraction+",interval)", percentile)
		customAggregate(orderedSetRule, "percentile_disc("+fraction+",T)", percentile)
	}
}

func (b *binder) quantile(c *call, function string, x, fraction expr) expr {
	t := x.dataType
	if fraction.Array {
		t = t.array()
	}
	f, ok := fraction.knownFloat()
	switch {
	case fraction.isNull():
		c.over(int8Type, "count") // the query is still an aggregate one
		return untypedNull.castTo(t)
	case !ok:
		b.unsupported("%s with a fraction that is not a constant", c.name)
	case f < 0 || f > 1 || f != f:
		b.fail(sqlerr.NumericValueOutOfRange, "percentile value %v is not between 0 and 1", f)
	}
	if c.name == "percentile_cont" && !fraction.Array { // the engine has none for intervals, and rounds floats another way
		sorted := withoutNulls(c.inOrder(t.array(), "list", x))
		const at = "($2 * (len($1) - 1))"
		const below, above = "$1[1 + CAST(floor(" + at + ") AS BIGINT)]", "$1[1 + CAST(ceil(" + at + ") AS BIGINT)]"
		return b.expand(t, "CASE WHEN "+at+" % 1 = 0 THEN "+below+" ELSE "+below+" + ("+above+" - "+below+") * ("+at+" % 1) END", sorted, fraction)
	}
	var order []ordering
	if c.rule.kind == orderedSetRule && c.order[0].descending() {
		order = c.order
	}
	if c.name == "percentile_disc" && !fraction.Array {
		return b.discretePercentile(c, x, f, order)
	}
	if function == "approx_quantile" {
		fraction = fraction.castTo(of(schema.Float4))
	}
	return c.emit(t, function, order, x, fraction)
}

// discretePercentile takes the row ceil(fraction * count), as computed in floats. The engine rounds another way,
// which matters where the product is nearly whole. So it is asked for the rows on both sides of the fraction.
func (b *binder) discretePercentile(c *call, x expr, fraction float64, order []ordering) expr {
	const margin = 1e-14 // above the rounding error, and below one row's share
	float := func(f float64) expr { return b.read(strconv.FormatFloat(min(max(f, 0), 1), 'g', -1, 64), float8Type) }
	below, above := float(fraction-margin), float(fraction+margin)
	both := c.emit(x.array(), "quantile_disc", order, x, listNode(float8Type.array(), below, above))
	count := c.over(int8Type, "count", x)
	return b.expand(x.dataType, "list_extract($1, CASE WHEN ceil($2 * $3) = ceil($2 * $4) THEN 2 ELSE 1 END)", both, count, float(fraction), above)
}

func defineWindows() {
	engineAggregate(windowRule, "row_number rank dense_rank() int8")
	engineAggregate(windowRule, "percent_rank cume_dist() float8")
	customAggregate(windowRule, "ntile(int4)", func(b *binder, c *call) expr {
		if n := c.args[0]; n.constant == nil && tree.HasColumns(n.node) && n.scalar == nil { // PostgreSQL would read only a partition's first row
			b.unsupported("ntile of a number that depends on the row")
		}
		return c.over(int8Type, "ntile", b.positive(c, 0, sqlerr.InvalidArgumentForNtile)).castTo(int4Type)
	})
	engineAggregate(windowRule, "lag lead first_value last_value(T) T")
	engineAggregate(windowRule, "lag lead(T,int4) T")
	engineAggregate(windowRule, "lag lead(T,int4,T) T")
	customAggregate(windowRule, "nth_value(T,int4)", func(b *binder, c *call) expr {
		return c.over(c.common, "nth_value", c.args[0], b.positive(c, 1, sqlerr.InvalidArgumentForNthValue))
	})
}

func (b *binder) positive(c *call, i int, code sqlerr.Code) expr {
	if n, _ := c.args[i].knownInt(); n > 0 {
		return c.args[i]
	}
	return b.expand(int4Type, guarded("$1 <= 0", code, "argument of "+c.name+" must be greater than zero", "$1"), c.args[i])
}
