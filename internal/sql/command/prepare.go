package command

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/sql/session"
	"hyades/internal/sql/stmt"
)

func prepare(ctx context.Context, c *stmt.Context, st *pg_query.PrepareStmt) error {
	p := &session.Prepared{Node: st.Query, Zone: c.Session.Values().Zone, Bytes: len(c.Statement.Text), Tokens: c.Statement.Tokens, Size: c.Size}
	if err := c.Session.CheckPrepare(st.Name, p.Bytes); err != nil {
		return err
	}
	if st.Query.GetMergeStmt() != nil {
		return sqlerr.Unsupported("MERGE")
	}
	declared := make([]schema.Type, len(st.Argtypes))
	for i, name := range st.Argtypes {
		t, err := bind.ResolveType(name.GetTypeName())
		if err != nil {
			return err
		}
		declared[i] = schema.Type{Kind: t.Kind, Array: t.Array} // a parameter has no modifiers
	}
	d, err := describeNode(ctx, c, st.Query, declared)
	if err != nil {
		return err
	}
	p.Params = d.Params
	return c.Session.AddPrepared(ctx, st.Name, p)
}

func describeExecute(ctx context.Context, c *stmt.Context, st *pg_query.ExecuteStmt, declared []schema.Type) (stmt.Description, error) {
	d := stmt.Undescribed(declared)
	p, _ := c.Session.Prepared(st.Name) // one that does not exist is refused when it runs
	if p == nil {
		return d, nil
	}
	inner, err := describeNode(ctx, c, p.Node, p.Params)
	d.Fields = inner.Fields
	return d, withoutPosition(err)
}

func execute(ctx context.Context, c *stmt.Context, st *pg_query.ExecuteStmt) (*stmt.Result, error) {
	p, err := c.Session.Prepared(st.Name)
	if err != nil {
		return nil, err
	}
	if len(st.Params) != len(p.Params) {
		return nil, sqlerr.New(sqlerr.SyntaxError, "wrong number of parameters for prepared statement %q", st.Name).
			WithDetail("Expected %d parameters but got %d.", len(p.Params), len(st.Params))
	}
	params, err := evaluate(ctx, c, st.Params, p.Params)
	if err != nil {
		return nil, err
	}
	if err := c.Session.ReserveToRun(ctx, p.Bytes, p.Tokens, params); err != nil {
		return nil, err
	}
	c.Params, c.Size = params, p.Size+session.ParamBytes(params)
	c.Statement.Zone = p.Zone
	result, err := c.RunInner(ctx, parse.Statement{Node: p.Node})
	return result, withoutPosition(err)
}

// evaluate returns the values of EXECUTE's arguments, cast to the given types.
func evaluate(ctx context.Context, c *stmt.Context, args []*pg_query.Node, types []schema.Type) (params []bind.Param, err error) {
	if len(args) == 0 {
		return nil, nil
	}
	casts := make([]*pg_query.Node, len(args))
	for i, arg := range args {
		name := &pg_query.TypeName{Names: []*pg_query.Node{pg_query.MakeStrNode(string(types[i].Kind))}, Typemod: -1, Location: -1}
		if types[i].Array {
			name.ArrayBounds = []*pg_query.Node{pg_query.MakeIntNode(-1)}
		}
		casts[i] = &pg_query.Node{Node: &pg_query.Node_TypeCast{TypeCast: &pg_query.TypeCast{Arg: arg, TypeName: name, Location: -1}}}
	}
	result, err := query(ctx, c, selectOf(casts))
	if err != nil {
		return nil, err
	}
	exact := pgvalue.Settings{ExtraFloatDigits: 1}
	err = batch.Each(result.Rows, func(rec arrow.RecordBatch) error {
		for row := range int(rec.NumRows()) {
			for i, column := range rec.Columns() {
				encode, err := pgvalue.NewEncoder(result.Fields[i].Type, column, pgvalue.Text, exact)
				var text []byte
				if err == nil && column.IsValid(row) {
					text, err = encode(nil, row)
				}
				if err != nil {
					return err
				}
				params = append(params, bind.Param{Type: types[i], Text: string(text), Null: column.IsNull(row)})
			}
			if len(params) > len(args) {
				break
			}
		}
		return nil
	})
	if err == nil && len(params) != len(args) {
		err = sqlerr.Unsupported("a set-returning function in an argument of EXECUTE")
	}
	return params, err
}

func deallocateTag(st *pg_query.DeallocateStmt) string {
	if st.Isall {
		return "DEALLOCATE ALL"
	}
	return "DEALLOCATE"
}

func deallocate(_ context.Context, c *stmt.Context, st *pg_query.DeallocateStmt) error {
	if st.Isall {
		c.Session.DeallocateAll()
		return nil
	}
	return c.Session.Deallocate(st.Name)
}
