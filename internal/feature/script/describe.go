package script

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/feature/extract"
	"hyades/internal/feature/script/wire"
	"hyades/internal/feature/stream"
	"hyades/internal/format/database"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/sql/ddl"
)

func sourceIn(scope ddl.Scope, name string) (*extract.Source, error) {
	source, err := extract.UsableSource(&ddl.Definer{Scope: scope}, name)
	if err == nil && !database.Knows(source.Scheme()) {
		err = sqlerr.New(sqlerr.WrongObjectType, "source %q has files, and takes no queries", name).WithHint("Make an extract of them.")
	}
	return source, err
}

func describe(scope ddl.Scope, request wire.Describe) (reply wire.Reply, err error) {
	if request.Source != "" {
		source, err := sourceIn(scope, request.Source)
		if err == nil {
			reply.Names = []string{source.Scheme()}
		}
		return reply, err
	}
	name, _ := bind.ParseName(request.Table)
	t, view, err := scope.Lookup(name.Schema, name.Name)
	switch {
	case err != nil:
	case view != nil && scope.Rights().SeesRelation(view.ID):
		reply.Table = &wire.Table{Name: view.Name, Columns: lists.Map(view.Columns, func(f schema.Field) string { return f.Name })}
	case t != nil && (ddl.IsSystem(t.ID) || scope.Rights().SeesRelation(t.ID)):
		reply.Table, err = describeTable(scope, t)
	default:
		err = sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", request.Table)
	}
	return reply, err
}

func describeTable(scope ddl.Scope, t *schema.Table) (*wire.Table, error) {
	s := scope.Snapshot
	d := &wire.Table{
		Name: t.Name, Columns: lists.Map(t.Visible(), func(c schema.Column) string { return c.Name }), Placing: ddl.ColumnNames(t, t.HashKey),
		Stored: !ddl.IsSystem(t.ID), Engine: t.Kind == stream.EngineKind,
	}
	if !d.Stored {
		return d, nil
	}
	if i := slices.IndexFunc(t.Keys, func(k schema.Key) bool { return k.Primary }); i >= 0 {
		d.Key = ddl.ColumnNames(t, t.Keys[i].Columns)
	}
	if i := slices.IndexFunc(t.ForeignKeys, func(k schema.ForeignKey) bool { return k.Attaches }); i >= 0 {
		key := t.ForeignKeys[i]
		parent := s.TableByID(key.Parent)
		d.Parent, d.Tie, d.ParentTie = parent.Name, ddl.ColumnNames(t, key.Columns), ddl.ColumnNames(parent, key.ParentColumns)
	}
	zones := s.Placement(t)
	d.Zones = zones.Zones()
	d.Holders = lists.Map(d.Zones, func(z schema.Zone) []string {
		return lists.Map(zones.Ready(z), func(id schema.NodeID) string {
			node, _ := s.Node(id)
			return node.Name
		})
	})
	if t.ZoneBy == "" {
		return d, nil
	}
	expression, err := parse.ParseExpression(t.ZoneBy)
	bind.EachNode(expression, func(node *pg.Node) {
		if names := ddl.Names(node.GetColumnRef().GetFields()); len(names) > 0 {
			d.Placing = append(d.Placing, names[len(names)-1])
		}
	})
	return d, err
}
