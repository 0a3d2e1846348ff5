package control

import (
	"slices"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/replica"
)

// polls has the answer of each node that gave one. A node answers only once it has seen the
// round's snapshot, so a copy that it does not list as behind has applied that snapshot's head.
// Nothing is assumed of a node that is silent.
type polls map[schema.NodeID]progress

type progress struct {
	// oldest is the earliest revision at which the node reads, now or later.
	oldest schema.Revision
	// behind has the revision that each lagging copy has applied.
	behind map[copyID]schema.Revision
}

type copyID struct {
	generation schema.GenerationID
	zone       schema.Zone
}

func (p polls) add(node schema.NodeID, answer replica.Progress) {
	behind := make(map[copyID]schema.Revision, len(answer.Behind))
	for _, c := range answer.Behind {
		behind[copyID{c.Generation, c.Zone}] = c.Applied
	}
	p[node] = progress{answer.Oldest, behind}
}

func (p polls) answered(node schema.NodeID) bool {
	_, ok := p[node]
	return ok
}

// applied returns a revision that a copy in the polled snapshot's placement is known to have reached.
func (p polls) applied(s *catalog.Snapshot, node schema.NodeID, t *schema.Table, zone schema.Zone) schema.Revision {
	if !p.answered(node) {
		return 0
	}
	if applied, lagging := p[node].behind[copyID{t.Generation, zone}]; lagging {
		return applied
	}
	return s.Head(t.Generation).Revision
}

// caughtUp reports whether all of a node's copies are known to have applied their heads in the polled snapshot.
func (p polls) caughtUp(s *catalog.Snapshot, node schema.NodeID) bool {
	for c, applied := range p[node].behind {
		if applied < s.Head(c.generation).Revision {
			return false
		}
	}
	return p.answered(node)
}

// quiescent reports whether there is nothing to wait for: no copy is behind, and no node is draining.
func quiescent(s *catalog.Snapshot, polls polls) bool {
	return !slices.ContainsFunc(s.Nodes(), func(n catalog.Node) bool { return !polls.caughtUp(s, n.ID) || n.Draining != "" })
}

// noLongerStale lists the nodes that writers have stopped waiting for, and that have caught up.
func noLongerStale(s *catalog.Snapshot, polls polls) (nodes []schema.NodeID) {
	for _, n := range s.Nodes() {
		if n.Stale && polls.caughtUp(s, n.ID) {
			nodes = append(nodes, n.ID)
		}
	}
	return nodes
}

// downtimes says for how long this controller has seen each node down. It has no entry for one that is up.
type downtimes map[schema.NodeID]time.Duration

// abandonAfter is how long a node must be down before the work that it had begun is given up.
const abandonAfter = time.Minute

// lost reports whether a node has been down for so long that others take its place.
// The log cannot be truncated while a zone is a copy short, so a filling log does not wait.
func (d downtimes) lost(s *catalog.Snapshot, node schema.NodeID, replaceAfter time.Duration) bool {
	downtime, down := d[node]
	return down && (downtime > replaceAfter || downtime > abandonAfter && s.LogBytes > s.LogBudget())
}
