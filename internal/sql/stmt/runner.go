package stmt

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/sql/dml"
	"hyades/internal/sql/session"
)

// Config holds what statements run on.
type Config struct {
	Sessions *session.Manager
	Catalog  *catalog.Catalog
	// DML has the committer, the executor and the engine.
	DML dml.Config
	// PushRights gives every node the latest roles and privileges, and returns the names of those that may lack them.
	PushRights func(context.Context) []string
	// Describer gives the binder its way to the definitions that a statement may see.
	Describer func(*Context) bind.Catalog
	Log       *slog.Logger
	Metrics   prometheus.Registerer
}

// Runner runs the statements of a node's sessions.
type Runner struct {
	Config
	// Inserts joins the single-row inserts of different sessions.
	Inserts dml.Grouper

	metrics metrics
	parsed  parseCache
	started time.Time

	// These do not change once sessions are open.
	statements Table
	system     systemTables
}

// NewRunner returns a runner that Install completes.
func NewRunner(cfg Config) *Runner {
	return &Runner{Config: cfg, metrics: newMetrics(cfg.Metrics), started: time.Now()}
}

// Install sets what there is to run and to read. Call it once, before the first session opens.
// It is apart from NewRunner because the packages that have the entries need the runner.
func (r *Runner) Install(statements Table, system []SystemTable) {
	r.statements, r.system = statements, newSystemTables(system)
}

// Statements returns the table that was installed.
func (r *Runner) Statements() Table { return r.statements }

// Parse splits a query text into statements. The session has their memory until Answered.
func (r *Runner) Parse(ctx context.Context, s *session.Session, text string) ([]parse.Statement, error) {
	statements, err := r.parsed.parse(text, func() ([]parse.Statement, error) { return r.parseAnew(ctx, s, text) })
	if err != nil {
		r.metrics.errors.WithLabelValues(string(sqlerr.From(err).Code)).Inc()
	}
	return statements, err
}

func (r *Runner) parseAnew(ctx context.Context, s *session.Session, text string) ([]parse.Statement, error) {
	if len(text) <= parse.MaxBytes { // or else it is refused for that
		if err := s.ReserveToScan(ctx, text); err != nil {
			return nil, err
		}
	}
	return parse.ParseIf(text, r.statements.grammars, func(tokens, longest int) error { return s.ReserveToParse(ctx, len(text), tokens, longest) })
}

// Describe returns the types of a statement's parameters and the columns of its result. A declared type with no Kind is inferred.
func (r *Runner) Describe(ctx context.Context, s *session.Session, st parse.Statement, declared []schema.Type) (d Description, err error) {
	err = Guard(func() (err error) {
		if err := checkNotFailed(s, r.statements.match(st)); err != nil {
			return err
		}
		d, err = r.DescribeInner(ctx, s, st, declared)
		return err
	})
	if err != nil {
		return Description{}, r.countError(ctx, s, err)
	}
	return d, nil
}

// DescribeInner is Describe for a statement that is part of another, which reports any error.
func (r *Runner) DescribeInner(ctx context.Context, s *session.Session, st parse.Statement, declared []schema.Type) (Description, error) {
	m := r.statements.match(st)
	c := r.NewContext(s, nil)
	c.Statement = st
	return m.describe(ctx, c, m.tree, declared)
}

func checkNotFailed(s *session.Session, m match) error {
	if s.Status() == session.InFailedBlock && !m.rules().inFailedBlock {
		return sqlerr.New(sqlerr.InFailedSQLTransaction, "current transaction is aborted, commands ignored until end of transaction block")
	}
	return nil
}

// Execute runs a statement. Its rows are read under ctx, whose cause is the error if it ends.
// An error, now or from the rows, fails the session's transaction.
func (r *Runner) Execute(ctx context.Context, s *session.Session, st parse.Statement, params []bind.Param, copier Copier) (*Result, error) {
	defer s.Publish()
	final := s.ConsumeFinal()
	c := &Context{
		Runner: r, Session: s, Statement: st, Params: params, Copier: copier, Started: time.Now(),
		Autocommit: final && s.Transaction() == nil, Size: session.TreeSize(st) + session.ParamBytes(params),
	}
	s.Begin(c.Started)
	m := r.statements.match(st)
	run := c.start(ctx, m)
	var result *Result
	err := Guard(func() (err error) {
		result, err = c.execute(run.ctx, m, final)
		return err
	})
	switch {
	case err != nil:
		return nil, run.fail(err)
	case result.Rows == nil:
		run.end(result.Changed, nil)
	default:
		run.endWithRows(result)
	}
	return result, nil
}

func (c *Context) execute(ctx context.Context, m match, final bool) (*Result, error) {
	s := c.Session
	if err := checkNotFailed(s, m); err != nil {
		return nil, err
	}
	if err := s.ReserveToRun(ctx, len(c.Statement.Text), c.Statement.Tokens, c.Params); err != nil {
		return nil, err
	}
	result, err := c.runOrAwaitQuorum(ctx, m)
	if err != nil {
		return nil, err
	}
	// A client that is told "INSERT 0 1" with nothing to follow takes the row as committed.
	if final && (result.Rows == nil || result.Materialized) && s.Status() == session.NotInBlock {
		err = c.Runner.Commit(ctx, s)
		if err != nil && result.Rows != nil {
			result.Rows.Close()
		}
	}
	return result, err
}

// RunInner runs a statement that the context's own stands for, as EXECUTE does. Its result means nothing if there is an error.
func (c *Context) RunInner(ctx context.Context, st parse.Statement) (*Result, error) {
	return c.run(ctx, c.Runner.statements.match(st))
}

// run applies the rules of a statement's kind, and calls its code.
func (c *Context) run(ctx context.Context, m match) (*Result, error) {
	rules := m.rules()
	c.Command, c.withoutQuorum = m.tag(m.tree), rules.withoutQuorum
	if rules.writes {
		if err := c.CheckReadWrite(c.Command); err != nil {
			return nil, err
		}
	}
	if rules.standalone {
		if err := c.ReadOutside(ctx); err != nil {
			return nil, err
		}
	}
	return m.run(ctx, c, m.tree)
}

// Run runs statements as one message from a client would. see takes each result, and must close its rows.
func (r *Runner) Run(ctx context.Context, s *session.Session, statements []parse.Statement, params []bind.Param, copier Copier, see func(*Result) error) error {
	defer s.Answered()
	for i, st := range statements {
		if i == len(statements)-1 {
			s.Final()
		}
		result, err := r.Execute(ctx, s, st, params, copier)
		if err != nil {
			return err
		}
		if err := see(result); err != nil {
			s.Fail()
			return err
		}
	}
	return r.Sync(ctx, s)
}
