package pgcopy

import (
	"bytes"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

func fromJSON(t testing.TB, typ arrow.DataType, values string) arrow.Array {
	t.Helper()
	column, _, err := array.FromJSON(memory.DefaultAllocator, typ, strings.NewReader(values))
	must(t, err)
	return column
}

// stream writes one batch of JSON columns, which are strings unless they end in :int or :list.
func stream(t testing.TB, columns ...string) []byte {
	types := map[string]arrow.DataType{"": arrow.BinaryTypes.String, "int": arrow.PrimitiveTypes.Int32, "list": arrow.ListOf(arrow.BinaryTypes.String)}
	var arrays []arrow.Array
	for _, column := range columns {
		values, typ, _ := strings.Cut(column, ":")
		arrays = append(arrays, fromJSON(t, types[typ], values))
	}
	return streamOf(t, 1, arrays)
}

func streamOf(t testing.TB, batches int, columns []arrow.Array, options ...ipc.Option) []byte {
	var fields []arrow.Field
	for _, column := range columns {
		fields = append(fields, arrow.Field{Name: "x", Type: column.DataType(), Nullable: true, Metadata: arrow.MetadataFrom(map[string]string{"k": "v"})})
	}
	s := arrow.NewSchema(fields, nil)
	var out bytes.Buffer
	w := ipc.NewWriter(&out, append(options, ipc.WithSchema(s))...)
	for range batches {
		must(t, w.Write(array.NewRecordBatch(s, columns, int64(columns[0].Len()))))
	}
	must(t, w.Close())
	return out.Bytes()
}

func built[B interface {
	array.Builder
	Append(T)
}, T any](typ arrow.DataType, values ...T) arrow.Array {
	b := array.NewBuilder(memory.DefaultAllocator, typ).(B)
	for _, v := range values {
		b.Append(v)
	}
	return b.NewArray()
}

func TestArrowValuesAreChecked(t *testing.T) {
	strs := func(values ...string) arrow.Array {
		return built[*array.StringBuilder](arrow.BinaryTypes.String, values...)
	}
	money, wholeSeconds := schema.Type{Kind: schema.Numeric, Precision: 3, Scale: 1}, schema.Type{Kind: schema.TimestampTZ, Dropped: 6}
	for _, c := range []struct {
		t      schema.Type
		column arrow.Array
		want   string // the rows, or the SQLSTATE of an error in the second
	}{
		{integer, fromJSON(t, arrow.PrimitiveTypes.Int32, "[1,null]"), "1 \\N"},
		{integer, strs(" 1", "0x10"), "1 16"},
		{integer, strs("1", "2.5"), "22P02"},
		{text, strs("", "é"), " é"},
		{text, strs("a", "b\x00"), "22021"},
		{text, strs("a", "\xc3", "\xa9"), "22021"},
		{schema.Type{Kind: schema.Varchar, Length: 2}, strs("éé", "ab  "), "éé ab"},
		{schema.Type{Kind: schema.Varchar, Length: 2}, strs("éé", "abc"), "22001"},
		{schema.Of(schema.Char), strs("a  ", "b"), "a   b"},
		{schema.Type{Kind: schema.Char, Length: 2}, strs("a   ", "b"), "a  b "},
		{schema.Of(schema.JSONB), strs(`{"b":1,"a":2}`, "1e1"), `{"a": 2, "b": 1} 10`},
		{schema.Of(schema.JSON), strs("{}", "{"), "22P02"},
		{schema.Of(schema.UUID), strs(strings.Repeat("A", 32), "x"), "22P02"},
		{schema.Of(schema.Numeric), strs("1.50", "1e2"), "1.50 100"},
		{schema.Of(schema.Numeric), strs("1", "1'"), "22P02"},
		{money, built[*array.Decimal128Builder](batch.InputType(money), decimal128.FromI64(-999), decimal128.FromI64(-1000)), "22003"},
		{schema.Of(schema.Date), built[*array.Date32Builder, arrow.Date32](arrow.FixedWidthTypes.Date32, 1, 1<<31-1), "1970-01-02 infinity"},
		{schema.Of(schema.Date), built[*array.Date32Builder, arrow.Date32](arrow.FixedWidthTypes.Date32, 1, -1<<31), "22008"},
		{schema.Of(schema.Time), built[*array.Time64Builder, arrow.Time64](arrow.FixedWidthTypes.Time64us, 0, -1), "22008"},
		{wholeSeconds, built[*array.TimestampBuilder, arrow.Timestamp](&arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "Asia/Tokyo"}, 600_000), "1970-01-01 00:00:01+00"},
		{schema.Of(schema.Interval), fromJSON(t, arrow.FixedWidthTypes.MonthDayNanoInterval, `[{"days":1},{"nanoseconds":1}]`), "22008"},
		{schema.Type{Kind: schema.JSONB, Array: true}, fromJSON(t, arrow.ListOf(arrow.BinaryTypes.String), `[["1e1",null],[]]`), "{10,NULL} {}"},
		{schema.Type{Kind: schema.Int4, Array: true}, strs("{1}", "{x}"), "22P02"},
	} {
		got, err := recopy(t, columnsOf(c.t), bytes.NewReader(streamOf(t, 1, []arrow.Array{c.column})), "(format arrow)", "")
		got = strings.ReplaceAll(strings.TrimSuffix(got, "\n"), "\n", " ")
		if err != nil {
			if e := sqlerr.From(err); e.Row == 2 && e.Column == "a" && strings.HasPrefix(e.Where, "COPY t, line 2, column a") {
				got = string(e.Code)
			}
		}
		if got != c.want {
			t.Errorf("%s %v: got %q, %#v; want %q", c.t, c.column, got, err, c.want)
		}
	}
}

