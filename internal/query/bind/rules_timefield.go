package bind

import (
	"cmp"
	"slices"
	"strings"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/functions"
	"hyades/internal/query/tree"
)

func init() {
	for _, t := range []string{"date", "time", "MOMENT", "interval"} {
		custom("extract(text,"+t+")", func(b *binder, c *call) expr { return b.extract(c, c.args[1]) })
		custom("date_part(text,"+t+")", func(b *binder, c *call) expr {
			e := c.args[1]
			if e.is(schema.Date) {
				e = b.convert(e, timestampType)
			}
			return b.datePart(c, e)
		})
	}
	truncate := func(b *binder, c *call) expr {
		unit, ok := b.unit(c)
		switch e := c.args[1]; {
		case !ok:
			return nullFrom(e, e.dataType)
		case e.is(schema.Interval):
			return b.truncateInterval(unit, e)
		case len(c.args) > 2:
			return b.share(c.args[1:], func(a []expr) expr { return b.truncateInZone(unit, a[0], a[1]) })
		default:
			return b.truncate(unit, e)
		}
	}
	custom("date_trunc(text,MOMENT)", truncate)
	custom("date_trunc(text,interval)", truncate)
	custom("date_trunc(text,timestamptz,text)", truncate)
}

// units gives each field's usual name for all of its spellings.
var units = func() map[string]string {
	all := map[string]string{}
	for _, spellings := range []string{
		"microsecond microseconds microsecon us usec usecs usecond useconds", "millisecond milliseconds millisecon ms msec msecs msecond mseconds",
		"second seconds s sec secs", "minute minutes m min mins", "hour hours h hr hrs", "day days d", "week weeks w",
		"month months mon mons", "quarter qtr", "year years y yr yrs", "decade decades dec decs", "century centuries c cent",
		"millennium millennia mil mils", "epoch", "dow", "isodow", "doy", "isoyear", "julian j jd", "timezone", "timezone_hour timezone_h", "timezone_minute timezone_m",
	} {
		list := strings.Fields(spellings)
		for _, spelling := range list {
			all[spelling] = list[0]
		}
	}
	return all
}()

func (b *binder) unit(c *call) (string, bool) {
	written, ok := b.setting(c, 0)
	unit := units[strings.ToLower(written)]
	if ok && unit == "" {
		b.fail(sqlerr.InvalidParameterValue, `unit "%s" not recognized for type %s`, written, c.args[1].name())
	}
	return unit, ok
}

// nullFrom is the result for a NULL unit. It still reads e, so that it matches in GROUP BY.
func nullFrom(e expr, t dataType) expr {
	return typed(t, "CASE WHEN $1 IS NULL THEN NULL END", e).castTo(t)
}

// timeField is how to get a field, as a whole number of 10^-scale.
type timeField struct {
	template     string
	whole, scale int
}

// growing wraps a field that is infinite at infinity, where the engine gives NULL.
func growing(template string) string {
	return "CASE WHEN isinf($1) THEN CAST(pg_infinite(CAST($1 AS VARCHAR)) AS BIGINT) ELSE " + template + " END"
}

// era skips the year 0 in a count of years, or of longer periods that start with the year 1.
func era(year, length string) string {
	if length == "1" { // the first test is one that a column's statistics settle
		return "CASE WHEN $1 BETWEEN '0001-01-01' AND '9999-12-31' THEN " + year + " ELSE " + growing(year+" - CAST("+year+" <= 0 AS BIGINT)") + " END"
	}
	return growing("CASE WHEN " + year + " > 0 THEN (" + year + " - 1) // " + length + " + 1 ELSE " + year + " // " + length + " - 1 END")
}

