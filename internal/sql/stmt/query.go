package stmt

import (
	"context"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/exec"
	"hyades/internal/query/bind"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/dml"
)

// Query runs a bound query at the context's snapshot. Some of its tables may be given here.
func (c *Context) Query(ctx context.Context, q *bind.Query, local dml.Local) (batch.Reader, error) {
	req, err := c.Request(ctx, q)
	if err != nil {
		return nil, err
	}
	return c.Runner.DML.Executor.Query(ctx, local.Into(req))
}

// Request prepares a bound query for the executor.
func (c *Context) Request(ctx context.Context, q *bind.Query) (exec.Request, error) {
	req := c.committedRequest(q)
	if c.dated.Snapshot != nil {
		if err := c.admitDated(q.Tables); err != nil {
			return req, err
		}
	}
	if c.Set == nil {
		return req, nil
	}
	err := c.Set.Show(ctx, &req)
	return req, err
}

// committedRequest is a request that does not yet see the transaction's own rows.
func (c *Context) committedRequest(q *bind.Query) exec.Request {
	req := exec.Request{
		Snapshot: c.Snapshot, Tree: q.Tree, Args: q.Args, SQL: q.SQL, Tables: q.Tables, Zones: q.Zones, Fallback: q.Fallback,
		TimeZone: c.Settings().TimeZone(), Volatile: q.Volatile, Cache: c.Settings().Cache() && !q.Volatile && !q.Clock,
		UseRollups: c.Settings().Rollups(),
	}
	for _, t := range q.Tables {
		if !ddl.IsSystem(t.ID) {
			continue
		}
		if req.Local == nil {
			req.Local = map[schema.RelationID]func(context.Context) (batch.Reader, error){}
		}
		// The executor asks for the rows later, when the context may have another snapshot.
		frozen := *c
		req.Local[t.ID] = func(ctx context.Context) (batch.Reader, error) { return c.Runner.system.read(ctx, &frozen, t.ID) }
		req.Cache = false
	}
	return req
}
