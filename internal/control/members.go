package control

import (
	"slices"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/kv"
	"hyades/internal/cluster/placement"
)

// A node leaves in steps. It is marked as draining, and so gets no new copies while its own move to
// the others. Once nothing rests on it, it loses its vote in etcd, and then its record is deleted,
// or changed to async. Each round takes at most one step for the whole cluster, and derives it anew
// from the snapshot and etcd's members. A sync node that could vote asks for that itself.

// voters is etcd's voting members, whose names are their nodes' ids.
type voters struct {
	members []kv.Member
	leader  string
}

func (v voters) find(node schema.NodeID) (kv.Member, bool) {
	i := slices.IndexFunc(v.members, func(m kv.Member) bool { return m.Name == string(node) })
	if i < 0 {
		return kv.Member{}, false
	}
	return v.members[i], true
}

type membershipAction string

const (
	noChange           membershipAction = ""
	transferLeadership membershipAction = "transfer leadership" // to voter, since node is to lose its vote
	removeVoter        membershipAction = "remove a voter"
	removeNode         membershipAction = "remove a node"
	updateNode         membershipAction = "update a node" // to have the record node
)

type membershipChange struct {
	action membershipAction
	node   catalog.Node
	voter  kv.Member
}

// nextMembershipChange returns the next change to who belongs and who votes. down also has the voters that are not members.
func nextMembershipChange(s *catalog.Snapshot, polls polls, group voters, down downtimes, replaceAfter time.Duration) membershipChange {
	spare := slices.ContainsFunc(s.Members(), func(m placement.Member) bool {
		_, votes := group.find(m.ID)
		return m.Alive && !m.Draining && !votes
	})
	// Of three voters, the two that are left are no better off without the third, unless another can replace it.
	dropLost := spare || len(group.members) > 3
	for _, n := range s.Nodes() {
		voter, votes := group.find(n.ID)
		done := drained(s, n, polls)
		switch {
		case votes && (done || dropLost && down.lost(s, n.ID, replaceAfter)):
			return withoutVoter(s, group, voter)
		case done && n.Draining == catalog.ToRemove:
			return membershipChange{action: removeNode, node: n}
		case done:
			n.Role = catalog.Async
			n.Draining = ""
			n.Voter = false
			return membershipChange{action: updateNode, node: n}
		case n.Voter != votes:
			n.Voter = votes
			return membershipChange{action: updateNode, node: n}
		}
	}
	// A joiner may die between getting its vote and becoming a member.
	for _, voter := range group.members {
		id := schema.NodeID(voter.Name)
		if _, member := s.Node(id); !member && down[id] > max(replaceAfter, abandonAfter) {
			return withoutVoter(s, group, voter)
		}
	}
	return membershipChange{}
}

// withoutVoter returns the next step in removing a voter, which is none if the others would have no live majority.
func withoutVoter(s *catalog.Snapshot, group voters, voter kv.Member) membershipChange {
	alive := slices.DeleteFunc(slices.Clone(group.members), func(m kv.Member) bool { return m == voter || !s.Alive(schema.NodeID(m.Name)) })
	node, _ := s.Node(schema.NodeID(voter.Name))
	switch {
	case 2*len(alive) <= len(group.members)-1:
		return membershipChange{}
	case voter.Name == group.leader:
		return membershipChange{transferLeadership, node, alive[0]}
	default:
		return membershipChange{removeVoter, node, voter}
	}
}

// drained reports whether nothing rests on a draining node any more: neither a copy, nor staged rows that two copies have yet to apply.
func drained(s *catalog.Snapshot, node catalog.Node, polls polls) bool {
	if node.Draining == "" {
		return false
	}
	return !slices.ContainsFunc(s.Tables(), func(t *schema.Table) bool {
		return hasCopy(s.Placement(t), node.ID) || holdsUnappliedRows(s, polls, t, node.ID)
	})
}

func hasCopy(m placement.Map, node schema.NodeID) bool {
	return slices.ContainsFunc(m, func(e placement.Entry) bool {
		_, has := e.Copy(node)
		return has
	})
}

// holdsUnappliedRows reports whether a node holds staged rows of a commit that two ready copies of their zone, or the only one, have not applied.
func holdsUnappliedRows(s *catalog.Snapshot, polls polls, t *schema.Table, holder schema.NodeID) bool {
	m := s.Placement(t)
	for _, record := range s.Log(t.Generation) {
		for _, change := range record.Changes {
			for _, zone := range change.Zones {
				entry, _ := m.Entry(zone.Zone)
				if slices.Contains(zone.Holders, holder) && zoneDurablyApplied(s, polls, t, entry) < record.Revision {
					return true
				}
			}
		}
	}
	return false
}

// irreplaceableCopy returns a zone that a node has, and that no other node which answered could bring
// up to date; nil if there is none. A copy that is merely behind can, if the log reaches back to it.
func irreplaceableCopy(s *catalog.Snapshot, polls polls, node schema.NodeID) (*schema.Table, schema.Zone) {
	for _, t := range s.Tables() {
		logStart := s.Head(t.Generation).Revision
		if log := s.Log(t.Generation); len(log) > 0 {
			logStart = log[0].Previous
		}
		for _, entry := range s.Placement(t) {
			replaces := func(c placement.Copy) bool {
				return c.Node != node && c.Ready && polls.answered(c.Node) && polls.applied(s, c.Node, t, entry.Zone) >= logStart
			}
			if _, has := entry.Copy(node); has && !slices.ContainsFunc(entry.Copies, replaces) {
				return t, entry.Zone
			}
		}
	}
	return nil, 0
}
