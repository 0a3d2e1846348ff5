package functions

// fixedLayout is a format such as YYYY-MM-DD HH24:MI:SS, whose usual input has each field in a known place.
// It reads only that input, and only if it is a valid time. The scanner would give the same, and is left the rest.
type fixedLayout struct {
	length     int
	fields     []placedField
	separators []placedByte
}

type placedField struct {
	numericSlot
	at int
}

type placedByte struct {
	char byte
	at   int
}

// fixedLayoutOf returns nil unless a format has a year, only plain fields, each once, and at most a character between two.
func fixedLayoutOf(pieces []formatPiece) *fixedLayout {
	l := &fixedLayout{}
	unused := map[string]bool{"YYYY": true, "MM": true, "DD": true, "HH24": true, "MI": true, "SS": true}
	for i, p := range pieces {
		switch betweenFields := 0 < i && i < len(pieces)-1 && pieces[i-1].field != ""; {
		case unused[p.field] && !p.fill && p.ordinal == "":
			delete(unused, p.field)
			l.fields = append(l.fields, placedField{slots[p.field], l.length})
			l.length += slots[p.field].width
		case p.field == "" && betweenFields && len(p.spelled) == 1 && !isDigit(p.spelled[0]):
			l.separators = append(l.separators, placedByte{p.spelled[0], l.length})
			l.length++
		default:
			return nil
		}
	}
	if unused["YYYY"] {
		return nil
	}
	return l
}

// read returns the days since 1970, and the microseconds since that midnight. A nil layout reads nothing.
func (l *fixedLayout) read(text string) (days, clock int64, ok bool) {
	if l == nil || len(text) != l.length {
		return 0, 0, false
	}
	for _, separator := range l.separators {
		if text[separator.at] != separator.char {
			return 0, 0, false
		}
	}
	v := [secondSlot + 1]int{monthSlot: 1, daySlot: 1}
	for _, field := range l.fields {
		n := 0
		for _, c := range []byte(text[field.at : field.at+field.width]) {
			if !isDigit(c) {
				return 0, 0, false
			}
			n = n*10 + int(c-'0')
		}
		v[field.name] = n
	}
	days, ok = civilDays(v[yearSlot], v[monthSlot], v[daySlot])
	clock = int64(v[hourSlot]*hour + v[minuteSlot]*minute + v[secondSlot]*second)
	return days, clock, ok && v[yearSlot] > 0 && v[hourSlot] < 24 && v[minuteSlot] < 60 && v[secondSlot] < 60
}
