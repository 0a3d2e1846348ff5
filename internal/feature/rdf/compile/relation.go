package compile

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"hyades/internal/base/lists"
	"hyades/internal/feature/rdf/term"
	"hyades/internal/query/tree"
)

// relation is some solutions. A step reads its one input under the alias r, or its two as l and r.
type relation struct {
	rows tree.Relation
	vars map[term.Term]binding
}

func (r relation) as(alias string) tree.Relation { return tree.As(r.rows, alias) }

// binding is what is known of a variable in every solution.
type binding struct {
	maybe bool // unbound
	// hasText says that it has that column, and whole that the column lacks only the terms that are in their ids.
	hasText, whole bool
	integer        bool // always in its id
	computed       bool // may have another term's id, as identity.go explains
}

// unbound is the binding of a variable that a relation lacks.
var unbound = binding{maybe: true, whole: true, integer: true}

// unitOutput is the column of a relation that has no variable.
var unitOutput = tree.Out("unit", tree.Num(1))

// unit is the one solution that binds nothing.
var unit = relation{rows: tree.Select(&tree.OneRow{}, unitOutput)}

// column is a variable's value in a select list. Its text may be nil.
type column struct {
	binding
	v        term.Term
	id, text tree.Scalar
}

// token gives a term, or else its id, or else NULL.
func (col column) token() tree.Scalar {
	digits := tree.CastTo(col.id, tree.Varchar)
	if col.text == nil {
		return digits
	}
	return tree.FirstNotNull(col.text, digits)
}

func (col column) textOrNull() tree.Scalar { return cmp.Or(col.text, noText) }

// columnNames returns those of a variable's id and text, which are the same in every relation.
func (c *compiler) columnNames(v term.Term) (id, text string) {
	if c.numbers[v] == 0 {
		c.numbers[v] = len(c.numbers) + 1
	}
	number := strconv.Itoa(c.numbers[v])
	return "v" + number, "t" + number
}

// fresh returns a hidden variable that nothing uses yet.
func (c *compiler) fresh() term.Term {
	c.hidden++
	return term.Term("?#" + strconv.Itoa(c.hidden))
}

func idColumn(alias, name string) tree.Scalar {
	return &tree.Column{Table: alias, Name: name, Typ: tree.Bigint}
}

func textColumn(alias, name string) tree.Scalar {
	return &tree.Column{Table: alias, Name: name, Typ: tree.Varchar}
}

// column reads a variable of a relation that has an alias.
func (c *compiler) column(r relation, alias string, v term.Term) column {
	b, bound := r.vars[v]
	if !bound {
		return column{binding: unbound, v: v, id: noID}
	}
	id, text := c.columnNames(v)
	col := column{binding: b, v: v, id: idColumn(alias, id)}
	if b.hasText {
		col.text = textColumn(alias, text)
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

// outputs returns a select list, and what it binds. Of two columns for one variable, the first counts.
func (c *compiler) outputs(columns []column) (list []tree.Output, vars map[term.Term]binding) {
	vars = map[term.Term]binding{}
	for _, col := range columns {
		if _, twice := vars[col.v]; twice {
			continue
		}
		id, text := c.columnNames(col.v)
		list = append(list, tree.Out(id, col.id))
		col.hasText = col.text != nil
		if col.hasText {
			list = append(list, tree.Out(text, col.text))
		}
		vars[col.v] = col.binding
	}
	if list == nil {
		list = append(list, unitOutput)
	}
	return list, vars
}

// step returns a relation, once it has been counted against the limits.
func (c *compiler) step(rows tree.Relation, vars map[term.Term]binding) relation {
	c.steps++
	if c.steps > maxSteps {
		tooLarge("the query has more than the limit of %d operations", maxSteps)
	}
	if tree.Size(rows) > maxBytes {
		tooLarge("the query is too large")
	}
	return relation{rows, vars}
}

// project returns some columns, computed from each row.
func (c *compiler) project(columns []column, rows tree.Relation) relation {
	list, vars := c.outputs(columns)
	return c.step(tree.Select(rows, list...), vars)
}

// extended returns a relation with further columns, which read it as r.
func (c *compiler) extended(r relation, more ...column) relation {
	return c.project(append(more, c.columns(r, "r")...), r.as("r"))
}

// rowNumbers numbers rows from 1 within a window, and returns the column that has the numbers.
func rowNumbers(rows tree.Relation, over tree.WindowSpec) (_ tree.Relation, number tree.Scalar) {
	const name = "place"
	call := &tree.WindowCall{Call: tree.Agg("row_number", tree.Bigint), Over: over}
	return &tree.Window{Input: rows, Calls: []tree.Output{tree.Out(name, call)}}, idColumn("", name)
}

// numbered gives a hidden variable each solution's number within a window, which reads the relation as r.
func (c *compiler) numbered(r relation, v term.Term, over tree.WindowSpec) relation {
	rows, number := rowNumbers(r.as("r"), over)
	return c.project(append([]column{{v: v, id: number}}, c.columns(r, "r")...), rows)
}

// share lets a relation be read more than once, with the same rows.
func (c *compiler) share(r relation) relation {
	if _, shared := r.rows.(*tree.CTEScan); shared {
		return r
	}
	name := "shared" + strconv.Itoa(len(c.shared))
	c.shared = append(c.shared, tree.CTE{Name: name, Query: r.rows, Materialized: true})
	return relation{&tree.CTEScan{Name: name, Fields: tree.FieldsOf(r.rows)}, r.vars}
}

// withTexts looks some variables up in the dictionary.
func (c *compiler) withTexts(r relation, vars []term.Term) relation {
	var found []column
	rows := r.as("r")
	for i, v := range vars {
		col := c.column(r, "r", v)
		if col.whole || col.integer || slices.Contains(vars[:i], v) {
			continue
		}
		alias := "d" + strconv.Itoa(i)
		// With no key but NULL, the engine would have nothing to filter its scan by.
		key := tree.FirstNotNull(col.id, tree.Num(0))
		rows = tree.JoinOn(rows, tree.LeftJoin, tree.As(c.Terms, alias), equal(idColumn(alias, "id"), key))
		col.whole = true
		col.text = tree.FirstNotNull(col.textOrNull(), textColumn(alias, "term"))
		found = append(found, col)
	}
	if found == nil {
		return r
	}
	return c.project(append(found, c.columns(r, "r")...), rows)
}
