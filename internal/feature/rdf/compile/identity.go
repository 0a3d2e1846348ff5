package compile

import (
	"slices"

	"hyades/internal/feature/rdf/syntax"
	"hyades/internal/feature/rdf/term"
	"hyades/internal/query/tree"
)

// An id is a short hash, so two terms may have one. Stored terms and constants are checked for that,
// and their ids then stand for them. A term that the query computes is checked against nothing. Its
// id can show that it differs from another, but only its text that it is the same. So wherever terms
// are matched, a variable that is marked as computed is matched by its text as well:
//
//	joins, OPTIONAL, MINUS, EXISTS       compatible
//	DISTINCT and GROUP BY                withKeys and key
//	=, !=, IN and sameTerm               comparesComputed
//
// Variables that only ever hold stored terms pay nothing for this.

// identified gives ids to variables that so far have only their tokens. A token that was an id leaves no text.
func (c *compiler) identified(r relation, vars []term.Term) relation {
	if vars == nil {
		return r
	}
	var columns []column
	for _, v := range vars {
		col := c.column(r, "r", v)
		token := col.text
		// An id begins with a digit or a minus sign, and no term does.
		isID := tree.InRange(firstCode.Call(tree.Integer, token), '-', '9')
		col.id = tree.CastTo(identify.Call(tree.Varchar, token), tree.Bigint)
		col.text = tree.If(&tree.Not{Arg: isID}, token, nil)
		columns = append(columns, col)
	}
	return c.extended(r, columns...)
}

// withKeys prepares a relation for the keys of some variables.
func (c *compiler) withKeys(r relation, vars []term.Term) relation {
	return c.withTexts(r, slices.DeleteFunc(slices.Clone(vars), func(v term.Term) bool { return !r.vars[v].computed }))
}

// key has one value for each term, and is NULL if the variable is unbound.
func (col column) key() tree.Scalar {
	if !col.computed {
		return col.id
	}
	// A term that is in its id may or may not have its text beside it.
	return tree.If(tree.InRange(col.id, term.Integers.First, -1), tree.CastTo(col.id, tree.Varchar), col.text)
}

// compatible returns the conditions under which solutions of l and r agree, and the two with the columns that those read.
func (c *compiler) compatible(l, r relation) (_, _ relation, conditions []tree.Scalar) {
	for _, v := range variablesOf(l) {
		if _, both := r.vars[v]; !both {
			continue
		}
		a, b := c.column(l, "l", v), c.column(r, "r", v)
		condition := equal(a.id, b.id)
		if a.maybe || b.maybe {
			condition = unlessFalse(condition)
		}
		conditions = append(conditions, condition)
		if !a.computed && !b.computed || a.integer || b.integer {
			continue
		}
		// Texts matter only where the ids are equal, so the computed side's id finds either's.
		// The other side may be all of a predicate's triples.
		stored := noText
		switch {
		case a.whole && b.whole:
		case a.computed:
			l, stored = c.withStoredTerm(l, "l", v)
		default:
			r, stored = c.withStoredTerm(r, "r", v)
		}
		conditions = append(conditions, noCollision(a, b, stored))
	}
	return l, r, conditions
}

// withStoredTerm adds a column for the term that the dictionary has under a variable's id.
func (c *compiler) withStoredTerm(r relation, alias string, v term.Term) (_ relation, text tree.Scalar) {
	hidden := c.fresh()
	r = c.extended(r, column{binding: binding{maybe: true}, v: hidden, id: c.column(r, "r", v).id})
	r = c.withTexts(r, []term.Term{hidden})
	return r, c.column(r, alias, hidden).text
}

// noCollision is false for two different terms with one id. Either has the stored text if it lacks its own.
func noCollision(a, b column, stored tree.Scalar) tree.Scalar {
	sameText := equal(tree.FirstNotNull(a.textOrNull(), stored), tree.FirstNotNull(b.textOrNull(), stored))
	return unlessFalse(tree.If(equal(a.id, b.id), sameText, nil))
}

// comparesComputed reports whether an equality has an operand whose id may be another's.
// Arithmetic gives none, since a number is either in its id or always has its text at hand.
func comparesComputed(e *syntax.Expr, r relation) bool {
	return isOne(e.Op, equalities) && slices.ContainsFunc(e.Args, func(arg *syntax.Expr) bool {
		return r.vars[arg.Term].computed || arg.Op != "" && !isOne(arg.Op, arithmetic+" STRLEN")
	})
}
