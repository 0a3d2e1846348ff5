package node

import (
	"cmp"
	"context"
	"strconv"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/placement"
	"hyades/internal/replica"
	"hyades/internal/sql/stmt"
)

var (
	nodeFields = stmt.Fields("name text, role text, alive bool, voter bool, leader bool, address text, id text, version text, " +
		"stale bool, rack text, draining bool, disk_full bool")
	zoneFields = stmt.Fields("table_name text, zone int4, node text, state text, row_count int8, applied int8")
)

func (n *node) systemTables() []stmt.SystemTable {
	return []stmt.SystemTable{
		{Name: "nodes", Fields: nodeFields, Rows: n.nodeRows},
		{Name: "zones", Fields: zoneFields, Rows: n.zoneRows},
		{Name: "rollups", Fields: rollupFields, Rows: n.rollupRows},
		{Name: "row_order", Fields: orderFields, Rows: n.orderRows},
	}
}

func (n *node) nodeRows(ctx context.Context, viewer *stmt.Context) ([][]string, error) {
	s := viewer.Snapshot
	leader := n.leader(ctx, s)
	var rows [][]string
	for _, node := range s.Nodes() {
		rows = append(rows, []string{
			node.Name, string(node.Role), strconv.FormatBool(node.Alive), strconv.FormatBool(node.Voter),
			strconv.FormatBool(node.ID == leader), node.Address.String(), string(node.ID), node.Version, strconv.FormatBool(node.Stale),
			cmp.Or(node.Rack, stmt.Null), strconv.FormatBool(node.Draining != ""), strconv.FormatBool(node.Full),
		})
	}
	return rows, nil
}

// leader asks this node's member who leads or, if it has none, the first voter that answers.
func (n *node) leader(ctx context.Context, s *catalog.Snapshot) schema.NodeID {
	if n.state.Embedded() {
		return schema.NodeID(n.state.Leader())
	}
	for _, node := range s.Nodes() {
		if node.Voter {
			if leader, err := leaderCall.Do(ctx, n.mesh, node.ID, struct{}{}); err == nil {
				return leader
			}
		}
	}
	return ""
}

type copyKey struct {
	generation schema.GenerationID
	zone       schema.Zone
}

// zoneRows asks every node about its copies, so that a copy is called ready only on its own word.
func (n *node) zoneRows(ctx context.Context, viewer *stmt.Context) ([][]string, error) {
	s := viewer.Snapshot
	reports := map[schema.NodeID]map[copyKey]replica.Copy{}
	for _, answer := range replica.CopiesCall.DoAll(ctx, n.mesh, s.Nodes(), s.Revision) {
		if answer.Err != nil {
			continue
		}
		report := map[copyKey]replica.Copy{}
		for _, c := range answer.Reply {
			report[copyKey{c.Generation, c.Zone}] = c
		}
		reports[answer.Node.ID] = report
	}
	var rows [][]string
	for _, t := range viewer.VisibleTables() {
		for _, entry := range s.Placement(t) {
			for _, c := range entry.Copies {
				report, answered := reports[c.Node]
				held, has := report[copyKey{t.Generation, entry.Zone}]
				node, _ := s.Node(c.Node)
				row := []string{t.Name.String(), strconv.Itoa(int(entry.Zone)), node.Name, copyState(c, answered, held.Applied >= s.Head(t.Generation).Revision), stmt.Null, stmt.Null}
				if has {
					row[4], row[5] = strconv.FormatInt(held.Rows, 10), strconv.FormatInt(int64(held.Applied), 10)
				}
				rows = append(rows, row)
			}
		}
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	return rows, nil
}

// sizes returns the bytes of one copy of each table: those on the nodes that answer, scaled by the zones that they hold.
func (n *node) sizes(s *catalog.Snapshot) map[schema.GenerationID]int64 {
	ctx, cancel := context.WithTimeout(context.Background(), catalog.QuorumTimeout)
	defer cancel()
	total, held := map[schema.GenerationID]int64{}, map[schema.Layout]int{}
	for _, node := range s.Members() {
		if !node.Alive {
			continue
		}
		sizes, err := replica.SizesCall.Do(ctx, n.mesh, node.ID, struct{}{})
		for generation, size := range sizes {
			total[generation] += size
		}
		for layout, m := range s.Placements() {
			if err == nil {
				held[layout] += m.Load()[node.ID]
			}
		}
	}
	for _, t := range s.Tables() {
		total[t.Generation] = total[t.Generation] * int64(len(s.Placement(t))) / int64(max(1, held[t.Layout]))
	}
	return total
}

func copyState(c placement.Copy, answered, current bool) string {
	switch {
	case !answered:
		return "down"
	case !c.Ready:
		return "joining"
	case !current:
		return "stale"
	case c.Leaving:
		return "leaving"
	}
	return "ready"
}
