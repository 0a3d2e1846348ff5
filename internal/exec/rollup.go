package exec

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/rpc"
	"hyades/internal/exec/admission"
	"hyades/internal/exec/cache"
	"hyades/internal/exec/rollups"
	"hyades/internal/query/plan"
	"hyades/internal/query/rollup"
	"hyades/internal/query/tree"
	"hyades/internal/storage/duckdb"
)

// A query reads rollups in these steps:
//
//  1. The coordinator finds the summaries that could stand for its tables (query/rollup).
//  2. It gives each zone to one node, the same on every coordinator, and asks those nodes for an offer.
//  3. If each has one, the rewritten query runs here. A summary of this node's alone is part of its SQL.
//     Otherwise each node joins, filters and groups its own, and the rows are gathered first.
//  4. If that fails in any way, the query runs again as it was written.
//
// A query that found no rollup tells the nodes how long it took, which is how they learn what to build.

var (
	offerCall  = rpc.Call[rollups.Want, rollups.Offer]("exec.offer")
	missedCall = rpc.Call[miss, struct{}]("exec.missed")
)

var errRollupsFailed = errors.New("the query must run without its rollups")

const (
	// offerTimeout is how long a query waits for another node's offer.
	offerTimeout = 250 * time.Millisecond
	// askAgainAfter spares other nodes the calls of frequent queries that they have no rollup for.
	askAgainAfter = 200 * time.Millisecond
	maxUnserved   = 1024
	// One query may gather this share of the node's memory from rollups.
	gatheredShare = 128
)

// site is a node that summarizes some zones of a table.
type site struct {
	node  schema.NodeID
	want  rollups.Want
	offer rollups.Offer
}

func (s site) shapeKey() cache.Key {
	return cache.KeyOf(s.want.Table.ID.Placeholder(), s.want.Shape.Identity())
}

// summarized is a part of a query that rollups answer.
type summarized struct {
	use      *rollup.Use
	sites    []site
	gathered bool
	// joined is set if each site makes the query's joins, and beside has the other tables that it then reads.
	joined bool
	beside []plan.Need
}

// joinTo has every site read some of a query's tables too. It reports false if one does not hold them.
func (s *summarized) joinTo(tables []*schema.Table, needs []plan.Need) bool {
	needs = slices.DeleteFunc(slices.Clone(needs), func(n plan.Need) bool {
		return !slices.ContainsFunc(tables, func(t *schema.Table) bool { return t.ID == n.Table.ID })
	})
	if slices.ContainsFunc(s.sites, func(at site) bool { return !plan.HoldsAll(needs, at.node) }) {
		return false
	}
	s.joined = true
	s.beside = needs
	return true
}

// summary is a placeholder of a task that a rollup fills.
type summary struct {
	Placeholder string
	Want        rollups.Want
}

// miss says that a query which wanted a summary scanned its table.
type miss struct {
	Want rollups.Want
	Took time.Duration
}

// KeepRollups builds and refreshes this node's rollups, until ctx ends. They take turns with heavy queries.
func (x *Executor) KeepRollups(ctx context.Context) { x.Rollups.Run(ctx, x.admission) }

// byRollups returns a route that reads rollups, or nil.
func (q *query) byRollups(ctx context.Context, a *attempts, needs []plan.Need) *route {
	a.missing = nil
	if !q.UseRollups || a.withoutRollups || a.hasEffects || q.BeganAfter > 0 || q.Snapshot.Dated || q.readsLocal() {
		return nil
	}
	eligible := map[schema.RelationID]plan.Need{}
	for i, need := range needs {
		if need.Rows >= rollups.MinRows && q.maySummarize(need) && plan.HoldsAll(slices.Concat(needs[:i], needs[i+1:]), q.Self) {
			eligible[need.Table.ID] = need
		}
	}
	if len(eligible) == 0 {
		return nil
	}
	var parts []summarized
	rewritten := rollup.Rewrite(q.Tree, rollup.Env{
		Args: q.Args, TimeZone: q.TimeZone,
		Rows: func(t *schema.Table) int64 { return eligible[t.ID].Rows },
		Accept: func(use *rollup.Use) rollup.Supply {
			part, ok := q.findRollups(ctx, a, use, eligible[use.Table.ID])
			if !ok {
				return rollup.Unavailable
			}
			parts = append(parts, part)
			if part.gathered {
				return rollup.Gathered
			}
			return rollup.InPlace
		},
		JoinTo: func(tables []*schema.Table) bool { return parts[len(parts)-1].joinTo(tables, needs) },
	})
	if len(parts) == 0 {
		return nil
	}
	req := q.Request
	req.Tree = rewritten
	req.SQL = tree.Print(rewritten)
	req.Tables = tree.Tables(rewritten)
	rest := q.with(req)
	needs = rest.needs(a)
	if !plan.HoldsAll(needs, q.Self) {
		return nil
	}
	r := rest.wholeOn(q.Self, needs, a)
	for _, part := range parts {
		r.weight = max(r.weight, rest.wholeOn(q.Self, part.beside, a).weight)
	}
	r.summarized = parts
	return r
}

