package test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hyades/test/cluster"
)

func (s *shop) derived(t *testing.T) {
	mustExec(t, s.pg, "CREATE TABLE ev (id int, ts timestamp); INSERT INTO ev VALUES (1, '2024-01-01 23:00'), (2, '2024-01-02')")
	mustExec(t, s.conn, createEv, "CREATE VIEW v AS SELECT * FROM ev", "CREATE TABLE rates AS SELECT 10 AS rate",
		"CREATE EXTRACT a AS SELECT sum(id) AS n FROM v", "CREATE EXTRACT b WITH (hash = 'n') AS SELECT n * rate AS n FROM a, rates",
		"CREATE EXTRACT c AS SELECT a.n + b.n + (SELECT count(*) FROM ev) AS n FROM b, a")
	mustExec(t, s.pg, "INSERT INTO ev VALUES (3, '2024-01-03')")
	mustExec(t, s.conn, "ALTER EXTRACT a RENAME TO first", "REFRESH ev")
	wantText(t, s.conns[1], "TABLE c", "69")
	mustExec(t, s.conn, "UPDATE rates SET rate = 100", "REFRESH ev")
	wantText(t, s.conn, lastRefresh("c", "mode"), "unchanged")
	mustExec(t, s.conn, "REFRESH b")
	wantText(t, s.conns[2], "TABLE c", "609")
	mustExec(t, s.conn, "ALTER EXTRACT first AS SELECT 0 AS zero, sum(6 / (id - 4)) AS n FROM ev")
	wantText(t, s.conn, "SELECT *, (TABLE c) FROM first", "-11|0|-1108")

	// A dependent that fails takes the whole refresh with it.
	mustExec(t, s.pg, "INSERT INTO ev VALUES (4, '2024-01-04')")
	wantError(t, s.conn, "REFRESH ev", "22012", "extract first: division by zero")
	wantText(t, s.conn, "SELECT count(*) FROM ev", "3")
	wantError(t, s.conn, "ALTER EXTRACT first AS TABLE c", "42P17", "in terms of itself")
	wantError(t, s.conn, "DROP TABLE rates", "2BP01", "other objects depend on it")
	wantError(t, s.conn, "ALTER TABLE rates DROP rate", "2BP01", "other objects depend on it")

	mustExec(t, s.conn, "SET TimeZone = 'Asia/Tokyo'", "CREATE EXTRACT days AS SELECT (min(ts) AT TIME ZONE 'UTC')::date AS day FROM ev", "RESET TimeZone", "REFRESH days")
	wantText(t, s.conn, "TABLE days", "2024-01-02")
	mustExec(t, s.conn, "DROP SOURCE shop CASCADE")
	wantText(t, s.conn, "SELECT name FROM system.tables", "rates")
}

func (s *shop) oneSnapshot(t *testing.T) {
	mustExec(t, s.pg, "CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b AS SELECT 1 AS n")
	mustExec(t, s.conn, "CREATE EXTRACTS FROM shop")
	for i, c := range []struct{ connections, change, want string }{
		{"4", "UPDATE a SET n = 2; UPDATE b SET n = 2", "1|1"},
		{"1", "UPDATE a SET n = 3; UPDATE b SET n = 3", "2|2"},
		// An older snapshot would see the table as empty.
		{"4", "UPDATE a SET n = 4; TRUNCATE b; INSERT INTO b VALUES (4)", "4|4"},
	} {
		mustExec(t, s.conn, "ALTER SOURCE shop SET (connections = "+c.connections+")")
		writer := s.block(t, "b")
		_, done := inBackground(t, s.Nodes[i], "REFRESH a, b")
		s.awaitBlocked(t, 1)
		awaitText(t, s.conn, lastRefresh("a", "state, rows_read"), "ready|1")
		mustExec(t, writer, c.change, "COMMIT")
		must(t, <-done)
		wantText(t, s.conn, "SELECT * FROM a, b", c.want)
	}
}

