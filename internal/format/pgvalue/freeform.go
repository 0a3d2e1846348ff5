package pgvalue

import (
	"strings"
	"time"

	"hyades/internal/base/sqlerr"
	"hyades/internal/base/tz"
)

// part is a set of the things that a date and time may state, each at most once.
type part uint16

const (
	yearPart part = 1 << iota
	monthPart
	dayPart
	clockPart
	zonePart
	eraPart
	meridianPart
	weekdayPart
	specialPart

	datePart = yearPart | monthPart | dayPart
)

type keyword struct {
	part  part // none for the words that freeForm.word knows by name
	value int
}

var keywords = func() map[string]keyword {
	words := map[string]keyword{
		"sept": {monthPart, 9}, "ad": {eraPart, 0}, "bc": {eraPart, 1}, "am": {meridianPart, 0}, "pm": {meridianPart, 12},
		"infinity": {specialPart, 1}, "+infinity": {specialPart, 1}, "-infinity": {specialPart, -1}, "epoch": {specialPart, 0},
		"yesterday": {datePart, -1}, "today": {datePart, 0}, "tomorrow": {datePart, 1},
	}
	for month := time.January; month <= time.December; month++ {
		name := strings.ToLower(month.String())
		words[name], words[name[:3]] = keyword{monthPart, int(month)}, keyword{monthPart, int(month)}
	}
	for name := range strings.FieldsSeq("sun sunday mon monday tue tues tuesday wed weds wednesday thu thur thurs thursday fri friday sat saturday") {
		words[name] = keyword{part: weekdayPart}
	}
	// The one-letter units are here so that 1h30m splits into numbers and words.
	for name := range strings.FieldsSeq("now allballs at on t j jd julian y m d h s mm") {
		words[name] = keyword{}
	}
	return words
}()

// freeForm reads the many spellings that PostgreSQL takes, in its default order: month, day, year.
type freeForm struct {
	moment
	settings Settings
	timeOnly bool

	seen                        part
	year, month, day, dayOfYear int
	time                        clock
	meridian                    int64
	zoneWord                    string // an abbreviation or a zone's name, whose meaning may depend on the date
	label                       byte   // 't' or 'j', which says what the next field is
	bc, shortYear, namedMonth   bool
	needsDate                   bool // its zone is a place whose offset has changed
	exactYear                   bool // from a Julian day or the clock, so that no era applies
}

func readFreeForm(src []byte, timeOnly bool, s Settings) (moment, error) {
	tokens, err := tokenize(src)
	if err != nil {
		return moment{}, err
	}
	f := freeForm{settings: s, timeOnly: timeOnly}
	for i, t := range tokens {
		// Before a time alone, a date is known by what follows it.
		leadingDate := i == 0 && len(tokens) > 1 &&
			(tokens[len(tokens)-1].shape == joinedShape || t.shape == joinedShape && tokens[1].shape == clockShape)
		got, err := f.token(t, !timeOnly || leadingDate)
		if err != nil {
			return moment{}, err
		}
		if got&f.seen != 0 {
			return moment{}, errFormat
		}
		f.seen |= got
	}
	err = f.finish()
	return f.moment, err
}

func (f *freeForm) token(t token, mayBeDate bool) (got part, err error) {
	if t.shape == wordShape {
		return f.word(t.text)
	}
	if t.shape == signedShape {
		return zonePart, f.setOffset(t.text)
	}
	label := f.label
	f.label = 0
	whole, _, fractional := strings.Cut(t.text, ".")
	switch {
	case label == 'j':
		return f.julian(t.text)
	case t.shape == clockShape:
		f.time, err = readClock(t.text)
		if err == nil && !f.timeOnly {
			err = f.setClock()
		}
		return clockPart, err
	case t.shape == joinedShape && mayBeDate && label == 0 && f.seen&(monthPart|dayPart) != monthPart|dayPart:
		return f.date(t.text)
	case t.shape == joinedShape && (isDigit(t.text[0]) || label != 0): // 040506-08
		minus := strings.IndexByte(t.text, '-')
		if minus < 0 || f.seen&clockPart != 0 || f.timeOnly && label != 0 {
			return 0, errFormat
		}
		if err := f.setOffset(t.text[minus:]); err != nil {
			return 0, err
		}
		got, err = f.runTogether(t.text[:minus], f.seen|f.dateIfTimeOnly())
		return got | zonePart, err
	case t.shape == joinedShape:
		if !f.setPlace(t.text) {
			return 0, sqlerr.New(sqlerr.InvalidParameterValue, `time zone "%s" not recognized`, t.text)
		}
		return zonePart, nil
	case label == 't':
		return f.runTogether(t.text, f.seen|datePart)
	case fractional && mayBeDate && f.seen&datePart == 0:
		return f.date(t.text)
	case fractional && len(whole) > 2 || f.timeOnly && len(t.text) > 4,
		len(t.text) >= 6 && (f.seen&datePart == 0 || f.seen&clockPart == 0):
		return f.runTogether(t.text, f.seen|f.dateIfTimeOnly())
	}
	return f.number(t.text, f.seen|f.dateIfTimeOnly(), f.namedMonth)
}

func (f *freeForm) dateIfTimeOnly() part {
	if f.timeOnly {
		return datePart
	}
	return 0
}

func (f *freeForm) setOffset(text string) (err error) {
	f.offset, err = readOffset(text)
	f.hasOffset = true
	return err
}

func (f *freeForm) setDate(t time.Time) {
	f.year, f.month, f.day, f.exactYear = t.Year(), int(t.Month()), t.Day(), true
}

