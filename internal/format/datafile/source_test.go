package datafile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/format/pgvalue"
	"hyades/internal/storage/duckdb"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// table is what a read gave, with values as PostgreSQL prints them and NULL as ∅.
type table struct {
	fields []schema.Field
	rows   [][]string
	notes  []string
}

func (got table) types() string {
	var columns []string
	for _, f := range got.fields {
		columns = append(columns, f.Name+" "+strings.NewReplacer(" without time zone", "", " with time zone", "tz").Replace(f.Type.String()))
	}
	return strings.Join(columns, ", ")
}

func (got table) String() string {
	lines := []string{got.types()}
	for _, row := range got.rows {
		lines = append(lines, strings.Join(row, "|"))
	}
	return strings.Join(lines, "\n")
}

func readAt(t testing.TB, depth Depth, options Options, into []schema.Field, paths ...string) (got table, err error) {
	options.Parquet = new(duckdb.FileReader)
	files, err := Open(t.Context(), paths, options)
	if err != nil {
		return got, err
	}
	defer files.Close()
	plan, err := files.Plan(t.Context(), into, depth)
	if err != nil {
		return got, err
	}
	got.fields = plan.Fields()
	err = batch.Each(plan.Read(t.Context()), func(rec arrow.RecordBatch) error {
		first := len(got.rows)
		got.rows = append(got.rows, make([][]string, rec.NumRows())...)
		for i, column := range rec.Columns() {
			as := got.fields[i].Type
			if !converted(as) {
				as = schema.Of(schema.Text)
			}
			encode, err := pgvalue.NewEncoder(as, column, pgvalue.Text, pgvalue.Settings{ExtraFloatDigits: 1})
			must(t, err)
			for row := range column.Len() {
				text := []byte("∅")
				if column.IsValid(row) {
					text, err = encode(nil, row)
					must(t, err)
				}
				got.rows[first+row] = append(got.rows[first+row], string(text))
			}
		}
		return nil
	})
	got.notes = plan.Notes()
	return got, err
}

// read does as a loader does.
func read(t testing.TB, options Options, into []schema.Field, paths ...string) (table, error) {
	got, err := readAt(t, Sample, options, into, paths...)
	if errors.Is(err, ErrSample) {
		return readAt(t, AllRows, options, into, paths...)
	}
	return got, err
}

// check compares a read with want: the table's text, or "error: " and a part of the message.
func check(t *testing.T, got table, err error, want string) {
	t.Helper()
	if part, fails := strings.CutPrefix(want, "error: "); fails {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v\n%s\nwant an error with %q", err, got, part)
		}
	} else if err != nil || got.String() != want {
		t.Errorf("got %v\n%s\nwant\n%s", err, got, want)
	}
}

// checkNotes requires a note with each of the parts, which | separates, or no note at all for "".
func checkNotes(t *testing.T, got table, parts string) {
	t.Helper()
	notes := strings.Join(got.notes, "\n")
	for part := range strings.SplitSeq(parts, "|") {
		if !strings.Contains(notes, part) || part == "" && notes != "" {
			t.Errorf("the notes are %q, want %q", notes, part)
		}
	}
}

// fileCase is a file, what it gives as for check, and its notes as for checkNotes.
type fileCase struct {
	name, content string
	options       Options
	want, notes   string
}

func checkFiles(t *testing.T, fileName string, cases []fileCase) {
	t.Parallel()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			got, err := read(t, c.options, nil, write(t, fileName, c.content))
			check(t, got, err, c.want)
			if err == nil {
				checkNotes(t, got, c.notes)
			}
		})
	}
}

func TestSeveralFiles(t *testing.T) {
	a := write(t, "a.csv", "id,day\n1,13/01/2024\n2,01/02/2024\n")
	b := write(t, "b.tsv", "Day\tID\n01/13/2024\t2.5\n01/02/2024\t4\n")
	c := write(t, "c.jsonl", `{"id": 5, "extra": true}`)
	got, err := read(t, Options{}, nil, a, b, c)
	check(t, got, err, "id numeric(18,1), day date, extra boolean\n1.0|2024-01-13|∅\n2.0|2024-02-01|∅\n2.5|2024-01-13|∅\n4.0|2024-01-02|∅\n5.0|∅|t")

	got, err = read(t, Options{}, nil, a, write(t, "other.csv", "code,name\n1,x\n"))
	check(t, got, err, `error: other.csv has the columns code, name, which `)

	files, err := Open(t.Context(), []string{a, b}, Options{})
	must(t, err)
	defer files.Close()
	if place, err := files.Locate(t.Context(), 4); err != nil || place != b+", line 3" {
		t.Errorf("row 4 is at %q, %v", place, err)
	}
}

func TestUnreadableFiles(t *testing.T) {
	for path, want := range map[string]string{
		filepath.Join(t.TempDir(), "absent.csv"): "absent.csv: no such file or directory",
		t.TempDir():                              "it holds no CSV",
		write(t, "a.csv", ""):                    "the file is empty",
		write(t, "a.jsonl", "\n"):                "the file is empty",
		write(t, "a.parquet", "id\n1\n"):         "not readable as Parquet",
		write(t, "a.xlsx", "id\n1\n"):            "not a readable xlsx",
		write(t, "a.zip", "PK\x03\x04"):          "not a readable zip",
		write(t, "a.xls", "\xd0\xcf\x11\xe0"):    "save it as plain xlsx",
	} {
		got, err := read(t, Options{}, nil, path)
		check(t, got, err, "error: "+want)
	}
}

func TestLimits(t *testing.T) {
	var wide strings.Builder
	for i := range maxColumns + 1 {
		fmt.Fprintf(&wide, "c%d,", i)
	}
	got, err := read(t, Options{}, nil, write(t, "a.csv", wide.String()))
	check(t, got, err, "error: a table has at most 1600")

	got, err = read(t, Options{}, nil, write(t, "a.csv", "a,b\n1,2\n3,\""+strings.Repeat("x\n", maxRecord/2+chunkSize)))
	check(t, got, err, "error: line 3: the record that starts here is longer than 64 MB")
}
