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
	"hyades/internal/query/parse"
	"hyades/internal/query/plan"
	"hyades/internal/replica"
	"hyades/internal/storage/duckdb"
)

// heldBack is how much of another node's result arrives before the first row
// is handed on. Until then the node's failure can still be mended.
const heldBack = 4 << 20

// task returns what a node runs for some SQL over the given tables.
func (q *query) task(r *route, node schema.NodeID, text parse.Template, tables []*schema.Table) task {
	t := task{SQL: text, TimeZone: q.TimeZone, Weight: r.weight, User: q.user, Restartable: r.restartable, Only: map[schema.RelationID]string{}}
	for _, table := range tables {
		if found, ok := q.found[table.ID]; ok {
			t.Only[table.ID] = found.condition
		}
		i := slices.IndexFunc(r.needs, func(n plan.Need) bool { return n.Table.ID == table.ID })
		if i >= 0 && r.needs[i].Rows > lightRows {
			t.Large = append(t.Large, table.ID)
		}
		if i < 0 {
			t.Inputs = append(t.Inputs, localParcel(table))
		} else if zones := r.Zones(r.needs[i], node); len(zones) == 0 {
			t.Empty = append(t.Empty, table)
		} else {
			if len(zones) == table.Layout.Zones {
				zones = nil // all, with no filter
			}
			t.Scans = append(t.Scans, replica.Scan{Table: table, Head: q.Snapshot.Head(table.Generation).Revision, BornAfter: q.BornAfter, Zones: zones, Overlay: q.Overlays[table.Generation], Dated: q.Snapshot.Dated})
		}
	}
	return t
}

func localParcel(t *schema.Table) parcel {
	return parcel{t.ID.Hole(), storedColumns(t)[:len(t.Columns)]}
}

func (q *query) fragmentTask(r *route, id runID, node schema.NodeID, f *plan.Fragment) task {
	t := q.task(r, node, f.SQL, f.Tables)
	t.Run = id
	for _, in := range f.Inputs {
		t.Inputs = append(t.Inputs, parcel{in.Hole(), r.plan.columns[in]})
	}
	return t
}

func (r *route) kind(self schema.NodeID) string {
	switch {
	case r.plan == nil && r.home() == self:
		return "local"
	case r.plan == nil:
		return "forwarded"
	case r.plan.Fallback != "":
		return "gathered"
	}
	return "split"
}

// follow makes one attempt, up to the point where its rows can be handed on.
func (q *query) follow(ctx context.Context, r *route) (batch.Reader, error) {
	q.metrics.queries.WithLabelValues(r.kind(q.Self)).Inc()
	q.trace.begin(r)
	if r.streamsByZone() {
		return q.scanByZone(ctx, r)
	}
	var undo cleanup
	var last task
	if r.plan == nil {
		last = q.task(r, r.home(), parse.Template(q.SQL.Encode()), q.Tables)
	}
	if r.plan != nil || last.Inputs != nil {
		last.Run = newRunID()
		if err := q.openMailrooms(ctx, r, last.Run, &undo); err != nil {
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
	return undo.with(&lastChance{rows}, nil)
}

// openMailrooms opens one on each node that will be sent rows, and fills this node's with the system tables.
func (q *query) openMailrooms(ctx context.Context, r *route, id runID, undo *cleanup) error {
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
			_, err = q.deliver(ctx, delivery{id, localParcel(t)}, rows)
			rows.Close()
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// produceAll runs every fragment but the last, each as soon as its inputs are complete.
func (q *query) produceAll(ctx context.Context, r *route, id runID) error {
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

func (q *query) produceOn(ctx context.Context, r *route, id runID, f *plan.Fragment) error {
	o := order{Output: parcel{f.Hole(), r.plan.columns[f]}, Move: f.Move, Targets: r.Nodes, Routing: routing{Keys: f.Keys}, Engine: duckdb.Version()}
	if f.Move == plan.Gather {
		o.Targets = r.Nodes[:1]
	}
	if f.Layout != nil {
		o.Routing.ByZone = make([]int, f.Layout.Zones)
		for i := range o.Routing.ByZone {
			// A row for a pruned zone matches nothing, but an outer join still needs it somewhere.
			o.Routing.ByZone[i] = slices.Index(r.Nodes, r.Readers[*f.Layout][schema.Zone(i+1)])
			if o.Routing.ByZone[i] < 0 {
				o.Routing.ByZone[i] = i % len(r.Nodes)
			}
		}
	}
	started := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	for _, node := range r.nodesOf(f) {
		o := o
		o.Task = q.fragmentTask(r, id, node, f)
		group.Go(func() error {
			done, err := produceCall.Do(ctx, q.Mesh, node, o)
			if done.Unreachable != "" {
				return blame(done.Unreachable, sqlerr.New(sqlerr.Unavailable, "node %s could not send it rows", q.nodeName(node)))
			}
			q.trace.add(f, done, time.Since(started))
			return blame(node, err)
		})
	}
	return group.Wait()
}
