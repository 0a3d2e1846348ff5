package commit

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/placement"
	"hyades/internal/storage/store"
)

// Insert inserts rows in a table and its indexes, in bounded memory, and closes them.
// They have every column as batch.StoredType; a zoned table's are followed by the
// INTEGER zone. After an error from this or the like methods, the table's
// generation must be replaced, or the write set rolled back.
func (s *WriteSet) Insert(ctx context.Context, t *schema.Table, rows batch.Reader) (int64, error) {
	return s.consume(ctx, t, rows, func(w *write, rec arrow.RecordBatch, before int64) error {
		return w.accept(nil, rec, before)
	})
}

// Delete deletes rows, each once, and closes them. They have an identity, and then the
// old values of the columns that the snapshot's Watched lists.
func (s *WriteSet) Delete(ctx context.Context, t *schema.Table, rows batch.Reader) (int64, error) {
	return s.consume(ctx, t, rows, func(w *write, rec arrow.RecordBatch, before int64) error {
		return w.accept(rec, nil, before)
	})
}

// Update is Delete and Insert together: each row has the columns for Delete, and then those for Insert.
func (s *WriteSet) Update(ctx context.Context, t *schema.Table, rows batch.Reader) (int64, error) {
	split := store.IdentityWidth + len(s.snapshot.Watched(t))
	return s.consume(ctx, t, rows, func(w *write, rec arrow.RecordBatch, before int64) error {
		old, now := batch.Project(rec, 0, split), batch.Project(rec, split, int(rec.NumCols()))
		defer old.Release()
		defer now.Release()
		return w.accept(old, now, before)
	})
}

// FillIndex adds the entries of a new index, and closes them. They have the identity of
// a base row, and then the index's columns after the first.
func (s *WriteSet) FillIndex(ctx context.Context, index *schema.Table, rows batch.Reader) (int64, error) {
	return s.consume(ctx, index, rows, func(w *write, rec arrow.RecordBatch, _ int64) error {
		return w.addEntries(rec.Columns()[:store.IdentityWidth], rec.Columns()[store.IdentityWidth:])
	})
}

// Lock makes rows conflict as if the write set had deleted them. It is given their identities, and closes them.
func (s *WriteSet) Lock(ctx context.Context, t *schema.Table, ids batch.Reader) (int64, error) {
	return s.consume(ctx, t, ids, func(w *write, rec arrow.RecordBatch, _ int64) error {
		w.locksAll = w.locksAll || len(w.locks)+int(rec.NumRows()) > maxKeyHashes
		if w.locksAll {
			w.locks = nil
		} else {
			w.locks = appendIDs(w.locks, rec)
		}
		return nil
	})
}

func appendIDs(ids []catalog.RowID, rec arrow.RecordBatch) []catalog.RowID {
	commits, ordinals := rec.Column(1).(*array.Int64), rec.Column(2).(*array.Int64)
	for i, zone := range rec.Column(0).(*array.Int32).Values() {
		ids = append(ids, catalog.RowID{Zone: schema.Zone(zone), Commit: schema.CommitID(commits.Value(i)), Ordinal: ordinals.Value(i)})
	}
	return ids
}

// consume passes each batch to the open subtransaction's write of a table, staging as it goes, and closes the rows.
func (s *WriteSet) consume(ctx context.Context, t *schema.Table, rows batch.Reader, each func(w *write, rec arrow.RecordBatch, before int64) error) (n int64, err error) {
	// Rows that wait have the columns of their time.
	if s.open != nil && slices.ContainsFunc(s.open.writes, (*write).outdated) {
		if err := s.closeSubtxn(ctx); err != nil {
			rows.Close()
			return 0, err
		}
	}
	sub := s.currentSubtxn()
	defer sub.stopWith(ctx)()
	w := sub.write(t)
	err = batch.Each(rows, func(rec arrow.RecordBatch) error {
		if rec.NumRows() == 0 {
			return nil
		}
		if err := each(w, rec, n); err != nil {
			return err
		}
		n += rec.NumRows()
		return sub.stageExcess(ctx)
	})
	// Every row has its identity and its index entries by the end of its statement.
	for _, part := range parts {
		err = cmp.Or(err, w.splitByZone(part))
	}
	w.failure = cmp.Or(w.failure, err)
	return n, err
}

