package tree

import (
	"fmt"
	"slices"
	"strings"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
)

// Relation is a node that gives rows.
//
// Its scalars read the columns of its input by name. In a Subquery, or on the right
// of a Join, they may also read those of an enclosing query.
//
// A column is qualified by the alias of the FROM item that it comes from, and one that
// Project, Aggregate or Window computes is not qualified. Alias qualifies them anew.
// Where the printer has to nest one SELECT in another it can keep only one qualifier,
// so a Join needs a Project over it before its rows are sorted or limited and then read again.
type Relation interface {
	Node
	// Columns returns the relation's columns, as an operator above it names them.
	Columns() []*Column
}

// Output is a column that a relation computes.
type Output struct {
	// Name is empty if nothing reads the column by name.
	Name  string
	Value Scalar
}

func outputColumns(outputs []Output) []*Column {
	return lists.Map(outputs, func(o Output) *Column { return &Column{Name: o.Name, Typ: o.Value.Type()} })
}

func outputNames(outputs []Output) string {
	return strings.Join(lists.Map(outputs, func(o Output) string { return o.Name }), ",")
}

func mapOutputs(m *mapper, outputs []Output) []Output {
	return mapEach(m, outputs, func(o Output) Output { return Output{o.Name, mapChild(m, o.Value)} })
}

// Field describes a column of rows that come from outside the tree.
type Field struct {
	Name string
	Type Type
}

func fieldColumns(alias string, fields []Field) []*Column {
	return lists.Map(fields, func(f Field) *Column { return &Column{Table: alias, Name: f.Name, Typ: f.Type} })
}

func fieldNames(fields []Field) string {
	return strings.Join(lists.Map(fields, func(f Field) string { return f.Name }), ", ")
}

// Scan reads a table at the statement's snapshot. It is printed as a placeholder, which the node
// that runs it may fill with more columns, in any order. So a result must have a Project over it.
type Scan struct {
	cache
	Table *schema.Table
	Alias string
}

// Columns implements Relation. The columns of a stored row's identity come last.
func (n *Scan) Columns() []*Column {
	columns := lists.Map(n.Table.Columns, func(c schema.Column) *Column { return StoredColumn(n.Alias, c) })
	if n.Table.ID < 0 {
		return columns
	}
	return append(columns, RowIdentity(n.Alias)...)
}

func (n *Scan) attributes() any { return [2]string{n.Table.ID.Placeholder(), n.Alias} }

func (n *Scan) mapChildren(*mapper) Node { return n }

// Input reads rows that the caller supplies when the query runs. Like a Scan, it is printed as a placeholder.
type Input struct {
	cache
	// Name is the placeholder's.
	Name, Alias string
	Fields      []Field
}

// Columns implements Relation.
func (n *Input) Columns() []*Column { return fieldColumns(n.Alias, n.Fields) }

func (n *Input) attributes() any { return [2]string{n.Name, n.Alias} }

func (n *Input) mapChildren(*mapper) Node { return n }

// OneRow has one row and no column. It is the input of a SELECT without FROM.
type OneRow struct{ cache }

// Columns implements Relation.
func (n *OneRow) Columns() []*Column { return nil }

func (n *OneRow) attributes() any { return nil }

func (n *OneRow) mapChildren(*mapper) Node { return n }

// Values lists at least one row.
type Values struct {
	cache
	Alias  string
	Fields []Field
	Rows   [][]Scalar
}

// Columns implements Relation.
func (n *Values) Columns() []*Column { return fieldColumns(n.Alias, n.Fields) }

func (n *Values) attributes() any { return [2]string{n.Alias, fieldNames(n.Fields)} }

func (n *Values) mapChildren(m *mapper) Node {
	rows := mapEach(m, n.Rows, func(row []Scalar) []Scalar { return mapList(m, row) })
	return &Values{Alias: n.Alias, Fields: n.Fields, Rows: rows}
}

// TableFunction gives the rows of one of the engine's table functions, such as unnest.
type TableFunction struct {
	cache
	Name string
	Args []Scalar
	// Ordinality says that the last of Fields numbers the rows, from 1.
	Ordinality bool
	Alias      string
	// Fields is empty, and Alias may be, if the columns keep the names that the function gives them.
	Fields []Field
}

// Columns implements Relation.
func (n *TableFunction) Columns() []*Column { return fieldColumns(n.Alias, n.Fields) }

func (n *TableFunction) attributes() any {
	return [4]any{n.Name, n.Ordinality, n.Alias, fieldNames(n.Fields)}
}

func (n *TableFunction) mapChildren(m *mapper) Node {
	return &TableFunction{Name: n.Name, Args: mapList(m, n.Args), Ordinality: n.Ordinality, Alias: n.Alias, Fields: n.Fields}
}

