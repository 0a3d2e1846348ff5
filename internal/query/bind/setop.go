package bind

import (
	"fmt"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"hyades/internal/base/lists"
	"hyades/internal/base/sqlerr"
)

var setWords = map[pg.SetOperation]string{
	pg.SetOperation_SETOP_UNION: "UNION", pg.SetOperation_SETOP_INTERSECT: "INTERSECT", pg.SetOperation_SETOP_EXCEPT: "EXCEPT",
}

func (b *binder) setOperation(s *pg.SelectStmt, left, right *relation) *relation {
	word := setWords[s.Op]
	if len(left.columns) != len(right.columns) {
		b.fail(sqlerr.SyntaxError, "each %s query must have the same number of columns", word)
	}
	x, y := left.under(projected), right.under(projected)
	out := &relation{}
	for i := range x {
		both, t := b.unify(word, []expr{x[i].expr, y[i].expr})
		risks := b.risks
		b.noteConversion(x[i].expr, both[0])
		b.noteConversion(y[i].expr, both[1])
		fallible := x[i].fallible || y[i].fallible || b.risks > risks
		if both[0].sql() == x[i].sql() && both[1].sql() == y[i].sql() {
			out.addOrigins(i, slices.Concat(left.origins[i], right.origins[i])...)
		}
		x[i].expr, y[i].expr = both[0].with(t, both[0].sql()), both[1]
		x[i].fallible = fallible
	}
	first, second := left.project(x), right.project(y)
	out.columns = first.columns
	compares := word != "UNION" || !s.All
	if compares && !slices.Equal(b.rowKeys(out, projected), sqlOf(exprsOf(out.under(projected)))) {
		// In brackets, so that it can start a chain.
		out.sql = "(" + b.setOperationByKeys(s, first, second) + ")"
		return out
	}
	if s.All {
		word += " ALL"
	}
	// A chain of one operation needs no brackets, and so no depth in the engine's parser.
	if l := s.Larg; first.sql != left.sql || l.Op != s.Op || l.WithClause != nil || len(l.SortClause) > 0 || l.LimitCount != nil || l.LimitOffset != nil {
		first.sql = "(" + first.sql + ")"
	}
	out.sql = first.sql + " " + word + " (" + second.sql + ")"
	return out
}

// rowKeys returns what the rows of r are compared by, as seen through an alias.
func (b *binder) rowKeys(r *relation, alias string) []string {
	return sqlOf(lists.Map(exprsOf(r.under(alias)), b.distinctKey))
}

// setOperationByKeys is for values that may be equal and yet differ, as 1.0 and 1
// do. It compares their keys, and gives the values. Both sides have left's types.
func (b *binder) setOperationByKeys(s *pg.SelectStmt, left, right *relation) string {
	values, keys := selectSQL(exprsOf(left.under(projected))), b.rowKeys(left, projected)
	head := "SELECT DISTINCT ON (" + commas(keys) + ") " + values
	if s.Op == pg.SetOperation_SETOP_UNION {
		return fmt.Sprintf("%s FROM ((%s) UNION ALL (%s)) AS %s", head, left.sql, right.sql, projected)
	}
	const other = "s"
	var matches []expr
	for i, key := range b.rowKeys(left, other) {
		matches = append(matches, expr{node: raw("(" + key + " IS NOT DISTINCT FROM " + keys[i] + ")")})
	}
	sides := []string{left.sql, right.sql}
	if s.All { // the nth of some equal rows matches the nth on the other side
		for i, side := range sides {
			sides[i] = fmt.Sprintf("SELECT %s, row_number() OVER (PARTITION BY %s) AS n FROM (%s) AS %s", values, commas(keys), side, projected)
		}
		head, matches = "SELECT "+values, append(matches, expr{node: raw(other + ".n = " + projected + ".n")})
	}
	found := expr{node: raw(fmt.Sprintf("EXISTS (SELECT true FROM (%s) AS %s WHERE %s)", sides[1], other, chain(true, matches).sql()))}
	return fmt.Sprintf("%s FROM (%s) AS %s WHERE %s", head, sides[0], projected, negatedIf(s.Op == pg.SetOperation_SETOP_EXCEPT, found).sql())
}
