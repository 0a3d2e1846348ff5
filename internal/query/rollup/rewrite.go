package rollup

import (
	"maps"
	"slices"
	"strconv"

	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

// maxQueryBytes bounds the aggregates that are looked at, since matching is not linear in their size.
const maxQueryBytes = 64 << 10

// Env is what Rewrite knows beyond the tree.
type Env struct {
	Args     []*tree.Constant
	TimeZone string
	// Rows returns the size of a table that may be summarized, and otherwise 0.
	Rows func(*schema.Table) int64
	// Accept says where a summary will come from. It may be offered two for one aggregate, and takes at most one.
	Accept func(*Use) Supply
	// JoinTo asks the nodes of the summary that was just accepted to read some other tables too. It reports false if one cannot.
	JoinTo func([]*schema.Table) bool
}

// Supply is where a summary comes from.
type Supply int

const (
	// Unavailable leaves the aggregate as it is.
	Unavailable Supply = iota
	// InPlace fills the Use's placeholder with the summary.
	InPlace
	// Gathered fills it with the rows of Use.Partial, from any number of nodes.
	Gathered
)

// Use is one place where a query could read a summary in place of a table.
type Use struct {
	Table *schema.Table
	Shape Shape
	// Placeholder stands for the summary, in the rewritten query and in Partial.
	Placeholder string
	// Partial filters a summary, and groups it by the keys that the rest of the query reads.
	// It may join the summary to other tables first: see ship.
	Partial tree.Relation

	bounds []bound
}

// Rewrite returns the query with every summary that env accepts, or the query itself if there is none.
//
// The result has the query's rows, but may fail where the query would not: an expression may be evaluated
// for rows that a filter or a view hides. So its errors must not be shown, and the query must be run instead.
func Rewrite(query tree.Relation, env Env) tree.Relation {
	r := &rewriter{Env: env, ctes: map[string]tree.Relation{}}
	rewritten := r.visit(query).(tree.Relation)
	if r.uses == 0 {
		return query
	}
	return withoutUnreadCTEs(rewritten)
}

type rewriter struct {
	Env
	// ctes has the queries in scope that may be read in place.
	ctes map[string]tree.Relation
	uses int
}

func (r *rewriter) visit(n tree.Node) tree.Node {
	var summarized tree.Relation
	switch n := n.(type) {
	case *tree.With:
		defer r.declare(n)()
	case *tree.Aggregate:
		summarized = r.summarize(n, n.Input, func(b *block, input tree.Relation) tree.Relation { return b.aggregate(n, input) })
	case *tree.Distinct:
		summarized = r.distinct(n)
	}
	if summarized != nil {
		n = summarized
	}
	return tree.MapChildren(n, r.visit)
}

// declare brings a With's queries into scope, until undo.
func (r *rewriter) declare(with *tree.With) (undo func()) {
	outer := r.ctes
	r.ctes = maps.Clone(outer)
	for _, c := range with.CTEs {
		if _, shadows := r.ctes[c.Name]; shadows {
			clear(r.ctes) // a query that is moved here could read the wrong one
			break
		}
		r.ctes[c.Name] = nil
		if !c.Recursive && tree.VolatilityOf(c.Query) == tree.Consistent {
			r.ctes[c.Name] = c.Query
		}
	}
	return func() { r.ctes = outer }
}

// distinct treats SELECT DISTINCT as an aggregate that has only keys.
func (r *rewriter) distinct(n *tree.Distinct) tree.Relation {
	beneath := n.Input
	sorted, isSorted := beneath.(*tree.Sort)
	if isSorted {
		beneath = sorted.Input
	}
	selected, ok := beneath.(*tree.Project)
	if !ok || n.On != nil || expands(selected) {
		return nil
	}
	return r.summarize(selected, selected.Input, func(b *block, input tree.Relation) tree.Relation {
		rows := tree.Select(input, b.outputs(selected.Outputs)...)
		if isSorted {
			rows = &tree.Sort{Input: rows, Keys: sorted.Keys}
		}
		return &tree.Distinct{Input: rows}
	})
}

// summarize offers the summaries that could replace the largest table beneath an operator. build makes the operator
// again over the new input. The result is nil if none is accepted.
func (r *rewriter) summarize(top, input tree.Relation, build func(*block, tree.Relation) tree.Relation) tree.Relation {
	path := r.pathToLargest(input)
	if path == nil || tree.VolatilityOf(top) != tree.Consistent || tree.Size(top) > maxQueryBytes {
		return nil
	}
	offered := ""
	// Expressions make fewer groups than their columns do, but recur only if their constants do.
	for _, byExpression := range []bool{true, false} {
		b := newBlock(r.Env, top, path, byExpression)
		rewritten := build(b, b.climb())
		use := b.finish("summary" + strconv.Itoa(r.uses))
		if use == nil || use.Shape.Identity() == offered {
			continue
		}
		offered = use.Shape.Identity()
		supply := r.Accept(use)
		if supply == Unavailable {
			continue
		}
		r.uses++
		if supply == Gathered && b.joins {
			if final := r.joinFirst(use, newBlock(r.Env, top, path, byExpression), build); final != nil {
				return final
			}
		}
		b.attach(use, supply)
		return rewritten
	}
	return nil
}

// joinFirst moves a summary's joins into its Partial, and returns the rest of the operator. It returns nil if they must stay.
// A block can be attached only once, so b is a new one. It comes to the same shape as the Use's.
func (r *rewriter) joinFirst(use *Use, b *block, build func(*block, tree.Relation) tree.Relation) tree.Relation {
	whole := build(b, b.climb())
	b.attach(b.finish(use.Placeholder), InPlace)
	partial, final := r.ship(whole, use.Placeholder)
	if final == nil || !r.JoinTo(tree.Tables(partial)) {
		return nil
	}
	use.Partial = partial
	return final
}

// withoutUnreadCTEs drops the queries that are now read in place, so that their tables are not asked for.
func withoutUnreadCTEs(query tree.Relation) tree.Relation {
	var prune func(tree.Node) tree.Node
	prune = func(n tree.Node) tree.Node {
		n = tree.MapChildren(n, prune)
		with, ok := n.(*tree.With)
		if !ok {
			return n
		}
		var kept []tree.CTE
		for _, c := range slices.Backward(with.CTEs) {
			if reads(&tree.With{CTEs: kept, Input: with.Input}, c.Name) || slices.ContainsFunc(with.CTEs, func(c tree.CTE) bool { return c.Recursive }) {
				kept = slices.Insert(kept, 0, c)
			}
		}
		if len(kept) == 0 {
			return with.Input
		}
		return &tree.With{CTEs: kept, Input: with.Input}
	}
	return prune(query).(tree.Relation)
}

func reads(n tree.Node, cte string) bool {
	return contains(n, func(n tree.Node) bool {
		scan, ok := n.(*tree.CTEScan)
		return ok && scan.Name == cte
	})
}

// contains reports whether n, or any node beneath it, passes a test.
func contains(n tree.Node, test func(tree.Node) bool) (found bool) {
	tree.Walk(n, func(n tree.Node) bool {
		found = found || test(n)
		return !found
	})
	return found
}

// is tests a node's type.
func is[N tree.Node](n tree.Node) bool {
	_, ok := n.(N)
	return ok
}
