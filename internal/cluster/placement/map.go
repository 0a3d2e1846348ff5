package placement

import (
	"cmp"
	"slices"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
)

// Map is a placement: which nodes hold each zone, sorted by zone. It is shared between
// snapshots, so every change makes a new one. Its JSON form is a storage format.
type Map []Entry

// Entry is one zone of a placement.
type Entry struct {
	Zone schema.Zone `json:"zone"`
	// Since is a revision at which the zone was still empty, from which a new copy may replay the log.
	Since  schema.Revision `json:"since,omitempty"`
	Copies []Copy          `json:"copies"`
	// Pinned lists the nodes that the user asked for.
	Pinned []schema.NodeID `json:"pinned,omitempty"`
}

// Copy is a node's part in a zone.
type Copy struct {
	Node schema.NodeID `json:"node"`
	// Ready is set once the copy has applied everything through its entry into the placement.
	Ready bool `json:"ready,omitempty"`
	// Leaving marks a copy that serves until those that stay have caught up.
	Leaving bool `json:"leaving,omitempty"`
}

// Member is a sync node, which may hold copies.
type Member struct {
	ID    schema.NodeID
	Alive bool
	// Lost is set once it has been down for so long that its copies should be made again elsewhere.
	Lost bool
	// Draining is set if its copies are to go to the others for good.
	Draining bool
	// Rack names what it may fail together with; empty for nothing.
	Rack string
	// Load counts its copies in every placement.
	Load int
}

// New returns the first placement of a layout.
func New(layout schema.Layout, members []Member) Map {
	m, b := make(Map, layout.Zones), newBalancer(nil, newRoster(members))
	for i := range m {
		m[i] = b.newEntry(schema.Zone(i+1), 0, layout)
	}
	return m
}

// With returns m with some different zones that were empty at since. Each new one in turn is ready on the least loaded members.
func (m Map) With(zones []schema.Zone, since schema.Revision, layout schema.Layout, members []Member) Map {
	var b *balancer
	var fresh []Entry
	for _, zone := range zones {
		if _, known := m.Entry(zone); known {
			continue
		}
		if b == nil {
			b = newBalancer(m, newRoster(members))
		}
		b.roster = newRoster(members)
		fresh = append(fresh, b.newEntry(zone, since, layout))
	}
	return m.Plus(fresh)
}

// Plus returns m with the entries of some zones that it does not have.
func (m Map) Plus(entries []Entry) Map {
	if len(entries) == 0 {
		return m
	}
	m = append(slices.Clip(m), entries...)
	slices.SortFunc(m, func(a, b Entry) int { return cmp.Compare(a.Zone, b.Zone) })
	return m
}

func (b *balancer) newEntry(zone schema.Zone, since schema.Revision, layout schema.Layout) Entry {
	e := Entry{Zone: zone, Since: since}
	for i := range TargetCopies(layout, b.members) {
		b.add(&e, b.bestMember(&e, "").ID)
		e.Copies[i].Ready = true
	}
	return e
}

// Put returns m with an entry added or replaced.
func (m Map) Put(entry Entry) Map {
	i, found := m.search(entry.Zone)
	m = slices.Clone(m)
	if found {
		m[i] = entry
		return m
	}
	return slices.Insert(m, i, entry)
}

// TargetCopies returns how many copies each zone of a layout should have.
func TargetCopies(layout schema.Layout, members []Member) int {
	staying := 0
	for _, m := range members {
		if !m.Draining {
			staying++
		}
	}
	if layout.Copies == schema.AllCopies {
		return staying
	}
	return min(layout.Copies, staying)
}

// DurableCopies returns on how many nodes a write must be before it is acknowledged.
func DurableCopies(layout schema.Layout, members []Member) int {
	return min(2, TargetCopies(layout, members))
}

func (m Map) search(zone schema.Zone) (int, bool) {
	return slices.BinarySearchFunc(m, zone, func(e Entry, z schema.Zone) int { return cmp.Compare(e.Zone, z) })
}

// Entry returns a zone's entry.
func (m Map) Entry(zone schema.Zone) (Entry, bool) {
	if i, found := m.search(zone); found {
		return m[i], true
	}
	return Entry{}, false
}

// Zones lists the zones in order.
func (m Map) Zones() []schema.Zone {
	return lists.Map(m, func(e Entry) schema.Zone { return e.Zone })
}

// Ready lists the nodes that may be asked to read a zone.
func (m Map) Ready(zone schema.Zone) []schema.NodeID {
	e, _ := m.Entry(zone)
	var nodes []schema.NodeID
	for _, c := range e.Copies {
		if c.Ready {
			nodes = append(nodes, c.Node)
		}
	}
	return nodes
}

// Equal reports whether two placements say the same.
func (m Map) Equal(other Map) bool {
	return slices.EqualFunc(m, other, func(a, b Entry) bool {
		return a.Zone == b.Zone && a.Since == b.Since && slices.Equal(a.Copies, b.Copies) && slices.Equal(a.Pinned, b.Pinned)
	})
}

// Copy returns a node's copy of the zone, in whatever state.
func (e Entry) Copy(node schema.NodeID) (Copy, bool) {
	if i := e.index(node); i >= 0 {
		return e.Copies[i], true
	}
	return Copy{}, false
}

func (e Entry) index(node schema.NodeID) int {
	return slices.IndexFunc(e.Copies, func(c Copy) bool { return c.Node == node })
}

func (e Entry) stays(node schema.NodeID) bool {
	c, ok := e.Copy(node)
	return ok && !c.Leaving
}

func (e Entry) staying() []Copy {
	return slices.DeleteFunc(slices.Clone(e.Copies), func(c Copy) bool { return c.Leaving })
}

// Witnesses lists the copies whose progress permits the log to be truncated. A
// leaving copy counts only while one that stays is still joining, so that by the
// time it goes the log no longer depends on it.
func (e Entry) Witnesses() []schema.NodeID {
	copies := e.staying()
	if slices.ContainsFunc(copies, func(c Copy) bool { return !c.Ready }) {
		copies = e.Copies
	}
	var nodes []schema.NodeID
	for _, c := range copies {
		if c.Ready {
			nodes = append(nodes, c.Node)
		}
	}
	return nodes
}

// Load counts the copies that stay on each node.
func (m Map) Load() map[schema.NodeID]int {
	load := map[schema.NodeID]int{}
	for _, e := range m {
		for _, c := range e.Copies {
			if !c.Leaving {
				load[c.Node]++
			}
		}
	}
	return load
}
