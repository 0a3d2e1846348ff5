package source

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"hyades/internal/schema"
)

// class is what a value could be, by its own spelling.
type class uint8

const (
	missing class = iota // blank, or a marker such as NA
	special              // NaN or infinity
	truth
	integer
	decimal
	separated // a number, were its decimal mark known
	date
	timestamp
	instant // a timestamp with an offset
	clock
	nested
	amount // a number with a currency or percent sign
	finer  // a time with a fraction of a microsecond
	code
	prose
	classes
)

type classSet uint16

func setOf(members ...class) (s classSet) {
	for _, c := range members {
		s |= 1 << c
	}
	return s
}

func (s classSet) has(c class) bool             { return s&(1<<c) != 0 }
func (s classSet) within(members ...class) bool { return s&^setOf(members...) == 0 }

// markers are the usual spellings of "no value". They are NULL only in a column
// that is not text, where they can mean nothing else.
var markers = []string{"NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", `\N`}

func isMarker(text []byte) bool {
	return len(text) <= 4 && slices.Contains(markers, string(text))
}

func (o *Options) isNull(text []byte) bool {
	return slices.ContainsFunc(o.Nulls, func(null string) bool { return null == string(text) })
}

// example is the first value of its kind in a column, for messages.
type example struct {
	file *file
	line int64
	text string // quoted
}

func (e *example) set(f *file, line int64, text []byte) {
	if e.file == nil {
		*e = example{f, line, excerpt(text)}
	}
}

func (e *example) merge(later example) {
	if e.file == nil {
		*e = later
	}
}

func (e example) String() string { return fmt.Sprintf("%s (%s)", e.text, e.file.at(e.line)) }

// profile sums up the values of a column. Merging profiles never narrows the type that they give.
type profile struct {
	seen   classSet
	first  [classes]example
	counts [classes]int64
	marker example // the first, such as NA
	// The most digits that a number has before and after its point.
	whole, scale int
	notDouble    bool
	// Dates that can be read only with the day first, only with the month first, and both ways.
	dayFirst, monthFirst, eitherWay example
}

func (p *profile) merge(later *profile) {
	p.seen |= later.seen
	for c := range classes {
		p.first[c].merge(later.first[c])
		p.counts[c] += later.counts[c]
	}
	p.whole, p.scale, p.notDouble = max(p.whole, later.whole), max(p.scale, later.scale), p.notDouble || later.notDouble
	p.marker.merge(later.marker)
	p.dayFirst.merge(later.dayFirst)
	p.monthFirst.merge(later.monthFirst)
	p.eitherWay.merge(later.eitherWay)
}

func (p *profile) observe(f *file, g *grid, column int) {
	for row, line := range g.lines {
		text, form := g.cell(row, column)
		if form == absent {
			continue
		}
		c := prose
		// Once a column is plainly text, only a document can still change its type.
		if p.counts[prose] < 32 || p.counts[prose] < int64(row)/2 || form == document || len(text) <= 4 {
			c = p.classify(f, line, bytes.TrimSpace(text), form)
		}
		if p.counts[c]++; !p.seen.has(c) {
			p.seen |= 1 << c
			p.first[c].set(f, line, text)
		}
	}
}

func (p *profile) classify(f *file, line int64, text []byte, form form) class {
	options := &f.options
	var n number
	switch {
	case form == document:
		return nested
	case len(text) == 0 || options.isNull(text):
		return missing
	case form == str:
	case n.read(text, form, options.Decimal) != nil:
		if n.code {
			return code
		}
		p.whole, p.scale = max(p.whole, n.whole()), max(p.scale, n.scale)
		p.notDouble = p.notDouble || !n.isDouble(n.read(text, form, options.Decimal))
		if _, fits := n.int64(); fits {
			return integer
		}
		return decimal
	case equalFold(text, "true") || equalFold(text, "false"):
		return truth
	case isSpecial(text):
		return special
	}
	if isMarker(text) {
		p.marker.set(f, line, text)
		return missing
	}
	if c := p.classifyMoment(f, line, text); c != prose {
		return c
	}
	if form != str && options.Decimal == "" && hasSeparators(text) {
		return separated
	}
	if digits := bytes.Trim(text, "$€£¥%- \u00a0"); len(digits) < len(text) && bytes.ContainsAny(text, "$€£¥%") && hasSeparators(digits) {
		return amount
	}
	return prose
}

