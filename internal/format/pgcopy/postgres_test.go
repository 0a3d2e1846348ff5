package pgcopy

import (
	"errors"
	"flag"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/jackc/pgx/v5/pgconn"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/test/need"
)

var (
	rounds = flag.Int("rounds", 1500, "random inputs to compare with PostgreSQL")
	seed   = flag.Uint64("seed", 1, "seed of the random inputs")
)

// oracle is a PostgreSQL session with a table t.
type oracle struct {
	conn    *pgconn.PgConn
	columns []schema.Column
}

func (o *oracle) use(t *testing.T, columns []schema.Column) {
	var definitions []string
	for _, c := range columns {
		definitions = append(definitions, c.Name+" "+c.Type.String())
	}
	_, err := o.conn.Exec(t.Context(), "drop table if exists t; create temp table t ("+strings.Join(definitions, ", ")+")").ReadAll()
	must(t, err)
	o.columns = columns
}

func (o *oracle) recopy(t *testing.T, data, from, to string) (string, sqlerr.Code) {
	var out strings.Builder
	_, err := o.conn.Exec(t.Context(), "truncate t").ReadAll()
	must(t, err)
	if _, err = o.conn.CopyFrom(t.Context(), strings.NewReader(data), "copy t from stdin "+from); err == nil {
		_, err = o.conn.CopyTo(t.Context(), &out, "copy t to stdout "+to)
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return "", sqlerr.Code(refusal.Code)
	}
	must(t, err)
	return out.String(), ""
}

// compare reports whether both took the data. It fails unless both give one result or one SQLSTATE.
func (o *oracle) compare(t *testing.T, data, from, to string) (accepted bool) {
	t.Helper()
	want, code := o.recopy(t, data, from, to)
	got, err := recopy(t, o.columns, strings.NewReader(data), from, to)
	if strings.Contains(from, "header") && err != nil && sqlerr.From(err).Row == 0 && strings.HasPrefix(err.Error(), "unterminated") {
		return false // PostgreSQL skips the whole file as the header, and loads nothing
	}
	// A row may be both misshapen and not text, and either is a fair complaint.
	alsoFair := code == sqlerr.CharacterNotInRepertoire && sqlerr.Is(err, sqlerr.BadCopyFileFormat)
	if code != "" && !sqlerr.Is(err, code) && !alsoFair || code == "" && (err != nil || got != want) {
		t.Errorf("%q from %s to %s: got %q, %v; want %q %s", data, from, to, got, err, want, code)
	}
	if slow, slowErr := recopy(t, o.columns, iotest.OneByteReader(strings.NewReader(data)), from, to); slow != got || (slowErr == nil) != (err == nil) {
		t.Errorf("%q from %s: a byte at a time gives %q, %v; at once %q, %v", data, from, slow, slowErr, got, err)
	}
	return code == ""
}

