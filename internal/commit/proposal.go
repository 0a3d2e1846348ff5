package commit

import (
	"errors"
	"maps"
	"slices"
	"time"

	"hyades/internal/catalog"
	"hyades/internal/placement"
	"hyades/internal/schema"
	"hyades/internal/task"
)

// proposal is the sets that may commit together after a snapshot. It does no I/O.
type proposal struct {
	latest *catalog.Snapshot
	next   *catalog.Snapshot // latest with the definitions of the one set that has any
	sets   []*Set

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
func (p *proposal) admit(s *Set) error {
	if s.claim != nil && !p.latest.Stands(*s.claim) {
		return task.ErrLost
	}
	next, ok := p.latest.Rebase(s.base, s.deltas)
	if !ok {
		return conflict("a concurrent change of definitions")
	}
	for _, g := range s.segments {
		if g.staged && !p.latest.Staging(g.id) {
			return conflict("this node having been out of touch, during which its staged rows were discarded")
		}
	}
	for _, old := range s.rewrites {
		if p.latest.Head(old.Generation) != s.base.Head(old.Generation) || len(p.changes[old.Generation]) > 0 {
			return conflict("a concurrent write to table %s", old.Name)
		}
	}
	writes, zoneMaps := s.writes(), map[schema.Layout]placement.Map{}
	var doubt error
	for _, w := range writes {
		now := next.TableByGeneration(w.table.Generation)
		if now == nil || !s.base.Alike(p.latest, now.ID) {
			return conflict("a concurrent change of table %s", w.table.Name)
		}
		if err := p.validateRows(w); err != nil {
			return err
		}
		if err := p.validateKeys(w); errors.Is(err, errDoubt) {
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

// since returns the changes to a generation that a snapshot has not seen, those of
// this proposal included, and reports whether some are no longer in the log.
func (p *proposal) since(seen *catalog.Snapshot, generation schema.GenerationID) (changes []catalog.Change, truncated bool) {
	records, complete := p.latest.Since(generation, seen.Head(generation).Revision)
	for _, record := range records {
		changes = append(changes, record.Changes...)
	}
	return append(changes, p.changes[generation]...), !complete
}

func (p *proposal) validateRows(w *write) error {
	for _, zone := range w.change.Zones {
		staying := false
		for _, holder := range zone.Holders {
			node, member := p.latest.Node(holder)
			if !member {
				return conflict("the removal of a node that held its staged rows")
			}
			staying = staying || node.Draining == ""
		}
		if !staying && len(zone.Holders) > 0 {
			return conflict("the draining of the nodes that hold its staged rows")
		}
	}
	// An index entry is ended with its row, so the table decides for both.
	if !w.change.Contends() || w.table.Index != nil {
		return nil
	}
	base, generation := w.segment.set.base, w.table.Generation
	changes, truncated := p.since(base, generation)
	// Without the records, any commit since that ended rows may have ended these.
	unknown := truncated && p.latest.Head(generation).EndedAfter >= base.Head(generation).Revision
	if unknown || slices.ContainsFunc(changes, newFootprint(w.change).overlaps) {
		return conflict("a concurrent update of table %s", w.table.Name)
	}
	return nil
}

// errDoubt is a conflict that only a look at the rows can confirm.
var errDoubt = conflict("a concurrent write that may have used the same keys")

func (p *proposal) validateKeys(w *write) (err error) {
	s := w.segment.set
	for _, m := range w.marks {
		for _, r := range m.rivals {
			was, now := s.base.TableByID(r.table), p.latest.TableByID(r.table)
			if !m.some() || was == nil {
				continue
			}
			if now == nil || now.Generation != was.Generation {
				return conflict("a concurrent change of table %s", was.Name)
			}
			changes, doubt := p.since(s.checked, now.Generation)
			for _, change := range changes {
				clash, unsure := m.against(r.kind, change)
				if doubt = doubt || unsure || r.blind && change.Contends(); clash {
					return conflict("a concurrent write of the same key in table %s", now.Name)
				}
			}
			if doubt {
				err = errDoubt
			}
		}
	}
	return err
}

// footprint is the rows that a change ends or locks.
type footprint struct {
	all   bool
	rows  map[catalog.RowID]bool
	zones map[schema.Zone]bool // that it touches; true if its rows there are staged, and so not known here
}

func newFootprint(change catalog.Change) footprint {
	c := footprint{change.LocksAll, map[catalog.RowID]bool{}, map[schema.Zone]bool{}}
	for _, id := range slices.Concat(change.Ends, change.Locks) {
		c.rows[id], c.zones[id.Zone] = true, false
	}
	for _, z := range change.Zones {
		if z.Ended > 0 && change.Staged() {
			c.zones[z.Zone] = true
		}
	}
	return c
}

// overlaps reports whether another change may claim one of the same rows.
func (c footprint) overlaps(other catalog.Change) bool {
	if c.all || other.LocksAll {
		return other.Contends()
	}
	claimed := func(id catalog.RowID) bool { return c.rows[id] || c.zones[id.Zone] }
	return slices.ContainsFunc(other.Ends, claimed) || slices.ContainsFunc(other.Locks, claimed) ||
		other.Staged() && slices.ContainsFunc(other.Zones, func(z catalog.ZoneChange) bool {
			_, touched := c.zones[z.Zone]
			return touched && z.Ended > 0
		})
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
	for _, zone := range w.change.Zones {
		if _, known := m.Entry(zone.Zone); !known {
			entry, _ := w.segment.set.snapshot.ZoneMap(w.table).Entry(zone.Zone)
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
	for stream, tail := range p.tails {
		txn.PutTail(stream, tail)
	}
	for layout, m := range p.zoneMaps {
		txn.PutMap(layout, m)
	}
	holders := map[schema.NodeID]bool{}
	for _, s := range p.sets {
		if s.claim != nil {
			txn.RequireClaim(*s.claim)
		}
		if s.also != nil {
			s.also(txn)
		}
		for _, g := range s.segments {
			if g.staged {
				txn.ConsumeIntent(g.id)
			}
		}
		tables, _ := s.contended()
		for _, id := range tables {
			if t := p.latest.TableByID(id); t != nil {
				txn.RequireHead(t.Generation)
			}
		}
		for _, w := range s.writes() {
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
