package exec

import (
	"context"
	"crypto/rand"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/quote"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/rpc"
)

// Moved rows are stored where they arrive, and a fragment starts once all of its
// inputs are there. So no engine thread ever waits for the network, which could
// deadlock fragments that feed each other; the optimizer sees true sizes; and
// what does not fit in memory spills with the engine's other data.

var (
	holdCall    = rpc.Fetch[runID]("exec.hold")
	deliverCall = rpc.Send[delivery, struct{}]("exec.deliver")
)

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
	room.users--
	if room.users > 0 {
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
		in = &inbox{x: room.x, columns: p.Columns, table: "memory.main." + quote.Ident("moved_"+string(room.id)+"_"+p.Hole)}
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
