package stream

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"hyades/internal/base/batch"
	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
	"hyades/internal/base/sqlerr"
	"hyades/internal/feature/stream/window"
	"hyades/internal/format/pgvalue"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/query/tree"
	"hyades/internal/sql/ddl"
)

// Limits on one engine.
const (
	maxCalls  = 1000
	maxWindow = 10_000_000
)

// program is an engine's query, taken apart. Each call of a state function becomes a column
// beside the input's, so that all the rest is ordinary expressions over one row.
type program struct {
	row   *schema.Table
	calls []call
	// metrics are the keys and then the select list, and filter the WHERE clause.
	metrics []*pg.Node
	fields  []schema.Field
	filter  tree.Scalar

	env *bind.Env
	// depth is that of the deepest call in the expression being read.
	depth int
}

// call is a use of a state function. It needs only the calls of a lesser depth.
type call struct {
	make   func() window.Function
	args   []tree.Scalar
	column schema.ColumnID
	depth  int
}

// compile reads a query over the rows of an engine's own stream.
func compile(ownStream *schema.Table, key []schema.ColumnID, query *pg.SelectStmt, env *bind.Env) (*program, error) {
	if !proto.Equal(query, &pg.SelectStmt{TargetList: query.TargetList, WhereClause: query.WhereClause, LimitOption: query.LimitOption, Op: pg.SetOperation_SETOP_NONE}) || query.TargetList == nil {
		return nil, sqlerr.New(sqlerr.SyntaxError, "an engine's query is SELECT, a list of metrics, and perhaps WHERE").WithHint("Name its input with ON, and its groups with the option key.")
	}
	p := &program{row: &schema.Table{Name: ownStream.Name, Columns: slices.Clone(ownStream.Columns)}, env: env}
	query = proto.CloneOf(query)
	var targets []*pg.Node
	for _, name := range ddl.ColumnNames(ownStream, key) {
		targets = append(targets, pg.MakeResTargetNodeWithVal(columnRef(name), -1))
	}
	for _, node := range append(targets, query.TargetList...) {
		target := node.GetResTarget()
		name := bind.ColumnName(target)
		v, err := p.expand(target.Val, nil)
		if err != nil {
			return nil, err
		}
		p.metrics = append(p.metrics, target.Val)
		p.fields = append(p.fields, schema.Field{Name: name, Type: v.Type})
	}
	if query.WhereClause == nil {
		return p, nil
	}
	if _, err := p.expand(query.WhereClause, nil); err != nil {
		return nil, err
	}
	condition, err := bind.ConditionOf(p.row, query.WhereClause, env)
	p.filter = condition.Node
	return p, err
}

// into returns what turns a row, with the values of its calls, into one of a table.
func (p *program) into(output *schema.Table) (projection, error) {
	result, columns := projection{where: p.filter}, output.Visible()
	if len(columns) != len(p.metrics) {
		names := lists.Map(p.fields, func(f schema.Field) string { return f.Name })
		return result, sqlerr.New(sqlerr.DatatypeMismatch, "the engine gives %d columns, and %s has %d", len(p.metrics), output.Name, len(columns)).
			WithDetail("It gives its key and then its metrics: %s.", strings.Join(names, ", "))
	}
	for i, node := range p.metrics {
		v, err := bind.ValueOf(p.row, node, &columns[i], p.env)
		if err != nil {
			return result, err
		}
		result.values = append(result.values, v.Node)
	}
	return result, nil
}

func columnRef(name string) *pg.Node {
	return pg.MakeColumnRefNode([]*pg.Node{pg.MakeStrNode(name)}, -1)
}

