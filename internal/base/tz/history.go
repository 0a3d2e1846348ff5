package tz

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// History is all that the database says of a zone.
type History struct {
	// Periods are in order, and the first has no start. They reach at least 2037 if there is a Rule.
	Periods []Period
	// Rule goes on from the last period. It is nil if the offset never changes again.
	Rule *Rule
}

// Period is a time in which a zone's clocks were not changed.
type Period struct {
	Start        int64 // in seconds since 1970
	Offset       int64 // in seconds east of UTC
	Abbreviation string
}

// Rule is a yearly change from a standard offset to a greater one, and back.
type Rule struct {
	Standard, Summer int64
	Start, End       Change
}

// Change is the first Weekday on or after a Day of a Month.
type Change struct {
	Month   time.Month
	Day     int
	Weekday time.Weekday
	// Clock is what the clocks show just before, in seconds from 0 to 24 hours.
	Clock int64
}

// HistoryOf returns the history of a zone that Load knows. The caller must not change it.
func HistoryOf(name string) (History, bool) {
	e, found := entries()[strings.ToLower(name)]
	if !found {
		return History{}, false
	}
	return e.history(), true
}

// Irregular returns the periods that the Rule does not account for, and the first year that it does.
func (h History) Irregular() (periods []Period, ruledFrom int) {
	periods = h.Periods
	if h.Rule == nil {
		return periods, 0
	}
	ruledFrom = time.Unix(periods[len(periods)-1].Start, 0).UTC().Year() + 1
	for n := len(periods); n > 2 && h.Rule.accountsFor(ruledFrom-1, periods[n-3:]); n -= 2 {
		periods = periods[:n-2]
		ruledFrom--
	}
	return periods, ruledFrom
}

// accountsFor reports whether three periods are those that the rule gives a year.
func (r *Rule) accountsFor(year int, p []Period) bool {
	first := Period{Start: r.Start.local(year) - r.Standard, Offset: r.Summer}
	second := Period{Start: r.End.local(year) - r.Summer, Offset: r.Standard}
	if second.Start < first.Start {
		first, second = second, first
	}
	// A zone's year begins up to a day from UTC's.
	newYear := time.Date(year, time.January, 0, 0, 0, 0, 0, time.UTC).Unix()
	return p[0].Start < newYear && p[0].Offset == second.Offset &&
		p[1].Start == first.Start && p[1].Offset == first.Offset &&
		p[2].Start == second.Start && p[2].Offset == second.Offset
}

// local returns the wall-clock time of the change in a year.
func (c Change) local(year int) int64 {
	day := time.Date(year, c.Month, c.Day, 0, 0, 0, 0, time.UTC)
	return day.AddDate(0, 0, int(c.Weekday-day.Weekday()+7)%7).Unix() + c.Clock
}

// tzifHeader precedes each of a file's two blocks of data. The first block has times of 32 bits.
type tzifHeader struct {
	_                                          [20]byte
	UT, Standard, Leaps, Times, Types, Letters uint32
}

// readHistory takes from a file only what its Location does not tell: the transitions' times, and the rule.
func readHistory(file []byte, zone *time.Location) History {
	var h tzifHeader
	size := must(binary.Decode(file, binary.BigEndian, &h))
	rest := file[size+int(5*h.Times+6*h.Types+h.Letters+8*h.Leaps+h.Standard+h.UT):]
	rest = rest[must(binary.Decode(rest, binary.BigEndian, &h)):]
	starts := make([]int64, h.Times)
	must(binary.Decode(rest, binary.BigEndian, starts))

	const beforeAnyZone = -1 << 40
	name, offset := time.Unix(beforeAnyZone, 0).In(zone).Zone()
	periods := []Period{{math.MinInt64, int64(offset), name}}
	for _, start := range starts {
		name, offset := time.Unix(max(start, beforeAnyZone), 0).In(zone).Zone()
		last := periods[len(periods)-1]
		if last.Offset != int64(offset) || last.Abbreviation != name {
			periods = append(periods, Period{start, int64(offset), name})
		}
	}
	rest = bytes.TrimSuffix(rest, []byte("\n"))
	footer := rest[bytes.LastIndexByte(rest, '\n')+1:]
	return History{periods, must(readRule(string(footer)))}
}

// ruleForm matches a POSIX rule such as CET-1CEST,M3.5.0,M10.5.0/3.
var ruleForm = regexp.MustCompile(`^(?:<.*?>|[A-Za-z]+)([-\d:]+)(?:<.*?>|[A-Za-z]+)([-\d:]*),M([^,]+),M([^,]+)$`)

func readRule(footer string) (*Rule, error) {
	if !strings.Contains(footer, ",") {
		return nil, nil
	}
	parts := ruleForm.FindStringSubmatch(footer)
	if parts == nil {
		return nil, fmt.Errorf("the rule %q is of an unknown form", footer)
	}
	r := &Rule{Standard: -readClock(parts[1]), Start: readChange(parts[3]), End: readChange(parts[4])}
	r.Summer = r.Standard + 3600
	if parts[2] != "" {
		r.Summer = -readClock(parts[2])
	}
	if r.Summer < r.Standard { // Ireland calls its summer time standard
		r = &Rule{Standard: r.Summer, Summer: r.Standard, Start: r.End, End: r.Start}
	}
	return r, nil
}

// readChange reads month.week.weekday[/clock], where week 5 is the last.
func readChange(text string) Change {
	date, clock, hasClock := strings.Cut(text, "/")
	c := Change{Clock: 2 * 3600}
	if hasClock {
		c.Clock = readClock(clock)
	}
	var week int
	must(fmt.Sscanf(date, "%d.%d.%d", &c.Month, &week, &c.Weekday))
	c.Day = 7*week - 6
	if week == 5 {
		c.Day = time.Date(2001, c.Month+1, 0, 0, 0, 0, 0, time.UTC).Day() - 6
	}
	// A clock outside the day stands for another day: Thursday at 26:00 is Friday at 2:00.
	days := int((c.Clock - 1) / secondsPerDay)
	if c.Clock < 0 {
		days--
	}
	c.Day += days
	c.Weekday = (c.Weekday + time.Weekday(days) + 7) % 7
	c.Clock -= int64(days) * secondsPerDay
	return c
}

// readClock reads [-]hours[:minutes[:seconds]] as seconds.
func readClock(text string) (seconds int64) {
	digits, negative := strings.CutPrefix(text, "-")
	unit := int64(3600)
	for field := range strings.SplitSeq(digits, ":") {
		seconds += unit * must(strconv.ParseInt(field, 10, 64))
		unit /= 60
	}
	if negative {
		return -seconds
	}
	return seconds
}
