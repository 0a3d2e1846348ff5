package commit

import (
	"maps"
	"time"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/placement"
	"hyades/internal/cluster/task"
	"hyades/internal/txn/conflict"
)

// proposal is the write sets that may commit together after a snapshot, and the etcd transaction
// that would do it. It does no I/O.
type proposal struct {
	latest *catalog.Snapshot
	next   *catalog.Snapshot // latest with the definitions of the one write set that has any
	sets   []*WriteSet

	changes    map[schema.GenerationID][]catalog.Change
	placements map[schema.Layout]placement.Map // those that are new, or gain a zone
	tails      map[schema.RelationID]catalog.Tail
	now        time.Time
}

func newProposal(latest *catalog.Snapshot) *proposal {
	return &proposal{
		latest: latest, next: latest, now: clock(),
		changes: map[schema.GenerationID][]catalog.Change{}, placements: map[schema.Layout]placement.Map{}, tails: map[schema.RelationID]catalog.Tail{},
	}
}

// add validates a write set against the commits since its snapshot and the write sets added before,
// and adds it. After an error the proposal is as it was.
func (p *proposal) add(s *WriteSet) error {
	if s.claim != nil && !p.latest.ClaimHeld(*s.claim) {
		return task.ErrLost
	}
	next, ok := p.latest.Rebase(s.base, s.deltas)
	if !ok {
		return errDefinitionsChanged
	}
	for _, in := range s.intents {
		if in.written && !p.latest.Staging(in.Commit) {
			return errIntentDeleted
		}
	}
	decision := conflict.Decide(s.footprint(), conflict.History{Base: s.base, KeysChecked: s.checked, Latest: p.latest, Group: p.changes})
	if decision.Verdict == conflict.Conflict {
		return conflictError(decision)
	}
	placements := map[schema.Layout]placement.Map{}
	for _, w := range s.writes {
		now := next.TableByGeneration(w.table.Generation)
		if now == nil || !s.base.SameWriteShape(p.latest, now.ID) {
			return tableChanged(w.table)
		}
		if err := p.checkHolders(w.change); err != nil {
			return err
		}
		m, grew := p.withZones(now, w, placements)
		if len(m) > schema.MaxZones {
			return TooManyZones(now)
		}
		if grew {
			placements[now.Layout] = m
		}
	}
	// A recheck is dear, so it is asked for only if nothing else stands in the way.
	if decision.Verdict == conflict.Recheck {
		return errRecheck
	}
	p.next = next
	p.sets = append(p.sets, s)
	maps.Copy(p.placements, placements)
	p.assignOffsets(s.writes)
	for _, w := range s.writes {
		p.changes[w.table.Generation] = append(p.changes[w.table.Generation], w.change)
	}
	return nil
}

// footprint returns all that a sealed write set can conflict on.
func (s *WriteSet) footprint() conflict.Footprint {
	return conflict.Footprint{Rewrites: s.rewrites, Writes: lists.Map(s.writes, func(w *write) conflict.Write {
		return conflict.Write{Table: w.table, Change: &w.change, Keys: w.keys}
	})}
}

// checkHolders makes sure that a change's staged rows will still be there for the copies to fetch:
// every holder is a member, and in each zone at least one is not about to leave.
func (p *proposal) checkHolders(change catalog.Change) error {
	for _, zone := range change.Zones {
		staying := false
		for _, holder := range zone.Holders {
			node, member := p.latest.Node(holder)
			if !member {
				return errHolderRemoved
			}
			staying = staying || node.Draining == ""
		}
		if !staying && len(zone.Holders) > 0 {
			return errHoldersDraining
		}
	}
	return nil
}

// withZones returns a table's placement with the zones that a write creates, and whether there are
// any. own has the placements that the write set's earlier writes have extended.
func (p *proposal) withZones(t *schema.Table, w *write, own map[schema.Layout]placement.Map) (m placement.Map, grew bool) {
	m, ok := own[t.Layout]
	if !ok {
		m, ok = p.placements[t.Layout]
	}
	if !ok {
		m = p.latest.Placement(t)
	}
	var fresh placement.Map
	for _, zone := range w.change.Zones {
		if _, known := m.Entry(zone.Zone); !known {
			entry, _ := w.subtxn.set.snapshot.Placement(w.table).Entry(zone.Zone)
			entry.Since = p.latest.Revision
			fresh = append(fresh, entry)
		}
	}
	return m.Plus(fresh), len(fresh) > 0
}

// write fills the etcd transaction. Its conditions are all that add relied on.
func (p *proposal) write(txn *catalog.Txn) {
	txn.RequireDefinitions()
	if p.next != p.latest {
		txn.Redefine(p.next)
		p.startGenerations(txn)
	}
	for generation, changes := range p.changes {
		txn.Append(generation, changes)
	}
	for table, tail := range p.tails {
		txn.PutTail(table, tail)
	}
	for layout, m := range p.placements {
		txn.PutPlacement(layout, m)
	}
	holders, heads := map[schema.NodeID]bool{}, map[schema.GenerationID]bool{}
	for _, s := range p.sets {
		if s.claim != nil {
			txn.RequireClaim(*s.claim)
		}
		if s.also != nil {
			s.also(txn)
		}
		for _, in := range s.intents {
			if in.written {
				txn.ConsumeIntent(in.Commit)
			}
		}
		tables, _ := s.contendedTables()
		for _, id := range tables {
			if t := p.latest.TableByID(id); t != nil && p.changes[t.Generation] == nil {
				heads[t.Generation] = true
			}
		}
		for _, w := range s.writes {
			for _, zone := range w.change.Zones {
				for _, holder := range zone.Holders {
					holders[holder] = true
				}
			}
		}
	}
	for generation := range heads { // Append requires the others
		txn.RequireHead(generation)
	}
	for holder := range holders {
		txn.RequireMember(holder)
	}
}

// startGenerations gives each new generation its first record and, if it is the first of its layout, a placement.
func (p *proposal) startGenerations(txn *catalog.Txn) {
	existing := p.latest.Placements()
	for _, t := range p.next.Tables() {
		if p.latest.TableByGeneration(t.Generation) != nil {
			continue
		}
		if p.changes[t.Generation] == nil {
			p.changes[t.Generation] = []catalog.Change{}
		}
		if _, ok := existing[t.Layout]; ok {
			txn.RequirePlacement(t.Layout)
		} else if _, ok := p.placements[t.Layout]; !ok {
			p.placements[t.Layout] = p.latest.Placement(t)
		}
	}
}
