package datafile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
)

// ErrSample means that a plan made from a sample does not suit later rows. Plan
// again from all of them, and start over.
var ErrSample = errors.New("the first rows are not typical of the rest")

// Depth is how much of the files a plan looks at.
type Depth bool

const (
	// Sample looks at the start of each file. Reading under such a plan gives
	// either what a plan from all rows would give, or ErrSample.
	Sample Depth = false
	// AllRows costs a pass over the files.
	AllRows Depth = true
)

// Plan says which columns the files fill, and how their values are read.
type Plan struct {
	files   *Files
	columns []column
	// readings holds, for each file, how its columns of numbers and dates are written.
	readings []map[string]reading
	sampled  bool // some rows were not looked at
	// rowNotes says what is left out, and notes how the rest is read.
	rowNotes, notes notebook
}

// reading is how the values of a column are written in one file, as far as the survey saw.
// In a sampled plan, a value that is written otherwise is a reason to plan again.
type reading struct {
	mark DecimalMark
	notation
	// watchShapes says that the mark is assumed, and that a new shape would put it in doubt.
	watchShapes bool
	shapes      shape

	order      DateOrder
	shortYears bool
}

type column struct {
	schema.Field
	key string // its name in the files
	// inferred means that the type was chosen from the values, so that one which
	// would have led to another choice is a misfit.
	inferred  bool
	unsettled bool // inferred from no values at all
}

// Fields returns the columns that the files fill: those of a new table, or some of an existing one's.
func (p *Plan) Fields() []schema.Field {
	return lists.Map(p.columns, func(c column) schema.Field { return c.Field })
}

// Notes returns what the user should know about how the values were taken. It
// is complete once a reader has reached the end.
func (p *Plan) Notes() []string { return append(p.rowNotes.texts(), p.notes.texts()...) }

// Plan matches the files' columns by name to those of table or, if table is nil, chooses their types.
func (s *Files) Plan(ctx context.Context, table []schema.Field, depth Depth) (*Plan, error) {
	p := &Plan{files: s}
	p.rowNotes.add(s.notes...)
	for _, f := range s.files {
		p.rowNotes.add(f.header.notes...)
		p.notes.add(f.matchPartitions(table)...)
		p.readings = append(p.readings, map[string]reading{})
	}
	if err := p.compareHeaders(table == nil); err != nil {
		return nil, err
	}
	settled := s.settledTypes(table)
	found, err := s.survey(ctx, settled, depth)
	if err != nil {
		return nil, err
	}
	p.sampled = found.sampled
	err = p.chooseMarks(found, settled)
	if err == nil {
		err = p.chooseColumns(found, table, settled)
	}
	for _, f := range s.files {
		if err == nil && table == nil {
			err = p.checkHeaderIsNotData(f)
		}
	}
	if err == nil {
		err = p.chooseOrders(found)
	}
	if _, final := errors.AsType[headerError](err); err != nil && p.sampled && !final {
		return s.Plan(ctx, table, AllRows) // later rows may settle it
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// compareHeaders notes the columns that some files lack. For a new table it refuses
// files that do not belong together, such as a stray match of a wildcard: one that
// shares less than half of its columns, or of those before it, with the files before it.
func (p *Plan) compareHeaders(newTable bool) error {
	s := p.files
	var all []string
	var first *file
	known, byFile := map[string]bool{}, map[*file]map[string]bool{}
	for _, f := range s.files {
		own, shared, before := map[string]bool{}, 0, len(all)
		for _, name := range f.columnNames() {
			if name == "" || s.options.ignores(name) {
				continue
			}
			own[name] = true
			if known[name] {
				shared++
			} else {
				known[name] = true
				all = append(all, name)
			}
		}
		if len(own) == 0 {
			continue
		}
		if newTable && 2*shared < min(len(own), before) {
			return fmt.Errorf("%s has the %s, which %s lacks, and too little in common with it to be the same table; load them separately, or leave columns out with %s",
				f.name, some("column", all[before:]), first.name, s.options.Spelling.name("ignore"))
		}
		first = cmp.Or(first, f)
		byFile[f] = own
	}
	for _, f := range s.files {
		own := byFile[f]
		if own != nil && len(own) < len(all) {
			lacking := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return own[name] })
			p.notes.add(f.noteAt(0, "lacking", "it lacks the %s of other files, so its rows have NULL there", some("column", lacking)))
		}
	}
	return nil
}

// settledTypes returns the types that do not depend on the values, by name in the files.
func (s *Files) settledTypes(table []schema.Field) map[string]schema.Type {
	types := map[string]schema.Type{}
	if table != nil {
		for _, field := range table {
			match, _ := matchColumn(table, columnName(field.Name))
			types[columnName(field.Name)] = match.Type
		}
		return types
	}
	seen := map[string]bool{}
	for _, f := range s.files {
		for _, name := range f.header.names {
			if seen[name] {
				continue
			}
			seen[name] = true
			if t := s.agreedType(name); t.Kind != "" {
				types[name] = t
			}
		}
	}
	for name, t := range s.options.Types {
		types[columnName(name)] = t
	}
	return types
}

var integerBits = map[schema.Kind]int{schema.Int2: 16, schema.Int4: 32, schema.Int8: 64}

// agreedType returns the type on which the files' own schemas agree, or a zero type.
func (s *Files) agreedType(name string) (agreed schema.Type) {
	conflict := false
	for _, f := range s.files {
		if names := f.columnNames(); names != nil && !slices.Contains(names, name) {
			continue
		}
		t := f.declaredType(name)
		switch {
		case t == schema.Of(schema.Text):
			return t
		case t.Kind == "":
			conflict = true
		case agreed.Kind == "" || t == agreed:
			agreed = t
		case integerBits[t.Kind] == 0 || integerBits[agreed.Kind] == 0 || t.Array != agreed.Array:
			conflict = true
		case integerBits[t.Kind] > integerBits[agreed.Kind]:
			agreed = t
		}
	}
	if conflict {
		return schema.Type{}
	}
	return agreed
}

