package functions

import (
	"math"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/numeric"
	"hyades/internal/base/schema"
	"hyades/internal/base/udf"
	"hyades/internal/format/pgvalue"
)

// inputKernels are PostgreSQL's input functions. Those of dates and times take the session's zone.
var inputKernels = map[string]udf.Function{
	"pg_bool_in": udf.Of(func(in []udf.Value, out *udf.Result) error {
		v, err := pgvalue.ParseBool(in[0].Bytes())
		out.SetBool(v)
		return err
	}, udf.Bool, udf.Text),
	"pg_int2_in":   integerInput(schema.Int2, udf.Int4),
	"pg_int4_in":   integerInput(schema.Int4, udf.Int4),
	"pg_int8_in":   integerInput(schema.Int8, udf.Int8),
	"pg_float4_in": floatInput(schema.Float4),
	"pg_float8_in": floatInput(schema.Float8),
	"pg_date_in":   momentInput(udf.Date, pgvalue.ParseDate),
	"pg_time_in": momentInput(udf.Time, func(src []byte, s pgvalue.Settings) (arrow.Time64, error) {
		return pgvalue.ParseTime(src, schema.Type{Kind: schema.Time}, s)
	}),
	"pg_timestamp_in": momentInput(udf.Timestamp, func(src []byte, s pgvalue.Settings) (arrow.Timestamp, error) {
		return pgvalue.ParseTimestamp(src, schema.Type{Kind: schema.Timestamp}, s)
	}),
	"pg_timestamptz_in": momentInput(udf.TimestampTZ, func(src []byte, s pgvalue.Settings) (arrow.Timestamp, error) {
		return pgvalue.ParseTimestamp(src, schema.Type{Kind: schema.TimestampTZ}, s)
	}),
	"pg_interval_in": charged(udf.Of(func(in []udf.Value, out *udf.Result) error {
		v, err := pgvalue.ParseInterval(in[0].Bytes(), schema.Of(schema.Interval))
		out.Months, out.Days, out.Int = v.Months, v.Days, v.Nanoseconds/1000
		return err
	}, udf.Interval, udf.Text)),
	"pg_bytea_in":   bytesInput(schema.Bytea, udf.Blob),
	"pg_uuid_in":    bytesInput(schema.UUID, udf.Text),
	"pg_json_in":    bytesInput(schema.JSON, udf.Text),
	"pg_jsonb_in":   bytesInput(schema.JSONB, udf.Text),
	"pg_numeric_in": charged(withSettings(udf.Text, udf.Text, numericInput)),
	"pg_numeric_wide": charged(udf.Of(func(in []udf.Value, out *udf.Result) error {
		if _, ok := plainDecimal(in[0].Text); ok {
			out.SetBytes(numeric.AppendWide(out.Buffer(), in[0].Text))
			return nil
		}
		x, err := numeric.Parse(in[0].Text)
		if err != nil {
			return err
		}
		out.Text = x.Wide()
		return x.Check()
	}, udf.Text, udf.Text)),
	"pg_numeric_wide_in": charged(withSettings(udf.Text, udf.Text, func(settings []string) (udf.Kernel, error) {
		read, err := numericInput(settings)
		return func(in []udf.Value, out *udf.Result) error {
			if err := read(in, out); err != nil {
				return err
			}
			out.SetBytes(numeric.AppendWide(out.Buffer(), out.Text))
			return nil
		}, err
	})),
	// This reads any other kind, which it takes, and gives its canonical text.
	"pg_input": charged(withSettings(udf.Text, udf.Text, func(settings []string) (udf.Kernel, error) {
		t := schema.Of(schema.Kind(settings[0]))
		return func(in []udf.Value, out *udf.Result) (err error) {
			out.Text, err = pgvalue.Canonical(t, in[0].Text, pgvalue.Settings{})
			return err
		}, nil
	})),
}

func integerInput(kind schema.Kind, gives udf.Type) udf.Function {
	return udf.Of(func(in []udf.Value, out *udf.Result) (err error) {
		out.Int, err = pgvalue.ParseInteger(in[0].Bytes(), kind)
		return err
	}, gives, udf.Text)
}

func floatInput(kind schema.Kind) udf.Function {
	return charged(udf.Of(func(in []udf.Value, out *udf.Result) (err error) {
		out.Float, err = pgvalue.ParseFloat(in[0].Bytes(), kind)
		return err
	}, udf.Float8, udf.Text))
}

