package extract

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"hyades/internal/base/retry"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/task"
	"hyades/internal/sql/stmt"
	"hyades/internal/storage/duckdb"
)

const (
	// maxAttempts bounds the runs of one refresh, so that one which takes its node down cannot take them all, again and again.
	maxAttempts = 5
	// reportInterval is how often progress goes from a worker to the owner, and from there to the record.
	reportInterval = 500 * time.Millisecond
)

// A refresh is one task in the cluster's queue, and the node that claims it is its owner.
//
//  1. A statement or the schedule queues the task, with needs that keep any other refresh from its extracts (queue).
//  2. The owner offers subtasks to the sync nodes, and lends each some commit ids (read). A subtask is a peer call
//     and has no key, because none outlives its owner: a source's shared snapshot ends with the owner's connection.
//  3. A worker reads the source and stages the rows under those ids (work). The rows belong to the owner's
//     intent, so the worker may die once it has answered. If it dies before, another node gets the subtask.
//  4. The owner takes a fresh snapshot, checks that no extract has changed since it was read, builds the derived
//     extracts, and commits once (publish). That commit requires the claim, ends the task and writes the record.
//
// So nothing is visible before the last step, and an owner that has lost its claim cannot publish. Another
// node then claims the task and starts again. The record counts the attempts of all owners.

// refresh is a refresh on the node that has claimed it.
type refresh struct {
	*Service
	request
	task  catalog.Task
	claim catalog.Claim

	// mu guards the rest.
	mu      sync.Mutex
	record  refreshRecord
	unsaved bool // record is ahead of its key
	// busy counts this refresh's subtasks on each node.
	busy map[schema.NodeID]int
}

// runAsOwner is the handler of a refresh's task.
func (s *Service) runAsOwner(ctx context.Context, t catalog.Task, claim catalog.Claim) error {
	r := &refresh{Service: s, task: t, claim: claim, busy: map[schema.NodeID]int{}}
	r.record, _ = refreshes.Get(s.Catalog.Latest(), t.ID)
	if err := json.Unmarshal(t.Body, &r.request); err != nil {
		return r.fail(ctx, err)
	}
	s.mu.Lock()
	s.owned[claim.ID] = r
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.owned, claim.ID)
	}()

	// The attempts of earlier owners count too, so the record has the number and the policy does not.
	if r.record.Attempt >= maxAttempts {
		return r.fail(ctx, sqlerr.New(sqlerr.Unavailable, "the refresh was interrupted %d times", maxAttempts))
	}
	err := retry.Policy{Pause: 750 * time.Millisecond, MaxPause: 5 * time.Second}.Do(ctx, func() error {
		err := stmt.Guard(func() error { return r.attempt(ctx) })
		passing := sqlerr.Is(err, sqlerr.SerializationFailure, sqlerr.Unavailable, sqlerr.TransactionResolutionUnknown)
		if !passing || ctx.Err() != nil || errors.Is(err, task.ErrLost) || r.record.Attempt >= maxAttempts {
			return err
		}
		s.Log.Info("a refresh starts again", "refresh", t.ID, "cause", err)
		return retry.Again(err)
	})
	switch {
	case err == nil:
		s.outcomes.WithLabelValues(string(task.Done)).Inc()
		s.Log.Info("refreshed", "refresh", t.ID, "extracts", len(r.record.Steps), "took", time.Since(r.record.Requested).Round(time.Millisecond))
		return nil
	case ctx.Err() != nil || errors.Is(err, task.ErrLost):
		return nil
	}
	return r.fail(ctx, err)
}

func (r *refresh) attempt(ctx context.Context) error {
	snapshot, err := r.Catalog.Current(ctx)
	if err != nil {
		return err
	}
	if r.record.User == "" { // nobody asked for one that has been dropped since
		r.Targets = slices.DeleteFunc(r.Targets, func(t target) bool { return snapshot.TableByID(t.ID) == nil })
	}
	r.update(func(record *refreshRecord) {
		record.State, record.Owner, record.Steps = task.Running, r.Name, stepsOf(withDependents(snapshot, r.Targets))
		record.Attempt++
	})
	if err := r.save(ctx); err != nil {
		return err
	}
	var saver sync.WaitGroup
	defer saver.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	saver.Go(func() {
		for catalog.Sleep(ctx, reportInterval) == nil {
			_ = r.save(ctx) // or else with the next change
		}
	})

	began := time.Now()
	outcomes, release, err := r.read(ctx, snapshot)
	defer release()
	if err != nil {
		return err
	}
	return r.publish(ctx, outcomes, began)
}

