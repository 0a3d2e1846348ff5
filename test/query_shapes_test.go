package test

import (
	"fmt"
	"strings"
)

// The shapes in this file are those on which DuckDB alone would be wrong, or has other
// rules than PostgreSQL. A query that has one is compared with PostgreSQL only.

// poison is the v of the rows that the view w hides. No other value comes near it.
const poison = 1000003

// riskyCondition fails on the rows that w hides, and on no others.
func (w *randomWriter) riskyCondition(x string) string {
	w.postgresOnly = true
	risk := w.pick(fmt.Sprintf("%d / (%s.v - %[1]d) < 0", poison, x), fmt.Sprintf("(%s.v / %d * 40000)::smallint = 0", x, poison))
	return risk + w.pick("", " AND "+x+".k = "+w.number(), " AND "+w.column(x)+" IS NULL", " AND "+x+".s LIKE 'a%'", " AND "+w.column(x)+" < 1 + 2", " OR "+x+".k = 1")
}

func (w *randomWriter) guardedAggregate(x string) string {
	c := w.column(x)
	return w.pick("sum(", "max(", "count(") + "100 / " + c + ") FILTER (WHERE " + c + w.pick(" <> 0)", " > 0)")
}

// window has one value however ties are broken.
func (w *randomWriter) window(x string) string {
	partition, c := w.pick("", "PARTITION BY "+w.column(x), "PARTITION BY "+x+".s"), w.column(x)
	key := " ORDER BY " + w.column(x) + w.pick("", " DESC", " NULLS FIRST")
	frame := " BETWEEN " + w.pick("UNBOUNDED PRECEDING AND CURRENT ROW", "2 PRECEDING AND 1 FOLLOWING", "3 PRECEDING AND 1 PRECEDING",
		"CURRENT ROW AND UNBOUNDED FOLLOWING", "1 FOLLOWING AND 2 FOLLOWING", "CURRENT ROW AND CURRENT ROW") +
		w.pick("", "", " EXCLUDE CURRENT ROW", " EXCLUDE GROUP", " EXCLUDE TIES")
	aggregate := w.pick("sum("+c+")", "count(*)", "min("+c+")", w.guardedAggregate(x))
	total := " ORDER BY @.k, @.j DESC, @.s, @.v"
	return "(" + w.pick(
		aggregate+" OVER ("+partition+key+w.pick(" RANGE", " GROUPS")+frame+")",
		w.pick("dense_rank()", "100 * cume_dist()")+" OVER ("+partition+key+")",
		w.pick("row_number()", "ntile(3)", "lag("+c+")", "lead("+c+", 2, 0)")+" OVER ("+partition+total+")",
		w.pick(aggregate, "first_value("+c+")", "last_value("+c+")", "nth_value("+c+", 2)")+" OVER ("+partition+total+" ROWS"+frame+")",
	) + ")::bigint"
}

