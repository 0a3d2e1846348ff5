package exchange

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/storage/duckdb"
)

// A sender waits while a buffer is flushed to its table, which is the back pressure.
// That happens at maxPending, or already at minPending once the node's buffers
// together hold their share of its memory.
const (
	minPending   = 2 << 20
	maxPending   = 32 << 20
	pendingShare = 32
)

// directRows is the most rows that a fragment reads from the batches they came in.
// That takes one thread, but so would a table of fewer than two row groups.
const directRows = 1 << 18

// Buffer is the receive buffer of one input. Its rows are pending in memory,
// or else in a table of the engine's, which is made when it is first flushed.
type Buffer struct {
	receiver *Receiver
	columns  Columns
	table    string

	create    sync.Once
	createErr error
	// hasTable is set before the table is made, so that one which was half made is dropped too.
	hasTable atomic.Bool

	// seal runs before the first read. After it, rows are either all pending or all in the table.
	seal    sync.Once
	sealErr error

	mu           sync.Mutex
	pending      []arrow.RecordBatch
	pendingBytes int64
}

// Fill adds all of rows, and closes it. Several senders may fill at once.
func (b *Buffer) Fill(ctx context.Context, rows batch.Reader) error {
	return batch.Each(rows, func(rec arrow.RecordBatch) error {
		if rec.NumRows() == 0 {
			return nil
		}
		if full := b.add(rec); full {
			return b.flush(ctx)
		}
		return nil
	})
}

func (b *Buffer) add(rec arrow.RecordBatch) (full bool) {
	rec.Retain()
	size := batch.Footprint(rec)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pending = append(b.pending, rec)
	b.pendingBytes += size
	onNode := b.receiver.pending.Add(size)
	return b.pendingBytes > maxPending || b.pendingBytes > minPending && onNode > b.receiver.pendingLimit
}

// flush moves the pending rows to the table.
func (b *Buffer) flush(ctx context.Context) error {
	b.mu.Lock()
	recs, size := b.pending, b.pendingBytes
	b.pending, b.pendingBytes = nil, 0
	b.mu.Unlock()
	defer b.receiver.pending.Add(-size)
	defer batch.Release(recs)
	if len(recs) == 0 {
		return nil
	}
	query, release, err := b.queryOver(recs)
	if err != nil {
		return err
	}
	defer release()
	engine := b.receiver.engine
	created := false
	_, err = b.Materialize(func(table string) (batch.Reader, error) {
		created = true
		return engine.Run(ctx, duckdb.Statement{SQL: query, TimeZone: "UTC", Into: table})
	})
	if created || err != nil {
		return err
	}
	_, err = engine.Exec(ctx, "INSERT INTO "+b.table+" "+query)
	return err
}

// Materialize runs a statement that creates the buffer's table, and returns the rows that
// it stored. If the table has been made, it runs nothing and returns the error of that.
func (b *Buffer) Materialize(createTable func(name string) (batch.Reader, error)) (stored int64, _ error) {
	b.create.Do(func() {
		b.hasTable.Store(true)
		result, err := createTable(b.table)
		if err != nil {
			b.createErr = err
			return
		}
		b.createErr = batch.Each(result, func(count arrow.RecordBatch) error {
			stored = count.Column(0).(*array.Int64).Value(0)
			return nil
		})
	})
	return stored, b.createErr
}

// queryOver returns a query for batches that are in memory, which works until release.
func (b *Buffer) queryOver(recs []arrow.RecordBatch) (query string, release func(), err error) {
	input, err := b.receiver.engine.Rows(recs[0].Schema(), recs)
	if err != nil {
		return "", nil, err
	}
	return b.columns.castFrom(input.SQL()), input.Close, nil
}

// Relation returns a FROM item for the rows, which works until release. All of them must have arrived.
func (b *Buffer) Relation(ctx context.Context) (from string, release func(), err error) {
	b.seal.Do(func() {
		var rows int64
		for _, rec := range b.pending {
			rows += rec.NumRows()
		}
		if b.hasTable.Load() || rows > directRows {
			b.sealErr = b.flush(ctx)
		}
	})
	switch {
	case b.sealErr != nil:
		return "", nil, b.sealErr
	case b.hasTable.Load():
		return b.table, func() {}, nil
	case len(b.pending) == 0:
		return b.columns.NoRows(), func() {}, nil
	}
	query, release, err := b.queryOver(b.pending)
	return "(" + query + ")", release, err
}
