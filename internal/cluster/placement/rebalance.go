package placement

import (
	"cmp"
	"maps"
	"slices"

	"hyades/internal/base/schema"
)

// Rebalance returns m with the fewest moves started that give every zone its copies, honour
// its pins, keep its copies in different racks, and give every live member an even share.
// A move adds a joining copy and marks the old one as leaving; AdvanceMoves finishes it.
func Rebalance(m Map, layout schema.Layout, members []Member) Map {
	b := newBalancer(m, newRoster(members))
	b.balance(layout)
	return b.zones
}

// RebalanceAll is Rebalance for every placement. It also evens out the members' shares of
// all the placements together, which matters when each has few zones.
func RebalanceAll(all map[schema.Layout]Map, members []Member) map[schema.Layout]Map {
	r := newRoster(members)
	layouts := slices.SortedFunc(maps.Keys(all), schema.Layout.Compare)
	balancers := make([]*balancer, len(layouts))
	for _, member := range r.list {
		member.Load = 0
	}
	for i, layout := range layouts {
		balancers[i] = newBalancer(all[layout], r)
		for id, n := range balancers[i].load {
			r.byID[id].Load += n
		}
	}
	for i, b := range balancers {
		b.balance(layouts[i])
	}
	// Moves across the mean come first, so that no member gives a copy only to be given another.
	live, total := r.live(), 0
	for _, member := range live {
		total += member.Load
	}
	mean := total / max(len(live), 1)
	for _, bounds := range [][2]int{{mean + 1, mean}, {mean, mean}, {mean + 1, mean + 1}, {0, total}} {
		for moved := true; moved; {
			moved = false
			for _, b := range balancers {
				for b.spread(live, bounds[0], bounds[1]) {
					moved = true
				}
			}
		}
	}
	next := make(map[schema.Layout]Map, len(all))
	for i, b := range balancers {
		next[layouts[i]] = b.zones
	}
	return next
}

// roster is the members, whose loads follow the moves.
type roster struct {
	members []Member
	list    []*Member
	byID    map[schema.NodeID]*Member
}

func newRoster(members []Member) roster {
	r := roster{members: slices.Clone(members), byID: make(map[schema.NodeID]*Member, len(members))}
	for i, m := range r.members {
		r.list = append(r.list, &r.members[i])
		r.byID[m.ID] = &r.members[i]
	}
	return r
}

// balancer plans the moves of one placement, on its own copy of it.
type balancer struct {
	roster
	zones Map
	load  map[schema.NodeID]int // the copies that stay on each node, in this placement
}

func newBalancer(m Map, r roster) *balancer {
	b := &balancer{roster: r, zones: slices.Clone(m)}
	for i := range b.zones {
		e := &b.zones[i]
		e.Copies = slices.DeleteFunc(slices.Clone(e.Copies), func(c Copy) bool { return r.byID[c.Node] == nil })
		e.Pinned = slices.DeleteFunc(slices.Clone(e.Pinned), func(id schema.NodeID) bool { return r.byID[id] == nil || r.byID[id].Draining })
	}
	b.load = b.zones.Load()
	return b
}

// balance meets the hard needs of each zone first, and then evens out the members.
func (b *balancer) balance(layout schema.Layout) {
	want := TargetCopies(layout, b.members)
	for i := 0; i < len(b.zones) && want > 0; i++ {
		b.fit(&b.zones[i], want)
		b.relocate(&b.zones[i])
	}
	for b.evenOut() {
	}
}

// add gives a node a copy, or lets its leaving one stay.
func (b *balancer) add(e *Entry, node schema.NodeID) {
	if i := e.index(node); i >= 0 {
		e.Copies[i].Leaving = false
	} else {
		e.Copies = append(e.Copies, Copy{Node: node})
	}
	b.load[node]++
	b.byID[node].Load++
}

// remove marks a node's copy as leaving. One that is not yet ready serves nobody, and goes at once.
func (b *balancer) remove(e *Entry, node schema.NodeID) {
	if i := e.index(node); e.Copies[i].Ready {
		e.Copies[i].Leaving = true
	} else {
		e.Copies = slices.Delete(e.Copies, i, i+1)
	}
	b.load[node]--
	b.byID[node].Load--
}

// inSameRack counts a zone's copies in a member's rack, leaving out its own and one other node's.
func (b *balancer) inSameRack(e *Entry, m *Member, without schema.NodeID) (n int) {
	for _, c := range e.Copies {
		if m.Rack != "" && !c.Leaving && c.Node != m.ID && c.Node != without && b.byID[c.Node].Rack == m.Rack {
			n++
		}
	}
	return n
}

// compareLoad orders members by their share of this placement, and then of all.
func (b *balancer) compareLoad(x, y *Member) int {
	return cmp.Or(cmp.Compare(b.load[x.ID], b.load[y.ID]), cmp.Compare(x.Load, y.Load))
}