// accept deletes old and inserts now, either of which may be nil. before counts the rows of the statement so far.
func (w *write) accept(old, now arrow.RecordBatch, before int64) error {
	var oldValues, newValues rowValues
	var rows int64
	if old != nil {
		watched := w.subtxn.set.snapshot.Watched(w.table)
		rows = old.NumRows()
		if int(old.NumCols()) != store.IdentityWidth+len(watched) {
			return fmt.Errorf("delete from table %s: the rows have %d columns, want %d", w.table.Name, old.NumCols(), store.IdentityWidth+len(watched))
		}
		oldValues = func(position int) arrow.Array {
			return old.Column(store.IdentityWidth + slices.Index(watched, position))
		}
		if err := w.delete(old.Columns()[:store.IdentityWidth], oldValues); err != nil {
			return err
		}
	}
	if now != nil {
		rows, newValues = now.NumRows(), now.Column
		if err := w.insert(now, before); err != nil {
			return err
		}
	}
	return w.hashKeys(int(rows), oldValues, newValues)
}

// delete deletes rows and their index entries.
func (w *write) delete(identity []arrow.Array, old rowValues) error {
	ids := array.NewRecordBatch(store.Identity, identity, int64(identity[0].Len()))
	defer ids.Release()
	// A column from the engine keeps its whole batch in memory, however wide, so the few that wait are copied.
	if err := w.buffer(store.Ended, batch.Copy(ids), rowsByZone(identity[0].(*array.Int32).Values())); err != nil {
		return err
	}
	for _, index := range w.subtxn.set.snapshot.Indexes(w.table.ID) {
		zones, err := placement.Zones(w.keyOf(w.table.Positions(index.HashKey), old), index.Layout.Zones)
		if err != nil {
			return err
		}
		if err := w.subtxn.write(index).delete([]arrow.Array{zoneColumn(zones), identity[1], identity[2]}, nil); err != nil {
			return err
		}
	}
	return nil
}

func zoneColumn(zones []schema.Zone) arrow.Array {
	return batch.Integers(int64(len(zones)), func(i int64) int32 { return int32(zones[i]) })
}

func (w *write) insert(rec arrow.RecordBatch, before int64) error {
	columns := batch.Project(rec, 0, min(len(w.table.Columns), int(rec.NumCols())))
	defer columns.Release()
	values, err := batch.Conform(columns, w.columns)
	if err != nil {
		return err
	}
	if w.table.Kind.Numbered() {
		values = w.number(values)
	}
	var picks map[schema.Zone][]int32
	err = w.checkNulls(values, before)
	if err == nil {
		picks, err = w.route(rec, before)
	}
	if err != nil {
		values.Release()
		return err
	}
	return w.buffer(store.Added, values, picks)
}

// addEntries adds to an index the entries of base rows, given their identities and the index's columns after the first.
func (w *write) addEntries(identity, values []arrow.Array) error {
	columns := slices.Concat(identity[:1], values)
	zones, err := placement.Zones(w.keyOf(w.table.KeyIndexes(), func(i int) arrow.Array { return columns[i] }), w.table.Layout.Zones)
	if err != nil {
		return err
	}
	columns = slices.Concat([]arrow.Array{zoneColumn(zones)}, identity[1:], columns)
	loose := batch.RecordOf(columns)
	defer loose.Release()
	entries, err := batch.Conform(loose, w.schemas[store.Added])
	if err != nil {
		return err
	}
	defer entries.Release()
	return w.buffer(store.Added, batch.Copy(entries), rowsByZone(zones)) // copied as in delete
}

func (w *write) checkNulls(rec arrow.RecordBatch, before int64) error {
	for i, column := range w.table.Columns {
		if values := rec.Column(i); column.NotNull && values.NullN() > 0 {
			err := sqlerr.New(sqlerr.NotNullViolation, "null value in column %q of relation %q violates not-null constraint", column.Name, w.table.Name.Name)
			err.Column, err.Row = column.Name, before+1
			for row := 0; values.IsValid(row); row++ {
				err.Row++
			}
			return err
		}
	}
	return nil
}
