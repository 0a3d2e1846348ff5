package script

import (
	"context"
	"slices"
	"time"

	"hyades/internal/base/retry"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/task"
)

// A hold is a task that has no handler, and has one of two uses.
//
// With needs, it reserves a connection to a source, in the same queue as refreshes.
//
// Without, it is the permit for one commit of a fork's task. The commit requires the hold and deletes it. If the task's
// node is lost, the script's node tries to delete the hold itself. Success means that the task can never commit, and
// so may run again elsewhere. Failure means that it has committed.
const holdTask = "hold"

func (s *Service) putHold(ctx context.Context, needs ...catalog.Need) (id int64, err error) {
	id = s.Catalog.NewID()
	s.holds.Store(id, true)
	_, err = s.Catalog.Update(ctx, func(txn *catalog.Txn) { txn.PutTask(catalog.Task{ID: id, Kind: holdTask, Needs: needs}) })
	if err != nil {
		s.holds.Delete(id)
	}
	return id, err
}

// endHold reports whether the hold was still there. After an error it is left to Maintain.
func (s *Service) endHold(ctx context.Context, id int64) (ended bool, err error) {
	defer s.holds.Delete(id)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*catalog.QuorumTimeout)
	defer cancel()
	for {
		now, err := s.Catalog.Current(ctx)
		if err != nil || !now.HasTask(id) {
			return false, err
		}
		txn := s.Catalog.Begin(now)
		txn.EndTask(id)
		if revision, err := s.Catalog.Commit(ctx, txn); revision != 0 || err != nil {
			return err == nil, err
		}
	}
}

// reserve waits until a need can be met, and holds it until release.
func (s *Service) reserve(ctx context.Context, need catalog.Need) (release func(), err error) {
	id, err := s.putHold(ctx, need)
	if err != nil {
		return nil, err
	}
	release = func() { _, _ = s.endHold(ctx, id) }
	_, err = s.Catalog.Await(ctx, func(now *catalog.Snapshot) bool {
		return !now.HasTask(id) || slices.ContainsFunc(task.Startable(now.Tasks()), func(t catalog.Task) bool { return t.ID == id })
	})
	if err != nil {
		release()
	}
	return release, err
}

// Maintain ends the holds that nobody will, and forgets old jobs, until ctx ends.
func (s *Service) Maintain(ctx context.Context) {
	for catalog.Sleep(ctx, 2*time.Second) == nil {
		now := s.Catalog.Latest()
		for _, t := range now.Tasks() {
			_, inUse := s.holds.Load(t.ID)
			if t.Kind != holdTask || inUse {
				continue
			}
			if s.Catalog.Ours(t.ID) || now.Coordinator() == s.Self && orphaned(now, t) {
				_, _ = s.endHold(ctx, t.ID) // or else in the next round
			}
		}
		if now.Coordinator() == s.Self {
			s.forgetJobs(ctx, now)
		}
	}
}

// orphaned spares a permit whose maker may only be paused, since it would take the permit's end for the commit.
func orphaned(s *catalog.Snapshot, hold catalog.Task) bool {
	return !slices.ContainsFunc(s.Nodes(), func(n catalog.Node) bool {
		return n.Epoch == catalog.Epoch(schema.CommitID(hold.ID)) && (n.Alive || hold.Needs == nil)
	})
}

// afterConflict is for work that has lost a conflict. The winners are often the script's other tasks, which lost at the same moment.
var afterConflict = retry.Policy{Pause: 2500 * time.Microsecond, MaxPause: 50 * time.Millisecond, Jitter: true, MaxAttempts: 201}
