package extract

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"hyades/internal/catalog"
	"hyades/internal/lists"
	"hyades/internal/replica"
	"hyades/internal/schema"
	"hyades/internal/session"
	"hyades/internal/session/ddl"
	"hyades/internal/source/database"
	"hyades/internal/sql"
	"hyades/internal/sqlerr"
)

const (
	taskKind = "refresh"
	// maxExtracts bounds those of one refresh, so that its commit fits in a record.
	maxExtracts = 1000
	maxQueued   = 1000
	// manifestWait is how long a statement waits for a node to note that it has the new extracts.
	manifestWait = 3 * time.Second
)

// request is the body of a refresh's task. Its JSON is a storage format.
type request struct {
	Full    bool     `json:"full,omitempty"`
	Targets []target `json:"targets"`
	// Schema is created with the extracts, if it is set and does not exist.
	Schema string `json:"schema,omitempty"`
	// Creator owns what the refresh creates.
	Creator schema.RoleID `json:"creator,omitempty"`
}

// target is an extract to refresh.
type target struct {
	ID   schema.RelationID `json:"id"`
	Name schema.Name       `json:"name"`
	// Define, if set, is a definition to publish with the rows, in place of Was. Without Was the extract is new.
	Define *schema.Extract `json:"define,omitempty"`
	Was    *schema.Extract `json:"was,omitempty"`
	// Select is a new derived query as it was written, and Path the search path that it was written for.
	Select string `json:"select,omitempty"`
	Path   string `json:"path,omitempty"`
	// Follows marks a derived extract that is refreshed only if one of its inputs changes.
	Follows bool `json:"-"`
}

// wanted returns the target's id, name and definition as they are to be published.
func (t target) wanted(s *catalog.Snapshot) (*schema.Table, error) {
	old := s.TableByID(t.ID)
	switch {
	case old == nil && t.Define != nil && t.Was == nil:
		return &schema.Table{ID: t.ID, Name: t.Name, Extract: t.Define}, nil
	case old == nil:
		return nil, sqlerr.New(sqlerr.UndefinedTable, "extract %s has been dropped", t.Name)
	case t.Define == nil:
		return old, nil
	case !reflect.DeepEqual(old.Extract, t.Was):
		return nil, sqlerr.New(sqlerr.ObjectInUse, "extract %s was altered while this change to it waited", old.Name).WithHint("Run the statement again.")
	}
	return &schema.Table{ID: t.ID, Name: old.Name, Extract: t.Define}, nil
}

func extractResource(id schema.RelationID) string { return fmt.Sprint("extract ", id) }
func sourceResource(id schema.SourceID) string    { return fmt.Sprint("source ", id) }

// connectionsFor returns how many connections a refresh of some extracts of a source can use.
// Several readers of one snapshot need one more, which keeps the snapshot open.
func connectionsFor(source *schema.Source, extracts int) int {
	switch {
	case originOf(source) == fromFiles:
		return min(extracts, source.Connections)
	case extracts > 1 && source.Connections > 2 && database.Shares(database.Scheme(source)):
		return min(extracts+1, source.Connections)
	}
	return 1
}

// queue adds a refresh to a change. No two refreshes have an extract at once, or more of a source's connections than it allows.
func (s *Service) queue(txn *catalog.Txn, req request, user string) (id int64, err error) {
	snapshot := txn.Base()
	all := withDependents(snapshot, req.Targets)
	if len(all) > maxExtracts {
		return 0, sqlerr.New(sqlerr.ProgramLimitExceeded, "a refresh can have at most %d extracts, and this one has %d", maxExtracts, len(all))
	}
	if len(slices.DeleteFunc(snapshot.Tasks(), func(t catalog.Task) bool { return t.Kind != taskKind })) >= maxQueued {
		return 0, sqlerr.New(sqlerr.InsufficientResources, "%d refreshes are waiting already", maxQueued).WithHint("system.refreshes lists them.")
	}
	t := catalog.Task{ID: s.Catalog.NewID(), Kind: taskKind}
	var held []schema.RelationID
	bySource := map[schema.SourceID]int{}
	for _, target := range all {
		want, err := target.wanted(snapshot)
		if err != nil {
			return 0, err
		}
		if held = append(held, target.ID); want.Extract.Derived == nil {
			bySource[want.Extract.Source]++
		} else if target.Select != "" { // their refreshes do not know of it yet
			held = append(held, inputs(snapshot, want.Extract.Derived)...)
		}
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(held))) {
		t.Needs = append(t.Needs, catalog.Need{Resource: extractResource(id), Amount: 1, Of: 1})
	}
	for id, extracts := range bySource {
		source := snapshot.SourceByID(id)
		t.Needs = append(t.Needs, catalog.Need{Resource: sourceResource(id), Amount: connectionsFor(source, extracts), Of: source.Connections})
	}
	if t.Body, err = json.Marshal(req); err != nil {
		return 0, err
	}
	txn.PutTask(t)
	txn.PutRefresh(catalog.Refresh{ID: t.ID, User: user, State: catalog.Queued, Requested: time.Now(), Steps: stepsOf(all)})
	return t.ID, nil
}

