package plan

import (
	"slices"
	"strconv"
	"strings"
)

// column names a value throughout one query. A column keeps its number as it
// passes through subqueries, so SQL can be put together again without aliases.
type column int

func (c column) String() string { return "v_" + strconv.Itoa(int(c)) }

func (c column) sql() expr { return expr{{kind: columnToken, column: c}} }

// has reports whether any token of e, at any depth, matches.
func (e expr) has(match func(token) bool) bool {
	return slices.ContainsFunc(e, func(t token) bool {
		return match(t) || t.kids.has(match) || t.call != nil && (t.call.filter.has(match) || t.call.over.has(match))
	})
}

func (e expr) columns() []column {
	var cols []column
	e.has(func(t token) bool {
		if t.kind == columnToken {
			cols = append(cols, t.column)
		}
		return false
	})
	return cols
}

// renamed returns e, which has no aggregate or window, with each of the columns from replaced by its like in to.
func (e expr) renamed(from, to []column) expr {
	e = slices.Clone(e)
	for i, t := range e {
		e[i].kids = t.kids.renamed(from, to)
		if t.kind == columnToken {
			e[i].column = to[slices.Index(from, t.column)]
		}
	}
	return e
}

// within reports whether e reads no column but the given ones.
func (e expr) within(cols []column) bool {
	return !e.has(func(t token) bool { return t.kind == columnToken && !slices.Contains(cols, t.column) })
}

func (e expr) volatile() bool {
	return e.has(func(t token) bool { return t.call != nil && t.call.volatile })
}

func (e expr) constant() bool { return e.within(nil) && !e.volatile() }

func (e expr) calls(name string) bool {
	return e.has(func(t token) bool { return t.call != nil && t.call.name == name })
}

// bare removes enclosing parentheses.
func (e expr) bare() expr {
	for len(e) == 1 && e[0].isParens() && e[0].kids.index(",") < 0 {
		e = e[0].kids
	}
	return e
}

func (e expr) asColumn() (column, bool) {
	e = e.bare()
	if len(e) == 1 && e[0].kind == columnToken {
		return e[0].column, true
	}
	return 0, false
}

// operands splits e at a top-level AND or OR. Anything else is one operand.
func (e expr) operands(operator string) []expr {
	e = e.bare()
	if e.index(operator) < 0 || e.index("BETWEEN") >= 0 || operator == "AND" && e.index("OR") >= 0 {
		return []expr{e}
	}
	var list []expr
	for _, part := range e.split(operator) {
		list = append(list, part.operands(operator)...)
	}
	return list
}

// equality is a = b, or a IS NOT DISTINCT FROM b.
type equality struct {
	a, b       expr
	nullsMatch bool
}

func (e expr) asEquality() (equality, bool) {
	e = e.bare()
	if e.startsWith("NOT") || e.index("AND") >= 0 || e.index("OR") >= 0 || e.has(func(t token) bool { return t.is("COLLATE") }) {
		return equality{}, false
	}
	if a, b, ok := e.cut("="); ok {
		return equality{a: a, b: b}, true
	}
	a, b, ok := e.cut("IS", "NOT", "DISTINCT", "FROM")
	return equality{a, b, true}, ok
}

// asCast takes CAST(operand AS type) apart. The type has no spaces.
func (e expr) asCast() (operand expr, typ string, ok bool) {
	e = e.bare()
	if len(e) != 1 || e[0].call == nil || e[0].call.name != "CAST" {
		return nil, "", false
	}
	operand, target, ok := e[0].kids.cut("AS")
	return operand, strings.ReplaceAll(target.String(), " ", ""), ok
}

// types holds the engine types of the columns for which they are known.
type types map[column]string

func (ts types) of(e expr) string {
	if c, ok := e.asColumn(); ok {
		return ts[c]
	}
	_, typ, _ := e.asCast()
	return typ
}

// exactScale returns the digits after the point of an integer or decimal type.
func exactScale(typ string) (int, bool) {
	switch typ {
	case "SMALLINT", "INTEGER", "BIGINT", "HUGEINT":
		return 0, true
	}
	inside, ok := strings.CutPrefix(typ, "DECIMAL(")
	_, scale, _ := strings.Cut(inside, ",")
	n, err := strconv.Atoi(strings.TrimSuffix(scale, ")"))
	return n, ok && err == nil
}

// uncast removes the casts that change no value, and so no zone either.
func (ts types) uncast(e expr) expr {
	for {
		operand, to, ok := e.asCast()
		if !ok {
			return e.bare()
		}
		from := ts.of(operand)
		fromScale, fromExact := exactScale(from)
		toScale, toExact := exactScale(to)
		if widens := fromExact && toExact && toScale >= fromScale; !widens && from != to {
			return e.bare()
		}
		e = operand
	}
}

// mayRaise reports whether some row could make e fail. It errs towards yes.
func (ts types) mayRaise(e expr) bool {
	return e.has(func(t token) bool {
		if t.call == nil || (expr{t}).constant() {
			return false
		}
		_, plain := ts.uncast(expr{t}).asColumn()
		return !plain
	})
}
