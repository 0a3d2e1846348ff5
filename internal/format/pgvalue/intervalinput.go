package pgvalue

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/schema"
)

// measure is a unit of an interval, and a bit in a set of them.
type measure uint16

const (
	microseconds measure = 1 << iota
	milliseconds
	seconds
	minutes
	hours
	days
	weeks
	months
	years
	decades
	centuries
	millennia

	allSeconds = seconds | milliseconds | microseconds
)

var measures = func() map[string]measure {
	words := map[string]measure{}
	for m, names := range map[measure]string{
		microseconds: "us usec usecs usecond useconds microsecon", milliseconds: "ms msec msecs msecond mseconds millisecon",
		seconds: "s sec secs second seconds", minutes: "m min mins minute minutes", hours: "h hr hrs hour hours",
		days: "d day days", weeks: "w week weeks", months: "mon mons month months", years: "y yr yrs year years",
		decades: "dec decs decade decades", centuries: "c cent century centuries", millennia: "mil mils millennia millennium",
	} {
		for name := range strings.FieldsSeq(names) {
			words[name] = m
		}
	}
	return words
}()

// PostgreSQL looks at only so many letters of a unit.
const measureLetters = 10

// duration sums the fields of an interval. Overflow is noted, and checked once at the end.
type duration struct {
	years, months, days, micros int64
	overflow                    bool
}

// accumulate adds n × scale to a field that must stay within ±limit.
func (d *duration) accumulate(field *int64, n, scale, limit int64) {
	product := n * scale
	sum := *field + product
	d.overflow = d.overflow || product/scale != n || (sum > *field) != (product > 0) || sum > limit || sum < -limit-1
	*field = sum
}

// add takes whole + fraction of a unit. A fraction spills into smaller fields.
func (d *duration) add(m measure, whole int64, fraction float64) {
	spill := func(daysEach float64) {
		n, rest := math.Modf(fraction * daysEach)
		d.accumulate(&d.days, int64(n), 1, math.MaxInt32)
		d.addMicros(0, rest, day)
	}
	addYears := func(each int64) {
		d.accumulate(&d.years, whole, each, math.MaxInt32)
		d.accumulate(&d.months, int64(math.RoundToEven(fraction*float64(each)*12)), 1, math.MaxInt32)
	}
	switch m {
	case microseconds:
		d.addMicros(whole, fraction, 1)
	case milliseconds:
		d.addMicros(whole, fraction, 1000)
	case seconds:
		d.addMicros(whole, fraction, second)
	case minutes:
		d.addMicros(whole, fraction, minute)
	case hours:
		d.addMicros(whole, fraction, hour)
	case days:
		d.accumulate(&d.days, whole, 1, math.MaxInt32)
		spill(1)
	case weeks:
		d.accumulate(&d.days, whole, 7, math.MaxInt32)
		spill(7)
	case months:
		d.accumulate(&d.months, whole, 1, math.MaxInt32)
		spill(30)
	case years:
		addYears(1)
	case decades:
		addYears(10)
	case centuries:
		addYears(100)
	case millennia:
		addYears(1000)
	}
}

func (d *duration) addMicros(whole int64, fraction float64, each int64) {
	n, rest := math.Modf(fraction * float64(each))
	d.accumulate(&d.micros, whole, each, math.MaxInt64)
	d.accumulate(&d.micros, int64(n+math.RoundToEven(rest)), 1, math.MaxInt64)
}

// ParseInterval reads an interval, and rounds it to t's precision.
func ParseInterval(src []byte, t schema.Type) (arrow.MonthDayNanoInterval, error) {
	var d duration
	err := d.readWords(src)
	if errors.Is(err, errFormat) && len(src) <= maxMomentBytes {
		d = duration{}
		err = d.readISO(string(src))
	}
	if err == nil && d.overflow {
		err = errOverflow
	}
	if err != nil {
		return arrow.MonthDayNanoInterval{}, explain(err, "interval", src)
	}
	total := d.years*12 + d.months
	if total != int64(int32(total)) {
		return arrow.MonthDayNanoInterval{}, outOfRange("interval")
	}
	return fitInterval(int32(total), int32(d.days), d.micros, t)
}