func stepsOf(targets []target) []catalog.RefreshStep {
	return lists.Map(targets, func(t target) catalog.RefreshStep {
		return catalog.RefreshStep{Extract: t.ID, Name: t.Name.String(), State: catalog.Queued}
	})
}

// ask queues a statement's refresh, and perhaps waits until it is published.
func (s *Service) ask(ctx context.Context, call session.Statement, snapshot *catalog.Snapshot, req request, wait bool) error {
	// Once it is queued, a cancel must find it.
	queuing := context.WithoutCancel(ctx)
	var id int64
	var revision schema.Revision
	for revision == 0 {
		txn := s.Catalog.Begin(snapshot)
		var err error
		if id, err = s.queue(txn, req, call.User()); err != nil {
			return err
		}
		if revision, err = s.Catalog.Commit(queuing, txn); revision == 0 && err == nil {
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

func (s *Service) await(ctx context.Context, call session.Statement, id int64) error {
	for shown := ""; ; {
		snapshot, changed := s.Catalog.Watch()
		record, known := snapshot.Refresh(id)
		switch {
		case !known || s.Catalog.CutOff():
			return unknownOutcome(id)
		case record.Error != nil:
			return record.Error
		case record.State == catalog.Done:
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
			if ctx = context.WithoutCancel(ctx); s.cancel(ctx, id, cause) != nil {
				return unknownOutcome(id)
			}
		}
	}
}

func progress(record catalog.Refresh) string {
	if record.State == catalog.Queued {
		return "queued"
	}
	var read int64
	var running []string
	ready := 0
	for _, step := range record.Steps {
		if read += step.Read; step.State == catalog.Running {
			running = append(running, step.Name+" on "+step.Node)
		} else if step.State == catalog.Ready {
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
		record, _ := snapshot.Refresh(id)
		txn := s.Catalog.Begin(snapshot)
		txn.EndTask(id)
		txn.PutRefresh(ended(record, catalog.Cancelled, cause))
		if _, err := s.Catalog.Apply(ctx, txn); err != nil {
			return err
		}
	}
}

// ended returns the record of a refresh that has come to an end, which all of its steps share.
func ended(record catalog.Refresh, state catalog.RefreshState, cause *sqlerr.Error) catalog.Refresh {
	record.State, record.Error, record.Finished, record.Steps = state, cause, time.Now(), slices.Clone(record.Steps)
	for i := range record.Steps {
		step := &record.Steps[i]
		if step.State = state; state != catalog.Done {
			step.Added, step.Removed = 0, 0
		}
		if step.Finished.IsZero() && !step.Started.IsZero() {
			step.Finished = record.Finished
		}
	}
	return record
}

// cancelAll is CANCEL REFRESH.
func (s *Service) cancelAll(ctx context.Context, d *ddl.Definer, call session.Statement, st *sql.CancelRefresh) error {
	targets, err := resolve(d, st.Targets)
	if err != nil {
		return err
	}
	found := false
	for _, t := range d.Snapshot.Tasks() {
		record, isRefresh := d.Snapshot.Refresh(t.ID)
		named := t.ID == st.ID || slices.ContainsFunc(record.Steps, func(step catalog.RefreshStep) bool {
			return slices.ContainsFunc(targets, func(t target) bool { return t.ID == step.Extract })
		})
		if isRefresh && named {
			if !d.Rights().Superuser() && record.User != call.User() && slices.ContainsFunc(record.Steps, func(step catalog.RefreshStep) bool {
				return !d.Rights().Has(schema.Object{Relation: step.Extract}, schema.Refresh)
			}) {
				return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to cancel refresh %d", t.ID).WithDetail("It needs REFRESH on each of its extracts.")
			}
			found = true
			if err := s.cancel(ctx, t.ID, sqlerr.New(sqlerr.QueryCanceled, "the refresh was cancelled by %s", call.User())); err != nil {
				return err
			}
		}
	}
	if !found {
		d.Notices = append(d.Notices, sqlerr.New(sqlerr.SuccessfulCompletion, "no such refresh is queued or running"))
	}
	return nil
}
