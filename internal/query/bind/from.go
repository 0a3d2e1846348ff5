package bind

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/parse"
)

// fromItem is a bound table, subquery, function or join.
type fromItem struct {
	sql     string
	sources []*source
	order   inputOrder
}

// from binds a FROM list, and makes its items visible.
func (b *binder) from(nodes []*pg.Node) []string {
	return lists.Map(nodes, func(node *pg.Node) string {
		item := b.fromItem(node)
		b.level.visible = b.beside(b.level.visible, item.sources)
		if len(nodes) == 1 {
			b.level.input = item.order
		}
		return item.sql
	})
}

// beside joins two lists of sources whose names must differ.
func (b *binder) beside(left, right []*source) []*source {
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
	b.leave(raw(item.sql))
	return item
}

// declare makes the item for a source, under the user's alias if there is one.
func (b *binder) declare(sql string, s *source, alias *pg.Alias) fromItem {
	if alias != nil {
		if isRelation := s.name.Schema != ""; isRelation && len(alias.Colnames) > 0 {
			s.fieldNames = lists.Map(s.columns, func(c column) string { return c.name })
		}
		s.name = schema.Name{Name: alias.Aliasname}
		b.rename(`table "`+alias.Aliasname+`"`, s.columns, names(alias.Colnames))
	}
	b.level.declared = append(b.level.declared, s)
	return fromItem{sql: sql, sources: []*source{s}}
}

