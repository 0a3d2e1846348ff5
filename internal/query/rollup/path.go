package rollup

import (
	"slices"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/query/functions"
	"hyades/internal/query/tree"
)

// Between a table and an aggregate, an operator may stay if it treats each of the table's rows by itself, and
// makes no row without one. It then does to a group what it would do to each of the group's rows, provided that
// it reads only their keys. That is true of filters, select lists, and joins in which the table is not the side
// that may be missing. So a dimension's key need not be unique, nor a foreign key be matched.

// step is an operator on the way from a table up to an aggregate.
type step struct {
	tree.Relation
	// fromRight says that the table is on the right of a Join.
	fromRight bool
}

// pathToLargest returns the steps up from the largest table that may be summarized, starting with its Scan, or nil.
func (r *rewriter) pathToLargest(n tree.Relation) []step {
	var path []step
	here := step{Relation: n}
	switch n := n.(type) {
	case *tree.Scan:
		if r.Rows(n.Table) > 0 {
			return []step{here}
		}
	case *tree.Filter:
		path = r.pathToLargest(n.Input)
	case *tree.CTEScan:
		if query := r.ctes[n.Name]; query != nil && tree.Size(query) <= maxQueryBytes {
			return r.pathToLargest(&tree.Alias{Input: query, Name: n.Alias})
		}
	case *tree.Alias:
		if selected, _ := selectList(n); selected != nil && !n.Lateral && !expands(selected) {
			path = r.pathToLargest(selected.Input)
		}
	case *tree.Join:
		if n.Kind != tree.RightJoin && n.Kind != tree.FullJoin {
			path = r.pathToLargest(n.Left)
		}
		if n.Kind == tree.InnerJoin || n.Kind == tree.CrossJoin || n.Kind == tree.RightJoin {
			if right := r.pathToLargest(n.Right); r.rowsAt(right) > r.rowsAt(path) {
				path, here.fromRight = right, true
			}
		}
	}
	if path == nil {
		return nil
	}
	return append(path, here)
}

func (r *rewriter) rowsAt(path []step) int64 {
	if path == nil {
		return 0
	}
	return r.Rows(path[0].Relation.(*tree.Scan).Table)
}

// selectList returns the Project of a subquery that does nothing after it, or nil.
func selectList(n *tree.Alias) (_ *tree.Project, fenced bool) {
	query := n.Input
	for {
		barrier, ok := query.(*tree.Barrier)
		if !ok {
			break
		}
		query, fenced = barrier.Input, true
	}
	selected, _ := query.(*tree.Project)
	return selected, fenced
}

// expands reports whether a select list makes several rows of one.
func expands(n *tree.Project) bool {
	return slices.ContainsFunc(n.Outputs, func(o tree.Output) bool {
		return contains(o.Value, func(n tree.Node) bool {
			call, ok := n.(*tree.Call)
			return ok && call.Function.Name == "unnest"
		})
	})
}

// block is one attempt to put a summary beneath one aggregate.
type block struct {
	Env
	table        *schema.Table
	path         []step
	byExpression bool
	// read has the columns that the aggregate and its path read, of any FROM item.
	read tree.Map[bool]

	// qualifier is the alias that the summary's columns have, at the step that has been reached.
	qualifier string
	// lineage has, for each column there that depends on the table alone, its value in the table's unqualified columns.
	lineage map[string]tree.Scalar
	// others names the rest of the qualifier's columns.
	others map[string]bool

	shape  Shape
	bounds []bound
	// pushed are the conditions that are applied to the summary itself. above marks the keys that anything else reads.
	pushed  []tree.Scalar
	above   map[int]bool
	pushing bool
	// fenced is set once a Barrier has been passed.
	fenced bool
	// computes is set if the aggregate's keys are expressions, and joins if the path has a Join or a filter by a subquery.
	computes, joins bool
	failed          bool

	// These are completed by attach, once the shape is known.
	bottom   *tree.Alias
	carriers []carrier
}

// carrier is a select list that must pass the summary's columns on.
type carrier struct {
	*tree.Project
	qualifier string
}

func newBlock(env Env, top tree.Relation, path []step, byExpression bool) *block {
	scan := path[0].Relation.(*tree.Scan)
	b := &block{
		Env: env, table: scan.Table, path: path, byExpression: byExpression,
		qualifier: scan.Alias, lineage: map[string]tree.Scalar{}, shape: Shape{Measures: []Measure{rowCount}}, above: map[int]bool{},
		bottom: &tree.Alias{Name: scan.Alias}, failed: scan.Alias == "",
	}
	for _, c := range scan.Table.Columns {
		b.lineage[c.ID.Physical()] = tree.StoredColumn("", c)
	}
	b.noteReads(step{Relation: top})
	for _, s := range slices.Backward(path) {
		b.noteReads(s)
	}
	return b
}

