package session

import (
	"context"
	"slices"
	"time"

	"hyades/internal/base/sqlerr"
	"hyades/internal/sql/dml"
	"hyades/internal/sql/settings"
)

// maxSavepoints bounds those that a transaction has at one time.
const maxSavepoints = 100_000

// savepoint is a state of a transaction block.
type savepoint struct {
	name                  string
	created               time.Time
	changes               dml.Savepoint // zero if there was no snapshot yet
	settings, afterCommit settings.Values
}

// Savepoint is SAVEPOINT, by a statement that began at some time.
func (s *Session) Savepoint(ctx context.Context, name string, now time.Time) (err error) {
	if err := s.CheckInBlock("SAVEPOINT"); err != nil {
		return err
	}
	if len(s.tx.savepoints) == maxSavepoints {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a transaction may have at most %d savepoints", maxSavepoints).
			WithHint("RELEASE those that are no longer needed.")
	}
	point := savepoint{name: name, created: now, settings: s.settings, afterCommit: s.tx.afterCommit}
	if s.tx.Set != nil {
		point.changes, err = s.tx.Set.Savepoint(ctx)
		if err != nil {
			return err
		}
	}
	s.tx.savepoints = append(s.tx.savepoints, point)
	return nil
}

// findSavepoint returns the position of the latest savepoint with a name.
func (s *Session) findSavepoint(command, name string) (int, error) {
	if err := s.CheckInBlock(command); err != nil {
		return 0, err
	}
	for i, point := range slices.Backward(s.tx.savepoints) {
		if point.name == name {
			return i, nil
		}
	}
	return 0, sqlerr.New(sqlerr.InvalidSavepointSpecification, "savepoint %q does not exist", name)
}

// ReleaseSavepoint is RELEASE SAVEPOINT.
func (s *Session) ReleaseSavepoint(name string) error {
	i, err := s.findSavepoint("RELEASE SAVEPOINT", name)
	if err != nil {
		return err
	}
	if s.tx.Set != nil {
		s.tx.Set.Release(s.tx.savepoints[i].changes)
	}
	s.tx.savepoints = s.tx.savepoints[:i]
	return nil
}

// RollBackToSavepoint is ROLLBACK TO SAVEPOINT.
func (s *Session) RollBackToSavepoint(name string) error {
	i, err := s.findSavepoint("ROLLBACK TO SAVEPOINT", name)
	if err == nil {
		s.rollBackTo(i)
		s.tx.failed = false
	}
	return err
}

// rollBackTo undoes all that followed a savepoint, which stays.
func (s *Session) rollBackTo(i int) {
	tx, point := s.tx, s.tx.savepoints[i]
	s.closeCursors(func(k *Cursor) bool { return k.tx == tx && k.Declared.After(point.created) })
	if tx.Set != nil {
		tx.Set.RollBack(point.changes)
	}
	s.settings, tx.afterCommit, tx.savepoints = point.settings, point.afterCommit, tx.savepoints[:i+1]
}
