package exec

import (
	"context"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"

	"hyades/internal/base/schema"
	"hyades/internal/exec/admission"
	"hyades/internal/exec/cache"
	"hyades/internal/query/plan"
	"hyades/internal/replica"
)

const (
	// lightRows is the most that the tables of a light query have together.
	lightRows = 100_000
	// shareRows is the size from which a scan is worth sharing with idle copies.
	shareRows = 1 << 20
)

// route is the decision of where one attempt runs.
type route struct {
	// query is the request as it runs, perhaps with an index in place of a table.
	query *query
	needs []plan.Need
	plan.Assignment
	// plan is nil when the home node runs the query whole.
	plan   *typedPlan
	weight admission.Weight
	// summarized is set if the query has been rewritten to read rollups.
	summarized []summarized
	// restartable is set if the attempt is one of retry's, has no effects, and has not been demoted.
	restartable bool
	// filters are for the copies that are read, which may sort their rows to suit them.
	filters []replica.Filters
}

func (r *route) home() schema.NodeID { return r.Nodes[0] }

func (q *query) wholeOn(node schema.NodeID, needs []plan.Need, a *attempts) *route {
	r := &route{query: q, needs: needs, Assignment: plan.Assignment{Nodes: []schema.NodeID{node}}, restartable: !a.demoted && !a.hasEffects}
	var rows int64
	for _, n := range needs {
		if _, few := q.found[n.Table.ID]; !few {
			rows += n.Rows
		}
	}
	if a.exclusive {
		r.weight = admission.Exclusive
	} else if rows > lightRows || a.demoted {
		r.weight = admission.Heavy
	}
	return r
}

// ableAlone lists the nodes that could run the query whole, this one first.
func (q *query) ableAlone(needs []plan.Need) []schema.NodeID {
	var nodes []schema.NodeID
	if plan.HoldsAll(needs, q.Self) {
		nodes = append(nodes, q.Self)
	}
	if q.readsLocal() {
		return nodes
	}
	others := slices.DeleteFunc(plan.Holders(needs), func(id schema.NodeID) bool { return id == q.Self || !plan.HoldsAll(needs, id) })
	rand.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
	return append(nodes, others...)
}

// route decides where an attempt runs. It learns no more of the query than it takes to find
// a node that can run it whole: nothing, or what its tree shows, or else the engine's plan.
func (q *query) route(ctx context.Context, a *attempts) (*route, error) {
	needs := q.needs(a)
	if r := q.byRollups(ctx, a, needs); r != nil {
		return r, nil
	}
	able := q.ableAlone(needs)
	// Pruning may also bring here a query that only another node could run.
	if len(able) == 0 || able[0] != q.Self && slices.Contains(plan.Holders(needs), q.Self) {
		byIndex, err := q.narrowToOneNode(ctx, a)
		if byIndex != nil || err != nil {
			return byIndex, err
		}
		needs = q.needs(a)
		able = q.ableAlone(needs)
	}
	if len(able) == 0 {
		return q.distribute(ctx, a, needs)
	}
	r := q.wholeOn(able[0], needs, a)
	if r.weight != admission.Heavy || len(able) == 1 || able[0] != q.Self || q.readsLocal() {
		return r, nil
	}
	return q.balance(ctx, r, able[1:])
}

// narrowToOneNode prunes the query's zones and probes its indexes until one node has all that is
// left, or nothing more is to be learnt. It returns a route only if a covering index gives one.
func (q *query) narrowToOneNode(ctx context.Context, a *attempts) (*route, error) {
	fits := func() bool { return len(q.ableAlone(q.needs(a))) > 0 }
	known := q.analysis()
	q.prune(ctx, known)
	for !fits() {
		if r := q.lookUp(ctx, a, known); r != nil {
			return r, nil
		}
		if fits() || q.exported != nil {
			break
		}
		if err := q.export(ctx); err != nil {
			return nil, err
		}
		known = q.exported.Query
	}
	return nil, nil
}

// distribute plans a query that no node can run whole.
func (q *query) distribute(ctx context.Context, a *attempts, needs []plan.Need) (*route, error) {
	if err := q.export(ctx); err != nil { // done already, unless a node has died this moment
		return nil, err
	}
	if err := plan.Missing(needs); err != nil {
		return nil, noCopy{err}
	}
	// Each node repeats a fragment's planning and its work on replicated tables, which is all that one on the same cores adds.
	others := slices.DeleteFunc(plan.Holders(needs), func(id schema.NodeID) bool { return id == q.Self })
	r, err := q.split(ctx, q.wholeOn(q.Self, plan.Fewest(needs, q.peers.onSameCores(ctx, others)), a))
	if err != nil {
		return nil, err
	}
	return q.cheaperByIndex(ctx, a, r), nil
}

