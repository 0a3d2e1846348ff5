package commit

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/disk"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/storage/store"
)

const (
	// inlineBytes bounds one table's rows in a commit record, and setInlineBytes all of one write set's.
	inlineBytes    = 128 << 10
	setInlineBytes = 2 << 20
)

// inlineBuffer is the rows that a write set has inserted in a table and deleted from it, and has not
// staged, in the order written. A savepoint keeps how many there were, and a rollback forgets the later ones.
type inlineBuffer struct {
	table   *schema.Table     // with the columns that rows has
	rows    arrow.RecordBatch // in Go's memory; nil if there are none
	deletes []catalog.RowID
	// spilled has rows and deletes instead, once they have been staged while a savepoint needs some of them.
	spilled *io.SectionReader
	// lastSavepoint is the write set's when it started the inline buffer. Any later savepoint may need its rows.
	lastSavepoint savepointSerial
}

// truncateBuffer cuts the inline buffer down to the rows and deletes that p counts, and returns them. Only
// a rollback leaves more. Values of pending share their buffer, so p must be the write set's present one.
func (p pending) truncateBuffer() (arrow.RecordBatch, []catalog.RowID, error) {
	b := p.buffer
	if b == nil {
		return nil, nil, nil
	}
	if err := b.load(); err != nil {
		return nil, nil, fmt.Errorf("read back the rows of table %s from before a savepoint: %w", b.table.Name, err)
	}
	b.deletes = b.deletes[:p.buffered[store.Ended]]
	if n := p.buffered[store.Added]; n == 0 {
		b.rows = nil
	} else if n < b.rows.NumRows() {
		b.rows = batch.Copy(b.rows.NewSlice(0, n))
	}
	return b.rows, b.deletes, nil
}

// addInline counts a write, and copies its rows to the end of their table's inline buffer.
func (s *WriteSet) addInline(ctx context.Context, w *write, inserted []arrow.RecordBatch, deleted []catalog.RowID) error {
	t := w.table
	// An inline buffer's rows all have the same columns.
	if old := s.pending[t.Generation].buffer; old != nil && !slices.EqualFunc(old.table.Columns, t.Columns, func(a, b schema.Column) bool { return a.ID == b.ID }) {
		if err := s.stageBuffers(ctx, t.Generation); err != nil {
			return err
		}
	}
	s.addCounts(w)
	if !w.changesRows() {
		return nil
	}
	p := s.pending[t.Generation]
	if p.buffer == nil {
		p.buffer = &inlineBuffer{table: t, lastSavepoint: s.lastSavepoint}
	}
	rows, deletes, err := p.truncateBuffer()
	if err != nil {
		return err
	}
	if len(inserted) > 0 {
		if rows != nil {
			inserted = slices.Insert(inserted, 0, rows)
		}
		rows = batch.Copy(inserted...)
	}
	deletes = append(deletes, deleted...)
	p.buffer.rows, p.buffer.deletes = rows, deletes
	const identityBytes = 20
	p.buffered = p.buffer.tally()
	p.bufferBytes = identityBytes * p.buffered[store.Ended]
	if rows != nil {
		p.bufferBytes += batch.Size(rows)
	}
	s.setPending(t.Generation, p)
	if p.bufferBytes > inlineBytes {
		return s.stageBuffers(ctx, t.Generation)
	}
	for s.inlined > setInlineBytes {
		longest := slices.MaxFunc(s.generations(), func(a, b schema.GenerationID) int {
			return cmp.Compare(s.pending[a].inlined(), s.pending[b].inlined())
		})
		if err := s.stageBuffers(ctx, longest); err != nil {
			return err
		}
	}
	return nil
}