func (q *query) maySummarize(need plan.Need) bool {
	t := need.Table
	lasting := t.Kind == schema.PlainTable && !t.Name.Temporary() || t.Kind.Materialized()
	return lasting && len(need.Zones) > 0 && q.Overlays[t.Generation] == nil
}

// findRollups asks for a rollup on each node that would summarize some of a table.
func (q *query) findRollups(ctx context.Context, a *attempts, use *rollup.Use, need plan.Need) (_ summarized, ok bool) {
	part := summarized{use: use, sites: q.sitesOf(use, need)}
	if len(part.sites) == 0 {
		return part, false
	}
	part.gathered = part.sites[0].node != q.Self || len(part.sites) > 1
	if part.gathered {
		if last, found := q.unserved.Get(part.sites[0].shapeKey()); found && time.Since(last) < askAgainAfter {
			return part, false
		}
	}
	q.collectOffers(ctx, part.sites)
	missing := slices.DeleteFunc(slices.Clone(part.sites), func(s site) bool { return s.offer.Name != "" })
	if len(missing) > 0 {
		a.missing = append(a.missing, missing...)
		return part, false
	}
	cuts, ok := use.Cuts(func(query tree.Relation) ([]int64, error) { return q.integers(ctx, query) })
	for i := range part.sites {
		part.sites[i].want.Cuts = cuts
	}
	return part, ok
}

// sitesOf shares a table's zones out without regard to the coordinator, so that each node is always asked for the same ones.
func (q *query) sitesOf(use *rollup.Use, need plan.Need) (sites []site) {
	head := q.Snapshot.Head(need.Table.Generation)
	want := rollups.Want{Table: need.Table, Head: head.Revision, DeletedAfter: head.DeletedAfter, Zones: need.Zones, Shape: use.Shape}
	whole := []plan.Need{need}
	if plan.HoldsAll(whole, q.Self) {
		return []site{{node: q.Self, want: want}}
	}
	if plan.Missing(whole) != nil {
		return nil
	}
	assigned, err := plan.Assign(whole, "", false)
	if err != nil {
		return nil
	}
	for _, node := range assigned.Nodes {
		want.Zones = assigned.Zones(need, node)
		sites = append(sites, site{node: node, want: want})
	}
	return sites
}

// collectOffers leaves a site without an offer if it does not answer.
func (q *query) collectOffers(ctx context.Context, sites []site) {
	var calls sync.WaitGroup
	for i, s := range sites {
		if s.node == q.Self {
			sites[i].offer = q.Rollups.Offer(s.want)
			continue
		}
		calls.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, offerTimeout)
			defer cancel()
			sites[i].offer, _ = offerCall.Do(ctx, q.Mesh, s.node, s.want)
		})
	}
	calls.Wait()
}

func (x *Executor) offer(_ context.Context, want rollups.Want) (rollups.Offer, error) {
	return x.Rollups.Offer(want), nil
}

// integers returns the one row of a query that reads no table.
func (q *query) integers(ctx context.Context, query tree.Relation) ([]int64, error) {
	c, err := q.Engine.Conn()
	if err != nil {
		return nil, err
	}
	defer c.Close()
	if err := c.SetTimeZone(ctx, q.TimeZone); err != nil {
		return nil, err
	}
	rows, err := c.Integers(ctx, tree.SQL(query))
	if err != nil {
		return nil, err
	}
	return rows[0], nil
}