// postgresQuery is query, for these shapes.
func (w *randomWriter) postgresQuery(depth int) string {
	w.postgresOnly = true
	item, x := w.from(depth)
	other, y := w.from(depth - 1)
	c, match, name := w.column(x), w.match(x, y), w.alias()
	sets := func(a, b string) string {
		return fmt.Sprintf(w.pick("ROLLUP (%s, %s)", "CUBE (%s, %s)", "GROUPING SETS (%s, %s, ())", "%s, ROLLUP (%s)", "GROUPING SETS (%s, %s, %[1]s)"), a, b)
	}
	const all = "SELECT @.k, @.j, @.s, @.v"
	shapes := []string{
		// Grouping sets over equal keys.
		"SELECT $c AS k, #.k AS j, min(@.s) AS s, grouping($c, #.k) + 4 * count(*) AS v FROM $item JOIN $other ON $c = #.k GROUP BY " + sets("$c", "#.k"),
		"SELECT @.k, @.j, max(@.s) AS s, " + w.aggregate(x) + " AS v FROM $item WHERE @.k = @.j GROUP BY " + sets("@.k", "@.j") + w.pick("", " HAVING @.j IS NULL", " HAVING @.k > 0"),
		"SELECT $c AS k, $c AS j, max(@.s) AS s, " + w.aggregate(x) + " AS v FROM $item GROUP BY " + sets("1", "2"),
		"SELECT $c AS k, $c AS j, @.s, $c AS v FROM $item",
		// Set-returning functions.
		"SELECT * FROM (SELECT DISTINCT ON (@.k) @.k, generate_series(@.j % 3, 1) AS j, @.s, @.v FROM $item ORDER BY @.k, @.j DESC, @.s, @.v) u " +
			"OFFSET 0", // without which PostgreSQL's own answer depends on the query around it
		"SELECT @.k, unnest(ARRAY[@.v, 2, @.j]) AS j, @.s, generate_series(1, $c % 3) AS v FROM $item ORDER BY @.k, @.j, @.s, @.v LIMIT 7 OFFSET 1",
		"SELECT @.k, g AS j, @.s, n AS v FROM $item " + w.pick("JOIN", "LEFT JOIN") + " generate_series(0, $c % 3) WITH ORDINALITY g(g, n) ON true",
		// FILTER, windows and arrays.
		"SELECT $c AS k, " + w.guardedAggregate(x) + "::bigint AS j, min(@.s) AS s, count(DISTINCT 100 / @.v) FILTER (WHERE @.v <> 0) AS v FROM $item GROUP BY " + w.pick("1", "ROLLUP (1)"),
		"SELECT @.k, " + w.window(x) + " AS j, @.s, @.v FROM $item",
		"SELECT $c AS k, (sum(count(*)) OVER (ORDER BY $c))::bigint AS j, min(@.s) AS s, grouping($c) AS v FROM $item GROUP BY ROLLUP (1)",
		all + " FROM $item WHERE ARRAY[@.k, @.j]::bigint[] " + w.pick("BETWEEN", "NOT BETWEEN") + " '{-3}' AND '{1,1}'",
		all + " FROM $item ORDER BY $c FETCH FIRST 3 ROWS WITH TIES",
		// Joins whose missing side is not just columns.
		"SELECT k, @.j, #.s, #.v FROM $item " + w.pick("LEFT", "RIGHT", "FULL") + " JOIN $other USING (k)",
		"SELECT @.k, l.j, l.s, l.v FROM $item LEFT JOIN " + w.pick("(SELECT #.k, 1 AS j, coalesce(#.s, 'b') AS s, (#.v IS NULL)::int AS v FROM $other) l ON l.k = $c",
			"LATERAL (SELECT count(*) AS j, max(#.s) AS s, coalesce(@.v, 1) AS v FROM $other WHERE $match"+w.pick("", " GROUP BY #.j", " HAVING count(*) < 2")+") l ON true"),
		all + " FROM $item " + w.pick("JOIN", "LEFT JOIN") + " $other ON $match AND " + w.riskyCondition(y),
		// The order of a subquery or of a function's rows.
		"SELECT k, (array_agg(j))[1] AS j, string_agg(s, '') AS s, (array_agg(v))[2] AS v FROM (" + all + " FROM $item ORDER BY 1, 2 DESC, 3, 4) u GROUP BY k",
		"SELECT DISTINCT ON (k) * FROM (" + all + " FROM $item ORDER BY 1, 2 DESC, 3, 4) u",
		"SELECT @.k, (SELECT g FROM generate_series($c % 4, -3, -1) g OFFSET 1 LIMIT 1) AS j, " +
			"(SELECT string_agg(e, '') FROM unnest(ARRAY['z', @.s, 'c']) e) AS s, (ARRAY(SELECT unnest(ARRAY[@.v, 7, @.j])))[3] AS v FROM $item",
		// Subqueries that do more than filter.
		"SELECT @.k, (" + w.pick(
			"SELECT count(*) FROM $other WHERE $match HAVING count(*) "+w.pick("< 2", "> 0"),
			"SELECT #.v FROM $other WHERE $match ORDER BY 1 DESC OFFSET 1 LIMIT 1",
			"SELECT count(*) FROM (SELECT #.j FROM $other WHERE $match "+w.pick("UNION", "EXCEPT", "INTERSECT", "EXCEPT ALL")+" SELECT $c) u",
			"SELECT max(r) FROM (SELECT rank() OVER (ORDER BY #.j) AS r FROM $other WHERE $match) u",
			"SELECT count(*) FROM (SELECT count(*) FROM $other WHERE $match GROUP BY "+w.pick("#.j", "ROLLUP (#.j)", "()")+") u",
			"SELECT count(*) FROM (SELECT DISTINCT ON (#.j) #.v FROM $other WHERE $match ORDER BY #.j, 1) u WHERE v > $c",
			"SELECT count(#.k) FROM $other "+w.pick("LEFT", "RIGHT")+" JOIN (SELECT k FROM p WHERE j = $c) q ON q.k = #.k",
			"(ARRAY(SELECT #.v FROM $other WHERE $match ORDER BY 1))[2]",
			"SELECT (array_agg(#.v ORDER BY #.v DESC))[1] FROM $other WHERE $match",
			"SELECT coalesce(sum(#.v), $c) + count(*) FROM $other WHERE $match",
		) + ")::bigint AS j, @.s, @.v FROM $item",
		all + " FROM $item WHERE (@.k, @.j) " + w.pick("IN", "NOT IN") + " (SELECT #.k, #.v FROM $other" + w.pick(")", " WHERE #.k > 3)"),
		"SELECT $c AS k, (SELECT count(*) FROM $other WHERE #.k < max(@.j)) AS j, min(@.s) AS s, count(*) AS v FROM $item GROUP BY " + w.pick("1", "ROLLUP (1)"),
		"WITH RECURSIVE $name(k, n) AS (SELECT $c::bigint, 0 FROM $item UNION SELECT #.j::bigint, n + 1 FROM $name JOIN $other ON #.k = $name.k WHERE n < 2) " +
			"SELECT k, n AS j, n::text AS s, 1 AS v FROM $name",
	}
	return strings.NewReplacer("$item", item, "$other", other, "$match", match, "$name", name, "$c", c, "@", x, "#", y).Replace(w.pick(shapes...))
}
