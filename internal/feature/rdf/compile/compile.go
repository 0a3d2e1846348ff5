// Package compile turns a SPARQL query into one query of the engine's. It is pure.
//
// A variable is a column of ids and, where it needs one, a column of text. That has the term of any
// id that is among term.Others or may not be in the dictionary, and may have that of any other id.
package compile

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"hyades/internal/base/lists"
	"hyades/internal/base/quote"
	"hyades/internal/base/sqlerr"
	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
	"hyades/internal/query/parse"
)

// Store gives the tables as FROM items.
type Store struct {
	// These have s, p, o, g, and v for the text of o.
	BySubject, ByObject Quads
	// Terms has id and term.
	Terms string
}

// Quads is one copy of them. Where returns a further condition that holds for the rows that have an id as their key.
type Quads struct {
	From  string
	Where func(term.ID) string
}

// Query is a compiled one.
type Query struct {
	// SQL gives an id and a text for each of Vars. Without any, it has a column that means nothing.
	SQL  parse.Template
	Vars []term.Term
	// Constants are the terms that it takes their ids for.
	Constants map[term.ID]term.Term
	Volatile  bool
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
	seed    *relation
	numbers map[term.Term]int
	shared  []string
	exists  map[*syntax.Expr]string

	steps, patterns, hidden int
}

type failure struct{ error }

// Compile compiles a query, whose default graph is with unless it has a dataset. With texts, SQL itself looks the terms up.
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
	c := &compiler{Store: store, now: time.Now(), dataset: q.Dataset, with: with, numbers: map[term.Term]int{}, exists: map[*syntax.Expr]string{}}
	c.Constants = map[term.ID]term.Term{}
	r, ending := c.query(q)
	for _, column := range q.Columns {
		if !slices.Contains(c.Vars, column.Var) {
			c.Vars = append(c.Vars, column.Var)
		}
	}
	if texts {
		r = c.withTexts(r, c.Vars)
	}
	var list []string
	for _, v := range c.Vars {
		column := c.column(r, "r", v)
		list = append(list, column.id, cmp.Or(column.text, noText))
	}
	text := "SELECT " + cmp.Or(strings.Join(list, ", "), "1") + " FROM " + r.from + " r" + ending
	if c.shared != nil {
		text = "WITH " + strings.Join(c.shared, ", ") + " " + text
	}
	c.SQL = parse.Template(text)
	return &c.Query, nil
}

func tooLarge(format string, args ...any) {
	panic(failure{sqlerr.New(sqlerr.StatementTooComplex, format, args...)})
}

const noID, noText = "NULL::BIGINT", "NULL::VARCHAR"

// relation is some solutions, as a FROM item.
type relation struct {
	from string
	vars map[term.Term]binding
}

// binding is what is known of a variable in every solution.
type binding struct {
	maybe bool // unbound
	// hasText says that it has that column, and whole that the column lacks only the terms that are in their ids.
	hasText, whole bool
	integer        bool // always in its id
	computed       bool // may have another term's id, as identity.go explains
}

// unit is the one solution that binds nothing.
var unit = relation{from: "(SELECT 1 AS unit)"}

// column is a variable's value in a select list. It has no text if that is empty.
type column struct {
	binding
	v        term.Term
	id, text string
}

func (c *compiler) number(v term.Term) int {
	if c.numbers[v] == 0 {
		c.numbers[v] = len(c.numbers) + 1
	}
	return c.numbers[v]
}

func (c *compiler) fresh() term.Term {
	c.hidden++
	return term.Term(fmt.Sprint("?#", c.hidden))
}

// column reads a variable of a relation that has an alias. One that it lacks is unbound.
func (c *compiler) column(r relation, alias string, v term.Term) column {
	b, bound := r.vars[v]
	if !bound {
		return column{binding: binding{maybe: true, whole: true, integer: true}, v: v, id: noID}
	}
	col := column{binding: b, v: v, id: fmt.Sprint(alias, ".v", c.number(v))}
	if b.hasText {
		col.text = fmt.Sprint(alias, ".t", c.number(v))
	}
	return col
}

