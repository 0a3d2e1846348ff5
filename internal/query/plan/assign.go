package plan

import (
	"slices"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
)

// Need is the part of a table that a query reads, and who could read it.
type Need struct {
	Table *schema.Table
	Rows  int64
	Zones []schema.Zone
	// Holders is parallel to Zones.
	Holders [][]schema.NodeID
	// Divide shares the table out even if every node has all of it.
	Divide bool
}

func (n Need) heldBy(node schema.NodeID) bool {
	return !slices.ContainsFunc(n.Holders, func(nodes []schema.NodeID) bool { return !slices.Contains(nodes, node) })
}

// Only returns the need with just the zones and the holders that pass the tests.
func (n Need) Only(zone func(schema.Zone) bool, node func(schema.NodeID) bool) Need {
	out := Need{Table: n.Table, Rows: n.Rows, Divide: n.Divide}
	for i, z := range n.Zones {
		if zone == nil || zone(z) {
			out.Zones = append(out.Zones, z)
			out.Holders = append(out.Holders, slices.DeleteFunc(slices.Clone(n.Holders[i]), func(id schema.NodeID) bool {
				return node != nil && !node(id)
			}))
		}
	}
	return out
}

// Missing returns the error for the first zone that nobody holds, or nil.
func Missing(needs []Need) error {
	for _, n := range needs {
		for i, z := range n.Zones {
			if len(n.Holders[i]) == 0 {
				return noCopy(n.Table, z)
			}
		}
	}
	return nil
}

func noCopy(t *schema.Table, z schema.Zone) error {
	return sqlerr.New(sqlerr.Unavailable, "zone %d of table %q has no live copy", z, t.Name.String()).
		WithHint("Start a node that holds it; system.zones lists them.")
}

// HoldsAll reports whether a node could run the query alone.
func HoldsAll(needs []Need, node schema.NodeID) bool {
	return !slices.ContainsFunc(needs, func(n Need) bool { return !n.heldBy(node) })
}

// Holders lists, in order, the nodes that hold any of the zones.
func Holders(needs []Need) []schema.NodeID {
	var nodes []schema.NodeID
	for _, n := range needs {
		nodes = lists.Unique(append(nodes, slices.Concat(n.Holders...)...))
	}
	slices.Sort(nodes)
	return nodes
}

// Assignment says which node reads what. Each zone of a partitioned table has one
// reader, and it is the same for all tables of a layout, so equal keys meet.
type Assignment struct {
	// Nodes starts with the home node.
	Nodes         []schema.NodeID
	Distributions map[schema.RelationID]Distribution
	Readers       map[schema.Layout]map[schema.Zone]schema.NodeID
}

// Zones returns the zones of a need that a node reads.
func (a Assignment) Zones(n Need, node schema.NodeID) []schema.Zone {
	if a.Distributions[n.Table.ID] != Partitioned {
		return n.Zones
	}
	return slices.DeleteFunc(slices.Clone(n.Zones), func(z schema.Zone) bool { return a.Readers[n.Table.Layout][z] != node })
}

// Assign shares the zones out evenly. The asking node is home if it reads
// anything, or if the query must stay there.
func Assign(needs []Need, self schema.NodeID, stay bool) (Assignment, error) {
	needs = withoutLaggards(needs)
	nodes := Holders(needs)
	if stay {
		nodes = append(nodes, self)
	}
	a := Assignment{Distributions: map[schema.RelationID]Distribution{}, Readers: map[schema.Layout]map[schema.Zone]schema.NodeID{}}
	candidates := map[schema.Layout]map[schema.Zone][]schema.NodeID{}
	for _, n := range needs {
		if !n.Divide && !slices.ContainsFunc(nodes, func(id schema.NodeID) bool { return !n.heldBy(id) }) {
			continue
		}
		a.Distributions[n.Table.ID] = Partitioned
		if candidates[n.Table.Layout] == nil {
			candidates[n.Table.Layout] = map[schema.Zone][]schema.NodeID{}
		}
		able := candidates[n.Table.Layout]
		for i, z := range n.Zones {
			if able[z] == nil {
				able[z] = slices.Clone(n.Holders[i])
			}
			able[z] = slices.DeleteFunc(able[z], func(id schema.NodeID) bool { return !slices.Contains(n.Holders[i], id) })
			if len(able[z]) == 0 {
				return a, noCopy(n.Table, z)
			}
		}
	}
	for layout, able := range candidates {
		a.Readers[layout] = share(able, self)
		for _, node := range a.Readers[layout] {
			a.Nodes = append(a.Nodes, node)
		}
	}
	slices.Sort(a.Nodes)
	if stay || slices.Contains(a.Nodes, self) {
		a.Nodes = slices.Insert(a.Nodes, 0, self)
	}
	a.Nodes = lists.Unique(a.Nodes)
	if len(a.Nodes) == 0 {
		a.Nodes = nodes[:1]
	}
	return a, nil
}

// withoutLaggards leaves out, where others can stand in, the nodes that lack
// some of a replicated table. One of them would make the table a partitioned one.
func withoutLaggards(needs []Need) []Need {
	replicated := slices.DeleteFunc(slices.Clone(needs), func(n Need) bool { return n.Table.Layout.Copies != schema.AllCopies })
	complete := slices.DeleteFunc(Holders(needs), func(id schema.NodeID) bool { return !HoldsAll(replicated, id) })
	fewer := heldAmong(needs, func(id schema.NodeID) bool { return slices.Contains(complete, id) })
	if Missing(fewer) != nil {
		return needs
	}
	return fewer
}

// Fewest leaves out as many of the dispensable nodes as the zones allow, last first.
func Fewest(needs []Need, dispensable []schema.NodeID) []Need {
	needs = withoutLaggards(needs)
	for _, node := range slices.Backward(dispensable) {
		if fewer := heldAmong(needs, func(id schema.NodeID) bool { return id != node }); Missing(fewer) == nil {
			needs = fewer
		}
	}
	return needs
}

func heldAmong(needs []Need, keep func(schema.NodeID) bool) []Need {
	fewer := make([]Need, len(needs))
	for i, n := range needs {
		fewer[i] = n.Only(nil, keep)
	}
	return fewer
}

// share gives each zone to one of its candidates, evenly and in runs, which scan faster.
func share(able map[schema.Zone][]schema.NodeID, self schema.NodeID) map[schema.Zone]schema.NodeID {
	var zones []schema.Zone
	load := map[schema.NodeID]int{}
	for z, nodes := range able {
		zones = append(zones, z)
		for _, node := range nodes {
			load[node] = 0
		}
	}
	slices.Sort(zones)
	lightest := func(nodes []schema.NodeID) schema.NodeID {
		best := nodes[0]
		for _, node := range nodes {
			if load[node] < load[best] || load[node] == load[best] && node == self {
				best = node
			}
		}
		return best
	}
	readers := make(map[schema.Zone]schema.NodeID, len(zones))
	var node schema.NodeID
	for _, z := range zones {
		if !slices.Contains(able[z], node) || load[node] >= len(zones)/len(load) {
			node = lightest(able[z])
		}
		readers[z] = node
		load[node]++
	}
	for moved := true; moved; {
		moved = false
		for _, z := range zones {
			if from, to := readers[z], lightest(able[z]); load[to]+1 < load[from] {
				readers[z] = to
				moved = true
				load[from]--
				load[to]++
			}
		}
	}
	return readers
}
