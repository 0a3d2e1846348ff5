package bind

import (
	"slices"
	"strconv"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/tree"
)

// A query that will run many times is bound once, with Env.Parameterize. Its inputs, which are
// the values of its $n and the time, then become tree.Params and not constants.
//
// The binder does much with a constant's value: it checks it, converts it, and picks cheaper
// forms for some. So an input is still bound as a constant, but one that remembers where it came
// from. Such a constant is an argument, and there are two ways to use its value.
//
//   - binder.compute makes another constant from it, as when '5' is read as an integer. The result is
//     an argument too, and the step is kept. Query.WithParams repeats the steps on new inputs. They
//     must give values of the same types, which for a NUMERIC includes its digits and scale.
//   - expr.known shows the value to code that may do anything with it. That pins the argument: it
//     is written into the tree as a constant, and WithParams refuses inputs that would change it.
//
// Nothing else may read constant.text. A binding is thus right for any inputs that WithParams accepts.
// NULL is never an argument, so whether a constant is NULL may be asked freely.

// maxArgumentSize bounds an argument's text. A longer one is pinned, so that the limits on a statement's size count it.
const maxArgumentSize = 4096

// argument is a constant that is computed again for each execution.
type argument struct {
	index int
	// from is the argument whose text step is given. It is earlier in the list, and is nil if step reads an input.
	from *argument
	step func(b *binder, text string) expr
	// value is what step gave in this binding. It is an ordinary constant.
	value  expr
	pinned bool
}

// stepKey names a step. Each is taken once, so that equal expressions have the same tree.Param.
type stepKey struct {
	from *argument
	name string
	to   dataType
}

// arguments are those of one binding.
type arguments struct {
	list   []*argument
	byStep map[stepKey]*argument
	// clock says that one of them was computed from the time.
	clock bool
}

// param binds $n.
func (b *binder) param(n int) expr {
	if n < 1 || n > maxParams || n > len(b.env.Params) && !b.env.Describe || b.views > 0 {
		b.fail(sqlerr.UndefinedParameter, "there is no parameter $%d", n)
	}
	for len(b.params) < n {
		b.params = append(b.params, schema.Type{})
	}
	e := b.untyped(constant{null: true, param: n})
	if !b.env.Describe && !b.env.Params[n-1].Null {
		e = b.input("$"+strconv.Itoa(n), func(b *binder) expr {
			value := b.env.Params[n-1].Text
			b.must(pgvalue.CheckText([]byte(value)))
			b.must(b.account.Charge(len(value))) // each use is a copy
			return b.untyped(constant{text: value, param: n})
		})
	}
	if t := b.params[n-1]; t.Kind != "" && t.Kind != unknown {
		return b.resolve(e, dataType{Type: t}.bare())
	}
	b.params[n-1].Kind = unknown
	return e
}

// input returns a constant that read takes from b.env. Different inputs must have different names.
func (b *binder) input(name string, read func(*binder) expr) expr {
	if !b.env.Parameterize {
		return read(b)
	}
	return b.takeStep(stepKey{name: name}, "", func(b *binder, _ string) expr { return read(b) })
}

// compute returns what step makes of the text of e, a constant that is not NULL. The name and
// the type must together determine step, which must use no binder but the one that it is given.
func (b *binder) compute(name string, to dataType, e expr, step func(b *binder, text string) expr) expr {
	c := e.constant
	if c.argument == nil {
		return step(b, c.text)
	}
	return b.takeStep(stepKey{c.argument, name, to}, c.text, step)
}

// takeStep runs a step and makes an argument of its result, if that can be one.
func (b *binder) takeStep(key stepKey, text string, step func(*binder, string) expr) expr {
	clockBefore := b.clock
	b.clock = false
	result := step(b, text)
	if _, ok := result.node.(*tree.Constant); !ok {
		key.from.pinned = true
		b.clock = b.clock || clockBefore
		return result
	}
	// The step reads the clock again whenever it is repeated, so the binding itself does not go stale.
	b.args.clock = b.args.clock || b.clock
	b.clock = clockBefore

	a := b.args.byStep[key]
	if a == nil {
		a = &argument{index: len(b.args.list), from: key.from, step: step, value: result}
		b.args.list = append(b.args.list, a)
		b.args.byStep[key] = a
	}
	if len(result.constant.text) > maxArgumentSize {
		a.pinned = true
		return result
	}
	c := *result.constant
	c.argument = a
	result.constant = &c
	result.node = &tree.Param{Index: a.index, Typ: result.tree()}
	return result
}

