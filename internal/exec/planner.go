package exec

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
	"hyades/internal/exec/cache"
	"hyades/internal/exec/exchange"
	"hyades/internal/query/bind"
	"hyades/internal/query/plan"
	"hyades/internal/query/sqltext"
	"hyades/internal/query/tree"
	"hyades/internal/storage/duckdb"
)

const (
	plannerMemory = 256 << 20
	maxPlanCache  = 64 << 20
	// maxDeclared bounds the empty tables that one connection keeps.
	maxDeclared = 512
	// treeExpansion is about the memory that a byte of exported SQL takes once it is read.
	treeExpansion = 12
)

// planner exports and splits queries on an engine of its own that has no rows, because an
// engine would build the statistics of this node's rows into a plan for all nodes.
type planner struct {
	engine    *duckdb.Engine
	functions plan.Functions
	log       *slog.Logger
	metrics   *metrics
	// conns holds the idle connections. Its capacity bounds the planning at once.
	conns chan *plannerConn
	// exported has nil for a statement that has no generic plan.
	exported *cache.LRU[*plan.Query]
	split    *cache.LRU[*typedPlan]
}

// plannerConn is a connection with temporary tables, whose definitions no other query can change.
type plannerConn struct {
	conn     *duckdb.Conn // nil until first used
	declared map[schema.RelationID]string
}

// typedPlan is a plan with the columns that each fragment delivers.
type typedPlan struct {
	*plan.Plan
	columns map[*plan.Fragment]exchange.Columns
}

func newPlanner(cfg Config, m *metrics) (*planner, error) {
	e, err := duckdb.Open(duckdb.Config{
		Memory: plannerMemory, Threads: 1, Functions: cfg.Functions, Arithmetic: bind.Arithmetic, Measures: bind.Measures, Effects: bind.Effects,
		Setup: append(slices.Clone(bind.Setup), plan.ExportSetup),
	})
	if err != nil {
		return nil, err
	}
	capacity := min(cfg.Memory/64, maxPlanCache/2)
	p := &planner{
		engine: e, log: cfg.Log, metrics: m, conns: make(chan *plannerConn, cfg.Threads+1),
		exported: cache.NewLRU[*plan.Query](capacity), split: cache.NewLRU[*typedPlan](capacity),
	}
	for range cap(p.conns) {
		p.conns <- &plannerConn{}
	}
	err = p.withTables(context.Background(), nil, "UTC", func(conn *duckdb.Conn) error {
		rows, err := texts(context.Background(), conn, plan.FunctionsSQL)
		for _, row := range rows {
			p.functions.Add(row[0], row[1])
		}
		return err
	})
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *planner) close() {
	for range cap(p.conns) {
		(<-p.conns).discard()
	}
	close(p.conns)
	p.engine.Close()
}

func (c *plannerConn) discard() {
	if c.conn != nil {
		c.conn.Discard()
		c.conn.Close()
	}
	*c = plannerConn{}
}

