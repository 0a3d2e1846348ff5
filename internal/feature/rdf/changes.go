package rdf

import (
	"hyades/internal/feature/rdf/term"
)

// changes are quads to add or to remove, with their terms.
type changes struct {
	quads, terms *localTable
	// known has more of the hashes of the terms that were last spooled, which need not be again.
	known map[term.ID]uint64
	// recent spares hashing again a term that is where it was in the quad before.
	recent    [4]term.Term
	recentIDs [4]term.ID
}

const maxKnown = 1 << 20

func (s *Service) newChanges() *changes {
	return &changes{quads: newLocalTable(s.TempDir, 1, quadFields), terms: newLocalTable(s.TempDir, 2, termFields), known: map[term.ID]uint64{}}
}

func (c *changes) close() {
	c.quads.close()
	c.terms.close()
}

func (c *changes) add(q term.Quad) error {
	for i, t := range [...]term.Term{q.S, q.P, q.O, q.G} {
		if t == c.recent[i] {
			continue
		}
		id, check := t.Identify()
		c.recent[i] = t
		c.recentIDs[i] = id
		if seen, known := c.known[id]; t == "" || id.IsInline() || known && seen == check {
			continue
		} else if len(c.known) == maxKnown {
			clear(c.known)
		}
		c.known[id] = check
		if err := c.terms.add(t, id); err != nil {
			return err
		}
	}
	if !term.Others.Has(c.recentIDs[2]) {
		q.O = ""
	}
	return c.quads.add(q.O, c.recentIDs[:]...)
}
