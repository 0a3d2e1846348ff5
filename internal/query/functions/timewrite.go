package functions

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/sqlerr"
	"hyades/internal/base/tz"
	"hyades/internal/base/udf"
	"hyades/internal/format/pgvalue"
)

// clockFace is what a format can show of a timestamp or an interval.
type clockFace struct {
	year, month, day, hour, minute, second, micros int
	isInterval                                     bool

	// An interval has none of these.
	local time.Time      // the wall clock, as if it were in UTC
	zone  *time.Location // nil for a timestamp without one
	east  int
}

func (f *clockFace) setMoment(micros int64) {
	unix := wholeSeconds(arrow.Timestamp(micros))
	f.micros = int(micros - unix*second)
	if f.zone != nil {
		f.east = int(tz.OffsetAt(f.zone, unix))
	}
	f.local = time.Unix(unix+int64(f.east), 0).UTC()
	year, month, dayOfMonth := f.local.Date()
	f.year, f.month, f.day = year, int(month), dayOfMonth
	f.hour, f.minute, f.second = f.local.Clock()
}

func formatTimestamp(settings []string) (udf.Kernel, error) {
	zone, err := optionalZone(settings[1])
	if err != nil {
		return nil, err
	}
	format, err := compileTimeFormat(settings[0])
	face, empty := &clockFace{zone: zone}, settings[0] == ""
	return func(in []udf.Value, out *udf.Result) error {
		out.Null = empty || isInfinite(in[0].Int)
		if !out.Null {
			face.setMoment(in[0].Int)
			out.SetBytes(format.write(out.Buffer(), face))
		}
		return nil
	}, err
}

// formatDate shows the instant at which a date starts in the zone, as PostgreSQL does by a cast.
func formatDate(settings []string) (udf.Kernel, error) {
	show, err := formatTimestamp(settings)
	if err != nil {
		return nil, err
	}
	place, _ := optionalZone(settings[1]) // which has been found
	instant := make([]udf.Value, 1)
	return func(in []udf.Value, out *udf.Result) error {
		days := in[0].Int
		if days == infiniteDate || days == -infiniteDate {
			out.Null = true
			return nil
		}
		if days > infinity/day {
			return errTimestampRange
		}
		start, err := fromLocal(arrow.Timestamp(days*day), pgvalue.Zone{Place: place})
		if err != nil {
			return err
		}
		instant[0].Int = int64(start)
		return show(instant, out)
	}, nil
}

func formatInterval(settings []string) (udf.Kernel, error) {
	format, err := compileTimeFormat(settings[0])
	if err == nil && format.calendarField != "" {
		err = sqlerr.New(sqlerr.InvalidDatetimeFormat, `the format "%s" is not valid for an interval value`, format.calendarField)
	}
	face, empty := &clockFace{isInterval: true}, settings[0] == ""
	return func(in []udf.Value, out *udf.Result) error {
		months, micros := int(in[0].Months), int(in[0].Int)
		face.year, face.month, face.day = months/12, months%12, int(in[0].Days)
		face.hour, face.minute, face.second, face.micros = micros/hour, micros%hour/minute, micros%minute/second, micros%second
		out.SetBytes(format.write(out.Buffer(), face))
		out.Null = empty
		return nil
	}, err
}

func (f *timeFormat) write(dst []byte, face *clockFace) []byte {
	for _, step := range f.steps {
		if len(step.text) == 1 { // which spares a call
			dst = append(dst, step.text[0])
		} else {
			dst = append(dst, step.text...)
		}
		dst = step.field(dst, face)
	}
	return append(dst, f.ending...)
}

type fieldWriter func(dst []byte, f *clockFace) []byte

