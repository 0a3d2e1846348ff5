package extract

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/format/database"
)

// offerPause is how long a subtask waits when every node is busy.
const offerPause = 100 * time.Millisecond

// subtaskResults gathers what the subtasks of one attempt leave.
type subtaskResults struct {
	mu       sync.Mutex
	outcomes []outcome
	releases []func()
}

// read has the sync nodes read and stage every target that has a source. Their rows are kept until release.
func (r *refresh) read(ctx context.Context, snapshot *catalog.Snapshot) (_ []outcome, release func(), err error) {
	results := new(subtaskResults)
	release = func() {
		for _, f := range results.releases {
			f()
		}
	}
	bySource := map[*Source][]target{}
	for _, t := range r.Targets {
		want, err := t.wanted(snapshot)
		if err != nil {
			return nil, release, err
		}
		if definitionOf(want).Derived != nil {
			continue
		}
		source := Sources.ByID(snapshot, definitionOf(want).Source)
		if source == nil {
			return nil, release, sqlerr.New(sqlerr.UndefinedObject, "the source of extract %s has been dropped", want.Name)
		}
		bySource[source] = append(bySource[source], t)
	}
	group, ctx := errgroup.WithContext(ctx)
	for source, targets := range bySource {
		// The largest go first, so that none is left to run alone at the end.
		slices.SortStableFunc(targets, func(a, b target) int { return cmp.Compare(rowsOf(snapshot, b.ID), rowsOf(snapshot, a.ID)) })
		group.Go(func() error { return r.readSource(ctx, results, source, targets) })
	}
	err = group.Wait()
	return results.outcomes, release, err
}

func rowsOf(s *catalog.Snapshot, id schema.RelationID) int64 {
	if t := s.TableByID(id); t != nil {
		return s.Head(t.Generation).Rows
	}
	return 0
}

// readSource reads a database in one snapshot: through one connection, unless several can share it.
func (r *refresh) readSource(ctx context.Context, results *subtaskResults, source *Source, targets []target) error {
	connections := 1
	if i := slices.IndexFunc(r.task.Needs, func(n catalog.Need) bool { return n.Resource == sourceResource(source.ID) }); i >= 0 {
		connections = r.task.Needs[i].Amount
	}
	sub := subtask{Claim: r.claim, Full: r.Full, Source: source, Schema: r.Schema, Creator: r.Creator, Targets: targets}
	if originOf(source) == fromDatabase {
		if connections < 2 || !database.Shares(source.Scheme()) {
			return r.offer(ctx, results, sub)
		}
		a, err := r.unseal(source)
		if err != nil {
			return err
		}
		holder, err := r.connect(ctx, a, "")
		if err == nil {
			defer holder.Close()
			sub.Snapshot, err = holder.Share(ctx)
		}
		connections--
		if err != nil {
			return r.explain(err, "", source.Name)
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(connections)
	for _, t := range targets {
		one := sub
		one.Targets = []target{t}
		group.Go(func() error { return r.offer(ctx, results, one) })
	}
	return group.Wait()
}

// offer goes round the sync nodes until one has done a subtask. If a node dies at it, its work is dropped.
func (r *refresh) offer(ctx context.Context, results *subtaskResults, sub subtask) error {
	passed, unable := map[schema.NodeID]bool{}, map[schema.NodeID]*sqlerr.Error{}
	for lostNodes := 0; ctx.Err() == nil; {
		node, found := r.pick(func(id schema.NodeID) bool { return !passed[id] && unable[id] == nil })
		if !found && len(passed) == 0 && len(unable) > 0 {
			return mostTelling(unable)
		} else if !found {
			clear(passed)
			_ = catalog.Sleep(ctx, offerPause)
			continue
		}
		loan, release := r.Committer.Lend(len(sub.Targets), len(r.Targets))
		sub.Loan = loan
		answer, err := subtaskCall.Do(ctx, r.Mesh, node, sub)
		r.mu.Lock()
		r.busy[node]--
		r.mu.Unlock()
		if answer.Outcomes != nil {
			r.recordSteps(lists.Map(answer.Outcomes, func(o outcome) refreshStep { return o.Step })...)
			results.mu.Lock()
			defer results.mu.Unlock()
			results.outcomes = append(results.outcomes, answer.Outcomes...)
			results.releases = append(results.releases, release)
			return nil
		}
		release()
		switch {
		case answer.Unable != nil:
			unable[node] = answer.Unable
		case err == nil:
			passed[node] = true
		case sqlerr.Is(err, sqlerr.Unavailable) && lostNodes < maxAttempts:
			r.Log.Info("part of a refresh starts again", "refresh", r.task.ID, "cause", err)
			passed[node] = true
			lostNodes++
			_ = catalog.Sleep(ctx, offerPause<<lostNodes)
		default:
			return err
		}
	}
	return context.Cause(ctx)
}

// mostTelling prefers the word of a node that looked for the files to that of one which may not.
func mostTelling(reasons map[schema.NodeID]*sqlerr.Error) (reason *sqlerr.Error) {
	for _, e := range reasons {
		if reason == nil || reason.Code == sqlerr.ObjectNotInPrerequisiteState || e.Code == sqlerr.UndefinedFile {
			reason = e
		}
	}
	return reason
}

// pick chooses the live sync node that has the fewest of this refresh's subtasks.
func (r *refresh) pick(allowed func(schema.NodeID) bool) (schema.NodeID, bool) {
	nodes := slices.DeleteFunc(r.Catalog.Latest().Nodes(), func(n catalog.Node) bool { return n.Role != catalog.Sync || !n.Alive || !allowed(n.ID) })
	if len(nodes) == 0 {
		return "", false
	}
	rand.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	r.mu.Lock()
	defer r.mu.Unlock()
	id := slices.MinFunc(nodes, func(a, b catalog.Node) int { return r.busy[a.ID] - r.busy[b.ID] }).ID
	r.busy[id]++
	return id, true
}
