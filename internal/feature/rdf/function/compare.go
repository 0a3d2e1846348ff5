package function

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"strings"

	"hyades/internal/feature/rdf/term"
)

func init() {
	maps.Copy(strict, map[string]func([]term.Term) term.Term{
		"!":        unary(func(t term.Term) term.Term { return not(truth(t)) }),
		"=":        binary(equal),
		"!=":       binary(func(a, b term.Term) term.Term { return not(equal(a, b)) }),
		"SAMETERM": binary(func(a, b term.Term) term.Term { return term.Bool(sameTerm(a, b)) }),
	})
	for op, accepted := range map[string][2]order{"<": {less, less}, "<=": {less, same}, ">": {greater, greater}, ">=": {greater, same}} {
		strict[op] = binary(func(a, b term.Term) term.Term {
			o := compare(a, b)
			return when(o != unrelated, term.Bool(o == accepted[0] || o == accepted[1]))
		})
	}
}

func not(t term.Term) term.Term { return when(t != "", term.Bool(t == term.False)) }

func booleanOf(t term.Term) (value, ok bool) {
	text := t.Value()
	value = text == "true" || text == "1"
	return value, t.SchemaType() == "boolean" && (value || text == "false" || text == "0")
}

// truth is the effective boolean value.
func truth(t term.Term) term.Term {
	if t.SchemaType() == "boolean" {
		value, _ := booleanOf(t)
		return term.Bool(value)
	} else if _, numeric := numericTypes[t.SchemaType()]; numeric {
		n, ok := numberOf(t)
		return term.Bool(ok && n.nonZero())
	}
	return when(t.IsString(), term.Bool(t.Value() != ""))
}

type order int

const (
	less order = iota - 1
	same
	greater
	unordered // as NaN is
	unrelated
)

func compare(a, b term.Term) order {
	if a.IsSimple() && b.IsSimple() {
		return order(cmp.Compare(a, b))
	}
	if x, ok := numberOf(a); ok {
		if y, ok := numberOf(b); ok {
			return x.compare(y)
		}
	} else if x, ok := momentOf(a); ok {
		if y, ok := momentOf(b); ok && x.isDate == y.isDate {
			return order(x.instant().Cmp(y.instant()))
		}
	} else if x, ok := booleanOf(a); ok {
		if y, ok := booleanOf(b); ok {
			return order(cmp.Compare(term.Bool(x), term.Bool(y)))
		}
	}
	return unrelated
}

// understood reports whether a literal's value is known.
func understood(t term.Term) bool { return t.IsString() || compare(t, t) != unrelated }

// equal is an error for two literals that might have one value without our knowing.
func equal(a, b term.Term) term.Term {
	switch {
	case a == "" || b == "":
		return ""
	case !a.IsLiteral() || !b.IsLiteral() || a.IsString() && b.IsString():
		return term.Bool(sameTerm(a, b))
	}
	if o := compare(a, b); o != unrelated {
		return term.Bool(o == same)
	}
	return when(a == b || a.Language()+b.Language() != "" || understood(a) && understood(b), term.Bool(a == b))
}

// rank puts nothing first, and then blank nodes, IRIs and literals. Terms of equal value have equal ranks.
func rank(t term.Term) string {
	if n, ok := numberOf(t); ok {
		return "3" + n.rank()
	} else if m, ok := momentOf(t); ok {
		return "4" + number{exact: m.instant()}.rank()
	} else if b, ok := booleanOf(t); ok {
		return "5" + string(term.Bool(b))
	}
	switch {
	case t == "":
		return "0"
	case t.IsBlank():
		return "1" + t.Value()
	case t.IsIRI():
		return "2" + t.Value()
	case t.IsString():
		return "6" + t.Value() + "\x00" + t.Language()
	}
	return "7" + string(t)
}

// rank gives a sign, an exponent and digits, the last two inverted below zero.
func (n number) rank() string {
	text := n.plain()
	switch {
	case n.exact == nil && math.IsNaN(n.float):
		return "5"
	case n.exact == nil && math.IsInf(n.float, 1):
		return "4"
	case n.exact == nil && math.IsInf(n.float, -1):
		return "0"
	case !n.nonZero():
		return "2"
	}
	magnitude, negative := strings.CutPrefix(text, "-")
	whole, fraction, _ := strings.Cut(magnitude, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	key := fmt.Sprintf("%04d%s", 5000+len(digits)-len(fraction), strings.TrimRight(digits, "0"))
	if negative {
		return "1" + strings.Map(func(r rune) rune { return '0' + '9' - r }, key) + "~"
	}
	return "3" + key
}
