package plan

import (
	"regexp"
	"slices"
	"strings"

	"hyades/internal/base/schema"
)

// scope finds the columns of a FROM clause by "alias.name".
type scope map[string]column

var joinKinds = map[string]joinKind{
	"INNER": innerJoin, "CROSS": innerJoin, "LEFT": leftJoin, "RIGHT": leftJoin, "FULL": fullJoin,
	"SEMI": semiJoin, "ANTI": antiJoin, "TYPE MARK": markJoin, "TYPE SINGLE": singleJoin,
}

// from reads a FROM clause, and adds its columns to in.
func (r *reader) from(e expr, in scope, named ctes) node {
	left, e := r.fromItem(e, in, named)
	for len(e) > 0 {
		var how string
		switch {
		case e.startsWith("JOIN", "BY") && len(e) > 2:
			how = e[2].kids.String()
			e = e[3:]
		case e[1:].startsWith("JOIN"):
			how = e[0].text
			e = e[2:]
		}
		kind, ok := joinKinds[how]
		if !ok {
			unsupported("a kind of join")
		}
		j := &join{kind: kind, left: left}
		j.right, e = r.fromItem(e, in, named)
		if e.startsWith("ON") && len(e) > 1 {
			on := r.resolve(e[1:2], in)
			j.conds = on.operands("AND")
			r.joinColumns = append(r.joinColumns, on.columns()...)
			e = e[2:]
		}
		left = j
		if g, ok := j.right.(*generator); ok && g.in == nil && !g.item.within(nil) {
			if how != "CROSS" {
				unsupported("an outer join to a function of each row")
			}
			g.in = j.left
			left = g
		}
		switch {
		case how == "RIGHT":
			j.left, j.right = j.right, j.left
		case kind == markJoin:
			j.marker = r.newColumns(1)[0]
			in[markerName] = j.marker
		}
	}
	return left
}

// fromItem reads one relation with its alias, and returns the tokens after it.
func (r *reader) fromItem(e expr, in scope, named ctes) (node, expr) {
	if len(e) > 0 && e[0].isParens() && !e[0].kids.isQuery() {
		return r.from(e[0].kids, in, named), e[1:]
	}
	item, rest, _ := e.cut("AS")
	if len(item) == 0 || len(rest) < 2 || !rest[1].isParens() {
		unsupported("a kind of FROM item")
	}
	names := rest[1].kids.split(",")
	var b branch
	switch table := r.tableNamed(item); {
	case item[0].isParens():
		b = r.query(item, named)
	case table != nil:
		s := r.newScan(table)
		b = branch{s, s.cols}
		r.scans = append(r.scans, s)
	case len(item) == 1 && named[item[0].name()] != nil:
		b = named[item[0].name()](len(names))
	case slices.ContainsFunc(item, token.isParens):
		cols := r.newColumns(len(names))
		b = branch{&generator{item: r.resolve(item, in), cols: cols, rows: guessedRows}, cols}
	default:
		unsupported("a kind of FROM item")
	}
	if len(names) > len(b.cols) {
		unsupported("a column that only the engine has")
	}
	in.add(rest[0], names, b.cols)
	return b.node, rest[2:]
}

func (s scope) add(alias token, names []expr, cols []column) {
	for i, name := range names {
		if len(name) == 0 {
			unsupported("a kind of alias")
		}
		s[alias.name()+"."+name[0].name()] = cols[i]
	}
}

// tableNamed recognizes database.schema.table.
func (r *reader) tableNamed(e expr) *schema.Table {
	if len(e) == 5 && e[1].is(".") && e[3].is(".") {
		for _, t := range r.tables {
			if t.ID.Placeholder() == e[4].name() {
				return t
			}
		}
	}
	return nil
}

func (r *reader) newScan(t *schema.Table) *scan {
	stored := StoredColumns(t)
	s := &scan{table: t, cols: r.newColumns(len(stored))}
	for i, c := range stored {
		r.types[s.cols[i]] = c.Type
	}
	return s
}

var (
	generatedAlias = regexp.MustCompile(`^r\d+$`)
	numeral        = regexp.MustCompile(`^-?\d[\d.e+-]*$`)
)

// resolve finds the columns and the calls in an expression.
func (r *reader) resolve(e expr, in scope) expr {
	out := make(expr, 0, len(e))
	for len(e) > 0 {
		t, n := e[0], 1
		switch {
		case t.kind == groupToken:
			if t.kids.isQuery() {
				unsupported("a subquery in LIMIT or in a function's arguments")
			}
			t.kids = r.resolve(t.kids, in)
		case t.is("EXPORT_STATE") || t.is("WITHIN"):
			unsupported("a kind of aggregate")
		case t.isName():
			for n+1 < len(e) && e[n].is(".") && e[n+1].isName() {
				n += 2
			}
			if n < len(e) && e[n].isParens() && !e[n].spaced {
				t, n = r.resolveCall(e, n, in)
			} else {
				t, n = resolveName(e, in)
			}
		case t.kind == quotedToken:
			if _, ok := r.standInFor(t); ok {
				r.unmatchedStandIns++
			}
		}
		out = append(out, t)
		e = e[n:]
	}
	return out
}

func resolveName(e expr, in scope) (token, int) {
	name, n := e[0].name(), 1
	if len(e) > 2 && e[1].is(".") {
		name += "." + e[2].name()
		n = 3
	}
	if c, ok := in[name]; ok {
		return token{kind: columnToken, column: c, spaced: e[0].spaced}, n
	}
	if n == 3 && generatedAlias.MatchString(e[0].text) || name == markerName {
		unsupported("a correlation that the engine kept")
	}
	return e[0], 1
}

// resolveCall reads the call whose arguments are e[n], and returns its length.
func (r *reader) resolveCall(e expr, n int, in scope) (token, int) {
	c := &call{name: e[n-1].name()}
	t := token{kind: callToken, spaced: e[0].spaced, text: e[:n].String(), kids: r.resolve(e[n:n+1], in)[0].kids, call: c}
	n++
	if e[n:].startsWith("FILTER") && n+1 < len(e) {
		c.filter = r.resolve(e[n+1].kids, in)
		n += 2
	}
	if e[n:].startsWith("OVER") && n+1 < len(e) {
		c.window = true
		c.over = r.resolve(e[n+1].kids, in)
		n += 2
	}
	c.aggregate = !c.window && (r.functions.aggregate[c.name] || c.name == "GROUPING")
	c.volatile = r.functions.volatile[c.name]
	r.volatile = r.volatile || c.volatile
	if param, ok := r.asParam(t); ok {
		r.unmatchedStandIns--
		return param, n
	}
	// A float's digits would be read as a decimal first, which can round twice.
	operand, typ, _ := (expr{t}).asCast()
	if (typ == "DOUBLE" || typ == "FLOAT") && len(operand) > 0 && len(operand) < 8 && operand[0].kids == nil {
		if digits := operand.String(); numeral.MatchString(digits) && strings.Contains(digits, ".") {
			t.kids = slices.Concat(expr{{kind: quotedToken, text: "'" + digits + "'"}}, t.kids[len(operand):])
		}
	}
	return t, n
}
