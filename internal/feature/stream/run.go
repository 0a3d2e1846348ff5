package stream

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/parse"
	"hyades/internal/sql/dml"
	"hyades/internal/sql/stmt"
)

// An engine is a standing task. The node that claims it repeats one step:
//
//  1. Read a page of input from the offsets in Progress.Next.
//  2. Advance the state in memory, and compute the output.
//  3. Commit the output and the new offsets together, on condition of the claim and of the old Progress.
//
// So each row of input is emitted exactly once, whichever node runs the engine. The state joins that commit only
// now and then, as a checkpoint at Progress.Saved. After any failure the state in memory is dropped: the next step
// loads the checkpoint, and replays the rows from Saved to Next without emitting. That gives the same state,
// because metrics cannot use the clock or chance, and retention keeps those rows.
//
// An error that would recur stops the engine. Pages are first halved until the row at fault is alone,
// so that all the rows before it are emitted.

// runner is an engine on the node that has its task.
type runner struct {
	*Service
	id    schema.RelationID
	claim catalog.Claim

	// state is nil, or is that after the rows up to at.
	state *state
	at    [2]int64
	// unsaved is when the state first ran ahead of its checkpoint.
	unsaved time.Time

	// While the rows up to suspect are known to hold one that fails, pages are halved to find it.
	limit   int64
	suspect [2]int64
	// failure is to be recorded by the next step.
	failure *sqlerr.Error
	failed  int

	// compiled holds the programs for the two inputs under one version of the definitions.
	version  schema.Revision
	compiled [2]*compiled
}

type compiled struct {
	*program
	output projection
}

// run is the handler of an engine's task.
func (s *Service) run(ctx context.Context, t catalog.Task, claim catalog.Claim) error {
	r := &runner{Service: s, id: schema.RelationID(t.ID), claim: claim, limit: pageRows}
	for {
		if err := r.await(ctx); err != nil {
			return err
		}
		if err := stmt.Guard(func() error { return r.step(ctx) }); err != nil {
			r.state = nil
			if !sqlerr.Is(err, sqlerr.SerializationFailure) && !errors.Is(err, errAgain) {
				return err
			}
		}
	}
}

// errAgain ends a step that has learnt something for the next.
var errAgain = errors.New("the step must be run again")

