package commit

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/placement"
	"hyades/internal/storage/store"
)

// keyOf returns the values of some of the table's columns, to be hashed.
func (w *write) keyOf(positions []int, values rowValues) []arrow.Array {
	return lists.Map(positions, func(i int) arrow.Array { return placement.Key(w.table.Columns[i].Type, values(i)) })
}

// route returns which rows go to each zone.
func (w *write) route(rec arrow.RecordBatch, before int64) (map[schema.Zone][]int32, error) {
	t := w.table
	switch {
	case t.ZoneBy != "":
		return w.routeByExpression(rec.Column(len(t.Columns)).(*array.Int32), before)
	case len(t.HashKey) > 0:
		zones, err := placement.Zones(w.keyOf(t.KeyIndexes(), rec.Column), t.Layout.Zones)
		return rowsByZone(zones), err
	}
	// A block for each zone in turn keeps rows in the order written. A block ends
	// where this write's row groups do, so that a large load fills each of them.
	zones := make([]schema.Zone, rec.NumRows())
	s := w.subtxn.set
	first := (s.base.Head(t.Generation).Rows + s.pending[t.Generation].total[store.Added]) / store.RowGroup
	for i := range zones {
		zones[i] = schema.Zone((first+(w.total[store.Added]+int64(i))/store.RowGroup)%int64(t.Layout.Zones) + 1)
	}
	return rowsByZone(zones), nil
}

func (w *write) routeByExpression(zones *array.Int32, before int64) (map[schema.Zone][]int32, error) {
	t := w.table
	for row, zone := range zones.Values() {
		if zones.IsNull(row) || zone < 1 {
			value := "NULL"
			if zones.IsValid(row) {
				value = zones.ValueStr(row)
			}
			err := sqlerr.New(sqlerr.InvalidParameterValue, "the zone expression of table %q gives %s, and a zone must be 1 or more", t.Name, value)
			err.Row = before + int64(row) + 1
			return nil, err
		}
	}
	picks := rowsByZone(zones.Values())
	s := w.subtxn.set
	known := s.snapshot.Placement(t)
	grown := known.With(sortedZones(picks), 0, t.Layout, s.base.Members())
	if len(grown) > schema.MaxZones {
		return nil, TooManyZones(t)
	}
	if len(grown) > len(known) {
		s.snapshot = s.snapshot.WithPlacement(t.Layout, grown)
	}
	return picks, nil
}

// rowsByZone groups row numbers by zone.
func rowsByZone[Z ~int32](zones []Z) map[schema.Zone][]int32 {
	var order []Z
	var rows [][]int32
	at := 0
	for row, zone := range zones {
		if len(order) == 0 || order[at] != zone {
			var found bool
			at, found = slices.BinarySearch(order, zone)
			if !found {
				order = slices.Insert(order, at, zone)
				rows = slices.Insert(rows, at, nil)
			}
		}
		rows[at] = append(rows[at], int32(row))
	}
	picks := make(map[schema.Zone][]int32, len(order))
	for i, zone := range order {
		picks[schema.Zone(zone)] = rows[i]
	}
	return picks
}
