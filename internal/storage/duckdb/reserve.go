package duckdb

import (
	"context"
	"fmt"
	"sync"
	"time"

	"hyades/internal/base/sqlerr"
)

// The engine has one pool of memory, and cannot tell a write's allocations from a query's.
// Writes come first all the same, by three means:
//
//   - Queries are sized for the pool less a reserve, and the engine's limit stays at that size.
//   - A Reserved claim raises the limit by the reserve, for as long as a write needs it.
//   - A query that cannot spill may grow into the reserve meanwhile. An Exclusive claim then
//     interrupts every query, and admits no other until the write is done.

// Priority is how much of the pool a write claims.
type Priority int

// The priorities, in the order in which a write that runs out of memory tries them.
const (
	Shared    Priority = iota // what queries have left
	Reserved                  // that, and the reserve
	Exclusive                 // all of it
)

const (
	// reserveLinger keeps the limit raised between the pieces of a large write.
	reserveLinger = 250 * time.Millisecond
	// evictionWait bounds the wait for interrupted queries, whose readers may be slow to close them.
	evictionWait = 2 * time.Second
)

// ErrEvicted ends a query whose memory a write needs.
var ErrEvicted = sqlerr.New(sqlerr.OutOfMemory, "out of memory: the node's queries left too little for a write, so they were stopped").
	WithHint("Run the statement again.")

// Claim makes room for a write, until release.
func (e *Engine) Claim(ctx context.Context, p Priority) (release func(), err error) {
	if p == Shared {
		return func() {}, nil
	}
	lower, err := e.reserve.hold()
	if err != nil || p == Reserved {
		return lower, err
	}
	readmit := e.queries.evict(ctx)
	return func() {
		readmit()
		lower()
	}, nil
}

// KeepRowGroups stops checkpoints from merging row groups, until release. It holds for every file.
func (e *Engine) KeepRowGroups() (release func(), err error) { return e.unmerged.hold() }

// Evictions counts the queries that Exclusive claims have interrupted.
func (e *Engine) Evictions() int64 {
	e.queries.mu.Lock()
	defer e.queries.mu.Unlock()
	return e.queries.evicted
}

func memoryLimitSQL(bytes int64) string { return fmt.Sprintf("SET memory_limit = '%dB'", bytes) }

// override changes a setting of the engine for as long as anyone holds it, and for linger after that.
type override struct {
	engine     *Engine
	set, reset string // empty if there is nothing to change
	linger     time.Duration

	mu      sync.Mutex
	holders int
	active  bool
	timer   *time.Timer // calls expire
}

func (o *override) hold() (release func(), err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.active && o.set != "" {
		if _, err := o.engine.Exec(context.Background(), o.set); err != nil {
			return nil, err
		}
		o.active = true
	}
	o.holders++
	return o.release, nil
}

func (o *override) release() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.holders--
	if o.timer == nil {
		o.timer = time.AfterFunc(o.linger, o.expire)
	}
	o.timer.Reset(o.linger)
}

func (o *override) expire() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.holders > 0 || !o.active {
		return
	}
	_, err := o.engine.Exec(context.Background(), o.reset)
	if KindOf(err) == NoMemory { // a query has grown into the reserve
		o.timer.Reset(o.linger)
		return
	}
	o.active = false
}

// queries is the statements that a write may interrupt.
type queries struct {
	mu       sync.Mutex
	running  map[*runningQuery]struct{}
	evictors int
	readmit  chan struct{} // closed when evictors falls to 0
	evicted  int64
}

type runningQuery struct {
	cancel context.CancelCauseFunc
	ended  chan struct{}
}

// enter waits until no write has the pool to itself, and returns a context that the next such write will end.
func (q *queries) enter(ctx context.Context) (_ context.Context, leave func(), err error) {
	q.mu.Lock()
	for q.evictors > 0 {
		readmit := q.readmit
		q.mu.Unlock()
		select {
		case <-readmit:
		case <-ctx.Done():
			return nil, nil, context.Cause(ctx)
		}
		q.mu.Lock()
	}
	defer q.mu.Unlock()
	ctx, cancel := context.WithCancelCause(ctx)
	query := &runningQuery{cancel, make(chan struct{})}
	q.running[query] = struct{}{}
	return ctx, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		delete(q.running, query)
		cancel(nil)
		close(query.ended)
	}, nil
}

// evict shuts new queries out until readmit, and ends those that are running.
func (q *queries) evict(ctx context.Context) (readmit func()) {
	q.mu.Lock()
	if q.evictors == 0 {
		q.readmit = make(chan struct{})
	}
	q.evictors++
	victims := make([]*runningQuery, 0, len(q.running))
	for query := range q.running {
		victims = append(victims, query)
	}
	q.mu.Unlock()

	// Most queries are over in a moment, and are not what fills the pool.
	const grace = 100 * time.Millisecond
	victims = awaitQueries(ctx, victims, grace)
	for _, query := range victims {
		query.cancel(ErrEvicted)
	}
	awaitQueries(ctx, victims, evictionWait)
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.evicted += int64(len(victims))
		q.evictors--
		if q.evictors == 0 {
			close(q.readmit)
		}
	}
}

// awaitQueries returns those that have not ended within a time.
func awaitQueries(ctx context.Context, running []*runningQuery, timeout time.Duration) (left []*runningQuery) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for _, query := range running {
		select {
		case <-query.ended:
		case <-ctx.Done():
			left = append(left, query)
		}
	}
	return left
}
