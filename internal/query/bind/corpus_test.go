package bind

import (
	"compress/gzip"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/storage/duckdb"
	"hyades/test/need"
)

var long = flag.Bool("long", false, "run whole corpora, and many more random expressions")

// native runs the engine's own SQL.
func (d *database) native(query string) (rows [][]string) {
	d.t.Helper()
	reader, err := d.engine.Query(d.t.Context(), "UTC", query)
	if err == nil {
		err = batch.Each(reader, func(rec arrow.RecordBatch) error {
			for i := range int(rec.NumRows()) {
				rows = append(rows, lists.Map(rec.Columns(), func(column arrow.Array) string {
					if column.IsNull(i) {
						return nullText
					}
					return strings.Clone(column.ValueStr(i))
				}))
			}
			return nil
		})
	}
	if err != nil {
		d.t.Fatalf("%s: %s", query, duckdb.Explain(err))
	}
	return rows
}

// adopt makes the engine's tables ours, through views with the physical names.
func (d *database) adopt() {
	d.t.Helper()
	for _, table := range d.native(`SELECT table_name, string_agg(column_name || ' ' || data_type, ',' ORDER BY column_index)
		FROM duckdb_columns() WHERE NOT internal GROUP BY 1`) {
		d.mustRun("CREATE TABLE " + table[0] + " (" + table[1] + ")")
		t := d.tables[table[0]]
		physical := commas(lists.Map(t.Columns, func(c schema.Column) string { return c.ID.Physical() }))
		if err := d.exec(fmt.Sprintf("DROP TABLE %s; CREATE VIEW %[1]s (%s) AS FROM %s", t.ID.Placeholder(), physical, table[0])); err != nil {
			d.t.Fatal(err)
		}
	}
}

func TestBenchmarkQueriesEqualTheEngine(t *testing.T) {
	for _, suite := range []struct {
		name, generator string
		queries         int
	}{{"tpch", "dbgen", 22}, {"tpcds", "dsdgen", 99}} {
		t.Run(suite.name, func(t *testing.T) {
			d := newDatabase(t)
			scale := map[bool]string{false: "0.01", true: "0.2"}[*long]
			if err := d.exec("CALL " + suite.generator + "(sf = " + scale + "); SET GLOBAL default_null_order = 'postgres'"); err != nil {
				t.Fatal(err)
			}
			d.adopt()
			queries := d.native("SELECT query_nr, query FROM " + suite.name + "_queries()")
			if len(queries) != suite.queries {
				t.Fatalf("found %d queries", len(queries))
			}
			for _, q := range queries {
				got := d.run(q[1])
				if got.Code != "" {
					t.Errorf("query %s: %s", q[0], got)
					continue
				}
				if d.fallbacks > 0 {
					t.Fatalf("query %s ran again, in its slower form", q[0])
				}
				// The engine's own quotients are floats.
				got.Columns = lists.Map(got.Columns, strings.NewReplacer(" numeric", " double precision").Replace)
				want := answer{Columns: got.Columns, Rows: d.native("SELECT CAST(COLUMNS(*) AS VARCHAR) FROM (" + strings.TrimRight(q[1], "; \n") + ")")}
				if !got.agrees(want, false, 1e-12) {
					t.Errorf("query %s:\n got %s\nwant %s", q[0], got, want)
				}
			}
		})
	}
}

func TestSharedDialectCases(t *testing.T) {
	content, err := os.ReadFile(need.Shared(t, "cases/dialect.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	d := newDatabase(t)
	lines, refused := strings.Split(strings.TrimSpace(string(content)), "\n")[1:], 0
	for _, line := range lines {
		fields := strings.Split(line, "\t")
		got := d.run(fields[0])
		switch want := (answer{Columns: got.Columns, Rows: [][]string{strings.Split(fields[1], "|")}}); {
		case fields[1] == "ERROR" && got.Code != "":
		case got.Code == "0A000":
			refused++
			t.Logf("refused: %s: %s", fields[0], got)
		default:
			for _, row := range got.Rows {
				copy(row, lists.Map(row, func(value string) string { return strings.ReplaceAll(value, nullText, "") }))
			}
			if !got.agrees(want, true, fifteenDigits) {
				t.Errorf("%s\n got %s\nwant %s", fields[0], got, fields[1])
			}
		}
	}
	if refused*20 > len(lines) {
		t.Errorf("refused %d of %d cases, which is more than 5%%", refused, len(lines))
	}
}

var logicRecord = regexp.MustCompile(`(?ms)^(statement|query) [^\n]*\n(.*?)\n(?:----|\n)`)

// The corpus's statements, for whichever database, must do here what they do on PostgreSQL.
func TestSQLLogicTestEqualsPostgres(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(need.Shared(t, "data/sqllogictest"), "*.test*"))
	url := need.Postgres(t)
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			d, p := newDatabase(t), connect(t, url)
			compared := 0
			for i, record := range logicRecord.FindAllStringSubmatch(readMaybeCompressed(t, path), -1) {
				if record[1] == "query" && !*long && i%40 != 0 {
					continue
				}
				compared++
				// Which of two errors comes first, or whether an unused one comes at all, is up to each optimizer.
				got, want := d.run(record[2]), p.run(record[2])
				if !got.agrees(want, false, fifteenDigits) && !strings.HasPrefix(want.Code, "22") {
					t.Errorf("%s\n got %s\nwant %s", record[2], got, want)
				}
			}
			t.Logf("compared %d statements", compared)
		})
	}
}

func readMaybeCompressed(t *testing.T, path string) string {
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var reader io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		reader, err = gzip.NewReader(file)
		if err != nil {
			t.Fatal(err)
		}
	}
	content, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
