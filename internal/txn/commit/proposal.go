package commit

import (
	"errors"
	"maps"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/placement"
	"hyades/internal/cluster/task"
)

// proposal is the sets that may commit together after a snapshot. It does no I/O.
type proposal struct {
	latest *catalog.Snapshot
	next   *catalog.Snapshot // latest with the definitions of the one set that has any
	sets   []*WriteSet

	changes  map[schema.GenerationID][]catalog.Change
	zoneMaps map[schema.Layout]placement.Map // those that are new, or gain a zone
	tails    map[schema.RelationID]catalog.Tail
	now      time.Time
}

func newProposal(latest *catalog.Snapshot) *proposal {
	return &proposal{
		latest: latest, next: latest, now: clock(),
		changes: map[schema.GenerationID][]catalog.Change{}, zoneMaps: map[schema.Layout]placement.Map{}, tails: map[schema.RelationID]catalog.Tail{},
	}
}

// admit adds a set, unless it conflicts with a commit since its snapshot or with a set admitted before.
func (p *proposal) admit(s *WriteSet) error {
	if s.claim != nil && !p.latest.Stands(*s.claim) {
		return task.ErrLost
	}
	next, ok := p.latest.Rebase(s.base, s.deltas)
	if !ok {
		return serializationFailure("a concurrent change of definitions")
	}
	for _, in := range s.intents {
		if in.written && !p.latest.Staging(in.Commit) {
			return serializationFailure("this node having been out of touch, during which its staged rows were discarded")
		}
	}
	for _, old := range s.rewrites {
		if p.latest.Head(old.Generation) != s.base.Head(old.Generation) || len(p.changes[old.Generation]) > 0 {
			return serializationFailure("a concurrent write to table %s", old.Name)
		}
	}
	writes, zoneMaps := s.writes, map[schema.Layout]placement.Map{}
	var doubt error
	for _, w := range writes {
		now := next.TableByGeneration(w.table.Generation)
		if now == nil || !s.base.Alike(p.latest, now.ID) {
			return serializationFailure("a concurrent change of table %s", w.table.Name)
		}
		if err := p.validateRows(w); err != nil {
			return err
		}
		if err := p.validateKeys(w); errors.Is(err, errRecheck) {
			doubt = err
		} else if err != nil {
			return err
		}
		if m, grew := p.withZones(now, w, zoneMaps); len(m) > schema.MaxZones {
			return TooManyZones(now)
		} else if grew {
			zoneMaps[now.Layout] = m
		}
	}
	if doubt != nil {
		return doubt
	}
	p.next, p.sets = next, append(p.sets, s)
	maps.Copy(p.zoneMaps, zoneMaps)
	p.place(writes)
	for _, w := range writes {
		p.changes[w.table.Generation] = append(p.changes[w.table.Generation], w.change)
	}
	return nil
}

// withZones returns a table's map with the zones that a write brings into being, and whether there are any.
func (p *proposal) withZones(t *schema.Table, w *write, own map[schema.Layout]placement.Map) (m placement.Map, grew bool) {
	m, ok := own[t.Layout]
	if !ok {
		m, ok = p.zoneMaps[t.Layout]
	}
	if !ok {
		m = p.latest.ZoneMap(t)
	}
	var fresh placement.Map
	for _, zone := range w.change.Zones {
		if _, known := m.Entry(zone.Zone); !known {
			entry, _ := w.subtxn.set.snapshot.ZoneMap(w.table).Entry(zone.Zone)
			entry.Since = p.latest.Revision
			fresh = append(fresh, entry)
		}
	}
	return m.Plus(fresh), len(fresh) > 0
}

// write fills the etcd transaction. Its conditions are all that admit relied on.
func (p *proposal) write(txn *catalog.Txn) {
	txn.RequireDefinitions()
	if p.next != p.latest {
		txn.Redefine(p.next)
		p.startGenerations(txn)
	}
	for generation, changes := range p.changes {
		txn.Append(generation, changes)
	}
	for stream, tail := range p.tails {
		txn.PutTail(stream, tail)
	}
	for layout, m := range p.zoneMaps {
		txn.PutMap(layout, m)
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

// startGenerations gives each new generation its first record and, if it is the first of its layout, a map.
func (p *proposal) startGenerations(txn *catalog.Txn) {
	existing := p.latest.ZoneMaps()
	for _, t := range p.next.Tables() {
		if p.latest.TableByGeneration(t.Generation) != nil {
			continue
		}
		if p.changes[t.Generation] == nil {
			p.changes[t.Generation] = []catalog.Change{}
		}
		if _, ok := existing[t.Layout]; ok {
			txn.RequireMap(t.Layout)
		} else if _, ok := p.zoneMaps[t.Layout]; !ok {
			p.zoneMaps[t.Layout] = p.latest.ZoneMap(t)
		}
	}
}
