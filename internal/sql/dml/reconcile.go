package dml

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/bind"
	"hyades/internal/query/tree"
)

// Mirror is a table that copies rows from elsewhere. Its last column is the source's checksum of
// the others. Rows that arrive again with the same values are not written again.
type Mirror struct {
	Writer
	ID  schema.RelationID
	Key []schema.ColumnID
}

func (m Mirror) table() *schema.Table { return m.Set.Snapshot().TableByID(m.ID) }

// Column returns one of the table's columns, for Select and for Reconcile's condition.
func (Mirror) Column(c schema.Column) *tree.Column { return tree.StoredColumn(scanAlias, c) }

// Select runs the query that is made from a scan of the table.
func (m Mirror) Select(ctx context.Context, query func(scan tree.Relation) tree.Relation) (batch.Reader, error) {
	r := &queryBuilder{snapshot: m.Set.Snapshot()}
	return m.Set.read(ctx, r, "UTC", query(r.scan(m.table())))
}

// arrivalAlias qualifies the rows that have arrived from the source, where they are compared with the table's.
const arrivalAlias = "b"

// Reconcile makes the table have some rows, in place of any with their keys. If
// complete is not nil, the table keeps no other rows that meet it.
func (m Mirror) Reconcile(ctx context.Context, rows batch.Reader, complete tree.Scalar) (added, removed int64, err error) {
	t := m.table()
	arrivals, err := m.receive(ctx, t, rows)
	if err != nil {
		return 0, 0, err
	}
	defer arrivals.close()
	if arrivals.all.Rows() == 0 && complete == nil {
		return 0, 0, nil
	}
	r := &queryBuilder{snapshot: m.Set.Snapshot()}
	if err := m.checkDistinct(ctx, r, arrivals); err != nil {
		return 0, 0, err
	}
	unchanged := m.unchangedKeys(r, arrivals)
	changed := func(rows tree.Relation, columns []schema.Column) tree.Relation {
		key := (&schema.Table{Columns: columns}).ColumnsByID(m.Key)
		return tree.JoinOn(rows, tree.AntiJoin, tree.As(unchanged, "u"), bind.EqualKeys(scanAlias, key, "u", t.ColumnsByID(m.Key)))
	}
	values := lists.Map(arrivals.columns, func(c schema.Column) tree.Scalar { return bind.AsInput(m.Column(c), c.Type) })
	// The rows to add are found before any is deleted, which spares both queries the set's overlay.
	fresh, err := m.Set.read(ctx, r, "UTC", tree.Select(changed(r.rows(arrivals, scanAlias), arrivals.columns), tree.Unnamed(values...)...))
	if err != nil {
		return 0, 0, err
	}
	defer fresh.Close()
	outdated := tree.Where(changed(r.scan(t), t.Columns), tree.Any(complete, m.arrived(r, arrivals)))
	removed, err = m.deleteRows(ctx, r, outdated)
	if err != nil {
		return 0, 0, err
	}
	st := m.begin()
	defer st.close()
	added, err = st.run(ctx, st.edit(Insert, t, nil), fresh)
	return added, removed, err
}

// unchangedKeys returns the keys of the rows that have arrived just as the table has them.
func (m Mirror) unchangedKeys(r *queryBuilder, arrivals *inputRows) tree.Relation {
	t := m.table()
	same := tree.Conjuncts(m.sameKey(arrivals))
	for i, c := range t.Columns {
		if arrived := arrivals.columns[i]; !slices.Contains(m.Key, c.ID) {
			same = append(same, tree.Cmp(exactly(scanAlias, c, arrived.Type), tree.NotDistinct, exactly(arrivalAlias, arrived, c.Type)))
		}
	}
	// A semi-join, unlike an anti-join, gives the scan a filter on the key, which spares it the other columns of most rows.
	rows := tree.JoinOn(r.scan(t), tree.SemiJoin, r.rows(arrivals, arrivalAlias), same...)
	return tree.Pick(rows, tree.StoredColumns(scanAlias, t.ColumnsByID(m.Key))...)
}

