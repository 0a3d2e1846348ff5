package exec

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"hyades/internal/batch"
	"hyades/internal/peer"
	"hyades/internal/sql"
	"hyades/internal/sqlerr"
)

// Moved rows are stored where they arrive, and a fragment starts once all of its
// inputs are there. So no engine thread ever waits for the network, which could
// deadlock fragments that feed each other; the optimizer sees true sizes; and
// what does not fit in memory spills with the engine's other data.

var (
	holdCall    = peer.Fetch[runID]("exec.hold")
	deliverCall = peer.Send[delivery, struct{}]("exec.deliver")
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

// runID names one attempt at a query.
type runID string

func newRunID() runID { return runID(rand.Text()) }

// parcel describes the rows that fill one hole.
type parcel struct {
	Hole    string
	Columns []column
}

type delivery struct {
	Run runID
	parcel
}

// mailroom holds what has been sent to this node for one run.
type mailroom struct {
	x  *Executor
	id runID
	// users and inboxes are guarded by the executor's mutex. The last user drops the tables.
	users   int
	inboxes map[string]*inbox
}

func (x *Executor) openMailroom(id runID) *mailroom {
	room := &mailroom{x: x, id: id, users: 1, inboxes: map[string]*inbox{}}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.runs[id] = room
	return room
}

// hold keeps a mailroom open for as long as its call lasts, which ends with the query or with the caller's life.
func (x *Executor) hold(ctx context.Context, id runID) (batch.Reader, error) {
	ctx, leave, err := x.enter(ctx)
	if err != nil {
		return nil, err
	}
	room := x.openMailroom(id)
	idle := &piped{schema: arrow.NewSchema(nil, nil), done: ctx.Done(), cause: func() error { return context.Cause(ctx) }}
	return batch.OnClose(idle, func() {
		room.release()
		leave()
	}), nil
}

// mailroom finds an open mailroom, which the caller must release.
func (x *Executor) mailroom(id runID) (*mailroom, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	room := x.runs[id]
	if room == nil {
		return nil, sqlerr.New(sqlerr.Unavailable, "a node lost the rows that it held for the query")
	}
	room.users++
	return room, nil
}

func (room *mailroom) release() {
	x := room.x
	x.mu.Lock()
	defer x.mu.Unlock()
	if room.users--; room.users > 0 {
		return
	}
	delete(x.runs, room.id)
	drops := ""
	for _, in := range room.inboxes {
		batch.Release(in.pending)
		x.pending.Add(-in.size)
		if in.created.Load() {
			drops += "DROP TABLE IF EXISTS " + in.table + ";"
		}
	}
	if drops != "" && x.ctx.Err() == nil {
		x.work.Go(func() {
			if _, err := x.Engine.Exec(context.WithoutCancel(x.ctx), drops); err != nil {
				x.Log.Warn("drop a query's moved rows", "error", err)
			}
		})
	}
}

func (room *mailroom) inbox(p parcel) *inbox {
	room.x.mu.Lock()
	defer room.x.mu.Unlock()
	in := room.inboxes[p.Hole]
	if in == nil {
		in = &inbox{x: room.x, columns: p.Columns, table: "memory.main." + sql.Ident("moved_"+string(room.id)+"_"+p.Hole)}
		room.inboxes[p.Hole] = in
	}
	return in
}

// deliver stores one sender's rows.
func (x *Executor) deliver(ctx context.Context, d delivery, rows batch.Reader) (struct{}, error) {
	ctx, leave, err := x.enter(ctx)
	if err != nil {
		return struct{}{}, err
	}
	defer leave()
	room, err := x.mailroom(d.Run)
	if err != nil {
		return struct{}{}, err
	}
	defer room.release()
	return struct{}{}, x.explained(room.inbox(d.parcel).fill(ctx, rows))
}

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
	if first, err := in.createAs(ctx, "UTC", source); first || err != nil {
		return err
	}
	_, err = in.x.Engine.Exec(ctx, "INSERT INTO "+in.table+" "+source)
	return err
}

// createAs makes the table from a query, unless it has been made.
func (in *inbox) createAs(ctx context.Context, timeZone, query string) (first bool, err error) {
	in.create.Do(func() {
		first = true
		in.created.Store(true)
		rows, err := in.x.Engine.Query(ctx, timeZone, "CREATE TABLE "+in.table+" AS "+query)
		if in.createErr = err; err == nil {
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
