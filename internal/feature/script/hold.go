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

// A hold is a task that has no handler. With needs, it is a turn at a source. Without, it is the permit for one
// commit, which ends it: so whoever fails to end it knows that the commit happened, and whoever succeeds that it never will.
const holdTask = "hold"

func (s *Service) putHold(ctx context.Context, needs ...catalog.Need) (id int64, err error) {
	id = s.Catalog.NewID()
	s.holds.Store(id, true)
	if _, err = s.Catalog.Insist(ctx, func(txn *catalog.Txn) { txn.PutTask(catalog.Task{ID: id, Kind: holdTask, Needs: needs}) }); err != nil {
		s.holds.Delete(id)
	}
	return id, err
}

// endHold reports whether the hold was still there. After an error it is left to Tidy.
func (s *Service) endHold(ctx context.Context, id int64) (ended bool, err error) {
	defer s.holds.Delete(id)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*catalog.Patience)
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

func (s *Service) awaitTurn(ctx context.Context, need catalog.Need) (release func(), err error) {
	id, err := s.putHold(ctx, need)
	if err != nil {
		return nil, err
	}
	release = func() { _, _ = s.endHold(ctx, id) }
	if _, err = s.Catalog.Await(ctx, func(now *catalog.Snapshot) bool {
		return !now.HasTask(id) || slices.ContainsFunc(task.Startable(now.Tasks()), func(t catalog.Task) bool { return t.ID == id })
	}); err != nil {
		release()
	}
	return release, err
}

// Tidy ends the holds that nobody will, and forgets old jobs, until ctx ends.
func (s *Service) Tidy(ctx context.Context) {
	for catalog.Sleep(ctx, 2*time.Second) == nil {
		now := s.Catalog.Latest()
		for _, t := range now.Tasks() {
			if _, used := s.holds.Load(t.ID); t.Kind == holdTask && !used && (s.Catalog.Ours(t.ID) || now.Steward() == s.Self && orphaned(now, t)) {
				_, _ = s.endHold(ctx, t.ID) // or else in the next round
			}
		}
		if now.Steward() == s.Self {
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

// afterConflict is for work that has lost a conflict. Its rivals are often the script's other tasks, which lost at the same moment.
var afterConflict = retry.Policy{Pause: 2500 * time.Microsecond, MaxPause: 50 * time.Millisecond, Jitter: true, MaxAttempts: 201}