// exactly returns a column in a form that is equal only for the very same value. Its own would take -0 for 0, 24 hours for a day, and 1.0 for 1.
// Only numbers that are stored in two ways need converting.
func exactly(alias string, c schema.Column, other schema.Type) tree.Scalar {
	value := tree.StoredColumn(alias, c)
	if slices.Contains([]schema.Kind{schema.Float4, schema.Float8, schema.Interval}, c.Type.Kind) {
		return tree.CastTo(value, tree.Varchar)
	}
	if c.Type == other {
		return value
	}
	return bind.AsInput(value, c.Type)
}

// sameKey is the condition that a row of the table has the key of one that has arrived.
func (m Mirror) sameKey(arrivals *inputRows) tree.Scalar {
	arrived := schema.Table{Columns: arrivals.columns}
	return bind.EqualKeys(scanAlias, m.table().ColumnsByID(m.Key), arrivalAlias, arrived.ColumnsByID(m.Key))
}

// arrived is the condition that a row of the table has the key of one of some rows.
func (m Mirror) arrived(r *queryBuilder, arrivals *inputRows) tree.Scalar {
	return tree.HasRow(r.rows(arrivals, arrivalAlias), m.sameKey(arrivals))
}

// Remove deletes the rows that have some keys.
func (m Mirror) Remove(ctx context.Context, keys batch.Reader) (int64, error) {
	t := m.table()
	arrivals, err := m.receive(ctx, &schema.Table{Name: t.Name, Columns: t.ColumnsByID(m.Key)}, keys)
	if err != nil {
		return 0, err
	}
	defer arrivals.close()
	r := &queryBuilder{snapshot: m.Set.Snapshot()}
	return m.deleteRows(ctx, r, r.where(t, m.arrived(r, arrivals)))
}

// receive keeps rows for t, under the scales that they need.
func (m Mirror) receive(ctx context.Context, t *schema.Table, rows batch.Reader) (_ *inputRows, err error) {
	e := edit{Kind: Insert, table: t.Clone()}
	e.table.ZoneBy = ""
	e, rows, err = m.Set.scaled(e, rows)
	if err != nil {
		return nil, err
	}
	rows, err = m.Set.toStored(ctx, e, rows, "UTC")
	if err != nil {
		return nil, err
	}
	arrivals := m.Set.newInputRows(e.table.Columns)
	arrivals.few.many = true // a whole table is read anyway, so constants would prune nothing
	if err := batch.Each(rows, func(rec arrow.RecordBatch) error { return arrivals.add(rec.Columns()) }); err != nil {
		arrivals.close()
		return nil, err
	}
	return arrivals, nil
}

// CheckKey refuses the table if two of its rows have one key.
func (m Mirror) CheckKey(ctx context.Context) error {
	return m.checkDistinct(ctx, &queryBuilder{snapshot: m.Set.Snapshot()}, nil)
}

func (m Mirror) checkDistinct(ctx context.Context, r *queryBuilder, arrivals *inputRows) error {
	t := m.table()
	c := checker{set: m.Set, snapshot: r.snapshot, values: m.Env.Values}
	p := c.newProbe(t, m.Key, everyKey)
	if arrivals != nil {
		p.query = p.repeatedIn(p.rows(arrivals, probeAlias))
	} else {
		p.query = p.repeatedIn(tree.As(p.scan(t), probeAlias))
	}
	p.failure = sqlerr.New(sqlerr.UniqueViolation, "two rows have the same key")
	p.problem = "is duplicated"
	return c.run(ctx, []*probe{p})
}

// deleteRows deletes some of the rows of a scan of the table.
func (m Mirror) deleteRows(ctx context.Context, r *queryBuilder, selected tree.Relation) (int64, error) {
	st := m.begin()
	defer st.close()
	e := st.edit(Delete, m.table(), nil)
	watched := lists.Map(e.watched, func(i int) *tree.Column { return m.Column(e.table.Columns[i]) })
	rows, err := m.Set.read(ctx, r, "UTC", tree.Pick(selected, append(tree.RowIdentity(scanAlias), watched...)...))
	if err != nil {
		return 0, err
	}
	return st.run(ctx, e, rows)
}
