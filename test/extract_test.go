package test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"hyades/test/cluster"
	"hyades/test/need"
)

// shop is a cluster with a PostgreSQL server as its source "shop".
type shop struct {
	*cluster.Cluster
	url      string
	pg, conn *pgx.Conn
	conns    []*pgx.Conn
}

func startShop(t *testing.T, flags ...string) *shop {
	s := &shop{url: need.Postgres(t), Cluster: cluster.Start(t, 3, flags...)}
	for _, n := range s.Nodes {
		s.conns = append(s.conns, n.Connect(t))
	}
	s.pg, s.conn = connectTo(t, s.url), s.conns[0]
	s.reset(t)
	return s
}

const emptyPublic = "DROP SCHEMA public CASCADE; CREATE SCHEMA public"

func (s *shop) reset(t *testing.T) {
	mustExec(t, s.pg, emptyPublic)
	mustExec(t, s.conn, emptyPublic, "DROP SOURCE IF EXISTS shop CASCADE", "CREATE SOURCE shop WITH (url = '"+s.url+"')")
}

// same compares a query's rows, in any order, on the source and through every node.
func (s *shop) same(t *testing.T, query string) {
	t.Helper()
	want := sortedLines(queryText(t, s.pg, query))
	for _, conn := range s.conns {
		if got := sortedLines(queryText(t, conn, query)); got != want {
			t.Fatalf("%s\n got: %.1500s\nwant: %.1500s", query, got, want)
		}
	}
}

func sortedLines(text string) string {
	return strings.Join(slices.Sorted(strings.SplitSeq(text, "\n")), "\n")
}

// lastRefresh selects from the record of an extract's latest refresh.
func lastRefresh(extract, columns string) string {
	return "SELECT " + columns + " FROM system.refreshes WHERE extract_name = '" + extract + "' ORDER BY requested DESC LIMIT 1"
}

// inBackground runs a statement on a connection of its own.
func inBackground(t *testing.T, node *cluster.Node, statement string) (*pgx.Conn, <-chan error) {
	conn, done := node.Connect(t), make(chan error, 1)
	go func() {
		_, err := tryText(context.WithoutCancel(t.Context()), conn, statement)
		done <- err
	}()
	return conn, done
}

// block makes the source's readers of a table wait until the returned transaction ends.
func (s *shop) block(t *testing.T, table string) *pgx.Conn {
	conn := connectTo(t, s.url)
	mustExec(t, conn, "BEGIN; LOCK TABLE "+table)
	return conn
}

func (s *shop) awaitBlocked(t *testing.T, readers int) {
	t.Helper()
	awaitText(t, s.pg, "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'hyades' AND wait_event_type = 'Lock'", fmt.Sprint(readers))
}

func TestExtractsFromPostgres(t *testing.T) {
	t.Parallel()
	s := startShop(t)
	for _, test := range []struct {
		name string
		run  func(*shop, *testing.T)
	}{
		{"watermarks", (*shop).watermarks},
		{"columns change", (*shop).columnsChange},
		{"types", (*shop).types},
		{"chinook", (*shop).chinook},
		{"random changes", (*shop).randomChanges},
		{"random edits", (*shop).randomEdits},
		{"equal checksums", (*shop).equalChecksums},
		{"any numbers", (*shop).anyNumbers},
		{"load and swap", (*shop).loadAndSwap},
		{"row security", (*shop).rowSecurity},
		{"own queries and spared sources", (*shop).ownQueries},
		{"derived", (*shop).derived},
		{"one snapshot", (*shop).oneSnapshot},
		{"caps, queues and cancels", (*shop).capsQueuesAndCancels},
		{"schedules", (*shop).schedules},
		{"definitions", (*shop).definitions},
		{"secrets", (*shop).secrets},
		{"async node", (*shop).asyncNode},
	} {
		t.Run(test.name, func(t *testing.T) {
			s.reset(t)
			test.run(s, t)
		})
	}
}

const createEv = "CREATE EXTRACT ev FROM shop WITH (key = 'id', watermark = 'ts') AS 'select * from ev'"

