package functions

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"hyades/internal/base/sqlerr"
)

var formatFunctions = map[string]Plain{
	"pg_format_timestamp": formatTimestamp,
	"pg_format_interval":  formatInterval,
	"pg_scan_timestamp":   strict(scanTimestamp),
	"pg_format_number":    strict(formatNumber),
	"pg_scan_number":      scanNumber,
}

// maxFormatBytes bounds the format of to_char and its inverses.
const maxFormatBytes = 4096

// formatPiece is one field of a format, or one character of its literal text.
type formatPiece struct {
	field   string // in upper case; empty for text
	spelled string // the field or the character as written
	quoted  bool
	fill    bool   // FM or TM: no padding
	ordinal string // TH or th
}

// timeField matches a prefix, a field and a suffix. Longer fields come before their beginnings.
var timeField = func() *regexp.Regexp {
	const fields = `A\.D\.|A\.M\.|B\.C\.|P\.M\.|AD|AM|BC|PM|CC|DAY|DDD|DD|DY|FF[1-6]|FX|HH24|HH12|HH|IDDD|ID|IW|IYYY|IYY|IY|I|J|MI|MM|MONTH|MON|MS|OF|Q|RM|` +
		`SSSSS|SSSS|SS|TZH|TZM|TZ|US|WW|W|Y,YYY|YYYY|YYY|YY|Y`
	return regexp.MustCompile(`^(FM|fm|TM|tm)?(?:(Month|Mon|Day|Dy|` + fields + `|` + strings.ToLower(fields) + `|D|d)(TH|th|SP)?)?`)
}()

// splitFormat cuts a format into fields, which the expression finds, and text.
func splitFormat(format string, field *regexp.Regexp) (pieces []formatPiece, _ error) {
	if len(format) > maxFormatBytes {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a format may have at most %d bytes", maxFormatBytes)
	}
	for quoted := false; format != ""; {
		if m := field.FindStringSubmatch(format); !quoted && m != nil && m[0] != "" {
			format = format[len(m[0]):]
			if m[2] != "" {
				pieces = append(pieces, formatPiece{field: strings.ToUpper(m[2]), spelled: m[2], fill: m[1] != "", ordinal: strings.TrimPrefix(m[3], "SP")})
			}
			continue
		}
		if format[0] == '"' {
			quoted, format = !quoted, format[1:]
			continue
		}
		if len(format) > 1 && format[0] == '\\' && (quoted || format[1] == '"') {
			format = format[1:]
		}
		_, size := utf8.DecodeRuneInString(format)
		pieces = append(pieces, formatPiece{spelled: format[:size], quoted: quoted})
		format = format[size:]
	}
	return pieces, nil
}

var timeFormats memo[string, []formatPiece]

func timeFormat(format string) ([]formatPiece, error) {
	return timeFormats.get(format, func() ([]formatPiece, error) { return splitFormat(format, timeField) })
}

// clockFace is what a format can show of a timestamp or an interval.
type clockFace struct {
	year, month, day, hour, minute, second, micros int
	// moment is nil for an interval.
	moment *time.Time
	zoned  bool
}

// formatTimestamp takes a zone, which is empty for a timestamp without one.
func formatTimestamp(args []string) (string, bool, error) {
	zone, err := optionalZone(args[0])
	micros := timestamp(args[1])
	if err != nil || micros == infinity || micros == -infinity {
		return "", false, err
	}
	t := time.UnixMicro(int64(micros)).In(cmp.Or(zone, time.UTC))
	return clockFace{t.Year(), int(t.Month()), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond() / 1000, &t, zone != nil}.format(args[2])
}

func formatInterval(args []string) (string, bool, error) {
	v := readInterval(args[0])
	months, micros := int(v.months), int(v.micros)
	return clockFace{
		year: months / 12, month: months % 12, day: int(v.days),
		hour: micros / hour, minute: micros % hour / minute, second: micros % minute / second, micros: micros % second,
	}.format(args[1])
}

func (f clockFace) format(format string) (string, bool, error) {
	pieces, err := timeFormat(format)
	var out strings.Builder
	for _, p := range pieces {
		if n, width, ok := f.number(p.field); ok {
			out.WriteString(p.digits(n, width))
		} else if p.field == "" {
			out.WriteString(p.spelled)
		} else if word, ok := f.word(p); ok {
			out.WriteString(word)
		} else {
			return "", false, sqlerr.New(sqlerr.InvalidDatetimeFormat, `the format "%s" is not valid for an interval value`, p.spelled)
		}
	}
	return out.String(), format != "", err
}

func isFraction(field string) bool {
	return field == "MS" || field == "US" || strings.HasPrefix(field, "FF")
}

func (p formatPiece) digits(n, width int) string {
	if p.fill && !isFraction(p.field) {
		width = 0
	} else if n < 0 && p.field != "DD" && !isFraction(p.field) {
		width++ // the sign
	}
	s := fmt.Sprintf("%0*d", width, n)
	if p.field == "Y,YYY" {
		s = fmt.Sprintf("%d,%03d", n/1000, n%1000)
	}
	return s + ordinalSuffix(s, p.ordinal)
}

