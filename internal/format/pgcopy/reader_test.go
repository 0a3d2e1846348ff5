package pgcopy

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

func TestErrorsNameTheirPlace(t *testing.T) {
	columns := columnsOf(integer, text)
	columns[0].NotNull = true
	for _, c := range []struct {
		options, data string
		code          sqlerr.Code
		where         string
		row           int64
	}{
		{"", "1\ta\nx\tb\n", "22P02", `COPY t, line 2, column a: "x"`, 2},
		{"csv header", "a,b\n1,\"two\nlines\"\n2.5,c\n", "22P02", `COPY t, line 4, column a: "2.5"`, 2},
		{"csv", "1,a\n,b\n", "23502", "COPY t, line 2, column a", 2},
		{"csv", "1,a\n2\n", "22P04", `COPY t, line 2: "2"`, 2},
		{"csv", "1,a,extra\n", "22P04", `COPY t, line 1: "1,a,extra"`, 1},
		{"csv", "1,a\n2,\"b\n3,c\n", "22P04", "COPY t, line 2: \"2,\"b\n3,c\n\"", 2},
		{"csv", "1,a\r\n2,b\n", "22P04", "COPY t, line 2", 2},
		{"csv", "1,caf\xe9\n", "22021", "COPY t, line 1, column b: \"caf\uFFFD\"", 1},
		{"csv", "\xff\xfe1\x00\n", "22021", "COPY t, line 1", 1},
		{"binary", binarySignature + strings.Repeat("\x00", 8) + "\x00\x02\x00\x00\x00\x01x\xff\xff\xff\xff", "22P03", "COPY t, line 1, column a", 1},
		{"binary", binarySignature + strings.Repeat("\x00", 8) + "\x00\x02\x7f\xff\xff\xff", "54000", "COPY t, line 1, column a", 1},
	} {
		_, err := recopy(t, columns, strings.NewReader(c.data), c.options, "")
		if e, ok := errors.AsType[*sqlerr.Error](err); !ok || e.Code != c.code || e.Where != c.where || e.Row != c.row {
			t.Errorf("%q: got %#v; want %s at %s, row %d", c.data, err, c.code, c.where, c.row)
		}
	}
}

func TestEndMarker(t *testing.T) {
	for _, c := range [][3]string{
		{"", "a\n\\.\nignored\n", "a\n"}, {"", "a\n\\.", "a\n"},
		{"csv", "a\r\n\\.\r\n", "a\n"}, {"csv", "\\.\na\n", "\\\\.\na\n"}, {"csv", "\"\\.\"\n", "\\\\.\n"},
	} {
		if got, err := recopy(t, columnsOf(text), strings.NewReader(c[1]), c[0], ""); err != nil || got != c[2] {
			t.Errorf("%s %q: got %q, %v; want %q", c[0], c[1], got, err, c[2])
		}
	}
}

func TestByteOrderMark(t *testing.T) {
	if got, err := recopy(t, intAndTxt, strings.NewReader("\uFEFF1,a\n"), "csv", ""); got != "1\ta\n" {
		t.Errorf("got %q, %v", got, err)
	}
	// A first value that really starts with the mark survives a round trip.
	const quoted = "\"\uFEFFa\"\n"
	for _, options := range []string{"", "csv"} {
		written, err := recopy(t, columnsOf(text), strings.NewReader(quoted), "csv", options)
		must(t, err)
		if got, err := recopy(t, columnsOf(text), strings.NewReader(written), options, "csv force quote *"); got != quoted {
			t.Errorf("%q reads back as %q, %v", written, got, err)
		}
	}
}

func TestALateFailureIsNeverTheEnd(t *testing.T) {
	binary, err := recopy(t, intAndTxt, strings.NewReader("1\ta\n"), "", "binary")
	must(t, err)
	broken := fmt.Errorf("the source broke: %w", io.EOF)
	for options, data := range map[string]string{
		"": "1\ta\n\\.\n", "csv": "1,a\n\\.\n", "(encoding latin1)": "1\ta", "binary": binary, "(format arrow)": string(stream(t, "[1]:int", `["a"]`)),
	} {
		for cut := range len(data) + 1 {
			o, err := optionsOf(t, options, true, intAndTxt)
			must(t, err)
			rows, err := NewReader(t.Context(), io.MultiReader(strings.NewReader(data[:cut]), failing{broken}), "t", intAndTxt, o, settings)
			must(t, err)
			for err == nil {
				_, err = rows.Next()
			}
			if !strings.Contains(err.Error(), "the source broke") {
				t.Errorf("%s cut at %d: got %v", options, cut, err)
			}
		}
	}
}

