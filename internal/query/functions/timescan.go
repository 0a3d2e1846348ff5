package functions

import (
	"cmp"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/sqlerr"
	"hyades/internal/base/udf"
	"hyades/internal/format/pgvalue"
)

// timeScanner reads text by a format of to_timestamp. Without FX it is as loose
// as PostgreSQL: spaces may be added, and any separator stands for any other.
type timeScanner struct {
	rest   string
	exact  bool
	slack  int  // characters skipped since the last field, less the separators that the format had
	last   byte // the character before rest
	values [slotCount]int
	// session gives abbreviations their meanings, and named is that of the one that was read.
	session pgvalue.Settings
	named   *pgvalue.Zone
}

// slot is a value that a format can set. It is 0 until then.
type slot uint8

const (
	yearSlot slot = iota
	monthSlot
	daySlot
	hourSlot
	minuteSlot
	secondSlot
	secondOfDaySlot
	microsSlot
	yearDaySlot
	isoWeekSlot
	isoDaySlot
	isoYearDaySlot
	weekSlot
	monthWeekSlot
	weekdaySlot
	quarterSlot
	julianSlot
	zoneHourSlot
	zoneMinuteSlot
	zoneSignSlot
	halfSlot
	eraSlot
	precisionSlot
	twelveSlot
	isoSlot
	gregorianSlot
	slotCount
)

// numericSlot is the value that a numeric field sets, and how many digits it takes when another number follows.
type numericSlot struct {
	name  slot
	width int
}

var slots = map[string]numericSlot{
	"HH": {hourSlot, 2}, "HH12": {hourSlot, 2}, "HH24": {hourSlot, 2}, "MI": {minuteSlot, 2}, "SS": {secondSlot, 2},
	"SSSS": {secondOfDaySlot, 4}, "SSSSS": {secondOfDaySlot, 4}, "MM": {monthSlot, 2}, "DD": {daySlot, 2}, "DDD": {yearDaySlot, 3},
	"YYYY": {yearSlot, 4}, "YYY": {yearSlot, 3}, "YY": {yearSlot, 2}, "Y": {yearSlot, 1},
	"IYYY": {yearSlot, 4}, "IYY": {yearSlot, 3}, "IY": {yearSlot, 2}, "I": {yearSlot, 1},
	"IW": {isoWeekSlot, 2}, "ID": {isoDaySlot, 1}, "IDDD": {isoYearDaySlot, 3}, "WW": {weekSlot, 2}, "W": {monthWeekSlot, 1},
	"D": {weekdaySlot, 1}, "Q": {quarterSlot, 1}, "J": {julianSlot, 1}, "TZH": {zoneHourSlot, 2}, "TZM": {zoneMinuteSlot, 2},
	"MS": {microsSlot, 3}, "US": {microsSlot, 6},
	"FF1": {microsSlot, 1}, "FF2": {microsSlot, 2}, "FF3": {microsSlot, 3}, "FF4": {microsSlot, 4}, "FF5": {microsSlot, 5}, "FF6": {microsSlot, 6},
}

func badMoment(format string, args ...any) error {
	return sqlerr.New(sqlerr.InvalidDatetimeFormat, format, args...)
}

// readingStep is a piece of a format, with what can be known before there is a text to read.
type readingStep struct {
	formatPiece
	slot  numericSlot
	words []string
	// fixed says that the number has just its width, because another follows.
	fixed bool
}

func readingSteps(pieces []formatPiece) []readingStep {
	steps := make([]readingStep, len(pieces))
	for i, p := range pieces {
		numberFollows := i+1 < len(pieces) && (slots[pieces[i+1].field].width > 0 || isDigit(pieces[i+1].spelled[0]))
		steps[i] = readingStep{p, slots[p.field], wordsOf[p.field], numberFollows && !p.fill && p.ordinal == ""}
	}
	return steps
}

// scanMoment is to_timestamp, or with no zone to_date.
func scanMoment(settings []string) (udf.Kernel, error) {
	zone, err := optionalZone(settings[1])
	if err != nil {
		return nil, err
	}
	format, err := compileTimeFormat(settings[0])
	s := new(timeScanner)
	return func(in []udf.Value, out *udf.Result) error {
		days, clock, ok := format.fixed.read(in[0].Text)
		s.named, s.values[zoneSignSlot] = nil, 0
		if !ok {
			*s = timeScanner{rest: in[0].Text, session: pgvalue.Settings{Zone: zone}}
			var err error
			days, clock, err = s.scan(format.reading)
			if err != nil {
				return err
			}
		}
		if zone == nil {
			out.Int = days
			return nil
		}
		instant, err := s.instant(arrow.Timestamp(days*day+clock), zone)
		out.Int = int64(instant)
		return err
	}, err
}

