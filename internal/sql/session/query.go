package session

import (
	"context"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/bind"
	"hyades/internal/sql/ddl"
)

func (c *call) query(ctx context.Context, st *pg_query.SelectStmt) (result *Result, err error) {
	if len(st.LockingClause) > 0 {
		return c.lockRows(ctx, st)
	}
	if duration := plainSleep(st); duration != nil {
		return c.sleep(ctx, st, duration)
	}
	v, release, err := c.read(ctx)
	if err != nil {
		return nil, err
	}
	defer func() {
		if result == nil {
			release()
		}
	}()
	result, err = c.queryIn(ctx, v, st)
	if err == nil {
		result.Rows = batch.OnClose(result.Rows, release)
	}
	return result, err
}

func (c *call) queryIn(ctx context.Context, v *view, st *pg_query.SelectStmt) (*Result, error) {
	q, err := c.translateQuery(v, st)
	if err != nil {
		return nil, err
	}
	req, err := c.request(ctx, v, q)
	if err != nil {
		return nil, err
	}
	req.ForClient = true
	rows, err := c.startQuery(ctx, req)
	if err == nil && q.Assignments != nil {
		rows, err = c.assign(ctx, rows, q.Assignments)
	}
	if err != nil {
		return nil, err
	}
	return &Result{Fields: q.Fields, Rows: rows, Tag: rowsSent("SELECT")}, nil
}

// translate returns the query behind a statement that has one. Its Table is
// set for an INSERT, UPDATE or DELETE, and Returning is what the client gets. It is nil for any other statement.
func translate(node *pg_query.Node, env *bind.Env) (w *bind.Write, err error) {
	if create := asCreateTable(node); create != nil {
		q, err := bind.CreateAs(create.Query.GetSelectStmt(), env)
		return &bind.Write{Query: q}, err
	}
	switch n := node.GetNode().(type) {
	case *pg_query.Node_SelectStmt:
		return translateSelect(n.SelectStmt, env)
	case *pg_query.Node_InsertStmt:
		w, err = bind.Insert(n.InsertStmt, env)
	case *pg_query.Node_UpdateStmt:
		w, err = bind.Update(n.UpdateStmt, env)
	case *pg_query.Node_DeleteStmt:
		w, err = bind.Delete(n.DeleteStmt, env)
	default:
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return w, ddl.Writable(w.Table)
}

func translateSelect(st *pg_query.SelectStmt, env *bind.Env) (*bind.Write, error) {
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

// returnsRows reports whether a statement is a query whose rows go to the client.
func returnsRows(node *pg_query.Node) bool {
	return node.GetSelectStmt() != nil && asCreateTable(node) == nil
}

var planFields = []schema.Field{textField("QUERY PLAN")}

func (c *call) explain(ctx context.Context, st *pg_query.ExplainStmt) (*Result, error) {
	analyze, err := explainOptions(st.Options)
	if err != nil {
		return nil, err
	}
	v, release, err := c.read(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	w, err := translate(st.Query, v.env)
	switch {
	case err != nil:
		return nil, err
	case w == nil:
		return nil, sqlerr.Unsupported("EXPLAIN of this kind of statement")
	case analyze && !returnsRows(st.Query):
		return nil, sqlerr.Unsupported("EXPLAIN ANALYZE of a statement that writes").WithHint("Leave out ANALYZE, or explain its query.")
	}
	analyze = analyze || measuresDryRun(st, w.Query)
	req, err := c.request(ctx, v, w.Query)
	if err != nil {
		return nil, err
	}
	req.Cache = false
	lines, err := c.manager.cfg.Executor.Explain(ctx, req, analyze)
	if err != nil {
		return nil, err
	}
	var rows [][]string
	if w.Table != nil {
		rows = append(rows, []string{"Write to " + w.Table.Name.String() + " the rows of:"})
	}
	for _, line := range lines {
		rows = append(rows, []string{line})
	}
	return textResult("EXPLAIN", planFields, rows)
}

func explainOptions(options []*pg_query.Node) (analyze bool, err error) {
	for _, node := range options {
		option := node.GetDefElem()
		value := strings.ToLower(ddl.OptionText(option.Arg))
		off := value == "off" || value == "false" || value == "0"
		on := value == "" || value == "on" || value == "true" || value == "1"
		switch option.Defname {
		case "analyze":
			analyze = on
			if on || off {
				continue
			}
		case "format":
			if value == "text" {
				continue
			}
		case "verbose", "costs", "buffers", "settings", "wal", "memory": // never in our plans
			if off {
				continue
			}
		}
		return false, sqlerr.Unsupported("EXPLAIN (%s)", strings.ToUpper(strings.TrimSpace(option.Defname+" "+value))).At(option.Location)
	}
	return analyze, nil
}
