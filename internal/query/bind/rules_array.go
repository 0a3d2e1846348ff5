package bind

import (
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
)

func init() { defineArrays(); defineSeries() }

func defineArrays() {
	plain("|| array_cat(E[],E[]) E[]", "CASE WHEN $1 IS NOT NULL OR $2 IS NOT NULL THEN list_concat($1, $2) END")
	plain("|| array_append(E[],E) E[]", "list_concat($1, [$2])")
	plain("|| array_prepend(E,E[]) E[]", "list_concat([$1], $2)")
	// The engine's own functions for these ignore a NULL element.
	byKeys("@>(E[],E[]) bool", "(list_has_all($1, $2) AND list_count($2) = len($2) OR len($1) + len($2) < 0)")
	byKeys("<@(E[],E[]) bool", "(list_has_all($2, $1) AND list_count($1) = len($1) OR len($1) + len($2) < 0)")
	byKeys("&&(E[],E[]) bool", "list_has_any($1, $2)")
	plain("cardinality(E[]) int4", "CAST(len($1) AS INTEGER)")
	plain("array_length(E[],int4) int4", "CASE WHEN $2 = 1 AND len($1) > 0 THEN CAST(len($1) AS INTEGER) END")
	byPosition("array_upper(E[],int4) int4", "CASE WHEN $2 = 1 AND len($1) > 0 THEN CAST(len($1) - 1 + FIRST AS INTEGER) END")
	byPosition("array_lower(E[],int4) int4", "CASE WHEN $2 = 1 AND len($1) > 0 THEN FIRST END")
	plain("array_ndims(E[]) int4", "CASE WHEN len($1) > 0 THEN 1 END")
	byPosition("array_dims(E[]) text", "CASE WHEN len($1) > 0 THEN '[FIRST:' || (len($1) - 1 + FIRST) || ']' END")
	custom("array_position(E[],E)", func(b *binder, c *call) expr {
		return typed(int4Type, "(list_position($1, $2) - 1 + $3)", b.distinctKey(c.args[0]), b.distinctKey(c.args[1]), integer(c.written[0].firstIndex()))
	})
	byKeys("array_positions(E[],E) int4[]", "CAST(list_filter(generate_series(1, len($1)), lambda e: $1[e] IS NOT DISTINCT FROM $2) AS INTEGER[])")
	custom("array_remove(E[],E)", func(b *binder, c *call) expr {
		return b.share(c.args, func(a []expr) expr {
			return b.filterArray(a[0], func(e expr) expr { return b.differs(e, a[1]) })
		}).as(c.common.array())
	})
	custom("array_replace(E[],E,E)", func(b *binder, c *call) expr {
		return b.share(c.args, func(a []expr) expr {
			return b.mapArray(a[0], func(e expr) expr { return when(c.common, b.differs(e, a[1]), e, a[2]) })
		}).as(c.common.array())
	})
	plain("array_reverse(E[]) E[]", "list_reverse($1)")
	custom("array_sort(E[])", func(b *binder, c *call) expr {
		b.sortKey(c.args[0]) // for its errors
		return typed(c.common.array(), "list_sort($1, 'ASC', 'NULLS LAST')", c.args[0])
	})
	join := func(b *binder, c *call) expr {
		const short = 16 // no more than the engine holds for each element, so that the result needs no bound
		if separator, known := c.args[1].known(); known && len(separator) <= short && len(c.args) == 2 {
			return b.joined(b.mapArray(c.args[0], b.shown), separator)
		}
		nullText := append(c.args, null(textType))[2]
		return b.builtin(textType, "pg_array_to_string", b.mapArray(c.args[0], b.shown), c.args[1], b.list(textType.array(), []expr{nullText}))
	}
	custom("array_to_string(E[],text)", join)
	custom("array_to_string(E[],text,text)", join)
	const split = "CASE WHEN $1 = '' THEN [] WHEN $2 IS NULL THEN string_split($1, '') WHEN $2 = '' AND $1 IS NOT NULL THEN [$1] ELSE string_split($1, $2) END"
	plain("string_to_array(text,text) text[]", split)
	plain("string_to_array(text,text,text) text[]", "list_transform("+split+", lambda e: CASE WHEN e IS DISTINCT FROM $3 THEN e END)")
	for _, params := range []string{"(text,text)", "(text,text,text)"} {
		returning("string_to_table"+params, func(b *binder, c *call) *rowSet { return setOf(b.apply("string_to_array", c.args...), "") })
	}
	returning("unnest(E[])", func(_ *binder, c *call) *rowSet {
		array := c.args[0]
		if c.written[0].Array {
			array.Type = c.written[0].Type
		}
		return setOf(array, "")
	})
	returning("generate_subscripts(E[],int4)", func(b *binder, c *call) *rowSet {
		return b.series(int4Type, integer(c.written[0].firstIndex()), b.apply("array_upper", c.written...), integer(1))
	})
}

