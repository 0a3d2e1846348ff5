package test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"hyades/test/cluster"
)

// valuesList joins the texts of the numbers from 0 up to n.
func valuesList(n int, separator string, text func(i int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = text(i)
	}
	return strings.Join(items, separator)
}

// valuesLines reads as n lines, each a number and a value of size bytes.
func valuesLines(n, size int) io.Reader {
	value := strings.Repeat("x", size) + "\n"
	var parts []io.Reader
	for i := range n {
		parts = append(parts, strings.NewReader(fmt.Sprint(i, "\t")), strings.NewReader(value))
	}
	return io.MultiReader(parts...)
}

func TestComputedValuesStayWithinMemory(t *testing.T) {
	t.Parallel()
	n := cluster.Start(t, 1, "--memory", "512MB").Nodes[0]
	conn := n.Connect(t)
	const rows = " FROM generate_series(1, 2048) g"
	deep := "(repeat('[', 400) || repeat('1,', 100000) || '1' || repeat(']', 400))::jsonb"
	// Another session's writes and reads all succeed meanwhile.
	other, done := n.Connect(t), make(chan struct{})
	mustExec(t, other, "CREATE TABLE t (k int)")
	var bystander sync.WaitGroup
	defer bystander.Wait()
	defer close(done)
	bystander.Go(func() {
		for k := 1; ; k++ {
			got, err := tryText(t.Context(), other, fmt.Sprintf("INSERT INTO t VALUES (%d); SELECT count(initcap(k::text)) FROM t", k))
			if err != nil || got != fmt.Sprint(k) {
				t.Errorf("another session got %q and %v, want %d", got, err, k)
				return
			}
			select {
			case <-done:
				return
			default:
				cluster.Breathe()
			}
		}
	})
	for _, c := range []struct{ query, state string }{
		{"SELECT max(length(repeat('x', 10000000 + g)))" + rows, "53200"},
		{"SELECT max(length(rpad(repeat('x', 9999990), 10000000 + g)))" + rows, "53200"},
		{"SELECT max(length(replace(repeat('x', 1000 + g), 'x', repeat('y', 5000))))" + rows, "53200"},
		{"SELECT length(replace(repeat('x', 1000000), 'x', repeat('y', 1000000)))", "54000"},
		{"SELECT max(length(regexp_replace(repeat('x', 1000 + g), 'x', repeat('y', 5000), 'g')))" + rows, "53200"},
		{"SELECT length(regexp_replace(repeat('x', 100000), 'x', repeat('y', 100000), 'g'))", "53200"},
		{"SELECT max(length(repeat('x', 5000000) || g))" + rows, "53200"},
		{"SELECT max(length(concat_ws(repeat('x', 1000000), g, g, g, g)))" + rows, "53200"},
		{"SELECT max(length(format('%5000000s', g)))" + rows, "53200"},
		{"SELECT length(format(repeat('%1$s', 10000), repeat('x', 100000)))", "53200"},
		{"SELECT length(array_to_string(string_to_array(repeat('x,', 10000), ','), repeat('y', 100000)))", "53200"},
		{"SELECT length(string_agg(repeat('x', 1000), '')) FROM generate_series(1, 2000000)", "53200"},
		{"SELECT mode() WITHIN GROUP (ORDER BY g) FROM generate_series(1, 8000000) g", "53200"},
		{"SELECT entropy(g) FROM generate_series(1, 50000000) g", "53200"},
		{"SELECT length(json_agg(repeat('x', 1000))::text) FROM generate_series(1, 60000)", "53200"},
		{"SELECT count(*) FROM (SELECT g, generate_series(1, 5000000 + g)" + rows + ") s", "53200"},
		{"SELECT max(cardinality(string_to_array(repeat('x,', 50000 + g), ',')))" + rows, "53200"},
		{"SELECT cardinality(regexp_match(repeat('x', 1000000), repeat('(', 200) || '^x{9}(?=x).*' || repeat(')', 200)))", "53200"},
		{"SELECT jsonb_array_length(('[' || repeat('1,', 30000000) || '1]')::jsonb)", "53200"},
		{"SELECT length(('[' || repeat('1e100000,', 10000) || '1]')::jsonb::text)", "54000"},
		{"SELECT length(jsonb_pretty(" + deep + "))", "53200"},
		{"SELECT " + valuesList(20, " + ", func(i int) string { return fmt.Sprintf("strpos(repeat('x', %d), g::text)", 50_000_000+i) }) + " FROM generate_series(1, 2) g", "53200"},
		{"SELECT length(repeat('x', 100000000))", "54000"},
		{"SELECT 'x' ~ repeat('(?:x{250}){4}', 2000)", "2201B"},
	} {
		_, err := tryText(t.Context(), conn, c.query)
		if sqlState(err) != c.state {
			t.Errorf("%.200s\ngot %v, want SQLSTATE %s", c.query, err, c.state)
		}
	}
	// A refusal leaves nothing held, and what fits is answered.
	wantText(t, conn, "SELECT max(length(repeat('x', 50000 + g)))"+rows, "52048")
	wantText(t, conn, "SELECT count(*) FROM (SELECT 1, generate_series(1, 10000000)) s", "10000000")
	wantText(t, conn, "SELECT count(*) FROM unnest(string_to_array(repeat('x,', 3000000), ','))", "3000001")
	wantText(t, conn, "SELECT count(*) FROM generate_series(1, length(repeat('x', 9000000)))", "9000000")
	wantText(t, conn, "SELECT length(repeat('x', 60000000))", "60000000")
	wantText(t, conn, "SELECT length(replace(repeat('x', 1000000) || 'y', 'y', repeat('z', 1000)))", "1001000")
	wantText(t, conn, "SELECT length(regexp_replace(repeat('x', 1000000), 'x', 'yyyyyyyyyy', 'g'))", "10000000")
	wantText(t, conn, "SELECT json_array_length(('[' || repeat('1,', 500000) || '1]')::json)", "500001")
	wantText(t, conn, "SELECT substr(jsonb_set("+deep+", string_to_array(repeat('0,', 399) || '0', ','), '2')::text, 400, 5)", "[2, 1")
	n.WantWithinMemory(t)
}

