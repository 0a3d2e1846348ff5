package test

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"hyades/test/cluster"
)

// wireExtremes are values of each type, spelled as PostgreSQL prints them in UTC.
var wireExtremes = []struct {
	typ    string
	values []string
}{
	{"boolean", []string{"t", "f"}},
	{"smallint", []string{"-32768", "32767", "0"}},
	{"integer", []string{"-2147483648", "2147483647"}},
	{"bigint", []string{"-9223372036854775808", "9223372036854775807"}},
	{"real", []string{"-0", "1e-45", "3.4028235e+38", "NaN", "-Infinity", "0.1"}},
	{"double precision", []string{"5e-324", "1.7976931348623157e+308", "-0", "NaN", "Infinity", "0.30000000000000004"}},
	{"numeric(38,0)", []string{strings.Repeat("9", 38), "-" + strings.Repeat("9", 38), "0"}},
	{"numeric(38,38)", []string{"0." + strings.Repeat("9", 38), "-0." + strings.Repeat("0", 37) + "1"}},
	{"numeric(4,2)", []string{"-99.99", "0.00", "1.50"}},
	{"numeric", []string{"12345678901234567890.123456789", "-0.000000001", "1.50", "-1" + strings.Repeat("0", 200), "0." + strings.Repeat("0", 200) + "1"}},
	{"numeric(50,2)", []string{"-" + strings.Repeat("9", 48) + ".99", "0.00"}},
	{"text", []string{"", "it's \"é\" 😀", "tab\tline\nreturn\r\\N", `\.`, " NULL ", strings.Repeat("long ", 30_000)}},
	{"varchar(3)", []string{"ééé", "a ", ""}},
	{"char(3)", []string{"a  ", "   ", " éé"}},
	{"bytea", []string{`\x`, `\x00ff5c27`}},
	{"date", []string{"4714-11-24 BC", "5874897-12-31", "infinity", "-infinity", "1582-10-10", "0001-12-31 BC"}},
	{"time", []string{"00:00:00", "24:00:00", "23:59:59.999999"}},
	{"timestamp", []string{"4714-11-24 00:00:00 BC", "294247-01-10 04:00:54.775806", "infinity", "-infinity", "1969-12-31 23:59:59.999999"}},
	{"timestamptz", []string{"0044-03-15 12:00:00+00 BC", "294247-01-10 04:00:54.775806+00", "infinity", "-infinity", "2024-11-03 05:30:00.000001+00"}},
	{"interval", []string{"178956970 years 7 mons 2147483647 days 2562047:47:16.854775", "-1 years -2 mons +3 days -00:00:00.000001", "00:00:00", "36:00:00"}},
	{"uuid", []string{"00000000-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-ffffffffffff", "80eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"}},
	{"json", []string{`{"b": 1,  "b": 1e400}`, "null"}},
	{"jsonb", []string{`{"b": [1.50, null], "aa": "é\n"}`, `"x"`}},
	{"bigint[]", []string{"{}", "{NULL}", "{-9223372036854775808,NULL,1}"}},
	{"text[]", []string{`{"","NULL",NULL,"a,\"b\\",é}`, "{}"}},
	{"numeric(5,1)[]", []string{"{-0.1,NULL,9999.9}"}},
	{"numeric[]", []string{"{1.25,NULL,-3.500}"}},
	{"char(2)[]", []string{`{"a ",NULL}`}},
	{"bytea[]", []string{`{"\\x00",NULL}`}},
	{"uuid[]", []string{"{80eebc99-9c0b-4ef8-bb6d-6bb9bd380a11,NULL}"}},
	{"timestamptz[]", []string{`{"2024-01-01 00:00:00+00",infinity}`}},
	{"interval[]", []string{`{"1 day",-00:00:01}`}},
}

// wireTable returns column definitions, and rows that start with an id. The last row is all NULL.
func wireTable() (columns string, rows [][][]byte) {
	columns, rows = "id int", make([][][]byte, 7)
	for id := range rows {
		rows[id] = wireValues(fmt.Sprint(id))
	}
	for i, c := range wireExtremes {
		columns += fmt.Sprintf(", c%d %s", i, c.typ)
		for id := range rows {
			rows[id] = append(rows[id], nil)
			if id < len(c.values) {
				rows[id][i+1] = []byte(c.values[id])
			}
		}
	}
	return columns, rows
}

func wireSelect(t *testing.T, conn *pgconn.PgConn, table string, format int16) [][][]byte {
	t.Helper()
	result := conn.ExecParams(t.Context(), "select * from "+table+" order by id", nil, nil, nil, []int16{format}).Read()
	wireMust(t, result.Err)
	return result.Rows
}

