package rollup

import (
	"slices"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

var hugeint = tree.Type{Name: "HUGEINT"}

// mergers names, for each aggregate that can be kept for a group, the one that merges such results.
var mergers = map[string]string{
	"count": "sum", "sum": "sum", "moments": "merge_moments", "group_concat": "group_concat",
	"min": "min", "max": "max", "bool_and": "bool_and", "bool_or": "bool_or", "bit_and": "bit_and", "bit_or": "bit_or",
}

// ignoresRepeats lists the aggregates to which it is all one how many rows have a value.
var ignoresRepeats = []string{"min", "max", "bool_and", "bool_or", "bit_and", "bit_or", "any_value", "approx_count_distinct", "GROUPING"}

var (
	quotient = tree.Template("", "($1 / $2)")
	// multiplyFloats fails on overflow, where the engine's operator would give an infinity.
	multiplyFloats = tree.Named("pg_multiply")
)

// aggregate returns an Aggregate over the summary.
func (b *block) aggregate(n *tree.Aggregate, input tree.Relation) tree.Relation {
	rewritten := &tree.Aggregate{Input: input, Keys: b.outputs(n.Keys), Sets: n.Sets}
	for i, key := range rewritten.Keys {
		// The engine would take two equal keys for one, and two of a view's columns may be one of the table's.
		if n.Sets != nil && slices.ContainsFunc(rewritten.Keys[:i], func(o tree.Output) bool { return tree.Equal(o.Value, key.Value) }) {
			b.failed = true
		}
	}
	rewritten.Calls = replaceCalls(n, b.call)
	return rewritten
}

// replaceCalls returns an Aggregate's Calls, with another expression in place of each aggregate call.
func replaceCalls(n *tree.Aggregate, replace func(*tree.AggregateCall) tree.Scalar) []tree.Output {
	return lists.Map(n.Calls, func(o tree.Output) tree.Output {
		return tree.Out(o.Name, tree.Rewrite(o.Value, func(n tree.Node) tree.Node {
			if call, ok := n.(*tree.AggregateCall); ok {
				return replace(call)
			}
			return nil
		}))
	})
}

// call returns what gives an aggregate's result from the summary.
func (b *block) call(c *tree.AggregateCall) tree.Scalar {
	if c.Distinct || slices.Contains(ignoresRepeats, c.Name) && !b.isWorthKeeping(c) {
		return overKeys[tree.Scalar](b, c)
	}
	if len(c.Order) > 0 || len(c.Args) > 1 {
		b.failed = true
		return c
	}
	var arg tree.Scalar = tree.Int(1, tree.Integer)
	if len(c.Args) == 1 {
		arg = c.Args[0]
	}
	if c.Filter != nil { // all of these skip NULLs
		arg = tree.If(c.Filter, arg, nil)
	}
	if c.Name == "avg" { // only floats have it
		return quotient.Call(c.Typ, b.merge("sum", c.Typ, arg), b.merge("count", tree.Bigint, arg))
	}
	return b.merge(c.Name, c.Typ, arg)
}

// isWorthKeeping reports whether an aggregate that could be taken over keys is better as a measure.
func (b *block) isWorthKeeping(c *tree.AggregateCall) bool {
	if mergers[c.Name] == "" || len(c.Args) != 1 {
		return false
	}
	own, ok := b.ofTable(c.Args[0])
	return !ok || !b.isGroupedBy(own)
}

// merge aggregates an argument, and gives the result the type that the engine would have.
func (b *block) merge(function string, result tree.Type, arg tree.Scalar) tree.Scalar {
	b.failed = b.failed || mergers[function] == "" || result.List && function != "moments" || result == interval
	merged := tree.Agg(mergers[function], result, b.partial(function, result, arg))
	switch {
	case function == "count":
		return tree.CastTo(tree.FirstNotNull(merged, tree.Num(0)), tree.Bigint)
	case function == "sum" && result.IsInteger():
		return tree.CastTo(merged, hugeint)
	case result.Name == "UUID":
		return tree.CastTo(merged, result)
	}
	return merged
}

// partial returns an aggregate of an argument over the rows that one row of the summary stands for.
func (b *block) partial(function string, result tree.Type, arg tree.Scalar) tree.Scalar {
	if choice, ok := arg.(*tree.Case); ok && b.choosesByKeys(choice) {
		each := &tree.Case{Typ: result}
		if choice.Subject != nil {
			each.Subject = overKeys(b, choice.Subject)
		}
		for _, arm := range choice.Arms {
			each.Arms = append(each.Arms, tree.Arm{When: overKeys(b, arm.When), Then: b.partial(function, result, arm.Then)})
		}
		if choice.Else != nil {
			each.Else = b.partial(function, result, choice.Else)
		}
		return each
	}
	own, ok := b.ofTable(arg)
	if !ok {
		return b.repeated(function, result, overKeys(b, arg))
	}
	m := Measure{Function: function, Arg: b.print(own), Exact: function == "count" || function == "sum" && (result.IsInteger() || result.IsDecimal())}
	if function == "sum" {
		b.measure(m.terms(), tree.Bigint)
		m.Narrow = narrow(result)
	}
	return b.measure(m, result)
}

func narrow(sum tree.Type) tree.Type {
	const digits = 18
	switch {
	case sum.IsInteger():
		return tree.Bigint
	case sum.IsDecimal() && sum.Scale < digits:
		return tree.Decimal(digits, sum.Scale)
	}
	return tree.Type{}
}

// choosesByKeys reports whether a CASE's conditions are left to the query. Otherwise they are part of a measure,
// which is smaller, but serves only those very conditions.
func (b *block) choosesByKeys(choice *tree.Case) bool {
	conditions := lists.Map(choice.Arms, func(arm tree.Arm) tree.Scalar { return arm.When })
	if choice.Subject != nil {
		conditions = append(conditions, choice.Subject)
	}
	if _, ok := b.ofTable(choice); !ok {
		return true
	}
	own, ok := b.ofTable(tree.All(conditions...))
	return !ok || tree.HasParams(own) || b.isGroupedBy(own) || comparesTime(own)
}

// comparesTime reports whether a condition compares a date or a timestamp with a constant.
func comparesTime(condition tree.Scalar) bool {
	return contains(condition, func(n tree.Node) bool {
		c := testedColumn(n.(tree.Scalar))
		return c != nil && readsTime(c)
	})
}

// repeated aggregates a value that is the same for all the rows of a group.
func (b *block) repeated(function string, result tree.Type, value tree.Scalar) tree.Scalar {
	rows := b.measure(rowCount, tree.Bigint)
	constant, isConstant := value.(*tree.Constant)
	switch {
	case function == "count" && isConstant && !constant.Null:
		return rows
	case function == "count":
		return tree.If(&tree.Is{Arg: value, Test: tree.IsNotNull}, rows, nil)
	case function == "sum" && result.IsInteger():
		return tree.Multiply.Call(result, tree.CastTo(value, hugeint), rows)
	case function == "sum" && result.IsDecimal():
		return tree.Multiply.Call(result, tree.CastTo(value, tree.Decimal(schema.MaxPrecision, result.Scale)), rows)
	case function == "sum" && isFloat(result):
		return multiplyFloats.Call(result, tree.CastTo(value, tree.Double), tree.CastTo(rows, tree.Double))
	}
	b.failed = b.failed || !slices.Contains(ignoresRepeats, function)
	return value
}

func (b *block) measure(m Measure, t tree.Type) tree.Scalar {
	i := slices.Index(b.shape.Measures, m)
	if i < 0 {
		i = len(b.shape.Measures)
		b.shape.Measures = append(b.shape.Measures, m)
	}
	return &tree.Column{Table: b.qualifier, Name: measureName(i), Typ: t}
}
