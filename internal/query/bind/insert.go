package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/tree"
)

// Insert binds INSERT.
func Insert(s *pg.InsertStmt, env *Env) (*Write, error) {
	return write(env, s.Relation, s.WithClause, schema.Insert, func(b *binder, w *Write) *relation {
		r := b.proposedRows(w.Table, s)
		if s.OnConflictClause != nil {
			b.onConflict(w, s)
			return r
		} else if w.Table.OnRepeat != "" {
			b.onRepeat(w, s)
			return r
		}
		return b.returning(w, r, s.ReturningList, len(r.columns), func(inner []column) []*source {
			return []*source{b.writtenRow(w.Table, s.Relation, inner)}
		})
	})
}

func (b *binder) proposedRows(t *schema.Table, s *pg.InsertStmt) *relation {
	given := b.targetColumns(t, s.Cols)
	source := s.SelectStmt.GetSelectStmt()
	overrides := s.Override != pg.OverridingKind_OVERRIDING_NOT_SET
	var r *relation
	switch {
	case source == nil:
		r = &relation{node: &tree.OneRow{}}
	case isPlainValues(source):
		r = b.insertValues(t, given, len(s.Cols) > 0, overrides, source.ValuesLists)
	default:
		r = b.subquery(source, true)
		b.checkInsertWidth(len(r.columns), given, len(s.Cols) > 0)
		r = r.mapColumns(func(i int, e expr) expr {
			b.checkGenerated(t.Columns[given[i]], overrides)
			return b.assign(e, t.Columns[given[i]])
		})
	}
	values := r.under(projected)
	for i := range values {
		if s.Override == pg.OverridingKind_OVERRIDING_USER_VALUE && t.Columns[given[i]].Identity != "" {
			values[i] = column{}
		}
	}
	return r.project(b.withDefaults(t, given, values))
}

func isPlainValues(s *pg.SelectStmt) bool {
	return len(s.GetValuesLists()) > 0 && s.WithClause == nil && len(s.SortClause)+len(s.LockingClause) == 0 && s.LimitCount == nil && s.LimitOffset == nil
}

// checkGenerated refuses an INSERT's own value for a column that is GENERATED ALWAYS.
func (b *binder) checkGenerated(c schema.Column, overrides bool) {
	if c.Identity == schema.Always && !overrides {
		b.raise(sqlerr.New(sqlerr.GeneratedAlways, `cannot insert a non-DEFAULT value into column "%s"`, c.Name).
			WithDetail(`Column "%s" is an identity column defined as GENERATED ALWAYS.`, c.Name).WithHint("Use OVERRIDING SYSTEM VALUE to override."))
	}
}

// targetColumns returns the positions of an INSERT's columns; with none named, of all.
func (b *binder) targetColumns(t *schema.Table, nodes []*pg.Node) (given []int) {
	for _, node := range nodes {
		i := b.targetColumn(t, node.GetResTarget())
		if slices.Contains(given, i) {
			b.fail(sqlerr.DuplicateColumn, `column "%s" specified more than once`, t.Columns[i].Name)
		}
		given = append(given, i)
	}
	for i := 0; len(nodes) == 0 && i < len(t.Visible()); i++ {
		given = append(given, i)
	}
	return given
}

func (b *binder) checkInsertWidth(width int, given []int, named bool) {
	if width > len(given) {
		b.fail(sqlerr.SyntaxError, "INSERT has more expressions than target columns")
	} else if width < len(given) && named {
		b.fail(sqlerr.SyntaxError, "INSERT has more target columns than expressions")
	}
}

// insertValues converts each value to its own column's type, not to a type common to the list.
func (b *binder) insertValues(t *schema.Table, given []int, named, overrides bool, lists []*pg.Node) *relation {
	width := b.valuesWidth(lists)
	b.checkInsertWidth(width, given, named)
	b.level.clause = "VALUES"
	r := &relation{columns: make([]column, width)}
	r.node = b.valuesOf(len(lists), width, func(row, i int) tree.Scalar {
		node, c := lists[row].GetList().Items[i], t.Columns[given[i]]
		b.checkGenerated(c, overrides || isDefault(node))
		e := b.newValue(node, c)
		r.columns[i].dataType = e.dataType
		return e.firm()
	})
	return r
}

// Defaults returns the query for all of t's columns as batch.InputType, from a
// FROM item that has the given ones under their physical names.
func Defaults(t *schema.Table, given []int, from tree.Relation, env *Env) (*Query, error) {
	return translateWith(env, assumeNothing, func(b *binder) *relation {
		b.within = t.ID
		values := lists.Map(given, func(i int) column { return column{expr: columnOf("", t.Columns[i].ID.Physical(), dataType{})} })
		return selectFrom(from, b.withDefaults(t, given, values))
	})
}

// withDefaults returns all of a table's columns, of which values holds the first of those given.
func (b *binder) withDefaults(t *schema.Table, given []int, values []column) []column {
	all := make([]column, len(t.Columns))
	for i, value := range values {
		all[given[i]] = value
	}
	for i, c := range t.Columns {
		all[i].name = c.Name
		if all[i].node == nil {
			all[i].expr = b.defaultOf(c)
		}
	}
	return all
}
