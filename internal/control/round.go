package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/kv"
	"hyades/internal/cluster/rpc"
	"hyades/internal/replica"
)

const (
	roundInterval = 500 * time.Millisecond
	// idleInterval is the time between rounds while nothing changes and no copy is behind.
	idleInterval = 2 * time.Second
	pollTimeout  = 3 * time.Second
	// sweepInterval is the time between sweeps of old outcomes and counters.
	sweepInterval = 10 * time.Second
	// truncationsPerTxn keeps a transaction within etcd's limit on operations.
	truncationsPerTxn = 1000
)

// rounds is what the controller remembers from one round to the next.
type rounds struct {
	Config
	timeline  timeline
	gc        replica.GCBounds
	downSince map[schema.NodeID]time.Time
	balanced  balanceInputs
	// idle is the last round, if it left nothing to wait for.
	idle moment
	// swept is when outcomes were last swept, and how far.
	swept moment
}

// Run acts as the controller whenever this node leads, until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	r := rounds{Config: c.cfg, downSince: map[schema.NodeID]time.Time{}}
	for catalog.Sleep(ctx, roundInterval) == nil {
		now := moment{time.Now(), r.Catalog.Latest().Revision}
		// Every node keeps a timeline, so that a new leader need not start one.
		r.timeline.add(now, max(r.LogAge, catalog.OutcomeLife))
		if !r.State.Leading() {
			clear(r.downSince)
			continue
		}
		if now.revision == r.idle.revision && now.time.Sub(r.idle.time) < idleInterval {
			continue
		}
		if err := r.round(ctx); err != nil && ctx.Err() == nil {
			r.Log.Debug("the controller's round failed", "error", err)
		}
	}
}

func (r *rounds) round(ctx context.Context) error {
	s, err := r.Catalog.Current(ctx)
	if err != nil {
		return fmt.Errorf("take a snapshot: %w", err)
	}
	polls := poll(ctx, r.Mesh, s, r.gc)
	r.gc = replica.GCBounds{Watermark: nextGCWatermark(s, polls, r.gc.Watermark), VacuumLimits: vacuumLimits(s, polls)}
	now := time.Now()
	r.idle = moment{}
	if quiescent(s, polls) {
		r.idle = moment{now, s.Revision}
	}
	down := r.observeNodes(s, now)

	// Truncation rests on the placements as they were polled, so it goes before the moves.
	txns := r.truncate(s, polls, now)
	txns = append(txns, r.move(s, polls, down)...)
	txns = append(txns, r.cleanUp(s, polls, down))
	for _, txn := range txns {
		if _, err := r.Catalog.ApplyPastLimits(ctx, txn); err != nil {
			return fmt.Errorf("write the decisions of revision %d: %w", s.Revision, err)
		}
	}
	return errors.Join(r.changeMembership(ctx, s, polls, down), r.sweep(ctx, s))
}

// poll asks every live node how far it is, and tells it what it may remove.
func poll(ctx context.Context, mesh *rpc.Mesh, s *catalog.Snapshot, gc replica.GCBounds) polls {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	all := polls{}
	for _, answer := range replica.ProgressCall.DoAll(ctx, mesh, s.Nodes(), replica.Poll{Revision: s.Revision, GCBounds: gc}) {
		if answer.Err == nil {
			all.add(answer.Node.ID, answer.Reply)
		}
	}
	return all
}

// observeNodes notes which members are down, and returns for how long each has been.
func (r *rounds) observeNodes(s *catalog.Snapshot, now time.Time) downtimes {
	down := downtimes{}
	for _, n := range s.Nodes() {
		if n.Alive {
			delete(r.downSince, n.ID)
		} else {
			down[n.ID] = r.observeDown(n.ID, now)
		}
	}
	return down
}

func (r *rounds) observeDown(node schema.NodeID, now time.Time) time.Duration {
	if r.downSince[node].IsZero() {
		r.downSince[node] = now
	}
	return now.Sub(r.downSince[node])
}

