package functions

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
)

var timeFunctions = map[string]Plain{
	"pg_scale_interval": strict(scaleInterval),
	"pg_infinite": strict(func([]string) (string, error) {
		return "", sqlerr.Unsupported("an infinite number or interval, from an infinite date or timestamp,")
	}),
	"pg_at_zone":   strict(atZone),
	"pg_justify":   strict(justify),
	"pg_make_date": strict(makeDate),
	"pg_make_time": strict(makeTime),
}

// Lengths of time, in microseconds.
const (
	second = 1_000_000
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
)

const infinity = math.MaxInt64

var (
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

func spellTimestamp(micros arrow.Timestamp, kind schema.Kind) string {
	if kind == schema.TimestampTZ {
		return engineEra(pgvalue.AppendTimestamp(nil, micros, time.UTC))
	}
	return engineEra(pgvalue.AppendTimestamp(nil, micros, nil))
}

// engineEra moves BC to where the engine reads it, after the date.
func engineEra(printed []byte) string {
	text, bc := strings.CutSuffix(string(printed), " BC")
	if !bc {
		return text
	}
	const date = len("0001-01-01")
	return text[:date] + " (BC)" + text[date:]
}

type interval struct{ months, days, micros int64 }

func readInterval(arg string) interval {
	parts := strings.Fields(arg)
	return interval{int64(integer(parts[0])), int64(integer(parts[1])), int64(integer(parts[2]))}
}

func (v interval) String() string {
	return fmt.Sprintf("%d months %d days %d microseconds", v.months, v.days, v.micros)
}

// justify carries 24 hours to a day, 30 days to a month, or both, and gives the fields one sign.
func justify(args []string) (string, error) {
	v, hours, days := readInterval(args[1]), args[0] != "days", args[0] != "hours"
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
	if v.months != int64(int32(v.months)) || v.days != int64(int32(v.days)) {
		return "", errIntervalRange
	}
	return v.String(), nil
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

func makeDate(args []string) (string, error) {
	year, month, dayOfMonth := integer(args[0]), integer(args[1]), integer(args[2])
	t := time.Date(astronomical(year), time.Month(month), dayOfMonth, 0, 0, 0, 0, time.UTC)
	if year == 0 || year > 5874897 || t.Unix() < wholeSeconds(pgvalue.FirstTimestamp) || int(t.Month()) != month || t.Day() != dayOfMonth {
		return "", sqlerr.New(sqlerr.DatetimeFieldOverflow, "date field value out of range: %d-%02d-%02d", year, month, dayOfMonth)
	}
	return spellDate(t), nil
}

// astronomical turns a year that is negative for BC into one that counts through 0.
func astronomical(year int) int {
	if year < 0 {
		return year + 1
	}
	return year
}

func spellDate(midnight time.Time) string {
	return engineEra(pgvalue.AppendDate(nil, arrow.Date32(midnight.Unix()/(day/second))))
}

func makeTime(args []string) (string, error) {
	h, m := integer(args[0]), integer(args[1])
	s, _ := strconv.ParseFloat(args[2], 64)
	micros := math.RoundToEven(s * second)
	total := int64(h)*hour + int64(m)*minute + int64(micros)
	if h < 0 || m < 0 || m > 59 || !(0 <= micros && micros <= minute) || total > day {
		return "", sqlerr.New(sqlerr.DatetimeFieldOverflow, "time field value out of range: %d:%02d:%02g", h, m, s)
	}
	return string(pgvalue.AppendClock(nil, uint64(total))), nil
}

// scaleInterval multiplies or divides. A fraction of a month is carried into days of 30 to the month,
// and one of a day into time, each rounded to a millionth.
func scaleInterval(args []string) (string, error) {
	v := readInterval(args[1])
	factor, _ := strconv.ParseFloat(args[2], 64) // NaN is refused below
	scale := func(n int64) float64 { return float64(n) * factor }
	if args[0] == "/" {
		scale = func(n int64) float64 { return float64(n) / factor }
		if factor == 0 {
			return "", sqlerr.New(sqlerr.DivisionByZero, "division by zero")
		}
	}
	tidy := func(x float64) float64 { return math.RoundToEven(x*1e6) / 1e6 }
	const day = 86400
	months, monthRest := math.Modf(scale(v.months))
	days, dayRest := math.Modf(scale(v.days))
	carried := tidy(monthRest * 30)
	seconds := tidy((dayRest + carried - math.Trunc(carried)) * day)
	days += math.Trunc(carried) + math.Trunc(seconds/day)
	micros := math.RoundToEven(scale(v.micros) + math.Mod(seconds, day)*1e6)
	if !(max(math.Abs(months), math.Abs(days)) <= math.MaxInt32 && math.Abs(micros) < math.MaxInt64) {
		return "", errIntervalRange
	}
	return interval{int64(months), int64(days), int64(micros)}.String(), nil
}
