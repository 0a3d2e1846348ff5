package control

import (
	"context"
	"slices"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/kv"
	"hyades/internal/cluster/placement"
	"hyades/internal/replica"
)

// Remove moves a node's copies to the others, and returns when it is no longer a member.
func (c *Controller) Remove(ctx context.Context, name string) error {
	s, err := c.cfg.Catalog.Current(ctx)
	if err != nil {
		return err
	}
	node, found := s.NodeNamed(name)
	if !found {
		return sqlerr.New(sqlerr.UndefinedObject, "node %q does not exist", name).WithHint("system.nodes lists the nodes.")
	}
	for id := node.ID; found; node, found = s.Node(id) {
		// A node may die while it drains, so this is asked again and again.
		if err := c.checkRemovable(ctx, s, node); err != nil {
			return err
		}
		if node.Draining != catalog.ToRemove {
			node.Draining = catalog.ToRemove
			txn := c.cfg.Catalog.Begin(s)
			txn.PutNode(node)
			for _, other := range s.Nodes() { // two at once must not remove the last
				txn.RequireMember(other.ID)
			}
			if _, err := c.cfg.Catalog.Apply(ctx, txn); err != nil {
				return err
			}
		}
		if err := catalog.Sleep(ctx, roundInterval/2); err != nil {
			return err
		}
		s, err = c.cfg.Catalog.Current(ctx)
		if err != nil {
			return err
		}
	}
	return nil
}

// checkRemovable refuses to remove the last sync node, or a dead one that has the only current copy of a zone.
func (c *Controller) checkRemovable(ctx context.Context, s *catalog.Snapshot, node catalog.Node) error {
	if !slices.ContainsFunc(s.Members(), func(m placement.Member) bool { return m.ID != node.ID && m.Alive && !m.Draining }) {
		return sqlerr.New(sqlerr.ObjectInUse, "node %s cannot be removed: no other sync node is up to take its place", node.Name)
	}
	if _, err := replica.ProgressCall.Do(ctx, c.cfg.Mesh, node.ID, replica.Poll{}); err == nil || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// A copy that is merely behind can still replay the log, if that reaches back to it.
	reports, _ := poll(ctx, c.cfg.Mesh, s, 0)
	for _, t := range s.Tables() {
		reach := s.Head(t.Generation).Revision
		if log := s.Log(t.Generation); len(log) > 0 {
			reach = log[0].Previous
		}
		for _, entry := range s.ZoneMap(t) {
			_, held := entry.Copy(node.ID)
			if held && !slices.ContainsFunc(entry.Copies, func(c placement.Copy) bool {
				return c.Node != node.ID && c.Ready && reports[c.Node] != nil && reports.applied(s, c.Node, t, entry.Zone) >= reach
			}) {
				return sqlerr.New(sqlerr.ObjectInUse, "node %s cannot be removed: it is down, and no live node has table %s zone %d", node.Name, t.Name, entry.Zone).
					WithHint("Start the node, or drop the table.")
			}
		}
	}
	return nil
}

// drained reports whether nothing rests on a draining node any more: neither a copy, nor staged rows that another has yet to fetch.
func drained(s *catalog.Snapshot, node catalog.Node, reports reports) bool {
	if node.Draining == "" {
		return false
	}
	for _, t := range s.Tables() {
		m := s.ZoneMap(t)
		if slices.ContainsFunc(m, func(e placement.Entry) bool { _, held := e.Copy(node.ID); return held }) {
			return false
		}
		for _, record := range s.Log(t.Generation) {
			for _, change := range record.Changes {
				for _, zone := range change.Zones {
					if slices.Contains(zone.Holders, node.ID) && !slices.ContainsFunc(m.Ready(zone.Zone), func(other schema.NodeID) bool {
						return reports.applied(s, other, t, zone.Zone) >= record.Revision
					}) {
						return false
					}
				}
			}
		}
	}
	return true
}

// tendMembers makes at most one change to who belongs and who votes. A sync node that could vote asks for that itself.
func (k *keeper) tendMembers(ctx context.Context, s *catalog.Snapshot, reports reports) error {
	voters := slices.DeleteFunc(k.State.Members(), func(m kv.Member) bool { return m.Learner })
	seat := func(id schema.NodeID) int {
		return slices.IndexFunc(voters, func(m kv.Member) bool { return m.Name == string(id) })
	}
	spare := slices.ContainsFunc(s.Members(), func(m placement.Member) bool { return m.Alive && !m.Draining && seat(m.ID) < 0 })
	for _, n := range s.Nodes() {
		done, txn := drained(s, n, reports), k.Catalog.Begin(s)
		switch votes := seat(n.ID) >= 0; {
		// Of three voters, the two that are left are no better off without the third.
		case votes && (done || k.lost(n.ID, s) && (spare || len(voters) > 3)):
			return k.unseat(ctx, s, voters, seat(n.ID))
		case done && n.Draining == catalog.ToRemove:
			k.Log.Info("removing a node", "peer", n.Name)
			txn.RequireMember(n.ID)
			txn.RemoveNode(n.ID)
		case done:
			n.Role, n.Draining, n.Voter = catalog.Async, "", false
			txn.PutNode(n)
		case n.Voter != votes:
			n.Voter = votes
			txn.PutNode(n)
		default:
			continue
		}
		_, err := k.Catalog.Apply(ctx, txn)
		return err
	}
	// A joiner may die between getting its vote and becoming a member.
	for i, m := range voters {
		id := schema.NodeID(m.Name)
		if _, member := s.Node(id); member {
			continue
		} else if k.deadSince[id].IsZero() {
			k.deadSince[id] = time.Now()
		} else if time.Since(k.deadSince[id]) > max(k.ReplaceAfter, abandonAge) {
			return k.unseat(ctx, s, voters, i)
		}
	}
	return nil
}

// unseat takes a voter out, if the others keep a majority. The leader first hands over.
func (k *keeper) unseat(ctx context.Context, s *catalog.Snapshot, voters []kv.Member, i int) error {
	rest := slices.Delete(slices.Clone(voters), i, i+1)
	alive := slices.DeleteFunc(slices.Clone(rest), func(m kv.Member) bool { return !s.Alive(schema.NodeID(m.Name)) })
	switch {
	case 2*len(alive) <= len(rest):
		return nil
	case voters[i].Name == k.State.Leader():
		return k.State.HandOver(ctx, alive[0].ID)
	}
	node, _ := s.Node(schema.NodeID(voters[i].Name))
	k.Log.Info("taking a node's vote", "peer", node.Name)
	return k.State.RemoveMember(ctx, voters[i].ID)
}

// lost reports whether a node has been down for so long that others take its place.
// The log cannot be truncated while a zone is a copy short, so a filling log does not wait.
func (k *keeper) lost(id schema.NodeID, s *catalog.Snapshot) bool {
	since, down := k.deadSince[id]
	return down && (time.Since(since) > k.ReplaceAfter || time.Since(since) > abandonAge && s.LogBytes > s.LogBudget())
}
