package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
)

// cte is a query named by WITH.
type cte struct {
	alias string
	// relation is nil in WITH RECURSIVE until its columns are known.
	relation *relation
	started  bool
	// recursive says that relation is a union whose right side reads it.
	recursive bool
	// readers are the queries that name it.
	readers []*level
	// sources are the FROM items that stand for it there.
	sources []*source
}

func (b *binder) lookupCTE(n *pg.RangeVar) *cte {
	for l := range b.level.outward {
		c := l.ctes[n.Relname]
		switch {
		case c == nil || n.Schemaname != "":
			continue
		case !c.started:
			b.unsupported(`a reference to the later WITH query "%s"`, n.Relname)
		case c.relation == nil:
			b.fail(sqlerr.InvalidRecursion, `recursive query "%s" does not have the form non-recursive-term UNION [ALL] recursive-term`, n.Relname)
		}
		c.readers = append(c.readers, b.level)
		return c
	}
	return nil
}

// scan returns a FROM item that reads the query.
func (c *cte) scan(alias string) tree.Relation {
	return &tree.CTEScan{Name: c.alias, Alias: alias, Fields: c.relation.treeFields()}
}

// withCTEs puts a query under the definitions of its WITH clause, if it has any.
func withCTEs(ctes []tree.CTE, query tree.Relation) tree.Relation {
	if len(ctes) == 0 {
		return query
	}
	return &tree.With{CTEs: ctes, Input: query}
}

// with binds a WITH clause, which may be nil.
func (b *binder) with(w *pg.WithClause) []tree.CTE {
	if w == nil {
		return nil
	}
	l := b.level
	l.ctes = map[string]*cte{}
	list := lists.Map(w.Ctes, (*pg.Node).GetCommonTableExpr)
	for _, n := range list {
		b.at = n.Location
		if l.ctes[n.Ctename] != nil {
			b.fail(sqlerr.DuplicateAlias, `WITH query name "%s" specified more than once`, n.Ctename)
		}
		l.ctes[n.Ctename] = &cte{}
	}
	if !w.Recursive {
		clear(l.ctes)
	}
	return lists.Map(list, func(n *pg.CommonTableExpr) tree.CTE { return b.defineCTE(n, w.Recursive) })
}

func (b *binder) defineCTE(n *pg.CommonTableExpr, recursive bool) tree.CTE {
	l := b.level
	s := n.Ctequery.GetSelectStmt()
	volatile := b.volatile
	b.at = n.Location
	switch {
	case s == nil:
		b.unsupported("INSERT, UPDATE or DELETE inside WITH")
	case n.SearchClause != nil || n.CycleClause != nil:
		b.unsupported("SEARCH or CYCLE in WITH")
	}
	c := &cte{alias: l.alias(), started: true}
	publish := func(r *relation) {
		b.rename(`WITH query "`+n.Ctename+`"`, r.columns, names(n.Aliascolnames))
		c.relation = r
		l.ctes[n.Ctename] = c
	}
	if recursive {
		l.ctes[n.Ctename] = c
	}
	if recursive && s.Op == pg.SetOperation_SETOP_UNION {
		publish(b.recursiveUnion(n.Ctename, s, c, publish))
	} else {
		publish(b.orderedQuery(s, orderAsColumns))
		b.fenceFromVolatile(c.relation)
	}
	materialized := n.Ctematerialized == pg.CTEMaterialize_CTEMaterializeAlways || b.volatile > volatile
	return tree.CTE{Name: c.alias, Query: c.relation.node, Recursive: c.recursive, Materialized: materialized}
}

