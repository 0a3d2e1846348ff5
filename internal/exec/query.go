package exec

import (
	"context"
	"slices"
	"time"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/plan"
	"hyades/internal/replica"
)

// query is a request on its coordinator, with what has been learnt of it.
type query struct {
	*Executor
	Request
	user User
	// analyzed is the fast-path analysis, once it has been needed.
	analyzed *plan.Query
	// exported is the engine's plan, once it has been needed.
	exported *exportedPlan
	// wanted has the zones that pruning left. A table without a set may need any.
	wanted map[schema.RelationID]zoneSet
	// found has the rows that an index says are the only ones wanted of a table.
	found map[schema.RelationID]lookup
	// alternative is set once an index stands in for a table.
	alternative bool
	// trace is set for EXPLAIN ANALYZE.
	trace *trace
}

func (q *query) nodeName(id schema.NodeID) string {
	if node, ok := q.Catalog.Latest().Node(id); ok {
		return node.Name
	}
	return string(id)
}

func (q *query) run(ctx context.Context) (rows batch.Reader, err error) {
	err = q.retry(ctx, func(a *attempts) error {
		started := time.Now()
		r, err := q.with(q.Request).route(ctx, a)
		if err == nil {
			rows, err = r.query.attempt(ctx, r)
		}
		if err == nil {
			q.reportMissed(a, time.Since(started))
		}
		return err
	})
	return rows, err
}

// with returns a query that has learnt nothing yet, for the same client.
func (q *query) with(req Request) *query {
	wanted := map[schema.RelationID]zoneSet{}
	for id, zones := range req.Zones {
		wanted[id] = zoneSet{}.add(zones...)
	}
	return &query{
		Executor: q.Executor, Request: req, user: q.user, trace: q.trace,
		wanted: wanted, found: map[schema.RelationID]lookup{},
	}
}

// rows counts a table's rows, the transaction's own included.
func (req Request) rows(t *schema.Table) int64 {
	rows := req.Snapshot.Head(t.Generation).Rows
	if overlay := req.Overlays[t.Generation]; overlay != nil {
		rows += overlay.Rows()
	}
	return rows
}

// needs lists what the query reads of each stored table, and the live copies that are not being avoided.
func (q *query) needs(a *attempts) []plan.Need {
	latest := q.Catalog.Latest()
	if q.Snapshot.Dated {
		latest = q.Snapshot // in which no other node is alive
	}
	self, _ := latest.Node(q.Self)
	var needs []plan.Need
	for _, t := range q.Tables {
		if q.Local[t.ID] != nil {
			continue
		}
		lazy := self.Role == catalog.Async && t.Layout.Copies == schema.AllCopies && !a.avoid[q.Self] && q.Overlays[t.Generation] == nil &&
			q.Replica.Current(replica.Scan{Table: t, Head: q.Snapshot.Head(t.Generation).Revision})
		// Zones may have moved since the snapshot, and a copy can be read at any revision that it still has.
		then := q.Snapshot.Placement(t)
		now := then
		if current := latest.TableByGeneration(t.Generation); current != nil {
			now = latest.Placement(current)
		}
		need := plan.Need{Table: t, Rows: q.rows(t)}
		for _, entry := range then {
			if wanted := q.wanted[t.ID]; wanted != nil && !wanted[entry.Zone] {
				continue
			}
			ready := now.Ready(entry.Zone)
			if _, exists := now.Entry(entry.Zone); !exists {
				ready = then.Ready(entry.Zone) // the transaction brings it into being
			}
			var holders []schema.NodeID
			if lazy {
				holders = append(holders, q.Self)
			}
			for _, node := range ready {
				if !a.avoid[node] && (node == q.Self || latest.Alive(node)) {
					holders = append(holders, node)
				}
			}
			need.Zones = append(need.Zones, entry.Zone)
			need.Holders = append(need.Holders, holders)
		}
		needs = append(needs, need)
	}
	return needs
}

// analysis returns what the query's tree says of its tables, with no call to an engine.
func (q *query) analysis() *plan.Query {
	if q.analyzed == nil {
		q.analyzed = plan.Analyze(q.statement())
	}
	return q.analyzed
}

// export reads the engine's plan for the query and prunes its zones, once.
func (q *query) export(ctx context.Context) (err error) {
	if q.exported != nil {
		return nil
	}
	q.exported, err = q.planner.export(ctx, q.Request, q.servedBy)
	if err != nil {
		return q.logEngineError(err)
	}
	q.prune(ctx, q.exported.Query)
	return nil
}

// servedBy reports whether the query loses no pruning and no look-up in an index by a generic plan.
func (q *query) servedBy(generic *plan.Query) bool {
	return !slices.ContainsFunc(q.Tables, func(t *schema.Table) bool {
		return slices.ContainsFunc(append(q.indexes(t), t), func(by *schema.Table) bool { return !generic.Serves(t, by) })
	})
}