func ordinalSuffix(digits, like string) string {
	if like == "" {
		return ""
	}
	suffix := "th"
	if last := digits[len(digits)-1]; '1' <= last && last <= '3' && (len(digits) == 1 || digits[len(digits)-2] != '1') {
		suffix = [...]string{"st", "nd", "rd"}[last-'1']
	}
	if like == "TH" {
		return strings.ToUpper(suffix)
	}
	return suffix
}

var powersOfTen = [...]int{1, 10, 100, 1e3, 1e4, 1e5, 1e6}

// number returns a numeric field and its width.
func (f clockFace) number(field string) (n, width int, ok bool) {
	switch field {
	case "HH", "HH12":
		return cmp.Or(f.hour%12, 12), 2, true
	case "HH24":
		return f.hour, 2, true
	case "MI":
		return f.minute, 2, true
	case "SS":
		return f.second, 2, true
	case "SSSS", "SSSSS":
		return f.hour*3600 + f.minute*60 + f.second, 0, true
	case "MS", "US", "FF1", "FF2", "FF3", "FF4", "FF5", "FF6":
		width = fractionDigits(field)
		return f.micros / powersOfTen[6-width], width, true
	case "MM":
		return f.month, 2, true
	case "DD":
		return f.day, 2, true
	case "Y,YYY", "YYYY", "YYY", "YY", "Y":
		return f.yearDigits(f.year, len(field))
	}
	if f.moment == nil {
		return 0, 0, false
	}
	return f.calendarNumber(field)
}

func fractionDigits(field string) int {
	return cmp.Or(map[string]int{"MS": 3, "US": 6}[field], integer(field[2:]))
}

func (f clockFace) yearDigits(year, width int) (int, int, bool) {
	if year <= 0 && f.moment != nil {
		year = 1 - year
	}
	if width < 4 {
		year %= powersOfTen[width]
	}
	return year, width, true
}

// julianEpoch is the Julian day of 1970-01-01.
const julianEpoch = 2440588

func (f clockFace) calendarNumber(field string) (n, width int, ok bool) {
	t := *f.moment
	isoYear, isoWeek := t.ISOWeek()
	isoDay := cmp.Or(int(t.Weekday()), 7)
	switch field {
	case "IYYY", "IYY", "IY", "I":
		return f.yearDigits(isoYear, len(field))
	case "IW":
		return isoWeek, 2, true
	case "ID":
		return isoDay, 0, true
	case "IDDD":
		return (isoWeek-1)*7 + isoDay, 3, true
	case "DDD":
		return t.YearDay(), 3, true
	case "D":
		return int(t.Weekday()) + 1, 0, true
	case "WW":
		return (t.YearDay()-1)/7 + 1, 2, true
	case "W":
		return (f.day-1)/7 + 1, 0, true
	case "Q":
		return (f.month-1)/3 + 1, 0, true
	case "J":
		return int(time.Date(f.year, t.Month(), f.day, 0, 0, 0, 0, time.UTC).Unix()/(day/second)) + julianEpoch, 0, true
	case "CC":
		if f.year <= 0 {
			return f.year/100 - 1, 2, true
		}
		return (f.year-1)/100 + 1, 2, true
	}
	return 0, 0, false
}

var romanMonths = strings.Fields("I II III IV V VI VII VIII IX X XI XII")

// word returns any other field.
func (f clockFace) word(p formatPiece) (string, bool) {
	pick := func(second bool, x, y string) string {
		if second {
			x = y
		}
		if len(p.field) > 2 {
			x = x[:1] + "." + x[1:] + "."
		}
		return p.cased(x, 0)
	}
	switch name := strings.ReplaceAll(p.field, ".", ""); {
	case name == "FX":
		return "", true
	case name == "AM" || name == "PM":
		return pick(f.hour%24 >= 12, "AM", "PM"), true
	case f.moment == nil:
		return "", false
	case name == "AD" || name == "BC":
		return pick(f.year <= 0, "AD", "BC"), true
	}
	t := *f.moment
	switch p.field {
	case "MONTH":
		return p.cased(t.Month().String(), len("September")), true
	case "MON":
		return p.cased(t.Month().String()[:3], 0), true
	case "DAY":
		return p.cased(t.Weekday().String(), len("Wednesday")), true
	case "DY":
		return p.cased(t.Weekday().String()[:3], 0), true
	case "RM":
		return p.cased(romanMonths[f.month-1], len("VIII")), true
	}
	return f.zoneWord(p), true
}

func (f clockFace) zoneWord(p formatPiece) string {
	name, east := f.moment.Zone()
	sign, size := "+", east
	if east < 0 {
		sign, size = "-", -east
	}
	hours, minutes := sign+fmt.Sprintf("%02d", size/3600), fmt.Sprintf("%02d", size/60%60)
	switch p.field {
	case "TZ":
		if !f.zoned {
			return ""
		}
		return p.cased(name, 0)
	case "TZH":
		return hours
	case "TZM":
		return minutes
	}
	if p.fill {
		hours = sign + strconv.Itoa(size/3600)
	}
	if size%3600 != 0 {
		return hours + ":" + minutes
	}
	return hours
}

// cased gives a word the field's letter case, and pads it.
func (p formatPiece) cased(word string, width int) string {
	switch p.spelled {
	case p.field:
		word = strings.ToUpper(word)
	case strings.ToLower(p.field):
		word = strings.ToLower(word)
	}
	if p.fill {
		return word
	}
	return fmt.Sprintf("%-*s", width, word)
}
