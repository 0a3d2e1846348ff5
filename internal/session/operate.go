package session

import (
	"cmp"
	"context"
	"math"
	"slices"

	"hyades/internal/catalog"
	"hyades/internal/schema"
	"hyades/internal/sql"
	"hyades/internal/sqlerr"
)

// operate admits a statement that acts on the cluster itself, outside any transaction.
func (c *call) operate(ctx context.Context, command string) (*catalog.Snapshot, error) {
	if c.user != schema.AdminUser {
		return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "only the admin may run %s", command)
	}
	if err := cmp.Or(c.checkAlone(command), c.checkReadWrite(command)); err != nil {
		return nil, err
	}
	return c.manager.cfg.Catalog.Current(ctx)
}

func (c *call) removeNode(ctx context.Context, st *sql.RemoveNode) error {
	if _, err := c.operate(ctx, st.Command()); err != nil {
		return err
	}
	return c.manager.cfg.Balancer.Remove(ctx, st.Name)
}

// check compares copies, and warns of each that it mends or cannot reach. It goes on past a table that cannot be mended.
func (c *call) check(ctx context.Context, st *sql.Check) (failure error) {
	snapshot, err := c.operate(ctx, st.Command())
	if err != nil {
		return err
	}
	tables := snapshot.Tables()
	if st.Table != nil {
		t, err := c.newView(snapshot, nil).Stored(st.Table)
		if err != nil {
			return err
		}
		tables = append([]*schema.Table{t}, snapshot.Indexes(t.ID)...)
	}
	for _, t := range tables {
		found, err := c.manager.cfg.Balancer.Check(ctx, t.ID)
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

func (c *call) placeZone(ctx context.Context, st *sql.PlaceZone) error {
	snapshot, err := c.operate(ctx, "ALTER TABLE ... PLACE ZONE")
	if err != nil {
		return err
	}
	t, err := c.newView(snapshot, nil).Stored(st.Table)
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
		node, found := snapshot.NodeNamed(name)
		if !found {
			return sqlerr.New(sqlerr.UndefinedObject, "node %q does not exist", name).WithHint("system.nodes lists the nodes.")
		}
		nodes = append(nodes, node.ID)
	}
	return c.manager.cfg.Balancer.Place(ctx, t, distinct(zones), distinct(nodes))
}

func distinct[T cmp.Ordered](list []T) []T {
	slices.Sort(list)
	return slices.Compact(list)
}
