package command

import (
	"context"
	"strings"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/query/parse"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/stmt"
)

var planFields = []schema.Field{{Name: "QUERY PLAN", Type: schema.Of(schema.Text)}}

func describeExplain(ctx context.Context, c *stmt.Context, st *pg_query.ExplainStmt, declared []schema.Type) (stmt.Description, error) {
	d, err := describeNode(ctx, c, st.Query, declared)
	d.Fields = planFields
	return d, err
}

func explain(ctx context.Context, c *stmt.Context, st *pg_query.ExplainStmt) (*stmt.Result, error) {
	analyze, err := explainOptions(st.Options)
	if err != nil {
		return nil, err
	}
	release, err := c.Read(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	w, err := bindStatement(parse.TreeOf(st.Query), c.Env)
	switch {
	case err != nil:
		return nil, err
	case w == nil:
		return nil, sqlerr.Unsupported("EXPLAIN of this kind of statement")
	case analyze && !ReturnsRows(st.Query):
		return nil, sqlerr.Unsupported("EXPLAIN ANALYZE of a statement that writes").WithHint("Leave out ANALYZE, or explain its query.")
	}
	analyze = analyze || measuresDryRun(st, w.Query)
	req, err := c.Request(ctx, w.Query)
	if err != nil {
		return nil, err
	}
	req.Cache = false
	lines, err := c.Runner.DML.Executor.Explain(ctx, req, analyze)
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
	return stmt.TextResult("EXPLAIN", planFields, rows)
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
