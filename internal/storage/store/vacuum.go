package store

import (
	"context"
	"errors"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

// Dead counts the versions that ended at or before the GC watermark.
func (f *File) Dead(ctx context.Context, watermark schema.Revision) (int64, error) {
	dead := f.where(rowsTable, atMost(endColumn, min(watermark, schema.Never-1)))
	rows, err := f.integers(ctx, tree.Summarize(dead, tree.CountRows()))
	if err != nil {
		return 0, err
	}
	return rows[0][0], nil
}

// Vacuum removes the versions that ended at or before the GC watermark and that no pin keeps, in sorted zones that have
// a range and are not Unfinished. It stops at a time, if one is given, and returns how many it removed.
//
// A zone's range narrows only as far as the last end revision among them. It narrows first in memory, which keeps
// new pins out, then on disk, and only then do the versions go.
func (f *File) Vacuum(ctx context.Context, zones []schema.Zone, watermark schema.Revision, until time.Time) (int64, error) {
	f.mu.Lock()
	watermark = min(watermark, f.earliestPin(zones), schema.Never-1)
	f.mu.Unlock()
	dead := allOf(inZones(zones), atMost(endColumn, watermark))
	last, err := f.integers(ctx, byZone(f.where(rowsTable, dead), tree.Max(endColumn)))
	if err != nil || len(last) == 0 {
		return 0, err
	}
	ranges, narrowed := f.Ranges(), Ranges{}
	for _, row := range last {
		r := ranges[schema.Zone(row[0])]
		r.Oldest = max(r.Oldest, schema.Revision(row[1]))
		narrowed[schema.Zone(row[0])] = r
	}
	f.mu.Lock()
	pinnedSince := f.earliestPin(zones) < watermark
	if !pinnedSince {
		f.setRanges(narrowed)
	}
	f.mu.Unlock()
	if pinnedSince {
		return 0, nil
	}
	// The ranges reach the disk first, so that a crash cannot leave a zone claiming versions that are gone.
	if err := f.transact(ctx, narrowed.Zones(), func(tx *Tx) error { return tx.putRanges(narrowed) }); err != nil {
		return 0, err
	}
	n, err := f.removeWhere(ctx, rowsTable, dead, until)
	if errors.Is(err, errTimeUp) {
		return n, nil
	}
	return n, err
}
