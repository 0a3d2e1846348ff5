package dml

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/bind"
)

// Mirror is a table that copies rows from elsewhere. Its last column is the source's checksum of
// the others. Rows that arrive again with the same values are not written again.
type Mirror struct {
	Writer
	ID  schema.RelationID
	Key []schema.ColumnID
}

func (m Mirror) table() *schema.Table { return m.Set.Snapshot().TableByID(m.ID) }

// Select runs a query of the table's rows. From stands in it as %s.
func (m Mirror) Select(ctx context.Context, format string) (batch.Reader, error) {
	r := &queryBuilder{snapshot: m.Set.Snapshot()}
	return m.Set.read(ctx, r, "UTC", fmt.Sprintf(format, r.table(m.table())+" AS t"))
}

// Reconcile makes the table have some rows, in place of any with their keys. If
// complete is a condition, the table keeps no other rows that meet it.
func (m Mirror) Reconcile(ctx context.Context, rows batch.Reader, complete string) (added, removed int64, err error) {
	t := m.table()
	g, err := m.receive(ctx, t, rows)
	if err != nil {
		return 0, 0, err
	}
	defer g.close()
	if g.all.Rows() == 0 && complete == "" {
		return 0, 0, nil
	}
	r := &queryBuilder{snapshot: m.Set.Snapshot()}
	if err := m.checkDistinct(ctx, r, g); err != nil {
		return 0, 0, err
	}
	same := m.sameKey(g)
	for i, c := range t.Columns {
		if !slices.Contains(m.Key, c.ID) {
			same += " AND " + exactly("t", c, g.columns[i].Type) + " IS NOT DISTINCT FROM " + exactly("b", g.columns[i], c.Type)
		}
	}
	// A semi-join, unlike an anti-join, gives the scan a filter on the key, which spares it the other columns of most rows.
	unchanged := fmt.Sprintf("(SELECT %s FROM %s AS t SEMI JOIN %s AS b ON %s) AS u", commas(lists.Map(m.Key, schema.ColumnID.Physical)), r.table(t), r.rows(g), same)
	changed := func(columns []schema.Column) string {
		rows := schema.Table{Columns: columns}
		return "ANTI JOIN " + unchanged + " ON " + bind.EqualKeys("t", rows.ColumnsByID(m.Key), "u", t.ColumnsByID(m.Key))
	}
	list := lists.Map(g.columns, func(c schema.Column) string { return bind.AsInput(c.ID.Physical(), c.Type) })
	// The rows to add are found before any is deleted, which spares both queries the set's overlay.
	fresh, err := m.Set.read(ctx, r, "UTC", fmt.Sprintf("SELECT %s FROM %s AS t %s", commas(list), r.rows(g), changed(g.columns)))
	if err != nil {
		return 0, 0, err
	}
	defer fresh.Close()
	outdated := m.arrived(r, g)
	if complete != "" {
		outdated = "((" + complete + ") OR " + outdated + ")"
	}
	removed, err = m.deleteRows(ctx, r, changed(t.Columns)+" WHERE "+outdated)
	if err != nil {
		return 0, 0, err
	}
	st := m.begin()
	defer st.close()
	added, err = st.run(ctx, st.edit(Insert, t, nil), fresh)
	return added, removed, err
}

// exactly returns a column in a form that is equal only for the very same value. Its own would take -0 for 0, 24 hours for a day, and 1.0 for 1.
// Only numbers that are stored in two ways need converting.
func exactly(alias string, c schema.Column, other schema.Type) string {
	value := alias + "." + c.ID.Physical()
	if slices.Contains([]schema.Kind{schema.Float4, schema.Float8, schema.Interval}, c.Type.Kind) {
		return "CAST(" + value + " AS VARCHAR)"
	}
	if c.Type == other {
		return value
	}
	return bind.AsInput(value, c.Type)
}

// sameKey is the condition that a row t of the table has the key of b, which is one of some rows.
func (m Mirror) sameKey(g *inputRows) string {
	arrivals := schema.Table{Columns: g.columns}
	return bind.EqualKeys("t", m.table().ColumnsByID(m.Key), "b", arrivals.ColumnsByID(m.Key))
}

// arrived is the condition that a row t of the table has the key of one of some rows.
func (m Mirror) arrived(r *queryBuilder, g *inputRows) string {
	return fmt.Sprintf("EXISTS (SELECT 1 FROM %s AS b WHERE %s)", r.rows(g), m.sameKey(g))
}

// Remove deletes the rows that have some keys.
func (m Mirror) Remove(ctx context.Context, keys batch.Reader) (int64, error) {
	t := m.table()
	g, err := m.receive(ctx, &schema.Table{Name: t.Name, Columns: t.ColumnsByID(m.Key)}, keys)
	if err != nil {
		return 0, err
	}
	defer g.close()
	r := &queryBuilder{snapshot: m.Set.Snapshot()}
	return m.deleteRows(ctx, r, "WHERE "+m.arrived(r, g))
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
	g := m.Set.newInputRows(e.table.Columns)
	g.few.many = true // a whole table is read anyway, so constants would prune nothing
	if err := batch.Each(rows, func(rec arrow.RecordBatch) error { return g.add(rec.Columns()) }); err != nil {
		g.close()
		return nil, err
	}
	return g, nil
}

// CheckKey refuses the table if two of its rows have one key.
func (m Mirror) CheckKey(ctx context.Context) error {
	return m.checkDistinct(ctx, &queryBuilder{snapshot: m.Set.Snapshot()}, nil)
}

func (m Mirror) checkDistinct(ctx context.Context, r *queryBuilder, g *inputRows) error {
	t := m.table()
	c := checker{set: m.Set, snapshot: r.snapshot, values: m.Env.Values}
	p := c.newProbe(t, m.Key, everyKey)
	var from string
	if g != nil {
		from = p.rows(g)
	} else {
		from = p.table(t)
	}
	p.sql = p.repeatedIn(from + " AS a")
	p.failure, p.problem = sqlerr.New(sqlerr.UniqueViolation, "two rows have the same key"), "is duplicated"
	return c.run(ctx, []*probe{p})
}

// deleteRows deletes the rows t that some clauses after FROM select.
func (m Mirror) deleteRows(ctx context.Context, r *queryBuilder, clauses string) (int64, error) {
	st := m.begin()
	defer st.close()
	e := st.edit(Delete, m.table(), nil)
	list := append([]string{identityColumns}, lists.Map(e.watched, func(i int) string { return e.table.Columns[i].ID.Physical() })...)
	rows, err := m.Set.read(ctx, r, "UTC", fmt.Sprintf("SELECT %s FROM %s AS t %s", commas(list), r.table(e.table), clauses))
	if err != nil {
		return 0, err
	}
	return st.run(ctx, e, rows)
}
