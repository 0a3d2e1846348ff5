package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/parse"
	"hyades/internal/query/tree"
)

// fromItem is a bound table, subquery, function or join.
type fromItem struct {
	node    tree.Relation
	sources []*source
	order   inputOrder
}

// from binds a FROM list, and makes its items visible.
func (b *binder) from(nodes []*pg.Node) []tree.Relation {
	return lists.Map(nodes, func(node *pg.Node) tree.Relation {
		item := b.fromItem(node)
		b.level.visible = b.joinSources(b.level.visible, item.sources)
		if len(nodes) == 1 {
			b.level.input = item.order
		}
		return item.node
	})
}

// joinSources joins two lists of sources whose names must differ.
func (b *binder) joinSources(left, right []*source) []*source {
	for _, r := range right {
		for _, l := range left {
			twoTables := l.name.Schema != "" && r.name.Schema != "" && l.name != r.name
			if l.name.Name == r.name.Name && l.name.Name != "" && !twoTables {
				b.fail(sqlerr.DuplicateAlias, `table name "%s" specified more than once`, l.name.Name)
			}
		}
	}
	return slices.Concat(left, right)
}

// fromItem binds one item. The sources visible on entry are those that LATERAL may refer to.
func (b *binder) fromItem(node *pg.Node) (item fromItem) {
	b.enter()
	b.relations++
	if b.relations > maxRelations {
		b.fail(sqlerr.StatementTooComplex, "the statement has more than %d tables, subqueries and joins", maxRelations)
	}
	b.lastJoined = 0
	switch n := node.Node.(type) {
	case *pg.Node_RangeVar:
		item = b.rangeVar(n.RangeVar)
		b.countJoined(max(1, b.lastJoined))
	case *pg.Node_RangeSubselect:
		item = b.subselect(n.RangeSubselect)
		b.countJoined(max(1, b.lastJoined))
	case *pg.Node_RangeFunction:
		item = b.rangeFunction(n.RangeFunction)
		b.countJoined(1)
	case *pg.Node_JoinExpr:
		item = b.join(n.JoinExpr)
	case *pg.Node_RangeTableSample:
		item = b.sample(n.RangeTableSample)
	default:
		b.unsupported("%s", describeNode(node))
	}
	b.leave(item.node)
	return item
}

// declare makes the item for a source, under the user's alias if there is one.
func (b *binder) declare(node tree.Relation, s *source, alias *pg.Alias) fromItem {
	if alias != nil {
		if isRelation := s.name.Schema != ""; isRelation && len(alias.Colnames) > 0 {
			s.fieldNames = lists.Map(s.columns, func(c column) string { return c.name })
		}
		s.name = schema.Name{Name: alias.Aliasname}
		b.rename(`table "`+alias.Aliasname+`"`, s.columns, names(alias.Colnames))
	}
	b.level.declared = append(b.level.declared, s)
	return fromItem{node: node, sources: []*source{s}}
}

func (b *binder) rangeVar(n *pg.RangeVar) fromItem {
	b.at = n.Location
	alias := b.level.alias()
	if c := b.lookupCTE(n); c != nil {
		s := &source{name: schema.Name{Name: n.Relname}, columns: c.relation.under(alias)}
		c.sources = append(c.sources, s)
		item := b.declare(c.scan(alias), s, n.Alias)
		item.order = c.relation.orderUnder(alias)
		return item
	}
	var item fromItem
	var id schema.RelationID
	var name schema.Name
	if table, view := b.lookupRelation(n); table != nil {
		b.permit(table.ID, schema.Select)
		item = b.tableItem(table, alias, n.Alias)
		id = table.ID
		name = table.Name
	} else {
		b.permit(view.ID, schema.Select)
		r := b.view(view)
		s := &source{columns: r.under(alias), name: view.Name}
		b.level.noteOrigins(r, s.columns)
		item = b.declare(r.as(alias), s, n.Alias)
		id = view.ID
		name = view.Name
		item.order = r.orderUnder(alias)
	}
	switch s := item.sources[0]; {
	case b.views > 0 && len(n.Alias.GetColnames()) > 0:
		// A view's text lists the columns that it saw, and must not see any added since.
		s.columns = s.columns[:len(n.Alias.Colnames)]
		if s.name.Name == name.Name {
			s.name = name
		}
	case b.views == 0 && b.named != nil:
		b.named(n, id, name.Schema, s.columns)
	}
	return item
}

