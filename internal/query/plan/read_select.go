package plan

import (
	"slices"
	"strconv"

	"hyades/internal/base/lists"
)

var clauseWords = []string{"FROM", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "OFFSET", "USING", "QUALIFY", "WINDOW", "UNION", "EXCEPT", "INTERSECT"}

// clauses splits what follows SELECT by keyword. The select list is under "SELECT".
func clauses(e expr) map[string]expr {
	found := map[string]expr{}
	name, start := "SELECT", 0
	for i, t := range e {
		if slices.Contains(clauseWords, t.text) {
			found[name] = e[start:i]
			name = t.text
			start = i + 1
			if e[start:].startsWith("BY") {
				start++
			}
		}
	}
	found[name] = e[start:]
	return found
}

// selection reads a SELECT into a stack of nodes, one for each of its clauses.
func (r *reader) selection(e expr, named ctes) branch {
	parts := clauses(e)
	if parts["USING"] != nil {
		unsupported("sampling")
	}
	for _, name := range []string{"QUALIFY", "WINDOW", "UNION", "EXCEPT", "INTERSECT"} {
		if parts[name] != nil {
			unsupported("a form of %s", name)
		}
	}
	s := &stack{reader: r}
	in := scope{}
	if from := parts["FROM"]; from != nil {
		s.top = r.from(from, in, named)
	} else {
		s.top = &generator{item: word("(VALUES (true))").sql(), cols: r.newColumns(1), rows: 1}
	}
	list := func(e expr) []expr { return r.resolve(e, in).split(",") }
	s.filter(r.resolve(parts["WHERE"], in))
	if group := parts["GROUP"]; group.startsWith("GROUPING", "SETS") {
		s.separateKeys(group, in)
	}

	items, on := parts["SELECT"], []expr(nil)
	if items.startsWith("DISTINCT", "ON") && len(items) > 2 {
		on = list(items[2].kids)
		items = items[3:]
	} else if items.startsWith("DISTINCT") {
		unsupported("a form of DISTINCT")
	}
	outputs := list(items)
	for i := range outputs {
		outputs[i], _, _ = outputs[i].cut("AS")
	}
	sorted, directions := sortKeys(list(parts["ORDER"]))

	// The clauses after GROUP BY share its aggregates, so they are rewritten together.
	all := slices.Concat(outputs, on, sorted, []expr{r.resolve(parts["HAVING"], in)})
	s.aggregate(r.resolve(parts["GROUP"], in), parts["GROUP"] != nil, all)
	s.filter(all[len(all)-1])
	all = all[:len(all)-1]
	s.windows(all)
	cols := s.project(all)

	out, keys := cols[:len(outputs):len(outputs)], cols[len(outputs):len(outputs)+len(on)]
	var by []expr
	for i, c := range cols[len(outputs)+len(on):] {
		by = append(by, append(c.sql(), directions[i]...))
	}
	s.distinct(keys, cols, by)
	s.order(by, rowCount(parts["LIMIT"]), rowCount(parts["OFFSET"]))
	return branch{s.top, out}
}

// sortKeys parts the items of ORDER BY from their collations and directions.
func sortKeys(items []expr) (keys, directions []expr) {
	for _, item := range items {
		end := slices.IndexFunc(item, func(t token) bool { return t.is("COLLATE") || t.is("ASC") || t.is("DESC") })
		if end < 0 || item[:end].within(nil) && len(item[:end]) == 1 && item[0].call == nil {
			unsupported("a form of ORDER BY")
		}
		keys = append(keys, item[:end])
		directions = append(directions, item[end:])
	}
	return keys, directions
}

// rowCount reads CAST(n AS BIGINT), the constant of a LIMIT or an OFFSET. Without one it returns -1.
func rowCount(e expr) int64 {
	if e == nil {
		return -1
	}
	if len(e) == 2 && e[0].is("CAST") {
		e, _, _ = e[1].kids.cut("AS")
	}
	if e.startsWith("NULL") {
		return -1
	}
	n, err := strconv.ParseInt(e.String(), 10, 62) // two of them add up without overflow
	if err != nil || n < 0 {
		unsupported("a LIMIT or OFFSET that is not a small constant")
	}
	return n
}

// stack builds the nodes of one SELECT, from the bottom.
type stack struct {
	*reader
	top node
}

func (s *stack) filter(cond expr) {
	if len(cond) == 0 {
		return
	}
	f := &filter{s.top, cond.operands("AND")}
	if below := scanBelow(s.top); below != nil {
		for _, c := range f.conds {
			if c.within(below.cols) && !c.volatile() {
				below.conds = append(below.conds, c)
			}
		}
	}
	s.top = f
}

// scanBelow returns the scan whose rows reach n one by one, if there is one.
func scanBelow(n node) *scan {
	switch n := n.(type) {
	case *scan:
		return n
	case *filter:
		return scanBelow(n.in)
	case *project:
		return scanBelow(n.in)
	}
	return nil
}

