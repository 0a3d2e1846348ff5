package commit

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/batch"
	"hyades/internal/placement"
	"hyades/internal/schema"
	"hyades/internal/sqlerr"
	"hyades/internal/store"
)

// identityColumns is how many columns name a row.
const identityColumns = 3

// Add adds rows to a table, in bounded memory, and closes them. They have every
// column as batch.StoredType; a zoned table's are followed by the INTEGER zone.
// After an error the table's generation must be replaced or the set aborted.
func (s *Set) Add(ctx context.Context, t *schema.Table, rows batch.Reader) (int64, error) {
	return s.consume(ctx, t, rows, (*write).add)
}

// End ends the rows whose identities it is given, each once, and closes ids.
func (s *Set) End(ctx context.Context, t *schema.Table, ids batch.Reader) (int64, error) {
	return s.consume(ctx, t, ids, (*write).end)
}

// Replace is End and Add together: each row has an identity, and then its new columns.
func (s *Set) Replace(ctx context.Context, t *schema.Table, rows batch.Reader) (int64, error) {
	return s.consume(ctx, t, rows, func(w *write, rec arrow.RecordBatch, before int64) error {
		ids, values := batch.Project(rec, 0, identityColumns), batch.Project(rec, identityColumns, int(rec.NumCols()))
		defer ids.Release()
		defer values.Release()
		if err := w.end(ids, before); err != nil {
			return err
		}
		return w.add(values, before)
	})
}

func (s *Set) consume(ctx context.Context, t *schema.Table, rows batch.Reader, take func(w *write, rec arrow.RecordBatch, before int64) error) (n int64, err error) {
	defer s.stopWith(ctx)()
	w := s.write(t)
	err = batch.Each(rows, func(rec arrow.RecordBatch) error {
		if rec.NumRows() == 0 {
			return nil
		}
		if err := take(w, rec, n); err != nil {
			return err
		}
		n += rec.NumRows()
		return s.relieve(ctx, w)
	})
	w.spoiled = cmp.Or(w.spoiled, err)
	return n, err
}

func (w *write) end(rec arrow.RecordBatch, _ int64) error {
	ids, err := batch.Conform(rec, store.Identity)
	if err != nil {
		return err
	}
	zones := ids.Column(0).(*array.Int32).Values()
	w.keep(store.Ended, ids, pick(zones))
	return nil
}

func (w *write) add(rec arrow.RecordBatch, before int64) error {
	columns := batch.Project(rec, 0, min(len(w.table.Columns), int(rec.NumCols())))
	defer columns.Release()
	values, err := batch.Conform(columns, w.columns)
	if err != nil {
		return err
	}
	var picks map[schema.Zone][]int32
	if err = w.checkNulls(values, before); err == nil {
		picks, err = w.route(rec, before)
	}
	if err != nil {
		values.Release()
		return err
	}
	w.keep(store.Added, values, picks)
	return nil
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

// route returns which rows go to each zone.
func (w *write) route(rec arrow.RecordBatch, before int64) (map[schema.Zone][]int32, error) {
	t := w.table
	switch {
	case t.ZoneBy != "":
		return w.routeByExpression(rec.Column(len(t.Columns)).(*array.Int32), before)
	case len(t.HashKey) > 0:
		var keys []arrow.Array
		for _, i := range t.KeyIndexes() {
			keys = append(keys, rec.Column(i))
		}
		zones, err := placement.Zones(keys, t.Layout.Zones)
		return pick(zones), err
	}
	// A block for each zone in turn keeps rows in the order written. A block ends
	// where this write's row groups do, so that a large load fills each of them.
	zones := make([]schema.Zone, rec.NumRows())
	first := w.set.base.Head(t.Generation).Rows / rowGroup
	for i := range zones {
		zones[i] = schema.Zone((first+(w.total[store.Added]+int64(i))/rowGroup)%int64(t.Layout.Zones) + 1)
	}
	return pick(zones), nil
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
	picks := pick(zones.Values())
	for _, zone := range sortedZones(picks) {
		w.zoneMap = w.zoneMap.With(zone, 0, t.Layout, w.set.base.Members())
		if len(w.zoneMap) > schema.MaxZones {
			return nil, TooManyZones(t)
		}
	}
	return picks, nil
}

// TooManyZones refuses one more zone for a table.
func TooManyZones(t *schema.Table) error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "table %q would have more than %d zones", t.Name, schema.MaxZones).
		WithHint("Use a zone expression with fewer values, or a hash key.")
}

// pick groups row numbers by zone.
func pick[Z ~int32](zones []Z) map[schema.Zone][]int32 {
	var order []Z
	var rows [][]int32
	at := 0
	for row, zone := range zones {
		if len(order) == 0 || order[at] != zone {
			var found bool
			if at, found = slices.BinarySearch(order, zone); !found {
				order, rows = slices.Insert(order, at, zone), slices.Insert(rows, at, nil)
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
