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
	name            string
	taken           time.Time
	changes         dml.Savepoint // zero if there was no snapshot yet
	settings, after settings.Values
}

func (c *call) setSavepoint(ctx context.Context, name string) (err error) {
	if err := c.checkInBlock("SAVEPOINT"); err != nil {
		return err
	}
	if len(c.tx.savepoints) == maxSavepoints {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a transaction may have at most %d savepoints", maxSavepoints).
			WithHint("RELEASE those that are no longer needed.")
	}
	point := savepoint{name: name, taken: c.started, settings: c.settings, after: c.tx.after}
	if c.tx.set != nil {
		point.changes, err = c.tx.set.Savepoint(ctx)
		if err != nil {
			return err
		}
	}
	c.tx.savepoints = append(c.tx.savepoints, point)
	return nil
}

// findSavepoint returns the position of the latest savepoint with a name.
func (c *call) findSavepoint(command, name string) (int, error) {
	if err := c.checkInBlock(command); err != nil {
		return 0, err
	}
	for i, point := range slices.Backward(c.tx.savepoints) {
		if point.name == name {
			return i, nil
		}
	}
	return 0, sqlerr.New(sqlerr.InvalidSavepointSpecification, "savepoint %q does not exist", name)
}

func (c *call) releaseSavepoint(name string) error {
	i, err := c.findSavepoint("RELEASE SAVEPOINT", name)
	if err != nil {
		return err
	}
	if c.tx.set != nil {
		c.tx.set.Release(c.tx.savepoints[i].changes)
	}
	c.tx.savepoints = c.tx.savepoints[:i]
	return nil
}

func (c *call) returnToSavepoint(name string) error {
	i, err := c.findSavepoint("ROLLBACK TO SAVEPOINT", name)
	if err == nil {
		c.rollBackTo(i)
		c.tx.failed = false
	}
	return err
}

// rollBackTo undoes all that followed a savepoint, which stays.
func (s *Session) rollBackTo(i int) {
	tx, point := s.tx, s.tx.savepoints[i]
	s.closeCursors(func(k *cursor) bool { return k.tx == tx && k.Declared.After(point.taken) })
	if tx.set != nil {
		tx.set.RollBack(point.changes)
	}
	s.settings, tx.after, tx.savepoints = point.settings, point.after, tx.savepoints[:i+1]
}
