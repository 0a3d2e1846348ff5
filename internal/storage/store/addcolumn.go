package store

import (
	"context"
	"fmt"
	"slices"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
	"hyades/internal/storage/duckdb"
)

// ADD COLUMN changes only the table's definition, which says what the column holds in older rows.
//
//   - A file gets the column just before it takes rows that may have it. Until then every row is
//     older, so a read takes the value from the definition.
//   - The file's column has that value as its default, and rows are inserted by name. So those that
//     come without it get the value: from an old record, or from a peer that has not needed it yet.
//   - The column's stored name is that of one ADD COLUMN. One that staged rows and was rolled back
//     leaves a column that no definition names, which is never read, and not copied to other nodes.
//
// The engine fills the new column in memory that it can spill, and the next checkpoint compresses
// it to almost nothing. It fails any other write to the table meanwhile, so those wait.

// allWriters is the weight of File.writers that keeps every other write out.
const allWriters = 1 << 30

// storedColumns returns all that a file of the table's generation has, or may have to get.
func storedColumns(t *schema.Table) []schema.Column { return slices.Concat(t.Columns, t.Retired) }

// definition returns a column as CREATE TABLE and ADD COLUMN take it.
func definition(c schema.Column) tree.ColumnDefinition {
	d := tree.ColumnDefinition{Name: c.StoredName(), Type: tree.TypeOf(c.Type)}
	if c.WasAdded() && !c.Added.Null {
		// With anything but a bare literal, the engine would update every row.
		d.Default = tree.String(c.Added.Value)
	}
	return d
}

// missingValue returns what an added column holds in the rows that were written without it.
func missingValue(c schema.Column) tree.Scalar {
	if c.Added.Null {
		return tree.Null(tree.TypeOf(c.Type))
	}
	return tree.CastTo(tree.Bytes(c.Added.Value), tree.TypeOf(c.Type))
}

// readColumns learns which columns the file has. The caller holds attaching.
func (f *File) readColumns(ctx context.Context) error {
	c, err := f.engine.Conn()
	if err != nil {
		return err
	}
	defer c.Close()
	rows, err := c.Query(ctx, tree.SQL(tree.First(f.table(rowsTable), 0)))
	if err != nil {
		return err
	}
	defer rows.Close()
	columns := map[string]bool{}
	for _, field := range rows.Schema().Fields() {
		columns[field.Name] = true
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.columns = columns
	return nil
}

func (f *File) lacks(c schema.Column) bool {
	if !c.WasAdded() {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return !f.columns[c.StoredName()]
}

// value returns the expression for a column over the file's rows. The rows that are to be read must be in the file already.
func (f *File) value(c schema.Column) tree.Scalar {
	if f.lacks(c) {
		return missingValue(c)
	}
	return storedValue(c)
}

func storedValue(c schema.Column) *tree.Column {
	return &tree.Column{Name: c.StoredName(), Typ: tree.TypeOf(c.Type)}
}

// selected returns a select list of a table's columns, named by their ids, and then a row's identity.
func selected(t *schema.Table, value func(schema.Column) tree.Scalar) []tree.Output {
	list := make([]tree.Output, 0, len(t.Columns)+IdentityWidth)
	for _, c := range t.Columns {
		list = append(list, tree.Out(c.ID.Physical(), value(c)))
	}
	return append(list, identityOutputs...)
}

// scan returns a table's columns and the identities of the versions that meet some conditions.
func (f *File) scan(t *schema.Table, conditions ...tree.Scalar) tree.Relation {
	return tree.Select(f.where(rowsTable, conditions...), selected(t, f.value)...)
}

// AddColumns gives the file the columns that have been added to its table. Call it before writing rows that may have them.
func (f *File) AddColumns(ctx context.Context, t *schema.Table) error {
	if !slices.ContainsFunc(t.Columns, f.lacks) && !slices.ContainsFunc(t.Retired, f.lacks) {
		return nil
	}
	if err := f.Load(ctx); err != nil {
		return err
	}
	for _, c := range storedColumns(t) {
		if !f.lacks(c) {
			continue
		}
		err := f.write(ctx, nil, writeCost{bytes: f.store.cfg.Reserve / 2, alone: true}, func(tx *Tx) error {
			tx.committed = append(tx.committed, func() { f.columns[c.StoredName()] = true })
			_, err := tx.conn.Load(tx.ctx, tree.CommandSQL(tree.AddColumn{Table: f.table(rowsTable), Column: definition(c)}))
			return err
		})
		if err != nil {
			return fmt.Errorf("add column %q to the file of table %s: %w", c.Name, t.Name, err)
		}
		if err := f.Checkpoint(ctx); err != nil && duckdb.KindOf(err) != duckdb.Busy {
			return err
		}
	}
	return nil
}

// Accept takes over rows from another node's file, and returns them as this one can take them: without
// the added columns that the table does not have. The definition must be no older than any of the rows.
func (f *File) Accept(ctx context.Context, t *schema.Table, rows batch.Reader) (batch.Reader, error) {
	if err := f.AddColumns(ctx, t); err != nil {
		rows.Close()
		return nil, err
	}
	known := map[string]bool{}
	for _, c := range storedColumns(t) {
		known[c.StoredName()] = true
	}
	var kept []int
	for i, field := range rows.Schema().Fields() {
		if known[field.Name] || !schema.IsAddedName(field.Name) {
			kept = append(kept, i)
		}
	}
	if len(kept) == rows.Schema().NumFields() {
		return rows, nil
	}
	return batch.Select(rows, kept), nil
}
