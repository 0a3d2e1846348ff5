package catalog

import (
	"cmp"
	"maps"
	"slices"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/placement"
)

// Snapshot is the cluster's state at one revision. It and all that it returns are immutable.
type Snapshot struct {
	Revision schema.Revision
	// Format is the one in which the members write.
	Format int
	// Version is the revision of the last change of definitions.
	Version schema.Revision
	// PlacementVersion is the revision of the last change of a placement.
	PlacementVersion schema.Revision
	// LogBytes is the size of the records that have not been truncated.
	LogBytes int64
	// DefinitionBytes is the size of the definitions: the sum of their charges.
	DefinitionBytes int64
	// Dated marks a snapshot, such as one from an Excerpt, which only this node can read.
	Dated bool

	cluster        string           // its id
	rights         schema.Revision  // see RightsVersion
	placementBytes int64            // DefinitionBytes for the placements
	leastMemory    int64            // of the nodes that have told theirs, or 0
	charges        map[string]int64 // by key

	*definitions
	histories     map[schema.GenerationID]history
	placements    map[schema.Layout]versionedPlacement
	loads         map[schema.NodeID]int // copies in all the maps
	nodes         map[schema.NodeID]Node
	intents       map[schema.CommitID]Intent
	fairnessLocks map[int64]FairnessLock
	counters      map[schema.GenerationID]Counter
	tasks         map[int64]Task
	claims        map[int64]Claim
	tails         map[schema.RelationID]Tail
	// spaces has, for the prefix of each Space[K, V], a map[K]Entry[V].
	spaces map[string]any
}

type history struct {
	head Head
	log  Log
}

type versionedPlacement struct {
	placement.Map
	modified schema.Revision
}

func emptySnapshot() *Snapshot {
	return &Snapshot{
		definitions:   emptyDefinitions(),
		charges:       map[string]int64{},
		histories:     map[schema.GenerationID]history{},
		placements:    map[schema.Layout]versionedPlacement{},
		loads:         map[schema.NodeID]int{},
		nodes:         map[schema.NodeID]Node{},
		intents:       map[schema.CommitID]Intent{},
		fairnessLocks: map[int64]FairnessLock{},
		counters:      map[schema.GenerationID]Counter{},
		tasks:         map[int64]Task{},
		claims:        map[int64]Claim{},
		tails:         map[schema.RelationID]Tail{},
	}
}

// Head returns a generation's latest commit; the zero Head if there is no such generation.
func (s *Snapshot) Head(generation schema.GenerationID) Head { return s.histories[generation].head }

// Log returns a generation's records.
func (s *Snapshot) Log(generation schema.GenerationID) Log { return s.histories[generation].log }

// Since returns a generation's records after a revision. They are complete unless the first of those has been truncated.
func (s *Snapshot) Since(generation schema.GenerationID, revision schema.Revision) (records Log, complete bool) {
	records = s.Log(generation).After(revision)
	if len(records) == 0 {
		return nil, s.Head(generation).Revision <= revision
	}
	return records, records[0].Previous <= revision
}

// Placement returns where a table's zones are, or would be if it were created now.
func (s *Snapshot) Placement(t *schema.Table) placement.Map {
	if m, ok := s.placements[t.Layout]; ok {
		return m.Map
	}
	if t.OnNodes == nil {
		return placement.New(t.Layout, s.Members())
	}
	entry := placement.Entry{Zone: 1, Pinned: t.OnNodes}
	for _, node := range t.OnNodes {
		entry.Copies = append(entry.Copies, placement.Copy{Node: node, Ready: true})
	}
	return placement.Map{entry}
}

// WithPlacement returns s with another placement for a layout, for reading zones that a transaction brings into being.
func (s *Snapshot) WithPlacement(layout schema.Layout, m placement.Map) *Snapshot {
	next := *s
	next.placements = maps.Clone(s.placements)
	next.placements[layout] = versionedPlacement{m, s.placements[layout].modified}
	return &next
}

// Placements returns every placement, whether or not a table uses it.
func (s *Snapshot) Placements() map[schema.Layout]placement.Map {
	all := make(map[schema.Layout]placement.Map, len(s.placements))
	for layout, m := range s.placements {
		all[layout] = m.Map
	}
	return all
}

// Node returns a member of the cluster.
func (s *Snapshot) Node(id schema.NodeID) (Node, bool) {
	n, ok := s.nodes[id]
	return n, ok
}

// NodeNamed returns a member of the cluster.
func (s *Snapshot) NodeNamed(name string) (Node, bool) {
	for _, n := range s.nodes {
		if n.Name == name {
			return n, true
		}
	}
	return Node{}, false
}

// Alive reports whether a node is a member that holds its lease.
func (s *Snapshot) Alive(id schema.NodeID) bool { return s.nodes[id].Alive }

// Nodes lists the members by name.
func (s *Snapshot) Nodes() []Node {
	return slices.SortedFunc(maps.Values(s.nodes), func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })
}

// Coordinator returns the live sync node that runs the background work which needs only one node.
// It holds no lock, and two nodes may disagree about it, so that work must be safe to do twice.
func (s *Snapshot) Coordinator() (first schema.NodeID) {
	for id, n := range s.nodes {
		if n.Alive && n.Role == Sync && (first == "" || id < first) {
			first = id
		}
	}
	return first
}

// Members lists the nodes that may hold zones.
func (s *Snapshot) Members() []placement.Member {
	var members []placement.Member
	for _, n := range s.Nodes() {
		if n.Role == Sync {
			members = append(members, placement.Member{ID: n.ID, Alive: n.Alive, Draining: n.Draining != "", Rack: n.Rack, Load: s.loads[n.ID]})
		}
	}
	return members
}

// Staging reports whether a write set's intent stands.
func (s *Snapshot) Staging(commit schema.CommitID) bool {
	for _, intent := range s.intents {
		if intent.Covers(commit) {
			return true
		}
	}
	return false
}

// Intents lists the write sets that are being staged.
func (s *Snapshot) Intents() []Intent { return slices.Collect(maps.Values(s.intents)) }

// FairnessLocks lists the locks in the order that they were taken.
func (s *Snapshot) FairnessLocks() []FairnessLock {
	return slices.SortedFunc(maps.Values(s.fairnessLocks), func(a, b FairnessLock) int { return cmp.Compare(a.taken, b.taken) })
}

// HasFairnessLock reports whether a lock is held or waited for.
func (s *Snapshot) HasFairnessLock(id int64) bool {
	_, ok := s.fairnessLocks[id]
	return ok
}
