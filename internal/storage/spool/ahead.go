package spool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

const (
	// A consumer keeps up if it takes keepUpBytes in each period.
	period      = 500 * time.Millisecond
	keepUpBytes = 1 << 20
	// idleLimit is how long a source that cannot be spooled stays open for a consumer that takes nothing.
	idleLimit = 10 * time.Second
)

var errNoMemory = sqlerr.New(sqlerr.OutOfMemory, "out of memory: the user's other results hold too many large rows that their clients have not read").
	WithHint("Finish reading them, or close their cursors.")

// Consumer is whoever reads a result.
type Consumer struct {
	User schema.RoleID
	// Client is set if it may keep a batch for any time. The batch then counts against the space's memory.
	Client bool
	// Withhold is how many bytes are spooled before it gets any, room permitting. If the
	// source fails within those, so does Ahead, and the consumer can try something else.
	Withhold int64
}

// Ahead opens a source, and reads it ahead into a spool while its consumer does
// not keep up, so that what the source holds is freed in the source's own time.
//
// A consumer that keeps up is handed the source's batches, for the price of a
// timer. After each period in which it has not, a goroutine moves batches to the
// spool for the next period. The source is closed as soon as it ends, and its
// error, if any, follows the rows that came before it.
//
// When the spool has no room, the source goes at the consumer's pace, so a result
// may have any size. If the consumer then takes nothing for idleLimit, the source
// is closed, and SQLSTATE 53100 follows the rows that were spooled.
func (s *Space) Ahead(ctx context.Context, to Consumer, open func(context.Context) (batch.Reader, error)) (batch.Reader, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	source, err := open(ctx)
	if err != nil {
		cancel(nil)
		return nil, err
	}
	r := &ahead{space: s, to: to, schema: source.Schema(), ctx: ctx, cancel: cancel, source: source, opened: time.Now()}
	r.lock, r.stopped = make(chan struct{}, 1), make(chan struct{})
	err = r.withhold()
	r.timer = time.AfterFunc(period, r.watch)
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// withhold spools the first rows, before anything else can use r.
func (r *ahead) withhold() error {
	for size := int64(0); size < r.to.Withhold; {
		rec := r.pull()
		if rec == nil {
			break
		}
		if r.checkRoom(batch.Size(rec)) != nil {
			r.held = rec
			break
		}
		size += batch.Size(rec)
		r.enqueue(rec)
	}
	r.noteDemand()
	if errors.Is(r.end, io.EOF) {
		return nil
	}
	return r.end
}

type ahead struct {
	space  *Space
	to     Consumer
	schema *arrow.Schema
	opened time.Time
	ctx    context.Context
	cancel context.CancelCauseFunc

	// lock guards source, held and end, and adding to queue. It is a channel because that is
	// handed over in order: a waiting consumer gets it after one batch, not after many.
	lock   chan struct{}
	source batch.Reader
	held   arrow.RecordBatch     // the source's present batch, if there was no room to spool it
	end    error                 // set once source is closed; io.EOF if it gave all its rows
	queue  atomic.Pointer[Spool] // nil until it is needed; its rows come before the source's

	taken     atomic.Int64 // bytes, in this period
	lastTaken atomic.Int64 // a time.Duration since opened

	// These are the consumer's.
	timer   *time.Timer   // starts watch; nil once closed
	stopped chan struct{} // closed when watch returns
	queued  *reader
	lent    arrow.RecordBatch
	charged int64 // for lent
}

func (r *ahead) Schema() *arrow.Schema { return r.schema }

func (r *ahead) Next() (arrow.RecordBatch, error) {
	r.takeBack()
	if r.timer == nil {
		return nil, io.EOF
	}
	for r.lent == nil {
		if err := r.advance(); err != nil {
			return nil, err
		}
	}
	r.taken.Add(batch.Size(r.lent))
	r.noteDemand()
	if err := r.awaitCharge(); err != nil {
		r.cancel(err) // or else the next call would skip the batch
		return nil, err
	}
	return r.lent, nil
}

func (r *ahead) noteDemand() { r.lastTaken.Store(int64(time.Since(r.opened))) }

// advance sets lent to the next batch, unless that has just gone to the queue.
func (r *ahead) advance() error {
	if r.ctx.Err() != nil {
		return context.Cause(r.ctx)
	}
	if r.anyQueued() {
		rec, err := r.queued.Next()
		if err != nil {
			r.cancel(err)
			return err
		}
		rec.Retain()
		r.lent = rec
		return nil
	}
	r.lock <- struct{}{}
	defer func() { <-r.lock }()
	defer r.noteDemand() // waiting for the source is not idleness
	if r.anyQueued() {
		return nil
	}
	rec := r.pull()
	if rec == nil {
		return r.end
	}
	// Without the memory for a whole batch, a client gets it in pieces.
	if !r.charge(rec) && rec.NumRows() > 1 && r.spool().checkRoom(batch.Size(rec)) == nil {
		r.enqueue(rec)
		return nil
	}
	rec.Retain() // since watch may move the source on
	r.lent = rec
	return nil
}

func (r *ahead) anyQueued() bool {
	queue := r.queue.Load()
	if queue != nil && r.queued == nil {
		r.queued = queue.consumer()
	}
	return queue != nil && r.queued.more()
}

// cost returns what a batch counts for while the consumer has it. One of any size can be had.
func (r *ahead) cost(rec arrow.RecordBatch) int64 {
	if !r.to.Client {
		return 0
	}
	size := batch.Size(rec)
	if size <= 2*pieceSize(r.schema) {
		return 0
	}
	return min(size, r.space.memory.Share()/4)
}

func (r *ahead) charge(rec arrow.RecordBatch) bool {
	cost := r.cost(rec)
	if cost > 0 && !r.space.memory.Take(r.to.User, cost) {
		return false
	}
	r.charged = cost
	return true
}

func (r *ahead) awaitCharge() error {
	if r.charged > 0 || r.charge(r.lent) {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(r.ctx, idleLimit, errNoMemory)
	defer cancel()
	cost := r.cost(r.lent)
	if err := r.space.memory.Await(ctx, r.to.User, cost); err != nil {
		return err
	}
	r.charged = cost
	return nil
}

func (r *ahead) takeBack() {
	if r.lent != nil {
		r.lent.Release()
	}
	r.space.memory.Add(r.to.User, -r.charged)
	r.lent, r.charged = nil, 0
}

// pull returns the source's next batch, or nil once it has ended. The caller has the lock, as for the next three.
func (r *ahead) pull() arrow.RecordBatch {
	if r.end != nil {
		return nil
	}
	if rec := r.held; rec != nil {
		r.held = nil
		return rec
	}
	rec, err := r.source.Next()
	if err != nil {
		r.finish(err)
		return nil
	}
	return rec
}

func (r *ahead) finish(end error) {
	if r.end == nil {
		r.end, r.held = end, nil
		r.source.Close()
	}
}

func (r *ahead) spool() *Spool {
	if r.queue.Load() == nil {
		r.queue.Store(r.space.forResult(r.to.User, r.schema))
	}
	return r.queue.Load()
}

func (r *ahead) enqueue(rec arrow.RecordBatch) {
	if err := r.spool().append(rec); err != nil {
		r.finish(err)
	}
}

// watch spools for a consumer that does not keep up, until the source has ended.
func (r *ahead) watch() {
	defer close(r.stopped)
	for {
		next := time.Now().Add(period)
		slow := r.taken.Swap(0) < keepUpBytes
		for moved := true; moved && time.Now().Before(next); {
			moved = r.step(slow)
		}
		if r.ended() {
			return
		}
		select {
		case <-time.After(time.Until(next)):
		case <-r.ctx.Done():
		}
	}
}

func (r *ahead) ended() bool {
	r.lock <- struct{}{}
	defer func() { <-r.lock }()
	return r.end != nil
}

// step moves one batch to the queue, if that is wanted and there is room.
func (r *ahead) step(wanted bool) (moved bool) {
	r.lock <- struct{}{}
	defer func() {
		if p := recover(); p != nil { // no statement's guard is above this goroutine
			r.finish(fmt.Errorf("panic: %v\n%s", p, debug.Stack()))
		}
		<-r.lock
	}()
	if r.ctx.Err() != nil {
		r.finish(context.Cause(r.ctx))
	}
	if r.end != nil || !wanted {
		return false
	}
	rec := r.pull()
	if rec == nil {
		return false
	}
	if err := r.checkRoom(batch.Size(rec)); err != nil {
		r.held = rec
		if time.Since(r.opened)-time.Duration(r.lastTaken.Load()) > idleLimit {
			r.finish(err)
		}
		return false
	}
	r.enqueue(rec)
	return true
}

// checkRoom lets the queue grow on disk while it is smaller than what its
// user has left, so that an endless result leaves room for that user's others.
func (r *ahead) checkRoom(size int64) error {
	queue := r.spool()
	if queue.fitsInMemory(size) {
		return nil
	}
	if queue.onDisk.Load() >= r.space.disk.Room(r.to.User) {
		return r.space.errFull()
	}
	return queue.checkRoom(size)
}

var errClosed = errors.New("the result is closed")

func (r *ahead) Close() {
	if r.timer == nil {
		return
	}
	if !r.timer.Stop() {
		r.cancel(nil)
		<-r.stopped
	}
	r.timer = nil
	r.takeBack()
	r.finish(errClosed)
	r.cancel(nil)
	if r.queued != nil {
		r.queued.Close()
	}
	if queue := r.queue.Load(); queue != nil {
		queue.Close()
	}
}
