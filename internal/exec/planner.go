package exec

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"hyades/internal/base/batch"
	"hyades/internal/base/quote"
	"hyades/internal/base/schema"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/query/plan"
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

// planner binds queries on an engine of its own that has no rows, because an
// engine would build the statistics of this node's rows into a plan for all nodes.
type planner struct {
	engine    *duckdb.Engine
	functions plan.Functions
	log       *slog.Logger
	metrics   *metrics
	// desks holds the idle connections. Its capacity bounds the planning at once.
	desks chan *desk
	bound *lru[*plan.Query]
	split *lru[*typedPlan]
}

// desk is a connection with temporary tables, whose definitions no other query can change.
type desk struct {
	conn     *duckdb.Conn // nil until first used
	declared map[schema.RelationID]string
}

// column is a column of moved rows. Arrow does not keep every engine type apart, so they are cast back.
type column struct{ Name, Type string }

// typedPlan is a plan with the columns that each fragment delivers.
type typedPlan struct {
	*plan.Plan
	columns map[*plan.Fragment][]column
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
		engine: e, log: cfg.Log, metrics: m, desks: make(chan *desk, cfg.Threads+1),
		bound: newLRU[*plan.Query](capacity), split: newLRU[*typedPlan](capacity),
	}
	for range cap(p.desks) {
		p.desks <- &desk{}
	}
	err = p.at(context.Background(), nil, "UTC", func(conn *duckdb.Conn) error {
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
	for range cap(p.desks) {
		(<-p.desks).clear()
	}
	close(p.desks)
	p.engine.Close()
}

func (d *desk) clear() {
	if d.conn != nil {
		d.conn.Discard()
		d.conn.Close()
	}
	*d = desk{}
}

// at runs work on a connection that has the tables, empty and named after their holes.
func (p *planner) at(ctx context.Context, tables []*schema.Table, timeZone string, work func(*duckdb.Conn) error) (err error) {
	var d *desk
	select {
	case d = <-p.desks:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if d == nil {
		return errClosing
	}
	defer func() { p.desks <- d }()
	if len(d.declared) > maxDeclared {
		d.clear()
	}
	if d.conn == nil {
		d.conn, err = p.engine.Conn()
		if err != nil {
			return err
		}
		d.declared = map[schema.RelationID]string{}
	}
	for _, t := range tables {
		if ddl := declare(storedColumns(t)); d.declared[t.ID] != ddl {
			delete(d.declared, t.ID)
			if _, err := d.conn.Exec(ctx, "CREATE OR REPLACE TEMP TABLE "+quote.Ident(t.ID.Hole())+ddl); err != nil {
				return err
			}
			d.declared[t.ID] = ddl
		}
	}
	if err := d.conn.SetTimeZone(ctx, timeZone); err != nil {
		return err
	}
	return work(d.conn)
}

// texts returns the leading text columns of a small query.
func texts(ctx context.Context, conn *duckdb.Conn, query string) ([][]string, error) {
	reader, err := conn.Query(ctx, query)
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

func planKey(req Request) cacheKey {
	tables, _ := json.Marshal(req.Tables) // plain data
	return keyOf(req.SQL.Encode(), req.TimeZone, string(tables))
}

// bind has the engine resolve and decorrelate a query, and reads the outcome.
func (p *planner) bind(ctx context.Context, req Request, key cacheKey) (*plan.Query, error) {
	q, found := p.bound.get(key)
	p.metrics.lookedUp("plan", found)
	if found {
		return q, nil
	}
	size := req.SQL.Len()
	err := p.at(ctx, req.Tables, req.TimeZone, func(conn *duckdb.Conn) error {
		text := req.SQL.Fill(quote.Ident)
		rows, err := texts(ctx, conn, "EXPLAIN (SQL) "+text)
		if err == nil {
			q, size = plan.Read(parse.Template(req.SQL.Encode()), req.Tables, rows[0][1], p.functions), size+len(rows[0][1])*treeExpansion
			return nil
		}
		p.log.Debug("the engine did not export a plan", "error", duckdb.Explain(err))
		q = plan.Glance(parse.Template(req.SQL.Encode()), req.Tables, "a construct that the engine cannot export")
		_, err = texts(ctx, conn, "DESCRIBE "+text) // no rows need move for a query that is simply wrong
		return err
	})
	if err != nil {
		return nil, err
	}
	p.bound.put(key, q, int64(size)+entryOverhead)
	return q, nil
}

// lossy matches the engine types that do not come back from Arrow as they went.
var lossy = regexp.MustCompile(`\b(BIT|BIGNUM|UHUGEINT|ENUM|UNION|VARIANT|TIME WITH TIME ZONE|AGGREGATE_STATE|GEOMETRY)\b`)

var errLossy = errors.New("a value of a type that cannot move between nodes")

// typed splits a query and finds its fragments' types, which also checks their
// SQL. A plan that fails the check gives way to gathering.
func (p *planner) typed(ctx context.Context, req Request, q *plan.Query, env plan.Env) (*typedPlan, error) {
	t := &typedPlan{Plan: q.Split(env)}
	return t, p.at(ctx, req.Tables, req.TimeZone, func(conn *duckdb.Conn) error {
		err := t.describe(ctx, conn)
		if err == nil || t.Fallback != "" || ctx.Err() != nil {
			return err
		}
		reason := errLossy.Error()
		if !errors.Is(err, errLossy) {
			reason = "fragments that the engine refused"
			p.log.Warn("a query gathers its tables, because the engine refused its fragments", "error", duckdb.Explain(err))
		}
		t.Plan = q.Gathering(env, reason)
		return t.describe(ctx, conn)
	})
}

func (t *typedPlan) describe(ctx context.Context, conn *duckdb.Conn) error {
	t.columns = map[*plan.Fragment][]column{}
	inputs := map[string]string{}
	for _, f := range t.Fragments {
		rows, err := texts(ctx, conn, "DESCRIBE "+f.SQL.Fill(func(hole string) string {
			if input, ok := inputs[hole]; ok {
				return input
			}
			return quote.Ident(hole)
		}))
		if err != nil {
			return err
		}
		for _, row := range rows[:len(rows)-f.Keys] {
			if f.Move != plan.Result && lossy.MatchString(row[1]) {
				return errLossy
			}
			t.columns[f] = append(t.columns[f], column{row[0], row[1]})
		}
		inputs[f.Hole()] = noRows(t.columns[f])
	}
	return nil
}

func (t *typedPlan) size() int64 {
	n := entryOverhead
	for _, f := range t.Fragments {
		n += len(f.SQL) + entryOverhead*(2+len(t.columns[f])/4)
	}
	return int64(n)
}

func storedColumns(t *schema.Table) []column {
	var cols []column
	for _, c := range plan.StoredColumns(t) {
		cols = append(cols, column{c.Name, c.Type})
	}
	return cols
}

// eachColumn joins one piece of SQL for each column.
func eachColumn(cols []column, piece func(i int, c column) string) string {
	pieces := make([]string, len(cols))
	for i, c := range cols {
		pieces[i] = piece(i, c)
	}
	return strings.Join(pieces, ", ")
}

func declare(cols []column) string {
	return " (" + eachColumn(cols, func(_ int, c column) string { return c.Name + " " + c.Type }) + ")"
}

// noRows returns a FROM item with the columns and no rows.
func noRows(cols []column) string {
	return "(SELECT " + eachColumn(cols, func(_ int, c column) string { return fmt.Sprintf("CAST(NULL AS %s) AS %s", c.Type, c.Name) }) + " LIMIT 0)"
}
