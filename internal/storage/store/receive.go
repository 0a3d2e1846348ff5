package store

import (
	"context"
	"fmt"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/fault"
	"hyades/internal/base/schema"
)

// Transfer is the changes to some zones after one revision and through another.
// Since 0 is a full copy, whose history starts at Oldest.
type Transfer struct {
	Zones                  []schema.Zone // sorted
	Since, Oldest, Through schema.Revision
}

// Receive writes what a peer's Inserts and Deletes give, in pieces, and then counts the rows. A full copy first
// deletes the one that was there. Otherwise the zones can be read at their old ranges throughout.
func (f *File) Receive(ctx context.Context, t Transfer, fetch func(Part) (batch.Reader, error)) (got Tally, _ error) {
	inserts, err := fetch(Added) // before anything is given up for it
	if err != nil {
		return got, err
	}
	defer inserts.Close()
	if err := f.beginReceiving(ctx, t); err != nil {
		return got, err
	}
	after := Ranges{}
	for _, zone := range t.Zones {
		r, has := f.Ranges()[zone]
		if has && r.Applied != t.Since {
			return got, fmt.Errorf("zone %d is at revision %d, and not at %d", zone, r.Applied, t.Since)
		}
		if t.Since == 0 {
			r.Oldest = t.Oldest
		}
		after[zone] = Range{r.Oldest, t.Through, r.Rows}
	}

	inserted := insertion{table: rowsTable, outputs: everyColumn, among: committedAfter(t.Since)}
	err = f.store.eachPiece(inserts, f.store.cfg.PieceBytes/2, func(p piece) error {
		got[Added] += p.rows
		after.count(p.recs, func(end schema.Revision) int64 {
			if end == schema.Never {
				return 1
			}
			return 0
		})
		if err := f.insert(ctx, t.Zones, p, inserted); err != nil {
			return err
		}
		return fault.At(fault.PieceApplied)
	})
	if err != nil {
		return got, err
	}
	if t.Since > 0 {
		deletes, err := fetch(Ended)
		if err != nil {
			return got, err
		}
		err = f.store.eachPiece(deletes, f.store.cfg.PieceBytes/2, func(p piece) error {
			got[Ended] += p.rows
			after.count(p.recs, func(schema.Revision) int64 { return -1 })
			return f.deleteListed(ctx, t.Zones, p.recs)
		})
		if err != nil {
			return got, err
		}
	}
	return got, f.finishReceiving(ctx, t, after)
}

func (f *File) beginReceiving(ctx context.Context, t Transfer) error {
	if err := f.Load(ctx); err != nil {
		return err
	}
	if t.Since == 0 {
		if err := f.forget(ctx, t.Zones); err != nil {
			return err
		}
	}
	if err := f.RollBack(ctx, t.Zones, time.Time{}); err != nil {
		return err
	}
	return f.transact(ctx, t.Zones, func(tx *Tx) error { return tx.mark(0) })
}

func (f *File) finishReceiving(ctx context.Context, t Transfer, after Ranges) error {
	counts, err := f.countVisible(ctx, f.integers, t.Zones, t.Through)
	if err != nil {
		return err
	}
	for _, zone := range t.Zones {
		if counts[zone] != after[zone].Rows {
			return fmt.Errorf("zone %d has %d rows of %d after a transfer: %w", zone, counts[zone], after[zone].Rows, ErrIncomplete)
		}
	}
	return f.transact(ctx, t.Zones, func(tx *Tx) error {
		if err := fault.At(fault.Applying); err != nil {
			return err
		}
		if err := tx.putRanges(after); err != nil {
			return err
		}
		return tx.unmark()
	})
}

// count adds to each zone's rows what some versions weigh, given their end revisions.
func (r Ranges) count(recs []arrow.RecordBatch, weight func(end schema.Revision) int64) {
	for _, rec := range recs {
		zones := rec.Column(rec.Schema().FieldIndices(schema.ZoneColumn)[0]).(*array.Int32).Values()
		var run int64
		for i, end := range int64Column(rec, schema.EndColumn) {
			run += weight(schema.Revision(end))
			if i+1 < len(zones) && zones[i+1] == zones[i] {
				continue
			}
			counted := r[schema.Zone(zones[i])]
			counted.Rows += run
			r[schema.Zone(zones[i])] = counted
			run = 0
		}
	}
}
