package exec

import (
	"slices"

	"hyades/internal/query/tree"
	"hyades/internal/replica"
	"hyades/internal/storage/duckdb"
)

// statement returns a task's query for the engine, given the FROM item of each scan.
func (t *admittedTask) statement(from func(scan int) string, into string) duckdb.Statement {
	for i, scan := range t.Scans {
		relation := from(i)
		if only := t.Only[scan.Table.ID]; only != "" {
			relation = "(SELECT * FROM " + relation + " AS t WHERE " + only + ")"
		}
		t.relations[scan.Table.ID.Placeholder()] = relation
	}
	relation := func(name string) string { return t.relations[name] }
	s := duckdb.Statement{SQL: tree.WithConstants(t.SQL, t.args).Fill(relation), TimeZone: t.TimeZone, Into: into}
	if into == "" && t.SQL.HasParams() && t.recurs() && len(s.SQL) <= duckdb.MaxParameterized {
		text, values := tree.WithEngineParams(t.SQL, t.args)
		s.Parameterized = duckdb.Parameterized{SQL: text.Fill(relation), Values: values}
	}
	return s
}

// recurs reports whether a task's SQL is likely to come again, but for its parameters. Receive
// buffers, a transaction's rows and the rows that an index found differ at each execution.
func (t task) recurs() bool {
	return t.reused && len(t.Inputs) == 0 && len(t.Only) == 0 && len(t.gathered) == 0 &&
		!slices.ContainsFunc(t.Scans, func(s replica.Scan) bool { return s.Overlay != nil })
}

// forPeer returns a task in the form in which it can be sent.
func (t task) forPeer() task {
	t.SQL = tree.WithConstants(t.SQL, t.args)
	return t
}
