package bind

import (
	"slices"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// This file picks among a name's rules as PostgreSQL's manual describes under "Type Conversion".

func (r *rule) param(i int) dataType { return r.params[min(i, len(r.params)-1)] }

func isGeneric(t dataType) bool { return t.Kind == sameKind || t.Kind == elemKind }

// genericType returns what T stands for in a call.
func (r *rule) genericType(args []expr) (dataType, bool) {
	var list []expr
	for i, e := range args {
		switch p := r.param(i); {
		case !isGeneric(p) || e.is(unknown):
		case p.Array != e.Array && (p.Array || p.Kind == elemKind):
			return dataType{}, false
		case p.Array:
			list = append(list, expr{dataType: e.element()})
		default:
			list = append(list, e)
		}
	}
	t, misfit := commonBase(list)
	return t, misfit == nil
}

func (r *rule) accepts(args []expr) bool {
	if len(args) != len(r.params) && (!r.variadic || len(args) < len(r.params)) {
		return false
	}
	for i, e := range args {
		switch p := r.param(i); {
		case p.Kind == anyKind:
		case p.Kind == scalarKind:
			if e.Array {
				return false
			}
		case isGeneric(p):
			if e.is(record) {
				return false
			}
		case coercionOf(e.dataType, p) != implicit:
			return false
		}
	}
	_, ok := r.genericType(args)
	return ok
}

// best keeps the rules with the most arguments that score.
func best(candidates []*rule, args []expr, scores func(param, arg dataType) bool) (kept []*rule) {
	most := 0
	for _, r := range candidates {
		n := 0
		for i, e := range args {
			if scores(r.param(i), e.dataType) {
				n++
			}
		}
		if n > most {
			most, kept = n, nil
		}
		if n == most {
			kept = append(kept, r)
		}
	}
	return kept
}

func keep(candidates []*rule, fits func(*rule) bool) []*rule {
	return slices.DeleteFunc(slices.Clone(candidates), func(r *rule) bool { return !fits(r) })
}

// assumeKnown gives every untyped argument the type of the others, if they agree on one.
func assumeKnown(args []expr) ([]expr, bool) {
	i := slices.IndexFunc(args, func(e expr) bool { return !e.is(unknown) })
	if i < 0 || slices.ContainsFunc(args, func(e expr) bool { return !e.is(unknown) && !e.sameBase(args[i].dataType) }) {
		return nil, false
	}
	return slices.Repeat(args[i:i+1], len(args)), true
}

// choose returns the rules that fit a call best: none, one, or several if it is ambiguous.
func choose(all []*rule, args []expr, isOperator bool) []*rule {
	candidates := keep(all, func(r *rule) bool { return r.accepts(args) })
	assumed, agree := assumeKnown(args)
	if isOperator && agree && len(args) == 2 {
		for _, r := range candidates {
			if r.param(0).sameBase(assumed[0].dataType) && r.param(1).sameBase(assumed[0].dataType) {
				return []*rule{r}
			}
		}
	}
	candidates = best(candidates, args, dataType.sameBase)
	candidates = best(candidates, args, func(param, arg dataType) bool {
		return param.sameBase(arg) || param.preferred() && param.category() == arg.category()
	})
	if narrowed := byUntyped(candidates, args); len(narrowed) > 0 {
		candidates = narrowed
	}
	if len(candidates) > 1 && agree {
		if narrowed := keep(candidates, func(r *rule) bool { return r.accepts(assumed) }); len(narrowed) == 1 {
			return narrowed
		}
	}
	return candidates
}

// byUntyped leans to text, and then to a preferred type, at each untyped argument.
func byUntyped(candidates []*rule, args []expr) []*rule {
	kept := candidates
	for i, e := range args {
		if !e.is(unknown) || len(candidates) < 2 {
			continue
		}
		has := func(test func(dataType) bool) bool {
			return slices.ContainsFunc(candidates, func(r *rule) bool { return test(r.param(i)) })
		}
		category := candidates[0].param(i).category()
		if has(dataType.isString) {
			category = schema.Text
		} else if has(func(t dataType) bool { return t.category() != category }) {
			return nil
		}
		anyPreferred := has(func(t dataType) bool { return t.category() == category && t.preferred() })
		kept = keep(kept, func(r *rule) bool {
			return r.param(i).category() == category && (r.param(i).preferred() || !anyPreferred)
		})
	}
	return kept
}

// resolveRule picks a rule and converts the arguments for it.
func (b *binder) resolveRule(name string, args []expr, isOperator bool) *call {
	found := choose(rules[name], args, isOperator)
	if len(found) != 1 {
		b.noRule(name, args, isOperator, len(found) > 1)
	}
	c := &call{name: name, rule: found[0], written: args, args: slices.Clone(args)}
	var generic []expr
	for i, e := range args {
		switch p := c.rule.param(i); {
		case p.Kind == anyKind || p.Kind == scalarKind:
			c.args[i] = b.settled(e)
		case isGeneric(p):
			c.common, _ = c.rule.genericType(args)
			if e.is(unknown) && p.Array {
				e = b.resolve(e, c.common.array())
			}
			generic = append(generic, e)
		default:
			c.args[i] = b.convert(e, p)
		}
	}
	if generic != nil {
		generic, c.common = b.unifyAs(c.common, generic)
		for i := range args {
			if isGeneric(c.rule.param(i)) {
				c.args[i] = generic[0]
				generic = generic[1:]
			}
		}
	}
	return c
}

func (b *binder) noRule(name string, args []expr, isOperator, ambiguous bool) {
	types := lists.Map(args, func(e expr) string { return e.name() })
	call := name + "(" + commas(types) + ")"
	if isOperator && len(args) == 2 {
		call = types[0] + " " + name + " " + types[1]
	} else if isOperator {
		call = name + " " + types[0]
	}
	var e *sqlerr.Error
	switch {
	case isOperator && ambiguous:
		e = sqlerr.New(sqlerr.AmbiguousFunction, "operator is not unique: %s", call)
	case isOperator:
		e = sqlerr.New(sqlerr.UndefinedFunction, "operator does not exist: %s", call)
	case ambiguous:
		e = sqlerr.New(sqlerr.AmbiguousFunction, "function %s is not unique", call)
	default:
		e = sqlerr.New(sqlerr.UndefinedFunction, "function %s does not exist", call)
	}
	if rules[name] == nil && !isComparison(name) {
		b.raise(e.WithHint("Hyades has nothing of that name. It supports a part of PostgreSQL's functions and operators."))
	}
	b.raise(e.WithHint("You might need to add explicit type casts."))
}