// scan returns the days since 1970, and the microseconds since that midnight.
func (s *timeScanner) scan(steps []readingStep) (days, clock int64, _ error) {
	input := s.rest
	for i := 0; i < len(steps) && s.rest != ""; i++ {
		if err := s.piece(&steps[i], i == 0); err != nil {
			return 0, 0, err
		}
	}
	date, clock, err := s.moment(input)
	return date.Unix() / secondsPerDay, clock, err
}

// instant places a wall-clock time in the zone that was read, or else in the session's.
func (s *timeScanner) instant(local arrow.Timestamp, session *time.Location) (arrow.Timestamp, error) {
	switch sign := s.values[zoneSignSlot]; {
	case sign != 0:
		return local - arrow.Timestamp(sign*(s.values[zoneHourSlot]*hour+s.values[zoneMinuteSlot]*minute)), nil
	case s.named != nil:
		return fromLocal(local, *s.named)
	}
	return fromLocal(local, pgvalue.Zone{Place: session})
}

func (s *timeScanner) advance(n int) {
	if n > 0 {
		s.last, s.rest = s.rest[n-1], s.rest[n:]
	}
}

func (s *timeScanner) skipSpaces() {
	for !s.exact && s.rest != "" && isSpace(s.rest[0]) {
		s.slack++
		s.advance(1)
	}
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

func isSeparator(c byte) bool { return c < utf8.RuneSelf && !isDigit(c) && !unicode.IsLetter(rune(c)) }

func (s *timeScanner) piece(p *readingStep, first bool) error {
	s.exact = s.exact || p.field == "FX"
	if p.field != "" || first {
		s.skipSpaces()
	}
	_, size := utf8.DecodeRuneInString(s.rest)
	switch {
	case p.field == "FX":
	case p.field != "":
		if err := s.field(p); err != nil {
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

func (s *timeScanner) set(name slot, n int, p *readingStep) error {
	if old := s.values[name]; old != 0 && old != n {
		return badMoment(`conflicting values for "%s" field in formatting string`, p.spelled)
	}
	s.values[name] = n
	return nil
}

func (s *timeScanner) field(p *readingStep) error {
	switch p.field {
	case "MONTH", "MON", "RM":
		return s.word(p, monthSlot, p.words...)
	case "DAY", "DY":
		return s.word(p, weekdaySlot, p.words...)
	case "AM", "PM":
		return s.word(p, halfSlot, "AM", "PM")
	case "A.M.", "P.M.":
		return s.word(p, halfSlot, "A.M.", "P.M.")
	case "AD", "BC":
		return s.word(p, eraSlot, "AD", "BC")
	case "A.D.", "B.C.":
		return s.word(p, eraSlot, "A.D.", "B.C.")
	case "TZ", "OF":
		return s.zone(p)
	case "TZH":
		s.zoneSign()
	case "TZM":
		s.values[zoneSignSlot] = cmp.Or(s.values[zoneSignSlot], 1)
	case "CC", "Y,YYY":
		return sqlerr.Unsupported(`reading the field "%s"`, p.spelled)
	}
	return s.number(p)
}

// word sets a value to the position, from 1, of the longest word that comes next.
func (s *timeScanner) word(p *readingStep, name slot, words ...string) error {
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

func (s *timeScanner) unexpected(p *readingStep) error {
	return badMoment(`invalid value "%s" for "%s"`, pgvalue.Excerpt([]byte(s.rest)), p.spelled)
}

// signedNumber returns the number that starts a text, after any spaces, and where it ends. That is 0 if there is none.
func signedNumber(text string) (number string, end int) {
	start := 0
	for start < len(text) && (isSpace(text[start]) || text[start] == '\f') {
		start++
	}
	end = start
	if end < len(text) && (text[end] == '-' || text[end] == '+') {
		end++
	}
	digits := leadingDigits(text[end:])
	if digits == 0 {
		return "", 0
	}
	return text[start : end+digits], end + digits
}

func (s *timeScanner) number(p *readingStep) error {
	slot, window := p.slot, s.rest
	if p.fixed {
		window = window[:min(slot.width, len(window))]
	}
	number, length := signedNumber(window)
	if length == 0 || p.fixed && length < slot.width {
		return s.unexpected(p)
	}
	wide, err := strconv.ParseInt(number, 10, 32)
	if err != nil {
		return sqlerr.New(sqlerr.DatetimeFieldOverflow, `value for "%s" in source string is out of range`, p.spelled)
	}
	s.advance(length)
	n := int(wide)
	switch {
	case slot.name == microsSlot:
		digits := min(length, slot.width)
		if strings.HasPrefix(p.field, "FF") {
			s.values[precisionSlot], digits = slot.width, min(length, 6)
		}
		n *= powersOfTen[6-digits]
	case slot.name == yearSlot && slot.width < 4 && length < 4:
		n = nearestTo2020(n)
	case p.field == "HH" || p.field == "HH12":
		s.values[twelveSlot] = 1
	case slot.name == isoDaySlot && (n == 0 || n > 7):
		n = 7 // as in PostgreSQL
	}
	switch slot.name {
	case isoWeekSlot, isoDaySlot, isoYearDaySlot, yearSlot, monthSlot, daySlot, yearDaySlot, weekSlot, monthWeekSlot, weekdaySlot:
		convention := gregorianSlot
		if p.field[0] == 'I' {
			convention = isoSlot
		}
		s.values[convention] = 1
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
	s.values[zoneSignSlot] = 1
	if negative {
		s.values[zoneSignSlot] = -1
	}
}

const longestAbbreviation = 10

func (s *timeScanner) zone(p *readingStep) error {
	letters := 0
	for letters < len(s.rest) && s.rest[letters]|0x20-'a' < 26 {
		letters++
	}
	if name := s.rest[:letters]; name != "" {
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
	err := s.number(p.part("TZH"))
	if err == nil && strings.HasPrefix(s.rest, ":") {
		s.advance(1)
		err = s.number(p.part("TZM"))
	}
	return err
}

// part returns the step for a number within a field.
func (p *readingStep) part(field string) *readingStep {
	return &readingStep{formatPiece: formatPiece{field: field, spelled: p.spelled}, slot: slots[field]}
}

// moment puts the values together, as a midnight and the microseconds since.
func (s *timeScanner) moment(input string) (date time.Time, clock int64, _ error) {
	v := &s.values
	if v[isoSlot]+v[gregorianSlot] > 1 {
		return date, 0, badMoment("invalid combination of date conventions")
	}
	byYearDay := v[yearDaySlot] != 0 || v[isoYearDaySlot] != 0 || v[weekSlot] != 0
	if byYearDay && v[yearSlot] == 0 && v[eraSlot] != 2 && v[julianSlot] == 0 && (v[monthSlot] <= 1 || v[daySlot] <= 1) {
		return date, 0, badMoment("cannot calculate day of year without year information")
	}
	h, m, sec := cmp.Or(v[hourSlot], v[secondOfDaySlot]/3600), cmp.Or(v[minuteSlot], v[secondOfDaySlot]/60%60), cmp.Or(v[secondSlot], v[secondOfDaySlot]%60)
	if v[twelveSlot]+v[halfSlot] > 0 {
		if h < 1 || h > 12 {
			return date, 0, badMoment(`hour "%d" is invalid for the 12-hour clock`, h)
		}
		h = h%12 + 12*(v[halfSlot]/2)
	}
	micros := v[microsSlot]
	if digits := v[precisionSlot]; digits > 0 {
		unit := powersOfTen[6-digits]
		micros = (micros + unit/2) / unit * unit
	}
	date, ok := s.date()
	if !ok || min(h, m, sec, micros) < 0 || h > 23 || m > 59 || sec > 59 || v[microsSlot] >= second || v[zoneHourSlot] > 15 || v[zoneMinuteSlot] > 59 {
		return date, 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, `date/time field value out of range: "%s"`, pgvalue.Excerpt([]byte(input)))
	}
	return date, int64(h*hour + m*minute + sec*second + micros), nil
}

func (s *timeScanner) date() (_ time.Time, valid bool) {
	v := &s.values
	year, month, dayOfMonth := v[yearSlot], cmp.Or(v[monthSlot], 1), cmp.Or(v[daySlot], 1)
	if v[eraSlot] == 2 {
		year = -year
	}
	year = astronomical(year)
	on := func(month, dayOfMonth int) time.Time {
		return time.Date(year, time.Month(month), dayOfMonth, 0, 0, 0, 0, time.UTC)
	}
	firstMonday := func() int { return 4 - (int(on(1, 4).Weekday())+6)%7 }
	if v[weekSlot] != 0 {
		v[yearDaySlot] = (v[weekSlot]-1)*7 + 1
	}
	if v[monthWeekSlot] != 0 && v[daySlot] == 0 {
		dayOfMonth = (v[monthWeekSlot]-1)*7 + 1
	}
	date := on(month, dayOfMonth)
	valid = date.Day() == dayOfMonth && int(date.Month()) == month
	switch {
	case v[julianSlot] != 0:
		date = time.Unix(int64(v[julianSlot]-julianEpoch)*(day/second), 0).UTC()
	case v[isoWeekSlot] != 0:
		date = on(1, firstMonday()+(v[isoWeekSlot]-1)*7+cmp.Or(v[isoDaySlot], (v[weekdaySlot]+5)%7*min(1, v[weekdaySlot])+1)-1)
	case v[isoYearDaySlot] != 0:
		date = on(1, firstMonday()+v[isoYearDaySlot]-1)
	case v[yearDaySlot] != 0 && month == 1 && dayOfMonth == 1:
		date = on(1, v[yearDaySlot])
		valid = date.Year() == year
	}
	return date, valid && -4713 < date.Year() && date.Year() < 294247
}