// readWords reads from the right, so that a unit is known before its number.
func (d *duration) readWords(src []byte) error {
	tokens, err := tokenize(src)
	if err != nil {
		return err
	}
	if len(tokens) == 1 && strings.TrimLeft(tokens[0].text, "+-") == "infinity" {
		return infiniteInterval()
	}
	var seen measure
	current, awaited := seconds, false // awaited: a unit has been read, but not its number
	ago := len(tokens) > 0 && tokens[len(tokens)-1].text == "ago"
	if ago {
		tokens = tokens[:len(tokens)-1]
		current = 0
	}
	for _, t := range slices.Backward(tokens) {
		var got measure
		switch {
		case t.shape == wordShape:
			current = measures[t.text[:min(len(t.text), measureLetters)]]
			if current == 0 || awaited {
				return errFormat
			}
		case t.shape == clockShape || t.shape == signedShape && strings.Contains(t.text, ":"):
			got, current, err = hours|minutes|allSeconds, days, d.readClock(t)
		default:
			got, err = d.readNumber(t.text, current)
			switch got {
			case hours:
				current = days
			case months:
				current = months
			}
		}
		if err != nil {
			return err
		}
		if got&seen != 0 {
			return errFormat
		}
		seen |= got
		awaited = t.shape == wordShape
	}
	if seen == 0 || awaited {
		return errFormat
	}
	if ago {
		for _, field := range []*int64{&d.years, &d.months, &d.days} {
			d.accumulate(field, *field, -2, math.MaxInt32)
		}
		d.overflow = d.overflow || d.micros == math.MinInt64
		d.micros = -d.micros
	}
	return nil
}

func (d *duration) readClock(t token) error {
	c, err := readClock(strings.TrimLeft(t.text, "+-"))
	if err != nil && t.shape == signedShape {
		return errFormat
	}
	sign := int64(1)
	if t.text[0] == '-' {
		sign = -1
	}
	d.addMicros(sign*c.hours, 0, hour)
	d.addMicros(sign*(c.minutes*minute+c.seconds*second+c.micros), 0, 1)
	return err
}

// readNumber adds a number of the given unit, or years and months as in 1-6.
func (d *duration) readNumber(text string, m measure) (measure, error) {
	whole, rest, err := cutInt(text, 64)
	if err != nil {
		return 0, err
	}
	sign := int64(1)
	if text[0] == '-' {
		sign = -1
	}
	if byteAt(rest, 0) == '-' {
		extra, rest, err := cutInt(rest[1:], 32)
		switch {
		case err != nil || extra < 0 || extra > 11:
			return 0, errOverflow
		case rest != "":
			return 0, errFormat
		}
		d.accumulate(&d.months, whole, 12, math.MaxInt32)
		d.add(months, sign*extra, 0)
		return months, nil
	}
	fraction, err := fractionOf(rest)
	if err != nil || m == 0 {
		return 0, errFormat
	}
	d.add(m, whole, float64(sign)*fraction)
	if m == seconds && fraction != 0 {
		return allSeconds, nil
	}
	return m, nil
}

const isoNumber = `-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?`

var (
	isoDesignated = regexp.MustCompile(`^(` + isoNumber + `)([A-Z])`)
	isoDate       = regexp.MustCompile(`^(?:(\d{4})(\d\d)(\d\d)|(` + isoNumber + `)(?:-(` + isoNumber + `)(?:-(` + isoNumber + `))?)?)$`)
	isoTime       = regexp.MustCompile(`^(?:(\d\d)(\d\d)(\d\d)|(` + isoNumber + `)(?::(` + isoNumber + `)(?::(` + isoNumber + `))?)?)$`)
)

// readISO reads ISO 8601's P1Y2M3DT4H5M6S, P0001-02-03T04:05:06 and P00010203T040506.
func (d *duration) readISO(text string) error {
	if len(text) < 2 || text[0] != 'P' {
		return errFormat
	}
	date, clock, _ := strings.Cut(text[1:], "T")
	if err := d.readISOHalf(date, isoDate, "YMDW", []measure{years, months, days, weeks}); err != nil {
		return err
	}
	return d.readISOHalf(clock, isoTime, "HMS", []measure{hours, minutes, seconds})
}

func (d *duration) readISOHalf(text string, positional *regexp.Regexp, letters string, units []measure) error {
	if numbers := positional.FindStringSubmatch(text); numbers != nil {
		for i, number := range numbers[1:] {
			if number != "" {
				d.addISO(units[i%3], number)
			}
		}
		return nil
	}
	for text != "" {
		field := isoDesignated.FindStringSubmatch(text)
		if field == nil || !strings.Contains(letters, field[2]) {
			return errFormat
		}
		d.addISO(units[strings.Index(letters, field[2])], field[1])
		text = text[len(field[0]):]
	}
	return nil
}

func (d *duration) addISO(m measure, number string) {
	f, err := strconv.ParseFloat(number, 64)
	if err != nil || math.Abs(f) > 1e15 {
		d.overflow = true
		return
	}
	whole, fraction := math.Modf(f)
	d.add(m, int64(whole), fraction)
}
