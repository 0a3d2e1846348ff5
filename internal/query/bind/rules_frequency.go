package bind

import "hyades/internal/base/schema"

// The engine's own mode and entropy count values in a hash table that no limit on memory covers.
// These collect the values in a sorted list, which one does cover, and measure its runs.
func init() {
	customAggregate(orderedSetRule, "mode(T)", func(b *binder, c *call) expr {
		sorted := withoutNulls(c.inOrder(c.common.array(), "list", c.args[0]))
		// Among equally long runs this takes the first.
		const lastOfLongest = "list_extract($1, list_sum(list_slice($2, 1, coalesce(list_position($2, list_max($2)), 0)))::BIGINT)"
		return b.share([]expr{sorted}, func(shared []expr) expr {
			return b.expand(c.common, lastOfLongest, shared[0], b.runLengths(shared[0]))
		})
	})
	customAggregate(aggregateRule, "entropy(any)", func(b *binder, c *call) expr {
		values := c.over(c.args[0].array(), "list", c.args[0])
		lengths := b.runLengths(withoutNulls(named(values.dataType, "list_sort", values)))
		const bits = "coalesce(list_sum(list_transform(list_zip($1, list_resize([]::DOUBLE[], len($1), list_sum($1)::DOUBLE)), " +
			"lambda p: p[1] / p[2] * log2(p[2] / p[1]))), 0)"
		return b.expand(of(schema.Float8), bits, lengths)
	})
}

func withoutNulls(list expr) expr {
	return typed(list.dataType, "list_filter($1, lambda e: e IS NOT NULL)", list)
}

// runLengths returns the lengths of the runs of equal values in a list that has no NULL.
func (b *binder) runLengths(list expr) expr {
	const ends = "list_transform(list_zip($1, $1[2:]), lambda p, i: CASE WHEN p[1] IS DISTINCT FROM p[2] THEN i END)"
	const differences = "list_transform(list_zip($1, list_prepend(0, $1), true), lambda p: p[1] - p[2])"
	return b.expand(int8Type.array(), differences, withoutNulls(b.expand(int8Type.array(), ends, b.numberKey(b.withoutPadding(list)))))
}