// noteReads adds the columns that an operator needs of its input. Those above it must have been noted.
func (b *block) noteReads(s step) {
	needed := slices.DeleteFunc(tree.Children(s.Relation), is[tree.Relation])
	switch n := s.Relation.(type) {
	case *tree.Join:
		if s.fromRight {
			needed = append(needed, n.Left)
		} else {
			needed = append(needed, n.Right)
		}
	case *tree.Alias:
		selected, _ := selectList(n)
		for _, o := range selected.Outputs {
			if b.isRead(n, o) {
				needed = append(needed, o.Value)
			}
		}
	}
	for _, n := range needed {
		for _, c := range tree.Columns(n) {
			b.read.Set(c, true)
		}
	}
}

func (b *block) isRead(subquery *tree.Alias, o tree.Output) bool {
	_, read := b.read.Get(&tree.Column{Table: subquery.Name, Name: o.Name})
	return read
}

// climb returns the path's operators, made again over the summary.
func (b *block) climb() tree.Relation {
	var rows tree.Relation = b.bottom
	for _, s := range b.path[1:] {
		switch n := s.Relation.(type) {
		case *tree.Filter:
			rows = b.filter(n, rows)
		case *tree.Alias:
			rows = b.subquery(n, rows)
		case *tree.Join:
			rows = b.join(n, s.fromRight, rows)
		}
	}
	return rows
}

func (b *block) filter(n *tree.Filter, input tree.Relation) tree.Relation {
	var kept []tree.Scalar
	for _, condition := range tree.Conjuncts(n.Condition) {
		if own, ok := b.ofTable(condition); ok && !b.fenced {
			b.pushing = true
			b.pushed = append(b.pushed, b.fromKeys(own))
			b.pushing = false
		} else {
			b.joins = b.joins || contains(condition, is[tree.Relation])
			kept = append(kept, overKeys(b, condition))
		}
	}
	return tree.Where(input, kept...)
}

func (b *block) join(n *tree.Join, fromRight bool, input tree.Relation) tree.Relation {
	b.joins = true
	joined := &tree.Join{Kind: n.Kind, Left: n.Left, Right: input}
	if !fromRight {
		joined.Left, joined.Right = input, overKeys(b, n.Right) // which may be lateral
	}
	if n.On != nil {
		joined.On = overKeys(b, n.On)
	}
	return joined
}

// subquery leaves out the columns that depend on the table alone. Whatever reads one computes it from the keys.
func (b *block) subquery(n *tree.Alias, input tree.Relation) tree.Relation {
	selected, fenced := selectList(n)
	passed := &tree.Project{Input: input}
	lineage, others := map[string]tree.Scalar{}, map[string]bool{}
	for _, o := range selected.Outputs {
		if !b.isRead(n, o) {
			continue
		}
		if own, ok := b.ofTable(o.Value); ok {
			lineage[o.Name] = own
			b.failed = b.failed || tree.Size(own) > maxQueryBytes
		} else {
			others[o.Name] = true
			passed.Outputs = append(passed.Outputs, tree.Out(o.Name, overKeys(b, o.Value)))
		}
	}
	b.carriers = append(b.carriers, carrier{passed, b.qualifier})
	b.qualifier, b.lineage, b.others = n.Name, lineage, others
	if fenced {
		b.fenced = true
		return &tree.Alias{Input: &tree.Barrier{Input: passed}, Name: n.Name}
	}
	return &tree.Alias{Input: passed, Name: n.Name}
}

// ofTable returns an expression in terms of the table's own columns, if it reads some of those and nothing else.
func (b *block) ofTable(s tree.Scalar) (_ tree.Scalar, ok bool) {
	foreign := func(n tree.Node) bool {
		switch n := n.(type) {
		case tree.Relation, *tree.AggregateCall, *tree.WindowCall:
			return true
		case *tree.Column:
			return n.Table != b.qualifier || b.lineage[n.Name] == nil
		case *tree.Call:
			return n.Function.Name == functions.Describe
		}
		return false
	}
	if b.failed || !tree.HasColumns(s) || contains(s, foreign) || !selfContained(s) {
		return nil, false
	}
	return tree.ReplaceColumns(s, func(c *tree.Column) tree.Scalar { return b.lineage[c.Name] }), true
}

