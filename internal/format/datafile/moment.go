package datafile

import (
	"bytes"
	"cmp"
	"strings"
	"time"
)

const microsPerDay = 24 * 60 * 60 * 1_000_000

// moment is a date, a time of day or both, as written.
type moment struct {
	days   int64 // since 1970
	nanos  int64 // since midnight
	offset int64 // seconds east of UTC

	hasDate, hasClock, hasSeconds, zoned bool
	// ordered says that the date's meaning rests on the order of day and month.
	ordered bool

	// How a date such as 1/31/24 was written: its separator, and the numbers at its ends.
	separator             byte
	first, last           int
	shortYear, namedMonth bool

	// earliest is Options.EarliestYear. Parsing leaves it as it is.
	earliest int
}

// A year of two digits is from firstShortYear on, as in PostgreSQL. But one from doubtfulYear
// to 69 is as likely a birth in the last century as a due date in this one.
const (
	firstShortYear = 1970
	doubtfulYear   = 40
)

// centuryInDoubt reports whether the date's year needs Options.EarliestYear.
func (m *moment) centuryInDoubt() bool {
	if !m.shortYear || m.earliest != 0 {
		return false
	}
	return time.UnixMicro(m.days*microsPerDay).UTC().Year() >= 2000+doubtfulYear
}

// isMoment reports whether text is a date or a time, in any order.
func isMoment(text []byte) bool {
	var m moment
	return m.parse(text, DayFirst) || m.parse(text, MonthFirst)
}

// cursor reads text from the left.
type cursor struct {
	text []byte
	at   int
}

func (c *cursor) done() bool { return c.at == len(c.text) }

func (c *cursor) peek() byte {
	if c.done() {
		return 0
	}
	return c.text[c.at]
}

func (c *cursor) accept(b byte) bool {
	if c.done() || c.text[c.at] != b {
		return false
	}
	c.at++
	return true
}

func (c *cursor) acceptWord(word string) bool {
	if !equalFold(c.text[c.at:min(c.at+len(word), len(c.text))], word) {
		return false
	}
	c.at += len(word)
	return true
}

// integer reads up to most digits.
func (c *cursor) integer(most int) (value, digits int) {
	for ; digits < most && c.at < len(c.text) && isDigit(c.text[c.at]); c.at++ {
		value = value*10 + int(c.text[c.at]-'0')
		digits++
	}
	return value, digits
}

// monthName reads an English month, in full or in three letters, or returns 0.
func (c *cursor) monthName() int {
	rest := c.text[c.at:]
	if len(rest) < 3 || !strings.ContainsRune("jfmasond", rune(rest[0]|0x20)) {
		return 0
	}
	for month := time.January; month <= time.December; month++ {
		if name := month.String(); c.acceptWord(name) || c.acceptWord(name[:3]) {
			return int(month)
		}
	}
	return 0
}

// weekday reads an English day of the week, in full or in three letters, and the comma or space after it.
func (c *cursor) weekday() (day time.Weekday, found bool) {
	if !strings.ContainsRune("mtwfs", rune(c.peek()|0x20)) {
		return 0, false
	}
	for day = time.Sunday; day <= time.Saturday; day++ {
		start := c.at
		if name := day.String(); c.acceptWord(name) || c.acceptWord(name[:3]) {
			c.accept(',')
			if c.accept(' ') {
				return day, true
			}
		}
		c.at = start
	}
	return 0, false
}

// ordinal passes over the end of 1st, 2nd, 3rd or 4th.
func (c *cursor) ordinal() {
	_ = c.peek() > '9' && (c.acceptWord("st") || c.acceptWord("nd") || c.acceptWord("rd") || c.acceptWord("th"))
}

// parse reads text. It takes the day to come first unless order says otherwise.
// A day of the week must be the date's own, and so may show the order.
func (m *moment) parse(text []byte, order DateOrder) bool {
	*m = moment{earliest: m.earliest}
	c := cursor{text: text}
	if len(text) < 4 {
		return false
	}
	if isDigit(text[0]) {
		return m.read(&c, order)
	}
	day, named := c.weekday()
	if !named {
		return m.read(&c, order)
	}
	ok := len(text)-c.at >= 4 && (m.readUnix(c) || m.read(&c, order))
	return ok && m.hasDate && time.UnixMicro(m.days*microsPerDay).UTC().Weekday() == day
}

// readUnix reads what follows the day of the week in Wed Jan 31 10:00:00 UTC 2024, where the zone is optional.
func (m *moment) readUnix(c cursor) bool {
	month := c.monthName()
	if month == 0 || !c.accept(' ') {
		return false
	}
	c.accept(' ')
	day, _ := c.integer(2)
	found := moment{earliest: m.earliest}
	if !c.accept(' ') || !found.clock(&c) || len(c.text)-c.at < len(" 2024") {
		return false
	}
	zone := cursor{text: c.text[c.at : len(c.text)-len(" 2024")]}
	found.zoned = !zone.done()
	c.at += len(zone.text)
	if found.zoned && (!found.zone(&zone) || !zone.done()) || !c.accept(' ') {
		return false
	}
	year, digits := c.integer(4)
	found.days, found.hasDate = daysOf(year, month, day)
	found.hasClock = true
	*m = found
	return found.hasDate && digits == 4
}

