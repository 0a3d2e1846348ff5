package functions

import (
	"math"
	"math/bits"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/sqlerr"
	"hyades/internal/base/udf"
	"hyades/internal/format/pgvalue"
)

var timeFunctions = map[string]Plain{
	"pg_infinite": strict(func([]string) (string, error) { return "", errInfinite }),
}

var timeKernels = map[string]udf.Function{
	"pg_timestamp_at_zone":   withSettings(udf.TimestampTZ, udf.Timestamp, atZone(fromLocal)),
	"pg_timestamptz_at_zone": withSettings(udf.Timestamp, udf.TimestampTZ, atZone(toLocal)),
	"pg_timestamp_epoch":     seconds(udf.OnVectors(timestampEpoch, udf.Decimal, udf.Timestamp), 19),
	"pg_timestamptz_epoch":   seconds(udf.OnVectors(timestampEpoch, udf.Decimal, udf.TimestampTZ), 19),
	"pg_interval_epoch":      seconds(udf.OnVectors(intervalEpoch, udf.Decimal, udf.Interval), 23),
	"pg_multiply_interval":   udf.Of(multiplyInterval, udf.Interval, udf.Interval, udf.Float8),
	"pg_divide_interval":     udf.Of(divideInterval, udf.Interval, udf.Interval, udf.Float8),
	"pg_justify_hours":       justify(true, false),
	"pg_justify_days":        justify(false, true),
	"pg_justify_interval":    justify(true, true),
	"pg_make_date":           udf.Of(makeDate, udf.Date, udf.Int4, udf.Int4, udf.Int4),
	"pg_make_time":           udf.Of(makeTime, udf.Time, udf.Int4, udf.Int4, udf.Float8),
}

// Lengths of time, in microseconds.
const (
	second = 1_000_000
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
)

const secondsPerDay = day / second

const (
	infinity     = math.MaxInt64
	infiniteDate = math.MaxInt32
)

func isInfinite(micros int64) bool { return micros == infinity || micros == -infinity }

var (
	errInfinite       = sqlerr.Unsupported("an infinite number or interval, from an infinite date or timestamp,")
	errIntervalRange  = sqlerr.New(sqlerr.DatetimeFieldOverflow, "interval out of range")
	errTimestampRange = sqlerr.New(sqlerr.DatetimeFieldOverflow, "timestamp out of range")
)

func timestamp(arg string) arrow.Timestamp {
	switch arg {
	case "infinity":
		return infinity
	case "-infinity":
		return -infinity
	}
	return arrow.Timestamp(integer(arg))
}

// seconds makes a function's result a count of microseconds, with so many digits.
func seconds(f udf.Function, digits uint8) udf.Function {
	f.Digits, f.Scale = digits, 6
	return f
}

func timestampEpoch(in []int64, out []udf.Int128, isNull func(row int) bool) error {
	for row, micros := range in {
		if isInfinite(micros) && !isNull(row) {
			return errInfinite
		}
		out[row] = udf.Int128{Low: uint64(micros), High: micros >> 63}
	}
	return nil
}

// intervalEpoch counts 365.25 days to a year, and 30 to a month.
func intervalEpoch(in []udf.Span, out []udf.Int128, _ func(int) bool) error {
	for row, v := range in {
		whole := int64(v.Months/12)*31557600 + (int64(v.Months%12)*30+int64(v.Days))*secondsPerDay
		high, low := bits.Mul64(uint64(whole), second)
		low, carried := bits.Add64(low, uint64(v.Micros), 0)
		// The last two terms extend the signs.
		out[row] = udf.Int128{Low: low, High: int64(high+carried) + whole>>63*second + v.Micros>>63}
	}
	return nil
}

type interval struct{ months, days, micros int64 }

func intervalOf(v *udf.Value) interval { return interval{int64(v.Months), int64(v.Days), v.Int} }

// readInterval reads "months days microseconds".
func readInterval(arg string) interval {
	parts := strings.Fields(arg)
	return interval{int64(integer(parts[0])), int64(integer(parts[1])), int64(integer(parts[2]))}
}

func (v interval) store(out *udf.Result) error {
	out.Months, out.Days, out.Int = int32(v.months), int32(v.days), v.micros
	if intervalOf(&out.Value) != v {
		return errIntervalRange
	}
	return nil
}