// await returns when there is something to commit.
func (r *runner) await(ctx context.Context) error {
	for {
		s, changed := r.Catalog.Watch()
		var save <-chan time.Time
		if t := s.TableByID(r.id); t != nil && ProgressOf(s, t).Error == nil {
			p := ProgressOf(s, t)
			if r.failure != nil || lag(s, t) > 0 {
				return nil
			}
			if p.Next != p.Saved {
				save = time.After(time.Until(r.unsaved.Add(saveAfter(p))))
			}
		}
		select {
		case <-changed:
		case <-save:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// step is what one commit works with.
type step struct {
	*runner
	*stmt.Context
	set      *dml.WriteSet
	engine   *schema.Table
	progress Progress
}

func (r *runner) step(ctx context.Context) error {
	set, err := dml.Begin(ctx, r.changes)
	if err != nil {
		return err
	}
	defer set.Abort()
	st := &step{runner: r, set: set, engine: set.Base().TableByID(r.id)}
	if st.engine == nil || ProgressOf(set.Base(), st.engine).Error != nil {
		return nil
	}
	st.progress = ProgressOf(set.Base(), st.engine)
	owner := set.Base().Access(schema.Object{Relation: r.id}).Owner
	st.Context, err = r.Runner.Background(set, owner, map[string]string{"timezone": engineOf(st.engine).TimeZone})
	if err != nil {
		return err
	}
	err = st.restoreState(ctx)
	if isPermanent(err) { // so there is no state to save
		st.progress.Error = sqlerr.From(err)
		err = nil
	} else if err == nil {
		err = st.work(ctx)
	}
	if err != nil {
		return err
	}
	set.Inner().Under(r.claim, func(txn *catalog.Txn) { PutProgress(txn, r.id, st.progress) })
	set.Inner().AckBeforeApply()
	if err := set.Commit(ctx); err != nil {
		return err
	}
	r.at = st.progress.Next
	if st.progress.Error != nil {
		r.Log.Warn("an engine has stopped", "engine", st.engine.Name.String(), "error", st.progress.Error.Message)
		r.state, r.failure, r.limit = nil, nil, pageRows
	}
	return nil
}

// permanentClasses are the SQLSTATE classes of errors that lie in the query or the rows: an unsupported feature,
// cardinality, data, integrity, syntax or privileges, and a program limit.
var permanentClasses = []string{"0A", "21", "22", "23", "42", "54"}

// isPermanent reports whether an error would come again however often the same rows were tried.
func isPermanent(err error) bool {
	if err == nil {
		return false
	}
	return slices.Contains(permanentClasses, string(sqlerr.From(err).Code[:2])) || errors.Is(err, errRemoved)
}

// work does what comes next: record a failure, process a page, or save the state.
func (st *step) work(ctx context.Context) error {
	if st.failure != nil {
		st.progress.Error, st.progress.Failed = st.failure, st.failed
		return st.saveCheckpoint(ctx)
	}
	source, page, err := st.nextPage(ctx)
	if page == nil && err == nil || st.progress.Next[1-source] != st.progress.Saved[1-source] {
		return st.saveCheckpoint(ctx)
	}
	if err == nil {
		err = st.emit(ctx, source, page)
	}
	if isPermanent(err) {
		return st.bisect(source, page, sqlerr.From(err))
	} else if err != nil {
		return err
	}
	if st.progress.Next == st.progress.Saved {
		st.unsaved = time.Now()
	}
	st.progress.Next[source] += page.NumRows()
	if st.progress.Next[source] >= st.suspect[source] {
		st.limit = pageRows
	}
	if st.checkpointDue() {
		return st.saveCheckpoint(ctx)
	}
	return nil
}

// bisect has the next steps look for the row at fault, and stop there.
func (st *step) bisect(source int, page arrow.RecordBatch, cause *sqlerr.Error) error {
	from := st.progress.Next[source]
	if page != nil && page.NumRows() > 1 && cause.Code[:2] != "42" {
		st.limit, st.suspect[source] = page.NumRows()/2, from+page.NumRows()
	} else {
		st.failure, st.failed = sqlerr.New(cause.Code, "at offset %d of %s: %s", from, inputsOf(st.set.Base(), st.engine)[source].Name, cause.Message), source
	}
	return errAgain
}

// nextPage returns the rows that have waited longest, up to the first that waits in the other input; nil if there are none.
func (st *step) nextPage(ctx context.Context) (source int, page arrow.RecordBatch, err error) {
	var pages [2]arrow.RecordBatch
	for i, input := range inputsOf(st.set.Base(), st.engine) {
		if input == nil || st.set.Base().Tail(input.ID).Next == st.progress.Next[i] {
			continue
		}
		pages[i], err = st.readInput(ctx, input, st.progress.Next[i], st.limit)
		if err != nil {
			return i, nil, err
		}
		if page == nil || timesOf(pages[i])[0] < timesOf(page)[0] {
			source, page = i, pages[i]
		}
	}
	if other := pages[1-source]; other != nil {
		page = page.NewSlice(0, before(page, timesOf(other)[0]))
	}
	return source, page, nil
}

var errRemoved = sqlerr.New(sqlerr.SnapshotTooOld, "the stream's retention has removed the rows that the engine needs")

func (st *step) readInput(ctx context.Context, input *schema.Table, from, limit int64) (arrow.RecordBatch, error) {
	if checkKept(st.set.Base(), input, from) != nil {
		return nil, errRemoved
	}
	return st.read(ctx, st.set.Base(), input, from, limit)
}

// program returns the engine's query for one of its inputs, whose NUMERIC columns may have scales of their own.
func (st *step) program(source int) (_ *compiled, err error) {
	s := st.set.Base()
	if st.version != s.Version {
		st.version, st.compiled = s.Version, [2]*compiled{}
	}
	if st.compiled[source] != nil {
		return st.compiled[source], nil
	}
	statements, err := parse.Parse(engineOf(st.engine).Query)
	if err != nil {
		return nil, err
	}
	// The query knows either input by the engine's name.
	input := &schema.Table{Name: st.engine.Name, Columns: inputsOf(s, st.engine)[source].Columns}
	c := new(compiled)
	c.program, err = compile(input, engineOf(st.engine).Key, statements[0].Node.GetSelectStmt(), st.Env)
	if err == nil {
		st.compiled[source] = c
	}
	return c, err
}

// emit advances the state by a page, and adds its output to the set.
func (st *step) emit(ctx context.Context, source int, page arrow.RecordBatch) error {
	e := engineOf(st.engine)
	output := st.set.Base().TableByID(e.Output)
	c, err := st.program(source)
	if err == nil && c.output.values == nil {
		c.output, err = c.into(output)
	}
	if err == nil && source == fromStream {
		err = st.Require(schema.Object{Relation: e.Input}, schema.Select)
	}
	if err == nil {
		err = st.Require(schema.Object{Relation: e.Output}, schema.Insert)
	}
	if err != nil {
		return err
	}
	page, err = st.state.advance(ctx, st.changes.Engine, c.program, e, page)
	if err != nil {
		return err
	}
	columns, err := c.output.over(ctx, st.changes.Engine, e.TimeZone, page)
	if err != nil {
		return err
	}
	rows := batch.RecordOf(columns)
	st.progress.Emitted += rows.NumRows()
	_, err = st.Writer().Load(ctx, output, func() (batch.Reader, error) { return dml.WithHidden(output, batch.Of(rows.Schema(), rows)), nil })
	return err
}