func (m *moment) read(c *cursor, order DateOrder) bool {
	if rest := c.text[c.at:]; rest[1] != ':' && rest[2] != ':' {
		m.hasDate = m.date(c, order)
		if !m.hasDate || c.done() {
			return m.hasDate
		}
		if !c.accept('T') && !c.accept(' ') && !c.acceptWord(", ") {
			return false
		}
	}
	m.hasClock = m.clock(c)
	if !m.hasClock || c.done() {
		return m.hasClock
	}
	m.zoned = true
	return m.hasDate && m.zone(c) && c.done()
}

// date reads 2024-01-31, 31/01/2024, 1/31/24, 31 Jan 2024 or Jan 31, 2024.
func (m *moment) date(c *cursor, order DateOrder) bool {
	var year, month, day, yearDigits int
	first, digits := c.integer(4)
	if digits == 1 || digits == 2 {
		c.ordinal()
	}
	separator := c.peek()
	switch {
	case digits == 0:
		month = c.monthName()
		if month == 0 || !c.accept(' ') {
			return false
		}
		day, _ = c.integer(2)
		c.ordinal()
		c.accept(',')
		if !c.accept(' ') {
			return false
		}
		year, yearDigits = c.integer(4)
	case digits == 3 || bytes.IndexByte([]byte("-/. "), separator) < 0:
		return false
	default:
		c.at++
		second, numeric := c.integer(2)
		if numeric == 0 {
			second = c.monthName()
		} else if separator == ' ' {
			return false
		}
		if !c.accept(separator) {
			return false
		}
		if digits == 4 {
			year, yearDigits, month = first, 4, second
			day, _ = c.integer(2)
			break
		}
		year, yearDigits = c.integer(4)
		m.separator, m.first, m.last, m.namedMonth = separator, first, year, numeric == 0
		day, month = first, second
		// 1.2.24 is likelier a version, and 24/1/31 is not how a year is put first.
		padded := digits == 2 && numeric != 1
		m.shortYear = yearDigits == 2 && (separator != '.' || padded)
		switch {
		case order == YearFirst && m.shortYear && padded:
			year, day = day, year
		case order == YearFirst && numeric > 0:
			return false
		case numeric > 0 && first != second:
			m.ordered = true
			if order == MonthFirst {
				day, month = month, day
			}
		}
		if m.shortYear {
			earliest := cmp.Or(m.earliest, firstShortYear)
			year = earliest + (year+100-earliest%100)%100
			yearDigits = 4
		}
	}
	var exists bool
	m.days, exists = daysOf(year, month, day)
	return exists && yearDigits == 4
}

// isoDate is the fast path, for exactly 2024-01-31.
func isoDate(text []byte) (days int64, ok bool) {
	if len(text) != len(time.DateOnly) || text[4] != '-' || text[7] != '-' {
		return 0, false
	}
	digit := func(i int) int { return int(text[i] - '0') }
	if max(digit(0), digit(1), digit(2), digit(3), digit(5), digit(6), digit(8), digit(9)) > 9 {
		return 0, false
	}
	return daysOf(digit(0)*1000+digit(1)*100+digit(2)*10+digit(3), digit(5)*10+digit(6), digit(8)*10+digit(9))
}

func daysOf(year, month, day int) (days int64, exists bool) {
	if year == 0 || month < 1 || month > 12 || day < 1 {
		return 0, false
	}
	t := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	return t.Unix() / (24 * 60 * 60), day <= 28 || t.Day() == day
}

func (m *moment) clock(c *cursor) bool {
	hour, digits := c.integer(2)
	if digits == 0 || !c.accept(':') {
		return false
	}
	minute, digits := c.integer(2)
	if digits != 2 {
		return false
	}
	second, fraction := 0, 0
	m.hasSeconds = c.accept(':')
	if m.hasSeconds {
		second, digits = c.integer(2)
		if digits != 2 {
			return false
		}
		if c.accept('.') {
			fraction, digits = c.integer(9)
			fraction *= int(powersOfTen[9-digits])
		}
	}
	if !c.done() {
		if afternoon := c.acceptWord(" PM"); afternoon || c.acceptWord(" AM") {
			if hour < 1 || hour > 12 {
				return false
			}
			hour %= 12
			if afternoon {
				hour += 12
			}
		}
	}
	m.nanos = int64(hour*3600+minute*60+second)*1e9 + int64(fraction)
	return hour < 24 && minute < 60 && second < 60
}

func (m *moment) zone(c *cursor) bool {
	c.accept(' ')
	named := c.acceptWord("UTC") || c.acceptWord("GMT")
	if named && c.done() || !named && c.accept('Z') {
		return true
	}
	sign := int64(1)
	if c.accept('-') {
		sign = -1
	} else if !c.accept('+') {
		return false
	}
	for _, unit := range []int64{3600, 60, 1} {
		part, digits := c.integer(2)
		shortHour := named && unit == 3600 && digits == 1 // GMT+1
		if digits != 2 && !shortHour || part > 59 {
			return false
		}
		m.offset += sign * int64(part) * unit
		if c.done() {
			break
		}
		c.accept(':')
	}
	return -16*3600 < m.offset && m.offset < 16*3600
}

// micros returns the time as written, rounded to the fractional digits that a type keeps.
func (m *moment) micros(dropped int) (value int64, exact bool) {
	unit := powersOfTen[3+dropped]
	return m.days*microsPerDay + (m.nanos+unit/2)/unit*(unit/1000), m.nanos%unit == 0
}
