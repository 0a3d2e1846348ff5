package exec

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/exec/admission"
	"hyades/internal/exec/exchange"
	"hyades/internal/query/plan"
	"hyades/internal/query/sqltext"
	"hyades/internal/replica"
	"hyades/internal/storage/duckdb"
)

// heldBack is how much of another node's result arrives before the first row
// is handed on. Until then the node's failure can still be mended.
const heldBack = 4 << 20

// task returns what a node runs for some SQL over the given tables.
func (q *query) task(r *route, node schema.NodeID, text sqltext.Text, tables []*schema.Table) task {
	t := task{SQL: text, args: q.Args, reused: q.Reused, TimeZone: q.TimeZone, Weight: r.weight, User: q.user, Restartable: r.restartable, Filters: r.filters}
	for _, table := range tables {
		i := slices.IndexFunc(r.needs, func(n plan.Need) bool { return n.Table.ID == table.ID })
		if i < 0 {
			t.Inputs = append(t.Inputs, localInput(table))
			continue
		}
		if r.needs[i].Rows > lightRows {
			t.Large = append(t.Large, table.ID)
		}
		if found, ok := q.found[table.ID]; ok {
			if t.Only == nil {
				t.Only = map[schema.RelationID]string{}
			}
			t.Only[table.ID] = found.condition
		}
		if zones := r.Zones(r.needs[i], node); len(zones) > 0 {
			t.Scans = append(t.Scans, q.scan(table, zones))
		} else {
			t.Empty = append(t.Empty, table)
		}
	}
	return t
}

func (q *query) scan(t *schema.Table, zones []schema.Zone) replica.Scan {
	if len(zones) == t.Layout.Zones {
		zones = nil // all, with no filter
	}
	return replica.Scan{
		Table: t, Zones: zones, Head: q.Snapshot.Head(t.Generation).Revision, BeganAfter: q.BeganAfter,
		Overlay: q.Overlays[t.Generation], Dated: q.Snapshot.Dated,
	}
}

// wholeTask is the task of a query that one node runs whole.
func (q *query) wholeTask(r *route) task {
	t := q.task(r, r.home(), q.SQL, q.Tables)
	if t.Weight == admission.Heavy && t.Restartable && len(t.Large) > 0 {
		t.Lookup = !slices.ContainsFunc(t.Large, func(id schema.RelationID) bool { return !q.analysis().Filtered(id) })
	}
	return t
}

// localInput describes the rows of a table that exists only on the coordinator.
func localInput(t *schema.Table) exchange.Input {
	return exchange.Input{Placeholder: t.ID.Placeholder(), Columns: storedColumns(t)[:len(t.Columns)]}
}

func (q *query) fragmentTask(r *route, id exchange.RunID, node schema.NodeID, f *plan.Fragment) task {
	t := q.task(r, node, f.SQL, f.Tables)
	t.Run = id
	for _, in := range f.Inputs {
		t.Inputs = append(t.Inputs, r.plan.output(in))
	}
	return t
}

func (r *route) kind(self schema.NodeID) string {
	switch {
	case r.summarized != nil:
		return "rollup"
	case r.plan == nil && r.home() == self:
		return "local"
	case r.plan == nil:
		return "forwarded"
	case r.plan.Fallback != nil:
		return "gathered"
	}
	return "split"
}

// attempt follows a route, up to the point where its rows can be handed on.
func (q *query) attempt(ctx context.Context, r *route) (batch.Reader, error) {
	q.metrics.queries.WithLabelValues(r.kind(q.Self)).Inc()
	q.trace.begin(r)
	if r.summarized != nil {
		return q.readRollups(ctx, r)
	}
	r.filters = q.filters(r.needs)
	if r.streamsByZone() {
		return q.scanByZone(ctx, r)
	}
	var undo cleanup
	var last task
	if r.plan == nil {
		last = q.wholeTask(r)
	}
	if r.plan != nil || last.Inputs != nil {
		last.Run = exchange.NewRunID()
		if err := q.openRun(ctx, r, last.Run, &undo); err != nil {
			return undo.with(nil, err)
		}
	}
	if r.plan != nil {
		if err := q.produceAll(ctx, r, last.Run); err != nil {
			return undo.with(nil, err)
		}
		last = q.fragmentTask(r, last.Run, r.home(), r.plan.Root())
	}
	rows, err := q.readAt(ctx, r.home(), last)
	if err != nil || r.home() == q.Self {
		return undo.with(rows, err)
	}
	rows, complete, err := readAhead(rows, heldBack)
	if err != nil || complete {
		return undo.with(rows, blame(r.home(), err))
	}
	if r.plan == nil && len(r.needs) > 0 {
		// A long result is at the other node's mercy, unless it can be had zone by zone.
		if divided, err := q.divide(ctx, r, nil); err == nil && divided.plan.ByZone {
			rows.Close()
			q.trace.begin(divided)
			return q.scanByZone(ctx, divided)
		}
	}
	return undo.with(&unretryable{rows}, nil)
}

