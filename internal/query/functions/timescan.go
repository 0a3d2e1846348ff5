package functions

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
)

// timeScanner reads text by a format of to_timestamp. Without FX it is as loose
// as PostgreSQL: spaces may be added, and any separator stands for any other.
type timeScanner struct {
	rest   string
	exact  bool
	slack  int  // characters skipped since the last field, less the separators that the format had
	last   byte // the character before rest
	values map[string]int
	// session gives abbreviations their meanings, and named is that of the one that was read.
	session pgvalue.Settings
	named   *pgvalue.Zone
}

// slots gives the value that each numeric field sets, and how many digits it takes when another number follows.
var slots = map[string]struct {
	name  string
	width int
}{
	"HH": {"hour", 2}, "HH12": {"hour", 2}, "HH24": {"hour", 2}, "MI": {"minute", 2}, "SS": {"second", 2},
	"SSSS": {"seconds", 4}, "SSSSS": {"seconds", 4}, "MM": {"month", 2}, "DD": {"day", 2}, "DDD": {"yearday", 3},
	"YYYY": {"year", 4}, "YYY": {"year", 3}, "YY": {"year", 2}, "Y": {"year", 1},
	"IYYY": {"year", 4}, "IYY": {"year", 3}, "IY": {"year", 2}, "I": {"year", 1},
	"IW": {"isoweek", 2}, "ID": {"isoday", 1}, "IDDD": {"isoyearday", 3}, "WW": {"week", 2}, "W": {"monthweek", 1},
	"D": {"weekday", 1}, "Q": {"quarter", 1}, "J": {"julian", 1}, "TZH": {"zonehour", 2}, "TZM": {"zoneminute", 2},
	"MS": {"micros", 3}, "US": {"micros", 6},
	"FF1": {"micros", 1}, "FF2": {"micros", 2}, "FF3": {"micros", 3}, "FF4": {"micros", 4}, "FF5": {"micros", 5}, "FF6": {"micros", 6},
}

func badMoment(format string, args ...any) error {
	return sqlerr.New(sqlerr.InvalidDatetimeFormat, format, args...)
}

// scanTimestamp takes a zone, which is empty for to_date.
func scanTimestamp(args []string) (string, error) {
	zone, err := optionalZone(args[0])
	if err != nil {
		return "", err
	}
	pieces, err := timeFormat(args[2])
	s := &timeScanner{rest: args[1], values: map[string]int{}, session: pgvalue.Settings{Zone: zone}}
	for i := 0; err == nil && i < len(pieces) && s.rest != ""; i++ {
		err = s.piece(pieces, i)
	}
	if err != nil {
		return "", err
	}
	date, clock, err := s.moment(args[1])
	if err != nil || zone == nil {
		return spellDate(date), err
	}
	micros := arrow.Timestamp(date.UnixMicro() + clock)
	if sign, ok := s.values["zonesign"]; ok {
		micros -= arrow.Timestamp(sign * (s.values["zonehour"]*hour + s.values["zoneminute"]*minute))
	} else {
		micros, err = fromLocal(micros, *cmp.Or(s.named, &pgvalue.Zone{Place: zone}))
	}
	return spellTimestamp(micros, schema.TimestampTZ), err
}

func (s *timeScanner) advance(n int) {
	if n > 0 {
		s.last, s.rest = s.rest[n-1], s.rest[n:]
	}
}

func (s *timeScanner) skipSpaces() {
	if n := len(s.rest) - len(strings.TrimLeft(s.rest, " \t\r\n")); !s.exact {
		s.slack += n
		s.advance(n)
	}
}

func isSeparator(c byte) bool { return c < utf8.RuneSelf && !isDigit(c) && !unicode.IsLetter(rune(c)) }

func (s *timeScanner) piece(pieces []formatPiece, i int) error {
	p := pieces[i]
	s.exact = s.exact || p.field == "FX"
	if p.field != "" || i == 0 {
		s.skipSpaces()
	}
	_, size := utf8.DecodeRuneInString(s.rest)
	switch {
	case p.field == "FX":
	case p.field != "":
		numberFollows := i+1 < len(pieces) && (slots[pieces[i+1].field].width > 0 || isDigit(pieces[i+1].spelled[0]))
		if err := s.field(p, numberFollows && !p.fill && p.ordinal == ""); err != nil {
			return err
		}
		s.advance(min(len(p.ordinal), len(s.rest)))
		s.slack = 0
		s.skipSpaces()
	case s.exact:
		s.advance(size)
	case !p.quoted && isSeparator(p.spelled[0]):
		if size > 0 && isSeparator(s.rest[0]) {
			s.advance(1)
		} else {
			s.slack--
		}
	case s.slack > 0:
		s.slack--
	default:
		s.advance(size)
	}
	return nil
}

