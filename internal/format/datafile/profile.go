package datafile

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"hyades/internal/base/schema"
)

// class is what a value could be, by its own spelling.
type class uint8

const (
	missing class = iota // blank, or a marker such as NA
	special              // NaN or infinity
	truth
	quantity
	date
	timestamp
	instant // a timestamp with an offset
	clock
	nested
	numeral // a number in a JSON string
	finer   // a time with a fraction of a microsecond
	measure // a number with a unit such as kg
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

func (e example) found() bool    { return e.file != nil }
func (e example) place() string  { return e.file.at(e.line) }
func (e example) String() string { return fmt.Sprintf("%s (%s)", e.text, e.place()) }

// profile sums up the values of a column. Merging profiles never narrows the type that they give.
type profile struct {
	seen    classSet
	first   [classes]example
	counts  [classes]int64
	marker  example // the first, such as NA
	numbers numbers
	// extent is that of the numbers, once their decimal mark has been chosen.
	extent extent
	float  bool // it holds a NaN or an infinity that can be nothing else
	dates  dates
}

func (p *profile) merge(later *profile) {
	p.seen |= later.seen
	for c := range classes {
		p.first[c].merge(later.first[c])
		p.counts[c] += later.counts[c]
	}
	p.marker.merge(later.marker)
	p.numbers.merge(&later.numbers)
	p.extent.merge(later.extent)
	p.float = p.float || later.float
	p.dates.merge(&later.dates)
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
		p.counts[c]++
		if !p.seen.has(c) {
			p.seen |= 1 << c
			p.first[c].set(f, line, text)
		}
	}
}

func (p *profile) classify(f *file, line int64, text []byte, form form) class {
	switch {
	case form == document:
		return nested
	case len(text) == 0 || f.options.isNull(text):
		return missing
	case form == str:
		if new(number).parse(text) {
			return numeral
		}
	case equalFold(text, "true") || equalFold(text, "false"):
		return truth
	case isSpecial(text):
		p.float = p.float || form == machine
		return special
	default:
		if c := p.numbers.observe(f, line, text, form); c != prose {
			return c
		}
	}
	if isMarker(text) {
		p.marker.set(f, line, text)
		return missing
	}
	if amount, unit, spaced := bytes.Cut(text, []byte(" ")); spaced && len(unit) <= 5 && isNumber(amount) && unitName.Match(unit) {
		return measure
	}
	return p.classifyMoment(f, line, text)
}

func (p *profile) classifyMoment(f *file, line int64, text []byte) class {
	m, ok := p.dates.observe(f, line, text)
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
func (p *profile) unsettled() bool { return p.seen.within(missing, special) && !p.float }

// isNumeric reports whether the values are numbers in one unit.
func (p *profile) isNumeric() bool {
	_, clashes := p.numbers.clash()
	return p.seen.within(missing, special, quantity) && !clashes
}

// floatScale is the scale past which decimals are taken for printed floats.
const floatScale = 9

// choose returns the narrowest usual type that keeps every value.
func (p *profile) choose() schema.Type {
	seen := p.seen &^ setOf(missing)
	switch {
	case p.unsettled():
	case seen.has(nested):
		return schema.Of(schema.JSONB)
	case seen.within(truth):
		return schema.Of(schema.Bool)
	case p.isNumeric():
		return p.extent.numberType(seen.has(special))
	case seen.within(date):
		return schema.Of(schema.Date)
	case seen.within(date, timestamp):
		return schema.Of(schema.Timestamp)
	case seen.within(instant):
		return schema.Of(schema.TimestampTZ)
	case seen.within(clock):
		return schema.Of(schema.Time)
	}
	return schema.Of(schema.Text)
}

func (e extent) numberType(special bool) schema.Type {
	digits := e.whole + e.scale
	fits := digits <= schema.MaxPrecision && !special
	switch {
	case !e.notInteger && !special:
		return schema.Of(schema.Int8)
	case !e.notDouble && (!fits || e.scale > floatScale):
		return schema.Of(schema.Float8)
	case special:
		return schema.Of(schema.Text)
	case !fits:
		return schema.Of(schema.Numeric)
	case digits <= 18: // the engine holds these in 64 bits
		return schema.Type{Kind: schema.Numeric, Precision: 18, Scale: e.scale}
	}
	return schema.Type{Kind: schema.Numeric, Precision: schema.MaxPrecision, Scale: e.scale}
}

// whyText says why a column is text although it may not look it, or returns "".
func (p *profile) whyText(spell Spelling) string {
	var typed int64
	commonest := truth
	for c := special; c <= finer; c++ {
		typed += p.counts[c]
		if p.counts[c] > p.counts[commonest] {
			commonest = c
		}
	}
	other, clashes := p.numbers.clash()
	switch {
	case p.unsettled():
		return ""
	case p.counts[prose] > typed+p.counts[code]:
		return ""
	case p.seen.has(prose) && typed > 0:
		return fmt.Sprintf("it holds %s among values such as %s", p.first[prose], p.first[commonest].text)
	case p.seen.has(code):
		return fmt.Sprintf("a number would not keep the spelling of %s", p.first[code])
	case p.seen.has(measure):
		return fmt.Sprintf("a number would not keep the unit of %s", p.first[measure])
	case p.seen.has(finer):
		return fmt.Sprintf("%s is finer than a microsecond; %s would make it a time", p.first[finer], spell.set("round", ""))
	case p.seen.within(missing, numeral):
		return fmt.Sprintf("%s is a JSON string; %s can make it a number", p.first[numeral], spell.name("type"))
	case p.seen.has(prose):
		return ""
	case clashes:
		return fmt.Sprintf("%s is not in the unit of %s", other, p.numbers.withUnit)
	case p.isNumeric():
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
