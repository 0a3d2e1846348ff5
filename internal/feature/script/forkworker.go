package script

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"hyades/internal/base/retry"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
	"hyades/internal/feature/script/wire"
	"hyades/internal/txn/commit"
)

// The calls of a fork. The first returns the node's slots, and the second lasts as long as the fork.
const (
	beginCall  rpc.Call[beginRequest, int]     = "script.begin"
	watchCall  rpc.Call[int64, struct{}]       = "script.attend"
	workCall   rpc.Call[assignment, []outcome] = "script.work"
	reportCall rpc.Call[taskReport, int64]     = "script.tell"
)

type beginRequest struct {
	Fork  int64
	Home  schema.NodeID
	Lane  int
	Terms terms
	Code  wire.Value
}

// assignment is tasks for one slot or, with Collect, a request for the fold. No task before Settled is still to be kept.
type assignment struct {
	Fork    int64
	Tasks   []assigned
	Settled int
	Collect bool
}

// assigned is a task. With Keep its result is for the node's fold.
type assigned struct {
	Index int
	Args  wire.Value
	Keep  bool
}

// outcome is how a task ended. Unsure means that it did not, or that its commit may have happened.
type outcome struct {
	wire.Done
	Wrote, Unsure bool
}

// taskReport is a task's output or, with Result, its wish to commit.
type taskReport struct {
	Fork       int64
	Lane, Task int
	Text       string
	Result     wire.Value
}

var errEnded = sqlerr.New(sqlerr.QueryCanceled, "the fork has ended")

// forkWorker is a node's work on one fork.
type forkWorker struct {
	*Service
	beginRequest
	unattended *time.Timer

	mu    sync.Mutex
	idle  []*host
	ended bool
	kept  map[int]wire.Value

	// folding guards fold, which has the results that are no longer kept.
	folding sync.Mutex
	fold    wire.Value
}

func (s *Service) startWorker(_ context.Context, b beginRequest) (int, error) {
	w := &forkWorker{Service: s, beginRequest: b, kept: map[int]wire.Value{}}
	w.unattended = time.AfterFunc(time.Minute, w.end)
	s.workers.Store(b.Fork, w)
	return s.Slots, nil
}

func (s *Service) workerOf(id int64) (*forkWorker, error) {
	if w, ok := s.workers.Load(id); ok {
		return w, nil
	}
	return nil, errEnded
}

func (s *Service) watchWorker(ctx context.Context, id int64) (struct{}, error) {
	w, err := s.workerOf(id)
	if err == nil {
		w.unattended.Stop()
		<-ctx.Done()
		w.end()
	}
	return struct{}{}, err
}

func (w *forkWorker) end() {
	w.workers.Delete(w.Fork)
	w.mu.Lock()
	idle := w.idle
	w.idle, w.ended = nil, true
	w.mu.Unlock()
	for _, h := range idle {
		h.Close()
	}
}

// borrow returns a process that has the code.
func (w *forkWorker) borrow(ctx context.Context) (h *host, err error) {
	w.mu.Lock()
	if n := len(w.idle); n > 0 {
		h = w.idle[n-1]
		w.idle = w.idle[:n-1]
	}
	w.mu.Unlock()
	if h != nil {
		return h, nil
	}
	h, err = w.newHost(w.Terms)
	if err != nil {
		return nil, err
	}
	h.inTask = true
	err = failure(h.order(ctx, wire.Load{Code: w.Code}).Error)
	if err != nil {
		h.Close()
	}
	return h, err
}

func (w *forkWorker) giveBack(h *host) {
	w.mu.Lock()
	ended := w.ended || h.process.closed
	if !ended {
		w.idle = append(w.idle, h)
	}
	w.mu.Unlock()
	if ended {
		h.Close()
	}
}