// Alias makes a FROM item of a query.
type Alias struct {
	cache
	Input Relation
	Name  string
	// Lateral says that Input may read the items to its left.
	Lateral bool
}

// Columns implements Relation.
func (n *Alias) Columns() []*Column {
	return lists.Map(n.Input.Columns(), func(c *Column) *Column { return &Column{Table: n.Name, Name: c.Name, Typ: c.Typ} })
}

func (n *Alias) attributes() any { return [2]any{n.Name, n.Lateral} }

func (n *Alias) mapChildren(m *mapper) Node {
	return &Alias{Input: mapChild(m, n.Input), Name: n.Name, Lateral: n.Lateral}
}

// JoinKind is a kind of join, as SQL spells it.
type JoinKind string

// A semi-join keeps each left row that has a match, and an anti-join each that has none.
const (
	CrossJoin JoinKind = "CROSS JOIN"
	InnerJoin JoinKind = "JOIN"
	LeftJoin  JoinKind = "LEFT JOIN"
	RightJoin JoinKind = "RIGHT JOIN"
	FullJoin  JoinKind = "FULL JOIN"
	SemiJoin  JoinKind = "SEMI JOIN"
	AntiJoin  JoinKind = "ANTI JOIN"
)

// Join pairs the rows of two relations.
type Join struct {
	cache
	Kind        JoinKind
	Left, Right Relation
	// On is nil for a CrossJoin, and for no other.
	On Scalar
}

// Columns implements Relation.
func (n *Join) Columns() []*Column {
	if n.Kind == SemiJoin || n.Kind == AntiJoin {
		return n.Left.Columns()
	}
	return slices.Concat(n.Left.Columns(), n.Right.Columns())
}

func (n *Join) attributes() any { return n.Kind }

func (n *Join) mapChildren(m *mapper) Node {
	return &Join{Kind: n.Kind, Left: mapChild(m, n.Left), Right: mapChild(m, n.Right), On: mapChild(m, n.On)}
}

// Filter keeps the rows for which a condition is true.
type Filter struct {
	cache
	Input     Relation
	Condition Scalar
}

// Columns implements Relation.
func (n *Filter) Columns() []*Column { return n.Input.Columns() }

func (n *Filter) attributes() any { return nil }

func (n *Filter) mapChildren(m *mapper) Node {
	return &Filter{Input: mapChild(m, n.Input), Condition: mapChild(m, n.Condition)}
}

// Project computes new columns from each row. If they call unnest, a row becomes one for each element of the longest list.
type Project struct {
	cache
	Input   Relation
	Outputs []Output
}

// Columns implements Relation.
func (n *Project) Columns() []*Column { return outputColumns(n.Outputs) }

func (n *Project) attributes() any { return outputNames(n.Outputs) }

func (n *Project) mapChildren(m *mapper) Node {
	return &Project{Input: mapChild(m, n.Input), Outputs: mapOutputs(m, n.Outputs)}
}

// Aggregate gives one row for each group. With no keys it gives exactly one row.
type Aggregate struct {
	cache
	Input Relation
	Keys  []Output
	// Sets are grouping sets, as indexes into Keys. Nil means one set of all the keys.
	Sets [][]int
	// Calls are AggregateCalls, or expressions over those. No other relation may hold one.
	Calls []Output
}

// Columns implements Relation.
func (n *Aggregate) Columns() []*Column { return outputColumns(n.outputs()) }

func (n *Aggregate) outputs() []Output { return slices.Concat(n.Keys, n.Calls) }

func (n *Aggregate) attributes() any { return [2]string{outputNames(n.outputs()), fmt.Sprint(n.Sets)} }

func (n *Aggregate) mapChildren(m *mapper) Node {
	return &Aggregate{Input: mapChild(m, n.Input), Keys: mapOutputs(m, n.Keys), Sets: n.Sets, Calls: mapOutputs(m, n.Calls)}
}

// Window adds to each row the results of some window functions.
type Window struct {
	cache
	Input Relation
	// Calls are WindowCalls. No other relation may hold one.
	Calls []Output
}

// Columns implements Relation.
func (n *Window) Columns() []*Column { return slices.Concat(n.Input.Columns(), outputColumns(n.Calls)) }

func (n *Window) attributes() any { return outputNames(n.Calls) }

func (n *Window) mapChildren(m *mapper) Node {
	return &Window{Input: mapChild(m, n.Input), Calls: mapOutputs(m, n.Calls)}
}

// Sort orders rows.
type Sort struct {
	cache
	Input Relation
	Keys  []SortKey
}

// Columns implements Relation.
func (n *Sort) Columns() []*Column { return n.Input.Columns() }

func (n *Sort) attributes() any { return directions(n.Keys) }

func (n *Sort) mapChildren(m *mapper) Node {
	return &Sort{Input: mapChild(m, n.Input), Keys: mapSortKeys(m, n.Keys)}
}

