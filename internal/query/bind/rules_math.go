package bind

import (
	"slices"
	"strings"

	"hyades/internal/base/sqlerr"
)

// logarithm returns a template that checks the argument of one of the engine's logarithms.
func logarithm(function, x string) string {
	return guarded(x+" <= 0", sqlerr.InvalidArgumentForLogarithm, "cannot take logarithm of zero or of a negative number", function+"("+x+")")
}

func init() { defineArithmetic(); defineRounding(); defineAnalysis() }

func defineArithmetic() {
	custom("+ - *(INT,INT)", func(_ *binder, c *call) expr { return called(c.args[0].bare(), arithmetic[c.name], c.args...) })
	plain("/(INT,INT) INT", "($1 // $2)")
	custom("% mod(INT,INT)", func(b *binder, c *call) expr {
		if n, ok := c.args[1].knownInt(); ok && n != -1 {
			return typed(c.args[0].dataType, "($1 % $2)", c.args...)
		}
		return b.expand(c.args[0].dataType, "($1 % CASE WHEN $2 = -1 THEN -$2 ELSE $2 END)", c.args...) // the smallest value would overflow
	})
	for _, op := range [][2]string{{"+", "pg_add"}, {"-", "pg_subtract"}, {"*", "pg_multiply"}, {"/", "pg_divide"}} {
		plain(op[0]+"(float4,float4) float4", "CAST(pg_real("+op[1]+"($1, $2)) AS FLOAT)")
		plain(op[0]+"(FLOAT,float8) float8", op[1]+"($1, $2)")
		plain(op[0]+"(float8,float4) float8", op[1]+"($1, $2)")
	}
	custom("+ -(numeric,numeric)", func(b *binder, c *call) expr { return b.add(c.name, c.args[0], c.args[1]) })
	custom("*(numeric,numeric)", func(b *binder, c *call) expr { return b.multiply(c.args[0], c.args[1]) })
	custom("/(numeric,numeric)", func(b *binder, c *call) expr { return b.divide(c.args[0], c.args[1]) })
	custom("% mod(numeric,numeric)", func(b *binder, c *call) expr { return b.remainder(c.args[0], c.args[1]) })
	custom("div(numeric,numeric)", func(b *binder, c *call) expr { return b.wholeQuotient(c.args[0], c.args[1]) })
	for _, t := range []string{"INT", "FLOAT", "numeric"} {
		custom("+("+t+")", func(_ *binder, c *call) expr { return c.args[0].castTo(c.args[0].dataType) })
	}
	for _, t := range []string{"INT", "FLOAT"} {
		plain("-("+t+") $1", "(-$1)")
		plain("abs @("+t+") $1", "abs($1)")
	}
	custom("-(numeric)", func(b *binder, c *call) expr { return b.signed("negate", "(-$1)", c.args[0]) })
	custom("abs @(numeric)", func(b *binder, c *call) expr { return b.signed("abs", "abs($1)", c.args[0]) })
	plain("& |(INT,INT) INT", "($1 $0 $2)")
	plain("#(INT,INT) INT", "xor($1, $2)")
	plain("~(INT) INT", "(~$1)")
	// The engine's << refuses to overflow, and its shifts do not take the count modulo the width.
	plain(">>(int2,int4) int2", "CAST(CAST($1 AS INTEGER) >> ($2 & 31) AS SMALLINT)")
	plain(">>(int4,int4) int4", "($1 >> ($2 & 31))")
	plain(">>(int8,int4) int8", "($1 >> ($2 & 63))")
	plain("<<(int2,int4) int2", "CAST(((CAST($1 AS BIGINT) * (CAST(1 AS BIGINT) << ($2 & 31)) + 32768) & 65535) - 32768 AS SMALLINT)")
	plain("<<(int4,int4) int4", "CAST(((CAST($1 AS BIGINT) * (CAST(1 AS BIGINT) << ($2 & 31)) + 2147483648) & 4294967295) - 2147483648 AS INTEGER)")
	plain("<<(int8,int4) int8", "CAST(((CAST($1 AS HUGEINT) * (CAST(1 AS HUGEINT) << ($2 & 63)) + 9223372036854775808) & 18446744073709551615) - 9223372036854775808 AS BIGINT)")
	plain("gcd lcm(int4,int4) int4", "CAST($0(CAST($1 AS BIGINT), CAST($2 AS BIGINT)) AS INTEGER)")
	plain("gcd lcm(int8,int8) int8", "CASE WHEN least($1, $2) > -9223372036854775807 THEN $0($1, $2) "+ // 128 bits are slow
		"ELSE CAST($0(CAST($1 AS HUGEINT), CAST($2 AS HUGEINT)) AS BIGINT) END")
	for _, signature := range []string{"gcd lcm(numeric,numeric)", "factorial(int8)"} {
		custom(signature, func(b *binder, c *call) expr { return b.computed(c.name, c.args...) })
	}
}

