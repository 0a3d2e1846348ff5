package dml

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/bind"
	"hyades/internal/query/tree"
)

// maxCascade bounds a chain of referential actions, which keys that refer to each other can make endless.
const maxCascade = 1000

// action is a foreign key's ON DELETE or ON UPDATE action, for the keys that an edit removes from its parent.
type action struct {
	schema.ForeignKey
	kind  schema.Action
	child schema.RelationID
	cause edit
	// changes has the old columns and, after an update, the new.
	changes  *inputRows
	old, new []schema.Column
	oldKeys  keys
}

// queueAction queues the action that a foreign key asks for after an edit; nil for NO ACTION.
func (st *statement) queueAction(e edit, r catalog.Reference) *action {
	a := &action{ForeignKey: r.ForeignKey, kind: r.OnDelete, child: r.Child.ID, cause: e}
	if e.inserts {
		a.kind = r.OnUpdate
	}
	if a.kind == schema.NoAction {
		return nil
	}
	for i, c := range e.table.ColumnsByID(r.ParentColumns) {
		c.ID = schema.ColumnID(i + 1)
		a.old = append(a.old, c)
		c.ID += schema.ColumnID(len(r.Columns))
		if e.inserts {
			a.new = append(a.new, c)
		}
	}
	a.changes = st.Set.newInputRows(slices.Concat(a.old, a.new))
	st.actions = append(st.actions, a)
	return a
}

// record keeps the keys of a batch of the parent's rows.
func (a *action) record(rec arrow.RecordBatch) error {
	values := a.cause.oldValues(rec, a.ParentColumns)
	if err := a.oldKeys.add(a.old, values); err != nil {
		return err
	}
	if a.new != nil {
		values = append(values, a.cause.newValues(rec, a.ParentColumns)...)
	}
	return a.changes.add(values)
}

// changed returns the keys that did not stay as they were.
func (a *action) changed(r *queryBuilder) tree.Relation {
	changes := r.rows(a.changes, scanAlias)
	if a.new == nil {
		return changes
	}
	before, after := bind.Keys(scanAlias, a.old), bind.Keys(scanAlias, a.new)
	differences := make([]tree.Scalar, len(before))
	for i := range differences {
		differences[i] = &tree.Not{Arg: tree.Cmp(before[i], tree.NotDistinct, after[i])}
	}
	return tree.Where(changes, tree.Any(differences...))
}

// runActions runs the actions that wait, and those that they cause, a level at a time.
func (st *statement) runActions(ctx context.Context) (err error) {
	for len(st.actions) > 0 && err == nil {
		a := st.actions[0]
		st.actions = st.actions[1:]
		switch child := st.Set.Snapshot().TableByID(a.child); {
		case a.oldKeys.none():
		case a.cause.depth > maxCascade:
			err = sqlerr.New(sqlerr.StatementTooComplex, "foreign key %q cascades more than %d levels deep", a.Name, maxCascade)
		case a.kind == schema.Restrict:
			err = st.restrict(ctx, a, child)
		default:
			err = st.cascade(ctx, a, child)
		}
		a.changes.close()
	}
	return err
}

func (st *statement) restrict(ctx context.Context, a *action, child *schema.Table) error {
	c := checker{set: st.Set, snapshot: st.Set.Snapshot(), values: st.Env.Values}
	p := &probe{queryBuilder: queryBuilder{snapshot: c.snapshot}, columns: a.old, heavy: a.oldKeys.many}
	referenced := p.join(a.changed(&p.queryBuilder), tree.SemiJoin, p.keysOf(child, a.Columns, &a.oldKeys), child.ColumnsByID(a.Columns))
	p.query = tree.Pick(referenced, tree.StoredColumns(probeAlias, a.old)...)
	p.failure = violation(sqlerr.RestrictViolation, child, a.Name, "update or delete on table %q violates RESTRICT setting of foreign key constraint %q on table %q",
		a.cause.table.Name.Name, a.Name, child.Name.Name)
	p.problem = fmt.Sprintf("is referenced from table %q", child.Name.Name)
	return c.run(ctx, []*probe{p})
}

// cascade runs CASCADE, SET NULL and SET DEFAULT.
func (st *statement) cascade(ctx context.Context, a *action, child *schema.Table) error {
	r := &queryBuilder{snapshot: st.Set.Snapshot()}
	changes := bind.KeyChanges{Rows: a.changed(r), Old: a.old, New: a.new, Children: r.where(child, among(child.ColumnsByID(a.Columns), &a.oldKeys)...)}
	write, err := bind.Act(child, a.ForeignKey, a.kind, changes, st.Env)
	if err != nil {
		return err
	}
	rows, err := st.Set.query(ctx, r.snapshot, r.into(st.Request(write.Query)))
	if err != nil {
		return err
	}
	e := st.edit(Kind{deletes: true, inserts: write.Assigned != nil}, child, write.Assigned)
	e.depth = a.cause.depth + 1
	n, err := st.apply(ctx, e, rows)
	st.acted = st.acted || n > 0
	return err
}
