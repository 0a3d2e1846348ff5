package test

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	_ "github.com/mattn/go-sqlite3"
	"github.com/xuri/excelize/v2"

	"hyades/test/cluster"
	"hyades/test/need"
)

func TestExtractsFromMariaDB(t *testing.T) {
	t.Parallel()
	extractsFromMySQLFamily(t, startMariaDB, true)
}

func TestExtractsFromMySQL(t *testing.T) {
	t.Parallel()
	extractsFromMySQLFamily(t, startMySQL, false)
}

func extractsFromMySQLFamily(t *testing.T, start func(testing.TB, ...string) (string, *sql.DB), isMariaDB bool) {
	dir := t.TempDir()
	certificate, key := writeCertificate(t, dir)
	address, db := start(t, "--ssl-cert="+certificate, "--ssl-key="+key, "--init-connect=SET NAMES utf8", "--default-time-zone=+00:00")
	conn := cluster.Start(t, 1, "--source-dir", dir).Nodes[0].Connect(t)
	mustRun(t, db, "CREATE USER reader@'%' IDENTIFIED BY 'p/w#1'; GRANT ALL ON *.* TO reader@'%'")
	mustExec(t, conn, "CREATE SOURCE my WITH (url = 'mysql://reader@"+address+"/shop', password = 'p/w#1')")

	t.Run("chinook", func(t *testing.T) {
		dump, err := os.ReadFile(need.Shared(t, "data/chinook/Chinook_MySql.sql"))
		must(t, err)
		mustRun(t, db, string(dump[strings.Index(string(dump), "DROP DATABASE"):])+"USE shop")
		mustExec(t, conn, "CREATE EXTRACTS FROM my SCHEMA 'Chinook' INTO chinook")
		chinookTables(t, conn, "chinook")
		for table := range strings.SplitSeq(rowsOf(t, db, "SHOW TABLES FROM Chinook"), "\n") {
			if sortedLines(queryText(t, conn, "TABLE chinook."+table)) != sortedLines(rowsOf(t, db, "SELECT * FROM Chinook."+table)) {
				t.Errorf("%s differs", table)
			}
		}
	})

	t.Run("types", func(t *testing.T) {
		var columns, values, want []string
		own := [][3]string{{"json", `'{"a":  1}'`, `{"a": 1}`}}
		if isMariaDB {
			own = [][3]string{{"json", `'{"a":  1}'`, `{"a":  1}`}, {"uuid", "'123e4567-e89b-12d3-a456-426655440000'", "123e4567-e89b-12d3-a456-426655440000"}}
		}
		for i, c := range append(own, [][3]string{
			{"tinyint(1)", "-128", "-128"}, {"tinyint unsigned", "255", "255"}, {"smallint unsigned", "65535", "65535"}, {"mediumint", "-8388608", "-8388608"},
			{"int unsigned", "4294967295", "4294967295"}, {"bigint", "-9223372036854775808", "-9223372036854775808"}, {"bigint unsigned", "18446744073709551615", "18446744073709551615"},
			{"decimal(3,2) unsigned", "9.99", "9.99"}, {"decimal(65,3)", "-1e60", "-1" + strings.Repeat("0", 60) + ".000"}, {"decimal(38,0)", strings.Repeat("9", 38), strings.Repeat("9", 38)},
			{"float", "16777215", "1.6777215e+07"}, {"float", "0.1", "0.1"}, {"double", "1.7976931348623157e308", "1.7976931348623157e+308"},
			{"bit(64)", "0xffffffffffffffff", "18446744073709551615"}, {"year", "2155", "2155"}, {"date", "'9999-12-31'", "9999-12-31"}, {"date", "'0000-00-00'", "NULL"},
			{"time", "'00:00:00'", "00:00:00"}, {"time(6)", "'23:59:59.999999'", "23:59:59.999999"}, {"datetime(6)", "'1000-01-01 00:00:00.000001'", "1000-01-01 00:00:00.000001"},
			{"datetime", "'0000-00-00 00:00:00'", "NULL"}, {"timestamp NULL", "'2038-01-19 03:14:07'", "2038-01-19 03:14:07+00"},
			{"varchar(5) CHARACTER SET latin1", "'é'", "é"}, {"text", "'😀'", "😀"}, {"char(3)", "''", ""}, {"enum('a','b')", "'b'", "b"}, {"set('a','b')", "'a,b'", "a,b"},
			{"varbinary(4)", "0x00ff", `\x00ff`}, {"blob", "''", `\x`},
		}...) {
			columns, values, want = append(columns, fmt.Sprintf("c%d %s", i, c[0])), append(values, c[1]), append(want, c[2])
		}
		mustRun(t, db, "CREATE TABLE wide (Id int, "+strings.Join(columns, ", ")+"); INSERT INTO wide VALUES (1, "+strings.Join(values, ", ")+")")
		mustExec(t, conn, "CREATE EXTRACT wide FROM my WITH (key = 'id') AS 'select * from wide'")
		wantText(t, conn, "TABLE wide", "1|"+strings.Join(want, "|"))
		wantText(t, conn, lastRefresh("wide", "values_nulled"), "2")
		mustExec(t, conn, "REFRESH wide")
		wantText(t, conn, lastRefresh("wide", "mode, rows_read"), "verified|0")
		mustRun(t, db, "CREATE TABLE partial (d date); INSERT INTO partial VALUES ('2020-00-01')")
		wantMisfit(t, conn, "my", "select d as v from partial", 1)
		if _, err := tryText(t.Context(), conn, "CREATE EXTRACT e FROM my AS 'select d from partial limit 9'"); err == nil || !strings.Contains(err.Error(), "2020-00-01") {
			t.Errorf("a date without a month, by way of a temporary table, gave %v", err)
		}
		for _, value := range []string{"time '838:59:59'", "time '-00:00:01'", "char(0 using utf8mb4)"} {
			wantMisfit(t, conn, "my", "select "+value+" as v", 1)
		}
	})

	t.Run("increments", func(t *testing.T) {
		increments(t, db, conn, "my")
	})

	// From here on the server has summer time, and the login is one to which init_connect applies.
	mustRun(t, db, "SET GLOBAL time_zone = SYSTEM; CREATE USER plain@'%'; GRANT SELECT ON shop.* TO plain@'%'")
	my := mySQLShop{url: "mysql://plain@" + address + "/shop", address: address, db: db, conn: conn}
	mustExec(t, conn, "CREATE SOURCE plain WITH (url = '"+my.url+"')")
	t.Run("random edits", func(t *testing.T) {
		randomEdits(t, func(statements string) { mustRun(t, db, statements) }, conn, "plain", my.url, mySQLSamples)
	})
	t.Run("session", my.session)
	t.Run("time zone", my.timeZone)
	t.Run("load and swap", my.loadAndSwap)
	t.Run("tls", my.tls)

	t.Run("only reads", func(t *testing.T) {
		mustRun(t, db, "CREATE TABLE log (n int); CREATE FUNCTION bump() RETURNS int DETERMINISTIC MODIFIES SQL DATA BEGIN INSERT INTO log VALUES (1); RETURN 1; END")
		wantError(t, conn, "CREATE EXTRACT e FROM my AS 'select bump() as n'", "HV000", "READ ONLY")
		wantError(t, conn, "CREATE EXTRACT e FROM my AS 'select 1) q; insert into log values (1); select * from (select 1'", "HV000", "syntax")
		mustExec(t, conn, "ALTER SOURCE my SET (password = 'wrong')")
		wantError(t, conn, "REFRESH wide", "08001", "source my: Error 1045")
	})
}

