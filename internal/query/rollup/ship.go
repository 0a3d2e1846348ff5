package rollup

import (
	"maps"
	"slices"
	"strconv"

	"hyades/internal/base/lists"
	"hyades/internal/query/tree"
)

// A summary beneath a join is grouped by the join's columns, and the query's filters are mostly on the other tables.
// To gather it would move nearly all of its rows. So each node that has a part of it joins, filters and groups that
// part, and only the last step of the aggregate is left to the coordinator.

// shipment is an aggregate that is being cut in two.
type shipment struct {
	// partial runs on each node. Its keys are those of the query, and the arguments of calls that cannot be merged.
	partial tree.Aggregate
	// needsRows is set by a call that cannot be merged. It must not see the row that an aggregate without keys makes of none.
	needsRows bool
	failed    bool
}

// ship cuts an Aggregate or a Distinct over a summary in two. final reads the rows of partial from a placeholder.
// Both are nil if that cannot be done.
func (r *rewriter) ship(whole tree.Relation, placeholder string) (partial, final tree.Relation) {
	whole = r.standalone(whole, placeholder)
	if whole == nil {
		return nil, nil
	}
	s := &shipment{}
	arrived := &tree.Input{Name: placeholder, Alias: "s"}
	switch n := whole.(type) {
	case *tree.Aggregate:
		final = s.aggregate(n, arrived)
	case *tree.Distinct:
		final = &tree.Distinct{Input: s.selection(n.Input, arrived)}
	}
	if s.failed || len(s.partial.Keys) == 0 && (s.needsRows || len(s.partial.Calls) == 0) {
		return nil, nil
	}
	if slices.ContainsFunc(tree.Children(&s.partial), func(n tree.Node) bool { return contains(n, mayDiffer) }) {
		return nil, nil
	}
	return &s.partial, final
}

// mayDiffer reports whether two nodes could compute different rows from the same input, as by
// breaking a tie or adding floats in another order. It is true of all but the plainest operators.
func mayDiffer(n tree.Node) bool {
	switch n := n.(type) {
	case *tree.Aggregate:
		_, ofOneRow := n.Input.(*tree.OneRow) // as in the fence of a view
		return !ofOneRow
	case *tree.Scan, *tree.Input, *tree.OneRow, *tree.Values, *tree.TableFunction, *tree.Alias, *tree.Barrier, *tree.Filter, *tree.Project, *tree.Join:
		return false
	case tree.Relation:
		return true
	}
	return false
}

// standalone returns a query that reads nothing of its surroundings but a placeholder, or nil.
func (r *rewriter) standalone(query tree.Relation, placeholder string) tree.Relation {
	for failed := false; contains(query, is[*tree.CTEScan]); {
		if failed || contains(query, is[*tree.With]) || tree.Size(query) > maxQueryBytes {
			return nil
		}
		query = tree.Rewrite(query, func(n tree.Node) tree.Node {
			scan, ok := n.(*tree.CTEScan)
			if !ok {
				return nil
			}
			if r.ctes[scan.Name] == nil {
				failed = true
				return n
			}
			return &tree.Alias{Input: r.ctes[scan.Name], Name: scan.Alias}
		})
	}
	isOuter := func(c *tree.Column) bool {
		return c.Table != "" && !contains(query, func(n tree.Node) bool { return declares(n, c.Table) })
	}
	isOtherInput := func(n tree.Node) bool { in, ok := n.(*tree.Input); return ok && in.Name != placeholder }
	if slices.ContainsFunc(tree.Columns(query), isOuter) || contains(query, isOtherInput) {
		return nil
	}
	return query
}

func (s *shipment) aggregate(n *tree.Aggregate, arrived tree.Relation) tree.Relation {
	s.partial.Input = n.Input
	final := &tree.Aggregate{Input: arrived, Keys: s.keys(n.Keys), Sets: n.Sets}
	final.Calls = replaceCalls(n, s.call)
	return final
}

// selection takes what is beneath a Distinct: a select list, perhaps sorted.
func (s *shipment) selection(n, arrived tree.Relation) tree.Relation {
	if sorted, ok := n.(*tree.Sort); ok {
		return &tree.Sort{Input: s.selection(sorted.Input, arrived), Keys: sorted.Keys}
	}
	selected := n.(*tree.Project)
	s.partial.Input = selected.Input
	return tree.Select(arrived, s.keys(selected.Outputs)...)
}

// call returns what gives an aggregate's result from the nodes' rows. Over a summary, each
// aggregate either merges its own results or gives the same however often a value is repeated.
func (s *shipment) call(c *tree.AggregateCall) tree.Scalar {
	if !c.Distinct && len(c.Order) == 0 && len(c.Args) == 1 && mergesItself(c.Name) {
		// The result of min or max travels as a key would.
		s.failed = s.failed || slices.Contains(ignoresRepeats, c.Name) && !groupable(c.Typ)
		name := "part" + strconv.Itoa(len(s.partial.Calls))
		s.partial.Calls = append(s.partial.Calls, tree.Out(name, c))
		return tree.Agg(c.Name, c.Typ, onArrival(&tree.Column{Table: "s", Name: name, Typ: c.Typ}))
	}
	s.needsRows = true
	// A constant stays, since a separator must be one. But GROUPING names keys, which may be constants.
	operand := func(value tree.Scalar) tree.Scalar {
		if value == nil || !tree.HasColumns(value) && c.Name != "GROUPING" {
			return value
		}
		return s.key(value)
	}
	return &tree.AggregateCall{
		Name: c.Name, Args: lists.Map(c.Args, operand), Distinct: c.Distinct, Filter: operand(c.Filter), Typ: c.Typ,
		Order: lists.Map(c.Order, func(k tree.SortKey) tree.SortKey {
			return tree.SortKey{Value: operand(k.Value), Direction: k.Direction}
		}),
	}
}

// mergesItself reports whether an aggregate can be applied again to its own results. Every merger can.
func mergesItself(aggregate string) bool {
	return slices.Contains(slices.Collect(maps.Values(mergers)), aggregate)
}

func (s *shipment) keys(outputs []tree.Output) []tree.Output {
	return lists.Map(outputs, func(o tree.Output) tree.Output { return tree.Out(o.Name, s.key(o.Value)) })
}

// key has the nodes group by a value, and returns what reads it on the coordinator.
func (s *shipment) key(value tree.Scalar) tree.Scalar {
	s.failed = s.failed || !groupable(value.Type())
	i := slices.IndexFunc(s.partial.Keys, func(o tree.Output) bool { return tree.Equal(o.Value, value) })
	if i < 0 {
		i = len(s.partial.Keys)
		s.partial.Keys = append(s.partial.Keys, tree.Out("group"+strconv.Itoa(i), value))
	}
	return onArrival(&tree.Column{Table: "s", Name: s.partial.Keys[i].Name, Typ: value.Type()})
}

// onArrival gives a column its type back, if Arrow has carried it as another.
func onArrival(c tree.Scalar) tree.Scalar {
	if c.Type().Name == "UUID" || c.Type() == hugeint {
		return tree.CastTo(c, c.Type())
	}
	return c
}
