package test

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"hyades/test/cluster"
)

// Ways in which a refresh could say that it is done, and differ from its source.

// equalChecksums has a database in which every row has one checksum.
func (s *shop) equalChecksums(t *testing.T) {
	mustExec(t, s.pg, "CREATE DATABASE colliding")
	url := strings.Replace(s.url, "/postgres?", "/colliding?", 1)
	pg := connectTo(t, url)
	mustExec(t, pg, `ALTER FUNCTION pg_catalog.hashint4extended RENAME TO put_aside;
		CREATE FUNCTION pg_catalog.hashint4extended(int, bigint) RETURNS bigint RETURN 5000000000;
		CREATE TABLE ev AS SELECT g AS id, timestamp '2024-01-01' AS ts, 0::float8 AS f, interval '1 day' AS i, 'a' AS s, 1::numeric AS n FROM generate_series(1, 6) g`)
	mustExec(t, s.conn, "ALTER SOURCE shop SET (url = '"+url+"')", createEv)
	for i, change := range []string{"f = NULL", "f = '-0'", "i = '24 hours'", "s = 'A'", "n = 1.00000"} {
		mustExec(t, pg, fmt.Sprintf("UPDATE ev SET %s WHERE id = %d", change, i+1))
	}
	mustExec(t, s.conn, "REFRESH ev")
	wantText(t, s.conn, "TABLE ev ORDER BY id", queryText(t, pg, "TABLE ev ORDER BY id"))
	wantText(t, s.conn, lastRefresh("ev", "mode, rows_added, rows_removed"), "verified|5|5")
	mustExec(t, pg, "UPDATE ev SET n = 1.000000 WHERE id = 5") // now that the column is wide
	mustExec(t, s.conn, "REFRESH ev")
	wantText(t, s.conn, "SELECT n FROM ev WHERE id = 5", "1.000000")
}

// anyNumbers brings ever less alike numbers to a column, a key and a watermark that have no precision.
func (s *shop) anyNumbers(t *testing.T) {
	mustExec(t, s.pg, "CREATE TABLE ev (id int, n numeric, list numeric[]); INSERT INTO ev SELECT g, g + 0.25, '{1.5}' FROM generate_series(1, 9) g")
	extracts := map[string]string{"by_id": "key = 'id'", "by_n": "key = 'n', hash = 'n'", "marked": "key = 'id', watermark = 'n', verify = 'never'"}
	for name, with := range extracts {
		mustExec(t, s.conn, fmt.Sprintf("CREATE EXTRACT %s FROM shop WITH (%s) AS 'table ev'", name, with))
	}
	for _, change := range []string{
		"UPDATE ev SET n = 9.25000, list = '{1.50}' WHERE id = 9", "INSERT INTO ev VALUES (10, 10 + 1e-50, '{1e60,NULL,-1e-60}')",
		"INSERT INTO ev VALUES (11, 1e100 + 1e-100, NULL)", "UPDATE ev SET n = n + 1e-100 WHERE id = 11",
	} {
		mustExec(t, s.pg, change)
		mustExec(t, s.conn, "REFRESH SOURCE shop")
		for name := range extracts {
			wantText(t, s.conn, "TABLE "+name+" ORDER BY id", queryText(t, s.pg, "TABLE ev ORDER BY id"))
			wantText(t, s.conn, lastRefresh(name, "mode <> 'full', rows_added"), "t|1")
		}
	}
}

