package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// Locking is a SELECT with FOR UPDATE or the like.
type Locking struct {
	// Query gives the identity of a row of each of Tables, and then the Fields.
	Query  *Query
	Tables []*schema.Table
	Fields []schema.Field
}

var lockWords = map[pg.LockClauseStrength]string{
	pg.LockClauseStrength_LCS_FORKEYSHARE: "FOR KEY SHARE", pg.LockClauseStrength_LCS_FORSHARE: "FOR SHARE",
	pg.LockClauseStrength_LCS_FORNOKEYUPDATE: "FOR NO KEY UPDATE", pg.LockClauseStrength_LCS_FORUPDATE: "FOR UPDATE",
}

// LockName returns the words of a query's first locking clause.
func LockName(s *pg.SelectStmt) string {
	return lockWords[s.LockingClause[0].GetLockingClause().Strength]
}

// SelectLocking binds a query that has a locking clause.
func SelectLocking(s *pg.SelectStmt, env *Env) (*Locking, error) {
	var locking *Locking // of the latest binding
	query, err := translate(env, func(b *binder) *relation {
		locking = &Locking{}
		refuse := func(when bool, what string) {
			if when {
				b.fail(sqlerr.FeatureNotSupported, "%s is not allowed with %s", LockName(s), what)
			}
		}
		refuse(isSetOperation(s), "UNION/INTERSECT/EXCEPT")
		refuse(len(s.ValuesLists) > 0, "VALUES")
		refuse(len(s.DistinctClause) > 0, "DISTINCT clause")
		refuse(len(s.GroupClause) > 0, "GROUP BY clause")
		refuse(s.HavingClause != nil, "HAVING clause")
		l := b.level
		ctes := b.with(s.WithClause)
		q := &selection{from: b.from(s.FromClause)}
		if s.WhereClause != nil {
			q.where = b.condition("WHERE", "WHERE", s.WhereClause).node
		}
		b.listTargets(q, s.TargetList)
		b.nameWindows(s.WindowClause)
		l.clause = selectList
		b.bindTargets(q)
		b.orderBy(q, s.SortClause)
		b.limit(q, s)
		refuse(l.grouped, "aggregate functions")
		refuse(l.windowCalls > 0, "window functions")
		refuse(l.setCalls > 0, "set-returning functions in the target list")

		wanted := q.targets
		q.targets = nil
		for _, source := range b.lockedSources(s) {
			b.permit(source.table.ID, schema.Update)
			q.add(source.identity()...)
			locking.Tables = append(locking.Tables, source.table)
		}
		first := len(q.targets)
		q.targets = append(q.targets, wanted...)
		r := b.buildSelect(q, false)
		r.node = withCTEs(ctes, r.node)
		locking.Fields = b.result(&relation{columns: r.columns[first:]}).fields()
		return r.mapColumns(func(_ int, e expr) expr { return b.forClient(e) })
	})
	if err != nil {
		return nil, err
	}
	locking.Query = query
	return locking, nil
}

// lockedSources returns the tables in FROM whose rows a query locks.
func (b *binder) lockedSources(s *pg.SelectStmt) (locked []*source) {
	for _, node := range s.LockingClause {
		clause := node.GetLockingClause()
		words := lockWords[clause.Strength]
		if clause.WaitPolicy == pg.LockWaitPolicy_LockWaitSkip {
			b.raise(sqlerr.Unsupported("SKIP LOCKED").WithHint("No row is locked ahead of its commit. Leave it out, and retry after SQLSTATE 40001."))
		}
		var named []*source
		for _, rel := range clause.LockedRels {
			name := rel.GetRangeVar()
			i := slices.IndexFunc(b.level.visible, func(s *source) bool { return s.name.Name == name.Relname })
			b.at = name.Location
			if name.Schemaname != "" {
				b.fail(sqlerr.SyntaxError, "%s must specify unqualified relation names", words)
			} else if i < 0 {
				b.fail(sqlerr.UndefinedTable, `relation "%s" in %s clause not found in FROM clause`, name.Relname, words)
			}
			named = append(named, b.level.visible[i])
		}
		b.at = -1
		if named == nil {
			named = b.level.declared
		}
		for _, source := range named {
			switch {
			case source.table == nil || source.table.ID < 0:
				b.raise(sqlerr.Unsupported("%s of anything but a stored table", words).WithHint("Name the tables to lock with %s OF.", words))
			case source.nullable:
				b.fail(sqlerr.FeatureNotSupported, "%s cannot be applied to the nullable side of an outer join", words)
			case !slices.Contains(locked, source):
				locked = append(locked, source)
			}
		}
	}
	return locked
}
