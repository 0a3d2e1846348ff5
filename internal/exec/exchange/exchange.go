// Package exchange moves a query's rows between nodes: it partitions a fragment's
// output among its targets, and buffers what arrives for the fragments that read it.
// It knows nothing of plans or of tables, and its caller makes the calls to peers.
//
// Exchanges are materialized. Rows are stored where they arrive, and a fragment starts
// once all of its inputs are there. So no engine thread ever waits for the network, which
// could deadlock fragments that feed each other; the optimizer sees true sizes; and
// what does not fit in memory spills with the engine's other data.
//
// One attempt at a query is a run, and goes in these steps:
//
//  1. The coordinator opens the run on each node that will receive rows, by a call
//     that stays open (Hold).
//  2. Each producer streams its rows to the targets (Send), which add them to the
//     receive buffer of that fragment (Buffer.Fill).
//  3. Once every producer of a fragment has answered, the coordinator starts its
//     readers, which scan the buffer (Buffer.Relation).
//  4. The coordinator ends its calls of step 1, and each node frees the run's buffers.
//
// If the coordinator dies, its calls end, so nothing is left behind. If a receiver
// restarts, it no longer knows the run, and the attempt fails. No reader ever sees part
// of a buffer, since step 3 never starts after a failure, and a new attempt is a new run.
package exchange

import (
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/quote"
	"hyades/internal/base/sqlerr"
	"hyades/internal/storage/duckdb"
)

// RunID names one attempt at a query.
type RunID string

// NewRunID returns an id that no node has used.
func NewRunID() RunID { return RunID(rand.Text()) }

// Input describes the rows that fill one placeholder of a fragment.
type Input struct {
	Placeholder string `json:"Hole"`
	Columns     Columns
}

// Receiver has the runs that are open on a node.
type Receiver struct {
	engine *duckdb.Engine
	log    *slog.Logger
	// pendingLimit is the bytes of pending rows from which all buffers flush early.
	pendingLimit int64
	// pending counts the bytes that the buffers hold outside the engine.
	pending atomic.Int64

	mu   sync.Mutex
	runs map[RunID]*Run
	// drops counts the goroutines that drop ended runs' tables. It grows only under mu, until closed is set.
	drops  sync.WaitGroup
	closed bool
}

// NewReceiver returns a receiver for a node with the given bytes of memory.
func NewReceiver(engine *duckdb.Engine, memory int64, log *slog.Logger) *Receiver {
	return &Receiver{engine: engine, log: log, pendingLimit: memory / pendingShare, runs: map[RunID]*Run{}}
}

// Close waits for the tables that are being dropped. Those of runs that end later go with the engine.
func (r *Receiver) Close() {
	r.mu.Lock()
	r.closed = true
	r.mu.Unlock()
	r.drops.Wait()
}

// OpenRuns counts the runs.
func (r *Receiver) OpenRuns() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.runs)
}

// Run has the receive buffers of one run on one node.
type Run struct {
	ID       RunID
	receiver *Receiver
	// refs and buffers are guarded by the receiver's mutex. The run is in the receiver's map while refs > 0.
	refs    int
	buffers map[string]*Buffer
}

// Open starts a run, which the caller must release.
func (r *Receiver) Open(id RunID) *Run {
	run := &Run{ID: id, receiver: r, refs: 1, buffers: map[string]*Buffer{}}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.runs[id] = run
	return run
}

// Hold opens a run until the reader is closed. The reader has no rows, and fails when ctx ends.
func (r *Receiver) Hold(ctx context.Context, id RunID) batch.Reader {
	return batch.OnClose(&pipe{ctx: ctx, schema: arrow.NewSchema(nil, nil)}, r.Open(id).Release)
}

// Find returns a run that is open, which the caller must release.
func (r *Receiver) Find(id RunID) (*Run, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	run := r.runs[id]
	if run == nil {
		return nil, sqlerr.New(sqlerr.Unavailable, "a node lost the rows that it held for the query")
	}
	run.refs++
	return run, nil
}

// Release ends one use of the run. The last frees its buffers.
func (run *Run) Release() {
	r := run.receiver
	r.mu.Lock()
	defer r.mu.Unlock()
	run.refs--
	if run.refs > 0 {
		return
	}
	delete(r.runs, run.ID)
	var drops strings.Builder
	for _, b := range run.buffers {
		batch.Release(b.pending)
		r.pending.Add(-b.pendingBytes)
		if b.hasTable.Load() {
			drops.WriteString("DROP TABLE IF EXISTS " + b.table + ";")
		}
	}
	if drops.Len() == 0 || r.closed {
		return
	}
	r.drops.Go(func() {
		if _, err := r.engine.Exec(context.Background(), drops.String()); err != nil {
			r.log.Warn("drop a query's moved rows", "error", err)
		}
	})
}

// Buffer returns the receive buffer for an input, which is empty at first.
func (run *Run) Buffer(in Input) *Buffer {
	run.receiver.mu.Lock()
	defer run.receiver.mu.Unlock()
	b := run.buffers[in.Placeholder]
	if b == nil {
		table := "memory.main." + quote.Ident("moved_"+string(run.ID)+"_"+in.Placeholder)
		b = &Buffer{receiver: run.receiver, columns: in.Columns, table: table}
		run.buffers[in.Placeholder] = b
	}
	return b
}
