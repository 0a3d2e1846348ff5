package test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"hyades/test/need"
)

var (
	randomQueries = flag.Int("random-queries", 100, "how many random queries run over each number of zones")
	randomSeed    = flag.Uint64("random-seed", 1, "the seed of the first random query")
)

// randomTables all have the columns k, j, s and v. Their keys differ in type on purpose.
var randomTables = []struct{ name, k, options string }{
	{"a", "INTEGER", "hash = 'k', %s"},
	{"b", "BIGINT", "hash = 'k', %s"},
	{"c", "SMALLINT", "hash = 'j', %s"},
	{"d", "INTEGER", "hash = 'k, s', %s"},
	{"e", "INTEGER", "hash = 's', %s"},
	{"r", "INTEGER", ""},
	{"w", "INTEGER", "hash = 'k', %s"}, // which becomes a view
	{"z", "INTEGER", "zone = 'coalesce(abs(k), 0) % 4 + 1', copies = 1"},
}

// randomWriter writes queries that all have the same four columns, so that any fits inside any other.
type randomWriter struct {
	*rand.Rand
	// joins is how many more may be written. Skewed keys multiply the rows at each.
	joins, aliases int
	// postgresOnly is set once it has written a shape for which DuckDB is no oracle.
	postgresOnly bool
}

func (w *randomWriter) pick(choices ...string) string { return choices[w.IntN(len(choices))] }

// key is NULL, the one hot value, or any of a few around zero.
func (w *randomWriter) key() string {
	return w.pick("NULL", "1", "1", w.number(), w.number(), w.number(), w.number(), w.number())
}

func (w *randomWriter) number() string { return fmt.Sprint(w.IntN(19) - 9) }

func (w *randomWriter) word() string { return w.pick("NULL", "''", "'a'", "'b'", "'it''s'", "'é'") }

func (w *randomWriter) values() string {
	rows := make([]string, 10+w.IntN(30))
	for i := range rows {
		rows[i] = fmt.Sprintf("(%s, %s, %s, %s)", w.key(), w.key(), w.word(), w.key())
	}
	return strings.Join(rows, ", ")
}

func (w *randomWriter) alias() string {
	w.aliases++
	return fmt.Sprint("t", w.aliases)
}

// from returns a FROM item and its alias.
func (w *randomWriter) from(depth int) (item, alias string) {
	alias = w.alias()
	if depth <= 0 || w.IntN(4) == 0 {
		return w.pick("a", "a", "a", "b", "b", "c", "d", "e", "r", "r", "z", "w", "w") + " " + alias, alias
	}
	return "(" + w.query(depth-1) + ") " + alias, alias
}

func (w *randomWriter) column(alias string) string {
	return alias + "." + w.pick("k", "k", "k", "j", "v")
}

func (w *randomWriter) match(x, y string) string {
	return w.pick(
		x+".k = "+y+".k", x+".k = "+y+".k", w.column(x)+" = "+w.column(y), w.column(x)+" = "+w.column(y),
		x+".k = "+y+".k AND "+x+".s = "+y+".s", x+".k = "+y+".k AND "+x+".v <> "+y+".v",
		x+".k IS NOT DISTINCT FROM "+y+".k", x+".k + 1 = "+y+".k", x+".s = "+y+".s AND "+x+".j = "+y+".j",
		x+".k = "+y+".j AND "+y+".v > 0", x+".k::numeric(20, 2) = "+y+".k", x+".j < "+y+".k - 12",
	)
}

func (w *randomWriter) condition(x string, depth int) string {
	if w.IntN(6) == 0 {
		return w.riskyCondition(x)
	}
	if w.IntN(2) == 0 {
		return w.pick(
			x+".k = "+w.number(), x+".k IN ("+w.key()+", "+w.number()+")", x+".k IS NULL", x+".k IS NULL OR "+x+".k = 1",
			x+".k = 1 AND "+x+".s = 'a'", x+".k = 1 OR "+x+".j = 1", x+".k = 1.0", x+".k = 0.5", x+".k BETWEEN -1 AND 2", x+".j = "+w.number(), x+".v IN (1, "+w.number()+")",
			x+".k NOT IN (1, 2)",
			w.column(x)+" > "+w.number(), x+".s <> 'a'", x+".s = "+w.word(),
		)
	}
	item, y := w.from(depth - 1)
	where := " WHERE " + w.match(x, y)
	either := w.pick("", "", " WHERE "+y+".k IS NOT NULL", where)
	return w.pick(
		w.pick("", "NOT ")+"EXISTS (SELECT 1 FROM "+item+where+")",
		w.column(x)+w.pick(" IN", " NOT IN")+" (SELECT "+w.column(y)+" FROM "+item+either+")",
		w.column(x)+" < (SELECT "+w.pick("max", "count", "avg")+"("+w.column(y)+") FROM "+item+either+")",
		w.column(x)+w.pick(" > ALL", " <= ANY")+" (SELECT "+w.column(y)+" FROM "+item+either+")",
	) + w.pick("", "", " OR "+x+".v = 1")
}