// withTables runs work on a connection that has the tables, empty and named after their placeholders.
func (p *planner) withTables(ctx context.Context, tables []*schema.Table, timeZone string, work func(*duckdb.Conn) error) (err error) {
	var c *plannerConn
	select {
	case c = <-p.conns:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if c == nil {
		return errClosing
	}
	defer func() { p.conns <- c }()
	if len(c.declared) > maxDeclared {
		c.discard()
	}
	if c.conn == nil {
		c.conn, err = p.engine.Conn()
		if err != nil {
			return err
		}
		c.declared = map[schema.RelationID]string{}
	}
	for _, t := range tables {
		if ddl := storedColumns(t).Declaration(); c.declared[t.ID] != ddl {
			delete(c.declared, t.ID)
			if _, err := c.conn.Exec(ctx, "CREATE OR REPLACE TEMP TABLE "+quote.Ident(t.ID.Placeholder())+ddl); err != nil {
				return err
			}
			c.declared[t.ID] = ddl
		}
	}
	if err := c.conn.SetTimeZone(ctx, timeZone); err != nil {
		return err
	}
	return work(c.conn)
}

// texts returns the leading text columns of a small result, such as that of EXPLAIN.
func texts(ctx context.Context, conn *duckdb.Conn, statement string) ([][]string, error) {
	reader, err := conn.Run(ctx, duckdb.Statement{SQL: statement, Utility: true})
	if err != nil {
		return nil, err
	}
	var rows [][]string
	err = batch.Each(reader, func(rec arrow.RecordBatch) error {
		for i := range int(rec.NumRows()) {
			rows = append(rows, []string{strings.Clone(rec.Column(0).ValueStr(i)), strings.Clone(rec.Column(1).ValueStr(i))})
		}
		return nil
	})
	return rows, err
}

// exportedPlan is the engine's plan for a query, with its key in the cache.
type exportedPlan struct {
	*plan.Query
	key cache.Key
}

// planKey is the key of the export of some SQL for a request.
func planKey(req Request, text sqltext.Text) cache.Key {
	tables, _ := json.Marshal(req.Tables) // plain data
	return cache.KeyOf(text.Encode(), req.TimeZone, string(tables))
}

// export has the engine resolve and decorrelate a query, and reads the outcome.
// It returns the generic plan if the query has run before and that serves, and otherwise a custom one.
func (p *planner) export(ctx context.Context, req Request, serves func(generic *plan.Query) bool) (*exportedPlan, error) {
	st := req.statement()
	if text, ok := plan.GenericSQL(st); ok && req.Reused {
		generic, err := p.cachedExport(ctx, req, text, func(_ *duckdb.Conn, exported string, err error) (*plan.Query, error) {
			if err != nil {
				return nil, context.Cause(ctx) // otherwise the engine needs a value
			}
			return plan.ReadGeneric(st, exported, p.functions), nil
		})
		if err != nil || generic.Query != nil && serves(generic.Query) {
			return generic, err
		}
	}
	text := tree.WithConstants(req.SQL, req.Args)
	st.SQL = text // another statement, with other parameters or none, may come to the same
	return p.cachedExport(ctx, req, text, func(conn *duckdb.Conn, exported string, err error) (*plan.Query, error) {
		if err == nil {
			return plan.Read(st, exported, p.functions), nil
		}
		p.log.Debug("the engine did not export a plan", "error", duckdb.Explain(err))
		_, err = texts(ctx, conn, "DESCRIBE "+text.Fill(quote.Ident)) // no rows need move for a query that is simply wrong
		return plan.Unexported(st, &plan.Unsupported{Shape: "a construct that the engine cannot export"}), err
	})
}

// cachedExport returns what read made of the engine's answer to an export, unless that is in the cache.
func (p *planner) cachedExport(ctx context.Context, req Request, text sqltext.Text, read func(conn *duckdb.Conn, exported string, err error) (*plan.Query, error)) (*exportedPlan, error) {
	key := planKey(req, text)
	q, found := p.exported.Get(key)
	p.metrics.lookedUp("plan", found)
	if found {
		return &exportedPlan{q, key}, nil
	}
	var exported string
	err := p.withTables(ctx, req.Tables, req.TimeZone, func(conn *duckdb.Conn) error {
		rows, err := texts(ctx, conn, "EXPLAIN (SQL) "+text.Fill(quote.Ident))
		if err == nil {
			exported = rows[0][1]
		}
		q, err = read(conn, exported, err)
		return err
	})
	if err != nil {
		return nil, err
	}
	p.exported.Put(key, q, int64(text.Len()+len(exported)*treeExpansion+cache.EntryOverhead))
	return &exportedPlan{q, key}, nil
}

// lossy matches the engine types that do not come back from Arrow as they went.
var lossy = regexp.MustCompile(`\b(BIT|BIGNUM|UHUGEINT|ENUM|UNION|VARIANT|TIME WITH TIME ZONE|AGGREGATE_STATE|GEOMETRY)\b`)

var errLossy = errors.New("a value of a type that cannot move between nodes")

// typed splits a query and finds its fragments' types, which also checks their
// SQL. A plan that fails the check gives way to gathering.
func (p *planner) typed(ctx context.Context, req Request, q *plan.Query, env plan.Env) (*typedPlan, error) {
	t := &typedPlan{Plan: q.Split(env)}
	return t, p.withTables(ctx, req.Tables, req.TimeZone, func(conn *duckdb.Conn) error {
		err := t.describe(ctx, conn, req.Args)
		if err == nil || t.Fallback != nil || ctx.Err() != nil {
			return err
		}
		reason := errLossy.Error()
		if !errors.Is(err, errLossy) {
			reason = "fragments that the engine refused"
			p.log.Warn("a query gathers its tables, because the engine refused its fragments", "error", duckdb.Explain(err))
		}
		t.Plan = q.Gathering(env, &plan.Unsupported{Shape: reason})
		return t.describe(ctx, conn, req.Args)
	})
}

func (t *typedPlan) describe(ctx context.Context, conn *duckdb.Conn, args []*tree.Constant) error {
	t.columns = map[*plan.Fragment]exchange.Columns{}
	inputs := map[string]string{}
	for _, f := range t.Fragments {
		rows, err := texts(ctx, conn, "DESCRIBE "+tree.WithConstants(f.SQL, args).Fill(func(name string) string {
			if input, ok := inputs[name]; ok {
				return input
			}
			return quote.Ident(name)
		}))
		if err != nil {
			return err
		}
		for _, row := range rows[:len(rows)-f.Keys] {
			if f.Move != plan.Result && lossy.MatchString(row[1]) {
				return errLossy
			}
			t.columns[f] = append(t.columns[f], exchange.Column{Name: row[0], Type: row[1]})
		}
		inputs[f.Placeholder()] = t.columns[f].NoRows()
	}
	return nil
}

func (t *typedPlan) size() int64 {
	n := cache.EntryOverhead
	for _, f := range t.Fragments {
		n += f.SQL.Len() + cache.EntryOverhead*(2+len(t.columns[f])/4)
	}
	return int64(n)
}

// output describes the rows that a fragment delivers.
func (t *typedPlan) output(f *plan.Fragment) exchange.Input {
	return exchange.Input{Placeholder: f.Placeholder(), Columns: t.columns[f]}
}

func storedColumns(t *schema.Table) exchange.Columns {
	return lists.Map(plan.StoredColumns(t), func(c plan.StoredColumn) exchange.Column { return exchange.Column{Name: c.Name, Type: c.Type} })
}
