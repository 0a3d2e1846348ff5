// Package compile turns a SPARQL query into one query tree. It is pure, and must not know where the
// quads are stored. It bypasses the binder, whose job is PostgreSQL's meaning.
//
// A variable is a column of ids and, where it needs one, a column of text. That has the term of any
// id that is among term.Others or may not be in the dictionary, and may have that of any other id.
package compile

import (
	"slices"
	"strconv"
	"time"

	"hyades/internal/base/sqlerr"
	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
	"hyades/internal/query/tree"
)

// Store gives the tables.
type Store struct {
	// These have s, p, o, g, and v for the text of o.
	BySubject, ByObject Quads
	// Terms has id and term.
	Terms tree.Relation
}

// Quads is one copy of them. Prune returns nil, or a further condition that holds for the rows that have an id as their key.
type Quads struct {
	Rows  tree.Relation
	Prune func(term.ID) tree.Scalar
}

// Query is a compiled query.
type Query struct {
	// Tree gives an id and a text for each of Vars. Without any, it has a column that means nothing.
	Tree tree.Relation
	Vars []term.Term
	// Constants are the terms that it takes their ids for.
	Constants map[term.ID]term.Term
}

// Limits on one query.
const (
	maxSteps    = 400
	maxPatterns = 250
	maxBytes    = 64 << 20
)

type compiler struct {
	Store
	Query
	now     time.Time
	dataset *syntax.Dataset
	with    term.Term
	// graph is the active one: none for the default, an IRI, or a hidden variable.
	graph term.Term
	// seed has, within EXISTS, the solutions that it is asked about.
	seed *relation
	// numbers name the variables' columns.
	numbers map[term.Term]int
	shared  []tree.CTE
	// exists has the condition for each EXISTS that has been prepared.
	exists map[*syntax.Expr]tree.Scalar

	steps, patterns, hidden int
}

// failure is what the compiler panics with to refuse a query.
type failure struct{ error }

// Compile compiles a query, whose default graph is with unless it has a dataset. With texts, the tree itself looks the terms up.
func Compile(q *syntax.Query, with term.Term, store Store, texts bool) (_ *Query, err error) {
	defer func() {
		if r := recover(); r != nil {
			f, ok := r.(failure)
			err = f.error
			if !ok {
				panic(r)
			}
		}
	}()
	c := &compiler{Store: store, now: time.Now(), dataset: q.Dataset, with: with, numbers: map[term.Term]int{}, exists: map[*syntax.Expr]tree.Scalar{}}
	c.Constants = map[term.ID]term.Term{}
	r, modifiers := c.query(q)
	for _, column := range q.Columns {
		if !slices.Contains(c.Vars, column.Var) {
			c.Vars = append(c.Vars, column.Var)
		}
	}
	if texts {
		r = c.withTexts(r, c.Vars)
	}
	var list []tree.Output
	for i, v := range c.Vars {
		col := c.column(r, "r", v)
		list = append(list, tree.Out("id"+strconv.Itoa(i), col.id), tree.Out("text"+strconv.Itoa(i), col.textOrNull()))
	}
	if list == nil {
		list = append(list, unitOutput)
	}
	c.Tree = modifiers.apply(r.as("r"), list)
	if c.shared != nil {
		c.Tree = &tree.With{CTEs: c.shared, Input: c.Tree}
	}
	return &c.Query, nil
}

func tooLarge(format string, args ...any) {
	panic(failure{sqlerr.New(sqlerr.StatementTooComplex, format, args...)})
}

// id returns a constant's id, and records the constant so that it is checked against the dictionary.
func (c *compiler) id(t term.Term) tree.Scalar {
	id := t.ID()
	if other, seen := c.Constants[id]; seen && other != t {
		panic(failure{Collision(t, other)})
	}
	if t != "" && !id.IsInline() {
		c.Constants[id] = t
	}
	return idConstant(id)
}

// Collision is the error for two terms with one id.
func Collision(a, b term.Term) error {
	return sqlerr.New(sqlerr.UniqueViolation, "the terms %.100s and %.100s have the same id, so one store cannot have both", a, b)
}

// constant binds a variable to a term, or leaves it unbound if the term is empty.
func (c *compiler) constant(v, t term.Term) column {
	if t == "" {
		return c.column(unit, "", v)
	}
	return column{binding{whole: true, integer: term.Integers.Has(t.ID())}, v, c.id(t), textConstant(string(t))}
}