// increments changes a source table of 5,000 rows in each way, and compares extracts with it.
func increments(t *testing.T, db *sql.DB, conn *pgx.Conn, source string) {
	const rows = "WITH RECURSIVE g(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM g WHERE n < 99) SELECT a.n * 100 + b.n + 1, '2024-01-01 10:00:00' FROM g a, g b WHERE a.n < 50"
	mustRun(t, db, "CREATE TABLE ev (id int, ts datetime, code varchar(9), note varchar(9)); INSERT INTO ev (id, ts) "+rows+`;
		UPDATE ev SET code = id, id = id - 2500; INSERT INTO ev VALUES (9000, '2024-01-01 11:00:00', 'last', NULL)`)
	mustExec(t, conn, "CREATE EXTRACT by_id FROM "+source+" WITH (key = 'id', watermark = 'ts') AS 'select * from ev'",
		"CREATE EXTRACT by_code FROM "+source+" WITH (key = 'code', watermark = 'code') AS 'select * from ev'")
	for _, change := range []string{
		"INSERT INTO ev VALUES (9001, '2024-01-01 11:00:00', 'tie''s', '')", "INSERT INTO ev VALUES (9002, '2020-01-01 00:00:00', '!late', NULL)",
		"DELETE FROM ev WHERE id IN (-2000, -1, 0, 77)", "UPDATE ev SET note = '' WHERE id = -5", "UPDATE ev SET note = 'a' WHERE id = -5", "UPDATE ev SET note = 'A' WHERE id = -5",
	} {
		mustRun(t, db, change)
		mustExec(t, conn, "REFRESH by_id, by_code")
		want := sortedLines(rowsOf(t, db, "SELECT id, CAST(ts AS char), code, note FROM ev"))
		for _, extract := range []string{"by_id", "by_code"} {
			if sortedLines(queryText(t, conn, "TABLE "+extract)) != want {
				t.Fatalf("%s differs after %s", extract, change)
			}
			wantText(t, conn, lastRefresh(extract, "mode, rows_read < 1000"), "verified|t")
		}
	}
}

