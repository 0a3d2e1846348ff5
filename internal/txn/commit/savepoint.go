package commit

import (
	"context"
	"slices"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
)

// A savepoint copies no rows. The first change to a table after it puts what was pending in an
// undo log, and a rollback puts that back. Pieces that were staged since are then in no run: they
// stay on their holders, where nothing reads them, until their intent is deleted.

// Savepoint is a state of a write set that it can return to, any number of times, until it is released.
// It counts from the outermost, and 0 is the write set's beginning.
type Savepoint int

// savepointSerial numbers, from 1, all the savepoints that a write set takes. Unlike a Savepoint, it is never used again.
type savepointSerial int

type savepoint struct {
	serial   savepointSerial
	snapshot *catalog.Snapshot
	// The lengths of the write set's lists.
	deltas, rewrites, intents, undo int
	lastLabel                       schema.CommitID
}

// undo is what was pending for a generation at a savepoint.
type undo struct {
	generation schema.GenerationID
	was        pending
}

// innermost returns the serial of the latest savepoint that stands, or 0.
func (s *WriteSet) innermost() savepointSerial {
	if len(s.savepoints) == 0 {
		return 0
	}
	return s.savepoints[len(s.savepoints)-1].serial
}

// Savepoint returns the write set's present state. Rows that it needs may go to a file in tempDir.
func (s *WriteSet) Savepoint(ctx context.Context, tempDir string) (Savepoint, error) {
	s.tempDir = tempDir
	if err := s.closeSubtxn(ctx); err != nil {
		return 0, err
	}
	s.lastSavepoint++
	s.savepoints = append(s.savepoints, savepoint{
		serial: s.lastSavepoint, snapshot: s.snapshot,
		deltas: len(s.deltas), rewrites: len(s.rewrites), intents: len(s.intents), undo: len(s.undo), lastLabel: s.ids.lastLabel,
	})
	return Savepoint(len(s.savepoints)), nil
}

// Release gives up a savepoint and all the later ones, and keeps what was done since.
func (s *WriteSet) Release(point Savepoint) {
	keep := max(int(point)-1, 0)
	if keep == len(s.savepoints) {
		return
	}
	from := s.savepoints[keep].undo
	s.savepoints = slices.Delete(s.savepoints, keep, len(s.savepoints))
	// The savepoint that is now innermost needs only each table's first change since it was taken.
	needed := slices.DeleteFunc(s.undo[from:], func(u undo) bool { return u.was.lastSavepoint >= s.innermost() })
	s.undo = s.undo[:from+len(needed)]
}

// RollBack discards all that was done since a savepoint, failed statements and later savepoints included.
func (s *WriteSet) RollBack(to Savepoint) {
	if s.open != nil {
		s.open.release()
	}
	point := savepoint{snapshot: s.base}
	if to == 0 {
		clear(s.pending)
		s.inlined, s.listed = 0, 0
	} else {
		point = s.savepoints[to-1]
		for _, u := range slices.Backward(s.undo[point.undo:]) {
			s.restore(u.generation, u.was)
		}
	}
	if s.ids.lastLabel != point.lastLabel {
		// No span may grow across the labels of the pieces that are rolled back.
		s.ids.spanFloor = max(s.ids.spanFloor, s.ids.lastLabel+1)
	}
	s.releaseIntents(point.intents)
	s.open, s.failure, s.writes = nil, nil, nil
	s.snapshot = point.snapshot
	s.deltas = s.deltas[:point.deltas]
	s.rewrites = s.rewrites[:point.rewrites]
	s.undo = slices.Delete(s.undo, point.undo, len(s.undo))
	s.savepoints = slices.Delete(s.savepoints, int(to), len(s.savepoints))
}
