package replica

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"hyades/internal/base/sched"
	"hyades/internal/base/schema"
	"hyades/internal/storage/store"
)

// tableState is what the workers of one generation share. Nothing in it is needed after a crash.
type tableState struct {
	generation schema.GenerationID
	// writer has one unit. Its holder alone changes the file's committed versions, except in the zones
	// that are with a transfer. It is held across I/O, so it is not a mutex: a wait for it can be cancelled.
	writer *semaphore.Weighted
	// These belong to the holder of writer.
	maintenance         maintenanceState
	repairFailureLogged time.Time
	// changed counts the rows that commits and transfers have inserted or deleted.
	changed atomic.Int64

	// The rest is guarded by tableStates.mu.
	users   int  // workers that have it open
	hasFile bool // when writer was last released
	suspect bool // the file must be examined before it is written again
	status
	received store.Tally // rows that transfers have written, and that maintenance has not yet heard of
}

// status is how a table's workers are doing.
type status struct {
	// transferring lists the zones that are with a transfer. It is replaced and never changed in place.
	transferring                    []schema.Zone
	applyFailures, transferFailures failureStreak
}

// tableStates has the state of each generation that has a file, an open user, or an examination due.
type tableStates struct {
	mu     sync.Mutex
	states map[schema.GenerationID]*tableState
	// progress is closed and replaced when any copy advances or fails.
	progress chan struct{}
}

func newTableStates() tableStates {
	return tableStates{states: map[schema.GenerationID]*tableState{}, progress: make(chan struct{})}
}

// open returns a generation's state, which stays the same one until close.
func (ts *tableStates) open(generation schema.GenerationID) *tableState {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	state := ts.states[generation]
	if state == nil {
		state = &tableState{generation: generation, writer: semaphore.NewWeighted(1), maintenance: newMaintenanceState()}
		ts.states[generation] = state
	}
	state.users++
	return state
}

func (ts *tableStates) close(state *tableState) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	state.users--
	if state.users == 0 && !state.hasFile && !state.suspect {
		delete(ts.states, state.generation)
	}
}

// update runs a change of the guarded fields of some state.
func (ts *tableStates) update(change func()) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	change()
}

// status returns a generation's status, which is the zero one if it has no state.
func (ts *tableStates) status(generation schema.GenerationID) status {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if state := ts.states[generation]; state != nil {
		return state.status
	}
	return status{}
}

// report adds the result of some work to one of a state's streaks, and wakes those who wait for a copy.
func (ts *tableStates) report(streak *failureStreak, err error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	streak.record(err)
	close(ts.progress)
	ts.progress = make(chan struct{})
}

// nextProgress returns a channel that is closed at the next report.
func (ts *tableStates) nextProgress() <-chan struct{} {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return ts.progress
}

// asWriter runs work as the only writer of a table's file, having first examined the file if it is suspect.
func (r *Replica) asWriter(ctx context.Context, state *tableState, work func() error) error {
	if !state.writer.TryAcquire(1) {
		resume := sched.Suspend(ctx)
		err := state.writer.Acquire(ctx, 1)
		resume()
		if err != nil {
			return err
		}
	}
	defer state.writer.Release(1)
	r.repairIfSuspect(ctx, state)
	err := work()
	file := r.cfg.Store.Find(state.generation)
	if file != nil {
		file.Release()
	}
	r.tables.update(func() { state.hasFile = file != nil })
	return err
}
