// Package command runs PostgreSQL's statements, and the few that Hyades adds for tables and for the cluster. Each is an
// entry for the table of statements, and works through its stmt.Context. It leaves binding to bind, changes of definitions
// to ddl and changes of rows to dml, and knows nothing of the protocol or of any feature.
package command

import (
	"context"
	"slices"

	pg_query "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/sqlerr"
	"hyades/internal/sql/stmt"
)

// Statements returns the entries of all but the statements that act on the cluster.
func Statements() []stmt.Entry {
	return slices.Concat(rowStatements, transactionStatements, sessionStatements, definitionStatements, accessStatements)
}

// rowStatements read and write rows.
var rowStatements = []stmt.Entry{
	&stmt.Kind[*pg_query.SelectStmt]{When: hasInto, Tag: "CREATE TABLE AS", Metric: "select", Writes: true, Describe: describeQuery[*pg_query.SelectStmt], Run: selectInto},
	&stmt.Kind[*pg_query.SelectStmt]{Tag: "SELECT", Metric: "select", WithoutQuorum: true, Describe: describeQuery[*pg_query.SelectStmt], Run: query},
	&stmt.Kind[*pg_query.InsertStmt]{Tag: "INSERT", Metric: "insert", Writes: true, Describe: describeQuery[*pg_query.InsertStmt], Run: insert},
	&stmt.Kind[*pg_query.UpdateStmt]{Tag: "UPDATE", Metric: "update", Writes: true, Describe: describeQuery[*pg_query.UpdateStmt], Run: update},
	&stmt.Kind[*pg_query.DeleteStmt]{Tag: "DELETE", Metric: "delete", Writes: true, Describe: describeQuery[*pg_query.DeleteStmt], Run: deleteRows},
	&stmt.Kind[*pg_query.CreateTableAsStmt]{When: createsTable, Tag: "CREATE TABLE AS", Writes: true, Describe: describeQuery[*pg_query.CreateTableAsStmt], Run: createTableAs},
	stmt.Unsupported[*pg_query.CreateTableAsStmt](),
	&stmt.Kind[*pg_query.CopyStmt]{Tag: "COPY", Metric: "copy", Show: showCopy, WithoutQuorum: true, Run: copyRows},
	&stmt.Kind[*pg_query.ExplainStmt]{Tag: "EXPLAIN", WithoutQuorum: true, Describe: describeExplain, Run: explain},
}

// sessionStatements work on the state of the session.
var sessionStatements = []stmt.Entry{
	&stmt.Kind[*pg_query.VariableSetStmt]{When: isReset, Tag: "RESET", Do: set},
	&stmt.Kind[*pg_query.VariableSetStmt]{Tag: "SET", Show: func(st *pg_query.VariableSetStmt, _ string) string { return "SET " + st.Name }, Do: set},
	&stmt.Kind[*pg_query.VariableShowStmt]{Tag: "SHOW", Describe: describeShow, Run: show},
	&stmt.Kind[*pg_query.DiscardStmt]{TagOf: discardTag, Do: discard},

	&stmt.Kind[*pg_query.PrepareStmt]{Tag: "PREPARE", Do: prepare},
	&stmt.Kind[*pg_query.ExecuteStmt]{
		Tag: "EXECUTE", Show: func(st *pg_query.ExecuteStmt, _ string) string { return "EXECUTE " + st.Name },
		WithoutQuorum: true, Describe: describeExecute, Run: execute,
	},
	&stmt.Kind[*pg_query.DeallocateStmt]{TagOf: deallocateTag, Do: deallocate},

	&stmt.Kind[*pg_query.DeclareCursorStmt]{Tag: "DECLARE CURSOR", WithoutQuorum: true, Describe: describeDeclare, Do: declare},
	&stmt.Kind[*pg_query.FetchStmt]{When: (*pg_query.FetchStmt).GetIsmove, Tag: "MOVE", Run: move},
	&stmt.Kind[*pg_query.FetchStmt]{Tag: "FETCH", Describe: describeFetch, Run: fetch},
	&stmt.Kind[*pg_query.ClosePortalStmt]{TagOf: closeTag, Do: closeCursor},

	// Pools send it. There is no LISTEN.
	&stmt.Kind[*pg_query.UnlistenStmt]{Tag: "UNLISTEN", Secret: true, Do: func(context.Context, *stmt.Context, *pg_query.UnlistenStmt) error { return nil }},
}

// withoutPosition drops the position of an error in text other than the client's current query.
func withoutPosition(err error) error {
	if err == nil || sqlerr.From(err).Position == 0 {
		return err
	}
	return sqlerr.From(err).At(-1)
}
