package bind

import (
	"fmt"
	"slices"

	"hyades/internal/query/tree"
)

// This file makes expressions out of others, with the engine's meaning. It converts
// nothing and checks nothing: the operands must already have the types that the engine needs.

// derived returns the expression for a node that is made of some operands.
func derived(t dataType, node tree.Scalar, operands ...expr) expr {
	return expr{node: node, dataType: t, movable: allMovable(operands)}
}

// called is a call of a function. If that may evaluate an argument twice, use binder.expandCall.
func called(t dataType, f *tree.Function, args ...expr) expr {
	return derived(t, f.Call(t.tree(), nodesOf(args)...), args...)
}

// named is a call of the engine's function of that name.
func named(t dataType, function string, args ...expr) expr {
	return called(t, tree.Named(function), args...)
}

// typed is a call of a function that is defined on the spot, by a template: see tree.Template.
func typed(t dataType, template string, args ...expr) expr {
	return called(t, tree.Template("", template), args...)
}

// as gives a value another PostgreSQL type, which the engine holds in the same way.
func (e expr) as(t dataType) expr { return derived(t, e.node, e) }

// castTo applies the engine's own cast.
func (e expr) castTo(t dataType) expr { return derived(t, &tree.Cast{Arg: e.node, To: t.tree()}, e) }

// firm returns a node whose engine type is certain. The engine gives no type to a
// call that it can see has a NULL argument, and drops a cast that changes nothing.
func (e expr) firm() tree.Scalar {
	if e.tree().Name == "" || e.constant != nil || e.isColumn() {
		return e.node
	}
	return e.castTo(e.dataType).node
}

// castIfConstant returns a node for GROUP BY or ORDER BY, where the engine takes a bare number for a position and refuses a string.
func (e expr) castIfConstant() tree.Scalar {
	switch e.node.(type) {
	case *tree.Constant, *tree.Param:
		return e.castTo(e.dataType).node
	}
	return e.node
}

func compareNodes(op tree.CompareOp, x, y expr) expr {
	return derived(boolType, &tree.Compare{Op: op, Left: x.node, Right: y.node}, x, y)
}

func isTest(e expr, test tree.Test) expr {
	return derived(boolType, &tree.Is{Arg: e.node, Test: test}, e)
}

func allOf(tests []expr) expr { return derived(boolType, &tree.And{Args: nodesOf(tests)}, tests...) }

func anyOf(tests []expr) expr { return derived(boolType, &tree.Or{Args: nodesOf(tests)}, tests...) }

func negatedIf(negate bool, e expr) expr {
	if negate {
		return derived(boolType, &tree.Not{Arg: e.node}, e)
	}
	return e
}

// when is CASE. Its parts are each condition followed by its result, and last any result for ELSE.
func when(t dataType, parts ...expr) expr {
	node := &tree.Case{Typ: t.tree()}
	for pair := range slices.Chunk(parts, 2) {
		if len(pair) == 2 {
			node.Arms = append(node.Arms, tree.Arm{When: pair[0].node, Then: pair[1].node})
		} else {
			node.Else = pair[0].node
		}
	}
	return derived(t, node, parts...)
}

// listNode is the engine's list of some elements, whose type it infers.
func listNode(t dataType, elements ...expr) expr {
	return derived(t, &tree.List{Elements: nodesOf(elements), Typ: t.tree()}, elements...)
}

// arithmetic has the operators on integers and on fixed NUMERIC values.
var arithmetic = map[string]*tree.Function{"+": tree.Add, "-": tree.Subtract, "*": tree.Multiply}

// repeatLimit is the size of the largest expression that is repeated rather than named. A plain
// expression is what the engine optimizes best, and the limit stops nested repeats doubling.
const repeatLimit = 120

func (e expr) repeatable() bool { return e.constant != nil || e.movable && e.size() <= repeatLimit }

// variable returns an argument for a lambda.
func variable(name string, t dataType) (*tree.Variable, expr) {
	v := &tree.Variable{Name: name, Typ: t.tree()}
	return v, derived(t, v)
}

// lambda binds the body of a function of some variables. Their names must include b.lambdas, so that none hides an outer one.
func (b *binder) lambda(variables []*tree.Variable, body func() expr) (*tree.Lambda, expr) {
	b.lambdas++
	result := body()
	b.lambdas--
	return &tree.Lambda{Variables: variables, Body: result.node}, result
}

// share gives body forms of args that it may use many times, and inside lambdas;
// each is still evaluated once. Anything else that body uses must be movable.
func (b *binder) share(args []expr, body func(args []expr) expr) expr {
	shared := slices.Clone(args)
	var variables []*tree.Variable
	var values []tree.Scalar
	for i, e := range args {
		if e.repeatable() {
			continue
		}
		v, use := variable(fmt.Sprintf("x%d_%d", b.lambdas, i), e.dataType)
		shared[i] = use
		variables = append(variables, v)
		values = append(values, e.node)
	}
	if len(variables) == 0 {
		return body(shared)
	}
	lambda, result := b.lambda(variables, func() expr { return body(shared) })
	return derived(result.dataType, tree.Invoke.Call(result.tree(), append([]tree.Scalar{lambda}, values...)...), args...)
}

// expandCall is called, but evaluates each argument once however often the function's template uses it.
func (b *binder) expandCall(t dataType, f *tree.Function, args ...expr) expr {
	if f.EvaluatesOnce() {
		return called(t, f, args...)
	}
	return b.share(args, func(shared []expr) expr { return called(t, f, shared...) })
}

// expand is expandCall for a function that is defined on the spot.
func (b *binder) expand(t dataType, template string, args ...expr) expr {
	return b.expandCall(t, tree.Template("", template), args...)
}

// elementLambda returns f as a function of one element of an array, and what it gives.
func (b *binder) elementLambda(array expr, f func(element expr) expr) (*tree.Lambda, expr) {
	v, element := variable(fmt.Sprintf("e%d", b.lambdas), array.element())
	return b.lambda([]*tree.Variable{v}, func() expr { return f(element) })
}

// mapArray applies f to each element of an array.
func (b *binder) mapArray(array expr, f func(element expr) expr) expr {
	lambda, result := b.elementLambda(array, f)
	t := result.array()
	t.fromZero = array.fromZero
	if tree.Equal(lambda.Body, lambda.Variables[0]) {
		return array.as(t)
	}
	return named(t, "list_transform", array, derived(dataType{}, lambda))
}

// filterArray keeps the elements of an array for which f is true.
func (b *binder) filterArray(array expr, f func(element expr) expr) expr {
	lambda, _ := b.elementLambda(array, f)
	return named(array.dataType, "list_filter", array, derived(dataType{}, lambda))
}
