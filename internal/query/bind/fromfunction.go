package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
)

func (b *binder) rangeFunction(n *pg.RangeFunction) fromItem {
	var sets []*rowSet
	var labels []string
	b.mayRaise()
	references := b.references()
	for _, f := range n.Functions {
		items := f.GetList().Items
		if len(n.Coldeflist) > 0 || len(items[1].GetList().GetItems()) > 0 {
			b.unsupported("a column definition list")
		}
		for _, node := range splitUnnest(items[0]) {
			sets = append(sets, within(b, inFunction, func() *rowSet { return b.rowSet(node) }))
			labels = append(labels, columnName(node))
		}
	}
	alias := b.level.alias()
	s := &source{name: schema.Name{Name: labels[0]}}
	for i, set := range sets {
		for _, c := range set.columns(set.element(alias, i)) {
			if c.name == "" && len(sets) == 1 && n.Alias != nil {
				c.name = n.Alias.Aliasname
			} else if c.name == "" {
				c.name = labels[i]
			}
			s.columns = append(s.columns, c)
		}
	}
	s.scalar = len(s.columns) == 1 && !n.Ordinality
	ordinal := columnOf(alias, outputName(len(sets)), int8Type)
	if n.Ordinality {
		s.columns = append(s.columns, column{"ordinality", ordinal})
	}
	item := b.declare(setsItem(sets, n.Ordinality, alias), s, n.Alias)
	if b.references() > references { // or it is called once, and read by one thread
		item.order = inputOrder{keys: []ordering{{key: ordinal}}, numbered: setsItem(sets, true, alias)}
	}
	return item
}

// element returns the column of a FROM item that has the elements of the item's ith set.
func (s *rowSet) element(alias string, i int) *tree.Column {
	return &tree.Column{Table: alias, Name: outputName(i), Typ: s.list.element().tree()}
}

// setsItem returns the FROM item that has a column for each set, and then may have one that numbers the rows.
func setsItem(sets []*rowSet, ordinality bool, alias string) tree.Relation {
	if len(sets) > 1 {
		return zippedSets(sets, alias)
	}
	set := sets[0]
	item := &tree.TableFunction{Name: "unnest", Args: []tree.Scalar{set.list.node}, Ordinality: ordinality, Alias: alias}
	if call, ok := set.table.(*tree.Call); ok {
		item.Name, item.Args = call.Function.Name, call.Args
	}
	item.Fields = []tree.Field{{Name: outputName(0), Type: set.list.element().tree()}}
	if ordinality {
		item.Fields = append(item.Fields, tree.Field{Name: outputName(1), Type: tree.Bigint})
	}
	return item
}

// zippedSets reads several sets side by side, with NULLs for those that have ended, and numbers the rows.
func zippedSets(sets []*rowSet, alias string) tree.Relation {
	var computed, elements []tree.Output
	var columns []expr
	for i, set := range sets {
		list := columnOf(projected, outputName(i), set.list.dataType)
		columns = append(columns, list)
		computed = append(computed, tree.Output{Name: outputName(i), Value: set.list.node})
		elements = append(elements, tree.Output{Name: outputName(i), Value: unnested(list.element(), list).node})
	}
	ordinal := unnested(int8Type, named(int8Type.array(), "generate_series", integer(1), longest(columns)))
	elements = append(elements, tree.Output{Name: outputName(len(sets)), Value: ordinal.firm()})
	input := tree.As(tree.Select(&tree.OneRow{}, computed...), projected)
	return &tree.Alias{Input: tree.Select(input, elements...), Name: alias, Lateral: true}
}

// unnested is each element of a list in turn, as a select list has it.
func unnested(element dataType, list expr) expr { return named(element, "unnest", list) }

// longest is the greatest length of some lists.
func longest(all []expr) expr {
	return named(int8Type, "greatest", lists.Map(all, func(list expr) expr { return named(int8Type, "len", list) })...)
}

// splitUnnest turns unnest(a, b) into unnest(a) and unnest(b).
func splitUnnest(node *pg.Node) []*pg.Node {
	f := node.GetFuncCall()
	if f == nil || len(f.Args) < 2 || columnName(node) != "unnest" {
		return []*pg.Node{node}
	}
	return lists.Map(f.Args, func(arg *pg.Node) *pg.Node { return pg.MakeFuncCallNode(f.Funcname, []*pg.Node{arg}, f.Location) })
}

// rowSet binds a function in FROM. Any other than a set-returning one gives one row.
func (b *binder) rowSet(node *pg.Node) *rowSet {
	if f := node.GetFuncCall(); f != nil && returnsSet(f) {
		b.at = f.Location
		c := b.resolveCall(f)
		return c.rule.set(b, c)
	}
	e := b.column(b.expr(node))
	return &rowSet{list: listNode(e.array(), e), columns: func(element tree.Scalar) []column {
		return []column{{"", expr{node: element, dataType: e.dataType}}}
	}}
}

// setInSelect binds a set-returning function outside FROM.
func (b *binder) setInSelect(c *call) expr {
	if slices.ContainsFunc(c.written, func(e expr) bool { return e.setReturning }) {
		b.unsupported("a set-returning function in the arguments of another")
	}
	l := b.level
	set := c.rule.set(b, c)
	set.list.volatile = slices.ContainsFunc(c.written, func(e expr) bool { return e.volatile })
	element := unnested(set.list.element(), set.list).node
	switch {
	case l.clause == groupBy:
		element = b.groupBySet(set)
	case l.clause != selectList:
		b.fail(sqlerr.FeatureNotSupported, "set-returning functions are not allowed in %s", l.clause)
	case l.setKey != nil && l.setKey.list.equal(set.list):
		element = l.setKey.element
	default:
		l.setCalls++
		l.setLists = append(l.setLists, set.list)
		b.anchors++
	}
	columns := set.columns(element)
	if len(columns) > 1 {
		row := recordOf(columns)
		row.fields = &columns
		return row
	}
	return columns[0].expr
}

// setKey is a set-returning call in GROUP BY, which is evaluated in the FROM clause.
type setKey struct {
	list    expr
	item    tree.Relation
	element tree.Scalar // the column of item
}

// groupBySet returns the column that stands for a set-returning call in GROUP BY.
func (b *binder) groupBySet(set *rowSet) tree.Scalar {
	l := b.level
	if l.setKey == nil {
		alias := l.alias()
		l.setKey = &setKey{list: set.list, item: setsItem([]*rowSet{set}, false, alias), element: set.element(alias, 0)}
	}
	if !l.setKey.list.equal(set.list) {
		b.unsupported("more than one set-returning function in GROUP BY")
	}
	return l.setKey.element
}
