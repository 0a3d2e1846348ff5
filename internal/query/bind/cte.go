package bind

import (
	"fmt"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// cte is a query named by WITH.
type cte struct {
	alias string
	// relation is nil in WITH RECURSIVE until its columns are known.
	relation *relation
	started  bool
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

// with binds a WITH clause, and returns the SQL that goes before its query.
func (b *binder) with(w *pg.WithClause) string {
	if w == nil {
		return ""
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
	definitions := lists.Map(list, func(n *pg.CommonTableExpr) string { return b.defineCTE(n, w.Recursive) })
	if w.Recursive {
		return "WITH RECURSIVE " + commas(definitions) + " "
	}
	return "WITH " + commas(definitions) + " "
}

func (b *binder) defineCTE(n *pg.CommonTableExpr, recursive bool) string {
	l, s, volatile := b.level, n.Ctequery.GetSelectStmt(), b.volatile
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
		c.relation, l.ctes[n.Ctename] = r, c
	}
	if recursive {
		l.ctes[n.Ctename] = c
	}
	if recursive && s.Op == pg.SetOperation_SETOP_UNION {
		publish(b.recursiveUnion(n.Ctename, s, c, publish))
	} else {
		publish(b.orderedQuery(s, orderAsColumns))
		b.fenceFromChance(c.relation)
	}
	as := "AS"
	if n.Ctematerialized == pg.CTEMaterialize_CTEMaterializeAlways || b.volatile > volatile {
		as = "AS MATERIALIZED"
	}
	return fmt.Sprintf("%s %s (%s)", c.alias, as, c.relation.sql)
}

// recursiveUnion binds a UNION whose right side may refer to the whole.
func (b *binder) recursiveUnion(name string, s *pg.SelectStmt, c *cte, publish func(*relation)) *relation {
	defer b.push()()
	with := b.with(s.WithClause)
	start := b.subquery(s.Larg, true)
	types := lists.Map(start.columns, func(c column) dataType {
		if c.is(unknown) {
			return textType
		}
		return c.dataType
	})
	// The engine would round each step to the first one's DECIMAL, so a NUMERIC is wide unless the step keeps its scale.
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
			return &relation{sql: "SELECT * FROM (" + with + r.sql + ")", columns: r.columns}
		}
		b.checkRecursion(name, s, c, types, step)
		stable := true
		for i, e := range exprsOf(step.under(projected)) {
			if types[i].Kind == schema.Char && types[i].pad != ownPadding && !e.isNull() && b.convert(e, types[i]).pad != types[i].pad {
				types[i].pad, stable = ownPadding, false
			}
			if types[i].Kind != schema.Numeric {
				continue
			}
			t := types[i]
			e = b.convert(e, t)
			if !t.wide() && (e.wide() || e.held.scale != t.held.scale || e.held.whole() > t.held.whole() && t.Precision > 0) {
				t = resultOf(dataType{Type: t.bare().Type}, expr{dataType: t})
			}
			t.zeroPadded = t.zeroPadded || e.zeroPadded
			stable = stable && t == types[i]
			types[i] = t
		}
		if stable {
			conform := func(i int, e expr) expr {
				e = b.hold(b.convert(e, types[i]), types[i].held)
				if types[i].pad == ownPadding {
					if !s.All {
						b.unsupported("a recursive UNION, without ALL, of char values of different lengths")
					}
					e = b.withPadding(e)
				}
				if s.All {
					return e
				}
				return b.numberKey(e)
			}
			union := "UNION"
			if s.All {
				union = "UNION ALL"
			}
			text := fmt.Sprintf("%s(%s) %s (%s)", with, start.mapColumns(conform).sql, union, step.mapColumns(conform).sql)
			r := &relation{sql: text, columns: columns}
			if !s.All && slices.ContainsFunc(types, func(t dataType) bool { return t.Kind == schema.JSONB }) {
				r.sql = b.withoutEqualRows(c, r)
			}
			return r
		}
	}
}

// withoutEqualRows finishes a recursive UNION of jsonb values. The engine compares their text, and so keeps both 1 and 1.0.
func (b *binder) withoutEqualRows(c *cte, union *relation) string {
	return fmt.Sprintf("SELECT * FROM (WITH RECURSIVE %[1]s AS (%[2]s) SELECT DISTINCT ON (%[3]s) * FROM %[1]s AS %[4]s)",
		c.alias, union.sql, commas(b.rowKeys(union, projected)), projected)
}

func (b *binder) checkRecursion(name string, s *pg.SelectStmt, c *cte, types []dataType, step *relation) {
	switch {
	case len(c.readers) > 1:
		b.fail(sqlerr.InvalidRecursion, `recursive reference to query "%s" must not appear more than once`, name)
	case c.sources[0].nullable:
		b.fail(sqlerr.InvalidRecursion, `recursive reference to query "%s" must not appear within an outer join`, name)
	case len(c.readers[0].aggregates) > 0:
		b.fail(sqlerr.InvalidRecursion, "aggregate functions are not allowed in a recursive query's recursive term")
	case len(s.SortClause) > 0 || s.LimitCount != nil || s.LimitOffset != nil:
		b.unsupported("ORDER BY, LIMIT or OFFSET in a recursive query")
	case len(step.columns) != len(types):
		b.fail(sqlerr.SyntaxError, "each UNION query must have the same number of columns")
	}
	for i, e := range exprsOf(step.under(projected)) {
		_, overall := b.unify("UNION", []expr{{node: raw("NULL"), dataType: types[i]}, e})
		if !overall.sameBase(types[i]) || types[i].Length+types[i].Precision > 0 && e.Type != types[i].Type && !e.isNull() {
			b.fail(sqlerr.DatatypeMismatch, `recursive query "%s" column %d has type %s in non-recursive term but type %s overall`,
				name, i+1, types[i].Type, overall.Type)
		}
	}
}
