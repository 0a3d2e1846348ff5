package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"hyades/internal/base/retry"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/kv"
	"hyades/internal/cluster/rpc"
	"hyades/internal/cluster/rpc/flight"
)

// A node joins in these steps, and its identity file records how far it has come.
//
//  1. It calls a seed, which needs only the cluster secret. A voter checks its name, address and format and, if it is a
//     sync node and there is room, adds it to etcd as a learner. Any other node answers with the voters' addresses.
//  2. It starts its etcd member, or else a client of the voters. A learner counts for no quorum, so a crash here is harmless:
//     the node starts again with an empty member, and the voter removes the learner that has gone silent.
//  3. Once its member has reached the cluster it saves that it is admitted, and only then is promoted to a voter.
//     From here on it never starts with an empty member, since a voter that has forgotten its votes breaks Raft.
//  4. It registers in the catalog under a new epoch, and takes a lease. It does this step at every start.
//
// A sync node without a vote later takes a free one by steps 1 to 3, while it serves: see becomeVoter.

var (
	helloCall  = rpc.Call[struct{}, string](flight.StrangerPrefix + "hello") // returns the cluster's id
	joinCall   = rpc.Call[catalog.Node, joinReply](flight.StrangerPrefix + "admit")
	leaderCall = rpc.Call[struct{}, schema.NodeID]("node.leader")
)

// joinReply is a member's answer to a node that asks to join.
type joinReply struct {
	// Cluster is empty if the member does not vote, and so cannot admit anyone.
	Cluster string
	Voters  []schema.Address
	// Others lists the rest of etcd's members, if the node is to be one.
	Others []kv.Member
}

const (
	joinTimeout       = time.Minute
	joinRetryInterval = 200 * time.Millisecond
	helloTimeout      = time.Second
)

// findCluster settles which cluster this node belongs to: the one in its
// directory, the one at --join, or a new one.
func (n *node) findCluster(ctx context.Context) (err error) {
	o := n.id.Options
	if n.id.Admitted {
		return n.checkSeeds(ctx)
	}
	if n.id.Node == "" {
		n.id.Node = schema.NodeID(strings.ToLower(rand.Text()[:16]))
	}
	// What an interrupted join left is no use, since the cluster forgets a learner that goes silent.
	if err := os.RemoveAll(n.dir.path(etcdDir)); err != nil {
		return err
	}
	if len(o.Join) > 0 {
		return n.join(ctx)
	}
	if o.Role != catalog.Sync {
		return errors.New("an async node cannot found a cluster: add --join")
	}
	n.id.Cluster, n.id.Admitted, n.id.Voter = strings.ToLower(rand.Text()), true, true
	n.id.Founding, err = n.firstUser()
	return err
}

// seeds lists the addresses in --join other than this node's own, which one list for all nodes includes.
func (n *node) seeds(addresses []schema.Address) []schema.Address {
	o := n.id.Options
	return slices.DeleteFunc(slices.Clone(addresses), func(a schema.Address) bool { return a == o.address() || a == o.Listen })
}

// checkSeeds refuses to start if the --join just given names a node of another cluster.
func (n *node) checkSeeds(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	for _, seed := range n.seeds(n.cfg.Options.Join) {
		cluster, err := flight.AsStranger(ctx, helloCall, n.peers, seed, struct{}{})
		if err == nil && cluster != n.id.Cluster || err != nil && flight.WrongSecret(err) {
			return fmt.Errorf("data directory %s belongs to another cluster than the node at %s: join with an empty directory", n.dir.root, seed)
		}
	}
	return nil
}

func (n *node) join(ctx context.Context) error {
	seeds := n.seeds(n.id.Options.Join)
	if len(seeds) == 0 {
		return errors.New("--join names only this node: leave it out to found a cluster")
	}
	var lastReason string
	tries, start := 0, time.Now()
	return retry.Policy{Pause: joinRetryInterval}.Do(ctx, func() error {
		seed := seeds[tries%len(seeds)]
		tries++
		call, cancel := context.WithTimeout(ctx, 2*catalog.QuorumTimeout)
		answer, err := flight.AsStranger(call, joinCall, n.peers, seed, n.describe())
		cancel()
		switch {
		case err == nil && answer.Cluster != "":
			n.id.Cluster, n.id.Voters, n.id.others = answer.Cluster, answer.Voters, answer.Others
			n.id.Voter = len(answer.Others) > 0
			n.id.Admitted = !n.id.Voter
			return nil
		case err == nil && len(answer.Voters) > 0:
			seeds, err = answer.Voters, errors.New("it does not vote, so its voters are asked")
		case err == nil:
			err = errors.New("it has not joined yet")
		case flight.WrongSecret(err):
			return fmt.Errorf("cannot join %s: HYADES_CLUSTER_SECRET is not that cluster's secret", seed)
		case sqlerr.Is(err, sqlerr.DuplicateObject) || flight.Incompatible(err):
			return fmt.Errorf("cannot join %s: %w", seed, err)
		}
		if time.Since(start) > joinTimeout {
			return fmt.Errorf("cannot join %s after trying for %v: %w", seed, joinTimeout, err)
		}
		if reason := err.Error(); reason != lastReason && tries > len(seeds)*5 {
			n.log.Info("waiting to join", "seed", seed.String(), "reason", reason)
			lastReason = reason
		}
		return retry.Again(err)
	})
}

// describe returns this node as the catalog records it.
func (n *node) describe() catalog.Node {
	o := n.id.Options
	return catalog.Node{
		ID: n.id.Node, Name: o.Name, Role: o.Role, Address: o.address(), Voter: n.id.Voter, Rack: o.Rack,
		Version: n.cfg.Version, Format: catalog.Format, Memory: n.memory,
	}
}

// register takes this node from a running etcd member or client to a registered
// node, waiting for a quorum for as long as that takes.
func (n *node) register(ctx context.Context) error {
	start, warned := time.Now(), false
	return retry.Policy{Pause: joinRetryInterval / 4}.Do(ctx, func() error {
		err := n.tryRegister(ctx)
		switch {
		case errors.Is(err, catalog.ErrNotMember):
			return errRemoved
		case errors.Is(err, catalog.ErrLastSync):
			n.id.Options = n.saved // a refused start's flags are not remembered
			return errors.Join(err, n.dir.saveIdentity(n.id))
		case err == nil || errors.Is(err, catalog.ErrNameTaken):
			return err
		}
		if !warned && time.Since(start) > catalog.QuorumTimeout {
			n.log.Warn("waiting for a majority of the voting nodes", "reason", err)
			warned = true
		}
		return retry.Again(err)
	})
}

func (n *node) tryRegister(ctx context.Context) error {
	if n.id.Voter && !n.id.Admitted {
		if !n.state.Reached() {
			return errors.New("the consensus member has not reached the cluster")
		}
		// Saved first, because a voter that started afresh would break the quorum.
		if err := n.updateIdentity(func(id *identity) { id.Admitted = true }); err != nil {
			return err
		}
	}
	if n.id.Voter {
		if err := n.state.Promote(ctx, n.id.Options.address().Raft()); err != nil {
			return err
		}
	}
	if n.id.Founding != nil {
		if err := n.catalog.Bootstrap(ctx, n.id.Cluster, *n.id.Founding); err != nil {
			return err
		}
		n.id.Founding = nil
		if err := n.dir.saveIdentity(n.id); err != nil {
			return err
		}
	}
	if err := n.catalog.Register(ctx, n.describe(), n.id.Registered); err != nil || n.id.Registered {
		return err
	}
	n.id.Registered = true
	return n.dir.saveIdentity(n.id)
}
