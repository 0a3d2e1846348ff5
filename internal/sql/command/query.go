package command

import (
	"context"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/stmt"
)

func query(ctx context.Context, c *stmt.Context, st *pg_query.SelectStmt) (result *stmt.Result, err error) {
	if len(st.LockingClause) > 0 {
		return lockRows(ctx, c, st)
	}
	if duration := plainSleep(st); duration != nil {
		return sleep(ctx, c, st, duration)
	}
	release, err := c.Read(ctx)
	if err != nil {
		return nil, err
	}
	defer func() {
		if result == nil {
			release()
		}
	}()
	result, err = queryIn(ctx, c, st)
	if err == nil {
		result.Rows = batch.OnClose(result.Rows, release)
	}
	return result, err
}

func queryIn(ctx context.Context, c *stmt.Context, st *pg_query.SelectStmt) (*stmt.Result, error) {
	q, reused, err := bindQuery(c, st)
	if err != nil {
		return nil, err
	}
	req, err := c.Request(ctx, q)
	if err != nil {
		return nil, err
	}
	req.ForClient = true
	req.Reused = reused
	rows, err := c.Runner.StartQuery(ctx, req)
	if err == nil && q.Assignments != nil {
		rows, err = assignAfter(ctx, c, rows, q.Assignments)
	}
	if err != nil {
		return nil, err
	}
	return &stmt.Result{Fields: q.Fields, Rows: rows, Tag: stmt.RowsSent("SELECT")}, nil
}

// bindStatement returns the query behind a statement that has one. Its Table is
// set for an INSERT, UPDATE or DELETE, and Returning is what the client gets. It is nil for any other statement.
func bindStatement(statement parse.Tree, env *bind.Env) (w *bind.Write, err error) {
	switch st := statement.(type) {
	case *pg_query.SelectStmt:
		if hasInto(st) {
			return bindStatement(asCreateTable(st), env)
		}
		return bindSelect(st, env)
	case *pg_query.CreateTableAsStmt:
		if !createsTable(st) {
			return nil, nil
		}
		q, err := bind.CreateAs(st.Query.GetSelectStmt(), env)
		return &bind.Write{Query: q}, err
	case *pg_query.InsertStmt:
		w, err = bind.Insert(st, env)
	case *pg_query.UpdateStmt:
		w, err = bind.Update(st, env)
	case *pg_query.DeleteStmt:
		w, err = bind.Delete(st, env)
	default:
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return w, ddl.Writable(w.Table)
}

func bindSelect(st *pg_query.SelectStmt, env *bind.Env) (*bind.Write, error) {
	if len(st.LockingClause) > 0 {
		locking, err := bind.SelectLocking(st, env)
		if err != nil {
			return nil, err
		}
		return &bind.Write{Query: locking.Query, Returning: locking.Fields}, nil
	}
	q, err := bind.Select(st, env)
	if err != nil {
		return nil, err
	}
	return &bind.Write{Query: q, Returning: q.Fields}, nil
}

// ReturnsRows reports whether a statement is a query whose rows go to the client.
func ReturnsRows(node *pg_query.Node) bool {
	return node.GetSelectStmt() != nil && !hasInto(node.GetSelectStmt())
}

// describeQuery describes a statement for which bindStatement has a query.
func describeQuery[T any](ctx context.Context, c *stmt.Context, st T, declared []schema.Type) (stmt.Description, error) {
	c.Params = lists.Map(declared, func(t schema.Type) bind.Param { return bind.Param{Type: t} })
	if err := c.ReadDefinitions(ctx); err != nil {
		return stmt.Description{}, err
	}
	c.Env.Describe = true
	w, err := bindStatement(st, c.Env)
	if err != nil {
		return stmt.Description{}, err
	}
	return stmt.Description{Params: w.Query.Params, Fields: w.Returning}, nil
}

// describeNode describes a statement that is part of the context's own.
func describeNode(ctx context.Context, c *stmt.Context, node *pg_query.Node, declared []schema.Type) (stmt.Description, error) {
	return c.Runner.DescribeInner(ctx, c.Session, parse.Statement{Node: node}, declared)
}