func TestCopyOfLargeValuesStaysWithinMemory(t *testing.T) {
	t.Parallel()
	n := cluster.Start(t, 1, "--memory", "512MB").Nodes[0]
	conn := n.Connect(t)
	mustExec(t, conn, "CREATE TABLE big (id int, v text, later int DEFAULT 7)")
	_, err := conn.PgConn().CopyFrom(t.Context(), valuesLines(200, 1<<20), "COPY big (id, v) FROM STDIN")
	must(t, err)
	wantText(t, conn, "SELECT count(*), sum(length(v)), sum(later) FROM big", "200|209715200|1400")
	_, err = conn.PgConn().CopyFrom(t.Context(), valuesLines(1, 100<<20), "COPY big (id, v) FROM STDIN")
	if sqlState(err) != "53200" {
		t.Errorf("a value of 100 MB: got %v, want SQLSTATE 53200", err)
	}
	n.WantWithinMemory(t)
}

// valuesWantTimeout runs a statement that would take many seconds, and wants it to end at its timeout.
func valuesWantTimeout(t *testing.T, conn *pgx.Conn, query string) {
	t.Helper()
	// The bound is a second, and the rest is for a busy machine.
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
	defer cancel()
	_, err := tryText(ctx, conn, query)
	if sqlState(err) != "57014" {
		t.Fatalf("%.200s\ngot %v, want SQLSTATE 57014", query, err)
	}
}

func TestEveryStatementCanBeCancelled(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 1, "--memory", "2GB")
	conn := c.Nodes[0].Connect(t)
	mustExec(t, conn, "CREATE TABLE t (a int)", "SET statement_timeout = '300ms'")
	// Functions in Go stop: between rows, and within one call.
	for _, query := range []string{
		"SELECT max(regexp_count(repeat('x', 20000 + g), 'x')) FROM generate_series(1, 2048) g",
		"SELECT regexp_count(repeat('x', 5000000), '(x{1,250}){4}y')",
		"SELECT regexp_count(repeat('x', 200000), 'x*y|x')",
		`SELECT ('[' || repeat('[0],', 30000) || '[1]]')::jsonb @> ('[' || repeat('[1,1],', 30000) || '[1]]')::jsonb`,
		"SELECT length(json_strip_nulls((repeat('[', 9000) || repeat('1,', 500000) || '1' || repeat(']', 9000))::json)::text)",
	} {
		valuesWantTimeout(t, conn, query)
		queryAwaitIdle(t, c.Nodes)
	}
	// The engine's own matcher does not stop, so the client is answered without it.
	valuesWantTimeout(t, conn, "SELECT count(*) FROM generate_series(1, 2) g WHERE repeat('xy', 20000 + g) ~ '(?:[xy]{1,250}){4}x[^xy]'")
	mustExec(t, conn, "RESET statement_timeout")
	wantText(t, conn, "SELECT count(*) FROM t", "0")
}

