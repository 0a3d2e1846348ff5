package node

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"hyades/internal/base/certs"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/kv"
	"hyades/internal/cluster/kv/etcd"
	"hyades/internal/cluster/rpc"
)

// addVoterCall asks a voter to make a member of the cluster one of etcd's learners. It returns the other members, or none if there is no room.
var addVoterCall = rpc.Call[schema.NodeID, []kv.Member]("node.seat")

// voteRetryInterval is how often a sync node without a vote asks for one, while there are too few voters.
const voteRetryInterval = time.Second

var (
	errRemoved = errors.New("this node has been removed from its cluster: to join again, use an empty data directory")
	// These make the node start over in the same process.
	errVoteRemoved = errors.New("this node no longer votes")
	errNewRole     = errors.New("this node has handed its zones over, and becomes async")
)

func voters(s *catalog.Snapshot) (addresses []schema.Address) {
	for _, node := range s.Nodes() {
		if node.Voter {
			addresses = append(addresses, node.Address)
		}
	}
	return addresses
}

func endpoints(addresses []schema.Address) []string { return lists.Map(addresses, schema.Address.Peer) }

// followCluster logs nodes as they come and go, remembers where the voters are, finishes an upgrade, and takes a vote that is free.
func (n *node) followCluster(ctx context.Context) error {
	var asked time.Time
	for before := n.catalog.Latest(); ; {
		s, changed := n.catalog.Watch()
		n.logLiveness(before, s)
		me, member := s.Node(n.id.Node)
		if !member {
			return errRemoved
		}
		if err := n.saveMembership(voters(s), me.Role); err != nil {
			return err
		}
		var again <-chan time.Time
		if err := n.catalog.FinishUpgrade(ctx, n.id.Node, n.memory); err != nil {
			n.log.Debug("the cluster's format could not be raised", "error", err)
			again = time.After(voteRetryInterval)
		}
		if !me.Voter && me.Role == catalog.Sync && me.Draining == "" && len(n.id.Voters) < kv.MaxVoters {
			again = time.After(voteRetryInterval)
			if time.Since(asked) >= voteRetryInterval {
				if err := n.becomeVoter(ctx, s); err != nil {
					n.log.Debug("this node could not become a voter", "error", err)
				}
				asked = time.Now()
			}
		}
		before = s
		select {
		case <-changed:
		case <-again:
		case <-ctx.Done():
			return nil
		}
	}
}

func (n *node) logLiveness(before, s *catalog.Snapshot) {
	for _, node := range s.Nodes() {
		switch {
		case node.ID == n.id.Node || node.Alive == before.Alive(node.ID):
		case node.Alive:
			n.log.Info("a node is up", "peer", node.Name)
		default:
			n.log.Info("a node is down", "peer", node.Name)
		}
	}
}

// saveMembership records where the voters are, for the next start, and this node's role. It returns errNewRole if that has changed.
func (n *node) saveMembership(addresses []schema.Address, role catalog.Role) error {
	newRole := role != n.id.Role
	if !newRole && (len(addresses) == 0 || slices.Equal(addresses, n.id.Voters)) {
		return nil
	}
	n.id.Voters, n.id.Role = addresses, role
	n.state.SetEndpoints(endpoints(addresses))
	err := n.dir.saveIdentity(n.id)
	if newRole {
		return errors.Join(err, errNewRole)
	}
	if err != nil {
		n.log.Warn("cannot note where the voters are", "error", err)
	}
	return nil
}

// becomeVoter takes this node one step towards being a voter, while it goes on serving.
func (n *node) becomeVoter(ctx context.Context, s *catalog.Snapshot) error {
	if !n.state.Embedded() {
		nodes := s.Nodes()
		i := slices.IndexFunc(nodes, func(node catalog.Node) bool { return node.Voter && node.Alive })
		if i < 0 {
			return catalog.ErrNoQuorum
		}
		others, err := addVoterCall.Do(ctx, n.mesh, nodes[i].ID, n.id.Node)
		if len(others) == 0 {
			return err
		}
		if err := os.RemoveAll(n.dir.path(etcdDir)); err != nil {
			return err
		}
		return n.state.Embed(n.memberConfig(others))
	}
	if !n.id.Voter && n.state.Reached() {
		// Saved first, because a voter that came back without its member would break the quorum.
		if err := n.updateIdentity(func(id *identity) { id.Voter = true }); err != nil {
			return err
		}
	}
	if !n.id.Voter {
		return nil
	}
	return n.state.Promote(ctx, n.id.Options.address().Raft())
}

// memberConfig also frees the raft port: etcd binds its own, and wants it as an IP address.
func (n *node) memberConfig(others []kv.Member) etcd.MemberConfig {
	_ = n.listeners.raft.Close()
	return etcd.MemberConfig{
		Dir: n.dir.path(etcdDir), Name: string(n.id.Node), Cluster: n.id.Cluster,
		Listen: n.listeners.raft.Addr().String(), Advertise: n.id.Options.address().Raft(), Others: others,
		CAFile: n.dir.path(tlsDir, peerCAFile), CertFile: n.dir.path(tlsDir, peerCertFile), KeyFile: n.dir.path(tlsDir, peerKeyFile),
		ServerName: certs.PeerName, Memory: n.memory, Log: n.log,
	}
}

// removeLocalMember follows the removal of this node's member, once that has stopped.
func (n *node) removeLocalMember() error {
	n.id.Voter = false
	if err := n.dir.saveIdentity(n.id); err != nil {
		return err
	}
	return os.RemoveAll(n.dir.path(etcdDir))
}
