package extract

import (
	"context"
	"slices"
	"time"

	"hyades/internal/base/batch"
	"hyades/internal/base/fault"
	"hyades/internal/base/retry"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/task"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/dml"
)

// publish commits the outcomes together with the derived extracts that follow from them. It
// starts from a fresh snapshot, so that most changes of definitions since do not waste the reading.
func (r *refresh) publish(ctx context.Context, outcomes []outcome, began time.Time) error {
	if err := fault.At(fault.Publishing); err != nil {
		return err
	}
	return retry.Policy{MaxAttempts: maxAttempts}.Do(ctx, func() error {
		set, err := dml.Begin(ctx, r.Runner.DML)
		if err != nil {
			return err
		}
		if err := r.assemble(ctx, set, outcomes); err != nil {
			set.Abort()
			return err
		}
		record, base, created := ended(r.recordSteps(), task.Done, nil), set.Base(), set.Snapshot()
		set.Inner().Under(r.claim, func(txn *catalog.Txn) {
			txn.EndTask(r.task.ID)
			putRefresh(txn, record)
			for _, step := range record.Steps {
				isNew := base.TableByID(step.Extract) == nil && created.TableByID(step.Extract) != nil
				if step.Mode == modeUnchanged || !isNew && txn.Base().TableByID(step.Extract) == nil {
					continue
				}
				was := FreshnessOf(txn.Base(), step.Extract)
				now := Freshness{Refreshed: began, Verified: began, Scheduled: was.Scheduled}
				if step.Mode == modeIncremental {
					now.Verified = was.Verified
				}
				PutFreshness(txn, step.Extract, now)
			}
		})
		err = set.Commit(ctx)
		if sqlerr.Is(err, sqlerr.SerializationFailure) {
			return retry.Again(err)
		}
		return err
	})
}

func (r *refresh) assemble(ctx context.Context, set *dml.WriteSet, outcomes []outcome) error {
	base := set.Base()
	addSchema(set, r.Schema, r.Creator)
	w, err := r.workspace(set, r.Creator, rules{zone: time.UTC}, "")
	if err != nil {
		return err
	}
	changed := map[schema.RelationID]bool{}
	for _, o := range outcomes {
		id := o.Step.Extract
		if stamp(base, id) != o.Stamp {
			return sqlerr.New(sqlerr.SerializationFailure, "extract %s was changed while it was being read", o.Step.Name)
		}
		if old := base.TableByID(id); old != nil {
			set.Inner().Rewrites(old)
		}
		changed[id] = o.Tables != nil || o.Parts != nil
		if o.Tables != nil {
			err = w.Define(ctx, func(d *ddl.Definer) error { return d.InstallMaterialized(o.Tables) })
		}
		if err == nil {
			err = set.Inner().Include(ctx, o.Parts)
		}
		if err != nil {
			return r.explain(err, o.Step.Name, "")
		}
	}
	for _, t := range withDependents(base, r.Targets) {
		if slices.ContainsFunc(outcomes, func(o outcome) bool { return o.Step.Extract == t.ID }) {
			continue
		}
		step := refreshStep{Extract: t.ID, Name: t.Name.String(), State: task.Running, Mode: modeUnchanged, Node: r.Name, Started: time.Now()}
		if !t.Follows || slices.ContainsFunc(inputs(base, base.QueryOf(t.ID)), func(id schema.RelationID) bool { return changed[id] }) {
			step.Mode, step.Removed, changed[t.ID] = modeFull, rowsOf(base, t.ID), true
			r.recordSteps(step)
			step.Added, err = r.derive(ctx, set, t)
			if t.Follows && sqlerr.Is(err, sqlerr.InsufficientPrivilege) {
				// A REVOKE from its owner must not stop the refreshes of what it read.
				step.Mode, step.Removed, changed[t.ID] = modeUnchanged, 0, false
				step.Notes = []string{"it keeps its old rows, because its owner may no longer read all of its inputs"}
			} else if err != nil {
				return r.explain(err, step.Name, "")
			}
		}
		step.State, step.Finished = stepReady, time.Now()
		r.recordSteps(step)
	}
	return nil
}

// derive builds a derived extract from the rows that the set is about to publish.
func (r *refresh) derive(ctx context.Context, set *dml.WriteSet, t target) (rows int64, err error) {
	want, err := t.wanted(set.Snapshot())
	if err != nil {
		return 0, err
	}
	rules, err := readRules(definitionOf(want).Options)
	if err != nil {
		return 0, err
	}
	w, err := r.workspace(set, ownerOf(set.Snapshot(), t.ID, r.Creator), rules, t.Path)
	if err != nil {
		return 0, err
	}
	var query *bind.Query
	var table *schema.Table
	err = w.Define(ctx, func(d *ddl.Definer) (err error) {
		want, e := want.Clone(), *definitionOf(want)
		want.Extend(&extension{&e})
		if t.Select != "" {
			// It is bound only now, because a refresh that it waited for may have changed its inputs' columns.
			statements, err := parse.Parse(t.Select)
			if err != nil {
				return err
			}
			e.Derived, err = d.DefineStoredQuery(want, Kind, statements[0].Node.GetSelectStmt())
			if err != nil {
				return err
			}
		}
		query, err = bind.Materialize(e.Derived, d.Env)
		if err == nil {
			table, err = d.RenewMaterialized(want, query.Fields, nil, e.Options)
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	return w.Writer().Load(ctx, table, func() (batch.Reader, error) {
		rows, err := w.Writer().Query(ctx, query)
		if err != nil {
			return nil, err
		}
		return inOrder(rows, query.Fields, table), nil
	})
}