// valuesWantLargeStatements runs statements that fit a node of 512MB only if they are written and charged with care.
func valuesWantLargeStatements(t *testing.T, conn *pgx.Conn) {
	t.Helper()
	rows := valuesList(5000, ", ", func(i int) string {
		if i%10 == 0 {
			return fmt.Sprintf("(DEFAULT, %d, NULL, 'epoch', -%[1]d * 1000000::int8)", i)
		}
		return fmt.Sprintf("(DEFAULT, %d, lower('N''%[1]d'), to_timestamp(%[1]d), %[1]d000000 * -1)", i)
	})
	mustExec(t, conn, "CREATE TABLE computed (id serial, k int, name text, at timestamptz, n int8)", "INSERT INTO computed VALUES "+rows)
	wantText(t, conn, `SELECT count(*) FROM computed WHERE id = k + 1 AND n = k * -1000000::int8
		AND CASE WHEN k % 10 = 0 THEN name IS NULL AND at = 'epoch' ELSE name = 'n' || chr(39) || k AND at = to_timestamp(k) END`, "5000")

	var count int
	must(t, conn.QueryRow(t.Context(), "SELECT count(*) FROM computed WHERE k = ANY($1)", "{"+valuesList(200_000, ",", strconv.Itoa)+"}").Scan(&count))
	if count != 5000 {
		t.Errorf("a long array matched %d rows, want 5000", count)
	}
	blob := bytes.Repeat([]byte{0, 'a', 0xff}, 4_000_000)
	var digest string
	must(t, conn.QueryRow(t.Context(), "SELECT encode(sha256($1::bytea), 'hex')", blob).Scan(&digest))
	if want := fmt.Sprintf("%x", sha256.Sum256(blob)); digest != want {
		t.Errorf("a long bytea has the digest %s, want %s", digest, want)
	}
	mustExec(t, conn, strings.Repeat("SET application_name = 'a';", 60_000))
}

func TestLongListsAreLinear(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, 2, "--memory", "512MB")
	conn := c.Nodes[0].Connect(t)
	// Each of these took minutes, or gigabytes, while its cost grew with the square of its length.
	mustExec(t, conn, "CREATE TABLE t (a int, b text) WITH (hash = 'a', copies = 1)", "INSERT INTO t SELECT g, (g % 7)::text FROM generate_series(0, 19999) g",
		"INSERT INTO t VALUES (NULL, '1'), (NULL, '9'), (5, NULL), (-5, NULL), (NULL, NULL)", "SET statement_timeout = '90s'")
	const truths = "SELECT count(*) FILTER (WHERE %[1]s), count(*) FILTER (WHERE NOT %[1]s) FROM t"
	for _, n := range []int{10, 100, 1000, 10000} {
		pairs := valuesList(n, ", ", func(i int) string { return fmt.Sprintf("(%d, '%d')", i, i%7) })
		// Three of the rows with a NULL may equal a pair, and two cannot.
		wantText(t, conn, "SELECT count(*) FROM t WHERE (a, b) IN ("+pairs+")", fmt.Sprint(n))
		wantText(t, conn, "SELECT count(*) FROM t WHERE (a, b) NOT IN ("+pairs+")", fmt.Sprint(20000-n+2))
		if n <= 1000 {
			// A NULL in the list also leaves (19999, '0') and (NULL, '9') undecided.
			wantText(t, conn, fmt.Sprintf(truths, "(a, b) IN ("+pairs+", (19999, NULL))"), fmt.Sprintf("%d|%d", n, 20000-n))
			wantText(t, conn, "SELECT count(u.a) FROM t LEFT JOIN t u ON t.a = u.a AND (u.a, u.b) IN ("+pairs+") WHERE t.b IS NOT NULL", fmt.Sprint(n))
		}
	}
	chain := func(n int, connective, format string) string {
		return valuesList(n, connective, func(i int) string { return fmt.Sprintf(format, i, i%7) })
	}
	numbers := valuesList(20000, ",", func(i int) string { return fmt.Sprint(2 * i) })
	for _, c := range [][2]string{
		{chain(3000, " AND ", "a <> %[1]d"), "17001"},
		{"NOT (" + chain(3000, " OR ", "a = %[1]d") + ")", "17001"},
		{chain(3000, " OR ", "a = %d AND b = '%d'"), "3000"},
		{chain(1000, " AND ", "b NOT LIKE '%%%[1]dx'"), "20002"},
		{"CASE " + chain(3000, " ", "WHEN a = %d THEN %d") + " END = 0", "429"},
		{"a IN (" + numbers + ")", "10000"},
		{"a NOT IN (" + numbers + ", NULL)", "0"},
		{"a <> ALL ('{" + numbers + "}')", "10002"},
		{"a IN (SELECT unnest(ARRAY[" + numbers + "]))", "10000"},
		// The division fails for the row that each guard keeps from it.
		{"CASE WHEN a <> 0 THEN a * a / a IN (" + numbers + ") ELSE false END", "9999"},
		{"CASE WHEN a <> 0 THEN a * a / a NOT IN (" + numbers + ") END", "10002"},
		{"CASE WHEN a <> 0 THEN (a * a / a IN (NULL, " + numbers + ")) IS NULL END", "10002"},
		{"COALESCE(NULLIF(a = 0, false), a * a / a IN (" + numbers + "))", "10000"},
	} {
		got, err := tryText(t.Context(), conn, "SELECT count(*) FROM t WHERE "+c[0])
		if err != nil || got != c[1] {
			t.Errorf("WHERE %.60s...: got %q and %v, want %s", c[0], got, err, c[1])
		}
	}
	pairs := valuesList(70, ", ", func(i int) string { return fmt.Sprintf("(%d, '%d')", i, i%7) })
	wantText(t, conn, "SELECT count(*) FILTER (WHERE x) FROM (SELECT CASE WHEN a <> 0 THEN (a * a / a, b) IN ("+pairs+") END x FROM t) s", "69")
	// Every clause knows a key that has a long list in it.
	for key, count := range map[string]string{"a IN (" + valuesList(1100, ",", strconv.Itoa) + ")": "1101", "(a, b) IN (" + pairs + ")": "70"} {
		for _, query := range []string{
			"SELECT %[1]s, count(*) FROM t GROUP BY %[1]s HAVING %[1]s ORDER BY %[1]s",
			"SELECT DISTINCT ON (%[1]s) CASE WHEN %[1]s THEN true END, sum(count(*)) OVER (PARTITION BY %[1]s) FROM t GROUP BY %[1]s ORDER BY %[1]s DESC NULLS LAST LIMIT 1",
			"SELECT DISTINCT %[1]s, count(*) OVER (PARTITION BY %[1]s) FROM t ORDER BY %[1]s DESC NULLS LAST LIMIT 1",
		} {
			wantText(t, conn, fmt.Sprintf(query, key), "t|"+count)
		}
	}
	valuesWantLargeStatements(t, conn)
	tables := valuesList(60, ", ", func(i int) string { return fmt.Sprint("t t", i) })
	wantError(t, conn, "SELECT 1 FROM (SELECT 1 FROM "+tables+") s, "+tables, "54001", "joins more than 100 tables")
	wantError(t, conn, "SELECT "+chain(100, ", ", "(SELECT count(*) FROM t u WHERE u.a = t.a + %[1]d)")+" FROM t", "54001", "too many subqueries")
	wantText(t, conn, "SELECT "+chain(100, " + ", "(SELECT %[1]d)"), "4950")
	for _, n := range c.Nodes {
		n.WantWithinMemory(t)
	}
}