func (s *shop) capsQueuesAndCancels(t *testing.T) {
	mustExec(t, s.pg, "CREATE TABLE ev AS SELECT 1 AS n")
	mustExec(t, s.conn, "ALTER SOURCE shop SET (connections = 2)")
	for _, name := range []string{"a", "b", "c"} {
		mustExec(t, s.conn, "CREATE EXTRACT "+name+" FROM shop AS 'table ev'")
	}
	const open = "SELECT extract_name, state FROM system.refreshes WHERE finished IS NULL ORDER BY requested"
	writer := s.block(t, "ev")
	waiter, done := inBackground(t, s.Nodes[0], "REFRESH a")
	s.awaitBlocked(t, 1)
	mustExec(t, s.conns[1], "REFRESH b NOWAIT", "REFRESH c NOWAIT", "REFRESH a NOWAIT")
	for _, conn := range s.conns {
		awaitText(t, conn, open, "a|running\nb|running\nc|queued\na|queued")
	}
	s.awaitBlocked(t, 2)

	must(t, waiter.PgConn().CancelRequest(t.Context()))
	if err := <-done; sqlState(err) != "57014" {
		t.Fatalf("the cancelled statement gave %v", err)
	}
	awaitText(t, s.conn, open, "b|running\nc|running\na|queued")
	mustExec(t, s.conns[2], "CANCEL REFRESH "+queryText(t, s.conn, lastRefresh("b", "id")), "CANCEL REFRESH c")
	awaitText(t, s.conn, open, "a|running")
	s.awaitBlocked(t, 1)
	mustExec(t, writer, "UPDATE ev SET n = 2", "COMMIT")
	awaitText(t, s.conn, open, "")
	mustExec(t, s.conn, "REFRESH a")
	wantText(t, s.conn, "SELECT * FROM a, b, c", "2|1|1")
	wantText(t, s.conn, lastRefresh("b", "state, sqlstate, error"), "cancelled|57014|the refresh was cancelled by admin")

	mustExec(t, s.conn, "ALTER SOURCE shop SET (timeout = '1 second')")
	writer = s.block(t, "ev")
	wantError(t, s.conn, "REFRESH a", "57014", "longer than the source's timeout")
	mustExec(t, writer, "COMMIT")
}

func (s *shop) schedules(t *testing.T) {
	mustExec(t, s.pg, "CREATE TABLE a AS SELECT 1 AS n; CREATE TABLE b AS SELECT 1 AS n")
	mustExec(t, s.conn, "CREATE EXTRACTS FROM shop WITH (every = '1 second')")
	mustExec(t, s.pg, "UPDATE a SET n = 2; UPDATE b SET n = 2")
	awaitText(t, s.conn, "SELECT * FROM a, b", "2|2")

	// One that fails holds no other back, and is tried again until it works.
	mustExec(t, s.pg, "ALTER TABLE a RENAME TO away; UPDATE away SET n = 3; UPDATE b SET n = 3")
	awaitText(t, s.conn, "SELECT * FROM a, b", "2|3")
	mustExec(t, s.conn, "ALTER EXTRACT a SET (cron = '0 3 29 2 *')", "ALTER EXTRACT b RESET (every)")
	awaitText(t, s.conn, `SELECT failures > 0, error LIKE '%"public.a" does not exist%' FROM system.extracts WHERE extract_name = 'a'`, "t|t")
	mustExec(t, s.pg, "ALTER TABLE away RENAME TO a")
	awaitText(t, s.conn, "TABLE a", "3")
	mustExec(t, s.conn, "ALTER EXTRACT a SET (timezone = 'Asia/Kolkata')")
	wantText(t, s.conn, "SELECT extract_name, failures, right(next_refresh::text, 17) FROM system.extracts ORDER BY 1", "a|0|02-28 21:30:00+00\nb|0|NULL")
}

