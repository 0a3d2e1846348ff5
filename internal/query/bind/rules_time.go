package bind

import (
	"strings"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/functions"
	"hyades/internal/query/tree"
)

// Templates for the months and the microseconds of an interval.
const (
	intervalMonths = "(year($1) * 12 + month($1))"
	intervalMicros = "(hour($1) * 3600000000 + minute($1) * 60000000 + microsecond($1))"
)

var (
	timestampType   = of(schema.Timestamp)
	timestampTZType = of(schema.TimestampTZ)
	intervalType    = of(schema.Interval)
)

func init() { defineTimeArithmetic(); defineTimeMakers(); defineZones(); defineFormats() }

// commutative defines an operator for both orders of two types.
func commutative(op, x, y, result, template string) {
	plain(op+"("+x+","+y+") "+result, template)
	custom(op+"("+y+","+x+")", func(b *binder, c *call) expr { return b.operator(op, c.args[1], c.args[0]) })
}

func defineTimeArithmetic() {
	custom("+ -(date,int4)", func(b *binder, c *call) expr {
		shifted := "$1 " + c.name + " $2"
		if days, known := c.args[1].knownInt(); !known || max(days, -days) > 100_000 { // the engine's dates go further
			shifted = guarded(shifted+" NOT BETWEEN DATE '4714-11-24 (BC)' AND DATE '5874897-12-31'", sqlerr.DatetimeFieldOverflow, "date out of range", shifted)
		}
		return b.expand(of(schema.Date), "CASE WHEN isinf($1) AND $2 IS NOT NULL THEN $1 ELSE "+shifted+" END", c.args...)
	})
	custom("+(int4,date)", func(b *binder, c *call) expr { return b.operator("+", c.args[1], c.args[0]) })
	plain("-(date,date) int4", guarded("isinf($1) AND $2 IS NOT NULL OR isinf($2) AND $1 IS NOT NULL", sqlerr.DatetimeFieldOverflow,
		"cannot subtract infinite dates", "CAST($1 - $2 AS INTEGER)"))
	commutative("+", "date", "time", "timestamp", "($1 + $2)")
	commutative("+", "time", "interval", "time", "($1 + $2)")
	plain("-(time,interval) time", "($1 - $2)")
	for _, t := range []string{"date", "MOMENT"} {
		custom("+ -("+t+",interval)", func(b *binder, c *call) expr { return b.shift(c.args[0], c.name, c.args[1]) })
		custom("+(interval,"+t+")", func(b *binder, c *call) expr { return b.shift(c.args[1], c.name, c.args[0]) })
	}
	plain("-(time,time) interval", "to_microseconds(epoch_us($1) - epoch_us($2))")
	plain("-(timestamp,timestamp) interval", finiteSpan("$1 - $2"))
	// The engine would count the days of the session's zone, which are not all 24 hours long.
	plain("-(timestamptz,timestamptz) interval", finiteSpan("timezone('UTC', $1) - timezone('UTC', $2)"))
	plain("+ -(interval,interval) interval", "($1 $0 $2)")
	plain("-(interval) interval", "(-$1)")
	custom("*(interval,float8)", func(b *binder, c *call) expr { return b.scaleInterval(c.args[0], c.written[1]) })
	custom("*(float8,interval)", func(b *binder, c *call) expr { return b.scaleInterval(c.args[1], c.written[0]) })
	inGo("/(interval,float8) interval", "pg_divide_interval")
	inGo("justify_days(interval) interval", "pg_justify_days")
	inGo("justify_hours(interval) interval", "pg_justify_hours")
	inGo("justify_interval(interval) interval", "pg_justify_interval")
	plain("isfinite(date) bool", "isfinite($1)")
	plain("isfinite(MOMENT) bool", "isfinite($1)")
	plain("isfinite(interval) bool", "($1 = $1)")

	custom("age(MOMENT,MOMENT)", func(b *binder, c *call) expr {
		return b.expand(intervalType, finiteSpan("age($1, $2)"),
			b.convert(c.args[0], timestampType), b.convert(c.args[1], timestampType))
	})
	custom("age(MOMENT)", func(b *binder, c *call) expr {
		today := b.convert(b.transactionTime(), of(schema.Date))
		return b.apply("age", b.convert(today, c.args[0].dataType), c.args[0])
	})
	custom("date_bin(interval,MOMENT,MOMENT)", func(b *binder, c *call) expr {
		stride := b.expand(int8Type, guarded(intervalMonths+" <> 0", sqlerr.FeatureNotSupported, "timestamps cannot be binned into intervals containing months or years",
			guarded("$1 <= INTERVAL 0 DAY", sqlerr.DatetimeFieldOverflow, "stride must be greater than zero", "day($1) * 86400000000 + "+intervalMicros)), c.args[0])
		binned := guarded("isinf($3) AND $1 IS NOT NULL AND $2 IS NOT NULL", sqlerr.DatetimeFieldOverflow, "origin out of range",
			"$2 - to_microseconds(((epoch_us($2) - epoch_us($3)) % $1 + $1) % $1)")
		return b.expand(c.args[1].dataType, "CASE WHEN isinf($2) AND $1 IS NOT NULL AND $3 IS NOT NULL THEN $2 ELSE "+binned+" END", stride, c.args[1], c.args[2])
	})
	for _, t := range []string{"MOMENT", "time"} {
		for _, params := range []string{"X,X,X,X", "X,interval,X,interval", "X,X,X,interval", "X,interval,X,X"} {
			custom("overlaps("+strings.ReplaceAll(params, "X", t)+")", overlaps)
		}
	}
}

