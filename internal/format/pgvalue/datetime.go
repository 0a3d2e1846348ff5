package pgvalue

import (
	"math"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/base/tz"
)

// Lengths of time, in microseconds.
const (
	second = 1_000_000
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
)

// Dates are days since 1970, and timestamps microseconds. On the wire they count from 2000.
const (
	wireEpoch = 10957
	firstDate = -2440588   // 4714-11-24 BC
	lastDate  = 2145042905 // 5874897-12-31

	infiniteDate      = math.MaxInt32
	infiniteTimestamp = math.MaxInt64 // so the last timestamp is in the year 294247
)

// FirstTimestamp is the earliest that is finite.
const FirstTimestamp arrow.Timestamp = firstDate * day

const secondsPerDay = day / second

// daysOf counts from 1970 to a valid date. The year before 1 is 0.
func daysOf(year, month, dayOfMonth int) int64 {
	return time.Date(year, time.Month(month), dayOfMonth, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
}

func daysIn(year, month int) int {
	if month == 2 && year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return [...]int{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}[month-1]
}

// unit returns the microseconds to which a type with a precision rounds.
func unit(t schema.Type) int64 { return [...]int64{1, 10, 100, 1e3, 1e4, 1e5, 1e6}[t.Dropped] }

// round rounds half away from zero. n must be a unit clear of overflow.
func round(n, unit int64) int64 {
	switch {
	case unit == 1:
		return n
	case n < 0:
		return (n - unit/2) / unit * unit
	}
	return (n + unit/2) / unit * unit
}

func outOfRange(what string) *sqlerr.Error {
	return sqlerr.New(sqlerr.DatetimeFieldOverflow, "%s out of range", what)
}

// ParseDate reads a date.
func ParseDate(src []byte, s Settings) (arrow.Date32, error) {
	m, err := readMoment(src, schema.Date, s)
	switch {
	case err != nil:
		return 0, err
	case m.infinity != 0:
		return arrow.Date32(m.infinity * infiniteDate), nil
	case m.days < firstDate || m.days > lastDate:
		return 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, `date out of range: "%s"`, Excerpt(src))
	}
	return arrow.Date32(m.days), nil
}

// ParseTime reads a time of day, and rounds it to t's precision.
func ParseTime(src []byte, t schema.Type, s Settings) (arrow.Time64, error) {
	m, err := readMoment(src, schema.Time, s)
	if err != nil {
		return 0, err
	}
	return fitTime(m.clock, t)
}

func fitTime(clock int64, t schema.Type) (arrow.Time64, error) {
	if clock < 0 || clock > day {
		return 0, outOfRange("time")
	}
	return arrow.Time64(round(clock, unit(t))), nil
}

// ParseTimestamp reads a value of t, a timestamp with or without a zone.
func ParseTimestamp(src []byte, t schema.Type, s Settings) (arrow.Timestamp, error) {
	m, err := readMoment(src, t.Kind, s)
	if err != nil || m.infinity != 0 {
		return arrow.Timestamp(m.infinity * infiniteTimestamp), err
	}
	seconds := m.days*secondsPerDay + m.clock/second
	switch {
	case t.Kind == schema.Timestamp:
	case m.hasOffset:
		seconds -= m.offset
	case m.zone != nil:
		seconds -= m.zone.LocalOffset(seconds)
	default:
		seconds -= tz.LocalOffset(s.zone(), seconds)
	}
	if firstDate*secondsPerDay <= seconds && seconds <= infiniteTimestamp/second {
		if v, ok := fitTimestamp((seconds-wireEpoch*secondsPerDay)*second+m.clock%second, t); ok {
			return v, nil
		}
	}
	return 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, `timestamp out of range: "%s"`, Excerpt(src))
}

// fitTimestamp takes microseconds since 2000, because PostgreSQL rounds away from that year.
func fitTimestamp(micros int64, t schema.Type) (_ arrow.Timestamp, ok bool) {
	const first, end = (firstDate - wireEpoch) * day, infiniteTimestamp - wireEpoch*day
	if micros < first || micros >= end {
		return 0, false
	}
	micros = round(micros, unit(t))
	return arrow.Timestamp(micros + wireEpoch*day), micros < end
}

func binaryDate(src []byte) (arrow.Date32, error) {
	switch days := int64(int32(be.Uint32(src))); {
	case days == math.MaxInt32:
		return infiniteDate, nil
	case days == math.MinInt32:
		return -infiniteDate, nil
	case firstDate <= days+wireEpoch && days+wireEpoch <= lastDate:
		return arrow.Date32(days + wireEpoch), nil
	}
	return 0, outOfRange("date")
}