func TestArrowStreams(t *testing.T) {
	required := columnsOf(integer, integer)
	required[1].NotNull = true
	good := stream(t, "[1,2]:int", "[3,4]:int")
	schemaSize := len(streamOf(t, 0, []arrow.Array{fromJSON(t, arrow.PrimitiveTypes.Int32, "[]"), fromJSON(t, arrow.PrimitiveTypes.Int32, "[]")})) - 8
	numbers := fromJSON(t, arrow.PrimitiveTypes.Int32, "[1,2]")
	with := func(column arrow.Array) []byte { return streamOf(t, 1, []arrow.Array{numbers, column}) }
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"compressed":            {streamOf(t, 2, []arrow.Array{numbers, numbers}, ipc.WithZstd()), "1\t1\n2\t2\n1\t1\n2\t2\n"},
		"no end marker":         {good[:len(good)-8], "1\t3\n2\t4\n"},
		"NULL in a later batch": {append(bytes.Clone(good[:len(good)-8]), stream(t, "[5,6]:int", "[7,null]:int")[schemaSize:]...), "23502 COPY t, line 4, column b"},
		"the earliest row wins": {stream(t, `["1","x"]`, `["y","2"]`), `22P02 COPY t, line 1, column b: "y"`},
		"empty":                 {nil, "22P04 "},
		"cut short":             {good[:len(good)-12], "22P04 "},
		"two streams":           {bytes.Repeat(good, 2), "22P04 "},
		"too few columns":       {stream(t, "[1]:int"), "22P04 "},
		"another type":          {with(fromJSON(t, arrow.PrimitiveTypes.Int64, "[1,2]")), "42804 "},
		"nested":                {with(fromJSON(t, arrow.ListOf(arrow.ListOf(numbers.DataType())), "[[],[]]")), "0A000 "},
		"dictionary":            {with(fromJSON(t, &arrow.DictionaryType{IndexType: numbers.DataType(), ValueType: arrow.BinaryTypes.String}, `["1","2"]`)), "0A000 "},
	} {
		got, err := recopy(t, required, bytes.NewReader(c.data), "(format arrow)", "")
		if err != nil {
			got = string(sqlerr.From(err).Code) + " " + sqlerr.From(err).Where
		}
		if got != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

// A damaged length or offset must not crash the process, or ask it for gigabytes.
func TestEveryByteOfAnArrowStreamDamaged(t *testing.T) {
	columns := columnsOf(schema.Of(schema.TimestampTZ), text, schema.Type{Kind: schema.Text, Array: true}, schema.Of(schema.Bool))
	var arrays []arrow.Array
	for i, values := range []string{`[1,null]`, `["a","bc"]`, `[["a",null],[]]`, `[true,null]`} {
		arrays = append(arrays, fromJSON(t, batch.InputType(columns[i].Type), values))
	}
	for _, good := range [][]byte{streamOf(t, 1, arrays), streamOf(t, 1, arrays, ipc.WithLZ4())} {
		for i := range good {
			for _, damage := range []byte{0, 0x7f, 0xff, good[i] + 1} {
				data := bytes.Clone(good)
				data[i] = damage
				checkCleanOutcome(t, columns, string(data), "(format arrow)")
			}
		}
	}
}
