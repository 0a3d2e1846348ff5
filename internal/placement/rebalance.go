package placement

import (
	"cmp"
	"slices"

	"hyades/internal/schema"
)

// Rebalance returns m with the fewest moves started that give every zone its
// copies, honour its pins, and give every live member an even share. A move adds
// a joining copy and marks the old one as leaving; Settle finishes it.
func Rebalance(m Map, layout schema.Layout, members []Member) Map {
	b := balancer{zones: slices.Clone(m), members: members}
	for i := range b.zones {
		e := &b.zones[i]
		e.Copies = slices.DeleteFunc(slices.Clone(e.Copies), func(c Copy) bool { return !b.isMember(c.Node) })
		e.Pinned = slices.DeleteFunc(slices.Clone(e.Pinned), func(id schema.NodeID) bool { return !b.isMember(id) })
	}
	b.load = b.zones.load()
	for i := range b.zones {
		b.fit(&b.zones[i], Wanted(layout, members))
		b.replaceLost(&b.zones[i])
	}
	for b.evenOut() {
	}
	return b.zones
}

type balancer struct {
	zones   Map
	members []Member
	load    map[schema.NodeID]int
}

func (b *balancer) isMember(id schema.NodeID) bool {
	return slices.ContainsFunc(b.members, func(m Member) bool { return m.ID == id })
}

func (b *balancer) add(e *Entry, node schema.NodeID) {
	if i := e.index(node); i >= 0 {
		e.Copies[i].Leaving = false
	} else {
		e.Copies = append(e.Copies, Copy{Node: node})
	}
	b.load[node]++
}

func (b *balancer) remove(e *Entry, node schema.NodeID) {
	if i := e.index(node); e.Copies[i].Ready {
		e.Copies[i].Leaving = true
	} else {
		e.Copies = slices.Delete(e.Copies, i, i+1)
	}
	b.load[node]--
}

// fit gives a zone its pinned copies, and as many in all as it should have.
func (b *balancer) fit(e *Entry, want int) {
	for _, node := range e.Pinned {
		if !e.stays(node) {
			b.add(e, node)
		}
	}
	for len(e.staying()) < want {
		b.add(e, e.roomiest(b.members, b.load).ID)
	}
	for len(e.staying()) > max(want, len(e.Pinned)) {
		free := slices.DeleteFunc(e.staying(), func(c Copy) bool { return slices.Contains(e.Pinned, c.Node) })
		b.remove(e, slices.MaxFunc(free, func(x, y Copy) int { return cmp.Compare(b.load[x.Node], b.load[y.Node]) }).Node)
	}
}

// replaceLost moves a zone's copies off lost members, if it has a live copy to make them from and somewhere to put them.
func (b *balancer) replaceLost(e *Entry) {
	usable := slices.ContainsFunc(b.members, func(m Member) bool {
		c, _ := e.Copy(m.ID)
		return m.Alive && c.Ready
	})
	for _, lost := range b.members {
		if !usable || !lost.Lost || !e.stays(lost.ID) || len(e.staying()) == len(b.members) || slices.Contains(e.Pinned, lost.ID) {
			continue
		}
		if to := e.roomiest(b.members, b.load); to.Alive {
			b.add(e, to.ID)
			b.remove(e, lost.ID)
		}
	}
}

// evenOut starts one move from a fuller live member to an emptier one, if any helps.
// A hand-placed zone stays as it is.
func (b *balancer) evenOut() bool {
	live := slices.DeleteFunc(slices.Clone(b.members), func(m Member) bool { return !m.Alive })
	slices.SortStableFunc(live, func(x, y Member) int { return cmp.Compare(b.load[x.ID], b.load[y.ID]) })
	for _, to := range live {
		for _, from := range slices.Backward(live) {
			if b.load[from.ID]-b.load[to.ID] < 2 {
				break
			}
			for i := range b.zones {
				if e := &b.zones[i]; len(e.Pinned) == 0 && e.stays(from.ID) && !e.stays(to.ID) {
					b.add(e, to.ID)
					b.remove(e, from.ID)
					return true
				}
			}
		}
	}
	return false
}

// Settle returns m with its moves advanced: a joining copy that is current
// becomes ready, and leaving copies go once all that stay were already ready and
// are current.
func Settle(m Map, current func(schema.NodeID, schema.Zone) bool) Map {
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