// stageBuffers stages the inline buffers of some generations under one label. No subtransaction may be open.
func (s *WriteSet) stageBuffers(ctx context.Context, generations ...schema.GenerationID) error {
	generations = slices.DeleteFunc(generations, func(id schema.GenerationID) bool { return s.pending[id].buffer == nil })
	if len(generations) == 0 {
		return nil
	}
	sub := s.newSubtxn(s.subtxnID())
	defer sub.release()
	for _, generation := range generations {
		p := s.pending[generation]
		rows, deletes, err := p.truncateBuffer()
		if err != nil {
			return err
		}
		w := sub.write(p.buffer.table)
		w.total = p.buffered
		if rows != nil {
			w.enqueueByZone(store.Added, rows)
		}
		if len(deletes) > 0 {
			w.enqueueByZone(store.Ended, store.Identities(deletes))
		}
	}
	if err := sub.stage(ctx); err != nil {
		return err
	}
	for _, w := range sub.writes {
		generation := w.table.Generation
		s.addPiece(generation, w.change, s.pending[generation].appendedInline())
		p := s.pending[generation]
		if p.buffer.lastSavepoint < s.innermost() {
			if err := s.spill(p.buffer); err != nil {
				return fmt.Errorf("keep the rows of table %s from before a savepoint: %w", w.table.Name, err)
			}
		}
		p.buffer, p.buffered, p.bufferBytes = nil, store.Tally{}, 0
		s.setPending(generation, p)
	}
	return nil
}

func byZone(rec arrow.RecordBatch) map[schema.Zone][]int32 {
	return rowsByZone(rec.Column(0).(*array.Int32).Values())
}

// enqueueByZone has a copy of rows that have their identities wait to be staged.
func (w *write) enqueueByZone(part store.Part, rec arrow.RecordBatch) {
	for zone, rows := range byZone(rec) {
		w.enqueue(part, zone, batch.Gather([]arrow.RecordBatch{rec}, [][]int32{rows}))
	}
}

// inline returns the inline buffer as a change whose rows are in its record.
func (p pending) inline() (change catalog.Change, err error) {
	rows, deletes, err := p.truncateBuffer()
	if err != nil {
		return change, err
	}
	tallies := map[schema.Zone]store.Tally{}
	if rows != nil {
		for zone, picked := range byZone(rows) {
			tallies[zone] = store.Tally{store.Added: int64(len(picked))}
		}
		change.Rows, err = batch.Encode(rows.Schema(), []arrow.RecordBatch{rows})
	}
	for _, id := range deletes {
		tallies[id.Zone] = tallies[id.Zone].Plus(catalog.ZoneChange{Ended: 1})
	}
	for _, zone := range sortedZones(tallies) {
		change.Zones = append(change.Zones, catalog.ZoneChange{Zone: zone, Added: tallies[zone][store.Added], Ended: tallies[zone][store.Ended]})
	}
	change.Ends = deletes
	return change, err
}

// spill moves an inline buffer to the write set's temporary file, so that savepoints keep no rows in memory.
func (s *WriteSet) spill(b *inlineBuffer) error {
	change, err := pending{buffer: b, buffered: b.tally()}.inline()
	if err != nil {
		return err
	}
	data, err := json.Marshal(change)
	if err != nil {
		return err
	}
	if err := disk.CheckRoom(s.tempDir, int64(len(data))); err != nil {
		return err
	}
	if s.spills == nil {
		s.spills, err = os.CreateTemp(s.tempDir, "savepoints-")
		if err != nil {
			return err
		}
		if err := os.Remove(s.spills.Name()); err != nil {
			return err
		}
	}
	at, err := s.spills.Seek(0, io.SeekEnd)
	if err == nil {
		_, err = s.spills.Write(data)
	}
	if err == nil {
		b.rows, b.deletes, b.spilled = nil, nil, io.NewSectionReader(s.spills, at, int64(len(data)))
	}
	return err
}

func (b *inlineBuffer) tally() store.Tally {
	tally := store.Tally{store.Ended: int64(len(b.deletes))}
	if b.rows != nil {
		tally[store.Added] = b.rows.NumRows()
	}
	return tally
}

// load undoes spill.
func (b *inlineBuffer) load() error {
	if b.spilled == nil {
		return nil
	}
	var change catalog.Change
	if err := json.NewDecoder(io.NewSectionReader(b.spilled.Outer())).Decode(&change); err != nil {
		return err
	}
	if len(change.Rows) > 0 {
		recs, err := batch.Decode(change.Rows)
		if err != nil {
			return err
		}
		b.rows = batch.Concat(recs)
	}
	b.deletes, b.spilled = change.Ends, nil
	return nil
}