// compareFor orders members as homes for a copy of a zone, in place of another node's.
func (b *balancer) compareFor(e *Entry, without schema.NodeID) func(x, y *Member) int {
	dead := func(m *Member) int {
		if m.Alive {
			return 0
		}
		return 1
	}
	return func(x, y *Member) int {
		return cmp.Or(dead(x)-dead(y), b.inSameRack(e, x, without)-b.inSameRack(e, y, without), b.compareLoad(x, y))
	}
}

// bestMember returns the best member for one more copy, or nil.
func (b *balancer) bestMember(e *Entry, without schema.NodeID) (best *Member) {
	better := b.compareFor(e, without)
	for _, m := range b.list {
		if !m.Draining && !e.stays(m.ID) && (best == nil || better(m, best) < 0) {
			best = m
		}
	}
	return best
}

// fit gives a zone its pinned copies, and as many in all as it should have, on members that are staying.
func (b *balancer) fit(e *Entry, want int) {
	for _, node := range e.Pinned {
		if !e.stays(node) {
			b.add(e, node)
		}
	}
	for _, c := range e.staying() {
		if b.byID[c.Node].Draining {
			b.remove(e, c.Node)
		}
	}
	for len(e.staying()) < want {
		b.add(e, b.bestMember(e, "").ID)
	}
	for len(e.staying()) > max(want, len(e.Pinned)) {
		free := slices.DeleteFunc(e.staying(), func(c Copy) bool { return slices.Contains(e.Pinned, c.Node) })
		b.remove(e, slices.MaxFunc(free, func(x, y Copy) int { return b.compareFor(e, "")(b.byID[x.Node], b.byID[y.Node]) }).Node)
	}
}

// relocate moves a zone's copies off lost members and out of each other's racks, if it has a live copy to make them from and somewhere to put them.
func (b *balancer) relocate(e *Entry) {
	if !slices.ContainsFunc(e.Copies, func(c Copy) bool { return c.Ready && b.byID[c.Node].Alive }) {
		return
	}
	for _, c := range e.staying() {
		from := b.byID[c.Node]
		crowd := b.inSameRack(e, from, "")
		if !from.Lost && (crowd == 0 || !from.Alive) || slices.Contains(e.Pinned, from.ID) {
			continue
		}
		if to := b.bestMember(e, from.ID); to != nil && to.Alive && (from.Lost || b.inSameRack(e, to, from.ID) < crowd) {
			b.add(e, to.ID)
			b.remove(e, from.ID)
		}
	}
}

func (r roster) live() []*Member {
	return slices.DeleteFunc(slices.Clone(r.list), func(m *Member) bool { return !m.Alive || m.Draining })
}

// move starts to move some zone from one member to another. It leaves a hand-placed zone, and crowds no rack.
func (b *balancer) move(from, to *Member) bool {
	// A copy that has not been made yet costs nothing to move.
	for _, ready := range []bool{false, true} {
		for i := range b.zones {
			e := &b.zones[i]
			if c, held := e.Copy(from.ID); held && !c.Leaving && c.Ready == ready && len(e.Pinned) == 0 && !e.stays(to.ID) &&
				b.inSameRack(e, to, from.ID) <= b.inSameRack(e, from, "") {
				b.add(e, to.ID)
				b.remove(e, from.ID)
				return true
			}
		}
	}
	return false
}

// evenOut starts one move from a fuller live member to an emptier one, if any helps.
func (b *balancer) evenOut() bool {
	live := b.live()
	slices.SortStableFunc(live, b.compareLoad)
	for _, to := range live {
		for _, from := range slices.Backward(live) {
			if b.load[from.ID]-b.load[to.ID] < 2 {
				break
			}
			if b.move(from, to) {
				return true
			}
		}
	}
	return false
}

// spread starts one move that leaves this placement as even as it is, and makes all together more so.
// It is from a member with more than above, to one with less than below.
func (b *balancer) spread(live []*Member, above, below int) bool {
	slices.SortStableFunc(live, func(x, y *Member) int { return cmp.Compare(x.Load, y.Load) })
	for _, from := range slices.Backward(live) {
		for i := 0; from.Load > above && live[i].Load < below && from.Load-live[i].Load >= 2 && b.load[from.ID] > 0; i++ {
			if b.load[from.ID] > b.load[live[i].ID] && b.move(from, live[i]) {
				return true
			}
		}
	}
	return false
}

// AdvanceMoves returns m with its moves advanced: a joining copy that is current
// becomes ready, and leaving copies go once all that stay were already ready and
// are current.
func AdvanceMoves(m Map, current func(schema.NodeID, schema.Zone) bool) Map {
	m = slices.Clone(m)
	for i, e := range m {
		staying := e.staying()
		if !slices.ContainsFunc(staying, func(c Copy) bool { return !c.Ready || !current(c.Node, e.Zone) }) {
			m[i].Copies = staying
			continue
		}
		m[i].Copies = slices.Clone(e.Copies)
		for j, c := range e.Copies {
			m[i].Copies[j].Ready = c.Ready || current(c.Node, e.Zone)
		}
	}
	return m
}
