package extract

import (
	"context"
	"slices"
	"time"

	"hyades/internal/base/retry"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
)

const (
	scheduleInterval = 250 * time.Millisecond
	// The history keeps this many refreshes that have ended, and fewer if they have more than keptSteps extracts in all.
	keptRefreshes = 1000
	keptSteps     = 10_000
)

// afterFailure spaces the scheduled refreshes of an extract that keeps failing.
var afterFailure = retry.Policy{Pause: 2 * time.Second, MaxPause: 5 * time.Minute}

// due returns when the schedule next refreshes an extract; zero if it never does.
// Times that passed while the cluster was down, or a refresh was running, make one refresh.
func due(r rules, f Freshness) time.Time {
	if r.next == nil {
		return time.Time{}
	}
	next := r.next(slices.MaxFunc([]time.Time{f.Scheduled, f.Refreshed}, time.Time.Compare))
	if !f.Retry.IsZero() && (f.Failures <= r.retries || next.Before(f.Retry)) {
		return f.Retry
	}
	return next
}

// scheduler is the state of Schedule.
type scheduler struct {
	*Service
	version schema.Revision
	rules   map[schema.RelationID]rules // of the extracts that have a schedule at version
}

// Schedule queues refreshes when they are due, and trims their history, until ctx ends. The
// coordinator does it. What it queues is conditional on what it saw, so two at once do no harm.
func (s *Service) Schedule(ctx context.Context) {
	sc := scheduler{Service: s}
	for catalog.Sleep(ctx, scheduleInterval) == nil {
		snapshot := s.Catalog.Latest()
		if snapshot.Coordinator() != s.Self || s.Catalog.CutOff() {
			continue
		}
		for _, targets := range sc.dueNow(snapshot) {
			if err := sc.start(ctx, snapshot, targets); err != nil && ctx.Err() == nil {
				s.Log.Debug("a scheduled refresh could not be queued", "extract", targets[0].Name.String(), "error", err)
			}
		}
		_, _ = s.Catalog.Apply(ctx, s.trim(snapshot)) // or else in the next round
	}
}

// dueNow groups the extracts that are due, and that no refresh has. Those of one source
// share a snapshot and a commit, except that those which have been failing keep to themselves.
func (sc *scheduler) dueNow(s *catalog.Snapshot) (groups [][]target) {
	if sc.version != s.Version {
		sc.version, sc.rules = s.Version, map[schema.RelationID]rules{}
		for _, t := range s.MaterializedTables() {
			if r, err := readRules(definitionOf(t).Options); err == nil && r.next != nil {
				sc.rules[t.ID] = r
			}
		}
	}
	held := map[string]bool{}
	for _, t := range s.Tasks() {
		for _, need := range t.Needs {
			held[need.Resource] = true
		}
	}
	type groupKey struct {
		source  schema.GlobalID
		derived schema.RelationID
		failure string
	}
	groupOf := map[groupKey]int{}
	for _, t := range s.MaterializedTables() {
		f := FreshnessOf(s, t.ID)
		if at := due(sc.rules[t.ID], f); at.IsZero() || at.After(time.Now()) || held[extractResource(t.ID)] {
			continue
		}
		key := groupKey{source: definitionOf(t).Source, failure: f.Error}
		if definitionOf(t).Derived != nil {
			key.derived = t.ID
		}
		if i, known := groupOf[key]; !known || len(groups[i]) == maxExtracts/2 {
			groupOf[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[groupOf[key]] = append(groups[groupOf[key]], target{ID: t.ID, Name: t.Name})
	}
	return groups
}

func (sc *scheduler) start(ctx context.Context, s *catalog.Snapshot, targets []target) error {
	txn, now := sc.Catalog.Begin(s), time.Now()
	_, failure := sc.queue(txn, request{Targets: targets}, "")
	for _, t := range targets {
		f := FreshnessOf(s, t.ID)
		f.Scheduled, f.Retry = now, (time.Time{})
		if failure != nil {
			f.Failures++
			f.Error, f.Retry = failure.Error(), now.Add(afterFailure.PauseAfter(f.Failures))
		}
		PutFreshness(txn, t.ID, f)
	}
	_, err := sc.Catalog.Apply(ctx, txn)
	return err
}

// trim forgets the oldest refreshes that have ended.
func (s *Service) trim(snapshot *catalog.Snapshot) *catalog.Txn {
	txn := s.Catalog.Begin(snapshot)
	count, steps := 0, 0
	for _, record := range slices.Backward(listRefreshes(snapshot)) {
		// A statement that waits for one must have the time to see how it ended.
		count++
		steps += len(record.Steps)
		if (count > keptRefreshes || steps > keptSteps) &&
			!record.Finished.IsZero() && time.Since(record.Finished) > catalog.QuorumTimeout {
			refreshes.Delete(txn, record.ID)
		}
	}
	return txn
}
