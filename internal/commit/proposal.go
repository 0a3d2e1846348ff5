package commit

import (
	"maps"
	"slices"

	"hyades/internal/catalog"
	"hyades/internal/placement"
	"hyades/internal/schema"
)

// proposal is the sets that may commit together after a snapshot. It does no I/O.
type proposal struct {
	latest *catalog.Snapshot
	next   *catalog.Snapshot // latest with the definitions of the one set that has any
	sets   []*Set

	changes  map[schema.GenerationID][]catalog.Change
	zoneMaps map[schema.Layout]placement.Map // those that are new, or gain a zone
}

func newProposal(latest *catalog.Snapshot) *proposal {
	return &proposal{latest: latest, next: latest, changes: map[schema.GenerationID][]catalog.Change{}, zoneMaps: map[schema.Layout]placement.Map{}}
}

// admit adds a set, unless it conflicts with a commit since its snapshot or with a set admitted before.
func (p *proposal) admit(s *Set) error {
	next, ok := p.latest.Rebase(s.base, s.deltas)
	if !ok {
		return conflict("a concurrent change of definitions")
	}
	if s.staged && !p.latest.Staging(s.id) {
		return conflict("this node having been out of touch, during which its staged rows were discarded")
	}
	for _, old := range s.rewrites {
		if p.latest.Head(old.Generation) != s.base.Head(old.Generation) {
			return conflict("a concurrent write to table %s", old.Name)
		}
	}
	zoneMaps := map[schema.Layout]placement.Map{}
	for _, w := range s.writes {
		now := next.TableByGeneration(w.table.Generation)
		if now == nil || !slices.Equal(now.Columns, w.table.Columns) {
			return conflict("a concurrent change of table %s", w.table.Name)
		}
		if err := p.validate(w); err != nil {
			return err
		}
		if m, grew := p.withZones(now, w); len(m) > schema.MaxZones {
			return TooManyZones(now)
		} else if grew {
			zoneMaps[now.Layout] = m
		}
	}
	p.next, p.sets = next, append(p.sets, s)
	maps.Copy(p.zoneMaps, zoneMaps)
	for _, w := range s.writes {
		p.changes[w.table.Generation] = append(p.changes[w.table.Generation], w.change)
	}
	return nil
}

func (p *proposal) validate(w *write) error {
	for _, zone := range w.change.Zones {
		for _, holder := range zone.Holders {
			if _, member := p.latest.Node(holder); !member {
				return conflict("the removal of a node that held its staged rows")
			}
		}
	}
	if !w.ends() {
		return nil
	}
	generation := w.table.Generation
	seen, head := w.set.base.Head(generation).Revision, p.latest.Head(generation)
	since := p.latest.Log(generation).After(seen)
	truncated := head.Revision > seen && (len(since) == 0 || since[0].Previous > seen)
	mine := newEnds(w.change)
	if truncated && head.EndedAfter >= seen ||
		slices.ContainsFunc(p.changes[generation], mine.overlaps) ||
		slices.ContainsFunc(since, func(r *catalog.Record) bool { return slices.ContainsFunc(r.Changes, mine.overlaps) }) {
		return conflict("a concurrent update of table %s", w.table.Name)
	}
	return nil
}

// ends is the rows that a change ends. Of a staged change only their zones are known here.
type ends struct {
	zones map[schema.Zone]bool
	rows  map[catalog.RowID]bool // nil if staged
}

func newEnds(change catalog.Change) ends {
	e := ends{zones: map[schema.Zone]bool{}}
	for _, z := range change.Zones {
		e.zones[z.Zone] = z.Ended > 0
	}
	if !change.Staged() {
		e.rows = make(map[catalog.RowID]bool, len(change.Ends))
		for _, id := range change.Ends {
			e.rows[id] = true
		}
	}
	return e
}

// overlaps reports whether another change may end one of the same rows.
func (e ends) overlaps(other catalog.Change) bool {
	if e.rows == nil || other.Staged() {
		return slices.ContainsFunc(other.Zones, func(z catalog.ZoneChange) bool { return z.Ended > 0 && e.zones[z.Zone] })
	}
	return slices.ContainsFunc(other.Ends, func(id catalog.RowID) bool { return e.rows[id] })
}

// withZones returns a table's map with the zones that a write brings into being, and whether there are any.
func (p *proposal) withZones(t *schema.Table, w *write) (m placement.Map, grew bool) {
	m, ok := p.zoneMaps[t.Layout]
	if !ok {
		m = p.latest.ZoneMap(t)
	}
	for _, zone := range w.change.Zones {
		if _, known := m.Entry(zone.Zone); !known {
			entry, _ := w.zoneMap.Entry(zone.Zone)
			entry.Since = p.latest.Revision
			m, grew = m.Put(entry), true
		}
	}
	return m, grew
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
	for layout, m := range p.zoneMaps {
		txn.PutMap(layout, m)
	}
	holders := map[schema.NodeID]bool{}
	for _, s := range p.sets {
		if s.staged {
			txn.ConsumeIntent(s.id)
		}
		for _, old := range s.rewrites {
			txn.RequireHead(old.Generation)
		}
		for _, w := range s.writes {
			for _, zone := range w.change.Zones {
				for _, holder := range zone.Holders {
					holders[holder] = true
				}
			}
		}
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