// justify carries 24 hours to a day, 30 days to a month, or both, and gives the fields one sign.
func justify(hours, days bool) udf.Function {
	return udf.Of(func(in []udf.Value, out *udf.Result) error {
		v := intervalOf(&in[0])
		switch {
		case hours && days:
			total := v.months*30 + v.days + v.micros/day
			v.days, v.micros = carry(total, v.micros%day, day)
			v.months, v.days = v.days/30, v.days%30
		case hours:
			v.days, v.micros = carry(v.days+v.micros/day, v.micros%day, day)
		default:
			v.months, v.days = carry(v.months+v.days/30, v.days%30, 30)
		}
		return v.store(out)
	}, udf.Interval, udf.Interval)
}

// carry gives a small field the sign of the large one.
func carry(large, small, ratio int64) (int64, int64) {
	switch {
	case large > 0 && small < 0:
		return large - 1, small + ratio
	case large < 0 && small > 0:
		return large + 1, small - ratio
	}
	return large, small
}

func makeDate(in []udf.Value, out *udf.Result) error {
	year, month, dayOfMonth := int(in[0].Int), int(in[1].Int), int(in[2].Int)
	days, valid := civilDays(astronomical(year), month, dayOfMonth)
	if !valid || year == 0 || year > 5874897 || days < int64(pgvalue.FirstTimestamp)/day {
		return sqlerr.New(sqlerr.DatetimeFieldOverflow, "date field value out of range: %d-%02d-%02d", year, month, dayOfMonth)
	}
	out.Int = days
	return nil
}

// civilDays counts from 1970 to a date, if there is such a date. The year before 1 is 0.
func civilDays(year, month, dayOfMonth int) (days int64, valid bool) {
	const shortestMonth = 28
	t := time.Date(year, time.Month(month), dayOfMonth, 0, 0, 0, 0, time.UTC)
	valid = 1 <= month && month <= 12 && 1 <= dayOfMonth && (dayOfMonth <= shortestMonth || t.Day() == dayOfMonth)
	return t.Unix() / secondsPerDay, valid
}

// astronomical turns a year that is negative for BC into one that counts through 0.
func astronomical(year int) int {
	if year < 0 {
		return year + 1
	}
	return year
}

func makeTime(in []udf.Value, out *udf.Result) error {
	h, m, s := in[0].Int, in[1].Int, in[2].Float
	micros := math.RoundToEven(s * second)
	out.Int = h*hour + m*minute + int64(micros)
	if h < 0 || m < 0 || m > 59 || !(0 <= micros && micros <= minute) || out.Int > day {
		return sqlerr.New(sqlerr.DatetimeFieldOverflow, "time field value out of range: %d:%02d:%02g", h, m, s)
	}
	return nil
}

func multiplyInterval(in []udf.Value, out *udf.Result) error {
	return scaleInterval(intervalOf(&in[0]), func(n int64) float64 { return float64(n) * in[1].Float }, out)
}

func divideInterval(in []udf.Value, out *udf.Result) error {
	if in[1].Float == 0 {
		return errByZero
	}
	return scaleInterval(intervalOf(&in[0]), func(n int64) float64 { return float64(n) / in[1].Float }, out)
}

// scaleInterval carries a fraction of a month into days of 30 to the month,
// and one of a day into time, each rounded to a millionth. It refuses NaN.
func scaleInterval(v interval, scale func(int64) float64, out *udf.Result) error {
	tidy := func(x float64) float64 { return math.RoundToEven(x*1e6) / 1e6 }
	const day = 86400
	months, monthRest := math.Modf(scale(v.months))
	days, dayRest := math.Modf(scale(v.days))
	carried := tidy(monthRest * 30)
	seconds := tidy((dayRest + carried - math.Trunc(carried)) * day)
	days += math.Trunc(carried) + math.Trunc(seconds/day)
	micros := math.RoundToEven(scale(v.micros) + math.Mod(seconds, day)*1e6)
	if !(max(math.Abs(months), math.Abs(days)) <= math.MaxInt32 && math.Abs(micros) < math.MaxInt64) {
		return errIntervalRange
	}
	return interval{int64(months), int64(days), int64(micros)}.store(out)
}