func (s *shop) definitions(t *testing.T) {
	mustExec(t, s.pg, "CREATE TABLE ev (id int, ts timestamp, f float8); INSERT INTO ev VALUES (1), (2); CREATE SEQUENCE q")
	mustExec(t, s.conn, createEv, "CREATE TABLE plain (id int)", "CREATE EXTRACT IF NOT EXISTS ev FROM shop AS 'wrong'", "DROP EXTRACT IF EXISTS none")
	const create = "CREATE EXTRACT e FROM shop "
	for _, c := range [][3]string{
		{"INSERT INTO ev VALUES (3)", "42809", "is an extract"}, {"UPDATE ev SET id = 3", "42809", "is an extract"}, {"DELETE FROM ev", "42809", "is an extract"},
		{"TRUNCATE ev", "42809", "is an extract"}, {"COPY ev FROM STDIN", "42809", "is an extract"}, {"ALTER TABLE ev ADD x int", "42809", "is not a table"},
		{"ALTER TABLE ev RENAME id TO x", "42809", "is not a table"}, {"DROP TABLE ev", "42809", "is not a table"}, {"CREATE UNIQUE INDEX ON ev (id)", "0A000", "unique index"},
		{"SELECT c1073741824 FROM ev", "42703", "does not exist"}, {"REFRESH plain", "42809", "is not an extract"}, {"REFRESH SOURCE none", "42704", `source "none"`},
		{"DROP SOURCE shop", "2BP01", "other objects depend"}, {"SELECT 1; REFRESH ev", "25001", "inside a transaction block"}, {createEv, "42P07", "already exists"},
		{create + "AS 'select nope'", "HV000", `extract e, source shop: ERROR: column "nope" does not exist`},
		{create + "AS 'select 1 / (id - 2) as n from ev'", "HV000", "division by zero"},
		{create + "AS 'select id, id from ev'", "42701", `two columns named "id"`},
		{create + "AS SELECT 1", "42601", "either FROM a source"}, {"CREATE EXTRACT e AS 'select 1'", "42601", "either FROM a source"},
		{create + "WITH (key = 'no') AS 'table ev'", "42703", `option "key" names column "no"`}, {create + "WITH (key = 'f') AS 'table ev'", "42804", "cannot be a key"},
		{create + "WITH (watermark = 'ts') AS 'table ev'", "22023", `needs the option "key"`}, {create + "WITH (key = 'id', verify = 'never') AS 'table ev'", "22023", "cannot be put off"},
		{create + "WITH (every = '5') AS 'table ev'", "22023", `"every"`}, {create + "WITH (every = '1 month') AS 'table ev'", "22023", `"every"`},
		{create + "WITH (cron = '61 * * * *') AS 'table ev'", "22023", `"cron"`}, {create + "WITH (cron = '0 0 30 2 *') AS 'table ev'", "22023", "no time that will come"},
		{create + "WITH (sheet = 'a') AS 'table ev'", "22023", `unrecognized parameter "sheet"`}, {create + "WITH (hash = 'no') AS 'table ev'", "42703", `"no"`},
		{"ALTER EXTRACT ev SET (watermark = 'f')", "42804", "cannot be a watermark"}, {"ALTER EXTRACT ev RESET (cron)", "42704", "is not set"},
		{"ALTER EXTRACT ev AS 'wrong'", "HV000", "syntax error"},
		// The source is only ever read.
		{create + "AS 'delete from ev returning id'", "HV000", "syntax error"}, {create + "AS $$select nextval('q')$$", "HV000", "read-only transaction"},
		{create + "AS 'select 1 as a) q) to stdout; commit; delete from ev; copy (select 1 from (select 1'", "HV000", "syntax error"},
	} {
		wantError(t, s.conn, c[0], c[1], c[2])
	}
	s.same(t, "TABLE ev")
	mustExec(t, s.conn, "ALTER SOURCE shop RENAME TO store", "ALTER EXTRACT ev AS 'select id, ts from ev where id > 1'", "ALTER EXTRACT ev SET (hash = 'id', copies = 1)",
		"ALTER TABLE ev PLACE ZONE 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12 ON 'n2'", "REFRESH FULL ev", "CREATE SCHEMA moved", "ALTER EXTRACT ev SET SCHEMA moved")
	wantText(t, s.conn, "SELECT extract_name, source, options, row_count FROM system.extracts", "moved.ev|store|key = 'id', watermark = 'ts', hash = 'id', copies = '1'|1")
	wantText(t, s.conn, "SELECT DISTINCT node FROM system.zones WHERE table_name = 'moved.ev'", "n2")

	mustExec(t, s.conn, fmt.Sprintf("ALTER SOURCE store SET (url = 'postgres://127.0.0.1:%d/shop')", cluster.FreePorts(t)))
	wantError(t, s.conn, "REFRESH moved.ev", "08001", "source store: failed to connect")
	wantText(t, s.conn, "TABLE moved.ev", "2|NULL")
	mustExec(t, s.conn, "BEGIN; DROP SOURCE store CASCADE; ROLLBACK", "DROP SCHEMA moved CASCADE", "DROP SOURCE store")
}

