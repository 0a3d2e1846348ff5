package extract

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/task"
	"hyades/internal/replica"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/stmt"
)

// manifestWait is how long a statement waits for a node to note that it has the new extracts.
const manifestWait = 3 * time.Second

// submit queues a statement's refresh, and perhaps waits until it is published.
func (s *Service) submit(ctx context.Context, call *stmt.Context, snapshot *catalog.Snapshot, req request, wait bool) error {
	// Once it is queued, a cancel must find it.
	queuing := context.WithoutCancel(ctx)
	var id int64
	var revision schema.Revision
	for revision == 0 {
		txn := s.Catalog.Begin(snapshot)
		var err error
		id, err = s.queue(txn, req, call.Session.User())
		if err != nil {
			return err
		}
		revision, err = s.Catalog.Commit(queuing, txn)
		if revision == 0 && err == nil {
			snapshot, err = s.Catalog.Current(ctx)
		}
		if err != nil {
			return err
		}
	}
	if _, err := s.Catalog.Reach(queuing, revision); err != nil {
		return unknownOutcome(id)
	}
	if !wait {
		call.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, "refresh %d is queued", id))
		return nil
	}
	return s.await(ctx, call, id)
}

func unknownOutcome(id int64) error {
	return sqlerr.New(sqlerr.TransactionResolutionUnknown, "this node can no longer follow refresh %d, which may still be published", id).
		WithHint("system.refreshes has its outcome.")
}

func (s *Service) await(ctx context.Context, call *stmt.Context, id int64) error {
	for shown := ""; ; {
		snapshot, changed := s.Catalog.Watch()
		record, known := refreshes.Get(snapshot, id)
		switch {
		case !known || s.Catalog.CutOff():
			return unknownOutcome(id)
		case record.Error != nil:
			return record.Error
		case record.State == task.Done:
			for _, step := range record.Steps {
				for _, note := range step.Notes {
					call.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, "extract %s: %s", step.Name, note))
				}
			}
			s.awaitManifests(ctx, snapshot)
			return nil
		}
		if line := progress(record); line != shown && call.Settings().Progress() {
			call.Notice(sqlerr.New(sqlerr.Progress, "%s", line))
			shown = line
		}
		select {
		case <-changed:
		case <-time.After(time.Second):
		case <-ctx.Done():
			// A lost connection leaves the refresh running. A cancel that comes too late leaves it published.
			if !sqlerr.Is(context.Cause(ctx), sqlerr.QueryCanceled) {
				return context.Cause(ctx)
			}
			cause := sqlerr.From(context.Cause(ctx))
			ctx = context.WithoutCancel(ctx)
			if s.cancel(ctx, id, cause) != nil {
				return unknownOutcome(id)
			}
		}
	}
}

func progress(record refreshRecord) string {
	if record.State == task.Queued {
		return "queued"
	}
	var read int64
	var running []string
	ready := 0
	for _, step := range record.Steps {
		read += step.Read
		switch step.State {
		case task.Running:
			running = append(running, step.Name+" on "+step.Node)
		case stepReady:
			ready++
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("%d of %d extracts ready, %d rows read: %s", ready, len(record.Steps), read, strings.Join(running, ", ")), ": ")
}

// awaitManifests makes sure that any one of the sync nodes could now serve the new extracts by itself.
func (s *Service) awaitManifests(ctx context.Context, snapshot *catalog.Snapshot) {
	ctx, cancel := context.WithTimeout(ctx, manifestWait)
	defer cancel()
	var asking sync.WaitGroup
	for _, node := range snapshot.Nodes() {
		if node.Role == catalog.Sync && !node.Stale {
			// One that does not answer serves the set before, with its date.
			asking.Go(func() { _, _ = replica.ManifestCall.Do(ctx, s.Mesh, node.ID, snapshot.Revision) })
		}
	}
	asking.Wait()
}

// cancel ends a refresh, unless it has ended. Its owner finds its claim gone, and can no longer commit.
func (s *Service) cancel(ctx context.Context, id int64, cause *sqlerr.Error) error {
	for {
		snapshot, err := s.Catalog.Current(ctx)
		if err != nil || !snapshot.HasTask(id) {
			return err
		}
		record, _ := refreshes.Get(snapshot, id)
		txn := s.Catalog.Begin(snapshot)
		txn.EndTask(id)
		putRefresh(txn, ended(record, task.Cancelled, cause))
		if _, err := s.Catalog.Apply(ctx, txn); err != nil {
			return err
		}
	}
}

// cancelAll is CANCEL REFRESH.
func (s *Service) cancelAll(ctx context.Context, d *ddl.Definer, call *stmt.Context, st *CancelRefresh) error {
	targets, err := resolve(d, st.Targets)
	if err != nil {
		return err
	}
	found := false
	for _, t := range d.Snapshot.Tasks() {
		record, isRefresh := refreshes.Get(d.Snapshot, t.ID)
		named := t.ID == st.ID || slices.ContainsFunc(record.Steps, func(step refreshStep) bool {
			return slices.ContainsFunc(targets, func(t target) bool { return t.ID == step.Extract })
		})
		if isRefresh && named {
			if !d.Rights().Superuser() && record.User != call.Session.User() && slices.ContainsFunc(record.Steps, func(step refreshStep) bool {
				return !d.Rights().Has(schema.Object{Relation: step.Extract}, schema.Refresh)
			}) {
				return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to cancel refresh %d", t.ID).WithDetail("It needs REFRESH on each of its extracts.")
			}
			found = true
			if err := s.cancel(ctx, t.ID, sqlerr.New(sqlerr.QueryCanceled, "the refresh was cancelled by %s", call.Session.User())); err != nil {
				return err
			}
		}
	}
	if !found {
		d.Notices = append(d.Notices, sqlerr.New(sqlerr.SuccessfulCompletion, "no such refresh is queued or running"))
	}
	return nil
}