func (s *shop) watermarks(t *testing.T) {
	mustExec(t, s.pg, "CREATE TABLE ev (id int PRIMARY KEY, ts timestamp); INSERT INTO ev VALUES (1, '2024-01-01 10:00:00.123456')")
	mustExec(t, s.conn, createEv)
	refresh := func(record string) {
		t.Helper()
		mustExec(t, s.conn, "REFRESH ev")
		s.same(t, "TABLE ev")
		wantText(t, s.conns[2], lastRefresh("ev", "state, mode, rows_added, rows_removed"), record)
	}
	for range 3 {
		refresh("done|verified|0|0")
	}
	mustExec(t, s.pg, "INSERT INTO ev VALUES (2, '2024-01-01 10:00:00.123456')") // a tie
	refresh("done|verified|1|0")

	late := connectTo(t, s.url)
	mustExec(t, late, "BEGIN; INSERT INTO ev VALUES (3, '2024-01-01 11:00:00')")
	mustExec(t, s.pg, "INSERT INTO ev VALUES (4, '2024-01-01 11:00:05')")
	refresh("done|verified|1|0")
	mustExec(t, late, "COMMIT")
	refresh("done|verified|1|0")

	mustExec(t, s.pg, "DELETE FROM ev WHERE id = 1; INSERT INTO ev VALUES (5, NULL)")
	refresh("done|verified|1|1")

	// A query that is open across a refresh must not leave its answer in the cache.
	mustExec(t, s.conns[1], "BEGIN; SELECT 1 FROM ev")
	mustExec(t, s.pg, "DELETE FROM ev")
	mustExec(t, s.conn, "REFRESH FULL ev")
	wantText(t, s.conns[1], "SELECT count(*) FROM ev", "4")
	mustExec(t, s.conns[1], "COMMIT")
	s.same(t, "SELECT count(*) FROM ev")
	s.same(t, "SELECT count(id), max(ts) FROM ev")

	mustExec(t, s.pg, "ALTER TABLE ev DROP CONSTRAINT ev_pkey, ALTER id DROP NOT NULL; INSERT INTO ev VALUES (1, now())")
	refresh("done|full|1|0")
	mustExec(t, s.pg, "INSERT INTO ev VALUES (1, now())")
	wantError(t, s.conn, "REFRESH ev", "23505", "extract ev, source shop: two rows have the same key")
	wantError(t, s.conn, "REFRESH FULL ev", "23505", "two rows have the same key")
	mustExec(t, s.pg, "DELETE FROM ev; INSERT INTO ev VALUES (NULL, now())")
	wantError(t, s.conn, "REFRESH ev", "23502", "column id, row 1")
	wantText(t, s.conn, "SELECT id FROM ev", "1")
}

func (s *shop) columnsChange(t *testing.T) {
	mustExec(t, s.pg, "CREATE TABLE ev (id int PRIMARY KEY, spare text, n int, ts timestamp); INSERT INTO ev VALUES (1, 's', 7, '2024-01-01')")
	mustExec(t, s.conn, createEv, "CREATE EXTRACT total AS SELECT sum(n) AS n FROM ev", "CREATE VIEW times AS SELECT id, ts, n FROM ev", "CREATE INDEX ON ev (ts)")
	mustExec(t, s.pg, "ALTER TABLE ev ADD tag text; INSERT INTO ev VALUES (2, 's', 1, '2024-01-02', 'x')")
	mustExec(t, s.conn, "REFRESH ev")
	wantText(t, s.conn, "SELECT id, tag FROM ev ORDER BY 1", "1|NULL\n2|x")

	// Those after a column that goes are still themselves, and so is one that the source moves or widens.
	mustExec(t, s.pg, "CREATE TABLE ev2 AS SELECT tag, ts, n::bigint, id FROM ev; DROP TABLE ev; ALTER TABLE ev2 RENAME TO ev; UPDATE ev SET n = 5000000000 WHERE id = 2")
	mustExec(t, s.conn, "REFRESH ev")
	wantText(t, s.conn, "SELECT * FROM times ORDER BY id", "1|2024-01-01 00:00:00|7\n2|2024-01-02 00:00:00|5000000000")
	wantText(t, s.conn, "SELECT type FROM system.columns WHERE table_name = 'times' AND column_name = 'n'", "bigint")
	wantText(t, s.conn, "TABLE total", "5000000007")
	mustExec(t, s.conn, "REFRESH ev", "DROP VIEW times")
	wantText(t, s.conn, lastRefresh("ev", "mode, rows_added"), "verified|0")

	for _, change := range []string{"DELETE FROM ev WHERE id = 2; ALTER TABLE ev ALTER n TYPE smallint", "ALTER TABLE ev DROP n"} {
		mustExec(t, s.pg, change)
		wantError(t, s.conn, "REFRESH ev", "2BP01", `column "n" is no longer there as bigint, and extract total uses it`)
		wantText(t, s.conns[1], "SELECT count(*), (TABLE total) FROM ev", "2|5000000007")
	}
	mustExec(t, s.conn, "DROP EXTRACT total", "REFRESH ev")
	s.same(t, "SELECT id, ts, tag FROM ev")
}

