package plan

import (
	"fmt"
	"slices"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
)

// rel is a subtree that has been split: SQL that each node can run on what it has.
type rel struct {
	// from is a FROM item in which cols are visible under their own names.
	from         expr
	cols         []column
	distribution Distribution
	// parts lists the ways in which the rows of a partitioned relation are known to be partitioned.
	parts []partitioning
	rows  float64
	// raw lists the partitioned tables whose rows are here unaggregated.
	raw []*schema.Table
	// pinned says that from reads a round of a recursion, and so cannot be a fragment.
	pinned bool
	steps  []string
}

// scheme is a function from keys to nodes. The zero scheme is the engine's hash.
type scheme struct {
	layout schema.Layout
	// zonedBy is the table whose own expression gives the zone, if any does.
	zonedBy schema.RelationID
}

// partitioning says that rows whose keys are not distinct are on one node.
type partitioning struct {
	scheme
	// keys has, for each part of the key, the text of the expressions that equal it.
	keys [][]string
}

// keyText returns the name under which a scheme knows e. The engine's hash
// depends on the type, while a zone depends only on the value.
func (s *splitter) keyText(by scheme, e expr) string {
	if by == (scheme{}) {
		return e.bare().String()
	}
	return s.types.uncast(e).String()
}

// positions finds each part of p's key among exprs.
func (s *splitter) positions(p partitioning, exprs []expr) ([]int, bool) {
	at := make([]int, len(p.keys))
	for i, equal := range p.keys {
		at[i] = slices.IndexFunc(exprs, func(e expr) bool { return slices.Contains(equal, s.keyText(p.scheme, e)) })
		if at[i] < 0 {
			return nil, false
		}
	}
	return at, true
}

// together reports whether the rows of r that agree on exprs are on one node.
func (s *splitter) together(r rel, exprs []expr) bool {
	return r.distribution != Partitioned || slices.ContainsFunc(r.parts, func(p partitioning) bool {
		_, ok := s.positions(p, exprs)
		return ok
	})
}

// equate returns parts with the knowledge that b has a's value in every row.
func (s *splitter) equate(parts []partitioning, a, b expr) []partitioning {
	parts = slices.Clone(parts)
	for i, p := range parts {
		parts[i].keys = slices.Clone(p.keys)
		for j, equal := range p.keys {
			if other := s.keyText(p.scheme, b); slices.Contains(equal, s.keyText(p.scheme, a)) && !slices.Contains(equal, other) {
				parts[i].keys[j] = append(slices.Clip(equal), other)
			}
		}
	}
	return parts
}

// renamed returns what parts says of the columns from, as facts about the columns to.
func renamed(parts []partitioning, from, to []column) []partitioning {
	var out []partitioning
	for _, p := range parts {
		keys := make([][]string, len(p.keys))
		for i, equal := range p.keys {
			for j, c := range from {
				if slices.Contains(equal, c.String()) {
					keys[i] = append(keys[i], to[j].String())
				}
			}
		}
		if !slices.ContainsFunc(keys, func(equal []string) bool { return equal == nil }) {
			out = append(out, partitioning{p.scheme, keys})
		}
	}
	return out
}

// step notes something that r's SQL does.
func (r rel) step(format string, args ...any) rel {
	r.steps = append(slices.Clip(r.steps), fmt.Sprintf(format, args...))
	return r
}

// once makes sure that r is evaluated a single time. Two nodes need not agree
// on the value of anything that depends on chance or on the order of rows.
func (r rel) once() rel {
	if r.distribution == Replicated {
		r.distribution = Singleton
	}
	return r
}

// output selects items from r under the names c0, c1 and so on.
func (r rel) output(items []expr) expr {
	named := make([]expr, len(items))
	for i, item := range items {
		named[i] = format("%s AS c%s", item, number(i))
	}
	if len(items) == 0 {
		return format("SELECT true AS c0 FROM %s", r.from)
	}
	return format("SELECT %s FROM %s", commas(named), r.from)
}

// wrap puts a SELECT around r that keeps the given columns, adds defs, and ends with the clauses.
func (r rel) wrap(keep []column, defs []def, clauses ...term) rel {
	items := append(exprsOf(keep), exprsOf(defs)...)
	r.from = format("(SELECT %s FROM %s%s)", selectList(items), r.from, separated(clauses, ""))
	r.cols = append(slices.Clip(keep), columnsOf(defs)...)
	return r
}

// merged starts the relation that is made of several, as yet without SQL.
func merged(rels ...rel) rel {
	var m rel
	for _, r := range rels {
		m.distribution = max(m.distribution, r.distribution)
		m.raw = append(m.raw, r.raw...)
		m.steps = append(m.steps, r.steps...)
		m.pinned = m.pinned || r.pinned
	}
	m.raw = lists.Unique(m.raw)
	return m
}
