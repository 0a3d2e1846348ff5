package replica

import (
	"cmp"
	"context"
	"slices"
	"time"

	"hyades/internal/base/retry"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/storage/duckdb"
	"hyades/internal/storage/store"
)

// failureReportDelay is how long a copy must have been failing before an operator hears of it.
const failureReportDelay = 2 * time.Second

// afterFailure paces a worker that keeps failing. It never gives up, since the copy is still wanted.
var afterFailure = retry.Policy{Pause: 40 * time.Millisecond, MaxPause: 2 * time.Second}

// failureStreak is the failures of some work since it last succeeded.
type failureStreak struct {
	last   error // nil if there are none
	since  time.Time
	pauses int
}

func (s *failureStreak) record(err error) {
	switch {
	case err == nil:
		*s = failureStreak{}
	case s.last == nil:
		*s = failureStreak{last: err, since: time.Now()}
	default:
		s.last = err
	}
}

// reportable returns the last failure, once the streak has lasted.
func (s *failureStreak) reportable() error {
	if time.Since(s.since) < failureReportDelay {
		return nil
	}
	return s.last
}

// backOff waits after a failure, for longer each time in a streak, and logs once in a long one.
func (r *Replica) backOff(ctx context.Context, streak *failureStreak, err error) {
	const warnAfter = 8
	var pauses int
	r.tables.update(func() {
		streak.pauses++
		pauses = streak.pauses
	})
	if pauses == warnAfter && ctx.Err() == nil {
		r.cfg.Log.Warn("a copy cannot catch up; still trying", "error", err, "cause", duckdb.Explain(err))
	}
	_ = catalog.Sleep(ctx, afterFailure.PauseAfter(pauses)) // the worker looks at ctx next
}

// lagging reports whether a zone is being fetched from peers, or its table's log cannot be applied, so that readers should go elsewhere.
func (r *Replica) lagging(generation schema.GenerationID, zone schema.Zone) bool {
	status := r.tables.status(generation)
	return status.applyFailures.last != nil || slices.Contains(status.transferring, zone)
}

// failure says why a generation's copies here cannot be read or are not advancing; nil if nothing has been wrong for long.
func (r *Replica) failure(generation schema.GenerationID) error {
	if failure := r.withFile(generation, (*store.File).Failure); failure != nil {
		return failure
	}
	status := r.tables.status(generation)
	if len(status.transferring) == 0 {
		return status.applyFailures.reportable()
	}
	return cmp.Or(status.applyFailures.reportable(), status.transferFailures.reportable())
}

// unreadable gives a file's failure the table's name, and keeps its class.
func unreadable(t *schema.Table, node string, failure error) error {
	cause := sqlerr.From(failure)
	return sqlerr.New(cause.Code, "node %s cannot read table %s: %s", node, t.Name, cause.Message)
}

// Failing lists the tables whose copies on this node cannot be read or are not advancing.
func (r *Replica) Failing(s *catalog.Snapshot) []*schema.Table {
	return slices.DeleteFunc(slices.Clone(s.Tables()), func(t *schema.Table) bool { return r.failure(t.Generation) == nil })
}

// Unserved has an error for each table that cannot be read through any node, because of a copy that is failing here.
func (r *Replica) Unserved(ctx context.Context, s *catalog.Snapshot) (causes []error) {
	for _, t := range r.Failing(s) {
		head, m := s.Head(t.Generation).Revision, s.Placement(t)
		own, best := r.readable(t.Generation), r.bestSources(ctx, t.Generation)
		// A peer that is further on answers, or else reports the table itself.
		lost := func(zone schema.Zone) bool {
			return slices.Contains(m.Ready(zone), r.cfg.Self) && own[zone].Applied < head && best[zone].Applied <= own[zone].Applied
		}
		if cause := r.failure(t.Generation); cause != nil && slices.ContainsFunc(m.Zones(), lost) {
			causes = append(causes, unreadable(t, r.cfg.Name, cause))
		}
	}
	return causes
}
