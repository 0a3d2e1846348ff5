package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

func TestScriptsSplitOnlyAtRealSemicolons(t *testing.T) {
	want := []string{
		`1: select ';', "a;b", E'\';''\\', 'x\';`,
		"2: select $t$;$$;\n$t$, a$b$, $1 /* ; /* ; */ ; */ -- ;\n;",
		`5: \d t`,
		"6: create rule r as on insert to t do (select 1; select 2);",
		"6:  select 'open",
	}
	text := want[0][3:] + " ; -- it's done\n" + want[1][3:] + "\n  \\d t\n" + want[3][3:] + want[4][3:]
	s := &script{in: bufio.NewReader(iotest.OneByteReader(strings.NewReader(text)))}
	var got []string
	for {
		next, err := s.next()
		if errors.Is(err, io.EOF) {
			break
		}
		got = append(got, fmt.Sprintf("%d: %s", next.line, next.text))
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestChannelBindingIsRequiredUnlessTheCertificateIsChecked(t *testing.T) {
	t.Setenv("PGSSLMODE", "")
	t.Setenv("PGCHANNELBINDING", "")
	for url, want := range map[string]string{
		"db": "require", "db?sslmode=verify-ca": "require", "localhost?sslmode=require": "require",
		"localhost": "prefer", "db?sslmode=verify-full": "prefer", "db?sslmode=disable": "prefer", "db?channel_binding=prefer": "prefer",
	} {
		configs, err := Cluster{"postgres://" + url}.configs()
		if err != nil {
			t.Fatal(err)
		}
		if got := configs[0].ChannelBinding; got != want {
			t.Errorf("%s has channel_binding=%s, want %s", url, got, want)
		}
	}
}

func TestURLDefaults(t *testing.T) {
	t.Setenv("PGPASSWORD", "")
	t.Setenv("PGSSLMODE", "")
	for url, want := range map[string]string{
		"":                                  "admin:@127.0.0.1:7432/hyades plain=true",
		"postgres://:p%2F@w@[::1],db:9/":    "admin:p/@w@::1:7432/hyades plain=true admin:p/@w@db:9/hyades plain=false",
		"postgresql://u@db?sslmode=disable": "u:@db:7432/hyades plain=true",
	} {
		configs, err := Cluster{url}.configs()
		var got []string
		for _, c := range configs {
			got = append(got, fmt.Sprintf("%s:%s@%s:%d/%s plain=%t", c.User, c.Password, c.Host, c.Port, c.Database, c.TLSConfig == nil || len(c.Fallbacks) > 0))
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%q gives %q, %v; want %q", url, got, err, want)
		}
	}
	for _, url := range []string{"db:7432", "postgres://u:hunter/2@db", "postgres://u:hunter%2@db", "postgres://u:hunter2@db:x", "postgres://u:hunter2@db?sslmode=x"} {
		if _, err := (Cluster{url}).configs(); err == nil || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q gives the error %v", url, err)
		}
	}
}

func TestPrinters(t *testing.T) {
	fields := []pgconn.FieldDescription{
		{Name: "n", DataTypeOID: pgtype.Float8OID}, {Name: "n", DataTypeOID: pgtype.TextOID},
		{Name: "a", DataTypeOID: pgtype.BoolArrayOID}, {Name: "j", DataTypeOID: pgtype.JSONOID},
	}
	rows := [][][]byte{
		{[]byte("-1.5"), []byte("=\x1b[2J\u009b\n"), []byte("{t,NULL}"), []byte("[ 1 ]")},
		{[]byte("NaN"), []byte("日本"), []byte("{}"), nil},
		{nil, {}, nil, nil},
	}
	for name, c := range map[string]struct {
		open func(io.Writer) printer
		want string
	}{
		"table": {func(w io.Writer) printer { return newTablePrinter(w, fields) }, `   n | n                | a        | j
-----+------------------+----------+------
-1.5 | =\x1b[2J\u009b\n | {t,NULL} | [ 1 ]
 NaN | 日本             | {}       | NULL
NULL |                  | NULL     | NULL
(3 rows)
`},
		"csv": {func(w io.Writer) printer { return newCSVPrinter(w, fields, false) },
			"n,n,a,j\n-1.5,\"=\x1b[2J\u009b\n\",\"{t,NULL}\",[ 1 ]\nNaN,日本,{},\n,\"\",,\n"},
		"csv for a spreadsheet, on a terminal": {func(w io.Writer) printer { return newCSVPrinter(screen{w}, fields, true) },
			"n,n,a,j\n-1.5,\"'=\\x1b[2J\\u009b\n\",\"{t,NULL}\",[ 1 ]\nNaN,日本,{},\n,\"\",,\n"},
		"json": {func(w io.Writer) printer { return newJSONPrinter(w, fields) }, `[
{"n":-1.5,"n_2":"=\u001b[2J\u009b\n","a":[true,null],"j":[1]},
{"n":"NaN","n_2":"日本","a":[],"j":null},
{"n":null,"n_2":"","a":null,"j":null}
]
`},
	} {
		var out strings.Builder
		p := c.open(&out)
		var err error
		for _, row := range rows {
			err = errors.Join(err, p.row(row))
		}
		if err := errors.Join(err, p.finish()); err != nil || out.String() != c.want {
			t.Errorf("%s: got %v\n%s\nwant\n%s", name, err, out.String(), c.want)
		}
		if name == "json" && !json.Valid([]byte(out.String())) {
			t.Error("the JSON is not valid")
		}
	}
}

func TestTableStreamsPastTheRowsThatItHolds(t *testing.T) {
	var out strings.Builder
	p := newTable(&out, []string{"a"}, []bool{false})
	for range heldRows + 5 {
		if err := p.add("x"); err != nil {
			t.Fatal(err)
		}
	}
	if n := strings.Count(out.String(), "x\n"); n != heldRows+5 {
		t.Errorf("%d rows were printed before the end, want all %d", n, heldRows+5)
	}
}