// recursiveUnion binds a UNION whose right side may refer to the whole. How the columns are held depends
// on that side, and it on them, so it is bound again until they stop changing.
func (b *binder) recursiveUnion(name string, s *pg.SelectStmt, c *cte, publish func(*relation)) *relation {
	defer b.push()()
	ctes := b.with(s.WithClause)
	start := b.subquery(s.Larg, true)
	types := lists.Map(start.columns, func(c column) dataType {
		if c.is(unknown) {
			return textType
		}
		return c.dataType
	})
	for {
		columns := slices.Clone(start.columns)
		for i := range columns {
			if types[i].Kind == schema.Numeric && !types[i].wide() && types[i].Precision == 0 {
				types[i].held = b.fit(schema.MaxPrecision+1, types[i].held.scale).held
			}
			columns[i].expr = expr{dataType: types[i]}
		}
		publish(&relation{columns: columns})
		c.readers, c.sources = nil, nil
		step := b.subquery(s.Rarg, true)
		if len(c.readers) == 0 {
			r := b.sortedAndLimited(s, b.setOperation(s, start, step))
			return &relation{node: withCTEs(ctes, r.node), columns: r.columns}
		}
		b.checkRecursion(name, s, c, types, step)
		if b.widenFor(step, types) {
			continue
		}
		union := &tree.SetOperation{Kind: tree.Union, All: s.All}
		union.Left = b.conformed(start, types, s.All)
		union.Right = b.conformed(step, types, s.All)
		r := &relation{node: withCTEs(ctes, union), columns: columns}
		if !s.All && slices.ContainsFunc(types, func(t dataType) bool { return t.Kind == schema.JSONB }) {
			r.node = b.withoutEqualRows(c, r)
		} else {
			c.recursive = true
		}
		return r
	}
}

// widenFor changes how a recursion's columns are held, to suit its step, and reports whether it had to.
// The engine would round each step to the first one's DECIMAL, so a NUMERIC is wide unless the step keeps its scale.
func (b *binder) widenFor(step *relation, types []dataType) (changed bool) {
	for i, e := range exprsOf(step.under(projected)) {
		t := types[i]
		if t.Kind == schema.Char && t.pad != ownPadding && !e.isNull() && b.convert(e, t).pad != t.pad {
			t.pad = ownPadding
		}
		if t.Kind == schema.Numeric {
			e = b.convert(e, t)
			if !t.wide() && (e.wide() || e.held.scale != t.held.scale || e.held.whole() > t.held.whole() && t.Precision > 0) {
				t = resultOf(dataType{Type: t.bare().Type}, expr{dataType: t})
			}
			t.zeroPadded = t.zeroPadded || e.zeroPadded
		}
		changed = changed || t != types[i]
		types[i] = t
	}
	return changed
}

// conformed converts one side of a recursive UNION to the types of the whole.
func (b *binder) conformed(side *relation, types []dataType, all bool) tree.Relation {
	return side.mapColumns(func(i int, e expr) expr {
		e = b.hold(b.convert(e, types[i]), types[i].held)
		if types[i].pad == ownPadding {
			if !all {
				b.unsupported("a recursive UNION, without ALL, of char values of different lengths")
			}
			e = b.withPadding(e)
		}
		if all {
			return e
		}
		return b.numberKey(e)
	}).node
}

// withoutEqualRows finishes a recursive UNION of jsonb values. The engine compares their text, and so keeps both 1 and 1.0.
func (b *binder) withoutEqualRows(c *cte, union *relation) tree.Relation {
	recursion := tree.CTE{Name: c.alias, Query: union.node, Recursive: true}
	return withCTEs([]tree.CTE{recursion}, &tree.Distinct{Input: c.scan(projected), On: nodesOf(b.rowKeys(union, projected))})
}

func (b *binder) checkRecursion(name string, s *pg.SelectStmt, c *cte, types []dataType, step *relation) {
	switch {
	case len(c.readers) > 1:
		b.fail(sqlerr.InvalidRecursion, `recursive reference to query "%s" must not appear more than once`, name)
	case c.sources[0].nullable:
		b.fail(sqlerr.InvalidRecursion, `recursive reference to query "%s" must not appear within an outer join`, name)
	case len(c.readers[0].aggregates.outputs) > 0:
		b.fail(sqlerr.InvalidRecursion, "aggregate functions are not allowed in a recursive query's recursive term")
	case len(s.SortClause) > 0 || s.LimitCount != nil || s.LimitOffset != nil:
		b.unsupported("ORDER BY, LIMIT or OFFSET in a recursive query")
	case len(step.columns) != len(types):
		b.fail(sqlerr.SyntaxError, "each UNION query must have the same number of columns")
	}
	for i, e := range exprsOf(step.under(projected)) {
		_, overall := b.unify("UNION", []expr{{node: tree.Null(tree.Type{}), dataType: types[i]}, e})
		if !overall.sameBase(types[i]) || types[i].Length+types[i].Precision > 0 && e.Type != types[i].Type && !e.isNull() {
			b.fail(sqlerr.DatatypeMismatch, `recursive query "%s" column %d has type %s in non-recursive term but type %s overall`,
				name, i+1, types[i].Type, overall.Type)
		}
	}
}
