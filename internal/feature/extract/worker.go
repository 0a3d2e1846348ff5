package extract

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/fault"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
	"hyades/internal/cluster/task"
	"hyades/internal/format/database"
	"hyades/internal/format/folder"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/dml"
	"hyades/internal/sql/stmt"
	"hyades/internal/txn/commit"
)

var (
	// subtaskCall offers a node a subtask, and returns when that is done.
	subtaskCall = rpc.Call[subtask, answer]("extract.subtask")
	// reportCall tells an owner how far a subtask has got. It fails if that node no longer owns the refresh.
	reportCall = rpc.Call[report, struct{}]("extract.report")
)

// subtask is some extracts of one source, to be read one after another.
type subtask struct {
	Claim   catalog.Claim
	Full    bool
	Schema  string
	Creator schema.RoleID
	Source  *Source
	Targets []target
	// Snapshot is the source's name for the one to read, if it is shared.
	Snapshot string
	Loan     commit.Loan
}

// answer is empty if the node is busy.
type answer struct {
	Outcomes []outcome
	// Unable says that the files are not to be had on this node.
	Unable *sqlerr.Error
}

// outcome is an extract's new rows, staged and not yet committed.
type outcome struct {
	Step refreshStep
	// Stamp is the extract as it was when the work began.
	Stamp string
	// Tables is the extract and its indexes, if they have new generations.
	Tables []*schema.Table
	Parts  []commit.Part
}

type report struct {
	Claim int64
	Steps []refreshStep
}

func (s *Service) handleReport(_ context.Context, rep report) (struct{}, error) {
	s.mu.Lock()
	r := s.owned[rep.Claim]
	s.mu.Unlock()
	if r == nil {
		return struct{}{}, sqlerr.New(sqlerr.Unavailable, "node %s no longer owns the refresh", s.Name)
	}
	r.recordSteps(rep.Steps...)
	return struct{}{}, nil
}

// stamp changes with an extract's definition, indexes or rows.
func stamp(s *catalog.Snapshot, id schema.RelationID) string {
	t := s.TableByID(id)
	if t == nil {
		return ""
	}
	definitions, _ := json.Marshal(append([]*schema.Table{t}, s.Indexes(id)...)) // plain data
	return fmt.Sprintf("%d %x", s.Head(t.Generation).Revision, sha256.Sum256(definitions))
}

// worker is a subtask on the node that does it.
type worker struct {
	*Service
	subtask
	access access
	db     *database.Session // nil for files

	mu sync.Mutex
	// steps has those that the owner has not heard the end of. The last is under way.
	steps []refreshStep
}

func (s *Service) runSubtask(ctx context.Context, sub subtask) (a answer, err error) {
	if !s.slots.TryAcquire(1) {
		return answer{}, nil
	}
	defer s.slots.Release(1)
	w := &worker{Service: s, subtask: sub}
	w.access, err = s.unseal(sub.Source)
	if err != nil {
		return answer{}, err
	}
	var reporter sync.WaitGroup
	defer reporter.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	limit := time.AfterFunc(w.access.timeout, func() {
		cancel(sqlerr.New(sqlerr.QueryCanceled, "reading took longer than the source's timeout of %v", w.access.timeout))
	})
	defer limit.Stop()
	reporter.Go(func() { cancel(w.reportProgress(ctx)) })

	a.Outcomes, err = w.run(ctx)
	if err != nil && w.access.local() && (folder.Forbidden(err) || sqlerr.Is(err, sqlerr.UndefinedFile)) {
		return answer{Unable: sqlerr.From(err)}, nil
	}
	return a, err
}

// reportProgress returns when the owner is gone, which the call that brought the subtask may take long to show.
func (w *worker) reportProgress(ctx context.Context) error {
	for pause := reportInterval / 10; catalog.Sleep(ctx, pause) == nil; pause = reportInterval {
		w.mu.Lock()
		steps := slices.Clone(w.steps)
		w.steps = w.steps[max(0, len(steps)-1):]
		w.mu.Unlock()
		if _, err := reportCall.Do(ctx, w.Mesh, w.Claim.Node, report{w.Claim.ID, steps}); err != nil {
			return err
		}
	}
	return nil
}

// step changes the step that is under way, and returns it.
func (w *worker) step(change func(*refreshStep)) refreshStep {
	w.mu.Lock()
	defer w.mu.Unlock()
	step := &w.steps[len(w.steps)-1]
	change(step)
	return *step
}

func (w *worker) run(ctx context.Context) (outcomes []outcome, err error) {
	if originOf(w.Source) == fromDatabase {
		w.db, err = w.connect(ctx, w.access, w.Snapshot)
		if err != nil {
			return nil, w.explain(err, "", w.Source.Name)
		}
		defer w.db.Close()
		if err := w.hold(ctx); err != nil {
			return nil, w.explain(err, "", w.Source.Name)
		}
	}
	for _, t := range w.Targets {
		w.mu.Lock()
		w.steps = append(w.steps, refreshStep{Extract: t.ID, Name: t.Name.String(), State: task.Running, Node: w.Name, Started: time.Now()})
		w.mu.Unlock()
		var o outcome
		if err := stmt.Guard(func() (err error) { o, err = w.extract(ctx, t); return err }); err != nil {
			if ctx.Err() != nil {
				err = context.Cause(ctx)
			}
			return nil, w.explain(err, t.Name.String(), w.Source.Name)
		}
		outcomes = append(outcomes, o)
	}
	if w.db != nil {
		if err := w.db.Confirm(ctx); err != nil {
			return nil, w.explain(err, "", w.Source.Name)
		}
	}
	return outcomes, fault.At(fault.Extracted)
}