func TestExtractsFromFiles(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	dir := filepath.Join(root, "in")
	write := func(name, content string) {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	write("../private.csv", "a\n1\n")
	write("ready", "")
	// Only one of the nodes has the files.
	c := cluster.Start(t, 2)
	conn := c.Nodes[0].Connect(t)
	wantError(t, conn, "CREATE SOURCE files WITH (url = 'file://"+dir+"')", "55000", "no --source-dir")
	holder := c.Add(t, "--source-dir", dir).Connect(t)
	mustExec(t, holder, "CREATE SOURCE files WITH (url = 'file://"+dir+"')")
	extract := func(name, with, pattern string) string {
		return fmt.Sprintf("CREATE EXTRACT %s FROM files %s AS '%s'", name, with, pattern)
	}

	t.Run("values", func(t *testing.T) {
		write("late.csv", "qty,pad\n"+strings.Repeat("1,"+strings.Repeat("x", 100)+"\n", 30000)+"2.75,x\n")
		write("ids.csv", "id\n70000000000000000001\n70000000000000000002\n")
		write("saved.csv", "\ufeffReport\r\n\r\nDay;Amount\r\n01.02.2024;1.234,50\r\n;\r\n")
		write("lines.jsonl", `{"a": 1, "b": {"c": [1]}}`+"\n"+`{"a": 2}`)
		book := excelize.NewFile()
		for i, row := range [][]any{{"id", "note"}, {1}, {2, "late"}} {
			must(t, book.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &row))
		}
		must(t, book.SaveAs(filepath.Join(dir, "book.xlsx")))
		mustExec(t, conn, extract("late", "", "late.csv"), extract("ids", "", "ids.csv"), extract("book", "", "book.xlsx"), extract("lines", "WITH (type = 'a=numeric(3,1)')", "lines.jsonl"))
		wantText(t, conn, "SELECT sum(qty) FROM late", "30002.75")
		wantText(t, conn, lastRefresh("late", "node, rows_read"), "n3|30001")
		wantText(t, conn, "SELECT * FROM ids ORDER BY 1", "70000000000000000001\n70000000000000000002")
		wantText(t, conn, "SELECT note FROM book ORDER BY id", "NULL\nlate")
		wantText(t, conn, "SELECT * FROM lines ORDER BY a", `1.0|{"c": [1]}`+"\n2.0|NULL")
		write("unclear/year=2024/a.csv", "Ort;n\nA;39.580\nB;950\nSumme;40.530\n")
		wantError(t, conn, extract("unclear", "", "unclear"), "22P04", "decimal = 'point' or decimal = 'comma'")
		mustExec(t, conn, extract("unclear", "WITH (decimal = 'comma')", "unclear"))
		wantText(t, conn, "SELECT * FROM unclear ORDER BY 1", "A|39580|2024\nB|950|2024")
		wantText(t, conn, lastRefresh("unclear", "strpos(notes, $$line 4: left out a total of the rows above; totals = 'keep'$$) > 0"), "t")
		mustExec(t, conn, "ALTER EXTRACT unclear SET (all_rows = true)")
		wantText(t, conn, "SELECT count(*) FROM unclear", "3")
		wantError(t, conn, extract("saved", "WITH (type = 'id=uuid')", "ids.csv"), "22P02", "column id: ids.csv, line 2")
		mustExec(t, conn, extract("saved", "", "saved.csv"))
		wantText(t, conn, "TABLE saved", "2024-02-01|1234.50")
	})

	t.Run("types last while they hold", func(t *testing.T) {
		write("sales/1.csv", "code,n\n007,1.5\n")
		write("sales/.~lock.1.csv", "open")
		mustExec(t, conn, extract("sales", "", "sales/*.csv"), "CREATE EXTRACT half AS SELECT sum(n) / 2 AS n FROM sales WHERE code <> 'x'")
		for _, step := range [][2]string{{"code,n\n", "NULL"}, {"n,code\n3,7\n", "1.5"}, {"code,n\n7,0.25\n", "0.125"}} {
			write("sales/1.csv", step[0])
			mustExec(t, conn, "REFRESH sales")
			wantText(t, conn, "SELECT n::float8 FROM half", step[1])
		}
		write("sales/2.csv", "code,n\n8,1\n9\n")
		wantError(t, conn, "REFRESH sales", "22P04", "extract sales, source files: sales/2.csv, line 3")
		must(t, os.RemoveAll(filepath.Join(dir, "sales")))
		wantError(t, conn, "REFRESH sales", "58P01", "no file matches")
		wantText(t, conn, "TABLE sales", "7|0.25")
	})

	t.Run("nothing outside", func(t *testing.T) {
		must(t, os.Symlink(filepath.Join(root, "private.csv"), filepath.Join(dir, "link.csv")))
		wantError(t, conn, extract("e", "", "link.csv"), "42501", "not under")
		wantError(t, conn, extract("e", "", "../private.csv"), "22023", "within the source")
		wantError(t, conn, extract("e", "", filepath.Join(root, "private.csv")), "22023", "within the source")
		for _, url := range []string{"file://" + root, "file://" + dir + "/..", "sqlite:../x.db", "sqlite:" + dir + "/link.csv"} {
			wantError(t, holder, "CREATE SOURCE s WITH (url = '"+url+"')", "42501", "not under the node's --source-dir")
		}
	})

	t.Run("sqlite", func(t *testing.T) {
		db, err := sql.Open("sqlite3", filepath.Join(dir, "app #1.db"))
		must(t, err)
		defer db.Close()
		mustRun(t, db, `CREATE TABLE Kinds (I integer, r real, n decimal(10,2), t varchar(2), b blob, ok boolean, d date, at datetime, any);
			INSERT INTO Kinds VALUES (-9223372036854775808, 0.1, 12.5, 'longer', x'00ff', 1, '2024-02-29', '2024-01-01T10:00:00.5Z', 1), (NULL, 3, 1e15, '', x'', 0, NULL, '2024-01-01', 2.5)`)
		mustExec(t, holder, "CREATE SOURCE lite WITH (url = 'sqlite:app%20%231.db')", "CREATE EXTRACTS FROM lite")
		wantText(t, conn, "SELECT * FROM kinds ORDER BY r", `-9223372036854775808|0.1|12.5|longer|\x00ff|t|2024-02-29|2024-01-01 10:00:00.5|1`+"\n"+`NULL|3|1000000000000000||\x|f|NULL|2024-01-01 00:00:00|2.5`)
		for i, c := range [][2]string{{"int", "1.5"}, {"int", "'one'"}, {"date", "'2024-01-01 10:00'"}, {"datetime", "'2024-01-01 10:00+02:00'"}, {"datetime", "1700000000"}, {"datetime", "'now'"}, {"boolean", "2"}} {
			mustRun(t, db, fmt.Sprintf("CREATE TABLE bad%d (v %s); INSERT INTO bad%[1]d VALUES (NULL), (%[3]s)", i, c[0], c[1]))
			wantMisfit(t, conn, "lite", fmt.Sprint("select v from bad", i), 2)
		}
		wantError(t, conn, "CREATE EXTRACT e FROM lite AS $$select 1) q; attach '"+root+"/x.db' as x; select * from (select 1$$", "HV000", "syntax error")
		columns := make([]string, 1100) // more than a function takes
		for i := range columns {
			columns[i] = fmt.Sprintf("c%d int DEFAULT 0", i)
		}
		mustRun(t, db, "CREATE TABLE broad ("+strings.Join(columns, ", ")+"); INSERT INTO broad DEFAULT VALUES")
		mustExec(t, conn, "CREATE EXTRACT broad FROM lite WITH (key = 'c0') AS 'select * from broad'")
		mustRun(t, db, "UPDATE broad SET c1099 = 1")
		mustExec(t, conn, "REFRESH broad")
		wantText(t, conn, lastRefresh("broad", "mode, (SELECT c1099 FROM broad)"), "verified|1")
		increments(t, db, conn, "lite")
		randomEdits(t, func(statements string) { mustRun(t, db, statements) }, conn, "lite", "sqlite://"+dir+"/app%20%231.db", sqliteSamples)
	})

	t.Run("csv-spectrum on S3", func(t *testing.T) {
		spectrum, s3 := need.Shared(t, "data/csv-spectrum"), startS3(t)
		paths, err := filepath.Glob(filepath.Join(spectrum, "csvs", "*.csv"))
		must(t, err)
		for _, path := range paths {
			content, err := os.ReadFile(path)
			must(t, err)
			cluster.Eventually(t, "SeaweedFS to take a file", func() error { return s3.put(t.Context(), "lake/spectrum/"+filepath.Base(path), string(content)) })
		}
		mustExec(t, conn, fmt.Sprintf("CREATE SOURCE lake WITH (url = 's3://data/lake', endpoint = 'http://%s', access_key = '%s', secret_key = '%s')", s3.endpoint, s3.accessKey, s3.secretKey),
			"CREATE EXTRACTS FROM lake SCHEMA 'spectrum' INTO spectrum")
		wantText(t, conn, "SELECT count(*) FROM system.tables WHERE schema_name = 'spectrum'", "11")
		for _, path := range paths {
			name := strings.TrimSuffix(filepath.Base(path), ".csv")
			answer, err := os.ReadFile(filepath.Join(spectrum, "json", name+".json"))
			must(t, err)
			var want, got []map[string]string
			must(t, json.Unmarshal(answer, &want))
			result := conn.PgConn().ExecParams(t.Context(), `TABLE spectrum."`+name+`"`, nil, nil, nil, nil).Read()
			for _, values := range result.Rows {
				got = append(got, map[string]string{})
				for i, value := range values {
					got[len(got)-1][result.FieldDescriptions[i].Name] = string(value)
				}
			}
			if !reflect.DeepEqual(got, want) {
				t.Errorf("%s: got %v, want %v (%v)", name, got, want, result.Err)
			}
		}
		must(t, s3.put(t.Context(), "lake/day=1/a.tsv", "n\n1\n"))
		must(t, s3.put(t.Context(), "lake/day=2/a.tsv", "n\n2\n"))
		mustExec(t, conn, "CREATE EXTRACT days FROM lake AS 'day=*/*'", "ALTER SOURCE lake SET (secret_key = 'wrong')")
		wantError(t, conn, "REFRESH days", "HV000", "extract days, source lake: s3://data/lake/")
		wantText(t, conn, "SELECT sum(n) FROM days", "3")
	})
}
