package pgvalue

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"hyades/internal/base/sqlerr"
)

// Why a date, time or interval was refused. explain puts these in the user's terms.
var (
	errFormat       = errors.New("bad format")
	errOverflow     = errors.New("field out of range")
	errMonth        = errors.New("month out of range")
	errDisplacement = errors.New("zone offset out of range")
)

func explain(err error, typeName string, src []byte) error {
	switch {
	case errors.Is(err, errFormat):
		return badInput(sqlerr.InvalidDatetimeFormat, typeName, src)
	case errors.Is(err, errOverflow) && typeName == "interval":
		return sqlerr.New(sqlerr.IntervalFieldOverflow, `interval field value out of range: "%s"`, Excerpt(src))
	case errors.Is(err, errOverflow):
		return sqlerr.New(sqlerr.DatetimeFieldOverflow, `date/time field value out of range: "%s"`, Excerpt(src))
	case errors.Is(err, errMonth):
		return sqlerr.From(explain(errOverflow, typeName, src)).WithHint("The month comes before the day. YYYY-MM-DD is never misread.")
	case errors.Is(err, errDisplacement):
		return sqlerr.New(sqlerr.InvalidTimeZoneDisplacement, `time zone displacement out of range: "%s"`, Excerpt(src))
	}
	return err
}

// A token is one field of a date, time or interval, classed by its look alone.
type token struct {
	shape shape
	text  string // lower case
}

type shape byte

const (
	numberShape shape = iota // 12, 1999.008, .5
	clockShape               // 04:05:06.7
	joinedShape              // 1999-01-08, jan/8/99, america/lima
	signedShape              // -08:00, +3
	wordShape                // jan, -infinity
)

const (
	maxTokens      = 25
	maxMomentBytes = 1024
)

// span returns the end of the run from i of digits, letters or other given bytes.
func span(s string, i int, digits, letters bool, others string) int {
	for i < len(s) && (digits && isDigit(s[i]) || letters && isAlpha(s[i]) || strings.IndexByte(others, s[i]) >= 0) {
		i++
	}
	return i
}

// byteAt returns 0 past the end.
func byteAt(s string, i int) byte {
	if i < len(s) {
		return s[i]
	}
	return 0
}

func tokenize(src []byte) ([]token, error) {
	src = trimSpace(src)
	if len(src) > maxMomentBytes || !isPlainASCII(src) {
		return nil, errFormat
	}
	tokens := make([]token, 0, 8)
	for s := strings.ToLower(string(src)); s != ""; {
		var next token
		var end int
		var sign string
		switch c := s[0]; {
		case isDigit(c):
			next.shape, end = digitToken(s)
		case c == '.':
			next.shape, end = numberShape, span(s, 1, true, false, "")
		case isAlpha(c):
			next.shape, end = wordShape, span(s, 0, false, true, "")
			_, known := keywords[s[:end]]
			if c := byteAt(s, end); c == '-' || c == '/' || c == '.' || !known && (c == '+' || isDigit(c)) {
				next.shape, end = joinedShape, span(s, end, true, true, "+-/_.:")
			}
		case c == '+' || c == '-':
			sign, s = s[:1], s[span(s, 1, false, false, " \t\n\v\f\r"):]
			switch c := byteAt(s, 0); {
			case isDigit(c):
				next.shape, end = signedShape, span(s, 0, true, false, ":.-")
			case isAlpha(c):
				next.shape, end = wordShape, span(s, 0, false, true, "")
			default:
				return nil, errFormat
			}
		case isSpace(c) || ' ' < c && c < 0x7f: // other punctuation only separates
			s = s[1:]
			continue
		default:
			return nil, errFormat
		}
		next.text = sign + s[:end]
		s = s[end:]
		tokens = append(tokens, next)
		if len(tokens) > maxTokens {
			return nil, errFormat
		}
	}
	return tokens, nil
}

func digitToken(s string) (_ shape, end int) {
	end = span(s, 0, true, false, "")
	joint := byteAt(s, end)
	switch {
	case joint == ':':
		return clockShape, span(s, end, true, false, ":.")
	case joint != '-' && joint != '/' && joint != '.':
		return numberShape, end
	case !isDigit(byteAt(s, end+1)):
		return joinedShape, span(s, end, true, true, s[end:end+1])
	}
	end = span(s, end+1, true, false, "")
	switch {
	case byteAt(s, end) == joint:
		return joinedShape, span(s, end, true, false, s[end:end+1])
	case joint == '.':
		return numberShape, end
	}
	return joinedShape, end
}

// cutInt reads a signed integer of the given width. With no digits it reads 0.
func cutInt(s string, bits int) (n int64, rest string, err error) {
	start := 0
	if c := byteAt(s, 0); c == '+' || c == '-' {
		start = 1
	}
	end := span(s, start, true, false, "")
	if end == start {
		return 0, s, nil
	}
	n, err = strconv.ParseInt(s[:end], 10, bits)
	if err != nil {
		return 0, "", errOverflow
	}
	return n, s[end:], nil
}

// fractionOf reads all of s, which is empty or starts with a point.
func fractionOf(s string) (float64, error) {
	switch {
	case s == "" || s == ".":
		return 0, nil
	case s[0] != '.' || span(s, 1, true, false, "") < len(s):
		return 0, errFormat
	}
	return strconv.ParseFloat(s, 64)
}

func microsOf(s string) (int64, error) {
	f, err := fractionOf(s)
	return int64(math.RoundToEven(f * second)), err
}

// clock is a time of day or a length of time, as written.
type clock struct{ hours, minutes, seconds, micros int64 }

// readClock reads h:m, h:m:s, h:m:s.f or m:s.f.
func readClock(s string) (c clock, err error) {
	c.hours, s, err = cutInt(s, 64)
	if err != nil {
		return c, err
	}
	if byteAt(s, 0) != ':' {
		return c, errFormat
	}
	c.minutes, s, err = cutInt(s[1:], 32)
	if err != nil {
		return c, err
	}
	switch byteAt(s, 0) {
	case '.':
		c = clock{minutes: c.hours, seconds: c.minutes}
	case ':':
		c.seconds, s, err = cutInt(s[1:], 32)
		if err != nil {
			return c, err
		}
	}
	c.micros, err = microsOf(s)
	if err != nil {
		return c, err
	}
	if c.minutes < 0 || c.minutes > 59 || c.seconds < 0 || c.seconds > 60 {
		return c, errOverflow
	}
	return c, nil
}

// readOffset reads ±h, ±hhmm, ±h:m or ±h:m:s as seconds east of UTC.
func readOffset(text string) (int64, error) {
	var parts [3]int64
	rest := text
	for i := 0; i == 0 || i < len(parts) && byteAt(rest, 0) == ':'; i++ {
		var err error
		parts[i], rest, err = cutInt(rest[1:], 32)
		if err != nil {
			return 0, errDisplacement
		}
	}
	if rest == "" && len(text) > 3 && !strings.Contains(text, ":") {
		parts[0], parts[1] = parts[0]/100, parts[0]%100
	}
	switch {
	case uint64(parts[0]) > 15 || uint64(parts[1]) > 59 || uint64(parts[2]) > 59:
		return 0, errDisplacement
	case rest != "":
		return 0, errFormat
	case text[0] == '-':
		return -(parts[0]*3600 + parts[1]*60 + parts[2]), nil
	}
	return parts[0]*3600 + parts[1]*60 + parts[2], nil
}
