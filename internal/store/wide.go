package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/batch"
	"hyades/internal/engine"
	"hyades/internal/schema"
)

// The engine reads and checkpoints 2,048 rows at a time, or a whole row group if that is smaller. With
// values of a megabyte, only small row groups fit in memory, and on a small node the same is true of a kilobyte. So a file that has taken many wide rows
// is checkpointed often, which ends its last row group, and its checkpoints never merge row groups.
// Merging is also what frees the space of deleted rows, so Compact does that for such a file.

const (
	// Rows are wide from a mean size at which a whole row group would take half of the reserve, or from maxNarrowRow.
	maxNarrowRow = 2 << 10
	// wideFile is how many bytes of wide rows make a file wide. Fewer can be merged into one vector.
	wideFile = 16 << 20
	// maxWidePiece bounds a piece of wide rows, and is the size of log at which their row group ends.
	// A query holds a row group about three times for each thread: scanned, buffered and being sent.
	maxWidePiece = 6 << 20
	// overdueLog is a size of log that only a reader in the way of checkpoints leads to.
	overdueLog = 32 << 20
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
	_, err := tx.exec("INSERT INTO {file}.wide VALUES (%d)", p.bytes)
	return err
}

func (f *File) keepingRowGroups(keep bool, statement func() error) error {
	if keep {
		release, err := f.engine.KeepRowGroups()
		if err != nil {
			return err
		}
		defer release()
	}
	return statement()
}

// endWideRowGroup keeps a wide piece from joining a row group that is large already, as it is when an old
// reader has kept the engine from its checkpoints. If that reader stays, reopening the file ends it.
func (f *File) endWideRowGroup(ctx context.Context, p piece) error {
	if !f.store.wide(p) || f.LogSize() < maxWidePiece {
		return nil
	}
	if err := f.Checkpoint(ctx); engine.KindOf(err) != engine.Busy {
		return err
	}
	if f.LogSize() < max(overdueLog, f.store.cfg.Reserve/2) {
		return nil
	}
	f.spoil()
	if err := f.Checkpoint(ctx); engine.KindOf(err) != engine.Busy {
		return err
	}
	return nil // a write was in the way, and the next piece tries again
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
		if err := f.Checkpoint(ctx); err != nil && engine.KindOf(err) != engine.Busy {
			return false, err
		}
		last, err := f.integers(ctx, "SELECT max(rowid) + 1 FROM %s.rows", f.name)
		if err != nil {
			return false, err
		}
		c.end = last[0][0]
	}
	for c.next < c.end && time.Now().Before(until) {
		if err := f.endWideRowGroup(ctx, piece{bytes: maxWidePiece}); err != nil {
			return false, err
		}
		var next int64
		err := f.write(ctx, zones, effort{bytes: f.store.cfg.Reserve, wide: true}, func(tx *Tx) (err error) {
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

// moveToEnd moves the first piece of a window's versions, and returns the row id after it.
func (tx *Tx) moveToEnd(w window) (next int64, _ error) {
	versions := fmt.Sprintf("{zones} AND _born < %d", firstUnborn)
	rows, err := tx.conn.Query(tx.ctx, tx.sql("SELECT rowid AS _position, * FROM {file}.rows WHERE %s AND %s", w, versions))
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
	deleted, err := tx.exec("DELETE FROM {file}.rows WHERE %s AND %s", w, versions)
	if err != nil {
		return 0, err
	}
	if deleted != p.rows {
		return 0, fmt.Errorf("compaction read %d rows of %d: %w", p.rows, deleted, ErrIncomplete)
	}
	_, err = tx.consume(p.recs, "INSERT INTO {file}.rows BY NAME SELECT * EXCLUDE (_position) FROM %s")
	return w.last + 1, err
}

func lastPosition(recs []arrow.RecordBatch) int64 {
	return slices.Max(int64Column(recs[len(recs)-1], "_position"))
}