func (p *profile) classifyMoment(f *file, line int64, text []byte) class {
	var m, other moment
	ok := m.parse(text, f.options.DateOrder)
	if m.ordered && f.options.DateOrder == "" {
		switch monthFirst := other.parse(text, MonthFirst); {
		case ok && monthFirst:
			p.eitherWay.set(f, line, text)
		case ok:
			p.dayFirst.set(f, line, text)
		case monthFirst:
			p.monthFirst.set(f, line, text)
			m, ok = other, true
		}
	}
	switch {
	case !ok || !m.hasDate && !m.hasSeconds: // 12:30 may be minutes and seconds, or a score
		return prose
	case m.nanos%1000 != 0 && !f.options.Round:
		return finer
	case !m.hasDate:
		return clock
	case m.zoned:
		return instant
	case m.hasClock:
		return timestamp
	}
	return date
}

// unsettled reports whether the values say nothing yet about the column's type.
func (p *profile) unsettled() bool { return p.seen.within(missing, special) }

// floatScale is the scale past which decimals are taken for printed floats.
const floatScale = 9

// choose returns the narrowest usual type that keeps every value.
func (p *profile) choose(name string) (schema.Type, error) {
	seen := p.seen &^ setOf(missing)
	switch {
	case p.unsettled():
	case seen.has(nested):
		return schema.Of(schema.JSONB), nil
	case seen.within(truth):
		return schema.Of(schema.Bool), nil
	case seen.within(integer):
		return schema.Of(schema.Int8), nil
	case seen.within(integer, decimal, special):
		return p.numberType(), nil
	case seen.within(integer, decimal, special, separated):
		e := p.first[separated]
		return schema.Type{}, fmt.Errorf("%s, column %s: %s %w, or --type %s to keep it as it is", e.file.at(e.line), name, e.text, errSeparators, shellWord(name+"=text"))
	case seen.within(date):
		return schema.Of(schema.Date), nil
	case seen.within(date, timestamp):
		return schema.Of(schema.Timestamp), nil
	case seen.within(instant):
		return schema.Of(schema.TimestampTZ), nil
	case seen.within(clock):
		return schema.Of(schema.Time), nil
	}
	return schema.Of(schema.Text), nil
}

func (p *profile) numberType() schema.Type {
	digits := p.whole + p.scale
	fits := digits <= schema.MaxPrecision && !p.seen.has(special)
	switch {
	case !p.notDouble && (!fits || p.scale > floatScale):
		return schema.Of(schema.Float8)
	case !fits:
		return schema.Of(schema.Text)
	case digits <= 18: // the engine holds these in 64 bits
		return schema.Type{Kind: schema.Numeric, Precision: 18, Scale: p.scale}
	}
	return schema.Type{Kind: schema.Numeric, Precision: schema.MaxPrecision, Scale: p.scale}
}

// dateOrder returns the order that the dates of one file's column show.
func (p *profile) dateOrder(name string) (DateOrder, error) {
	switch day, month, either := p.dayFirst, p.monthFirst, p.eitherWay; {
	case day.file != nil && month.file != nil:
		return "", fmt.Errorf("%s, column %s: %s has the month first, but %s has the day first", month.file.at(month.line), name, month.text, day)
	case day.file != nil:
		return DayFirst, nil
	case month.file != nil:
		return MonthFirst, nil
	case either.file != nil:
		return "", fmt.Errorf("%s, column %s: %s %w", either.file.at(either.line), name, either.text, errDateOrder)
	}
	return "", nil
}

// whyText says why a column is text although it may not look it, or returns "".
func (p *profile) whyText() string {
	var typed int64
	commonest := truth
	for c := special; c <= finer; c++ {
		if typed += p.counts[c]; p.counts[c] > p.counts[commonest] {
			commonest = c
		}
	}
	switch {
	case p.unsettled():
		return ""
	case p.counts[prose] > typed+p.counts[code]:
		return ""
	case p.seen.has(prose) && typed > 0:
		return fmt.Sprintf("it holds %s among values such as %s", p.first[prose], p.first[commonest].text)
	case p.seen.has(code):
		return fmt.Sprintf("a number would not keep the spelling of %s", p.first[code])
	case p.seen.has(amount):
		return fmt.Sprintf("a number would not keep the unit of %s", p.first[amount])
	case p.seen.has(finer):
		return fmt.Sprintf("%s is finer than a microsecond; --round would make it a time", p.first[finer])
	case p.seen.within(missing, special, integer, decimal):
		return "no number type keeps all of its digits"
	}
	var kinds []string
	for c := special; c < finer; c++ {
		if p.seen.has(c) {
			kinds = append(kinds, p.first[c].String())
		}
	}
	return "it mixes " + strings.Join(kinds, " and ")
}
