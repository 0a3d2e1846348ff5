package pgcopy

import (
	"io"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/format/pgvalue"
)

var settings = pgvalue.Settings{ExtraFloatDigits: 1}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// columnsOf names columns a, b, c and so on.
func columnsOf(types ...schema.Type) []schema.Column {
	columns := make([]schema.Column, len(types))
	for i, t := range types {
		columns[i] = schema.Column{ID: schema.ColumnID(i + 1), Name: string(rune('a' + i)), Type: t}
	}
	return columns
}

var (
	text      = schema.Of(schema.Text)
	integer   = schema.Of(schema.Int4)
	twoTexts  = columnsOf(text, text)
	intAndTxt = columnsOf(integer, text)
)

func optionsOf(t testing.TB, list string, from bool, columns []schema.Column) (Options, error) {
	t.Helper()
	tree, err := pg.Parse("copy t from stdin " + list)
	must(t, err)
	o, err := ParseOptions(tree.GetStmts()[0].GetStmt().GetCopyStmt().GetOptions())
	if err != nil {
		return o, err
	}
	var names []string
	for _, c := range columns {
		names = append(names, c.Name)
	}
	return o, o.Check(from, names)
}

// recopy reads data with one list of options and writes it with another.
func recopy(t testing.TB, columns []schema.Column, in io.Reader, from, to string) (string, error) {
	t.Helper()
	reading, err := optionsOf(t, from, true, columns)
	if err != nil {
		return "", err
	}
	writing, err := optionsOf(t, to, false, columns)
	if err != nil {
		return "", err
	}
	rows, err := NewReader(t.Context(), in, "t", columns, reading, settings)
	must(t, err)
	var fields []schema.Field
	for _, c := range columns {
		fields = append(fields, schema.Field{Name: c.Name, Type: c.Type})
	}
	var out []byte
	w := NewWriter(fields, writing, settings, func(row []byte) error { out = append(out, row...); return nil })
	err = batch.Each(rows, func(rec arrow.RecordBatch) error {
		if !rec.Schema().Equal(rows.Schema()) {
			t.Fatalf("a batch is %s, but its reader promises %s", rec.Schema(), rows.Schema())
		}
		return w.Write(rec)
	})
	if err == nil {
		err = w.Close()
	}
	return string(out), err
}
