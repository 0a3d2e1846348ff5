package pgvalue

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/puzpuzpuz/xsync/v4"

	"hyades/internal/base/sqlerr"
	"hyades/internal/base/tz"
)

// LoadZone finds a time zone by its name in any case, or by a POSIX offset.
func LoadZone(name string) (*time.Location, bool) {
	if zone, found := tz.Load(name); found {
		return zone, true
	}
	return tz.LoadPOSIX(name)
}

// Zone is what a name stands for in a timestamp or after AT TIME ZONE: the offsets of
// a place, one offset, or those that an abbreviation has meant in a place.
type Zone struct {
	// Place is nil if there is only Offset.
	Place  *time.Location
	Offset int64
	// meanings has, for an abbreviation of more than one, the place's periods that used it.
	meanings []tz.Period
}

// FindZone reads a name as PostgreSQL does, where an abbreviation wins over a zone of the same name.
func FindZone(name string, s Settings) (Zone, error) {
	if zone, found := FindAbbreviation(name, s); found {
		return zone, nil
	}
	place, found := LoadZone(name)
	if !found {
		return Zone{}, sqlerr.New(sqlerr.InvalidParameterValue, `time zone "%s" not recognized`, Excerpt([]byte(name)))
	}
	return ZoneOf(place), nil
}

// ZoneOf returns a place's zone, which is only an offset if that has never changed.
func ZoneOf(place *time.Location) Zone {
	start, end := time.Unix(0, 0).In(place).ZoneBounds()
	if start.IsZero() && end.IsZero() {
		return Zone{Offset: tz.OffsetAt(place, 0)}
	}
	return Zone{Place: place}
}

// ParseOffset reads a zone such as +05:30 as a timestamp has it, in seconds east.
func ParseOffset(text string) (int64, error) {
	if sign := byteAt(text, 0); sign == '+' || sign == '-' {
		if east, err := readOffset(text); err == nil {
			return east, nil
		}
	}
	return 0, sqlerr.New(sqlerr.InvalidParameterValue, `numeric time zone "%s" is not valid`, Excerpt([]byte(text))).
		WithHint("It starts with + or -, and has at most 15 hours.")
}

// FindAbbreviation prefers what a word means in the session's zone: IST is not Israel's in Kolkata.
func FindAbbreviation(word string, s Settings) (Zone, bool) {
	word = strings.ToLower(word)
	if zone, found := abbreviationsOf(s.zone())[word]; found {
		return zone, true
	}
	if minutes, found := fixedAbbreviations[word]; found {
		return Zone{Offset: minutes * 60}, true
	}
	place, found := tz.Load(shiftingAbbreviations[word])
	if !found {
		return Zone{}, false
	}
	if zone, found := abbreviationsOf(place)[word]; found {
		return zone, true
	}
	// The database now has numbers in place of most of these, so the word stands for the place.
	return Zone{Place: place}, true
}

// abbreviations caches abbreviationsOf by the zone's name, so the database bounds it.
var abbreviations = xsync.NewMap[string, map[string]Zone]()

// abbreviationsOf returns those that a place has ever used, in lower case.
func abbreviationsOf(place *time.Location) map[string]Zone {
	if words, found := abbreviations.Load(place.String()); found {
		return words
	}
	history, found := tz.HistoryOf(place.String())
	if !found { // a POSIX zone, which has one
		word, east := time.Unix(0, 0).In(place).Zone()
		if word == "" {
			return nil
		}
		return map[string]Zone{strings.ToLower(word): {Offset: int64(east)}}
	}
	uses := map[string][]tz.Period{}
	for _, p := range history.Periods {
		word := strings.ToLower(p.Abbreviation)
		uses[word] = append(uses[word], p)
	}
	words := map[string]Zone{}
	for word, periods := range uses {
		periods = slices.CompactFunc(periods, func(a, b tz.Period) bool { return a.Offset == b.Offset })
		if len(periods) == 1 {
			words[word] = Zone{Offset: periods[0].Offset}
		} else {
			words[word] = Zone{Place: place, meanings: periods}
		}
	}
	abbreviations.Store(place.String(), words)
	return words
}

// Shifts reports whether the zone is an abbreviation of several meanings, and so not simply its Place.
func (z Zone) Shifts() bool { return z.meanings != nil }

// OffsetAt returns the seconds east of UTC at an instant. An abbreviation has
// the meaning that it last had by then, or else the first that it had later.
func (z Zone) OffsetAt(unix int64) int64 {
	switch {
	case z.Place == nil:
		return z.Offset
	case z.Shifts():
		begun := sort.Search(len(z.meanings), func(i int) bool { return z.meanings[i].Start > unix })
		return z.meanings[cmp.Or(begun, 1)-1].Offset
	}
	return tz.OffsetAt(z.Place, unix)
}

// LocalOffset is OffsetAt for a wall-clock time.
func (z Zone) LocalOffset(local int64) int64 {
	if z.Place == nil {
		return z.Offset
	}
	offset := tz.LocalOffset(z.Place, local)
	if z.Shifts() {
		return z.OffsetAt(local - offset)
	}
	return offset
}