// Together the values are more than an Arrow column's offsets can span.
func TestAResultOfLargeValuesStreams(t *testing.T) {
	t.Parallel()
	conn := cluster.Start(t, 1, "--memory", "8GB").Nodes[0].Connect(t)
	rows := conn.PgConn().ExecParams(t.Context(), "SELECT g, repeat('x', 1100000) FROM generate_series(1, 2048) g", nil, nil, nil, nil)
	count := 0
	for rows.NextRow() {
		count++
		if row := rows.Values(); string(row[0]) != fmt.Sprint(count) || len(row[1]) != 1100000 {
			t.Fatalf("row %d is numbered %s, and has %d bytes", count, row[0], len(row[1]))
		}
	}
	_, err := rows.Close()
	if err != nil || count != 2048 {
		t.Fatalf("got %d rows and %v", count, err)
	}
}

func TestATableOfLargeValuesIsReadMovedAndBackedUp(t *testing.T) {
	t.Parallel()
	const rows, size = 500, 1_100_000 // more than a node's memory
	c, fresh, dir := cluster.Start(t, 1, "--memory", "512MB", "--keep-log", "1ms"), cluster.Start(t, 1, "--memory", "512MB").Nodes[0], t.TempDir()
	conn := c.Nodes[0].Connect(t)
	mustExec(t, conn, "CREATE TABLE big (id int, v text) WITH (hash = 'id')")
	_, err := conn.PgConn().CopyFrom(t.Context(), valuesLines(rows, size), "COPY big FROM STDIN")
	must(t, err)
	wantAll := func(n *cluster.Node) {
		t.Helper()
		tag, err := n.Connect(t).PgConn().CopyTo(t.Context(), io.Discard, "COPY (SELECT * FROM big WHERE octet_length(v) = "+fmt.Sprint(size)+") TO STDOUT")
		if err != nil || tag.RowsAffected() != rows {
			t.Fatalf("read %d rows, and %v", tag.RowsAffected(), err)
		}
		n.WantWithinMemory(t)
	}
	second := c.Add(t, "--memory", "512MB")
	awaitText(t, conn, "SELECT count(DISTINCT node), bool_and(state = 'ready') FROM system.zones", "2|t")
	awaitHealthy(t, c)
	cliUser{t: t, url: second.URL()}.ok("backup", dir)
	cliUser{t: t, url: fresh.URL()}.ok("restore", dir)
	for _, n := range []*cluster.Node{c.Nodes[0], second, fresh} {
		wantAll(n)
	}
}
