package bind

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
)

// Delete binds DELETE.
func Delete(s *pg.DeleteStmt, env *Env) (*Write, error) {
	return write(env, s.Relation, s.WithClause, schema.Delete, func(b *binder, w *Write) *relation {
		w.kind = tree.Delete
		q := b.targetRows(w.Table, s.Relation, s.UsingClause, s.WhereClause)
		width := len(q.targets)
		sources := b.passThrough(q, b.level.visible, s.ReturningList)
		return b.returning(w, b.buildSelect(q, false), s.ReturningList, width, sources)
	})
}

// Update binds UPDATE.
func Update(s *pg.UpdateStmt, env *Env) (*Write, error) {
	return write(env, s.Relation, s.WithClause, schema.Update, func(b *binder, w *Write) *relation {
		w.kind = tree.Update
		q := b.targetRows(w.Table, s.Relation, s.FromClause, s.WhereClause)
		first := len(q.targets)
		q.add(b.updated(w, b.level.visible[0], s.TargetList)...)
		width := len(q.targets)
		others := b.passThrough(q, b.level.visible[1:], s.ReturningList)
		return b.returning(w, b.buildSelect(q, false), s.ReturningList, width, func(inner []column) []*source {
			return append([]*source{b.writtenRow(w.Table, s.Relation, inner[first:])}, others(inner)...)
		})
	})
}

// targetRows binds the FROM and WHERE of UPDATE or DELETE, and selects the rows to delete.
func (b *binder) targetRows(t *schema.Table, name *pg.RangeVar, others []*pg.Node, where *pg.Node) *selection {
	l := b.level
	item := b.tableItem(t, l.alias(), name.Alias)
	item.sources[0].guarded(t)
	q := &selection{from: append([]tree.Relation{item.node}, b.from(others)...)}
	l.visible = b.joinSources(item.sources, l.visible)
	if where != nil {
		q.where = b.condition("WHERE", "WHERE", where).node
	}
	b.selectDeleted(q, item.sources[0], len(others) > 0)
	return q
}

// selectDeleted selects what is needed to delete rows of a table. If they are joined, it takes each once.
func (b *binder) selectDeleted(q *selection, s *source, joined bool) {
	for _, e := range s.identity() {
		q.add(e)
		if joined {
			q.distinctOn = append(q.distinctOn, ordering{key: e})
		}
	}
	if b.env.Watched != nil {
		for _, i := range b.env.Watched(s.table) {
			q.add(s.columns[i].expr)
		}
	}
}

// identity returns the columns that name a row of a stored table.
func (s *source) identity() []expr {
	return []expr{
		columnOf(s.alias, schema.ZoneColumn, int4Type),
		columnOf(s.alias, schema.CommitColumn, int8Type),
		columnOf(s.alias, schema.OrdinalColumn, int8Type),
	}
}

// updated binds a SET list, and returns all of a row's new values.
func (b *binder) updated(w *Write, old *source, list []*pg.Node) []expr {
	t := w.Table
	values := make([]expr, len(t.Columns))
	b.level.clause = "UPDATE"
	for _, node := range list {
		i := b.targetColumn(t, node.GetResTarget())
		c := t.Columns[i]
		value := node.GetResTarget().Val
		if values[i].node != nil {
			b.fail(sqlerr.SyntaxError, `multiple assignments to same column "%s"`, c.Name)
		}
		if c.Identity == schema.Always && !isDefault(value) {
			b.raise(sqlerr.New(sqlerr.GeneratedAlways, `column "%s" can only be updated to DEFAULT`, c.Name).
				WithDetail(`Column "%s" is an identity column defined as GENERATED ALWAYS.`, c.Name))
		}
		values[i] = b.newValue(value, c)
		w.Assigned = append(w.Assigned, c.ID)
	}
	return b.orOld(t, values, old)
}

// orOld fills the gaps among a row's new values with its old ones.
func (b *binder) orOld(t *schema.Table, values []expr, old *source) []expr {
	for i, c := range t.Columns {
		if values[i].node == nil {
			values[i] = b.assign(old.columns[i].expr, c)
		}
	}
	return values
}
