package syntax

import (
	"slices"

	"hyades/internal/feature/rdf/term"
)

// Form is a kind of query.
type Form string

// The forms.
const (
	Select    Form = "SELECT"
	Ask       Form = "ASK"
	Construct Form = "CONSTRUCT"
	Describe  Form = "DESCRIBE"
)

// Query is a query, or a subquery.
type Query struct {
	Form    Form
	Dataset *Dataset
	// Columns has a Bind without an Expr for a plain variable. A * has been expanded.
	Columns  []Bind
	Distinct bool
	Template []term.Quad
	// Described lists the IRIs of a DESCRIBE, whose variables are the Columns.
	Described []term.Term
	Where     *Group
	// Grouped is set by GROUP BY, and by any aggregate.
	Grouped       bool
	Keys          []Bind
	Having        []*Expr
	Order         []Ordering
	Limit, Offset int64 // Limit is -1 for none
	Values        *Values
}

// Dataset lists the graphs that make up the default one, and those that GRAPH sees.
type Dataset struct{ Default, Named []term.Term }

// Ordering is a key of ORDER BY.
type Ordering struct {
	*Expr
	Descending bool
}

// Group is what stands between braces.
type Group struct {
	Parts   []Part
	Filters []*Expr
}

// Part is one of the types below, or a *Query.
type Part interface{ variables(see func(term.Term)) }

type (
	// Triples is a basic graph pattern, perhaps with paths.
	Triples []Triple
	// Optional is OPTIONAL.
	Optional struct{ *Group }
	// Minus is MINUS.
	Minus struct{ *Group }
	// Union is one group or more.
	Union []*Group
	// Graph is GRAPH.
	Graph struct {
		Name term.Term
		*Group
	}
	// Bind is BIND, or an expression with AS.
	Bind struct {
		Var  term.Term
		Expr *Expr
	}
	// Values has no term for UNDEF.
	Values struct {
		Vars []term.Term
		Rows [][]term.Term
	}
	// Service is SERVICE.
	Service struct{ *Group }
)

// Hidden reports whether a variable is one that no query can name, as a blank node's is.
func Hidden(v term.Term) bool { return v[1] == '#' }

// Variables lists those that are in scope after a group, in the order that they appear.
func (g *Group) Variables() (list []term.Term) {
	seen := map[term.Term]bool{}
	g.variables(func(v term.Term) {
		if v.IsVariable() && !Hidden(v) && !seen[v] {
			seen[v] = true
			list = append(list, v)
		}
	})
	return list
}

func (g *Group) variables(see func(term.Term)) {
	for _, part := range g.Parts {
		part.variables(see)
	}
}

func (ts Triples) variables(see func(term.Term)) {
	for _, t := range ts {
		see(t.S)
		see(t.P)
		see(t.O)
	}
}

func (Minus) variables(func(term.Term)) {}

func (u Union) variables(see func(term.Term)) {
	for _, g := range u {
		g.variables(see)
	}
}

func (g Graph) variables(see func(term.Term)) { see(g.Name); g.Group.variables(see) }
func (b Bind) variables(see func(term.Term))  { see(b.Var) }

func (v *Values) variables(see func(term.Term)) {
	for _, name := range v.Vars {
		see(name)
	}
}

func (q *Query) variables(see func(term.Term)) {
	for _, c := range q.Columns {
		see(c.Var)
	}
}

// Expr is a term, or an operator or function in upper case, or a cast by its type's IRI.
type Expr struct {
	Term term.Term `json:"t,omitempty"`
	Op   string    `json:"f,omitempty"`
	Args []*Expr   `json:"a,omitempty"`
	// Group is for EXISTS. Distinct is for an aggregate, and GROUP_CONCAT has its separator as Term.
	Group    *Group `json:"-"`
	Distinct bool   `json:"-"`
}

// IsAggregate reports whether the expression is a call of one.
func (e *Expr) IsAggregate() bool {
	return slices.Contains([]string{"COUNT", "SUM", "AVG", "MIN", "MAX", "SAMPLE", "GROUP_CONCAT"}, e.Op)
}

// Walk calls see with an expression and, if that returns true, with its parts.
func (e *Expr) Walk(see func(*Expr) bool) {
	if e != nil && see(e) {
		for _, arg := range e.Args {
			arg.Walk(see)
		}
	}
}

// Path is a property path.
type Path struct {
	Op    PathOp
	IRI   term.Term
	Parts []*Path
}

// PathOp is a kind of path.
type PathOp byte

// The kinds. The parts of Except are links.
const (
	Link       PathOp = 0
	Inverse    PathOp = '^'
	Sequence   PathOp = '/'
	Either     PathOp = '|'
	Except     PathOp = '!'
	ZeroOrMore PathOp = '*'
	OneOrMore  PathOp = '+'
	ZeroOrOne  PathOp = '?'
)

// Operation is one of an update's. Verb is MODIFY for any that has templates.
type Operation struct {
	Verb   string
	Silent bool
	// Where is nil for the DATA forms. With is the default graph, unless there is a Dataset.
	Delete, Insert []term.Quad
	Where          *Group
	With           term.Term
	Dataset        *Dataset
	// From and To are graphs; none is the default one. Scope is NAMED or ALL in their place.
	From, To term.Term
	Scope    string
}