var (
	clockFields = map[string]timeField{
		"hour": {"hour($1)", 10, 0}, "minute": {"minute($1)", 2, 0},
		"second": {"microsecond($1)", 2, 6}, "millisecond": {"microsecond($1)", 5, 3}, "microsecond": {"microsecond($1)", 8, 0},
	}
	calendarFields = map[string]timeField{
		"day": {"day($1)", 2, 0}, "month": {"month($1)", 2, 0}, "quarter": {"quarter($1)", 1, 0}, "week": {"week($1)", 2, 0},
		"dow": {"dayofweek($1)", 1, 0}, "isodow": {"isodow($1)", 1, 0}, "doy": {"dayofyear($1)", 3, 0},
		"year": {era("year($1)", "1"), 7, 0}, "isoyear": {era("isoyear($1)", "1"), 7, 0},
		"century": {era("year($1)", "100"), 5, 0}, "millennium": {era("year($1)", "1000"), 4, 0},
		"decade": {growing("CAST(floor(year($1) / 10) AS BIGINT)"), 6, 0},
	}
	spanFields = map[string]timeField{
		"day": {"day($1)", 10, 0}, "week": {"day($1) // 7", 9, 0}, "month": {"month($1)", 2, 0}, "year": {"year($1)", 9, 0},
		"quarter": {"CASE WHEN " + intervalMonths + " < 0 THEN month($1) // 3 - 1 ELSE month($1) // 3 + 1 END", 1, 0},
		"decade":  {"year($1) // 10", 8, 0}, "century": {"year($1) // 100", 7, 0}, "millennium": {"year($1) // 1000", 6, 0},
	}
	zoneFields = map[string]timeField{
		"timezone": {utcOffset, 5, 0}, "timezone_hour": {utcOffset + " // 3600", 2, 0}, "timezone_minute": {utcOffset + " // 60 % 60", 2, 0},
	}
)

const utcOffset = "(epoch_us(CAST($1 AS TIMESTAMP)) - epoch_us($1)) // 1000000"

func (b *binder) extract(c *call, e expr) expr {
	unit, ok := b.unit(c)
	if !ok {
		return nullFrom(e, exactType(1, 0))
	}
	var field timeField
	switch {
	// The engine makes a DECIMAL of 128 bits only slowly.
	case unit == "epoch" && e.is(schema.Interval):
		return named(exactType(17, 6), "pg_interval_epoch", e)
	case unit == "epoch" && e.is(schema.Timestamp, schema.TimestampTZ):
		return named(exactType(13, 6), "pg_"+string(e.Kind)+"_epoch", e)
	case e.is(schema.Interval):
		field = cmp.Or(spanFields[unit], clockFields[unit])
	case unit == "epoch" && e.is(schema.Date):
		field = timeField{growing("CAST(epoch($1) AS BIGINT)"), 15, 0}
	case unit == "epoch" && e.is(schema.Time):
		field = timeField{"epoch_us($1)", 5, 6}
	case e.is(schema.Time):
		field = clockFields[unit]
	case e.is(schema.Date) && unit == "julian":
		field = timeField{growing("CAST(julian($1) AS BIGINT)"), 10, 0}
	case e.is(schema.Date):
		field = calendarFields[unit]
	case e.is(schema.TimestampTZ) && zoneFields[unit].template != "":
		field = zoneFields[unit]
		b.session = true
	default:
		field = cmp.Or(clockFields[unit], calendarFields[unit])
		e = b.convert(e, timestampType)
	}
	if field.template == "" {
		b.unsupported(`unit "%s" for type %s`, unit, c.args[1].name())
	}
	n := b.coarsely(b.expand(int8Type, field.template, e), e, tree.GrainOf(unit)).castTo(exactType(field.whole+field.scale, 0))
	if field.scale == 0 {
		return n
	}
	return b.multiply(n, lastPlace(field.scale)).castTo(exactType(field.whole, field.scale))
}

// datePart computes the fields that have fractions in PostgreSQL's steps, since each step rounds.
func (b *binder) datePart(c *call, e expr) expr {
	const fraction = "CAST(microsecond($1) % 1000000 AS DOUBLE)"
	unit, _ := b.unit(c)
	local := e
	if e.is(schema.TimestampTZ) && unit != "epoch" {
		local = b.convert(e, timestampType)
	}
	switch {
	case unit == "second":
		return b.expand(float8Type, "(second($1) + "+fraction+" / 1000000)", local)
	case unit == "millisecond":
		return b.expand(float8Type, "(second($1) * 1000 + "+fraction+" / 1000)", local)
	case unit == "epoch" && e.is(schema.Interval):
		return b.expand(float8Type, "(CAST("+intervalMicros+" AS DOUBLE) / 1000000 + year($1) * 31557600 + month($1) * 2592000 + day($1) * 86400)", e)
	case unit == "epoch" && e.is(schema.Time):
		return b.expand(float8Type, "(CAST(epoch_us($1) AS DOUBLE) / 1000000)", e)
	case unit == "epoch":
		return b.expand(float8Type, "(CAST("+growing("epoch_us($1)")+" AS DOUBLE) / 1000000)", e)
	case unit == "julian" && local.is(schema.Timestamp):
		seconds := "(hour($1) * 3600 + minute($1) * 60 + second($1) + " + fraction + " / 1000000)"
		return b.expand(float8Type, "("+growing("CAST(julian(CAST($1 AS DATE)) AS BIGINT)")+" + "+seconds+" / 86400)", local)
	}
	return b.convert(b.extract(c, e), float8Type)
}

