package plan

import (
	"maps"
	"slices"
	"strings"

	"hyades/internal/base/schema"
	"hyades/internal/query/sqltext"
	"hyades/internal/query/tree"
)

// Statement is a query as the binder left it.
type Statement struct {
	// Tree is nil if the statement was not printed from one.
	Tree tree.Relation
	Args []*tree.Constant
	// SQL has a placeholder for each use of one of Tables or Args.
	SQL    sqltext.Text
	Tables []*schema.Table
}

// Query is what is known of a statement. It is immutable, and depends on no table's rows or placement.
type Query struct {
	sql    sqltext.Text
	tables []*schema.Table
	// uses is nil when even the scans are unknown.
	uses map[schema.RelationID]*use
	// root has the operators, unless unsupported says what kept them from being read.
	root        branch
	unsupported *Unsupported
	types       types
	// last is the highest column.
	last column
	// volatile says that an operator calls a volatile function.
	volatile bool
}

// Read reads what EXPLAIN (SQL) printed for a statement. What it cannot read is
// no error: such a query gathers its tables.
func Read(st Statement, exported string, functions Functions) *Query {
	r := &reader{Query: newQuery(st), functions: functions}
	if shape := r.read(exported); shape != nil {
		return Unexported(st, shape)
	}
	return r.Query
}

func newQuery(st Statement) *Query { return &Query{sql: st.SQL, tables: st.Tables, types: types{}} }

// Unexported returns a query that gathers its tables, for a statement whose plan the engine did not give.
func Unexported(st Statement, reason *Unsupported) *Query {
	q := Analyze(st)
	q.unsupported = reason
	return q
}

// reader turns exported SQL into operators. It checks each form that it relies on,
// since another version of the engine may print another.
type reader struct {
	*Query
	functions Functions
	scans     []*scan
	// joinColumns are those that the conditions of joins read.
	joinColumns []column
	// params is 0 unless the export is of GenericSQL. unmatchedStandIns counts the strings of stand-ins that were not found whole.
	params, unmatchedStandIns int
}

// read fills in the query, unless it returns a shape that hides even the scans.
func (r *reader) read(exported string) *Unsupported {
	tokens, err := lex(exported)
	if err != nil {
		return &Unsupported{err.Error()}
	}
	if shape := catchUnsupported(func() { r.uses = r.findUses(tokens) }); shape != nil {
		return shape
	}
	r.unsupported = catchUnsupported(func() { r.root = r.query(tokens, nil) })
	if r.unsupported == nil {
		r.refineUses()
	}
	return nil
}

// ctes maps the name of each CTE in scope to a maker of references to it.
type ctes map[string]func(width int) branch

func (r *reader) newColumns(n int) []column {
	cols := make([]column, n)
	for i := range cols {
		r.last++
		cols[i] = r.last
	}
	return cols
}

// copyColumns returns new columns of the same types.
func (r *reader) copyColumns(from []column) []column {
	cols := r.newColumns(len(from))
	for i, c := range cols {
		r.types[c] = r.types[from[i]]
	}
	return cols
}

func (e expr) isQuery() bool {
	if len(e) > 0 && e[0].isParens() {
		rest := e[1:]
		return e[0].kids.isQuery() &&
			(len(rest) == 0 || rest.startsWith("UNION") || rest.startsWith("EXCEPT") || rest.startsWith("INTERSECT"))
	}
	return e.startsWith("SELECT") || e.startsWith("WITH") || e.startsWith("VALUES")
}

func (r *reader) query(e expr, named ctes) branch {
	switch {
	case e.startsWith("WITH"):
		return r.with(e[1:], named)
	case e.startsWith("SELECT"):
		return r.selection(e[1:], named)
	case e.startsWith("VALUES"):
		rows := e[1:].split(",")
		if len(rows) == 0 || len(rows[0]) == 0 {
			unsupported("a form of VALUES")
		}
		cols := r.newColumns(len(rows[0][0].kids.split(",")))
		item := expr{{kind: groupToken, text: "(", kids: r.resolve(e, nil)}}
		return branch{&generator{item: item, cols: cols, rows: float64(len(rows))}, cols}
	case len(e) == 1 && e[0].isParens():
		return r.query(e[0].kids, named)
	}
	left, operator, right := setOperands(e)
	return r.combine(operator, r.query(left, named), r.query(right, named))
}

// setOperands takes (a) UNION ALL (b) apart at its last operator.
func setOperands(e expr) (left expr, operator string, right expr) {
	last := len(e) - 1
	start := last
	for start > 0 && e[start-1].kind == wordToken {
		start--
	}
	if start <= 0 || !e[last].isParens() {
		unsupported("a kind of subquery")
	}
	operator = e[start:last].String()
	if !slices.Contains([]string{"UNION", "INTERSECT", "EXCEPT"}, strings.TrimSuffix(operator, " ALL")) {
		unsupported("a kind of set operation")
	}
	return e[:start], operator, e[last:]
}

func (r *reader) combine(operator string, left, right branch) branch {
	if len(left.cols) != len(right.cols) {
		unsupported("a kind of set operation")
	}
	op := &setOp{operator: operator, branches: []branch{left, right}, cols: r.copyColumns(left.cols)}
	if operator == "UNION" {
		op.operator = "UNION ALL"
		return branch{&aggregate{in: op, keys: op.cols}, op.cols}
	}
	if inner, ok := left.node.(*setOp); ok && operator == "UNION ALL" && inner.operator == operator && slices.Equal(inner.cols, left.cols) {
		op.branches = append(slices.Clip(inner.branches), right)
	}
	return branch{op, op.cols}
}

// with reads name(columns) AS [NOT] [MATERIALIZED] (body), ... and the query after them.
func (r *reader) with(e expr, outer ctes) branch {
	named := ctes{}
	maps.Copy(named, outer)
	recursive := e.startsWith("RECURSIVE")
	if recursive {
		e = e[1:]
	}
	for {
		if len(e) < 5 || !e[1].isParens() || !e[2].is("AS") || !slices.ContainsFunc(e[2:], token.isParens) {
			unsupported("a kind of WITH")
		}
		name := e[0].name()
		e = e[slices.IndexFunc(e[2:], token.isParens)+2:]
		c := &cte{}
		if recursive && e[0].kids.has(func(t token) bool { return t.isName() && t.name() == name }) {
			c.body = r.recursion(name, e[0].kids, named)
		} else {
			c.body = r.query(e[0].kids, named)
		}
		named[name] = func(int) branch {
			cols := r.copyColumns(c.body.cols)
			return branch{&cteRef{c, cols}, cols}
		}
		e = e[1:]
		if !e.startsWith(",") {
			return r.query(e, named)
		}
		e = e[1:]
	}
}

func (r *reader) recursion(name string, body expr, outer ctes) branch {
	anchor, operator, step := setOperands(body)
	n := &recursion{name: "round" + r.newColumns(1)[0].String(), operator: operator, anchor: r.query(anchor, outer)}
	named := maps.Clone(outer)
	named[name] = func(width int) branch {
		cols := r.newColumns(width)
		return branch{&roundRef{n.name, cols}, cols}
	}
	n.step = r.query(step, named)
	n.cols = r.copyColumns(n.anchor.cols)
	return branch{n, n.cols}
}