// openRun opens a run on each node that will be sent rows, and delivers the system tables to this one.
func (q *query) openRun(ctx context.Context, r *route, id exchange.RunID, undo *cleanup) error {
	receivers := r.Nodes[:1]
	if r.plan != nil && slices.ContainsFunc(r.plan.Fragments, func(f *plan.Fragment) bool { return f.Move != plan.Gather && f.Move != plan.Result }) {
		receivers = r.Nodes
	}
	var group errgroup.Group
	var mu sync.Mutex
	for _, node := range receivers {
		group.Go(func() error {
			held, err := holdCall.Open(ctx, q.Mesh, node, id)
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				undo.add(held.Close)
			}
			return blame(node, err)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for _, t := range q.Tables {
		if open := q.Local[t.ID]; open != nil {
			rows, err := open(ctx)
			if err != nil {
				return err
			}
			_, err = q.deliver(ctx, deliverRequest{id, localInput(t)}, rows)
			rows.Close()
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// produceAll runs every fragment but the last, each as soon as its inputs are complete.
func (q *query) produceAll(ctx context.Context, r *route, id exchange.RunID) error {
	group, ctx := errgroup.WithContext(ctx)
	done := map[*plan.Fragment]chan struct{}{}
	fragments := r.plan.Fragments[:len(r.plan.Fragments)-1]
	for _, f := range fragments {
		done[f] = make(chan struct{})
	}
	for _, f := range fragments {
		group.Go(func() error {
			for _, in := range f.Inputs {
				select {
				case <-done[in]:
				case <-ctx.Done():
					return context.Cause(ctx)
				}
			}
			if err := q.produceOn(ctx, r, id, f); err != nil {
				return err
			}
			close(done[f])
			return nil
		})
	}
	return group.Wait()
}

func (r *route) nodesOf(f *plan.Fragment) []schema.NodeID {
	if f.AtHome {
		return r.Nodes[:1]
	}
	return r.Nodes
}

// produceOn runs a fragment on each of its nodes, and waits until its rows have arrived.
func (q *query) produceOn(ctx context.Context, r *route, id exchange.RunID, f *plan.Fragment) error {
	targets := r.Nodes
	if f.Move == plan.Gather {
		targets = r.Nodes[:1]
	}
	routing := r.routing(f)
	started := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	for _, node := range r.nodesOf(f) {
		req := produceRequest{
			Task: q.fragmentTask(r, id, node, f).forPeer(), Output: r.plan.output(f),
			Move: f.Move, Targets: targets, Routing: routing, Engine: duckdb.Version(),
		}
		group.Go(func() error {
			reply, err := produceCall.Do(ctx, q.Mesh, node, req)
			if reply.Unreachable != "" {
				return blame(reply.Unreachable, sqlerr.New(sqlerr.Unavailable, "node %s could not send it rows", q.nodeName(node)))
			}
			q.trace.add(f, reply, time.Since(started))
			return blame(node, err)
		})
	}
	return group.Wait()
}

// routing says how a fragment's rows are partitioned among the route's nodes.
func (r *route) routing(f *plan.Fragment) exchange.Routing {
	routing := exchange.Routing{Keys: f.Keys}
	if f.Layout == nil {
		return routing
	}
	routing.ByZone = make([]int, f.Layout.Zones)
	for i := range routing.ByZone {
		target := slices.Index(r.Nodes, r.Readers[*f.Layout][schema.Zone(i+1)])
		if target < 0 {
			// A row for a pruned zone matches nothing, but an outer join still needs it somewhere.
			target = i % len(r.Nodes)
		}
		routing.ByZone[i] = target
	}
	return routing
}
