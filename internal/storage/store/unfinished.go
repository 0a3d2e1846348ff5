package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

// A zone moves from one revision to a later one in several transactions. Until the last, which sets its
// range, some of its versions begin or end at revisions past that range. No reader sees that, since
// none can pin those revisions. But a crash would leave the work half done, so the first transaction
// marks the zone as unfinished and the last removes the mark. Whatever comes to a marked zone next either
// goes on applying the same record, or first rolls the zone back to its range.

// Unfinished gives, for each marked zone, the revision of the record that it is applying; 0 if it can only be rolled back.
type Unfinished map[schema.Zone]schema.Revision

// Unfinished returns the marked zones. The caller must not change the result.
func (f *File) Unfinished() Unfinished {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.unfinished
}

// mark marks the transaction's zones.
func (tx *Tx) mark(applying schema.Revision) error {
	if err := tx.unmark(); err != nil {
		return err
	}
	tx.committed = append(tx.committed, func() {
		for _, zone := range tx.zones {
			tx.file.unfinished[zone] = applying // in the copy that unmark has just made
		}
	})
	zones := tree.Named("unnest").Call(tree.Integer, numbers(tx.zones))
	marks := tree.Select(&tree.OneRow{}, tree.Out(zoneKeyColumn.Name, zones), tree.Out(applyingColumn.Name, tree.Num(applying)))
	_, err := tx.exec(tree.InsertRows{Table: tx.file.table(unfinishedTable), Rows: marks})
	return err
}

func (tx *Tx) unmark() error {
	tx.committed = append(tx.committed, func() {
		left := Unfinished{}
		maps.Copy(left, tx.file.unfinished)
		for _, zone := range tx.zones {
			delete(left, zone)
		}
		tx.file.unfinished = left
	})
	_, err := tx.remove(unfinishedTable, zoneAmong(zoneKeyColumn, tx.zones))
	return err
}

// RollBack undoes what is unfinished in those of some sorted zones that are marked. If it is given a time to stop at,
// the rest waits for the next call. A zone without a range loses every version. Staged rows stay.
func (f *File) RollBack(ctx context.Context, zones []schema.Zone, until time.Time) error {
	ranges, unfinished := f.Ranges(), f.Unfinished()
	byRevision := map[schema.Revision][]schema.Zone{}
	for _, zone := range zones {
		if _, marked := unfinished[zone]; marked {
			byRevision[ranges[zone].Applied] = append(byRevision[ranges[zone].Applied], zone)
		}
	}
	for _, applied := range slices.Sorted(maps.Keys(byRevision)) {
		if err := f.rollBackTo(ctx, byRevision[applied], applied, until); errors.Is(err, errTimeUp) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (f *File) rollBackTo(ctx context.Context, zones []schema.Zone, applied schema.Revision, until time.Time) error {
	// From here on the record cannot be resumed.
	if err := f.transact(ctx, zones, func(tx *Tx) error { return tx.mark(0) }); err != nil {
		return err
	}
	if _, err := f.removeWhere(ctx, rowsTable, allOf(inZones(zones), committedAfter(applied)), until); err != nil {
		return err
	}
	deletedSince := allOf(inZones(zones), above(endColumn, applied), below(endColumn, schema.Never))
	if err := f.updateWhere(ctx, rowsTable, assign(endColumn, schema.Never), deletedSince, 0); err != nil {
		return err
	}
	return f.transact(ctx, zones, (*Tx).unmark)
}

// putRanges replaces the ranges of the transaction's zones. Those that are not given are left without one.
func (tx *Tx) putRanges(ranges Ranges) error {
	tx.committed = append(tx.committed, func() {
		tx.file.setRanges(ranges)
		for _, zone := range tx.zones {
			if _, given := ranges[zone]; !given {
				delete(tx.file.ranges, zone)
			}
		}
	})
	_, err := tx.remove(zonesTable, zoneAmong(zoneKeyColumn, tx.zones))
	if err != nil || len(ranges) == 0 {
		return err
	}
	var values [][]tree.Scalar
	for zone, r := range ranges {
		values = append(values, []tree.Scalar{tree.Num(zone), tree.Num(r.Oldest), tree.Num(r.Applied), tree.Num(r.Rows)})
	}
	_, err = tx.exec(tree.InsertValues{Table: tx.file.table(zonesTable), Rows: values})
	return err
}

// forget takes the ranges of sorted zones away, and leaves their versions to RollBack. It shuts new readers
// out, and waits for those that are in.
func (f *File) forget(ctx context.Context, zones []schema.Zone) error {
	f.mu.Lock()
	for _, zone := range zones {
		f.hidden[zone] = true
	}
	f.mu.Unlock()
	defer func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		maps.DeleteFunc(f.hidden, func(zone schema.Zone, _ bool) bool { return slices.Contains(zones, zone) })
	}()
	if err := f.await(ctx, func() bool { return f.earliestPin(zones) == schema.Never }); err != nil {
		return err
	}
	return f.transact(ctx, zones, func(tx *Tx) error {
		tx.committed = append(tx.committed, func() {
			f.miscounted = slices.DeleteFunc(f.miscounted, func(zone schema.Zone) bool { return slices.Contains(zones, zone) })
		})
		if err := tx.putRanges(nil); err != nil {
			return err
		}
		return tx.mark(0)
	})
}

// DropZones gives up this node's copy of sorted zones, unless it is being read. RollBack then deletes its versions.
func (f *File) DropZones(ctx context.Context, zones []schema.Zone) error {
	f.mu.Lock()
	idle := f.earliestPin(zones) == schema.Never
	for _, zone := range zones {
		f.hidden[zone] = idle
	}
	f.mu.Unlock()
	if !idle {
		return nil
	}
	return f.forget(ctx, zones)
}