// balance decides for a heavy query that this node and others could each run
// whole. It stays here unless idle copies can share it, or this node is the busier.
func (q *query) balance(ctx context.Context, here *route, others []schema.NodeID) (*route, error) {
	load := q.admission.Load()
	large := slices.ContainsFunc(here.needs, func(n plan.Need) bool { return n.Rows >= shareRows })
	if load == 0 && !large {
		return here, nil
	}
	slices.Sort(others)
	spare := q.peers.spare(ctx, others)
	idle, best := []schema.NodeID{q.Self}, q.Self
	least := float64(load) / float64(q.Threads)
	for _, node := range others {
		s, ok := spare[node]
		if ok && s.Load == 0 {
			idle = append(idle, node)
		}
		// Half a query stands for the cost of forwarding.
		if busy := (float64(s.Load) + 0.5) / float64(s.Threads); ok && busy < least {
			best, least = node, busy
		}
	}
	if best != q.Self {
		q.peers.sent(best)
		here.Nodes[0] = best
	}
	if load > 0 || len(idle) == 1 {
		return here, nil
	}
	shared, err := q.divide(ctx, here, func(id schema.NodeID) bool { return slices.Contains(idle, id) })
	if err != nil || !worthSharing(shared) {
		return here, err
	}
	return shared, nil
}

// worthSharing reports whether a plan reads many rows and moves few.
func worthSharing(r *route) bool {
	if r.plan.Fallback != nil || len(r.Nodes) < 2 || r.plan.Scanned < shareRows/16 {
		return false
	}
	moved := 0.0
	for _, f := range r.plan.Fragments {
		if f.Move != plan.Result && f.Move != plan.Materialize {
			moved += f.Rows
		}
	}
	return moved < r.plan.Scanned/8
}

// divide plans a query that could run whole, with its largest table and those placed like it shared out.
func (q *query) divide(ctx context.Context, whole *route, among func(schema.NodeID) bool) (*route, error) {
	if err := q.export(ctx); err != nil {
		return nil, err
	}
	largest := slices.MaxFunc(whole.needs, func(a, b plan.Need) int { return int(a.Rows - b.Rows) }).Table
	r := &route{query: q, weight: whole.weight, restartable: whole.restartable}
	for _, n := range whole.needs {
		wanted := q.wanted[n.Table.ID]
		n = n.Only(func(z schema.Zone) bool { return wanted == nil || wanted[z] }, among)
		n.Divide = n.Table == largest || n.Table.HashKey != nil && largest.HashKey != nil && n.Table.Layout == largest.Layout
		r.needs = append(r.needs, n)
	}
	return q.split(ctx, r)
}

// split assigns a route's zones and finds the plan for that assignment.
func (q *query) split(ctx context.Context, r *route) (_ *route, err error) {
	r.Assignment, err = plan.Assign(r.needs, q.Self, q.readsLocal() || len(plan.Holders(r.needs)) == 0)
	if err != nil {
		return nil, noCopy{err}
	}
	env := plan.Env{Nodes: len(r.Nodes), Tables: map[schema.RelationID]plan.Source{}}
	shape := fmt.Append(nil, env.Nodes)
	for _, t := range q.Tables {
		source := plan.Source{Distribution: r.Distributions[t.ID], Rows: q.rows(t)}
		if q.Local[t.ID] != nil {
			source = plan.Source{Distribution: plan.Singleton, Rows: localRows}
		}
		env.Tables[t.ID] = source
		shape = fmt.Append(shape, " ", source.Distribution, magnitude(source.Rows))
	}
	key := cache.KeyOf(string(q.exported.key[:]), string(shape))
	var found bool
	r.plan, found = q.planner.split.Get(key)
	if found {
		return r, nil
	}
	for _, n := range r.needs {
		source := env.Tables[n.Table.ID]
		source.Distinct = q.distinctValues(ctx, r, n)
		env.Tables[n.Table.ID] = source
	}
	r.plan, err = q.planner.typed(ctx, q.Request, q.exported.Query, env)
	if err != nil {
		return nil, q.logEngineError(err)
	}
	q.planner.split.Put(key, r.plan, r.plan.size())
	return r, nil
}

// localRows is the size assumed for a system table.
const localRows = 100

// magnitude changes when a table has doubled or halved, which is when its plans are made again.
func magnitude(rows int64) int { return bits.Len64(uint64(max(rows, 0))) }
