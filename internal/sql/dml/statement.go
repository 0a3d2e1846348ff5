package dml

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/storage/store"
)

// statement is the edits of one statement: its own, and those that foreign keys ask for.
type statement struct {
	Writer
	touched sites
	// actions are queued, and acted is set once any has changed a row.
	actions []*action
	acted   bool
}

func (w Writer) begin() *statement { return &statement{Writer: w, touched: sites{}} }

func (st *statement) close() {
	for _, a := range st.actions {
		a.changes.close()
	}
}

// run is a statement of one edit.
func (st *statement) run(ctx context.Context, e edit, rows batch.Reader) (int64, error) {
	n, err := st.apply(ctx, e, rows)
	if err != nil {
		return 0, err
	}
	return n, st.finish(ctx)
}

// finish carries out the referential actions, and then checks the keys as the statement leaves them.
func (st *statement) finish(ctx context.Context) error {
	if err := st.runActions(ctx); err != nil {
		return err
	}
	st.Set.touched.merge(st.touched)
	c := checker{set: st.Set, snapshot: st.Set.Snapshot(), values: st.Env.Values, rowsIntact: !st.acted}
	return c.run(ctx, c.probes(st.touched))
}

// edit describes a stream of rows for one table.
type edit struct {
	Kind
	table    *schema.Table
	assigned []schema.ColumnID // by an Update
	// watched are the positions of the old values that follow the identity, and first is where the new ones start.
	watched []int
	first   int
	// moved is set if the rows to delete were of an earlier generation, and have been deleted there.
	moved bool
	// knownUnique are keys that the new rows are known not to share with any other.
	knownUnique []schema.Key
	// depth counts the referential actions that led to the edit.
	depth int
}

func (st *statement) edit(kind Kind, t *schema.Table, assigned []schema.ColumnID) edit {
	e := edit{Kind: kind, table: t, assigned: assigned}
	if kind.deletes {
		e.watched = st.Set.Snapshot().Watched(t)
		e.first = store.IdentityWidth + len(e.watched)
	}
	return e
}

// affects reports whether the edit may change the values that the table has in some columns.
func (e edit) affects(columns []schema.ColumnID) bool {
	return e.Kind != Update || slices.ContainsFunc(columns, func(id schema.ColumnID) bool { return slices.Contains(e.assigned, id) })
}

func (e edit) newValues(rec arrow.RecordBatch, columns []schema.ColumnID) []arrow.Array {
	return lists.Map(e.table.Positions(columns), func(i int) arrow.Array { return rec.Column(e.first + i) })
}

func (e edit) oldValues(rec arrow.RecordBatch, columns []schema.ColumnID) []arrow.Array {
	return lists.Map(e.table.Positions(columns), func(i int) arrow.Array { return rec.Column(store.IdentityWidth + slices.Index(e.watched, i)) })
}

// apply adds an edit to the set, closes its rows, and returns how many there were.
func (st *statement) apply(ctx context.Context, e edit, rows batch.Reader) (int64, error) {
	if !e.inserts || !mayWiden(e.table) {
		return st.write(ctx, e, rows)
	}
	h, err := st.Set.buffer(e, rows)
	if err != nil {
		return 0, err
	}
	defer h.close()
	return st.applyBuffered(ctx, e, h)
}

func (st *statement) applyBuffered(ctx context.Context, e edit, h *bufferedEdit) (int64, error) {
	s := st.Set
	empty := s.isEmpty(e.table)
	if !empty {
		if err := s.includeStored(ctx, h); err != nil {
			return 0, err
		}
	}
	if wider := h.widened(empty); wider != nil {
		if e.deletes {
			if _, err := s.inner.Delete(ctx, e.table, columnsOf(h.rows.Reader(), 0, e.first)); err != nil {
				return 0, err
			}
		}
		if err := s.widen(ctx, e.table, wider); err != nil {
			return 0, err
		}
		e.table = wider
		e.moved = e.deletes
	}
	return st.write(ctx, e, h.rows.Reader())
}

// write hands rows to the commit path. Every value must fit its column's scale.
func (st *statement) write(ctx context.Context, e edit, rows batch.Reader) (n int64, err error) {
	if e.inserts {
		rows, err = st.checkedRows(ctx, e, rows)
		if err != nil {
			return 0, err
		}
	}
	rows = batch.Observe(rows, st.keyRecorder(e))
	switch inner := st.Set.inner; {
	case e.Kind == Delete:
		return inner.Delete(ctx, e.table, rows)
	case e.Kind == Update && !e.moved:
		return inner.Update(ctx, e.table, rows)
	default:
		return inner.Insert(ctx, e.table, columnsOf(rows, e.first, rows.Schema().NumFields()))
	}
}

// keyRecorder returns a function that records the keys that an edit's rows add, refer to and remove.
func (st *statement) keyRecorder(e edit) func(arrow.RecordBatch) error {
	t := e.table
	var steps []func(arrow.RecordBatch) error
	record := func(at site, columns []schema.ColumnID, values func(arrow.RecordBatch, []schema.ColumnID) []arrow.Array, verified bool) {
		if st.touched[at] == nil {
			st.touched[at] = &keys{generation: t.Generation, since: st.Set.inner.Position(t), wroteBefore: st.Set.inner.Wrote(t), verified: true}
		}
		k := st.touched[at]
		steps = append(steps, func(rec arrow.RecordBatch) error {
			k.verified = k.verified && verified
			return k.add(t.ColumnsByID(columns), values(rec, columns))
		})
	}
	for _, key := range t.Keys {
		if e.inserts && e.affects(key.Columns) {
			knownUnique := slices.ContainsFunc(e.knownUnique, func(k schema.Key) bool { return k.Name == key.Name })
			record(uniqueSite(t, key), key.Columns, e.newValues, knownUnique)
		}
	}
	for _, key := range t.ForeignKeys {
		if e.inserts && e.affects(key.Columns) {
			record(foreignSite(referring, t, key), key.Columns, e.newValues, false)
		}
	}
	for _, r := range st.Set.Snapshot().References(t.ID) {
		if !e.deletes || !e.affects(r.ParentColumns) {
			continue
		}
		a := st.queueAction(e, r)
		// A default may be the very key that has gone.
		record(foreignSite(removing, r.Child, r.ForeignKey), r.ParentColumns, e.oldValues, a != nil && a.kind != schema.SetDefault)
		if a != nil {
			steps = append(steps, a.record)
		}
	}
	return func(rec arrow.RecordBatch) error {
		for _, step := range steps {
			if err := step(rec); err != nil {
				return err
			}
		}
		return nil
	}
}