func momentInput[T ~int32 | ~int64](gives udf.Type, parse func([]byte, pgvalue.Settings) (T, error)) udf.Function {
	return charged(withSettings(gives, udf.Text, func(settings []string) (udf.Kernel, error) {
		zone, err := optionalZone(settings[0])
		return func(in []udf.Value, out *udf.Result) error {
			v, err := parse(in[0].Bytes(), pgvalue.Settings{Zone: zone})
			out.Int = int64(v)
			return err
		}, err
	}))
}

func bytesInput(kind schema.Kind, gives udf.Type) udf.Function {
	return charged(withSettings(gives, udf.Text, func([]string) (udf.Kernel, error) {
		reused := pgvalue.NewBytesParser(kind)
		return func(in []udf.Value, out *udf.Result) error {
			parse := reused
			if len(in[0].Text) > shortText { // whose buffers no account would pay for between rows
				parse = pgvalue.NewBytesParser(kind)
			}
			stored, err := parse(in[0].Bytes())
			out.ShowBytes(stored)
			return err
		}, nil
	}))
}

// numericInput takes a precision, which is 0 for none, and a scale. It gives plain decimal text.
func numericInput(settings []string) (udf.Kernel, error) {
	t := schema.Type{Kind: schema.Numeric, Precision: integer(settings[0]), Scale: integer(settings[1])}
	engineRounds := !t.IsWide()
	return func(in []udf.Value, out *udf.Result) (err error) {
		out.Text = in[0].Text
		whole, plain := plainDecimal(out.Text)
		if !plain || t.Precision > 0 && (!engineRounds || whole >= t.Precision-t.Scale) {
			out.Text, err = pgvalue.CanonicalNumeric(t, out.Text)
		}
		return err
	}, nil
}

// plainDecimal counts the whole digits of a short number that the engine reads as PostgreSQL does, and so needs no respelling.
func plainDecimal(text string) (whole int, ok bool) {
	const short = 37
	unsigned := strings.TrimPrefix(text, "-")
	whole = leadingDigits(unsigned)
	fraction := strings.TrimPrefix(unsigned[whole:], ".")
	return whole, whole > 0 && len(text) <= short && leadingDigits(fraction) == len(fraction)
}

func leadingDigits(s string) (n int) {
	for n < len(s) && isDigit(s[n]) {
		n++
	}
	return n
}

// ParseInteger reads PostgreSQL's input text for an integer kind.
func ParseInteger(text string, kind schema.Kind) (int64, error) {
	return pgvalue.ParseInteger([]byte(text), kind)
}

// outputKernels are PostgreSQL's output functions.
var outputKernels = map[string]udf.Function{
	// This takes the kind and extra_float_digits.
	"pg_float_out": withSettings(udf.Text, udf.Float8, func(settings []string) (udf.Kernel, error) {
		bits, extraDigits := 64, integer(settings[1])
		if settings[0] == string(schema.Float4) {
			bits = 32
		}
		return func(in []udf.Value, out *udf.Result) error {
			out.SetBytes(pgvalue.AppendFloat(out.Buffer(), in[0].Float, bits, extraDigits))
			return nil
		}, nil
	}),
	"pg_numeric_text": charged(udf.Of(func(in []udf.Value, out *udf.Result) error {
		out.SetBytes(numeric.AppendPlain(out.Buffer(), in[0].Text))
		return nil
	}, udf.Text, udf.Text)),
	"pg_timestamp_out":   withSettings(udf.Text, udf.Timestamp, timestampOutput),
	"pg_timestamptz_out": withSettings(udf.Text, udf.TimestampTZ, timestampOutput),
	"pg_interval_out": udf.Of(func(in []udf.Value, out *udf.Result) error {
		v := &in[0]
		if longest := int64(math.MaxInt64 / 1000); v.Int > longest || v.Int < -longest {
			return errIntervalRange
		}
		text, err := pgvalue.AppendInterval(out.Buffer(), arrow.MonthDayNanoInterval{Months: v.Months, Days: v.Days, Nanoseconds: v.Int * 1000})
		out.SetBytes(text)
		return err
	}, udf.Text, udf.Interval),
}

// timestampOutput takes a zone, which is empty for a timestamp without one.
func timestampOutput(settings []string) (udf.Kernel, error) {
	zone, err := optionalZone(settings[0])
	return func(in []udf.Value, out *udf.Result) error {
		out.SetBytes(pgvalue.AppendTimestamp(out.Buffer(), arrow.Timestamp(in[0].Int), zone))
		return nil
	}, err
}
