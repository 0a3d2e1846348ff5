package bind

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
)

// Select binds a query.
func Select(s *pg.SelectStmt, env *Env) (*Query, error) {
	return translate(env, func(b *binder) *relation {
		b.statement = s
		b.assignable = map[int32]bool{}
		for _, t := range s.TargetList {
			if call := t.GetResTarget().Val.GetFuncCall(); call != nil {
				b.assignable[call.Location] = true
			}
		}
		return b.result(b.query(s)).mapColumns(func(_ int, e expr) expr { return b.forClient(e) })
	})
}

// result refuses a query that the engine cannot return.
func (b *binder) result(r *relation) *relation {
	if len(r.columns) == 0 {
		b.unsupported("a result with no columns")
	}
	return r
}

// query binds a SELECT, VALUES or set operation as a new level.
func (b *binder) query(s *pg.SelectStmt) *relation { return b.subquery(s, false) }

// orderedQuery is query, for a reader that may rely on the order of its rows.
func (b *binder) orderedQuery(s *pg.SelectStmt, use orderUse) *relation {
	return b.bindLevel(s, false, use)
}

// subquery is query, but may leave constant columns untyped for the caller to convert.
func (b *binder) subquery(s *pg.SelectStmt, keepUntyped bool) *relation {
	return b.bindLevel(s, keepUntyped, orderIgnored)
}

func (b *binder) bindLevel(s *pg.SelectStmt, keepUntyped bool, use orderUse) (r *relation) {
	b.enter()
	defer b.push()()
	l := b.level
	l.outermost = s == b.statement
	l.orderUse = use
	switch {
	case s.IntoClause != nil:
		b.fail(sqlerr.SyntaxError, "SELECT ... INTO is not allowed here")
	case len(s.LockingClause) > 0:
		b.unsupported("FOR UPDATE or FOR SHARE anywhere but at the end of a SELECT statement")
	}
	ctes := b.with(s.WithClause)
	switch {
	case isSetOperation(s):
		left := b.subquery(s.Larg, true)
		right := b.subquery(s.Rarg, true)
		r = b.sortedAndLimited(s, b.setOperation(s, left, right))
	case len(s.ValuesLists) > 0:
		r = b.sortedAndLimited(s, b.values(s.ValuesLists))
	default:
		r = b.simpleSelect(s, keepUntyped)
	}
	r.node = withCTEs(ctes, r.node)
	r.reshaped = isSetOperation(s) || l.grouped || len(s.DistinctClause) > 0 || l.windowCalls+l.setCalls > 0
	b.lastJoined = b.level.joined
	b.leave(r.node)
	return r
}

func isSetOperation(s *pg.SelectStmt) bool { return s.Larg != nil }

// sortedAndLimited applies ORDER BY and LIMIT to a set operation or VALUES.
func (b *binder) sortedAndLimited(s *pg.SelectStmt, r *relation) *relation {
	if len(s.SortClause) == 0 && s.LimitCount == nil && s.LimitOffset == nil {
		return r
	}
	alias := b.level.alias()
	all := &source{columns: r.under(alias)}
	b.level.visible = []*source{all}
	q := &selection{from: []tree.Relation{r.as(alias)}}
	for _, ref := range all.references(b.level) {
		q.targets = append(q.targets, &target{name: ref.name, reference: &ref})
	}
	b.level.clause = "ORDER BY"
	b.bindTargets(q)
	b.orderBy(q, s.SortClause)
	for _, key := range q.order {
		if key.target == nil && isSetOperation(s) {
			b.fail(sqlerr.FeatureNotSupported, "invalid UNION/INTERSECT/EXCEPT ORDER BY clause")
		}
	}
	b.limit(q, s)
	return b.buildSelect(q, false)
}

// column checks that a value may be a column of a query.
func (b *binder) column(e expr) expr {
	if e.is(record) && (e.fields == nil || b.level.parent == nil || !b.level.parent.inFrom) {
		b.unsupported("a row value as a column")
	}
	return b.settled(e)
}

// distinctKey returns the form of e whose equality in the engine is PostgreSQL's.
func (b *binder) distinctKey(e expr) expr {
	switch e.Kind {
	case schema.JSON:
		b.fail(sqlerr.UndefinedFunction, "could not identify an equality operator for type %s", e.name())
	case record:
		return recordOf(lists.Map(e.parts, func(c column) column { return column{c.name, b.distinctKey(c.expr)} }))
	case schema.JSONB: // 1.0 equals 1
		if e.Array {
			return b.mapArray(e, b.distinctKey)
		}
		return b.builtin(e.dataType, "pg_jsonb_key", e)
	}
	return b.numberKey(b.withoutPadding(b.settled(e)))
}

// sortKey returns the form of e whose order in the engine is PostgreSQL's.
func (b *binder) sortKey(e expr) expr {
	switch e.Kind {
	case schema.JSON:
		b.fail(sqlerr.UndefinedFunction, "could not identify an ordering operator for type %s", e.name())
	case schema.JSONB:
		b.unsupported("ordering by a jsonb value")
	case record:
		return recordOf(lists.Map(e.parts, func(c column) column { return column{c.name, b.sortKey(c.expr)} }))
	}
	return b.distinctKey(e)
}