// loadAndSwap replaces the rows of "prices" after the snapshot, while the refresh waits to read a larger table.
func (s *shop) loadAndSwap(t *testing.T) {
	const (
		tables      = "CREATE TABLE w.prices AS SELECT 1 AS n; CREATE TABLE w.next (n int)"
		partitioned = "CREATE TABLE w.prices (n int) PARTITION BY LIST (n); CREATE TABLE w.old PARTITION OF w.prices FOR VALUES IN (1, 2); INSERT INTO w.old VALUES (1); CREATE TABLE w.next (n int)"
		load        = "INSERT INTO w.next VALUES (2); "
	)
	mustExec(t, s.pg, "CREATE TABLE first AS SELECT generate_series(1, 9) AS n")
	mustExec(t, s.conn, "ALTER SOURCE shop SET (connections = 1)", "CREATE EXTRACT first FROM shop AS 'table first'",
		"CREATE EXTRACT prices FROM shop AS 'select 0 as n'")
	for _, c := range []struct{ before, swap, attempt, want string }{
		{tables, load + "ALTER TABLE w.prices RENAME TO old; ALTER TABLE w.next RENAME TO prices", "2", "2"},
		{tables + "; CREATE SCHEMA x; CREATE TABLE x.prices (n int)", "INSERT INTO x.prices VALUES (2); DROP SCHEMA w CASCADE; ALTER SCHEMA x RENAME TO w", "2", "2"},
		{partitioned, load + "ALTER TABLE w.prices DETACH PARTITION w.old; ALTER TABLE w.prices ATTACH PARTITION w.next FOR VALUES IN (1, 2)", "2", "2"},
		{partitioned + "; INSERT INTO w.next VALUES (3)", "INSERT INTO w.next VALUES (4); ALTER TABLE w.prices ATTACH PARTITION w.next FOR VALUES IN (3, 4)", "2", "1,3,4"},
		{partitioned + "; CREATE TABLE w.rest PARTITION OF w.prices DEFAULT", "ALTER TABLE w.prices DETACH PARTITION w.old; INSERT INTO w.prices VALUES (2)", "2", "2"},
		{"CREATE TABLE w.next (n int); CREATE VIEW w.prices AS SELECT 1 AS n", load + "CREATE OR REPLACE VIEW w.prices AS TABLE w.next", "2", "2"},
		{"CREATE TABLE w.prices AS SELECT 1 AS n, NULL::int AS m", "UPDATE w.prices SET m = 2; ALTER TABLE w.prices DROP n; ALTER TABLE w.prices RENAME m TO n", "2", "2"},
		// Nothing else makes it start again.
		{tables, "UPDATE w.prices SET n = 2; GRANT SELECT ON w.prices TO PUBLIC; ANALYZE w.prices; CREATE INDEX ON w.prices (n); SAVEPOINT s; ALTER TABLE w.prices RENAME n TO m; ROLLBACK TO s", "1", "1"},
	} {
		mustExec(t, s.pg, "CREATE SCHEMA w; "+c.before)
		if queryText(t, s.conn, "TABLE prices") == "0" {
			mustExec(t, s.conn, "ALTER EXTRACT prices AS 'select n from w.prices'")
		}
		writer := s.block(t, "first")
		_, done := inBackground(t, s.Nodes[0], "REFRESH first, prices")
		s.awaitBlocked(t, 1)
		mustExec(t, writer, c.swap, "COMMIT")
		must(t, <-done)
		got := queryText(t, s.conn, lastRefresh("prices", "attempt, (SELECT string_agg(n::text, ',' ORDER BY n) FROM prices)"))
		if got != c.attempt+"|"+c.want {
			t.Errorf("%s: got %s, want %s at attempt %s", c.swap, got, c.want, c.attempt)
		}
		mustExec(t, s.pg, "DROP SCHEMA w CASCADE")
	}
}

func (s *shop) rowSecurity(t *testing.T) {
	mustExec(t, s.pg, `CREATE TABLE ev AS SELECT generate_series(1, 3) AS id, now() AS ts;
		CREATE USER tenant; GRANT USAGE ON SCHEMA public TO tenant; GRANT SELECT ON ev TO tenant`)
	mustExec(t, s.conn, "ALTER SOURCE shop SET (user = 'tenant')", createEv)
	mustExec(t, s.pg, "ALTER TABLE ev ENABLE ROW LEVEL SECURITY")
	wantError(t, s.conn, "REFRESH ev", "HV000", `row-level security policy for table "ev"`)
	mustExec(t, s.pg, "CREATE POLICY own ON ev USING (id = 2)")
	wantError(t, s.conn, "REFRESH FULL ev", "HV000", "row_security = true")
	wantText(t, s.conn, "SELECT count(*) FROM ev", "3")
	wantError(t, s.conn, "ALTER SOURCE shop SET (row_security = 'some')", "22023", "row_security")
	mustExec(t, s.conn, "ALTER SOURCE shop SET (row_security = true)", "REFRESH ev")
	wantText(t, s.conn, "SELECT id FROM ev", "2")
}

// mySQLShop is a node with MySQL or MariaDB as its source "plain".
type mySQLShop struct {
	url, address string
	db           *sql.DB
	conn         *pgx.Conn
}

func (m mySQLShop) extract(t *testing.T, name, with, query string) {
	t.Helper()
	mustExec(t, m.conn, fmt.Sprintf("CREATE EXTRACT %s FROM plain %s AS $$%s$$", name, with, query))
}