// writerOf returns a field's writer, and whether an interval has that field.
func writerOf(p formatPiece) (_ fieldWriter, ofInterval bool) {
	if field, ok := clockNumber(p.field); ok {
		return p.digits(field), true
	}
	if field, ok := calendarNumber(p.field); ok {
		return p.digits(field), false
	}
	switch strings.ReplaceAll(p.field, ".", "") {
	case "FX":
		return func(dst []byte, _ *clockFace) []byte { return dst }, true
	case "AM", "PM":
		return p.either("AM", "PM", func(f *clockFace) bool { return f.hour%24 >= 12 }), true
	case "AD", "BC":
		return p.either("AD", "BC", func(f *clockFace) bool { return f.year <= 0 }), false
	case "MONTH", "MON", "RM":
		return p.oneOf(wordsOf[p.field], func(f *clockFace) int { return f.month - 1 }), false
	case "DAY", "DY":
		return p.oneOf(wordsOf[p.field], func(f *clockFace) int { return int(f.local.Weekday()) }), false
	}
	return p.appendZone, false
}

// numericField is how to get a field that is a number, and its width.
type numericField struct {
	width int
	of    func(*clockFace) int
}

func (p formatPiece) digits(field numericField) fieldWriter {
	width, signWidth := field.width, 1
	if p.field == "DD" || isFraction(p.field) {
		signWidth = 0
	}
	if p.fill && !isFraction(p.field) {
		width = 0
	}
	write := func(dst []byte, f *clockFace) []byte {
		switch n := field.of(f); {
		case n < 0:
			return fmt.Appendf(dst, "%0*d", width+signWidth, n)
		case width == 2 && n < 100:
			return append(dst, byte('0'+n/10), byte('0'+n%10))
		case width == 4 && n < 10000:
			return append(dst, byte('0'+n/1000), byte('0'+n/100%10), byte('0'+n/10%10), byte('0'+n%10))
		default:
			for places := width - 1; places > 0 && n < powersOfTen[places]; places-- {
				dst = append(dst, '0')
			}
			return strconv.AppendInt(dst, int64(n), 10)
		}
	}
	if p.field == "Y,YYY" {
		write = func(dst []byte, f *clockFace) []byte {
			return fmt.Appendf(dst, "%d,%03d", field.of(f)/1000, field.of(f)%1000)
		}
	}
	if p.ordinal == "" {
		return write
	}
	return func(dst []byte, f *clockFace) []byte {
		start := len(dst)
		dst = write(dst, f)
		return append(dst, ordinalSuffix(string(dst[start:]), p.ordinal)...)
	}
}

var powersOfTen = [...]int{1, 10, 100, 1e3, 1e4, 1e5, 1e6}

// clockNumber returns the numeric fields that an interval has too.
func clockNumber(field string) (numericField, bool) {
	switch field {
	case "HH", "HH12":
		return numericField{2, func(f *clockFace) int { return cmp.Or(f.hour%12, 12) }}, true
	case "HH24":
		return numericField{2, func(f *clockFace) int { return f.hour }}, true
	case "MI":
		return numericField{2, func(f *clockFace) int { return f.minute }}, true
	case "SS":
		return numericField{2, func(f *clockFace) int { return f.second }}, true
	case "SSSS", "SSSSS":
		return numericField{0, func(f *clockFace) int { return f.hour*3600 + f.minute*60 + f.second }}, true
	case "MS", "US", "FF1", "FF2", "FF3", "FF4", "FF5", "FF6":
		width := slots[field].width
		return numericField{width, func(f *clockFace) int { return f.micros / powersOfTen[6-width] }}, true
	case "MM":
		return numericField{2, func(f *clockFace) int { return f.month }}, true
	case "DD":
		return numericField{2, func(f *clockFace) int { return f.day }}, true
	case "Y,YYY", "YYYY", "YYY", "YY", "Y":
		return numericField{len(field), func(f *clockFace) int { return f.yearDigits(f.year, len(field)) }}, true
	}
	return numericField{}, false
}

func (f *clockFace) yearDigits(year, width int) int {
	if year <= 0 && !f.isInterval {
		year = 1 - year
	}
	if width < 4 {
		year %= powersOfTen[width]
	}
	return year
}

// julianEpoch is the Julian day of 1970-01-01.
const julianEpoch = 2440588