// expand replaces each call of a state function within a tree by its column, and translates what is left.
func (p *program) expand(root *pg.Node, into *schema.Column) (_ bind.Value, err error) {
	bind.EachNode(root, func(node *pg.Node) {
		f := node.GetFuncCall()
		if err != nil || len(f.GetFuncname()) != 1 {
			return
		}
		name := ddl.Names(f.Funcname)[0]
		if def, ok := window.Lookup(name); ok {
			var replacement *pg.Node
			replacement, err = p.call(name, def, f)
			if err == nil {
				node.Node = replacement.Node
			} else if e := sqlerr.From(err); e.Position == 0 {
				err = e.At(f.Location)
			}
		}
	})
	if err != nil {
		return bind.Value{}, err
	}
	return bind.ValueOf(p.row, root, into, p.env)
}

var float8 = schema.Of(schema.Float8)

// call returns the expression that stands for a call.
func (p *program) call(name string, def window.Definition, f *pg.FuncCall) (*pg.Node, error) {
	args := f.Args
	switch {
	case len(args) > def.MaxArgs || len(args) < def.MinArgs || f.Over != nil || f.AggDistinct || f.AggFilter != nil || f.AggOrder != nil:
		return nil, sqlerr.New(sqlerr.UndefinedFunction, "this state function is called as %s(%s)", name, def.Usage)
	case len(p.calls) == maxCalls:
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "an engine can have at most %d calls of state functions", maxCalls)
	}
	outer := p.depth
	p.depth = 0
	defer func() { p.depth = max(outer, p.depth) }()
	switch def.Form {
	case window.LastValue:
		return p.move(args[0], window.Fill)
	case window.Lag:
		if len(args) == 1 {
			return p.move(args[0], 1)
		}
		rows, err := count(args[1], "the distance of "+name, 0, maxWindow)
		if err != nil {
			return nil, err
		}
		return p.move(args[0], rows)
	case window.Delta:
		return p.withPrevious("$1 - $2", args[0])
	case window.Ratio:
		return p.withPrevious("$1::float8 / nullif($2::float8, 0)", args[0])
	}
	return p.aggregate(name, def, args)
}

// withPrevious returns an expression of a value, $1, and of that value in the row before, $2.
func (p *program) withPrevious(template string, x *pg.Node) (*pg.Node, error) {
	previous, err := p.move(x, 1)
	if err != nil {
		return nil, err
	}
	return substitute(template, x, previous)
}

func (p *program) aggregate(name string, def window.Definition, args []*pg.Node) (_ *pg.Node, err error) {
	var frame window.Frame
	var clock tree.Scalar
	operands, constants := args[:def.Values], args[def.Values:]
	switch {
	case def.Form == window.Timed:
		operands = args[1:2]
		clock, frame.Span, err = p.span(name, args[0], args[2])
	case len(constants) > 0:
		frame.Rows, err = count(constants[0], "the window of "+name, 1, maxWindow)
		if err == nil && len(constants) > 1 {
			frame.Least, err = count(constants[1], "the least number of values for "+name, 1, frame.Rows)
		}
	}
	c, gives := call{make: func() window.Function { return def.Aggregate.Over(frame) }}, float8
	if def.Form == window.Exponential {
		c.make = func() window.Function { return window.EMA(frame.Rows) }
	}
	for i := 0; err == nil && i < len(operands); i++ {
		var v bind.Value
		v, err = p.expand(operands[i], nil)
		switch {
		case def.Aggregate == window.Count:
			gives = schema.Of(schema.Int8)
		case err == nil && !pgvalue.IsNumber(v.Type):
			err = sqlerr.New(sqlerr.DatatypeMismatch, "%s takes a number, not type %s", name, v.Type)
		case err == nil:
			v, err = p.expand(operands[i], &schema.Column{Type: float8})
		}
		c.args = append(c.args, v.Node)
	}
	if clock != nil {
		c.args = append(c.args, clock)
	}
	return p.add(c, gives), err
}

func isInteger(t schema.Type) bool {
	return !t.Array && (t.Kind == schema.Int2 || t.Kind == schema.Int4 || t.Kind == schema.Int8)
}