func (b *binder) lookupRelation(n *pg.RangeVar) (*schema.Table, *schema.View) {
	b.at = n.Location
	if n.Catalogname != "" && n.Catalogname != schema.Database {
		b.unsupported("a reference to another database")
	}
	table, view, err := b.env.Relation(n.Schemaname, n.Relname)
	b.must(err)
	switch {
	case table == nil && view == nil && n.Schemaname != "":
		b.fail(sqlerr.UndefinedTable, `relation "%s.%s" does not exist`, n.Schemaname, n.Relname)
	case table == nil && view == nil:
		b.fail(sqlerr.UndefinedTable, `relation "%s" does not exist`, n.Relname)
	}
	return table, view
}

func (b *binder) tableItem(t *schema.Table, alias string, as *pg.Alias) fromItem {
	if !slices.ContainsFunc(b.tables, func(seen *schema.Table) bool { return seen.ID == t.ID }) {
		b.tables = append(b.tables, t)
	}
	b.uses[t.ID]++
	return b.declare(&tree.Scan{Table: t, Alias: alias}, tableSource(t, alias), as)
}

// tableSource returns a source that has a table's stored columns. The alias may be empty.
func tableSource(t *schema.Table, alias string) *source {
	return &source{name: t.Name, table: t, alias: alias, columns: lists.Map(t.Columns, func(c schema.Column) column {
		e := columnOf(alias, c.ID.Physical(), stored(c.Type))
		e.hidden = c.Hidden
		return column{c.Name, e}
	})}
}

// inStoredText binds text that the catalog holds, which sees none of the statement's names.
func inStoredText[T any](b *binder, bind func() T) T {
	defer b.push()()
	b.level.sealed = true
	b.views++
	result := bind()
	b.views--
	return result
}

func (b *binder) view(v *schema.View) *relation {
	b.spend(len(v.Query) * nodeWork / 4)
	statements, err := parse.Parse(v.Query)
	b.must(err)
	outer := b.within
	b.within = v.ID
	r := inStoredText(b, func() *relation { return b.viewQuery(statements[0].Node.GetSelectStmt(), v.Barrier) })
	b.within = outer
	b.rename("view", r.columns, lists.Map(v.Columns, func(f schema.Field) string { return f.Name }))
	return r
}

// fromQuery binds a query in FROM. Unless it is stopped, the engine moves a volatile
// filter above a join, and so applies it to other rows.
func (b *binder) fromQuery(s *pg.SelectStmt) *relation {
	volatile := b.volatile
	r := b.orderedQuery(s, orderAsColumns)
	if b.volatile > volatile {
		r.node = &tree.Barrier{Input: r.node}
	}
	b.fenceFromVolatile(r)
	return r
}

func (b *binder) subselect(n *pg.RangeSubselect) fromItem {
	l := b.level
	visible := b.level.visible
	if !n.Lateral {
		l.visible = nil
	} else {
		b.dependent++
		defer func() { b.dependent-- }()
	}
	l.inFrom = true
	r := b.fromQuery(n.Subquery.GetSelectStmt())
	l.visible = visible
	l.inFrom = false
	alias := l.alias()
	s := &source{columns: r.under(alias)}
	l.noteOrigins(r, s.columns)
	item := b.declare(&tree.Alias{Input: r.node, Name: alias, Lateral: n.Lateral}, s, n.Alias)
	item.order = r.orderUnder(alias)
	return item
}
