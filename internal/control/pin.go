package control

import (
	"context"
	"errors"
	"slices"
	"time"

	"hyades/internal/base/lists"
	"hyades/internal/base/retry"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/placement"
	"hyades/internal/txn/commit"
)

// Place pins zones of a table to nodes, and returns when the copies are there. If
// the table has more copies than nodes were named, the others go where there is
// room. A hashed table gets a placement of its own, and so stops sharing zones with others.
// Tables that are attached to it follow.
func (c *Controller) Place(ctx context.Context, t *schema.Table, zones []schema.Zone, nodes []schema.NodeID) error {
	nodes = lists.Set(nodes)
	err := retry.Policy{}.Do(ctx, func() error {
		s, err := c.cfg.Catalog.Current(ctx)
		if err != nil {
			return err
		}
		txn, err := c.pin(s, t, zones, nodes)
		if err != nil {
			return err
		}
		applied, err := c.cfg.Catalog.Apply(ctx, txn)
		if err == nil && !applied {
			return retry.Again(errPlacementChanged)
		}
		return err
	})
	if err != nil {
		return err
	}
	return c.awaitPlaced(ctx, t, zones)
}

var errPlacementChanged = errors.New("the placement changed while zones were being pinned")

func dropped(t *schema.Table) error {
	return sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", t.Name)
}

// pin returns the change that records the pins and starts the moves.
func (c *Controller) pin(s *catalog.Snapshot, asked *schema.Table, zones []schema.Zone, nodes []schema.NodeID) (*catalog.Txn, error) {
	t := s.TableByID(asked.ID)
	if t == nil {
		return nil, dropped(asked)
	}
	if err := checkPins(s, t, nodes); err != nil {
		return nil, err
	}
	m := s.Placement(t)
	var created []schema.Zone
	for _, zone := range zones {
		entry, known := m.Entry(zone)
		switch {
		case zone < 1 || !known && t.Layout.Zones > 0:
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "table %q has no zone %d", t.Name, zone)
		case !known:
			created = append(created, zone)
			entry = placement.Entry{Zone: zone, Since: s.Revision}
			for _, node := range nodes {
				entry.Copies = append(entry.Copies, placement.Copy{Node: node, Ready: true})
			}
		}
		entry.Pinned = nodes
		m = m.Put(entry)
		if len(m) > schema.MaxZones {
			return nil, commit.TooManyZones(t)
		}
	}
	txn := c.cfg.Catalog.Begin(s)
	txn.RequireDefinitions()
	if t.Layout.Owner == 0 {
		txn.RequirePlacement(t.Layout)
		moved := family(s, t)
		for _, member := range moved {
			member.Layout.Owner = t.ID
		}
		t = moved[0]
		txn.Redefine(s.With(catalog.Delta{PutTables: moved}))
	}
	txn.PutPlacement(t.Layout, allReady(placement.Rebalance(m, t.Layout, s.Members()), created))
	return txn, nil
}

// allReady marks every copy of some new zones as ready, since they have nothing to fetch. With
// one still joining, the log would be truncated as soon as the only ready copy had applied it.
func allReady(m placement.Map, zones []schema.Zone) placement.Map {
	for _, zone := range zones {
		entry, _ := m.Entry(zone)
		entry.Copies = lists.Map(entry.Copies, func(c placement.Copy) placement.Copy { return placement.Copy{Node: c.Node, Ready: true} })
		m = m.Put(entry)
	}
	return m
}

// family returns copies of a table and of those attached to it, directly or not.
func family(s *catalog.Snapshot, t *schema.Table) []*schema.Table {
	tables := []*schema.Table{t.Clone()}
	for _, r := range s.References(t.ID) {
		if r.Attaches {
			tables = append(tables, family(s, r.Child)...)
		}
	}
	return tables
}

func checkPins(s *catalog.Snapshot, t *schema.Table, nodes []schema.NodeID) error {
	if parent := s.TableByID(t.AttachedTo()); parent != nil {
		return sqlerr.New(sqlerr.WrongObjectType, "table %q is attached to %q, and follows its zones", t.Name, parent.Name)
	}
	if t.Layout.Copies == schema.AllCopies {
		return sqlerr.New(sqlerr.WrongObjectType, "table %q is on every node, so its zones cannot be placed", t.Name)
	}
	if len(nodes) > t.Layout.Copies {
		return sqlerr.New(sqlerr.InvalidParameterValue, "table %q has copies = %d, so a zone cannot be on %d nodes", t.Name, t.Layout.Copies, len(nodes))
	}
	for _, id := range nodes {
		n, _ := s.Node(id)
		if n.Role != catalog.Sync || n.Draining != "" {
			return sqlerr.New(sqlerr.InvalidParameterValue, "node %q is async or draining, and takes no zones", n.Name)
		}
		if !n.Alive {
			return sqlerr.New(sqlerr.Unavailable, "node %q is down", n.Name)
		}
	}
	return nil
}

// awaitPlaced waits until the zones' moves have ended, or cannot end for want of a node.
func (c *Controller) awaitPlaced(ctx context.Context, asked *schema.Table, zones []schema.Zone) error {
	for {
		s, err := c.cfg.Catalog.Current(ctx)
		if err != nil {
			return err
		}
		t := s.TableByID(asked.ID)
		if t == nil {
			return dropped(asked)
		}
		moving := false
		for _, zone := range zones {
			entry, _ := s.Placement(t).Entry(zone)
			if !slices.ContainsFunc(entry.Copies, func(c placement.Copy) bool { return !c.Ready || c.Leaving }) {
				continue
			}
			moving = true
			if !slices.ContainsFunc(s.Placement(t).Ready(zone), s.Alive) ||
				slices.ContainsFunc(entry.Copies, func(c placement.Copy) bool { return !c.Leaving && !s.Alive(c.Node) }) {
				return sqlerr.New(sqlerr.Unavailable, "table %s zone %d cannot move while one of its nodes is down", t.Name, zone).
					WithDetail("The placement is recorded, and the move goes on when the node is back.")
			}
		}
		if !moving {
			return nil
		}
		if err := catalog.Sleep(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}