func binaryTimestamp(src []byte, t schema.Type) (arrow.Timestamp, error) {
	micros := int64(be.Uint64(src))
	switch v, ok := fitTimestamp(micros, t); {
	case ok:
		return v, nil
	case micros == math.MaxInt64:
		return infiniteTimestamp, nil
	case micros == math.MinInt64:
		return -infiniteTimestamp, nil
	}
	return 0, outOfRange("timestamp")
}

func appendBinaryDate(dst []byte, v arrow.Date32) ([]byte, error) {
	switch {
	case v == infiniteDate:
	case v == -infiniteDate:
		v = math.MinInt32
	case v < firstDate || v > lastDate:
		return nil, outOfRange("date")
	default:
		v -= wireEpoch
	}
	return be.AppendUint32(dst, uint32(v)), nil
}

func appendBinaryTimestamp(dst []byte, v arrow.Timestamp) ([]byte, error) {
	switch {
	case v == infiniteTimestamp:
	case v == -infiniteTimestamp:
		v = math.MinInt64
	case v < firstDate*day:
		return nil, outOfRange("timestamp")
	default:
		v -= wireEpoch * day
	}
	return be.AppendUint64(dst, uint64(v)), nil
}

func appendTwo(dst []byte, n uint64) []byte { return append(dst, '0'+byte(n/10), '0'+byte(n%10)) }

func appendZeroPadded(dst []byte, n uint64, width int) []byte {
	var buf [20]byte
	digits := strconv.AppendUint(buf[:0], n, 10)
	return append(appendZeros(dst, width-len(digits)), digits...)
}

func appendInfinity(dst []byte, negative bool) []byte {
	if negative {
		dst = append(dst, '-')
	}
	return append(dst, "infinity"...)
}

// appendCivil appends a date, and returns the era that must end the value.
func appendCivil(dst []byte, days int64) (_ []byte, era string) {
	year, month, dayOfMonth := time.Unix(days*secondsPerDay, 0).UTC().Date()
	if year < 1 {
		year = 1 - year
		era = " BC"
	}
	dst = appendZeroPadded(dst, uint64(year), 4)
	dst = appendTwo(append(dst, '-'), uint64(month))
	return appendTwo(append(dst, '-'), uint64(dayOfMonth)), era
}

// AppendDate writes a date in the ISO style.
func AppendDate(dst []byte, v arrow.Date32) []byte {
	if v == infiniteDate || v == -infiniteDate {
		return appendInfinity(dst, v < 0)
	}
	dst, era := appendCivil(dst, int64(v))
	return append(dst, era...)
}

// AppendClock writes hours, minutes and seconds.
func AppendClock(dst []byte, micros uint64) []byte {
	dst = appendZeroPadded(dst, micros/hour, 2)
	dst = appendTwo(append(dst, ':'), micros/minute%60)
	dst = appendTwo(append(dst, ':'), micros/second%60)
	if micros%second != 0 {
		dst = appendZeroPadded(append(dst, '.'), micros%second, 6)
		for dst[len(dst)-1] == '0' {
			dst = dst[:len(dst)-1]
		}
	}
	return dst
}

// floorDiv divides so that the remainder is not negative.
func floorDiv(n, d int64) (quotient, remainder int64) {
	if n%d < 0 {
		return n/d - 1, n%d + d
	}
	return n / d, n % d
}

// timestampEncoder refuses a time before the first, which the engine can compute and nothing could read back.
func timestampEncoder(column arrow.Array, zone *time.Location) Encoder {
	return fromChecked(column, func(dst []byte, v arrow.Timestamp) ([]byte, error) {
		if v < FirstTimestamp && v != -infiniteTimestamp {
			return nil, outOfRange("timestamp")
		}
		return AppendTimestamp(dst, v, zone), nil
	})
}

// AppendTimestamp writes local time and its offset, or with no zone the time alone.
func AppendTimestamp(dst []byte, v arrow.Timestamp, zone *time.Location) []byte {
	if v == infiniteTimestamp || v == -infiniteTimestamp {
		return appendInfinity(dst, v < 0)
	}
	seconds, fraction := floorDiv(int64(v), second)
	var offset int64
	if zone != nil {
		offset = tz.OffsetAt(zone, seconds)
	}
	days, clock := floorDiv(seconds+offset, secondsPerDay)
	dst, era := appendCivil(dst, days)
	dst = AppendClock(append(dst, ' '), uint64(clock*second+fraction))
	if zone != nil {
		dst = appendOffset(dst, offset)
	}
	return append(dst, era...)
}

func appendOffset(dst []byte, offset int64) []byte {
	sign := byte('+')
	if offset < 0 {
		sign = '-'
		offset = -offset
	}
	dst = appendZeroPadded(append(dst, sign), uint64(offset/3600), 2)
	if offset%3600 != 0 {
		dst = appendTwo(append(dst, ':'), uint64(offset/60%60))
	}
	if offset%60 != 0 {
		dst = appendTwo(append(dst, ':'), uint64(offset%60))
	}
	return dst
}
