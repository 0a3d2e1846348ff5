package sandbox

import (
	"strconv"

	"github.com/cockroachdb/apd/v3"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// Starlark compares values of two types only if they are an int and a float, and has no way to add
// a third. So price > 0 would fail for a decimal, and price == 0 would be False. We therefore
// rewrite each comparison as it is parsed, into the one form that hands both operands to our code
// without the cost of a call:
//
//	a < b   becomes   a ^ (b ^ less)
//
// less is a comparison, under a name that no script can write. The inner ^ gives it b, and the
// outer one gives it a. The operands are evaluated first, in the same order as before.

// comparison takes the right operand of its operator.
type comparison struct {
	object
	op    syntax.Token
	right starlark.Value // between the two steps, when no script's code runs
}

// comparisons has one for each operator, by the name that it has in the universe.
var comparisons = func() map[string]*comparison {
	all := map[string]*comparison{}
	for _, op := range []syntax.Token{syntax.EQL, syntax.NEQ, syntax.LT, syntax.LE, syntax.GT, syntax.GE, syntax.IN, syntax.NOT_IN} {
		all[op.String()] = &comparison{op: op}
	}
	return all
}()

// parse reads a script, and rewrites its comparisons.
func parse(name, source string) (*syntax.File, error) {
	file, err := dialect.Parse(name, source, 0)
	if err != nil {
		return nil, err
	}
	syntax.Walk(file, func(n syntax.Node) bool {
		e, ok := n.(*syntax.BinaryExpr)
		if ok && comparisons[e.Op.String()] != nil && !isString(e.X) && !isString(e.Y) {
			operator := &syntax.Ident{NamePos: e.OpPos, Name: e.Op.String()}
			e.Y = &syntax.BinaryExpr{X: e.Y, OpPos: e.OpPos, Op: syntax.CIRCUMFLEX, Y: operator}
			e.Op = syntax.CIRCUMFLEX
		}
		return true
	})
	return file, nil
}

func isString(e syntax.Expr) bool {
	literal, ok := e.(*syntax.Literal)
	return ok && literal.Token == syntax.STRING
}

func (c *comparison) Type() string   { return "comparison" }
func (c *comparison) String() string { return c.op.String() }

func (c *comparison) Binary(_ syntax.Token, operand starlark.Value, _ starlark.Side) (starlark.Value, error) {
	if c.right == nil {
		c.right = operand
		return c, nil
	}
	right := c.right
	c.right = nil
	if c.op == syntax.IN || c.op == syntax.NOT_IN {
		found, err := contains(right, operand)
		return starlark.Bool(found == (c.op == syntax.IN)), err
	}
	holds, err := compare(c.op, operand, right)
	return starlark.Bool(holds), err
}

// compare is starlark.Compare, with a decimal among the numbers.
func compare(op syntax.Token, a, b starlark.Value) (bool, error) {
	_, left := a.(decimal)
	_, right := b.(decimal)
	if left != right {
		x, isNumber := asDecimal(a)
		y, alsoNumber := asDecimal(b)
		if isNumber && alsoNumber {
			a, b = x, y
		}
	}
	return starlark.Compare(op, a, b)
}

// contains looks for a number both as a decimal and as one of Starlark's own.
func contains(container, item starlark.Value) (bool, error) {
	forms := []starlark.Value{plain(item)}
	if self.hasDecimals && container.Type() != "range" {
		if d, isNumber := asDecimal(item); isNumber {
			forms = append(forms, d)
		}
	}
	for _, form := range forms {
		found, err := starlark.Binary(syntax.IN, form, container)
		if err != nil || found.Truth() {
			return err == nil, err
		}
	}
	return false, nil
}

// plain returns the int or the float that equals a decimal, if there is one, and any other value as it is.
func plain(v starlark.Value) starlark.Value {
	x, ok := v.(decimal)
	if !ok {
		return v
	}
	reduced, _ := new(apd.Decimal).Reduce(x.d)
	if x.finite() && reduced.Exponent >= 0 {
		return starlark.MakeBigInt(wholeOf(reduced))
	}
	if f := x.float(); !x.finite() || strconv.FormatFloat(float64(f), 'f', -1, 64) == reduced.Text('f') {
		return f
	}
	return v
}

// sortKey makes min, max and sorted go by compare.
type sortKey struct{ starlark.Value }

func (k sortKey) CompareSameType(op syntax.Token, other starlark.Value, _ int) (bool, error) {
	return compare(op, k.Value, other.(sortKey).Value)
}
