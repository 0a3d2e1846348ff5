package commit

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/placement"
)

// Several nodes can write one commit. The node that will commit lends each of the others
// some commit ids. They stage rows under those, and send back parts. The intents are the
// lender's from the start, so a borrower may die once it has answered, and its rows stay.

// Loan is commit ids that another node may stage rows under, until they are called in.
type Loan struct {
	Node       schema.NodeID
	Next, Last schema.CommitID
	// InlineBytes is how much of the commit record each write set may fill.
	InlineBytes int
}

// idsPerSet is more than the pieces of any write set that is written for another.
const idsPerSet = 32

// Lend returns a loan for some of the write sets of one commit, which has a number of them in all.
// After callIn, what was staged under it and not committed is garbage.
func (c *Committer) Lend(sets, inAll int) (loan Loan, callIn func()) {
	first := c.cfg.Catalog.NewIDs(idsPerSet * sets)
	last := first + int64(idsPerSet*sets) - 1
	for id := first; id <= last; id++ {
		c.retain(id)
	}
	return Loan{c.cfg.Self, schema.CommitID(first), schema.CommitID(last), setInlineBytes / inAll}, func() {
		for id := first; id <= last; id++ {
			c.release(id)
		}
	}
}

// Borrow makes a new write set draw on a loan. It cannot commit: take its Parts, and abort it.
func (s *WriteSet) Borrow(loan *Loan) { s.loan = loan }

// Part is one change that a write set made to one table.
type Part struct {
	Table  *schema.Table
	Change catalog.Change
	// Map has the zones that the rows create.
	Map placement.Map `json:",omitempty"`
}

// Parts seals a write set, and returns its rows for Include. Keys and definitions are not among them.
func (s *WriteSet) Parts(ctx context.Context) (parts []Part, err error) {
	if err := s.seal(ctx); err != nil {
		return nil, err
	}
	for _, w := range s.writes {
		part := Part{Table: w.table, Change: w.change}
		if w.table.ZoneBy != "" {
			part.Map = s.snapshot.Placement(w.table)
		}
		parts = append(parts, part)
	}
	return parts, nil
}

// Include adds another write set's rows. The caller has made sure that their tables
// have had no commit since that write set's snapshot, and has defined any that are new.
func (s *WriteSet) Include(ctx context.Context, parts []Part) error {
	if err := s.closeSubtxn(ctx); err != nil {
		return err
	}
	for _, part := range parts {
		s.snapshot = withEntries(s.snapshot, part.Table, part.Map)
		if err := s.include(ctx, part.Table, part.Change); err != nil {
			return err
		}
	}
	return nil
}

func (s *WriteSet) include(ctx context.Context, t *schema.Table, change catalog.Change) (err error) {
	w := &write{table: t}
	for _, zone := range change.Zones {
		w.total = w.total.Plus(zone)
	}
	if !change.Staged() {
		var rows []arrow.RecordBatch
		if len(change.Rows) > 0 {
			rows, err = batch.Decode(change.Rows)
			if err != nil {
				return fmt.Errorf("decode the rows that another node wrote to table %s: %w", t.Name, err)
			}
		}
		return s.addInline(ctx, w, rows, change.Ends)
	}
	s.addCounts(w)
	s.addPiece(t.Generation, change, 0)
	if !slices.ContainsFunc(s.intents, func(in intent) bool { return in.Covers(change.Commit) }) {
		s.intents = append(s.intents, intent{Intent: catalog.Intent{Commit: change.Commit}, written: true, lent: true})
	}
	return nil
}

// withEntries returns a snapshot in which a table's placement has at least the zones of another.
func withEntries(s *catalog.Snapshot, t *schema.Table, entries placement.Map) *catalog.Snapshot {
	known := s.Placement(t)
	m := known
	for _, entry := range entries {
		if _, ok := m.Entry(entry.Zone); !ok {
			m = m.Put(entry)
		}
	}
	if len(m) == len(known) {
		return s
	}
	return s.WithPlacement(t.Layout, m)
}
