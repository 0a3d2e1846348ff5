package script

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"hyades/internal/base/lists"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/feature/script/wire"
)

// A fork runs one function over many arguments, on several nodes. Its tasks are peer calls and not keys in etcd,
// because none outlives the script.
//
//  1. The script's node sends the code to each node, its lane, and keeps one call open to learn if that node is lost.
//  2. It sends tasks to each free slot. With a reduce function, a lane keeps its results and folds them itself.
//  3. A task that has written sends its result first, and gets a permit (see holdTask) that its commit consumes.
//     So a task commits at most once, and its result survives its node.
//  4. When a lane is lost, its unfinished tasks run again elsewhere, and so do those whose results only it had.
//  5. At the end the script's node collects each lane's fold.

// fork is the state of a fork on the script's node. Only the script's goroutine touches it; the others send it events.
type fork struct {
	*host
	schedule
	wire.Fork
	id    int64
	nodes []catalog.Node
	all   []int
	// permits has those of the running tasks that are about to commit.
	permits map[int]permit
	// pending counts the calls whose events are to come.
	pending int
	events  chan func() error
	calls   sync.WaitGroup
	ctx     context.Context
	// folds has each lane's, once it has been fetched.
	folds []wire.Value
}

type permit struct {
	id     int64
	result wire.Value
}

func (h *host) fork(ctx context.Context, request wire.Fork) (_ [][]wire.Value, err error) {
	ctx, cancel := context.WithCancel(ctx)
	f := &fork{host: h, Fork: request, id: h.Catalog.NewID(), permits: map[int]permit{}, events: make(chan func() error), ctx: ctx}
	h.forks.Store(f.id, f)
	defer func() {
		cancel()
		h.forks.Delete(f.id)
		f.calls.Wait()
		for _, p := range f.permits { // so that nothing commits once the fork has failed
			_, _ = h.endHold(ctx, p.id)
		}
	}()
	if err := f.plan(); err != nil {
		return nil, err
	}
	origin := h.session.OriginWithTemp()
	for l := range f.lanes {
		f.begin(l, beginRequest{f.id, h.Self, l, terms{origin, h.Compute}, f.Code})
	}
	if err := f.drain(func() {}); err != nil {
		return nil, err
	}
	for again := true; again; {
		if err := f.drain(f.dispatch); err != nil {
			return nil, err
		}
		for l := range f.lanes {
			if f.Reduce && !f.lanes[l].lost && f.folds[l] == nil {
				f.send(l, assignment{Settled: len(f.tasks), Collect: true})
			}
		}
		if err := f.drain(func() {}); err != nil {
			return nil, err
		}
		again = slices.ContainsFunc(f.tasks, func(t taskState) bool { return t.stage != finished })
	}
	return f.results(), nil
}

func (f *fork) plan() error {
	now, err := f.Catalog.Current(f.ctx)
	if err != nil {
		return err
	}
	f.tasks = make([]taskState, len(f.Tasks))
	f.lanes = make([]lane, len(f.Nodes))
	f.folds = make([]wire.Value, len(f.Nodes))
	for i := range f.tasks {
		f.all = append(f.all, i)
	}
	for l, name := range f.Nodes {
		node, known := now.NodeNamed(name)
		if !known {
			return sqlerr.New(sqlerr.UndefinedObject, "node %q does not exist", name)
		}
		f.nodes = append(f.nodes, node)
		f.lanes[l].lost = !node.Alive
		if f.Only != nil {
			f.lanes[l].allowed = make([]bool, len(f.tasks))
			for _, task := range f.Only[l] {
				f.lanes[l].allowed[task] = true
			}
		}
	}
	return f.checkStranded(f.all)
}

func (f *fork) checkStranded(among []int) error {
	task := f.stranded(among)
	if task < 0 {
		return nil
	}
	return sqlerr.New(sqlerr.ScriptError, "no node is left to run task %d: %s", task+1, cmp.Or(f.tasks[task].reason, "those that may are down"))
}

// post has the script's goroutine run an event, and reports whether it will.
func (f *fork) post(event func() error) bool {
	select {
	case f.events <- event:
		return true
	case <-f.ctx.Done():
		return false
	}
}

// start makes a call, and then has its event run.
func (f *fork) start(call func() (event func() error)) {
	f.pending++
	f.calls.Go(func() {
		event := call()
		f.post(func() error {
			f.pending--
			return event()
		})
	})
}

// drain runs events until no call is left, and before each lets more be started.
func (f *fork) drain(more func()) error {
	for more(); f.pending > 0; more() {
		select {
		case event := <-f.events:
			if err := event(); err != nil {
				return err
			}
		case <-f.ctx.Done():
			return context.Cause(f.ctx)
		}
	}
	return nil
}

