package session

import (
	"cmp"
	"context"
	"math"
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"hyades/internal/catalog"
	"hyades/internal/dialect"
	"hyades/internal/schema"
	"hyades/internal/session/change"
	"hyades/internal/sql"
	"hyades/internal/sqlerr"
)

// modify is INSERT, UPDATE and DELETE.
func (c *call) modify(ctx context.Context, node *pg_query.Node, kind change.Kind, command string) (*Result, error) {
	var n int64
	err := c.write(ctx, command, func(v *view) error {
		w, err := translate(node, v.env)
		if err == nil {
			n, err = c.writeRows(ctx, v, kind, w)
		}
		return err
	})
	return counted(command, n), err
}

func (c *call) writeRows(ctx context.Context, v *view, kind change.Kind, w *dialect.Write) (int64, error) {
	req, err := c.request(v, w.Query)
	if err != nil {
		return 0, err
	}
	req.Cache = false
	rows, err := c.manager.cfg.Executor.Query(ctx, req)
	if err != nil {
		return 0, err
	}
	return v.set.Write(ctx, kind, w.Table, rows)
}

// asCreateTable returns a CREATE TABLE AS SELECT, also for a SELECT INTO; nil for any other statement.
func asCreateTable(node *pg_query.Node) *pg_query.CreateTableAsStmt {
	if st := node.GetCreateTableAsStmt(); st.GetObjtype() == pg_query.ObjectType_OBJECT_TABLE && st.Query.GetSelectStmt() != nil {
		return st
	}
	if leftmost(node.GetSelectStmt()).GetIntoClause() == nil {
		return nil
	}
	st := &pg_query.CreateTableAsStmt{Query: proto.CloneOf(node)}
	first := leftmost(st.Query.GetSelectStmt())
	st.Into, first.IntoClause = first.IntoClause, nil
	return st
}

// leftmost returns the first SELECT of a set operation, which is where INTO goes.
func leftmost(st *pg_query.SelectStmt) *pg_query.SelectStmt {
	for st.GetLarg() != nil {
		st = st.Larg
	}
	return st
}

func (c *call) createTableAs(ctx context.Context, st *pg_query.CreateTableAsStmt) (result *Result, err error) {
	const command = "CREATE TABLE AS"
	err = c.write(ctx, command, func(v *view) error {
		d := v.definer()
		w, err := d.CreateTableAs(st.Into, st.Query.GetSelectStmt(), st.IfNotExists)
		if err != nil {
			return err
		}
		v.apply(d)
		if w == nil || st.Into.SkipData {
			result = tagged(command)
			return nil
		}
		n, err := c.writeRows(ctx, v, change.Insert, w)
		result = counted("SELECT", n)
		return err
	})
	return result, err
}

func (c *call) placeZone(ctx context.Context, st *sql.PlaceZone) error {
	const command = "ALTER TABLE ... PLACE ZONE"
	if err := c.checkAlone(command); err != nil {
		return err
	}
	if err := c.checkReadWrite(command); err != nil {
		return err
	}
	snapshot, err := c.manager.cfg.Catalog.Current(ctx)
	if err != nil {
		return err
	}
	t, err := c.newView(snapshot, nil).Target(st.Table)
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
	members := snapshot.Nodes()
	for _, name := range st.Nodes {
		i := slices.IndexFunc(members, func(n catalog.Node) bool { return n.Name == name })
		if i < 0 {
			return sqlerr.New(sqlerr.UndefinedObject, "node %q does not exist", name).WithHint("system.nodes lists the nodes.")
		}
		nodes = append(nodes, members[i].ID)
	}
	return c.manager.cfg.Balancer.Place(ctx, t, distinct(zones), distinct(nodes))
}

func distinct[T cmp.Ordered](list []T) []T {
	slices.Sort(list)
	return slices.Compact(list)
}
