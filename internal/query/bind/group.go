package bind

import (
	"cmp"
	"slices"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
)

// grouping is a level's aggregation. It becomes an Aggregate that has only keys
// and plain aggregates, of which the later clauses read the columns.
type grouping struct {
	grouped bool
	keys    []expr
	// values has, for a key that is converted for comparison, what it was before. A group shows one of those.
	values map[int]expr
	sets   [][]int // indexes into keys; nil for a plain GROUP BY
	// keyColumns finds a key's column by what a later clause makes of the same expression.
	keyColumns exprMap[expr]
	aggregates callList
	ungrouped  []ungroupedColumn
	// setKey is the set-returning call in GROUP BY, if there is one.
	setKey *setKey
}

// identical is equal, but also compares kinds, because some casts add no node.
func (e expr) identical(other expr) bool { return e.Kind == other.Kind && e.equal(other) }

// exprMap is a map whose keys are compared by expr.identical.
type exprMap[V any] map[schema.Kind]*tree.Map[V]

func (m exprMap[V]) get(e expr) (value V, ok bool) {
	if byNode := m[e.Kind]; byNode != nil {
		return byNode.Get(e.node)
	}
	return value, false
}

func (m exprMap[V]) set(e expr, value V) {
	if m[e.Kind] == nil {
		m[e.Kind] = &tree.Map[V]{}
	}
	m[e.Kind].Set(e.node, value)
}

type ungroupedColumn struct {
	table, name string
	at          int32
}

func (l *level) groupAlias() string { return "g" + strconv.Itoa(l.depth) }

// key returns the column that holds e, if it is a key and the clause sees groups.
func (l *level) key(e expr) (expr, bool) {
	if len(l.keyColumns) == 0 || !l.clause.afterGrouping() {
		return expr{}, false
	}
	key, ok := l.keyColumns.get(e)
	return key, ok && e.constant == nil
}

func (l *level) inEverySet(key int) bool {
	return !slices.ContainsFunc(l.sets, func(set []int) bool { return !slices.Contains(set, key) })
}

// keyIndex returns the position of the key whose column e is, or -1.
func (l *level) keyIndex(e expr) int {
	for i := range l.keys {
		if l.keyColumn(i).equal(e) {
			return i
		}
	}
	return -1
}

// determines reports whether the keys include a table's primary key, so that its other columns have one value in a group.
func (l *level) determines(s *source) bool {
	if s.table == nil || len(l.keyColumns) == 0 {
		return false
	}
	return slices.ContainsFunc(s.table.Keys, func(key schema.Key) bool {
		return key.Primary && !slices.ContainsFunc(s.table.Positions(key.Columns), func(i int) bool {
			if i < 0 || i >= len(s.columns) {
				return true
			}
			column, isKey := l.keyColumns.get(s.columns[i].expr)
			return !isKey || l.sets != nil && !l.inEverySet(l.keyIndex(column))
		})
	})
}

func keyName(i int) string { return "k" + strconv.Itoa(i+1) }

func (l *level) keyColumn(i int) expr {
	e := columnOf(l.groupAlias(), keyName(i), l.keys[i].dataType)
	e.fallible = l.keys[i].fallible
	return e
}

// aggregate adds a call to the level's Aggregate and returns its column.
func (l *level) aggregate(call *tree.AggregateCall) tree.Scalar {
	l.grouped = true
	l.aggregates.prefix = "a"
	return l.aggregates.column(l.groupAlias(), call)
}

// anyValue is the aggregate that gives e for one of a group's rows.
func anyValue(e expr) *tree.AggregateCall {
	return &tree.AggregateCall{Name: "any_value", Args: []tree.Scalar{e.node}, Typ: e.tree()}
}

// groupingOf is GROUPING, which has a bit for each key that a row's grouping set leaves out.
func groupingOf(keys ...expr) *tree.AggregateCall {
	return &tree.AggregateCall{Name: "GROUPING", Args: lists.Map(keys, expr.castIfConstant), Typ: tree.Bigint}
}

// groupBinder collects the keys of a GROUP BY.
type groupBinder struct {
	*binder
	q       *selection
	written []*target // for each key, where it was written
	// firstItems is set if there are grouping sets. It has the first item of the select list with each expression.
	firstItems exprMap[*target]
	// owners has each key's item of the select list, if grouping sets must tell it from an equal one.
	owners []*target
	// selected are the items of the select list that GROUP BY names, with their keys.
	selected map[*target]int
}