func TestAgainstPostgres(t *testing.T) {
	conn, err := pgconn.Connect(t.Context(), need.Postgres(t))
	must(t, err)
	defer conn.Close(t.Context())
	o := &oracle{conn: conn}

	t.Run("options", func(t *testing.T) {
		o.use(t, twoTexts)
		for _, list := range []string{
			"csv header", "binary", "with delimiter as '|' null as ''", "csv quote '''' escape '\\'", "csv force quote *", "csv force not null a",
			"(header false)", "(header 1)", "(header 2)", "(header match)", "(header maybe)", "(format)", "(format xml)", "(format 'CSV')", "(nonsense)",
			"(format csv, format csv)", "(delimiter '')", "(delimiter 'ab')", "(delimiter 'é')", "(delimiter 'a')", "(delimiter '\\')", "(delimiter E'\\n')",
			"(null E'\\r')", "(null E'a\\tb')", "(quote '\"')", "(escape '\"')", "(force_quote *)", "(force_null (a))", "(force_not_null (a))",
			"(format csv, delimiter '\"')", "(format csv, quote '')", "(format csv, escape 'ab')", "(format csv, null '\"')", "(format csv, force_null a)",
			"(format csv, force_quote (b))", "(format csv, force_null *)", "(format csv, force_not_null (b))", "(format binary, header)",
			"(format binary, delimiter ',')", "(format binary, null '')", "(encoding 'utf-8')", "(encoding 'LATIN1')", "(log_verbosity loud)", "(freeze false)",
		} {
			o.compare(t, "", "", list)
			if !strings.Contains(list, "match") { // PostgreSQL wants a header even of an empty file
				o.compare(t, "", list, "")
			}
		}
	})

	t.Run("headers and encodings", func(t *testing.T) {
		o.use(t, twoTexts)
		for _, data := range []string{"a,b\n1,2\n", "\"a\",b\r\n1,2", "b,a\n", "a\n", "a,b,c\n", "a,\n", "A,B\n"} {
			o.compare(t, data, "(format csv, header match)", "(header)")
		}
		for _, encoding := range []string{"latin1", "latin2", "latin9", "win1250", "win1251", "win1252", "utf8"} {
			list := "(encoding '" + encoding + "')"
			o.compare(t, "caf\xe9\t\xa4\n", list, "")
			if strings.HasPrefix(encoding, "win") { // each leaves one of these undefined
				o.compare(t, "\x81\t\x98\n", list, "")
			}
			o.compare(t, "café\t€\n", "", list)
		}
	})

	t.Run("random text", func(t *testing.T) {
		random := rand.New(rand.NewPCG(*seed, 0))
		dialects := []string{
			"", "(delimiter ',', null '')", "(header, null 'x')", "(format csv)", "(format csv, header)", "(format csv, escape '\\')",
			"(format csv, quote '''', escape '\"', null 'x', delimiter E'\\t')",
		}
		reading := append([]string{"(format csv, force_null (a), force_not_null (a))", "(format csv, null 'x', force_null *)"}, dialects...)
		writing := append([]string{"(format csv, force_quote (a))", "(format binary)"}, dialects...)
		pieces := []string{"x", "x", "é", " ", "", `""`, `"a,b"`, "\"a\nb\"", "\"\r\"", `\N`, `\\`, `\n`, `\101`, `\x4`, `\xg`, `\q`, "\\\n", `\.`, `"`, `'`, `\`, ",", "\t", "\r", "\n"}
		pick := func(from []string) string { return from[random.IntN(len(from))] }
		accepted := 0
		for round := range *rounds {
			if round%(*rounds/2) == 0 {
				o.use(t, twoTexts[:3-len(o.columns)])
			}
			from := pick(reading)
			options, err := optionsOf(t, from, true, o.columns)
			must(t, err)
			data, ending := "", pick([]string{"\n", "\n", "\r\n", "\r"})
			for range 1 + random.IntN(3) {
				var fields []string
				for range o.columns {
					fields = append(fields, pick(pieces[:12])+pick(pieces[:5+random.IntN(len(pieces)-4)]))
				}
				data += strings.Join(fields, string(options.delimiter)) + ending
			}
			data = data[:len(data)-random.IntN(2)*len(ending)]
			if strings.HasSuffix(strings.TrimRight(data, "\r\n"), endMarker) {
				continue // we differ on purpose: see TestEndMarker
			}
			if o.compare(t, data, from, pick(writing)) {
				accepted++
			}
		}
		if accepted < *rounds/3 {
			t.Errorf("only %d of %d inputs were valid", accepted, *rounds)
		}
	})

	t.Run("binary", func(t *testing.T) {
		o.use(t, columnsOf(integer, text, schema.Type{Kind: schema.Numeric, Precision: 9, Scale: 2}, schema.Type{Kind: schema.Date, Array: true}))
		data, _ := o.recopy(t, "1\t\t-12.5\t{2024-01-01,NULL}\n\\N\té\t0\t\\N\n", "", "binary")
		if !o.compare(t, data, "binary", "binary") || !o.compare(t, data[:len(data)-2], "binary", "") {
			t.Error("good data was refused")
		}
		for _, damaged := range []string{"", "1\t2\n", data[:15], data[:30], data[:len(data)-4], data + "x", data[:20] + "\x03" + data[21:], data[:12] + "\x02" + data[13:]} {
			o.compare(t, damaged, "binary", "")
		}
	})
}