// finiteSpan wraps the interval between two moments, which is infinite if either is.
func finiteSpan(template string) string {
	return "CASE WHEN isinf($1) OR isinf($2) THEN CAST(pg_infinite(CAST($1 AS VARCHAR), CAST($2 AS VARCHAR)) AS INTERVAL) ELSE " + template + " END"
}

// intervalParts returns an interval's months, days and microseconds as BIGINT. Each evaluates it again.
func (b *binder) intervalParts(e expr) []expr {
	if s, ok := e.known(); ok {
		v, err := pgvalue.ParseInterval([]byte(s), e.Type)
		b.must(err)
		return lists.Map([]int64{int64(v.Months), int64(v.Days), v.Nanoseconds / 1000}, func(n int64) expr { return wholeNumber(n, int8Type) })
	}
	return lists.Map([]string{intervalMonths, "day($1)", intervalMicros}, func(part string) expr { return b.expand(int8Type, part, e) })
}

// shift adds or subtracts an interval. The engine's optimizer takes two constants
// that compare as equal, such as 1 month and 30 days, for the same, and would merge
// the sums. So each part of the interval is applied in a form of its own.
func (b *binder) shift(moment expr, op string, span expr) expr {
	forms := []*tree.Function{tree.AddMonths, tree.AddDays, tree.Template("", "($1 - to_microseconds(-$2))")}
	if moment.is(schema.TimestampTZ) {
		// Months and days go by the wall clock, because the engine's own sum picks the other of two equal times.
		forms = []*tree.Function{
			tree.Template("", "CASE WHEN $2 = 0 THEN $1 ELSE CAST((CAST($1 AS TIMESTAMP) + to_months($2)) AS TIMESTAMPTZ) END"),
			tree.Template("", "CASE WHEN $2 = 0 THEN $1 ELSE CAST((CAST($1 AS TIMESTAMP) - to_days(-$2)) AS TIMESTAMPTZ) END"),
			tree.Template("", "timezone('UTC', timezone('UTC', $1) + to_microseconds($2))"),
		}
		b.session = true
	} else {
		moment = b.convert(moment, timestampType)
	}
	apply := func(a []expr) expr {
		result := a[0]
		for i, part := range b.intervalParts(a[1]) {
			if n, ok := part.knownInt(); !ok || n != 0 {
				result = b.expandCall(moment.bare(), forms[i], result, typed(int8Type, "("+op+"$1)", part))
			}
		}
		return result
	}
	if splittable(span) {
		return apply([]expr{moment, span})
	}
	return b.share([]expr{moment, span}, apply)
}