// copyJob is a worker's work on one extract, in a write set of its own.
type copyJob struct {
	*worker
	*stmt.Context
	set *dml.WriteSet
	// old is nil if the extract is new. want has its id, name and definition.
	old, want *schema.Table
	rules     rules
}

func (w *worker) extract(ctx context.Context, t target) (o outcome, err error) {
	j := &copyJob{worker: w}
	j.set, err = dml.Begin(ctx, w.Runner.DML)
	if err != nil {
		return o, err
	}
	defer j.set.Abort()
	j.set.Inner().Borrow(&w.Loan)
	base := j.set.Base()
	j.want, err = t.wanted(base)
	if err != nil {
		return o, err
	}
	j.rules, err = readRules(definitionOf(j.want).Options)
	if err != nil {
		return o, err
	}
	addSchema(j.set, w.Schema, w.Creator)
	j.Context, err = w.workspace(j.set, ownerOf(base, t.ID, w.Creator), j.rules, "")
	if err != nil {
		return o, err
	}
	if err := j.Require(schema.GlobalObject(SourceClass, definitionOf(j.want).Source), schema.Usage); err != nil {
		return o, err
	}
	j.old = base.TableByID(t.ID)
	if w.db != nil {
		err = j.fromDatabase(ctx)
	} else {
		err = j.fromFiles(ctx)
	}
	if err == nil {
		o.Parts, err = j.set.Inner().Parts(ctx)
	}
	if err != nil {
		return o, err
	}
	if now := j.table(); j.old == nil || now.Generation != j.old.Generation {
		o.Tables = append([]*schema.Table{now.HideChecksum()}, j.set.Snapshot().Indexes(t.ID)...)
	}
	o.Stamp = stamp(base, t.ID)
	o.Step = w.step(func(step *refreshStep) { step.State, step.Finished = stepReady, time.Now() })
	return o, nil
}

func addSchema(set *dml.WriteSet, name string, owner schema.RoleID) {
	if name != "" && !set.Snapshot().HasSchema(name) {
		set.Define(catalog.Delta{CreateSchemas: []string{name}, PutAccess: []*schema.Access{{Object: schema.Object{Schema: name}, Owner: owner}}})
	}
}

// ownerOf returns the role with whose privileges an extract is refreshed.
func ownerOf(s *catalog.Snapshot, extract schema.RelationID, creator schema.RoleID) schema.RoleID {
	if s.TableByID(extract) == nil {
		return creator
	}
	return s.Access(schema.Object{Relation: extract}).Owner
}

func (s *Service) workspace(set *dml.WriteSet, role schema.RoleID, r rules, searchPath string) (*stmt.Context, error) {
	return s.Runner.Background(set, role, map[string]string{"timezone": r.zone.String(), "search_path": searchPath})
}

func (j *copyJob) table() *schema.Table { return j.set.Snapshot().TableByID(j.want.ID) }

func fieldsOf(t *schema.Table) []schema.Field {
	return lists.Map(t.Columns, func(c schema.Column) schema.Field { return schema.Field{Name: c.Name, Type: c.Type} })
}

// newGeneration starts a new generation, and returns it with its checksum shown.
func (j *copyJob) newGeneration(ctx context.Context, fields []schema.Field) (*schema.Table, error) {
	err := j.Define(ctx, func(d *ddl.Definer) error {
		_, err := d.RenewMaterialized(j.want, fields, j.rules.key, definitionOf(j.want).Options)
		return err
	})
	if err != nil {
		return nil, err
	}
	return j.showChecksum(), nil
}

func (j *copyJob) showChecksum() *schema.Table {
	j.set.Define(catalog.Delta{PutTables: []*schema.Table{j.table().ShowChecksum()}})
	return j.table()
}

// load writes all the rows of a new generation.
func (j *copyJob) load(ctx context.Context, t *schema.Table, open func() (batch.Reader, error)) error {
	j.step(func(step *refreshStep) { step.Mode = modeFull })
	n, err := j.Writer().Load(ctx, t, open)
	j.step(func(step *refreshStep) { step.Added, step.Removed = n, rowsOf(j.set.Base(), t.ID) })
	return err
}

// counted counts rows as they are read from the source.
func (j *copyJob) counted(rows batch.Reader, err error) (batch.Reader, error) {
	if err != nil {
		return nil, err
	}
	return batch.Observe(rows, func(rec arrow.RecordBatch) error {
		j.step(func(step *refreshStep) { step.Read += rec.NumRows() })
		return nil
	}), nil
}

// The values of refreshStep.Mode.
const (
	modeFull        = "full"
	modeIncremental = "incremental"
	modeVerified    = "verified"
	modeUnchanged   = "unchanged"
)

// inOrder returns rows with their fields in the order of a table's columns.
func inOrder(rows batch.Reader, fields []schema.Field, t *schema.Table) batch.Reader {
	return batch.Select(rows, lists.Map(t.Columns, func(c schema.Column) int {
		return slices.IndexFunc(fields, func(f schema.Field) bool { return f.Name == c.Name })
	}))
}