func (s *timeScanner) set(name string, n int, p formatPiece) error {
	if old := s.values[name]; old != 0 && old != n {
		return badMoment(`conflicting values for "%s" field in formatting string`, p.spelled)
	}
	s.values[name] = n
	return nil
}

func (s *timeScanner) field(p formatPiece, fixed bool) error {
	words := func(count, length int, word func(i int) string) (list []string) {
		for i := range count {
			list = append(list, word(i)[:min(length, len(word(i)))])
		}
		return list
	}
	length := 9
	if p.field == "MON" || p.field == "DY" {
		length = 3
	}
	switch p.field {
	case "MONTH", "MON":
		return s.word(p, "month", words(12, length, func(i int) string { return time.Month(i + 1).String() })...)
	case "DAY", "DY":
		return s.word(p, "weekday", words(7, length, func(i int) string { return time.Weekday(i).String() })...)
	case "RM":
		return s.word(p, "month", romanMonths...)
	case "AM", "PM":
		return s.word(p, "half", "AM", "PM")
	case "A.M.", "P.M.":
		return s.word(p, "half", "A.M.", "P.M.")
	case "AD", "BC":
		return s.word(p, "era", "AD", "BC")
	case "A.D.", "B.C.":
		return s.word(p, "era", "A.D.", "B.C.")
	case "TZ", "OF":
		return s.zone(p)
	case "TZH":
		s.zoneSign()
	case "TZM":
		s.values["zonesign"] = cmp.Or(s.values["zonesign"], 1)
	case "CC", "Y,YYY":
		return sqlerr.Unsupported(`reading the field "%s"`, p.spelled)
	}
	return s.number(p, fixed)
}

// word sets a value to the position, from 1, of the longest word that comes next.
func (s *timeScanner) word(p formatPiece, name string, words ...string) error {
	found, length := 0, 0
	for i, word := range words {
		if len(word) > length && len(word) <= len(s.rest) && strings.EqualFold(word, s.rest[:len(word)]) {
			found, length = i+1, len(word)
		}
	}
	if found == 0 {
		return s.unexpected(p)
	}
	s.advance(length)
	return s.set(name, found, p)
}

func (s *timeScanner) unexpected(p formatPiece) error {
	return badMoment(`invalid value "%s" for "%s"`, pgvalue.Excerpt([]byte(s.rest)), p.spelled)
}

var (
	signedNumber = regexp.MustCompile(`^\s*([-+]?\d+)`)
	zoneLetters  = regexp.MustCompile(`^[A-Za-z]+`)
)

func (s *timeScanner) number(p formatPiece, fixed bool) error {
	slot, window := slots[p.field], s.rest
	if fixed {
		window = window[:min(slot.width, len(window))]
	}
	m := signedNumber.FindStringSubmatch(window)
	if m == nil || fixed && len(m[0]) < slot.width {
		return s.unexpected(p)
	}
	wide, err := strconv.ParseInt(m[1], 10, 32)
	if err != nil {
		return sqlerr.New(sqlerr.DatetimeFieldOverflow, `value for "%s" in source string is out of range`, p.spelled)
	}
	s.advance(len(m[0]))
	n := int(wide)
	switch {
	case slot.name == "micros":
		digits := min(len(m[0]), slot.width)
		if strings.HasPrefix(p.field, "FF") {
			s.values["precision"], digits = slot.width, min(len(m[0]), 6)
		}
		n *= powersOfTen[6-digits]
	case slot.name == "year" && slot.width < 4 && len(m[0]) < 4:
		n = nearestTo2020(n)
	case p.field == "HH" || p.field == "HH12":
		s.values["twelve"] = 1
	}
	if p.field[0] == 'I' {
		s.values["iso"] = 1
	} else if slot.name == "year" || slices.Contains([]string{"MM", "DD", "DDD", "WW", "W", "D"}, p.field) {
		s.values["gregorian"] = 1
	}
	return s.set(slot.name, n, p)
}