func (w *randomWriter) aggregate(x string) string {
	c := w.column(x)
	return w.pick("count(*)", "count("+c+")", "sum("+c+")", "min("+c+")", "max("+c+")", "count(DISTINCT "+c+")", "sum(DISTINCT "+c+")",
		"count(*) FILTER (WHERE "+c+" > 0)", "count(DISTINCT "+x+".s) FILTER (WHERE "+c+" > 0)", "floor(avg("+c+"))",
		"floor(var_pop("+c+") + 0.000013)", "percentile_disc(0.5) WITHIN GROUP (ORDER BY "+c+")") + "::bigint"
}

func (w *randomWriter) query(depth int) string {
	if w.joins > 0 && w.IntN(3) == 0 {
		w.joins--
		return w.postgresQuery(depth)
	}
	item, x := w.from(depth)
	f := func(format string, args ...any) string {
		return strings.ReplaceAll(fmt.Sprintf(format, args...), "@", x)
	}
	const all, total = "SELECT @.k, @.j, @.s, @.v", "1, 2 DESC, 3, 4"
	switch choice := w.IntN(20); {
	case choice < 6 && w.joins > 0:
		w.joins--
		other, y := w.from(depth)
		kind, on := w.pick("JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"), w.match(x, y)
		switch w.IntN(6) {
		case 0:
			return f("SELECT p.k, %s AS j, p.s, %s AS v FROM %s JOIN p ON %s GROUP BY %s", w.aggregate(x), w.aggregate(w.pick(x, x, x, "p")), item, w.pick(w.match(x, "p"), w.column(x)+" = p.k"),
				w.pick("p.k, p.s", "p.k, p.s, "+x+".j", "ROLLUP (p.s, p.k)"))
		case 1:
			return f("SELECT @.k, count(%[4]s.j) AS j, @.s, max(%[4]s.v) AS v FROM %[1]s %[2]s %[3]s ON %[5]s GROUP BY @.k, @.s", item, kind, other, y, on)
		}
		return f("SELECT %s.k, %s AS j, %s.s, %s.v FROM %s %s %s ON %s", w.pick(x, y), w.column(w.pick(x, y)), w.pick(x, y), y, item, kind, other, on)
	case choice < 9:
		return f(all+" FROM %s WHERE %s", item, w.condition(x, depth))
	case choice < 12:
		k, a, b := w.column(x), w.aggregate(x), w.aggregate(x)
		return w.pick(
			f("SELECT %s AS k, %s AS j, min(@.s) AS s, %s AS v FROM %s GROUP BY %[1]s", k, a, b, item),
			f("SELECT %s AS k, %s AS j, @.s, %s AS v FROM %s GROUP BY %[1]s, @.s HAVING count(*) > 1", k, a, b, item),
			f("SELECT %s AS k, %s AS j, @.s, grouping(%[1]s) AS v FROM %[3]s GROUP BY %[4]s (%[1]s, @.s)", k, a, item, w.pick("ROLLUP", "CUBE")),
			f("SELECT %s AS k, %s AS j, string_agg(DISTINCT @.s, '' ORDER BY @.s) AS s, 1 AS v FROM %s", a, b, item),
			f("SELECT %s AS k, %s AS j, max(@.s) AS s, 1 AS v FROM %s", a, b, item),
		)
	case choice < 13:
		return w.pick(f("SELECT DISTINCT @.k, @.j, @.s, 0 AS v FROM %s", item), f("SELECT DISTINCT ON (@.k) @.k, @.j, @.s, @.v FROM %s ORDER BY "+total, item))
	case choice < 14:
		over := func() string { return w.pick("PARTITION BY "+w.column(x), "PARTITION BY @.k, @.s", "") }
		return f("SELECT @.k, rank() OVER (%s ORDER BY @.j) AS j, @.s, (sum(@.v) OVER (%s))::bigint AS v FROM %s", over(), over(), item)
	case choice < 15:
		return f(all+" FROM %s ORDER BY "+total+" %s", item, w.pick("LIMIT 5", "LIMIT 7 OFFSET 3", "OFFSET 4", "LIMIT 0", "OFFSET 0"))
	case choice < 17:
		return f("("+all+" FROM %s) %s (%s)", item, w.pick("UNION ALL", "UNION ALL", "UNION", "INTERSECT", "EXCEPT", "INTERSECT ALL", "EXCEPT ALL"), w.query(depth-1))
	case choice < 18 && w.joins > 0:
		w.joins--
		name, y, z := w.alias(), w.alias(), w.alias()
		return f("WITH %s AS ("+all+" FROM %s) SELECT %s.k, %s.j, %[3]s.s, %[4]s.v FROM %[1]s %[3]s %[5]s %[1]s %[4]s ON %[6]s",
			name, item, y, z, w.pick("JOIN", "LEFT JOIN"), w.match(y, z))
	}
	other, y := w.from(depth - 1)
	return w.pick(
		f("SELECT @.k, (SELECT %s FROM %s WHERE %s) AS j, @.s, @.v FROM %s", w.aggregate(y), other, w.match(x, y), item),
		f("SELECT @.k, (%s)::int AS j, @.s, @.v FROM %s", w.condition(x, depth), item),
		f("SELECT @.k, l.j, l.s, @.v FROM %s, LATERAL (SELECT %s.j, %[2]s.s FROM %s WHERE %s ORDER BY 1, 2 LIMIT 2) l", item, y, other, w.match(x, y)),
	)
}

