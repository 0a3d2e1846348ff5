package plan

import (
	"fmt"
	"slices"
	"strings"

	"hyades/internal/base/schema"
	"hyades/internal/query/parse"
)

// use is what a query wants of a table. It is found without reading the tree,
// so that pruning and the fallback work on any shape.
type use struct {
	// scan names the table's columns for filters.
	*scan
	// filters has the conditions of each scan of the table.
	filters [][]expr
	read    map[column]bool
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
				giveUp("a kind of scan")
			}
			in.add(rest[1], rest[2].kids.split(","), u.cols)
			var conds []expr
			if i > 0 && e[i-1].is("FROM") && rest[3:].startsWith("WHERE") {
				attempt(func() { conds = r.resolve(clauses(rest[3:])["WHERE"], in).operands("AND") })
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

// narrowed returns t with only the columns that are read, whose hole the engine parses much sooner.
func (q *Query) narrowed(t *schema.Table) *schema.Table {
	if t.ID < 0 {
		return t // its rows come whole
	}
	read, narrow := q.Reads(t), t.Clone()
	narrow.Columns = slices.DeleteFunc(narrow.Columns, func(c schema.Column) bool { return !slices.Contains(read, c.ID) })
	return narrow
}

// Gathering returns the plan that is always right: the wanted rows and columns
// of each spread table go to the home node, which runs the query as it was written.
func (q *Query) Gathering(env Env, reason string) *Plan {
	p := &Plan{Fallback: reason, Cost: rawGatherCost}
	root := &Fragment{AtHome: true, Steps: []string{"run the whole query"}}
	holes := map[string]string{}
	for _, t := range q.tables {
		holes[t.ID.Hole()] = parse.Hole(t.ID.Hole())
		if env.Tables[t.ID].Spot != Spread {
			root.Tables = append(root.Tables, t)
			continue
		}
		f := &Fragment{
			ID: len(p.Fragments) + 1, Move: Gather, Tables: []*schema.Table{t}, Raw: []*schema.Table{t},
			Steps: []string{"scan " + t.Name.String()}, Rows: float64(env.Tables[t.ID].Rows),
		}
		f.SQL, holes[t.ID.Hole()] = q.gatherSQL(t, f.Hole())
		p.Fragments = append(p.Fragments, f)
	}
	root.ID, root.Inputs = len(p.Fragments)+1, slices.Clone(p.Fragments)
	root.SQL = parse.Template(q.sql.Fill(func(name string) string { return holes[name] }))
	p.Fragments = append(p.Fragments, root)
	return p
}

// gatherSQL returns the query that sends t's rows, and the relation that stands for t where they arrive.
func (q *Query) gatherSQL(t *schema.Table, hole string) (send parse.Template, arrived string) {
	u := q.uses[t.ID]
	sent, all := []string{"true AS present"}, []string(nil)
	var renamed []string
	for i, c := range StoredColumns(t) {
		if u != nil && !u.read[u.cols[i]] {
			all = append(all, fmt.Sprintf("CAST(NULL AS %s) AS %s", c.Type, c.Name))
			continue
		}
		sent, all = append(sent, c.Name), append(all, c.Name)
		if u != nil {
			renamed = append(renamed, fmt.Sprintf(", %s AS %s", c.Name, u.cols[i]))
		}
	}
	either := []string{"true"}
	if u != nil {
		either = []string{"false"}
		for _, conds := range u.filters {
			either = append(either, "("+and(conds)+")")
		}
	}
	send = parse.Template(fmt.Sprintf("SELECT %s FROM (SELECT *%s FROM %s AS t) WHERE %s",
		strings.Join(sent, ", "), strings.Join(renamed, ""), parse.Hole(t.ID.Hole()), strings.Join(either, " OR ")))
	return send, fmt.Sprintf("(SELECT %s FROM %s AS t)", strings.Join(all, ", "), parse.Hole(hole))
}
