package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
	"hyades/internal/storage/duckdb"
)

// The engine reads and checkpoints a vector of 2,048 rows at a time, or a whole row group if that is smaller.
// With values of a megabyte only short vectors fit in memory, and on a small node a row group of rows of a
// kilobyte is too much to merge. So a file that has taken many wide rows is treated apart:
//
//   - It is checkpointed often, which ends its last row group.
//   - While an old reader keeps the engine from that, empty rows fill up the last vector instead.
//   - Its checkpoints never merge row groups. That is also what frees the space of deleted rows, so Compact does it.

const (
	// Rows are wide from a mean size at which a whole row group would take half of the reserve, or from maxNarrowRow.
	maxNarrowRow = 2 << 10
	// wideFile is how many bytes of wide rows make a file wide. Fewer can be merged into one vector.
	wideFile = 16 << 20
	// maxWidePiece bounds a piece of wide rows, and is the size of log at which their row group ends.
	// A query holds a row group about three times for each thread: scanned, buffered and being sent.
	maxWidePiece = 6 << 20
	// batchOverhead is more than a batch spends on padding.
	batchOverhead = 16 << 10
)

func (s *Store) wide(p piece) bool {
	return p.bytes > p.rows*min(s.cfg.Reserve/2/RowGroup, maxNarrowRow)+batchOverhead
}

func (f *File) isWide() bool { return f.wideBytes.Load() >= wideFile }

// noteWide counts a piece that the transaction adds towards making the file wide.
func (tx *Tx) noteWide(p piece) error {
	if !tx.file.store.wide(p) || tx.file.isWide() {
		return nil
	}
	tx.committed = append(tx.committed, func() { tx.file.wideBytes.Add(p.bytes) })
	_, err := tx.exec(tree.InsertValues{Table: tx.file.table(wideTable), Rows: [][]tree.Scalar{{tree.Num(p.bytes)}}})
	return err
}

func (f *File) withRowGroups(keep bool, statement func() error) error {
	if keep {
		release, err := f.engine.KeepRowGroups()
		if err != nil {
			return err
		}
		defer release()
	}
	return statement()
}

// endWideVector keeps a wide piece from joining a vector that is large already.
func (f *File) endWideVector(ctx context.Context, p piece) error {
	if !f.store.wide(p) {
		return nil
	}
	logged := f.LogSize()
	if logged < maxWidePiece {
		return nil
	}
	if err := f.Checkpoint(ctx); duckdb.KindOf(err) != duckdb.Busy {
		return err
	}
	sincePadding := logged - f.paddedAt.Load()
	if p.bytes <= p.rows*(2*maxWidePiece/vectorRows) || sincePadding >= 0 && sincePadding < maxWidePiece {
		return nil
	}
	// The rows are staged for no commit, so they are garbage from the start.
	defer f.stagings.Add(1)
	err := f.write(ctx, nil, writeCost{bytes: p.bytes, wide: true}, func(tx *Tx) error {
		vector := &tree.TableFunction{Name: "range", Args: []tree.Scalar{tree.Num(vectorRows)}}
		padding := slices.Concat(assign(zoneColumn, 0), assign(commitColumn, 0), assign(ordinalColumn, 0), assign(beginColumn, provisional(0)))
		_, err := tx.exec(tree.InsertRows{Table: f.table(rowsTable), Rows: tree.Select(vector, padding...)})
		return err
	})
	if err == nil {
		f.paddedAt.Store(logged)
	}
	return err
}

// Compaction is how far Compact has come through a file.
type Compaction struct{ next, end int64 }

// NeedsCompact reports whether so many deleted rows call for Compact.
func (f *File) NeedsCompact(deleted int64) bool { return f.isWide() && deleted > f.Ranges().rows() }

// Compact moves the versions of sorted zones to the end of a wide file, whose emptied row
// groups the next checkpoint frees. It stops at a time, and reports whether it has finished.
func (f *File) Compact(ctx context.Context, zones []schema.Zone, c *Compaction, until time.Time) (finished bool, _ error) {
	if c.end == 0 {
		// This ends the last row group, which could not be emptied if moved rows joined it.
		if err := f.Checkpoint(ctx); err != nil && duckdb.KindOf(err) != duckdb.Busy {
			return false, err
		}
		end := tree.Add.Call(tree.Bigint, tree.Max(rowIDColumn), tree.Num(1))
		last, err := f.integers(ctx, tree.Summarize(f.table(rowsTable), end))
		if err != nil {
			return false, err
		}
		c.end = last[0][0]
	}
	for c.next < c.end && time.Now().Before(until) {
		if err := f.endWideVector(ctx, piece{bytes: maxWidePiece}); err != nil {
			return false, err
		}
		var next int64
		err := f.write(ctx, zones, writeCost{bytes: f.store.cfg.Reserve, wide: true}, func(tx *Tx) (err error) {
			next, err = tx.moveToEnd(window{c.next, c.end - 1})
			return err
		})
		if err != nil {
			return false, err
		}
		c.next = next
	}
	return c.next >= c.end, nil
}

// positionColumn has the row id of a version that is being moved.
const positionColumn = "_position"

// moveToEnd moves the first piece of a window's versions, and returns the row id after it.
func (tx *Tx) moveToEnd(w window) (next int64, _ error) {
	versions := allOf(inZones(tx.zones), below(beginColumn, firstProvisional))
	query := tree.Select(tx.file.where(rowsTable, w.condition(""), versions), tree.Out(positionColumn, rowIDColumn), tree.Out("", &tree.Star{}))
	rows, err := tx.conn.Query(tx.ctx, tree.SQL(query))
	if err != nil {
		return 0, err
	}
	pager := batch.NewPager(rows)
	p, err := tx.file.store.nextPiece(pager, maxWidePiece)
	pager.Close()
	defer batch.Release(p.recs)
	if err != nil || p.rows == 0 {
		return w.last + 1, err
	}
	w.last = lastPosition(p.recs)
	deleted, err := tx.remove(rowsTable, w.condition(""), versions)
	if err != nil {
		return 0, err
	}
	if deleted != p.rows {
		return 0, fmt.Errorf("compaction read %d rows of %d: %w", p.rows, deleted, ErrIncomplete)
	}
	_, err = tx.insert(rowsTable, tree.Unnamed(&tree.Star{Except: []string{positionColumn}}), p.recs)
	return w.last + 1, err
}

func lastPosition(recs []arrow.RecordBatch) int64 {
	return slices.Max(int64Column(recs[len(recs)-1], positionColumn))
}
