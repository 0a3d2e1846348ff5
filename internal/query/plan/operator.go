package plan

import "hyades/internal/base/schema"

// node is a relational operator. Its methods are the cases of the splitter.
type node interface {
	split(*splitter) rel
}

// branch is a node with its output columns in order.
type branch struct {
	node
	cols []column
}

// def gives a column its value.
type def struct {
	column column
	expr   expr
}

func (d def) sql() expr { return format("%s AS %s", d.expr, d.column) }

// scan reads a table. Its columns are parallel to StoredColumns.
type scan struct {
	table *schema.Table
	cols  []column
	// conds are those of the filters directly above, on nothing but cols.
	conds []expr
}

// generator is VALUES or a table function. With an input, it runs for each of that input's rows.
type generator struct {
	in   node
	item expr
	cols []column
	rows float64
}

type filter struct {
	in    node
	conds []expr
}

// project adds columns to those of its input.
type project struct {
	in   node
	defs []def
}

// window adds window functions that share one partitioning.
type window struct {
	in        node
	defs      []def
	partition []expr
}

// aggregate groups its input. Each of its defs is a single call.
type aggregate struct {
	in   node
	keys []column
	// sets is the whole GROUP BY clause when it has grouping sets.
	sets expr
	defs []def
}

// joinKind is the SQL that joins two relations.
type joinKind string

const (
	innerJoin joinKind = "JOIN"
	leftJoin  joinKind = "LEFT JOIN"
	fullJoin  joinKind = "FULL JOIN"
	semiJoin  joinKind = "SEMI JOIN"
	antiJoin  joinKind = "ANTI JOIN"
	// markJoin adds to each left row the three-valued answer of IN or EXISTS.
	markJoin joinKind = "JOIN BY (TYPE MARK)"
	// singleJoin is a left join that fails on a second match.
	singleJoin joinKind = "JOIN BY (TYPE SINGLE)"
)

// markerName is how SQL reads the answer of a mark join.
const markerName = "__mark_join_marker"

type join struct {
	kind        joinKind
	left, right node
	conds       []expr
	marker      column
}

// order sorts its input, or cuts it, or both.
type order struct {
	in node
	// by holds columns with their directions.
	by []expr
	// limit is negative when there is none.
	limit, offset int64
}

// firstOfEach is DISTINCT ON.
type firstOfEach struct {
	in   node
	keys []column
	by   []expr
}

// setOp is UNION ALL of any number of branches, or INTERSECT or EXCEPT of two.
type setOp struct {
	operator string
	branches []branch
	cols     []column
}

// cte is a subquery that is evaluated once, however many refs read it.
type cte struct {
	body branch
}

type cteRef struct {
	cte  *cte
	cols []column
}

// recursion is a recursive CTE, whose step reads the previous round by a roundRef.
type recursion struct {
	name         string
	operator     string
	anchor, step branch
	cols         []column
}

type roundRef struct {
	name string
	cols []column
}
