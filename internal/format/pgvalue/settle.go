package pgvalue

import (
	"cmp"
	"errors"
)

func (f *freeForm) setClock() error {
	t := f.time
	f.clock = min(t.hours, 25)*hour + t.minutes*minute + t.seconds*second + t.micros
	if t.minutes > 59 || t.seconds > 60 || f.clock > day {
		return errOverflow
	}
	return nil
}

// finish checks the fields against each other, and turns them into a moment.
func (f *freeForm) finish() error {
	switch {
	case f.label != 0 || f.seen&specialPart != 0 && f.seen&(eraPart|meridianPart|weekdayPart) != 0:
		return errFormat
	case f.seen&specialPart != 0:
		return nil
	}
	dateErr := f.setDays()
	if err := cmp.Or(f.resolveZone(), dateErr); err != nil {
		return err
	}
	if f.seen&meridianPart != 0 {
		if f.time.hours > 12 {
			return errOverflow
		}
		f.time.hours = f.time.hours%12 + f.meridian
	}
	err := f.setClock()
	complete := f.seen&datePart == datePart
	if f.timeOnly {
		// A zone's offset depends on the date, so a named zone needs one.
		complete = f.seen&clockPart != 0 && (complete || f.seen&datePart == 0 && !f.needsDate)
	}
	if !complete && !errors.Is(err, errOverflow) {
		return errFormat
	}
	return err
}

func (f *freeForm) resolveZone() error {
	if f.zoneWord == "" {
		return nil
	}
	if zone, found := FindAbbreviation(f.zoneWord, f.settings); found {
		f.zone = &zone
	} else if !f.setPlace(f.zoneWord) {
		return errFormat
	}
	return nil
}

func (f *freeForm) setPlace(name string) (found bool) {
	place, found := LoadZone(name)
	if found {
		f.zone = new(ZoneOf(place))
		f.needsDate = f.zone.Place != nil
	}
	return found
}

func (f *freeForm) setDays() error {
	switch {
	case f.seen&yearPart == 0 || f.exactYear:
	case f.shortYear && !f.bc:
		f.year += 1900
		if f.year < 1970 {
			f.year += 100
		}
	case f.year <= 0:
		return errOverflow
	case f.bc:
		f.year = 1 - f.year
	}
	switch {
	case f.dayOfYear > 0:
		f.days = daysOf(f.year, 1, f.dayOfYear)
	case f.seen&monthPart != 0 && (f.month < 1 || f.month > 12):
		return errMonth
	case f.seen&dayPart != 0 && (f.day < 1 || f.day > 31):
		return errOverflow
	case f.seen&datePart != datePart:
	case f.day > daysIn(f.year, f.month):
		return errOverflow
	default:
		f.days = daysOf(f.year, f.month, f.day)
	}
	return nil
}
