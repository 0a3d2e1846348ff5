package plan_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/placement"
	"hyades/internal/query/plan"
)

func needOf(id schema.RelationID, layout schema.Layout, members []placement.Member) plan.Need {
	m := placement.New(layout, members)
	n := plan.Need{Table: &schema.Table{ID: id, Name: schema.Name{Schema: schema.PublicSchema, Name: "t"}, Layout: layout}, Zones: m.Zones()}
	for _, z := range n.Zones {
		n.Holders = append(n.Holders, m.Ready(z))
	}
	return n
}

func membersOf(n int) (members []placement.Member) {
	for i := range n {
		members = append(members, placement.Member{ID: schema.NodeID(fmt.Sprint("n", i)), Alive: true})
	}
	return members
}

func TestAssignReadsEachZoneOnceAndEvenly(t *testing.T) {
	for nodes := 3; nodes <= 7; nodes++ {
		for _, zones := range []int{3, 12, 16, 100} {
			members, layout := membersOf(nodes), schema.Layout{Zones: zones, Copies: 2}
			needs := []plan.Need{needOf(1, layout, members), needOf(2, layout, members), needOf(3, schema.Replicated, members)}
			a, err := plan.Assign(needs, "n1", false)
			if err != nil {
				t.Fatal(err)
			}
			var read []schema.Zone
			loads := map[schema.NodeID]int{}
			for _, node := range a.Nodes {
				own := a.Zones(needs[0], node)
				if !slices.Equal(own, a.Zones(needs[1], node)) || !plan.HoldsAll([]plan.Need{needs[0].Only(func(z schema.Zone) bool { return slices.Contains(own, z) }, nil)}, node) {
					t.Errorf("%d nodes, %d zones: %s cannot read %v of both tables", nodes, zones, node, own)
				}
				read, loads[node] = append(read, own...), len(own)
			}
			slices.Sort(read)
			if !slices.Equal(read, needs[0].Zones) || a.Distributions[3] != plan.Replicated {
				t.Errorf("%d nodes, %d zones: read %v with %v", nodes, zones, read, a.Distributions)
			}
			if most := slices.Max(slices.Collect(maps.Values(loads))); most > (zones+nodes-1)/nodes+1 {
				t.Errorf("%d nodes, %d zones: loads %v", nodes, zones, loads)
			}
		}
	}
}

func TestAssignLeavesOutANodeThatLacksAReplicatedTable(t *testing.T) {
	members := membersOf(3)
	needs := []plan.Need{needOf(1, schema.Layout{Zones: 12, Copies: 2}, members), needOf(2, schema.Replicated, members[1:])}
	a, err := plan.Assign(needs, "n0", false)
	if err != nil || slices.Contains(a.Nodes, "n0") || a.Distributions[2] != plan.Replicated {
		t.Errorf("got %v, %v", a, err)
	}
}

func TestMissingNamesTableAndZone(t *testing.T) {
	n := needOf(1, schema.Layout{Zones: 4, Copies: 1}, membersOf(2))
	n.Holders[2] = nil
	if err := plan.Missing([]plan.Need{n}); err == nil || !strings.Contains(err.Error(), `zone 3 of table "t"`) {
		t.Errorf("got %v", err)
	}
}
