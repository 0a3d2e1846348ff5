package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"hyades/internal/base/batch"
	"hyades/internal/base/fault"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/replica"
	"hyades/internal/storage/store"
)

// Rows that are too many for a commit record are staged before the commit.
//
//  1. The writer puts an intent in etcd (ids.go). It precedes the first row, so a holder that finds
//     staged rows with neither an intent nor a record knows that they are garbage.
//  2. It chooses each zone's holders among the zone's live copies (holders.go), and sends them the
//     rows in chunks, which they store as provisional and fsync.
//  3. A holder that fails a chunk is dropped for that zone. No chunk is sent twice, so a holder has
//     no row twice, and a count shows whether it has them all.
//  4. If a zone ends with too few holders, another node copies its rows from one that is left.
//     If none can, the write is refused, and nothing has committed.
//  5. The commit's record names the holders and the counts, and its transaction deletes the intent on
//     condition that it is still there. So rows are never both committed and collected.
//
// If the writer dies at any step, the controller deletes its intent, and the holders discard the rows.

// stageExcess stages each zone that has filled a row group, and then, while the node
// holds too much, whatever else of this subtransaction is largest.
func (sub *subtxn) stageExcess(ctx context.Context) error {
	for _, w := range sub.writes {
		for zone, z := range w.zones {
			for _, part := range parts {
				for z.waiting[part].rows >= store.RowGroup {
					if err := w.send(ctx, part, []schema.Zone{zone}, store.RowGroup); err != nil {
						return err
					}
				}
			}
		}
	}
	c := sub.set.committer
	for c.buffered.Load() > c.cfg.Buffer && sub.buffered > inlineBytes {
		shipments, err := sub.shipments(ctx)
		if err != nil {
			return err
		}
		if err := slices.MaxFunc(shipments, func(a, b shipment) int { return cmp.Compare(a.bytes, b.bytes) }).send(ctx); err != nil {
			return err
		}
	}
	return context.Cause(sub.ctx)
}

// shipment is zones whose waiting rows go to the same holders, and so can go in one chunk.
type shipment struct {
	write   *write
	part    store.Part
	holders []schema.NodeID
	zones   []schema.Zone
	bytes   int64
}

func (s shipment) send(ctx context.Context) error {
	return s.write.send(ctx, s.part, s.zones, everything)
}

// shipments groups all that waits in the subtransaction.
func (sub *subtxn) shipments(ctx context.Context) ([]shipment, error) {
	// Splitting a table's rows makes index entries, so indexes are split last.
	for _, indexes := range []bool{false, true} {
		for _, w := range sub.writes {
			if (w.table.Kind == schema.IndexTable) == indexes {
				if err := errors.Join(w.splitByZone(store.Added), w.splitByZone(store.Ended)); err != nil {
					return nil, err
				}
			}
		}
	}
	var shipments []shipment
	for _, w := range sub.writes {
		for _, part := range parts {
			for _, zone := range sortedZones(w.zones) {
				waiting := w.zones[zone].waiting[part]
				if waiting.rows == 0 {
					continue
				}
				holders, err := w.holders(ctx, zone)
				if err != nil {
					return nil, err
				}
				i := slices.IndexFunc(shipments, func(s shipment) bool { return s.write == w && s.part == part && slices.Equal(s.holders, holders) })
				if i < 0 {
					i = len(shipments)
					shipments = append(shipments, shipment{write: w, part: part, holders: holders})
				}
				shipments[i].zones = append(shipments[i].zones, zone)
				shipments[i].bytes += waiting.bytes
			}
		}
	}
	return shipments, nil
}

// send starts to stage what waits in sorted zones that have the same holders.
func (w *write) send(ctx context.Context, part store.Part, zones []schema.Zone, limit int64) error {
	sub, c := w.subtxn, w.subtxn.set.committer
	holders, err := w.holders(ctx, zones[0])
	if err != nil {
		return err
	}
	if err := sub.writeIntent(ctx); err != nil {
		return err
	}
	rows := w.dequeue(part, zones, limit)
	weight := min(rows.bytes, c.cfg.Buffer)
	if err := c.inFlight.Acquire(ctx, weight); err != nil {
		batch.Release(rows.recs)
		return context.Cause(ctx)
	}
	writes := lists.Map(zones, func(zone schema.Zone) *zoneWrite { return w.zones[zone] })
	request := replica.Chunk{Table: w.table, Commit: sub.id, Zones: zones, Part: part, Bytes: rows.bytes}
	sub.staging.Go(func() error {
		defer c.inFlight.Release(weight)
		defer batch.Release(rows.recs)
		var sending sync.WaitGroup
		for _, node := range holders {
			sending.Go(func() {
				n, err := replica.StageCall.Do(sub.ctx, c.cfg.Mesh, node, request, batch.Of(w.schemas[part], rows.recs...))
				if err == nil && n != rows.rows {
					err = fmt.Errorf("stage a chunk of table %s: node %s wrote %d rows of %d", w.table.Name, node, n, rows.rows)
				}
				if err != nil {
					w.dropHolder(node, writes, err)
				}
			})
		}
		sending.Wait()
		return nil
	})
	return nil
}

// sealStaged stages the rest, and replaces the holders that are missing.
func (sub *subtxn) sealStaged(ctx context.Context) error {
	shipments, err := sub.shipments(ctx)
	if err != nil {
		return err
	}
	for _, s := range shipments {
		if err := s.send(ctx); err != nil {
			return err
		}
	}
	_ = sub.staging.Wait() // failures are recorded by zone
	if err := context.Cause(sub.ctx); err != nil {
		return err
	}
	for _, w := range sub.writes {
		w.summarize()
		for i := range w.change.Zones {
			if err := w.ensureHolders(ctx, &w.change.Zones[i]); err != nil {
				return err
			}
		}
	}
	return fault.At(fault.Staged)
}