func (s *shop) secrets(t *testing.T) {
	const password = "Tr0ub4dor"
	closed := fmt.Sprint("127.0.0.1:", cluster.FreePorts(t))
	var shown strings.Builder
	for i, with := range []string{
		"url = 'postgres://u:%s@" + closed + "/db'", "url = 'postgres://u@" + closed + "/db?password=%s'", "url = 'postgres://u:%s@" + closed + "/db?sslmode=no'",
		"url = 'postgres://u:12/%s@" + closed + "/db'", "url = 'postgres://u:a#%s@" + closed + "'", "url = 'postgres://u:%%zz%s@" + closed + "'", "url 'postgres://u:%s@h'",
		"url = 'mysql://" + closed + "/db', user = 'u', password = '%s'", "url = 'sqlserver://u:%s@" + closed + "'", "url = 'sqlserver://u:%s@" + closed + "?encrypt=what'",
		"url = 's3://data', endpoint = 'http://" + closed + "', region = 'r1', access_key = 'a', secret_key = '%s'",
	} {
		_, err := tryText(t.Context(), s.conn, fmt.Sprintf("CREATE SOURCE s%d WITH (%s)", i, fmt.Sprintf(with, password)))
		if err == nil {
			_, err = tryText(t.Context(), s.conn, fmt.Sprintf("CREATE EXTRACT e FROM s%d AS 'x'", i))
		}
		if !slices.Contains([]string{"08001", "22023", "42601"}, sqlState(err)) {
			t.Errorf("%s gave %v", with, err)
		}
		fmt.Fprintln(&shown, err)
	}
	for _, table := range []string{"sources", "queries", "refreshes"} {
		shown.WriteString(queryText(t, s.conns[1], "TABLE system."+table))
	}
	stored := false
	for _, n := range s.Nodes {
		shown.WriteString(n.Log())
		must(t, filepath.WalkDir(filepath.Join(n.Dir, "etcd"), func(path string, _ fs.DirEntry, err error) error {
			data, _ := os.ReadFile(path)
			stored = stored || strings.Contains(string(data), "postgres://"+closed)
			if strings.Contains(string(data), password) {
				t.Errorf("%s has the password", path)
			}
			return err
		}))
	}
	if i := strings.Index(shown.String(), password); i >= 0 || !stored {
		t.Errorf("sources were stored: %v; the password shows in %q", stored, shown.String()[max(0, i-200):max(0, i+10)])
	}
}

func (s *shop) asyncNode(t *testing.T) {
	mustExec(t, s.pg, "CREATE TABLE ev (id int, ts timestamp)")
	node := s.Add(t, "--role", "async")
	conn := node.Connect(t)
	mustExec(t, conn, "SET hyades.cache = off", strings.Replace(createEv, "WITH (", "WITH (hash = 'id', ", 1))
	for n := 1; n <= 3; n++ {
		mustExec(t, s.pg, fmt.Sprintf("INSERT INTO ev VALUES (%d, now())", n))
		mustExec(t, conn, "REFRESH ev")
		const local = `hyades_query_routes_total{route="local"}`
		before := node.Metric(t, local)
		cluster.Eventually(t, "the async node to answer by itself", func() error {
			wantText(t, conn, "SELECT count(*) FROM ev", fmt.Sprint(n))
			if node.Metric(t, local) == before {
				return errors.New("it forwards")
			}
			return nil
		})
	}
	wantText(t, conn, "SELECT count(*) FROM system.refreshes WHERE 'n4' IN (owner, node)", "0")
}
