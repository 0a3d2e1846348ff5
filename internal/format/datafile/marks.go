package datafile

import (
	"bytes"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"hyades/internal/base/schema"
)

// extent is what a type needs to hold some numbers.
type extent struct {
	whole, scale int // the most digits before and after the point
	notInteger   bool
	notDouble    bool
}

func extentOf(n *number, plain []byte) extent {
	_, fits := n.int64()
	return extent{n.whole(), n.scale, !fits, !n.isDouble(plain)}
}

func (e *extent) merge(other extent) {
	*e = extent{max(e.whole, other.whole), max(e.scale, other.scale), e.notInteger || other.notInteger, e.notDouble || other.notDouble}
}

// shape is a set of hints as to whether a column's marks divide thousands.
type shape uint8

const (
	threePlaces  shape = 1 << iota // 1.234
	endsInZero                     // 1.230
	shortInteger                   // 950
	longInteger                    // 12345, which would have a separator if the column used any
)

// shapeOf looks at only a few bytes, since some reads call it for every value.
func shapeOf(text []byte) shape {
	n := len(text)
	switch {
	case n >= 5 && (text[n-4] == '.' || text[n-4] == ','):
		if text[n-1] == '0' {
			return threePlaces | endsInZero
		}
		return threePlaces
	case n > 0 && n <= 3 && isDigit(text[n-1]) && isDigit(text[n/2]):
		return shortInteger
	}
	return 0
}

// likeThousands reports whether the values would be oddly written as decimals: 39.580 keeps a zero that 950 drops.
func (s shape) likeThousands() bool {
	return s&(endsInZero|shortInteger|longInteger) == endsInZero|shortInteger
}

// numbers sums up the numbers of a column, as each decimal mark would read them.
type numbers struct {
	extents [len(marks)]extent
	habits  [len(marks)]habit
	// only has a value that no other mark can read, such as 19.99 or 1,234,567 for the point.
	only [len(marks)]example
	// Values that the marks read differently: 1.234, and 1,234.
	dotted, commaed example
	shapes          shape

	unit                          string
	withUnit, otherUnit, unitless example

	buffer [32]byte // for a number's plain text
}

// observe returns the class of a cell that is a number, and otherwise prose.
func (p *numbers) observe(f *file, line int64, text []byte, form form) class {
	var (
		n       number
		written notation
		reads   [len(marks)]bool
	)
	for m, mark := range marks {
		if given := f.options.Decimal; given != "" && given != mark {
			continue
		}
		var parsed number
		plain, its := parsed.read(p.buffer[:], text, form, mark)
		if plain == nil {
			continue
		}
		if parsed.code || its.habits == markedGroups && isAddress(text) {
			return code
		}
		n, written, reads[m] = parsed, its, true
		p.extents[m].merge(extentOf(&n, plain))
		p.habits[m] |= its.habits
		if form != machine && its == (notation{}) && n.scale > 0 && n.scale != 3 && mark == Point && bytes.IndexByte(text, '.') >= 0 {
			break // as usual, it is plain and no other mark can read it
		}
	}
	switch {
	case reads == [len(marks)]bool{}:
		return prose
	case form == machine:
	case !reads[1]:
		p.only[0].set(f, line, text)
	case !reads[0]:
		p.only[1].set(f, line, text)
	case bytes.IndexByte(text, '.') >= 0:
		p.dotted.set(f, line, text)
	case bytes.IndexByte(text, ',') >= 0:
		p.commaed.set(f, line, text)
	case n.count > 4 && written.habits&spacedGroups == 0:
		p.shapes |= longInteger
	}
	if form != machine {
		p.shapes |= shapeOf(text)
	}
	switch {
	case written.unit == "" && n.count > 0:
		p.unitless.set(f, line, text)
	case written.unit == "":
	case p.unit == "":
		p.unit = written.unit
		p.withUnit.set(f, line, text)
	case p.unit != written.unit:
		p.otherUnit.set(f, line, text)
	}
	return quantity
}

