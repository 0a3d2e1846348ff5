package plan

import (
	"regexp"
	"slices"

	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

// maxGlance bounds the SQL that is worth a glance.
const maxGlance = 1 << 16

// glance finds in a query's own text the columns that it names, and the
// constants that WHERE compares them with. That is enough to route a look-up
// by key, in a hundredth of the time that an export takes. It is also all that
// is known of a query that cannot be exported, for the given reason.
func glance(st Statement) *Query {
	original, tables := st.SQL.WithParams(func(i int) string { return tree.SQL(st.Args[i]) }), st.Tables
	q := &Query{sql: st.SQL, tables: st.Tables, types: types{}}
	if original.Len() > maxGlance {
		return q
	}
	tokens, err := lex(original.Fill(func(hole string) string { return "d.s." + hole }))
	if err != nil {
		return q
	}
	g := &glancer{reader: &reader{Query: q}, uses: map[schema.RelationID]*use{}, names: map[string]bool{}}
	for _, t := range tables {
		g.uses[t.ID] = &use{scan: g.newScan(t), read: map[column]bool{}}
	}
	if catchUnsupported(func() { g.walk(tokens, nil) }) != nil {
		return q
	}
	for _, u := range g.uses {
		for i, c := range StoredColumns(u.table) {
			u.read[u.cols[i]] = g.names[c.Name] || g.wholeRows || slices.ContainsFunc(g.aliases, func(alias string) bool { return g.names[alias] })
		}
	}
	q.uses = g.uses
	return q
}

type glancer struct {
	*reader
	uses map[schema.RelationID]*use
	// names holds those used for a value. An alias among them stands for a whole row.
	names   map[string]bool
	aliases []string
	// wholeRows is set if columns may be read without being named.
	wholeRows bool
}

// walk visits a list of tokens. If it is part of a FROM clause, where is the WHERE after that.
func (g *glancer) walk(e, where expr) {
	for i, t := range e {
		before, after := e[max(i-1, 0):i], e[i+1:]
		switch {
		case t.is("FROM") && !before.startsWith("DISTINCT"):
			where, g.wholeRows = whereAfter(after), g.wholeRows || len(before) == 0
		case endsFrom(t):
			where = nil
		case t.is("*") && len(e) > 1 && (before.startsWith(".") || endsStar(after)), t.is("NATURAL"), t.is("COLUMNS"):
			g.wholeRows = true
		case t.isParens() && !t.kids.isQuery():
			g.walk(t.kids, where)
		case t.kind == groupToken:
			g.walk(t.kids, nil)
		case t.isName() && !before.startsWith("AS") && !after.startsWith("."):
			g.names[t.name()] = true
		}
		if table := g.tableNamed(e[i:min(i+5, len(e))]); table != nil {
			g.scan(g.uses[table.ID], e[i+5:], where)
		}
	}
}

// endsStar reports whether what follows a star shows that it is no multiplication.
func endsStar(after expr) bool {
	return len(after) == 0 || slices.ContainsFunc([]string{"FROM", ",", "EXCLUDE", "REPLACE", "RENAME"}, after[0].is)
}

func endsFrom(t token) bool {
	return t.kind == wordToken && slices.Contains(clauseWords, t.text) && t.text != "USING" || t.is("SELECT")
}

// whereAfter returns the condition that follows a FROM clause, if it is all in one pair of parentheses.
func whereAfter(from expr) expr {
	end := slices.IndexFunc(from, endsFrom)
	if end < 0 || !from[end].is("WHERE") || slices.ContainsFunc(from[:end], func(t token) bool { return t.is("SAMPLE") }) {
		return nil
	}
	if cond := from[end+1:]; len(cond) == 1 || len(cond) > 1 && endsFrom(cond[1]) {
		return cond[:1]
	}
	return nil
}

// scan notes one use of a table, given what follows its name.
func (g *glancer) scan(u *use, rest, where expr) {
	if !rest.startsWith("AS") || len(rest) < 2 || len(rest) > 2 && rest[2].isParens() {
		u.filters, g.wholeRows = append(u.filters, nil), true
		return
	}
	alias, in := rest[1].name(), scope{}
	g.aliases = append(g.aliases, alias)
	for i, c := range StoredColumns(u.table) {
		in[alias+"."+c.Name] = u.cols[i]
	}
	var conds []expr
	for _, cond := range where.operands("AND") {
		if catchUnsupported(func() { cond = g.resolve(cond, in) }) == nil && g.comparesWithLiterals(cond) {
			conds = append(conds, cond)
		}
	}
	u.filters = append(u.filters, conds)
}

var integer = regexp.MustCompile(`^-?\d{1,18}$`)

// comparesWithLiterals recognizes column = literal and column IN (literals), of
// types that compare exactly. Both are false for NULL, so they hold of a table's
// own rows whatever outer joins lie between.
func (g *glancer) comparesWithLiterals(cond expr) bool {
	operand, value, ok := cond.cut("=")
	values := []expr{value}
	if !ok {
		operand, value, ok = cond.cut("IN")
		if !ok || len(value) != 1 || !value[0].isParens() {
			return false
		}
		values = value[0].kids.split(",")
	}
	c, ok := g.types.uncast(operand).asColumn()
	_, exact := exactScale(g.types[c])
	return ok && !slices.ContainsFunc(values, func(v expr) bool {
		literal, typ, cast := v.asCast()
		if !cast {
			literal, typ = v, "VARCHAR"
			if integer.MatchString(v.String()) {
				typ = "BIGINT"
			}
		}
		_, alsoExact := exactScale(typ)
		isLiteral := integer.MatchString(literal.String()) || len(literal) == 1 && literal[0].kind == quotedToken && !literal[0].isName()
		return !isLiteral || typ != g.types[c] && (!exact || !alsoExact)
	})
}