func (b *binder) groupBy(q *selection, s *pg.SelectStmt) {
	if len(s.GroupClause) == 0 {
		return
	}
	l := b.level
	l.grouped = true
	l.clause = groupBy
	g := &groupBinder{binder: b, q: q, selected: map[*target]int{}}
	if slices.ContainsFunc(s.GroupClause, func(node *pg.Node) bool { return node.GetGroupingSet() != nil }) {
		g.findFirstItems()
	}
	sets := [][]int{nil}
	for _, node := range s.GroupClause {
		sets = g.product(sets, g.sets(node))
	}
	if s.GroupDistinct {
		slices.SortFunc(sets, slices.Compare)
		sets = slices.CompactFunc(sets, slices.Equal)
	}
	if len(sets) > 1 {
		l.sets = sets
	}
	for t, i := range g.selected {
		t.bound = l.keyColumn(i)
	}
	ofRows := l.origins
	l.origins = nil
	for i, key := range l.keys {
		if list := ofRows.of(key); list != nil && l.inEverySet(i) {
			l.setOrigins(l.keyColumn(i), list)
		}
	}
	if l.setKey != nil {
		q.from = append(q.from, l.setKey.item)
	}
	g.registerKeys()
}

// findFirstItems looks at the items of the select list that could be keys.
func (g *groupBinder) findFirstItems() {
	g.firstItems = exprMap[*target]{}
	for _, t := range slices.Backward(g.q.targets) {
		ofOneRow := true
		if t.node != nil {
			eachNode(t.node, func(n *pg.Node) {
				call := n.GetFuncCall()
				ofOneRow = ofOneRow && n.GetGroupingFunc() == nil && n.GetSubLink() == nil && (call == nil || kindOf(call) == scalarRule)
			})
		}
		if ofOneRow {
			g.firstItems.set(g.settled(g.bindTarget(t)), t)
		}
	}
}

// registerKeys binds each key again as a later clause would, in which the
// smaller keys inside it have become columns.
func (g *groupBinder) registerKeys() {
	l := g.level
	l.clause = selectList
	l.keyColumns = exprMap[expr]{}
	order := make([]int, len(l.keys))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(l.keys[i].size(), l.keys[j].size()) })
	for n, i := range order {
		e := l.keys[i]
		if slices.ContainsFunc(l.keys[:i], e.identical) {
			continue // other clauses mean the first of equal keys
		}
		if n > 0 {
			e = again(g.binder, func() expr { return g.bindTarget(g.written[i]) })
		}
		if e.constant == nil {
			l.keyColumns.set(e, l.keyColumn(i))
		}
	}
	l.values = map[int]expr{}
	for i, value := range l.keys {
		key := g.distinctKey(value)
		if !key.equal(value) && !value.volatile {
			l.values[i] = value
		}
		// The engine would take two equal keys for one.
		for l.sets != nil && slices.ContainsFunc(l.keys[:i], key.equal) {
			key = g.expand(key.dataType, "CASE WHEN $1 IS NOT NULL THEN $1 END", key)
		}
		l.keys[i] = key
	}
	l.ungrouped = nil
}

// sets returns the grouping sets of one item of GROUP BY.
func (g *groupBinder) sets(node *pg.Node) (sets [][]int) {
	set := node.GetGroupingSet()
	if set == nil {
		return [][]int{g.keysOf(node)}
	}
	sets = [][]int{nil}
	switch set.Kind {
	case pg.GroupingSetKind_GROUPING_SET_ROLLUP:
		for _, item := range set.Content {
			sets = append(g.product(sets[:1], [][]int{g.keysOf(item)}), sets...)
		}
	case pg.GroupingSetKind_GROUPING_SET_CUBE:
		for _, item := range set.Content {
			sets = g.product(sets, [][]int{g.keysOf(item), nil})
		}
	case pg.GroupingSetKind_GROUPING_SET_SETS:
		sets = nil
		for _, item := range set.Content {
			sets = append(sets, g.sets(item)...)
			g.checkSets(len(sets))
		}
	}
	return sets
}

func (g *groupBinder) checkSets(n int) {
	if n > maxGroupingSets {
		g.fail(sqlerr.StatementTooComplex, "too many grouping sets present (maximum %d)", maxGroupingSets)
	}
}

