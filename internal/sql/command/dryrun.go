package command

import (
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/sqlerr"
	"hyades/internal/query/bind"
	"hyades/internal/query/parse"
	"hyades/internal/sql/stmt"
)

// measureIfHarmless is an option of EXPLAIN that no text can spell: ANALYZE, unless running the statement could change something.
var measureIfHarmless = pg_query.MakeSimpleDefElemNode("analyze", pg_query.MakeStrNode("off"), -1)

// DryRun returns a statement that gives the plan of the only one of some, and changes nothing. An EXPLAIN that is there already is replaced.
func DryRun(table stmt.Table, statements []parse.Statement) (parse.Statement, error) {
	if len(statements) != 1 {
		return parse.Statement{}, sqlerr.New(sqlerr.SyntaxError, "a plan is of one statement, and the text has %d", len(statements)).WithHint("Select the one to plan.")
	}
	st := statements[0]
	if st.Own != nil {
		return st, sqlerr.Unsupported("a plan of %s", table.Tag(st))
	}
	query := st.Node
	if explain := query.GetExplainStmt(); explain != nil {
		query = explain.Query
	} else {
		st.Text = "EXPLAIN " + st.Text
	}
	st.Node = &pg_query.Node{Node: &pg_query.Node_ExplainStmt{ExplainStmt: &pg_query.ExplainStmt{Query: query, Options: []*pg_query.Node{measureIfHarmless}}}}
	return st, nil
}

// measuresDryRun reports whether an EXPLAIN from DryRun may run its query. Every function with an effect, such as nextval, is volatile.
func measuresDryRun(st *pg_query.ExplainStmt, q *bind.Query) bool {
	return slices.Contains(st.Options, measureIfHarmless) && ReturnsRows(st.Query) && !q.Volatile
}