// isAddress reports whether text, such as 192.168.100.200, is an IP address.
func isAddress(text []byte) bool {
	if bytes.Count(text, []byte(".")) != 3 {
		return false
	}
	_, err := netip.ParseAddr(string(text))
	return err == nil
}

func (p *numbers) merge(later *numbers) {
	for m := range marks {
		p.extents[m].merge(later.extents[m])
		p.habits[m] |= later.habits[m]
		p.only[m].merge(later.only[m])
	}
	p.dotted.merge(later.dotted)
	p.commaed.merge(later.commaed)
	p.shapes |= later.shapes
	if p.unit == "" {
		p.unit, p.withUnit = later.unit, later.withUnit
	} else if later.unit != "" && later.unit != p.unit {
		p.otherUnit.merge(later.withUnit)
	}
	p.otherUnit.merge(later.otherUnit)
	p.unitless.merge(later.unitless)
}

// clash returns a value that is not in the column's unit. Accounts put a currency on
// some rows only, but 0.5 beside 12% may be a half or half a percent.
func (p *numbers) clash() (other example, clashes bool) {
	other = p.otherUnit
	if p.unit == "%" {
		other.merge(p.unitless)
	}
	return other, other.found()
}

func isNumeric(t schema.Type) bool {
	return !t.Array && (integerBits[t.Kind] > 0 || t.Kind == schema.Numeric || t.Kind == schema.Float4 || t.Kind == schema.Float8)
}

