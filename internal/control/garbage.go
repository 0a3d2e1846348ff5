package control

import (
	"slices"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/placement"
)

// truncation deletes a table's records up to and including the one at a revision.
type truncation struct {
	table   *schema.Table
	through schema.Revision
}

// truncations returns the records that may leave the log.
//
// An inline commit is durable only in its record until copies have applied it, so a record stays
// until two ready copies of every zone have, or the only one. A copy that is further behind then
// catches up from those. The delete is conditional on the placement, so it cannot count on a copy that
// has since been told to leave. A record also stays until it has expired, because conflicts are judged
// row by row only while it does. A log that is past half its budget does not wait for that.
func truncations(s *catalog.Snapshot, polls polls, expired schema.Revision) (all []truncation) {
	if s.LogBytes > s.LogBudget()/2 {
		expired = s.Revision
	}
	for _, t := range s.Tables() {
		log := s.Log(t.Generation)
		if len(log) == 0 || log[0].Revision > expired {
			continue
		}
		kept := log.After(min(expired, durablyApplied(s, polls, t)))
		if n := len(log) - len(kept); n > 0 {
			all = append(all, truncation{t, log[n-1].Revision})
		}
	}
	return all
}

// durablyApplied returns the revision through which two ready copies of each zone, or the only one, have applied a table's log.
func durablyApplied(s *catalog.Snapshot, polls polls, t *schema.Table) schema.Revision {
	through := s.Head(t.Generation).Revision
	for _, entry := range s.Placement(t) {
		through = min(through, zoneDurablyApplied(s, polls, t, entry))
	}
	return through
}

func zoneDurablyApplied(s *catalog.Snapshot, polls polls, t *schema.Table, entry placement.Entry) schema.Revision {
	applied := lists.Map(entry.Witnesses(), func(node schema.NodeID) schema.Revision { return polls.applied(s, node, t, entry.Zone) })
	if len(applied) == 0 {
		return 0
	}
	slices.Sort(applied)
	return applied[max(0, len(applied)-2)]
}

// vacuumLimits returns, for each table that has a staged commit which two copies have yet to apply,
// the revision just before it.
//
// A copy that lacks the commit's rows fetches them from a peer, as the changes since that revision. If
// the peer had vacuumed past it, the copy would have to be deleted and fetched whole, and meanwhile
// the commits that have left the log would be on one node. Inline commits need no peer.
func vacuumLimits(s *catalog.Snapshot, polls polls) map[schema.GenerationID]schema.Revision {
	limits := map[schema.GenerationID]schema.Revision{}
	for _, t := range s.Tables() {
		log := s.Log(t.Generation)
		if len(log) == 0 {
			continue
		}
		for _, record := range log.After(durablyApplied(s, polls, t)) {
			if slices.ContainsFunc(record.Changes, catalog.Change.Staged) {
				limits[t.Generation] = record.Previous
				break
			}
		}
	}
	return limits
}

// nextGCWatermark returns the oldest revision at which any live node reads. The nodes learn it with
// the next poll, and remove only what no snapshot from there on can see. A node that is down does
// not hold it back: if that node is in fact still reading, its query gets "snapshot too old".
func nextGCWatermark(s *catalog.Snapshot, polls polls, previous schema.Revision) schema.Revision {
	watermark := s.Revision
	for _, n := range s.Nodes() {
		switch {
		case polls.answered(n.ID):
			watermark = min(watermark, polls[n.ID].oldest)
		case n.Alive:
			watermark = min(watermark, previous) // it may be reading anything since we last knew
		}
	}
	return watermark
}

// abandonedIntents lists, in order, the intents of processes that have restarted, been removed or
// long been down. Deleting one is safe even if its writer lives, because the commit then fails.
func abandonedIntents(s *catalog.Snapshot, down downtimes) (commits []schema.CommitID) {
	for _, intent := range s.Intents() {
		owner, _ := s.Node(intent.Node)
		if owner.Epoch != catalog.Epoch(intent.Commit) || down[owner.ID] > abandonAfter {
			commits = append(commits, intent.Commit)
		}
	}
	slices.Sort(commits)
	return commits
}
