// Package plan decides where the parts of a query run. It is pure: it runs nothing,
// and knows nothing of the network, of snapshots or of PostgreSQL's SQL.
//
// It learns of a query in two ways. Analyze reads the binder's tree for the columns
// that are used and the constants that they are compared with, which is enough to prune
// zones and to choose an index. Read takes the SQL that the engine exports for the query
// once it has decorrelated it, and makes relational operators of it. Split then cuts
// those into fragments of SQL, with an exchange of rows between each two. The node that
// runs the last fragment, and so produces the result, is the query's home node.
//
// A shape that cannot be read or split is Unsupported, and gets the plan of Gathering.
package plan

import (
	"strconv"

	"hyades/internal/base/schema"
	"hyades/internal/query/sqltext"
)

// Distribution says which of a query's nodes have a relation's rows.
type Distribution int

const (
	// Replicated: each node has all of the rows, and the same rows.
	Replicated Distribution = iota
	// Singleton: the rows are on the one node that produces the result.
	Singleton
	// Partitioned: each row is on exactly one node.
	Partitioned
)

// Move is the kind of exchange that a fragment's rows go through. Peers send it as a number.
type Move int

const (
	// Result: to the client.
	Result Move = iota
	// Gather: to the home node.
	Gather
	// Broadcast: to every node.
	Broadcast
	// Shuffle: each to the node that its key picks.
	Shuffle
	// Materialize: nowhere. They are stored in place, for several fragments to read.
	Materialize
)

// Env is what a split depends on besides the query.
type Env struct {
	// Nodes is the number of nodes that take part.
	Nodes  int
	Tables map[schema.RelationID]Source
}

// Source describes a table as one query finds it.
type Source struct {
	Distribution Distribution
	Rows         int64
	// Distinct estimates the number of values in some of the columns.
	Distinct map[schema.ColumnID]int64
}

// Plan is a query in fragments.
type Plan struct {
	// Fragments lists inputs before their readers. The last gives the result.
	Fragments []*Fragment
	// Fallback is why the query was not split, when its tables are simply gathered. Otherwise it is nil.
	Fallback *Unsupported
	// ByZone says that the result is the first fragment's rows as they are, and
	// that the fragment may run on any share of the zones at a time.
	ByZone bool
	// Scanned estimates the rows of partitioned tables that pass the scans' filters.
	Scanned float64
	// Cost estimates the work of moving rows, for comparing plans.
	Cost float64
}

// Root returns the fragment that gives the result.
func (p *Plan) Root() *Fragment { return p.Fragments[len(p.Fragments)-1] }

// Fragment is a query that runs on the home node, or on every node at once.
type Fragment struct {
	ID int
	// SQL has placeholders for Tables and Inputs. A table may lack columns that SQL does not read.
	SQL    sqltext.Text
	Tables []*schema.Table
	Inputs []*Fragment
	AtHome bool
	Move   Move
	// Keys counts the trailing columns that route a shuffled row and are then
	// dropped. With a Layout they are a key of that placement; without, one hash.
	Keys   int
	Layout *schema.Layout

	// Steps says what SQL does, in the user's names.
	Steps []string
	// Raw lists the partitioned tables whose rows leave this fragment unaggregated.
	Raw []*schema.Table
	// Rows estimates the output of all nodes together.
	Rows float64
}

// Placeholder names the placeholder by which other fragments read this one's rows.
func (f *Fragment) Placeholder() string { return "f" + strconv.Itoa(f.ID) }

// Functions classifies the engine's functions by name.
type Functions struct {
	aggregate, volatile map[string]bool
}

// Add records a row of FunctionsSQL.
func (f *Functions) Add(name, kind string) {
	if f.aggregate == nil {
		f.aggregate = map[string]bool{}
		f.volatile = map[string]bool{}
	}
	if kind == "aggregate" {
		f.aggregate[name] = true
	} else {
		f.volatile[name] = true
	}
}

// FunctionsSQL lists the name and the type of each aggregate and each volatile
// function. The engine calls error volatile only to keep it from being moved.
const FunctionsSQL = "SELECT DISTINCT function_name, function_type FROM duckdb_functions() " +
	"WHERE function_type = 'aggregate' OR function_type = 'scalar' AND stability <> 'CONSISTENT' AND function_name <> 'error'"

// ExportSetup prepares an engine to export plans. Its tables are empty, so
// every optimizer that trusts their statistics must be off. The later ones
// rewrite for a single machine, and hide shapes that split well.
const ExportSetup = "SET disabled_optimizers = 'statistics_propagation, compressed_materialization, " +
	"late_materialization, row_group_pruner, join_filter_pushdown, partial_aggregate_pushdown, common_subplan, " +
	"join_order, build_side_probe_side, distinct_aggregate_rewrite, grouping_sets, window_self_join, " +
	"top_n_window_elimination, in_clause, aggregate_reuse, partitioned_execution'"

// StoredColumn is a column of the relation that fills a table's placeholder.
type StoredColumn struct {
	// ID is 0 for a hidden column.
	ID         schema.ColumnID
	Name, Type string
}

// StoredColumns lists a table's columns in the order in which the exporting
// engine must declare them, in a table named after the placeholder.
func StoredColumns(t *schema.Table) []StoredColumn {
	list := make([]StoredColumn, 0, len(t.Columns)+3)
	for _, c := range t.Columns {
		list = append(list, StoredColumn{c.ID, c.ID.Physical(), c.Type.Physical()})
	}
	if t.ID < 0 {
		return list
	}
	return append(list,
		StoredColumn{Name: schema.ZoneColumn, Type: "INTEGER"},
		StoredColumn{Name: schema.CommitColumn, Type: "BIGINT"},
		StoredColumn{Name: schema.OrdinalColumn, Type: "BIGINT"})
}
