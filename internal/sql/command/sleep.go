package command

import (
	"context"
	"math"
	"slices"
	"strconv"
	"time"

	pg_query "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"hyades/internal/base/schema"
	"hyades/internal/cluster/catalog"
	"hyades/internal/query/bind"
	"hyades/internal/sql/ddl"
	"hyades/internal/sql/stmt"
)

// plainSleep returns the argument of a query that is just SELECT pg_sleep(n), for a constant or a parameter. Otherwise it returns nil.
func plainSleep(st *pg_query.SelectStmt) *pg_query.Node {
	if len(st.TargetList) != 1 || st.FromClause != nil {
		return nil
	}
	function := st.TargetList[0].GetResTarget().GetVal().GetFuncCall()
	if len(function.GetArgs()) != 1 || !slices.Contains(ddl.Names(function.Funcname), "pg_sleep") {
		return nil
	}
	value := function.Args[0]
	for value.GetTypeCast() != nil {
		value = value.GetTypeCast().Arg
	}
	bare := &pg_query.SelectStmt{TargetList: st.TargetList, LimitOption: pg_query.LimitOption_LIMIT_OPTION_DEFAULT, Op: pg_query.SetOperation_SETOP_NONE}
	if value.GetAConst() == nil && value.GetParamRef() == nil || !proto.Equal(st, bare) {
		return nil
	}
	return function.Args[0]
}

// sleep runs such a query. In the engine it would keep a thread, and count as a heavy query.
func sleep(ctx context.Context, c *stmt.Context, st *pg_query.SelectStmt, duration *pg_query.Node) (*stmt.Result, error) {
	if err := c.ReadDefinitions(ctx); err != nil {
		return nil, err
	}
	q, err := bind.Select(st, c.Env)
	if err != nil {
		return nil, err
	}
	values, err := evaluate(ctx, c, []*pg_query.Node{duration}, []schema.Type{schema.Of(schema.Float8)})
	if err != nil {
		return nil, err
	}
	seconds, _ := strconv.ParseFloat(values[0].Text, 64) // NULL is no time
	if seconds > 0 {
		if err := catalog.Sleep(ctx, time.Duration(min(seconds, math.MaxInt32)*float64(time.Second))); err != nil {
			return nil, err
		}
	}
	rows, err := stmt.TextRows(q.Fields, [][]string{{""}})
	return &stmt.Result{Fields: q.Fields, Rows: rows, Tag: stmt.RowsSent("SELECT")}, err
}