// Distinct keeps one of each group of equal rows. Over a Sort it keeps the first, and their order.
type Distinct struct {
	cache
	Input Relation
	// On is what rows are compared by. Nil means all of their columns.
	On []Scalar
}

// Columns implements Relation.
func (n *Distinct) Columns() []*Column { return n.Input.Columns() }

func (n *Distinct) attributes() any { return nil }

func (n *Distinct) mapChildren(m *mapper) Node {
	return &Distinct{Input: mapChild(m, n.Input), On: mapList(m, n.On)}
}

// Limit skips Offset rows, and keeps at most Count. Either may be nil, and neither reads Input.
type Limit struct {
	cache
	Input         Relation
	Count, Offset Scalar
}

// Columns implements Relation.
func (n *Limit) Columns() []*Column { return n.Input.Columns() }

func (n *Limit) attributes() any { return nil }

func (n *Limit) mapChildren(m *mapper) Node {
	return &Limit{Input: mapChild(m, n.Input), Count: mapChild(m, n.Count), Offset: mapChild(m, n.Offset)}
}

// Barrier passes its input on. No optimizer, the engine's or ours, may move an expression across it.
type Barrier struct {
	cache
	Input Relation
}

// Columns implements Relation.
func (n *Barrier) Columns() []*Column { return n.Input.Columns() }

func (n *Barrier) attributes() any { return nil }

func (n *Barrier) mapChildren(m *mapper) Node { return &Barrier{Input: mapChild(m, n.Input)} }

// SetKind is a set operator, as SQL spells it.
type SetKind string

// The set operators.
const (
	Union     SetKind = "UNION"
	Intersect SetKind = "INTERSECT"
	Except    SetKind = "EXCEPT"
)

// SetOperation combines two relations whose columns have the same types, by position.
type SetOperation struct {
	cache
	Kind SetKind
	// All keeps equal rows apart.
	All         bool
	Left, Right Relation
}

// Columns implements Relation.
func (n *SetOperation) Columns() []*Column {
	return lists.Map(n.Left.Columns(), func(c *Column) *Column { return &Column{Name: c.Name, Typ: c.Typ} })
}

func (n *SetOperation) attributes() any { return [2]any{n.Kind, n.All} }

func (n *SetOperation) mapChildren(m *mapper) Node {
	return &SetOperation{Kind: n.Kind, All: n.All, Left: mapChild(m, n.Left), Right: mapChild(m, n.Right)}
}

// With names some queries for Input, and for the later ones among them, to read by CTEScan.
type With struct {
	cache
	CTEs  []CTE
	Input Relation
}

// CTE is a query that With names.
type CTE struct {
	Name  string
	Query Relation
	// Recursive says that Query is a Union, perhaps under a With, whose right side reads the previous round by Name.
	Recursive bool
	// Materialized says that Query must be evaluated once, however often it is read.
	Materialized bool
}

// Columns implements Relation.
func (n *With) Columns() []*Column { return n.Input.Columns() }

func (n *With) attributes() any {
	return strings.Join(lists.Map(n.CTEs, func(c CTE) string { return fmt.Sprintln(c.Name, c.Recursive, c.Materialized) }), "")
}

func (n *With) mapChildren(m *mapper) Node {
	ctes := mapEach(m, n.CTEs, func(c CTE) CTE {
		c.Query = mapChild(m, c.Query)
		return c
	})
	return &With{CTEs: ctes, Input: mapChild(m, n.Input)}
}

// CTEScan reads the CTE of the nearest enclosing With that has one of its name.
type CTEScan struct {
	cache
	Name, Alias string
	Fields      []Field
}

// Columns implements Relation.
func (n *CTEScan) Columns() []*Column { return fieldColumns(n.Alias, n.Fields) }

func (n *CTEScan) attributes() any { return [2]string{n.Name, n.Alias} }

func (n *CTEScan) mapChildren(*mapper) Node { return n }

// ModifyKind says what a Modify does with each row of its input.
type ModifyKind int

// An input row has the identity of a row to delete, or the values of one to insert, or for an update both.
// An upsert's identity is NULL where it inserts.
const (
	Insert ModifyKind = iota
	Delete
	Update
	Upsert
)

// Modify is the root of a statement that changes a table. The engine only computes
// the rows, which the caller adds to a write set, so it is printed as its input is.
type Modify struct {
	cache
	Kind  ModifyKind
	Table *schema.Table
	Input Relation
}

// Columns implements Relation.
func (n *Modify) Columns() []*Column { return n.Input.Columns() }

func (n *Modify) attributes() any { return [2]any{n.Kind, n.Table.ID} }

func (n *Modify) mapChildren(m *mapper) Node {
	return &Modify{Kind: n.Kind, Table: n.Table, Input: mapChild(m, n.Input)}
}
