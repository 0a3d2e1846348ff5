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

// integer runs a statement on a summary that gives one integer. It reads the best rollup if there is one, and otherwise the table.
func (m *Manager) integer(ctx context.Context, want Want, into string, query func(rollup.Sources) tree.Relation) (n int64, _ error) {
	source, err := m.open(ctx, want, m.acquire(want), query)
	if sqlerr.Is(err, sqlerr.SnapshotTooOld) {
		source, err = m.open(ctx, want, nil, query)
	}
	if err != nil {
		return 0, err
	}
	defer source.Close()
	rows, err := m.Engine.Run(source.Context(), duckdb.Statement{SQL: source.SQL, TimeZone: cmp.Or(want.Shape.TimeZone, "UTC"), Into: into})
	if err == nil {
		err = batch.Each(rows, func(rec arrow.RecordBatch) error {
			n = rec.Column(0).(*array.Int64).Value(0)
			return nil
		})
	}
	if err != nil {
		source.Report(err)
	}
	return n, err
}

// estimate returns about how many groups a shape has.
func (m *Manager) estimate(ctx context.Context, want Want) (int64, error) {
	return m.integer(ctx, want, "", func(from rollup.Sources) tree.Relation { return rollup.Estimate(want.Shape, from.Stored) })
}

// write makes a rollup's file, and leaves it attached. The caller must install it or erase it.
func (m *Manager) write(ctx context.Context, want Want) (_ *file, err error) {
	m.lastSerial++
	f := &file{serial: m.lastSerial, Rollup: Rollup{
		ID: m.lastSerial, Release: m.Release, Table: want.Table.ID, Generation: want.Table.Generation, Zones: want.Zones,
		Revision: want.Head, Columns: map[schema.ColumnID]string{}, Shape: want.Shape,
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
	f.Rows, err = m.integer(ctx, want, tree.FromItem(f.table()), func(from rollup.Sources) tree.Relation { return rollup.Contents(want.Shape, from) })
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
