package source

import (
	"bytes"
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

func (c *cursor) take(b byte) bool {
	if c.done() || c.text[c.at] != b {
		return false
	}
	c.at++
	return true
}

func (c *cursor) takeWord(word string) bool {
	if !equalFold(c.text[c.at:min(c.at+len(word), len(c.text))], word) {
		return false
	}
	c.at += len(word)
	return true
}

// integer reads up to most digits.
func (c *cursor) integer(most int) (value, digits int) {
	for ; digits < most && c.at < len(c.text) && isDigit(c.text[c.at]); c.at++ {
		value, digits = value*10+int(c.text[c.at]-'0'), digits+1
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
		if name := month.String(); c.takeWord(name) || c.takeWord(name[:3]) {
			return int(month)
		}
	}
	return 0
}

// parse reads text. It takes the day to come first unless order says otherwise.
func (m *moment) parse(text []byte, order DateOrder) bool {
	*m = moment{}
	c := cursor{text: text}
	if len(text) < 4 {
		return false
	}
	if text[1] != ':' && text[2] != ':' {
		if m.hasDate = m.date(&c, order); !m.hasDate || c.done() {
			return m.hasDate
		}
		if !c.take('T') && !c.take(' ') {
			return false
		}
	}
	if m.hasClock = m.clock(&c); !m.hasClock || c.done() {
		return m.hasClock
	}
	m.zoned = true
	return m.hasDate && m.zone(&c) && c.done()
}

// date reads 2024-01-31, 31/01/2024, 1/31/2024, 31 Jan 2024 or Jan 31, 2024.
func (m *moment) date(c *cursor, order DateOrder) bool {
	var year, month, day, yearDigits int
	first, digits := c.integer(4)
	separator := c.peek()
	switch {
	case digits == 0:
		if month = c.monthName(); month == 0 || !c.take(' ') {
			return false
		}
		day, _ = c.integer(2)
		if c.take(','); !c.take(' ') {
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
		if !c.take(separator) {
			return false
		}
		if digits == 4 {
			year, yearDigits, month = first, 4, second
			day, _ = c.integer(2)
			break
		}
		day, month, m.ordered = first, second, numeric > 0 && first != second
		if m.ordered && order == MonthFirst {
			day, month = month, day
		}
		year, yearDigits = c.integer(4)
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
	if digits == 0 || !c.take(':') {
		return false
	}
	minute, digits := c.integer(2)
	if digits != 2 {
		return false
	}
	second, fraction := 0, 0
	if m.hasSeconds = c.take(':'); m.hasSeconds {
		if second, digits = c.integer(2); digits != 2 {
			return false
		}
		if c.take('.') {
			fraction, digits = c.integer(9)
			fraction *= int(powersOfTen[9-digits])
		}
	}
	if !c.done() {
		if afternoon := c.takeWord(" PM"); afternoon || c.takeWord(" AM") {
			if hour < 1 || hour > 12 {
				return false
			}
			if hour %= 12; afternoon {
				hour += 12
			}
		}
	}
	m.nanos = int64(hour*3600+minute*60+second)*1e9 + int64(fraction)
	return hour < 24 && minute < 60 && second < 60
}

func (m *moment) zone(c *cursor) bool {
	if c.take(' '); c.take('Z') || c.takeWord("UTC") {
		return true
	}
	sign := int64(1)
	if c.take('-') {
		sign = -1
	} else if !c.take('+') {
		return false
	}
	for _, unit := range []int64{3600, 60, 1} {
		part, digits := c.integer(2)
		if digits != 2 || part > 59 {
			return false
		}
		if m.offset += sign * int64(part) * unit; c.done() {
			break
		}
		c.take(':')
	}
	return -16*3600 < m.offset && m.offset < 16*3600
}

// micros returns the time as written, rounded to the fractional digits that a type keeps.
func (m *moment) micros(dropped int) (value int64, exact bool) {
	unit := powersOfTen[3+dropped]
	return m.days*microsPerDay + (m.nanos+unit/2)/unit*(unit/1000), m.nanos%unit == 0
}
