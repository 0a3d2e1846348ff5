package control

import (
	"fmt"
	"slices"
	"time"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/placement"
	"hyades/internal/replica"
)

// reports holds, for each node that answered, how far its lagging copies have got.
type reports map[schema.NodeID]map[copyID]schema.Revision

type copyID struct {
	generation schema.GenerationID
	zone       schema.Zone
}

func (r reports) add(node schema.NodeID, behind []replica.Copy) {
	r[node] = map[copyID]schema.Revision{}
	for _, c := range behind {
		r[node][copyID{c.Generation, c.Zone}] = c.Applied
	}
}

// applied returns a revision that a copy in the polled snapshot's map is known to have reached.
func (r reports) applied(s *catalog.Snapshot, node schema.NodeID, t *schema.Table, zone schema.Zone) schema.Revision {
	behind, answered := r[node]
	if at, lagging := behind[copyID{t.Generation, zone}]; lagging || !answered {
		return at
	}
	return s.Head(t.Generation).Revision
}

func (r reports) currentEverywhere(s *catalog.Snapshot, node schema.NodeID) bool {
	behind, answered := r[node]
	for c, at := range behind {
		if at < s.Head(c.generation).Revision {
			return false
		}
	}
	return answered
}

// safe returns the revision through which two ready copies of each zone, or the only one, have applied a table's log.
func (r reports) safe(s *catalog.Snapshot, t *schema.Table) schema.Revision {
	through := s.Head(t.Generation).Revision
	for _, entry := range s.ZoneMap(t) {
		reached := lists.Map(entry.Witnesses(), func(node schema.NodeID) schema.Revision { return r.applied(s, node, t, entry.Zone) })
		if len(reached) == 0 {
			return 0
		}
		slices.Sort(reached)
		through = min(through, reached[max(0, len(reached)-2)])
	}
	return through
}

func (k *keeper) truncations(s *catalog.Snapshot, reports reports) []*catalog.Txn {
	old := k.clock.at(time.Now().Add(-k.LogAge))
	if s.LogBytes > s.LogBudget()/2 {
		old = s.Revision
	}
	const tablesPerTxn = 1000
	var txns []*catalog.Txn
	n := 0
	for _, t := range s.Tables() {
		log := s.Log(t.Generation)
		if len(log) == 0 || log[0].Revision > old {
			continue
		}
		if done := len(log) - len(log.After(min(old, reports.safe(s, t)))); done > 0 {
			n++
			if n%tablesPerTxn == 1 {
				txns = append(txns, k.Catalog.Begin(s))
			}
			txns[len(txns)-1].Truncate(t, log[done-1].Revision)
		}
	}
	return txns
}

// moves advances and starts the moves of every map, and deletes the maps that no table uses.
func (k *keeper) moves(s *catalog.Snapshot, reports reports) []*catalog.Txn {
	users := map[schema.Layout][]*schema.Table{}
	for _, t := range s.Tables() {
		users[t.Layout] = append(users[t.Layout], t)
	}
	members := s.Members()
	for i, member := range members {
		members[i].Lost = k.lost(member.ID, s)
	}
	var txns []*catalog.Txn
	change := func(write func(*catalog.Txn)) {
		txns = append(txns, k.Catalog.Begin(s))
		write(txns[len(txns)-1])
	}
	before, settled, moving := s.ZoneMaps(), map[schema.Layout]placement.Map{}, false
	for layout, m := range before {
		if len(users[layout]) == 0 {
			change(func(txn *catalog.Txn) { txn.DeleteMap(layout) })
			continue
		}
		settled[layout] = placement.AdvanceMoves(m, func(node schema.NodeID, zone schema.Zone) bool {
			return !slices.ContainsFunc(users[layout], func(t *schema.Table) bool {
				return reports.applied(s, node, t, zone) < s.Head(t.Generation).Revision
			})
		})
		moving = moving || !settled[layout].Equal(m)
	}
	state := fmt.Sprint(s.Placed, members)
	if !moving && state == k.balanced {
		return txns
	}
	k.balanced = state
	for layout, next := range placement.RebalanceAll(settled, members) {
		if !next.Equal(before[layout]) {
			k.balanced = ""
			change(func(txn *catalog.Txn) {
				txn.RequireDefinitions() // a table may have left this map for one of its own
				for _, member := range members {
					txn.RequireMember(member.ID) // one that has drained must get no new copy
				}
				txn.PutMap(layout, next)
			})
		}
	}
	return txns
}