func (s *shop) types(t *testing.T) {
	mustExec(t, s.pg, "CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE DOMAIN age AS int; CREATE TYPE pair AS (a int, b text)")
	// Each value is one edit away from the last, which verification must notice.
	cases := []struct{ sqlType, values string }{
		{"bool", "true;false"}, {"int2", "-32768;32767"}, {"int4", "-2147483648;2147483647"},
		{"int8", "-9223372036854775808;9223372036854775807;1;4294967296"},
		{"float4", "3.4028235e38;1e-45;NaN;-Infinity"}, {"float8", "1.7976931348623157e308;5e-324;0.1;Infinity"},
		{"numeric(38,2)", "999999999999999999999999999999999999.99;-999999999999999999999999999999999999.99"},
		{"numeric", "12345678901234567.89;-1e40;1e-40;1.50"}, {"numeric(50,2)", "1.25;2.25"}, {"numeric(3,-2)", "12300;-100"},
		{"text", `;a;A;é😀 "'\`}, {"varchar(3)", "abc;ab "}, {"char(3)", "a;b"}, {"bytea", `\x;\x00ff`},
		{"date", "4713-01-01 BC;2024-02-29;infinity;-infinity"}, {"time", "00:00:00;24:00:00;23:59:59.999999"},
		{"timestamp", "0001-01-01 00:00:00;9999-12-31 23:59:59.999999;infinity"}, {"timestamptz", "2024-03-10 02:30:00-08;-infinity"},
		{"interval", "1 day;24 hours;-178000000 years;1 mon -1 day 00:00:00.000001"}, {"uuid", "ffffffff-ffff-ffff-ffff-ffffffffffff;00000000-0000-0000-0000-000000000000"},
		{"json", `{"a":  1};{"a": 1}`}, {"jsonb", `{"b": 1e2, "a": [1.0]};null`}, {"int[]", "{};{1,NULL};{NULL,1}"}, {"text[]", `{"a,b",NULL};{a,b}`}, {"numeric(4,1)[]", "{1.5};{-1.5}"},
		{"mood", "sad;ok"}, {"age", "1;2"}, {"pair", "(1,a);(,)"}, {"inet", "10.0.0.1;10.0.0.1/8;::1"}, {"timetz", "10:00+02;10:00+03"},
		{"int4range", "[1,3);empty"}, {"bit(2)", "01;10"}, {"oid", "4294967295;1"}, {"point", "(1,2);(2,1)"},
	}
	// One row for each type, so that a change in another column cannot hide a miss.
	var columns []string
	for i, c := range cases {
		columns = append(columns, fmt.Sprintf("c%d %s", i, c.sqlType))
	}
	mustExec(t, s.pg, fmt.Sprintf("CREATE TABLE wide (id int, %s); INSERT INTO wide SELECT generate_series(0, %d)", strings.Join(columns, ", "), len(cases)-1))
	mustExec(t, s.conn, "CREATE EXTRACT wide FROM shop WITH (key = 'id') AS 'TABLE wide; '")
	for step := range 4 {
		changed := 0
		for i, c := range cases {
			if values := strings.Split(c.values, ";"); step < len(values) {
				_, err := s.pg.Exec(t.Context(), fmt.Sprintf("UPDATE wide SET c%d = $1::text::%s WHERE id = %[1]d", i, c.sqlType), values[step])
				must(t, err)
				changed++
			}
		}
		mustExec(t, s.conn, "REFRESH wide")
		s.same(t, "TABLE wide")
		wantText(t, s.conn, lastRefresh("wide", "mode, rows_added"), fmt.Sprint("verified|", changed))
	}
	mustExec(t, s.conn, "CREATE EXTRACT cash FROM shop AS $$select '-92233720368547758.08'::money m$$")
	wantText(t, s.conn, "TABLE cash", "-92233720368547758.08")

	for _, value := range []string{"'NaN'::numeric(8,2)", "'NaN'::numeric", "'Infinity'::numeric", "'{{1}}'::int[]", "'[2:2]={1}'::int[]",
		"'294276-12-31'::timestamp", "'2562047788 hours'::interval"} {
		wantMisfit(t, s.conn, "shop", "select null as v union all select "+value, 2)
	}
	wantError(t, s.conn, "TABLE misfit", "42P01", "")
}

// wantMisfit checks that a query's column v is refused by name and row.
func wantMisfit(t *testing.T, conn *pgx.Conn, source, query string, row int) {
	t.Helper()
	_, err := tryText(t.Context(), conn, "CREATE EXTRACT misfit FROM "+source+" AS $$"+query+"$$")
	if want := fmt.Sprintf("extract misfit, source %s, column v, row %d: ", source, row); err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("%s: got %v, want %q", query, err, want)
	}
}

func chinookTables(t *testing.T, conn *pgx.Conn, schema string) []string {
	tables := strings.Split(queryText(t, conn, "SELECT name FROM system.tables WHERE schema_name = '"+schema+"'"), "\n")
	wantText(t, conn, "SELECT count(*), sum(row_count) FROM system.tables WHERE schema_name = '"+schema+"'", "11|15607")
	return tables
}

func (s *shop) chinook(t *testing.T) {
	dump, err := os.ReadFile(need.Shared(t, "data/chinook/Chinook_PostgreSql.sql"))
	must(t, err)
	mustExec(t, s.pg, "CREATE SCHEMA chinook; SET search_path = chinook", string(dump[strings.Index(string(dump), "CREATE TABLE"):]), "RESET search_path")
	mustExec(t, s.conn, "CREATE EXTRACTS FROM shop SCHEMA 'chinook' INTO chinook")
	for _, table := range chinookTables(t, s.conn, "chinook") {
		s.same(t, "TABLE chinook."+table)
	}
	wantText(t, s.conn, "SELECT count(DISTINCT id), count(DISTINCT node) FROM system.refreshes WHERE extract_name LIKE 'chinook.%'", "1|3")
	wantError(t, s.conn, "CREATE EXTRACTS FROM shop SCHEMA 'chinook' INTO chinook", "42P07", "album")
	mustExec(t, s.pg, `CREATE TABLE chinook."Odd ""one""" AS SELECT 1 AS "A b"`)
	mustExec(t, s.conn, "CREATE EXTRACTS IF NOT EXISTS FROM shop SCHEMA 'chinook' INTO chinook")
	s.same(t, `SELECT "A b" FROM chinook."Odd ""one"""`)
	wantError(t, s.conn, "CREATE EXTRACTS FROM shop SCHEMA 'nowhere'", "42P01", "has no tables")
}

// randomChanges makes changes that no watermark shows, under each kind of key and placement.
func (s *shop) randomChanges(t *testing.T) {
	mustExec(t, s.pg, `CREATE TABLE r (id bigint PRIMARY KEY, code text GENERATED ALWAYS AS ('k' || id) STORED, n numeric, v int DEFAULT 0);
		INSERT INTO r (id, n) SELECT g * 3, g FROM generate_series(-10000, 10000) g`)
	options := []string{"key = 'id', watermark = 'v'", "key = 'code', hash = 'id', copies = 1", "key = 'id, code', zone = 'abs(id % 4) + 1', copies = 2"}
	for i, with := range options {
		mustExec(t, s.conn, fmt.Sprintf("CREATE EXTRACT r%d FROM shop WITH (%s) AS 'select * from r'", i, with), fmt.Sprintf("CREATE INDEX ON r%d (v)", i))
	}
	mustExec(t, s.conn, "CREATE EXTRACT sums AS SELECT count(*) AS c, sum(r1.n) AS n FROM r0 JOIN r1 USING (id) JOIN r2 USING (id)")
	random := rand.New(rand.NewPCG(1, 2))
	for step := range 5 {
		at := func() int { return random.IntN(60000) - 30000 }
		mustExec(t, s.pg, fmt.Sprintf(`DELETE FROM r WHERE id::numeric - %d BETWEEN 0 AND 300; UPDATE r SET n = -n + 0.5 WHERE id %% 3001 = %d;
			UPDATE r SET v = %d WHERE id::numeric - %d BETWEEN 0 AND %d; INSERT INTO r (id, n) VALUES (%d, 0.5) ON CONFLICT DO NOTHING`, at(), step, step+1, at(), 12000*(step%2), at()))
		if step == 3 {
			mustExec(t, s.pg, "INSERT INTO r (id, n, v) VALUES (9223372036854775807, 0.5, 9), (-9223372036854775808, 0.5, 9)")
		}
		mustExec(t, s.conns[step%3], "REFRESH SOURCE shop")
		want := sortedLines(queryText(t, s.pg, "SELECT id, code, round(n, 1), v FROM r"))
		for i := range options {
			if sortedLines(queryText(t, s.conns[i], fmt.Sprint("SELECT id, code, round(n, 1), v FROM r", i))) != want {
				t.Fatalf("step %d: r%d differs from its source", step, i)
			}
			wantText(t, s.conn, fmt.Sprintf("SELECT count(*) FROM r%d WHERE v = %d", i, step+1), queryText(t, s.pg, fmt.Sprint("SELECT count(*) FROM r WHERE v = ", step+1)))
			if step == 2 || step == 4 {
				wantText(t, s.conn, lastRefresh(fmt.Sprint("r", i), "mode, rows_read < 8000"), "verified|t")
			}
		}
		wantText(t, s.conn, "SELECT c, round(n, 1) FROM sums", queryText(t, s.pg, "SELECT count(*), round(sum(n), 1) FROM r"))
	}
}

func (s *shop) ownQueries(t *testing.T) {
	mustExec(t, s.pg, `CREATE TABLE ev (id int, ts timestamptz, note text); CREATE TABLE gone (id int, at timestamptz DEFAULT now());
		INSERT INTO ev SELECT g, '2024-01-01'::timestamptz + g * interval '1 hour' FROM generate_series(1, 5) g`)
	mustExec(t, s.conn, `CREATE EXTRACT ev FROM shop WITH (key = 'id', watermark = 'ts', verify = 'never', add = 'select note, ts, id from ev where ts >= {{watermark}}',
		delete = 'select id from gone where at >= {{last_refresh}}') AS 'select * from ev -- all of it'`)
	mustExec(t, s.pg, "DELETE FROM ev WHERE id IN (1, 2); INSERT INTO gone VALUES (1), (2), (99); INSERT INTO ev VALUES (2, '2025-01-01', 'back'), (6, '2025-01-01', NULL)")
	for range 2 {
		mustExec(t, s.conn, "REFRESH ev")
		s.same(t, "TABLE ev")
	}
	mustExec(t, s.pg, "DELETE FROM ev WHERE id = 3")
	for _, spared := range []string{"SET (verify = 'never')", "RESET (add, delete)", "SET (verify = '1 day')"} {
		mustExec(t, s.conn, "ALTER EXTRACT ev "+spared, "REFRESH ev")
		wantText(t, s.conn, lastRefresh("ev", "mode, (SELECT count(*) FROM ev WHERE id = 3)"), "incremental|1")
	}
	mustExec(t, s.conn, "ALTER EXTRACT ev SET (verify = '1 second')")
	cluster.Eventually(t, "a comparison", func() error {
		mustExec(t, s.conn, "REFRESH ev")
		if queryText(t, s.conn, lastRefresh("ev", "mode")) != "verified" {
			return errors.New("there has been none")
		}
		return nil
	})
	s.same(t, "TABLE ev")
	mustExec(t, s.conn, "ALTER EXTRACT ev SET (add = 'select id from ev')")
	wantError(t, s.conn, "REFRESH ev", "42804", `option "add": the query must give a column "ts"`)
}
