package pgvalue

import "hyades/internal/base/schema"

// moment is a date and time as written, before a type takes its part.
type moment struct {
	days, clock int64
	infinity    int64 // -1 or 1, if that is all there is
	offset      int64 // seconds east, if hasOffset
	zone        *Zone // if one was named
	hasOffset   bool
}

func readMoment(src []byte, kind schema.Kind, s Settings) (moment, error) {
	if m, ok := readISO(src, kind == schema.Time); ok {
		return m, nil
	}
	m, err := readFreeForm(src, kind == schema.Time, s)
	if err != nil {
		name := string(kind)
		if kind == schema.TimestampTZ {
			name = "timestamp with time zone"
		}
		return m, explain(err, name, src)
	}
	return m, nil
}

// pair reads two digits. Anything else gives a number too large for any field.
func pair(s []byte) int {
	if isDigit(s[0]) && isDigit(s[1]) {
		return int(s[0]-'0')*10 + int(s[1]-'0')
	}
	return 10000
}

// readISO is the fast path, for 2024-02-29[ 12:34:56[.789][Z|+01[:30]]].
func readISO(s []byte, timeOnly bool) (m moment, ok bool) {
	if !timeOnly {
		if len(s) < 10 || s[4] != '-' || s[7] != '-' {
			return m, false
		}
		year, month, dayOfMonth := pair(s)*100+pair(s[2:]), pair(s[5:]), pair(s[8:])
		if year < 1 || year > 9999 || month < 1 || month > 12 || dayOfMonth < 1 || dayOfMonth > daysIn(year, month) {
			return m, false
		}
		m.days = daysOf(year, month, dayOfMonth)
		if len(s) == 10 || s[10] != ' ' && s[10] != 'T' {
			return m, len(s) == 10
		}
		s = s[11:]
	}
	if len(s) < 8 || s[2] != ':' || s[5] != ':' || pair(s) > 23 || pair(s[3:]) > 59 || pair(s[6:]) > 59 {
		return m, false
	}
	m.clock = int64(pair(s)*3600+pair(s[3:])*60+pair(s[6:])) * second
	s = s[8:]
	if len(s) > 1 && s[0] == '.' && isDigit(s[1]) {
		s = s[1:]
		for place := int64(second / 10); place > 0 && len(s) > 0 && isDigit(s[0]); place, s = place/10, s[1:] {
			m.clock += place * int64(s[0]-'0')
		}
	}
	m.hasOffset = len(s) > 0
	switch {
	case len(s) == 0 || len(s) == 1 && s[0] == 'Z':
		return m, true
	case len(s) == 6 && s[3] == ':' && pair(s[4:]) < 60:
		m.offset = int64(pair(s[4:])) * 60
	case len(s) != 3:
		return m, false
	}
	m.offset += int64(pair(s[1:])) * 3600
	if s[0] == '-' {
		m.offset = -m.offset
	}
	return m, (s[0] == '+' || s[0] == '-') && pair(s[1:]) < 16
}