// work stops at the first task that does not end well.
func (s *Service) work(ctx context.Context, a assignment) (outcomes []outcome, err error) {
	w, err := s.workerOf(a.Fork)
	if err != nil {
		return nil, err
	}
	h, err := w.borrow(ctx)
	if err != nil {
		return []outcome{{Done: wire.Done{Error: classed(err), Retry: sqlerr.Is(err, sqlerr.InsufficientResources)}}}, context.Cause(ctx)
	}
	defer w.giveBack(h)
	h.print = func(text string) { _, _ = reportCall.Do(ctx, w.Mesh, w.Home, taskReport{Fork: w.Fork, Text: text}) } // or else the fork has ended
	if done := w.foldBefore(ctx, h, a.Settled, a.Collect); done.Error != nil || a.Collect {
		return []outcome{{Done: done}}, context.Cause(ctx)
	}
	started := time.Now()
	for _, t := range a.Tasks {
		o := w.run(ctx, h, t)
		if t.Keep && o.Error == nil && !o.Unsure {
			w.mu.Lock()
			w.kept[t.Index] = o.Value
			o.Value = nil
			w.mu.Unlock()
		}
		outcomes = append(outcomes, o)
		// Once they prove slow, the rest are better shared out.
		if o.Error != nil || o.Unsure || time.Since(started) > 100*time.Millisecond {
			break
		}
	}
	return outcomes, context.Cause(ctx)
}

// foldBefore folds the kept results of the tasks before one. Unless it must, it waits until they outweigh the fold, which has to be copied.
func (w *forkWorker) foldBefore(ctx context.Context, h *host, limit int, must bool) (done wire.Done) {
	if must {
		w.folding.Lock()
	} else if !w.folding.TryLock() {
		return done
	}
	defer w.folding.Unlock()
	var values []wire.Value
	var size int64
	if w.fold != nil {
		values = append(values, w.fold)
	}
	w.mu.Lock()
	ready := slices.DeleteFunc(slices.Sorted(maps.Keys(w.kept)), func(i int) bool { return i >= limit })
	for _, i := range ready {
		values = append(values, w.kept[i])
		size += w.kept[i].Size()
	}
	must = must || size > w.fold.Size()
	if must {
		maps.DeleteFunc(w.kept, func(i int, _ wire.Value) bool { return i < limit })
	}
	w.mu.Unlock()
	if must {
		done = h.order(ctx, wire.Fold{Values: values})
		done.Retry = false
		w.fold = done.Value
		h.closeSession()
	}
	return done
}

// run runs a task, again if it loses a conflict.
func (w *forkWorker) run(ctx context.Context, h *host, t assigned) (o outcome) {
	_ = afterConflict.Do(ctx, func() error { // o has the error
		o = outcome{Done: h.order(ctx, wire.Call{Args: t.Args, Place: fmt.Sprint("task ", t.Index+1)})}
		o.Wrote = o.Error == nil && h.session != nil && h.session.Written()
		if o.Wrote {
			if err := w.commit(ctx, h, t.Index, o.Value); err != nil {
				e := *sqlerr.From(err)
				e.Message = fmt.Sprintf("task %d on node %s: %s", t.Index+1, w.Name, e.Message)
				o.Error = &e
			}
		}
		h.closeSession()
		switch {
		case o.Error == nil:
		case o.Error.Code == sqlerr.TransactionResolutionUnknown:
			o = outcome{Unsure: true}
		case o.Error.Code == sqlerr.Unavailable:
			o.Retry = true
		case o.Error.Code == sqlerr.SerializationFailure:
			return retry.Again(o.Error)
		}
		return nil
	})
	return o
}

// commit hands the result over, and commits under the permit that it gets for it.
func (w *forkWorker) commit(ctx context.Context, h *host, index int, result wire.Value) error {
	id, err := reportCall.Do(ctx, w.Mesh, w.Home, taskReport{Fork: w.Fork, Lane: w.Lane, Task: index, Result: result})
	if err != nil {
		return err
	}
	now, err := w.Catalog.Current(ctx)
	if err != nil {
		return err
	}
	if _, claimed := now.Claim(id); !claimed && id != 0 {
		txn := w.Catalog.Begin(now)
		txn.PutClaim(catalog.Claim{ID: w.Catalog.NewID(), Task: id, Node: w.Self})
		if _, err := w.Catalog.Apply(ctx, txn); err != nil {
			return err
		}
	}
	claim, claimed := w.Catalog.Latest().Claim(id)
	if !claimed {
		return sqlerr.New(sqlerr.Unavailable, "the node was out of touch")
	}
	h.session.SetCommitHook(func(set *commit.WriteSet) { set.Under(claim, func(txn *catalog.Txn) { txn.EndTask(id) }) })
	return h.control(ctx, "COMMIT")
}