func (g *groupBinder) product(left, right [][]int) (sets [][]int) {
	g.checkSets(len(left) * len(right))
	for _, x := range left {
		for _, y := range right {
			g.spend(nodeWork + 16*(len(x)+len(y)))
			set := slices.Concat(x, y)
			slices.Sort(set)
			sets = append(sets, slices.Compact(set))
		}
	}
	return sets
}

// keysOf binds an expression, or a bracketed list of them. A column of FROM wins over an alias.
func (g *groupBinder) keysOf(node *pg.Node) (keys []int) {
	if row := node.GetRowExpr(); row != nil && row.RowFormat == pg.CoercionForm_COERCE_IMPLICIT_CAST {
		return slices.Concat(lists.Map(row.Args, g.keysOf)...)
	}
	l := g.level
	isColumn := false
	if fields := names(node.GetColumnRef().GetFields()); len(fields) == 1 {
		g.at = node.GetColumnRef().Location
		_, isColumn = g.lookupIn(l, fields[0])
	}
	var named *target
	if !isColumn {
		named = g.namedTarget("GROUP BY", g.q, node)
	}
	written := cmp.Or(named, &target{node: node})
	e := g.column(g.bindTarget(written))
	// As in PostgreSQL, two items of the select list are two keys, however alike they are.
	var owner *target
	if g.firstItems != nil {
		first, _ := g.firstItems.get(e)
		owner = cmp.Or(named, first)
	}
	i := 0
	for i < len(l.keys) && (!l.keys[i].identical(e) || owner != nil && g.owners[i] != nil && g.owners[i] != owner) {
		i++
	}
	if i == len(l.keys) {
		l.keys = append(l.keys, e)
		g.written = append(g.written, written)
		g.owners = append(g.owners, owner)
		g.checkWidth(len(l.keys))
	}
	if item := cmp.Or(named, owner); item != nil {
		g.selected[item] = i
	}
	return []int{i}
}

func (b *binder) checkGrouping() {
	for _, c := range b.level.ungrouped {
		b.at = c.at
		if c.table != "" {
			c.name = c.table + "." + c.name
		}
		b.fail(sqlerr.GroupingError, `column "%s" must appear in the GROUP BY clause or be used in an aggregate function`, c.name)
	}
}

// groups returns the level's Aggregate, as a FROM item.
func (l *level) groups(q *selection) tree.Relation {
	if len(l.keys)+len(l.aggregates.outputs) == 0 {
		l.aggregate(tree.CountRows())
	}
	node := &tree.Aggregate{Input: q.rows(), Sets: l.sets}
	for i, key := range l.keys {
		value, converted := l.values[i]
		if !converted {
			node.Keys = append(node.Keys, tree.Output{Name: keyName(i), Value: key.castIfConstant()})
			continue
		}
		shown := derived(value.dataType, anyValue(value))
		if l.sets != nil {
			inSet := compareNodes(tree.Eq, derived(int8Type, groupingOf(key)), integer(0))
			shown = when(value.dataType, inSet, shown)
		}
		node.Keys = append(node.Keys, tree.Output{Value: key.castIfConstant()})
		node.Calls = append(node.Calls, tree.Output{Name: keyName(i), Value: shown.node})
	}
	node.Calls = append(node.Calls, l.aggregates.outputs...)
	if q.volatileHaving { // which the engine would otherwise apply to rows
		return tree.As(&tree.Barrier{Input: node}, l.groupAlias())
	}
	return tree.As(node, l.groupAlias())
}

// groupingFunc binds GROUPING, which belongs to the query whose keys it is given.
func (b *binder) groupingFunc(n *pg.GroupingFunc) expr {
	if len(n.Args) > 31 {
		b.fail(sqlerr.TooManyArguments, "GROUPING must have fewer than 32 arguments")
	}
	args := b.exprs(n.Args)
	owner := b.level
	for l := range b.level.outward {
		if l.keyIndex(args[0]) >= 0 {
			owner = l
		}
	}
	if !owner.clause.afterGrouping() {
		b.fail(sqlerr.GroupingError, "grouping operations are not allowed in %s", owner.clause)
	}
	keys := lists.Map(args, func(e expr) expr {
		i := owner.keyIndex(e)
		if i < 0 {
			b.fail(sqlerr.GroupingError, "arguments to GROUPING must be grouping expressions of the associated query level")
		}
		return owner.keys[i]
	})
	return expr{node: owner.aggregate(groupingOf(keys...))}.castTo(int4Type)
}