func (r *refresh) update(change func(*refreshRecord)) refreshRecord {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.record.Steps = slices.Clone(r.record.Steps)
	change(&r.record)
	r.unsaved = true
	return r.record
}

// recordSteps records how far some steps have got. A late report does not undo the end of one.
func (r *refresh) recordSteps(steps ...refreshStep) refreshRecord {
	return r.update(func(record *refreshRecord) {
		for _, step := range steps {
			i := slices.IndexFunc(record.Steps, func(s refreshStep) bool { return s.Extract == step.Extract })
			if i < 0 {
				record.Steps = append(record.Steps, step)
				continue
			}
			known := record.Steps[i]
			late := known.State == stepReady && step.State != stepReady && !step.Started.After(known.Started)
			if !late {
				record.Steps[i] = step
			}
		}
	})
}

func (r *refresh) save(ctx context.Context) error {
	r.mu.Lock()
	record, unsaved := r.record, r.unsaved
	r.unsaved = false
	r.mu.Unlock()
	if !unsaved {
		return nil
	}
	txn := r.Catalog.Begin(r.Catalog.Latest())
	txn.RequireClaim(r.claim)
	putRefresh(txn, record)
	saved, err := r.Catalog.Apply(ctx, txn)
	if err == nil && !saved {
		return task.ErrLost
	}
	return err
}

// fail ends the refresh with an error, and tells the schedule when to try each extract again.
func (r *refresh) fail(ctx context.Context, cause error) error {
	failure := r.explain(cause, "", "")
	// If one of several is to blame, the others need not wait for it.
	blamed := slices.ContainsFunc(r.Targets, func(t target) bool { return t.Name.String() == failure.Table })
	for {
		snapshot, err := r.Catalog.Current(ctx)
		if err != nil || !snapshot.ClaimHeld(r.claim) {
			return err
		}
		txn, now := r.Catalog.Begin(snapshot), time.Now()
		txn.RequireClaim(r.claim)
		txn.EndTask(r.task.ID)
		putRefresh(txn, ended(r.recordSteps(), task.Failed, failure))
		for _, t := range r.Targets {
			switch f := FreshnessOf(snapshot, t.ID); {
			case t.Define != nil || snapshot.TableByID(t.ID) == nil:
			case !blamed || t.Name.String() == failure.Table:
				f.Failures++
				f.Error, f.Retry = failure.Message, now.Add(afterFailure.PauseAfter(f.Failures))
				PutFreshness(txn, t.ID, f)
			case r.record.User == "":
				f.Retry = now
				PutFreshness(txn, t.ID, f)
			}
		}
		if done, err := r.Catalog.Apply(ctx, txn); done || err != nil {
			r.outcomes.WithLabelValues(string(task.Failed)).Inc()
			r.Log.Warn("a refresh failed; the old rows are still served", "refresh", r.task.ID, "error", failure.Message)
			return err
		}
	}
}

// explain returns what a user is told of a failure, starting with where it happened. Either name may be empty.
func (s *Service) explain(err error, extract, source string) *sqlerr.Error {
	e := *sqlerr.From(err)
	if e.Code == sqlerr.InternalError && e.Table == "" || duckdb.KindOf(err) == duckdb.Unbound {
		s.Log.Error("a refresh failed", "extract", extract, "error", duckdb.Explain(err))
		e = *sqlerr.New(sqlerr.InternalError, "internal error; the log of node %s has the details", s.Name)
	}
	var places []string
	for _, place := range [][2]string{{"extract ", extract}, {"source ", source}, {"column ", e.Column}, {"row ", strings.TrimPrefix(fmt.Sprint(e.Row), "0")}} {
		if place[1] != "" && extract+source != "" {
			places = append(places, place[0]+place[1])
		}
	}
	if places != nil {
		e.Message = strings.Join(places, ", ") + ": " + e.Message
	}
	// A record must stay small, whatever a source says.
	const most = 2000
	e.Message, e.Detail = fmt.Sprintf("%.*s", most, e.Message), fmt.Sprintf("%.*s", most, e.Detail)
	e.Where, e.Position, e.Schema, e.Table = "", 0, "", cmp.Or(extract, e.Table)
	return &e
}