// define returns the column for e among defs, adding one if need be.
func (s *stack) define(defs *[]def, known map[string]column, e expr) column {
	if c, ok := e.asColumn(); ok {
		return c
	}
	text := e.String()
	c, ok := known[text]
	if !ok || e.volatile() {
		c = s.newColumns(1)[0]
		known[text] = c
		s.types[c] = s.types.of(e)
		*defs = append(*defs, def{c, e})
	}
	return c
}

func (s *stack) project(exprs []expr) []column {
	var defs []def
	known := map[string]column{}
	cols := make([]column, len(exprs))
	for i, e := range exprs {
		cols[i] = s.define(&defs, known, e)
	}
	if defs != nil {
		s.top = &project{s.top, defs}
	}
	return cols
}

// extract replaces the matching calls in exprs by columns, and returns their definitions.
func (s *stack) extract(exprs []expr, match func(*call) bool) []def {
	var defs []def
	known := map[string]column{}
	var walk func(expr) expr
	walk = func(e expr) expr {
		e = slices.Clone(e)
		for i, t := range e {
			switch {
			case t.call != nil && match(t.call):
				e[i] = token{kind: columnToken, column: s.define(&defs, known, expr{t}), spaced: t.spaced}
			case t.call != nil && t.call.window:
				c := *t.call
				c.filter = walk(c.filter)
				c.over = walk(c.over)
				e[i].call = &c
				e[i].kids = walk(t.kids)
			default:
				e[i].kids = walk(t.kids)
			}
		}
		return e
	}
	for i, e := range exprs {
		exprs[i] = walk(e)
	}
	return defs
}

// separateKeys gives each key of some grouping sets a column of its own. Two
// that have the same value in every row still differ in a set that has only one.
func (s *stack) separateKeys(sets expr, in scope) {
	var copies []def
	names := map[column]string{}
	var walk func(expr)
	walk = func(e expr) {
		for i, t := range e {
			walk(t.kids)
			if !t.is(".") {
				continue
			}
			if i == 0 || i == len(e)-1 {
				unsupported("a form of GROUP BY")
			}
			name := e[i-1].name() + "." + e[i+1].name()
			key := in[name]
			if other, ok := names[key]; ok && other != name {
				in[name] = s.copyColumns([]column{key})[0]
				copies = append(copies, def{in[name], key.sql()})
			}
			names[in[name]] = name
		}
	}
	walk(sets)
	if copies != nil {
		s.top = &project{s.top, copies}
	}
}

func (s *stack) aggregate(group expr, grouped bool, exprs []expr) {
	a := &aggregate{in: s.top, defs: s.extract(exprs, func(c *call) bool { return c.aggregate })}
	if !grouped && a.defs == nil {
		return
	}
	if group.startsWith("GROUPING", "SETS") {
		a.sets = group
	}
	if group.has(func(t token) bool {
		return t.kind == callToken || t.is("CASE") || t.is("IS") || t.is("NOT") || t.kind == symbolToken && !t.is(",")
	}) {
		unsupported("a form of GROUP BY")
	}
	a.keys = lists.Unique(group.columns())
	available := append(columnsOf(a.defs), a.keys...)
	for _, e := range exprs {
		if !e.within(available) {
			unsupported("a form of GROUP BY")
		}
	}
	s.top = a
}

func (s *stack) windows(exprs []expr) {
	byPartition := map[string]*window{}
	for _, d := range s.extract(exprs, func(c *call) bool { return c.window }) {
		var partition expr
		if over := d.expr[0].call.over; over.startsWith("PARTITION", "BY") {
			partition = over[2:]
			for _, word := range []string{"ORDER", "ROWS", "RANGE", "GROUPS"} {
				partition, _, _ = partition.cut(word)
			}
		}
		w := byPartition[partition.String()]
		if w == nil {
			w = &window{in: s.top, partition: partition.split(",")}
			byPartition[partition.String()] = w
			s.top = w
		}
		w.defs = append(w.defs, d)
	}
}

func (s *stack) distinct(keys, all []column, by []expr) {
	switch {
	case len(keys) == 0:
	case slices.ContainsFunc(all, func(c column) bool { return !slices.Contains(keys, c) }):
		s.top = &firstOfEach{s.top, lists.Unique(keys), by}
	default:
		s.top = &aggregate{in: s.top, keys: lists.Unique(keys)}
	}
}

func (s *stack) order(by []expr, limit, offset int64) {
	if by == nil && limit < 0 && offset < 0 {
		return
	}
	// A sort that is sorted again does nothing, and one that is only cut is a top-N.
	if inner, ok := s.top.(*order); ok && inner.by != nil && inner.limit < 0 && inner.offset == 0 {
		s.top = inner.in
		if by == nil {
			by = inner.by
		}
	}
	s.top = &order{s.top, by, limit, max(offset, 0)}
}

func columnsOf(defs []def) []column {
	return lists.Map(defs, func(d def) column { return d.column })
}
