package control

import (
	"maps"
	"slices"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/placement"
)

// A copy moves in steps. Each is one conditional write of the placement, so any controller can go
// on from any of them.
//
//  1. The new copy is added, not yet ready, and the old one is marked as leaving. The old one
//     goes on serving reads and applying the log. The new node sees its entry and fetches the zone.
//  2. A poll shows that the new copy has applied the head of every table with that placement. It
//     becomes ready, and from then on readers use it and writers wait for it.
//  3. A later poll shows that all the copies that stay are ready and current. The leaving copy is
//     removed. It is a later one because commits between the poll and the write of step 2 did not
//     wait for the new copy.
//  4. The old node deletes its rows, once no snapshot reads them and the records that it applied
//     have been truncated. See package replica.
//
// So a move never leaves a zone with fewer ready copies. If the new node dies at step 1 or 2, the old
// copy stays until that node is back or is replaced in its turn.

// movePlan is what one round does to the placements, in the order of their layouts.
type movePlan struct {
	unused  []schema.Layout // no table has them, so their placements are deleted
	changes []placementChange
	// balanced is to be passed to the next round.
	balanced balanceInputs
}

type placementChange struct {
	layout schema.Layout
	next   placement.Map
}

// balanceInputs is placements and members for which there was nothing to move. It saves finding
// that out again in every round.
type balanceInputs struct {
	placed  schema.Revision // the snapshot's
	members []placement.Member
}

// membersWithLosses returns the snapshot's members, with those marked whose copies are to be made again elsewhere.
func membersWithLosses(s *catalog.Snapshot, down downtimes, replaceAfter time.Duration) []placement.Member {
	members := s.Members()
	for i, member := range members {
		members[i].Lost = down.lost(s, member.ID, replaceAfter)
	}
	return members
}

// planMoves advances the moves that are under way, and starts those that are needed.
func planMoves(s *catalog.Snapshot, polls polls, members []placement.Member, balanced balanceInputs) movePlan {
	tables := map[schema.Layout][]*schema.Table{}
	for _, t := range s.Tables() {
		tables[t.Layout] = append(tables[t.Layout], t)
	}
	before := s.Placements()
	layouts := slices.SortedFunc(maps.Keys(before), schema.Layout.Compare)
	plan := movePlan{balanced: balanceInputs{s.PlacementVersion, members}}
	advanced := map[schema.Layout]placement.Map{}
	changed := s.PlacementVersion != balanced.placed || !slices.Equal(members, balanced.members)
	for _, layout := range layouts {
		if len(tables[layout]) == 0 {
			plan.unused = append(plan.unused, layout)
			continue
		}
		advanced[layout] = placement.AdvanceMoves(before[layout], func(node schema.NodeID, zone schema.Zone) bool {
			return !slices.ContainsFunc(tables[layout], func(t *schema.Table) bool {
				return polls.applied(s, node, t, zone) < s.Head(t.Generation).Revision
			})
		})
		changed = changed || !advanced[layout].Equal(before[layout])
	}
	if !changed {
		return plan
	}
	after := placement.RebalanceAll(advanced, members)
	for _, layout := range layouts {
		if next, used := after[layout]; used && !next.Equal(before[layout]) {
			plan.changes = append(plan.changes, placementChange{layout, next})
			plan.balanced = balanceInputs{}
		}
	}
	return plan
}
