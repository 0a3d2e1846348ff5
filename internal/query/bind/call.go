package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/base/udf"
	"hyades/internal/query/tree"
)

const maxArguments = 100

// call is a use of a rule.
type call struct {
	name string
	rule *rule
	// args have the rule's types; written are as the user gave them.
	args, written []expr
	common        dataType // what T stands for
	aggregation
}

// apply calls a scalar function by name.
func (b *binder) apply(name string, args ...expr) expr {
	c := b.resolveRule(name, args, false)
	return c.rule.build(b, c)
}

func (b *binder) operator(op string, args ...expr) expr {
	if isComparison(op) && len(args) == 2 {
		return b.compare(op, args[0], args[1])
	}
	c := b.resolveRule(op, args, true)
	return c.rule.build(b, c)
}

func kindOf(n *pg.FuncCall) ruleKind {
	name, _ := builtinName(n.Funcname)
	if list := rules[name]; list != nil {
		return list[0].kind
	}
	return scalarRule
}

func returnsSet(n *pg.FuncCall) bool { return kindOf(n) == setRule }

func (b *binder) funcCall(n *pg.FuncCall) expr {
	name, _ := builtinName(n.Funcname)
	switch kind := kindOf(n); {
	case kind == setRule:
		return b.setInSelect(b.resolveCall(n))
	case kind != scalarRule:
		return b.aggregateCall(name, kind, n)
	case rules[name] == nil && len(n.Args) == 1 && slices.Contains(slices.Concat(kinds, catalogKinds), schema.Kind(name)):
		b.checkPlain(name, n)
		return b.cast(b.expr(n.Args[0]), schema.Of(schema.Kind(name))) // date(x)
	}
	c := b.resolveCall(n)
	return c.rule.build(b, c)
}

// resolveCall binds a call of a scalar or set-returning function.
func (b *binder) resolveCall(n *pg.FuncCall) *call {
	name, _ := builtinName(n.Funcname)
	c := b.resolveRule(name, b.arguments(name, n), false)
	b.checkPlain(name, n)
	return c
}

func (b *binder) checkPlain(name string, n *pg.FuncCall) {
	if n.Over != nil || n.AggStar || n.AggDistinct || n.AggFilter != nil || len(n.AggOrder) > 0 {
		b.fail(sqlerr.WrongObjectType, "%s is not an aggregate or a window function", name)
	}
}

// optionalParams names the parameters of the functions that may be called with names. Each defaults to 0.
var optionalParams = map[string][]string{
	"make_interval": {"years", "months", "weeks", "days", "hours", "mins", "secs"},
}

func (b *binder) arguments(name string, n *pg.FuncCall) []expr {
	if len(n.Args) > maxArguments {
		b.fail(sqlerr.TooManyArguments, "cannot pass more than %d arguments to a function", maxArguments)
	}
	if n.FuncVariadic {
		b.unsupported("VARIADIC")
	}
	optional := optionalParams[name]
	args := make([]expr, max(len(optional), len(n.Args)))
	for i, node := range n.Args {
		if byName := node.GetNamedArgExpr(); byName != nil {
			i, node = slices.Index(optional, byName.Name), byName.Arg
			if i < 0 {
				b.unsupported(`the named argument "%s" of %s`, byName.Name, name)
			}
		} else if i > 0 && n.Args[i-1].GetNamedArgExpr() != nil {
			b.fail(sqlerr.SyntaxError, "positional argument cannot follow named argument")
		}
		if args[i].node != nil {
			b.fail(sqlerr.SyntaxError, `argument "%s" is given more than once`, optional[i])
		}
		args[i] = b.expr(withoutRegclass(name, i, node))
	}
	for i := range args {
		if args[i].node == nil {
			args[i] = integer(0)
		}
	}
	return args
}

// setting returns an argument that picks what a function does, and so must be
// known now. It returns false for NULL, which a parameter is while it is described.
func (b *binder) setting(c *call, i int) (string, bool) {
	if c.args[i].constant == nil {
		b.unsupported("%s with anything but a constant as argument %d", c.name, i+1)
	}
	return c.args[i].known()
}

// builtin calls one of Functions, which are in Go. An argument or a result that it has as text is converted.
func (b *binder) builtin(t dataType, name string, args ...expr) expr {
	f := Functions[name]
	args = slices.Clone(args)
	for i, e := range args {
		if f.ArgumentType(i) == udf.Text {
			args[i] = b.spelled(e)
		}
	}
	switch {
	case f.Gives != udf.Text || t.tree() == tree.Varchar:
		return named(t, name, args...)
	case t.Array:
		return unpackedAs(t, named(textType, name, args...))
	}
	return named(textType, name, args...).castTo(t)
}

// spelled is a value as the text that a function in Go takes.
func (b *binder) spelled(e expr) expr {
	switch {
	case e.Array:
		return packed(e)
	case e.is(schema.Timestamp, schema.TimestampTZ):
		return b.micros(e)
	case e.is(schema.Interval):
		return b.intervalText(e)
	case e.is(schema.Numeric):
		return digitsOf(e)
	}
	return b.printed(e)
}

// inGo defines a function by one of Functions.
func inGo(signature, name string) {
	define(signature, func(r *rule, result string) {
		r.build = func(b *binder, c *call) expr { return b.builtin(c.resultType(result), name, c.args...) }
	})
}

// folded is builtin for a text result, computed now if the arguments are known.
func (b *binder) folded(name string, args ...expr) expr {
	texts := make([]string, len(args))
	for i, e := range args {
		var ok bool
		texts[i], ok = e.known()
		if !ok {
			return b.builtin(textType, name, args...)
		}
	}
	result, ok, err := Functions[name].Evaluate(b.account, texts)
	b.must(err)
	if !ok {
		return null(textType)
	}
	return text(result)
}
