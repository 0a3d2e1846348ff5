package datafile

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	pq "github.com/apache/arrow-go/v18/parquet"
	pqfile "github.com/apache/arrow-go/v18/parquet/file"
	pqschema "github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/xuri/excelize/v2"

	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
	"hyades/internal/storage/duckdb"
)

func TestJSONLines(t *testing.T) {
	for _, c := range []struct{ content, want string }{
		{`{"ID":1,"s":"a\u00e9\n"}` + "\r\n\n" + `{"s":null,"id":2.5}`, "id numeric(18,1), s text\n1.0|aé\n\n2.5|∅"},
		{`{"a":"123","b":"2024-01-31","c":12345678901234567891,"d":1e2,"e":"","f":true}`, "a text, b date, c numeric(38,0), d numeric(18,0), e text, f boolean\n123|2024-01-31|12345678901234567891|100||t"},
		{`{"a":{"b":[1]}}` + "\n" + `{"a":"x\"y"}` + "\n" + `{"a":3}` + "\n{}", `a jsonb` + "\n" + `{"b":[1]}` + "\n" + `"x\"y"` + "\n3\n∅"},
		{`{"a":1}` + "\n" + `{"a":1,"b":tru}`, "error: a.jsonl, line 2, column b: not JSON at byte"},
		{`{"a":1,"A":2}`, "error: line 1, column a: two keys"},
		{`{"a":1,"a":2}`, "error: duplicate"},
		{`{"a":"\u0000"}`, "error: line 1, column a: \"\\x00\" holds a NUL"},
		{`{"a":1}` + "\n" + `{"a":2} x`, "error: line 2: text follows the object"},
		{`{"a":1}` + "\n{\n\"a\":1}", "error: line 2: the object does not end on this line"},
		{`rows`, "error: each row must be a JSON object"},
	} {
		got, err := read(t, Options{}, nil, write(t, "a.jsonl", c.content))
		check(t, got, err, c.want)
	}

	got, err := read(t, Options{}, []schema.Field{{Name: "a", Type: schema.Type{Kind: schema.Text, Array: true}}}, write(t, "a.jsonl", `{"a":["x\"",null,1.50]}`))
	check(t, got, err, "a text[]\n"+`{"x\"",NULL,"1.50"}`)

	early := strings.Repeat(`{"a":1,"b":"x"}`+"\n", (samplePieces+2)*jsonRows)
	for late, want := range map[string]string{
		`{"c":true}`: "a bigint, b text, c boolean", `{"a":"1"}`: "a text, b text", `{"b":[1]}`: "a bigint, b jsonb",
	} {
		got, err := read(t, Options{}, nil, write(t, "a.jsonl", early+late))
		if err != nil || got.types() != want {
			t.Errorf("a late %s gives %s, %v; want %s", late, got.types(), err, want)
		}
	}
}

func writeParquet(t *testing.T, name, query string) string {
	t.Helper()
	e, err := duckdb.Open(duckdb.Config{AnyFile: true, Threads: 1})
	must(t, err)
	defer e.Close()
	path := filepath.Join(t.TempDir(), name)
	if _, err := e.Exec(t.Context(), "COPY ("+query+") TO "+quote.String(path)+" (FORMAT parquet)"); err != nil {
		t.Fatal(duckdb.Explain(err))
	}
	return path
}