func (r *rounds) truncate(s *catalog.Snapshot, polls polls, now time.Time) (txns []*catalog.Txn) {
	expired := r.timeline.revisionAt(now.Add(-r.LogAge))
	for some := range slices.Chunk(truncations(s, polls, expired), truncationsPerTxn) {
		txn := r.Catalog.Begin(s)
		for _, t := range some {
			txn.Truncate(t.table, t.through)
		}
		txns = append(txns, txn)
	}
	return txns
}

func (r *rounds) move(s *catalog.Snapshot, polls polls, down downtimes) (txns []*catalog.Txn) {
	members := membersWithLosses(s, down, r.ReplaceAfter)
	plan := planMoves(s, polls, members, r.balanced)
	r.balanced = plan.balanced
	for _, layout := range plan.unused {
		txn := r.Catalog.Begin(s)
		txn.DeletePlacement(layout)
		txns = append(txns, txn)
	}
	for _, change := range plan.changes {
		txn := r.Catalog.Begin(s)
		txn.RequireDefinitions() // a table may have left this placement for one of its own
		for _, member := range members {
			txn.RequireMember(member.ID) // one that has drained must get no new copy
		}
		txn.PutPlacement(change.layout, change.next)
		txns = append(txns, txn)
	}
	return txns
}

func (r *rounds) cleanUp(s *catalog.Snapshot, polls polls, down downtimes) *catalog.Txn {
	txn := r.Catalog.Begin(s)
	for _, node := range noLongerStale(s, polls) {
		txn.SetStale(node, false)
	}
	for _, commit := range abandonedIntents(s, down) {
		txn.DeleteIntent(commit)
	}
	return txn
}

func (r *rounds) changeMembership(ctx context.Context, s *catalog.Snapshot, polls polls, down downtimes) error {
	group := voters{members: slices.DeleteFunc(r.State.Members(), func(m kv.Member) bool { return m.Learner }), leader: r.State.Leader()}
	for _, voter := range group.members {
		id := schema.NodeID(voter.Name)
		if _, member := s.Node(id); !member {
			down[id] = r.observeDown(id, time.Now())
		}
	}
	change := nextMembershipChange(s, polls, group, down, r.ReplaceAfter)
	txn := r.Catalog.Begin(s)
	var err error
	switch change.action {
	case noChange:
	case transferLeadership:
		err = r.State.HandOver(ctx, change.voter.ID)
	case removeVoter:
		r.Log.Info("taking a node's vote", "peer", change.node.Name)
		err = r.State.RemoveMember(ctx, change.voter.ID)
	case removeNode:
		r.Log.Info("removing a node", "peer", change.node.Name)
		txn.RequireMember(change.node.ID)
		txn.RemoveNode(change.node.ID)
		_, err = r.Catalog.Apply(ctx, txn)
	case updateNode:
		txn.PutNode(change.node)
		_, err = r.Catalog.Apply(ctx, txn)
	}
	if err != nil {
		return fmt.Errorf("%s (node %s): %w", change.action, change.node.Name, err)
	}
	return nil
}

// sweep deletes the keys that no transaction can still need.
func (r *rounds) sweep(ctx context.Context, s *catalog.Snapshot) error {
	now := time.Now()
	if now.Sub(r.swept.time) < sweepInterval {
		return nil
	}
	r.swept.time = now
	if before := r.timeline.revisionAt(now.Add(-catalog.OutcomeLife)); before > r.swept.revision {
		if err := r.Catalog.Sweep(ctx, before); err != nil {
			return fmt.Errorf("sweep the outcomes before revision %d: %w", before, err)
		}
		r.swept.revision = before
	}
	txn := r.Catalog.Begin(s)
	txn.DeleteAbandonedCounters()
	if _, err := r.Catalog.Apply(ctx, txn); err != nil {
		return fmt.Errorf("delete the counters of dropped sequences: %w", err)
	}
	return nil
}