// randomLoad fills DuckDB, the cluster and PostgreSQL with the same tables.
func randomLoad(t *testing.T, data *randomWriter, o oracle, conn, postgres *pgx.Conn, layout string) {
	for _, table := range randomTables {
		o.exec(t, fmt.Sprintf("CREATE TABLE %s (k %s, j INTEGER, s TEXT, v INTEGER); INSERT INTO %[1]s VALUES %[3]s", table.name, table.k, data.values()))
		o.copyTo(t, conn, table.name, strings.Replace(table.options, "%s", layout, 1))
		o.copyTo(t, postgres, table.name, "")
	}
	// Its key all but identifies a row, so an aggregate may join it late.
	o.exec(t, "CREATE TABLE p (k INTEGER, j INTEGER, s TEXT, v INTEGER); INSERT INTO p SELECT k, k % 2, s, 1 FROM (VALUES (1, 'a'), (1, 'a'), (1, 'b'), (2, NULL), (NULL, 'b')) v(k, s); "+
		"INSERT INTO p SELECT k, k % 3, 'a', k FROM generate_series(-5, 6) g(k)")
	o.copyTo(t, conn, "p", "")
	o.copyTo(t, postgres, "p", "")
	mustExec(t, postgres, "ANALYZE")
	mustExec(t, conn, "CREATE INDEX ON a (j)", "CREATE INDEX ON b (v) INCLUDE (k, j, s)", "CREATE INDEX ON c (k) INCLUDE (v)", "CREATE INDEX ON z (s)",
		"ALTER TABLE w RENAME TO unfiltered", fmt.Sprintf("INSERT INTO unfiltered SELECT k, j, s, %d FROM a", poison),
		fmt.Sprintf("CREATE VIEW w AS SELECT * FROM unfiltered u WHERE NOT EXISTS (SELECT FROM (VALUES (%d)) h(v) WHERE h.v = u.v)", poison))
}

// TestQueryRandom compares split queries with PostgreSQL, and with DuckDB where PostgreSQL cannot plan a FULL JOIN.
func TestQueryRandom(t *testing.T) {
	postgres, err := pgx.Connect(t.Context(), need.Postgres(t))
	if err != nil {
		t.Fatal(err)
	}
	defer postgres.Close(t.Context())
	c := queryCluster(t, 3)
	for i, layout := range []string{"zones = 1, copies = 1", "zones = 3, copies = 1", "zones = 16, copies = 2"} {
		t.Run(layout, func(t *testing.T) {
			schema := fmt.Sprint("layout", i)
			conns, o := queryInSchema(t, c, schema), newOracle(t)
			mustExec(t, postgres, "CREATE SCHEMA "+schema, "SET search_path = "+schema)
			randomLoad(t, &randomWriter{Rand: rand.New(rand.NewPCG(*randomSeed-1, uint64(i)))}, o, conns[0], postgres, layout)
			seen := map[string]int{}
			for n := range uint64(*randomQueries) {
				seed := *randomSeed + n
				w := &randomWriter{Rand: rand.New(rand.NewPCG(seed, uint64(i))), joins: 3}
				query := fmt.Sprintf("/* seed %d */ %s", seed, w.query(int(seed%3)))
				want, err := queryRows(t, postgres, query)
				switch unplanned := err != nil && strings.Contains(err.Error(), "FULL JOIN is only supported"); {
				case unplanned && w.postgresOnly:
					seen["no oracle"]++
					continue
				case unplanned:
					want = o.rows(t, query)
				case err != nil:
					t.Fatalf("PostgreSQL: %s: %v", query, err)
				}
				plan := queryAgrees(t, conns[seed%3], query, want, false)
				for _, sign := range []string{"Runs whole", ": broadcast", ": shuffle", ": keep in place", "partial aggregate", "join, final aggregate", "up in index", "Zones of index"} {
					if strings.Contains(plan, sign) {
						seen[sign]++
					}
				}
				if strings.Contains(plan, "Falls back") {
					t.Errorf("seed %d is not split:\n%s\n%s", seed, query, plan)
				}
			}
			t.Logf("plans of %d queries: %v", *randomQueries, seen)
		})
	}
}