func TestParquetTypes(t *testing.T) {
	for value, want := range map[string]string{
		"255::UTINYINT":                        "smallint\n255",
		"4294967295::UINTEGER":                 "bigint\n4294967295",
		"18446744073709551615::UBIGINT":        "numeric(20,0)\n18446744073709551615",
		"0.1::FLOAT":                           "real\n0.1",
		"-1.50::DECIMAL(4,2)":                  "numeric(4,2)\n-1.50",
		"NULL::DATE":                           "date\n∅",
		"true":                                 "boolean\nt",
		"'007'":                                "text\n007",
		"'123'":                                "text\n123",
		`'a\x00'::BLOB`:                        "bytea\n\\x6100",
		"TIME '01:02:03.5'":                    "time\n01:02:03.5",
		"TIMESTAMPTZ '2024-01-31 10:00:00+02'": "timestamptz\n2024-01-31 08:00:00+00",
		"'2024-01-31 10:00:00.123'::TIMESTAMP_MS":       "timestamp\n2024-01-31 10:00:00.123",
		"'2024-01-31 10:00:00.123456'::TIMESTAMP_NS":    "timestamp\n2024-01-31 10:00:00.123456",
		"'2024-01-31 10:00:00.123456789'::TIMESTAMP_NS": "text\n2024-01-31 10:00:00.123456789",
		`['a"', NULL, 'NULL']`:                          "text[]\n" + `{"a\"",NULL,"NULL"}`,
		"[12345678901234567890.5]":                      "numeric(21,1)[]\n" + `{"12345678901234567890.5"}`,
		"[[1], [2, 3]]":                                 "jsonb\n[[1],[2,3]]",
		"{'a': 12345678901234567890.5, 'b': ['x']}":     "jsonb\n" + `{"a":12345678901234567890.5,"b":["x"]}`,
		"MAP {'k': 1}":                                  "jsonb\n" + `{"k":1}`,
	} {
		got, err := read(t, Options{}, nil, writeParquet(t, "a[1]*.parquet", "SELECT "+value+" AS V"))
		check(t, got, err, "v "+want)
	}
}

func TestParquetIntoOtherTypes(t *testing.T) {
	path := writeParquet(t, "a.parquet", "SELECT (CASE WHEN i < 5000 THEN i ELSE 2.75 END)::DOUBLE AS v FROM range(5001) t(i)")
	_, err := read(t, Options{}, []schema.Field{{Name: "v", Type: schema.Of(schema.Int4)}}, path)
	check(t, table{}, err, `error: a.parquet, row 5001, column v: "2.75" would be rounded`)

	small, large := writeParquet(t, "a.parquet", "SELECT 1::SMALLINT AS v"), writeParquet(t, "b.parquet", "SELECT 3000000000 AS v")
	got, err := read(t, Options{}, nil, small, large)
	check(t, got, err, "v bigint\n1\n3000000000")
	got, err = read(t, Options{}, nil, small, write(t, "b.csv", "v\n2.75\n"))
	check(t, got, err, "v numeric(18,2)\n1.00\n2.75")

	got, err = read(t, Options{Columns: []string{"w"}}, nil, small)
	check(t, got, err, "w smallint\n1")
	got, err = read(t, Options{Columns: []string{"w", "x"}}, nil, small)
	check(t, got, err, "error: it has 1 column, and --columns names 2")

	plain, err := os.ReadFile(small)
	must(t, err)
	got, err = read(t, Options{}, nil, write(t, "a.parquet.gz", compress(t, ".gz", plain)))
	check(t, got, err, "v smallint\n1")
}

// The engine cannot write these, and would read them inexactly if left to itself.
func TestParquetBeyondTheEngine(t *testing.T) {
	writeOne := func(node pqschema.Node, fill func(pqfile.ColumnChunkWriter) (int64, error)) string {
		var out strings.Builder
		root, err := pqschema.NewGroupNode("schema", pq.Repetitions.Required, pqschema.FieldList{node}, -1)
		must(t, err)
		w := pqfile.NewParquetWriter(&out, root)
		group, err := w.AppendRowGroupChecked()
		must(t, err)
		column, err := group.NextColumn()
		must(t, err)
		_, err = fill(column)
		must(t, errors.Join(err, column.Close(), group.Close(), w.Close()))
		return write(t, "a.parquet", out.String())
	}
	int96 := func(julianDay uint32, nanos uint64) string {
		return writeOne(pqschema.NewInt96Node("v", pq.Repetitions.Required, -1), func(c pqfile.ColumnChunkWriter) (int64, error) {
			value := pq.NewInt96([3]uint32{uint32(nanos), uint32(nanos >> 32), julianDay})
			return c.(*pqfile.Int96ColumnChunkWriter).WriteBatch([]pq.Int96{value}, nil, nil)
		})
	}
	got, err := read(t, Options{}, nil, int96(2440588, 1_000_000_001))
	check(t, got, err, "v text\n1970-01-01 00:00:01.000000001")
	got, err = read(t, Options{}, nil, int96(5373484, 1000))
	check(t, got, err, "v timestamp\n9999-12-31 00:00:00.000001")
	got, err = read(t, Options{}, nil, int96(4189105064, 0))
	check(t, got, err, "error: column v: a 96-bit timestamp is out of range; leave the column out with --ignore v")

	wide, err := pqschema.NewPrimitiveNodeLogical("v", pq.Repetitions.Required, pqschema.NewDecimalLogicalType(50, 0), pq.Types.ByteArray, -1, -1)
	must(t, err)
	got, err = read(t, Options{}, nil, writeOne(wide, func(c pqfile.ColumnChunkWriter) (int64, error) {
		return c.(*pqfile.ByteArrayColumnChunkWriter).WriteBatch([]pq.ByteArray{{1}}, nil, nil)
	}))
	check(t, got, err, "error: column v: its decimals have 50 digits")
}