func variablesOf(relations ...relation) (all []term.Term) {
	for _, r := range relations {
		all = slices.AppendSeq(all, maps.Keys(r.vars))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (c *compiler) columns(r relation, alias string) []column {
	return lists.Map(variablesOf(r), func(v term.Term) column { return c.column(r, alias, v) })
}

// selecting returns some columns FROM whatever follows.
func (c *compiler) selecting(columns []column, from string, args ...any) relation {
	c.steps++
	if c.steps > maxSteps {
		tooLarge("the query has more than the limit of %d operations", maxSteps)
	}
	r, list := relation{vars: map[term.Term]binding{}}, []string(nil)
	for _, col := range columns {
		if _, twice := r.vars[col.v]; twice {
			continue
		}
		list = append(list, fmt.Sprint(col.id, " AS v", c.number(col.v)))
		col.hasText = col.text != ""
		if col.hasText {
			list = append(list, fmt.Sprint(col.text, " AS t", c.number(col.v)))
		}
		r.vars[col.v] = col.binding
	}
	r.from = "(SELECT " + cmp.Or(strings.Join(list, ", "), "1 AS unit") + " FROM " + fmt.Sprintf(from, args...) + ")"
	if len(r.from) > maxBytes {
		tooLarge("the query is too large")
	}
	return r
}

// extended returns a relation with further columns, which read it as r.
func (c *compiler) extended(r relation, more ...column) relation {
	return c.selecting(append(more, c.columns(r, "r")...), "%s r", r.from)
}

// share lets a relation be read more than once, with the same rows.
func (c *compiler) share(r relation) relation {
	if strings.HasPrefix(r.from, "(") {
		name := fmt.Sprint("shared", len(c.shared))
		c.shared, r.from = append(c.shared, name+" AS MATERIALIZED "+r.from), name
	}
	return r
}

// id returns a constant's id, as SQL.
func (c *compiler) id(t term.Term) string {
	id := t.ID()
	if other, seen := c.Constants[id]; seen && other != t {
		panic(failure{Collision(t, other)})
	} else if t != "" && !id.IsInline() {
		c.Constants[id] = t
	}
	return literal(id)
}

func literal(id term.ID) string { return fmt.Sprintf("(%d)::BIGINT", id) }

// Collision is the error for two terms with one id.
func Collision(a, b term.Term) error {
	return sqlerr.New(sqlerr.UniqueViolation, "the terms %.100s and %.100s have the same id, so one store cannot have both", a, b)
}

// textLiteral keeps a NUL, which would mark a hole, out of the SQL.
func textLiteral(text string) string {
	if strings.Contains(text, "\x00") {
		return fmt.Sprintf("decode(unhex('%x'))", text)
	}
	return quote.String(text)
}

func (c *compiler) constant(v, t term.Term) column {
	if t == "" {
		return c.column(unit, "", v)
	}
	return column{binding{whole: true, integer: term.Integers.Has(t.ID())}, v, c.id(t), textLiteral(string(t))}
}

// token gives a term, or else its id, or else NULL.
func (col column) token() string {
	if col.text == "" {
		return "CAST(" + col.id + " AS VARCHAR)"
	}
	return "coalesce(" + col.text + ", CAST(" + col.id + " AS VARCHAR))"
}

// withTexts looks some variables up in the dictionary.
func (c *compiler) withTexts(r relation, vars []term.Term) relation {
	var found []column
	var joins strings.Builder
	for i, v := range vars {
		if col := c.column(r, "r", v); !col.whole && !col.integer && !slices.Contains(vars[:i], v) {
			// With no key but NULL, the engine would have nothing to filter its scan by.
			fmt.Fprintf(&joins, " LEFT JOIN %s d%d ON d%[2]d.id = coalesce(%s, 0)", c.Terms, i, col.id)
			col.whole, col.text = true, fmt.Sprintf("coalesce(%s, d%d.term)", cmp.Or(col.text, "NULL"), i)
			found = append(found, col)
		}
	}
	if found == nil {
		return r
	}
	return c.selecting(append(found, c.columns(r, "r")...), "%s r%s", r.from, &joins)
}

func all(conditions []string) string { return cmp.Or(strings.Join(conditions, " AND "), "true") }