// joined puts a separator between the elements of an array of text, and leaves out those that are NULL.
func (b *binder) joined(array expr, separator string) expr {
	return b.expand(textType, "COALESCE(list_aggregate($1, 'string_agg', $2), CASE WHEN $1 IS NOT NULL THEN '' END)", array, text(separator))
}

func defineSeries() {
	for _, t := range []string{"int4", "int8", "numeric"} {
		series := func(b *binder, c *call) *rowSet {
			args := append(c.args, integer(1))[:3]
			if args[0].is(schema.Numeric) {
				return b.decimalSeries(b.convertAll(wideType, args))
			}
			args, t := b.unifyAs(args[0].bare(), args)
			return b.series(t, args[0], args[1], args[2])
		}
		returning("generate_series("+t+","+t+")", series)
		returning("generate_series("+t+","+t+","+t+")", series)
	}
	returning("generate_series(MOMENT,MOMENT,interval)", func(b *binder, c *call) *rowSet {
		return b.timeSeries(c.args[0], c.args[1], c.args[2])
	})
}

// maxSeries bounds a series that is held whole: any but one of integers or timestamps alone in FROM.
const maxSeries = "10000000"

func limitSeries(length, value string) string {
	return guarded(length+" > "+maxSeries, sqlerr.ProgramLimitExceeded, "generate_series may give at most "+maxSeries+" rows here; use it in FROM, with integers", value)
}

func (b *binder) checkedStep(step expr) expr {
	if n, _ := step.knownInt(); n != 0 {
		return step
	}
	return b.share([]expr{step}, func(a []expr) expr {
		isZero := b.compare("=", a[0], b.read("0", step.dataType))
		return b.expand(step.dataType, guarded("$2", sqlerr.InvalidParameterValue, "step size cannot equal zero", "$1"), a[0], isZero)
	})
}

// series makes the engine's series, whose integers are BIGINT.
func (b *binder) series(t dataType, start, stop, step expr) *rowSet {
	step = b.checkedStep(step)
	length := "(CAST($2 AS DOUBLE) - $1) / $3"
	if step.is(schema.Interval) {
		length = "(epoch($2) - epoch($1)) / epoch($3)"
	}
	set := setOf(b.expand(t.array(), "generate_series($1, $2, "+limitSeries(length, "$3")+")", start, stop, step), "")
	set.table = named(t, "generate_series", start, stop, step).node
	if t.is(schema.Int4) {
		set.columns = func(element tree.Scalar) []column { return []column{{"", expr{node: element}.castTo(t)}} }
	}
	return set
}

func (b *binder) decimalSeries(args []expr) *rowSet {
	args[2] = b.checkedStep(args[2])
	list := b.share(args, func(a []expr) expr {
		span := b.add("-", a[1], a[0])
		steps := b.convert(b.wholeQuotient(span, a[2]), int8Type)
		last := typed(int8Type, "CASE WHEN $1 * $2 < 0 THEN -1 ELSE $3 END", b.sign(span), b.sign(a[2]), steps)
		return b.mapArray(b.expand(int8Type.array(), "generate_series(0, "+limitSeries("$1", "$1")+")", last), func(i expr) expr {
			// The first value keeps its own scale.
			values, t := b.unifyAs(wideType, []expr{a[0], b.add("+", a[0], b.multiply(b.convert(i, wideType), a[2]))})
			return typed(t, "CASE WHEN $1 = 0 THEN $2 ELSE $3 END", i, values[0], values[1]).castTo(t)
		})
	})
	return setOf(list, "")
}

// byKeys is plain for a function that only compares its arguments and their elements.
func byKeys(signature, template string) {
	define(signature, func(r *rule, result string) {
		f := r.function(template)
		r.build = func(b *binder, c *call) expr {
			return b.expandCall(c.resultType(result), f, lists.Map(c.args, b.elementKey)...)
		}
	})
}

// elementKey is distinctKey for the engine's functions on lists, which tell a day from 24 hours.
func (b *binder) elementKey(e expr) expr {
	switch {
	case e.Kind != schema.Interval:
		return b.distinctKey(e)
	case e.Array:
		return b.mapArray(e, b.elementKey)
	}
	return named(e.dataType, "normalized_interval", e)
}

// differs is IS DISTINCT FROM for two values of one type.
func (b *binder) differs(x, y expr) expr {
	return typed(boolType, "($1 IS DISTINCT FROM $2)", b.distinctKey(x), b.distinctKey(y))
}
