// Package exec runs queries: it picks the copies that answer, runs a plan's
// fragments on them, and retries after a node fails. It knows nothing of
// PostgreSQL's SQL, of sessions or of privileges.
//
// The node that was asked is the query's coordinator. It goes in these steps:
//
//  1. Look in the result cache (exec.go).
//  2. Route: read rollups if there are any that serve (rollup.go). Otherwise find a node
//     that has every zone that is needed, after pruning zones and probing indexes if none
//     has, or else split the query into fragments (route.go).
//  3. Run the fragments, and exchange their rows (run.go). What one node runs is a
//     task: it is admitted, pins its tables, and goes to the engine (task.go).
//  4. If that fails in a way that another node may mend, go back to 2 (retry.go).
//
// Every attempt reads the same snapshot, and none is made once a row has been handed on.
package exec

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/prometheus/client_golang/prometheus"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
	"hyades/internal/exec/admission"
	"hyades/internal/exec/cache"
	"hyades/internal/exec/exchange"
	"hyades/internal/exec/rollups"
	"hyades/internal/query/bind"
	"hyades/internal/query/plan"
	"hyades/internal/query/sqltext"
	"hyades/internal/query/tree"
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
	Rollups *rollups.Manager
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

// Request is a bound query at a snapshot.
type Request struct {
	Snapshot *catalog.Snapshot
	// Tree is what SQL was printed from. Zones are pruned and indexes chosen by it, without the engine's help.
	Tree tree.Relation
	// Args are the values of its parameters.
	Args []*tree.Constant
	// SQL has a placeholder for each use of one of Tables or Args.
	SQL    sqltext.Text
	Tables []*schema.Table
	// Zones has, for some of them, the only zones that SQL reads.
	Zones    map[schema.RelationID][]schema.Zone
	TimeZone string
	// Fallback, if it is set, gives the SQL to run should this fail with 22003. See bind.Query.
	Fallback func(context.Context) (*bind.Query, error)
	// Reused says that SQL has run before, perhaps with other Args. Only then is it worth preparing for more.
	Reused bool
	// Volatile says that SQL calls a function such as random().
	Volatile bool
	// BeganAfter leaves out the rows that were there at a revision. It cannot be used with Cache.
	BeganAfter schema.Revision
	// Cache lets the result come from the result cache, and go into it.
	Cache bool
	// UseRollups lets the query read rollups, and count towards building them.
	UseRollups bool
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
	planner   *planner
	admission *admission.Controller
	receiver  *exchange.Receiver
	peers     *peers
	results   *cache.Results
	// distinct holds estimates of the values in columns.
	distinct *cache.LRU[int64]
	// unserved has when other nodes last had no rollup for a shape.
	unserved *lru.Cache[cache.Key, time.Time]
	metrics  *metrics

	ctx    context.Context
	cancel context.CancelCauseFunc
	// work counts the tasks and the calls of peers in progress. It grows only under mu, while ctx lasts.
	work sync.WaitGroup
	mu   sync.Mutex
}

// errClosing makes a query that this node was serving for another go elsewhere.
var errClosing = sqlerr.New(sqlerr.Unavailable, "the node is shutting down")

const (
	// defaultMemory sizes an executor whose Config does not.
	defaultMemory  = 4 << 30
	maxResultCache = 256 << 20
)

// New returns an executor that answers its peers' calls from now on.
func New(cfg Config) (*Executor, error) {
	if cfg.Threads <= 0 {
		cfg.Threads = runtime.GOMAXPROCS(0)
	}
	if cfg.Memory <= 0 {
		cfg.Memory = defaultMemory
	}
	x := &Executor{
		Config:    cfg,
		admission: admission.NewController(cfg.Memory, cfg.Threads),
		receiver:  exchange.NewReceiver(cfg.Engine, cfg.Memory, cfg.Log),
		results:   cache.NewResults(min(cfg.Memory/16, maxResultCache)),
		distinct:  cache.NewLRU[int64](maxDistinctEstimates),
	}
	x.unserved, _ = lru.New[cache.Key, time.Time](maxUnserved) // fails only for a count below 1
	x.peers = newPeers(cfg, x.admission.Load)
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
	offerCall.Handle(cfg.Mesh, x.offer)
	missedCall.Handle(cfg.Mesh, x.missed)
	return x, nil
}

// Close stops every fragment and waits for them.
func (x *Executor) Close() {
	x.mu.Lock()
	x.cancel(errClosing)
	x.mu.Unlock()
	x.work.Wait()
	x.receiver.Close()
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
	req.Tree = slower.Tree
	req.SQL = slower.SQL
	req.Args = slower.Args
	req.Fallback = nil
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
	return x.Results.Ahead(ctx, to, func(ctx context.Context) (batch.Reader, error) { return batch.Detach(ctx, q.runCached) })
}

func (q *query) runCached(ctx context.Context) (batch.Reader, error) {
	if !q.Cache || q.Volatile || len(q.Tables) == 0 || q.readsLocal() || q.uncommitted() {
		return q.run(ctx)
	}
	cached := cache.Query{Snapshot: q.Snapshot, SQL: tree.WithConstants(q.SQL, q.Args), Tables: q.Tables, TimeZone: q.TimeZone}
	rows, found := q.results.Get(cached)
	q.metrics.lookedUp("result", found)
	if found {
		return rows, nil
	}
	rows, err := q.run(ctx)
	if err != nil {
		return nil, err
	}
	return q.results.Record(cached, rows), nil
}

// statement is the request as the planner takes it.
func (req Request) statement() plan.Statement {
	return plan.Statement{Tree: req.Tree, Args: req.Args, SQL: req.SQL, Tables: req.Tables}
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
