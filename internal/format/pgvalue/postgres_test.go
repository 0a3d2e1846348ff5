package pgvalue

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/test/need"
)

var (
	rounds = flag.Int("rounds", 150, "random inputs of each type to compare with PostgreSQL")
	seed   = flag.Uint64("seed", 1, "seed of the random inputs")
)

var lastZeros = regexp.MustCompile(`(?:\.0+|(\.\d*[1-9])0+)([,}]|$)`)

// oracle is a PostgreSQL session with a column of the type under test.
type oracle struct {
	conn     *pgconn.PgConn
	t        schema.Type
	settings Settings
}

func (o *oracle) exec(t *testing.T, statement string) {
	t.Helper()
	_, err := o.conn.Exec(t.Context(), statement).ReadAll()
	must(t, err)
}

func (o *oracle) use(t *testing.T, name string) {
	o.t = typeNamed(name)
	o.exec(t, "drop table if exists v; create temp table v (v "+name+")")
}

func (o *oracle) setZone(t *testing.T, name string) {
	zone, ok := LoadZone(name)
	if !ok {
		t.Fatalf("no zone %s", name)
	}
	o.settings.Zone = zone
	o.exec(t, "set timezone = '"+name+"'")
}

// ask returns the text and binary forms of an input, or the SQLSTATE that refuses it.
func (o *oracle) ask(t *testing.T, input []byte, f Format) (forms [][]byte, code sqlerr.Code) {
	result := o.conn.ExecParams(t.Context(), "insert into v values ($1) returning v, v",
		[][]byte{append([]byte{}, input...)}, nil, []int16{int16(f)}, []int16{0, 1}).Read()
	if refusal, ok := errors.AsType[*pgconn.PgError](result.Err); ok {
		return nil, sqlerr.Code(refusal.Code)
	}
	must(t, result.Err)
	return result.Rows[0], ""
}

// compare fails unless we give PostgreSQL's value. Loosely, we may also refuse it, with any code.
func (o *oracle) compare(t *testing.T, input []byte, f Format, loosely bool) {
	t.Helper()
	want, code := o.ask(t, input, f)
	text, err := encodeOne(o.t, input, f, Text, o.settings)
	switch {
	case err != nil && (sqlerr.Is(err, code) || loosely && !sqlerr.Is(err, sqlerr.InternalError)):
		return
	case err != nil:
		t.Errorf("%q: got %s %v, want %s %q", input, sqlerr.From(err).Code, err, code, want)
		return
	case code != "":
		t.Errorf("%q: got %q, want %s", input, text, code)
		return
	}
	binary, err := encodeOne(o.t, input, f, Binary, o.settings)
	must(t, err)
	if o.t.BareNumeric() && len(want[0]) > max(len(text), schema.MaxPrecision) &&
		bytes.Equal(lastZeros.ReplaceAll(text, []byte("$1$2")), lastZeros.ReplaceAll(want[0], []byte("$1$2"))) {
		return // only zeros lie past the last digit that we keep
	}
	if !bytes.Equal(text, want[0]) || !bytes.Equal(binary, want[1]) && !bytes.Contains(text, []byte("NaN")) {
		t.Errorf("%q: got %q and %x, want %q and %x", input, text, binary, want[0], want[1])
	}
	if back, err := encodeOne(o.t, want[1], Binary, Text, o.settings); err != nil || !bytes.Equal(back, want[0]) {
		t.Errorf("%q: binary %x reads as %q, %v", input, want[1], back, err)
	}
}

func TestAgainstPostgres(t *testing.T) {
	conn, err := pgconn.Connect(t.Context(), need.Postgres(t))
	must(t, err)
	defer conn.Close(t.Context())
	o := &oracle{conn: conn, settings: Settings{ExtraFloatDigits: 1}}
	random := rand.New(rand.NewPCG(*seed, 0))

	for _, s := range sections(t) {
		t.Run(s.name, func(t *testing.T) {
			o.use(t, s.name)
			zones := []string{"UTC"}
			if s.t.Kind == schema.TimestampTZ {
				zones = []string{"UTC", "Asia/Kolkata", "Asia/Shanghai", "Australia/Lord_Howe", "America/New_York"}
			}
			for _, zone := range zones {
				o.setZone(t, zone)
				for _, input := range s.inputs {
					o.compare(t, []byte(input), Text, false)
				}
			}
			for _, input := range s.refused {
				_, code := o.ask(t, []byte(input), Text)
				if got, err := Canonical(s.t, input, o.settings); code != "" || err == nil {
					t.Errorf("%q: got %q, %v, and PostgreSQL gives %q; want only us to refuse", input, got, err, code)
				}
			}
			for range *rounds {
				input := []byte(s.mutant(random))
				o.compare(t, input, Text, true)
				if binary, err := encodeOne(s.t, input, Text, Binary, o.settings); err == nil && len(binary) > 0 {
					binary[random.IntN(len(binary))] = byte(random.Uint32())
					o.compare(t, binary, Binary, true)
				}
			}
		})
	}

	t.Run("float digits", func(t *testing.T) {
		for _, extra := range []int{0, -3, -15, 3, 1} {
			o.exec(t, "set extra_float_digits = "+strconv.Itoa(extra))
			o.settings.ExtraFloatDigits = extra
			for _, name := range []string{"float4", "float8"} {
				o.use(t, name)
				for range *rounds {
					short := fmt.Sprintf("%de%d", random.IntN(2000)-1000, random.IntN(50)-15)
					long := fmt.Sprint(random.NormFloat64() * math.Pow(10, float64(random.IntN(50)-15)))
					for _, input := range []string{short, long} {
						want, _ := o.ask(t, []byte(input), Text)
						if got, err := Canonical(o.t, input, o.settings); want != nil && got != string(want[0]) {
							t.Errorf("%s %s with %d extra digits: got %s, %v, want %s", name, input, extra, got, err, want[0])
						}
					}
				}
			}
		}
	})

	t.Run("zone names", func(t *testing.T) {
		o.use(t, "timestamptz")
		o.setZone(t, "UTC")
		result := conn.ExecParams(t.Context(), `select lower(name) from pg_timezone_names
			where name !~ 'posix|localtime|Factory'`, nil, nil, nil, nil).Read()
		must(t, result.Err)
		for _, row := range result.Rows {
			o.compare(t, []byte("2020-07-15 12:00 "+string(row[0])), Text, false)
		}
	})

	t.Run("zone abbreviations", func(t *testing.T) {
		o.use(t, "timestamptz")
		o.setZone(t, "UTC")
		result := conn.ExecParams(t.Context(), "select abbrev from pg_timezone_abbrevs", nil, nil, nil, nil).Read()
		must(t, result.Err)
		for _, row := range result.Rows {
			for _, date := range []string{"1900-01-15", "1985-07-15", "2013-01-15", "2020-07-15"} {
				o.compare(t, []byte(date+" 12:00 "+string(row[0])), Text, false)
			}
		}
		// MSK changed its meaning on these nights.
		for _, zone := range []string{"UTC", "Europe/Moscow", "Europe/Minsk", "Europe/Dublin", "Asia/Kolkata"} {
			o.setZone(t, zone)
			for _, date := range []string{"1916-06-01", "2011-03-27", "2014-10-26"} {
				for _, word := range []string{"MSK", "MSD", "MMT", "IST", "LMT"} {
					for _, clock := range []string{"00:59:59", "01:00", "01:59:59", "02:00", "02:59:59", "03:00", "11:00 pm"} {
						o.compare(t, []byte(date+" "+clock+" "+word), Text, false)
					}
				}
			}
		}
	})
}
