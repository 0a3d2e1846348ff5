package command

import (
	"cmp"
	"context"
	"math"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/control"
	"hyades/internal/query/parse"
	"hyades/internal/sql/stmt"
)

// ClusterStatements returns the entries of the statements that act on the cluster itself, outside any transaction.
func ClusterStatements(controller *control.Controller) []stmt.Entry {
	o := operator{controller}
	return []stmt.Entry{
		&stmt.Kind[*placeZone]{Grammar: parsePlaceZone, Tag: "ALTER TABLE", Do: o.placeZone},
		&stmt.Kind[*removeNode]{Grammar: parseRemoveNode, Tag: "REMOVE NODE", Standalone: true, Do: o.removeNode},
		&stmt.Kind[*checkCopies]{Grammar: parseCheck, Tag: "CHECK", Standalone: true, Do: o.check},
	}
}

// placeZone is ALTER TABLE t PLACE ZONE 1, 3, 5 ON 'n1', 'n2'.
type placeZone struct {
	Table *pg_query.RangeVar
	Zones []int
	Nodes []string
}

func parsePlaceZone(c *parse.Cursor) *placeZone {
	if !c.Accept("alter", "table") {
		return nil
	}
	s := &placeZone{Table: c.Relation()}
	if !c.Accept("place") {
		return nil
	}
	c.Expect("zone")
	s.Zones = parse.List(c, c.Integer)
	c.Expect("on")
	s.Nodes = parse.List(c, c.Literal)
	return s
}

// removeNode is REMOVE NODE 'n1'.
type removeNode struct{ Name string }

func parseRemoveNode(c *parse.Cursor) *removeNode {
	if !c.Accept("remove", "node") {
		return nil
	}
	return &removeNode{c.Literal()}
}

// checkCopies is CHECK TABLE t or, without a table, CHECK CLUSTER.
type checkCopies struct{ Table *pg_query.RangeVar }

func parseCheck(c *parse.Cursor) *checkCopies {
	switch {
	case c.Accept("check", "cluster"):
		return &checkCopies{}
	case c.Accept("check", "table"):
		return &checkCopies{c.Relation()}
	}
	return nil
}

type operator struct{ controller *control.Controller }

// checkOperator tells a user who may never run a statement so, before saying that the transaction is read-only.
func checkOperator(c *stmt.Context) error {
	return cmp.Or(c.RequireSuperuser("run "+c.Command), c.CheckReadWrite(c.Command))
}

func (o operator) removeNode(ctx context.Context, c *stmt.Context, st *removeNode) error {
	if err := checkOperator(c); err != nil {
		return err
	}
	return o.controller.Remove(ctx, st.Name)
}

// check compares copies, and warns of each that it mends or cannot reach. It goes on past a table that cannot be mended.
func (o operator) check(ctx context.Context, c *stmt.Context, st *checkCopies) (failure error) {
	if err := checkOperator(c); err != nil {
		return err
	}
	tables := c.Snapshot.Tables()
	if st.Table != nil {
		t, err := c.Stored(st.Table)
		if err != nil {
			return err
		}
		tables = append([]*schema.Table{t}, c.Snapshot.Indexes(t.ID)...)
	}
	for _, t := range tables {
		found, err := o.controller.Check(ctx, t.ID)
		for _, text := range found {
			c.Session.Warn(sqlerr.New(sqlerr.DataCorrupted, "%s", text))
		}
		if err != nil && !sqlerr.Is(err, sqlerr.DataCorrupted) {
			return err
		} else if err != nil && failure != nil {
			c.Session.Warn(sqlerr.From(err))
		}
		failure = cmp.Or(failure, err)
	}
	return failure
}

func (o operator) placeZone(ctx context.Context, c *stmt.Context, st *placeZone) error {
	c.Command = "ALTER TABLE ... PLACE ZONE"
	if err := c.ReadOutside(ctx); err != nil {
		return err
	}
	if err := checkOperator(c); err != nil {
		return err
	}
	t, err := c.Stored(st.Table)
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
		node, found := c.Snapshot.NodeNamed(name)
		if !found {
			return sqlerr.New(sqlerr.UndefinedObject, "node %q does not exist", name).WithHint("system.nodes lists the nodes.")
		}
		nodes = append(nodes, node.ID)
	}
	return o.controller.Place(ctx, t, lists.Set(zones), lists.Set(nodes))
}