// chooseMarks settles how each file's numbers are read, and so how large they are.
// Each file is judged alone, since two may come from different countries.
func (p *Plan) chooseMarks(found *findings, settled map[string]schema.Type) error {
	var names []string
	for _, name := range found.names {
		values := found.profile(name)
		t, isSettled := settled[name]
		former, _ := matchColumn(p.files.options.Former, name)
		if other, clashes := values.numbers.clash(); clashes && isNumeric(t) {
			return fmt.Errorf("%s, column %s: %s is not in the unit of %s", other.place(), name, other.text, values.numbers.withUnit)
		}
		if isNumeric(t) || !isSettled && values.isNumeric() && former.Type.Kind != schema.Text {
			names = append(names, name)
		}
	}
	for i, f := range p.files.files {
		if err := p.chooseMarksIn(f, names, found.byFile[i], p.readings[i]); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) chooseMarksIn(f *file, names []string, profiles map[string]*profile, readings map[string]reading) error {
	var inFile numbers
	for _, name := range names {
		if values := profiles[name]; values != nil {
			inFile.merge(&values.numbers)
		}
	}
	var decided decisions
	for _, name := range names {
		values := profiles[name]
		if values == nil {
			continue
		}
		own := &values.numbers
		mark, certain, err := f.chooseMark(name, own, &inFile)
		if err != nil {
			return err
		}
		if !certain && p.sampled {
			return ErrSample
		}
		m := slices.Index(marks[:], mark)
		values.extent = own.extents[m]
		r := reading{mark: mark, notation: notation{own.habits[m], own.unit}, shapes: own.shapes}
		assumed := f.options.Decimal == "" && !inFile.only[0].found() && !inFile.only[1].found()
		r.watchShapes = p.sampled && assumed && f.isTabular() && f.header.delimiter != ','
		readings[name] = r
		decided.add(name, r.describe(f.options.Decimal != "")...)
		if assumed && own.dotted.found() && own.shapes.likeThousands() {
			decided.add(name, fmt.Sprintf("the point is taken for the decimal mark; %s makes it divide thousands", f.options.Spelling.set("decimal", "comma")))
		}
	}
	p.notes.add(decided.notes(f)...)
	return nil
}

// chooseMark goes by the column's own values, then by the file's other numbers, and
// then by custom. A choice is certain if no later row can overturn it unnoticed.
func (f *file) chooseMark(name string, own, inFile *numbers) (mark DecimalMark, certain bool, err error) {
	spell := f.options.Spelling
	point, comma := own.only[0], own.only[1]
	pointInFile, commaInFile := inFile.only[0].found(), inFile.only[1].found()
	dotted, commaed := own.dotted.found(), own.commaed.found()
	switch {
	case f.options.Decimal != "":
		return f.options.Decimal, true, nil
	case point.found() && comma.found():
		return "", false, fmt.Errorf("%s, column %s: %s has a decimal comma, but %s has a decimal point; keep them as they are with %s",
			comma.place(), name, comma.text, point, spell.set("type", name+"=text"))
	case comma.found() && pointInFile && f.header.delimiter == ',' && own.unit == "" && own.habits[1] == decimalComma:
		return "", false, fmt.Errorf("%s, column %s: %s may be a list or have a decimal comma, since %s has a decimal point; keep it as it is with %s, or use %s",
			comma.place(), name, comma.text, inFile.only[0], spell.set("type", name+"=text"), spell.set("decimal", "comma"))
	case comma.found():
		return Comma, true, nil
	case point.found(), !dotted && !commaed:
		return Point, true, nil
	case pointInFile && !commaInFile:
		return Point, !commaed, nil
	case commaInFile && !pointInFile:
		return Comma, false, nil
	case dotted && commaed, commaInFile:
	case dotted && (f.header.delimiter == ',' || own.shapes&longInteger != 0):
		return Point, true, nil
	case dotted && f.header.delimiter != ';' && !own.shapes.likeThousands(): // semicolons are for those who write 1.234,5
		return Point, true, nil
	case commaed && (slices.Contains([]string{"$", "£", "¥"}, own.unit) || f.header.delimiter == ',' && own.shapes.likeThousands()):
		return Point, false, nil
	}
	either := own.dotted
	either.merge(own.commaed)
	return "", false, fmt.Errorf("%s, column %s: %s %s, or keep it as it is with %s", either.place(), name, either.text, spell.whichMark(), spell.set("type", name+"=text"))
}

func (s Spelling) whichMark() string {
	return fmt.Sprintf("looks like a number with separators, and nothing shows which is the decimal mark; say which with %s or %s", s.set("decimal", "point"), s.set("decimal", "comma"))
}

// describe says what reading numbers in this way decides.
func (r reading) describe(markGiven bool) (said []string) {
	switch {
	case markGiven:
	case r.habits&markedGroups != 0 && r.mark == Point:
		said = append(said, "commas divide thousands")
	case r.habits&markedGroups != 0:
		said = append(said, "points divide thousands, and the decimal mark is a comma")
	case r.habits&decimalComma != 0:
		said = append(said, "the decimal mark is a comma")
	}
	for _, h := range []struct {
		habit habit
		says  string
	}{
		{spacedGroups, "spaces or apostrophes divide thousands"}, {brackets, "numbers in brackets are negative"},
		{otherMinus, "−1 and 1- are negative"}, {wideDigits, "full-width digits are read as digits"},
		{dashForZero, "a dash beside the currency is 0"},
	} {
		if r.habits&h.habit != 0 {
			said = append(said, h.says)
		}
	}
	if r.unit == "%" {
		said = append(said, "the percent sign is left off, so 12% is 12")
	} else if r.unit != "" {
		said = append(said, "the currency "+r.unit+" is left off")
	}
	return said
}

// decisions gathers, for each thing that was decided about a file's values, the columns that it holds for.
type decisions struct {
	said    []string
	columns map[string][]string
}

func (d *decisions) add(column string, said ...string) {
	if d.columns == nil {
		d.columns = map[string][]string{}
	}
	for _, text := range said {
		if d.columns[text] == nil {
			d.said = append(d.said, text)
		}
		d.columns[text] = append(d.columns[text], column)
	}
}

func (d *decisions) notes(f *file) (notes []note) {
	for _, text := range d.said {
		notes = append(notes, note{text + strings.Join(d.columns[text], ","), fmt.Sprintf("%s, %s: %s", f.name, some("column", d.columns[text]), text)})
	}
	return notes
}

// shapes returns those of a column's values.
func (g *grid) shapes(column int) (s shape) {
	for row := range g.lines {
		if text, form := g.cell(row, column); form != machine {
			s |= shapeOf(text)
		}
	}
	return s
}
