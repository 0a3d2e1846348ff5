package exec

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/placement"
	"hyades/internal/query/plan"
)

type zoneSet map[schema.Zone]bool

func (s zoneSet) add(zones ...schema.Zone) zoneSet {
	for _, z := range zones {
		s[z] = true
	}
	return s
}

// prune narrows the wanted zones by what is known of the query's filters.
func (q *query) prune(ctx context.Context, known *plan.Query) {
	for _, t := range q.Tables {
		switch {
		case known.Unread(t):
			q.narrow(t, zoneSet{})
		case t.ZoneBy != "":
			q.narrow(t, q.evaluate(ctx, known.ZonesSQL(t, q.Snapshot.Placement(t).Zones()), func(rec arrow.RecordBatch) (zones []schema.Zone, _ error) {
				for _, z := range rec.Column(0).(*array.Int32).Values() {
					zones = append(zones, schema.Zone(z))
				}
				return zones, nil
			}))
		default:
			q.narrow(t, q.hashed(ctx, known.Keys(t, t), t))
		}
	}
}

// narrow keeps of a table's wanted zones those that are in a set. A nil set has them all.
func (q *query) narrow(t *schema.Table, zones zoneSet) {
	if zones == nil {
		return
	}
	if before := q.wanted[t.ID]; before != nil {
		for z := range zones {
			zones[z] = before[z]
		}
	}
	q.wanted[t.ID] = zones
}

// hashed returns the zones of some keys in a hashed table, or nil if they are not known.
func (q *query) hashed(ctx context.Context, keys *plan.Keys, t *schema.Table) zoneSet {
	if keys == nil {
		return nil
	}
	if zones, ok := keys.Zones(t.Layout.Zones); ok {
		return zoneSet{}.add(zones...)
	}
	return q.evaluate(ctx, keys.SQL(), func(rec arrow.RecordBatch) ([]schema.Zone, error) {
		return placement.Zones(rec.Columns(), t.Layout.Zones)
	})
}

// evaluate finds zones from a query of constants. It returns nil if there is
// none or it fails, as a zone expression may on a value that no row has.
func (q *query) evaluate(ctx context.Context, text string, zonesOf func(arrow.RecordBatch) ([]schema.Zone, error)) zoneSet {
	if text == "" {
		return nil
	}
	rows, err := q.planner.engine.Query(ctx, q.TimeZone, text)
	if err != nil {
		return nil
	}
	set := zoneSet{}
	err = batch.Each(rows, func(rec arrow.RecordBatch) error {
		zones, err := zonesOf(rec)
		set.add(zones...)
		return err
	})
	if err != nil {
		return nil
	}
	return set
}
