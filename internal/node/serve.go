package node

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"
	"time"

	"hyades/internal/balance"
	"hyades/internal/catalog"
	"hyades/internal/commit"
	"hyades/internal/dialect"
	"hyades/internal/engine"
	"hyades/internal/exec"
	"hyades/internal/extract"
	"hyades/internal/pgwire"
	"hyades/internal/replica"
	"hyades/internal/sequence"
	"hyades/internal/session"
	"hyades/internal/source/folder"
	"hyades/internal/store"
	"hyades/internal/task"
	"hyades/internal/web"
)

// drainTime is how long running statements have to finish when the node is told to stop.
const drainTime = 15 * time.Second

// budget divides a node's memory.
type budget struct {
	engine int64 // its buffer pool
	heap   int64 // where Go's collector starts to work harder
	writes int64 // rows on their way to be staged
}

func divide(memory int64) budget {
	return budget{engine: memory / 4 * 3, heap: max(memory/3, 256<<20), writes: min(memory/16, 512<<20)}
}

// serve builds everything above the cluster's state, and runs it until ctx ends or a part fails.
func (n *node) serve(ctx context.Context) error {
	o := n.id.Options
	memory, err := o.memory(ctx)
	if err != nil {
		return err
	}
	budget := divide(memory)
	debug.SetMemoryLimit(budget.heap)
	free, err := store.FreeSpace(n.dir.root)
	if err != nil {
		return err
	}
	sequences := sequence.New(n.id.Node, n.catalog, n.mesh)
	e, err := engine.Open(engine.Config{
		Memory: budget.engine, Threads: o.threads(), SpillDir: n.dir.path(tempDir, "spill"), SpillLimit: max(free/2, 1),
		Dirs: []string{n.dir.path(tablesDir)}, Setup: dialect.Setup, Functions: dialect.Functions,
		Effects: map[string]engine.Effect{dialect.NextValue: sequences.NextValue, dialect.SetValue: sequences.SetValue},
	})
	if err != nil {
		return err
	}
	defer e.Close()
	files, err := store.Open(ctx, e, n.dir.path(tablesDir), n.log)
	if err != nil {
		return err
	}
	copies := replica.New(replica.Config{
		Self: n.id.Node, Name: o.Name, Role: o.Role, Catalog: n.catalog, Store: files, Mesh: n.mesh,
		Manifest: n.dir.path(manifestFile), MaxExtractAge: o.maxExtractAge(), Log: n.log, Metrics: n.metrics,
	})
	committer := commit.New(commit.Config{
		Self: n.id.Node, Catalog: n.catalog, Mesh: n.mesh, Buffer: budget.writes, Threads: o.threads() + 1, Log: n.log, Metrics: n.metrics,
	})
	balancer := balance.New(balance.Config{
		Catalog: n.catalog, State: n.state, Mesh: n.mesh, LogAge: o.keepLog(), ReplaceAfter: o.replaceAfter(), Log: n.log,
	})
	executor, err := exec.New(exec.Config{
		Self: n.id.Node, Engine: e, Catalog: n.catalog, Replica: copies, Mesh: n.mesh,
		Memory: memory, Threads: o.threads(), Log: n.log, Metrics: n.metrics,
	})
	if err != nil {
		return err
	}
	defer executor.Close()
	sessions := session.NewManager(session.Config{
		Self: n.id.Node, Name: o.Name, Dated: copies.Dated, MaxExtractAge: o.maxExtractAge(),
		Catalog: n.catalog, Committer: committer, Executor: executor, Engine: e, Mesh: n.mesh, Balancer: balancer,
		Sequences: sequences, TempDir: n.dir.path(tempDir), Version: n.cfg.Version, Log: n.log, Metrics: n.metrics,
	})
	tasks := task.New(n.id.Node, n.catalog, n.log)
	extracts, err := extract.New(extract.Config{
		Self: n.id.Node, Name: o.Name, Catalog: n.catalog, Committer: committer, Sessions: sessions, Tasks: tasks, Mesh: n.mesh,
		Key: n.sealKey, Files: folder.Fence{Inside: o.SourceDir, Outside: n.dir.root}, Slots: max(2, o.threads()/2), Memory: max(memory/8, 128<<20),
		TempDir: n.dir.path(tempDir), Log: n.log, Metrics: n.metrics,
	})
	if err != nil {
		return err
	}
	n.registerSystemTables(sessions)
	n.registerMetrics(copies)
	clients := pgwire.NewServer(pgwire.Config{Sessions: sessions, TLS: n.clients, Log: n.log})

	// The parts outlive ctx, because statements that are finishing need them.
	parts := newParts(context.WithoutCancel(ctx))
	defer parts.stop()
	parts.start(n.catalog.Mirror)
	parts.keep(n.mesh.Run, copies.Run, committer.Serve, balancer.Run, copies.KeepManifest, tasks.Run, extracts.Schedule)
	parts.start(func(ctx context.Context) error {
		defer context.AfterFunc(ctx, n.mesh.Close)()
		return n.mesh.Serve(n.listeners.peer)
	})
	parts.start(func(ctx context.Context) error {
		return web.Serve(ctx, n.listeners.http, web.Config{Ready: n.ready, Dated: sessions.ServesDated, Verifier: n.verifier, Metrics: n.metrics, TLS: n.clients, Log: n.log})
	})
	parts.start(func(context.Context) error { return clients.Serve(n.listeners.postgres) })
	self := n.id.Node
	parts.start(func(ctx context.Context) error {
		if err := n.enter(ctx); err != nil {
			return err
		}
		n.log.Info("serving", "address", o.address().String(), "role", o.Role, "voter", n.id.Voter, "version", n.cfg.Version)
		parts.start(n.followCluster)
		n.catalog.Attend(ctx, self)
		return nil
	})

	drain := time.Duration(0)
	select {
	case <-ctx.Done():
		err, drain = context.Cause(ctx), drainTime
		n.log.Info("stopping")
	case err = <-parts.failed:
	case <-e.Fatal():
		err = errEngineFatal
	case <-n.state.Stopped():
		err = errRemoved
	}
	n.stopping.Store(true)
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drain)
	defer cancel()
	clients.Shutdown(draining)
	return err
}

// parts owns a node's goroutines.
type parts struct {
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	failed  chan error // the first failure
}

func newParts(ctx context.Context) *parts {
	p := &parts{failed: make(chan error, 1)}
	p.ctx, p.cancel = context.WithCancel(ctx)
	return p
}

func (p *parts) start(run func(context.Context) error) {
	p.running.Go(func() {
		if err := run(p.ctx); err != nil {
			select {
			case p.failed <- err:
			default:
			}
		}
	})
}

// keep starts parts that cannot fail.
func (p *parts) keep(runs ...func(context.Context)) {
	for _, run := range runs {
		p.running.Go(func() { run(p.ctx) })
	}
}

func (p *parts) stop() {
	p.cancel()
	p.running.Wait()
}

// ready says why the node cannot answer queries, or nil.
func (n *node) ready(ctx context.Context) error {
	if n.stopping.Load() {
		return errors.New("the node is stopping")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, 2*time.Second, catalog.ErrNoQuorum)
	defer cancel()
	s, err := n.catalog.Current(ctx)
	if err == nil && !s.Alive(n.mesh.Self()) {
		err = errors.New("the node has not renewed its lease")
	}
	return err
}

func (n *node) verifier(name string) (string, bool) {
	user, found := n.catalog.Latest().User(name)
	return user.Verifier, found
}
