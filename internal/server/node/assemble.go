package node

import (
	"context"
	"maps"
	"runtime/debug"
	"slices"

	"hyades/internal/base/disk"
	"hyades/internal/base/scratch"
	"hyades/internal/cluster/task"
	"hyades/internal/control"
	"hyades/internal/exec"
	"hyades/internal/exec/rollups"
	"hyades/internal/feature/backup"
	"hyades/internal/feature/extract"
	"hyades/internal/feature/pgcatalog"
	"hyades/internal/feature/rdf"
	"hyades/internal/feature/rdf/function"
	"hyades/internal/feature/script"
	"hyades/internal/feature/stream"
	"hyades/internal/format/folder"
	"hyades/internal/query/bind"
	"hyades/internal/query/functions"
	"hyades/internal/query/rollup"
	"hyades/internal/replica"
	"hyades/internal/sql/dml"
	"hyades/internal/sql/session"
	"hyades/internal/sql/stmt"
	"hyades/internal/sql/system"
	"hyades/internal/storage/duckdb"
	"hyades/internal/storage/spool"
	"hyades/internal/storage/store"
	"hyades/internal/txn/commit"
	"hyades/internal/txn/sequence"
)

// assembly is everything above the cluster's state, before any of it runs.
type assembly struct {
	engine     *duckdb.Engine
	files      *store.Store
	copies     *replica.Replica
	committer  *commit.Committer
	controller *control.Controller
	executor   *exec.Executor
	sessions   *session.Manager
	runner     *stmt.Runner
	tasks      *task.Queue
	extracts   *extract.Service
	streams    *stream.Service
	scripts    *script.Service
}

func (a *assembly) close() {
	a.executor.Close()
	a.files.Close(context.Background())
	a.engine.Close()
}

