package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// board is a dashboard. Its SQL is the same for Hyades and DuckDB, but for the name of the type jsonb.
type board struct {
	name string
	// tables has the fact table first. In each query, ROWS stands for its size.
	tables []boardTable
	// time is the column by which the facts arrive.
	time string
	// charts each have one %s, for the filter. The last shows rows, which no rollup can.
	charts []string
	filter func(*rand.Rand) string
	// change updates, deletes and adds a thousandth of the rows in all, anywhere in the table.
	change []string
}

type boardTable struct{ name, query string }

// mixed is a number below n that looks random, by arithmetic that every database does alike.
func mixed(salt, n int) string {
	once := fmt.Sprintf("((g * %d + %d) %% 2147483647)", 1103515245+2*salt, 7919*salt)
	return fmt.Sprintf("CAST(%s * %[1]s %% 2147483629 %% %d AS int)", once, n)
}

// skewed is mixed, with small numbers far commoner than large ones.
func skewed(salt, n int) string {
	return fmt.Sprintf("(%s %% (1 + %s %% (1 + %s)))", mixed(salt, n), mixed(salt+100, n), mixed(salt+200, n))
}

const factRows = " FROM generate_series(CAST(1 AS bigint), ROWS) s(g)"

// inTwoYears spreads the rows in order over some units from the start of 2024.
func inTwoYears(units int) string {
	return fmt.Sprintf("CAST(floor((g - 1) * %d.0 / ROWS) AS int)", units)
}

// period returns a month, a quarter or a year that starts on any day.
func period(rng *rand.Rand) (from, to string) {
	days := []int{30, 91, 365}[rng.IntN(3)]
	first := time.Date(2024, 1, 1+rng.IntN(730-days), 0, 0, 0, 0, time.UTC)
	return first.Format(time.DateOnly), first.AddDate(0, 0, days).Format(time.DateOnly)
}

// filterOf is a period of a column, and each of some further conditions half of the time.
func filterOf(rng *rand.Rand, column string, optional ...string) string {
	from, to := period(rng)
	conditions := []string{fmt.Sprintf("%s >= '%s' AND %[1]s < '%[3]s'", column, from, to)}
	for _, condition := range optional {
		if rng.IntN(2) == 0 {
			conditions = append(conditions, condition)
		}
	}
	return strings.Join(conditions, " AND ")
}

func changes(table, assignment string) []string {
	return []string{
		"UPDATE " + table + " SET " + assignment + " WHERE id % 3000 = 1",
		"DELETE FROM " + table + " WHERE id % 3000 = 2",
		"INSERT INTO " + table + " SELECT * FROM " + table + " WHERE id % 3000 = 3",
	}
}

var boards = []board{flatBoard, starBoard, eventsBoard}

var flatBoard = board{
	name: "flat",
	time: "day",
	tables: []boardTable{{"orders", "SELECT g AS id, date '2024-01-01' + " + inTwoYears(730) + " AS day, 'region ' || " + mixed(1, 8) + " AS region, " +
		"'channel ' || " + skewed(2, 4) + " AS channel, 'category ' || " + skewed(3, 20) + " AS category, 'status ' || " + skewed(4, 5) + " AS status, " +
		mixed(5, 1_000_000) + " AS customer, 1 + " + skewed(6, 10) + " AS quantity, CAST(" + mixed(7, 50_000) + " * 0.01 AS numeric(10,2)) AS amount" + factRows}},
	charts: []string{
		"SELECT count(*) FROM orders WHERE %s",
		"SELECT sum(amount), sum(quantity) FROM orders WHERE %s",
		"SELECT avg(amount), max(amount) FROM orders WHERE %s",
		"SELECT day, sum(amount) FROM orders WHERE %s GROUP BY 1 ORDER BY 1",
		"SELECT CAST(date_trunc('month', day) AS date), region, sum(amount) FROM orders WHERE %s GROUP BY 1, 2",
		"SELECT category, sum(amount), count(*) FROM orders WHERE %s GROUP BY 1 ORDER BY 2 DESC LIMIT 10",
		"SELECT channel, count(*) FILTER (WHERE status = 'status 1'), count(*) FROM orders WHERE %s GROUP BY 1",
		"SELECT extract(dow FROM day), avg(quantity) FROM orders WHERE %s GROUP BY 1",
		"SELECT status, sum(CASE WHEN quantity > 3 THEN amount ELSE 0 END) FROM orders WHERE %s GROUP BY 1",
		"SELECT CASE WHEN amount < 50 THEN 'small' WHEN amount < 250 THEN 'medium' ELSE 'large' END, count(*) FROM orders WHERE %s GROUP BY 1",
		"SELECT day, sum(sum(amount)) OVER (ORDER BY day) FROM orders WHERE %s GROUP BY 1",
		"SELECT region, count(DISTINCT category) FROM orders WHERE %s GROUP BY 1",
		"SELECT id, day, amount FROM orders WHERE %s ORDER BY day DESC, id DESC LIMIT 50",
	},
	filter: func(rng *rand.Rand) string {
		return filterOf(rng, "day", fmt.Sprintf("region IN ('region %d', 'region %d')", rng.IntN(8), rng.IntN(8)), fmt.Sprintf("channel = 'channel %d'", rng.IntN(3)))
	},
	change: changes("orders", "amount = amount + 1"),
}

const starJoins = " FROM sales f JOIN calendar d ON d.id = f.day_id JOIN shops s ON s.id = f.shop_id"

