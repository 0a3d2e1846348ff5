package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"hyades/internal/base/quote"
	"hyades/internal/storage/duckdb"
	"hyades/test/cluster"
	"hyades/test/need"
)

func TestCLILoad(t *testing.T) {
	node := cluster.Start(t, 1).Nodes[0]
	as := func(t *testing.T) cliUser { return cliUser{t: t, url: node.URL()} }
	manyRows := strings.Repeat("1,some text to fill the row up\n", 150_000) // more than is sampled

	t.Run("new table, then more rows", func(t *testing.T) {
		u := as(t)
		first := u.file("a,1.csv", "ID,\"Odd \"\"'; Name\",day\n1,x,2024-01-31\n")
		o := u.run("", "load", "Order", first, u.file("b.jsonl", `{"id": 12345678901234567891, "day": "NA"}`), "--with", "hash='id', zones=3")
		if !strings.HasPrefix(o.out, "created order (id numeric(38,0), odd \"'; name text, day date)\nloaded 2 rows into order") || o.complaints != "note: markers such as NA became NULL: 1 in day\n" {
			t.Errorf("got %+v", o)
		}
		if o := u.run("day;id\n13.01.2024;3\n", "load", `public."order"`, "-"); o.code != 0 {
			t.Errorf("from standard input: %+v", o)
		}
		u.wantRows(`SELECT * FROM "order" ORDER BY id`, "1,x,2024-01-31\n3,,2024-01-13\n12345678901234567891,,")
		u.wantRows("SELECT placement, zones FROM system.tables WHERE name = 'order'", "hashed,3")
	})

	t.Run("a folder of files as people save them", func(t *testing.T) {
		u := as(t)
		path := u.file("saved.csv", "Sales report\n\ncity;2023;2024\nLeeds;1.234,50 €;(3)\nYork;2 €;5\nTotal;1.236,50 €;2\nSource: the accounts\n")
		o := u.run("", "load", "saved", filepath.Dir(path))
		for _, note := range []string{"line 3: took this for the header", "line 6: left out a total", "line 7: left out a footer", "the decimal mark is a comma"} {
			if !strings.Contains(o.complaints, note) {
				t.Errorf("no note says %q: %+v", note, o)
			}
		}
		u.wantRows("SELECT * FROM saved ORDER BY 1", "Leeds,1234.50,-3\nYork,2.00,5")
	})

	t.Run("a late decimal is not rounded", func(t *testing.T) {
		u := as(t)
		u.ok("load", "late", u.file("late.csv", "n,t\n"+manyRows+"2.75,x\n"))
		u.wantRows("SELECT count(*), sum(n) FROM late", "150001,150002.75")
	})

	t.Run("numbers of any size", func(t *testing.T) {
		u := as(t)
		wide := strings.Repeat("12", 25)
		u.ok("load", "wide", u.file("wide.csv", "n\n"+wide+"\n0.125\n"))
		u.ok("load", "wide", u.file("more.csv", "n\n1.5e-3\n"))
		u.wantRows("SELECT n FROM wide ORDER BY 1", "0.0015\n0.125\n"+wide)
	})

	t.Run("every type of an existing table", func(t *testing.T) {
		u := as(t)
		u.ok("sql", "-c", `CREATE TABLE typed ("Small" smallint, r real, n numeric, c char(3), u uuid, b bytea, i interval, j jsonb, a int[], z timestamptz, d text DEFAULT 'kept')`)
		path := u.file("typed.jsonl", `{"small":-1,"r":0.5,"n":1.25e-1,"c":"ab","u":"A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11","b":"\\x00ff","i":"1 day","j":{"k":1},"a":[1,null],"z":"2024-07-01 12:00"}`)
		cliUser{t: t, url: node.URL() + "?TimeZone=Europe/Paris"}.ok("load", "typed", path)
		u.wantRows("SELECT * FROM typed", `-1,0.5,0.125,ab ,a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11,\x00ff,1 day,"{""k"": 1}","{1,NULL}",2024-07-01 10:00:00+00,kept`)
	})

	t.Run("parquet", func(t *testing.T) {
		u := as(t)
		e, err := duckdb.Open(duckdb.Config{AnyFile: true, Threads: 1})
		if err != nil {
			t.Fatal(err)
		}
		defer e.Close()
		path := filepath.Join(t.TempDir(), "p.parquet")
		if _, err := e.Exec(t.Context(), `COPY (SELECT i, 18446744073709551615::UBIGINT u, 1.5::DECIMAL(4,1) d, i % 2 = 0 b, 'é' s, ['a,b', NULL] l, {'k': [1]} j,
			TIMESTAMPTZ '2024-01-31 10:00:00Z' z, '\xFF'::BLOB y FROM range(5000) t(i)) TO `+quote.String(path)); err != nil {
			t.Fatal(duckdb.Explain(err))
		}
		u.ok("load", "p", path)
		u.wantRows("SELECT * FROM p WHERE i = 4999", `4999,18446744073709551615,1.5,f,é,"{""a,b"",NULL}","{""k"": [1]}",2024-01-31 10:00:00+00,\xff`)
	})

	t.Run("a bad row leaves nothing", func(t *testing.T) {
		u := as(t)
		good := u.file("good.csv", "n,t\n"+manyRows)
		u.fails("bad.csv, line 150002, column t: the row has 1 field, not 2", "load", "none", good, u.file("bad.csv", "n,t\n"+manyRows+"1\n"))
		u.fails(`"nope"`, "load", "none", good, "--with", "hash='nope'")
		u.fails("--with takes a list of options", "load", "none", good, "--with", "copies=1); DROP TABLE late; --")
		if out := u.ok("load", "none", good, "--dry-run", "--type", "n=numeric(4,1)"); !strings.Contains(out, `("n" numeric(4,1), "t" text)`) {
			t.Errorf("the dry run printed %q", out)
		}
		u.wantRows("SELECT count(*) FROM system.tables WHERE name = 'none'", "0")

		// The server finds these, and knows only the row's number in the stream.
		u.ok("sql", "-c", "CREATE TABLE strict (n int NOT NULL, t varchar(30))")
		u.fails("null.csv, line 5, column n: null value", "load", "strict", good, u.file("null.csv", "n,t\n1,\"a\nb\"\n\n,c\n"))
		u.fails("long.csv, line 2, column t: value too long", "load", "strict", u.file("long.csv", "n,t\n1,"+strings.Repeat("x", 31)+"\n"), good, good, good)
		u.wantRows("SELECT count(*) FROM strict", "0")
	})

	t.Run("interrupt", func(t *testing.T) {
		u := as(t)
		path := u.file("big.csv", "n,t\n"+manyRows)
		args := []string{"load", "stopped"}
		for range 300 {
			args = append(args, path)
		}
		cmd := u.command(append(args, "--type", "n=int", "--type", "t=text")...)
		said := u.start(cmd)
		u.awaitRunning("FROM STDIN")
		_ = cmd.Process.Signal(os.Interrupt)
		said.await(t, "interrupted; nothing was loaded")
		u.wantRows("SELECT count(*) FROM system.tables WHERE name = 'stopped'", "0")
	})
}

