package control

import (
	"context"
	"slices"

	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/placement"
	"hyades/internal/replica"
)

// Remove marks a node as draining, and returns when the controller, on whichever node, has moved
// its copies to the others and ended its membership. If ctx ends first, that goes on.
func (c *Controller) Remove(ctx context.Context, name string) error {
	s, err := c.cfg.Catalog.Current(ctx)
	if err != nil {
		return err
	}
	node, found := s.NodeNamed(name)
	if !found {
		return sqlerr.New(sqlerr.UndefinedObject, "node %q does not exist", name).WithHint("system.nodes lists the nodes.")
	}
	for found {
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
		node, found = s.Node(node.ID)
	}
	return nil
}

// checkRemovable refuses to remove the last sync node, or a dead one that has the only current copy of a zone.
func (c *Controller) checkRemovable(ctx context.Context, s *catalog.Snapshot, node catalog.Node) error {
	if !slices.ContainsFunc(s.Members(), func(m placement.Member) bool { return m.ID != node.ID && m.Alive && !m.Draining }) {
		return sqlerr.New(sqlerr.ObjectInUse, "node %s cannot be removed: no other sync node is up to take its place", node.Name)
	}
	// A node that answers can hand over all that it has.
	if _, err := replica.ProgressCall.Do(ctx, c.cfg.Mesh, node.ID, replica.Poll{}); err == nil || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if t, zone := irreplaceableCopy(s, poll(ctx, c.cfg.Mesh, s, replica.GCBounds{}), node.ID); t != nil {
		return sqlerr.New(sqlerr.ObjectInUse, "node %s cannot be removed: it is down, and no live node has table %s zone %d", node.Name, t.Name, zone).
			WithHint("Start the node, or drop the table.")
	}
	return nil
}