type failing struct{ err error }

func (f failing) Read([]byte) (int, error) { return 0, f.err }

// endless repeats its text for ever.
type endless string

func (e endless) Read(p []byte) (int, error) {
	n := 0
	for n+len(e) <= len(p) {
		n += copy(p[n:], e)
	}
	return n, nil
}

func TestInputIsStreamedAndBounded(t *testing.T) {
	o, err := optionsOf(t, "csv", true, nil)
	must(t, err)
	for line, kind := range map[string]schema.Kind{"1\n": schema.Int4, strings.Repeat("x", 9000) + "\n": schema.Text, "1e131071\n": schema.JSONB} {
		rows, err := NewReader(t.Context(), endless(line), "t", columnsOf(schema.Of(kind)), o, settings)
		must(t, err)
		for range 3 {
			rec, err := rows.Next()
			must(t, err)
			if rec.NumRows() < 2 || rec.NumRows() > batchRows || batch.Size(rec) > 2*batchBytes {
				t.Errorf("%s: a batch has %d rows and %d bytes", kind, rec.NumRows(), batch.Size(rec))
			}
		}
		rows.Close()
	}
	_, err = recopy(t, columnsOf(text), io.MultiReader(strings.NewReader("a\n\""), endless(strings.Repeat("x", 999)+"\n")), "csv", "")
	if !sqlerr.Is(err, sqlerr.ProgramLimitExceeded) || !strings.HasPrefix(sqlerr.From(err).Where, "COPY t, line 2:") {
		t.Errorf("a quote that never closes: got %#v", err)
	}
}

func TestRowsCrossBuffersAndBatches(t *testing.T) {
	var data strings.Builder
	for i := range 2*batchRows + 5 {
		fmt.Fprintf(&data, "%d\t%s\n", i, strings.Repeat(`a"\n`, i%7+i%10_000/9_999*readSize))
	}
	for _, options := range []string{"csv", "binary"} {
		written, err := recopy(t, intAndTxt, strings.NewReader(data.String()), "", options)
		must(t, err)
		if got, err := recopy(t, intAndTxt, iotest.HalfReader(strings.NewReader(written)), options, ""); got != data.String() {
			t.Errorf("%s: %d bytes came back as %d, %v", options, data.Len(), len(got), err)
		}
	}
}

func FuzzRead(f *testing.F) {
	columns := columnsOf(integer, schema.Type{Kind: schema.Text, Array: true})
	binary, err := recopy(f, columns, strings.NewReader("1\t{a,NULL}\n"), "", "binary")
	must(f, err)
	for _, data := range []string{"1\t{\\x41}\n\\.\n", "1,\"{\"\"a\"\"}\"\r\n", binary, string(stream(f, "[1,null]:int", `[["a"],null]:list`))} {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, options := range []string{"", "csv", "binary", "(format arrow)"} {
			checkCleanOutcome(t, columns, string(data), options)
		}
	})
}

// checkCleanOutcome wants a refusal in the user's terms, or rows that survive a round trip.
func checkCleanOutcome(t *testing.T, columns []schema.Column, data, options string) {
	t.Helper()
	got, err := recopy(t, columns, strings.NewReader(data), options, "")
	if err != nil {
		if sqlerr.From(err).Code == sqlerr.InternalError {
			t.Errorf("%s %q: %v", options, data, err)
		}
	} else if again, err := recopy(t, columns, strings.NewReader(got), "", ""); again != got {
		t.Errorf("%s %q is %q, which reads back as %q, %v", options, data, got, again, err)
	}
}

func BenchmarkRead(b *testing.B) {
	const line = "1552,93,17,24710.35,0.04,N,1996-03-13,DELIVER IN PERSON,\"regular courts, above the\"\n"
	money := schema.Type{Kind: schema.Numeric, Precision: 15, Scale: 2}
	columns := columnsOf(schema.Of(schema.Int8), integer, money, money, money, text, schema.Of(schema.Date), text, text)
	data := strings.Repeat(line, 100_000)
	o, err := optionsOf(b, "csv", true, columns)
	must(b, err)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		rows, err := NewReader(b.Context(), strings.NewReader(data), "t", columns, o, settings)
		must(b, err)
		must(b, batch.Each(rows, func(arrow.RecordBatch) error { return nil }))
	}
}