// scaleInterval multiplies by a whole number part by part, for the same reason.
func (b *binder) scaleInterval(span, factor expr) expr {
	if !factor.isInteger() {
		return b.builtin(intervalType, "pg_multiply_interval", span, b.convert(factor, float8Type))
	}
	apply := func(a []expr) expr {
		return b.expand(intervalType, "(to_months($1 * $4) + to_days($2 * $4) + to_microseconds($3 * $4))", append(b.intervalParts(a[0]), a[1])...)
	}
	if splittable(span) {
		return apply([]expr{span, factor})
	}
	return b.share([]expr{span, factor}, apply)
}

// splittable allows a longer repeat than usual, because an interval that is
// passed whole to a lambda is again a constant that the engine may mistake.
func splittable(span expr) bool { return span.movable && span.size() <= 16*repeatLimit }

// overlaps takes each period as half open, with its ends in either order. A NULL end is unknown.
func overlaps(b *binder, c *call) expr {
	return b.share(c.args, func(a []expr) expr {
		for i := 1; i < len(a); i += 2 {
			if a[i].is(schema.Interval) {
				a[i] = b.operator("+", a[i-1], a[i])
			}
		}
		// The start is the end that is known; the other is NULL unless both are.
		start := func(i int) expr { return named(a[i].dataType, "least", a[i], a[i+1]) }
		end := func(i int) expr {
			return b.expand(a[i].dataType, "CASE WHEN $1 > $2 THEN $1 WHEN $1 <= $2 THEN $2 END", a[i], a[i+1])
		}
		return b.expand(boolType, "CASE WHEN $1 > $3 THEN $1 < $4 OR ($2 IS NULL AND NULL) WHEN $1 < $3 THEN $3 < $2 OR ($4 IS NULL AND NULL) "+
			"WHEN $2 IS NOT NULL AND $4 IS NOT NULL THEN true END", start(0), end(0), start(2), end(2))
	})
}

func defineTimeMakers() {
	inGo("make_date(int4,int4,int4) date", "pg_make_date")
	inGo("make_time(int4,int4,float8) time", "pg_make_time")
	stamp := func(b *binder, c *call) expr {
		local := b.operator("+", b.apply("make_date", c.args[:3]...), b.apply("make_time", c.args[3:6]...))
		switch {
		case len(c.args) > 6:
			return b.atZone(c.args[6], functions.ByMeaning, local)
		case c.name == "make_timestamptz":
			return b.convert(local, timestampTZType)
		}
		return local
	}
	custom("make_timestamp make_timestamptz(int4,int4,int4,int4,int4,float8)", stamp)
	custom("make_timestamptz(int4,int4,int4,int4,int4,float8,text)", func(b *binder, c *call) expr {
		zone, _ := b.setting(c, 6)
		if strings.IndexAny(zone, "+-0123456789") != 0 {
			return stamp(b, c)
		}
		// Here a number counts east, unlike after AT TIME ZONE.
		east, err := pgvalue.ParseOffset(zone)
		b.must(err)
		return shifted(b.apply("make_timestamp", c.args[:6]...), offsetInterval(east))
	})
	plain("make_interval(int4,int4,int4,int4,int4,int4,float8) interval",
		"(to_years($1) + to_months($2) + to_weeks($3) + to_days($4) + to_hours($5) + to_minutes($6) + to_microseconds(CAST($7 * 1000000 AS BIGINT)))")
	// PostgreSQL rounds the seconds since the year 2000.
	plain("to_timestamp(float8) timestamptz", "COALESCE(make_timestamptz(CAST((CASE WHEN NOT isinf($1) THEN $1 END - 946684800) * 1000000 AS BIGINT) + 946684800000000), "+
		"CAST(CASE $1 WHEN 'inf' THEN 'infinity' WHEN '-inf' THEN '-infinity' END AS TIMESTAMPTZ))")
}