var (
	clockUnits    = strings.Fields("microsecond millisecond second minute hour")
	calendarUnits = strings.Fields("day week month quarter year")
	// longUnits gives the first year of a period, which the engine's own date_trunc counts from the year 0.
	longUnits = map[string]string{
		"decade":     "floor(year($1) / 10) * 10",
		"century":    "floor((year($1) - 1) / 100) * 100 + 1",
		"millennium": "floor((year($1) - 1) / 1000) * 1000 + 1",
	}
)

func (b *binder) truncate(unit string, e expr) expr {
	if e.is(schema.TimestampTZ) {
		return b.share([]expr{e}, func(a []expr) expr {
			local := b.convert(a[0], timestampType)
			return b.truncateLocal(unit, a[0], local, func(e expr) expr { return b.convert(e, timestampTZType) })
		})
	}
	switch {
	case longUnits[unit] != "":
		start := b.expand(timestampType, "COALESCE(CAST(make_date(CAST("+longUnits[unit]+" AS INTEGER), 1, 1) AS TIMESTAMP), $1)", e)
		return b.coarsely(start, e, tree.GrainOf(unit))
	case !slices.Contains(clockUnits, unit) && !slices.Contains(calendarUnits, unit):
		b.cannotTruncate(unit, e)
	}
	return called(timestampType, tree.DateTrunc, text(unit), e)
}

func (b *binder) cannotTruncate(unit string, e expr) {
	if unit == "week" || strings.HasPrefix(unit, "timezone") {
		b.unsupported(`unit "%s" for type %s`, unit, e.name())
	}
	b.fail(sqlerr.InvalidParameterValue, `unit "%s" not recognized for type %s`, unit, e.name())
}

func (b *binder) truncateInZone(unit string, e, zone expr) expr {
	convert := func(e expr) expr { return b.atZone(zone, functions.ByPlace, e) }
	return b.truncateLocal(unit, e, convert(e), convert)
}

// truncateLocal cuts a moment by its wall-clock time. Below a day it keeps the
// offset, so that an hour which occurs twice stays two hours.
func (b *binder) truncateLocal(unit string, e, local expr, toMoment func(expr) expr) expr {
	if !slices.Contains(clockUnits, unit) {
		return toMoment(b.truncate(unit, local))
	}
	start := b.share([]expr{local}, func(a []expr) expr {
		return b.expand(timestampTZType, "CASE WHEN isinf($2) THEN $1 ELSE $1 - ($2 - $3) END", e, a[0], b.truncate(unit, a[0]))
	})
	return b.coarsely(start, local, tree.GrainOf(unit))
}

func (b *binder) truncateInterval(unit string, e expr) expr {
	micros := map[string]string{"microsecond": "1", "millisecond": "1000", "second": "1000000", "minute": "60000000", "hour": "3600000000"}
	months := map[string]string{"month": "1", "quarter": "3", "year": "12", "decade": "120", "century": "1200", "millennium": "12000"}
	switch {
	case micros[unit] != "":
		return b.expand(intervalType, "($1 - to_microseconds("+intervalMicros+" % "+micros[unit]+"))", e)
	case unit == "day":
		return b.expand(intervalType, "($1 - to_microseconds("+intervalMicros+"))", e)
	case months[unit] == "":
		b.cannotTruncate(unit, e)
	}
	return b.expand(intervalType, "to_months(CAST("+intervalMonths+" // "+months[unit]+" * "+months[unit]+" AS INTEGER))", e)
}