var starBoard = board{
	name: "star",
	time: "day_id",
	tables: []boardTable{
		{"sales", "SELECT g AS id, " + inTwoYears(730) + " AS day_id, " + mixed(1, 50) + " AS shop_id, " + skewed(2, 12) + " AS line_id, " +
			"NULLIF(" + skewed(3, 6) + ", 0) AS offer_id, 1 + " + skewed(4, 10) + " AS quantity, CAST(" + mixed(5, 50_000) + " * 0.01 AS numeric(10,2)) AS revenue, " +
			"CAST(" + mixed(6, 30_000) + " * 0.01 AS numeric(10,2)) AS cost" + factRows},
		{"calendar", "SELECT CAST(g AS int) AS id, date '2024-01-01' + CAST(g AS int) AS day, g % 7 IN (5, 6) AS weekend FROM generate_series(0, 729) s(g)"},
		{"shops", "SELECT CAST(g AS int) AS id, 'shop ' || g AS name, 'country ' || g % 6 AS country, 'format ' || g % 4 AS format FROM generate_series(0, 49) s(g)"},
		{"lines", "SELECT CAST(g AS int) AS id, 'line ' || g AS name, 'department ' || g % 5 AS department FROM generate_series(0, 11) s(g)"},
		{"offers", "SELECT CAST(g AS int) AS id, 'offer ' || g AS name FROM generate_series(1, 5) s(g)"},
	},
	charts: []string{
		"SELECT sum(revenue), sum(revenue - cost)" + starJoins + " WHERE %s",
		"SELECT count(*), avg(quantity)" + starJoins + " WHERE %s",
		"SELECT d.day, sum(revenue)" + starJoins + " WHERE %s GROUP BY 1 ORDER BY 1",
		"SELECT CAST(date_trunc('month', d.day) AS date), s.country, sum(revenue)" + starJoins + " WHERE %s GROUP BY 1, 2",
		"SELECT s.name, sum(revenue)" + starJoins + " WHERE %s GROUP BY 1 ORDER BY 2 DESC LIMIT 10",
		"SELECT s.format, sum(revenue) FILTER (WHERE d.weekend), sum(revenue)" + starJoins + " WHERE %s GROUP BY 1",
		"SELECT l.department, sum(revenue), sum(quantity)" + starJoins + " JOIN lines l ON l.id = f.line_id WHERE %s GROUP BY 1",
		"SELECT coalesce(o.name, 'none'), count(*)" + starJoins + " LEFT JOIN offers o ON o.id = f.offer_id WHERE %s GROUP BY 1",
		"SELECT count(DISTINCT f.shop_id)" + starJoins + " WHERE %s",
		"SELECT country, sum(margin) FROM (SELECT s.country, revenue - cost AS margin" + starJoins + " WHERE %s) t GROUP BY 1",
		"SELECT s.country, rank() OVER (ORDER BY sum(quantity) DESC)" + starJoins + " WHERE %s GROUP BY 1",
		"SELECT f.id, s.name, revenue" + starJoins + " WHERE %s ORDER BY revenue DESC, f.id LIMIT 50",
	},
	filter: func(rng *rand.Rand) string {
		return filterOf(rng, "d.day", fmt.Sprintf("s.country = 'country %d'", rng.IntN(6)), fmt.Sprintf("s.format <> 'format %d'", rng.IntN(4)))
	},
	change: changes("sales", "revenue = revenue + 1"),
}

var eventsBoard = board{
	name: "events",
	time: "ts",
	tables: []boardTable{{"events", "SELECT g AS id, timestamp '2024-01-01' + " + inTwoYears(730*86400) + " * interval '1 second' AS ts, " +
		skewed(1, 200_000) + " AS user_id, 'kind ' || " + skewed(2, 8) + " AS kind, " + mixed(3, 3000) + " AS millis, " +
		`CAST('{"plan": "plan ' || ` + skewed(4, 3) + ` || '", "device": "device ' || ` + skewed(5, 4) + ` || '", "country": "country ' || ` + skewed(6, 25) +
		` || '", "items": ' || ` + skewed(7, 20) + ` || ', "page": "/p/' || ` + skewed(8, 5000) + ` || '"}' AS jsonb) AS props` + factRows}},
	charts: []string{
		"SELECT count(*) FROM events WHERE %s",
		"SELECT CAST(ts AS date), count(*) FROM events WHERE %s GROUP BY 1 ORDER BY 1",
		"SELECT CAST(date_trunc('week', ts) AS date), kind, count(*) FROM events WHERE %s GROUP BY 1, 2",
		"SELECT extract(hour FROM ts), count(*) FROM events WHERE %s GROUP BY 1",
		"SELECT props->>'country', count(*) FROM events WHERE %s GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10",
		"SELECT props->>'device', avg(millis) FROM events WHERE %s GROUP BY 1",
		"SELECT kind, sum(CAST(props->>'items' AS int)) FROM events WHERE %s GROUP BY 1",
		"SELECT count(*) FILTER (WHERE kind = 'kind 0'), count(*) FILTER (WHERE kind = 'kind 1'), count(*) FILTER (WHERE kind = 'kind 2') FROM events WHERE %s",
		"SELECT CAST(date_trunc('month', ts) AS date), avg(millis), max(millis) FROM events WHERE %s GROUP BY 1",
		"SELECT count(DISTINCT user_id) FROM events WHERE %s",
		"SELECT id, user_id, kind FROM events WHERE %s ORDER BY ts DESC, id DESC LIMIT 50",
	},
	filter: func(rng *rand.Rand) string {
		return filterOf(rng, "ts", fmt.Sprintf("(props->>'plan') = 'plan %d'", rng.IntN(3)), fmt.Sprintf("kind <> 'kind %d'", rng.IntN(8)))
	},
	change: changes("events", "millis = millis + 1"),
}
