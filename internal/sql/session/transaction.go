package session

import (
	"context"
	"time"

	"hyades/internal/base/sqlerr"
	"hyades/internal/sql/dml"
	"hyades/internal/sql/settings"
	"hyades/internal/txn/commit"
)

// Every statement runs in a transaction, as in PostgreSQL. One begins with the first statement after the last has ended.
// It is implicit, and commits at the next Sync, unless BEGIN makes it a block. An error ends an implicit transaction.
// It takes a block back to its last savepoint, or discards all of its work, and leaves it failed until the client ends it.

// Transaction is a BEGIN block, or else the statements up to the next Sync.
type Transaction struct {
	Started time.Time
	// Set holds the snapshot and the changes, from the first statement that needs either.
	// It stays nil for a statement that is a transaction by itself, which has a set of its own for each attempt.
	Set *dml.WriteSet
	// Dated stands in for Set if there was no quorum then.
	Dated Dated

	block  bool // began with BEGIN
	failed bool // only in a block
	// The session's settings after either end.
	afterRollback, afterCommit settings.Values
	// atFailure has the modes that AND CHAIN carries on from a transaction that has failed.
	atFailure  settings.Values
	savepoints []savepoint // oldest first
}

// The transaction statuses, as the protocol spells them.
const (
	NotInBlock    = 'I'
	InBlock       = 'T'
	InFailedBlock = 'E'
)

// Transaction returns the open transaction, or nil.
func (s *Session) Transaction() *Transaction { return s.tx }

// Status returns NotInBlock, InBlock or InFailedBlock.
func (s *Session) Status() byte {
	switch {
	case s.tx == nil || !s.tx.block:
		return NotInBlock
	case s.tx.failed:
		return InFailedBlock
	}
	return InBlock
}

// Final says that the next statement is the last before Sync. If that statement
// is a transaction by itself, it can then be retried when it loses a conflict.
func (s *Session) Final() { s.final = true }

// ConsumeFinal reports whether Final has been called since it last did.
func (s *Session) ConsumeFinal() bool {
	final := s.final
	s.final = false
	return final
}

// Begin starts an implicit transaction, unless a transaction is open.
func (s *Session) Begin(now time.Time) {
	if s.tx == nil {
		s.tx = &Transaction{Started: now, afterRollback: s.settings, afterCommit: s.settings}
	}
}

// BeginBlock makes the open transaction a block.
func (s *Session) BeginBlock() { s.tx.block = true }

// Modes returns the settings that hold the open transaction's modes, or held them when it failed.
func (s *Session) Modes() settings.Values {
	if s.tx.failed {
		return s.tx.atFailure
	}
	return s.settings
}

// Commit commits the open transaction's set as it stands. The transaction ends whether or not that succeeds.
// Statements go through stmt.Runner.Commit, which first does the work that is left for the end.
func (s *Session) Commit(ctx context.Context) error {
	tx := s.tx
	s.tx, s.settings = nil, tx.afterRollback
	if tx.Set != nil {
		if err := tx.Set.Commit(ctx); err != nil {
			s.closeCursors(func(k *Cursor) bool { return k.tx == tx })
			return err
		}
	}
	s.settings = tx.afterCommit.NewTransaction()
	return nil
}

// Rollback discards the transaction, if there is one.
func (s *Session) Rollback() {
	if s.tx == nil {
		return
	}
	s.closeCursors(func(k *Cursor) bool { return k.tx == s.tx })
	if s.tx.Set != nil {
		s.tx.Set.Abort()
	}
	s.tx, s.settings = nil, s.tx.afterRollback
}

// Fail discards the transaction after an error, or what followed its last
// savepoint. A block then refuses statements until it is ended or rolled back.
func (s *Session) Fail() {
	defer s.Publish()
	s.final = false
	switch s.Status() {
	case NotInBlock:
		s.Rollback()
	case InBlock:
		s.failBlock()
	}
}

func (s *Session) failBlock() {
	atFailure := s.settings
	if n := len(s.tx.savepoints); n > 0 {
		s.rollBackTo(n - 1)
	} else {
		s.Rollback()
		s.Begin(time.Now())
	}
	s.tx.block, s.tx.failed, s.tx.atFailure = true, true, atFailure
}

// CheckInBlock refuses a command that means nothing outside a transaction block.
func (s *Session) CheckInBlock(command string) error {
	if s.tx.block {
		return nil
	}
	return sqlerr.New(sqlerr.NoActiveSQLTransaction, "%s can only be used in transaction blocks", command)
}

// Written reports whether the transaction has changed anything so far.
func (s *Session) Written() bool { return s.tx != nil && s.tx.Set != nil && !s.tx.Set.Inner().Empty() }

// SetCommitHook has hook see each of the session's write sets that has changes, just before it commits.
func (s *Session) SetCommitHook(hook func(*commit.WriteSet)) { s.commitHook = hook }

// CommitHook returns what SetCommitHook was given, or nil.
func (s *Session) CommitHook() func(*commit.WriteSet) { return s.commitHook }