// reportMissed tells the nodes that had no rollup for a query how long it took. It does not wait for the others.
func (q *query) reportMissed(a *attempts, took time.Duration) {
	for _, s := range a.missing {
		if s.node == q.Self {
			q.Rollups.Missed(s.want, took)
			continue
		}
		q.unserved.Add(s.shapeKey(), time.Now())
		ctx, leave, err := q.enter(context.Background())
		if err != nil {
			return
		}
		go func() {
			defer leave()
			ctx, cancel := context.WithTimeout(ctx, offerTimeout)
			defer cancel()
			_, _ = missedCall.Do(ctx, q.Mesh, s.node, miss{s.want, took}) // the next query says it again
		}()
	}
}

func (x *Executor) missed(_ context.Context, m miss) (struct{}, error) {
	x.Rollups.Missed(m.Want, m.Took)
	return struct{}{}, nil
}

// readRollups follows a route that reads rollups. It hands on no row until it has them all, because
// a rewritten query's errors must never be seen. A result too large for that runs again too.
func (q *query) readRollups(ctx context.Context, r *route) (batch.Reader, error) {
	var undo cleanup
	rows, err := q.startOnRollups(ctx, r, &undo)
	complete := false
	if err == nil {
		rows, complete, err = readAhead(rows, heldBack)
	}
	if err == nil && !complete {
		rows.Close()
		err = errors.New("the result is large")
	}
	if err != nil && !sqlerr.Is(err, admission.ErrDemoted.Code) {
		q.Log.Debug("a query runs again without its rollups", "error", duckdb.Explain(err))
		q.metrics.rollupFailures.Inc()
		err = errRollupsFailed
	}
	return undo.with(rows, err)
}

func (q *query) startOnRollups(ctx context.Context, r *route, undo *cleanup) (batch.Reader, error) {
	t := q.wholeTask(r)
	t.gathered = map[string]string{}
	for _, part := range r.summarized {
		if !part.gathered {
			t.Summaries = append(t.Summaries, summary{part.use.Placeholder, part.sites[0].want})
			continue
		}
		from, err := q.gather(ctx, r, part, undo)
		if err != nil {
			return nil, err
		}
		t.gathered[part.use.Placeholder] = from
	}
	return q.read(ctx, t)
}

// gather returns a FROM item with the rows of every site of a summary.
func (q *query) gather(ctx context.Context, r *route, part summarized, undo *cleanup) (from string, err error) {
	var (
		mu      sync.Mutex
		columns *arrow.Schema
		recs    []arrow.RecordBatch
		size    int64
	)
	undo.add(func() { batch.Release(recs) })
	keep := func(rec arrow.RecordBatch) error {
		mu.Lock()
		defer mu.Unlock()
		rec.Retain()
		recs = append(recs, rec)
		size += batch.Footprint(rec)
		if size > q.Memory/gatheredShare {
			return fmt.Errorf("a summary has over %d bytes", q.Memory/gatheredShare)
		}
		return nil
	}
	text := tree.Print(part.use.Partial)
	group, ctx := errgroup.WithContext(ctx)
	for i, s := range part.sites {
		there := &route{needs: part.beside, Assignment: plan.Assignment{Nodes: []schema.NodeID{s.node}}, weight: r.weight, restartable: r.restartable}
		t := q.task(there, s.node, text, tree.Tables(part.use.Partial))
		t.Summaries = []summary{{part.use.Placeholder, s.want}}
		group.Go(func() error {
			rows, err := q.readAt(ctx, s.node, t)
			if err != nil {
				return err
			}
			if i == 0 {
				columns = rows.Schema()
			}
			return batch.Each(rows, keep)
		})
	}
	if err := group.Wait(); err != nil {
		return "", err
	}
	// The engine reads every batch by the first site's types, and another release may have chosen others.
	if slices.ContainsFunc(recs, func(rec arrow.RecordBatch) bool { return !rec.Schema().Equal(columns) }) {
		return "", errors.New("the nodes' summaries have different types")
	}
	input, err := q.Engine.Rows(columns, recs)
	if err != nil {
		return "", err
	}
	undo.add(input.Close)
	return input.SQL(), nil
}

// openSummaries fills a task's placeholders from rollups. The context that it returns also ends if a table's file must close.
func (x *Executor) openSummaries(ctx context.Context, t *admittedTask, undo *cleanup) (context.Context, error) {
	maps.Copy(t.relations, t.gathered)
	for _, s := range t.Summaries {
		source, err := x.Rollups.Open(ctx, s.Want)
		if err != nil {
			return nil, err
		}
		undo.add(source.Close)
		t.sources = append(t.sources, source)
		t.relations[s.Placeholder] = "(" + source.SQL + ")"
		ctx = source.Context()
	}
	return ctx, nil
}
