package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

// Row is an INSERT of one row that reads no table, which can be evaluated together with others.
type Row struct {
	Table *schema.Table
	// Values has the value of each column, as batch.InputType.
	Values []tree.Scalar
	// Returning describes the columns at the positions Returned.
	Returning []schema.Field
	Returned  []int
}

// InsertRow translates an INSERT that is a Row. It returns nil for any other, and for one that Insert would refuse.
func InsertRow(s *pg.InsertStmt, env *Env) *Row {
	list := s.SelectStmt.GetSelectStmt()
	if !isPlainValues(list) || len(list.ValuesLists) != 1 || s.WithClause != nil || s.OnConflictClause != nil ||
		s.Override != pg.OverridingKind_OVERRIDING_NOT_SET {
		return nil
	}
	var row *Row
	w, err := write(env, s.Relation, nil, schema.Insert, func(b *binder, w *Write) *relation {
		row = &Row{}
		t, items := w.Table, list.ValuesLists[0].GetList().Items
		given := b.targetColumns(t, s.Cols)
		b.checkInsertWidth(len(items), given, len(s.Cols) > 0)
		b.level.clause = "VALUES"
		values := make([]column, len(items))
		for i, node := range items {
			b.checkGenerated(t.Columns[given[i]], isDefault(node))
			values[i].expr = b.newValue(node, t.Columns[given[i]])
		}
		row.Table, row.Values = t, lists.Map(b.withDefaults(t, given, values), func(c column) tree.Scalar { return b.inlineParams(c.firm()) })

		stored := b.declare(nil, tableSource(t, "t").guarded(t), s.Relation.Alias).sources[0]
		b.level.visible, b.level.clause = []*source{stored}, "RETURNING"
		q := &selection{}
		b.listTargets(q, s.ReturningList)
		b.bindTargets(q)
		for _, target := range q.targets {
			i := slices.IndexFunc(stored.columns, func(c column) bool { return c.equal(target.bound) && c.dataType == target.bound.dataType })
			row.Returning, row.Returned = append(row.Returning, schema.Field{Name: target.name, Type: target.bound.Type}), append(row.Returned, i)
		}
		return &relation{}
	})
	if err != nil || len(w.Query.Tables) > 0 || w.Query.Fallback != nil || w.Table.OnRepeat != "" || w.Table.OnCommit != "" || slices.Contains(row.Returned, -1) {
		return nil
	}
	return row
}

// Rows returns the query for some rows of one table, in order.
func Rows(rows []*Row) *Query {
	node := valuesOf(len(rows), len(rows[0].Values), func(row, i int) tree.Scalar { return rows[row].Values[i] })
	return &Query{Tree: node, SQL: tree.Print(node), Volatile: true}
}
