package sim

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"hyades/internal/base/sched"
	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/kv"
	"hyades/internal/storage/duckdb"
	"hyades/internal/storage/store"
	"hyades/test/testnode"
)

// writeTime is the longest that an engine write takes, unless the disk is slow.
const writeTime = 20 * time.Millisecond

var errCrashed = errors.New("the process has crashed")

// node is a machine, which outlives its processes.
type node struct {
	world *world
	id    schema.NodeID
	role  catalog.Role
	// dir is its disk, and boots counts its processes.
	dir   string
	boots int
	// process is nil while it is down. Its disk then has ranges.
	process *process
	ranges  map[schema.GenerationID]store.Ranges
	// registered says that it has been a member, leaving that it is to be one no more, and gone that its disk is lost.
	registered, leaving, gone bool
}

// process is one run of a node. It is also its own sched.Scheduler and rpc.Transport.
type process struct {
	*node
	*testnode.Node
	ctx    context.Context // ends with the crash
	cancel context.CancelFunc
	// goroutines has all that may use the engine, clients included.
	goroutines sync.WaitGroup
	serving    bool

	etcd *etcdClient
}

func (w *world) addNode(role catalog.Role) *node {
	n := &node{world: w, id: schema.NodeID(fmt.Sprint("n", len(w.nodes)+1)), role: role}
	n.dir = n.nextDir()
	w.check(os.Mkdir(n.dir, 0o700))
	w.nodes = append(w.nodes, n)
	n.boot()
	return n
}

func (n *node) nextDir() string {
	return filepath.Join(n.world.cfg.Dir, fmt.Sprint(n.id, ".", n.boots))
}

func (w *world) node(id schema.NodeID) *node {
	return w.nodes[slices.IndexFunc(w.nodes, func(n *node) bool { return n.id == id })]
}

// serving returns the processes that clients can use.
func (w *world) serving() (processes []*process) {
	for _, n := range w.nodes {
		if n.process != nil && n.process.serving {
			processes = append(processes, n.process)
		}
	}
	return processes
}

// boot starts a process on the node's disk.
func (n *node) boot() {
	w := n.world
	if w.ctx.Err() != nil {
		return
	}
	n.boots++
	p := &process{node: n}
	p.ctx, p.cancel = context.WithCancel(sched.With(w.ctx, p))
	if err := p.assemble(); err != nil {
		w.check(fmt.Errorf("start node %s: %w", n.id, err))
		return
	}
	n.process = p
	w.elect(w.diceOf(w.stepNumber()))

	stopServing := w.peers.ServeWithin(p.ctx, p.Mesh)
	p.start("mirror", func(ctx context.Context) { w.check(p.Catalog.Mirror(ctx)) })
	p.start("quorum", func(ctx context.Context) { p.Catalog.MonitorQuorum(ctx, p.reachesEtcd) })
	p.start("mesh", p.Mesh.Run)
	p.start("replica", p.Replica.Run)
	p.start("committer", p.Committer.Serve)
	p.start("controller", p.Controller.Run)
	p.start("member", p.attend)
	dir := n.dir
	w.goroutines.Go(func() {
		<-p.ctx.Done()
		stopServing()
		p.goroutines.Wait()
		p.Mesh.Close()
		p.Engine.Close()
		w.check(os.RemoveAll(dir))
	})
}

// assemble makes the process's parts, on the simulated network.
func (p *process) assemble() (err error) {
	w := p.world
	p.etcd = &etcdClient{Client: w.etcd.Connect(string(p.id)), process: p}
	var state kv.Store = p.etcd
	if w.cfg.WrapStore != nil {
		state = w.cfg.WrapStore(state)
	}
	p.Node, err = testnode.Assemble(p.ctx, testnode.Config{
		ID: p.id, Role: p.role, Dir: p.dir, State: state, Membership: p.etcd, Transport: p, Log: slog.New(&logHandler{p}), BeforeWrite: p.beforeWrite,
	})
	if err != nil {
		return err
	}
	scanCall.Handle(p.Mesh, p.Scan)
	return nil
}

// start runs a part of the process, from a step of its own so that its timers are its own.
func (p *process) start(name string, part func(context.Context)) {
	p.goroutines.Go(func() {
		p.Yield("start "+name, nil)
		part(p.ctx)
	})
}

