package node

import (
	"context"
	"slices"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/kv"
	"hyades/internal/cluster/kv/etcd"
)

// learnerTimeout is how long a joining voter may keep the next one waiting.
const learnerTimeout = 30 * time.Second

// joinHandler admits nodes to the cluster, one at a time.
type joinHandler struct {
	cluster string
	state   *etcd.Store
	catalog *catalog.Catalog
	// busy is a lock that a caller can stop waiting for. It guards learner and since.
	busy chan struct{}

	// The learner that was last in the way, and since when.
	learner uint64
	since   time.Time
}

// handleJoins has this node answer the calls of those that are joining, or that ask for a vote.
func (n *node) handleJoins() {
	h := &joinHandler{cluster: n.id.Cluster, state: n.state, catalog: n.catalog, busy: make(chan struct{}, 1)}
	helloCall.Handle(n.mesh, func(context.Context, struct{}) (string, error) { return h.cluster, nil })
	leaderCall.Handle(n.mesh, func(context.Context, struct{}) (schema.NodeID, error) { return schema.NodeID(h.state.Leader()), nil })
	joinCall.Handle(n.mesh, h.admit)
	addVoterCall.Handle(n.mesh, func(ctx context.Context, id schema.NodeID) (others []kv.Member, err error) {
		err = h.exclusively(ctx, func(s *catalog.Snapshot) (err error) {
			if node, member := s.Node(id); member && node.Draining == "" && h.state.Embedded() {
				others, err = h.addLearner(ctx, node)
			}
			return err
		})
		return others, err
	})
}

// exclusively runs work at a fresh snapshot, while no other node is being admitted.
func (h *joinHandler) exclusively(ctx context.Context, work func(*catalog.Snapshot) error) error {
	select {
	case h.busy <- struct{}{}:
		defer func() { <-h.busy }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	s, err := h.catalog.Current(ctx)
	if err != nil {
		return err
	}
	return work(s)
}

// admit answers a node that asks to join. One that does not vote can only say who does.
func (h *joinHandler) admit(ctx context.Context, joiner catalog.Node) (answer joinReply, err error) {
	if !h.state.Embedded() {
		return joinReply{Voters: voters(h.catalog.Latest())}, nil
	}
	err = h.exclusively(ctx, func(s *catalog.Snapshot) (err error) {
		if !joiner.Reads(s.Format) {
			// This is the code after which a joiner of any release stops trying.
			return sqlerr.New(sqlerr.DuplicateObject, "the cluster has format %d, which this node's release cannot read: upgrade this node", s.Format)
		}
		if err := h.removeNamesake(ctx, s, joiner); err != nil {
			return err
		}
		answer = joinReply{Cluster: h.cluster, Voters: voters(h.catalog.Latest())}
		if joiner.Role == catalog.Sync {
			answer.Others, err = h.addLearner(ctx, joiner)
		}
		return err
	})
	return answer, err
}

// removeNamesake removes the dead member whose name a joiner has, and refuses any other clash.
func (h *joinHandler) removeNamesake(ctx context.Context, s *catalog.Snapshot, joiner catalog.Node) error {
	nodes := s.Nodes()
	if i := slices.IndexFunc(nodes, func(n catalog.Node) bool { return n.Address == joiner.Address && n.Name != joiner.Name }); i >= 0 {
		return sqlerr.New(sqlerr.DuplicateObject, "address %s belongs to node %s: to replace that node, join with its --name", joiner.Address, nodes[i].Name)
	}
	i := slices.IndexFunc(nodes, func(n catalog.Node) bool { return n.Name == joiner.Name })
	if i < 0 {
		return nil
	}
	old := nodes[i]
	// A node that has just died holds its lease for a few seconds more.
	wait, cancel := context.WithTimeoutCause(ctx, catalog.QuorumTimeout, sqlerr.New(sqlerr.DuplicateObject, "a live node is already named %s: choose another --name", old.Name))
	defer cancel()
	if _, err := h.catalog.Await(wait, func(s *catalog.Snapshot) bool { return !s.Alive(old.ID) }); err != nil {
		return err
	}
	for _, m := range h.state.Members() {
		if m.Name == string(old.ID) {
			if err := h.state.RemoveMember(ctx, m.ID); err != nil {
				return err
			}
		}
	}
	txn := h.catalog.Begin(s)
	txn.RemoveNode(old.ID)
	_, err := h.catalog.Apply(ctx, txn)
	return err
}

// addLearner makes a joiner one of etcd's learners, if there is room, and returns the other members.
func (h *joinHandler) addLearner(ctx context.Context, joiner catalog.Node) ([]kv.Member, error) {
	address := joiner.Address.Raft()
	for _, m := range h.state.Members() {
		if !m.Learner {
			continue
		}
		if m.ID != h.learner {
			h.learner, h.since = m.ID, time.Now()
		}
		if m.Address != address && time.Since(h.since) < learnerTimeout {
			return nil, sqlerr.New(sqlerr.Unavailable, "another node is joining")
		}
		if err := h.state.RemoveMember(ctx, m.ID); err != nil {
			return nil, err
		}
	}
	if len(h.state.Members()) >= kv.MaxVoters {
		return nil, nil
	}
	if err := h.state.AddLearner(ctx, address); err != nil {
		return nil, sqlerr.New(sqlerr.Unavailable, "%v", err)
	}
	return slices.DeleteFunc(h.state.Members(), func(m kv.Member) bool { return m.Address == address }), nil
}