func TestWorkbook(t *testing.T) {
	book := excelize.NewFile()
	defer book.Close()
	style := func(cell, code string) {
		id, err := book.NewStyle(&excelize.Style{CustomNumFmt: &code})
		must(t, err)
		must(t, book.SetCellStyle("Sheet1", cell, cell, id))
	}
	save := func() string {
		path := filepath.Join(t.TempDir(), "a.xlsx")
		must(t, book.SaveAs(path))
		return path
	}
	must(t, book.SetSheetRow("Sheet1", "A2", &[]any{"Day", "At", "Clock", "Price", "Share", "OK", "Zip", "Code", "Float"}))
	at := time.Date(2024, 2, 1, 23, 59, 59, 0, time.UTC)
	must(t, book.SetSheetRow("Sheet1", "A3", &[]any{45323, at, 0.75, 1234.567, 0.125, true, 501, "007"}))
	must(t, book.SetCellFloat("Sheet1", "I3", 0.30000000000000004, 17, 64))
	must(t, book.SetSheetRow("Sheet1", "D5", &[]any{-1}))
	for cell, code := range map[string]string{"A3": "mmm-yy", "C3": "h:mm AM/PM", "D3": `#,##0 "days";[Red]-0`, "E3": "0%", "G3": "00000"} {
		style(cell, code)
	}
	_, err := book.NewSheet("Notes")
	must(t, err)
	const want = "day date, at timestamp, clock time, price numeric(18,3), share numeric(18,3), ok boolean, zip text, code text, float double precision\n" +
		"2024-02-01|2024-02-01 23:59:59|18:00:00|1234.567|0.125|t|00501|007|0.30000000000000004\n∅|∅|∅|-1.000|∅|∅|∅|∅|∅"
	got, err := read(t, Options{}, nil, save())
	check(t, got, err, want)

	must(t, book.SetCellValue("Notes", "A1", "a remark"))
	got, err = read(t, Options{}, nil, save())
	check(t, got, err, want)
	must(t, book.SetSheetName("Notes", "More"))
	must(t, book.SetCellValue("More", "B1", "and another"))
	got, err = read(t, Options{}, nil, save())
	check(t, got, err, "error: choose one with --sheet")
	got, err = read(t, Options{Sheet: "sheet1"}, nil, save())
	check(t, got, err, want)

	must(t, book.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: new(true)}))
	got, err = read(t, Options{Sheet: "Sheet1"}, nil, save())
	if err != nil || got.rows[0][0] != "2028-02-02" {
		t.Errorf("counting from 1904: got %s, %v", got, err)
	}

	must(t, book.SetCellFormula("More", "A2", "1+1"))
	got, err = read(t, Options{Sheet: "More"}, nil, save())
	check(t, got, err, "error: the formula in cell A2 has no saved result")

	must(t, book.SetCellValue("Sheet1", "K5", "stray"))
	got, err = read(t, Options{Sheet: "Sheet1"}, nil, save())
	check(t, got, err, `error: a.xlsx, row 5, column 11: "stray" has no name`)
}