// headerError is a fault of a header, which no later row can mend.
type headerError struct{ error }

func matchColumn(table []schema.Field, key string) (schema.Field, bool) {
	i := slices.IndexFunc(table, func(f schema.Field) bool { return f.Name == key })
	if i < 0 {
		i = slices.IndexFunc(table, func(f schema.Field) bool { return columnName(f.Name) == key })
	}
	if i < 0 {
		return schema.Field{}, false
	}
	return table[i], true
}

func (p *Plan) chooseColumns(found *findings, table []schema.Field, settled map[string]schema.Type) error {
	for _, name := range slices.Sorted(maps.Keys(p.files.options.Types)) {
		if !slices.Contains(found.names, columnName(name)) {
			return fmt.Errorf("%s names the column %q, but the files have only %s", p.files.options.Spelling.name("type"), name, strings.Join(found.names, ", "))
		}
	}
	if len(found.names) == 0 {
		return fmt.Errorf("%s: the file is empty: it names no columns", p.files.files[0].name)
	}
	for _, name := range found.names {
		c := column{Field: schema.Field{Name: name}, key: name}
		_, ok := settled[name]
		if !ok && name == indexColumn && found.profile(name).seen == 0 && len(found.names) > 1 {
			continue // a margin to the left of the data
		}
		if table != nil {
			c.Field, ok = matchColumn(table, name)
			if !ok {
				return p.unknown(found, table, name)
			}
		} else {
			c.Type, ok = settled[name]
			if !ok {
				values := found.profile(name)
				c.Type, c.inferred, c.unsettled = values.choose(), true, values.unsettled()
				if former, ok := matchColumn(p.files.options.Former, name); ok && (c.unsettled || holds(former.Type, c.Type, values)) {
					c.Type, c.unsettled = former.Type, false
					if c.Type.BareNumeric() {
						c.Type = schema.Of(schema.Numeric) // without how the old rows were stored
					}
				} else {
					p.explain(c, values)
				}
			}
		}
		p.columns = append(p.columns, c)
	}
	return nil
}

// holds reports whether a column's former type keeps the values as well as the one that they would be given.
func holds(former, chosen schema.Type, values *profile) bool {
	number, size := values.isNumeric() && !values.seen.has(special), values.extent
	switch former.Kind {
	case schema.Text:
		return chosen.Kind != schema.JSONB
	case schema.Float8:
		return number && !size.notDouble
	case schema.Numeric:
		return number && (former.BareNumeric() || size.scale <= former.Scale && size.whole <= former.Precision-former.Scale)
	}
	return former.Kind == schema.Timestamp && chosen.Kind == schema.Date
}

func (p *Plan) unknown(found *findings, table []schema.Field, name string) error {
	f := p.files.files[slices.IndexFunc(found.byFile, func(profiles map[string]*profile) bool { return profiles[name] != nil })]
	names := lists.Map(table, func(field schema.Field) string { return field.Name })
	spell := p.files.options.Spelling
	hint := "leave it out with " + spell.set("ignore", name)
	if f.header.line > 0 {
		hint += ", or name the columns of a file without a header with " + spell.name("columns")
	}
	return headerError{fmt.Errorf("%s: the table has no column %q (it has %s); %s", f.name, name, strings.Join(names, ", "), hint)}
}

// Dates that have lost their format in a spreadsheet, from 1954 to 2064, and the names of columns that may hold them.
var (
	serialDay = regexp.MustCompile(`^"[2-5]\d{4}(\.\d+)?"$`)
	dateName  = regexp.MustCompile(`(^|[ _])(date|day|datum|fecha|timestamp)([ _]|$)|[ _](at|on)$`)
)

func (p *Plan) explain(c column, values *profile) {
	if first := values.first[quantity]; isNumeric(c.Type) && values.extent.whole == 5 && dateName.MatchString(c.Name) && serialDay.MatchString(first.text) {
		p.notes.addText("column %s is a number; if %s is a spreadsheet's count of days, add it to the date 1899-12-30", c.Name, first)
	}
	if c.Type.Kind != schema.Text {
		return
	}
	spell := p.files.options.Spelling
	if why := values.whyText(spell); why != "" {
		p.notes.addText("column %s is text, because %s", c.Name, why)
	}
	if values.marker.found() {
		p.notes.addText("column %s is text, so %s stays as it is; %s would make it NULL", c.Name, values.marker, spell.name("null"))
	}
}

// checkHeaderIsNotData keeps the first row of a file without a header from being lost as column names.
func (p *Plan) checkHeaderIsNotData(f *file) error {
	if f.header.line == 0 || f.options.Header || f.header.series {
		return nil
	}
	suspect := ""
	for _, c := range p.columns {
		i := slices.Index(f.header.names, c.key)
		if i < 0 || i >= len(f.header.raw) || !converted(c.Type) && !isNumeric(c.Type) {
			continue
		}
		switch text := bytes.TrimSpace([]byte(f.header.raw[i])); new(profile).classify(f, 0, text, bare) {
		case prose, code, measure:
			return nil
		case missing:
		default:
			suspect = excerpt(text)
		}
	}
	if suspect == "" {
		return nil
	}
	return headerError{fmt.Errorf("%s: this looks like data, not a header (%s); name the columns with %s, or insist with %s",
		f.at(f.header.line), suspect, f.options.Spelling.name("columns"), f.options.Spelling.set("header", ""))}
}
