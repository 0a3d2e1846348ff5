package catalog

import (
	"reflect"
	"slices"

	"hyades/internal/base/schema"
)

// Roles and privileges can reach a node from a peer, when they cannot through etcd. replica/rights.go has the protocol.

// RightsVersion is the Version of the snapshot's roles and privileges, which WithRightsOf makes later than its own.
func (s *Snapshot) RightsVersion() schema.Revision { return max(s.Version, s.rights) }

// RightsExcerpt returns only the roles and privileges.
func (s *Snapshot) RightsExcerpt() Excerpt {
	return Excerpt{Rights: s.RightsVersion(), Keys: s.appendRights(nil)}
}

// AdoptRights makes LatestRights have those of a snapshot, unless it has later ones.
func (c *Catalog) AdoptRights(s *Snapshot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.adopted == nil || c.adopted.RightsVersion() < s.RightsVersion() {
		c.adopted = emptySnapshot().WithRightsOf(s)
	}
}

// LatestRights is Latest, with the latest roles and privileges that this node has had from anywhere.
func (c *Catalog) LatestRights() *Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.adopted == nil {
		return c.latest
	}
	return c.latest.WithRightsOf(c.adopted)
}

// Revokes reports whether some role could do something at an earlier snapshot that it cannot at s, to an object that both have.
func (s *Snapshot) Revokes(earlier *Snapshot) bool {
	if s.definitions == earlier.definitions {
		return false
	}
	for id, was := range earlier.roleIDs {
		if now := s.roleIDs[id]; now != was && (now == nil || restricts(now, was)) {
			return true
		}
	}
	// An object may have a record in only one of the two.
	for _, records := range []map[string]*schema.Access{s.access, earlier.access} {
		for key, a := range records {
			inBoth := s.access[key] != earlier.access[key] && s.Class(a.Object) != "" && earlier.Class(a.Object) != ""
			if inBoth && withdraws(s.Access(a.Object), earlier.Access(a.Object)) {
				return true
			}
		}
	}
	return false
}

// restricts takes any change of a role for a restriction, but for new memberships and its defaults.
func restricts(now, was *schema.Role) bool {
	if slices.ContainsFunc(was.MemberOf, func(id schema.RoleID) bool { return !slices.Contains(now.MemberOf, id) }) {
		return true
	}
	rest := *now
	rest.MemberOf, rest.Settings, rest.Defaults = was.MemberOf, was.Settings, was.Defaults
	return !reflect.DeepEqual(&rest, was)
}

func withdraws(now, was *schema.Access) bool {
	held := map[schema.RoleID]schema.Privileges{}
	for _, g := range now.Grants {
		held[g.Role] |= g.Privileges
	}
	return now.Owner != was.Owner || slices.ContainsFunc(was.Grants, func(g schema.Grant) bool { return g.Privileges&^held[g.Role] != 0 })
}
