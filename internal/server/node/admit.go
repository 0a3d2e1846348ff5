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

// learnerPatience is how long a joining voter may keep the next one waiting.
const learnerPatience = 30 * time.Second

// doorman admits nodes to the cluster, one at a time.
type doorman struct {
	cluster string
	state   *etcd.Store
	catalog *catalog.Catalog
	busy    chan struct{}

	// The learner that was last in the way, and since when.
	learner uint64
	since   time.Time
}

func (n *node) openDoor() {
	d := &doorman{cluster: n.id.Cluster, state: n.state, catalog: n.catalog, busy: make(chan struct{}, 1)}
	helloCall.Handle(n.mesh, func(context.Context, struct{}) (string, error) { return d.cluster, nil })
	leaderCall.Handle(n.mesh, func(context.Context, struct{}) (schema.NodeID, error) { return schema.NodeID(d.state.Leader()), nil })
	joinCall.Handle(n.mesh, d.admit)
	seatCall.Handle(n.mesh, func(ctx context.Context, id schema.NodeID) (others []kv.Member, err error) {
		err = d.alone(ctx, func(s *catalog.Snapshot) (err error) {
			if node, member := s.Node(id); member && node.Draining == "" && d.state.Embedded() {
				others, err = d.seat(ctx, node)
			}
			return err
		})
		return others, err
	})
}

// alone runs work at a fresh snapshot, while no other node is at the door.
func (d *doorman) alone(ctx context.Context, work func(*catalog.Snapshot) error) error {
	select {
	case d.busy <- struct{}{}:
		defer func() { <-d.busy }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	s, err := d.catalog.Current(ctx)
	if err != nil {
		return err
	}
	return work(s)
}

func (d *doorman) admit(ctx context.Context, joiner catalog.Node) (answer admission, err error) {
	if !d.state.Embedded() {
		return admission{Voters: voters(d.catalog.Latest())}, nil
	}
	err = d.alone(ctx, func(s *catalog.Snapshot) (err error) {
		if !joiner.Reads(s.Format) {
			// This is the code after which a joiner of any release stops trying.
			return sqlerr.New(sqlerr.DuplicateObject, "the cluster has format %d, which this node's release cannot read: upgrade this node", s.Format)
		}
		if err := d.makeWay(ctx, s, joiner); err != nil {
			return err
		}
		answer = (admission{Cluster: d.cluster, Voters: voters(d.catalog.Latest())})
		if joiner.Role == catalog.Sync {
			answer.Others, err = d.seat(ctx, joiner)
		}
		return err
	})
	return answer, err
}

// makeWay removes the dead member whose name a joiner has, and refuses any other clash.
func (d *doorman) makeWay(ctx context.Context, s *catalog.Snapshot, joiner catalog.Node) error {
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
	wait, cancel := context.WithTimeoutCause(ctx, catalog.Patience, sqlerr.New(sqlerr.DuplicateObject, "a live node is already named %s: choose another --name", old.Name))
	defer cancel()
	if _, err := d.catalog.Await(wait, func(s *catalog.Snapshot) bool { return !s.Alive(old.ID) }); err != nil {
		return err
	}
	for _, m := range d.state.Members() {
		if m.Name == string(old.ID) {
			if err := d.state.RemoveMember(ctx, m.ID); err != nil {
				return err
			}
		}
	}
	txn := d.catalog.Begin(s)
	txn.RemoveNode(old.ID)
	_, err := d.catalog.Apply(ctx, txn)
	return err
}

// seat makes a joiner one of etcd's learners, if there is room, and returns the other members.
func (d *doorman) seat(ctx context.Context, joiner catalog.Node) ([]kv.Member, error) {
	address := joiner.Address.Raft()
	for _, m := range d.state.Members() {
		if !m.Learner {
			continue
		}
		if m.ID != d.learner {
			d.learner, d.since = m.ID, time.Now()
		}
		if m.Address != address && time.Since(d.since) < learnerPatience {
			return nil, sqlerr.New(sqlerr.Unavailable, "another node is joining")
		}
		if err := d.state.RemoveMember(ctx, m.ID); err != nil {
			return nil, err
		}
	}
	if len(d.state.Members()) >= kv.MaxVoters {
		return nil, nil
	}
	if err := d.state.AddLearner(ctx, address); err != nil {
		return nil, sqlerr.New(sqlerr.Unavailable, "%v", err)
	}
	return slices.DeleteFunc(d.state.Members(), func(m kv.Member) bool { return m.Address == address }), nil
}
