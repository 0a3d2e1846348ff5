package session

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/batch"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
)

// Describe returns the types of a statement's parameters and the columns of its
// result, if it has one. A declared type with no Kind is inferred.
func (s *Session) Describe(ctx context.Context, st parse.Statement, declared []schema.Type) (params []schema.Type, fields []schema.Field, err error) {
	err = Guard(func() error {
		if err = s.checkNotFailed(st); err != nil {
			return err
		}
		if own, acknowledges := st.Own.(*parse.Acknowledge); acknowledges && own.Param > 0 {
			declared = inferParam(declared, own.Param, schema.Of(schema.Int8))
		}
		if own, subscribes := st.Own.(*parse.Subscribe); subscribes && own.Copy == nil {
			fields, _, err = s.manager.subscriber(ctx, Statement{s.newCall(nil, nil, false), own.Command()}, own, true)
		} else {
			params, fields, err = s.describe(ctx, st.Node, declared)
		}
		return err
	})
	if err != nil {
		return nil, nil, s.countError(ctx, err)
	}
	return params, fields, nil
}

// inferParam gives $n a type, unless the client has declared one.
func inferParam(declared []schema.Type, n int, t schema.Type) []schema.Type {
	params := make([]schema.Type, max(n, len(declared)))
	copy(params, declared)
	if params[n-1].Kind == "" {
		params[n-1] = t
	}
	return params
}

func (s *Session) describe(ctx context.Context, node *pg_query.Node, declared []schema.Type) (params []schema.Type, fields []schema.Field, err error) {
	switch n := node.GetNode().(type) {
	case *pg_query.Node_SelectStmt, *pg_query.Node_InsertStmt, *pg_query.Node_UpdateStmt, *pg_query.Node_DeleteStmt, *pg_query.Node_CreateTableAsStmt:
		w, err := s.describeQuery(ctx, node, declared)
		switch {
		case err != nil:
			return nil, nil, err
		case w != nil:
			return w.Query.Params, w.Returning, nil
		}
	case *pg_query.Node_ExplainStmt:
		params, _, err = s.describe(ctx, n.ExplainStmt.Query, declared)
		return params, planFields, err
	case *pg_query.Node_DeclareCursorStmt:
		params, _, err = s.describe(ctx, n.DeclareCursorStmt.Query, declared)
		return params, nil, err
	case *pg_query.Node_FetchStmt:
		if !n.FetchStmt.Ismove {
			fields, _ = s.Cursor(n.FetchStmt.Portalname)
		}
	case *pg_query.Node_VariableShowStmt:
		result, err := s.show(n.VariableShowStmt.Name)
		if err != nil {
			return nil, nil, err
		}
		result.Rows.Close()
		fields = result.Fields
	case *pg_query.Node_ExecuteStmt:
		if p, ok := s.prepared[n.ExecuteStmt.Name]; ok {
			_, fields, err = s.describe(ctx, p.node, p.params)
		}
	}
	params = slices.Clone(declared)
	for i := range params {
		if params[i].Kind == "" {
			params[i] = schema.Of(schema.Text)
		}
	}
	return params, fields, elsewhere(err)
}

func (s *Session) describeQuery(ctx context.Context, node *pg_query.Node, declared []schema.Type) (*bind.Write, error) {
	c := s.newCall(nil, nil, false)
	for _, t := range declared {
		c.params = append(c.params, bind.Param{Type: t})
	}
	v, err := c.describingView(ctx)
	if err != nil {
		return nil, err
	}
	v.env.Describe = true
	return translate(node, v.env)
}

// Limits on the statements that a session keeps with PREPARE.
const (
	maxPrepared      = 1000
	maxPreparedBytes = 16 << 20
)

// prepared is a statement named by PREPARE. The protocol keeps its own.
type prepared struct {
	node   *pg_query.Node
	params []schema.Type
	bytes  int
	tokens int
	size   int64 // counted by Keep
}

func (c *call) prepare(ctx context.Context, st *pg_query.PrepareStmt, bytes, tokens int) (err error) {
	if _, exists := c.prepared[st.Name]; exists {
		return sqlerr.New(sqlerr.DuplicatePreparedStatement, "prepared statement %q already exists", st.Name)
	}
	total := bytes
	for _, p := range c.prepared {
		total += p.bytes
	}
	if len(c.prepared) >= maxPrepared || total > maxPreparedBytes {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a session can PREPARE at most %d statements, of %d MiB in all", maxPrepared, maxPreparedBytes>>20).
			WithHint("DEALLOCATE those that are no longer needed.")
	}
	if st.Query.GetMergeStmt() != nil {
		return sqlerr.Unsupported("MERGE")
	}
	params := make([]schema.Type, len(st.Argtypes))
	for i, name := range st.Argtypes {
		params[i], err = bind.ResolveType(name.GetTypeName())
		if err != nil {
			return err
		}
		params[i] = schema.Type{Kind: params[i].Kind, Array: params[i].Array} // a parameter has no modifiers
	}
	params, _, err = c.describe(ctx, st.Query, params)
	if err != nil {
		return err
	}
	if err := c.Keep(ctx, c.size); err != nil {
		return err
	}
	c.prepared[st.Name] = prepared{node: st.Query, params: params, bytes: bytes, tokens: tokens, size: c.size}
	return nil
}

func (c *call) executePrepared(ctx context.Context, st *pg_query.ExecuteStmt) (*Result, error) {
	p, ok := c.prepared[st.Name]
	if !ok {
		return nil, notPrepared(st.Name)
	}
	if len(st.Params) != len(p.params) {
		return nil, sqlerr.New(sqlerr.SyntaxError, "wrong number of parameters for prepared statement %q", st.Name).
			WithDetail("Expected %d parameters but got %d.", len(p.params), len(st.Params))
	}
	params, err := c.evaluate(ctx, st.Params, p.params)
	if err != nil {
		return nil, err
	}
	if err := c.needWork(ctx, workFor(int64(p.bytes)+paramWork(params), p.tokens)); err != nil {
		return nil, err
	}
	c.params, c.size = params, p.size+paramBytes(params)
	result, err := c.execute(ctx, parse.Statement{Node: p.node})
	return result, elsewhere(err)
}

// evaluate returns the values of EXECUTE's arguments, cast to the given types.
func (c *call) evaluate(ctx context.Context, args []*pg_query.Node, types []schema.Type) (params []bind.Param, err error) {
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
	result, err := c.query(ctx, selectOf(casts))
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

func (s *Session) deallocate(st *pg_query.DeallocateStmt) (*Result, error) {
	if st.Isall {
		s.deallocateAll()
		return tagged("DEALLOCATE ALL"), nil
	}
	if _, ok := s.prepared[st.Name]; !ok && !s.client.Deallocate(st.Name) {
		return nil, notPrepared(st.Name)
	}
	s.Forget(s.prepared[st.Name].size)
	delete(s.prepared, st.Name)
	return tagged("DEALLOCATE"), nil
}

func (s *Session) deallocateAll() {
	for _, p := range s.prepared {
		s.Forget(p.size)
	}
	clear(s.prepared)
	s.client.Deallocate("")
}

func notPrepared(name string) error {
	return sqlerr.New(sqlerr.InvalidSQLStatementName, "prepared statement %q does not exist", name)
}