func (m mySQLShop) session(t *testing.T) {
	mustRun(t, m.db, `CREATE DATABASE odd; GRANT SELECT ON odd.* TO plain@'%';
		CREATE TABLE odd.t (id int, unseen int INVISIBLE DEFAULT 7, s varchar(9)); INSERT INTO odd.t VALUES (1, '1'), (2, '😀')`)
	mustExec(t, m.conn, "CREATE EXTRACTS FROM plain SCHEMA 'odd' INTO odd")
	wantText(t, m.conn, "TABLE odd.t ORDER BY id", "1|7|1\n2|7|😀")
	mustRun(t, m.db, "ALTER TABLE odd.t ADD later int INVISIBLE DEFAULT 8")
	mustExec(t, m.conn, "REFRESH odd.t")
	wantText(t, m.conn, "SELECT sum(later) FROM odd.t", "16")
	// Servers differ in the first two collations, and the third is the driver's.
	for i, collation := range []string{"", "CHARACTER SET utf8mb4", "COLLATE utf8mb4_general_ci"} {
		mustRun(t, m.db, fmt.Sprintf("CREATE TABLE codes%d (id int, s varchar(9) %s); INSERT INTO codes%[1]d VALUES (1, '1'), (2, '1')", i, collation))
		m.extract(t, fmt.Sprint("codes", i), "", fmt.Sprintf("select id from codes%d where s = cast(id as char)", i))
		wantText(t, m.conn, fmt.Sprint("TABLE codes", i), "1")
	}

	mustRun(t, m.db, "SET GLOBAL group_concat_max_len = 1024")
	m.extract(t, "joined", "WITH (key = 'id')", "select 1 as id, group_concat(repeat('x', 500)) as s from odd.t")
	mustRun(t, m.db, "INSERT INTO odd.t VALUES (3, '')")
	for _, refresh := range []string{"REFRESH joined", "REFRESH FULL joined"} {
		wantError(t, m.conn, refresh, "HV000", "group_concat_max_len")
	}
	wantText(t, m.conn, "SELECT length(s) FROM joined", "1001")
	const create = "CREATE EXTRACT e FROM plain AS "
	wantError(t, m.conn, create+"$$select repeat('x', 2000000000 + id) as s from odd.t$$", "HV000", "max_allowed_packet")
	wantError(t, m.conn, create+"'with recursive g (n) as (select 1 union all select n + 1 from g where n < 5000) select * from g'", "HV000", "iterations")
	// Other warnings may crowd that one out of the server's list.
	mustRun(t, m.db, "CREATE TABLE many AS SELECT a.id FROM odd.t a, odd.t b, odd.t c, odd.t d, odd.t e, odd.t f, odd.t g")
	wantError(t, m.conn, create+"'select group_concat(distinct id) as s from many where 1 / (id - id) is null'", "HV000", "warnings")
	m.extract(t, "warned", "", "select 1 / (id - id) as n from many")
}

func (m mySQLShop) timeZone(t *testing.T) {
	// In California, row 2 is at 01:40 before the clocks go back, and row 3 will be at 01:10 after.
	mustRun(t, m.db, `CREATE TABLE zoned (id int PRIMARY KEY, ts timestamp NULL); CREATE VIEW zoned_view AS SELECT * FROM zoned;
		INSERT INTO zoned VALUES (0, 0), (1, '2024-01-02 03:00:00'), (2, '2024-11-03 08:40:00')`)
	const with = "WITH (key = 'id', watermark = 'ts', verify = 'never')"
	m.extract(t, "whole", with, "select * from zoned")
	wantText(t, m.conn, lastRefresh("whole", "values_nulled"), "1")
	m.extract(t, "days", with, "select id, ts, date(ts) as day from zoned_view")
	mustRun(t, m.db, "INSERT INTO zoned VALUES (3, '2024-11-03 09:10:00'), (4, NULL)")
	for _, c := range [][2]string{{"DEFAULT", "REFRESH"}, {"NO_ZERO_DATE", "REFRESH FULL"}, {"'ANSI,TRADITIONAL'", "REFRESH FULL"}, {"DEFAULT", "REFRESH FULL"}} {
		mustRun(t, m.db, "SET GLOBAL sql_mode = "+c[0])
		mustExec(t, m.conn, c[1]+" whole, days")
		wantText(t, m.conn, "SELECT id, whole.ts, day FROM whole JOIN days USING (id) WHERE whole.ts IS NOT DISTINCT FROM days.ts AND id > 0 ORDER BY id",
			"1|2024-01-02 03:00:00+00|2024-01-01\n2|2024-11-03 08:40:00+00|2024-11-03\n3|2024-11-03 09:10:00+00|2024-11-03\n4|NULL|NULL")
	}
	m.computedTimestamps(t)
	mustRun(t, m.db, "SET GLOBAL time_zone = '-08:00'; DELETE FROM zoned WHERE id <> 1; INSERT INTO zoned VALUES (5, '2024-12-01 07:59:59')")
	mustExec(t, m.conn, "ALTER EXTRACT days RESET (verify)", "REFRESH days")
	wantText(t, m.conn, "TABLE days ORDER BY id", "1|2024-01-02 03:00:00+00|2024-01-01\n5|2024-12-01 07:59:59+00|2024-11-30")
}

