package plan

import (
	"slices"

	"hyades/internal/base/lists"
	"hyades/internal/base/schema"
)

// use is what a query wants of a table. It is found without reading the tree,
// so that pruning and the fallback work on any shape.
type use struct {
	// scan names the table's columns for filters.
	*scan
	// filters has the conditions of each scan of the table.
	filters [][]expr
	read    map[column]bool
	// parameterized has the columns that the filters of a generic plan compare with parameters.
	parameterized []column
}

func (r *reader) findUses(tokens expr) map[schema.RelationID]*use {
	uses := map[schema.RelationID]*use{}
	for _, t := range r.tables {
		uses[t.ID] = &use{scan: r.newScan(t), read: map[column]bool{}}
	}
	mentioned := map[string]bool{}
	type aliased struct {
		*use
		in scope
	}
	var scans []aliased
	var walk func(expr)
	walk = func(e expr) {
		for i, t := range e {
			walk(t.kids)
			if t.is(".") && i > 0 && i+1 < len(e) {
				mentioned[e[i-1].name()+"."+e[i+1].name()] = true
			}
			table := r.tableNamed(e[i:min(i+5, len(e))])
			if table == nil {
				continue
			}
			u, rest, in := uses[table.ID], e[i+5:], scope{}
			if len(rest) < 3 || !rest[0].is("AS") || len(rest[2].kids.split(",")) != len(u.cols) {
				unsupported("a kind of scan")
			}
			in.add(rest[1], rest[2].kids.split(","), u.cols)
			var conds []expr
			if i > 0 && e[i-1].is("FROM") && rest[3:].startsWith("WHERE") {
				// A condition that cannot be read narrows nothing.
				catchUnsupported(func() { conds = r.resolve(clauses(rest[3:])["WHERE"], in).operands("AND") })
			}
			u.filters = append(u.filters, slices.DeleteFunc(conds, expr.volatile))
			scans = append(scans, aliased{u, in})
		}
	}
	walk(tokens)
	for _, s := range scans {
		for name, c := range s.in {
			s.read[c] = s.read[c] || mentioned[name]
		}
	}
	return uses
}

// refineUses takes the filters from the tree, which also has those that the
// exporter wrote in a SELECT above the scan's own, as it does with IN and OR.
func (r *reader) refineUses() {
	for _, u := range r.uses {
		u.filters = nil
	}
	for _, s := range r.scans {
		u := r.uses[s.table.ID]
		conds := make([]expr, len(s.conds))
		for i, cond := range s.conds {
			conds[i] = cond.renamed(s.cols, u.cols)
		}
		u.filters = append(u.filters, conds)
	}
}

// Reads lists the columns of t that the query reads. It is empty when they are unknown.
func (q *Query) Reads(t *schema.Table) []schema.ColumnID {
	var ids []schema.ColumnID
	if u := q.uses[t.ID]; u != nil {
		for i, c := range t.Columns {
			if u.read[u.cols[i]] {
				ids = append(ids, c.ID)
			}
		}
	}
	return ids
}

// narrowed returns t with only the columns that are read, whose scan the engine parses much sooner.
func (q *Query) narrowed(t *schema.Table) *schema.Table {
	if t.ID < 0 {
		return t // its rows come whole
	}
	read, narrow := q.Reads(t), t.Clone()
	narrow.Columns = slices.DeleteFunc(narrow.Columns, func(c schema.Column) bool { return !slices.Contains(read, c.ID) })
	return narrow
}

// Filtered reports whether each use of a table is known to have a filter of its own.
func (q *Query) Filtered(table schema.RelationID) bool {
	u := q.uses[table]
	return u != nil && len(u.filters) > 0 && !slices.ContainsFunc(u.filters, func(conds []expr) bool { return len(conds) == 0 })
}

// filtersWhere returns, for each scan, those of its conditions that pass a test.
func (u *use) filtersWhere(keep func(cond expr) bool) [][]expr {
	return lists.Map(u.filters, func(conds []expr) []expr {
		return slices.DeleteFunc(slices.Clone(conds), func(cond expr) bool { return !keep(cond) })
	})
}
