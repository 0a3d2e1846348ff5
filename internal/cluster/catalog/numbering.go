package catalog

import (
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
)

// A numbered table gives its rows dense offsets, in the order of their commits. Rows are evaluated with provisional
// offsets, -1, -2 and so on. The committer reads the table's Tail and records the first real offset in the change's
// Numbering, so appends never conflict. Each copy works out the real offsets as it applies the change.

// NumberedTables lists the tables whose kind is numbered, oldest first.
func (d *definitions) NumberedTables() []*schema.Table { return d.numbered }

// Tail is the end of a numbered table. It outlasts a rewrite of the table, and so is not part of a Head.
type Tail struct {
	// Next is the offset of the next row.
	Next int64 `json:"next"`
	// Time is that of the last append, and never goes back.
	Time time.Time `json:"time"`
}

// Tail returns the end of a numbered table.
func (s *Snapshot) Tail(table schema.RelationID) Tail { return s.tails[table] }

// OldestOffset returns the first offset that a numbered table still has. Offsets are dense, and only the first are ever removed.
func (s *Snapshot) OldestOffset(t *schema.Table) int64 {
	return s.tails[t.ID].Next - s.Head(t.Generation).Rows
}

// PutTail moves the end of a numbered table. The change must also append to its log, which makes it conditional.
func (t *Txn) PutTail(table schema.RelationID, tail Tail) {
	t.raw.Put(idKey(tailKind, table), encode(tail))
}

// Numbering gives a change's rows their offsets in a numbered table.
type Numbering struct {
	// Base is the offset of the first row of the change's transaction. Its own are those from First up to Next.
	Base  int64     `json:"base"`
	First int64     `json:"first"`
	Next  int64     `json:"next"`
	Time  time.Time `json:"time"`
}

// Batches decodes the rows that a change has in its record: their identities, and then the table's columns.
func (c Change) Batches() ([]arrow.RecordBatch, error) {
	recs, err := batch.Decode(c.Rows)
	for i := 0; c.Numbering != nil && i < len(recs); i++ {
		columns, rows := slices.Clone(recs[i].Columns()), recs[i].NumRows()
		last := len(columns) - 1
		offsets, times := columns[last-1].(*array.Int64), columns[last].(*array.Timestamp)
		columns[last-1] = batch.Integers(rows, func(row int64) int64 {
			if offset := offsets.Value(int(row)); offset >= 0 { // it is only being rewritten
				return offset
			}
			return c.Numbering.Base - 1 - offsets.Value(int(row))
		})
		micros := batch.Integers(rows, func(row int64) int64 {
			if offsets.Value(int(row)) >= 0 {
				return int64(times.Value(int(row)))
			}
			return c.Numbering.Time.UnixMicro()
		})
		columns[last] = array.NewTimestampData(array.NewData(times.DataType(), int(rows), micros.Data().Buffers(), nil, 0, 0))
		recs[i] = array.NewRecordBatch(recs[i].Schema(), columns, rows)
	}
	return recs, err
}

// deleteTails deletes the tails of the tables that a change of definitions drops.
func (t *Txn) deleteTails(next *Snapshot) {
	for _, old := range t.base.numbered {
		if next.tables[old.ID] == nil {
			t.raw.Delete(idKey(tailKind, old.ID))
		}
	}
}
