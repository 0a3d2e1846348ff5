package placement

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"hyades/internal/base/schema"
)

// settleAll finishes every move, and returns how many copies were made.
func settleAll(t *testing.T, all map[schema.Layout]Map, nodes []Member) (moves int) {
	t.Helper()
	for range 20 {
		moving := false
		for layout, m := range RebalanceAll(all, nodes) {
			for _, e := range m {
				for _, c := range e.Copies {
					moving = moving || !c.Ready || c.Leaving
					if !c.Ready {
						moves++
					}
				}
			}
			all[layout] = AdvanceMoves(m, func(schema.NodeID, schema.Zone) bool { return true })
		}
		if !moving {
			return moves
		}
	}
	t.Fatal("the maps do not settle")
	return 0
}

// Each table has a map of its own, which is the hardest case: tables that share one are even when it is.
func TestAHundredNodesAndTenThousandTablesBalanceWithinOneZone(t *testing.T) {
	rng, nodes, all := rand.New(rand.NewPCG(6, 6)), members(100), map[schema.Layout]Map{}
	for i := range nodes {
		nodes[i].Rack = fmt.Sprint("rack", i%5)
	}
	for table := range 10_000 {
		layout := schema.Layout{Zones: 1 + rng.IntN(12), Copies: 1 + rng.IntN(3), Owner: schema.RelationID(table + 1)}
		all[layout] = New(layout, nodes[:99])
		for id, n := range all[layout].Load() {
			nodes[slices.IndexFunc(nodes, func(m Member) bool { return m.ID == id })].Load += n
		}
	}
	even := func(want int) map[schema.NodeID]int {
		t.Helper()
		total, rack := map[schema.NodeID]int{}, map[schema.NodeID]string{}
		for _, n := range nodes {
			rack[n.ID] = n.Rack
		}
		for layout, m := range all {
			for _, e := range m {
				racks := map[string]bool{}
				for _, c := range e.Copies {
					racks[rack[c.Node]] = true
					total[c.Node]++
				}
				if len(racks) != layout.Copies || len(e.Copies) != layout.Copies {
					t.Fatalf("%+v: %v", layout, e)
				}
			}
		}
		if loads := slices.Sorted(maps.Values(total)); len(loads) != want || loads[want-1]-loads[0] > 1 {
			t.Fatalf("loads: %v", loads)
		}
		return total
	}
	settleAll(t, all, nodes[:99])
	even(99)
	if moves, share := settleAll(t, all, nodes), even(100)["n99"]; moves != share {
		t.Errorf("%d moves gave the new node %d copies", moves, share)
	}
	nodes[3].Draining = true
	settleAll(t, all, nodes)
	even(99)
}
