package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
)

// ordering is a key of ORDER BY or DISTINCT ON.
type ordering struct {
	key       expr
	direction tree.Direction
	target    *target // the equal item of the select list, if any
	// written is the key before it was converted for comparison.
	written expr
}

// namedTarget returns the item of the select list that a bare name or a number refers to, or nil.
func (b *binder) namedTarget(construct string, q *selection, node *pg.Node) (found *target) {
	if c := node.GetAConst(); c != nil {
		b.at = c.Location
		if c.GetIval() == nil {
			b.fail(sqlerr.SyntaxError, "non-integer constant in %s", construct)
		}
		n := int(c.GetIval().Ival)
		if n < 1 || n > len(q.targets) {
			b.fail(sqlerr.InvalidColumnReference, "%s position %d is not in select list", construct, n)
		}
		return q.targets[n-1]
	}
	fields := names(node.GetColumnRef().GetFields())
	if len(fields) != 1 {
		return nil
	}
	b.at = node.GetColumnRef().Location
	b.spend(len(q.targets))
	for _, t := range q.targets {
		switch {
		case t.name != fields[0]:
		case found == nil:
			found = t
		case !b.bindTarget(found).identical(b.bindTarget(t)):
			b.fail(sqlerr.AmbiguousColumn, `%s "%s" is ambiguous`, construct, t.name)
		}
	}
	return found
}

func (b *binder) outputKey(construct string, q *selection, node *pg.Node) ordering {
	t := b.namedTarget(construct, q, node)
	if t == nil {
		e := b.expr(node)
		b.spend(len(q.targets))
		i := slices.IndexFunc(q.targets, func(t *target) bool { return t.bound.equal(e) })
		if i < 0 {
			return ordering{key: e, written: e}
		}
		t = q.targets[i]
	}
	t.bound = b.settled(t.bound)
	return ordering{key: t.bound, target: t, written: t.bound}
}

func (b *binder) orderBy(q *selection, nodes []*pg.Node) {
	b.checkWidth(len(nodes))
	for _, node := range nodes {
		o := b.outputKey("ORDER BY", q, node.GetSortBy().Node)
		if !o.key.volatile || !o.key.wide() { // which cannot be evaluated twice, and sorts as it is
			o.key = b.sortKey(o.key)
		}
		o.direction = b.direction(node.GetSortBy())
		q.order = append(q.order, o)
	}
}

// orderings binds the ORDER BY of a window or an aggregate.
func (b *binder) orderings(nodes []*pg.Node) []ordering {
	return lists.Map(nodes, func(node *pg.Node) ordering {
		return ordering{key: b.sortKey(b.expr(node.GetSortBy().Node)), direction: b.direction(node.GetSortBy())}
	})
}

func sortKeys(list []ordering) []tree.SortKey {
	return lists.Map(list, func(o ordering) tree.SortKey { return tree.SortKey{Value: o.key.node, Direction: o.direction} })
}

// direction spells out where NULLs go: PostgreSQL sorts them as the largest value.
func (b *binder) direction(s *pg.SortBy) tree.Direction {
	descending := s.SortbyDir == pg.SortByDir_SORTBY_DESC
	if s.SortbyDir == pg.SortByDir_SORTBY_USING {
		op, _ := builtinName(s.UseOp)
		descending = op == ">"
		if !descending && op != "<" {
			b.fail(sqlerr.WrongObjectType, "operator %s is not a valid ordering operator", op)
		}
	}
	nullsFirst := s.SortbyNulls == pg.SortByNulls_SORTBY_NULLS_FIRST || descending && s.SortbyNulls != pg.SortByNulls_SORTBY_NULLS_LAST
	return tree.Direction{Descending: descending, NullsFirst: nullsFirst}
}

func (b *binder) distinct(q *selection, nodes []*pg.Node) {
	if len(nodes) == 0 {
		return
	}
	q.distinct = nodes[0].Node == nil
	if q.distinct {
		if slices.ContainsFunc(q.order, func(o ordering) bool { return o.target == nil }) {
			b.fail(sqlerr.InvalidColumnReference, "for SELECT DISTINCT, ORDER BY expressions must appear in select list")
		}
		return
	}
	b.checkWidth(len(nodes))
	// The keys of DISTINCT ON must all be sorted by before any other is.
	var sorted tree.Map[bool]
	for _, node := range nodes {
		o := b.outputKey("DISTINCT ON", q, node)
		o.key = b.distinctKey(o.key)
		q.distinctOn = append(q.distinctOn, o)
		sorted.Set(o.key.node, false)
	}
	unsorted := sorted.Len()
	for _, o := range q.order {
		seen, isKey := sorted.Get(o.key.node)
		switch {
		case isKey && !seen:
			sorted.Set(o.key.node, true)
			unsorted--
		case !isKey && unsorted > 0:
			b.fail(sqlerr.InvalidColumnReference, "SELECT DISTINCT ON expressions must match initial ORDER BY expressions")
		}
	}
}

func (b *binder) limit(q *selection, s *pg.SelectStmt) {
	q.limit = b.rowCount("LIMIT", sqlerr.InvalidRowCountInLimit, s.LimitCount)
	q.offset = b.rowCount("OFFSET", sqlerr.InvalidRowCountInOffset, s.LimitOffset)
	q.withTies = s.LimitOption == pg.LimitOption_LIMIT_OPTION_WITH_TIES
	if q.withTies && s.LimitCount.GetAConst().GetIsnull() {
		b.fail(sqlerr.InvalidRowCountInLimit, "row count cannot be null in FETCH FIRST ... WITH TIES clause")
	}
	q.withTies = q.withTies && q.limit != nil
	if q.withTies && (len(s.DistinctClause) > 0 || b.level.windowCalls+b.level.setCalls > 0) {
		b.unsupported("WITH TIES beside DISTINCT, a window function or a set-returning function")
	}
}

// rowCount binds LIMIT or OFFSET; it is nil when absent or NULL.
func (b *binder) rowCount(construct string, negative sqlerr.Code, node *pg.Node) tree.Scalar {
	if node == nil {
		return nil
	}
	references := b.level.references
	e := within(b, clause(construct), func() expr { return b.argument(construct, b.expr(node), int8Type) })
	message := construct + " must not be negative"
	n, isKnown := e.knownInt()
	switch {
	case b.level.references > references:
		b.fail(sqlerr.InvalidColumnReference, "argument of %s must not contain variables", construct)
	case e.isNull():
		return nil
	case n < 0:
		b.fail(negative, "%s", message)
	case isKnown:
		return tree.Int(int64(min(n, maxRowCount)), tree.Bigint)
	}
	return b.expand(int8Type, guarded("$1 < 0", negative, message, "$1"), e).node
}

// maxRowCount is below the engine's largest LIMIT, and above any real result.
const maxRowCount = 1 << 60

func (o ordering) descending() bool { return o.direction.Descending }
