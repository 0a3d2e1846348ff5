package datafile

import (
	"fmt"
	"math/bits"

	"hyades/internal/base/schema"
)

// dates sums up what the dates of a column show about the order of their parts.
type dates struct {
	// Dates that can be read only with the day first, only with the month first, and both ways.
	dayFirst, monthFirst, eitherWay example
	notDotted                       bool // one of the last has another separator than a point

	shortYear, eitherCentury example
	// While every date with a year of two digits could also start with it, firsts and
	// lasts have a bit for each number that one starts and ends with.
	yearLast      bool
	firsts, lasts uint64
	dashed        bool
}

func (p *dates) merge(later *dates) {
	p.dayFirst.merge(later.dayFirst)
	p.monthFirst.merge(later.monthFirst)
	p.eitherWay.merge(later.eitherWay)
	p.shortYear.merge(later.shortYear)
	p.eitherCentury.merge(later.eitherCentury)
	p.notDotted = p.notDotted || later.notDotted
	p.yearLast = p.yearLast || later.yearLast
	p.dashed = p.dashed || later.dashed
	p.firsts |= later.firsts
	p.lasts |= later.lasts
}

// observe parses a cell in whichever order can read it.
func (p *dates) observe(f *file, line int64, text []byte) (m moment, ok bool) {
	m.earliest = f.options.EarliestYear
	other := m
	ok = m.parse(text, f.options.DateOrder)
	if m.ordered && f.options.DateOrder == "" {
		switch monthFirst := other.parse(text, MonthFirst); {
		case ok && monthFirst:
			p.eitherWay.set(f, line, text)
			p.notDotted = p.notDotted || m.separator != '.'
		case ok:
			p.dayFirst.set(f, line, text)
		case monthFirst:
			p.monthFirst.set(f, line, text)
			m, ok = other, true
		}
	}
	if ok && m.shortYear {
		p.shortYear.set(f, line, text)
		if m.centuryInDoubt() {
			p.eitherCentury.set(f, line, text)
		}
		p.yearLast = p.yearLast || m.namedMonth || !other.parse(text, YearFirst)
		p.firsts |= 1 << m.first
		p.lasts |= 1 << m.last
		p.dashed = p.dashed || m.separator == '-'
	}
	return m, ok
}

// mayStartWithYear reports whether the custom of putting a short year last is in doubt.
// Years vary less than days do, and dashes suggest ISO's order.
func (p *dates) mayStartWithYear() bool {
	firsts, lasts := bits.OnesCount64(p.firsts), bits.OnesCount64(p.lasts)
	return p.shortYear.found() && !p.yearLast && (firsts < lasts || firsts == lasts && p.dashed)
}

func hasDate(t schema.Type) bool {
	return !t.Array && (t.Kind == schema.Date || t.Kind == schema.Timestamp || t.Kind == schema.TimestampTZ)
}

// chooseOrders judges each file alone, since two may come from different countries.
func (p *Plan) chooseOrders(found *findings) error {
	for i, f := range p.files.files {
		own, inFile := map[string]*dates{}, &dates{}
		for _, c := range p.columns {
			if values := found.byFile[i][c.key]; values != nil && hasDate(c.Type) {
				own[c.key] = &values.dates
				inFile.merge(&values.dates)
			}
		}
		var decided decisions
		for _, c := range p.columns {
			values := own[c.key]
			if values == nil {
				continue
			}
			order, certain, err := f.chooseOrder(c.Name, values, inFile)
			if err != nil {
				return err
			}
			if e, spell := values.eitherCentury, f.options.Spelling; e.found() {
				return fmt.Errorf("%s, column %s: %s may be in this century or the last; name the earliest year that two digits can mean, as in %s or %s",
					e.place(), c.Name, e.text, spell.set("earliest-year", "1930"), spell.set("earliest-year", "2000"))
			}
			if !certain && p.sampled {
				return ErrSample
			}
			p.readings[i][c.key] = reading{order: order, shortYears: values.shortYear.found()}
			if said := map[DateOrder]string{DayFirst: "dates have the day first", MonthFirst: "dates have the month first"}[order]; said != "" && f.options.DateOrder == "" {
				decided.add(c.Name, said)
			}
			if values.shortYear.found() && f.options.EarliestYear == 0 {
				decided.add(c.Name, fmt.Sprintf("years of two digits are from %d to %d; %s moves that", firstShortYear, 2000+doubtfulYear-1, f.options.Spelling.name("earliest-year")))
			}
		}
		p.notes.add(decided.notes(f)...)
	}
	return nil
}

// chooseOrder is to dates what chooseMark is to numbers.
func (f *file) chooseOrder(name string, own, inFile *dates) (order DateOrder, certain bool, err error) {
	spell := f.options.Spelling
	day, month, either := own.dayFirst, own.monthFirst, own.eitherWay
	certain = !own.shortYear.found() || own.yearLast
	switch {
	case f.options.DateOrder != "":
		return f.options.DateOrder, true, nil
	case own.mayStartWithYear():
		return "", false, fmt.Errorf("%s, column %s: %s may have the year first or last; say which with %s, %s or %s, or if it is no date use %s", own.shortYear.place(), name, own.shortYear.text,
			spell.set("date-order", "ymd"), spell.set("date-order", "dmy"), spell.set("date-order", "mdy"), spell.set("type", name+"=text"))
	case day.found() && month.found():
		return "", false, fmt.Errorf("%s, column %s: %s has the month first, but %s has the day first; keep them as they are with %s", month.place(), name, month.text, day, spell.set("type", name+"=text"))
	case day.found():
		return DayFirst, certain, nil
	case month.found():
		return MonthFirst, certain, nil
	case !either.found():
		return "", certain, nil
	case inFile.monthFirst.found() && !inFile.dayFirst.found():
		return MonthFirst, false, nil
	case inFile.monthFirst.found():
	case inFile.dayFirst.found(), !own.notDotted && f.header.delimiter == ';': // where both are the custom, so is the day first
		return DayFirst, false, nil
	}
	return "", false, fmt.Errorf("%s, column %s: %s %s", either.place(), name, either.text, spell.whichOrder())
}

func (s Spelling) whichOrder() string {
	return fmt.Sprintf("may have the day or the month first; say which with %s or %s", s.set("date-order", "dmy"), s.set("date-order", "mdy"))
}
