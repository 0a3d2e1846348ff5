package sandbox

import (
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// Starlark compares values of two types only if they are an int and a float, and has no way to add
// a third. So for a decimal, price > 0 would fail, price == 0 would be False, and by_year.get(2024)
// would be None. We therefore rewrite such expressions as they are parsed, into the one form that
// hands their operands to our code without the cost of a call:
//
//	a < b      becomes   a ^ (b ^ less)
//	d[k]       becomes   (d ^ finder)[k]
//	d.get(k)   becomes   (d ^ finder).get(k)
//
// less and finder are hooks, under names that no script can write. The inner ^ gives less b, and
// the outer one gives it a. The operands are evaluated first, in the same order as before.

const finderName = "[]"

var (
	comparisonTokens = []syntax.Token{syntax.EQL, syntax.NEQ, syntax.LT, syntax.LE, syntax.GT, syntax.GE, syntax.IN, syntax.NOT_IN}
	// mergingTokens match the keys of two sets or dicts.
	mergingTokens      = []syntax.Token{syntax.MINUS, syntax.AMP, syntax.PIPE, syntax.CIRCUMFLEX}
	mergingAssignments = []syntax.Token{syntax.MINUS_EQ, syntax.AMP_EQ, syntax.PIPE_EQ, syntax.CIRCUMFLEX_EQ}
)

// hooks has the names that parse adds to a script.
var hooks = func() starlark.StringDict {
	all := starlark.StringDict{finderName: finder{}}
	for _, op := range slices.Concat(comparisonTokens, mergingTokens, mergingAssignments) {
		all[op.String()] = &operator{op: op}
	}
	return all
}()

// parse reads a script, and rewrites what compares values.
func parse(name, source string) (*syntax.File, error) {
	file, err := dialect.Parse(name, source, 0)
	if err != nil {
		return nil, err
	}
	// They are listed first, so that what is added is not itself rewritten.
	var nodes []syntax.Node
	syntax.Walk(file, func(n syntax.Node) bool {
		nodes = append(nodes, n)
		return true
	})
	for _, n := range nodes {
		rewrite(n)
	}
	return file, nil
}

func rewrite(n syntax.Node) {
	switch n := n.(type) {
	case *syntax.BinaryExpr:
		compares := slices.Contains(comparisonTokens, n.Op) && !isString(n.X) && !isString(n.Y)
		merges := slices.Contains(mergingTokens, n.Op) && !isLiteral(n.X) && !isLiteral(n.Y)
		if compares || merges {
			n.Y = hooked(n.Y, n.OpPos, n.Op.String())
			n.Op = syntax.CIRCUMFLEX
		}
	case *syntax.AssignStmt:
		// s -= t becomes s -= s ^ (t ^ hook). Only a name can be evaluated twice.
		target, isName := n.LHS.(*syntax.Ident)
		if isName && slices.Contains(mergingAssignments, n.Op) && !isLiteral(n.RHS) {
			again := &syntax.Ident{NamePos: target.NamePos, Name: target.Name}
			n.RHS = &syntax.BinaryExpr{X: again, OpPos: n.OpPos, Op: syntax.CIRCUMFLEX, Y: hooked(n.RHS, n.OpPos, n.Op.String())}
		}
	case *syntax.IndexExpr:
		if !isString(n.Y) {
			n.X = hooked(n.X, n.Lbrack, finderName)
		}
	case *syntax.CallExpr:
		if method, ok := n.Fn.(*syntax.DotExpr); ok && slices.Contains(findingMethods, method.Name.Name) {
			method.X = hooked(method.X, method.Dot, finderName)
		}
	}
}

func hooked(e syntax.Expr, at syntax.Position, hook string) syntax.Expr {
	return &syntax.BinaryExpr{X: e, OpPos: at, Op: syntax.CIRCUMFLEX, Y: &syntax.Ident{NamePos: at, Name: hook}}
}

func isLiteral(e syntax.Expr) bool {
	_, ok := e.(*syntax.Literal)
	return ok
}

func isString(e syntax.Expr) bool {
	literal, ok := e.(*syntax.Literal)
	return ok && literal.Token == syntax.STRING
}

// operator is the hook that takes two operands, the right one first.
type operator struct {
	object
	op    syntax.Token
	right starlark.Value // between the two steps, when no script's code runs
}

func (o *operator) Type() string   { return "operator" }
func (o *operator) String() string { return o.op.String() }

func (o *operator) Binary(_ syntax.Token, operand starlark.Value, _ starlark.Side) (starlark.Value, error) {
	if o.right == nil {
		o.right = operand
		return o, nil
	}
	left, right := operand, o.right
	o.right = nil
	switch o.op {
	case syntax.IN, syntax.NOT_IN:
		found, err := contains(right, left)
		return starlark.Bool(found == (o.op == syntax.IN)), err
	case syntax.MINUS, syntax.AMP, syntax.PIPE, syntax.CIRCUMFLEX:
		return starlark.Binary(o.op, left, withKeysOf(left, right))
	case syntax.MINUS_EQ, syntax.AMP_EQ, syntax.PIPE_EQ, syntax.CIRCUMFLEX_EQ:
		return withKeysOf(left, right), nil
	}
	holds, err := compare(o.op, left, right)
	return starlark.Bool(holds), err
}
