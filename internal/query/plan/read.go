package plan

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"hyades/internal/base/schema"
	"hyades/internal/query/parse"
)

// Query is a bound query. It is immutable, and depends on no table's rows or placement.
type Query struct {
	sql    parse.Template
	tables []*schema.Table
	// uses is nil when even the scans are unknown.
	uses map[schema.RelationID]*use
	// root is the tree, unless unknown names what kept it from being read.
	root    branch
	unknown string
	types   types
	last    column
	// volatile says that some function in the tree is.
	volatile bool
}

// Read reads what EXPLAIN (SQL) printed for a query. What it cannot read is
// no error: such a query gathers its tables.
func Read(original parse.Template, tables []*schema.Table, exported string, functions Functions) *Query {
	tokens, err := lex(exported)
	if err != nil {
		return Glance(original, tables, err.Error())
	}
	q := &Query{sql: original, tables: tables, types: types{}}
	r := &reader{Query: q, functions: functions}
	if reason := attempt(func() { q.uses = r.findUses(tokens) }); reason != "" {
		return Glance(original, tables, reason)
	}
	q.unknown = attempt(func() { q.root = r.query(tokens, nil) })
	if q.unknown == "" {
		r.refineUses()
	}
	return q
}

// unknownShape is the panic by which reading and splitting give up.
type unknownShape string

func giveUp(format string, args ...any) { panic(unknownShape(fmt.Sprintf(format, args...))) }

// attempt runs work, and returns the reason if it gave up. The reader expects the
// exporter's forms, so text that is shorter than one is an unknown shape too.
func attempt(work func()) (reason string) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case unknownShape:
			reason = string(p)
		case runtime.Error:
			reason = "a form that the planner does not know"
		default:
			panic(p)
		}
	}()
	work()
	return ""
}

type reader struct {
	*Query
	functions Functions
	scans     []*scan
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
		giveUp("a kind of subquery")
	}
	operator = e[start:last].String()
	if !slices.Contains([]string{"UNION", "INTERSECT", "EXCEPT"}, strings.TrimSuffix(operator, " ALL")) {
		giveUp("a kind of set operation")
	}
	return e[:start], operator, e[last:]
}

func (r *reader) combine(operator string, left, right branch) branch {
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
		if len(e) < 5 || !e[1].isParens() || !e[2].is("AS") {
			giveUp("a kind of WITH")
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