func calendarNumber(field string) (numericField, bool) {
	switch field {
	case "IYYY", "IYY", "IY", "I":
		return numericField{len(field), func(f *clockFace) int {
			year, _ := f.local.ISOWeek()
			return f.yearDigits(year, len(field))
		}}, true
	case "IW":
		return numericField{2, (*clockFace).isoWeek}, true
	case "ID":
		return numericField{0, (*clockFace).isoDay}, true
	case "IDDD":
		return numericField{3, func(f *clockFace) int { return (f.isoWeek()-1)*7 + f.isoDay() }}, true
	case "DDD":
		return numericField{3, func(f *clockFace) int { return f.local.YearDay() }}, true
	case "D":
		return numericField{0, func(f *clockFace) int { return int(f.local.Weekday()) + 1 }}, true
	case "WW":
		return numericField{2, func(f *clockFace) int { return (f.local.YearDay()-1)/7 + 1 }}, true
	case "W":
		return numericField{0, func(f *clockFace) int { return (f.day-1)/7 + 1 }}, true
	case "Q":
		return numericField{0, func(f *clockFace) int { return (f.month-1)/3 + 1 }}, true
	case "J":
		return numericField{0, func(f *clockFace) int {
			days, _ := civilDays(f.year, f.month, f.day)
			return int(days) + julianEpoch
		}}, true
	case "CC":
		return numericField{2, (*clockFace).century}, true
	}
	return numericField{}, false
}

func (f *clockFace) isoDay() int { return cmp.Or(int(f.local.Weekday()), 7) }

func (f *clockFace) isoWeek() int {
	_, week := f.local.ISOWeek()
	return week
}

func (f *clockFace) century() int {
	if f.year <= 0 {
		return f.year/100 - 1
	}
	return (f.year-1)/100 + 1
}

// wordsOf has the values of the fields that are names.
var wordsOf = map[string][]string{
	"MONTH": strings.Fields("January February March April May June July August September October November December"),
	"MON":   strings.Fields("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"),
	"RM":    strings.Fields("I II III IV V VI VII VIII IX X XI XII"),
	"DAY":   strings.Fields("Sunday Monday Tuesday Wednesday Thursday Friday Saturday"),
	"DY":    strings.Fields("Sun Mon Tue Wed Thu Fri Sat"),
}

// oneOf writes one of some words, padded to the longest.
func (p formatPiece) oneOf(words []string, index func(*clockFace) int) fieldWriter {
	width := 0
	for _, word := range words {
		width = max(width, len(word))
	}
	if p.fill {
		width = 0
	}
	shown := make([]string, len(words))
	for i, word := range words {
		shown[i] = fmt.Sprintf("%-*s", width, p.cased(word))
	}
	return func(dst []byte, f *clockFace) []byte { return append(dst, shown[index(f)]...) }
}

// either writes one of two pairs of letters, with dots if the field has them.
func (p formatPiece) either(first, second string, isSecond func(*clockFace) bool) fieldWriter {
	spell := func(word string) string {
		if len(p.field) > 2 {
			word = word[:1] + "." + word[1:] + "."
		}
		return p.cased(word)
	}
	first, second = spell(first), spell(second)
	return func(dst []byte, f *clockFace) []byte {
		if isSecond(f) {
			return append(dst, second...)
		}
		return append(dst, first...)
	}
}

func (p formatPiece) appendZone(dst []byte, f *clockFace) []byte {
	sign, size := '+', f.east
	if f.east < 0 {
		sign, size = '-', -f.east
	}
	switch {
	case p.field == "TZ" && f.zone == nil:
		return dst
	case p.field == "TZ":
		name, _ := time.Unix(f.local.Unix()-int64(f.east), 0).In(f.zone).Zone()
		return append(dst, p.cased(name)...)
	case p.field == "TZM":
		return fmt.Appendf(dst, "%02d", size/60%60)
	case p.field == "OF" && p.fill:
		dst = fmt.Appendf(dst, "%c%d", sign, size/3600)
	default:
		dst = fmt.Appendf(dst, "%c%02d", sign, size/3600)
	}
	if p.field == "OF" && size%3600 != 0 {
		dst = fmt.Appendf(dst, ":%02d", size/60%60)
	}
	return dst
}

// cased gives a word the field's letter case.
func (p formatPiece) cased(word string) string {
	switch p.spelled {
	case p.field:
		return strings.ToUpper(word)
	case strings.ToLower(p.field):
		return strings.ToLower(word)
	}
	return word
}