func TestProtocolTypesAreExact(t *testing.T) {
	c := cluster.Start(t, 3)
	conn := c.Nodes[0].Connect(t).PgConn()
	columns, want := wireTable()
	var tables, marks []string
	for i := range want[0] {
		marks = append(marks, fmt.Sprint("$", i+1))
	}
	// With one copy of each zone, every read and write crosses between nodes.
	create := func(name, definition string) {
		_, err := conn.Exec(t.Context(), "create table "+name+" "+definition).ReadAll()
		wireMust(t, err)
		tables = append(tables, name)
	}
	hashed := "(" + columns + ") with (hash = 'id', copies = 1)"
	insert := func(table string, rows [][][]byte, format int16) {
		create(table, hashed)
		for _, row := range rows {
			wireMust(t, conn.ExecParams(t.Context(), "insert into "+table+" values ("+strings.Join(marks, ", ")+")", row, nil, []int16{format}, nil).Read().Err)
		}
	}
	insert("by_text", want, 0)
	insert("by_binary", wireSelect(t, conn, "by_text", 1), 1)
	for _, format := range []string{"text", "csv", "binary"} {
		var data bytes.Buffer
		_, err := conn.CopyTo(t.Context(), &data, "copy by_text to stdout (format "+format+")")
		wireMust(t, err)
		create("copied_"+format, hashed)
		_, err = conn.CopyFrom(t.Context(), &data, "copy copied_"+format+" from stdin (format "+format+")")
		wireMust(t, err)
	}
	create("replicated", "as select * from by_text")
	create("updated", "with (hash = 'id') as select * from by_text")
	_, err := conn.Exec(t.Context(), "update updated set id = -id; select 1").ReadAll()
	wireMust(t, err)
	_, err = conn.Exec(t.Context(), "update updated set id = -id").ReadAll()
	wireMust(t, err)

	check := func() {
		for _, n := range c.Nodes {
			reader := n.Connect(t).PgConn()
			for _, table := range tables {
				got := wireSelect(t, reader, table, 0)
				if len(got) != len(want) {
					t.Fatalf("%s has %d rows through %s", table, len(got), n.Name)
				}
				for id, row := range want {
					for i, value := range row[1:] {
						if have := got[id][i+1]; !bytes.Equal(have, value) || (have == nil) != (value == nil) {
							t.Errorf("%s through %s: %s %.60q came back as %.60q", table, n.Name, wireExtremes[i].typ, value, have)
						}
					}
				}
			}
			if t.Failed() {
				t.FailNow()
			}
		}
	}
	check()
	for _, n := range c.Nodes {
		n.Relaunch(t)
	}
	c.AwaitReady(t)
	check()
}

func TestProtocolWithPgx(t *testing.T) {
	conn := cluster.Start(t, 1).Nodes[0].Connect(t)
	_, err := conn.Exec(t.Context(), "create table t (a bigint, b text, c numeric(9,2), d timestamptz, e interval, f bytea, g int[], h jsonb, i boolean)")
	wireMust(t, err)
	type row struct {
		A int64
		B string
		C float64
		D time.Time
		E time.Duration
		F []byte
		G []int32
		H map[string]string
		I *bool
	}
	want := row{-1 << 63, `it's \ é`, -12.25, time.UnixMicro(1e15 + 1), 90 * time.Minute, []byte{0, 255}, []int32{1, 2}, map[string]string{"k": "v"}, nil}
	values := []any{want.A, want.B, want.C, want.D, want.E, want.F, want.G, `{"k":"v"}`, want.I}
	_, err = conn.CopyFrom(t.Context(), pgx.Identifier{"t"}, strings.Split("abcdefghi", ""), pgx.CopyFromRows([][]any{values}))
	wireMust(t, err)
	const insert = "insert into t values ($1, $2, $3, $4, $5, $6, $7, $8, $9)"
	var batch pgx.Batch
	batch.Queue(insert, values...)
	batch.Queue(insert, values...)
	wireMust(t, conn.SendBatch(t.Context(), &batch).Close())
	for i, mode := range []any{pgx.QueryExecModeCacheStatement, pgx.QueryExecModeDescribeExec, pgx.QueryExecModeExec, pgx.QueryExecModeSimpleProtocol} {
		_, err := conn.Exec(t.Context(), insert, append([]any{mode}, values...)...)
		wireMust(t, err)
		rows, _ := conn.Query(t.Context(), "select * from t where b = $1 and a = any($2)", mode, want.B, []int64{want.A})
		got, err := pgx.CollectRows(rows, pgx.RowToStructByPos[row])
		if err != nil || len(got) != 4+i {
			t.Fatalf("%v: got %d rows, %v", mode, len(got), err)
		}
		for _, r := range got {
			r.D = r.D.Local()
			if !reflect.DeepEqual(r, want) {
				t.Errorf("%v: got %+v, want %+v", mode, r, want)
			}
		}
	}
}
