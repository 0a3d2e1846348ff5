package replica

import (
	"context"
	"sync"
	"time"

	"github.com/puzpuzpuz/xsync/v4"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
)

// A node without a quorum serves its extracts, and its mirror stands still. Left at that, it would
// go on serving a user whose rights have been revoked. So rights also travel from peer to peer:
//
//   - Push. A statement that has committed a revocation asks every member whether it has that
//     version, and sends the rights to any that has not. It names those that do not answer.
//   - Pull. While etcd does not answer a node, it asks every member for later rights. That starts
//     before the node counts as isolated, and so before it serves anything from its manifest.
//
// Both call a member whatever its lease says, since one without a quorum has none, and knows nothing
// of the others'. A node passes on what it was sent, so any chain of nodes that can call each other
// will do. Rights travel whole, as of one commit, and a node takes only later ones than it has, so
// messages may be lost, repeated or reordered. They are in its manifest on disk before it answers.

const (
	// pushTimeout is how long a statement waits for the members.
	pushTimeout = 3 * time.Second
	// mirrorTimeout is how long a member waits for its own mirror to bring a version, before it asks for the rights.
	mirrorTimeout = 200 * time.Millisecond
	pullInterval  = 500 * time.Millisecond
)

var (
	// pushRightsCall returns the version of the rights that the node then has.
	pushRightsCall = rpc.Call[rightsOffer, schema.Revision]("replica.rights.push")
	// pullRightsCall returns the node's rights, or nil unless they are later than a version.
	pullRightsCall = rpc.Call[schema.Revision, *catalog.Excerpt]("replica.rights.pull")
)

type rightsOffer struct {
	Version schema.Revision
	Rights  *catalog.Excerpt `json:",omitempty"`
}

// PushRights gives every member the rights of all commits so far. It returns the names of those that may lack them.
func (r *Replica) PushRights(ctx context.Context) (unreached []string) {
	ctx, cancel := context.WithTimeout(ctx, pushTimeout)
	defer cancel()
	s, err := r.cfg.Catalog.Current(ctx)
	if err != nil { // then not even this node is sure to have them
		for _, node := range r.members() {
			unreached = append(unreached, node.Name)
		}
		return unreached
	}
	rights := sync.OnceValue(func() *catalog.Excerpt { return new(s.RightsExcerpt()) })
	nodes := s.Nodes()
	reached := make([]bool, len(nodes))
	var calls sync.WaitGroup
	for i, node := range nodes {
		calls.Go(func() {
			has, err := pushRightsCall.DoRegardless(ctx, r.cfg.Mesh, node, rightsOffer{Version: s.Version})
			if err == nil && has < s.Version {
				has, err = pushRightsCall.DoRegardless(ctx, r.cfg.Mesh, node, rightsOffer{s.Version, rights()})
			}
			reached[i] = err == nil && has >= s.Version
		})
	}
	calls.Wait()
	for i, node := range nodes {
		if !reached[i] {
			unreached = append(unreached, node.Name)
		}
	}
	return unreached
}

func (r *Replica) handlePushedRights(ctx context.Context, offer rightsOffer) (schema.Revision, error) {
	if offer.Rights != nil {
		return r.adoptRights(ctx, *offer.Rights)
	}
	wait, cancel := context.WithTimeout(ctx, mirrorTimeout)
	defer cancel()
	// If it does not come, the answer says so.
	_, _ = r.cfg.Catalog.Await(wait, func(s *catalog.Snapshot) bool { return s.Version >= offer.Version })
	return r.saveRights(ctx)
}

func (r *Replica) adoptRights(ctx context.Context, rights catalog.Excerpt) (schema.Revision, error) {
	s, err := rights.Snapshot()
	if err != nil {
		return 0, err
	}
	r.cfg.Catalog.AdoptRights(s)
	return r.saveRights(ctx)
}

// PullRights asks the members for later rights whenever etcd does not answer, until ctx ends.
func (r *Replica) PullRights(ctx context.Context) {
	var calls sync.WaitGroup
	defer calls.Wait()
	// A member that hangs must not hold up the calls to the others.
	asking := xsync.NewMap[schema.NodeID, bool]()
	for catalog.Sleep(ctx, pullInterval) == nil {
		if !r.cfg.Catalog.Quiet() {
			continue
		}
		for _, node := range r.members() {
			if node.ID == r.cfg.Self {
				continue
			}
			if _, busy := asking.LoadOrStore(node.ID, true); !busy {
				calls.Go(func() {
					defer asking.Delete(node.ID)
					r.pullRightsFrom(ctx, node)
				})
			}
		}
	}
}

func (r *Replica) pullRightsFrom(ctx context.Context, node catalog.Node) {
	ctx, cancel := context.WithTimeout(ctx, catalog.QuorumTimeout)
	defer cancel()
	rights, err := pullRightsCall.DoRegardless(ctx, r.cfg.Mesh, node, r.cfg.Catalog.LatestRights().RightsVersion())
	if err != nil || rights == nil {
		return // most members are out of reach, or this node would have a quorum
	}
	if _, err := r.adoptRights(ctx, *rights); err != nil {
		r.cfg.Log.Error("cannot keep the roles and privileges that a peer sent", "peer", node.Name, "error", err)
	}
}

func (r *Replica) handlePulledRights(_ context.Context, since schema.Revision) (*catalog.Excerpt, error) {
	s := r.cfg.Catalog.LatestRights()
	if s.RightsVersion() <= since {
		return nil, nil
	}
	return new(s.RightsExcerpt()), nil
}

// members lists them as this node last knew them. One that has started without a quorum has only its manifest.
func (r *Replica) members() []catalog.Node {
	s := r.cfg.Catalog.Latest()
	if saved := r.manifest.Load().snapshot; s.Revision == 0 && saved != nil {
		s = saved
	}
	return s.Nodes()
}
