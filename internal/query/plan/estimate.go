package plan

import (
	"math"

	"hyades/internal/base/lists"
)

// Guesses for what no statistic covers.
const (
	guessedRows      = 100 // of a table function
	guessedValues    = 25  // of a computed column in a filter
	fanOut           = 4   // rows that unnest makes of one
	otherSelectivity = 1.0 / 3
)

// values estimates the distinct values of e in the tables that it comes from,
// before any filter. Without statistics each of the rows is taken to differ.
func (s *splitter) values(e expr, rows float64) float64 {
	n := 1.0
	for _, c := range lists.Unique(e.columns()) {
		d, ok := s.distinct[c]
		if !ok {
			d = rows
		}
		n = max(n, d)
	}
	return n
}

// testedValues is values for an operand of a filter. A function of a column,
// such as a date's year, usually has far fewer values than the column.
func (s *splitter) testedValues(e expr) float64 {
	if _, ok := s.types.uncast(e).asColumn(); ok {
		return s.values(e, guessedValues)
	}
	return min(s.values(e, guessedValues), guessedValues)
}

// narrow notes that after a match on keys, each side has no more values than the other.
func (s *splitter) narrow(l, r rel, keys joinKeys) {
	for i := range keys.left {
		most := min(s.values(keys.left[i], l.rows), s.values(keys.right[i], r.rows), l.rows, r.rows)
		for _, key := range []expr{keys.left[i], keys.right[i]} {
			if c, ok := s.types.uncast(key).asColumn(); ok {
				s.distinct[c] = most
			}
		}
	}
}

// groups estimates the distinct combinations of keys among rows.
func (s *splitter) groups(keys []expr, rows float64) float64 {
	n := 1.0
	for _, key := range keys {
		n = min(n*s.values(key, rows), rows)
	}
	return n
}

// selectivity estimates the share of rows for which all of the conditions hold.
func (s *splitter) selectivity(conds []expr) float64 {
	share := 1.0
	for _, cond := range conds {
		eq, isEquality := cond.asEquality()
		operand, list, isList := cond.bare().cut("IN")
		switch either := cond.operands("OR"); {
		case len(either) > 1:
			sum := 0.0
			for _, e := range either {
				sum += s.selectivity(e.operands("AND"))
			}
			share *= min(sum, 1)
		case cond.bare().index("IS", "NOT", "NULL") >= 0 || cond.bare().index("!=") >= 0:
		case isEquality:
			share /= max(s.testedValues(eq.a), s.testedValues(eq.b))
		case isList && len(list) == 1 && operand.index("NOT") < 0:
			share *= min(float64(len(list[0].kids.split(",")))/s.testedValues(operand), 1)
		default:
			share *= otherSelectivity
		}
	}
	return share
}

// joinRows estimates the output of a join.
func (s *splitter) joinRows(kind joinKind, l, r rel, keys joinKeys, conds int) float64 {
	// The parts of a compound key are seldom independent, so together they are
	// taken to have no more values than the larger side has rows.
	most, product := 1.0, 1.0
	for i := range keys.left {
		n := max(s.values(keys.left[i], l.rows), s.values(keys.right[i], r.rows))
		most = max(most, n)
		product *= n
	}
	matches := l.rows * r.rows / max(most, min(product, max(l.rows, r.rows)))
	matches = min(max(matches*math.Pow(otherSelectivity, float64(max(conds-len(keys.left), 0))), 1), 1e18)
	switch kind {
	case innerJoin:
		return matches
	case leftJoin:
		return max(matches, l.rows)
	case fullJoin:
		return max(matches, l.rows, r.rows)
	case semiJoin:
		return min(matches, l.rows)
	}
	return l.rows
}

// size estimates the cost of moving r to one place, in values.
func (s *splitter) size(r rel) float64 {
	width := 1.0
	for _, c := range s.live(r) {
		width++
		if s.types[c] == "VARCHAR" {
			width += 2
		}
	}
	return r.rows * width
}