func TestCLIFlightsFromEveryNode(t *testing.T) {
	dir, psql := need.Shared(t, "data/nycflights13"), need.Program(t, "psql")
	c := cluster.Start(t, 3)
	for i, table := range []string{"flights", "airlines", "airports", "planes", "weather"} {
		args := []string{"load", table, filepath.Join(dir, table+".csv.gz")}
		if table == "flights" {
			args = append(args, "--with", "hash='flight'")
		}
		cliUser{t: t, url: c.Nodes[i%3].URL()}.ok(args...)
	}

	// The engine's own CSV reader gives the expected answer.
	const query = `SELECT count(*), count(f.dep_delay), sum(f.dep_delay)::bigint, count(DISTINCT f.tailnum), sum(p.seats)::bigint, sum(d.alt)::bigint,
			sum(round(w.temp * 100))::bigint, min(f.flight)::bigint
		FROM flights f JOIN airlines a USING (carrier) LEFT JOIN planes p USING (tailnum) LEFT JOIN airports d ON d.faa = f.dest
		LEFT JOIN weather w ON w.origin = f.origin AND w.time_hour = f.time_hour GROUP BY a.name ORDER BY a.name`
	var views []string
	for _, table := range []string{"flights", "airlines", "airports", "planes", "weather"} {
		views = append(views, fmt.Sprintf("CREATE VIEW %s AS FROM read_csv(%s)", table, quote.String(filepath.Join(dir, table+".csv.gz"))))
	}
	e, err := duckdb.Open(duckdb.Config{AnyFile: true, Setup: views})
	if err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	conn, err := e.Conn()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	rows, err := conn.Integers(t.Context(), query)
	if err != nil || len(rows) != 16 {
		t.Fatalf("the engine gave %d airlines, %v", len(rows), err)
	}
	var want strings.Builder
	for _, row := range rows {
		fmt.Fprintln(&want, strings.Trim(fmt.Sprint(row), "[]"))
	}

	for _, n := range c.Nodes {
		got, err := exec.CommandContext(t.Context(), psql, "-X", "-At", "-F", " ", "-c", query, n.URL()).CombinedOutput()
		if err != nil || string(got) != want.String() {
			t.Errorf("%s: %v\ngot\n%swant\n%s", n.Name, err, got, want.String())
		}
	}
}
