package extract

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/task"
	"hyades/internal/format/database"
)

const (
	taskKind = "refresh"
	// maxExtracts bounds those of one refresh, so that its commit fits in a record.
	maxExtracts = 1000
	maxQueued   = 1000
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
	Define *Definition `json:"define,omitempty"`
	Was    *Definition `json:"was,omitempty"`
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
		return withDefinition(t.ID, t.Name, t.Define), nil
	case old == nil:
		return nil, sqlerr.New(sqlerr.UndefinedTable, "extract %s has been dropped", t.Name)
	case t.Define == nil:
		return old, nil
	case !reflect.DeepEqual(definitionOf(old), t.Was):
		return nil, sqlerr.New(sqlerr.ObjectInUse, "extract %s was altered while this change to it waited", old.Name).WithHint("Run the statement again.")
	}
	return withDefinition(t.ID, old.Name, t.Define), nil
}

func extractResource(id schema.RelationID) string { return fmt.Sprint("extract ", id) }
func sourceResource(id schema.GlobalID) string    { return fmt.Sprint("source ", id) }

// connectionsFor returns how many connections a refresh of some extracts of a source can use.
// Several readers of one snapshot need one more, which keeps the snapshot open.
func connectionsFor(source *Source, extracts int) int {
	switch {
	case originOf(source) == fromFiles:
		return min(extracts, source.Connections)
	case extracts > 1 && source.Connections > 2 && database.Shares(source.Scheme()):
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
	bySource := map[schema.GlobalID]int{}
	for _, target := range all {
		want, err := target.wanted(snapshot)
		if err != nil {
			return 0, err
		}
		held = append(held, target.ID)
		if definitionOf(want).Derived == nil {
			bySource[definitionOf(want).Source]++
		} else if target.Select != "" { // their refreshes do not know of it yet
			held = append(held, inputs(snapshot, definitionOf(want).Derived)...)
		}
	}
	for _, id := range lists.Set(held) {
		t.Needs = append(t.Needs, catalog.Need{Resource: extractResource(id), Amount: 1, Of: 1})
	}
	for id, extracts := range bySource {
		source := Sources.ByID(snapshot, id)
		t.Needs = append(t.Needs, catalog.Need{Resource: sourceResource(id), Amount: connectionsFor(source, extracts), Of: source.Connections})
	}
	t.Body, err = json.Marshal(req)
	if err != nil {
		return 0, err
	}
	txn.PutTask(t)
	putRefresh(txn, refreshRecord{ID: t.ID, User: user, State: task.Queued, Requested: time.Now(), Steps: stepsOf(all)})
	return t.ID, nil
}

func stepsOf(targets []target) []refreshStep {
	return lists.Map(targets, func(t target) refreshStep {
		return refreshStep{Extract: t.ID, Name: t.Name.String(), State: task.Queued}
	})
}

// ended returns the record of a refresh that has come to an end, which all of its steps share.
func ended(record refreshRecord, state task.State, cause *sqlerr.Error) refreshRecord {
	record.State, record.Error, record.Finished, record.Steps = state, cause, time.Now(), slices.Clone(record.Steps)
	for i := range record.Steps {
		step := &record.Steps[i]
		step.State = state
		if state != task.Done {
			step.Added, step.Removed = 0, 0
		}
		if step.Finished.IsZero() && !step.Started.IsZero() {
			step.Finished = record.Finished
		}
	}
	return record
}
