package replica

import (
	"cmp"
	"context"
	"slices"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/storage/store"
)

// failureReportDelay is how long a copy must have been failing before an operator hears of it.
const failureReportDelay = 2 * time.Second

// failure says why a generation's copies here cannot be read or are not advancing; nil if nothing has been wrong for long.
func (r *Replica) failure(generation schema.GenerationID) error {
	if failure := r.withFile(generation, (*store.File).Failure); failure != nil {
		return failure
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	w := r.workers[generation]
	if w == nil {
		return nil
	}
	persistent := func(s streak) error {
		if time.Since(s.since) < failureReportDelay {
			return nil
		}
		return s.last
	}
	if len(w.fetching) == 0 {
		return persistent(w.applying)
	}
	return cmp.Or(persistent(w.applying), persistent(w.transferring))
}

// unreadable gives a file's failure the table's name, and keeps its class.
func unreadable(t *schema.Table, node string, failure error) error {
	cause := sqlerr.From(failure)
	return sqlerr.New(cause.Code, "node %s cannot read table %s: %s", node, t.Name, cause.Message)
}

// Failing lists the tables whose copies on this node are in trouble.
func (r *Replica) Failing(s *catalog.Snapshot) []*schema.Table {
	return slices.DeleteFunc(slices.Clone(s.Tables()), func(t *schema.Table) bool { return r.failure(t.Generation) == nil })
}

// Unserved has an error for each table that cannot be read through any node, because of a copy that is failing here.
func (r *Replica) Unserved(ctx context.Context, s *catalog.Snapshot) (causes []error) {
	for _, t := range r.Failing(s) {
		head, zoneMap := s.Head(t.Generation).Revision, s.ZoneMap(t)
		own, best := r.readable(t.Generation), r.bestSources(ctx, t.Generation)
		// A peer that is further on answers, or else reports the table itself.
		lost := func(zone schema.Zone) bool {
			return slices.Contains(zoneMap.Ready(zone), r.cfg.Self) && own[zone].Applied < head && best[zone].Applied <= own[zone].Applied
		}
		if cause := r.failure(t.Generation); cause != nil && slices.ContainsFunc(zoneMap.Zones(), lost) {
			causes = append(causes, unreadable(t, r.cfg.Name, cause))
		}
	}
	return causes
}