// selfContained reports whether an expression has a value outside the Lambda, if any, that it is in.
func selfContained(s tree.Scalar) bool {
	_, isLambda := s.(*tree.Lambda)
	return !isLambda && !hasFreeVariable(s, nil)
}

func hasFreeVariable(n tree.Node, bound []string) (found bool) {
	tree.Walk(n, func(n tree.Node) bool {
		switch n := n.(type) {
		case *tree.Variable:
			found = found || !slices.Contains(bound, n.Name)
		case *tree.Lambda:
			names := lists.Map(n.Variables, func(v *tree.Variable) string { return v.Name })
			found = found || hasFreeVariable(n.Body, append(names, bound...))
			return false
		}
		return !found
	})
	return found
}

// overKeys returns a node that reads the summary's keys in place of the table's columns.
func overKeys[N tree.Node](b *block, node N) N {
	if contains(node, func(n tree.Node) bool { return declares(n, b.qualifier) }) {
		b.failed = true
	}
	return tree.Rewrite(node, func(n tree.Node) tree.Node {
		if !tree.HasColumns(n) {
			return n
		}
		s, isScalar := n.(tree.Scalar)
		if !isScalar {
			return nil
		}
		if own, ok := b.ofTable(s); ok {
			return b.fromKeys(own)
		}
		// What is left of the table is a row's identity. A column without a qualifier could be any of its own.
		if c, ok := s.(*tree.Column); ok && (c.Table == b.qualifier && !b.others[c.Name] || c.Table == "" && b.lineage[c.Name] != nil && b.others == nil) {
			b.failed = true
		}
		return nil
	})
}

// declares reports whether n is a FROM item of some name.
func declares(n tree.Node, alias string) bool {
	switch n := n.(type) {
	case *tree.Alias, *tree.Scan, *tree.CTEScan, *tree.Values, *tree.TableFunction, *tree.Input:
		return tree.AliasOf(n.(tree.Relation)) == alias
	}
	return false
}

func (b *block) outputs(list []tree.Output) []tree.Output {
	return lists.Map(list, func(o tree.Output) tree.Output {
		value := overKeys(b, o.Value)
		_, isColumn := value.(*tree.Column)
		b.computes = b.computes || !isColumn
		return tree.Out(o.Name, value)
	})
}

// finish returns what the block needs, or nil if no summary will do.
func (b *block) finish(placeholder string) *Use {
	b.settleZones()
	if b.failed || !b.shape.withinLimits() {
		return nil
	}
	for i := range b.shape.Keys {
		b.shape.Keys[i].OnlyFilters = !b.above[i]
	}
	use := &Use{Table: b.table, Shape: b.shape, Placeholder: placeholder, bounds: b.bounds}
	use.Partial = b.shape.merged(b.filtered(placeholder), b.keysAbove(), false)
	return use
}

func (b *block) keysAbove() (keys []int) {
	for i := range b.shape.Keys {
		if b.above[i] {
			keys = append(keys, i)
		}
	}
	return keys
}

func (b *block) filtered(placeholder string) tree.Relation {
	return tree.Where(&tree.Input{Name: placeholder, Alias: "s"}, b.pushed...)
}

// attach puts the summary at the bottom of the path, and its columns in each select list on the way up.
func (b *block) attach(use *Use, supply Supply) {
	columns := func(qualifier string) []tree.Output {
		var passed []*tree.Column
		for _, i := range b.keysAbove() {
			passed = append(passed, &tree.Column{Table: qualifier, Name: keyName(i), Typ: b.shape.Keys[i].Type})
		}
		for i := range b.shape.Measures {
			passed = append(passed, &tree.Column{Table: qualifier, Name: measureName(i)})
		}
		return tree.Keep(passed...)
	}
	switch {
	case supply == Gathered:
		arrived := columns("")
		for i, o := range arrived {
			arrived[i].Value = onArrival(o.Value)
		}
		b.bottom.Input = tree.Select(&tree.Input{Name: use.Placeholder, Alias: "s"}, arrived...)
	case b.computes && !b.joins:
		// Grouping first spares evaluations. It would keep the engine from filtering the rollup's scan by a join.
		b.bottom.Input = use.Partial
	default:
		b.bottom.Input = tree.Select(b.filtered(use.Placeholder), columns("")...)
	}
	for _, c := range b.carriers {
		c.Outputs = append(c.Outputs, columns(c.qualifier)...)
	}
}
