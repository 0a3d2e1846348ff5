package bind

import (
	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

// KeyChanges is the keys that a statement took from a parent table.
type KeyChanges struct {
	// Rows has the columns Old, and for an update also New, in the foreign key's order.
	Rows     tree.Relation
	Old, New []schema.Column
	// Children includes every whole row that refers to an old key.
	Children tree.Relation
}

// Act binds CASCADE, SET NULL or SET DEFAULT. It is a DELETE of the child's
// rows if the write assigns no column, and otherwise an UPDATE.
func Act(child *schema.Table, key schema.ForeignKey, action schema.Action, changes KeyChanges, env *Env) (*Write, error) {
	return translateWrite(withoutParams(env), child, func(b *binder, w *Write) *relation {
		const rows, parent = "child", "parent"
		old := tableSource(child, rows)
		refers := EqualKeys(rows, child.ColumnsByID(key.Columns), parent, changes.Old)
		join := &tree.Join{Kind: tree.InnerJoin, Left: tree.As(changes.Children, rows), Right: tree.As(changes.Rows, parent), On: refers}
		q := &selection{from: []tree.Relation{join}}
		b.selectDeleted(q, old, true)
		if action == schema.Cascade && changes.New == nil {
			w.kind = tree.Delete
			return b.buildSelect(q, false)
		}
		values := make([]expr, len(child.Columns))
		for k, i := range child.Positions(key.Columns) {
			switch c := child.Columns[i]; action {
			case schema.Cascade:
				values[i] = b.assign(columnOf(parent, changes.New[k].ID.Physical(), stored(changes.New[k].Type)), c)
			case schema.SetDefault:
				values[i] = b.defaultOf(c)
			default:
				values[i] = b.assign(b.untyped(constant{null: true}), c)
			}
		}
		w.kind = tree.Update
		w.Assigned = key.Columns
		q.add(b.orOld(child, values, old)...)
		return b.buildSelect(q, false)
	})
}
