package commit

import (
	"context"
	"os"
	"slices"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
)

// WriteSet is the changes of one transaction, evaluated at one snapshot. It is written, then sealed,
// and ends with Commit or Abort. One goroutine at a time may use it.
type WriteSet struct {
	committer *Committer
	base      *catalog.Snapshot // its row versions are kept on every node until unpin
	began     time.Time
	unpin     func() // nil once the write set has ended

	deltas   []catalog.Delta
	snapshot *catalog.Snapshot // base with the deltas, and with the zones that the write set creates
	rewrites []*schema.Table   // as base has them

	// open is the subtransaction that statements are writing, or nil; pending has all that came before it.
	open    *subtxn
	pending map[schema.GenerationID]pending
	// inlined and listed are the sums of pending's. inlined <= setInlineBytes between statements, and listed <= maxListed.
	inlined int64
	listed  int
	ids     ids
	intents []intent // together they cover the label of every piece in pending
	// failure is why some rows were lost. Only a rollback clears it.
	failure error
	// writes is the write set as its records will have it, once it is sealed.
	writes []*write

	savepoints    []savepoint     // those that stand, outermost first
	lastSavepoint savepointSerial // of the latest taken, whether or not it stands
	undo          []undo
	// spills, in tempDir, has the rows that only a rollback would need.
	spills  *os.File
	tempDir string

	// checked is the snapshot at which the write set's keys were last known to be good.
	checked *catalog.Snapshot
	recheck func(context.Context, *catalog.Snapshot) error

	// claim is the task that the write set is written for, and also adds other keys to the commit.
	claim *catalog.Claim
	also  func(*catalog.Txn)
	loan  *Loan

	fairnessLock   *catalog.FairnessLock // shared by the attempts of one Run
	noRetry        bool                  // see Once
	ackBeforeApply bool                  // see AckBeforeApply
	conflicted     bool                  // Commit met a conflict, and wrote nothing
}

// Begin starts a write set at a fresh snapshot. End it with Commit or Abort.
func (c *Committer) Begin(ctx context.Context) (*WriteSet, error) {
	base, unpin, err := c.cfg.Catalog.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	return &WriteSet{
		committer: c, base: base, snapshot: base, checked: base, began: time.Now(), unpin: unpin,
		pending: map[schema.GenerationID]pending{}, ids: ids{needNext: true},
	}, nil
}

// Snapshot returns the write set's snapshot, with its own definitions and zones. Overlay gives its own rows.
func (s *WriteSet) Snapshot() *catalog.Snapshot { return s.snapshot }

// NewID returns an id for a new relation or generation.
func (s *WriteSet) NewID() int64 { return s.committer.cfg.Catalog.NewID() }

// Define changes definitions. Rows written to a generation that it replaces or drops are forgotten.
func (s *WriteSet) Define(delta catalog.Delta) {
	s.deltas = append(s.deltas, delta)
	s.snapshot = s.snapshot.With(delta)
	for generation := range s.pending {
		if s.snapshot.TableByGeneration(generation) == nil {
			s.setPending(generation, pending{})
		}
	}
	if s.open != nil {
		s.open.prune()
	}
}

// Rewrites declares that the write set rests on all of a table's rows, because it copies,
// indexes or checks them, so that any later commit to the table is a conflict.
func (s *WriteSet) Rewrites(t *schema.Table) {
	if old := s.base.TableByGeneration(t.Generation); old != nil {
		s.rewrites = append(s.rewrites, old)
	}
}

// Under makes the write set a task's: it commits only while the claim stands, together with what also adds.
func (s *WriteSet) Under(claim catalog.Claim, also func(*catalog.Txn)) {
	s.claim, s.also = &claim, also
}

// Also adds keys to the commit of a write set that changes definitions.
func (s *WriteSet) Also(also func(*catalog.Txn)) { s.also = also }

// DisableRetry declares that the write set has consumed input that cannot be read again, so Run must not start over.
func (s *WriteSet) DisableRetry() { s.noRetry = true }

// AckBeforeApply lets a write set whose rows travel in its record return while the copies are still applying
// it, once they have applied what its snapshot saw. They can then apply several records at a time.
func (s *WriteSet) AckBeforeApply() { s.ackBeforeApply = true }

// OnRecheck gives the write set a way to check its keys and foreign keys again, at a later
// snapshot with the write set's own definitions. Commit uses it when the log cannot tell
// whether another commit has touched the same keys, and without it calls that a conflict.
func (s *WriteSet) OnRecheck(recheck func(context.Context, *catalog.Snapshot) error) {
	s.recheck = recheck
}

// Empty reports whether the write set has changed nothing.
func (s *WriteSet) Empty() bool {
	for _, p := range s.pending {
		if p.changesRows() {
			return false
		}
	}
	return len(s.deltas) == 0 && (s.open == nil || !slices.ContainsFunc(s.open.writes, (*write).changesRows))
}

// Wrote reports whether the write set has inserted or deleted rows of the table's generation.
func (s *WriteSet) Wrote(t *schema.Table) bool {
	return s.pending[t.Generation].changesRows() || s.writing(t)
}

// writing is Wrote for the open subtransaction alone.
func (s *WriteSet) writing(t *schema.Table) bool {
	return s.open != nil && slices.ContainsFunc(s.open.writes, func(w *write) bool { return w.table.Generation == t.Generation && w.changesRows() })
}

// Abort ends the write set, and discards it unless it has committed. It may be called twice.
func (s *WriteSet) Abort() {
	if s.unpin == nil {
		return
	}
	s.RollBack(0)
	if s.spills != nil {
		_ = s.spills.Close() // it has no name, and nothing that is still needed
	}
	s.unpin()
	s.unpin = nil
}

// CheckAge refuses a write set whose snapshot is no longer kept.
func (s *WriteSet) CheckAge() error {
	if time.Since(s.began) < catalog.MaxSnapshotAge {
		return nil
	}
	return sqlerr.New(sqlerr.SnapshotTooOld, "the transaction is older than the limit of %v", catalog.MaxSnapshotAge).WithHint("Roll it back, and run it again.")
}
