package pgvalue

import (
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// maxIntervalMicros is the most that Arrow's nanoseconds hold: over 2,562,047 hours.
const maxIntervalMicros = math.MaxInt64 / 1000

func intervalTooLong() error {
	return outOfRange("interval").WithDetail("The time part of an interval must be whole microseconds, and within %d hours.", maxIntervalMicros/hour).
		WithHint("State the rest in days or months.")
}

func infiniteInterval() error { return sqlerr.Unsupported("an infinite interval") }

func fitInterval(months, days int32, micros int64, t schema.Type) (arrow.MonthDayNanoInterval, error) {
	fits := func() bool { return -maxIntervalMicros <= micros && micros <= maxIntervalMicros }
	if fits() {
		micros = round(micros, unit(t))
	}
	if !fits() {
		return arrow.MonthDayNanoInterval{}, intervalTooLong()
	}
	return arrow.MonthDayNanoInterval{Months: months, Days: days, Nanoseconds: micros * 1000}, nil
}

func binaryInterval(src []byte, t schema.Type) (arrow.MonthDayNanoInterval, error) {
	micros, days, months := int64(be.Uint64(src)), int32(be.Uint32(src[8:])), int32(be.Uint32(src[12:]))
	if days == months && (micros == math.MaxInt64 && days == math.MaxInt32 || micros == math.MinInt64 && days == math.MinInt32) {
		return arrow.MonthDayNanoInterval{}, infiniteInterval()
	}
	return fitInterval(months, days, micros, t)
}

// wholeMicros refuses nanoseconds that no interval has: they overflowed on their way here.
func wholeMicros(v arrow.MonthDayNanoInterval) (int64, error) {
	if v.Nanoseconds%1000 != 0 {
		return 0, intervalTooLong()
	}
	return v.Nanoseconds / 1000, nil
}

func appendBinaryInterval(dst []byte, v arrow.MonthDayNanoInterval) ([]byte, error) {
	micros, err := wholeMicros(v)
	return be.AppendUint32(be.AppendUint32(be.AppendUint64(dst, uint64(micros)), uint32(v.Days)), uint32(v.Months)), err
}

// AppendInterval writes the style "postgres", in which a field after a negative one shows its sign.
func AppendInterval(dst []byte, v arrow.MonthDayNanoInterval) ([]byte, error) {
	micros, err := wholeMicros(v)
	if err != nil {
		return nil, err
	}
	var previous int64
	for i, n := range [...]int64{int64(v.Months / 12), int64(v.Months % 12), int64(v.Days), micros} {
		isClock := i == 3
		if n == 0 && (!isClock || previous != 0) {
			continue
		}
		if previous != 0 {
			dst = append(dst, ' ')
		}
		if n < 0 {
			dst = append(dst, '-')
		} else if previous < 0 {
			dst = append(dst, '+')
		}
		previous = n
		if isClock {
			return AppendClock(dst, uint64(max(n, -n))), nil
		}
		dst = append(strconv.AppendInt(dst, max(n, -n), 10), [...]string{" year", " mon", " day"}[i]...)
		if n != 1 {
			dst = append(dst, 's')
		}
	}
	return dst, nil
}
