package rollups

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/rollup"
	"hyades/internal/query/tree"
	"hyades/internal/storage/duckdb"
)

// latest asks for a shape as of a snapshot. It reports false if that has no such table, or a small one.
func latest(s *catalog.Snapshot, table schema.RelationID, zones []schema.Zone, shape rollup.Shape) (Want, bool) {
	t := s.TableByID(table)
	if t == nil {
		return Want{}, false
	}
	head := s.Head(t.Generation)
	return Want{Table: t, Head: head.Revision, DeletedAfter: head.DeletedAfter, Zones: zones, Shape: shape}, head.Rows >= MinRows
}

// compute runs a query on a summary, from the best rollup if that can be read, and otherwise from the table.
func (m *Manager) compute(ctx context.Context, want Want, into *tree.EngineTable, query func(rollup.Sources) tree.Relation) (int64, error) {
	f := m.acquire(want)
	source, err := m.open(ctx, want, f, query)
	if err != nil && f != nil {
		source, err = m.open(ctx, want, nil, query)
	}
	if err != nil {
		return 0, err
	}
	defer source.Close()
	n, err := m.runForInteger(source.Context(), source.SQL, cmp.Or(want.Shape.TimeZone, "UTC"), into)
	if err != nil {
		source.Report(err)
	}
	return n, err
}

// runForInteger returns the one value of a query or, if it is given a table to make of the rows, their count.
func (m *Manager) runForInteger(ctx context.Context, query, timeZone string, into *tree.EngineTable) (n int64, _ error) {
	statement := duckdb.Statement{SQL: query, TimeZone: timeZone}
	if into != nil {
		statement.Into = tree.FromItem(into)
	}
	rows, err := m.Engine.Run(ctx, statement)
	if err != nil {
		return 0, err
	}
	err = batch.Each(rows, func(rec arrow.RecordBatch) error {
		n = rec.Column(0).(*array.Int64).Value(0)
		return nil
	})
	return n, err
}

// estimate returns about how many groups a shape has.
func (m *Manager) estimate(ctx context.Context, want Want) (int64, error) {
	return m.compute(ctx, want, nil, func(from rollup.Sources) tree.Relation { return rollup.Estimate(want.Shape, from.Stored) })
}

// write makes a rollup's file, and leaves it attached. The caller must install it or erase it.
func (m *Manager) write(ctx context.Context, want Want, expectedRows int64, wide bool) (_ *file, err error) {
	m.lastSerial++
	f := &file{serial: m.lastSerial, Rollup: Rollup{
		ID: m.lastSerial, Release: m.Release, Table: want.Table.ID, Generation: want.Table.Generation, Zones: want.Zones,
		Revision: want.Head, Columns: map[schema.ColumnID]string{}, Shape: want.Shape, Wide: wide, Rows: expectedRows,
	}}
	for _, c := range want.Table.Columns {
		f.Columns[c.ID] = c.StoredName()
	}
	defer func() {
		if err != nil {
			m.erase(ctx, f)
		}
	}()
	started := time.Now()
	if err := m.attach(ctx, f, false); err != nil {
		return nil, err
	}
	contents := func(from rollup.Sources) tree.Relation { return rollup.Contents(want.Shape, from, f.Wide) }
	f.Rows, err = m.compute(ctx, want, f.table(), contents)
	if sqlerr.Is(err, sqlerr.NumericValueOutOfRange) && !f.Wide {
		f.Wide = true
		f.Rows, err = m.compute(ctx, want, f.table(), contents)
	}
	if err != nil {
		return nil, err
	}
	if err := m.seal(ctx, f); err != nil {
		return nil, err
	}
	info, err := os.Stat(m.path(f, ".duckdb"))
	if err != nil {
		return nil, err
	}
	f.Bytes = info.Size()
	f.Built = time.Now()
	f.Cost = f.Built.Sub(started)
	return f, nil
}

// seal moves a new file's rows out of its log, and opens it again read-only.
func (m *Manager) seal(ctx context.Context, f *file) error {
	release, err := m.Engine.Claim(ctx, duckdb.Reserved)
	if err != nil {
		return err
	}
	defer release()
	err = m.command(ctx, tree.Checkpoint{Database: f.database()})
	if err := errors.Join(err, m.command(ctx, tree.Detach{Database: f.database()})); err != nil {
		return err
	}
	return m.attach(ctx, f, true)
}
