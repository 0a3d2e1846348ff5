package exec

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/base/batch"
	"hyades/internal/storage/duckdb"
)

// A sender waits while an inbox is written to its table. That happens at
// maxPending, or already at minPending once the node's inboxes together hold
// their share of its memory.
const (
	minPending   = 2 << 20
	maxPending   = 32 << 20
	pendingShare = 32
)

// directRows is the most rows that a fragment reads from the batches they came in.
// That takes one thread, but so would a table of fewer than two row groups.
const directRows = 1 << 18

// inbox is the rows of one parcel: those in its table, and those still pending.
type inbox struct {
	x       *Executor
	columns []column
	table   string

	create, seal       sync.Once
	createErr, sealErr error
	created            atomic.Bool
	createdRows        int64

	mu      sync.Mutex
	pending []arrow.RecordBatch
	size    int64
}

// fill adds all of rows, and closes it. Several senders may fill at once.
func (in *inbox) fill(ctx context.Context, rows batch.Reader) error {
	return batch.Each(rows, func(rec arrow.RecordBatch) error {
		if rec.NumRows() == 0 {
			return nil
		}
		rec.Retain()
		in.mu.Lock()
		in.pending, in.size = append(in.pending, rec), in.size+heldBytes(rec)
		all := in.x.pending.Add(heldBytes(rec))
		full := in.size > maxPending || in.size > minPending && all > in.x.Memory/pendingShare
		in.mu.Unlock()
		if full {
			return in.flush(ctx)
		}
		return nil
	})
}

func (in *inbox) flush(ctx context.Context) error {
	in.mu.Lock()
	recs, size := in.pending, in.size
	in.pending, in.size = nil, 0
	in.mu.Unlock()
	defer in.x.pending.Add(-size)
	defer batch.Release(recs)
	if len(recs) == 0 {
		return nil
	}
	var undo cleanup
	defer undo.run()
	source, err := in.source(recs, &undo)
	if err != nil {
		return err
	}
	first, err := in.createBy(func() (batch.Reader, error) {
		return in.x.Engine.Run(ctx, duckdb.Statement{SQL: source, TimeZone: "UTC", Into: in.table})
	})
	if first || err != nil {
		return err
	}
	_, err = in.x.Engine.Exec(ctx, "INSERT INTO "+in.table+" "+source)
	return err
}

// createBy runs a statement that makes the table, unless it has been made.
func (in *inbox) createBy(statement func() (batch.Reader, error)) (first bool, err error) {
	in.create.Do(func() {
		first = true
		in.created.Store(true)
		rows, err := statement()
		in.createErr = err
		if err == nil {
			in.createErr = batch.Each(rows, func(count arrow.RecordBatch) error {
				in.createdRows = count.Column(0).(*array.Int64).Value(0)
				return nil
			})
		}
	})
	return first, in.createErr
}

// source returns a query for batches that are in memory.
func (in *inbox) source(recs []arrow.RecordBatch, undo *cleanup) (string, error) {
	input, err := in.x.Engine.Rows(recs[0].Schema(), recs)
	if err != nil {
		return "", err
	}
	undo.add(input.Close)
	return fmt.Sprintf("SELECT %s FROM %s AS t(%s)",
		eachColumn(in.columns, func(i int, c column) string { return fmt.Sprintf("CAST(i%d AS %s) AS %s", i, c.Type, c.Name) }),
		input.SQL(), eachColumn(in.columns, func(i int, _ column) string { return fmt.Sprintf("i%d", i) })), nil
}

// relation returns a FROM item for the rows, all of which have arrived.
func (in *inbox) relation(ctx context.Context, undo *cleanup) (string, error) {
	in.seal.Do(func() {
		var rows int64
		for _, rec := range in.pending {
			rows += rec.NumRows()
		}
		if in.created.Load() || rows > directRows {
			in.sealErr = in.flush(ctx)
		}
	})
	switch {
	case in.created.Load():
		return in.table, in.sealErr
	case len(in.pending) == 0:
		return noRows(in.columns), in.sealErr
	}
	source, err := in.source(in.pending, undo)
	return "(" + source + ")", err
}
