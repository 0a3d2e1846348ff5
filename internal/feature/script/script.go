// Package script runs users' Starlark: from a client, as the tasks of a fork, and as jobs. The code
// runs in child processes, which can only ask this package for things, with their user's privileges.
package script

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/puzpuzpuz/xsync/v4"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/cluster/rpc"
	"hyades/internal/cluster/task"
	"hyades/internal/feature/extract"
	"hyades/internal/feature/script/wire"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/session"
	"hyades/internal/sql/stmt"
)

// Config is what the service works with.
type Config struct {
	Self    schema.NodeID
	Name    string
	Catalog *catalog.Catalog
	Runner  *stmt.Runner
	Tasks   *task.Queue
	Mesh    *rpc.Mesh
	Sources *extract.Service
	// Slots is how many tasks of one fork run here at once, and Memory the bytes that one process may have.
	Slots   int
	Memory  int64
	TempDir string
	Log     *slog.Logger
}

// Service is a node's part in scripts.
type Service struct {
	Config
	processes chan struct{}
	// forks has those that this node schedules, and shifts those that it works on, by id.
	forks   *xsync.Map[int64, *fork]
	workers *xsync.Map[int64, *forkWorker]
	// holds has the ids of those that this process still uses.
	holds *xsync.Map[int64, bool]
	zones zoneFile
}

// New registers the calls and the task. Maintain does the rest.
func New(cfg Config) *Service {
	s := &Service{
		Config: cfg, processes: make(chan struct{}, max(minProcesses, 8*cfg.Slots)),
		forks: xsync.NewMap[int64, *fork](), workers: xsync.NewMap[int64, *forkWorker](), holds: xsync.NewMap[int64, bool](),
	}
	cfg.Tasks.Handle(jobTask, s.runJob)
	beginCall.Handle(cfg.Mesh, s.startWorker)
	watchCall.Handle(cfg.Mesh, s.watchWorker)
	workCall.Handle(cfg.Mesh, s.work)
	reportCall.Handle(cfg.Mesh, s.handleReport)
	return s
}

// defaultCompute is how long a script may go without asking for anything.
const defaultCompute = 10 * time.Minute

// Statements returns the entries for the table of statements. A script's own statements are judged as they write.
func (s *Service) Statements() []stmt.Entry {
	return []stmt.Entry{
		&stmt.Kind[*RunScript]{
			Grammar: parseRunScript, Tag: "RUN SCRIPT", Standalone: true, Do: s.runScript,
			Show: func(st *RunScript, _ string) string { return "RUN SCRIPT " + st.Options.Get("name") },
		},
		&stmt.Kind[*CancelJob]{Grammar: parseCancelJob, Tag: "CANCEL JOB", Writes: true, Standalone: true, Do: s.runCancelJob},
	}
}

func (s *Service) runCancelJob(ctx context.Context, call *stmt.Context, st *CancelJob) error {
	_, err := s.askJob(ctx, call.Scope, wire.AskJob{Job: st.Job, Cancel: true})
	return err
}

// promptHost keeps the process of a session's interactive prompt from one statement to the next.
var promptHost session.Slot[*host]

func (s *Service) runScript(ctx context.Context, call *stmt.Context, st *RunScript) (err error) {
	order := wire.Run{Name: cmp.Or(st.Options.Get("name"), "script"), Source: st.Source, Args: st.Args, Prompt: st.Options.Get("prompt") == "true"}
	t := terms{Origin: call.Session.Origin(), Compute: defaultCompute}
	if rest := st.Options.Without("name", "prompt", "max_compute"); len(rest) > 0 {
		return sqlerr.New(sqlerr.InvalidParameterValue, "a script has no option %q", rest[0].Name).WithHint("It takes name, prompt and max_compute.")
	} else if limit := st.Options.Get("max_compute"); limit != "" {
		t.Compute, err = ddl.Span(schema.Option{Name: "max_compute", Value: limit})
		if err != nil {
			return err
		}
	}
	h, kept := promptHost.Get(call.Session)
	if !kept || !order.Prompt || h.process.closed {
		h, err = s.newHost(t)
		if err != nil {
			return err
		}
		if order.Prompt {
			promptHost.Set(call.Session, h)
		} else {
			defer h.Close()
		}
	}
	h.print = func(text string) { call.Notice(sqlerr.New(sqlerr.Printed, "%s", text)) }
	done := h.order(ctx, order)
	if done.Error == nil && !order.Prompt {
		return h.checkEnded()
	}
	return failure(done.Error)
}

// failure keeps a nil from becoming an error.
func failure(e *sqlerr.Error) error {
	if e == nil {
		return nil
	}
	return e
}

func classed(err error) *sqlerr.Error {
	if err == nil {
		return nil
	}
	return sqlerr.From(err)
}
