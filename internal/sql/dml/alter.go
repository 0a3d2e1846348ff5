package dml

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/bind"
	"hyades/internal/query/tree"
)

// These are the writes and checks of ALTER TABLE and CREATE INDEX. Each depends on all of a table's
// rows, so any other commit to that table is a conflict.

func (w Writer) wholeChecker(tables ...*schema.Table) checker {
	for _, t := range tables {
		w.Set.inner.Rewrites(t)
	}
	return checker{set: w.Set, snapshot: w.Set.Snapshot(), values: w.Env.Values}
}

// ValidateKey checks a new key against t's rows. Its index, if it has one, must have been filled.
func (w Writer) ValidateKey(ctx context.Context, t *schema.Table, key schema.Key) error {
	c := w.wholeChecker(t)
	if w.Set.isEmpty(t) {
		return nil
	}
	p := c.duplicates(t, key, everyKey, false)
	p.failure.Message = fmt.Sprintf("could not create unique index %q", key.Name)
	p.problem = "is duplicated"
	return c.run(ctx, []*probe{p})
}

// ValidateForeignKey checks a new foreign key against t's rows.
func (w Writer) ValidateForeignKey(ctx context.Context, t *schema.Table, key schema.ForeignKey) error {
	c := w.wholeChecker(t, w.Set.Snapshot().TableByID(key.Parent))
	if w.Set.isEmpty(t) {
		return nil
	}
	return c.run(ctx, []*probe{c.orphans(t, key, everyKey, func(p *probe) tree.Relation { return p.keysOf(t, key.Columns, everyKey) })})
}

// ValidateCheck checks a new CHECK against t's rows.
func (w Writer) ValidateCheck(ctx context.Context, t *schema.Table, check schema.Check) error {
	holds, err := bind.CheckOf(t, check, w.Env)
	if err != nil {
		return err
	}
	return w.refuseAny(ctx, t, &tree.Not{Arg: holds},
		violation(sqlerr.CheckViolation, t, check.Name, "check constraint %q of relation %q is violated by some row", check.Name, t.Name.Name))
}

// ValidateNotNull checks that a column of t has no NULL.
func (w Writer) ValidateNotNull(ctx context.Context, t *schema.Table, c schema.Column) error {
	failure := violation(sqlerr.NotNullViolation, t, "", "column %q of relation %q contains null values", c.Name, t.Name.Name)
	failure.Column = c.Name
	return w.refuseAny(ctx, t, &tree.Is{Arg: tree.StoredColumn(scanAlias, c), Test: tree.IsNull}, failure)
}

// refuseAny returns failure, with the row, if one of t's meets a condition.
func (w Writer) refuseAny(ctx context.Context, t *schema.Table, condition tree.Scalar, failure *sqlerr.Error) error {
	r := &queryBuilder{snapshot: w.wholeChecker(t).snapshot}
	if w.Set.isEmpty(t) {
		return nil
	}
	offending := tree.Pick(r.where(t, condition), tree.StoredColumns(scanAlias, t.Columns)...)
	rows, err := w.Set.read(ctx, r, w.TimeZone, tree.First(offending, 1))
	if err != nil {
		return err
	}
	return batch.Each(rows, func(rec arrow.RecordBatch) error {
		if rec.NumRows() == 0 {
			return nil
		}
		return failure.WithDetail("Failing row contains (%s).", formatRow(t.Columns, rec.Columns(), 0, w.Env.Values))
	})
}

// FillIndex gives an index that has just been defined an entry for each row of its table.
func (w Writer) FillIndex(ctx context.Context, index *schema.Table) error {
	s := w.Set
	r := &queryBuilder{snapshot: s.Snapshot()}
	t := r.snapshot.TableByID(index.Index.Base)
	s.inner.Rewrites(t)
	if s.isEmpty(t) {
		return nil
	}
	columns := append(tree.RowIdentity(scanAlias), tree.StoredColumns(scanAlias, index.Columns[1:])...)
	rows, err := s.read(ctx, r, "UTC", tree.Pick(r.scan(t), columns...))
	if err == nil {
		_, err = s.inner.FillIndex(ctx, index, rows)
	}
	return err
}

// RebuildIndex starts an index anew from the rows of its table.
func (w Writer) RebuildIndex(ctx context.Context, index *schema.Table) error {
	index = index.Clone()
	index.Renew(schema.GenerationID(w.Set.NewID()))
	w.Set.Define(catalog.Delta{PutTables: []*schema.Table{index}})
	return w.FillIndex(ctx, index)
}

// Rewrite applies a delta that gives t and its indexes new generations. It fills t
// from q, which reads the tables as they were before, and checks every constraint.
func (w Writer) Rewrite(ctx context.Context, q *bind.Query, t *schema.Table, delta catalog.Delta) error {
	s := w.Set
	rows, err := w.Query(ctx, q)
	if err != nil {
		return err
	}
	s.replace(s.Snapshot().TableByID(t.ID), delta)
	st := w.begin()
	defer st.close()
	for _, r := range s.Snapshot().References(t.ID) {
		st.touched[foreignSite(removing, r.Child, r.ForeignKey)] = &keys{constants: constants{many: true}}
	}
	_, err = st.run(ctx, st.edit(Insert, t, nil), rows)
	return err
}

// replace applies a delta that starts a table anew from its old rows.
func (s *WriteSet) replace(old *schema.Table, delta catalog.Delta) {
	s.inner.Rewrites(old)
	if s.inner.Wrote(old) {
		// The commit will know nothing of the keys that the set took from the old generation.
		for _, r := range s.Snapshot().References(old.ID) {
			s.inner.Rewrites(r.Child)
		}
	}
	s.inner.Define(delta)
}

// widen makes wider, which stores some numbers in another way, a new generation of a table, with the same rows.
func (s *WriteSet) widen(ctx context.Context, old, wider *schema.Table) error {
	wider.Generation = schema.GenerationID(s.NewID())
	delta := catalog.Delta{PutTables: []*schema.Table{wider}}
	for _, index := range s.Snapshot().Indexes(old.ID) {
		index = index.Clone()
		index.Generation = schema.GenerationID(s.NewID())
		for i := 1; i < len(index.Columns); i++ {
			index.Columns[i].Type = wider.ColumnsByID([]schema.ColumnID{index.Columns[i].ID})[0].Type
		}
		delta.PutTables = append(delta.PutTables, index)
	}
	if s.isEmpty(old) {
		s.replace(old, delta)
		return nil
	}
	r := &queryBuilder{snapshot: s.Snapshot()}
	rows, err := s.read(ctx, r, "UTC", tree.Pick(r.scan(old), tree.StoredColumns(scanAlias, old.Columns)...))
	if err != nil {
		return err
	}
	s.replace(old, delta)
	rows, err = s.toStored(ctx, edit{Kind: Insert, table: wider}, rows, "UTC")
	if err == nil {
		_, err = s.inner.Insert(ctx, wider, rows)
	}
	if sqlerr.Is(err, sqlerr.NumericValueOutOfRange) {
		return overflow().WithDetail("A value in table %q is too large for the scale that a new value needs.", old.Name)
	}
	return err
}
