package session

import (
	"cmp"
	"context"
	"math"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/parse"
)

// operate admits a statement that acts on the cluster itself, outside any transaction.
func (c *call) operate(ctx context.Context, command string) (*view, error) {
	v, err := c.outside(ctx, command)
	if err != nil {
		return nil, err
	}
	return v, cmp.Or(v.RequireSuperuser("run "+command), c.checkReadWrite(command))
}

// outside returns a fresh view for a statement that cannot be part of a transaction.
func (c *call) outside(ctx context.Context, command string) (*view, error) {
	if err := c.checkAlone(command); err != nil {
		return nil, err
	}
	snapshot, err := c.manager.cfg.Catalog.Current(ctx)
	if err != nil {
		return nil, err
	}
	return c.newView(snapshot, nil)
}

func (c *call) removeNode(ctx context.Context, st *parse.RemoveNode) error {
	if _, err := c.operate(ctx, st.Command()); err != nil {
		return err
	}
	return c.manager.cfg.Controller.Remove(ctx, st.Name)
}

// check compares copies, and warns of each that it mends or cannot reach. It goes on past a table that cannot be mended.
func (c *call) check(ctx context.Context, st *parse.Check) (failure error) {
	v, err := c.operate(ctx, st.Command())
	if err != nil {
		return err
	}
	tables := v.Snapshot.Tables()
	if st.Table != nil {
		t, err := v.Stored(st.Table)
		if err != nil {
			return err
		}
		tables = append([]*schema.Table{t}, v.Snapshot.Indexes(t.ID)...)
	}
	for _, t := range tables {
		found, err := c.manager.cfg.Controller.Check(ctx, t.ID)
		for _, text := range found {
			c.notice("WARNING", sqlerr.New(sqlerr.DataCorrupted, "%s", text))
		}
		if err != nil && !sqlerr.Is(err, sqlerr.DataCorrupted) {
			return err
		} else if err != nil && failure != nil {
			c.notice("WARNING", sqlerr.From(err))
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

func (c *call) placeZone(ctx context.Context, st *parse.PlaceZone) error {
	v, err := c.operate(ctx, "ALTER TABLE ... PLACE ZONE")
	if err != nil {
		return err
	}
	t, err := v.Stored(st.Table)
	if err != nil {
		return err
	}
	var zones []schema.Zone
	for _, zone := range st.Zones {
		if zone < 1 || zone > math.MaxInt32 || t.Layout.Zones > 0 && zone > t.Layout.Zones {
			return sqlerr.New(sqlerr.InvalidParameterValue, "table %q has no zone %d", t.Name, zone)
		}
		zones = append(zones, schema.Zone(zone))
	}
	var nodes []schema.NodeID
	for _, name := range st.Nodes {
		node, found := v.Snapshot.NodeNamed(name)
		if !found {
			return sqlerr.New(sqlerr.UndefinedObject, "node %q does not exist", name).WithHint("system.nodes lists the nodes.")
		}
		nodes = append(nodes, node.ID)
	}
	return c.manager.cfg.Controller.Place(ctx, t, lists.Set(zones), lists.Set(nodes))
}
