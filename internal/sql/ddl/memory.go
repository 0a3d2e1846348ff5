package ddl

import (
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/bind"
	"hyades/internal/sql/settings"
)

// PositionColumn is hidden if it is a memory table's last.
const PositionColumn = "_position"

// createInMemory is CREATE TEMP TABLE ... USING memory AS. With the option beside, each row goes where it would in
// another table; with nodes, to each of those.
func (d *Definer) createInMemory(into *pg_query.IntoClause, query *pg_query.SelectStmt, ifNotExists bool) (*bind.Write, error) {
	into = proto.CloneOf(into)
	into.AccessMethod = ""
	var other *schema.Table
	var nodes []schema.NodeID
	if len(into.Options) == 1 {
		switch option := into.Options[0].GetDefElem(); option.Defname {
		case "beside":
			if name, _ := bind.ParseName(OptionText(option.Arg)); name.Name != "" {
				other, _, _ = d.Lookup(name.Schema, name.Name)
			}
			if other == nil || IsSystem(other.ID) {
				return nil, InvalidOption("beside", OptionText(option.Arg)).WithDetail("It names a stored table.")
			}
			into.Options = optionNodes(PlacementOf(d.Snapshot, other).Without("attach"))
		case "nodes":
			nodes, into.Options = d.syncNodes(OptionText(option.Arg)), nil
			if nodes == nil {
				return nil, InvalidOption("nodes", OptionText(option.Arg)).WithDetail("It lists live sync nodes.")
			}
		}
	}
	w, err := d.CreateTableAs(into, query, ifNotExists)
	if w == nil || err != nil {
		return nil, err
	}
	t := w.Table
	t.Kind = schema.MemoryTable
	if other != nil {
		t.Layout = other.Layout
	} else if nodes != nil {
		t.Layout, t.OnNodes = schema.Layout{Zones: 1, Copies: len(nodes), Owner: t.ID}, nodes
	}
	if last := len(t.Columns) - 1; last > 0 && t.Columns[last].Name == PositionColumn {
		t.Columns[last].Hidden = true
	}
	return w, nil
}

// syncNodes returns nil unless each name is that of a live one.
func (d *Definer) syncNodes(list string) (ids []schema.NodeID) {
	names, _ := settings.SplitNames(list)
	for _, name := range names {
		node, _ := d.Snapshot.NodeNamed(name)
		if !node.Alive || node.Role != catalog.Sync {
			return nil
		}
		ids = append(ids, node.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