func nearestTo2020(year int) int {
	switch {
	case year < 70 || 100 <= year && year < 520:
		return year + 2000
	case year < 100:
		return year + 1900
	}
	return year + 1000
}

// zoneSign reads the sign of an offset, which may already have been taken for a separator.
func (s *timeScanner) zoneSign() {
	negative := s.slack > 0 && s.last == '-'
	if s.rest != "" && strings.IndexByte("+- ", s.rest[0]) >= 0 {
		negative = s.rest[0] == '-'
		s.advance(1)
	}
	s.values["zonesign"] = 1
	if negative {
		s.values["zonesign"] = -1
	}
}

const longestAbbreviation = 10

func (s *timeScanner) zone(p formatPiece) error {
	if name := zoneLetters.FindString(s.rest); name != "" {
		// The longest abbreviation wins, and other letters may follow it.
		for n := min(len(name), longestAbbreviation); n > 0 && p.field == "TZ"; n-- {
			if zone, found := pgvalue.FindAbbreviation(name[:n], s.session); found {
				s.named = &zone
				s.advance(n)
				return nil
			}
		}
		return s.unexpected(p)
	}
	s.zoneSign()
	err := s.number(formatPiece{field: "TZH", spelled: p.spelled}, false)
	if err == nil && strings.HasPrefix(s.rest, ":") {
		s.advance(1)
		err = s.number(formatPiece{field: "TZM", spelled: p.spelled}, false)
	}
	return err
}

// moment puts the values together, as a midnight and the microseconds since.
func (s *timeScanner) moment(input string) (date time.Time, clock int64, _ error) {
	v := s.values
	if v["iso"]+v["gregorian"] > 1 {
		return date, 0, badMoment("invalid combination of date conventions")
	}
	h, m, sec := cmp.Or(v["hour"], v["seconds"]/3600), cmp.Or(v["minute"], v["seconds"]/60%60), cmp.Or(v["second"], v["seconds"]%60)
	if v["twelve"]+v["half"] > 0 {
		if h < 1 || h > 12 {
			return date, 0, badMoment(`hour "%d" is invalid for the 12-hour clock`, h)
		}
		h = h%12 + 12*(v["half"]/2)
	}
	micros := v["micros"]
	if digits := v["precision"]; digits > 0 {
		unit := powersOfTen[6-digits]
		micros = (micros + unit/2) / unit * unit
	}
	date, ok := s.date()
	if !ok || min(h, m, sec, micros) < 0 || h > 23 || m > 59 || sec > 59 || v["micros"] >= second || v["zonehour"] > 15 || v["zoneminute"] > 59 {
		return date, 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, `date/time field value out of range: "%s"`, pgvalue.Excerpt([]byte(input)))
	}
	return date, int64(h*hour + m*minute + sec*second + micros), nil
}

func (s *timeScanner) date() (_ time.Time, valid bool) {
	v := s.values
	year, month, dayOfMonth := v["year"], cmp.Or(v["month"], 1), cmp.Or(v["day"], 1)
	if v["era"] == 2 {
		year = -year
	}
	year = astronomical(year)
	on := func(month, dayOfMonth int) time.Time {
		return time.Date(year, time.Month(month), dayOfMonth, 0, 0, 0, 0, time.UTC)
	}
	firstMonday := 4 - (int(on(1, 4).Weekday())+6)%7
	if v["week"] != 0 {
		v["yearday"] = (v["week"]-1)*7 + 1
	}
	if v["monthweek"] != 0 && v["day"] == 0 {
		dayOfMonth = (v["monthweek"]-1)*7 + 1
	}
	date := on(month, dayOfMonth)
	valid = date.Day() == dayOfMonth && int(date.Month()) == month
	switch {
	case v["julian"] != 0:
		date = time.Unix(int64(v["julian"]-julianEpoch)*(day/second), 0).UTC()
	case v["isoweek"] != 0:
		date = on(1, firstMonday+(v["isoweek"]-1)*7+cmp.Or(v["isoday"], (v["weekday"]+5)%7*min(1, v["weekday"])+1)-1)
	case v["isoyearday"] != 0:
		date = on(1, firstMonday+v["isoyearday"]-1)
	case v["yearday"] != 0 && month == 1 && dayOfMonth == 1:
		date = on(1, v["yearday"])
		valid = date.Year() == year
	}
	return date, valid && -4713 < date.Year() && date.Year() < 294247
}
