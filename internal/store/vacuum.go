package store

import (
	"context"
	"maps"
	"slices"

	"hyades/internal/schema"
)

// Dead counts the versions that died at or before a revision.
func (f *File) Dead(ctx context.Context, horizon schema.Revision) (int64, error) {
	rows, err := f.integers(ctx, "SELECT count(*) FROM %s.rows WHERE _died <= %d", f.name, min(horizon, schema.Never-1))
	if err != nil {
		return 0, err
	}
	return rows[0][0], nil
}

// Vacuum deletes the versions that died at or before horizon and that no pin
// keeps, and returns how many. A zone's range narrows only as far as the last death removed.
func (f *File) Vacuum(ctx context.Context, horizon schema.Revision) (n int64, err error) {
	ranges := f.Ranges()
	zones := slices.Sorted(maps.Keys(ranges))
	f.mu.Lock()
	horizon = min(horizon, f.earliestPin(zones), schema.Never-1)
	f.mu.Unlock()
	last, err := f.integers(ctx, "SELECT _zone::BIGINT, max(_died) FROM %s.rows WHERE _died <= %d GROUP BY ALL", f.name, horizon)
	if err != nil || len(last) == 0 {
		return 0, err
	}
	narrowed := Ranges{}
	for _, row := range last {
		r := ranges[schema.Zone(row[0])]
		narrowed[schema.Zone(row[0])] = Range{max(r.Oldest, schema.Revision(row[1])), r.Applied}
	}
	f.mu.Lock()
	pinnedSince := f.earliestPin(zones) < horizon
	if !pinnedSince {
		f.setRanges(narrowed)
	}
	f.mu.Unlock()
	if pinnedSince {
		return 0, nil
	}
	err = f.transact(ctx, slices.Sorted(maps.Keys(narrowed)), func(tx *Tx) error {
		if n, err = tx.exec("DELETE FROM {file}.rows WHERE _died <= %d", horizon); err != nil {
			return err
		}
		return tx.putRanges(narrowed)
	})
	return n, err
}

// shutOut hides zones from new readers, if forced to or if they have none, and reports whether they have none.
func (f *File) shutOut(zones []schema.Zone, force bool) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	idle := f.earliestPin(zones) == schema.Never
	if idle || force {
		f.ranges = maps.Clone(f.ranges)
		for _, zone := range zones {
			delete(f.ranges, zone)
		}
	}
	return idle
}

// DropZones deletes this node's copy of sorted zones, unless it is being read. Staged rows stay.
func (f *File) DropZones(ctx context.Context, zones []schema.Zone) error {
	before := f.Ranges()
	if !f.shutOut(zones, false) {
		return nil
	}
	err := f.transact(ctx, zones, func(tx *Tx) error {
		if err := tx.Clear(0); err != nil {
			return err
		}
		return tx.putRanges(nil)
	})
	if err != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.ranges = before
	}
	return err
}

// Checkpoint folds the engine's log and its pending updates into the file, which
// makes scans faster and frees the space of deleted rows.
func (f *File) Checkpoint(ctx context.Context) error {
	c, err := f.engine.Conn()
	if err != nil {
		return err
	}
	defer c.Close()
	_, err = c.Load(ctx, "CHECKPOINT "+f.name)
	return err
}
