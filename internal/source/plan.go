package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"hyades/internal/lists"
	"hyades/internal/schema"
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
	// orders holds, for each file and column name, the order that its dates showed.
	orders  []map[string]DateOrder
	sampled bool // some rows were not looked at
	notes   []string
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
func (p *Plan) Notes() []string { return p.notes }

// Plan matches the files' columns by name to those of table or, if table is nil, chooses their types.
func (s *Files) Plan(ctx context.Context, table []schema.Field, depth Depth) (*Plan, error) {
	if err := s.checkHeaders(); err != nil {
		return nil, err
	}
	settled := s.settledTypes(table)
	found, err := s.survey(ctx, settled, depth)
	if err != nil {
		return nil, err
	}
	p := &Plan{files: s, sampled: found.sampled}
	if err = p.chooseColumns(found, table, settled); err == nil {
		err = p.chooseOrders(found)
	}
	if err == nil && table == nil {
		err = p.checkHeaderIsNotData()
	}
	if _, final := errors.AsType[headerError](err); err != nil && p.sampled && !final {
		return s.Plan(ctx, table, AllRows) // later rows may settle it
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// checkHeaders refuses files that do not belong together, such as a stray match of a wildcard.
func (s *Files) checkHeaders() error {
	var first *file
	for _, f := range s.files {
		if f.header.names == nil {
			continue
		}
		if first == nil {
			first = f
		}
		for _, pair := range [][2]*file{{f, first}, {first, f}} {
			for _, name := range pair[0].header.names {
				if name != "" && !s.options.ignores(name) && !slices.Contains(pair[1].header.names, name) {
					return fmt.Errorf("%s has a column %q, and %s does not; load them separately, or use --ignore %s", pair[0].name, name, pair[1].name, shellWord(name))
				}
			}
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
	for _, name := range s.files[0].header.names {
		if t := s.declaredType(name); t.Kind != "" {
			types[name] = t
		}
	}
	for name, t := range s.options.Types {
		types[columnName(name)] = t
	}
	return types
}

var integerBits = map[schema.Kind]int{schema.Int2: 16, schema.Int4: 32, schema.Int8: 64}

// declaredType returns the type on which the files' own schemas agree, or a zero type.
func (s *Files) declaredType(name string) (agreed schema.Type) {
	conflict := false
	for _, f := range s.files {
		var t schema.Type
		if i := slices.Index(f.header.names, name); i >= 0 && f.header.types != nil {
			t = f.header.types[i]
		}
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
			return fmt.Errorf("--type names the column %q, but the files have only %s", name, strings.Join(found.names, ", "))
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
			if c.Field, ok = matchColumn(table, name); !ok {
				return p.unknown(found, table, name)
			}
		} else if c.Type, ok = settled[name]; !ok {
			values := found.profile(name)
			var err error
			if c.Type, err = values.choose(name); err != nil {
				return err
			}
			c.inferred, c.unsettled = true, values.unsettled()
			if former, ok := matchColumn(p.files.options.Former, name); ok && (c.unsettled || holds(former.Type, c.Type, values)) {
				c.Type, c.unsettled = former.Type, false
			} else {
				p.explain(c, values)
			}
		}
		p.columns = append(p.columns, c)
	}
	return nil
}

// holds reports whether a column's former type keeps the values as well as the one that they would be given.
func holds(former, chosen schema.Type, values *profile) bool {
	number := values.seen.within(missing, integer, decimal)
	switch former.Kind {
	case schema.Text:
		return chosen.Kind != schema.JSONB
	case schema.Float8:
		return number && !values.notDouble
	case schema.Numeric:
		return number && values.scale <= former.Scale && values.whole <= former.Precision-former.Scale
	}
	return former.Kind == schema.Timestamp && chosen.Kind == schema.Date
}

func (p *Plan) unknown(found *findings, table []schema.Field, name string) error {
	f := p.files.files[slices.IndexFunc(found.byFile, func(profiles map[string]*profile) bool { return profiles[name] != nil })]
	names := lists.Map(table, func(field schema.Field) string { return field.Name })
	hint := "leave it out with --ignore " + shellWord(name)
	if f.header.line > 0 {
		hint += ", or name the columns of a file without a header with --columns"
	}
	return headerError{fmt.Errorf("%s: the table has no column %q (it has %s); %s", f.name, name, strings.Join(names, ", "), hint)}
}

func (p *Plan) explain(c column, values *profile) {
	if c.Type.Kind != schema.Text {
		return
	}
	if why := values.whyText(); why != "" {
		p.notes = append(p.notes, fmt.Sprintf("column %s is text, because %s", c.Name, why))
	}
	if values.marker.file != nil {
		p.notes = append(p.notes, fmt.Sprintf("column %s is text, so %s stays as it is; --null would make it NULL", c.Name, values.marker))
	}
}

func hasDate(t schema.Type) bool {
	return !t.Array && (t.Kind == schema.Date || t.Kind == schema.Timestamp || t.Kind == schema.TimestampTZ)
}

// chooseOrders judges each file alone, since two may come from different countries.
func (p *Plan) chooseOrders(found *findings) error {
	for _, profiles := range found.byFile {
		orders := map[string]DateOrder{}
		p.orders = append(p.orders, orders)
		for _, c := range p.columns {
			orders[c.key] = p.files.options.DateOrder
			if values := profiles[c.key]; values != nil && hasDate(c.Type) && orders[c.key] == "" {
				var err error
				if orders[c.key], err = values.dateOrder(c.Name); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// checkHeaderIsNotData keeps the first row of a file without a header from being lost as column names.
func (p *Plan) checkHeaderIsNotData() error {
	f := p.files.files[0]
	if f.header.line == 0 || f.options.Header {
		return nil
	}
	suspect := ""
	for _, c := range p.columns {
		i := slices.Index(f.header.names, c.key)
		if i < 0 || !converted(c.Type) {
			continue
		}
		switch text := bytes.TrimSpace([]byte(f.header.raw[i])); new(profile).classify(f, 0, text, bare) {
		case prose, code:
			return nil
		case missing:
		default:
			suspect = excerpt(text)
		}
	}
	if suspect == "" {
		return nil
	}
	return headerError{fmt.Errorf("%s: this looks like data, not a header (%s); name the columns with --columns, or insist with --header", f.at(f.header.line), suspect)}
}
