// Package sim is a deterministic simulation of a cluster's write path. Each node runs the real
// catalog mirror, committer, replica, controller and table files, in one process and on the
// clock of a testing/synctest bubble. Only etcd and the network are stand-ins.
//
// A seed chooses the workload, the faults and the order of all steps, so a run replays exactly.
//
//	scheduler.go  runs one goroutine at a time
//	network.go    delays, loses and partitions messages: etcd's (etcd.go) and peers' (peers.go)
//	node.go       assembles a node, crashes it, and fails its writes
//	nemesis.go    decides on the faults that are not those of one message
//	workload.go   the clients' transactions and reads
//	model.go      what those should see
//	audit.go      the invariants of the disks, and of the cluster once it has healed
package sim

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/kv"
	"hyades/internal/cluster/kv/memkv"
	"hyades/internal/cluster/rpc"
	"hyades/internal/cluster/rpc/memrpc"
)

const (
	firstNodes = 3
	clients    = 4
)

// Config describes a run.
type Config struct {
	Seed uint64
	// Duration is the simulated time for which clients work and faults happen. The cluster then heals.
	Duration time.Duration
	// Dir is an empty directory for the nodes' disks.
	Dir string
	// Trace, if set, gets each step and the nodes' logs.
	Trace io.Writer
	// WrapStore and WrapConn, if set, stand between a node and its connections, where they can break a protocol.
	WrapStore func(kv.Store) kv.Store
	WrapConn  func(rpc.Conn) rpc.Conn
}

// Result is what a run did.
type Result struct {
	// Violation is the first breach of an invariant, which ended the run, or nil.
	Violation *Violation
	// Hash sums up every step, with its time, and all that the clients saw.
	Hash   uint64
	Steps  int
	Faults map[Fault]int
	Work   map[Work]int
}

// Invariant is a promise that the simulation checks.
type Invariant string

// The invariants.
const (
	Durable            Invariant = "an acknowledged write is durable on two nodes"
	AtMostOnce         Invariant = "a commit happens at most once, and not after it was refused"
	FirstCommitterWins Invariant = "the first committer wins"
	Fresh              Invariant = "a snapshot has every write acknowledged before it"
	SnapshotReads      Invariant = "a read gives exactly the rows of its snapshot"
	Live               Invariant = "the cluster converges and takes writes once it has healed"
	NoInternalError    Invariant = "no fault causes an internal error"
)

// Violation is a breach of an invariant.
type Violation struct {
	Invariant Invariant
	Detail    string
}

func (v *Violation) String() string { return fmt.Sprintf("violated %q: %s", v.Invariant, v.Detail) }

// world is one run. Fields without a lock are changed only by a goroutine that the scheduler has just resumed.
type world struct {
	*scheduler
	cfg Config
	// ctx ends with the run, and goroutines has all that belong to no process.
	ctx        context.Context
	end        context.CancelFunc
	goroutines sync.WaitGroup

	etcd  *memkv.Cluster
	peers memrpc.Network
	// observer mirrors etcd with no delay and no faults.
	observer *catalog.Catalog
	nodes    []*node
	tables   []schema.RelationID
	model    *model

	// faultRate is the chance of each fault that a message can have. It is 0 before and after Config.Duration.
	faultRate  float64
	partitions map[link]int // how many partitions cut each link
	diskLost   bool

	resultMu sync.Mutex
	result   Result
}

// Run runs one seed. It must be called from the root goroutine of a synctest bubble.
func Run(cfg Config) Result {
	w := &world{
		scheduler: newScheduler(cfg.Seed, cmp.Or(cfg.Trace, io.Discard)), cfg: cfg, etcd: memkv.New(),
		partitions: map[link]int{}, result: Result{Faults: map[Fault]int{}, Work: map[Work]int{}},
	}
	w.ctx, w.end = context.WithCancel(context.Background())
	w.model = newModel(w)
	w.observer = catalog.New(w.etcd.Connect("observer"), slog.New(slog.DiscardHandler))
	w.goroutines.Go(func() { w.check(w.observer.Mirror(w.ctx)) })
	w.goroutines.Go(func() {
		defer w.end()
		w.direct()
	})
	w.run(w.ctx, w.auditApplied)

	w.result.Hash, w.result.Steps = w.hash.Sum64(), w.stepNumber()
	for _, n := range w.nodes {
		if n.process != nil {
			n.process.kill()
		}
	}
	w.stop()
	w.goroutines.Wait()
	return w.result
}

// direct takes the run through its phases.
func (w *world) direct() {
	dice := w.park(nil, "start", instant)
	w.check(w.observer.Bootstrap(w.ctx, "sim", schema.Role{Name: "admin"}))
	for range firstNodes {
		w.addNode(catalog.Sync)
	}
	if !w.awaitConvergence() {
		return
	}
	w.createTables()

	w.faultRate = pick(dice, []float64{0.001, 0.004, 0.012})
	until := time.Now().Add(w.cfg.Duration)
	var working sync.WaitGroup
	for i := range clients {
		working.Go(func() { w.runClient(i, until) })
	}
	nemesis := newNemesis(w, dice)
	nemesis.run(until)
	w.faultRate = 0
	nemesis.heal()
	working.Wait()
	w.park(nil, "healed", instant)
	w.auditHealed()
}

// violate ends the run, unless it has ended.
func (w *world) violate(invariant Invariant, format string, args ...any) {
	w.resultMu.Lock()
	defer w.resultMu.Unlock()
	if w.ctx.Err() == nil {
		w.result.Violation = &Violation{invariant, fmt.Sprintf("at step %d: ", w.stepNumber()) + fmt.Sprintf(format, args...)}
		w.end()
	}
}

// check is for an error that no fault explains.
func (w *world) check(err error) {
	if err != nil {
		w.violate(NoInternalError, "%v", err)
	}
}

// inject counts a fault that is happening, and traces it.
func (w *world) inject(fault Fault, target any) {
	w.note("fault: %s: %v", fault, target)
	w.resultMu.Lock()
	defer w.resultMu.Unlock()
	if w.ctx.Err() == nil {
		w.result.Faults[fault]++
	}
}

func (w *world) count(work Work) {
	w.resultMu.Lock()
	defer w.resultMu.Unlock()
	w.result.Work[work]++
}
