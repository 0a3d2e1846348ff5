package store

import (
	"context"
	"errors"
	"slices"

	"hyades/internal/base/schema"
	"hyades/internal/query/tree"
)

// uncounted is the Rows of a zone in a file of format 1 that may not be migrated.
const uncounted = -1

var errMiscounted = damaged("the file has other rows than its commits recorded")

// integerQuery runs a query whose columns are all BIGINT.
type integerQuery func(ctx context.Context, query tree.Relation) ([][]int64, error)

// Recount compares each zone's visible rows with the count that its commits recorded. A zone that
// differs takes no more pins, and the error is sqlerr.DataCorrupted.
func (f *File) Recount(ctx context.Context) error { return f.recount(ctx, f.integers) }

// Recount is File.Recount, and fails only for the pin's own zones.
func (p *Pin) Recount(ctx context.Context) error {
	if err := p.file.Recount(ctx); err != nil && !errors.Is(err, errMiscounted) {
		return err
	}
	_, release, err := p.Open(ctx)
	if err == nil {
		release()
	}
	return err
}

func (f *File) recount(ctx context.Context, integers integerQuery) error {
	f.mu.Lock()
	ranges, byRevision := f.ranges, map[schema.Revision][]schema.Zone{}
	for _, zone := range ranges.Zones() {
		if r := ranges[zone]; r.Rows != uncounted && !f.refuses(zone) {
			byRevision[r.Applied] = append(byRevision[r.Applied], zone)
		}
	}
	f.mu.Unlock()
	for applied, zones := range byRevision {
		pin, _ := f.Pin(zones, applied, applied)
		if pin == nil {
			continue // one of them has just been vacuumed or replaced, which leads to another count
		}
		counts, err := f.countVisible(ctx, integers, zones, applied)
		pin.Release()
		if err != nil {
			return err
		}
		for _, zone := range zones {
			if counts[zone] != ranges[zone].Rows {
				f.store.cfg.Log.Error("a copy has other rows than its commits recorded", "file", f.path, "zone", zone, "rows", counts[zone], "recorded", ranges[zone].Rows)
				f.mu.Lock()
				f.miscounted = append(f.miscounted, zone)
				f.mu.Unlock()
			}
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.miscounted = slices.DeleteFunc(f.miscounted, func(zone schema.Zone) bool {
		_, held := f.ranges[zone]
		return !held
	})
	if len(f.miscounted) > 0 {
		return errMiscounted
	}
	return nil
}

func (f *File) countVisible(ctx context.Context, integers integerQuery, zones []schema.Zone, at schema.Revision) (map[schema.Zone]int64, error) {
	return f.countByZone(ctx, integers, zones, visibleAt(at))
}

// countByZone counts the versions that meet a condition.
func (f *File) countByZone(ctx context.Context, integers integerQuery, zones []schema.Zone, condition tree.Scalar) (map[schema.Zone]int64, error) {
	rows, err := integers(ctx, byZone(f.where(rowsTable, inZones(zones), condition), tree.CountRows()))
	counts := map[schema.Zone]int64{}
	for _, row := range rows {
		counts[schema.Zone(row[0])] = row[1]
	}
	return counts, err
}