// computedTimestamps has the rows of timeZone. MySQL takes row 2 for the latest, by its local time.
func (m mySQLShop) computedTimestamps(t *testing.T) {
	m.extract(t, "united", "", "select ts from zoned where id = 2 union select ts from zoned where id = 3")
	m.extract(t, "beside", "", "select ts, max(id) as id from zoned where id in (2, 3) group by ts")
	wantText(t, m.conn, "SELECT ts FROM united JOIN beside USING (ts) ORDER BY ts", "2024-11-03 08:40:00+00\n2024-11-03 09:10:00+00")
	const latest = "select 1 as id, max(ts) as ts from zoned where id <= "
	m.extract(t, "latest", "WITH (key = 'id')", latest+"1")
	wantText(t, m.conn, "TABLE latest", "1|2024-01-02 03:00:00+00")
	if !strings.Contains(rowsOf(t, m.db, "SELECT @@version"), "MariaDB") {
		wantError(t, m.conn, "ALTER EXTRACT latest AS '"+latest+"3'", "22000", "occurs twice")
		mustExec(t, m.conn, "ALTER SOURCE plain SET (url = '"+m.url+"?time_zone=UTC')")
		defer mustExec(t, m.conn, "ALTER SOURCE plain SET (url = '"+m.url+"')")
	}
	mustExec(t, m.conn, "ALTER EXTRACT latest AS '"+latest+"3'")
	wantText(t, m.conn, "TABLE latest", "1|2024-11-03 09:10:00+00")
}

// loadAndSwap fills and swaps a table while the refresh, which has its snapshot, is held up in a larger one.
func (m mySQLShop) loadAndSwap(t *testing.T) {
	mustRun(t, m.db, `CREATE TABLE slow (n int); INSERT INTO slow VALUES (1), (2), (3); CREATE TABLE next (n int);
		CREATE TABLE prices (n int); INSERT INTO prices VALUES (1); CREATE TABLE parts (n int) PARTITION BY HASH (n) PARTITIONS 1; INSERT INTO parts VALUES (1)`)
	m.extract(t, "slow", "", "select n from slow where get_lock('turn', 60 + n)")
	loader, err := sql.Open("mysql", "root@tcp("+m.address+")/shop?multiStatements=true")
	must(t, err)
	defer loader.Close()
	sessions := func(state string) int {
		return strings.Count(rowsOf(t, m.db, "SHOW PROCESSLIST"), "|"+state+"|")
	}
	for table, swap := range map[string]string{"prices": "RENAME TABLE prices TO old, next TO prices, old TO next", "parts": "ALTER TABLE parts EXCHANGE PARTITION p0 WITH TABLE next"} {
		m.extract(t, table, "", "select * from "+table)
		mustRun(t, m.db, "DELETE FROM next; DO get_lock('turn', 60)")
		mustExec(t, m.conn, "REFRESH slow, "+table+" NOWAIT")
		cluster.Eventually(t, "the refresh to be held up", func() error {
			if sessions("User lock") == 0 {
				return errors.New("it is not")
			}
			return nil
		})
		swapped := make(chan error, 1)
		go func() {
			_, err := loader.ExecContext(t.Context(), "INSERT INTO next VALUES (2); "+swap)
			swapped <- err
		}()
		cluster.Eventually(t, "the swap to end or wait", func() error {
			if len(swapped)+sessions("Waiting for table metadata lock") == 0 {
				return errors.New("it is running")
			}
			return nil
		})
		mustRun(t, m.db, "DO release_lock('turn')")
		must(t, <-swapped)
		awaitText(t, m.conn, lastRefresh(table, "state"), "done")
		wantText(t, m.conn, "TABLE "+table, "1")
		mustExec(t, m.conn, "REFRESH "+table)
		wantText(t, m.conn, "TABLE "+table, "2")
	}
}