// attend registers the process, and then keeps its lease.
func (p *process) attend(ctx context.Context) {
	self := catalog.Node{ID: p.id, Name: string(p.id), Role: p.role, Address: testnode.Address, Format: catalog.Format}
	for p.Catalog.Register(ctx, self, p.registered) != nil {
		if catalog.Sleep(ctx, 100*time.Millisecond) != nil {
			return
		}
	}
	if !p.crashed() {
		p.registered, p.serving = true, true
		p.Catalog.KeepAlive(ctx, p.id)
	}
}

func (p *process) reachesEtcd(context.Context) bool {
	p.Yield("probe", nil)
	return !p.crashed() && p.world.partitions[link{p.id, etcdID}] == 0
}

// crash ends the node's process. The next one gets a copy of the disk as it is now, so
// nothing that the old one does as it unwinds has any effect.
func (n *node) crash() {
	p, next := n.process, n.nextDir()
	n.ranges = map[schema.GenerationID]store.Ranges{}
	for _, generation := range p.Files.Generations() {
		n.ranges[generation] = p.Files.Ranges(generation)
	}
	n.world.check(os.CopyFS(next, os.DirFS(n.dir)))
	n.dir, n.process = next, nil
	p.kill()
}

// destroy takes a node and its disk away for good.
func (n *node) destroy() {
	if n.process != nil {
		n.process.kill()
	}
	n.process, n.ranges, n.leaving, n.gone = nil, nil, true, true
}

func (p *process) kill() {
	p.countSorted()
	p.cancel()
	p.world.letGo(func(parked *step) bool { return parked.owner == p })
}

// countSorted adds what the process has sorted to the run's work.
func (p *process) countSorted() {
	families, err := p.Metrics.Gather()
	p.world.check(err)
	p.world.resultMu.Lock()
	defer p.world.resultMu.Unlock()
	for _, family := range families {
		if family.GetName() == "hyades_sorted_rows_total" {
			p.world.result.Work[SortedRows] += int(family.GetMetric()[0].GetCounter().GetValue())
		}
	}
}

func (p *process) crashed() bool { return p.ctx.Err() != nil }

// beforeWrite makes each engine write a step, and fails some.
func (p *process) beforeWrite(generation schema.GenerationID) store.CommitHook {
	w, key := p.world, fmt.Sprintf("%s write %x", p.id, generation)
	const writeRisk = 2
	dice := w.park(p, key, writeTime)
	happens := func(fault Fault) bool {
		if p.crashed() || dice.Float64() >= writeRisk*w.faultRate {
			return false
		}
		w.inject(fault, key)
		return true
	}
	if happens(SlowWrite) {
		w.park(p, key+": slow", lateness)
	}
	// The store makes up to three attempts at a write.
	failures, onDisk := 0, oneIn(dice, 2)
	if happens(FailedWrite) {
		failures = 1 + dice.IntN(3)
	}
	return func(commit func() error) error {
		if p.crashed() {
			return errCrashed
		}
		if failures == 0 {
			return commit()
		}
		failures--
		if onDisk {
			w.check(commit())
		}
		return duckdb.ErrInjected
	}
}

// Yield implements sched.Scheduler.
func (p *process) Yield(job string, ids []int64) {
	p.world.park(p, fmt.Sprintf("%s %s %x", p.id, job, ids), instant)
}

// Suspend implements sched.Scheduler.
func (p *process) Suspend() (resume func()) {
	since := p.world.stamp()
	return func() { p.world.park(p, fmt.Sprintf("%s resume %s", p.id, since), instant) }
}

// Shuffle implements sched.Scheduler.
func (p *process) Shuffle(n int, swap func(i, j int)) {
	p.world.park(p, fmt.Sprint(p.id, " shuffle"), instant).Shuffle(n, swap)
}

// logHandler takes a process's log. A node logs an error only for damage or a bug, and there is no damage.
type logHandler struct{ process *process }

func (h *logHandler) Enabled(_ context.Context, level slog.Level) bool {
	return !h.process.crashed() && (level >= slog.LevelError || h.process.world.cfg.Trace != nil)
}

func (h *logHandler) Handle(_ context.Context, r slog.Record) error {
	w, text := h.process.world, fmt.Sprintf("%s logs: %s", h.process.id, r.Message)
	for attr := range r.Attrs {
		text += " " + attr.String()
	}
	w.comment(text)
	if r.Level >= slog.LevelError {
		w.violate(NoInternalError, "%s", text)
	}
	return nil
}

func (h *logHandler) WithAttrs([]slog.Attr) slog.Handler { return h }
func (h *logHandler) WithGroup(string) slog.Handler      { return h }
