package function

import (
	"math"
	"math/big"
	"strings"

	"hyades/internal/feature/rdf/term"
)

func trimmed(t term.Term) string { return strings.Trim(t.Value(), " \t\r\n") }

func toNumber(t term.Term, level int) term.Term {
	n, ok := numberOf(t)
	switch b, isBoolean := booleanOf(t); {
	case isBoolean && b:
		n, ok = numberOf(whole(1))
	case isBoolean:
		n, ok = numberOf(whole(0))
	case t.IsSimple():
		n, ok = parseNumber(trimmed(t), level)
	}
	if ok && level < float && n.exact == nil {
		n.exact = rational(n.plain())
		ok = n.exact != nil
	}
	if !ok {
		return ""
	} else if level == integer {
		n.exact.SetInt(new(big.Int).Quo(n.exact.Num(), n.exact.Denom()))
	}
	return n.as(level).term()
}

// toText also takes a literal of a type that it does not know, for its lexical form.
func toText(t term.Term) term.Term {
	if n, ok := numberOf(t); ok {
		if size := math.Abs(n.float); size != 0 && !(1e-6 <= size && size < 1e6) {
			return term.Text(n.term().Value())
		}
		return term.Text(n.plain())
	} else if b, ok := booleanOf(t); ok {
		t = term.Bool(b)
	}
	return when(!t.IsBlank(), term.Text(t.Value()))
}

func toBoolean(t term.Term) term.Term {
	if t.IsSimple() {
		t = term.Schema(trimmed(t), "boolean")
	}
	_, isBoolean := booleanOf(t)
	return when(IsNumber(t) || isBoolean, truth(t))
}

func toMoment(t term.Term, name string) term.Term {
	if m, ok := momentOf(t); ok && m.isDate != (name == "date") {
		layout := "2006-01-02"
		if name == "dateTime" {
			layout += "T15:04:05"
		}
		return term.Schema(m.local.Format(layout)+m.zone, name)
	} else if t.IsSimple() {
		t = term.Schema(trimmed(t), name)
	}
	_, ok := momentOf(t)
	return when(ok, t)
}

func init() {
	strict[term.XSD+"string"], strict[term.XSD+"boolean"] = unary(toText), unary(toBoolean)
	for _, name := range []string{"date", "dateTime"} {
		strict[term.XSD+name] = unary(func(t term.Term) term.Term { return toMoment(t, name) })
	}
	for name, kind := range numericTypes {
		strict[term.XSD+name] = unary(func(t term.Term) term.Term {
			t = toNumber(t, kind.level)
			if kind.least+kind.most == "" || t == "" {
				return t
			}
			derived := term.Schema(t.Value(), name)
			return when(IsNumber(derived), derived)
		})
	}
}