func defineRounding() {
	plain("round(float8) float8", "round_even($1, 0)")
	plain("trunc floor ceil ceiling(float8) float8", "$0($1)")
	plain("sign(float8) float8", "CAST(sign($1) AS DOUBLE)")
	custom("sign(numeric)", func(b *binder, c *call) expr { return b.sign(c.args[0]) })
	custom("round trunc floor ceil(numeric)", func(b *binder, c *call) expr { return b.roundTo(c.name, c.args[0], 0) })
	custom("ceiling(numeric)", func(b *binder, c *call) expr { return b.roundTo("ceil", c.args[0], 0) })
	custom("scale(numeric)", func(b *binder, c *call) expr { return b.scaleOf(c.args[0]) })
	custom("trim_scale(numeric)", func(b *binder, c *call) expr { return unpadded(b.computed("trim", c.args[0])) })
	custom("min_scale(numeric)", func(b *binder, c *call) expr { return b.scaleOf(b.apply("trim_scale", c.args[0])) })
	custom("round trunc(numeric,int4)", func(b *binder, c *call) expr { return b.roundAt(c.name, c.args[0], c.args[1]) })
	inGo("width_bucket(numeric,numeric,numeric,int4) int4", "pg_width_bucket")
	const badBucket = sqlerr.InvalidArgumentForWidthBucket
	plain("width_bucket(float8,float8,float8,int4) int4", "CASE WHEN $1 + $2 + $3 + $4 IS NOT NULL THEN "+
		guarded("$4 <= 0 OR $2 = $3 OR isnan($1) OR NOT isfinite($2) OR NOT isfinite($3)", badBucket,
			"width_bucket needs a positive count, and finite bounds that differ",
			`CASE WHEN ($2 < $3 AND $1 < $2) OR ($2 > $3 AND $1 > $2) THEN 0 WHEN ($2 < $3 AND $1 >= $3) OR ($2 > $3 AND $1 <= $3) THEN $4 + 1
			ELSE least(CAST(floor($4 * CASE WHEN isinf($3 - $2) THEN ($1 / 2 - $2 / 2) / ($3 / 2 - $2 / 2) ELSE ($1 - $2) / ($3 - $2) END) AS INTEGER) + 1, $4) END`)+" END")
	byKeys("width_bucket(E,E[]) int4", "CASE WHEN $1 IS NOT NULL THEN "+guarded("list_count($2) < len($2)", sqlerr.NullValueNotAllowed,
		"thresholds array must not contain NULLs", guarded("$2 <> list_sort($2)", sqlerr.FeatureNotSupported,
			"width_bucket with thresholds that are not sorted is not supported", "CAST(len(list_filter($2, lambda e: e <= $1)) AS INTEGER)"))+" END")
}

// analytic defines a function on float8 by a template, and on NUMERIC by its name in Go and any first arguments.
func analytic(names string, arity int, template, name string, first ...expr) {
	params := strings.Repeat(",%", arity)[1:]
	plain(names+"("+strings.ReplaceAll(params, "%", "float8")+") float8", template)
	custom(names+"("+strings.ReplaceAll(params, "%", "numeric")+")", func(b *binder, c *call) expr {
		return b.scaled(name, slices.Concat(first, c.args)...)
	})
}

func defineAnalysis() {
	const overflow, badPower = sqlerr.NumericValueOutOfRange, sqlerr.InvalidArgumentForPower
	root := guarded("$1 < 0", badPower, "cannot take square root of a negative number", "sqrt($1)")
	analytic("sqrt", 1, root, "sqrt")
	plain("|/(float8) float8", root)
	plain("cbrt ||/(float8) float8", "cbrt($1)")
	analytic("ln", 1, logarithm("ln", "$1"), "ln")
	analytic("log log10", 1, logarithm("log10", "$1"), "log", integer(10))
	plain("log2(float8) float8", logarithm("log2", "$1"))
	custom("log(numeric,numeric)", func(b *binder, c *call) expr { return b.scaled("log", c.args...) })
	analytic("exp", 1, guarded("isfinite($1) AND ($1 > 709.782712893384 OR $1 < -745.1332191019411)", overflow, "value out of range", "exp($1)"), "exp")
	analytic("^ power pow", 2, guarded("($1 = 0 AND $2 < 0) OR ($1 < 0 AND floor($2) <> $2)", badPower, "the power is undefined, or not a real number",
		guarded("(isinf(pow($1, $2)) OR pow($1, $2) = 0 AND $1 <> 0) AND isfinite($1) AND isfinite($2)", overflow, "value out of range", "pow($1, $2)")), "power")
	plain("pi() float8", "pi()")
	plain("sin cos tan asin acos atan sinh cosh tanh asinh atanh(float8) float8", "$0($1)")
	plain("degrees(float8) float8", "pg_divide($1, pi() / 180)")
	plain("radians(float8) float8", "pg_multiply($1, pi() / 180)")
	plain("acosh(float8) float8", guarded("$1 < 1", overflow, "input is out of range", "acosh($1)"))
	plain("cot(float8) float8", "CASE WHEN $1 = 0 THEN pow(-1, CAST(signbit($1) AS INTEGER)) * CAST('inf' AS DOUBLE) ELSE cot($1) END")
	plain("atan2(float8,float8) float8", "atan2($1, $2)")
	plain("isnan(float8) bool", "isnan($1)")
}