func (b *binder) rangeVar(n *pg.RangeVar) fromItem {
	b.at = n.Location
	alias := b.level.alias()
	if c := b.lookupCTE(n); c != nil {
		s := &source{name: schema.Name{Name: n.Relname}, columns: c.relation.under(alias)}
		c.sources = append(c.sources, s)
		item := b.declare(c.alias+" AS "+alias, s, n.Alias)
		item.order = c.relation.orderUnder(alias)
		return item
	}
	var item fromItem
	var id schema.RelationID
	var name schema.Name
	if table, view := b.lookupRelation(n); table != nil {
		b.permit(table.ID, schema.Select)
		item, id, name = b.tableItem(table, alias, n.Alias), table.ID, table.Name
	} else {
		b.permit(view.ID, schema.Select)
		r := b.view(view)
		s := &source{columns: r.under(alias), name: view.Name}
		b.level.noteOrigins(r, s.columns)
		item, id, name = b.declare("("+r.sql+") AS "+alias, s, n.Alias), view.ID, view.Name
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
	s := tableSource(t, alias+".")
	s.scanned = t.ID > 0
	return b.declare(parse.Hole(t.ID.Hole())+" AS "+alias, s, as)
}

func tableSource(t *schema.Table, prefix string) *source {
	return &source{name: t.Name, table: t, prefix: prefix, columns: lists.Map(t.Columns, func(c schema.Column) column {
		return column{c.Name, expr{node: raw(prefix + c.ID.Physical()), dataType: stored(c.Type), movable: true, hidden: c.Hidden}}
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
		r.sql = "SELECT * FROM (" + r.sql + ") OFFSET 0"
	}
	b.fenceFromChance(r)
	return r
}

func (b *binder) subselect(n *pg.RangeSubselect) fromItem {
	l, visible := b.level, b.level.visible
	prefix := "LATERAL ("
	if !n.Lateral {
		l.visible, prefix = nil, "("
	} else {
		b.dependent++
		defer func() { b.dependent-- }()
	}
	l.inFrom = true
	r := b.fromQuery(n.Subquery.GetSelectStmt())
	l.visible, l.inFrom = visible, false
	alias := l.alias()
	s := &source{columns: r.under(alias)}
	l.noteOrigins(r, s.columns)
	item := b.declare(prefix+r.sql+") AS "+alias, s, n.Alias)
	item.order = r.orderUnder(alias)
	return item
}

var joinWords = map[pg.JoinType]string{
	pg.JoinType_JOIN_INNER: "JOIN", pg.JoinType_JOIN_LEFT: "LEFT JOIN",
	pg.JoinType_JOIN_RIGHT: "RIGHT JOIN", pg.JoinType_JOIN_FULL: "FULL JOIN",
}

func (b *binder) join(n *pg.JoinExpr) fromItem {
	l, visible := b.level, b.level.visible
	left := b.fromItem(n.Larg)
	keepsRight := n.Jointype == pg.JoinType_JOIN_RIGHT || n.Jointype == pg.JoinType_JOIN_FULL
	if !keepsRight {
		l.visible = slices.Concat(visible, left.sources)
	}
	right := b.fromItem(n.Rarg)
	if n.Rarg.GetJoinExpr() != nil {
		right.sql = "(" + right.sql + ")"
	}
	sources := b.beside(left.sources, right.sources)
	l.visible = sources
	var preserved, nullable []*source
	if keepsRight {
		preserved, nullable = right.sources, left.sources
	}
	if n.Jointype == pg.JoinType_JOIN_LEFT || n.Jointype == pg.JoinType_JOIN_FULL {
		preserved, nullable = slices.Concat(preserved, left.sources), slices.Concat(nullable, right.sources)
	}
	condition := " ON true"
	switch {
	case n.Quals != nil:
		b.noteFilter(n.Quals, inJoin, l.origins.without(preserved))
		condition = " ON " + b.condition("JOIN/ON", inJoin, n.Quals).sql()
	case n.IsNatural || len(n.UsingClause) > 0:
		var equal expr
		equal, sources = b.joinUsing(n, left.sources, right.sources)
		condition = " ON " + equal.sql()
	}
	l.visible, l.origins = visible, l.origins.without(nullable)
	for _, s := range nullable {
		s.nullable = true
	}
	text := left.sql + " " + joinWords[n.Jointype] + " " + right.sql + condition
	if n.Alias != nil {
		return b.declare(text, &source{columns: offered(sources)}, n.Alias)
	}
	return fromItem{sql: text, sources: sources}
}

// offered returns the columns that * and unqualified names see.
func offered(sources []*source) (columns []column) {
	for _, s := range sources {
		if !s.merged {
			columns = append(columns, s.columns...)
		}
	}
	return columns
}

// joinUsing returns the condition of USING or NATURAL, and the sources with the join's own columns first.
func (b *binder) joinUsing(n *pg.JoinExpr, leftSources, rightSources []*source) (expr, []*source) {
	left, right := offered(leftSources), offered(rightSources)
	b.spend((len(left) + len(right)) * nodeWork)
	shared := names(n.UsingClause)
	for _, c := range left {
		if n.IsNatural && !c.hidden && slices.ContainsFunc(right, func(d column) bool { return d.name == c.name }) {
			shared = append(shared, c.name)
		}
	}
	var merged []column
	conditions := []expr{boolean(true)}
	for i, name := range shared {
		if slices.Contains(shared[:i], name) && !n.IsNatural {
			b.fail(sqlerr.DuplicateColumn, `column name "%s" appears more than once in USING clause`, name)
		}
		x, y := b.takeColumn(&left, name, "left"), b.takeColumn(&right, name, "right")
		both, t := b.unify("JOIN/USING", []expr{x, y})
		conditions = append(conditions, b.compare("=", x, y))
		if x.fallible || y.fallible {
			b.mayRaise()
		}
		value := both[0]
		switch n.Jointype {
		case pg.JoinType_JOIN_INNER: // either would do, so PostgreSQL takes one that needs no conversion
			if x.Type != t.Type && y.Type == t.Type {
				value = both[1]
			}
		case pg.JoinType_JOIN_RIGHT:
			value = both[1]
		case pg.JoinType_JOIN_FULL:
			value = typed(t, "COALESCE(%s, %s)", both...)
		}
		merged = append(merged, column{name, value.with(t, value.sql())})
	}
	sources := []*source{{columns: slices.Concat(merged, left, right)}}
	for _, s := range slices.Concat(leftSources, rightSources) {
		s.merged = true
		if s.name.Name != "" {
			sources = append(sources, s)
		}
	}
	if as := n.JoinUsingAlias; as != nil {
		sources = b.beside(sources, []*source{{name: schema.Name{Name: as.Aliasname}, columns: merged, merged: true}})
	}
	return joined(boolType, "(", " AND ", conditions), sources
}

func (b *binder) takeColumn(columns *[]column, name, side string) expr {
	named := func(c column) bool { return c.name == name }
	i := slices.IndexFunc(*columns, named)
	if i < 0 {
		b.fail(sqlerr.UndefinedColumn, `column "%s" specified in USING clause does not exist in %s table`, name, side)
	}
	e := (*columns)[i].expr
	*columns = slices.Delete(*columns, i, i+1)
	if slices.ContainsFunc(*columns, named) {
		b.fail(sqlerr.AmbiguousColumn, `common column name "%s" appears more than once in %s table`, name, side)
	}
	return e
}

// sample takes each row by chance, for either method.
func (b *binder) sample(n *pg.RangeTableSample) fromItem {
	item := b.fromItem(n.Relation)
	b.at = n.Location
	if method, _ := builtinName(n.Method); method == "zones" && n.Repeatable == nil {
		return b.inZones(item, n.Args)
	} else if method != "bernoulli" && method != "system" {
		b.fail(sqlerr.UndefinedObject, "tablesample method %s does not exist", method)
	}
	percent := within(b, "TABLESAMPLE", func() expr { return b.argument("TABLESAMPLE", b.expr(n.Args[0]), float8Type) })
	if n.Repeatable != nil || len(n.Args) != 1 || percent.constant == nil {
		b.unsupported("TABLESAMPLE with REPEATABLE, or with anything but one constant,")
	}
	if p, ok := percent.knownFloat(); ok && !(0 <= p && p <= 100) {
		b.fail(sqlerr.InvalidTablesampleArgument, "sample percentage must be between 0 and 100")
	}
	b.volatile++
	alias := item.sql[strings.LastIndexByte(item.sql, ' ')+1:]
	item.sql = fmt.Sprintf("(SELECT * FROM %s WHERE random() * 100 < %s OFFSET 0) AS %s", item.sql, percent.sql(), alias)
	return item
}

// inZones is TABLESAMPLE zones (1, 3), which takes the rows of those zones.
func (b *binder) inZones(item fromItem, args []*pg.Node) fromItem {
	t := item.sources[0].table
	if t == nil || t.ID < 0 {
		b.fail(sqlerr.WrongObjectType, "only a stored table has zones")
	}
	terms := lists.Map(args, func(arg *pg.Node) string {
		zone := arg.GetAConst().GetIval().GetIval()
		if zone < 1 {
			b.fail(sqlerr.InvalidTablesampleArgument, "a zone is a constant of 1 or more")
		}
		b.zones[t.ID] = append(b.zones[t.ID], schema.Zone(zone))
		return strconv.Itoa(int(zone))
	})
	b.uses[t.ID]--
	alias := item.sql[strings.LastIndexByte(item.sql, ' ')+1:]
	item.sql = fmt.Sprintf("(SELECT * FROM %s WHERE %s IN (%s)) AS %s", item.sql, schema.ZoneColumn, strings.Join(terms, ", "), alias)
	return item
}
