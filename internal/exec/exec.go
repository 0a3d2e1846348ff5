// Package exec runs queries: it picks the copies that answer, runs a plan's
// fragments on them, retries after a node fails, and caches plans and results.
// It knows nothing of PostgreSQL's SQL, of sessions or of privileges.
package exec

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
	"hyades/internal/query/bind"
	"hyades/internal/query/sqltext"
	"hyades/internal/replica"
	"hyades/internal/storage/duckdb"
	"hyades/internal/storage/spool"
)

// Config connects an executor to the rest of its node.
type Config struct {
	Self    schema.NodeID
	Engine  *duckdb.Engine
	Catalog *catalog.Catalog
	Replica *replica.Replica
	Mesh    *rpc.Mesh
	// Results is where rows wait for a reader that does not keep up.
	Results *spool.Space
	// Functions are those that Engine has, which the planner needs too.
	Functions map[string]duckdb.Function
	// Memory, in bytes, and Threads are the node's; the caches and the number of queries at once follow from them.
	Memory  int64
	Threads int
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// Request is a translated query at a snapshot.
type Request struct {
	Snapshot *catalog.Snapshot
	// SQL has a hole for each use of one of Tables.
	SQL    sqltext.Text
	Tables []*schema.Table
	// Zones has, for some of them, the only zones that SQL reads.
	Zones    map[schema.RelationID][]schema.Zone
	TimeZone string
	// Fallback, if it is set, gives the SQL to run should this fail with 22003. See dialect.Query.
	Fallback func(context.Context) (*bind.Query, error)
	// Volatile says that SQL calls a function such as random().
	Volatile bool
	// BornAfter leaves out the rows that were there at a revision. It cannot be used with Cache.
	BornAfter schema.Revision
	// Cache lets the result come from the result cache, and go into it.
	Cache bool
	// ForClient says that the rows go to a client, who may keep a batch of them for any time.
	ForClient bool
	// Local gives the rows of the tables that exist only on this node, as
	// batch.StoredType in the order of the table's columns.
	Local map[schema.RelationID]func(context.Context) (batch.Reader, error)
	// Overlays holds what the transaction has done to the tables and their indexes.
	Overlays map[schema.GenerationID]*replica.Overlay
}

// Executor runs this node's queries, and fragments of other nodes' queries.
type Executor struct {
	Config
	planner *planner
	gate    *gate
	peers   *peers
	results *lru[cachedResult]
	// distinct holds estimates of the values in columns.
	distinct *lru[int64]
	metrics  *metrics
	// pending counts the bytes of moved rows that are not yet in the engine.
	pending atomic.Int64

	ctx    context.Context
	cancel context.CancelCauseFunc
	// work counts tasks and background goroutines. It grows only under mu, while ctx lasts.
	work sync.WaitGroup
	mu   sync.Mutex
	runs map[runID]*mailroom
}

// errClosing makes a query that this node was serving for another go elsewhere.
var errClosing = sqlerr.New(sqlerr.Unavailable, "the node is shutting down")

// defaultMemory sizes an executor whose Config does not.
const defaultMemory = 4 << 30

// New returns an executor that answers its peers' calls from now on.
func New(cfg Config) (*Executor, error) {
	if cfg.Threads <= 0 {
		cfg.Threads = runtime.GOMAXPROCS(0)
	}
	if cfg.Memory <= 0 {
		cfg.Memory = defaultMemory
	}
	x := &Executor{
		Config:   cfg,
		gate:     newGate(cfg.Memory, cfg.Threads),
		results:  newLRU[cachedResult](min(cfg.Memory/16, maxResultCache)),
		distinct: newLRU[int64](maxDistinctEstimates),
		runs:     map[runID]*mailroom{},
	}
	x.peers = newPeers(cfg, x.gate)
	x.metrics = newMetrics(cfg.Metrics, x)
	var err error
	x.planner, err = newPlanner(cfg, x.metrics)
	if err != nil {
		return nil, fmt.Errorf("start the planner: %w", err)
	}
	x.ctx, x.cancel = context.WithCancelCause(context.Background())
	holdCall.Handle(cfg.Mesh, x.hold)
	readCall.Handle(cfg.Mesh, x.readFor)
	produceCall.Handle(cfg.Mesh, x.produce)
	deliverCall.Handle(cfg.Mesh, x.deliver)
	return x, nil
}

// Close stops every fragment and waits for them.
func (x *Executor) Close() {
	x.mu.Lock()
	x.cancel(errClosing)
	x.mu.Unlock()
	x.work.Wait()
	x.planner.close()
}

// enter starts a piece of work, whose context also ends when the executor closes.
func (x *Executor) enter(ctx context.Context) (_ context.Context, leave func(), err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.ctx.Err() != nil {
		return nil, nil, errClosing
	}
	x.work.Add(1)
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(x.ctx, func() { cancel(errClosing) })
	return ctx, func() {
		stop()
		cancel(nil)
		x.work.Done()
	}, nil
}

// Query streams a query's rows. Ending ctx or closing the reader stops every fragment.
// A reader that does not keep up holds none of them open: its rows wait on disk.
func (x *Executor) Query(ctx context.Context, req Request) (batch.Reader, error) {
	return withFallback(ctx, req, x.open)
}

// withFallback runs a request, and then its fallback if a number did not fit.
func withFallback[T any](ctx context.Context, req Request, run func(context.Context, Request) (T, error)) (T, error) {
	result, err := run(ctx, req)
	if req.Fallback == nil || !sqlerr.Is(err, sqlerr.NumericValueOutOfRange) {
		return result, err
	}
	slower, err := req.Fallback(ctx)
	if err != nil {
		return result, err
	}
	req.SQL, req.Fallback = slower.SQL, nil
	return run(ctx, req)
}

// withheldBytes of a result wait for the rest, since a fallback can run only while no row has been handed on.
const withheldBytes = 64 << 20

func (x *Executor) open(ctx context.Context, req Request) (batch.Reader, error) {
	q := &query{Executor: x, Request: req, user: userOf(ctx)}
	to := spool.Consumer{User: q.user.Role, Client: req.ForClient}
	if req.Fallback != nil {
		to.Withhold = withheldBytes
	}
	return x.Results.Ahead(ctx, to, func(ctx context.Context) (batch.Reader, error) { return batch.Detach(ctx, q.recallOrRun) })
}

func (q *query) recallOrRun(ctx context.Context) (batch.Reader, error) {
	x, req := q.Executor, q.Request
	if !req.Cache || req.Volatile || len(req.Tables) == 0 || req.readsLocal() || req.uncommitted() {
		return q.run(ctx)
	}
	key := resultKey(req)
	if rows, ok := x.recall(key); ok {
		return rows, nil
	}
	rows, err := q.run(ctx)
	if err != nil {
		return nil, err
	}
	return x.remember(req, key, rows), nil
}

func (req Request) readsLocal() bool {
	return slices.ContainsFunc(req.Tables, func(t *schema.Table) bool { return req.Local[t.ID] != nil })
}

// uncommitted reports whether the query sees rows or tables that no revision names.
func (req Request) uncommitted() bool {
	return slices.ContainsFunc(req.Tables, func(t *schema.Table) bool {
		return req.Overlays[t.Generation] != nil || req.Snapshot.Head(t.Generation).Revision == 0
	})
}

// cleanup collects what must be undone, and undoes it last first.
type cleanup []func()

func (c *cleanup) add(undo func()) { *c = append(*c, undo) }

func (c *cleanup) run() {
	for _, undo := range slices.Backward(*c) {
		undo()
	}
	*c = nil
}

// with hands the cleanup over to rows, or runs it if there are none.
func (c *cleanup) with(rows batch.Reader, err error) (batch.Reader, error) {
	if err != nil {
		c.run()
		return nil, err
	}
	return batch.OnClose(rows, c.run), nil
}
