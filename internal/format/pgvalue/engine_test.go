package pgvalue

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/storage/duckdb"
)

// evaluate returns the engine's value of an expression, as PostgreSQL's text.
func evaluate(t *testing.T, e *duckdb.Engine, expression string, as schema.Type, s Settings) (string, error) {
	rows, err := e.Query(t.Context(), "Pacific/Auckland", "SELECT "+expression)
	if err != nil {
		return "", err
	}
	var text []byte
	err = batch.Each(rows, func(rec arrow.RecordBatch) error {
		encode, err := NewEncoder(as, rec.Column(0), Text, s)
		if err == nil {
			text, err = encode(nil, 0)
		}
		return err
	})
	return string(text), err
}

// literal returns PostgreSQL's input text as an engine constant of type t.Physical(). A bare NUMERIC is wide.
func literal(t schema.Type, text string, s Settings) (string, error) {
	t.Wide = t.BareNumeric()
	elements, err := EngineElements(t, text, s)
	constant := strings.Join(lists.Map(elements, func(element *string) string {
		if element == nil {
			return "NULL"
		}
		return "'" + strings.ReplaceAll(*element, "'", "''") + "'"
	}), ", ")
	if t.Array {
		constant = "[" + constant + "]"
	}
	return "CAST(" + constant + " AS " + t.Physical() + ")", err
}

func TestThroughEngine(t *testing.T) {
	e, err := duckdb.Open(duckdb.Config{Threads: 1})
	must(t, err)
	defer e.Close()
	zone, _ := LoadZone("America/New_York")
	settings := Settings{Zone: zone, ExtraFloatDigits: 1}

	t.Run("a literal is the value that was written", func(t *testing.T) {
		for _, s := range sections(t) {
			for _, input := range s.inputs {
				want, refused := Canonical(s.t, input, settings)
				constant, err := literal(s.t, input, settings)
				if refused != nil || err != nil {
					if refused == nil || err == nil {
						t.Errorf("%s %q: EngineElements gives %v, but Canonical %v", s.name, input, err, refused)
					}
					continue
				}
				if got, err := evaluate(t, e, constant, s.t, settings); got != want {
					t.Errorf("%s %q: %s gives %q, %v; want %q", s.name, input, constant, got, err, want)
				}
			}
		}
	})

	t.Run("a long interval is never wrapped", func(t *testing.T) {
		// The last wraps to exactly zero nanoseconds.
		for _, micros := range []string{"9223372036854776", "-9223372036854776", "36000000000000000", "2305843009213693952"} {
			got, err := evaluate(t, e, "to_microseconds("+micros+")", schema.Of(schema.Interval), settings)
			if !sqlerr.Is(err, sqlerr.DatetimeFieldOverflow) {
				t.Errorf("%s microseconds: got %q, %v", micros, got, err)
			}
			list := "[to_microseconds(" + micros + " * i) FOR i IN [0, NULL, 1]]"
			if got, err := evaluate(t, e, list, schema.Type{Kind: schema.Interval, Array: true}, settings); !sqlerr.Is(err, sqlerr.DatetimeFieldOverflow) {
				t.Errorf("%s: got %q, %v", list, got, err)
			}
		}
	})
}
