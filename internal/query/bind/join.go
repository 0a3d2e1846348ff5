package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
)

var joinKinds = map[pg.JoinType]tree.JoinKind{
	pg.JoinType_JOIN_INNER: tree.InnerJoin, pg.JoinType_JOIN_LEFT: tree.LeftJoin,
	pg.JoinType_JOIN_RIGHT: tree.RightJoin, pg.JoinType_JOIN_FULL: tree.FullJoin,
}

func (b *binder) join(n *pg.JoinExpr) fromItem {
	l := b.level
	visible := b.level.visible
	left := b.fromItem(n.Larg)
	keepsRight := n.Jointype == pg.JoinType_JOIN_RIGHT || n.Jointype == pg.JoinType_JOIN_FULL
	if !keepsRight {
		l.visible = slices.Concat(visible, left.sources)
	}
	right := b.fromItem(n.Rarg)
	sources := b.joinSources(left.sources, right.sources)
	l.visible = sources
	var preserved, nullable []*source
	if keepsRight {
		preserved, nullable = right.sources, left.sources
	}
	if n.Jointype == pg.JoinType_JOIN_LEFT || n.Jointype == pg.JoinType_JOIN_FULL {
		preserved = slices.Concat(preserved, left.sources)
		nullable = slices.Concat(nullable, right.sources)
	}
	condition := boolean(true)
	switch {
	case n.Quals != nil:
		b.noteFilter(n.Quals, inJoin, l.origins.without(preserved))
		condition = b.condition("JOIN/ON", inJoin, n.Quals)
	case n.IsNatural || len(n.UsingClause) > 0:
		condition, sources = b.joinUsing(n, left.sources, right.sources)
	}
	l.visible = visible
	l.origins = l.origins.without(nullable)
	for _, s := range nullable {
		s.nullable = true
	}
	node := &tree.Join{Kind: joinKinds[n.Jointype], Left: left.node, Right: right.node, On: condition.node}
	if n.Alias != nil {
		return b.declare(node, &source{columns: unqualifiedColumns(sources)}, n.Alias)
	}
	return fromItem{node: node, sources: sources}
}

// unqualifiedColumns returns the columns that * and unqualified names see.
func unqualifiedColumns(sources []*source) (columns []column) {
	for _, s := range sources {
		if !s.merged {
			columns = append(columns, s.columns...)
		}
	}
	return columns
}

// joinUsing returns the condition of USING or NATURAL, and the sources with the join's own columns first.
func (b *binder) joinUsing(n *pg.JoinExpr, leftSources, rightSources []*source) (expr, []*source) {
	left, right := unqualifiedColumns(leftSources), unqualifiedColumns(rightSources)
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
		x := b.removeColumn(&left, name, "left")
		y := b.removeColumn(&right, name, "right")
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
			value = called(t, tree.Coalesce, both...)
		}
		merged = append(merged, column{name, value.as(t)})
	}
	sources := []*source{{columns: slices.Concat(merged, left, right)}}
	for _, s := range slices.Concat(leftSources, rightSources) {
		s.merged = true
		if s.name.Name != "" {
			sources = append(sources, s)
		}
	}
	if as := n.JoinUsingAlias; as != nil {
		sources = b.joinSources(sources, []*source{{name: schema.Name{Name: as.Aliasname}, columns: merged, merged: true}})
	}
	return allOf(conditions), sources
}

func (b *binder) removeColumn(columns *[]column, name, side string) expr {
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
