package bind

import "strings"

// Variances and regressions of floats are formulas over sums that one aggregate of the engine's gathers.
// The sums and the formulas are PostgreSQL's, so the same rows in the same order give the same digits.
// storage/duckdb/moments.cc has the aggregates.

func init() { defineMoments() }

// momentNames spells the elements of a list of moments. Sxx and Syy are sums of
// squared deviations from the mean, and Sxy that of the products of the deviations.
var momentNames = strings.NewReplacer("Sxx", "$1[3]", "Syy", "$1[5]", "Sxy", "$1[6]", "Sx", "$1[2]", "Sy", "$1[4]", "Count", "$1[1]")

func defineMoments() {
	variance("var_pop", "CASE WHEN Count > 0 THEN Sxx / Count END")
	variance("var_samp variance", "CASE WHEN Count > 1 THEN Sxx / (Count - 1) END")
	variance("stddev_pop", "CASE WHEN Count > 0 THEN sqrt(Sxx / Count) END")
	variance("stddev_samp stddev", "CASE WHEN Count > 1 THEN sqrt(Sxx / (Count - 1)) END")

	regression("regr_avgx", "CASE WHEN Count > 0 THEN Sx / Count END")
	regression("regr_avgy", "CASE WHEN Count > 0 THEN Sy / Count END")
	regression("regr_sxx", "CASE WHEN Count > 0 THEN Sxx END")
	regression("regr_syy", "CASE WHEN Count > 0 THEN Syy END")
	regression("regr_sxy", "CASE WHEN Count > 0 THEN Sxy END")
	regression("covar_pop", "CASE WHEN Count > 0 THEN Sxy / Count END")
	regression("covar_samp", "CASE WHEN Count > 1 THEN Sxy / (Count - 1) END")
	regression("corr", "CASE WHEN Sxx <> 0 AND Syy <> 0 THEN Sxy / sqrt(Sxx * Syy) END")
	regression("regr_r2", "CASE WHEN Sxx <> 0 THEN CASE WHEN Syy = 0 THEN 1 ELSE (Sxy * Sxy) / (Sxx * Syy) END END")
	regression("regr_slope", "CASE WHEN Sxx <> 0 THEN Sxy / Sxx END")
	regression("regr_intercept", "CASE WHEN Sxx <> 0 THEN (Sy - Sx * Sxy / Sxx) / Count END")
	customAggregate(aggregateRule, "regr_count(float8,float8)", func(_ *binder, c *call) expr {
		return c.over(int8Type, c.name, c.args...).castTo(int8Type)
	})
}

// variance defines aggregates of one float by a formula over its moments.
func variance(names, formula string) {
	template := momentNames.Replace(formula)
	customAggregate(aggregateRule, names+"(FLOAT)", func(b *binder, c *call) expr {
		x := b.convert(c.args[0], float8Type)
		return b.expand(float8Type, template, c.emit(float8Type.array(), "moments", c.order, x))
	})
}

// regression defines an aggregate of two floats, y and then x, by a formula over their moments.
func regression(name, formula string) {
	template := momentNames.Replace(formula)
	customAggregate(aggregateRule, name+"(float8,float8)", func(b *binder, c *call) expr {
		y, x := c.args[0], c.args[1]
		return b.expand(float8Type, template, c.emit(float8Type.array(), "co_moments", c.order, x, y))
	})
}