func (n *node) assemble(ctx context.Context) (_ *assembly, err error) {
	o := n.id.Options
	memory, err := o.memory(ctx)
	if err != nil {
		return nil, err
	}
	budget := divideMemory(memory)
	debug.SetMemoryLimit(budget.heap)
	scratch.SetLimit(max(memory/8, 64<<20))
	room, err := disk.RoomAt(n.dir.root)
	if err != nil {
		return nil, err
	}
	sequences := sequence.New(n.id.Node, n.catalog, n.mesh)
	var sessions *session.Manager
	describer := pgcatalog.New(n.catalog, n.sizes)
	pure := maps.Clone(bind.Functions)
	for name, f := range function.All {
		pure[name] = functions.Linear(f)
	}
	callable := maps.Clone(pure)
	callable[functions.Describe] = functions.Linear(describer.Describe)
	e, err := duckdb.Open(duckdb.Config{
		Memory: budget.engine, Reserve: budget.reserve, VectorHeadroom: memory / 32, Threads: o.threads(), SpillDir: n.dir.path(tempDir, "spill"), SpillLimit: max(room.Free/2, 1),
		Dirs: []string{n.dir.path(tablesDir), n.dir.path(rollupsDir)}, Setup: bind.Setup, Functions: callable, Arithmetic: bind.Arithmetic, Measures: bind.Measures,
		Mappings: map[string]duckdb.Mapping{rollup.BucketFunction: rollup.StartBuckets},
		Effects: map[string]duckdb.Effect{
			bind.NextValue: sequences.NextValue, bind.SetValue: sequences.SetValue, bind.Clock: bind.ReadClock,
			bind.Signal: func(rows [][]string) ([]int64, error) { return sessions.Signal(rows) },
		},
	})
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			e.Close()
		}
	}()
	files, err := store.Open(ctx, n.storeConfig(e, budget))
	if err != nil {
		return nil, err
	}
	copies := replica.New(replica.Config{
		Self: n.id.Node, Name: o.Name, Role: n.id.Role, MoveRate: o.moveRate(), StageBytes: budget.writes, Catalog: n.catalog, Store: files, Mesh: n.mesh,
		Manifest: n.dir.path(manifestFile), MaxDatedAge: o.maxExtractAge(), Log: n.log, Metrics: n.metrics,
	})
	if n.history.fatal > 0 {
		copies.SuspectAll()
	}
	committer := commit.New(commit.Config{
		Self: n.id.Node, Catalog: n.catalog, Mesh: n.mesh, Buffer: budget.writes, InlineColumns: int(budget.engine / store.ColumnBytes),
		Threads: o.threads() + 1, Log: n.log, Metrics: n.metrics,
	})
	controller := control.New(control.Config{
		Catalog: n.catalog, State: n.state, Mesh: n.mesh, LogAge: o.keepLog(), ReplaceAfter: o.replaceAfter(), ScrubEvery: o.scrubEvery(),
		Log: n.log, Metrics: n.metrics,
	})
	summaries := rollups.New(rollups.Config{
		Dir: n.dir.path(rollupsDir), Release: n.cfg.Version, MaxFiles: min(openTableFiles(), maxRollups),
		Engine: e, Catalog: n.catalog, Replica: copies, Store: files, Mesh: n.mesh, Log: n.log,
	})
	executor, err := exec.New(exec.Config{
		Self: n.id.Node, Engine: e, Catalog: n.catalog, Replica: copies, Rollups: summaries, Mesh: n.mesh, Functions: pure,
		Results: spool.NewSpace(n.dir.path(tempDir), memory/16, o.resultSpace(memory, room.Free)),
		Memory:  memory, Threads: o.threads(), Log: n.log, Metrics: n.metrics,
	})
	if err != nil {
		return nil, err
	}
	sessions = session.NewManager(session.Config{
		Self: n.id.Node, Name: o.Name, Version: n.cfg.Version, Catalog: n.catalog, Mesh: n.mesh, Sequences: sequences,
		Dated: copies.Dated, MaxDatedAge: o.maxExtractAge(), Memory: memory, Results: executor.Results, Metrics: n.metrics,
	})
	runner := stmt.NewRunner(stmt.Config{
		Sessions: sessions, Catalog: n.catalog, PushRights: copies.PushRights, Describer: describer.Catalog, Log: n.log, Metrics: n.metrics,
		DML: dml.Config{Committer: committer, Executor: executor, Engine: e, TempDir: n.dir.path(tempDir)},
	})
	tasks := task.New(n.id.Node, n.catalog, n.log)
	extracts := extract.New(extract.Config{
		Self: n.id.Node, Name: o.Name, Catalog: n.catalog, Committer: committer, Runner: runner, Tasks: tasks, Mesh: n.mesh,
		Sealer: n.sealer, Files: folder.Fence{Inside: o.SourceDir, Outside: n.dir.root}, Slots: max(2, o.threads()/2), Memory: max(memory/8, 128<<20),
		TempDir: n.dir.path(tempDir), Log: n.log, Metrics: n.metrics,
	})
	streams := stream.New(stream.Config{
		Self: n.id.Node, Catalog: n.catalog, Runner: runner, Tasks: tasks, Memory: max(memory/16, 64<<20), Log: n.log, Metrics: n.metrics,
	})
	scripts := script.New(script.Config{
		Self: n.id.Node, Name: o.Name, Catalog: n.catalog, Runner: runner, Tasks: tasks, Mesh: n.mesh, Sources: extracts,
		Slots: o.threads(), Memory: max(memory/8, 256<<20), TempDir: n.dir.path(tempDir), Log: n.log,
	})
	statements := statementOwners{
		controller: controller, extracts: extracts, streams: streams, scripts: scripts,
		rdf:    rdf.New(rdf.Config{Catalog: n.catalog, Runner: runner, TempDir: n.dir.path(tempDir), Memory: memory}),
		backup: backup.Config{Cluster: n.id.Cluster, Catalog: n.catalog, Executor: executor, Runner: runner, Sealer: n.sealer},
	}
	runner.Install(statements.table(), slices.Concat(
		system.Tables(), extract.SystemTables(), stream.SystemTables(), script.SystemTables(), n.systemTables(), describer.SystemTables(runner),
	))
	n.registerMetrics(e, copies, files, memory)
	return &assembly{e, files, copies, committer, controller, executor, sessions, runner, tasks, extracts, streams, scripts}, nil
}
