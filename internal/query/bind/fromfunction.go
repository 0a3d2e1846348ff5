package bind

import (
	"fmt"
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
		for _, c := range set.columns(&tree.Column{Table: alias, Name: outputName(i)}) {
			if c.name == "" && len(sets) == 1 && n.Alias != nil {
				c.name = n.Alias.Aliasname
			} else if c.name == "" {
				c.name = labels[i]
			}
			s.columns = append(s.columns, c)
		}
	}
	s.scalar = len(s.columns) == 1 && !n.Ordinality
	ordinal := expr{node: raw(alias + "." + outputName(len(sets))), dataType: int8Type}
	if n.Ordinality {
		s.columns = append(s.columns, column{"ordinality", ordinal})
	}
	item := b.declare(setsSQL(sets, n.Ordinality, alias), s, n.Alias)
	if b.references() > references { // or it is called once, and read by one thread
		item.order = inputOrder{keys: []ordering{{key: ordinal}}, numbered: setsSQL(sets, true, alias)}
	}
	return item
}

func setsSQL(sets []*rowSet, ordinality bool, alias string) string {
	if len(sets) == 1 {
		table := printed(sets[0].table)
		if table == "" {
			table = "unnest(" + sets[0].list.sql() + ")"
		}
		if ordinality {
			return table + " WITH ORDINALITY AS " + alias + "(o1, o2)"
		}
		return table + " AS " + alias + "(o1)"
	}
	var lists, columns, lengths []expr
	for i, set := range sets {
		list := expr{node: raw("r." + outputName(i))}
		lists = append(lists, expr{node: raw(set.list.sql())})
		columns, lengths = append(columns, typed(dataType{}, "unnest(%s)", list)), append(lengths, typed(int8Type, "len(%s)", list))
	}
	columns = append(columns, typed(int8Type, "unnest(generate_series(1, %s))", joined(int8Type, "greatest(", ", ", lengths)))
	return fmt.Sprintf("LATERAL (SELECT %s FROM (SELECT %s) AS r) AS %s", selectSQL(columns), selectSQL(lists), alias)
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
	return &rowSet{list: typed(e.dataType, "[%s]", e), columns: func(element tree.Scalar) []column {
		return []column{{"", expr{node: element, dataType: e.dataType}}}
	}}
}

// setInSelect binds a set-returning function outside FROM.
func (b *binder) setInSelect(c *call) expr {
	if slices.ContainsFunc(c.written, func(e expr) bool { return e.setReturning }) {
		b.unsupported("a set-returning function in the arguments of another")
	}
	l, set := b.level, c.rule.set(b, c)
	set.list.volatile = slices.ContainsFunc(c.written, func(e expr) bool { return e.volatile })
	element := "unnest(" + set.list.sql() + ")"
	switch {
	case l.clause == groupBy:
		element = b.groupBySet(set)
	case l.clause != selectList:
		b.fail(sqlerr.FeatureNotSupported, "set-returning functions are not allowed in %s", l.clause)
	default:
		if key, ok := l.setKeys[set.list.sql()]; ok {
			element = key
		} else {
			l.setCalls++
			l.setLists = append(l.setLists, set.list)
			b.anchors++
		}
	}
	columns := set.columns(raw(element))
	if len(columns) > 1 {
		row := recordOf(columns)
		row.fields = &columns
		return row
	}
	return columns[0].expr
}

// groupBySet moves a set-returning call in GROUP BY to the FROM clause.
func (b *binder) groupBySet(set *rowSet) string {
	l := b.level
	if element, ok := l.setKeys[set.list.sql()]; ok {
		return element
	}
	if len(l.setKeys) > 0 {
		b.unsupported("more than one set-returning function in GROUP BY")
	}
	alias := l.alias()
	l.setKeys, l.setFrom = map[string]string{set.list.sql(): alias + ".o1"}, []string{setsSQL([]*rowSet{set}, false, alias)}
	return alias + ".o1"
}