// inlineParams returns a node with constants in place of its parameters, and pins those.
func (b *binder) inlineParams(node tree.Scalar) tree.Scalar {
	return tree.ReplaceParams(node, func(p *tree.Param) tree.Scalar {
		a := b.args.list[p.Index]
		a.pinned = true
		return a.value.node
	})
}

// inlinePinned returns a tree with constants in place of the parameters that have been pinned.
func (as *arguments) inlinePinned(root tree.Relation) tree.Relation {
	if !slices.ContainsFunc(as.list, func(a *argument) bool { return a.pinned }) {
		return root
	}
	return tree.ReplaceParams(root, func(p *tree.Param) tree.Scalar {
		if a := as.list[p.Index]; a.pinned {
			return a.value.node
		}
		return nil
	})
}

// values returns what the arguments were in this binding.
func (as *arguments) values() []*tree.Constant {
	return lists.Map(as.list, func(a *argument) *tree.Constant { return a.value.node.(*tree.Constant) })
}

// recompute repeats the steps on the inputs in b.env. It returns false if the binding does not suit the results.
func (b *binder) recompute(list []*argument) ([]*tree.Constant, bool) {
	texts, values := make([]string, len(list)), make([]*tree.Constant, len(list))
	for i, a := range list {
		var from string
		if a.from != nil {
			from = texts[a.from.index]
		}
		e := a.step(b, from)
		value, isConstant := e.node.(*tree.Constant)
		switch {
		case !isConstant || e.dataType != a.value.dataType:
			return nil, false
		case a.pinned && (e.constant.text != a.value.constant.text || !tree.Equal(value, a.value.node)):
			return nil, false
		case !a.pinned && len(e.constant.text) > maxArgumentSize:
			return nil, false
		}
		texts[i], values[i] = e.constant.text, value
	}
	return values, true
}

// binding is what a Query keeps in order to serve other inputs.
type binding struct {
	params    []Param
	arguments []*argument
	// parameterized is false if the tree has the values of params as constants.
	parameterized bool
	// stale says that the tree holds something that passes and is not an argument, such as a sequence's handle.
	stale bool
	// bind is the statement, for Query.Fallback.
	bind func(*binder) *relation
}

// suits reports whether some parameters have the types that the binding's had, and are NULL where those were.
func (k *binding) suits(params []Param) bool {
	if !k.parameterized {
		return slices.Equal(k.params, params)
	}
	return slices.EqualFunc(k.params, params, func(x, y Param) bool { return x.Type == y.Type && x.Null == y.Null })
}

// WithParams returns the query for env's parameters and time, with the same Tree and SQL and new Args. All else
// in env must be as it was when q was bound: the definitions, the role and its privileges, and the settings.
// It returns false if the statement must be bound again, which is also the way to learn what is wrong with a value.
func (q *Query) WithParams(env *Env) (*Query, bool) {
	k := q.binding
	if k == nil || k.stale || !k.suits(env.Params) {
		return nil, false
	}
	next, ok := *q, false
	err := withBinder(env, func(b *binder) {
		next.Args, ok = b.recompute(k.arguments)
		next.Clock = b.clock
	})
	if err != nil || !ok {
		return nil, false
	}
	if q.Fallback != nil {
		next.Fallback = fallback(env, k.bind)
	}
	return &next, true
}

// needsValues reports whether an error may only mean that two expressions were not seen to
// be equal, as are x + $1 and x + $2 in a GROUP BY if the parameters have the same value.
func needsValues(err error) bool {
	return sqlerr.Is(err, sqlerr.GroupingError) || sqlerr.Is(err, sqlerr.InvalidColumnReference) ||
		sqlerr.Is(err, sqlerr.AmbiguousColumn) || sqlerr.Is(err, sqlerr.FeatureNotSupported)
}

// withConstants returns an Env in which inputs are bound as constants.
func withConstants(env *Env) *Env {
	c := *env
	c.Parameterize = false
	return &c
}