func (f *fork) begin(l int, request beginRequest) {
	if f.lanes[l].lost {
		return
	}
	f.start(func() func() error {
		slots, err := beginCall.Do(f.ctx, f.Mesh, f.nodes[l].ID, request)
		if err == nil {
			f.calls.Go(func() {
				_, _ = watchCall.Do(f.ctx, f.Mesh, f.nodes[l].ID, f.id) // which ends only with the node
				f.post(func() error { return f.lost(l) })
			})
		}
		return func() error {
			f.lanes[l].free = slots
			if err != nil {
				return f.lost(l)
			}
			return nil
		}
	})
}

func (f *fork) lost(l int) error {
	if !f.lanes[l].lost && f.folds[l] == nil {
		f.lose(l)
	}
	f.lanes[l].lost = true
	return f.checkStranded(f.all)
}

// dispatch fills the free slots, round-robin over the nodes.
func (f *fork) dispatch() {
	for sent := true; sent; {
		sent = false
		for l := range f.lanes {
			if tasks := f.assign(l); tasks != nil {
				sent = true
				f.send(l, assignment{Settled: f.settled, Tasks: lists.Map(tasks, func(i int) assigned {
					return assigned{i, f.Tasks[i], f.Reduce && !f.tasks[i].orphan}
				})})
			}
		}
	}
}

func (f *fork) send(l int, a assignment) {
	a.Fork = f.id
	f.start(func() func() error {
		started := time.Now()
		outcomes, err := workCall.Do(f.ctx, f.Mesh, f.nodes[l].ID, a)
		took := time.Since(started)
		return func() error {
			var stranding error
			switch {
			case err != nil:
				stranding = f.lost(l)
			case a.Collect && !f.lanes[l].lost:
				f.folds[l] = outcomes[0].Value
				return failure(outcomes[0].Error)
			case !a.Collect:
				f.release(l, took)
			}
			for i, t := range a.Tasks {
				outcome := outcome{Unsure: true}
				if i < len(outcomes) {
					outcome = outcomes[i]
				}
				if err := f.conclude(l, t, outcome); err != nil {
					return err
				}
			}
			return stranding
		}
	})
}

// conclude records what a lane says of a task, or that it has said nothing.
func (f *fork) conclude(l int, t assigned, o outcome) error {
	p, permitted := f.permits[t.Index]
	delete(f.permits, t.Index)
	state := &f.tasks[t.Index]
	switch committed := o.Error == nil && !o.Unsure && o.Wrote; {
	case permitted && committed:
		f.holds.Delete(p.id)
		o.Value = p.result
	case permitted:
		withdrawn, err := f.endHold(f.ctx, p.id)
		if err != nil {
			return err
		} else if !withdrawn { // so it has committed, but its lane has not folded it
			f.finish(t.Index, p.result)
			if t.Keep {
				return f.lost(l)
			}
			return nil
		}
	}
	switch {
	case o.Retry:
		state.refused = append(state.refused, l)
		state.reason = o.Error.Message
	case o.Error != nil:
		return o.Error
	case !o.Unsure && (o.Value != nil || !f.lanes[l].lost):
		f.finish(t.Index, o.Value)
		return nil
	}
	f.requeue(t.Index)
	return f.checkStranded([]int{t.Index})
}

func (f *fork) results() (values [][]wire.Value) {
	if !f.Reduce {
		return lists.Map(f.tasks, func(t taskState) []wire.Value { return []wire.Value{t.result} })
	}
	values = make([][]wire.Value, len(f.lanes))
	for _, t := range f.tasks {
		if t.orphan {
			values[t.lane] = append(values[t.lane], t.result)
		}
	}
	for l, fold := range f.folds {
		if fold != nil {
			values[l] = []wire.Value{fold}
		}
	}
	return values
}

// handleReport handles a running task's report. It returns the id of a permit, if it asked for one.
func (s *Service) handleReport(_ context.Context, n taskReport) (int64, error) {
	f, running := s.forks.Load(n.Fork)
	answer := make(chan int64, 1)
	if !running || !f.post(func() (err error) {
		var p permit
		defer func() { answer <- p.id }()
		if n.Result == nil {
			f.print(n.Text)
		} else if !f.lanes[n.Lane].lost {
			p, err = f.permit(n)
		}
		return err
	}) {
		return 0, errEnded
	}
	return <-answer, nil
}

// permit lets a task commit, now that its result is safe here. One that lost a conflict keeps its permit.
func (f *fork) permit(n taskReport) (p permit, err error) {
	p = f.permits[n.Task]
	if p.id == 0 {
		if err := f.noteWrite(f.ctx); err != nil {
			return permit{}, err
		}
		p.id, err = f.putHold(f.ctx)
		if err != nil {
			return permit{}, err
		}
	}
	p.result = n.Result
	f.permits[n.Task] = p
	return p, nil
}