func (f *freeForm) word(text string) (part, error) {
	word, known := keywords[text]
	switch {
	case !known:
		f.zoneWord = text
		return zonePart, nil
	case f.timeOnly && word.part&(datePart|specialPart|weekdayPart) != 0:
		return 0, errFormat
	}
	switch word.part {
	case monthPart:
		// A number that was taken for the month was the day after all.
		if f.seen&(monthPart|dayPart) == monthPart && !f.namedMonth && 1 <= f.month && f.month <= 31 {
			f.day, word.part = f.month, dayPart
		}
		f.month, f.namedMonth = word.value, true
	case eraPart:
		f.bc = word.value == 1
	case meridianPart:
		f.meridian = int64(word.value)
	case specialPart:
		f.infinity, f.hasOffset = int64(word.value), true
		return specialPart | datePart | clockPart | zonePart, nil
	case datePart:
		f.setDate(f.settings.now().AddDate(0, 0, word.value))
	case 0:
		return f.command(text)
	}
	return word.part, nil
}

func (f *freeForm) command(text string) (part, error) {
	switch text {
	case "at", "on":
		return 0, nil
	case "now":
		now := f.settings.now()
		f.setDate(now)
		f.time = clock{int64(now.Hour()), int64(now.Minute()), int64(now.Second()), int64(now.Nanosecond() / 1000)}
		f.offset, f.hasOffset = tz.OffsetAt(now.Location(), now.Unix()), true
		return datePart | clockPart | zonePart, nil
	case "allballs":
		f.hasOffset = true
		return clockPart | zonePart, nil
	case "t", "j", "jd", "julian":
		if f.label == 0 && (text != "t" || f.timeOnly || f.seen&datePart == datePart) {
			f.label = text[0]
			return 0, nil
		}
	}
	return 0, errFormat
}

func (f *freeForm) julian(text string) (part, error) {
	n, rest, err := cutInt(text, 32)
	if err != nil {
		return 0, err
	}
	f.setDate(time.Unix((n+firstDate)*secondsPerDay, 0).UTC())
	switch byteAt(rest, 0) {
	case 0:
		return datePart, nil
	case '-':
		return datePart | clockPart | zonePart, f.setOffset(rest)
	}
	fraction, err := fractionOf(rest)
	micros := int64(fraction * day)
	f.time = clock{micros / hour, micros / minute % 60, micros / second % 60, micros % second}
	return datePart | clockPart, err
}

// date reads a whole date whose fields are joined by punctuation.
func (f *freeForm) date(text string) (part, error) {
	var numbers []string
	seen, namedMonth := f.seen, false
	for text != "" {
		text = text[span(text, 0, false, false, "+-/_.:"):]
		if text == "" {
			return 0, errFormat
		}
		field := text[:span(text, 0, isDigit(text[0]), isAlpha(text[0]), "")]
		text = text[min(len(field)+1, len(text)):]
		switch word := keywords[field]; {
		case isDigit(field[0]):
			numbers = append(numbers, field)
		case word.part == monthPart && seen&monthPart == 0:
			f.month = word.value
			namedMonth = true
			seen |= monthPart
		default:
			return 0, errFormat
		}
	}
	for _, field := range numbers {
		got, err := f.number(field, seen, namedMonth)
		if err != nil {
			return 0, err
		}
		if got&seen != 0 {
			return 0, errFormat
		}
		seen |= got
	}
	if seen&^zonePart != datePart {
		return 0, errFormat
	}
	return seen &^ f.seen, nil
}

// number places a lone number by what has been seen before it.
func (f *freeForm) number(text string, seen part, namedMonth bool) (part, error) {
	value, rest, err := cutInt(text, 32)
	switch {
	case err != nil:
		return 0, err
	case rest == text:
		return 0, errFormat
	case rest != "":
		f.time.micros, err = microsOf(rest)
		if err != nil {
			return 0, err
		}
	}
	n, long := int(value), len(text) >= 3
	seen &= datePart
	switch {
	case seen == datePart:
		return f.runTogether(text, f.seen|datePart)
	case seen == yearPart && len(text) == 3 && 1 <= n && n <= 366:
		f.dayOfYear = n
		return monthPart | dayPart, nil
	case seen == yearPart|monthPart && namedMonth && long && f.shortYear:
		f.day, f.year, f.shortYear = f.year, n, false
		return dayPart, nil
	case seen == 0 && long, seen == monthPart && namedMonth && long, seen == monthPart|dayPart:
		f.year, f.shortYear = n, !long
		return yearPart, nil
	case seen&monthPart == 0:
		f.month = n
		return monthPart, nil
	}
	f.day = n
	return dayPart, nil
}

// runTogether reads 19990108, 990108, 040506.7 or 0405.
func (f *freeForm) runTogether(text string, seen part) (_ part, err error) {
	digits, fraction, fractional := strings.Cut(text, ".")
	if span(digits, 0, true, false, "") < len(digits) {
		return 0, errFormat
	}
	two := func(i int) int { return pair([]byte(digits[i : i+2])) }
	switch n := len(digits); {
	case !fractional && seen&datePart != datePart && n >= 6:
		year, _, err := cutInt(digits[:n-4], 32)
		f.year, f.month, f.day, f.shortYear = int(year), two(n-4), two(n-2), n == 6
		return datePart, err
	case seen&clockPart != 0 || n != 4 && n != 6:
		return 0, errFormat
	case n == 6:
		f.time.seconds = int64(two(4))
	}
	f.time.hours, f.time.minutes = int64(two(0)), int64(two(2))
	f.time.micros, err = microsOf("." + fraction)
	return clockPart, err
}