// add gives a call its column.
func (p *program) add(c call, gives schema.Type) *pg.Node {
	p.depth++
	c.column, c.depth = schema.Appended.ID+1+schema.ColumnID(len(p.calls)), p.depth
	// It is longer than any name that a user can write.
	name := fmt.Sprintf("%064d", len(p.calls))
	p.calls = append(p.calls, c)
	p.row.Columns = append(p.row.Columns, schema.Column{ID: c.column, Name: name, Type: gives, Hidden: true})
	return columnRef(name)
}

// move carries a value of any type as one of three that hold it exactly.
func (p *program) move(x *pg.Node, rows int) (*pg.Node, error) {
	v, err := p.expand(x, nil)
	if err != nil {
		return nil, err
	}
	carrier := schema.Of(schema.Text)
	if isInteger(v.Type) {
		carrier = schema.Of(schema.Int8)
	} else if pgvalue.IsNumber(v.Type) && v.Type.Kind != schema.Numeric {
		carrier = float8
	}
	carried, err := bind.ValueOf(p.row, x, &schema.Column{Type: carrier}, p.env)
	if err != nil {
		return nil, err
	}
	column := p.add(call{args: []tree.Scalar{carried.Node}, make: func() window.Function { return window.Move(batch.StoredType(carrier), rows) }}, carrier)
	return substitute("$1::"+v.Type.String(), column)
}

var epochMicros = tree.Named("epoch_us")

// span returns a time as a BIGINT, and the length of a window in the same unit.
func (p *program) span(name string, t, length *pg.Node) (clock tree.Scalar, span int64, err error) {
	v, err := p.expand(t, nil)
	switch {
	case err != nil:
		return nil, 0, err
	case isInteger(v.Type):
		n, err := count(length, "the window of "+name, 1, 1<<62)
		return tree.CastTo(v.Node, tree.Bigint), int64(n), err
	case v.Type.Array || !slices.Contains([]schema.Kind{schema.Date, schema.Time, schema.Timestamp, schema.TimestampTZ}, v.Type.Kind):
		return nil, 0, sqlerr.New(sqlerr.DatatypeMismatch, "the first argument of %s must be a time or an integer, not type %s", name, v.Type)
	}
	written := cmp.Or(length.GetAConst(), length.GetTypeCast().GetArg().GetAConst()).GetSval().GetSval()
	d, err := ddl.Span(schema.Option{Value: written})
	if err != nil {
		return nil, 0, sqlerr.New(sqlerr.InvalidParameterValue, "the window of %s must be a constant interval without months, such as '5 minutes'", name)
	}
	return epochMicros.Call(tree.Bigint, v.Node), int64(d / time.Microsecond), nil
}

// count reads an argument that must be a whole number.
func count(node *pg.Node, what string, least, most int) (int, error) {
	text, _ := parse.DeparseExpression(node) // or else it is no number
	if n, err := strconv.Atoi(text); err == nil && least <= n && n <= most {
		return n, nil
	}
	return 0, sqlerr.New(sqlerr.InvalidParameterValue, "%s must be a whole number from %d to %d", what, least, most)
}

// substitute puts trees in place of a template's parameters.
func substitute(template string, args ...*pg.Node) (*pg.Node, error) {
	root, err := parse.ParseExpression(template)
	if err != nil {
		return nil, err
	}
	var params []*pg.Node
	bind.EachNode(root, func(node *pg.Node) {
		if node.GetParamRef() != nil {
			params = append(params, node)
		}
	})
	for _, param := range params {
		param.Node = args[param.GetParamRef().Number-1].Node
	}
	return root, nil
}

// widened returns rows with the columns of some calls added.
func widened(rows arrow.RecordBatch, calls []call, values []arrow.Array) arrow.RecordBatch {
	fields := rows.Schema().Fields()
	for i, c := range calls {
		fields = append(fields, arrow.Field{Name: c.column.Physical(), Type: values[i].DataType(), Nullable: true})
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), slices.Concat(rows.Columns(), values), rows.NumRows())
}