func defineZones() {
	custom("timezone(text,MOMENT)", func(b *binder, c *call) expr { return b.atZone(c.args[0], functions.ByMeaning, c.args[1]) })
	custom("timezone(interval,MOMENT)", func(b *binder, c *call) expr {
		return shifted(c.args[1], b.expand(intervalType, guarded(intervalMonths+" <> 0 OR day($1) <> 0", sqlerr.InvalidParameterValue,
			"interval time zone must not include months or days", "to_seconds("+intervalMicros+" // 1000000)"), c.args[0]))
	})
	for _, params := range []string{"time", "text,time", "interval,time"} {
		refused("timezone("+params+")", "a time of day with a time zone")
	}
	custom("timezone(timestamp)", func(b *binder, c *call) expr { return b.convert(c.args[0], timestampTZType) })
	custom("timezone(timestamptz)", func(b *binder, c *call) expr { return b.convert(c.args[0], timestampType) })
}

// atZone is AT TIME ZONE. The engine knows no abbreviations, so it sees only the names of places.
func (b *binder) atZone(zone expr, reading functions.ZoneReading, e expr) expr {
	t := timestampType
	if e.is(schema.Timestamp) {
		t = timestampTZType
	}
	// As in PostgreSQL, the result counts as the same in every session, though the session's abbreviations come first.
	session := b.env.Values.Zone
	if name, known := zone.known(); known {
		found, err := functions.FindZone(name, reading, session)
		b.must(err)
		switch {
		case found.Place == nil && found.Offset == 0:
			return called(t, tree.AtZone, text("UTC"), e)
		case found.Place == nil:
			return shifted(e, offsetInterval(found.Offset))
		case !found.Shifts():
			return called(t, tree.AtZone, text(found.Place.String()), e)
		}
	}
	return b.builtin(t, "pg_"+string(e.Kind)+"_at_zone", e, zone, text(string(reading)), text(session.String()))
}

func offsetInterval(seconds int64) expr {
	return named(intervalType, "to_seconds", integer(int(seconds)))
}

// shifted is AT TIME ZONE for a fixed offset east of UTC.
func shifted(e, east expr) expr {
	if e.is(schema.Timestamp) {
		return typed(timestampTZType, "timezone('UTC', $1 - $2)", e, east)
	}
	return typed(timestampType, "(timezone('UTC', $1) + $2)", e, east)
}

func defineFormats() {
	custom("to_char(MOMENT,text)", func(b *binder, c *call) expr {
		moment, zone := c.args[0], text("")
		if moment.is(schema.TimestampTZ) {
			zone = b.zone()
		}
		operand := moment
		if c.written[0].is(schema.Date) && moment.is(schema.TimestampTZ) { // the engine's cast would take longer than all the rest
			operand = c.written[0]
		}
		shown := b.builtin(textType, "pg_format_"+string(operand.Kind), operand, c.args[1], zone)
		if format, ok := c.args[1].known(); ok {
			return b.coarsely(shown, moment, functions.FormatGrain(format))
		}
		return shown
	})
	inGo("to_char(interval,text) text", "pg_format_interval")
	for _, t := range []string{"int4", "int8", "numeric", "float4", "float8"} {
		custom("to_char("+t+",text)", func(b *binder, c *call) expr {
			return b.builtin(textType, "pg_format_number", c.args[0], c.args[1], text(t))
		})
	}
	custom("to_date(text,text)", func(b *binder, c *call) expr {
		return b.builtin(of(schema.Date), "pg_scan_date", c.args[0], c.args[1], text(""))
	})
	custom("to_timestamp(text,text)", func(b *binder, c *call) expr {
		return b.builtin(timestampTZType, "pg_scan_timestamptz", c.args[0], c.args[1], b.zone())
	})
	custom("to_number(text,text)", func(b *binder, c *call) expr {
		digits := b.builtin(textType, "pg_scan_number", c.args...)
		if format, ok := c.args[1].known(); ok {
			if whole, scale := functions.NumberDigits(format); whole+scale <= schema.MaxPrecision {
				return digits.castTo(exactType(whole, scale))
			}
		}
		return b.parsed(digits, wideType)
	})
}
